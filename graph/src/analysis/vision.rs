//! What prepare does around the detection nodes, and the rules on their neighbours.

use std::collections::HashSet;

use super::structure::check_output_sizes;
use crate::graph::Graph;
use crate::node::{Input, Node, NodeKind, OpNode};
use crate::nodes::vision::detection::{PROPOSAL_LIMIT, SOFT_LIMIT};
use crate::nodes::{Family, Values};
use crate::op::Op;
use crate::rule::Rule;
use crate::violation::Violation;

/// From a node whose results follow the data on, a declared size of 0 stands for that node's limit.
pub(super) fn with_open_sizes_filled(graph: Graph) -> Result<Graph, Violation> {
    let (mut filled, mut limit) = (Graph::new(), None);
    for mut node in graph {
        if let NodeKind::Op(op) = &mut node.kind {
            let limits =
                [(Op::Proposal_q8q16, PROPOSAL_LIMIT), (Op::BoxWithNmsLimit_q8q16, SOFT_LIMIT)];
            if let Some((_, index)) = limits.into_iter().find(|&(limited, _)| limited == op.op) {
                let constant = filled.get(op.inputs[index].src_id).and_then(Node::as_constant);
                let value = constant.and_then(|constant| Values::<i32>::new(&constant.data).get(0));
                limit = value.and_then(|value| usize::try_from(value).ok());
            }
            for output in &mut op.outputs {
                let mut open = output.max_sizes.iter_mut().filter(|size| **size == 0);
                if let (Some(size), None, Some(limit)) = (open.next(), open.next(), limit) {
                    *size = limit;
                }
            }
        }
        // With its size open, an output had no bytes, and so passed whatever its other sizes.
        if let Some(op) = node.as_op().filter(|_| limit.is_some()) {
            check_output_sizes(op).map_err(|violation| violation.at(&node))?;
        }
        filled.push(node);
    }
    Ok(filled)
}

pub(super) fn violations(graph: &Graph) -> Vec<Violation> {
    let producer =
        |tensor: Input, op| graph.get(tensor.src_id)?.as_op().filter(|node| node.op == op);
    // `Proposal_q8q16`, and the nodes that depend on it. The runtime loops over them.
    let mut looped = HashSet::new();
    let mut broken = |node: &Node, op: &OpNode| {
        let is_looped = op.inputs.iter().any(|input| looped.contains(&input.src_id));
        let is_special =
            op.op == Op::Proposal_q8q16 || matches!(op.op.family(), Some(Family::Close(_)));
        if !looped.is_empty() && (!is_looped || is_special) {
            return Some((Rule::X10, "it follows Proposal_q8q16"));
        }
        if is_looped || op.op == Op::Proposal_q8q16 {
            looped.insert(node.id);
        }
        let is_lone_input = |&tensor: &Input| {
            producer(tensor, Op::INPUT).is_some_and(|input| input.outputs.len() == 1)
        };
        if op.op == Op::QuantizedCorrelation1d_8x8to8 && op.inputs[..2].iter().any(is_lone_input) {
            return Some((Rule::R31, "it reads the only input of the graph"));
        }
        let goes_by_shape = matches!(
            op.op.family(),
            Some(Family::Dequantize | Family::IntegerToFloat | Family::FloatBinary(_))
        );
        let lacks_length = |&tensor: &Input| {
            let is_range = matches!(tensor.output_idx, 2 | 3);
            producer(tensor, Op::SsdDetectionOut)
                .or(producer(tensor, Op::MultiClassNms_8).filter(|_| is_range))
                .is_some()
        };
        if !goes_by_shape && op.inputs.iter().any(lacks_length) {
            return Some((Rule::X15, "it reads a tensor that has no length"));
        }
        let floats = op.inputs.get(1).filter(|_| op.op == Op::ImageTransform_f)?;
        let joined = producer(producer(*floats, Op::Dequantize)?.inputs[0], Op::QuantizedConcat_8)?;
        (joined.inputs.len() == 1 + 3 * 5)
            .then_some((Rule::X14, "its coefficients are five joined tensors"))
    };
    let violation = |node: &Node| {
        broken(node, node.as_op()?).map(|(rule, cause)| Violation::new(rule, cause).at(node))
    };
    graph.iter().filter_map(violation).collect()
}
