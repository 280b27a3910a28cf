//! A filter in the terms of one instruction set, whatever its element type.

use super::{Codes, ConvError, ConvShape, Layout};
use crate::simd::Format;

/// How input elements become the operands of a product.
#[derive(Clone, Copy, Debug)]
pub(super) struct Activations {
    /// The bytes of an input element.
    pub size: usize,
    /// The operands in a lane of 32 bits.
    pub group: usize,
    /// The bits to flip in each input byte.
    pub flip: u8,
    /// An input byte that is real zero.
    pub pad: u8,
}

impl Activations {
    pub const FLOATS: Self = Self { size: 4, group: 1, flip: 0, pad: 0 };

    /// Bytes, before it is known how they are read.
    pub fn bytes(format: Format) -> Self {
        Self { size: 1, group: if format.widens { 2 } else { 4 }, flip: 0, pad: 0 }
    }

    pub fn is_float(self) -> bool {
        self.size == 4
    }

    /// Whether each input byte becomes an `i16`.
    pub fn widens(self) -> bool {
        self.group == 2
    }

    /// The bytes that operands take for each input byte.
    pub fn growth(self) -> usize {
        if self.widens() { 2 } else { 1 }
    }

    /// The bytes of an operand.
    pub fn operand_size(self) -> usize {
        self.size * self.growth()
    }
}

pub(super) fn check_len(
    what: &'static str,
    found: usize,
    expected: usize,
) -> Result<(), ConvError> {
    if found == expected { Ok(()) } else { Err(ConvError::Length { what, found, expected }) }
}

/// What does not depend on the weights: how the input is read, and the biases.
#[derive(Clone, Copy)]
pub(super) struct Tuning<'a> {
    pub activations: Activations,
    /// The operand of real zero.
    input_zero: i32,
    /// The bits of each bias, or none.
    bias: &'a [i32],
}

impl<'a> Tuning<'a> {
    pub fn bytes(
        format: Format,
        shape: &ConvShape,
        input: Codes,
        bias: &'a [i32],
    ) -> Result<Self, ConvError> {
        let zero = input.to_unsigned("input's zero point", input.zero_point)?;
        let to_operand = if format.signed { 0x80 } else { 0 };
        let activations = Activations {
            flip: input.flip() ^ to_operand,
            pad: zero ^ input.flip(),
            ..Activations::bytes(format)
        };
        Self { activations, input_zero: i32::from(zero) - i32::from(to_operand), bias }.check(shape)
    }

    pub fn floats(shape: &ConvShape, bias: &'a [f32]) -> Result<Self, ConvError> {
        let activations = Activations::FLOATS;
        Self { activations, input_zero: 0, bias: bytemuck::cast_slice(bias) }.check(shape)
    }

    /// With the bits of other biases.
    pub fn with_bias<'b>(
        self,
        shape: &ConvShape,
        bias: &'b [i32],
    ) -> Result<Tuning<'b>, ConvError> {
        Tuning { activations: self.activations, input_zero: self.input_zero, bias }.check(shape)
    }

    fn check(self, shape: &ConvShape) -> Result<Self, ConvError> {
        if !self.bias.is_empty() {
            check_len("biases", self.bias.len(), shape.out_channels)?;
        }
        Ok(self)
    }

    /// Writes what the sums of some channels start from, given the sum of a channel's weights less
    /// their zero point.
    ///
    /// That takes in the input's zero point, so that the kernels need not subtract it.
    pub fn write_starts(
        &self,
        channels: impl IntoIterator<Item = usize>,
        weight_sum: impl Fn(usize) -> i32,
        starts: &mut [u8],
    ) {
        for (channel, start) in channels.into_iter().zip(starts.as_chunks_mut().0) {
            let bias = self.bias.get(channel).copied().unwrap_or(0);
            *start =
                bias.wrapping_sub(self.input_zero.wrapping_mul(weight_sum(channel))).to_ne_bytes();
        }
    }
}

/// How 8-bit weights are packed: as `i8`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Coding {
    /// The bits to flip for a weight to become an `i8`.
    pub flip: u8,
    /// The zero point as such an `i8`.
    pub zero: i32,
}

impl Coding {
    pub fn of(codes: Codes) -> Result<Self, ConvError> {
        let zero = codes.to_unsigned("weights' zero point", codes.zero_point)?;
        Ok(Self { flip: codes.flip() ^ 0x80, zero: i32::from(zero) - 0x80 })
    }

    /// A weight less its zero point.
    #[inline(always)]
    pub fn centred(self, code: u8) -> i32 {
        i32::from((code ^ self.flip) as i8) - self.zero
    }

    /// Undoes [`Self::centred`].
    pub fn code(self, weight: i32) -> u8 {
        (weight + self.zero) as u8 ^ self.flip
    }

    /// Writes the sum of each channel's centred weights.
    pub fn sum_depthwise(self, shape: &ConvShape, weights: &Weights, sums: &mut [i32]) {
        let (channel_stride, tap_stride) = weights.layout.strides(shape);
        sums.fill(0);
        for tap in 0..shape.depth() {
            let codes = weights.bytes[tap * tap_stride..].iter().step_by(channel_stride);
            for (sum, &code) in sums.iter_mut().zip(codes) {
                *sum = sum.wrapping_add(self.centred(code));
            }
        }
    }
}

/// Weights of the right length, ready to be packed.
pub(super) struct Weights<'a> {
    pub bytes: &'a [u8],
    pub layout: Layout,
}
