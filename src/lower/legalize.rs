//! Puts a node between two neighbours that a rule forbids to meet.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashMapExt};
use hexbridge_graph::{
    Graph, Input, NodeId, NodeKind, Op, Output, Padding, Range, Rule, analyze_for,
};

use super::Target;

/// One pass over `graph`. A graph that cannot be analyzed stays as it is, for `check` to report.
pub(super) fn legalize(graph: Graph, target: &Target) -> Graph {
    let mut repairs: HashMap<NodeId, BTreeSet<(usize, Rule)>> = HashMap::new();
    for analysis in target.builds().flat_map(|build| analyze_for(&graph, build)) {
        for conflict in analysis.conflicts() {
            repairs.entry(conflict.node).or_default().insert((conflict.input, conflict.rule));
        }
    }
    if repairs.is_empty() {
        return graph;
    }
    let mut legal = Graph::new();
    graph.iter().for_each(|node| legal.reserve_ids(node.id));
    // Readers share a restored margin. Concatenated inputs may not: one rule forbids a repeat.
    let mut padded: HashMap<Input, Input> = HashMap::new();
    for mut node in graph {
        legal.set_origin(node.origin);
        if let NodeKind::Op(reader) = &mut node.kind {
            for (index, rule) in repairs.remove(&node.id).unwrap_or_default() {
                let source = reader.inputs[index];
                reader.inputs[index] = if matches!(rule, Rule::R10 | Rule::M1) {
                    *padded.entry(source).or_insert_with(|| copy(&mut legal, source, CopyNode::Pad))
                } else if target.has(Op::Requantize_8to8) {
                    copy(&mut legal, source, CopyNode::Requantize)
                } else {
                    copy(&mut legal, source, CopyNode::Pad)
                };
            }
        }
        legal.push(node);
    }
    legal
}

/// A node that keeps the codes.
enum CopyNode {
    /// A pad by nothing, which restores the margins.
    Pad,
    /// A requantization to the same range.
    Requantize,
}

/// Appends a copy of `codes`. Any range will do, since the reader has its own.
fn copy(graph: &mut Graph, codes: Input, node: CopyNode) -> Input {
    let producer = graph.get(codes.src_id).and_then(|node| node.as_op());
    let Some(shape) = producer.map(|node| node.outputs[codes.output_idx as usize].max_sizes) else {
        return codes;
    };
    let [min, max] = graph.range(Range::from_step(1.0, 0));
    let (op, inputs) = match node {
        CopyNode::Pad => {
            (Op::QuantizedPad_8, vec![codes, min, max, graph.ints([1, 1, 4, 2], &[0; 8])])
        }
        CopyNode::Requantize => (Op::Requantize_8to8, vec![codes, min, max, min, max]),
    };
    graph.node(op, Padding::Na, &inputs, &Output::with_range(shape, 1)).output(0)
}
