//! What each element-wise function means, written once for CPU kernels and DSP lookup tables.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::Element;

/// A clamp that an operation applies to its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// No clamp.
    #[default]
    None,
    /// At least 0.
    Relu,
    /// From -1 to 1.
    Relu1,
    /// From 0 to 6.
    Relu6,
    /// From 0 to 1.
    Relu0To1,
}

impl Activation {
    /// The lowest and the highest value.
    pub(crate) fn bounds(self) -> (f32, f32) {
        match self {
            Self::None => (f32::NEG_INFINITY, f32::INFINITY),
            Self::Relu => (0.0, f32::INFINITY),
            Self::Relu1 => (-1.0, 1.0),
            Self::Relu6 => (0.0, 6.0),
            Self::Relu0To1 => (0.0, 1.0),
        }
    }

    /// The lowest and the highest code of an integer result.
    pub(crate) fn code_bounds(self, result: &Element) -> (i32, i32) {
        let (low, high) = self.bounds();
        (result.saturated_code(low.into()), result.saturated_code(high.into()))
    }
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum UnaryFunction {
    /// The absolute value.
    Abs,
    /// The next whole number upwards.
    Ceil,
    /// An activation by itself.
    Clamp(Activation),
    /// The cosine.
    Cos,
    /// `x` above zero, else this factor times `exp(x) - 1`.
    Elu(f32),
    /// The exponential.
    Exp,
    /// The nearest of `min`, `min + step` and so on up to `max`. Ties go upwards, and NaN gives `min`.
    /// [`ModelBuilder::fake_quant`](crate::ModelBuilder::fake_quant) makes one.
    #[non_exhaustive]
    FakeQuant {
        /// The lowest result.
        min: f32,
        /// The highest result.
        max: f32,
        /// The distance between two results.
        step: f32,
    },
    /// The next whole number downwards.
    Floor,
    /// `x` times the normal distribution function of `x`.
    Gelu,
    /// The approximation of [`Gelu`](Self::Gelu) by a hyperbolic tangent.
    GeluTanh,
    /// `x * clamp(x + 3, 0, 6) / 6`.
    HardSwish,
    /// `x` above zero, else this slope times `x`.
    LeakyRelu(f32),
    /// The natural logarithm.
    Log,
    /// `1 / (1 + exp(-x))`.
    Logistic,
    /// `-x`.
    Neg,
    /// The nearest whole number; ties go to the even one.
    Round,
    /// `1 / sqrt(x)`.
    Rsqrt,
    /// -1, 0 or 1, as `x` is below, at or above zero.
    Sign,
    /// The sine.
    Sin,
    /// The square root.
    Sqrt,
    /// `x * x`.
    Square,
    /// The hyperbolic tangent.
    Tanh,
}

impl UnaryFunction {
    /// As a builder's model reports it, which is TFLite's name.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Abs => "ABS",
            Self::Ceil => "CEIL",
            Self::Clamp(Activation::None) => "IDENTITY",
            Self::Clamp(Activation::Relu) => "RELU",
            Self::Clamp(Activation::Relu1) => "RELU_N1_TO_1",
            Self::Clamp(Activation::Relu6) => "RELU6",
            Self::Clamp(Activation::Relu0To1) => "RELU_0_TO_1",
            Self::Cos => "COS",
            Self::Elu(_) => "ELU",
            Self::Exp => "EXP",
            Self::FakeQuant { .. } => "FAKE_QUANT",
            Self::Floor => "FLOOR",
            Self::Gelu | Self::GeluTanh => "GELU",
            Self::HardSwish => "HARD_SWISH",
            Self::LeakyRelu(_) => "LEAKY_RELU",
            Self::Log => "LOG",
            Self::Logistic => "LOGISTIC",
            Self::Neg => "NEG",
            Self::Round => "ROUND",
            Self::Rsqrt => "RSQRT",
            Self::Sign => "SIGN",
            Self::Sin => "SIN",
            Self::Sqrt => "SQRT",
            Self::Square => "SQUARE",
            Self::Tanh => "TANH",
        }
    }

    #[inline]
    pub(crate) fn evaluate(self, x: f64) -> f64 {
        match self {
            Self::Abs => x.abs(),
            Self::Ceil => x.ceil(),
            Self::Clamp(activation) => {
                let (low, high) = activation.bounds();
                x.clamp(low.into(), high.into())
            }
            Self::Cos => x.cos(),
            Self::Elu(factor) if x < 0.0 => f64::from(factor) * x.exp_m1(),
            Self::LeakyRelu(slope) if x < 0.0 => f64::from(slope) * x,
            Self::Elu(_) | Self::LeakyRelu(_) => x,
            Self::Exp => x.exp(),
            // In single precision, which decides on which side of a tie a value falls.
            Self::FakeQuant { min, max, step } => {
                let steps = ((x as f32).max(min).min(max) - min) * step.recip();
                (steps.round() * step + min).into()
            }
            Self::Floor => x.floor(),
            Self::Gelu => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
            Self::GeluTanh => {
                0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).tanh())
            }
            Self::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
            Self::Log => x.ln(),
            Self::Logistic => 1.0 / (1.0 + (-x).exp()),
            Self::Neg => -x,
            Self::Round => x.round_ties_even(),
            Self::Rsqrt => 1.0 / x.sqrt(),
            Self::Sign if x == 0.0 => 0.0,
            Self::Sign => x.signum(),
            Self::Sin => x.sin(),
            Self::Sqrt => x.sqrt(),
            Self::Square => x * x,
            Self::Tanh => x.tanh(),
        }
    }

    /// Rounds to `2^bits` values from about `min` to about `max`, which move so that 0 is one of them.
    pub(crate) fn fake_quant(min: f32, max: f32, bits: i64) -> Result<Self, String> {
        if !(1..=16).contains(&bits) {
            return Err(format!("it has {bits} bits; expected 1 to 16"));
        }
        let highest_code = ((1 << bits) - 1) as f32;
        let step = (max - min) / highest_code;
        if !(step.is_normal() && step > 0.0) {
            return Err(format!("the range is {min} to {max}; expected a finite one that ascends"));
        }
        let zero = (-min / step).clamp(0.0, highest_code).round();
        Ok(Self::FakeQuant { min: -zero * step, max: (highest_code - zero) * step, step })
    }

    /// The function on plain integers, if it takes them. Results wrap.
    #[expect(clippy::wildcard_enum_match_arm, reason = "validation refuses integers for the rest")]
    pub(crate) fn on_integers(self) -> Option<fn(i64) -> i64> {
        match self {
            Self::Abs => Some(i64::wrapping_abs),
            Self::Neg => Some(i64::wrapping_neg),
            Self::Sign => Some(i64::signum),
            Self::Square => Some(|x| x.wrapping_mul(x)),
            _ => None,
        }
    }

    /// The stored result for each stored byte, between two 8-bit quantized types.
    pub(crate) fn table(self, input: &Element, output: &Element) -> [u8; 256] {
        byte_table(input, output, |x| self.evaluate(x))
    }
}

/// The stored result of `function` for each stored byte, between two 8-bit quantized types.
fn byte_table(input: &Element, output: &Element, function: impl Fn(f64) -> f64) -> [u8; 256] {
    let bytes: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    let values = super::values::real_values(&input.clone().shaped([256]), &bytes);
    std::array::from_fn(|byte| output.saturated_code(function(values[byte])) as u8)
}

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum BinaryFunction {
    /// `a + b`.
    Add,
    /// `a / b`. Plain integers round towards zero.
    Div,
    /// `floor(a / b)`.
    FloorDiv,
    /// The larger.
    Maximum,
    /// The smaller.
    Minimum,
    /// `a * b`.
    Mul,
    /// `a` above zero, else `a * b`.
    Prelu,
    /// `(a - b) * (a - b)`.
    SquaredDifference,
    /// `a - b`.
    Sub,
    /// The angle of the point whose ordinate is `a` and whose abscissa is `b`, from -π to π.
    Atan2,
    /// The bits that differ, of plain integers.
    BitwiseXor,
    /// `a - floor(a / b) * b`, which has the sign of `b`.
    FloorMod,
    /// `a` to the power of `b`. Plain integers round towards zero.
    Pow,
    /// `floor(a / 2^b)`, of plain integers. A negative `b` counts as 0.
    RightShift,
}

impl BinaryFunction {
    /// As a builder's model reports it, which is TFLite's name.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Add => "ADD",
            Self::Atan2 => "ATAN2",
            Self::BitwiseXor => "BITWISE_XOR",
            Self::Div => "DIV",
            Self::FloorDiv => "FLOOR_DIV",
            Self::FloorMod => "FLOOR_MOD",
            Self::Maximum => "MAXIMUM",
            Self::Minimum => "MINIMUM",
            Self::Mul => "MUL",
            Self::Pow => "POW",
            Self::Prelu => "PRELU",
            Self::RightShift => "RIGHT_SHIFT",
            Self::SquaredDifference => "SQUARED_DIFFERENCE",
            Self::Sub => "SUB",
        }
    }
}
