//! Prepare's first rewrite: it drops a conversion whose result equals its `Requantize_32to8`
//! source.

use std::collections::HashMap;

use crate::build::Build;
use crate::graph::Graph;
use crate::node::{Input, NodeId, NodeKind, OpNode};
use crate::nodes::Family;
use crate::op::Op;

/// The same graph, in which no node reads such a conversion.
pub(super) fn apply(graph: &Graph, build: Build) -> Graph {
    let mut rewired = Graph::new();
    let mut replacements = HashMap::new();
    for node in graph {
        let mut node = node.clone();
        if let NodeKind::Op(op) = &mut node.kind {
            for input in &mut op.inputs {
                input.src_id = replacements.get(&input.src_id).copied().unwrap_or(input.src_id);
            }
            replacements.extend(repeated(&rewired, op, build).map(|source| (node.id, source)));
        }
        rewired.push(node);
    }
    rewired
}

/// The `Requantize_32to8` whose result a node only repeats.
fn repeated(graph: &Graph, node: &OpNode, build: Build) -> Option<NodeId> {
    let producer =
        |tensor: Input, op| graph.get(tensor.src_id)?.as_op().filter(|node| node.op == op);
    #[expect(clippy::wildcard_enum_match_arm, reason = "prepare drops only these two conversions")]
    let (read, asked) = match node.op.family()? {
        Family::Requantize if !build.computes_like_2_15() => node.inputs.split_at(3),
        Family::Quantize => {
            (&producer(node.inputs[0], Op::Dequantize)?.inputs[..], &node.inputs[1..])
        }
        _ => return None,
    };
    let range = |ends: &[Input]| {
        let float = |end: Input| {
            graph
                .get(end.src_id)?
                .as_constant()?
                .data
                .first_chunk()
                .copied()
                .map(f32::from_le_bytes)
        };
        Some([float(ends[0])?, float(ends[1])?])
    };
    let source = read[0].src_id;
    let given = range(&producer(read[0], Op::Requantize_32to8)?.inputs[3..])?;
    // Prepare also drops one that reads the codes in another range, which is wrong: see rule C3.
    let reads_same_range = read == source.outputs::<3>() || range(&read[1..]) == Some(given);
    (reads_same_range && range(asked) == Some(given)).then_some(source)
}
