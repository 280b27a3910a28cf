//! Operators that make indexes, or write to the positions that indexes name.

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::options::options;
use crate::front::tflite::row::{plain, with_options};
use crate::model::operation::{Reduction, Scatter, UpdateSlice};
use crate::model::{DataType, OperandId};

pub(super) const ROWS: Rows = &[
    &with_options(BUCKETIZE, ..=1, bucketize),
    &plain(DYNAMIC_UPDATE_SLICE, ..=6, dynamic_update_slice),
    &plain(MATRIX_DIAG, ..=1, matrix_diag),
    &plain(MATRIX_SET_DIAG, ..=1, matrix_set_diag),
    &with_options(ONE_HOT, ..=1, one_hot),
    &plain(RANGE, ..=2, range),
    &with_options(REVERSE_SEQUENCE, ..=1, reverse_sequence),
    &plain(SCATTER_ND, ..=1, scatter_nd),
    &plain(SEGMENT_SUM, ..=1, segment_sum),
    &plain(SPARSE_TO_DENSE, ..=3, sparse_to_dense),
    &plain(UNSORTED_SEGMENT_MAX, ..=1, |call| unsorted_segments(call, Reduction::Max)),
    &plain(UNSORTED_SEGMENT_MIN, ..=1, |call| unsorted_segments(call, Reduction::Min)),
    &plain(UNSORTED_SEGMENT_PROD, ..=1, |call| unsorted_segments(call, Reduction::Product)),
    &plain(UNSORTED_SEGMENT_SUM, ..=1, |call| unsorted_segments(call, Reduction::Sum)),
];

options! {
    struct BucketizeOptions in BuiltinOptions(115) {
        0 boundaries: Vec<f32>,
    }

    struct OneHotOptions in BuiltinOptions(61) {
        0 axis: i32,
    }

    struct ReverseSequenceOptions in BuiltinOptions(87) {
        0 seq_dim: i32,
        1 batch_dim: i32,
    }
}

fn bucketize(call: &mut Call, options: &BucketizeOptions) -> Decoded {
    call.decompose(|binder, [input]| binder.bucketize(input, &options.boundaries))
}

fn dynamic_update_slice(call: &mut Call) -> Decoded {
    let (input, update) = (call.input_coded_as_result(0)?, call.input_coded_as_result(1)?);
    let begin = call.input(2)?;
    call.compute(UpdateSlice { input, update, begin })
}

/// As in LiteRT, the rest has the code 0, whatever the zero point.
fn matrix_diag(call: &mut Call) -> Decoded {
    call.decompose(|binder, [diagonals]| {
        let shape = binder.shape(diagonals);
        let size = shape[binder.axis(-1, shape.len())?];
        let zero = binder.number_like(diagonals, 0)?;
        binder.with_diagonals(zero, diagonals, [size; 2])
    })
}

fn matrix_set_diag(call: &mut Call) -> Decoded {
    let (matrices, diagonals) = (call.input_coded_as_result(0)?, call.input_coded_as_result(1)?);
    let (shape, given) = (call.binder.shape(matrices), call.binder.shape(diagonals));
    let fits = |(batches, [rows, columns]): &(&[usize], &[usize; 2])| {
        given.split_last() == Some((rows.min(columns), batches))
    };
    let Some((_, &size)) = shape.split_last_chunk().filter(fits) else {
        return Err(call.invalid(format!("shape {shape:?} has no diagonals of shape {given:?}")));
    };
    let output = call.binder.with_diagonals(matrices, diagonals, size)?;
    call.finish(&[output])
}

fn one_hot(call: &mut Call, options: &OneHotOptions) -> Decoded {
    let (indices, depth) = (call.input(0)?, call.size(1, "depth")?);
    let values = [call.input_coded_as_result(2)?, call.input_coded_as_result(3)?];
    let output = call.binder.one_hot(indices, depth, options.axis.into(), values)?;
    call.finish(&[output])
}

fn range(call: &mut Call) -> Decoded {
    let scalar =
        |call: &mut Call, position| call.input(position).and_then(|id| call.binder.reshape(id, []));
    let [start, limit, step] = [scalar(call, 0)?, scalar(call, 1)?, scalar(call, 2)?];
    let data_type = call.result()?.data_type;
    call.binder.require_type(&[start, limit, step], data_type)?;
    let count = if data_type == DataType::F32 { float_steps } else { integer_steps };
    let count = count(call, [start, limit, step])?;
    let count =
        count.ok_or_else(|| call.invalid("its step does not lead from its start to its limit"))?;
    let output = call.binder.progression(start, step, count)?;
    call.finish(&[output])
}

/// The length of a range from its start, limit and step, or `None` if it never ends.
fn float_steps(call: &Call, inputs: [OperandId; 3]) -> Decoded<Option<usize>> {
    let values = inputs.map(|id| call.binder.operand(id).constant::<f32>());
    let [Some(&[start]), Some(&[limit]), Some(&[step])] = values else {
        return Err(call.binder.not_constant("length"));
    };
    let steps = (limit - start) / step;
    Ok((steps >= 0.0 && steps.is_finite()).then_some(steps.ceil() as usize))
}

/// As [`float_steps`]. The start may be computed, if the limit is a constant further.
fn integer_steps(call: &Call, [start, limit, step]: [OperandId; 3]) -> Decoded<Option<usize>> {
    let (start, limit) = (call.binder.terms("start", start)?, call.binder.terms("limit", limit)?);
    let distance =
        limit[0].distance_from(start[0]).ok_or_else(|| call.binder.not_constant("length"))?;
    let step = call.binder.integers("step", step)?[0];
    let ends = step != 0 && distance.signum() != -step.signum();
    Ok(ends.then(|| {
        distance.unsigned_abs().div_ceil(step.unsigned_abs()).try_into().unwrap_or(usize::MAX)
    }))
}

fn reverse_sequence(call: &mut Call, options: &ReverseSequenceOptions) -> Decoded {
    call.decompose(|binder, [input, lengths]| {
        let axis = binder.size("sequence axis", options.seq_dim)?;
        binder.reverse_sequence(input, lengths, axis, binder.size("batch axis", options.batch_dim)?)
    })
}

/// As in LiteRT, codes are added as they are stored, to the code 0.
fn scatter_nd(call: &mut Call) -> Decoded {
    let (shape, result) = (call.sizes(2, "shape")?, call.result()?);
    call.decompose(|binder, [indices, updates]| {
        binder.on_stored_numbers([updates], result, |binder, [updates]| {
            binder.scatter_nd(indices, updates, shape)
        })
    })
}

fn sparse_to_dense(call: &mut Call) -> Decoded {
    let (shape, result) = (call.sizes(1, "shape")?, call.result()?);
    call.decompose(|binder, [mut indices, _, values, default]| {
        if binder.shape(indices).len() < 2 {
            indices = binder.reshape(indices, [binder.operand(indices).ty.element_count(), 1])?;
        }
        binder.on_stored_numbers([values, default], result, |binder, [values, default]| {
            let updates = binder.broadcast(values, &[binder.shape(indices)[0]])?;
            let initial = binder.reshape(default, [])?;
            let scatter =
                Scatter { initial, indices, updates, shape, merge: None, drops_negative: false };
            binder.add(scatter, binder.element(updates))
        })
    })
}

/// The last id gives the number of segments, so the ids must be constant.
fn segment_sum(call: &mut Call) -> Decoded {
    let ids = call.sizes(1, "list of segments")?;
    let count = ids.last().map_or(0, |last| last.saturating_add(1));
    call.decompose(|binder, [data, ids]| binder.reduce_segments(Reduction::Sum, data, ids, count))
}

fn unsorted_segments(call: &mut Call, reduction: Reduction) -> Decoded {
    let count = call.size(2, "number of segments")?;
    call.decompose(|binder, [data, ids]| binder.reduce_segments(reduction, data, ids, count))
}
