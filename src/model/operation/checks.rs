//! The checks that many operations share. Each message says what was found and what was expected.

use crate::model::{DataType, Element, Operand};

/// Returns the message as an error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($message)+)),
        }
    };
}
pub(super) use require;

/// Names an operand by its role, and by its name if it has one.
pub(super) fn label(role: &str, operand: &Operand) -> String {
    if operand.name.is_empty() {
        format!("the {role}")
    } else {
        format!("the {role} {:?}", operand.name)
    }
}

pub(super) fn results<const N: usize>(results: &[Element]) -> Result<&[Element; N], String> {
    results.try_into().map_err(|_| format!("it has {} outputs; expected {N}", results.len()))
}

pub(crate) fn sizes<const N: usize>(role: &str, operand: &Operand) -> Result<[usize; N], String> {
    let shape = operand.shape();
    shape
        .try_into()
        .map_err(|_| format!("{} has shape {shape:?}; expected rank {N}", label(role, operand)))
}

pub(crate) fn has_shape(role: &str, operand: &Operand, expected: &[usize]) -> Result<(), String> {
    let shape = operand.shape();
    require!(
        shape == expected,
        "{} has shape {shape:?}; expected {expected:?}",
        label(role, operand)
    );
    Ok(())
}

pub(crate) fn has_type(role: &str, operand: &Operand, expected: DataType) -> Result<(), String> {
    let found = operand.ty.data_type();
    require!(found == expected, "{} is {found}; expected {expected}", label(role, operand));
    Ok(())
}

pub(super) fn has_axis(operand: &Operand, axis: usize) -> Result<(), String> {
    let shape = operand.shape();
    require!(
        axis < shape.len(),
        "{} of shape {shape:?} has no axis {axis}",
        label("input", operand)
    );
    Ok(())
}

pub(super) fn is_integer(element: &Element) -> bool {
    matches!(element.data_type, DataType::I32 | DataType::I64) && element.quantization().is_none()
}

fn has_codes(element: &Element) -> bool {
    element.is_quant8() || element.is_quant16()
}

/// What to check in place of `result`, for an operation that may give 16-bit codes for 8-bit ones,
/// or the reverse.
pub(super) fn at_input_width<'a>(input: &'a Operand, result: &'a Element) -> &'a Element {
    let own = &input.ty.element;
    let changes_width =
        has_codes(own) && has_codes(result) && own.is_quant8() != result.is_quant8();
    if changes_width { own } else { result }
}

/// Requires float32 or quantized data, and a result of the same data type.
pub(super) fn arithmetic(input: &Operand, result: &Element) -> Result<(), String> {
    let element = &input.ty.element;
    require!(
        element.data_type == DataType::F32 || has_codes(element),
        "{} is {element}; expected float, or uint8, int8 or int16 with one scale",
        label("input", input)
    );
    same_kind(input, result)
}

/// Requires float32 or plain integers, and a result of the same type.
pub(super) fn float_or_integer(input: &Operand, result: &Element) -> Result<(), String> {
    let element = &input.ty.element;
    require!(
        element.data_type == DataType::F32 || is_integer(element),
        "{} is {element}; expected float, int32 or int64",
        label("input", input)
    );
    same_element(input, result)
}

/// As [`arithmetic`], but plain int32 and int64 will do too.
pub(super) fn arithmetic_or_integer(input: &Operand, result: &Element) -> Result<(), String> {
    if is_integer(&input.ty.element) { same_kind(input, result) } else { arithmetic(input, result) }
}

/// Requires a result that differs from the input in scale and zero point at most.
pub(super) fn same_kind(input: &Operand, result: &Element) -> Result<(), String> {
    let element = &input.ty.element;
    require!(
        element == result
            || (element.data_type == result.data_type && has_codes(element) && has_codes(result)),
        "{} is {element}, but the output is {result}",
        label("input", input)
    );
    Ok(())
}

/// Requires one scale, and the same for the input and the result, so that bytes can be copied.
pub(super) fn same_element(input: &Operand, result: &Element) -> Result<(), String> {
    let element = &input.ty.element;
    require!(
        element == result,
        "{} is {element}, but the output is {result}",
        label("input", input)
    );
    require!(
        !matches!(element.encoding, crate::model::Encoding::PerChannel { .. }),
        "{} has a scale per channel; expected one scale",
        label("input", input)
    );
    Ok(())
}
