//! The geometry of a convolution, and the order of its weights.

use super::ConvError;

/// The geometry of a convolution over NHWC tensors. Pairs are height, then width.
///
/// It covers depthwise convolutions (`groups` equal to `in_channels`) and matrix products
/// ([`ConvShape::matmul`]). The output may have any size: what lies outside the input is real zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConvShape {
    /// The number of images.
    pub batch: usize,
    /// The size of an input image.
    pub input: [usize; 2],
    /// The size of an output image.
    pub output: [usize; 2],
    /// The input's channels, over all groups.
    pub in_channels: usize,
    /// The output's channels, over all groups.
    pub out_channels: usize,
    /// Each group of consecutive output channels reads one group of consecutive input channels.
    pub groups: usize,
    /// The filter's size.
    pub kernel: [usize; 2],
    /// The distance between windows.
    pub stride: [usize; 2],
    /// The distance between taps. It must be 1 if `transposed`.
    pub dilation: [usize; 2],
    /// The padding at the top and on the left.
    pub padding: [usize; 2],
    /// Input position `i` and tap `j` add to output position `i * stride + j - padding`.
    pub transposed: bool,
}

/// The order of a filter's axes. `I` counts the input channels of one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// `[O, H, W, I]`; for a matrix product, `[columns, depth]`.
    Ohwi,
    /// `[H, W, I, O]`; for a matrix product, `[depth, columns]`. Depthwise filters, both
    /// `[1, H, W, O]` and `[H, W, channels, multiplier]`, are in this order.
    Hwio,
}

/// Windows that are `pixels` apart share the inputs of taps that are `taps` apart.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    pub pixels: usize,
    pub taps: usize,
}

impl Spacing {
    /// Neighbouring windows of so many taps, which share nothing.
    pub fn apart(taps: usize) -> Self {
        Self { pixels: 1, taps }
    }
}

/// How many times more than a layer needs is still in proportion to it.
pub(super) const SLACK: usize = 64;

/// A transposed convolution keeps a plan for each output position within its stride.
const MAX_PHASES: usize = 1 << 16;

fn product(factors: &[usize]) -> Option<usize> {
    factors.iter().try_fold(1_usize, |product, &factor| product.checked_mul(factor))
}

fn check_size(
    what: &'static str,
    unit: &'static str,
    needed: usize,
    limit: usize,
) -> Result<(), ConvError> {
    if needed <= limit { Ok(()) } else { Err(ConvError::TooLarge { what, unit, needed, limit }) }
}

impl ConvShape {
    /// The product of a `[rows, depth]` input and `depth` x `columns` weights.
    pub fn matmul(rows: usize, depth: usize, columns: usize) -> Self {
        Self {
            batch: 1,
            input: [1, rows],
            output: [1, rows],
            in_channels: depth,
            out_channels: columns,
            groups: 1,
            kernel: [1, 1],
            stride: [1, 1],
            dilation: [1, 1],
            padding: [0, 0],
            transposed: false,
        }
    }

    pub(super) fn check(&self) -> Result<(), ConvError> {
        let positive = [
            ("number of input channels", self.in_channels),
            ("number of output channels", self.out_channels),
            ("number of groups", self.groups),
            ("filter size", self.kernel[0].min(self.kernel[1])),
            ("stride", self.stride[0].min(self.stride[1])),
            ("dilation", self.dilation[0].min(self.dilation[1])),
        ];
        if let Some(&(what, _)) = positive.iter().find(|(_, value)| *value == 0) {
            return Err(ConvError::Zero(what));
        }
        for channels in [self.in_channels, self.out_channels] {
            if !channels.is_multiple_of(self.groups) {
                return Err(ConvError::Groups { channels, groups: self.groups });
            }
        }
        if self.transposed && self.dilation != [1, 1] {
            return Err(ConvError::DilatedTranspose);
        }
        // A tap that reaches no output has a phase too.
        let [rows, columns] = [0, 1]
            .map(|axis| self.stride[axis].min(self.output[axis].saturating_add(self.kernel[axis])));
        if self.transposed {
            let phases = rows.saturating_mul(columns);
            check_size("a transposed convolution's stride", "pixels", phases, MAX_PHASES)?;
        }
        let image = |size: [usize; 2], channels| {
            product(&[channels, size[0], size[1], self.batch].map(|len| len.max(1)))
        };
        let lens = [
            image(self.input, self.in_channels),
            image(self.output, self.out_channels),
            product(&[self.kernel[0], self.kernel[1], self.group_inputs(), self.out_channels]),
            self.reach(0),
            self.reach(1),
        ];
        let longest = lens.into_iter().map(|len| len.unwrap_or(usize::MAX)).fold(0, usize::max);
        check_size("a tensor, or the span of the windows,", "elements", longest, i32::MAX as usize)
    }

    /// The same layer with an image of one column as one row, whose windows are contiguous. The order
    /// of every tensor stays.
    pub(super) fn laid_flat(&self) -> Self {
        if self.is_single(1) { self.turned() } else { *self }
    }

    /// The same layer with an image of one row as one column.
    pub(super) fn stood_up(&self) -> Self {
        if self.is_single(0) { self.turned() } else { *self }
    }

    /// Whether the images and the filter have one pixel along an axis, and no padding.
    fn is_single(&self, axis: usize) -> bool {
        [self.input, self.output, self.kernel, self.padding].map(|pair| pair[axis]) == [1, 1, 1, 0]
    }

    fn turned(&self) -> Self {
        let pairs =
            [self.input, self.output, self.kernel, self.stride, self.dilation, self.padding];
        let [input, output, kernel, stride, dilation, padding] = pairs.map(|[y, x]| [x, y]);
        Self { input, output, kernel, stride, dilation, padding, ..*self }
    }

    /// The nearest windows along an axis that share inputs.
    pub(super) fn spacing(&self, axis: usize) -> Spacing {
        let (stride, dilation) = (self.stride[axis], self.dilation[axis]);
        let (mut divisor, mut rest) = (stride, dilation);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let shared = Spacing { pixels: dilation / divisor, taps: stride / divisor };
        if shared.taps < self.kernel[axis] { shared } else { Spacing::apart(self.kernel[axis]) }
    }

    /// Whether so many bytes of scratch memory are in proportion to the layer's tensors.
    pub(super) fn can_afford(&self, scratch_len: usize) -> bool {
        let elements = [self.input_len(), self.output_len(), self.weights_len()];
        scratch_len / SLACK <= elements.into_iter().fold(1 << 10, usize::saturating_add)
    }

    /// Whether each output pixel is a product of the input pixel at its place, and of one matrix.
    pub(super) fn is_pointwise(&self) -> bool {
        let plain = (self.kernel, self.stride, self.padding) == ([1; 2], [1; 2], [0; 2]);
        plain && self.input == self.output && self.groups == 1 && !self.transposed
    }

    /// Whether there is one output pixel, whose window is the whole input, and one matrix.
    pub(super) fn is_one_window(&self) -> bool {
        let is_whole = (self.kernel, self.dilation, self.padding) == (self.input, [1; 2], [0; 2]);
        is_whole && self.output_pixels() == 1 && self.groups == 1 && !self.transposed
    }

    pub(super) fn output_pixels(&self) -> usize {
        self.batch * self.output[0] * self.output[1]
    }

    /// This shape without what the order of packed weights does not depend on.
    pub(super) fn of_filter(&self) -> Self {
        let bare = Self { batch: 0, input: [0; 2], dilation: [1; 2], ..*self };
        if self.transposed {
            Self { output: [0, 1].map(|axis| self.output[axis].min(self.stride[axis])), ..bare }
        } else {
            Self { output: [0; 2], stride: [1; 2], padding: [0; 2], ..bare }
        }
    }

    /// A bound on every coordinate that a kernel computes along an axis.
    fn reach(&self, axis: usize) -> Option<usize> {
        let windows = self.output[axis].max(1).checked_mul(self.stride[axis])?;
        let window = self.kernel[axis].checked_mul(self.dilation[axis])?;
        windows.checked_add(window)?.checked_add(self.padding[axis])?.checked_add(self.input[axis])
    }

    pub(super) fn group_inputs(&self) -> usize {
        self.in_channels / self.groups
    }

    pub(super) fn group_outputs(&self) -> usize {
        self.out_channels / self.groups
    }

    pub(super) fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.in_channels && !self.transposed
    }

    /// The number of weights of one output channel.
    pub(super) fn depth(&self) -> usize {
        self.kernel[0] * self.kernel[1] * self.group_inputs()
    }

    pub(super) fn weights_len(&self) -> usize {
        self.depth() * self.out_channels
    }

    pub(super) fn input_len(&self) -> usize {
        self.in_channels * self.input[0] * self.input[1] * self.batch
    }

    pub(super) fn output_len(&self) -> usize {
        self.out_channels * self.output[0] * self.output[1] * self.batch
    }
}

impl Layout {
    /// The distances between neighbours along the output channels, and along `[H, W, I]`.
    pub(super) fn strides(self, shape: &ConvShape) -> (usize, usize) {
        match self {
            Self::Ohwi => (shape.depth(), 1),
            Self::Hwio => (1, shape.out_channels),
        }
    }
}
