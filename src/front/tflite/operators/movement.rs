//! Operators that join, repeat, pad or reorder data.

use std::ffi::c_int;

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::{Enumeration, FusedActivation};
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, plain, with_options};
use crate::front::tflite::subgraph::Operator;
use crate::model::OperandId;
use crate::model::operation::{Concat, Pad, PadFill, Tile, Transpose};

pub(super) const ROWS: Rows = &[
    &plain(BROADCAST_TO, ..=5, broadcast_to),
    &with_options(CONCATENATION, ..=7, concatenation)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function != FusedActivation::NONE)]),
    &plain(FILL, ..=5, fill),
    &with_options(MIRROR_PAD, ..=3, mirror_pad),
    &with_options(PACK, ..=5, pack),
    &plain(PAD, ..=6, pad),
    &plain(PADV2, ..=6, pad),
    &plain(TILE, ..=3, tile),
    &plain(TRANSPOSE, ..=9, transpose),
    &plain(ZEROS_LIKE, ..=1, zeros_like),
];

options! {
    struct ConcatenationOptions in BuiltinOptions(10) {
        0 axis: i32,
        1 fused_activation_function: FusedActivation,
    }

    struct MirrorPadOptions in BuiltinOptions(77) {
        0 mode: PadFill,
    }

    struct PackOptions in BuiltinOptions(59) {
        0 _values_count: i32,
        1 axis: i32,
    }
}

impl Enumeration for PadFill {
    const NAME: &str = "mode";
    const VALUES: &[(Self, &str)] = &[(Self::Reflect, "REFLECT"), (Self::Symmetric, "SYMMETRIC")];
    const FIRST_IN_C: c_int = 1;
}

/// The axis of an operator that is a `CONCATENATION`.
pub(in crate::front::tflite) fn concatenation_axis(operator: &Operator) -> Option<i32> {
    let options = operator.decoder.as_ref().ok()?.options();
    options.downcast_ref::<ConcatenationOptions>().map(|options| options.axis)
}

fn concatenation(call: &mut Call, options: &ConcatenationOptions) -> Decoded {
    let inputs = call.inputs()?;
    call.compute(Concat { axis: call.axis(inputs[0], options.axis)?, inputs })
}

fn pack(call: &mut Call, options: &PackOptions) -> Decoded {
    let (inputs, result) = (call.inputs()?, call.result()?);
    let output = call.binder.pack(&inputs, options.axis.into(), result)?;
    call.finish(&[output])
}

fn pad(call: &mut Call) -> Decoded {
    let Some(value) = call.optional(2)? else { return pad_with(call, PadFill::Value(0.0)) };
    let (value, result) = (call.binder.operand(value), call.result()?);
    if value.ty.element_count() != 1 || value.ty.element != result {
        return Err(call.invalid(format!("the value is {}; expected one {result}", value.ty)));
    }
    match value.constant_values() {
        Some(values) => pad_with(call, PadFill::Value(values[0])),
        None => {
            let (input, amounts) = (call.input_coded_as_result(0)?, call.size_pairs(1, "padding")?);
            call.decompose(|binder, [_, _, value]| binder.pad_with(input, amounts, value))
        }
    }
}

fn mirror_pad(call: &mut Call, options: &MirrorPadOptions) -> Decoded {
    pad_with(call, options.mode)
}

fn pad_with(call: &mut Call, fill: PadFill) -> Decoded {
    let (input, amounts) = (call.input_coded_as_result(0)?, call.size_pairs(1, "padding")?);
    call.rearrange(input, Pad { input, amounts, fill })
}

fn transpose(call: &mut Call) -> Decoded {
    let (input, order) = (call.input(0)?, call.integers(1, "order")?);
    let order = order.into_iter().map(|axis| call.axis(input, axis)).collect::<Decoded<_>>()?;
    call.rearrange(input, Transpose { input, order })
}

fn tile(call: &mut Call) -> Decoded {
    let (input, multiples) = (call.input(0)?, call.sizes(1, "list of multiples")?);
    call.rearrange(input, Tile { input, multiples })
}

fn broadcast_to(call: &mut Call) -> Decoded {
    let (input, shape) = (call.input(0)?, call.sizes(1, "shape")?);
    broadcast(call, input, &shape)
}

fn fill(call: &mut Call) -> Decoded {
    let (shape, value) = (call.sizes(0, "shape")?, call.input(1)?);
    let scalar = call.binder.reshape(value, [])?;
    broadcast(call, scalar, &shape)
}

fn zeros_like(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let (shape, ty) = (call.binder.shape(input).to_vec(), call.result()?.shaped([]));
    let zero = call.binder.zeros("", ty)?;
    broadcast(call, zero, &shape)
}

fn broadcast(call: &mut Call, input: OperandId, shape: &[usize]) -> Decoded {
    let output = call.binder.broadcast(input, shape)?;
    call.finish(&[output])
}
