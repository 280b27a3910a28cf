//! Operators that join, repeat, pad or reorder data.

use bytes::Bytes;
use hexbridge_kernels::AlignedBytes;

use super::{Call, Decoded};
use crate::model::OperandId;
use crate::model::operation::{Concat, Pad, PadFill, Tile, Transpose};

pub(super) fn concatenation(call: &mut Call) -> Decoded {
    let inputs = call.inputs()?;
    call.compute(Concat { axis: call.axis(inputs[0], call.options.axis)?, inputs })
}

pub(super) fn pack(call: &mut Call) -> Decoded {
    let (inputs, result) = (call.inputs()?, call.result()?);
    let output = call.binder.pack(&inputs, call.options.axis.into(), result)?;
    call.give(&[output])
}

pub(super) fn pad(call: &mut Call) -> Decoded {
    let Some(value) = call.optional(2)? else { return pad_with(call, PadFill::Value(0.0)) };
    let (value, result) = (call.binder.operand(value), call.result()?);
    if value.ty.element_count() != 1 || value.ty.element != result {
        return Err(call.invalid(format!("the value is {}; expected one {result}", value.ty)));
    }
    match value.constant_values() {
        Some(values) => pad_with(call, PadFill::Value(values[0])),
        None => Err(call.invalid("the value depends on the input data; expected a constant")),
    }
}

pub(super) fn mirror_pad(call: &mut Call) -> Decoded {
    pad_with(call, if call.options.symmetric { PadFill::Symmetric } else { PadFill::Reflect })
}

fn pad_with(call: &mut Call, fill: PadFill) -> Decoded {
    let (input, amounts) = (call.input(0)?, call.size_pairs(1, "padding")?);
    call.rearrange(input, Pad { input, amounts, fill })
}

pub(super) fn transpose(call: &mut Call) -> Decoded {
    let (input, order) = (call.input(0)?, call.integers(1, "order")?);
    let order = order.into_iter().map(|axis| call.axis(input, axis)).collect::<Decoded<_>>()?;
    call.rearrange(input, Transpose { input, order })
}

pub(super) fn tile(call: &mut Call) -> Decoded {
    let (input, multiples) = (call.input(0)?, call.sizes(1, "list of multiples")?);
    call.rearrange(input, Tile { input, multiples })
}

pub(super) fn broadcast_to(call: &mut Call) -> Decoded {
    let (input, shape) = (call.input(0)?, call.sizes(1, "shape")?);
    broadcast(call, input, &shape)
}

pub(super) fn fill(call: &mut Call) -> Decoded {
    let (shape, value) = (call.sizes(0, "shape")?, call.input(1)?);
    let scalar = call.binder.reshape(value, [])?;
    broadcast(call, scalar, &shape)
}

pub(super) fn zeros_like(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let (shape, ty) = (call.binder.shape(input).to_vec(), call.binder.element(input).shaped([]));
    let zero = Bytes::from_owner(AlignedBytes::zeroed(ty.byte_len())?);
    let zero = call.binder.constant("", ty, zero)?;
    broadcast(call, zero, &shape)
}

fn broadcast(call: &mut Call, input: OperandId, shape: &[usize]) -> Decoded {
    let own = call.binder.shape(input);
    let aligned = [&vec![1; shape.len().saturating_sub(own.len())], own].concat();
    let fits = |(&from, &to): (&usize, &usize)| from == 1 || from == to;
    if aligned.len() != shape.len() || !aligned.iter().zip(shape).all(fits) {
        return Err(call.invalid(format!("shape {own:?} does not broadcast to {shape:?}")));
    }
    let multiple = |(&from, &to): (&usize, &usize)| if from == 1 { to } else { 1 };
    let multiples = aligned.iter().zip(shape).map(multiple).collect();
    let input = call.binder.reshape(input, aligned)?;
    call.rearrange(input, Tile { input, multiples })
}
