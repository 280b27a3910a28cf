//! Element-wise operators and conversions.

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::FusedActivation;
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, plain, with_options};
use crate::model::operation::{Binary, Cast, CastRule, Convert, Unary};
use crate::model::{Activation, BinaryFunction, DataType, UnaryFunction};

pub(super) const ROWS: Rows = &[
    // One input.
    &plain(ABS, ..=5, |call| unary(call, UnaryFunction::Abs)),
    &plain(CEIL, ..=1, |call| unary(call, UnaryFunction::Ceil)),
    &plain(COS, ..=2, |call| unary(call, UnaryFunction::Cos)),
    &plain(ELU, ..=1, |call| unary(call, UnaryFunction::Elu(1.0))),
    &plain(EXP, ..=2, |call| unary(call, UnaryFunction::Exp)),
    &plain(FLOOR, ..=1, |call| unary(call, UnaryFunction::Floor)),
    &with_options(GELU, ..=3, gelu),
    &plain(HARD_SWISH, ..=1, |call| unary(call, UnaryFunction::HardSwish)),
    &with_options(LEAKY_RELU, ..=2, leaky_relu),
    &plain(LOG, ..=2, |call| unary(call, UnaryFunction::Log)),
    &plain(LOGISTIC, ..=3, |call| unary(call, UnaryFunction::Logistic)),
    &plain(NEG, ..=1, |call| unary(call, UnaryFunction::Neg)),
    &plain(RELU, ..=3, |call| unary(call, UnaryFunction::Clamp(Activation::Relu))),
    &plain(RELU6, ..=3, |call| unary(call, UnaryFunction::Clamp(Activation::Relu6))),
    &plain(RELU_N1_TO_1, ..=1, |call| unary(call, UnaryFunction::Clamp(Activation::Relu1))),
    &plain(ROUND, ..=1, |call| unary(call, UnaryFunction::Round)),
    &plain(RSQRT, ..=3, |call| unary(call, UnaryFunction::Rsqrt)),
    &plain(SIGN, ..=2, |call| unary(call, UnaryFunction::Sign)),
    &plain(SIN, ..=2, |call| unary(call, UnaryFunction::Sin)),
    &plain(SQRT, ..=2, |call| unary(call, UnaryFunction::Sqrt)),
    &plain(SQUARE, ..=1, |call| unary(call, UnaryFunction::Square)),
    &plain(TANH, ..=3, |call| unary(call, UnaryFunction::Tanh)),
    // Several inputs.
    &with_options(ADD, ..=6, add)
        .lacks(&[(FUSED_ACTIVATION, |o, _| o.fused_activation_function.clamp().is_none())]),
    &plain(ADD_N, ..=1, add_n),
    &with_options(DIV, ..=2, div)
        .lacks(&[(FUSED_ACTIVATION, |o, _| o.fused_activation_function.clamp().is_none())]),
    &plain(FLOOR_DIV, ..=3, |call| binary(call, BinaryFunction::FloorDiv)),
    &plain(MAXIMUM, ..=4, |call| binary(call, BinaryFunction::Maximum)),
    &plain(MINIMUM, ..=4, |call| binary(call, BinaryFunction::Minimum)),
    &with_options(MUL, ..=8, mul)
        .lacks(&[(FUSED_ACTIVATION, |o, _| o.fused_activation_function.clamp().is_none())]),
    &plain(PRELU, ..=1, |call| binary(call, BinaryFunction::Prelu)),
    &plain(SQUARED_DIFFERENCE, ..=2, |call| binary(call, BinaryFunction::SquaredDifference)),
    &with_options(SUB, ..=5, sub)
        .lacks(&[(FUSED_ACTIVATION, |o, _| o.fused_activation_function.clamp().is_none())]),
    // Conversions.
    &plain(CAST, ..=10, cast).takes_int16(),
    &plain(DENSIFY, ..=1, densify).takes_int16(),
    &plain(DEQUANTIZE, ..=10, convert).takes_int16(),
    &plain(QUANTIZE, ..=6, convert).takes_int16(),
];

options! {
    struct AddOptions in BuiltinOptions(11) {
        0 fused_activation_function: FusedActivation,
    }

    struct DivOptions in BuiltinOptions(29) {
        0 fused_activation_function: FusedActivation,
    }

    struct GeluOptions in BuiltinOptions(116) {
        0 approximate: bool,
    }

    struct LeakyReluOptions in BuiltinOptions(75) {
        0 alpha: f32,
    }

    struct MulOptions in BuiltinOptions(21) {
        0 fused_activation_function: FusedActivation,
    }

    struct SubOptions in BuiltinOptions(28) {
        0 fused_activation_function: FusedActivation,
    }
}

fn unary(call: &mut Call, function: UnaryFunction) -> Decoded {
    let input = call.input(0)?;
    call.compute(Unary { input, function })
}

fn leaky_relu(call: &mut Call, options: &LeakyReluOptions) -> Decoded {
    unary(call, UnaryFunction::LeakyRelu(options.alpha))
}

fn gelu(call: &mut Call, options: &GeluOptions) -> Decoded {
    unary(call, if options.approximate { UnaryFunction::GeluTanh } else { UnaryFunction::Gelu })
}

fn binary(call: &mut Call, function: BinaryFunction) -> Decoded {
    binary_with_activation(call, function, FusedActivation::NONE)
}

fn add(call: &mut Call, options: &AddOptions) -> Decoded {
    binary_with_activation(call, BinaryFunction::Add, options.fused_activation_function)
}

fn div(call: &mut Call, options: &DivOptions) -> Decoded {
    binary_with_activation(call, BinaryFunction::Div, options.fused_activation_function)
}

fn mul(call: &mut Call, options: &MulOptions) -> Decoded {
    binary_with_activation(call, BinaryFunction::Mul, options.fused_activation_function)
}

fn sub(call: &mut Call, options: &SubOptions) -> Decoded {
    binary_with_activation(call, BinaryFunction::Sub, options.fused_activation_function)
}

fn binary_with_activation(
    call: &mut Call,
    function: BinaryFunction,
    activation: FusedActivation,
) -> Decoded {
    let (a, b) = (call.input(0)?, call.input(1)?);
    call.compute(Binary { a, b, function, activation: call.clamp(activation)? })
}

fn add_n(call: &mut Call) -> Decoded {
    let (mut a, result) = (call.input(0)?, call.result()?);
    // Partial sums would saturate at the output's range.
    if result.quantization().is_some() {
        return Err(call.invalid(format!("the output is {result}; expected float or int32")));
    }
    call.input(1)?;
    for &b in &call.inputs()?[1..] {
        let sum = Binary { a, b, function: BinaryFunction::Add, activation: Activation::None };
        a = call.binder.add(sum, result.clone())?;
    }
    call.finish(&[a])
}

fn cast(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    call.compute(Cast { input, rule: CastRule::Wrapping })
}

fn convert(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let types = (call.binder.element(input).data_type, call.result()?.data_type);
    // TFLite widens float16 weights with a DEQUANTIZE.
    if types == (DataType::F16, DataType::F32) {
        return call.compute(Cast::saturating(input));
    }
    call.compute(Convert { input })
}

/// A sparse constant is expanded when it is read, which leaves nothing to do here.
fn densify(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    if call.binder.operand(input).data.is_none() {
        return Err(call.invalid("the input depends on the input data; expected a constant"));
    }
    call.finish(&[input])
}
