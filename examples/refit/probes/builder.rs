//! Draws shapes and tensors, and puts a probe together.

use hexbridge_graph::nodes::parameters::Element;
use hexbridge_graph::{
    Graph, Input, Node, NodeId, NodeKind, Op, OpNode, Output, Padding, Range, Shape, elements,
};

use super::Probe;

const INPUT: NodeId = NodeId(1);
/// The most elements of a tensor for a vector kernel, and for a scalar one.
pub const LARGE: usize = 300_000;
pub const SMALL: usize = 12_000;

pub struct Builder {
    pub op: Op,
    pub graph: Graph,
    pub rng: fastrand::Rng,
    /// Whether to aim at the paths that random shapes seldom take.
    pub seeks_rare: bool,
    inputs: Vec<(Output, Vec<u8>)>,
}

/// Sizes.
impl Builder {
    pub fn new(op: Op, rng: fastrand::Rng, seeks_rare: bool) -> Self {
        let mut graph = Graph::new();
        graph.reserve_ids(INPUT);
        Self { op, graph, rng, seeks_rare, inputs: Vec::new() }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.u32(..choices.len() as u32) as usize]
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    /// From 1 to `most`, evenly on a logarithmic scale.
    pub fn size(&mut self, most: usize) -> usize {
        ((most as f64 + 1.0).powf(self.rng.f64()) as usize).clamp(1, most)
    }

    pub fn depth(&mut self) -> usize {
        match self.rng.u8(..8) {
            0 => self.size(4),
            1 => 4 + self.size(300),
            2..5 => 8 * self.size(32),
            _ => 32 * self.size(32),
        }
    }

    /// Mostly an image, but also one pixel, one row or one column.
    pub fn shape(&mut self, most: usize) -> Shape {
        loop {
            let batches = if self.one_in(8) { 1 + self.size(15) } else { 1 };
            let side = 2 + self.size(126);
            let [height, width] = match self.rng.u8(..12) {
                0 => [1, 1],
                1 => [1, self.size(4096)],
                2 => [self.size(2048), self.size(2)],
                3..6 => [self.size(128), self.size(128)],
                6..8 => [side, side],
                _ => [side.next_multiple_of(4); 2],
            };
            let is_thin = self.seeks_rare && self.one_in(2);
            let shape =
                [batches, height, width, if is_thin { self.size(15) } else { self.depth() }];
            if elements(shape) <= most && batches * height * width <= most / 8 {
                return shape;
            }
        }
    }

    /// A shape that broadcasts to `shape`.
    pub fn part_of(&mut self, shape: Shape) -> Shape {
        match self.rng.u8(..if self.seeks_rare { 5 } else { 8 }) {
            0 => [1; 4],
            2 if self.seeks_rare => [shape[0], shape[1], shape[2], 1],
            1 | 2 => [1, 1, 1, shape[3]],
            3 => [shape[0], shape[1], shape[2], 1],
            4 => shape.map(|size| self.pick(&[1, size])),
            _ => shape,
        }
    }
}

/// Tensors and nodes.
impl Builder {
    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        // A short random run is repeated, which is quick in a debug build too.
        let mut run = vec![0; len.min(1021)];
        self.rng.fill(&mut run);
        let mut bytes = run.repeat(len.div_ceil(1021));
        bytes.truncate(len);
        bytes
    }

    pub fn input(&mut self, shape: Shape, element_size: usize, data: Vec<u8>) -> Input {
        self.inputs.push((Output::new(shape, element_size), data));
        INPUT.output(self.inputs.len() as u32 - 1)
    }

    /// A flat input of random codes or integers.
    pub fn flat(&mut self, shape: Shape, element_size: usize) -> Input {
        let data = self.bytes(elements(shape) * element_size);
        self.input(shape, element_size, data)
    }

    pub fn floats(&mut self, shape: Shape) -> Input {
        let codes = self.bytes(elements(shape)).into_iter();
        let data =
            codes.flat_map(|code| ((f32::from(code) - 127.3) / 50.0).to_le_bytes()).collect();
        self.input(shape, 4, data)
    }

    /// Codes that are flat, or come from a node that leaves them in d32 with a full or a short margin.
    pub fn codes(&mut self, shape: Shape) -> Input {
        let (x, source) = (self.flat(shape, 1), self.rng.u8(..5));
        let ([min, max], unit) = (self.range(), self.graph.window(1, 1));
        let (op, inputs) = match source {
            0 | 1 => return x,
            2 | 3 => (Op::QuantizedMaxPool_8, vec![x, min, max, unit, unit]),
            _ => (
                Op::DepthwiseSupernode_8x8p32to8,
                self.supernode_inputs(x, [3, 3, shape[3], 1], shape[3], [1, 1]),
            ),
        };
        self.graph.node(op, Padding::Same, &inputs, &Output::with_range(shape, 1)).output(0)
    }

    pub fn tensor(&mut self, shape: Shape, element: Element) -> Input {
        match element {
            Element::U8 => self.codes(shape),
            Element::I16 => self.flat(shape, 2),
            Element::F32 => self.floats(shape),
        }
    }

    pub fn constant(&mut self, shape: Shape) -> Input {
        let data = self.bytes(elements(shape));
        self.graph.constant(shape, data)
    }

    pub fn sizes(&mut self, shape: Shape, values: &[usize]) -> Input {
        self.graph.ints(shape, &values.iter().map(|&value| value as i32).collect::<Vec<_>>())
    }

    pub fn list(&mut self, values: &[usize]) -> Input {
        self.sizes([1, 1, 1, values.len()], values)
    }

    /// The range of most codes.
    pub fn range(&mut self) -> [Input; 2] {
        self.range_in_steps_of(0.125)
    }

    pub fn range_in_steps_of(&mut self, step: f32) -> [Input; 2] {
        self.graph.range(Range::from_step(step, 128))
    }

    pub fn symmetric(&mut self, bound: f32) -> [Input; 2] {
        self.graph.range(Range::new(-bound, bound))
    }

    /// The range that travels with such elements, if any.
    pub fn range_of(&mut self, element: Element) -> Vec<Input> {
        match element {
            Element::U8 => self.range().to_vec(),
            Element::I16 => self.symmetric(8.0).to_vec(),
            Element::F32 => Vec::new(),
        }
    }

    pub fn weight_range(&mut self) -> [Input; 2] {
        self.range_in_steps_of(1.0 / 128.0)
    }

    /// A bias for each channel, in steps of a code times a weight, and its range.
    pub fn bias(&mut self, depth: usize) -> [Input; 3] {
        let [min, max] = self.graph.range(Range::from_step_i32(0.125 / 128.0));
        [self.graph.ints([1, 1, 1, depth], &vec![100; depth]), min, max]
    }

    pub fn supernode_inputs(
        &mut self,
        x: Input,
        weights: Shape,
        depth: usize,
        stride: [usize; 2],
    ) -> Vec<Input> {
        let (w, stride) = (self.constant(weights), self.graph.window(stride[0], stride[1]));
        [
            &[x, w][..],
            &self.range(),
            &self.weight_range(),
            &[stride],
            &self.bias(depth),
            &self.range(),
        ]
        .concat()
    }

    /// The probe's own node, with a range if the op has one.
    pub fn node(
        &mut self,
        padding: Padding,
        inputs: &[&[Input]],
        shape: Shape,
        element_size: usize,
    ) -> Option<NodeId> {
        let count = (*self.op.output_counts().start()).clamp(1, 3);
        let outputs = &Output::with_range(shape, element_size)[..count];
        Some(self.graph.node(self.op, padding, &inputs.concat(), outputs))
    }

    pub fn finish(mut self, node: NodeId) -> Probe {
        let outputs =
            self.graph.get(node).and_then(Node::as_op).map_or(0, |node| node.outputs.len());
        let count = if self.one_in(2) { outputs } else { 1 };
        self.graph.output(&(0..count as u32).map(|index| node.output(index)).collect::<Vec<_>>());
        let (outputs, inputs) = self.inputs.into_iter().unzip();
        let input = OpNode { op: Op::INPUT, padding: Padding::Na, inputs: Vec::new(), outputs };
        let input = Node { id: INPUT, origin: None, kind: NodeKind::Op(input) };
        Probe { op: self.op, graph: [input].into_iter().chain(self.graph).collect(), inputs }
    }
}

/// The shape that a window gives, with `depth` channels.
pub fn slid(
    x: Shape,
    window: [usize; 2],
    stride: [usize; 2],
    padding: Padding,
    depth: usize,
) -> Option<Shape> {
    let size = |axis: usize| match padding == Padding::Valid {
        true => Some(x[axis + 1].checked_sub(window[axis])? / stride[axis] + 1),
        false => Some(x[axis + 1].div_ceil(stride[axis])),
    };
    Some([x[0], size(0)?, size(1)?, depth])
}
