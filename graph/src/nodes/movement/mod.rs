//! Nodes that move elements without computing, on floats and on 8- and 16-bit codes.

mod blocks;
mod crop;
mod gather;
mod join;
mod pad;
mod rearrange;
mod slice;

pub(super) use blocks::{batch_to_space, depth_to_space, space_to_batch, space_to_depth};
pub(super) use crop::{crop, drop_alpha};
pub use gather::{Gather, Table};
pub(super) use gather::{gather, quantized_table};
pub use join::Join;
pub(super) use join::{concat, quantized_concat, quantized_pack};
pub(super) use pad::{mirror_pad, pad};
pub(super) use rearrange::{axis_shuffle, flatten, reshape, shuffle, tile, transpose};
pub use slice::Split;
pub(super) use slice::{quantized_unpack, slice, split, strided_slice};

use super::parameters::Element;
use super::{NodeContext, NodeResult};
use crate::node::Shape;
use crate::require;

/// One tensor, rearranged into output 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// Which input it is.
    pub input: usize,
    pub shape: Shape,
    pub element_size: usize,
    pub how: Movement,
}

/// Pads and crops are `[before, after]` for each axis, or for height and width. A fill is one
/// element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    Copy,
    Transpose([usize; 4]),
    Slice { start: [usize; 4], count: [usize; 4], stride: [isize; 4] },
    Tile([usize; 4]),
    Shuffle { axis: usize, groups: usize },
    Pad { pads: [[usize; 2]; 4], fill: [u8; 4] },
    Mirror { pads: [[usize; 2]; 4], repeats_edge: bool },
    SpaceToDepth { block: [usize; 2] },
    DepthToSpace { block: [usize; 2], crops: [[usize; 2]; 2] },
    SpaceToBatch { block: [usize; 2], pads: [[usize; 2]; 2], fill: [u8; 4] },
    BatchToSpace { block: [usize; 2], crops: [[usize; 2]; 2] },
}

/// Hands the range in inputs `at` and `at + 1` on to the last two outputs, if the node has ranges.
///
/// The runtime copies it without looking, so it may be anything.
fn forward_range(ctx: &mut NodeContext, element: Element, at: usize) -> NodeResult<()> {
    if ctx.has(at) && element.has_range() {
        let first = ctx.output_count() - 2;
        ctx.set_varying_range(first)?;
        ctx.set_scalar(first, ctx.float(at)?)?;
        ctx.set_scalar(first + 1, ctx.float(at + 1)?)?;
    }
    Ok(())
}

/// Sets the outputs of a node that moves input 0 and has its range at `range`.
fn set_moved_output(
    ctx: &mut NodeContext,
    element: Element,
    result: Shape,
    range: usize,
    how: Movement,
) -> NodeResult<Move> {
    let element_size = element.size();
    ctx.set_output(0, result, element_size)?;
    forward_range(ctx, element, range)?;
    Ok(Move { input: 0, shape: ctx.shape(0)?, element_size, how })
}

/// A list `[1,1,1,k]` with a value for each of the last `k` axes, and `k`. The other axes get
/// `default`.
fn per_axis(ctx: &NodeContext, input: usize, default: i32) -> NodeResult<([i32; 4], usize)> {
    let shape = ctx.shape(input)?;
    require!(
        matches!(shape, [1, 1, 1, 1..=4]),
        I18,
        "input {input} is {shape:?}, not a list of 1 to 4 values"
    );
    let mut values = [default; 4];
    values[4 - shape[3]..]
        .iter_mut()
        .zip(ctx.ints(input)?.iter())
        .for_each(|(slot, value)| *slot = value);
    Ok((values, shape[3]))
}

/// An axis that may count from the end.
fn signed_axis(ctx: &NodeContext, input: usize) -> NodeResult<usize> {
    let axis = ctx.int(input)?;
    require!((-4..4).contains(&axis), I18, "the axis is {axis}, not -4 to 3");
    Ok(axis.rem_euclid(4) as usize)
}

/// Fills `pads` from the pairs in an input, none of which may be negative.
fn read_pads(ctx: &NodeContext, input: usize, pads: &mut [[usize; 2]]) -> NodeResult<()> {
    for (pad, amount) in pads.as_flattened_mut().iter_mut().zip(ctx.ints(input)?.iter()) {
        require!(amount >= 0, I18, "input {input} holds the negative amount {amount}");
        *pad = amount as usize;
    }
    Ok(())
}

fn padded_size(size: usize, [before, after]: [usize; 2]) -> usize {
    size.saturating_add(before).saturating_add(after)
}
