//! Element-wise operators and conversions.

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::FusedActivation;
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, plain, with_options};
use crate::model::operation::{Binary, Bitcast, Cast, CastRule, Unary};
use crate::model::{Activation, BinaryFunction, DataType, UnaryFunction};

pub(super) const ROWS: Rows = &[
    // One input.
    &plain(ABS, ..=5, |call| unary(call, UnaryFunction::Abs)),
    &plain(CEIL, ..=1, |call| unary(call, UnaryFunction::Ceil)),
    &plain(COS, ..=2, |call| unary(call, UnaryFunction::Cos)),
    &plain(ELU, ..=1, |call| unary(call, UnaryFunction::Elu(1.0))),
    &plain(EXP, ..=2, |call| unary(call, UnaryFunction::Exp)),
    &with_options(FAKE_QUANT, ..=2, fake_quant).lacks(&[("narrow_range", |o| o.narrow_range)]),
    &plain(FLOOR, ..=1, |call| unary(call, UnaryFunction::Floor)),
    &with_options(GELU, ..=3, gelu),
    &plain(HARD_SWISH, ..=1, |call| unary(call, UnaryFunction::HardSwish)),
    &with_options(LEAKY_RELU, ..=2, leaky_relu),
    &plain(LOG, ..=2, |call| unary(call, UnaryFunction::Log)),
    &plain(LOGISTIC, ..=3, |call| unary(call, UnaryFunction::Logistic)),
    &plain(NEG, ..=1, |call| unary(call, UnaryFunction::Neg)),
    &plain(RELU, ..=3, |call| unary(call, UnaryFunction::Clamp(Activation::Relu))),
    &plain(RELU6, ..=3, |call| unary(call, UnaryFunction::Clamp(Activation::Relu6))),
    &plain(RELU_0_TO_1, ..=1, |call| unary(call, UnaryFunction::Clamp(Activation::Relu0To1))),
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
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &plain(ADD_N, ..=1, add_n),
    &plain(BITWISE_XOR, ..=1, |call| on_stored_numbers(call, BinaryFunction::BitwiseXor)),
    &plain(ATAN2, ..=1, |call| binary(call, BinaryFunction::Atan2)),
    &with_options(DIV, ..=2, div)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &plain(FLOOR_DIV, ..=3, |call| binary(call, BinaryFunction::FloorDiv)),
    &plain(FLOOR_MOD, ..=2, |call| on_stored_numbers(call, BinaryFunction::FloorMod)),
    &plain(MAXIMUM, ..=4, |call| binary(call, BinaryFunction::Maximum)),
    &plain(MINIMUM, ..=4, |call| binary(call, BinaryFunction::Minimum)),
    &with_options(MUL, ..=8, mul)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &plain(POW, ..=1, pow),
    &plain(PRELU, ..=1, |call| binary(call, BinaryFunction::Prelu)),
    &plain(RIGHT_SHIFT, ..=1, right_shift),
    &plain(SQUARED_DIFFERENCE, ..=2, |call| binary(call, BinaryFunction::SquaredDifference)),
    &with_options(SUB, ..=5, sub)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    // Conversions.
    &plain(BITCAST, ..=1, |call| call.input(0).and_then(|input| call.compute(Bitcast { input }))),
    &plain(CAST, ..=10, cast),
    &plain(DENSIFY, ..=1, densify),
    &plain(DEQUANTIZE, ..=10, convert),
    &plain(QUANTIZE, ..=6, convert),
];

options! {
    struct AddOptions in BuiltinOptions(11) {
        0 fused_activation_function: FusedActivation,
    }

    struct DivOptions in BuiltinOptions(29) {
        0 fused_activation_function: FusedActivation,
    }

    struct FakeQuantOptions in BuiltinOptions(58) {
        0 min: f32,
        1 max: f32,
        2 num_bits: i32,
        3 narrow_range: bool,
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

fn fake_quant(call: &mut Call, options: &FakeQuantOptions) -> Decoded {
    let function = UnaryFunction::fake_quant(options.min, options.max, options.num_bits.into());
    unary(call, function.map_err(|reason| call.invalid(reason))?)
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

fn pow(call: &mut Call) -> Decoded {
    if call.result()?.quantization().is_some() {
        return binary(call, BinaryFunction::Pow);
    }
    call.decompose(|binder, [base, exponent]| binder.power(base, exponent))
}

/// For the functions in which LiteRT ignores scales and zero points.
fn on_stored_numbers(call: &mut Call, function: BinaryFunction) -> Decoded {
    let result = call.result()?;
    call.decompose(|binder, inputs| {
        binder.on_stored_numbers(inputs, result, |binder, [a, b]| binder.binary(function, a, b))
    })
}

/// LiteRT never shifts out the highest bit, which shows in an unsigned number.
fn right_shift(call: &mut Call) -> Decoded {
    let result = call.result()?;
    let furthest = 8 * result.data_type.size() as i64 - 1;
    call.decompose(|binder, inputs| {
        binder.on_stored_numbers(inputs, result, |binder, [number, distance]| {
            let furthest = binder.number_like(distance, furthest)?;
            let distance = binder.binary(BinaryFunction::Minimum, distance, furthest)?;
            binder.binary(BinaryFunction::RightShift, number, distance)
        })
    })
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
    let output = call.binder.convert(input, call.result()?)?;
    call.finish(&[output])
}

/// A sparse constant is expanded when it is read, which leaves nothing to do here.
fn densify(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    if call.binder.operand(input).data.is_none() {
        return Err(call.invalid("the input depends on the input data; expected a constant"));
    }
    call.finish(&[input])
}
