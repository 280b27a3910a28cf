//! Where a sliding window meets its input.

use std::ops::Range;

/// The windows of a convolution or a pool. Each pair is `[height, width]`.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    /// The shape of the tensor that the windows slide over.
    pub image: [usize; 4],
    /// How many windows there are.
    pub count: [usize; 2],
    /// The size of one.
    pub size: [usize; 2],
    /// The distance between neighbours.
    pub stride: [usize; 2],
    /// How far the first one starts outside the image.
    pub before: [usize; 2],
}

impl Windows {
    /// The taps of window `index` that fall inside the image, along one side.
    pub(super) fn taps(&self, side: usize, index: usize) -> Range<usize> {
        let start = index * self.stride[side];
        let end = (self.image[side + 1] + self.before[side]).saturating_sub(start);
        self.before[side].saturating_sub(start)..end.min(self.size[side])
    }

    /// The windows of a row whose tap in `column` falls inside the image.
    pub(super) fn reaching(&self, column: usize) -> Range<usize> {
        let windows_before =
            |position: usize| position.saturating_sub(column).div_ceil(self.stride[1]);
        windows_before(self.before[1])
            ..windows_before(self.image[2] + self.before[1]).min(self.count[1])
    }

    /// The index of the pixel under `tap` of `window`, which must be inside the image.
    pub(super) fn pixel(&self, batch: usize, window: [usize; 2], tap: [usize; 2]) -> usize {
        let [y, x] =
            [0, 1].map(|side| window[side] * self.stride[side] + tap[side] - self.before[side]);
        (batch * self.image[1] + y) * self.image[2] + x
    }

    /// The batch and the position of every window, in row-major order.
    pub(super) fn positions(&self) -> impl Iterator<Item = (usize, [usize; 2])> {
        let [rows, columns] = self.count;
        (0..self.image[0] * rows)
            .flat_map(move |line| (0..columns).map(move |x| (line / rows, [line % rows, x])))
    }
}
