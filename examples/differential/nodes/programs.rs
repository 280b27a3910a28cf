//! Networks of the nodes that lowering also uses, in the forms that other programs give them.
//!
//! Their ranges travel with the tensors and are no constants, and they use optional inputs.

use hexbridge_graph::{Input, Op, Output, Padding, Range, Shape, elements};

use super::chains::pair;
use super::sketch::{Case, Quantized, Sketch};

/// The last tensor of a network so far.
#[derive(Clone, Copy)]
struct Image {
    tensor: Quantized,
    shape: Shape,
}

type Layer = fn(&mut Sketch, Image) -> Image;

impl Sketch {
    fn layer(&mut self, op: Op, padding: Padding, inputs: &[&[Input]], shape: Shape) -> Image {
        let tensor =
            self.graph.node(op, padding, &inputs.concat(), &Output::with_range(shape, 1)).outputs();
        Image { tensor, shape }
    }

    fn output_range(&mut self) -> [Input; 2] {
        let (step, zero) = (self.between(0.03, 0.2), self.rng.u8(..200));
        self.graph.range(Range::from_step(step, zero))
    }

    /// Weights for sums of `terms` products, and 32-bit biases for `depth` channels.
    fn weights(&mut self, shape: Shape, terms: usize, depth: usize) -> [Quantized; 2] {
        let (step, zero) = (0.02 / (terms as f32).sqrt(), self.rng.u8(110..150));
        let (codes, bias) = (
            self.constant(shape, |s, _| s.rng.u8(..)),
            self.constant([1, 1, 1, depth], |s, _| s.rng.i32(-9000..9000)),
        );
        // MACE gives biases that it makes up the range from 0 to 0.
        let bias_step = self.pick(&[1e-4, 1e-4, 0.0]);
        [
            self.with_range(codes, Range::from_step(step, zero)),
            self.with_range(bias, Range::from_step_i32(bias_step)),
        ]
    }

    /// A window, its stride, its padding, and the shape that it leaves.
    fn sliding(&mut self, shape: Shape, size: usize, depth: usize) -> ([Input; 2], Padding, Shape) {
        let (stride, fits) = (self.pick(&[1, 1, 2]), shape[1].min(shape[2]) >= size);
        let padding = self.pick(&[
            Padding::Same,
            Padding::SameCaffe,
            if fits { Padding::Valid } else { Padding::Same },
        ]);
        let side = |axis: usize| {
            (shape[axis] + 1 - if padding == Padding::Valid { size } else { 1 }).div_ceil(stride)
        };
        (
            [size, stride].map(|side| self.graph.window(side, side)),
            padding,
            [shape[0], side(1), side(2), depth],
        )
    }

    /// What a node that gives 32 bits is followed by in the Android driver and in TFLite's delegate.
    fn narrowed(&mut self, wide: Quantized, shape: Shape) -> Image {
        let range = self.output_range();
        let narrow = self.layer(Op::Requantize_32to8, Padding::Na, &[&wide, &range], shape);
        if self.one_in(2) { narrow } else { clamp(self, narrow) }
    }
}

fn clamp(s: &mut Sketch, x: Image) -> Image {
    let (op, bounds) = s.pick(&[
        (Op::QuantizedRelu_8, &[][..]),
        (Op::QuantizedReluX_8, &[6.0]),
        (Op::QuantizedClamp_8, &[-1.0, 1.0]),
    ]);
    let bounds: Vec<_> = bounds.iter().map(|&bound| s.scalar(bound)).collect();
    s.layer(op, Padding::Na, &[&x.tensor, &bounds], x.shape)
}

fn function(s: &mut Sketch, x: Image) -> Image {
    let op = s.pick(&[
        Op::QuantizedTanh_8,
        Op::QuantizedSigmoid_8,
        Op::QuantizedNeg_8,
        Op::QuantizedPRelu_8,
        Op::Requantize_8to8,
        Op::Nop,
    ]);
    let parameters = match (op == Op::QuantizedPRelu_8, op == Op::Requantize_8to8) {
        (true, _) => vec![s.constant([1, 1, 1, x.shape[3]], |s, _| s.between(0.0, 0.5))],
        (_, true) => s.output_range().to_vec(),
        _ => Vec::new(),
    };
    s.layer(op, Padding::Na, &[&x.tensor, &parameters], x.shape)
}

fn convolution(s: &mut Sketch, x: Image) -> Image {
    let (is_depthwise, channels) = (s.one_in(3), x.shape[3]);
    let (size, depth) = if is_depthwise { (3, channels) } else { (s.pick(&[1, 3]), s.depth()) };
    let (filter, terms) = if is_depthwise {
        ([3, 3, depth, 1], 9)
    } else {
        ([size, size, channels, depth], size * size * channels)
    };
    let ([weights, bias], ([_, stride], padding, shape)) =
        (s.weights(filter, terms, depth), s.sliding(x.shape, size, depth));
    let operands = [pair(x.tensor, weights), vec![stride]].concat();
    if s.one_in(2) {
        let op =
            if is_depthwise { Op::DepthwiseSupernode_8x8p32to8 } else { Op::Supernode_8x8p32to8 };
        let range = s.output_range();
        return s.layer(op, padding, &[&operands, &bias, &range], shape);
    }
    let op = if is_depthwise {
        Op::QuantizedDepthwiseConv2d_8x8to32
    } else {
        Op::QuantizedConv2d_8x8to32
    };
    let sums = s.graph.node(op, padding, &operands, &Output::with_range(shape, 4)).outputs();
    let biased = s.ranged(Op::QuantizedBiasAdd_32p32to32, &pair(sums, bias), shape, 4);
    s.narrowed(biased, shape)
}

fn pool(s: &mut Sketch, x: Image) -> Image {
    let (op, size) = (s.pick(&[Op::QuantizedMaxPool_8, Op::QuantizedAvgPool_8]), s.size(2..=3));
    let (window, padding, shape) = s.sliding(x.shape, size, x.shape[3]);
    // The range of an average to one pixel also covers stale values.
    let op = if shape[1..3] == [1; 2] { Op::QuantizedMaxPool_8 } else { op };
    s.layer(op, padding, &[&x.tensor, &window], shape)
}

fn arithmetic(s: &mut Sketch, x: Image) -> Image {
    let y = match s.size(0..=3) {
        0 => s.constant_codes([1; 4]),
        1 => s.constant_codes([1, 1, 1, x.shape[3]]),
        2 => function(s, x).tensor,
        _ => s.codes(x.shape),
    };
    let operands = pair(x.tensor, y);
    if s.one_in(3) {
        let op =
            s.pick(&[Op::QuantizedAdd_8p8to32, Op::QuantizedSub_8p8to32, Op::QuantizedMul_8x8to32]);
        let wide = s.ranged(op, &operands, x.shape, 4);
        return match s.one_in(2) {
            true => s.narrowed(wide, x.shape),
            false => s.layer(Op::QuantizeDownAndShrinkRange_32to8, Padding::Na, &[&wide], x.shape),
        };
    }
    let op = s.pick(&[
        Op::QuantizedAdd_8p8to8,
        Op::QuantizedSub_8p8to8,
        Op::QuantizedMul_8x8to8,
        Op::QuantizedMinimum_8,
        Op::QuantizedMaximum_8,
    ]);
    let (range, is_given) = (s.output_range(), op != Op::QuantizedMul_8x8to8 && !s.one_in(3));
    s.layer(op, Padding::Na, &[&operands, if is_given { &range } else { &[] }], x.shape)
}

fn concatenation(s: &mut Sketch, x: Image) -> Image {
    let (y, axis, mut shape) = (
        if s.one_in(2) { function(s, x).tensor } else { s.codes(x.shape) },
        s.pick(&[3, 3, 2, 1]),
        x.shape,
    );
    shape[axis] *= 2;
    let (axis, parts) = (s.int(axis), [0, 1, 2].map(|part| [x.tensor[part], y[part]]));
    s.layer(Op::QuantizedConcat_8, Padding::Na, &[&[axis], parts.as_flattened()], shape)
}

fn movement(s: &mut Sketch, x: Image) -> Image {
    let ([b, h, w, d], [codes, range @ ..]) = (x.shape, x.tensor);
    match s.size(0..=3) {
        0 => {
            let sizes = s.graph.list(&[b, w, h, d].map(|size| size as i32));
            s.layer(Op::QuantizedReshape, Padding::Na, &[&[codes, sizes], &range], [b, w, h, d])
        }
        1 => {
            let parameters = [s.graph.ints([1, 1, 4, 2], &[0, 0, 1, 0, 2, 1, 0, 0]), s.scalar(0.0)];
            let count = s.size(1..=2);
            s.layer(
                Op::QuantizedPad_8,
                Padding::Na,
                &[&x.tensor, &parameters[..count]],
                [b, h + 1, w + 3, d],
            )
        }
        2 => {
            let (axes, output) = (s.graph.list(&[1, 2]), s.output_range());
            s.layer(Op::QuantizedMean_8, Padding::Na, &[&x.tensor, &[axes], &output], [b, 1, 1, d])
        }
        _ => {
            let (op, size) = (
                s.pick(&[Op::QuantizedResizeBilinear_8, Op::ResizeNearestNeighbor_8]),
                [s.size(2..=9), s.size(2..=9)],
            );
            let (sizes, aligns) = (s.graph.list(&size.map(|side| side as i32)), s.flag());
            s.layer(
                op,
                Padding::Na,
                &[&[codes, sizes], &range, &[aligns]],
                [b, size[0], size[1], d],
            )
        }
    }
}

fn fully_connected(s: &mut Sketch, x: Image) -> Image {
    let (depth, columns) = (x.shape[3], s.pick(&[10, 32, 48]));
    let ([weights, bias], shape) = (
        s.weights([1, 1, depth, columns], depth, columns),
        [1, 1, elements(x.shape) / depth, columns],
    );
    let operands = pair(x.tensor, weights);
    match depth {
        ..=16 => convolution(s, x),
        _ if depth % 16 == 0 && s.one_in(2) => {
            let range = s.output_range();
            s.layer(Op::SuperFC_8x8p32to8, Padding::Na, &[&operands, &bias, &range], shape)
        }
        _ => {
            let sums = s.ranged(Op::QuantizedMatMul_8x8to32, &operands, shape, 4);
            let biased = s.ranged(Op::QuantizedBiasAdd_32p32to32, &pair(sums, bias), shape, 4);
            s.narrowed(biased, shape)
        }
    }
}

/// Prepare folds the factor into the convolution.
pub fn scaled_convolution(mut s: Sketch) -> Case {
    let shape = s.shape();
    let x = Image { tensor: s.codes(shape), shape };
    let y = convolution(&mut s, x);
    let operands = pair(y.tensor, s.constant_codes([1; 4]));
    let wide = s.ranged(Op::QuantizedMul_8x8to32, &operands, y.shape, 4);
    s.end_with(Op::QuantizeDownAndShrinkRange_32to8, &wide, &Output::with_range(y.shape, 1))
}

pub fn network(mut s: Sketch) -> Case {
    const LAYERS: [Layer; 10] = [
        clamp,
        function,
        convolution,
        convolution,
        pool,
        arithmetic,
        arithmetic,
        concatenation,
        movement,
        fully_connected,
    ];
    let shape = [s.pick(&[1, 1, 2]), s.size(2..=8), s.size(2..=9), s.depth()];
    let mut x = Image { tensor: s.codes(shape), shape };
    for _ in 0..s.size(1..=4) {
        x = s.pick(&LAYERS)(&mut s, x);
    }
    if s.one_in(3) {
        // So the Android driver brings each result to the range that the model has for it.
        let (floats, range) = (s.plain(Op::Dequantize, &x.tensor, x.shape, 4), s.output_range());
        x = s.layer(Op::Quantize, Padding::Na, &[&[floats], &range], x.shape);
    }
    s.finish(&x.tensor)
}
