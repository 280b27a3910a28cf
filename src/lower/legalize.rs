//! Puts a node between two neighbours that a rule forbids to meet.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashMapExt};
use hexbridge_graph::{
    Graph, Input, NodeId, NodeKind, Op, OpNode, Output, Padding, Range, Rule, analyze_for,
};

use super::Target;

/// A graph that cannot be analyzed stays as it is, for `check` to report.
pub(super) fn legalize(graph: Graph, target: &Target) -> Graph {
    let graph = keep_requantizations(graph);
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

/// Doubles the ranges of each requantization that prepare would drop though it changes codes (rule C3).
/// Two fragments that recode a tensor differently can meet so by chance.
fn keep_requantizations(graph: Graph) -> Graph {
    let mut kept = Graph::new();
    graph.iter().for_each(|node| kept.reserve_ids(node.id));
    for mut node in graph {
        if let NodeKind::Op(reader) = &mut node.kind
            && let Some(ends) = mistaken_ranges(&kept, reader)
        {
            kept.set_origin(node.origin);
            reader.inputs.splice(1.., ends.into_iter().map(|end| kept.scalar(2.0 * end)));
        }
        kept.push(node);
    }
    kept
}

/// The ends of the range that `reader` reads and of the one that it gives, if it breaks rule C3.
fn mistaken_ranges(graph: &Graph, reader: &OpNode) -> Option<Vec<f32>> {
    let floats = |inputs: &[Input]| {
        let bytes = |end: &Input| graph.get(end.src_id)?.as_constant()?.data.first_chunk().copied();
        inputs.iter().map(|end| bytes(end).map(f32::from_le_bytes)).collect::<Option<Vec<_>>>()
    };
    let source = graph.get(reader.inputs.first()?.src_id)?.as_op()?;
    if [source.op, reader.op] != [Op::Requantize_32to8, Op::Requantize_8to8] {
        return None;
    }
    let (given, ends) = (floats(&source.inputs[3..])?, floats(&reader.inputs[1..])?);
    (ends[2..] == given && ends[..2] != given).then_some(ends)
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
