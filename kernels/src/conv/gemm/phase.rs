//! A convolution as one or more plain ones.
//!
//! The output pixels of a transposed convolution that share a position modulo the stride use the
//! same taps, so each such phase is a plain convolution with a smaller filter, and no zeros are
//! multiplied.

use std::ops::Range;

use crate::conv::ConvShape;

/// One axis of a phase.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub inputs: usize,
    pub outputs: usize,
    /// Output `i` is the layer's `first_output + i * output_stride`.
    pub first_output: usize,
    pub output_stride: usize,
    /// Output `i` and tap `j` read the input at `origin + i * stride + j * dilation`.
    pub origin: isize,
    pub stride: usize,
    pub dilation: usize,
    pub taps: usize,
    /// Tap `j` is the filter's `first_tap + j * tap_stride`.
    first_tap: usize,
    tap_stride: isize,
}

impl Axis {
    /// The phases along an axis.
    pub fn all(shape: &ConvShape, axis: usize) -> impl Iterator<Item = Self> + Clone {
        let (stride, padding) = (shape.stride[axis], shape.padding[axis]);
        let plain = Self {
            inputs: shape.input[axis],
            outputs: shape.output[axis],
            first_output: 0,
            output_stride: 1,
            origin: -(padding as isize),
            stride,
            dilation: shape.dilation[axis],
            taps: shape.kernel[axis],
            first_tap: 0,
            tap_stride: 1,
        };
        let transposed = shape.transposed;
        let phases = if transposed { stride.min(plain.outputs) } else { 1 };
        // Taps that reach no output get a phase too, so that the weights can be unpacked.
        let taps = if transposed { stride.min(plain.taps) } else { 0 };
        let idle = (0..taps).map(move |tap| (tap + stride - padding % stride) % stride);
        let phases = (0..phases).chain(idle.filter(move |&phase| phase >= phases));
        phases.map(move |phase| if transposed { plain.transposed(phase) } else { plain })
    }

    fn transposed(self, phase: usize) -> Self {
        let spread = phase + self.origin.unsigned_abs();
        let lowest_tap = spread % self.stride;
        let taps = self.taps.saturating_sub(lowest_tap).div_ceil(self.stride);
        let later_taps = taps.saturating_sub(1);
        Self {
            outputs: self.outputs.saturating_sub(phase).div_ceil(self.stride),
            first_output: phase,
            output_stride: self.stride,
            origin: (spread / self.stride) as isize - later_taps as isize,
            stride: 1,
            taps,
            first_tap: lowest_tap + later_taps * self.stride,
            tap_stride: -(self.stride as isize),
            ..self
        }
    }

    pub fn filter_tap(&self, tap: usize) -> usize {
        self.first_tap.wrapping_add_signed(tap as isize * self.tap_stride)
    }

    pub fn source(&self, output: usize, tap: usize) -> isize {
        self.origin + (output * self.stride + tap * self.dilation) as isize
    }

    /// The inputs from the first that so many neighbouring outputs read, to the last.
    pub fn span(&self, outputs: usize) -> usize {
        let window = self.taps.saturating_sub(1) * self.dilation + 1;
        outputs.min(self.outputs).saturating_sub(1) * self.stride + window
    }

    /// The axis of one window that covers those of `outputs` outputs from `first` on.
    pub fn part(&self, first: usize, outputs: usize) -> Self {
        Self {
            origin: self.source(first, 0),
            taps: self.span(outputs),
            dilation: 1,
            outputs: 1,
            ..*self
        }
    }

    /// The axis of one window that is a whole line of so many pixels.
    pub fn of_pixels(&self, count: usize) -> Self {
        Self { inputs: count, outputs: 1, origin: 0, taps: count, dilation: 1, ..*self }
    }

    /// The inputs of the first window, unless it reaches into the padding. It is not dilated.
    pub fn inner_taps(&self) -> Option<Range<usize>> {
        let start = usize::try_from(self.origin).ok()?;
        Some(start..start + self.taps).filter(|taps| taps.end <= self.inputs)
    }

    /// Whether each output reads just the input at its own position.
    fn is_identity(&self) -> bool {
        self.taps == 1
            && self.origin == 0
            && self.outputs == self.inputs
            && (self.stride == 1 || self.outputs == 1)
    }
}

/// A plain convolution that gives some of a layer's output pixels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Phase {
    /// Its place among the layer's.
    pub index: usize,
    pub y: Axis,
    pub x: Axis,
    /// The weights of an output channel.
    pub depth: usize,
    /// Where its packed weights start.
    pub offset: usize,
    /// Their bytes for one vector of channels.
    pub vector_bytes: usize,
}

impl Phase {
    pub fn is_pointwise(&self) -> bool {
        self.y.is_identity() && self.x.is_identity()
    }

    /// Where the weights of each tap start along a channel's `[H, W, I]`, and which operand of a row
    /// they start at. Each line of a window is filled up to a multiple of `group` operands.
    pub fn taps(&self, shape: &ConvShape, group: usize) -> impl Iterator<Item = [usize; 2]> {
        let (width, inputs) = (shape.kernel[1], shape.group_inputs());
        let line_len = (self.x.taps * inputs).next_multiple_of(group);
        let tap = move |y, x| {
            [
                (self.y.filter_tap(y) * width + self.x.filter_tap(x)) * inputs,
                y * line_len + x * inputs,
            ]
        };
        (0..self.y.taps).flat_map(move |y| (0..self.x.taps).map(move |x| tap(y, x)))
    }
}
