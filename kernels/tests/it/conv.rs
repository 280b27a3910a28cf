//! Every path and thread count against the definition of an 8-bit convolution.

use std::fmt::Debug;

use fastrand::Rng;
use hexbridge_kernels::{
    Codes, Conv8, ConvPlan, ConvShape, ConvSums, Filter8, FixedPoint, Isa, Layout, Pool,
    Requantize, Rescale,
};

use crate::fence::{Fenced, guarded};
use crate::layers::{any_shape, convolve, depth, input_len, paths, pick, special_shapes, square};

const SEEDS: u64 = 400;

pub fn for_each_shape(mut test: impl FnMut(&mut Rng, &ConvShape, &[(Isa, Pool)])) {
    let pools = [Pool::SINGLE, Pool::new(2), Pool::new(5)];
    let setups: Vec<_> =
        paths().into_iter().flat_map(|isa| pools.clone().map(|pool| (isa, pool))).collect();
    let seeded = (0..SEEDS).map(|seed| any_shape(&mut Rng::with_seed(seed)));
    for (seed, shape) in (SEEDS..).zip(seeded.chain(special_shapes())) {
        test(&mut Rng::with_seed(seed), &shape, &setups);
    }
}

#[track_caller]
fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T], case: impl Debug) {
    if found != expected {
        let index = found.iter().zip(expected).position(|(a, b)| a != b).unwrap();
        panic!("element {index} is {:?}, not {:?}: {case:?}", found[index], expected[index]);
    }
}

struct Layer8 {
    input: Vec<u8>,
    weights: Vec<u8>,
    bias: Vec<i32>,
    codes: [Codes; 2],
    layout: Layout,
}

fn any_codes(rng: &mut Rng) -> Codes {
    let any = rng.u8(..);
    let byte = pick(rng, &[0, 127, 128, 255, any, any]);
    if rng.bool() { Codes::signed(byte as i8) } else { Codes::unsigned(byte) }
}

impl Layer8 {
    fn new(rng: &mut Rng, shape: &ConvShape) -> Self {
        let extreme = rng.u8(..4) == 0;
        let mut bytes = |len| {
            (0..len)
                .map(|_| if extreme { pick(rng, &[0, 127, 128, 255]) } else { rng.u8(..) })
                .collect()
        };
        let (input, weights) = (bytes(input_len(shape)), bytes(depth(shape) * shape.out_channels));
        let (biases, limit) = pick(rng, &[(0, 0), (1, 9999), (1, 9999), (1, i32::MAX)]);
        Self {
            input,
            weights,
            bias: (0..biases * shape.out_channels).map(|_| rng.i32(-limit..=limit)).collect(),
            codes: [any_codes(rng), any_codes(rng)],
            layout: pick(rng, &[Layout::Ohwi, Layout::Hwio]),
        }
    }

    fn filter(&self) -> Filter8<'_> {
        let [input, codes] = self.codes;
        Filter8 { input, weights: &self.weights, codes, layout: self.layout, bias: &self.bias }
    }

    fn sums(&self, shape: &ConvShape) -> Vec<i32> {
        let reals = |bytes: &[u8], codes: Codes| -> Vec<f64> {
            let code = |byte: u8| if codes.signed { i32::from(byte as i8) } else { byte.into() };
            bytes.iter().map(|&byte| f64::from(code(byte) - codes.zero_point)).collect()
        };
        let (input, weights) =
            (reals(&self.input, self.codes[0]), reals(&self.weights, self.codes[1]));
        let sums = convolve(shape, &input, &weights, self.layout).into_iter().enumerate();
        let bias = |index: usize| self.bias.get(index % shape.out_channels).copied().unwrap_or(0);
        sums.map(|(index, sum)| (sum as i64 as i32).wrapping_add(bias(index))).collect()
    }

    fn check_sums(&self, conv: &ConvSums, pool: &Pool, expected: &[i32], case: impl Debug) {
        let found = guarded(expected.len(), conv.scratch_len(pool.threads()), |output, scratch| {
            conv.run(pool, &Fenced::new(&self.input), output, scratch);
        });
        assert_same(&found, expected, (case, pool, self.codes, self.layout));
    }

    fn check_bytes(
        &self,
        shape: &ConvShape,
        setups: &[(Isa, Pool)],
        stage: Requantize,
        expected: &[u8],
    ) {
        for (isa, pool) in setups {
            let mut conv = Conv8::new(*isa, shape, &self.filter(), &stage).unwrap();
            if pool.threads() == 2 {
                let other = Rescale { scales: &[9.0], output: Codes::signed(3), clamp: [-5, 5] };
                conv.retune(Codes::signed(7), &[], &Requantize::Rescale(other)).unwrap();
                conv.retune(self.codes[0], &self.bias, &stage).unwrap();
            }
            let found =
                guarded(expected.len(), conv.scratch_len(pool.threads()), |output, scratch| {
                    conv.run(pool, &Fenced::new(&self.input), output, scratch);
                });
            assert_same(&found, expected, (isa, pool, shape, stage));
        }
    }
}

/// One factor or one for each channel, such that most sums land among the codes and some far off.
fn any_scales(rng: &mut Rng, shape: &ConvShape) -> Vec<f32> {
    let usual = 0.004 / (depth(shape) as f32).sqrt();
    let count = pick(rng, &[1, shape.out_channels]);
    // A layer with no steep scale takes a shorter way.
    let steepest = pick(rng, &[0.249_999, 0.25, 0.99, 1.5, 3e4]);
    (0..count)
        .map(|_| pick(rng, &[steepest / 2.0, steepest, usual, usual, usual * 0.37, usual * 1.61]))
        .collect()
}

#[test]
fn sums_are_exact() {
    for_each_shape(|rng, shape, setups| {
        let layer = Layer8::new(rng, shape);
        let expected = layer.sums(shape);
        for (isa, pool) in setups {
            let conv = ConvSums::new(*isa, shape, &layer.filter()).unwrap();
            layer.check_sums(&conv, pool, &expected, (isa, shape));
        }
    });
}

#[test]
fn a_filter_serves_other_images_biases_and_codes() {
    let (mut shared, mut packed_again) = (0, 0);
    for_each_shape(|rng, shape, setups| {
        let first = Layer8::new(rng, shape);
        let mut other = ConvShape { batch: shape.batch + 1, ..*shape };
        other.output[1] += rng.usize(..2);
        other.stride[1] = pick(rng, &[1, shape.stride[1]]);
        let mut second = Layer8 {
            weights: first.weights.clone(),
            layout: first.layout,
            ..Layer8::new(rng, &other)
        };
        second.codes[1] = pick(rng, &[first.codes[1], second.codes[1]]);
        let expected = [first.sums(shape), second.sums(&other)];
        for (isa, pool) in setups.iter().filter(|(_, pool)| pool.threads() == 1) {
            let conv = ConvSums::new(*isa, shape, &first.filter()).unwrap();
            let plan = ConvPlan::bytes(*isa, &other, second.codes[1]).unwrap();
            let filter = conv.filter_for(&plan).unwrap();
            *if std::sync::Arc::strong_count(&filter) > 1 {
                &mut shared
            } else {
                &mut packed_again
            } += 1;
            let later = ConvSums::sharing(plan, filter, second.codes[0], &second.bias).unwrap();
            first.check_sums(&conv, pool, &expected[0], (isa, shape));
            second.check_sums(&later, pool, &expected[1], (isa, other));
        }
    });
    assert!(shared > packed_again && packed_again > 0, "{shared}, {packed_again}");
}

#[test]
fn a_depthwise_filter_of_one_line_serves_images_of_one_line_and_of_several() {
    let rng = &mut Rng::with_seed(1);
    for (channels, taps, axis) in
        [(64, 4, 1), (64, 9, 1), (16, 4, 0), (8, 9, 0), (64, 4, 0), (8, 3, 1)]
    {
        let shapes = [[1, 2], [5, 2], [1, 20], [5, 20]].map(|[lines, outputs]| {
            let mut shape = square(lines, 1, 1, [channels; 3]);
            (shape.kernel[axis], shape.input[axis], shape.output[axis]) =
                (taps, outputs + taps - 1, outputs);
            shape
        });
        for (shape, other) in
            shapes.iter().flat_map(|shape| shapes.iter().map(move |other| (shape, other)))
        {
            let first = Layer8::new(rng, shape);
            let Layer8 { layout, codes, .. } = first;
            let second =
                Layer8 { weights: first.weights.clone(), layout, codes, ..Layer8::new(rng, other) };
            for isa in paths() {
                let plan = ConvPlan::bytes(isa, other, codes[1]).unwrap();
                let filter =
                    ConvSums::new(isa, shape, &first.filter()).unwrap().filter_for(&plan).unwrap();
                let conv = ConvSums::sharing(plan, filter, codes[0], &second.bias).unwrap();
                second.check_sums(&conv, &Pool::SINGLE, &second.sums(other), (isa, shape, other));
            }
        }
    }
}

#[test]
fn weights_that_are_zero_in_whole_blocks_give_exact_sums() {
    for_each_shape(|rng, shape, setups| {
        let mut layer = Layer8 { layout: Layout::Ohwi, ..Layer8::new(rng, shape) };
        // What is packed as 0, whatever the zero point.
        let zero = if layer.codes[1].signed { 0 } else { 128 };
        let line = depth(shape) / shape.kernel[0];
        for block in layer.weights.chunks_mut(depth(shape) * pick(rng, &[16, 64])) {
            let first = rng.usize(..=line);
            let kept = first..first + rng.usize(..=line / 2);
            let others =
                block.iter_mut().enumerate().filter(|(at, _)| !kept.contains(&(at % line)));
            others.for_each(|(_, weight)| *weight = zero);
        }
        let expected = layer.sums(shape);
        for (isa, pool) in setups.iter().filter(|(_, pool)| pool.threads() != 2) {
            let conv = ConvSums::new(*isa, shape, &layer.filter()).unwrap();
            layer.check_sums(&conv, pool, &expected, (isa, shape));
        }
    });
}

#[test]
fn repacking_takes_every_zero_point() {
    let rng = &mut Rng::with_seed(1);
    for shape in [
        square(3, 1, 1, [12, 9, 1]),
        square(3, 3, 2, [3, 5, 1]),
        square(3, 3, 1, [24; 3]),
        square(3, 2, 1, [17; 3]),
    ] {
        let first = Layer8::new(rng, &shape);
        let new = |isa| (isa, ConvSums::new(isa, &shape, &first.filter()).unwrap());
        let mut convs: Vec<_> = paths().into_iter().map(new).collect();
        for byte in 0..=255 {
            for codes in [Codes::unsigned(byte), Codes::signed(byte as i8)] {
                for operand in 0..2 {
                    let mut layer = Layer8::new(rng, &shape);
                    layer.codes[operand] = codes;
                    let expected = layer.sums(&shape);
                    for (isa, conv) in &mut convs {
                        conv.repack(&layer.filter()).unwrap();
                        layer.check_sums(conv, &Pool::SINGLE, &expected, (isa, shape));
                    }
                }
            }
        }
    }
}

#[test]
fn long_sums_wrap_and_never_saturate() {
    let (shape, depth) = (ConvShape::matmul(1, 70_001, 1), 70_001);
    for (weight, zero_point, product) in
        [(255, 0, 255 * 255), (0, 255, -255 * 255), (0, 128, -128 * 255)]
    {
        let layer = Layer8 {
            input: vec![255; depth],
            weights: vec![weight; depth],
            bias: Vec::new(),
            codes: [Codes::unsigned(0), Codes::unsigned(zero_point)],
            layout: Layout::Ohwi,
        };
        for isa in paths() {
            let conv = ConvSums::new(isa, &shape, &layer.filter()).unwrap();
            layer.check_sums(&conv, &Pool::SINGLE, &[(depth as i32).wrapping_mul(product)], isa);
        }
    }
}

#[test]
fn rescaled_bytes_follow_their_formula() {
    for_each_shape(|rng, shape, setups| {
        let (layer, scales, output) =
            (Layer8::new(rng, shape), any_scales(rng, shape), any_codes(rng));
        let shift = if output.signed { 128 } else { 0 };
        let clamp = if rng.bool() { [0, 255] } else { [rng.u8(..100), rng.u8(100..)] };
        let clamp = clamp.map(|code| i32::from(code) - shift);
        let byte = |(sum, &scale): (i32, &f32)| {
            let real = (sum as f32).mul_add(scale, (output.zero_point + shift) as f32);
            let code =
                (real.round_ties_even() as i32).saturating_sub(shift).clamp(clamp[0], clamp[1]);
            let exact = f64::from(sum) * f64::from(scale) + f64::from(output.zero_point);
            assert!(
                (exact.clamp(clamp[0].into(), clamp[1].into()) - f64::from(code)).abs() < 0.501
            );
            code as u8
        };
        let expected: Vec<_> =
            layer.sums(shape).into_iter().zip(scales.iter().cycle()).map(byte).collect();
        let stage = Requantize::Rescale(Rescale { scales: &scales, output, clamp });
        layer.check_bytes(shape, setups, stage, &expected);
    });
}

#[test]
fn fixed_point_bytes_follow_their_formula() {
    for_each_shape(|rng, shape, setups| {
        let layer = Layer8::new(rng, shape);
        let left_shift = pick(rng, &[0, 0, 1, 3, 31]);
        let fixed = |scale: f32| (scale * 2_f32.powi(31)) as i32;
        let multipliers: Vec<_> = any_scales(rng, shape).into_iter().map(fixed).collect();
        let byte = |(sum, &multiplier): (i32, &i32)| {
            let product = i64::from(sum << left_shift) * i64::from(multiplier);
            ((product + (1 << 30)) >> 31).clamp(0, 255) as u8
        };
        let expected: Vec<_> =
            layer.sums(shape).into_iter().zip(multipliers.iter().cycle()).map(byte).collect();
        let stage = FixedPoint { left_shift, multipliers: &multipliers };
        layer.check_bytes(shape, setups, Requantize::FixedPoint(stage), &expected);
    });
}

#[test]
fn the_largest_sums_are_exact_in_every_tile() {
    // On each side of the depths at which the large tile would lose bits, and the deepest small tile.
    for (inputs, side) in [(114, 16), (116, 16), (226, 16), (228, 16), (1024, 8)] {
        let shape = square(side, 3, 1, [inputs, 32, 1]);
        for (input, weight, zero_point) in [(0, 0, 128), (0, 255, 0), (255, 0, 255)] {
            let layer = Layer8 {
                input: vec![input; input_len(&shape)],
                weights: vec![weight; depth(&shape) * shape.out_channels],
                bias: Vec::new(),
                codes: [Codes::unsigned(255 - input), Codes::unsigned(zero_point)],
                layout: Layout::Ohwi,
            };
            let expected = layer.sums(&shape);
            for isa in paths() {
                let centred = Filter8 { codes: Codes::unsigned(128), ..layer.filter() };
                let mut conv = ConvSums::new(isa, &shape, &centred).unwrap();
                conv.repack(&layer.filter()).unwrap();
                layer.check_sums(&conv, &Pool::SINGLE, &expected, (isa, shape));
            }
        }
    }
}

#[test]
#[should_panic = "the scratch memory is too short"]
fn short_scratch_memory_is_never_overrun() {
    let shape = ConvShape::matmul(1, 4, 8);
    let layer = Layer8::new(&mut Rng::with_seed(1), &shape);
    let conv = ConvSums::new(Isa::detect(), &shape, &layer.filter()).unwrap();
    conv.run(&Pool::SINGLE, &layer.input, &mut [0; 8], &mut vec![0; conv.scratch_len(1) - 130]);
}

#[test]
fn bad_parameters_are_named() {
    let shape = square(4, 1, 1, [2, 2, 1]);
    let codes = Codes::unsigned(0);
    let filter = Filter8 { input: codes, weights: &[0; 4], codes, layout: Layout::Ohwi, bias: &[] };
    let stage = Rescale { scales: &[1.0], output: codes, clamp: [0, 255] };
    let wide = Codes { signed: true, zero_point: 128 };
    let cases = [
        (ConvShape { stride: [1, 0], ..shape }, filter, stage, "the stride is zero"),
        (ConvShape { groups: 3, ..shape }, filter, stage, "2 channels do not make 3 equal groups"),
        (
            ConvShape { transposed: true, dilation: [2, 1], ..shape },
            filter,
            stage,
            "cannot be dilated",
        ),
        (
            ConvShape { transposed: true, stride: [300; 2], output: [900; 2], ..shape },
            filter,
            stage,
            "stride needs 90000 pixels",
        ),
        (
            ConvShape {
                transposed: true,
                stride: [300; 2],
                output: [900, 1],
                kernel: [1, 299],
                ..shape
            },
            filter,
            stage,
            "stride needs 90000 pixels",
        ),
        (
            ConvShape { batch: usize::MAX, input: [0; 2], output: [2, 0], ..shape },
            filter,
            stage,
            "the limit is 2147483647",
        ),
        (ConvShape { batch: usize::MAX, ..shape }, filter, stage, "the limit is 2147483647"),
        (ConvShape { padding: [usize::MAX, 0], ..shape }, filter, stage, "the limit is 2147483647"),
        (shape, Filter8 { weights: &[0; 3], ..filter }, stage, "3 weights, but the shape needs 4"),
        (shape, Filter8 { bias: &[0], ..filter }, stage, "1 biases, but the shape needs 2"),
        (shape, Filter8 { input: wide, ..filter }, stage, "input's zero point is 128"),
        (shape, filter, Rescale { scales: &[1.0; 3], ..stage }, "3 scales, but the shape needs 2"),
        (shape, filter, Rescale { scales: &[f32::NAN], ..stage }, "ratio of scales is NaN"),
        (shape, filter, Rescale { clamp: [9, 8], ..stage }, "lowest output is 9"),
    ];
    for (shape, filter, stage, message) in cases {
        let error =
            Conv8::new(Isa::SCALAR, &shape, &filter, &Requantize::Rescale(stage)).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}
