//! Graphs of one node, written as a list of operands.

use hexbridge_graph::{Graph, Op, Output, Padding, Rule, Shape, elements};

use crate::support::verdict;

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    /// An input of the graph, with its element size.
    In(Shape, usize),
    /// A constant of zeros, with its element size.
    Zeros(Shape, usize),
    List(&'a [i32]),
    Pairs(&'a [[i32; 2]]),
    /// One constant per value: a scalar, or the ends of ranges.
    Scalars(&'a [f32]),
    Window(usize, usize),
}

/// Room for any result of these tests.
const ROOM: Output = Output::new([4, 8, 16, 128], 4);

/// A node, all of whose outputs the graph gives.
pub fn graph(op: Op, padding: Padding, operands: &[Operand], outputs: &[Output]) -> Graph {
    let declare = |operand: &Operand| match *operand {
        Operand::In(shape, size) => Some(Output::new(shape, size)),
        Operand::Zeros(..)
        | Operand::List(_)
        | Operand::Pairs(_)
        | Operand::Scalars(_)
        | Operand::Window(..) => None,
    };
    let mut graph = Graph::new();
    let (source, mut taken) =
        (graph.input(&operands.iter().filter_map(declare).collect::<Vec<_>>()), 0..);
    let mut inputs = Vec::new();
    for operand in operands {
        match *operand {
            Operand::In(..) => inputs.extend(taken.next().map(|index| source.output(index))),
            Operand::Zeros(shape, size) => {
                inputs.push(graph.constant(shape, vec![0; elements(shape) * size]))
            }
            Operand::List(values) => inputs.push(graph.list(values)),
            Operand::Pairs(pairs) => {
                inputs.push(graph.ints([1, 1, pairs.len(), 2], pairs.as_flattened()))
            }
            Operand::Scalars(values) => {
                inputs.extend(values.iter().map(|&value| graph.scalar(value)))
            }
            Operand::Window(height, width) => inputs.push(graph.window(height, width)),
        }
    }
    let node = graph.node(op, padding, &inputs, outputs);
    graph.output(&(0..outputs.len() as u32).map(|index| node.output(index)).collect::<Vec<_>>());
    graph
}

/// A node with as few outputs as it may have, and ample room for each.
pub fn padded(op: Op, padding: Padding, operands: &[Operand]) -> Graph {
    graph(op, padding, operands, &vec![ROOM; *op.output_counts().start()])
}

pub fn node(op: Op, operands: &[Operand]) -> Graph {
    padded(op, Padding::Na, operands)
}

/// The graph that `build` gives for `allowed` is sound, and that for `refused` breaks `rule`.
#[track_caller]
pub fn assert_boundary<T>(rule: Rule, [allowed, refused]: [T; 2], build: impl Fn(T) -> Graph) {
    assert_eq!(verdict(&build(allowed)), None);
    assert_eq!(verdict(&build(refused)), Some(rule));
}
