//! What prepare does with the nodes that narrow 32 bits to 8, after an add or by themselves.

use super::{Fused, Rewriter, narrows};
use crate::node::{Input, OpNode};
use crate::nodes::quant8::arithmetic::is_bias;
use crate::nodes::{Family, NodeResult};
use crate::op::Op;
use crate::require;

/// The first three inputs of a node: codes and their range.
fn first_three(node: &OpNode) -> Option<[Input; 3]> {
    node.inputs.first_chunk().copied()
}

fn fused_add(range: [Input; 2], add: &OpNode, last: &OpNode) -> OpNode {
    let inputs = [&add.inputs[..6], &range].concat();
    OpNode {
        op: Op::QuantizedAdd_8p8to8,
        inputs,
        outputs: last.outputs.clone(),
        padding: add.padding,
    }
}

pub(super) fn fuse_narrowing(rewriter: &mut Rewriter, node: &OpNode) -> NodeResult<Option<Fused>> {
    let Some(Family::Narrow(range)) = node.op.family() else { return Ok(None) };
    let Some(add) = first_three(node).and_then(|tensors| rewriter.sole_producer(tensors)) else {
        return Ok(None);
    };
    if add.op != Op::QuantizedAdd_8p8to32
        || rewriter.constant(add.inputs[1]).is_some_and(|b| is_bias(b.shape))
    {
        return Ok(None);
    }
    let add = add.clone();
    let range = rewriter.narrowing_range(node, range);
    Ok(Some(Fused { head: node.inputs[0].src_id, node: fused_add(range, &add, node) }))
}

pub(super) fn fuse_activation(rewriter: &mut Rewriter, node: &OpNode) -> NodeResult<Option<Fused>> {
    let Some(Family::Clamp(bounds)) = node.op.family() else { return Ok(None) };
    let Some(add) = first_three(node).and_then(|tensors| rewriter.sole_producer(tensors)) else {
        return Ok(None);
    };
    let head = node.inputs[0].src_id;
    if add.op != Op::QuantizedAdd_8p8to8 || !rewriter.written(node.inputs[0]).is_some_and(narrows) {
        return Ok(None);
    }
    let add = add.clone();
    let bounds = rewriter.clamp_range(node, bounds, add.inputs[7]);
    if let (Some(requested), Some(bounds)) =
        (rewriter.range(&add.inputs[6..]), rewriter.range(&bounds))
    {
        let is_kept = requested == bounds || requested.span().is_infinite();
        require!(is_kept, A4, "the bounds {bounds} would replace the range {requested}");
    }
    Ok(Some(Fused { head, node: fused_add(bounds, &add, node) }))
}

/// Prepare drops a `Requantize_8to8` to the range that a `Requantize_32to8` has just given.
pub(super) fn refuse_dropped_requantize(
    rewriter: &mut Rewriter,
    node: &OpNode,
) -> NodeResult<Option<Fused>> {
    if node.op == Op::Requantize_8to8
        && let Some(source) =
            rewriter.written(node.inputs[0]).filter(|source| source.op == Op::Requantize_32to8)
    {
        let range = |inputs| rewriter.range(inputs);
        if let (Some(given), Some(read)) = (range(&source.inputs[3..]), range(&node.inputs[1..])) {
            let is_dropped = range(&node.inputs[3..]) == Some(given);
            require!(!is_dropped || read == given, C3, "it reads {read}, and gives {given}");
        }
    }
    Ok(None)
}

/// A Relu after `Requantize_32to8` stops at the maximum that was asked for, not the adjusted one.
pub(super) fn bound_relu(rewriter: &mut Rewriter, node: &OpNode) -> NodeResult<Option<Fused>> {
    let tensors = first_three(node).filter(|_| node.op == Op::QuantizedRelu_8);
    let source = tensors.and_then(|tensors| rewriter.sole_producer(tensors));
    let max =
        source.filter(|source| source.op == Op::Requantize_32to8).map(|source| source.inputs[4]);
    Ok(max.filter(|&max| rewriter.constant(max).is_some()).map(|max| {
        let inputs = [&node.inputs[..], &[max]].concat();
        Fused {
            head: node.inputs[0].src_id,
            node: OpNode { op: Op::QuantizedReluX_8, inputs, ..node.clone() },
        }
    }))
}
