//! A convolution as separate nodes of scalar code, which take any weights and bias with each run.

use hexbridge_graph::{Input, Op, Output, Padding, Range, Shape};

use super::{Product, recipes};
use crate::lower::movement::{self, Moved};
use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Plain, Quantized, decline};
use crate::model::Sweep;

/// No dilation.
pub(super) fn convolve(
    b: &mut Builder,
    x: Quantized,
    product: &Product,
    sweeps: [Sweep; 2],
) -> Lowered<Quantized> {
    b.mark_scalar("its weights or bias are not constant, which leaves the DSP only scalar code");
    let (out, output) = (product.shape[0], b.coding(b.result())?);
    let ty = &b.operand(product.weights).ty;
    let mut scales: Vec<_> = (0..out).map(|channel| ty.channel_scale(channel)).collect();
    let mut gains = vec![1.0; out];
    // Scaled sums are rounded to the largest product step, so that may not be above the output's.
    if scales.iter().any(|&scale| scale != scales[0]) {
        for (scale, gain) in scales.iter_mut().zip(&mut gains) {
            *gain = (x.coding.step * *scale / output.step).max(1.0);
            *scale /= *gain;
        }
    }
    let largest = scales.iter().copied().fold(0.0, f32::max);
    let ratios: Vec<_> = scales.iter().map(|scale| scale / largest).collect();
    let step = x.coding.step * largest;
    let per_channel = ratios.iter().any(|&ratio| ratio != 1.0);
    if step < 1e-7 * output.step || ratios.iter().any(|&ratio| ratio < 1e-5) {
        decline!(
            Accuracy,
            "its scales lie too far apart for weights or a bias that are not constant"
        );
    }

    let (op, w) = weights(b, product, x.shape[3], Coding { step: largest, ..Coding::of(ty) })?;
    let (x, padding) = b.windowed(x, sweeps);
    let shape = [x.shape[0], sweeps[0].output, sweeps[1].output, out];
    let stride = b.window(sweeps[0].stride, sweeps[1].stride);
    let groups = if product.out_last { 1 } else { x.shape[3] / product.shape[3] };
    b.reserve_products(groups)?;
    let [inputs, filters] = [x, w].map(|whole| movement::split(b, whole.into(), 3, groups));
    let group_shape = [shape[0], shape[1], shape[2], out / groups];
    let group = |(input, filter): (&Moved, &Moved)| {
        let inputs = [input.data, filter.data, x.min, x.max, w.min, w.max, stride];
        sums_node(b, op, padding, &inputs, group_shape)
    };
    let sums: Vec<_> = inputs.iter().zip(&filters).map(group).collect();
    let parts: Vec<_> =
        sums.iter().map(|sums| Plain { data: sums[0], shape: group_shape }.into()).collect();
    let joined = [movement::concat(b, &parts, 3).data, sums[0][1], sums[0][2]];
    // Keeps prepare from fusing the chain.
    let [mut data, mut min, mut max] = sums_node(b, Op::Nop, Padding::Na, &joined, shape);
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
    let y = b.narrow([data, min, max], shape, output);
    recipes::amplify(b, y, &gains)
}

/// The product node, and the weights in its order.
fn weights(
    b: &mut Builder,
    product: &Product,
    depth: usize,
    coding: Coding,
) -> Lowered<(Op, Quantized)> {
    let [out, height, width, group_depth] = product.shape;
    if product.out_last {
        let codes = b.plain_as(product.weights, [height, width, depth, out / depth])?;
        return Ok((Op::QuantizedDepthwiseConv2d_8x8to32, b.with_coding(codes, coding)));
    }
    let codes = b.plain_as(product.weights, product.shape)?;
    let w = b.with_coding(codes, coding);
    let inputs = [w.data, b.sizes(&[1, 2, 3, 0]), w.min, w.max];
    Ok((
        Op::QuantizedConv2d_8x8to32,
        b.node8(Op::Transpose_8, Padding::Na, &inputs, [height, width, group_depth, out], coding),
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
