//! Transposes of any rank, and channel shuffles.

use hexbridge_graph::{Op, Shape};

use super::{Moved, Mover, along, around, define, operand};
use crate::lower::builder::four_axes;
use crate::lower::{Builder, Lowered};
use crate::model::operation::{ChannelShuffle, Transpose};

pub fn lower_transpose(b: &mut Builder, op: &Transpose) -> Lowered {
    let mut moved: Option<Moved> = None;
    let (ty, direct) = (&b.operand(op.input).ty, passes(b.operand(op.input).shape(), &op.order));
    let detours =
        if ty.data_type().size() == 1 { in_two_passes(ty.shape(), &op.order) } else { Vec::new() };
    for (view, order) in b.offer("passes", [direct].into_iter().chain(detours)) {
        let x = match moved {
            Some(x) => x.reshape(b, view),
            None => operand(b, op.input, view)?,
        };
        moved = Some(transpose(b, x, order));
    }
    match moved {
        Some(moved) => define(b, moved),
        None => b.alias(op.input),
    }
}

/// Transposes of four axes, each with the shape that it reads.
type Passes = Vec<(Shape, [usize; 4])>;

/// The node has vector code for matrices of bytes whose sides are both this long.
const VECTOR_SIDE: usize = 48;

/// The ways to transpose matrices with one short side by way of matrices that have none.
fn in_two_passes(shape: &[usize], order: &[usize]) -> Vec<Passes> {
    let (count, rows, columns) = match merged(shape, order) {
        (sizes, order) if order == [1, 0] => (1, sizes[0], sizes[1]),
        (sizes, order) if order == [0, 2, 1] => (sizes[0], sizes[1], sizes[2]),
        _ => return Vec::new(),
    };
    let (short, long) = (rows.min(columns), rows.max(columns));
    if short >= VECTOR_SIDE || long < VECTOR_SIDE {
        return Vec::new();
    }
    let swap = |count, rows, columns| ([1, count, rows, columns], [0, 1, 3, 2]);
    let mut ways = Vec::new();
    // The long side is cut into pieces, which go with the short side in one pass.
    if let Some(pieces) =
        (VECTOR_SIDE..=long.isqrt()).rev().find(|&pieces| long.is_multiple_of(pieces))
    {
        let piece = long / pieces;
        ways.push(match rows < columns {
            true => vec![swap(count, rows * pieces, piece), swap(count, piece * rows, pieces)],
            false => {
                vec![swap(count, pieces, piece * columns), swap(count, piece, columns * pieces)]
            }
        });
    }
    // The short sides of all matrices go together.
    if count * short >= VECTOR_SIDE {
        ways.push(match rows < columns {
            true => vec![swap(1, count * rows, columns), ([1, columns, count, rows], [0, 2, 1, 3])],
            false => {
                vec![([1, count, rows, columns], [0, 2, 1, 3]), swap(1, rows, count * columns)]
            }
        });
    }
    ways
}

/// Those that together give `order`.
fn passes(shape: &[usize], order: &[usize]) -> Passes {
    let (shape, order) =
        if shape.len() > 4 { merged(shape, order) } else { (shape.to_vec(), order.to_vec()) };
    if let Some(lead) = 4_usize.checked_sub(shape.len()) {
        let four =
            [0, 1, 2, 3].map(|axis| if axis < lead { axis } else { lead + order[axis - lead] });
        return if order.is_sorted() { Vec::new() } else { vec![(four_axes(&shape), four)] };
    }
    // Brings one axis after another to its place, over the axes that are in between.
    let (mut axes, mut passes): (Vec<_>, _) = ((0..shape.len()).collect(), Vec::new());
    for (place, wanted) in order.iter().enumerate() {
        let Some(at) = axes.iter().position(|axis| axis == wanted).filter(|&at| at != place) else {
            continue;
        };
        let groups = [&axes[..place], &axes[place..at], &axes[at..=at], &axes[at + 1..]];
        passes.push((
            groups.map(|group| group.iter().map(|&axis| shape[axis]).product()),
            [0, 2, 1, 3],
        ));
        axes[place..=at].rotate_right(1);
    }
    passes
}

/// The same transpose without axes of size 1, and with neighbours that stay neighbours as one axis.
fn merged(shape: &[usize], order: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let moving: Vec<_> = order.iter().copied().filter(|&axis| shape[axis] != 1).collect();
    let runs: Vec<_> =
        moving.chunk_by(|&a, &b| a < b && shape[a + 1..b].iter().all(|&size| size == 1)).collect();
    let order: Vec<_> =
        runs.iter().map(|run| runs.iter().filter(|other| other[0] < run[0]).count()).collect();
    let mut sizes = vec![1; runs.len()];
    for (run, &source) in runs.iter().zip(&order) {
        sizes[source] = run.iter().map(|&axis| shape[axis]).product();
    }
    (sizes, order)
}

/// Axis `i` of the result is axis `order[i]` of `x`.
pub fn transpose(b: &mut Builder, x: Moved, order: [usize; 4]) -> Moved {
    let inputs = [x.data, b.sizes(&order)];
    Mover::new(Op::Transpose_8, Op::Transpose_f, &inputs).append(
        b,
        x,
        order.map(|axis| x.shape[axis]),
    )
}

pub fn lower_shuffle(b: &mut Builder, op: &ChannelShuffle) -> Lowered {
    let ty = &b.operand(op.input).ty;
    let [_, outer, size, inner] = around(ty.shape(), op.axis..op.axis + 1);
    if op.groups == 1 || op.groups >= size {
        return b.alias(op.input);
    }
    let (view, axis) = along(ty.shape(), op.axis);
    let shuffled =
        if ty.data_type().size() == 1 && axis == 3 && b.has(Op::QuantizedChannelShuffle_8) {
            let x = operand(b, op.input, view)?;
            let (node, inputs) = (Op::QuantizedChannelShuffle_8, [b.sizes(&[op.groups]), x.data]);
            Mover::new(node, node, &inputs).append(b, x, view)
        } else {
            let x = operand(b, op.input, [outer, op.groups, size / op.groups, inner])?;
            transpose(b, x, [0, 2, 1, 3])
        };
    define(b, shuffled)
}
