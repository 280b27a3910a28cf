//! Operations on each element by itself.

use super::{Cursor, Decoded};
use crate::front::nnapi::{BadData, OperandCode, OperandType, combine_dimensions, require};
use crate::model::operation::{Binary, Cast, Convert, Unary};
use crate::model::{Activation, BinaryFunction, UnaryFunction};

pub fn unary(c: &mut Cursor, function: UnaryFunction) -> Decoded {
    let input = c.tensor()?;
    c.primitive(Unary { input, function })
}

pub fn elu(c: &mut Cursor) -> Decoded {
    let (input, alpha) = (c.tensor()?, c.real()?);
    c.primitive(Unary { input, function: UnaryFunction::Elu(alpha) })
}

pub fn binary(c: &mut Cursor, function: BinaryFunction) -> Decoded {
    let (a, b) = (c.tensor()?, c.tensor()?);
    let activation = if c.remaining() > 0 { c.activation()? } else { Activation::None };
    c.primitive(Binary { a, b, function, activation })
}

pub fn div(c: &mut Cursor) -> Decoded {
    let integers = c.input_type(0).code() == OperandCode::TensorInt32;
    binary(c, if integers { BinaryFunction::FloorDiv } else { BinaryFunction::Div })
}

pub fn mul_rule(inputs: &[&OperandType], outputs: &[&OperandType]) -> Result<(), BadData> {
    let [a, b, product] = [inputs[0], inputs[1], outputs[0]].map(|ty| ty.quantization.scale);
    require!(
        inputs[0].code() != OperandCode::Quant8 || product > a * b,
        "the output has scale {product}; expected more than {a} times {b}"
    );
    Ok(())
}

pub fn convert(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    c.primitive(Convert { input })
}

pub fn cast(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    c.primitive(Cast { input })
}

pub fn cast_rule(inputs: &[&OperandType], outputs: &[&OperandType]) -> Result<(), BadData> {
    use OperandCode::{Quant8, TensorFloat16, TensorFloat32, TensorInt32};
    let converts = |code| matches!(code, Quant8 | TensorFloat16 | TensorFloat32 | TensorInt32);
    let (from, to) = (inputs[0].code(), outputs[0].code());
    require!(from == to || (converts(from) && converts(to)), "{from} cannot be cast to {to}");
    let (from, to) = (inputs[0].dimensions(), outputs[0].dimensions());
    require!(combine_dimensions(from, to).is_some(), "shape {from:?} cannot be cast to {to:?}");
    Ok(())
}
