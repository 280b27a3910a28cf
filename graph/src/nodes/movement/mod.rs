//! Nodes that move elements without computing, on floats and on 8- and 16-bit codes.

mod blocks;
mod gather;
mod join;
mod pad;
mod rearrange;
mod slice;

pub use gather::{Gather, Table, gather, table};
pub use join::{Join, join};
pub use slice::{Split, split};

use super::{Outcome, Site, Stop};
use crate::node::Shape;
use crate::op::Op;
use crate::require;

/// Whether [`study`] knows `op`.
pub fn covers(op: Op) -> bool {
    family(op).is_some()
}

pub fn study(site: &mut Site) -> Outcome<Move> {
    family(site.op()).ok_or(Stop::Unknown)?(site)
}

fn family(op: Op) -> Option<fn(&mut Site) -> Outcome<Move>> {
    use Op::*;
    Some(match op {
        Reshape | QuantizedReshape => rearrange::reshape,
        Transpose_8 | QuantizedPermute_8 | Transpose_f => rearrange::transpose,
        QuantizedTile_8 => rearrange::tile,
        QuantizedChannelShuffle_8 => rearrange::shuffle,
        QuantizedSlice_8 | QuantizedSlice_16 | Slice_f => slice::slice,
        QuantizedStridedSlice_8 | StridedSlice_f => slice::strided_slice,
        QuantizedPad_8 | QuantizedPad_V2_8 | QuantizedPad_16 | Pad_f => pad::pad,
        MirrorPad_8 | MirrorPad_f => pad::mirror_pad,
        SpaceToDepth_8 | SpaceToDepth_f => blocks::space_to_depth,
        DepthToSpace_8 | DepthToSpace_f => blocks::depth_to_space,
        SpaceToBatchND_8 | SpaceToBatchND_f => blocks::space_to_batch,
        BatchToSpaceND_8 | BatchToSpaceND_f => blocks::batch_to_space,
        _ => return None,
    })
}

/// One tensor, rearranged into output 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// Which input it is.
    pub input: usize,
    pub shape: Shape,
    pub element_size: usize,
    pub how: Movement,
}

/// Margins are `[before, after]` for each axis, or for height and width. A fill is one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    Copy,
    Transpose([usize; 4]),
    Slice { start: [usize; 4], count: [usize; 4], step: [isize; 4] },
    Tile([usize; 4]),
    Shuffle { groups: usize },
    Pad { pads: [[usize; 2]; 4], fill: [u8; 4] },
    Mirror { pads: [[usize; 2]; 4], repeats_edge: bool },
    SpaceToDepth { block: [usize; 2] },
    DepthToSpace { block: [usize; 2], crops: [[usize; 2]; 2] },
    SpaceToBatch { block: [usize; 2], pads: [[usize; 2]; 2], fill: [u8; 4] },
    BatchToSpace { block: [usize; 2], crops: [[usize; 2]; 2] },
}

/// The size of the elements that a node moves, which the end of its name tells.
fn element_size(site: &Site) -> usize {
    match site.op().name().rsplit('_').next() {
        Some("f") => 4,
        Some("16") => 2,
        _ => 1,
    }
}

/// The shape of the tensor that a node moves.
fn moved_shape(site: &Site, input: usize) -> Outcome<Shape> {
    site.tensor(input, element_size(site))
}

/// Hands the range in inputs `at` and `at + 1` on to the last two outputs, if the node has ranges.
///
/// The runtime copies it without looking, so it may be anything.
fn pass_range(site: &mut Site, at: usize) -> Outcome<()> {
    if site.has(at) && element_size(site) < 4 {
        let first = site.output_count() - 2;
        site.set_varying_range(first)?;
        site.set_scalar(first, site.float(at)?)?;
        site.set_scalar(first + 1, site.float(at + 1)?)?;
    }
    Ok(())
}

/// Sets the outputs of a node that moves input 0 and has its range at `range`.
fn finish(site: &mut Site, result: Shape, range: usize, how: Movement) -> Outcome<Move> {
    let element_size = element_size(site);
    site.set_output(0, result, element_size)?;
    pass_range(site, range)?;
    Ok(Move { input: 0, shape: site.shape(0)?, element_size, how })
}

/// A list `[1,1,1,k]` that speaks of the last `k` axes, and `k`. The other axes get `default`.
fn per_axis(site: &Site, input: usize, default: i32) -> Outcome<([i32; 4], usize)> {
    let shape = site.shape(input)?;
    require!(
        matches!(shape, [1, 1, 1, 1..=4]),
        I18,
        "input {input} is {shape:?}, not a list of 1 to 4 values"
    );
    let mut values = [default; 4];
    values[4 - shape[3]..]
        .iter_mut()
        .zip(site.ints(input)?.iter())
        .for_each(|(slot, value)| *slot = value);
    Ok((values, shape[3]))
}

/// An axis that may count from the end.
fn signed_axis(site: &Site, input: usize) -> Outcome<usize> {
    let axis = site.int(input)?;
    require!((-4..4).contains(&axis), I18, "the axis is {axis}, not -4 to 3");
    Ok(axis.rem_euclid(4) as usize)
}

/// Fills `margins` from the pairs in an input, none of which may be negative.
fn read_margins(site: &Site, input: usize, margins: &mut [[usize; 2]]) -> Outcome<()> {
    for (margin, amount) in margins.as_flattened_mut().iter_mut().zip(site.ints(input)?.iter()) {
        require!(amount >= 0, I18, "input {input} holds the negative amount {amount}");
        *margin = amount as usize;
    }
    Ok(())
}

fn with_margins(size: usize, [before, after]: [usize; 2]) -> usize {
    size.saturating_add(before).saturating_add(after)
}
