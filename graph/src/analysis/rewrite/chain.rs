//! Fuses a product, its channel scales, its bias, its requantization and its activation.

use super::{Fused, Rewriter};
use crate::node::{Constant, OpNode, Padding};
use crate::nodes::conv::ConvMethod;
use crate::nodes::parameters::{Form, Product};
use crate::nodes::{Family, NodeResult};
use crate::op::Op;
use crate::range::Range;
use crate::require;
use crate::rule::Rule;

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
    let Some((mut fused, range_at)) = find_chain(rewriter, last) else { return Ok(None) };
    let range = rewriter.narrowing_range(last, range);
    fused.node.inputs.splice(range_at..range_at, range);
    rewriter.open_ranges.insert(rewriter.current, range_at);
    Ok(Some(fused))
}

/// The fused node, and where its output range is still to be inserted.
fn find_chain(rewriter: &Rewriter, last: &OpNode) -> Option<(Fused, usize)> {
    let bias =
        rewriter.only_source(last).filter(|node| node.op == Op::QuantizedBiasAdd_32p32to32)?;
    let (mut reader, mut product) = (bias, rewriter.only_source(bias)?);
    let mut scales = None;
    if product.op == Op::QuantizedChannelScale_32xf {
        let wired = product.inputs[2..] == product.inputs[0].src_id.outputs::<3>()[1..];
        scales = Some(product.inputs[1]);
        (reader, product) = (product, rewriter.only_source(product).filter(|_| wired)?);
    }
    let op = fused_op(rewriter, product, scales.is_some(), last)?;
    let mut inputs = product.inputs.clone();
    if op == Op::SuperFC_8x8p32to8 {
        inputs.truncate(6);
    }
    inputs.extend([bias.inputs[1], bias.inputs[4], bias.inputs[5]]);
    let range_at = inputs.len();
    inputs.extend(scales);
    let node = OpNode { op, padding: product.padding, inputs, outputs: last.outputs.clone() };
    Some((Fused { head: reader.inputs[0].src_id, node }, range_at))
}

fn fused_op(rewriter: &Rewriter, product: &OpNode, scaled: bool, last: &OpNode) -> Option<Op> {
    let constant = |index: usize| Some(rewriter.constant(*product.inputs.get(index)?)?.shape);
    if product.op == Op::QuantizedMul_8x8to32 {
        let is_per_channel = !scaled && constant(1)?[..3] == [1; 3];
        return is_per_channel.then_some(Op::QuantizedBatchNorm_8x8p32to8);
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
            Some(if whole && one_row && !scaled {
                Op::SuperFC_8x8p32to8
            } else {
                Op::Supernode_8x8p32to8
            })
        }
        Product::Depthwise => {
            matches!((constant(1)?, constant(6)?), ([(2..), 3 | 5 | 7, _, 1], [_, _, ..=2, _]))
                .then_some(Op::DepthwiseSupernode_8x8p32to8)
        }
        Product::Matrix if scaled => None,
        Product::Matrix => {
            let [.., depth, columns] = constant(1)?;
            (depth % 16 == 0 && columns % 16 == 0 && columns >= 32).then_some(Op::SuperFC_8x8p32to8)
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

/// Prepare folds a constant factor into the ranges of the fused node before it.
pub(super) fn refuse_negative_fold(
    rewriter: &mut Rewriter,
    node: &OpNode,
) -> NodeResult<Option<Fused>> {
    if node.op == Op::QuantizeDownAndShrinkRange_32to8
        && Rule::A12.applies_to(rewriter.build)
        && let Some(factor) = folded_factor(rewriter, node)
    {
        require!(factor >= 0.0, A12, "the factor is {factor}");
    }
    Ok(None)
}

fn folded_factor(rewriter: &Rewriter, node: &OpNode) -> Option<f32> {
    let product =
        rewriter.producer(node.inputs[0]).filter(|node| node.op == Op::QuantizedMul_8x8to32)?;
    let source = rewriter.producer(product.inputs[0])?.op.family()?;
    let factor = rewriter.constant(product.inputs[1]).filter(|factor| factor.shape == [1; 4])?;
    let range = Range::new(rewriter.float(product.inputs[4])?, rewriter.float(product.inputs[5])?);
    let value = range.min + f32::from(*factor.data.first()?) * range.step();
    matches!(source, Family::Supernode(_) | Family::BatchNorm).then_some(value)
}
