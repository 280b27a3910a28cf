//! Operations on each element by itself.

use super::checks::{self, label, require};
use super::{Inferred, Signature};
use crate::model::{
    Activation, BinaryFunction, DataType, Element, Encoding, OperandId, Operands, UnaryFunction,
};

/// On float and quantized data; some functions take plain integers too.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unary {
    pub input: OperandId,
    pub function: UnaryFunction,
}

impl Signature for Unary {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, [result]) = (&operands[self.input], checks::results(results)?);
        if let UnaryFunction::Elu(alpha) | UnaryFunction::LeakyRelu(alpha) = self.function {
            require!(alpha.is_finite(), "alpha is {alpha}; expected a finite number");
        }
        match self.function.on_integers() {
            Some(_) => checks::arithmetic_or_integer(input, result)?,
            None => checks::arithmetic(input, result)?,
        }
        Ok(vec![input.shape().to_vec()])
    }
}

/// Any function between two 8-bit types. Only a plan makes one, of a chain of other operations.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lookup {
    pub input: OperandId,
    /// The stored result for each stored byte.
    pub table: Box<[u8; 256]>,
}

impl Signature for Lookup {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, _: &[Element]) -> Inferred {
        Ok(vec![operands[self.input].shape().to_vec()])
    }
}

/// On float, quantized and plain integer data. Either side broadcasts, as in NumPy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binary {
    pub a: OperandId,
    pub b: OperandId,
    pub function: BinaryFunction,
    pub activation: Activation,
}

impl Signature for Binary {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.a, &mut self.b]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [result] = checks::results(results)?;
        let result = checks::at_input_width(&operands[self.a], result);
        if self.function == BinaryFunction::Atan2 {
            checks::has_type("input", &operands[self.a], DataType::F32)?;
        }
        checks::arithmetic_or_integer(&operands[self.a], result)?;
        // Converters give int16 data int8 slopes, as they give it int8 weights.
        let has_narrow_slopes = self.function == BinaryFunction::Prelu
            && result.is_quant16()
            && operands[self.b].ty.element.is_quant8();
        if !has_narrow_slopes {
            checks::same_kind(&operands[self.b], result)?;
        }
        if matches!(self.function, BinaryFunction::BitwiseXor | BinaryFunction::RightShift) {
            require!(checks::is_integer(result), "the data is {result}; expected plain integers");
        }
        Ok(vec![broadcast_shape(operands[self.a].shape(), operands[self.b].shape())?])
    }
}

/// The shape to which two others broadcast, as in NumPy.
pub(crate) fn broadcast_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>, String> {
    let rank = a.len().max(b.len());
    let size = |shape: &[usize], axis: usize| {
        (axis + shape.len()).checked_sub(rank).map_or(1, |own| shape[own])
    };
    let broadcast = |axis| match (size(a, axis), size(b, axis)) {
        (1, size) | (size, 1) => Ok(size),
        (left, right) if left == right => Ok(left),
        _ => Err(format!("the shapes {a:?} and {b:?} do not broadcast")),
    };
    (0..rank).map(broadcast).collect()
}

/// Keeps the values and changes how they are stored: quantizes, dequantizes or requantizes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Convert {
    pub input: OperandId,
}

impl Signature for Convert {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, [result]) = (&operands[self.input], checks::results(results)?);
        let element = &input.ty.element;
        require!(
            element.data_type == DataType::F32 || element.encoding != Encoding::Plain,
            "{} is {element}; expected float or quantized",
            label("input", input)
        );
        require!(
            !matches!(element.encoding, Encoding::PerChannel { zero_points: Some(_), .. }),
            "{} is {element}; expected zero points of 0",
            label("input", input)
        );
        require!(
            result.data_type == DataType::F32 || result.quantization().is_some(),
            "the output is {result}; expected float, or quantized with one scale"
        );
        Ok(vec![input.shape().to_vec()])
    }
}

/// Keeps the stored numbers and changes their data type; scales and zero points play no part.
/// Floats round towards zero, and saturate. Of a complex number only the real part counts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cast {
    pub input: OperandId,
    pub rule: CastRule,
}

/// What becomes of a number that an integer type cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CastRule {
    /// An integer saturates, and NaN becomes 0.
    Saturating,
    /// As in LiteRT: an integer keeps its low bits, and NaN becomes the highest integer.
    Wrapping,
}

impl Cast {
    pub fn saturating(input: OperandId) -> Self {
        Self { input, rule: CastRule::Saturating }
    }
}

impl Signature for Cast {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [_] = checks::results(results)?;
        Ok(vec![operands[self.input].shape().to_vec()])
    }
}

/// Reads the bytes as another data type. A narrower one adds a last axis, and a wider one uses it up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bitcast {
    pub input: OperandId,
}

impl Signature for Bitcast {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, [result]) = (&operands[self.input], checks::results(results)?);
        let (from, to) = (input.ty.data_type().size(), result.data_type.size());
        let mut shape = input.shape().to_vec();
        shape.extend((from > to).then_some(from / to));
        require!(
            from >= to || shape.pop() == Some(to / from),
            "{} is {}; expected a last axis of {} to make {result}",
            label("input", input),
            input.ty,
            to / from
        );
        Ok(vec![shape])
    }
}
