//! Mends the rules that involve two neighbours, by putting a node between them.

use foldhash::{HashMap, HashMapExt};
use hexbridge_graph::{Graph, Input, NodeId, NodeKind, Op, Output, Padding, Range, Rule, analyze};

/// One pass over `graph`. A graph that cannot be analyzed stays as it is, for `check` to report.
pub(super) fn legalize(graph: Graph) -> Graph {
    let mut mends: HashMap<NodeId, Vec<(usize, Rule)>> = HashMap::new();
    for conflict in analyze(&graph).iter().flat_map(|analysis| analysis.conflicts()) {
        mends.entry(conflict.node).or_default().push((conflict.input, conflict.rule));
    }
    if mends.is_empty() {
        return graph;
    }
    let mut legal = Graph::new();
    graph.iter().for_each(|node| legal.reserve_ids(node.id));
    // Readers share a restored margin. Concatenated inputs may not: one rule forbids a repeat.
    let mut padded: HashMap<Input, Input> = HashMap::new();
    for mut node in graph {
        legal.set_origin(node.origin);
        if let NodeKind::Op(reader) = &mut node.kind {
            for (index, rule) in mends.remove(&node.id).unwrap_or_default() {
                let source = reader.inputs[index];
                reader.inputs[index] = match rule {
                    Rule::R10 | Rule::M1 => *padded
                        .entry(source)
                        .or_insert_with(|| copy(&mut legal, source, Op::QuantizedPad_8)),
                    _ => copy(&mut legal, source, Op::Requantize_8to8),
                };
            }
        }
        legal.push(node);
    }
    legal
}

/// Appends a pad by nothing or a requantization to the same range. Either keeps the codes, so any
/// range will do: the reader has its own.
fn copy(graph: &mut Graph, codes: Input, op: Op) -> Input {
    let producer = graph.get(codes.src_id).and_then(|node| node.as_op());
    let Some(shape) = producer.map(|node| node.outputs[codes.output_idx as usize].max_sizes) else {
        return codes;
    };
    let [min, max] = graph.range(Range::from_step(1.0, 0));
    let mut inputs = vec![codes, min, max];
    match op {
        Op::QuantizedPad_8 => inputs.push(graph.ints([1, 1, 4, 2], &[0; 8])),
        _ => inputs.extend([min, max]),
    }
    graph.node(op, Padding::Na, &inputs, &Output::with_range(shape, 1)).output(0)
}
