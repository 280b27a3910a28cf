//! Products whose weights or bias arrive with each run. Only separate nodes compute those (rule R2).

use hexbridge_graph::{Input, Op, Output, Padding, Range, Shape};

use super::Product;
use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Quantized, decline};
use crate::model::Sweep;

pub(super) fn convolve(
    b: &mut Builder,
    x: Quantized,
    product: &Product,
    sweeps: [Sweep; 2],
) -> Lowered<Quantized> {
    let [out, _, _, group_depth] = product.shape;
    if sweeps.iter().any(|sweep| sweep.dilation > 1)
        || (group_depth != x.shape[3] && !product.out_last)
    {
        decline!(
            NotConstant,
            "the DSP needs constant weights and bias for a dilated or grouped convolution"
        );
    }
    b.mark_slow("its weights or bias are not constant, which leaves the DSP only scalar code");
    let output = b.coding(b.result())?;
    let ty = &b.operand(product.weights).ty;
    let scales: Vec<_> = (0..out).map(|channel| ty.channel_scale(channel)).collect();
    let largest = scales.iter().copied().fold(0.0, f32::max);
    let ratios: Vec<_> = scales.iter().map(|scale| scale / largest).collect();
    let step = x.coding.step * largest;
    let per_channel = ratios.iter().any(|&ratio| ratio != 1.0);
    if step > if per_channel { 1.0 } else { 2.0 } * output.step
        || step < 1e-7 * output.step
        || ratios.iter().any(|&ratio| ratio < 1e-5)
    {
        decline!(
            Scales,
            "its scales lie too far apart for weights or a bias that are not constant"
        );
    }

    let (op, w) = weights(b, product, x.shape[3], Coding { step: largest, ..Coding::of(ty) })?;
    let (x, padding) = b.windowed(x, sweeps);
    let shape = [x.shape[0], sweeps[0].output, sweeps[1].output, out];
    let stride = b.window(sweeps[0].stride, sweeps[1].stride);
    let sums =
        sums_node(b, op, padding, &[x.data, w.data, x.min, x.max, w.min, w.max, stride], shape);
    // Keeps prepare from fusing the chain.
    let [mut data, mut min, mut max] = sums_node(b, Op::Nop, Padding::Na, &sums, shape);
    if let Some(bias) = product.bias {
        let (bias, [low, high]) = (b.plain(bias)?, b.range(Range::from_step_i32(step)));
        [data, min, max] = sums_node(
            b,
            Op::QuantizedBiasAdd_32p32to32,
            Padding::Na,
            &[data, bias.data, min, max, low, high],
            shape,
        );
    }
    if per_channel {
        let ratios = b.floats([1, 1, 1, out], &ratios);
        [data, min, max] = sums_node(
            b,
            Op::QuantizedChannelScale_32xf,
            Padding::Na,
            &[data, ratios, min, max],
            shape,
        );
    }
    let [low, high] = b.range(output.range());
    Ok(b.node8(Op::Requantize_32to8, Padding::Na, &[data, min, max, low, high], shape, output))
}

/// The product node, and the weights in its order.
fn weights(
    b: &mut Builder,
    product: &Product,
    depth: usize,
    coding: Coding,
) -> Lowered<(Op, Quantized)> {
    let [out, height, width, _] = product.shape;
    if product.out_last {
        let codes = b.plain_as(product.weights, [height, width, depth, out / depth])?;
        return Ok((Op::QuantizedDepthwiseConv2d_8x8to32, b.with_coding(codes, coding)));
    }
    let codes = b.plain_as(product.weights, product.shape)?;
    let w = b.with_coding(codes, coding);
    let inputs = [w.data, b.sizes(&[1, 2, 3, 0]), w.min, w.max];
    Ok((
        Op::QuantizedConv2d_8x8to32,
        b.node8(Op::Transpose_8, Padding::Na, &inputs, [height, width, depth, out], coding),
    ))
}

/// Appends a node that gives int32 data with its range.
fn sums_node(
    b: &mut Builder,
    op: Op,
    padding: Padding,
    inputs: &[Input],
    shape: Shape,
) -> [Input; 3] {
    b.node(op, padding, inputs, &Output::with_range(shape, 4)).outputs()
}
