//! Element-wise operations and conversions.

use super::Decoded;
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::Cursor;
use crate::front::nnapi::draft::Operand;
use crate::front::nnapi::operand::OperandCode::{
    Quant8, Quant8PerChannel, Quant8Signed, Quant8Symmetric, Quant16, Quant16Symmetric, TensorBool,
    TensorFloat16, TensorFloat32, TensorInt32,
};
use crate::front::nnapi::operand::{OperandCode, combine_dimensions};
use crate::front::nnapi::row::{FLOATS, FLOATS_AND_INTS, FLOATS_AND_QUANT8, NUMERIC, Row, row};
use crate::front::nnapi::signature::Slot::{self, Data, Float, Int, Tensor};
use crate::front::nnapi::{BadData, require};
use crate::model::operation::{Binary, Cast, Convert, Unary};
use crate::model::{Activation, BinaryFunction, UnaryFunction};

pub(super) const ROWS: &[Row] = &[
    row(ABS, FLOATS_AND_INTS, &[Data], |c| unary(c, UnaryFunction::Abs)),
    row(ELU, FLOATS, &[Data, Float], elu),
    row(EXP, FLOATS, &[Data], |c| unary(c, UnaryFunction::Exp)),
    row(FLOOR, FLOATS, &[Data], |c| unary(c, UnaryFunction::Floor)).up_to_4d(),
    row(HARD_SWISH, FLOATS_AND_QUANT8, &[Data], |c| unary(c, UnaryFunction::HardSwish)),
    row(LOG, FLOATS, &[Data], |c| unary(c, UnaryFunction::Log)),
    row(LOGISTIC, FLOATS_AND_QUANT8, &[Data], |c| unary(c, UnaryFunction::Logistic)).up_to_4d(),
    row(NEG, FLOATS_AND_INTS, &[Data], |c| unary(c, UnaryFunction::Neg)),
    row(RELU, FLOATS_AND_QUANT8, &[Data], |c| unary(c, UnaryFunction::Clamp(Activation::Relu)))
        .up_to_4d(),
    row(RELU1, FLOATS_AND_QUANT8, &[Data], |c| unary(c, UnaryFunction::Clamp(Activation::Relu1)))
        .up_to_4d(),
    row(RELU6, FLOATS_AND_QUANT8, &[Data], |c| unary(c, UnaryFunction::Clamp(Activation::Relu6)))
        .up_to_4d(),
    row(RSQRT, FLOATS_AND_QUANT8, &[Data], |c| unary(c, UnaryFunction::Rsqrt)),
    row(SIN, FLOATS, &[Data], |c| unary(c, UnaryFunction::Sin)),
    row(SQRT, FLOATS, &[Data], |c| unary(c, UnaryFunction::Sqrt)),
    row(TANH, FLOATS_AND_QUANT8, &[Data], |c| unary(c, UnaryFunction::Tanh)).up_to_4d(),
    row(ADD, NUMERIC, ARITHMETIC_INPUTS, |c| binary(c, BinaryFunction::Add)).up_to_4d(),
    row(DIV, DIVISIBLE, ARITHMETIC_INPUTS, div).up_to_4d(),
    row(MAXIMUM, NUMERIC, &[Data, Data], |c| binary(c, BinaryFunction::Maximum)),
    row(MINIMUM, NUMERIC, &[Data, Data], |c| binary(c, BinaryFunction::Minimum)),
    row(MUL, NUMERIC, ARITHMETIC_INPUTS, |c| binary(c, BinaryFunction::Mul))
        .up_to_4d()
        .rule(mul_rule),
    row(POW, FLOATS, &[Data, Data], power),
    row(PRELU, FLOATS_AND_QUANT8, &[Data, Data], |c| binary(c, BinaryFunction::Prelu)),
    row(SUB, NUMERIC, ARITHMETIC_INPUTS, |c| binary(c, BinaryFunction::Sub)).up_to_4d(),
    row(CAST, CASTABLE, &[Data], cast).outputs(&[Tensor(CASTABLE)]).rule(cast_rule),
    row(DEQUANTIZE, QUANT8_TYPES, &[Data], convert).outputs(&[Tensor(FLOATS)]).up_to_4d(),
    row(QUANTIZE, FLOATS, &[Data], convert).outputs(&[Tensor(&[Quant8, Quant8Signed])]),
];

const DIVISIBLE: &[OperandCode] = &[TensorFloat32, TensorFloat16, Quant8Signed, TensorInt32];
const QUANT8_TYPES: &[OperandCode] = &[Quant8, Quant8Signed, Quant8Symmetric, Quant8PerChannel];
#[rustfmt::skip]
const CASTABLE: &[OperandCode] = &[
    TensorFloat32, TensorFloat16, TensorInt32, TensorBool, Quant8, Quant8Signed, Quant8Symmetric,
    Quant16, Quant16Symmetric,
];
const ARITHMETIC_INPUTS: &[Slot] = &[Data, Data, Int];

fn unary(c: &mut Cursor, function: UnaryFunction) -> Decoded {
    let input = c.tensor()?;
    c.primitive(Unary { input, function })
}

fn elu(c: &mut Cursor) -> Decoded {
    let (input, alpha) = (c.tensor()?, c.float()?);
    c.primitive(Unary { input, function: UnaryFunction::Elu(alpha) })
}

fn binary(c: &mut Cursor, function: BinaryFunction) -> Decoded {
    let (a, b) = (c.tensor()?, c.tensor()?);
    let activation = if c.remaining() > 0 { c.activation()? } else { Activation::None };
    c.primitive(Binary { a, b, function, activation })
}

fn power(c: &mut Cursor) -> Decoded {
    let (base, exponent) = (c.tensor()?, c.tensor()?);
    Ok(vec![c.binder().power(base, exponent)?])
}

fn div(c: &mut Cursor) -> Decoded {
    let integers = c.input_type(0).code() == TensorInt32;
    binary(c, if integers { BinaryFunction::FloorDiv } else { BinaryFunction::Div })
}

fn mul_rule(inputs: &[&Operand], outputs: &[&Operand]) -> Result<(), BadData> {
    let [a, b, product] =
        [inputs[0], inputs[1], outputs[0]].map(|operand| operand.ty.quantization.scale);
    require!(
        !matches!(inputs[0].ty.code(), Quant8 | Quant8Signed) || product > a * b,
        "the output has scale {product}; expected more than {a} times {b}"
    );
    Ok(())
}

fn convert(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    c.primitive(Convert { input })
}

fn cast(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    c.primitive(Cast::saturating(input))
}

fn cast_rule(inputs: &[&Operand], outputs: &[&Operand]) -> Result<(), BadData> {
    let converts = |code| matches!(code, Quant8 | TensorFloat16 | TensorFloat32 | TensorInt32);
    let (from, to) = (inputs[0].ty.code(), outputs[0].ty.code());
    require!(from == to || (converts(from) && converts(to)), "{from} cannot be cast to {to}");
    let (from, to) = (inputs[0].ty.dimensions(), outputs[0].ty.dimensions());
    require!(combine_dimensions(from, to).is_some(), "shape {from:?} cannot be cast to {to:?}");
    Ok(())
}
