//! Float operations that share a kernel on the CPU, held against the same with every result stored.

use std::time::Duration;

use fastrand::Rng;
use hexbridge::verify::{largest_tensor_gap, noise_inputs};
use hexbridge::{
    Activation, AxisSlice, BinaryFunction, Conv2dOptions, Device, Error, Model, ModelBuilder,
    OperandId, Options, Padding, Plan, Relation, Runtime, Tensor, TensorType, UnaryFunction,
};

use crate::support::models::{plan_for, views, weights};

/// Makes operations on the input, and gives all their results.
type Build<'a> = &'a dyn Fn(&mut ModelBuilder, OperandId) -> Result<Vec<OperandId>, Error>;

/// With the last result as its output, and if `exposed` all others after it.
fn model(shape: &[usize], build: Build, exposed: bool) -> Model {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::f32(shape)).unwrap();
    let results = build(&mut b, x).unwrap();
    b.finish(results.into_iter().rev().take(if exposed { usize::MAX } else { 1 })).unwrap()
}

/// The first output, and the number of operations that have a kernel to be timed.
fn run(model: &Model, threads: usize) -> (Tensor, usize) {
    let (runtime, options) = (Runtime::simulator(), Options::default().device(Device::Cpu));
    let plan = Plan::new(model, runtime.target(), &options.threads(threads)).unwrap();
    let (mut session, inputs) =
        (plan.compile(&runtime).unwrap().session(), noise_inputs(model, 1).unwrap());
    let costs = session.profile(&views(&inputs)).unwrap();
    let kernels = costs.iter().filter(|cost| cost.host_time > Duration::ZERO).count();
    (session.run(&views(&inputs)).unwrap().remove(0), kernels)
}

/// Asserts that sharing kernels keeps the result, and gives their number.
#[track_caller]
fn kernels(shape: &[usize], build: Build, allowed: f64) -> usize {
    let (expected, _) = run(&model(shape, build, true), 1);
    let [(found, kernels), (threaded, _)] =
        [1, 3].map(|threads| run(&model(shape, build, false), threads));
    assert_eq!(found, threaded);
    let gap = largest_tensor_gap(&[found], &[expected]);
    assert!(gap <= allowed, "the results are {gap} apart");
    kernels
}

fn constant(b: &mut ModelBuilder, value: f32) -> Result<OperandId, Error> {
    b.constant_tensor("", Tensor::new(TensorType::f32([]), &[value])?)
}

const IMAGE: [usize; 4] = [2, 5, 7, 19];

type Layer = fn(&mut ModelBuilder, OperandId) -> Result<OperandId, Error>;

/// Each kind of layer, with a result of the input's shape and no bias.
fn layers() -> [Layer; 5] {
    fn same() -> Conv2dOptions {
        Conv2dOptions::default().padding(Padding::Same)
    }
    [
        |b, x| {
            let filter = weights(b, TensorType::f32([19, 3, 3, 19]));
            b.conv_2d(x, filter, None, same(), None)
        },
        |b, x| {
            let filter = weights(b, TensorType::f32([1, 3, 3, 19]));
            b.depthwise_conv_2d(x, filter, None, same(), None)
        },
        |b, x| {
            let filter = weights(b, TensorType::f32([1, 5, 2, 19]));
            b.depthwise_conv_2d(x, filter, None, same(), None)
        },
        |b, x| {
            let filter = weights(b, TensorType::f32([19, 3, 3, 19]));
            b.transpose_conv_2d(x, filter, None, [5, 7], same(), None)
        },
        |b, x| {
            let matrix = weights(b, TensorType::f32([19, 19]));
            let rows = b.fully_connected(x, matrix, None, Activation::None, None)?;
            b.reshape(rows, &IMAGE)
        },
    ]
}

/// What may follow a layer.
#[derive(Clone, Copy, Debug)]
enum Step {
    Residual,
    /// Adds what is computed after the layer.
    LateResidual,
    Bias,
    Doubled,
    Subtracted,
    Clamp(Activation),
    AtLeast(f32),
    AtMost(f32),
    Leaky,
    /// With slopes of this shape.
    Prelu(&'static [usize]),
}

impl Step {
    fn after(self, b: &mut ModelBuilder, x: OperandId, y: OperandId) -> Result<OperandId, Error> {
        let (function, left, right) = match self {
            Self::Residual => (BinaryFunction::Add, x, y),
            Self::LateResidual => (BinaryFunction::Add, y, b.channel_shuffle(x, 0, 2)?),
            Self::Bias => (BinaryFunction::Add, y, weights(b, TensorType::f32([19]))),
            Self::Doubled => (BinaryFunction::Add, y, y),
            Self::Subtracted => (BinaryFunction::Sub, y, x),
            Self::Clamp(clamp) => return b.unary(UnaryFunction::Clamp(clamp), y, None),
            Self::Leaky => return b.unary(UnaryFunction::LeakyRelu(0.2), y, None),
            Self::Prelu(shape) => (BinaryFunction::Prelu, y, weights(b, TensorType::f32(shape))),
            Self::AtLeast(bound) => (BinaryFunction::Maximum, constant(b, bound)?, y),
            Self::AtMost(bound) => (BinaryFunction::Minimum, y, constant(b, bound)?),
        };
        b.binary(function, left, right, Activation::None, None)
    }
}

#[test]
fn a_layer_does_what_follows_it_only_where_that_keeps_the_result() {
    use Activation::{Relu, Relu1, Relu6};
    use Step::*;
    let cases: [(&[Step], usize); 16] = [
        (&[Residual, Prelu(&[1, 1, 19]), Clamp(Relu1)], 1),
        (&[Leaky, AtLeast(-0.4)], 1),
        (&[Leaky, Residual], 2),
        (&[Leaky, Prelu(&[1])], 2),
        (&[Clamp(Relu1), Leaky], 2),
        (&[Prelu(&[7, 1])], 2),
        (&[Residual, Clamp(Relu)], 1),
        (&[Bias, Residual, AtLeast(-0.4)], 1),
        (&[Clamp(Relu6), Clamp(Relu1), AtMost(0.5)], 1),
        (&[AtMost(-1.0), AtLeast(2.0)], 1),
        (&[LateResidual], 2),
        (&[Clamp(Relu6), Residual], 2),
        (&[Bias, Bias], 2),
        (&[Residual, Residual], 2),
        (&[Doubled], 2),
        (&[Subtracted, Bias], 2),
    ];
    for (index, layer) in layers().into_iter().enumerate() {
        for (steps, expected) in cases {
            let build: Build = &|b, x| {
                let mut results = vec![layer(b, x)?];
                for step in steps {
                    results.push(step.after(b, x, results[results.len() - 1])?);
                }
                Ok(results)
            };
            assert_eq!(kernels(&IMAGE, build, 1e-4), expected, "{steps:?} after layer {index}");
        }
    }
}

#[test]
fn a_transposed_layer_adds_to_every_position_within_its_stride() {
    let build: Build = &|b, x| {
        let filter = weights(b, TensorType::f32([5, 3, 1, 19]));
        let options = Conv2dOptions::default().stride(2, 2).padding(Padding::Same);
        let y = b.transpose_conv_2d(x, filter, None, [10, 14], options, None)?;
        let term = weights(b, TensorType::f32([2, 10, 14, 5]));
        Ok(vec![y, b.add(y, term, None)?])
    };
    assert_eq!(kernels(&IMAGE, build, 1e-4), 1);
}

#[test]
fn a_depthwise_layer_feeds_a_pointwise_one_unless_it_has_an_addition_to_do() {
    for (between, expected) in [(Step::Leaky, 1), (Step::Bias, 1), (Step::Residual, 2)] {
        let build: Build = &|b, x| {
            let depthwise = layers()[1](b, x)?;
            let fed = between.after(b, x, depthwise)?;
            let filter = weights(b, TensorType::f32([19, 1, 1, 19]));
            let pointwise = b.conv_2d(fed, filter, None, Conv2dOptions::default(), None)?;
            let sum = Step::Residual.after(b, x, pointwise)?;
            Ok(vec![depthwise, fed, pointwise, sum, Step::Prelu(&[19]).after(b, x, sum)?])
        };
        assert_eq!(kernels(&[2, 41, 30, 19], build, 1e-4), expected, "{between:?}");
    }
}

#[test]
fn slopes_after_computed_weights_have_a_kernel_of_their_own() {
    let build: Build = &|b, x| {
        let products = b.fully_connected(x, x, None, Activation::None, None)?;
        let sum = Step::Residual.after(b, x, products)?;
        Ok(vec![products, sum, Step::Leaky.after(b, x, sum)?])
    };
    assert_eq!(kernels(&[19, 19], build, 1e-4), 2);
}

/// Some functions of `x`, of constants of any shape and of each other.
fn random_functions(
    b: &mut ModelBuilder,
    (x, shape): (OperandId, &[usize]),
    rng: &mut Rng,
) -> Result<Vec<OperandId>, Error> {
    use BinaryFunction::*;
    use Relation::*;
    let mut values = vec![x];
    for _ in 0..rng.usize(2..25) {
        let last = values[values.len() - 1];
        let [first, second] = [(); 2].map(|()| match rng.u8(..3) {
            0 => {
                let own =
                    Vec::from_iter(shape.iter().map(|&size| if rng.bool() { size } else { 1 }));
                weights(b, TensorType::f32(own))
            }
            _ => values[rng.usize(values.len().saturating_sub(4)..values.len())],
        });
        values.push(match rng.u8(..4) {
            0 => {
                let functions = [UnaryFunction::Logistic, UnaryFunction::Tanh, UnaryFunction::Neg];
                b.unary(rng.choice(functions).unwrap(), last, None)?
            }
            1 => {
                let relations = [Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual];
                let condition = b.compare(rng.choice(relations).unwrap(), last, first)?;
                b.select(condition, second, last)?
            }
            _ => {
                let activation = if rng.bool() { Activation::None } else { Activation::Relu1 };
                let function = rng.choice([Add, Sub, Mul, Maximum, Minimum, Prelu]).unwrap();
                b.binary(function, first, last, activation, None)?
            }
        });
    }
    Ok(values.split_off(1))
}

#[test]
fn functions_of_each_float_give_the_same_bits_together_as_apart() {
    let shapes: [&[usize]; 4] = [&[3], &[7, 103], &[5, 41, 103], &[9, 2, 1100]];
    for (seed, shape) in shapes.into_iter().cycle().take(40).enumerate() {
        let build: Build =
            &|b, x| random_functions(b, (x, shape), &mut Rng::with_seed(seed as u64));
        kernels(shape, build, 0.0);
    }
}

#[test]
fn a_selection_has_one_kernel_with_its_comparison_and_its_options() {
    use Relation::*;
    for relation in [Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual] {
        let build: Build = &|b, x| {
            let (whole, zero) = (b.unary(UnaryFunction::Round, x, None)?, constant(b, 0.0)?);
            let condition = b.compare(relation, whole, zero)?;
            let curve = b.unary(UnaryFunction::Exp, x, None)?;
            Ok(vec![whole, condition, curve, b.select(condition, x, curve)?])
        };
        assert_eq!(kernels(&IMAGE, build, 0.0), 1, "{relation:?}");
    }
}

#[test]
fn a_function_writes_over_a_large_input_that_nothing_reads_later() {
    const SHAPE: [usize; 2] = [2, 20_000];
    for (is_read_later, tensors) in [(false, 2), (true, 3)] {
        let build: Build = &|b, x| {
            let moved = b.transpose(x, &[1, 0])?;
            let curve = b.unary(UnaryFunction::Logistic, moved, None)?;
            let swish = b.binary(BinaryFunction::Mul, moved, curve, Activation::None, None)?;
            let last_read = [x, if is_read_later { moved } else { swish }, swish];
            let corners = last_read.map(|id| b.slice(id, &[AxisSlice::new(0, 2); 2]).unwrap());
            Ok(vec![moved, curve, swish, b.concat(&corners, 0, None)?])
        };
        kernels(&SHAPE, build, 0.0);
        let plan = plan_for(&model(&SHAPE, build, false), Device::Cpu);
        let report: serde_json::Value = plan.to_json().to_string().parse().unwrap();
        assert_eq!(report["arena_bytes"].as_u64().unwrap() / 160_000, tensors);
    }
}

#[test]
fn a_function_spares_an_input_that_is_a_result_or_shares_its_memory() {
    // Each makes the function's input and a result of the model from one tensor.
    type Uses = fn(&mut ModelBuilder, OperandId) -> Result<[OperandId; 2], Error>;
    let uses: [Uses; 3] = [
        |_, moved| Ok([moved, moved]),
        |b, moved| Ok([moved, b.reshape(moved, &[40_000])?]),
        |b, moved| Ok([b.reshape(moved, &[40_000])?, moved]),
    ];
    for (index, uses) in uses.into_iter().enumerate() {
        let kept = |with_function: bool| {
            let mut b = ModelBuilder::new();
            let x = b.input("x", TensorType::f32([2, 20_000])).unwrap();
            let moved = b.transpose(x, &[1, 0]).unwrap();
            let [input, result] = uses(&mut b, moved).unwrap();
            let curve = with_function.then(|| b.unary(UnaryFunction::Tanh, input, None).unwrap());
            run(&b.finish([result].into_iter().chain(curve)).unwrap(), 1).0
        };
        assert!(kept(true) == kept(false), "case {index}");
    }
}

#[test]
fn a_product_reads_its_right_matrices_without_a_transpose() {
    let build: Build = &|b, x| {
        let left = weights(b, TensorType::f32([2, 5, 3, 7]));
        let swapped = b.transpose(x, &[0, 1, 3, 2])?;
        Ok(vec![swapped, b.batch_matmul(left, swapped, [false, true], None)?])
    };
    assert_eq!(kernels(&IMAGE, build, 0.0), 1);
}
