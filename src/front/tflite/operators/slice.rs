//! Operators that take parts of a tensor.

use super::Rows;
use crate::bind::{StridedSlice, Term};
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::options::options;
use crate::front::tflite::row::{plain, with_options};
use crate::model::DataType;
use crate::model::operation::{AxisSlice, Gather, GatherNd, Slice};

pub(super) const ROWS: Rows = &[
    &plain(EMBEDDING_LOOKUP, ..=6, embedding_lookup),
    &with_options(GATHER, ..=8, gather),
    &plain(GATHER_ND, ..=6, gather_nd),
    &plain(REVERSE_V2, ..=4, reverse),
    &plain(SLICE, ..=8, slice),
    &plain(SPLIT, ..=5, split),
    &plain(SPLIT_V, ..=3, split_v),
    &with_options(STRIDED_SLICE, ..=8, strided_slice),
    &with_options(UNPACK, ..=6, unpack),
];

options! {
    struct GatherOptions in BuiltinOptions(23) {
        0 axis: i32,
        1 batch_dims: i32,
    }

    struct StridedSliceOptions in BuiltinOptions(32) {
        0 begin_mask: i32,
        1 end_mask: i32,
        2 ellipsis_mask: i32,
        3 new_axis_mask: i32,
        4 shrink_axis_mask: i32,
        5 offset [since 8]: bool,
    }

    struct UnpackOptions in BuiltinOptions(64) {
        0 _num: i32,
        1 axis: i32,
    }
}

fn slice(call: &mut Call) -> Decoded {
    let sizes = call.integers(2, "size")?;
    call.decompose(|binder, [input, begin]| binder.slice_from(input, begin, &sizes))
}

/// An ellipsis becomes the whole axes that it stands for, and a new axis a whole axis of size 1.
/// An axis whose begin is computed is gathered first, and then is whole too.
fn strided_slice(call: &mut Call, options: &StridedSliceOptions) -> Decoded {
    let mut input = call.input(0)?;
    let (begins, ends) = (call.input(1)?, call.input(2)?);
    let (begin, end) = (call.binder.terms("begin", begins)?, call.binder.terms("end", ends)?);
    let (strides, count) = (call.integers(3, "list of strides")?, begin.len());
    if end.len() != count || strides.len() != count || options.ellipsis_mask.count_ones() > 1 {
        return Err(
            call.invalid("expected as many begins, ends and strides, and one ellipsis at most")
        );
    }
    let has = |mask: i32, entry: usize| mask >> entry & 1 != 0;
    let is_new = |entry| has(options.new_axis_mask & !options.ellipsis_mask, entry);
    let rank = call.binder.shape(input).len() + (0..count).filter(|&entry| is_new(entry)).count();
    let mut slice = StridedSlice { ends_are_offsets: options.offset, ..StridedSlice::default() };
    for entry in 0..count {
        if has(options.ellipsis_mask, entry) {
            (0..(rank + 1).saturating_sub(count)).for_each(|_| push_whole_axis(&mut slice));
        } else if is_new(entry) {
            input = call.binder.expand_dims(input, slice.begin.len() as i64)?;
            push_whole_axis(&mut slice);
        } else {
            let axis = slice.begin.len();
            let [from_edge, to_edge, shrinks] =
                [options.begin_mask, options.end_mask, options.shrink_axis_mask]
                    .map(|mask| has(mask, entry));
            slice.shrink_mask |= i32::from(shrinks) << axis;
            if let Some(first) = begin[entry].constant().or(from_edge.then_some(0)) {
                let last = end[entry].constant().or((to_edge || shrinks).then_some(0));
                slice.begin_mask |= i32::from(from_edge) << axis;
                slice.end_mask |= i32::from(to_edge) << axis;
                slice.begin.push(first);
                slice.end.push(last.ok_or_else(|| call.binder.not_constant("end"))?);
                slice.strides.push(strides[entry]);
                continue;
            }
            let taken = match (shrinks, to_edge) {
                (true, _) => Some(1),
                (false, true) => None,
                (false, false) => fixed_count(options, begin[entry], end[entry], strides[entry]),
            };
            let taken =
                taken.ok_or_else(|| call.binder.not_constant("distance from begin to end"))?;
            let size = call.binder.shape(input)[call.axis(input, axis as i64)?];
            let start = call.binder.entry(begins, entry)?;
            let start = call.binder.wrap_index(start, size)?;
            input = call.binder.take_run(input, axis, start, taken, strides[entry])?;
            push_whole_axis(&mut slice);
        }
    }
    let output = call.binder.strided_slice(input, &slice)?;
    call.finish(&[output])
}

/// How many indexes lie between a computed `begin` and its `end`, if that is the same in every run.
fn fixed_count(
    options: &StridedSliceOptions,
    begin: Term,
    end: Term,
    stride: i64,
) -> Option<usize> {
    let distance = if options.offset { end.constant() } else { end.distance_from(begin) }?;
    let ahead = distance.saturating_mul(stride.signum()).max(0).unsigned_abs();
    (stride != 0).then(|| ahead.div_ceil(stride.unsigned_abs()).try_into().unwrap_or(usize::MAX))
}

fn push_whole_axis(slice: &mut StridedSlice) {
    slice.begin.push(0);
    slice.end.push(i64::MAX);
    slice.strides.push(1);
}

fn reverse(call: &mut Call) -> Decoded {
    let (input, reversed) = (call.input(0)?, call.integers(1, "list of axes")?);
    let mut axes: Vec<_> =
        call.binder.shape(input).iter().map(|&size| AxisSlice::new(0, size)).collect();
    for axis in reversed {
        let slice = &mut axes[call.axis(input, axis)?];
        *slice = AxisSlice::new(slice.count.saturating_sub(1), slice.count).step(-1);
    }
    call.rearrange(input, Slice { input, axes })
}

fn split(call: &mut Call) -> Decoded {
    let (axis, input) = (call.integer(0, "axis")?, call.input(1)?);
    let parts = call.binder.split_evenly(input, axis, call.output_count())?;
    call.finish(&parts)
}

/// One size may be -1, for what the others leave.
fn split_v(call: &mut Call) -> Decoded {
    let (input, mut sizes) = (call.input(0)?, call.integers(1, "list of sizes")?);
    let axis = call.integer(2, "axis")?;
    let axis = call.axis(input, axis)?;
    if let Some(open) = sizes.iter().position(|&size| size == -1) {
        sizes[open] = 0;
        let whole = call.binder.shape(input)[axis] as i64;
        sizes[open] = sizes.iter().copied().fold(whole, i64::saturating_sub);
    }
    let sizes = sizes.into_iter().map(|size| call.binder.size("size of a part", size));
    let parts = call.binder.split(input, axis, sizes.collect::<Decoded<_>>()?)?;
    call.finish(&parts)
}

fn unpack(call: &mut Call, options: &UnpackOptions) -> Decoded {
    let input = call.input(0)?;
    let (size, count) =
        (call.binder.shape(input)[call.axis(input, options.axis)?], call.output_count());
    if size != count {
        return Err(call.invalid(format!("it has {count} outputs; expected {size}")));
    }
    let parts = call.binder.unpack(input, options.axis.into(), count)?;
    call.finish(&parts)
}

fn gather(call: &mut Call, options: &GatherOptions) -> Decoded {
    let (input, indices) = (call.input(0)?, call.input(1)?);
    let from_end = if options.batch_dims < 0 { call.binder.shape(indices).len() as i32 } else { 0 };
    let batch_axes = call.binder.size("number of batch axes", options.batch_dims + from_end)?;
    call.rearrange(
        input,
        Gather { input, indices, axis: call.axis(input, options.axis)?, batch_axes },
    )
}

fn gather_nd(call: &mut Call) -> Decoded {
    let (input, indices) = (call.input(0)?, call.input(1)?);
    call.rearrange(input, GatherNd { input, indices })
}

fn embedding_lookup(call: &mut Call) -> Decoded {
    let (indices, mut input) = (call.input(0)?, call.input(1)?);
    if call.result()?.data_type == DataType::F32 {
        input = call.as_float(input)?;
    }
    call.rearrange(input, Gather { input, indices, axis: 0, batch_axes: 0 })
}
