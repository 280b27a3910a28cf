//! Fuses a product, its channel scales, its bias, its requantization and its activation.

use super::{Fused, Rewriter, narrows};
use crate::node::{Constant, Input, OpNode, Padding};
use crate::nodes::conv::ConvMethod;
use crate::nodes::parameters::{Bias, Form, Product};
use crate::nodes::quant8::arithmetic::is_bias;
use crate::nodes::{Family, NodeResult};
use crate::op::Op;
use crate::range::Range;
use crate::require;
use crate::rule::Rule;

/// Prepare leaves a matrix product with more 8-bit biases unfused.
const MOST_WIDENED_BIASES: usize = 1 << 14;

/// A depthwise convolution that is only a multiplication, or that has one input channel.
pub(super) fn simplify_depthwise(
    rewriter: &mut Rewriter,
    node: &OpNode,
) -> NodeResult<Option<Fused>> {
    if node.op != Op::QuantizedDepthwiseConv2d_8x8to32 {
        return Ok(None);
    }
    let (Some(weights), Some(stride)) =
        (rewriter.constant(node.inputs[1]), rewriter.constant(node.inputs[6]))
    else {
        return Ok(None);
    };
    let mut node = node.clone();
    match (weights.shape, stride.shape) {
        // Weights of another depth than the input's would be broadcast; R1 refuses them as they
        // are.
        ([1, 1, depth, 1], [1, 1, 1, 1]) if depth == rewriter.declared(node.inputs[0])[3] => {
            let misreads = depth > 1 && Rule::R21.applies_to(rewriter.build);
            require!(!misreads, R21, "the filter is 1x1, with {depth} channels");
            let weights = Constant { shape: [1, 1, 1, depth], data: weights.data.clone() };
            node.inputs[1] = rewriter.add_constant(weights);
            node.inputs.pop();
            node.op = Op::QuantizedMul_8x8to32;
        }
        ([_, _, 1, _], _) => node.op = Op::QuantizedConv2d_8x8to32,
        _ => return Ok(None),
    }
    Ok(Some(Fused { head: rewriter.current, node }))
}

/// Fuses the chain that ends in this conversion to 8 bits, if there is one.
pub(super) fn fuse(rewriter: &mut Rewriter, last: &OpNode) -> NodeResult<Option<Fused>> {
    let Some(Family::Narrow(range)) = last.op.family() else { return Ok(None) };
    let Some((mut fused, range_at, bias)) = find_chain(rewriter, last) else { return Ok(None) };
    if fused.node.op == Op::SuperFC_8x8p32to8 && bias == Bias::Codes {
        widen_biases(rewriter, &mut fused.node.inputs[range_at - 3..range_at]);
    }
    let range = rewriter.narrowing_range(last, range);
    fused.node.inputs.splice(range_at..range_at, range);
    rewriter.open_ranges.insert(rewriter.current, range_at);
    Ok(Some(fused))
}

/// SuperFC has no form for 8-bit biases. Replaces their codes and range by 32-bit constants, in
/// which zero need not be on a code. Operands that are too short stay, for the node to refuse.
fn widen_biases(rewriter: &mut Rewriter, inputs: &mut [Input]) {
    const FINER: i32 = 1 << 16;
    let (Some(codes), Some(range)) = (rewriter.constant(inputs[0]), rewriter.range(&inputs[1..]))
    else {
        return;
    };
    let zero = (range.min * -(FINER as f32) / range.step()).round() as i32;
    let wide = codes.data.iter().map(|&code| (i32::from(code) * FINER).wrapping_sub(zero));
    let wide = Constant { shape: codes.shape, data: wide.flat_map(i32::to_le_bytes).collect() };
    let Range { min, max } = Range::from_step_i32(range.step() / FINER as f32);
    inputs[0] = rewriter.add_constant(wide);
    inputs[1..].copy_from_slice(&[min, max].map(|end| rewriter.add_scalar(end)));
}

/// How a node takes its bias, if it adds one.
fn added_bias(rewriter: &Rewriter, node: &OpNode) -> Option<Bias> {
    let adds_row = node.op == Op::QuantizedAdd_8p8to32
        && rewriter.constant(node.inputs[1]).is_some_and(|row| is_bias(row.shape));
    let adds_codes = adds_row || node.op == Op::QuantizedBiasAdd_8p8to32;
    (node.op == Op::QuantizedBiasAdd_32p32to32)
        .then_some(Bias::Wide)
        .or(adds_codes.then_some(Bias::Codes))
}

/// The fused node, where its output range is still to be inserted, and the width of its biases.
fn find_chain(rewriter: &Rewriter, last: &OpNode) -> Option<(Fused, usize, Bias)> {
    let bias = rewriter.only_source(last)?;
    let width = added_bias(rewriter, bias)?;
    // The sums are narrowed before 8-bit biases are added. The fused node skips that.
    let mut reader = match width {
        Bias::Wide => bias,
        Bias::Codes => rewriter.only_source(bias).filter(|node| narrows(node))?,
    };
    let mut product = rewriter.only_source(reader)?;
    let mut scales = None;
    if product.op == Op::QuantizedChannelScale_32xf {
        let wired = product.inputs[2..] == product.inputs[0].src_id.outputs::<3>()[1..];
        scales = Some(product.inputs[1]);
        (reader, product) = (product, rewriter.only_source(product).filter(|_| wired)?);
    }
    let op = fused_op(rewriter, product, scales.is_some(), width, last)?;
    let mut inputs = product.inputs.clone();
    if op == Op::SuperFC_8x8p32to8 {
        inputs.truncate(6);
    }
    inputs.extend([bias.inputs[1], bias.inputs[4], bias.inputs[5]]);
    let range_at = inputs.len();
    inputs.extend(scales);
    let node = OpNode { op, padding: product.padding, inputs, outputs: last.outputs.clone() };
    Some((Fused { head: reader.inputs[0].src_id, node }, range_at, width))
}

fn fused_op(
    rewriter: &Rewriter,
    product: &OpNode,
    scaled: bool,
    bias: Bias,
    last: &OpNode,
) -> Option<Op> {
    let [dense, depthwise, per_channel] = match bias {
        Bias::Codes => [
            Op::Supernode_8x8p8to8,
            Op::DepthwiseSupernode_8x8p8to8,
            Op::QuantizedBatchNorm_8x8p8to8,
        ],
        Bias::Wide => [
            Op::Supernode_8x8p32to8,
            Op::DepthwiseSupernode_8x8p32to8,
            Op::QuantizedBatchNorm_8x8p32to8,
        ],
    };
    let constant = |index: usize| Some(rewriter.constant(*product.inputs.get(index)?)?.shape);
    if product.op == Op::QuantizedMul_8x8to32 {
        let is_per_channel = !scaled && constant(1)?[..3] == [1; 3];
        return is_per_channel.then_some(per_channel);
    }
    let Family::Sums(kind) = product.op.family()? else { return None };
    match kind {
        Product::Dense => {
            let input = rewriter.declared(product.inputs[0]);
            let whole = constant(1).is_some_and(|weights| {
                (product.padding == Padding::Valid || weights[..2] == [1; 2])
                    && input[1..] == weights[..3]
                    && ConvMethod::suits_fully_connected(weights)
            });
            let one_row = last.outputs[0].max_sizes[..2] == [1; 2];
            Some(if whole && one_row && !scaled { Op::SuperFC_8x8p32to8 } else { dense })
        }
        Product::Depthwise => {
            matches!((constant(1)?, constant(6)?), ([(2..), 3 | 5 | 7, _, 1], [_, _, ..=2, _]))
                .then_some(depthwise)
        }
        Product::Matrix if scaled => None,
        Product::Matrix => {
            let [.., depth, columns] = constant(1)?;
            let widens = bias == Bias::Wide || columns <= MOST_WIDENED_BIASES;
            (depth % 16 == 0 && columns % 16 == 0 && columns >= 32 && widens)
                .then_some(Op::SuperFC_8x8p32to8)
        }
    }
}

/// An activation's bounds replace the range that a chain was asked for, even if they are wider.
pub(super) fn absorb_activation(
    rewriter: &mut Rewriter,
    node: &OpNode,
) -> NodeResult<Option<Fused>> {
    let Some(Family::Clamp(bounds)) = node.op.family() else { return Ok(None) };
    let Some(source) = rewriter.only_source(node) else { return Ok(None) };
    let head = node.inputs[0].src_id;
    let is_plain_transposed = source.op == Op::QuantizedTransposeConv2d_8x8p32to8
        && rewriter.declared(source.inputs[7]) == [1; 4]
        && !rewriter.heads.contains_key(&head);
    let Some(at) = rewriter
        .open_ranges
        .get(&head)
        .copied()
        .or(is_plain_transposed.then(|| Form::Transposed.output_range_input()))
    else {
        return Ok(None);
    };
    let mut fused = OpNode { outputs: node.outputs.clone(), ..source.clone() };
    let range = rewriter.clamp_range(node, bounds, fused.inputs[at + 1]);
    fused.inputs[at..at + 2].copy_from_slice(&range);
    Ok(Some(Fused { head, node: fused }))
}
