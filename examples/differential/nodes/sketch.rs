//! A random node list that is being written, with the inputs of its executions.

use std::ops::RangeInclusive;

use bytemuck::Pod;
use fastrand::Rng;
use hexbridge_graph::{
    Graph, Input, Node, NodeId, NodeKind, Op, OpNode, Output, Padding, Range, Shape, elements,
};

/// A second execution shows what a node keeps from the first.
const EXECUTIONS: usize = 2;
/// Enough for a result whose size was left open.
const LEAST_BUFFER: usize = 1024;
const INPUT: NodeId = NodeId(1);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub shape: Shape,
    pub data: Vec<u8>,
}

impl Tensor {
    pub fn new<T: Pod>(shape: Shape, values: &[T]) -> Self {
        Self { shape, data: bytemuck::cast_slice(values).to_vec() }
    }

    pub fn filled<T: Pod>(shape: Shape, value: impl FnMut(usize) -> T) -> Self {
        Self::new(shape, &(0..elements(shape)).map(value).collect::<Vec<_>>())
    }

    /// Room for a result.
    pub fn buffer(len: usize) -> Self {
        Self { shape: [0; 4], data: vec![0; len] }
    }
}

#[derive(Clone, Default)]
pub struct Execution {
    pub inputs: Vec<Tensor>,
    /// The output buffers, as they are before the call.
    pub buffers: Vec<Tensor>,
}

pub struct Case {
    pub graph: Graph,
    pub executions: Vec<Execution>,
}

/// Codes, minimum and maximum.
pub type Quantized = [Input; 3];

pub struct Sketch {
    pub rng: Rng,
    pub graph: Graph,
    pub executions: Vec<Execution>,
    declared: Vec<Output>,
}

/// Choices. They are the same on every host: no `usize` and no maths library takes part.
impl Sketch {
    pub fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        self.rng.u32(*range.start() as u32..=*range.end() as u32) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.size(0..=choices.len() - 1)]
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.size(1..=times) == 1
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.rng.f32()
    }

    /// Mostly at or near the edges of the DSP's blocks of 32.
    pub fn depth(&mut self) -> usize {
        match self.size(0..=3) {
            0 => self.size(1..=4),
            1 => self.size(5..=40),
            _ => self.pick(&[8, 16, 31, 32, 33, 48, 64, 65, 130]),
        }
    }

    pub fn shape(&mut self) -> Shape {
        [self.pick(&[1, 1, 2, 3]), self.size(1..=9), self.size(1..=11), self.depth()]
    }

    /// A range that holds zero, which is mostly on a code.
    pub fn range(&mut self) -> Range {
        let step = self.pick(&[0.002, 0.01, 0.03, 0.1]) * self.between(1.0, 3.0);
        let any = self.rng.u8(..);
        let range = Range::from_step(step, self.pick(&[0, 128, any, any]));
        if self.one_in(5) { Range::new(range.min * 1.01, range.max) } else { range }
    }
}

/// Nodes and tensors.
impl Sketch {
    pub fn new(seed: u64) -> Self {
        let mut graph = Graph::new();
        graph.reserve_ids(INPUT);
        Self {
            rng: Rng::with_seed(seed),
            graph,
            executions: vec![Execution::default(); EXECUTIONS],
            declared: Vec::new(),
        }
    }

    /// An output of the input node, for which the caller adds tensors to the executions.
    pub fn declare(&mut self, output: Output) -> Input {
        self.declared.push(output);
        INPUT.output(self.declared.len() as u32 - 1)
    }

    /// An input of the graph, whose values are made anew for each execution.
    pub fn input<T: Pod>(
        &mut self,
        shape: Shape,
        mut value: impl FnMut(&mut Self, usize) -> T,
    ) -> Input {
        for execution in 0..self.executions.len() {
            let tensor = Tensor::filled(shape, |index| value(self, index));
            self.executions[execution].inputs.push(tensor);
        }
        self.declare(Output::new(shape, size_of::<T>()))
    }

    pub fn constant<T: Pod>(
        &mut self,
        shape: Shape,
        mut value: impl FnMut(&mut Self, usize) -> T,
    ) -> Input {
        let tensor = Tensor::filled(shape, |index| value(self, index));
        self.graph.constant(shape, tensor.data)
    }

    pub fn floats(&mut self, shape: Shape, low: f32, high: f32) -> Input {
        self.input(shape, |s, _| s.between(low, high))
    }

    pub fn with_range(&mut self, codes: Input, range: Range) -> Quantized {
        let [min, max] = self.graph.range(range);
        [codes, min, max]
    }

    pub fn codes_in(&mut self, shape: Shape, range: Range) -> Quantized {
        let codes = self.input(shape, |s, _| s.rng.u8(..));
        self.with_range(codes, range)
    }

    /// Random codes, whose range is sometimes an input too.
    pub fn codes(&mut self, shape: Shape) -> Quantized {
        let range = self.range();
        let [codes, min, max] = self.codes_in(shape, range);
        if !self.one_in(3) {
            return [codes, min, max];
        }
        let [min, max] = [range.min, range.max].map(|end| {
            let mut factors = [1.0, 1.5].into_iter();
            self.input([1; 4], |_, _| end * factors.next().unwrap_or(1.0))
        });
        [codes, min, max]
    }

    pub fn constant_codes(&mut self, shape: Shape) -> Quantized {
        let (codes, range) = (self.constant(shape, |s, _| s.rng.u8(..)), self.range());
        self.with_range(codes, range)
    }

    pub fn int(&mut self, value: usize) -> Input {
        self.graph.list(&[value as i32])
    }

    pub fn flag(&mut self) -> Input {
        let value = self.size(0..=1);
        self.int(value)
    }

    /// A constant from `low` to `high`.
    pub fn parameter(&mut self, low: f32, high: f32) -> Input {
        let value = self.between(low, high);
        self.scalar(value)
    }

    pub fn scalar(&mut self, value: f32) -> Input {
        self.graph.scalar(value)
    }

    /// A node with one output, whose elements have `size` bytes.
    pub fn plain(&mut self, op: Op, inputs: &[Input], shape: Shape, size: usize) -> Input {
        self.graph.node(op, Padding::Na, inputs, &[Output::new(shape, size)]).output(0)
    }

    /// A node that gives elements of `size` bytes, and their range.
    pub fn ranged(&mut self, op: Op, inputs: &[Input], shape: Shape, size: usize) -> Quantized {
        self.graph.node(op, Padding::Na, inputs, &Output::with_range(shape, size)).outputs()
    }

    /// Ends with a node, all of whose outputs the graph gives.
    pub fn end_with(mut self, op: Op, inputs: &[Input], outputs: &[Output]) -> Case {
        let node = self.graph.node(op, Padding::Na, inputs, outputs);
        self.finish(&(0..outputs.len() as u32).map(|index| node.output(index)).collect::<Vec<_>>())
    }

    /// Adds the plain ends, and a buffer for each result.
    pub fn finish(mut self, results: &[Input]) -> Case {
        for result in results {
            let source = self.graph.get(result.src_id).and_then(Node::as_op);
            let len = source.expect("an op").outputs[result.output_idx as usize]
                .bytes()
                .max(LEAST_BUFFER);
            self.executions.iter_mut().for_each(|run| run.buffers.push(Tensor::buffer(len)));
        }
        self.finish_with([Op::INPUT, Op::OUTPUT], results)
    }

    pub fn finish_with(mut self, [input, output]: [Op; 2], results: &[Input]) -> Case {
        self.graph.node(output, Padding::Na, results, &[]);
        let input =
            OpNode { op: input, padding: Padding::Na, inputs: Vec::new(), outputs: self.declared };
        let has_inputs = !input.outputs.is_empty();
        let input =
            has_inputs.then_some(Node { id: INPUT, origin: None, kind: NodeKind::Op(input) });
        Case { graph: input.into_iter().chain(self.graph).collect(), executions: self.executions }
    }
}
