//! The recipes that are right for a convolution, and worth pricing.

use std::cmp::Reverse;

use hexbridge_graph::{Op, elements};

use super::layer::{Layer, pointwise};
use super::scaling::multiplier;
use crate::lower::layout::BLOCK;
use crate::lower::{Builder, Quantized};

/// The most columns of a dense filter.
const WIDEST: usize = 31;

/// The most rows for which the matrix node, which takes one at a time, can be the cheaper.
const MOST_MATRIX_ROWS: usize = 8;

/// The most channels for which a filter that is mostly zeros can be the cheaper.
const DEEPEST_DIAGONAL: usize = 2 * BLOCK;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recipe {
    Supernode,
    SuperFc,
    DilatedNode,
    /// Copy this many rows of each window into channels first: channel scales turn off the kernel
    /// for shallow inputs. It is one, all, or as many as the stride.
    Gather(usize),
    /// Swap height and width, before and after.
    SwapAxes,
    /// Fill the gaps of a dilated filter with zeros.
    Spread,
    /// Fill the gaps between groups with zeros.
    BlockDiagonal,
    /// Compute this many groups at a time with a dense node, and join the results.
    DenseParts(usize),
    /// The same with a depthwise node.
    DepthwiseParts(usize),
    /// A depthwise node, with the filter extended to these taps.
    Depthwise([usize; 2]),
    /// Repeat each input channel for its depth multiplier, then go depthwise.
    RepeatChannels,
    /// Take the image apart into this many interleaved rows and columns.
    Interleave([usize; 2]),
}

pub(super) fn offer_recipe(b: &mut Builder, layer: &Layer, input: Quantized) -> Recipe {
    if layer.filter.groups == 1 {
        let recipes = dense(b, layer, input);
        return b.offer("dense recipe", recipes);
    }
    let mut recipes = depthwise(b, layer);
    // The depthwise node starts slowly, but then does a third of the work.
    let is_plain = matches!(recipes[..], [Recipe::Depthwise(_)]);
    if !is_plain || input.shape[3] <= DEEPEST_DIAGONAL {
        recipes.extend(grouped(layer));
    }
    // A dilated layer comes here again without its dilation, and then chooses anew.
    b.offer(if layer.is_dilated() { "dilated recipe" } else { "grouped recipe" }, recipes)
}

fn dense(b: &Builder, layer: &Layer, input: Quantized) -> Vec<Recipe> {
    let filter = &layer.filter;
    let ([height, width], depth) = (filter.taps, filter.group_depth);
    let shallow_with_scales = depth <= 4 && filter.has_channel_scales() && width > 1;
    // R16: wider filters are wrong, and taller ones are not.
    if width > WIDEST && height <= WIDEST {
        return vec![Recipe::SwapAxes];
    }
    if layer.is_dilated() {
        return vec![if layer.is_strided() || shallow_with_scales {
            Recipe::Spread
        } else if b.has(Op::QuantizedDilatedConv2d_8x8p32to8) {
            Recipe::DilatedNode
        } else {
            Recipe::Interleave(layer.sweeps.map(|sweep| sweep.dilation))
        }];
    }
    let mut recipes = vec![Recipe::Supernode];
    if layer.fits_super_fc()
        && elements(input.shape) <= MOST_MATRIX_ROWS * depth
        && b.has(Op::SuperFC_8x8p32to8)
        && b.target.super_fc_takes(multiplier(filter, input.coding, layer.output))
    {
        recipes.push(Recipe::SuperFc);
    }
    if shallow_with_scales && layer.sweeps[1].stride != 3 {
        let fits =
            |&rows: &usize| rows * width * depth <= if rows == 1 { 2 * BLOCK } else { BLOCK };
        let counts = [1, layer.sweeps[0].stride.min(height), height];
        recipes.extend(counts.into_iter().filter(fits).map(Recipe::Gather));
        recipes.dedup();
    }
    recipes
}

/// The ways through dense nodes: the parts that waste least of their blocks, and one node for all.
fn grouped(layer: &Layer) -> Vec<Recipe> {
    let (filter, groups) = (&layer.filter, layer.filter.groups);
    let rank = |&at_a_time: &usize| {
        let sides = [filter.group_depth, filter.out() / groups];
        let blocks: usize = sides.map(|side| (at_a_time * side).div_ceil(BLOCK)).iter().product();
        let parts = groups.div_ceil(at_a_time);
        // Equal parts need one node to split them.
        (parts * blocks, parts, Reverse(groups.is_multiple_of(at_a_time)))
    };
    match (1..=groups.min(4 * BLOCK)).min_by_key(rank).filter(|&at_a_time| at_a_time < groups) {
        None => vec![Recipe::BlockDiagonal],
        Some(at_a_time) if groups * filter.group_depth <= 2 * DEEPEST_DIAGONAL => {
            vec![Recipe::DenseParts(at_a_time), Recipe::BlockDiagonal]
        }
        Some(at_a_time) => vec![Recipe::DenseParts(at_a_time)],
    }
}

/// The ways through the depthwise node.
fn depthwise(b: &Builder, layer: &Layer) -> Vec<Recipe> {
    let (filter, [rows, columns]) = (&layer.filter, layer.sweeps);
    if filter.group_depth != 1 || columns.stride > 2 || !b.has(Op::DepthwiseSupernode_8x8p32to8) {
        return Vec::new();
    }
    let whole = depthwise_taps([rows.span(), columns.span()]).map(|taps| {
        // R9: these two kernels give every block the scales of the first.
        let shares_scales = filter.has_channel_scales() && filter.out() > BLOCK;
        match (taps[1], columns.stride) {
            _ if filter.out() > filter.groups => Recipe::RepeatChannels,
            _ if layer.is_dilated() => Recipe::Spread,
            (5, 2) if shares_scales && taps[0] <= 7 => Recipe::Depthwise([taps[0], 7]),
            (5, 2) | (7, 1) if shares_scales => Recipe::DepthwiseParts(part_size(filter.groups)),
            _ => Recipe::Depthwise(taps),
        }
    });
    let interleaves =
        layer.is_dilated() && !layer.is_strided() && depthwise_taps(filter.taps).is_some();
    let interleaved = interleaves.then_some(Recipe::Interleave([rows.dilation, columns.dilation]));
    whole.into_iter().chain(interleaved).collect()
}

/// The smallest filter that holds `taps` and that the depthwise node takes (rule R8).
fn depthwise_taps([height, width]: [usize; 2]) -> Option<[usize; 2]> {
    let (width, tallest) =
        [(3, 14), (5, 14), (7, 7)].into_iter().find(|&(most, _)| width <= most)?;
    (height <= tallest).then_some([height.max(2), width])
}

/// At most a block. Equal parts need one node to split them, so they are worth a few more.
fn part_size(channels: usize) -> usize {
    (BLOCK * 2 / 3..=BLOCK).rev().find(|&size| channels.is_multiple_of(size)).unwrap_or(BLOCK)
}

/// How to lay out the rows of a matrix product: threads divide the height, and vectors the width.
pub(super) fn row_layout(b: &Builder, rows: usize, depth: usize) -> [usize; 2] {
    let usual = [4, 2].into_iter().find(|height| rows.is_multiple_of(16 * height)).unwrap_or(1);
    // Where no height will do, the rows are cut into strips.
    let fits = |&height: &usize| {
        rows.is_multiple_of(height)
            && b.target.rows_fit([height, rows / height].map(pointwise), depth)
    };
    let height = (usual..=rows / 16).find(fits).unwrap_or(usual);
    [height, rows / height]
}
