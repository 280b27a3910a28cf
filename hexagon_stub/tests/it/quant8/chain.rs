//! Short chains of nodes, written as tables.

use hexbridge_graph::{Graph, Input, NodeId, Op, Output, Padding, Range, Shape, elements};

/// One or more inputs of a node.
#[derive(Clone, Copy, Debug)]
pub enum Arg<'a> {
    /// Codes that come with each execution.
    X(Shape),
    /// The same of 32-bit values.
    Words(Shape),
    /// A constant with one code throughout.
    Fill(Shape, u8),
    /// The range with this step and zero code.
    R(f32, u8),
    /// One float.
    F(f32),
    Floats(&'a [f32]),
    Ints(&'a [i32]),
    /// A window or a stride.
    W(usize, usize),
    /// An output of the node before.
    Out(u32),
    /// All three of them.
    Previous,
}

/// A node with its inputs, its padding and the shape of its result.
#[derive(Clone, Debug)]
pub struct Link<'a>(pub Op, pub Vec<Arg<'a>>, pub Padding, pub Shape);

pub fn link<'a>(op: Op, args: &[Arg<'a>], shape: Shape) -> Link<'a> {
    Link(op, args.to_vec(), Padding::Na, shape)
}

/// A pool on new codes, with a square window.
pub fn pool(op: Op, input: Shape, window: usize, stride: usize, padding: Padding) -> Link<'static> {
    let reach = if padding == Padding::Valid { window } else { 1 };
    let [height, width] = [input[1], input[2]].map(|size| (size - reach) / stride + 1);
    let args =
        vec![Arg::X(input), Arg::R(0.1, 100), Arg::W(window, window), Arg::W(stride, stride)];
    Link(op, args, padding, [input[0], height, width, input[3]])
}

/// The ops of these tests whose results have 32 bits.
const WIDE_RESULTS: [Op; 8] = [
    Op::QuantizedAdd_8p8to32,
    Op::QuantizedSub_8p8to32,
    Op::QuantizedMul_8x8to32,
    Op::QuantizedSum_8to32,
    Op::ArgMax_8toInt32,
    Op::ArgMin_8,
    Op::CastUInt8ToInt32,
    Op::Dequantize,
];

/// The graph whose results are the outputs of the last link.
pub fn chain(links: &[Link]) -> Graph {
    let mut graph = Graph::new();
    let declared = links.iter().flat_map(|link| &link.1).filter_map(|arg| match *arg {
        Arg::X(shape) => Some(Output::new(shape, 1)),
        Arg::Words(shape) => Some(Output::new(shape, 4)),
        Arg::Fill(..)
        | Arg::R(..)
        | Arg::F(_)
        | Arg::Floats(_)
        | Arg::Ints(_)
        | Arg::W(..)
        | Arg::Out(_)
        | Arg::Previous => None,
    });
    let input = graph.input(&declared.collect::<Vec<_>>());
    let (mut sources, mut previous, mut count) = ((0..).map(|index| input.output(index)), input, 0);
    for Link(op, args, padding, shape) in links {
        let inputs: Vec<_> =
            args.iter().flat_map(|&arg| inputs(&mut graph, arg, &mut sources, previous)).collect();
        let is_wide = WIDE_RESULTS.contains(op);
        count = *op.output_counts().start();
        previous = graph.node(
            *op,
            *padding,
            &inputs,
            &Output::with_range(*shape, if is_wide { 4 } else { 1 })[..count],
        );
    }
    graph.output(&previous.outputs::<3>()[..count]);
    graph
}

fn inputs(
    graph: &mut Graph,
    arg: Arg,
    sources: &mut impl Iterator<Item = Input>,
    previous: NodeId,
) -> Vec<Input> {
    vec![match arg {
        Arg::X(_) | Arg::Words(_) => sources.next().unwrap(),
        Arg::Fill(shape, code) => graph.constant(shape, vec![code; elements(shape)]),
        Arg::R(step, zero) => return graph.range(Range::from_step(step, zero)).to_vec(),
        Arg::F(value) => graph.scalar(value),
        Arg::Floats(values) => graph.floats([1, 1, 1, values.len()], values),
        Arg::Ints(values) => graph.list(values),
        Arg::W(height, width) => graph.window(height, width),
        Arg::Out(index) => previous.output(index),
        Arg::Previous => return previous.outputs::<3>().to_vec(),
    }]
}
