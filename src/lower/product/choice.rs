//! Picks the cheapest recipe for a convolution. Every recipe that it can name is correct.
//!
//! Costs are half instruction packets per output pixel, as the V60 kernels count under emulation. They follow the blocks of 32 channels in which
//! the DSP works.

use hexbridge_graph::{Op, Shape, elements};
pub(super) use layout::BLOCK;

use super::arrangement::Arrangement;
use super::layer::{Layer, pointwise};
use super::scaling::multiplier;
use crate::lower::{Builder, Quantized, layout};
use crate::model::Sweep;

/// For each tap and each pair of an input and an output block.
const DENSE_TAP: usize = 8;
/// For each block: taking an image apart, and putting it together again.
const INTERLEAVE: usize = 11;
/// For each output block: scaling and storing it.
const STORE: usize = 8;
/// For each input block: summing it, to correct for the zero point of the weights.
const SUM: usize = 3;
/// For each block that is split off and joined again.
const SPLIT: usize = 5;

/// The most columns of a dense filter.
const WIDEST: usize = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recipe {
    Supernode,
    SuperFc,
    DilatedNode,
    /// Copy each window into channels first: channel scales turn off the kernel for shallow inputs.
    GatherWindows,
    /// The same for each row of a window.
    GatherRows,
    /// Swap height and width, before and after.
    SwapAxes,
    /// Fill the gaps of a dilated filter with zeros.
    Spread,
    /// Fill the gaps between groups with zeros.
    BlockDiagonal,
    /// Compute this many groups at a time, and join the results.
    Parts(usize),
    /// A depthwise node, with the filter extended to these taps.
    Depthwise([usize; 2]),
    /// Repeat each input channel for its depth multiplier, then go depthwise.
    RepeatChannels,
    /// Take the image apart into this many interleaved rows and columns.
    Interleave([usize; 2]),
}

pub(super) fn recipe(b: &Builder, layer: &Layer, input: Quantized) -> Recipe {
    match layer.filter.groups {
        1 => dense(b, layer, input),
        _ => depthwise(b, layer).unwrap_or_else(|| grouped(layer).0),
    }
}

fn dense(b: &Builder, layer: &Layer, input: Quantized) -> Recipe {
    let filter = &layer.filter;
    let ([height, width], depth) = (filter.taps, filter.group_depth);
    let shallow_with_scales = depth <= 4 && filter.has_channel_scales() && width > 1;
    // R16: wider filters are wrong, and taller ones are not.
    if width > WIDEST && height <= WIDEST {
        Recipe::SwapAxes
    } else if layer.is_dilated() {
        if layer.is_strided() || shallow_with_scales {
            Recipe::Spread
        } else if b.has(Op::QuantizedDilatedConv2d_8x8p32to8) {
            Recipe::DilatedNode
        } else {
            Recipe::Interleave(layer.sweeps.map(|sweep| sweep.dilation))
        }
    } else if layer.fits_super_fc()
        && elements(input.shape) <= 3 * depth
        && b.has(Op::SuperFC_8x8p32to8)
        && b.target.super_fc_takes(multiplier(filter, input.coding, layer.output))
    {
        Recipe::SuperFc
    } else if shallow_with_scales && layer.sweeps[1].stride != 3 && width * depth <= 2 * BLOCK {
        if height * width * depth <= BLOCK { Recipe::GatherWindows } else { Recipe::GatherRows }
    } else {
        Recipe::Supernode
    }
}

fn blocks(channels: usize) -> usize {
    channels.div_ceil(BLOCK)
}

/// The cheapest way through dense nodes, and its cost.
fn grouped(layer: &Layer) -> (Recipe, usize) {
    let filter = &layer.filter;
    let (taps, groups) = (filter.taps[0] * filter.taps[1], filter.groups);
    let cost = |at_a_time: usize| {
        let (inputs, outputs) =
            (blocks(at_a_time * filter.group_depth), blocks(at_a_time * filter.out() / groups));
        let split = if at_a_time < groups { SPLIT * (inputs + outputs) } else { 0 };
        groups.div_ceil(at_a_time) * (taps * inputs * outputs * DENSE_TAP + outputs * STORE + split)
    };
    let best =
        (1..=groups.min(4 * BLOCK)).rev().min_by_key(|&at_a_time| cost(at_a_time)).unwrap_or(1);
    (if best == groups { Recipe::BlockDiagonal } else { Recipe::Parts(best) }, cost(best))
}

/// A way through the depthwise node, where there is one and it is the cheaper.
fn depthwise(b: &Builder, layer: &Layer) -> Option<Recipe> {
    let (filter, [rows, columns]) = (&layer.filter, layer.sweeps);
    if filter.group_depth != 1 || columns.stride > 2 || !b.has(Op::DepthwiseSupernode_8x8p32to8) {
        return None;
    }
    let taps = depthwise_taps([rows.span(), columns.span()]);
    if interleaving_pays(layer, taps) {
        return Some(Recipe::Interleave([rows.dilation, columns.dilation]));
    }
    let (taps, out_blocks) = (taps?, blocks(filter.out()));
    let own_cost = out_blocks * depthwise_cost(taps);
    if filter.out() > filter.groups {
        let repeat_cost = rows.stride * columns.stride * out_blocks * (DENSE_TAP + STORE);
        return (own_cost + repeat_cost < grouped(layer).1).then_some(Recipe::RepeatChannels);
    }
    if own_cost > grouped(layer).1 {
        return None;
    }
    if layer.is_dilated() {
        return Some(Recipe::Spread);
    }
    // R9: these two kernels give every block the scales of the first.
    let shares_scales = filter.has_channel_scales() && out_blocks > 1;
    Some(match (taps[1], columns.stride) {
        (5, 2) if shares_scales && taps[0] <= 7 => Recipe::Depthwise([taps[0], 7]),
        (5, 2) | (7, 1) if shares_scales => Recipe::Parts(part_size(filter.groups)),
        _ => Recipe::Depthwise(taps),
    })
}

/// For each block.
fn depthwise_cost([height, width]: [usize; 2]) -> usize {
    height * width * 3 / 2
}

/// Whether a dilated depthwise layer is cheaper on interleaved images than with its filter `spread`.
fn interleaving_pays(layer: &Layer, spread: Option<[usize; 2]>) -> bool {
    let possible = layer.is_dilated() && !layer.is_strided();
    let Some(taps) = depthwise_taps(layer.filter.taps).filter(|_| possible) else { return false };
    let [rows, columns] = layer.sweeps;
    let [height, width] = layer.sweeps.map(|sweep| sweep.output.div_ceil(sweep.dilation));
    let apart = layout::blocks([rows.dilation * columns.dilation, height, width, 1]);
    let whole = layout::blocks([1, rows.output, columns.output, 1]);
    spread.is_none_or(|spread| {
        apart * ((depthwise_cost(taps) + INTERLEAVE) as u64) < whole * depthwise_cost(spread) as u64
    })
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

/// The cheapest arrangement of a layer's pixels, with the reshapes that it takes before and after.
/// The input has `shape`, and the DSP has it in `given`.
pub(super) fn arrangement(
    b: &Builder,
    layer: &Layer,
    shape: Shape,
    given: Option<Shape>,
) -> Arrangement {
    let [rows, columns] = layer.sweeps;
    // Shallow inputs have a kernel of their own, and a few rows have the matrix node.
    let dense = layer.filter.groups == 1
        && !layer.is_dilated()
        && shape[3] > 4
        && elements(shape) > 3 * shape[3];
    if !(dense && b.may_rearrange) {
        return Arrangement::Own;
    }
    let mut arrangements = vec![Arrangement::Own];
    if layer.sweeps.iter().all(|sweep| *sweep == pointwise(sweep.input)) {
        let own = [1, 1, elements(shape) / shape[3], shape[3]];
        arrangements.push(Arrangement::Rows(row_layout(b, own[2], own[3])));
        arrangements.extend(
            given
                .filter(|given| given[0] == 1 && given[3] == shape[3])
                .map(|given| Arrangement::Rows([given[1], given[2]])),
        );
    }
    for (input, output) in [(2, 1), (2, 2), (4, 2), (4, 4)] {
        let divides = columns.input.is_multiple_of(input) && columns.output.is_multiple_of(output);
        if divides && (output * columns.stride).is_multiple_of(input) {
            arrangements.push(Arrangement::Folded { input, output });
        }
    }
    let result = [shape[0], rows.output, columns.output, layer.filter.out()];
    let cost = |arrangement: &Arrangement| {
        let (x, y) = (arrangement.input(shape), arrangement.output(result));
        let taps: usize =
            arrangement.sweeps(layer.sweeps).iter().map(|sweep: &Sweep| sweep.taps).product();
        let products = layout::blocks(y) * (taps * blocks(x[3]) * DENSE_TAP + STORE) as u64;
        let reshapes = given.map_or(0, |given| layout::reshape_cost(given, x))
            + layout::reshape_cost(y, result);
        products + layout::blocks(x) * SUM as u64 + reshapes
    };
    let fits = |arrangement: &Arrangement| {
        b.target.rows_fit(arrangement.sweeps(layer.sweeps), arrangement.input(shape)[3])
    };
    arrangements.into_iter().filter(fits).min_by_key(cost).unwrap_or(Arrangement::Own)
}
