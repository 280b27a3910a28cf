//! Every path and thread count against the definition of a float convolution.

use fastrand::Rng;
use hexbridge_kernels::{ConvF32, ConvShape, FilterF32, Isa, Layout, Pool, SeparableF32};

use crate::conv::for_each_shape;
use crate::fence::{Fenced, guarded};
use crate::layers::{convolve, depth, input_len, output_len, paths, pick, square};

const NO_CLAMP: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

struct Layer {
    shape: ConvShape,
    weights: Vec<f32>,
    layout: Layout,
    bias: Vec<f32>,
    slopes: Vec<f32>,
    clamp: [f32; 2],
    residual: Option<Vec<f32>>,
}

fn noise(rng: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

impl Layer {
    fn new(rng: &mut Rng, shape: &ConvShape) -> Self {
        let slopes = pick(rng, &[0, 1, shape.out_channels]);
        Self {
            shape: *shape,
            weights: noise(rng, depth(shape) * shape.out_channels),
            layout: pick(rng, &[Layout::Ohwi, Layout::Hwio]),
            bias: noise(rng, shape.out_channels),
            slopes: noise(rng, slopes),
            clamp: pick(rng, &[NO_CLAMP, [-0.3, 2.0], [0.0, f32::INFINITY]]),
            residual: rng.bool().then(|| noise(rng, output_len(shape))),
        }
    }

    /// With about one weight in six left.
    fn pruned(mut self, rng: &mut Rng) -> Self {
        self.weights.iter_mut().filter(|_| rng.u8(..6) > 0).for_each(|weight| *weight = 0.0);
        self
    }

    fn prepare(&self, isa: Isa) -> ConvF32 {
        let Self { weights, layout, bias, clamp, .. } = self;
        let filter = FilterF32 { weights, layout: *layout, bias, clamp: *clamp };
        let conv = ConvF32::new(isa, &self.shape, &filter).unwrap();
        if self.slopes.is_empty() { conv } else { conv.with_slopes(&self.slopes).unwrap() }
    }

    fn run(&self, isa: Isa, pool: &Pool, input: &[f32]) -> Vec<f32> {
        let (conv, residual) = (self.prepare(isa), self.residual.as_deref().map(Fenced::new));
        guarded(output_len(&self.shape), conv.scratch_len(pool.threads()), |output, scratch| {
            conv.run_adding(pool, &Fenced::new(input), residual.as_deref(), output, scratch);
        })
    }

    /// Each output is within 4 millionths of the largest sum, or else the same kind of non-number.
    /// Threads change no bit.
    fn check(&self, input: &[f32], setups: &[(Isa, Pool)]) {
        let wide = |values: &[f32]| values.iter().map(|&value| value.into()).collect::<Vec<f64>>();
        let sums = convolve(&self.shape, &wide(input), &wide(&self.weights), self.layout);
        let largest =
            sums.iter().filter(|sum| sum.is_finite()).fold(1.0, |most, sum| sum.abs().max(most));
        let finish = |(index, sum): (usize, &f64)| {
            let added = self.residual.as_ref().map_or(0.0, |residual| residual[index]);
            let sum = *sum as f32 + self.bias[index % self.bias.len()] + added;
            let slope = self.slopes.get(index % self.slopes.len().max(1)).filter(|_| sum < 0.0);
            (sum * slope.unwrap_or(&1.0)).clamp(self.clamp[0], self.clamp[1])
        };
        let expected: Vec<_> = sums.iter().enumerate().map(finish).collect();
        let mut alone = Vec::new();
        for (isa, pool) in setups {
            let (found, case) = (self.run(*isa, pool, input), (isa, pool, self.shape));
            for (index, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
                let is_near = f64::from(found - expected).abs() <= 4e-6 * largest;
                let is_same = found == expected || found.is_nan() && expected.is_nan();
                assert!(is_near || is_same, "element {index} is {found}, not {expected}: {case:?}");
            }
            if pool.threads() == 1 {
                alone = bits(&found);
            } else {
                assert!(bits(&found) == alone, "{case:?}");
            }
        }
    }
}

fn setups() -> Vec<(Isa, Pool)> {
    paths().into_iter().flat_map(|isa| [(isa, Pool::SINGLE), (isa, Pool::new(3))]).collect()
}

#[test]
fn floats_take_the_bias_the_residual_the_slopes_and_the_clamp() {
    for_each_shape(|rng, shape, setups| {
        Layer::new(rng, shape).check(&noise(rng, input_len(shape)), setups);
    });
}

#[test]
fn what_is_not_finite_stays_in_its_own_outputs() {
    for_each_shape(|rng, shape, setups| {
        let mut input = noise(rng, input_len(shape));
        if !input.is_empty() {
            input[rng.usize(..input_len(shape))] = pick(rng, &[f32::NAN, f32::INFINITY]);
        }
        Layer::new(rng, shape).check(&input, setups);
    });
}

#[test]
fn sparse_filters_give_the_same_sums_and_skip_their_zeros() {
    let (rng, setups) = (&mut Rng::with_seed(1), setups());
    for (pixels, inputs, outputs) in [(48, 64, 64), (49, 61, 77), (75, 130, 41), (700, 45, 203)] {
        let shape = ConvShape::matmul(pixels, inputs, outputs);
        let (layer, mut input) =
            (Layer::new(rng, &shape).pruned(rng), noise(rng, input_len(&shape)));
        layer.check(&input, &setups);
        input[0] = f32::NAN;
        for (isa, pool) in &setups {
            let reached = layer.run(*isa, pool, &input).iter().filter(|sum| sum.is_nan()).count();
            assert!((1..outputs / 2).contains(&reached), "{reached} of {shape:?} on {isa:?}");
        }
    }
}

#[test]
fn slopes_that_do_not_fit_are_refused() {
    let layer = Layer::new(&mut Rng::with_seed(3), &ConvShape::matmul(1, 2, 3));
    for (slopes, message) in [(&[0.5; 2][..], "2 slopes"), (&[f32::INFINITY], "slope is inf")] {
        let error = layer.prepare(Isa::SCALAR).with_slopes(slopes).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn a_separable_pair_gives_the_bits_of_its_two_layers() {
    let rng = &mut Rng::with_seed(2);
    let firsts = [
        ConvShape { dilation: [2, 3], ..square(40, 3, 1, [50; 3]) },
        square(37, 3, 1, [44; 3]),
        ConvShape { batch: 3, ..square(29, 5, 2, [60; 3]) },
    ];
    for (first, is_sparse) in firsts.into_iter().zip([false, true, false]) {
        let second =
            ConvShape::matmul(output_len(&first) / first.out_channels, first.out_channels, 70);
        let depthwise = Layer { residual: None, ..Layer::new(rng, &first) };
        let pointwise = Layer::new(rng, &second);
        let pointwise = if is_sparse { pointwise.pruned(rng) } else { pointwise };
        let input = noise(rng, input_len(&first));
        for (isa, pool) in setups() {
            let apart = pointwise.run(isa, &pool, &depthwise.run(isa, &pool, &input));
            let pair = SeparableF32::new(depthwise.prepare(isa), pointwise.prepare(isa));
            let joined =
                guarded(apart.len(), pair.scratch_len(pool.threads()), |output, scratch| {
                    pair.run_adding(
                        &pool,
                        &Fenced::new(&input),
                        pointwise.residual.as_deref(),
                        output,
                        scratch,
                    );
                });
            assert!(bits(&joined) == bits(&apart), "{first:?} on {isa:?}, {pool:?}");
        }
    }
}
