//! Operators that read or change a shape and leave the data as it is.

use bytes::Bytes;

use super::{Call, Decoded};
use crate::model::operation::Cast;
use crate::model::{DataType, TensorType};

pub(super) fn reshape(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let sizes = match call.optional(1)? {
        Some(shape) if call.binder.shape(shape).len() == 1 => {
            call.binder.integers("new shape", shape)?
        }
        // Old converters wrote a scalar's shape like this.
        _ if call.options.dims == [0] => Vec::new(),
        _ => dims(call),
    };
    let output = call.binder.reshape_inferring(input, &sizes)?;
    call.give(&[output])
}

pub(super) fn squeeze(call: &mut Call) -> Decoded {
    let (input, axes) = (call.input(0)?, dims(call));
    let output = call.binder.squeeze(input, &axes)?;
    call.give(&[output])
}

pub(super) fn expand_dims(call: &mut Call) -> Decoded {
    let (input, axis) = (call.input(0)?, call.integer(1, "axis")?);
    let output = call.binder.expand_dims(input, axis)?;
    call.give(&[output])
}

pub(super) fn shape(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let sizes: Vec<_> = call.binder.shape(input).iter().map(|&size| size as i64).collect();
    give_integers(call, &[sizes.len()], &sizes)
}

pub(super) fn rank(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    give_integers(call, &[], &[call.binder.shape(input).len() as i64])
}

/// Only the product of a list of sizes, with which converters flatten a tensor of an open shape.
pub(super) fn reduce_prod(call: &mut Call) -> Decoded {
    let (input, sizes) = (call.input(0)?, call.integers(0, "input")?);
    if call.binder.shape(input).len() != 1 || ![0, -1].contains(&call.integer(1, "axis")?) {
        return Err(call.invalid("only the product of a list of sizes is supported"));
    }
    let shape: &[usize] = if call.options.keep_dims { &[1] } else { &[] };
    give_integers(call, shape, &[sizes.into_iter().fold(1, i64::saturating_mul)])
}

fn dims(call: &Call) -> Vec<i64> {
    call.options.dims.iter().map(|&value| value.into()).collect()
}

fn give_integers(call: &mut Call, shape: &[usize], values: &[i64]) -> Decoded {
    let ty = TensorType::new(DataType::I64, shape);
    let input =
        call.binder.constant("", ty, Bytes::copy_from_slice(bytemuck::cast_slice(values)))?;
    call.compute(Cast { input })
}
