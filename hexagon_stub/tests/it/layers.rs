//! Convolution layers for tests, and their results in exact arithmetic.

use hexbridge_graph::nodes::Family;
use hexbridge_graph::{Build, Graph, Input, Op, Output, Padding, Range, Shape, elements};

use crate::support::{Tensor, run_on};

/// Codes, minimum and maximum.
pub type Quantized = [Input; 3];

pub const STEP: f32 = 0.125;
pub const ZERO: u8 = 100;
const WEIGHT_STEP: f32 = 1.0 / 64.0;
pub const PRODUCT_STEP: f32 = STEP * WEIGHT_STEP;

/// A fused node or, if `op` gives 32 bits, a chain.
#[derive(Clone, Debug)]
pub struct Layer {
    pub op: Op,
    pub input: Shape,
    pub weights: Shape,
    /// The codes of the weights. Without them they are random.
    pub codes: Option<Vec<u8>>,
    pub weight_zero: u8,
    pub padding: Padding,
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub groups: usize,
    /// The paddings of a transposed convolution: top, bottom, left, right.
    pub crop: [usize; 4],
    /// Outputs of a transposed convolution beyond those that its paddings leave.
    pub surplus: usize,
    /// The first bias, in product steps. Each channel's is one less.
    pub bias: i32,
    pub scales: Option<Vec<f32>>,
    pub output: Range,
    /// Keeps a chain from being fused.
    pub nop: bool,
    /// An operand that goes through a `Nop`, and so is no constant: 1 is the weights, 2 the bias.
    pub variable: usize,
}

impl Layer {
    pub fn new(op: Op, input: Shape, weights: Shape) -> Self {
        Self {
            op,
            input,
            weights,
            codes: None,
            weight_zero: 120,
            padding: Padding::Same,
            stride: [1; 2],
            dilation: [1; 2],
            groups: 1,
            crop: [0; 4],
            surplus: 0,
            bias: 3000,
            scales: None,
            output: Range::from_step(1.0, 128),
            nop: false,
            variable: 0,
        }
    }

    /// A node on one pixel that gives its sums as they are, from the code 0 up.
    pub fn of_sums(op: Op, weights: Shape, codes: Vec<u8>, weight_zero: u8) -> Self {
        let (codes, output) = (Some(codes), Range::from_step(PRODUCT_STEP, 0));
        let layer = Self::new(op, [1, 1, 1, weights[2]], weights);
        Self { codes, weight_zero, output, bias: 0, ..layer }
    }

    /// The codes that a build gives for these input codes.
    pub fn run_on(&self, build: Build, input: &[u8]) -> Vec<u8> {
        run_on(build, &self.graph(), &[Tensor::new(self.input, input)]).unwrap().remove(0).data
    }

    pub fn with(&self, edit: impl FnOnce(&mut Self)) -> Self {
        let mut layer = self.clone();
        edit(&mut layer);
        layer
    }

    /// With channel scales from 1 downwards.
    pub fn scaled(&self) -> Self {
        let scales = (0..self.depth()).map(|channel| 1.0 / (1.0 + channel as f32 / 7.0)).collect();
        self.with(|layer| layer.scales = Some(scales))
    }

    fn is_depthwise(&self) -> bool {
        matches!(self.op, DEPTHWISE | DEPTHWISE_CHAIN)
    }

    fn is_transposed(&self) -> bool {
        self.op == Op::QuantizedTransposeConv2d_8x8p32to8
    }

    fn is_product(&self) -> bool {
        matches!(self.op, Op::SuperFC_8x8p32to8 | Op::QuantizedMatMul_8x8to32)
    }

    fn depth(&self) -> usize {
        match self.weights {
            [outputs, ..] if self.is_transposed() => outputs,
            [.., depth, multiplier] if self.is_depthwise() => depth * multiplier,
            [.., outputs] => outputs,
        }
    }

    fn span(&self, axis: usize) -> usize {
        (self.weights[axis + usize::from(self.is_transposed())] - 1) * self.dilation[axis] + 1
    }

    pub fn shape(&self) -> Shape {
        if self.is_product() {
            return [1, 1, elements(self.input) / self.weights[2], self.depth()];
        }
        let [height, width] = [0, 1].map(|axis| {
            let (size, span, stride) = (self.input[axis + 1], self.span(axis), self.stride[axis]);
            if self.is_transposed() {
                (size - 1) * stride + span + self.surplus
                    - self.crop[2 * axis]
                    - self.crop[2 * axis + 1]
            } else if self.padding == Padding::Valid {
                size.saturating_sub(span) / stride + 1
            } else {
                size.div_ceil(stride)
            }
        });
        [self.input[0], height, width, self.depth()]
    }

    fn weight_codes(&self) -> Vec<u8> {
        self.codes.clone().unwrap_or_else(|| Tensor::random(7, self.weights).data)
    }

    /// Appends the layer to a graph.
    pub fn append(&self, graph: &mut Graph, [x, min, max]: Quantized) -> Quantized {
        let (shape, depth) = (self.shape(), self.depth());
        let biases: Vec<_> = (0..depth as i32).map(|channel| self.bias - channel).collect();
        let mut weights = graph.constant(self.weights, self.weight_codes());
        let mut bias = graph.ints([1, 1, 1, depth], &biases);
        match self.variable {
            1 => weights = nop(graph, weights, Output::new(self.weights, 1)),
            2 => bias = nop(graph, bias, Output::new([1, 1, 1, depth], 4)),
            _ => {}
        }
        let [low, high] = graph.range(Range::from_step(WEIGHT_STEP, self.weight_zero));
        let ranges = [min, max, low, high];
        let stride = graph.window(self.stride[0], self.stride[1]);
        let bias_range = graph.range(Range::from_step_i32(PRODUCT_STEP));
        let output = graph.range(self.output);
        let scales =
            self.scales.as_ref().map(|scales| graph.floats([1, 1, 1, scales.len()], scales));
        let ints = |sizes: &[usize]| sizes.iter().map(|&size| size as i32).collect::<Vec<_>>();

        let mut inputs = vec![x, weights];
        let dilated = self.op == Op::QuantizedDilatedConv2d_8x8p32to8;
        if dilated || self.op == Op::QuantizedGroupedConv2d_8x8p32to8 {
            let parameter =
                graph.list(&if dilated { ints(&self.dilation) } else { ints(&[self.groups]) });
            inputs.extend([&[bias][..], &ranges, &bias_range, &[stride, parameter]].concat());
        } else {
            inputs.extend(ranges);
            inputs
                .extend(self.is_transposed().then(|| graph.ints([1, 1, 2, 2], &ints(&self.crop))));
            inputs.extend((!self.is_product()).then_some(stride));
            let bias = [bias, bias_range[0], bias_range[1]];
            if matches!(self.op.family(), Some(Family::Sums(_))) {
                let sums =
                    graph.node(self.op, self.padding, &inputs, &Output::with_range(shape, 4));
                return self.finish_chain(graph, sums.outputs(), scales, bias, output);
            }
            inputs.extend(bias);
        }
        inputs.extend(output.into_iter().chain(scales));
        graph.node(self.op, self.padding, &inputs, &Output::with_range(shape, 1)).outputs()
    }

    fn finish_chain(
        &self,
        graph: &mut Graph,
        mut sums: Quantized,
        scales: Option<Input>,
        bias: Quantized,
        output: [Input; 2],
    ) -> Quantized {
        if self.nop {
            sums[0] = nop(graph, sums[0], Output::new(self.shape(), 4));
        }
        let mut link = |op, inputs: &[Input], size| {
            graph.node(op, Padding::Na, inputs, &Output::with_range(self.shape(), size)).outputs()
        };
        if let Some(scales) = scales {
            sums = link(Op::QuantizedChannelScale_32xf, &[sums[0], scales, sums[1], sums[2]], 4);
        }
        sums = link(
            Op::QuantizedBiasAdd_32p32to32,
            &[sums[0], bias[0], sums[1], sums[2], bias[1], bias[2]],
            4,
        );
        link(Op::Requantize_32to8, &[&sums[..], &output].concat(), 1)
    }

    /// A graph of this layer alone.
    pub fn graph(&self) -> Graph {
        graph_of(self.input, |graph, x| self.append(graph, x))
    }

    /// The output codes, neither rounded nor saturated, for an input with this zero point.
    pub fn exact(&self, input: &[u8], zero: u8) -> Vec<f64> {
        let shape @ [_, height, width, depth] = self.shape();
        let mut sums = vec![0; elements(shape)];
        for (index, weight) in self.weight_codes().into_iter().enumerate() {
            let (offsets, read, written) = self.tap(index);
            for (pixel, sum) in sums[written..].iter_mut().step_by(depth).enumerate() {
                let place = [pixel / (height * width), pixel / width % height, pixel % width];
                if let Some(start) = self.source(shape, place, offsets) {
                    let code = i64::from(input[start + read]) - i64::from(zero);
                    *sum += code * (i64::from(weight) - i64::from(self.weight_zero));
                }
            }
        }
        let code = |(sum, channel): (i64, usize)| {
            let scale = self.scales.as_ref().map_or(1.0, |scales| scales[channel]);
            let steps = sum as f64 * f64::from(scale) + f64::from(self.bias - channel as i32);
            (steps * f64::from(PRODUCT_STEP) - f64::from(self.output.min))
                / f64::from(self.output.step())
        };
        sums.into_iter().zip((0..depth).cycle()).map(code).collect()
    }

    /// A weight's row and column, the channel that it reads, and the one that it adds to.
    fn tap(&self, index: usize) -> ([usize; 2], usize, usize) {
        let [_, b, c, d] = self.weights;
        match [index / (b * c * d), index / (c * d) % b, index / d % c, index % d] {
            [output, y, x, input] if self.is_transposed() => ([y, x], input, output),
            [y, x, input, copy] if self.is_depthwise() => ([y, x], input, input * d + copy),
            [y, x, input, output] => ([y, x], output / (d / self.groups) * c + input, output),
        }
    }

    /// Where the input pixel starts that a tap reads for an output pixel, unless it is padding.
    fn source(
        &self,
        shape: Shape,
        [batch, y, x]: [usize; 3],
        offsets: [usize; 2],
    ) -> Option<usize> {
        if self.is_product() {
            return Some(x * self.weights[2]);
        }
        let along = |axis: usize, position: usize| {
            let (size, stride) = (self.input[axis + 1], self.stride[axis]);
            let found = if self.is_transposed() {
                let spread = (position + self.crop[2 * axis]).checked_sub(offsets[axis])?;
                spread.is_multiple_of(stride).then_some(spread / stride)
            } else {
                let padding =
                    ((shape[axis + 1] - 1) * stride + self.span(axis)).saturating_sub(size);
                let before = (padding + usize::from(self.padding == Padding::SameCaffe)) / 2;
                (position * stride + offsets[axis] * self.dilation[axis]).checked_sub(before)
            };
            found.filter(|&found| found < size)
        };
        Some(
            ((batch * self.input[1] + along(0, y)?) * self.input[2] + along(1, x)?) * self.input[3],
        )
    }
}

fn nop(graph: &mut Graph, tensor: Input, output: Output) -> Input {
    graph.node(Op::Nop, Padding::Na, &[tensor], &[output]).output(0)
}

/// A graph from one input, with [`STEP`] and [`ZERO`], to codes and their range.
pub fn graph_of(input: Shape, build: impl FnOnce(&mut Graph, Quantized) -> Quantized) -> Graph {
    let mut graph = Graph::new();
    let [x] = graph.input(&[Output::new(input, 1)]).outputs();
    let [min, max] = graph.range(Range::from_step(STEP, ZERO));
    let y = build(&mut graph, [x, min, max]);
    graph.output(&y);
    graph
}

/// Appends a node that keeps the shape of its input.
pub fn follow(graph: &mut Graph, op: Op, x: Quantized, more: &[Input], shape: Shape) -> Quantized {
    graph.node(op, Padding::Same, &[&x, more].concat(), &Output::with_range(shape, 1)).outputs()
}

pub const CONV: Op = Op::Supernode_8x8p32to8;
pub const DEPTHWISE: Op = Op::DepthwiseSupernode_8x8p32to8;
pub const FC: Op = Op::SuperFC_8x8p32to8;
pub const DILATED: Op = Op::QuantizedDilatedConv2d_8x8p32to8;
pub const GROUPED: Op = Op::QuantizedGroupedConv2d_8x8p32to8;
pub const TRANSPOSED: Op = Op::QuantizedTransposeConv2d_8x8p32to8;
pub const CONV_CHAIN: Op = Op::QuantizedConv2d_8x8to32;
pub const DEPTHWISE_CHAIN: Op = Op::QuantizedDepthwiseConv2d_8x8to32;
pub const MATMUL_CHAIN: Op = Op::QuantizedMatMul_8x8to32;
