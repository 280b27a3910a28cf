//! The chains of a product, a bias and requantizations that other programs send.

use hexbridge_graph::{Input, Op, Output, Padding, Range, Shape, elements};

use super::sketch::{Case, Quantized, Sketch};

/// 32-bit sums, with what the rest of a chain must know of them.
struct Sums {
    tensor: Quantized,
    shape: Shape,
    /// About the size of the largest value.
    reach: f32,
}

/// The first six inputs of a node with two quantized operands.
pub fn pair([a, a_min, a_max]: Quantized, [b, b_min, b_max]: Quantized) -> Vec<Input> {
    vec![a, b, a_min, a_max, b_min, b_max]
}

impl Sketch {
    fn sums(&mut self, op: Op, input: Shape, weights: Shape, depth: usize) -> Sums {
        let x = self.codes(input);
        let (codes, step) =
            (self.constant(weights, |s, _| s.rng.u8(..)), self.between(0.001, 0.004));
        let range = Range::from_step(step, self.pick(&[128, 120, 141]));
        let mut inputs = pair(x, self.with_range(codes, range));
        let (mut shape, mut padding) = ([input[0], input[1], input[2], depth], Padding::Na);
        if matches!(op, Op::QuantizedConv2d_8x8to32 | Op::QuantizedDepthwiseConv2d_8x8to32) {
            let stride = self.pick(&[1, 1, 2]);
            inputs.push(self.graph.window(stride, stride));
            padding = self.pick(&[Padding::Same, Padding::Valid]);
            for axis in 0..2 {
                let lost = if padding == Padding::Valid { weights[axis] - 1 } else { 0 };
                shape[axis + 1] = (input[axis + 1] - lost).div_ceil(stride);
            }
        }
        let tensor = self.graph.node(op, padding, &inputs, &Output::with_range(shape, 4)).outputs();
        Sums { tensor, shape, reach: 2.0 * ((elements(weights) / depth) as f32).sqrt() }
    }

    fn image_for(&mut self, filter: [usize; 2], depth: usize) -> Shape {
        [self.pick(&[1, 1, 2]), filter[0] + self.size(0..=8), filter[1] + self.size(0..=12), depth]
    }

    fn narrow(&mut self, sums: Quantized, shape: Shape, range: Option<Range>) -> Quantized {
        let Some(range) = range else {
            return self.ranged(Op::QuantizeDownAndShrinkRange_32to8, &sums, shape, 1);
        };
        let inputs = [&sums[..], &self.graph.range(range)].concat();
        self.ranged(Op::Requantize_32to8, &inputs, shape, 1)
    }

    /// Adds biases of either width, narrows to a range that is given or not, and may activate.
    fn finish_chain(mut self, Sums { tensor, shape, reach }: Sums) -> Case {
        let (row, given) = ([1, 1, 1, shape[3]], Range::from_step(reach / 100.0, self.rng.u8(..)));
        let mut range = || self.one_in(3).then_some(given);
        let (first, last) = (range(), range());
        let biased = if self.one_in(3) {
            let bias = self.constant(row, |s, _| s.rng.i32(-9000..9000));
            let bias = self.with_range(bias, Range::from_step_i32(1e-4));
            self.ranged(Op::QuantizedBiasAdd_32p32to32, &pair(tensor, bias), shape, 4)
        } else {
            let (narrow, bias) = (self.narrow(tensor, shape, first), self.constant_codes(row));
            let is_plain_add = shape[3] > 1 && self.one_in(4);
            let op =
                if is_plain_add { Op::QuantizedAdd_8p8to32 } else { Op::QuantizedBiasAdd_8p8to32 };
            self.ranged(op, &pair(narrow, bias), shape, 4)
        };
        let y = self.narrow(biased, shape, last);
        let y = match self.size(0..=3) {
            0 => {
                let inputs = [&y[..], &[self.scalar(6.0)]].concat();
                self.ranged(Op::QuantizedReluX_8, &inputs, shape, 1)
            }
            1 => y,
            _ => self.ranged(Op::QuantizedRelu_8, &y, shape, 1),
        };
        self.finish(&y)
    }
}

fn convolution_of(mut s: Sketch, depth: usize) -> Case {
    let (filter, outputs) = ([(); 2].map(|()| s.pick(&[1, 3, 3, 5, 2])), s.depth());
    let input = s.image_for(filter, depth);
    let sums =
        s.sums(Op::QuantizedConv2d_8x8to32, input, [filter[0], filter[1], depth, outputs], outputs);
    s.finish_chain(sums)
}

pub fn shallow_convolution(mut s: Sketch) -> Case {
    let depth = s.size(1..=4);
    convolution_of(s, depth)
}

pub fn convolution(mut s: Sketch) -> Case {
    let depth = s.depth().max(5);
    convolution_of(s, depth)
}

pub fn depthwise(mut s: Sketch) -> Case {
    let (filter, depth) = ([s.pick(&[3, 5, 2]), s.pick(&[3, 3, 5])], s.depth().max(2));
    let input = s.image_for(filter, depth);
    let sums = s.sums(
        Op::QuantizedDepthwiseConv2d_8x8to32,
        input,
        [filter[0], filter[1], depth, 1],
        depth,
    );
    s.finish_chain(sums)
}

pub fn matrix_product(mut s: Sketch) -> Case {
    let [depth, columns] = [(); 2].map(|()| s.pick(&[32, 48, 64, 80, 37]));
    let rows = s.size(1..=5);
    let sums =
        s.sums(Op::QuantizedMatMul_8x8to32, [1, 1, rows, depth], [1, 1, depth, columns], columns);
    s.finish_chain(sums)
}

pub fn scaled_channels(mut s: Sketch) -> Case {
    let shape @ [.., depth] = s.shape();
    let sums = s.sums(Op::QuantizedMul_8x8to32, shape, [1, 1, 1, depth], depth);
    s.finish_chain(sums)
}

pub fn bias_add(mut s: Sketch) -> Case {
    let shape = s.shape();
    let inputs = pair(s.codes(shape), s.codes([1, 1, 1, shape[3]]));
    let y = s.ranged(Op::QuantizedBiasAdd_8p8to32, &inputs, shape, 4);
    s.finish(&y)
}

pub fn batch_norm(mut s: Sketch) -> Case {
    let shape = s.shape();
    let rows = [(); 2].map(|()| [1, 1, 1, s.pick(&[shape[3], shape[3], 1])]);
    let operands = pair(s.codes(shape), s.constant_codes(rows[0]));
    let (bias, range) = (s.constant_codes(rows[1]), s.range());
    let range = s.graph.range(Range::new(10.0 * range.min, 10.0 * range.max));
    let y = s.ranged(
        Op::QuantizedBatchNorm_8x8p8to8,
        &[&operands[..], &bias, &range].concat(),
        shape,
        1,
    );
    s.finish(&y)
}
