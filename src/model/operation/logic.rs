//! Operations that give truth values, or choose by them.

use super::checks::{self, require};
use super::{Inferred, Signature, broadcast_shape};
use crate::model::{DataType, Element, OperandId, Operands, Quantization};

/// What a comparison asks of `a` and `b`. With a NaN, only `NotEqual` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum Relation {
    /// `a == b`.
    Equal,
    /// `a > b`.
    Greater,
    /// `a >= b`.
    GreaterEqual,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// `a != b`.
    NotEqual,
}

impl Relation {
    /// As a builder's model reports it, which is TFLite's name.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Equal => "EQUAL",
            Self::Greater => "GREATER",
            Self::GreaterEqual => "GREATER_EQUAL",
            Self::Less => "LESS",
            Self::LessEqual => "LESS_EQUAL",
            Self::NotEqual => "NOT_EQUAL",
        }
    }

    #[inline(always)]
    pub(crate) fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Equal => a == b,
            Self::Greater => a > b,
            Self::GreaterEqual => a >= b,
            Self::Less => a < b,
            Self::LessEqual => a <= b,
            Self::NotEqual => a != b,
        }
    }
}

/// How finely the values of codes are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resolution {
    /// As floats, which is what dequantizing gives.
    Float,
    /// As in LiteRT: each is first rounded to a multiple of 1/256.
    In256ths,
}

impl Resolution {
    /// What is compared in place of a code. It never falls as the code rises.
    pub fn key(self, quantization: Option<Quantization>, code: i32) -> f64 {
        let Some(quantization) = quantization else { return code.into() };
        match self {
            Self::Float => (quantization.value(code) as f32).into(),
            // LiteRT's fixed point rounds twice: after the scale's fraction, and after its exponent.
            Self::In256ths => {
                let (fraction, exponent) = libm::frexp(quantization.scale.into());
                let steps = f64::from(code) - f64::from(quantization.zero_point);
                libm::ldexp((256.0 * steps * fraction + 0.5).floor(), exponent).round() / 256.0
            }
        }
    }
}

/// Gives bool, for two tensors of any one real data type. Either side broadcasts, and each may have its
/// own scale.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Compare {
    pub a: OperandId,
    pub b: OperandId,
    pub relation: Relation,
    pub resolution: Resolution,
}

impl Signature for Compare {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.a, &mut self.b]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let ([a, b], [result]) =
            ([self.a, self.b].map(|id| &operands[id]), checks::results(results)?);
        require!(result.data_type == DataType::Bool, "the output is {result}; expected bool");
        require!(
            a.ty.data_type() != DataType::Complex64,
            "the inputs are complex; expected real numbers"
        );
        checks::has_type("second input", b, a.ty.data_type())?;
        for side in [a, b] {
            checks::same_element(side, &side.ty.element)?;
        }
        Ok(vec![broadcast_shape(a.shape(), b.shape())?])
    }
}

/// `if_true` where the condition holds, else `if_false`, in any data type. All three broadcast.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Select {
    pub condition: OperandId,
    pub if_true: OperandId,
    pub if_false: OperandId,
}

impl Signature for Select {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.condition, &mut self.if_true, &mut self.if_false]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (condition, [result]) = (&operands[self.condition], checks::results(results)?);
        checks::has_type("condition", condition, DataType::Bool)?;
        let mut shape = condition.shape().to_vec();
        for choice in [self.if_true, self.if_false].map(|id| &operands[id]) {
            checks::same_element(choice, result)?;
            shape = broadcast_shape(&shape, choice.shape())?;
        }
        Ok(vec![shape])
    }
}
