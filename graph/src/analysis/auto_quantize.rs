//! What prepare does with floats that are quantized to the range that they span.

use std::collections::HashMap;

use bytes::Bytes;

use crate::graph::Graph;
use crate::node::{Constant, Input, Node, NodeId, NodeKind, OpNode, elements};
use crate::nodes::Values;
use crate::nodes::quant8::conversion::extent_with_zero;
use crate::op::Op;
use crate::range::Range;
use crate::rule::Rule;
use crate::violation::Violation;

/// Prepare quantizes a constant itself, if it has at most this many elements.
const MOST_FOLDED: usize = 8192;

/// The same graph, with `AutoQuantize` where prepare puts it, and unread where prepare drops it.
pub(super) fn apply(graph: &Graph) -> Result<Graph, Violation> {
    let mut rewired = Graph::new();
    let mut replacements: HashMap<NodeId, [Input; 3]> = HashMap::new();
    // Above the caller's ids, and far below those of the later rewrites.
    let mut free_ids = (1 << 31..).map(NodeId);
    for written in graph {
        let mut node = written.clone();
        if let NodeKind::Op(op) = &mut node.kind {
            for input in &mut op.inputs {
                let other = replacements.get(&input.src_id);
                *input = other.map_or(*input, |other| other[input.output_idx as usize]);
            }
            // Prepare does not ask what the minimum and the maximum are of.
            let is_from =
                |index: usize, source| producer(&rewired, op.inputs[index], source).is_some();
            if op.op == Op::Quantize && is_from(1, Op::Min_f) && is_from(2, Op::Max_f) {
                op.op = Op::AutoQuantize;
                op.inputs.truncate(1);
            }
            if op.op == Op::AutoQuantize {
                let floats = op.inputs[0];
                let undone = producer(&rewired, floats, Op::Dequantize);
                let mut replacement =
                    undone.and_then(|undone| undone.inputs.first_chunk().copied());
                if let Some(constants) =
                    folded(&rewired, floats).map_err(|found| found.at(written))?
                {
                    replacement = Some(constants.map(|constant| {
                        let id = free_ids.next().expect("there are fewer nodes than ids");
                        rewired.push(Node { id, origin: None, kind: NodeKind::Const(constant) });
                        id.output(0)
                    }));
                }
                replacements.extend(replacement.map(|tensors| (node.id, tensors)));
            }
        }
        rewired.push(node);
    }
    Ok(rewired)
}

fn producer(graph: &Graph, tensor: Input, op: Op) -> Option<&OpNode> {
    graph.get(tensor.src_id)?.as_op().filter(|node| node.op == op)
}

/// The codes, the minimum and the maximum that prepare makes of floats, if they are few and constant.
fn folded(graph: &Graph, floats: Input) -> Result<Option<[Constant; 3]>, Violation> {
    let constant = graph.get(floats.src_id).and_then(Node::as_constant);
    let small = constant.filter(|constant| constant.data.len() <= 4 * MOST_FOLDED);
    let Some((shape, bytes)) = small.and_then(|Constant { shape, data }| {
        Some((*shape, data.get(..elements(*shape).saturating_mul(4))?))
    }) else {
        return Ok(None);
    };
    let values = Values::<f32>::new(bytes);
    let extent = extent_with_zero(values.iter()).map_err(|_| {
        Violation::new(Rule::C5, "the constant holds a value that is too large or no number")
    })?;
    let Range { min, max } =
        if extent.span() == 0.0 { Range { max: 0.125, ..extent } } else { extent.zero_adjusted() };
    let codes = values.iter().map(|value| ((value - min) * (255.0 / (max - min)) + 0.5) as u8);
    let scalar =
        |end: f32| Constant { shape: [1; 4], data: Bytes::copy_from_slice(&end.to_le_bytes()) };
    Ok(Some([Constant { shape, data: codes.collect() }, scalar(min), scalar(max)]))
}
