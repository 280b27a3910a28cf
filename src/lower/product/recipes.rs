//! The ways to compute a convolution with constant weights. `choice` says which to offer.

use hexbridge_graph::nodes::FULL_MARGIN;
use hexbridge_graph::{Input, Op, Output, Padding};

use super::choice::{self, Recipe};
use super::filter::{Filter, LARGEST_GAIN};
use super::layer::{Layer, pointwise};
use super::{dense, offset};
use crate::lower::layout::BLOCK;
use crate::lower::{Builder, Lowered, Quantized, decline, movement};
use crate::model::Sweep;

/// The most taps along an axis that a dilated filter is spread to.
pub const WIDEST_SPREAD: usize = 16;

pub(super) fn convolve(b: &mut Builder, x: Quantized, layer: Layer) -> Lowered<Quantized> {
    offset::check_bias(&layer, x.coding)?;
    match choice::offer_recipe(b, &layer, x) {
        Recipe::Supernode => dense::supernode(b, x, layer),
        Recipe::SuperFc => Ok(layer.super_fc(b, x)),
        Recipe::DilatedNode => dense::dilated(b, x, layer),
        Recipe::Depthwise(taps) => Ok(layer.extended(taps).depthwise_supernode(b, x)),
        Recipe::Gather(rows) => gather(b, x, layer, rows),
        Recipe::BlockDiagonal => {
            convolve(b, x, Layer { filter: layer.filter.block_diagonal(), ..layer })
        }
        Recipe::SwapAxes => swap_axes(b, x, layer),
        Recipe::Spread => spread(b, x, layer),
        Recipe::DenseParts(groups) => in_parts(b, x, &layer, groups, Filter::block_diagonal),
        Recipe::DepthwiseParts(groups) => in_parts(b, x, &layer, groups, |filter| filter),
        Recipe::RepeatChannels => repeat_channels(b, x, layer),
        Recipe::Interleave(block) => interleave(b, x, layer, block),
    }
}

/// Multiplies each channel of `x` by its gain, which is at least 1.
pub(super) fn amplify(b: &mut Builder, mut x: Quantized, gains: &[f32]) -> Lowered<Quantized> {
    // Beyond this, every code but zero saturates.
    let mut gains: Vec<_> = gains.iter().map(|gain| gain.min(256.0)).collect();
    // A whole factor comes first, since it rounds nothing.
    let first: Vec<_> = gains.iter().map(|gain| (gain / LARGEST_GAIN).ceil()).collect();
    gains.iter_mut().zip(&first).for_each(|(gain, first)| *gain /= first);
    for gains in [first, gains].iter().filter(|gains| gains.iter().any(|&gain| gain > 1.0)) {
        let sweeps = [pointwise(x.shape[1]), pointwise(x.shape[2])];
        x = convolve(b, x, Layer { filter: Filter::amplifying(gains), sweeps, output: x.coding })?;
    }
    Ok(x)
}

fn swap_axes(b: &mut Builder, x: Quantized, layer: Layer) -> Lowered<Quantized> {
    let swap = |b: &mut Builder, x: Quantized| {
        let swapped = movement::transpose(b, x.into(), [0, 2, 1, 3]);
        b.with_coding(swapped.plain(), x.coding)
    };
    let ([rows, columns], swapped) = (layer.sweeps, swap(b, x));
    let filter = layer.filter.rearranged([columns.taps, rows.taps], |[y, x]| [x, y]);
    let y = convolve(b, swapped, Layer { filter, sweeps: [columns, rows], output: layer.output })?;
    Ok(swap(b, y))
}

fn spread(b: &mut Builder, x: Quantized, layer: Layer) -> Lowered<Quantized> {
    if let Some(wide) =
        layer.sweeps.iter().find(|sweep| sweep.dilation > 1 && sweep.span() > WIDEST_SPREAD)
    {
        decline!(
            Parameter,
            "its dilated filter spans {} positions, and the DSP takes {WIDEST_SPREAD} for such a layer",
            wide.span()
        );
    }
    convolve(b, x, layer.spread([1, 1]))
}

/// Copies the columns of each window, `count` rows of them at a time, into channels. The copy is exact.
fn gather(b: &mut Builder, x: Quantized, layer: Layer, count: usize) -> Lowered<Quantized> {
    let ([rows, columns], taps) = (layer.sweeps, layer.sweeps[0].taps.div_ceil(count));
    let (first, second) = if count == 1 && taps > 1 {
        (pointwise(rows.input), rows)
    } else {
        let first = Sweep { taps: count, output: rows.output + taps - 1, ..rows };
        (first, Sweep { input: first.output, taps, ..pointwise(rows.output) })
    };
    let depth = first.taps * columns.taps * x.shape[3];
    let copy = Filter::copying(depth, [first.taps, columns.taps], x.shape[3], 1, |channel| channel);
    let gathered =
        dense::supernode(b, x, Layer { filter: copy, sweeps: [first, columns], output: x.coding })?;
    let filter = layer.filter.rearranged([taps * count, columns.taps], |tap| tap);
    let filter = Filter { taps: [taps, 1], group_depth: depth, ..filter };
    dense::supernode(
        b,
        gathered,
        Layer { filter, sweeps: [second, pointwise(columns.output)], output: layer.output },
    )
}

fn repeat_channels(b: &mut Builder, x: Quantized, layer: Layer) -> Lowered<Quantized> {
    let out = layer.filter.out();
    let copy = Layer {
        filter: Filter::copying(out, [1, 1], 1, x.shape[3], |_| 0),
        sweeps: [pointwise(x.shape[1]), pointwise(x.shape[2])],
        output: x.coding,
    };
    let repeated = in_parts(b, x, &copy, BLOCK, Filter::block_diagonal)?;
    convolve(b, repeated, Layer { filter: Filter { groups: out, ..layer.filter }, ..layer })
}

/// Computes `at_a_time` groups with each node, their filter `shaped` for it, and joins the results.
fn in_parts(
    b: &mut Builder,
    x: Quantized,
    layer: &Layer,
    at_a_time: usize,
    shaped: fn(Filter) -> Filter,
) -> Lowered<Quantized> {
    // Prepare would pad each part by itself for so wide a filter.
    let pads_widely = layer.sweeps[1].before.max(layer.sweeps[1].after()) >= FULL_MARGIN;
    if pads_widely && at_a_time < layer.filter.groups {
        let (x, sweeps) = (b.pad_for(x, layer.sweeps), layer.sweeps.map(Sweep::of_padded_input));
        return in_parts(b, x, &Layer { sweeps, ..layer.clone() }, at_a_time, shaped);
    }
    let groups = layer.filter.groups;
    let mut results = Vec::new();
    for (index, part) in
        split_depth(b, x, at_a_time * layer.filter.group_depth).into_iter().enumerate()
    {
        let filter = layer.filter.part(index * at_a_time..groups.min((index + 1) * at_a_time));
        results.push(convolve(b, part, Layer { filter: shaped(filter), ..*layer })?);
    }
    if let [only] = results[..] {
        return Ok(only);
    }
    let mut inputs = vec![b.sizes(&[3])];
    for role in 0..3 {
        inputs.extend(results.iter().map(|result| result.triple()[role]));
    }
    Ok(b.node8(Op::QuantizedConcat_8, Padding::Na, &inputs, layer.output_shape(&x), layer.output))
}

/// Parts of `size` channels; the last has what is left.
fn split_depth(b: &mut Builder, x: Quantized, size: usize) -> Vec<Quantized> {
    let [batch, height, width, depth] = x.shape;
    if size >= depth {
        return vec![x];
    }
    let part = |data: Input, depth| Quantized { data, shape: [batch, height, width, depth], ..x };
    if depth.is_multiple_of(size) {
        let mut outputs = vec![Output::new([batch, height, width, size], 1); depth / size];
        outputs.extend([Output::SCALAR; 2]);
        let axis = b.sizes(&[3]);
        let split =
            b.node(Op::QuantizedSplit_8, Padding::Na, &[axis, x.data, x.min, x.max], &outputs);
        return (0..depth / size).map(|index| part(split.output(index as u32), size)).collect();
    }
    let slice = |start: usize| {
        let shape = [batch, height, width, size.min(depth - start)];
        let inputs = [x.data, b.sizes(&[0, 0, 0, start]), b.sizes(&shape), x.min, x.max];
        b.node8(Op::QuantizedSlice_8, Padding::Na, &inputs, shape, x.coding)
    };
    (0..depth).step_by(size).map(slice).collect()
}

/// Gives each of `block` interleaved images a batch of its own, which divides the dilation by as much.
fn interleave(
    b: &mut Builder,
    x: Quantized,
    layer: Layer,
    block: [usize; 2],
) -> Lowered<Quantized> {
    let [batch, _, _, depth] = x.shape;
    let shape = layer.output_shape(&x);
    let sweeps = [0, 1].map(|axis| {
        let (sweep, block) = (layer.sweeps[axis], block[axis]);
        let inner = Sweep {
            output: sweep.output.div_ceil(block),
            dilation: sweep.dilation / block,
            before: 0,
            ..sweep
        };
        Sweep { input: inner.output + inner.span() - 1, ..inner }
    });
    let mut amounts = [0, 1].map(|axis| {
        let Sweep { input, before, .. } = layer.sweeps[axis];
        [before, sweeps[axis].input * block[axis] - before - input]
    });
    // L6: the node is wrong on an image narrower than its block.
    let x = if x.shape[2] < block[1] {
        b.pad(x, [[0, 0], [0, 0], std::mem::take(&mut amounts[1]), [0, 0]])
    } else {
        x
    };
    let inputs = [x.data, b.sizes(&block), b.size_pairs(&amounts), x.min, x.max];
    let apart = [batch * block[0] * block[1], sweeps[0].input, sweeps[1].input, depth];
    let apart = b.node8(Op::SpaceToBatchND_8, Padding::Na, &inputs, apart, x.coding);

    let y = convolve(b, apart, Layer { sweeps, ..layer })?;
    let crops = [0, 1].map(|axis| [0, sweeps[axis].output * block[axis] - shape[axis + 1]]);
    let inputs = [y.data, b.sizes(&block), b.size_pairs(&crops), y.min, y.max];
    Ok(b.node8(Op::BatchToSpaceND_8, Padding::Na, &inputs, shape, y.coding))
}
