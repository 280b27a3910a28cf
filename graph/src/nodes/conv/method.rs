//! Which of the runtime's implementations runs a fused node, and the limits of each on each build.

use crate::build::Build;
use crate::chip::Chip;
use crate::node::{Padding, Shape, elements};
use crate::nodes::{FULL_MARGIN, Layout};
use crate::rule::Rule;

/// The on-chip memory of V65 and V66, which must hold the weights of one slice of output channels.
const ON_CHIP_BYTES: usize = 256 << 10;
/// The scratch memory in which V65 keeps the input rows of a Supernode.
const SCRATCH_BYTES: usize = 8 << 20;
/// The channels of a slice.
pub(super) const LANES: usize = 32;

pub(super) const LEAST_SCALE: f32 = 1.0 / 2048.0;
pub(super) const LARGEST_MULTIPLIER: f32 = 2.0;

/// Which of the runtime's implementations runs a fused node. Each rounds its constants in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvMethod {
    General,
    /// What V65 and V66 prefer to `General`. It keeps the weights as signed bytes: see [`Shrink`].
    Signed,
    /// For an input depth of at most 4.
    Shallow,
    /// For 3x3x2x2 weights at stride 1.
    Tiny,
    Depthwise,
    FullyConnected,
}

impl ConvMethod {
    /// Whether prepare makes a SuperFC of a chain without scales that gives one pixel from the
    /// whole of its input.
    pub(crate) fn suits_fully_connected([height, width, depth, outputs]: Shape) -> bool {
        let depth = elements([1, height, width, depth]);
        [depth, outputs].iter().all(|&size| size >= 32 && size.is_multiple_of(16))
    }

    /// Whether it is a Supernode that reads its input in slices of 32 channels.
    pub(crate) fn is_general_or_signed(self) -> bool {
        matches!(self, Self::General | Self::Signed)
    }

    pub(crate) fn layout(self) -> Layout {
        match self {
            Self::Tiny | Self::FullyConnected => Layout::Flat,
            Self::General | Self::Signed | Self::Shallow | Self::Depthwise => {
                Layout::D32_FULL_MARGIN
            }
        }
    }
}

/// Whether prepare puts a padding node before a Supernode, which it decides by the filter alone.
pub(crate) fn prepare_pads(filter: [usize; 2], padding: Padding) -> bool {
    let [[top, bottom], [left, right]] = filter.map(|size| {
        let before = (size - usize::from(padding != Padding::SameCaffe)) / 2;
        [before, size - 1 - before]
    });
    let is_oversize = top.max(bottom) > 4 || left.max(right) > 3 || (right > 0 && bottom > 3);
    padding != Padding::Valid && is_oversize
}

/// The factor, in 256ths, with which the signed kernels fit one output channel's weights into bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shrink(i32);

impl Shrink {
    /// The factor 1.
    pub const NONE: Self = Self(256);

    /// For a channel whose weights, less their zero point, lie from `least` to `most`.
    pub fn new(least: i32, most: i32) -> Self {
        match (least, most) {
            (..-129, _) => Self(32895 / -least),
            (_, 129..) => Self(32639 / most),
            _ => Self::NONE,
        }
    }

    /// What becomes of a weight less its zero point. Even the factor 1 changes -129 and 128.
    pub fn apply(self, weight: i32) -> i8 {
        ((self.0 * weight + 128) >> 8).clamp(-128, 127) as i8
    }

    pub fn factor(self) -> f32 {
        self.0 as f32 / 256.0
    }
}

/// What lowering must know of a build's convolutions. Weights are those of one group: height,
/// width, input channels, output channels.
#[doc(hidden)]
impl Build {
    /// The method of a Supernode, given whether it has an input for channel scales.
    pub fn supernode_method(
        self,
        weights: Shape,
        stride: [usize; 2],
        has_scales: bool,
    ) -> ConvMethod {
        let [height, width, depth, _] = weights;
        if weights == [3, 3, 2, 2] && stride == [1; 2] {
            return ConvMethod::Tiny;
        }
        if depth <= 4 && stride[1] <= 4 && !has_scales {
            return ConvMethod::Shallow;
        }
        let has_signed_kernel = match self.chip {
            Chip::V60 => false,
            Chip::V65 => true,
            Chip::V66 => stride[1] <= 2,
        };
        let slice = elements([height, width, depth.next_multiple_of(LANES), LANES]);
        if has_signed_kernel && slice <= ON_CHIP_BYTES {
            ConvMethod::Signed
        } else {
            ConvMethod::General
        }
    }

    /// The widest input that a node takes, padding nodes before it included (R17).
    pub fn widest_input(self, method: ConvMethod, weights: Shape, stride: [usize; 2]) -> usize {
        if !Rule::R17.applies_to(self) || !method.is_general_or_signed() {
            return usize::MAX;
        }
        // Two threads each keep twice the rows that a window needs.
        let column =
            elements([2, 2, weights[0].max(stride[0]), weights[2].next_multiple_of(LANES)]);
        let columns = (SCRATCH_BYTES / column).saturating_sub(stride[1].saturating_mul(8));
        // The copy into that memory counts a row's columns, and three more, in 16 signed bits.
        (columns.min(i16::MAX as usize - 3) / 4 * 4).saturating_sub(FULL_MARGIN)
    }

    /// The most rows that the padding type may stand for at the top (R24) and the bottom (R22).
    pub fn most_padded_rows(
        self,
        method: ConvMethod,
        filter: [usize; 2],
        padding: Padding,
    ) -> [usize; 2] {
        let is_depthwise = method == ConvMethod::Depthwise;
        let pads_in_place =
            (is_depthwise || method.is_general_or_signed()) && !prepare_pads(filter, padding);
        let limit = |applies, rows| if pads_in_place && applies { rows } else { usize::MAX };
        // A tensor has four spare rows on each side, and these nodes clear more than they pad.
        [limit(Rule::R24.applies_to(self), 3), limit(Rule::R22.applies_to(self) && is_depthwise, 2)]
    }

    /// The least channel scale (R3, R18).
    pub fn least_channel_scale(self) -> f32 {
        if Rule::R18.applies_to(self) { 1.0 / 32.0 } else { LEAST_SCALE }
    }

    /// The most output steps that a product step may be, with weights of this zero point (R4, R19).
    pub fn largest_multiplier(self, method: ConvMethod, weight_zero: u8) -> f32 {
        let zero = i32::from(weight_zero);
        match method {
            _ if !Rule::R19.applies_to(self) => LARGEST_MULTIPLIER,
            // It divides 255 by the range's whole number of product steps, and cannot reach 1.
            ConvMethod::FullyConnected => 255.0 / 256.0,
            ConvMethod::Signed if self.chip == Chip::V66 => Shrink::new(-zero, 255 - zero).factor(),
            ConvMethod::General
            | ConvMethod::Signed
            | ConvMethod::Shallow
            | ConvMethod::Tiny
            | ConvMethod::Depthwise => LARGEST_MULTIPLIER,
        }
    }

    /// The least distance between the ends of an output range (R7, R20).
    pub fn least_output_span(self, method: ConvMethod) -> f32 {
        let widens = method == ConvMethod::Tiny
            || (method != ConvMethod::FullyConnected && Rule::R20.applies_to(self));
        if widens { 1.0 / 128.0 } else { 0.0 }
    }
}
