//! Operators on each element by itself.

use super::{Call, Decoded};
use crate::model::operation::{Binary, Cast, Convert, Unary};
use crate::model::{Activation, BinaryFunction, DataType, UnaryFunction};

pub(super) fn unary(call: &mut Call, function: UnaryFunction) -> Decoded {
    let input = call.input(0)?;
    call.compute(Unary { input, function })
}

pub(super) fn gelu(call: &mut Call) -> Decoded {
    let approximate = call.options.approximate;
    unary(call, if approximate { UnaryFunction::GeluTanh } else { UnaryFunction::Gelu })
}

pub(super) fn binary(call: &mut Call, function: BinaryFunction) -> Decoded {
    let (a, b) = (call.input(0)?, call.input(1)?);
    call.compute(Binary { a, b, function, activation: call.activation()? })
}

pub(super) fn add_n(call: &mut Call) -> Decoded {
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
    call.give(&[a])
}

pub(super) fn cast(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    call.compute(Cast { input })
}

pub(super) fn convert(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    match (call.binder.element(input).data_type, call.result()?.data_type) {
        (DataType::F16, DataType::F32) => call.compute(Cast { input }),
        _ => call.compute(Convert { input }),
    }
}

/// A sparse constant is expanded when it is read, which leaves nothing to do here.
pub(super) fn densify(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    if call.binder.operand(input).data.is_none() {
        return Err(call.invalid("the input depends on the input data; expected a constant"));
    }
    call.give(&[input])
}
