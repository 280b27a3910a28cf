//! Views a convolution or a fully connected layer as matrix products, and fits its int8 weights.

use nalgebra::{DMatrix, DVector};

use super::ranges::reach_of;
use super::rounding::Problem;
use super::runner::floats;
use crate::model::operation::Operation;
use crate::model::{Model, Quantization, Sweep, Tensor};

/// The output positions that a fit looks at: enough for each weight, within a bound on memory.
const POSITIONS_PER_INPUT: usize = 16;
/// An error in a bias shifts a whole channel, which later layers feel far more than noise.
const FEWEST_POSITIONS: usize = 4096;
const MOST_MATRIX_ELEMENTS: usize = 1 << 23;
/// One sample in so many judges the fits on the others.
const JUDGING_EVERY: usize = 5;
/// The error, in steps of the output, that rounding all weights may cause without being seen. No
/// finer scale is chosen, which keeps a layer's scales within what the DSP takes.
const INVISIBLE_STEPS: f32 = 0.1;
/// The DSP adds biases as float32, which has whole numbers up to 2^24.
const LARGEST_BIAS_CODE: f32 = (1 << 22) as f32;

/// In the layouts of the float tensors.
pub struct Fitted {
    pub codes: Vec<i8>,
    /// One for each output channel.
    pub scales: Vec<f32>,
    pub bias: Vec<f32>,
}

pub struct Product {
    /// Along the height and the width. A fully connected layer is one column of pixels.
    sweeps: [Sweep; 2],
    is_transposed: bool,
    is_depthwise: bool,
    batch: usize,
    depth: usize,
    outputs: usize,
    groups: usize,
}

impl Product {
    /// The product of a model that has only one.
    pub fn of(Model(body): &Model) -> Option<Self> {
        body.primitives.iter().find_map(|primitive| {
            let (operation, operands) = (&primitive.operation, &body.operands);
            let result = operands[primitive.outputs[0]].shape();
            let sweep = |input, output, taps, stride, before| Sweep {
                input,
                output,
                taps,
                stride,
                dilation: 1,
                before,
            };
            let on_image = |input, sweeps, groups| {
                let image = operands[input].shape();
                let (batch, depth, outputs) = (image[0], image[3], result[3]);
                Self {
                    sweeps,
                    is_transposed: false,
                    is_depthwise: false,
                    batch,
                    depth,
                    outputs,
                    groups,
                }
            };
            #[expect(clippy::wildcard_enum_match_arm, reason = "nothing else has such weights")]
            match operation {
                Operation::Conv2d(op) => {
                    Some(on_image(op.input, op.sweeps(operands), op.groups(operands)))
                }
                Operation::DepthwiseConv2d(op) => {
                    let product = on_image(op.input, op.sweeps(operands), 1);
                    Some(Self { is_depthwise: true, groups: product.depth, ..product })
                }
                Operation::TransposeConv2d(op) => {
                    let (image, filter) = (operands[op.input].shape(), operands[op.filter].shape());
                    let sweeps = [0, 1].map(|axis| {
                        sweep(
                            image[axis + 1],
                            op.size[axis],
                            filter[axis + 1],
                            op.stride[axis],
                            op.before[axis],
                        )
                    });
                    Some(Self { is_transposed: true, ..on_image(op.input, sweeps, 1) })
                }
                Operation::FullyConnected(op) => {
                    let (outputs, depth) = (result[1], operands[op.weights].shape()[1]);
                    let (sweeps, batch) = ([sweep(1, 1, 1, 1, 0); 2], result[0]);
                    Some(Self {
                        sweeps,
                        is_transposed: false,
                        is_depthwise: false,
                        batch,
                        depth,
                        outputs,
                        groups: 1,
                    })
                }
                _ => None,
            }
        })
    }

    fn taps(&self) -> usize {
        self.sweeps[0].taps * self.sweeps[1].taps
    }

    /// The inputs of one output channel. They are numbered by channel first, so that the taps of a
    /// channel, which are correlated most, are neighbours.
    fn inputs(&self) -> usize {
        self.taps() * self.depth / self.groups
    }

    fn weight_index(&self, output: usize, input: usize) -> usize {
        let (channel, tap) = (input / self.taps(), input % self.taps());
        match self.is_depthwise {
            true => tap * self.outputs + output,
            false => (output * self.taps() + tap) * (self.depth / self.groups) + channel,
        }
    }

    /// For each tap of an output position, where the pixel that it reads starts, unless it is padding.
    fn pixels(&self, position: usize) -> Vec<Option<usize>> {
        let [rows, columns] = self.sweeps;
        let source = |sweep: Sweep, at: usize, tap: usize| {
            let place = match self.is_transposed {
                true => {
                    (at + sweep.before).checked_sub(tap).filter(|n| n % sweep.stride == 0)?
                        / sweep.stride
                }
                false => (at * sweep.stride + tap * sweep.dilation).checked_sub(sweep.before)?,
            };
            (place < sweep.input).then_some(place)
        };
        let (line, x) = (position / columns.output, position % columns.output);
        let (image, y) = (line / rows.output, line % rows.output);
        let pixel = |tap: usize| {
            let row = image * rows.input + source(rows, y, tap / columns.taps)?;
            Some((row * columns.input + source(columns, x, tap % columns.taps)?) * self.depth)
        };
        (0..self.taps()).map(pixel).collect()
    }

    /// Samples with the pixels of some of their output positions, in the order of the samples.
    fn choose_positions(&self, samples: usize) -> Vec<(usize, Vec<Option<usize>>)> {
        let wanted = (POSITIONS_PER_INPUT * self.inputs()).max(FEWEST_POSITIONS);
        let each = wanted
            .min(MOST_MATRIX_ELEMENTS / self.inputs().max(self.outputs / self.groups))
            .div_ceil(samples)
            .max(1);
        let positions = self.batch * self.sweeps[0].output * self.sweeps[1].output;
        let mut random = fastrand::Rng::with_seed(0);
        let chosen = (0..samples).flat_map(|sample| {
            let position = |n| if each < positions { random.usize(..positions) } else { n };
            Vec::from_iter(
                (0..each.min(positions)).map(position).map(|at| (sample, self.pixels(at))),
            )
        });
        chosen.collect()
    }

    /// `exact` and `coded` have the input for each sample, in the float and in the 8-bit network.
    /// Also gives the weights that the codes stand for.
    pub fn fit(
        &self,
        [weights, bias]: [&[f32]; 2],
        [exact, coded]: [&[Tensor]; 2],
        [input, output]: [Quantization; 2],
        are_weights_shared: bool,
    ) -> (Fitted, Vec<f32>) {
        let (inputs, outputs, taps) = (self.inputs(), self.outputs / self.groups, self.taps());
        let positions = self.choose_positions(exact.len());
        let fitting_samples = exact.len() - exact.len().div_ceil(JUDGING_EVERY);
        // The mean square of evenly spread codes is under 128^2, and that of a rounding error 1/12.
        let invisible =
            INVISIBLE_STEPS * output.scale / (input.scale * 128.0 * (inputs as f32 / 12.0).sqrt());
        let least_scale = |bias: f32| {
            let for_bias =
                (bias.abs() + reach_of(output).span()) / (input.scale * LARGEST_BIAS_CODE);
            for_bias.max(if are_weights_shared { 0.0 } else { invisible })
        };
        let mut fitted =
            Fitted { codes: vec![0; weights.len()], scales: Vec::new(), bias: Vec::new() };
        let mut rounded_weights = vec![0.0; weights.len()];
        for group in 0..self.groups {
            let (first_output, first_channel) = (group * outputs, group * inputs / taps);
            let gather = |samples: &[Tensor]| {
                let mut matrix = DMatrix::zeros(inputs, positions.len());
                for (column, (sample, pixels)) in
                    matrix.as_mut_slice().chunks_mut(inputs).zip(&positions)
                {
                    let values = floats(&samples[*sample]);
                    for (tap, pixel) in pixels.iter().enumerate() {
                        let channels =
                            pixel.map_or(&[][..], |start| &values[start + first_channel..]);
                        column[tap..]
                            .iter_mut()
                            .step_by(taps)
                            .zip(channels)
                            .for_each(|(to, from)| *to = *from);
                    }
                }
                matrix
            };
            let bias = DVector::from_column_slice(&bias[first_output..][..outputs]);
            let problem = Problem {
                weights: DMatrix::from_fn(outputs, inputs, |o, i| {
                    weights[self.weight_index(first_output + o, i)]
                }),
                least_scales: bias.map(least_scale),
                bias,
                exact: gather(exact),
                coded: gather(coded),
                first_to_judge: positions.partition_point(|&(sample, _)| sample < fitting_samples),
                reach: reach_of(output),
            };
            let rounded = if are_weights_shared { problem.nearest() } else { problem.best() };
            for (at, &code) in rounded.codes.iter().enumerate() {
                let index = self.weight_index(first_output + at % outputs, at / outputs);
                (fitted.codes[index], rounded_weights[index]) =
                    (code as i8, code * rounded.scales[at % outputs]);
            }
            fitted.scales.extend(&rounded.scales);
            fitted.bias.extend(&rounded.bias);
        }
        (fitted, rounded_weights)
    }
}
