//! Samples of the operations on each element by itself.

use super::Argument::{Floats, Ints};
use super::Field::{Byte, Float, Int};
use super::call::{options, parameters, skipped};
use super::{Call, IMAGE, Sample};
use crate::model::BinaryFunction::{self, *};
use crate::model::DataType::{F16, F32, I8, I32, U8};
use crate::model::UnaryFunction::{self, *};
use crate::model::{Activation, Quantization};

#[rustfmt::skip]
pub(crate) const UNARY_FUNCTIONS: &[UnaryFunction] = &[
    Abs, Ceil, Clamp(Activation::Relu), Clamp(Activation::Relu1), Clamp(Activation::Relu6), Cos,
    Elu(1.0), Exp, Floor, Gelu, GeluTanh, HardSwish, LeakyRelu(0.2), Log, Logistic, Neg, Round,
    Rsqrt, Sign, Sin, Sqrt, Square, Tanh, Clamp(Activation::Relu0To1),
];

pub(crate) const BINARY_FUNCTIONS: &[BinaryFunction] = &[
    Add,
    Atan2,
    Div,
    FloorDiv,
    FloorMod,
    Maximum,
    Minimum,
    Mul,
    Pow,
    Prelu,
    SquaredDifference,
    Sub,
];

#[expect(clippy::wildcard_enum_match_arm, reason = "the tests fail if the default call is wrong")]
fn unary(function: UnaryFunction) -> Sample {
    let note = if function == GeluTanh { " approximate" } else { "" };
    let sample = Sample::new(format!("{}{note}", function.name()), move |s| {
        // About -8 to 8, so that every clamp has an effect.
        let x = s.input_of(s.ty_with_zero(IMAGE, 1.0 / 16.0, 131))?;
        Ok(vec![s.b.unary(function, x, s.wide())?])
    });
    match function {
        Clamp(Activation::Relu1) => sample.nnapi(Call::default().named("RELU1")),
        Elu(_) => sample.nnapi(parameters([Floats(&[1.0])])),
        GeluTanh => sample.tflite(options(116, [Byte(1)])),
        LeakyRelu(slope) => sample.tflite(options(75, [Float(slope)])),
        _ => sample,
    }
}

/// The second operand of a function of two values, with its shape.
#[derive(Clone, Copy)]
enum Second {
    Input(&'static [usize]),
    Constant(&'static [usize]),
}

#[expect(clippy::wildcard_enum_match_arm, reason = "the tests fail if the default call is wrong")]
fn binary(function: BinaryFunction, note: &str, first: &'static [usize], second: Second) -> Sample {
    let sample = Sample::on(first, format!("{}{note}", function.name()), move |s, x| {
        let y = match second {
            Second::Input(shape) => s.input(shape)?,
            Second::Constant(shape) => s.weights(shape)?,
        };
        s.b.binary(function, x, y, Activation::None, s.wide())
    });
    let no_activation = parameters([Ints(&[0])]);
    match function {
        Add | Mul | Sub => sample.nnapi(no_activation),
        // NNAPI's division of integers rounds downwards.
        Div => sample.nnapi(no_activation.only(&[I8, F32, F16])),
        FloorDiv => sample.nnapi(no_activation.named("DIV").only(&[I32])),
        // LiteRT takes the remainder of codes as they are stored.
        FloorMod => sample.tflite(Call::default().only(&[F32, F16, I32])),
        _ => sample,
    }
}

pub(super) fn arithmetic() -> Vec<Sample> {
    let on_images = BINARY_FUNCTIONS.iter().map(|&function| {
        let second = if function == Prelu { Second::Constant(&[32]) } else { Second::Input(IMAGE) };
        binary(function, "", IMAGE, second)
    });
    let crossed = [Add, Mul, Minimum, Maximum].map(|function| {
        binary(function, " with both sides broadcast", &[1, 4, 1, 8], Second::Input(&[1, 1, 4, 1]))
    });
    let others = [
        binary(Div, " by a constant", IMAGE, Second::Constant(&[1])),
        binary(Mul, " by a constant for each channel", &[1, 16, 16, 32], Second::Constant(&[32])),
        binary(Prelu, " with slopes as an input", IMAGE, Second::Input(&[32])),
        binary(BitwiseXor, "", IMAGE, Second::Input(IMAGE)),
        binary(RightShift, "", IMAGE, Second::Input(IMAGE)),
        Sample::on_image("FAKE_QUANT", |s, x| s.b.fake_quant(x, -0.6, 0.8, 5))
            .tflite(options(58, [Float(-0.6), Float(0.8), Int(5)])),
        Sample::new("SQRT of unsigned codes", |s| {
            let x = s.input_of(s.ty_with_zero(IMAGE, 0.01, 0))?;
            Ok(vec![s.b.unary(Sqrt, x, s.wide())?])
        }),
        Sample::on_image("ADD_N", |s, x| {
            let (y, z) = (s.input(IMAGE)?, s.input(IMAGE)?);
            let sum = s.b.add(x, y, s.wide())?;
            s.b.add(sum, z, s.wide())
        })
        .tflite(Call::default().only(&[F32, F16, I32])),
    ];
    UNARY_FUNCTIONS
        .iter()
        .copied()
        .map(unary)
        .chain(on_images)
        .chain(crossed)
        .chain(others)
        .collect()
}

pub(super) fn conversions() -> Vec<Sample> {
    vec![
        Sample::on_image("QUANTIZE to uint8", |s, x| {
            s.b.quantize(x, U8, Quantization::new(0.02, 100))
        }),
        Sample::on_image("DEQUANTIZE", |s, x| s.b.dequantize(x)),
        Sample::on(&[8, 32], "BITCAST to uint8", |s, x| s.b.bitcast(x, U8)),
        Sample::on_image("CAST to uint8, wrapping", |s, x| s.b.wrapping_cast(x, U8))
            .listed_under(I32)
            .nnapi(skipped()),
        // NNAPI casts int8 only to itself.
        Sample::on_image("CAST to float32", |s, x| s.b.cast(x, F32))
            .nnapi(Call::default().only(&[U8, F32, F16, I32])),
        Sample::on_image("CAST to int32", |s, x| s.b.cast(x, I32))
            .nnapi(Call::default().only(&[U8, F32, F16, I32])),
    ]
}
