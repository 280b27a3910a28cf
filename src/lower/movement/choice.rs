//! Which of several right ways to move codes costs the DSP least.
//!
//! Convolutions and pools keep an image in slices of 32 channels, and leaving that layout costs more
//! than most nodes. But a slice is padded, so tensors that are not deep images are better off flat.

use hexbridge_graph::Shape;

use crate::model::operation::AxisSlice;

/// Whether a tensor is likely to be in slices, and to fill at least half of them.
fn is_deep_image([_, height, width, depth]: Shape) -> bool {
    height * width > 1 && depth >= 16
}

/// Whether to join tensors as plain rows of bytes, rather than in their own shape.
pub(super) fn joins_flat(result: &[usize], axis: usize) -> bool {
    match *result {
        [batch, height, width, depth] => {
            axis < 3 && (width == 1 || !is_deep_image([batch, height, width, depth]))
        }
        _ => true,
    }
}

/// A way to take neighbouring positions from each axis.
pub(super) enum Cut {
    /// A move from batch to space that only crops: a tenth of the cost of a slice.
    Crop,
    /// One of this many equal parts of the depth.
    Part(usize),
    Slice,
}

pub(super) fn cut(shape: Shape, axes: [AxisSlice; 4]) -> Cut {
    let (parts, depth) = (shape[3] / axes[3].count, axes[3]);
    let is_part = parts * depth.count == shape[3] && depth.start.is_multiple_of(depth.count);
    match [0, 1, 2, 3].map(|axis| axes[axis].count < shape[axis]) {
        _ if !is_deep_image(shape) => Cut::Slice,
        [false, _, _, false] => Cut::Crop,
        [false, false, false, true] if is_part && parts <= 4 => Cut::Part(parts),
        _ => Cut::Slice,
    }
}

/// Whether to take strided positions by a gather per axis, which copies whole pixels with vectors.
pub(super) fn gathers_strides(shape: Shape, axes: [AxisSlice; 4]) -> bool {
    is_deep_image(shape) && axes[3] == AxisSlice::new(0, shape[3])
}
