//! A filter in the terms of one instruction set, whatever its element type.

use super::{Codes, ConvError, ConvShape, Filter8, FilterF32, Layout};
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

    /// The bytes of one lane's packed weights for one product.
    pub fn weight_bytes(self) -> usize {
        self.size * self.group
    }
}

/// Checked constants, ready to be packed.
pub(super) struct Constants<'a> {
    pub activations: Activations,
    /// The operand of real zero.
    pub input_zero: i32,
    pub weights: &'a [u8],
    pub layout: Layout,
    /// The bits to flip for a weight to become an `i8`.
    pub weight_flip: u8,
    /// The weights' zero point as such an `i8`.
    pub weight_zero: i32,
    /// The bits of each bias, or none.
    bias: &'a [i32],
}

pub(super) fn check_len(
    what: &'static str,
    found: usize,
    expected: usize,
) -> Result<(), ConvError> {
    if found == expected { Ok(()) } else { Err(ConvError::Length { what, found, expected }) }
}

fn check_lens(shape: &ConvShape, weights: usize, biases: usize) -> Result<(), ConvError> {
    shape.check()?;
    check_len("weights", weights, shape.depth() * shape.out_channels)?;
    if biases == 0 { Ok(()) } else { check_len("biases", biases, shape.out_channels) }
}

impl<'a> Constants<'a> {
    pub fn bytes(
        format: Format,
        shape: &ConvShape,
        filter: &Filter8<'a>,
    ) -> Result<Self, ConvError> {
        check_lens(shape, filter.weights.len(), filter.bias.len())?;
        let zero = |what, codes: Codes| codes.to_unsigned(what, codes.zero_point);
        let input_zero = zero("input's zero point", filter.input)?;
        let to_operand = if format.signed { 0x80 } else { 0 };
        Ok(Self {
            activations: Activations {
                size: 1,
                group: if format.widens { 2 } else { 4 },
                flip: filter.input.flip() ^ to_operand,
                pad: input_zero ^ filter.input.flip(),
            },
            input_zero: i32::from(input_zero) - i32::from(to_operand),
            weights: filter.weights,
            layout: filter.layout,
            weight_flip: filter.codes.flip() ^ 0x80,
            weight_zero: i32::from(zero("weights' zero point", filter.codes)?) - 0x80,
            bias: filter.bias,
        })
    }

    pub fn floats(shape: &ConvShape, filter: &FilterF32<'a>) -> Result<Self, ConvError> {
        check_lens(shape, filter.weights.len(), filter.bias.len())?;
        Ok(Self {
            activations: Activations { size: 4, group: 1, flip: 0, pad: 0 },
            input_zero: 0,
            weights: bytemuck::cast_slice(filter.weights),
            layout: filter.layout,
            weight_flip: 0,
            weight_zero: 0,
            bias: bytemuck::cast_slice(filter.bias),
        })
    }

    /// What a channel's sum starts from, given the sum of its weights less their zero point.
    ///
    /// It takes in the input's zero point, so that the kernels need not subtract that.
    pub fn start(&self, channel: usize, weight_sum: i32) -> i32 {
        let bias = self.bias.get(channel).copied().unwrap_or(0);
        bias.wrapping_sub(self.input_zero.wrapping_mul(weight_sum))
    }
}
