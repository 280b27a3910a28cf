//! Operators that read or change a shape and leave the data as it is.

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::options::options;
use crate::front::tflite::row::{plain, with_options};
use crate::model::operation::broadcast_shape;

pub(super) const ROWS: Rows = &[
    &plain(BROADCAST_ARGS, ..=1, broadcast_args),
    &plain(EXPAND_DIMS, ..=1, expand_dims),
    &plain(RANK, ..=1, rank),
    &with_options(RESHAPE, ..=1, reshape),
    &plain(SHAPE, ..=1, shape),
    &with_options(SQUEEZE, ..=2, squeeze),
];

options! {
    struct ReshapeOptions in BuiltinOptions(17) {
        0 new_shape: Vec<i32>,
    }

    struct SqueezeOptions in BuiltinOptions(30) {
        0 squeeze_dims: Vec<i32>,
    }
}

fn reshape(call: &mut Call, options: &ReshapeOptions) -> Decoded {
    let input = call.input(0)?;
    let sizes = match call.optional(1)? {
        Some(shape) if call.binder.shape(shape).len() == 1 => {
            call.binder.integers("new shape", shape)?
        }
        // Old converters wrote a scalar's shape like this.
        _ if options.new_shape == [0] => Vec::new(),
        _ => widen(&options.new_shape),
    };
    let output = call.binder.reshape_inferring(input, &sizes)?;
    call.finish(&[output])
}

fn squeeze(call: &mut Call, options: &SqueezeOptions) -> Decoded {
    let (input, axes) = (call.input(0)?, widen(&options.squeeze_dims));
    let output = call.binder.squeeze(input, &axes)?;
    call.finish(&[output])
}

fn expand_dims(call: &mut Call) -> Decoded {
    let (input, axis) = (call.input(0)?, call.integer(1, "axis")?);
    let output = call.binder.expand_dims(input, axis)?;
    call.finish(&[output])
}

fn shape(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let shape = call.binder.shape(input).to_vec();
    finish_with_shape(call, &shape)
}

fn broadcast_args(call: &mut Call) -> Decoded {
    let (a, b) = (call.sizes(0, "first shape")?, call.sizes(1, "second shape")?);
    let shape = broadcast_shape(&a, &b).map_err(|reason| call.invalid(reason))?;
    finish_with_shape(call, &shape)
}

fn finish_with_shape(call: &mut Call, shape: &[usize]) -> Decoded {
    let sizes: Vec<_> = shape.iter().map(|&size| size as i64).collect();
    call.finish_with_integers(&[sizes.len()], &sizes)
}

fn rank(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    call.finish_with_integers(&[], &[call.binder.shape(input).len() as i64])
}

fn widen(values: &[i32]) -> Vec<i64> {
    values.iter().map(|&value| value.into()).collect()
}
