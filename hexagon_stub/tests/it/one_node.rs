//! Graphs of one node, written as a list of operands.

use hexbridge_graph::{Build, Graph, NodeId, Op, Output, Padding, Rule, Shape, elements};

use crate::support::{run_on_zeros, verdict};

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    /// An input of the graph, with its element size.
    In(Shape, usize),
    /// A constant of zeros, with its element size.
    Zeros(Shape, usize),
    /// A constant of these bytes.
    Bytes(Shape, &'a [u8]),
    Floats(Shape, &'a [f32]),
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
        | Operand::Bytes(..)
        | Operand::Floats(..)
        | Operand::List(_)
        | Operand::Pairs(_)
        | Operand::Scalars(_)
        | Operand::Window(..) => None,
    };
    let mut graph = Graph::new();
    let (declared, mut taken): (Vec<_>, _) = (operands.iter().filter_map(declare).collect(), 0..);
    let source = (!declared.is_empty()).then(|| graph.input(&declared));
    let mut inputs = Vec::new();
    for operand in operands {
        match *operand {
            Operand::In(..) => {
                inputs.extend(source.zip(taken.next()).map(|(source, index)| source.output(index)))
            }
            Operand::Zeros(shape, size) => {
                inputs.push(graph.constant(shape, vec![0; elements(shape) * size]))
            }
            Operand::Bytes(shape, bytes) => inputs.push(graph.constant(shape, bytes.to_vec())),
            Operand::Floats(shape, values) => inputs.push(graph.floats(shape, values)),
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

/// Takes the `OUTPUT` off a graph of one node, and gives that node.
pub fn reopen(graph: &mut Graph) -> NodeId {
    graph.truncate(graph.len() - 1);
    graph.nodes().last().unwrap().id
}

/// The graph that `build` gives for `allowed` is sound, and that for `refused` breaks `rule`.
#[track_caller]
pub fn assert_boundary<T>(rule: Rule, [allowed, refused]: [T; 2], build: impl Fn(T) -> Graph) {
    assert_eq!(verdict(&build(allowed)), None);
    assert_eq!(verdict(&build(refused)), Some(rule));
}

/// The same for a rule on data, which only an execution can find broken.
#[track_caller]
pub fn assert_data_boundary<T>(rule: Rule, cases: [T; 2], build: impl Fn(T) -> Graph) {
    let [allowed, refused] = cases.map(|case| run_on_zeros(Build::default(), &build(case)).err());
    assert_eq!(allowed, None);
    assert_eq!(refused.and_then(|refusal| refusal.rule()), Some(rule));
}
