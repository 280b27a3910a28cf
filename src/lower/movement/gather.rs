//! Gathers and tiles.

use hexbridge_graph::{Input, Op, Padding};

use super::{Moved, Mover, along, around, concat, define, operand, per_axis};
use crate::lower::broadcast::views;
use crate::lower::builder::four_axes;
use crate::lower::{Builder, Lowered, Plain, decline};
use crate::model::OperandId;
use crate::model::operation::{Gather, GatherNd, Tile};

pub fn lower_gather(b: &mut Builder, op: &Gather) -> Lowered {
    let shape = b.operand(op.input).shape();
    if shape[..op.batch_axes].iter().any(|&size| size != 1) {
        decline!(
            Parameter,
            "each batch has indices of its own, and the DSP takes one list for all"
        );
    }
    let (view, axis) = along(shape, op.axis);
    let x = operand(b, op.input, view)?;
    look_up(b, x, axis, op.indices, &shape[op.axis..=op.axis])
}

pub fn lower_gather_nd(b: &mut Builder, op: &GatherNd) -> Lowered {
    let (shape, depth) = (
        b.operand(op.input).shape(),
        b.operand(op.indices).shape().last().map_or(1, |&depth| depth),
    );
    let x = operand(b, op.input, around(shape, 0..depth))?;
    look_up(b, x, 2, op.indices, &shape[..depth])
}

/// Defines the result as the positions that `indices` name. `axis` stands for axes of the given `sizes`.
fn look_up(b: &mut Builder, x: Moved, axis: usize, indices: OperandId, sizes: &[usize]) -> Lowered {
    let count = b.operand(indices).ty.element_count();
    let result = match b.operand(indices).constant_values() {
        Some(numbers) if count > 0 => {
            let flatten = |position: &[f64]| {
                position.iter().zip(sizes).fold(0, |at, (&index, size)| at * size + index as usize)
            };
            pick(b, x, axis, &numbers.chunks(sizes.len()).map(flatten).collect::<Vec<_>>())
        }
        None if sizes.len() > 1 => {
            decline!(
                NotConstant,
                "its positions are computed, and the DSP takes those along one axis only"
            )
        }
        _ => {
            let indices = b.plain_as(indices, [1, 1, 1, count])?;
            // With this padding an index out of range fails the run, as it does on the CPU.
            gather(b, x, axis, indices.data, count, Padding::Same)
        }
    };
    define(b, result)
}

fn gather(
    b: &mut Builder,
    x: Moved,
    axis: usize,
    indices: Input,
    count: usize,
    padding: Padding,
) -> Moved {
    let (tensors, options) = ([indices, x.data], [b.sizes(&[axis]), b.sizes(&[1])]);
    let mover = Mover { ops: [Op::Gather_8, Op::Gather_f], padding, inputs: [&tensors, &options] };
    mover.append(b, x, x.resized(axis, count))
}

/// The positions `indices` of one axis, at least one.
pub fn pick(b: &mut Builder, x: Moved, axis: usize, indices: &[usize]) -> Moved {
    if indices.iter().copied().eq(0..x.shape[axis]) {
        return x;
    }
    let list = b.sizes(indices);
    gather(b, x, axis, list, indices.len(), Padding::Na)
}

pub fn lower_tile(b: &mut Builder, op: &Tile) -> Lowered {
    per_axis(b, op.input, &op.multiples, |_| 1, |b, x, multiples| Ok(tile(b, x, multiples)))
}

/// An operand, broadcast to the shape of the result, for nodes that do not broadcast.
pub fn stretched(b: &mut Builder, id: OperandId) -> Lowered<Plain> {
    let shape = b.operand(b.result()).shape();
    let [own, full] = views([b.operand(id).shape(), shape])?;
    if own == full {
        return Ok(operand(b, id, four_axes(shape))?.plain());
    }
    let x = operand(b, id, own)?;
    let tiled = tile(b, x, std::array::from_fn(|axis| full[axis] / own[axis]));
    Ok(tiled.reshape(b, four_axes(shape)).plain())
}

fn tile(b: &mut Builder, x: Moved, multiples: [usize; 4]) -> Moved {
    if x.coding.is_none() {
        // No node tiles words.
        return (0..4).rev().fold(x, |x, axis| repeat(b, x, axis, multiples[axis]));
    }
    let (inputs, shape) =
        ([x.data, b.sizes(&multiples)], [0, 1, 2, 3].map(|axis| x.shape[axis] * multiples[axis]));
    Mover::new(Op::QuantizedTile_8, Op::QuantizedTile_8, &inputs).append(b, x, shape)
}

/// `x`, `count` times along `axis`, in a number of nodes that grows with the digits of `count`.
fn repeat(b: &mut Builder, x: Moved, axis: usize, count: usize) -> Moved {
    const BASE: usize = 16;
    let mut parts = vec![x; count % BASE];
    if count >= BASE {
        parts.extend([repeat(b, x, axis, count / BASE); BASE]);
    }
    concat(b, &parts, axis)
}
