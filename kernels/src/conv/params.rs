//! What a convolution is made from.

use super::Layout;

/// Why a convolution cannot be prepared.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ConvError {
    /// There is no room for the packed weights.
    #[error(transparent)]
    OutOfMemory(#[from] crate::room::OutOfMemory),
    /// A size that must be positive is not.
    #[error("the {0} is zero")]
    Zero(&'static str),
    /// The groups do not divide the channels.
    #[error("{channels} channels do not make {groups} equal groups")]
    Groups {
        /// The input's or the output's channels.
        channels: usize,
        /// The number of groups.
        groups: usize,
    },
    /// A transposed convolution has a dilation.
    #[error("a transposed convolution cannot be dilated")]
    DilatedTranspose,
    /// A size passes a limit.
    #[error("{what} needs {needed} {unit}; the limit is {limit}")]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// What is counted.
        unit: &'static str,
        /// How many it needs.
        needed: usize,
        /// How many it may have.
        limit: usize,
    },
    /// A slice has the wrong length.
    #[error("there are {found} {what}, but the shape needs {expected}")]
    Length {
        /// The slice.
        what: &'static str,
        /// Its length.
        found: usize,
        /// The length that the shape needs.
        expected: usize,
    },
    /// A parameter is outside its range.
    #[error("the {what} is {value}, which is out of range")]
    Range {
        /// The parameter.
        what: &'static str,
        /// Its value.
        value: f64,
    },
}

/// How the bytes of a quantized tensor are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codes {
    /// Whether the bytes are `i8` rather than `u8`.
    pub signed: bool,
    /// The code of real zero. It lies within the type's range.
    pub zero_point: i32,
}

impl Codes {
    /// Bytes that are `u8`.
    pub fn unsigned(zero_point: u8) -> Self {
        Self { signed: false, zero_point: zero_point.into() }
    }

    /// Bytes that are `i8`.
    pub fn signed(zero_point: i8) -> Self {
        Self { signed: true, zero_point: zero_point.into() }
    }

    /// The bits to flip for a byte to become a `u8` with the same order.
    pub(super) fn flip(self) -> u8 {
        if self.signed { 0x80 } else { 0 }
    }

    /// A code as that `u8`.
    pub(super) fn to_unsigned(self, what: &'static str, code: i32) -> Result<u8, ConvError> {
        u8::try_from(code.saturating_add(self.flip().into()))
            .map_err(|_| ConvError::Range { what, value: code.into() })
    }
}

/// The constants of an 8-bit convolution. Each output starts as the sum, wrapping at 32 bits,
/// `bias + Σ (input - its zero point) * (weight - its zero point)`.
#[derive(Clone, Copy, Debug)]
pub struct Filter8<'a> {
    /// How the input is read.
    pub input: Codes,
    /// The weights' bytes.
    pub weights: &'a [u8],
    /// How the weights are read.
    pub codes: Codes,
    /// The order of the weights.
    pub layout: Layout,
    /// One for each output channel, or none.
    pub bias: &'a [i32],
}

/// The constants of a float convolution.
#[derive(Clone, Copy, Debug)]
pub struct FilterF32<'a> {
    /// The weights.
    pub weights: &'a [f32],
    /// The order of the weights.
    pub layout: Layout,
    /// One for each output channel, or none.
    pub bias: &'a [f32],
    /// The lowest and the highest output. They may be infinite.
    pub clamp: [f32; 2],
}

/// How a sum becomes a byte.
#[derive(Clone, Copy, Debug)]
pub enum Requantize<'a> {
    /// By a real scale.
    Rescale(Rescale<'a>),
    /// By integer arithmetic.
    FixedPoint(FixedPoint<'a>),
}

/// `sum * scale + zero point` as one fused `f32` operation, rounded with ties to even, and clamped.
#[derive(Clone, Copy, Debug)]
pub struct Rescale<'a> {
    /// Input scale times weight scale over output scale: one for all channels, or one for each.
    pub scales: &'a [f32],
    /// How the output is written.
    pub output: Codes,
    /// The lowest and the highest output code.
    pub clamp: [i32; 2],
}

/// `((sum << left_shift) * multiplier + 2^30) >> 31`, saturated to a `u8`.
///
/// The left shift wraps at 32 bits, and the product has 64.
#[derive(Clone, Copy, Debug)]
pub struct FixedPoint<'a> {
    /// Below 32.
    pub left_shift: u32,
    /// One for all channels, or one for each. None is negative.
    pub multipliers: &'a [i32],
}
