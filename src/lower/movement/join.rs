//! Concatenation and splitting.

use std::iter::once;

use hexbridge_graph::{Op, Output, Padding, elements};

use super::{Moved, Mover, along, around, operand, slice};
use crate::lower::{Accuracy, Builder, Lowered, decline};
use crate::model::operation::{AxisSlice, Concat, Split};

/// The most tensors that one node joins along any axis.
const MOST_PARTS: usize = 1024;

pub fn lower_concat(b: &mut Builder, op: &Concat) -> Lowered {
    let result = &b.operand(b.result()).ty;
    // As plain rows of bytes, tensors that are no deep images need no padded layout.
    let is_flat = result.data_type().size() == 1 && b.offer("rows", [true, false]);
    let (view, axis) = match around(result.shape(), op.axis..op.axis + 1) {
        [_, outer, size, inner] if is_flat => ([outer, 1, 1, size * inner], 3),
        _ => along(result.shape(), op.axis),
    };
    let (mut parts, mut accuracy) = (Vec::new(), Accuracy::EXACT);
    for &input in &op.inputs {
        let ty = &b.operand(input).ty;
        if ty.element_count() == 0 && result.element_count() > 0 {
            continue;
        }
        let mut shape = view;
        shape[axis] = view[axis] / result.shape()[op.axis].max(1) * ty.shape()[op.axis];
        parts.push(if ty.element == result.element {
            operand(b, input, shape)?
        } else {
            // Left to the node, it would choose the range itself, and prepare might widen a convolution's.
            let (codes, coding) = (b.quantized_as(input, shape)?, b.coding(b.result())?);
            accuracy = Accuracy::ROUNDING;
            b.requantize(codes, coding).into()
        });
    }
    let joined = concat(b, &parts, axis);
    b.define_plain(b.result(), joined.plain(), accuracy)
}

/// Joins tensors of one kind and coding, at least one.
pub fn concat(b: &mut Builder, parts: &[Moved], axis: usize) -> Moved {
    let first = parts[0];
    let shape = first.resized(axis, parts.iter().map(|part| part.shape[axis]).sum());
    if parts.len() == 1 {
        return first;
    }
    if parts.len() > MOST_PARTS {
        let groups: Vec<_> = parts.chunks(MOST_PARTS).map(|group| concat(b, group, axis)).collect();
        return concat(b, &groups, axis);
    }
    let mut inputs: Vec<_> =
        once(b.sizes(&[axis])).chain(parts.iter().map(|part| part.data)).collect();
    let Some(coding) = first.coding else {
        return b.node32(Op::Concat_f, Padding::Na, &inputs, shape).into();
    };
    inputs.extend(b.range(coding.range()).into_iter().flat_map(|end| vec![end; parts.len()]));
    let node = b.node(Op::QuantizedConcat_8, Padding::Na, &inputs, &Output::with_range(shape, 1));
    Moved { data: node.output(0), shape, ..first }
}

/// The elements of `parts`, one tensor after another, in any shape. Joining rows needs no padded layout.
pub fn stack(b: &mut Builder, parts: &[Moved]) -> Moved {
    if let [only] = *parts {
        return only;
    }
    let rows: Vec<_> =
        parts.iter().map(|part| part.reshape(b, [1, 1, 1, elements(part.shape)])).collect();
    concat(b, &rows, 3)
}

pub fn lower_split(b: &mut Builder, op: &Split) -> Lowered {
    let (view, axis) = along(b.operand(op.input).shape(), op.axis);
    let x = operand(b, op.input, view)?;
    if op.sizes.contains(&0) {
        decline!(Shape, "a part is empty, and the runtime has no empty tensors");
    }
    let parts = if op.sizes.iter().all(|&size| size == op.sizes[0]) {
        split(b, x, axis, op.sizes.len())
    } else {
        let mut axes = view.map(|size| AxisSlice::new(0, size));
        axes[axis].count = 0;
        let next = |&size: &usize| {
            axes[axis] = AxisSlice::new(axes[axis].start + axes[axis].count, size);
            slice(b, x, axes)
        };
        op.sizes.iter().map(next).collect()
    };
    b.results()
        .iter()
        .zip(parts)
        .try_for_each(|(&id, part)| b.define_plain(id, part.plain(), Accuracy::EXACT))
}

/// Cuts `x` into equal parts.
pub fn split(b: &mut Builder, x: Moved, axis: usize, parts: usize) -> Vec<Moved> {
    if parts == 1 {
        return vec![x];
    }
    let (inputs, shape) = ([b.sizes(&[axis]), x.data], x.resized(axis, x.shape[axis] / parts));
    Mover::new(Op::QuantizedSplit_8, Op::Split_f, &inputs).append_parts(b, x, shape, parts)
}
