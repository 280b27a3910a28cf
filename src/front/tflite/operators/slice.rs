//! Operators that take parts of a tensor.

use super::{Call, Decoded};
use crate::bind::StridedSlice;
use crate::model::operation::{AxisSlice, Gather, GatherNd, Slice};
use crate::model::{DataType, limits};

pub(super) fn slice(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let (begin, sizes) = (call.integers(1, "begin")?, call.integers(2, "size")?);
    let output = call.binder.slice(input, &begin, &sizes)?;
    call.give(&[output])
}

/// Spells an ellipsis out as whole axes, and a new axis as a whole axis of size 1.
pub(super) fn strided_slice(call: &mut Call) -> Decoded {
    let (mut input, options) = (call.input(0)?, call.options);
    let (begin, end) = (call.integers(1, "begin")?, call.integers(2, "end")?);
    let (strides, count) = (call.integers(3, "list of strides")?, begin.len());
    if end.len() != count || strides.len() != count || options.ellipsis_mask.count_ones() > 1 {
        return Err(
            call.invalid("expected as many begins, ends and strides, and one ellipsis at most")
        );
    }
    limits::RANK.check(count as u64, || call.invalid("the slice").to_string())?;
    let has = |mask: i32, entry: usize| mask >> entry & 1 != 0;
    let is_new = |entry| has(options.new_axis_mask & !options.ellipsis_mask, entry);
    let rank = call.binder.shape(input).len() + (0..count).filter(|&entry| is_new(entry)).count();
    let mut slice = StridedSlice::default();
    for entry in 0..count {
        if has(options.ellipsis_mask, entry) {
            (0..(rank + 1).saturating_sub(count)).for_each(|_| push_whole_axis(&mut slice));
        } else if is_new(entry) {
            input = call.binder.expand_dims(input, slice.begin.len() as i64)?;
            push_whole_axis(&mut slice);
        } else {
            let axis = slice.begin.len();
            slice.begin_mask |= i32::from(has(options.begin_mask, entry)) << axis;
            slice.end_mask |= i32::from(has(options.end_mask, entry)) << axis;
            slice.shrink_mask |= i32::from(has(options.shrink_axis_mask, entry)) << axis;
            slice.begin.push(begin[entry]);
            slice.end.push(end[entry]);
            slice.strides.push(strides[entry]);
        }
    }
    let output = call.binder.strided_slice(input, &slice)?;
    call.give(&[output])
}

fn push_whole_axis(slice: &mut StridedSlice) {
    slice.begin.push(0);
    slice.end.push(i64::MAX);
    slice.strides.push(1);
}

pub(super) fn reverse(call: &mut Call) -> Decoded {
    let (input, reversed) = (call.input(0)?, call.integers(1, "list of axes")?);
    let mut axes: Vec<_> =
        call.binder.shape(input).iter().map(|&size| AxisSlice::new(0, size)).collect();
    for axis in reversed {
        let slice = &mut axes[call.axis(input, axis)?];
        *slice = AxisSlice::new(slice.count.saturating_sub(1), slice.count).step(-1);
    }
    call.rearrange(input, Slice { input, axes })
}

pub(super) fn split(call: &mut Call) -> Decoded {
    let (axis, input) = (call.integer(0, "axis")?, call.input(1)?);
    let parts = call.binder.split_evenly(input, axis, call.output_count())?;
    call.give(&parts)
}

/// One size may be -1, for what the others leave.
pub(super) fn split_v(call: &mut Call) -> Decoded {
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
    call.give(&parts)
}

pub(super) fn unpack(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    let (size, count) =
        (call.binder.shape(input)[call.axis(input, call.options.axis)?], call.output_count());
    if size != count {
        return Err(call.invalid(format!("it has {count} outputs; expected {size}")));
    }
    let parts = call.binder.unpack(input, call.options.axis.into(), count)?;
    call.give(&parts)
}

pub(super) fn gather(call: &mut Call) -> Decoded {
    let (input, indices) = (call.input(0)?, call.input(1)?);
    call.rearrange(input, Gather { input, indices, axis: call.axis(input, call.options.axis)? })
}

pub(super) fn gather_nd(call: &mut Call) -> Decoded {
    let (input, indices) = (call.input(0)?, call.input(1)?);
    call.rearrange(input, GatherNd { input, indices })
}

pub(super) fn embedding_lookup(call: &mut Call) -> Decoded {
    let (indices, mut input) = (call.input(0)?, call.input(1)?);
    if call.result()?.data_type == DataType::F32 {
        input = call.as_float(input)?;
    }
    call.rearrange(input, Gather { input, indices, axis: 0 })
}
