//! Each recipe for float arithmetic: its nodes, and that they agree with the CPU.

use fastrand::Rng;
use hexbridge::{
    Activation, BinaryFunction, Conv2dOptions, Device, Error, Interpolation, LrnOptions, Model,
    ModelBuilder, OperandId, Options, Padding, Plan, PoolKind, PoolOptions, Reduction, Sampling,
    SoftmaxOptions, Target, TensorType, UnaryFunction,
};

use crate::support::models::{listing, model_of, steps_apart, steps_apart_for, weights};

type Build = fn(&mut ModelBuilder, OperandId) -> Result<OperandId, Error>;

/// NNAPI's absolute tolerance.
const TOLERANCE: f64 = 1e-5;

fn floats(b: &mut ModelBuilder, shape: &[usize]) -> OperandId {
    weights(b, TensorType::f32(shape))
}

fn conv(
    b: &mut ModelBuilder,
    x: OperandId,
    filter: [usize; 4],
    options: Conv2dOptions,
) -> Result<OperandId, Error> {
    let (filter, bias) = (floats(b, &filter), floats(b, &filter[..1]));
    b.conv_2d(x, filter, bias, options, None)
}

fn with_constant(
    b: &mut ModelBuilder,
    function: BinaryFunction,
    x: OperandId,
    shape: &[usize],
) -> Result<OperandId, Error> {
    let other = floats(b, shape);
    b.binary(function, x, other, Activation::None, None)
}

fn model(shape: &[usize], build: Build) -> Model {
    model_of(TensorType::f32(shape), |b, x| build(b, x).unwrap())
}

#[test]
fn each_recipe_has_its_nodes_and_agrees_with_the_cpu() {
    const UNEVEN: Padding = Padding::Explicit([[2, 0], [0, 1]]);
    let recipes: [(&str, Build); 19] = [
        ("convolution", |b, x| {
            conv(
                b,
                x,
                [3, 3, 3, 4],
                Conv2dOptions::default().padding(Padding::Same).activation(Activation::Relu6),
            )
        }),
        ("groups", |b, x| conv(b, x, [6, 3, 3, 2], Conv2dOptions::default().padding(UNEVEN))),
        ("groups of one channel", |b, x| conv(b, x, [8, 3, 3, 1], Conv2dOptions::default())),
        ("dilation with a stride", |b, x| {
            conv(b, x, [2, 2, 2, 4], Conv2dOptions::default().dilation(2, 3).stride(2, 1))
        }),
        ("transposed convolution", |b, x| {
            let filter = floats(b, &[2, 3, 3, 4]);
            b.transpose_conv_2d(
                x,
                filter,
                None,
                [10, 12],
                Conv2dOptions::default().stride(2, 2).padding(Padding::Same),
                None,
            )
        }),
        ("computed weights", |b, x| {
            let rows = b.reshape(x, &[30, 4])?;
            b.fully_connected(x, rows, None, Activation::None, None)
        }),
        ("average with uneven padding", |b, x| {
            b.pool(x, PoolOptions::new(PoolKind::Average, 3, 3).padding(UNEVEN), None)
        }),
        ("maximum with uneven padding", |b, x| {
            b.pool(x, PoolOptions::new(PoolKind::Max, 3, 3).padding(UNEVEN), None)
        }),
        ("half-pixel resize", |b, x| {
            b.resize(x, [5, 9], Interpolation::Bilinear, Sampling::HalfPixel)
        }),
        ("minimum of two axes", |b, x| b.reduce(Reduction::Min, x, &[1, 3], true, None)),
        ("softmax along the height", |b, x| {
            b.softmax(x, SoftmaxOptions::default().axis(1).beta(2.0), None)
        }),
        ("LRN along the width", |b, x| b.lrn(x, LrnOptions::new(9, 1.0, 0.5, 0.75).axis(2), None)),
        ("L2 normalization", |b, x| b.l2_normalize(x, 3, None)),
        ("hard swish", |b, x| b.unary(UnaryFunction::HardSwish, x, None)),
        ("GELU by its tangent", |b, x| b.unary(UnaryFunction::GeluTanh, x, None)),
        ("ceiling", |b, x| b.unary(UnaryFunction::Ceil, x, None)),
        ("PReLU with a slope per position", |b, x| {
            with_constant(b, BinaryFunction::Prelu, x, &[6, 4])
        }),
        ("division by a constant", |b, x| {
            let divisor = b.constant("", TensorType::f32([4]), &[3.0_f32, -0.7, 10.0, 1.0])?;
            b.binary(BinaryFunction::Div, x, divisor, Activation::None, None)
        }),
        ("subtraction from a scalar", |b, x| {
            let scalar = floats(b, &[1]);
            b.binary(BinaryFunction::Sub, scalar, x, Activation::None, None)
        }),
    ];
    let mut listings = String::new();
    for (name, build) in recipes {
        let model = model(&[1, 5, 6, 4], build);
        listings += &format!("# {name}\n{}\n", listing(&model));
        assert!(steps_apart(&model) < TOLERANCE, "{name}");
    }
    insta::assert_snapshot!(listings);
}

fn random_layer(rng: &mut Rng, b: &mut ModelBuilder, x: OperandId) -> Result<OperandId, Error> {
    let &[_, height, width, depth] = b.ty(x)?.shape() else { unreachable!() };
    let mut pair = |most: usize| [rng.usize(1..=most), rng.usize(1..=most)];
    let ([rows, columns], stride, dilation, size) = (pair(4), pair(3), pair(2), pair(12));
    let explicit =
        Padding::Explicit([rows, columns].map(|taps| [rng.usize(..taps), rng.usize(..taps)]));
    let padding = *rng.choice(&[Padding::Same, Padding::Valid, explicit]).unwrap();
    let options = Conv2dOptions::default().stride(stride[0], stride[1]).padding(padding);
    let (dilated, outputs, axis) =
        (options.dilation(dilation[0], dilation[1]), rng.usize(1..4), rng.usize(..4));
    let is_computed = rng.u8(..4) == 0;
    let mut filter = |shape: [usize; 4]| {
        if is_computed { b.input("filter", TensorType::f32(shape)) } else { Ok(floats(b, &shape)) }
    };
    match rng.u8(..9) {
        0 => {
            let groups = (1..=rng.usize(1..5)).rfind(|&n| depth.is_multiple_of(n)).unwrap();
            let filter = filter([groups * outputs, rows, columns, depth / groups])?;
            b.conv_2d(x, filter, None, dilated, None)
        }
        1 => {
            let filter = filter([1, rows, columns, depth * outputs])?;
            b.depthwise_conv_2d(x, filter, None, dilated, None)
        }
        2 => {
            let filter = filter([outputs, rows, columns, depth])?;
            b.transpose_conv_2d(
                x,
                filter,
                None,
                [height * stride[0], width * stride[1]],
                options.padding(Padding::Same),
                None,
            )
        }
        3 => {
            let kind = *rng.choice(&[PoolKind::Average, PoolKind::L2, PoolKind::Max]).unwrap();
            b.pool(
                x,
                PoolOptions::new(kind, rows, columns).stride(stride[0], stride[1]).padding(padding),
                None,
            )
        }
        4 => {
            let sampling = *rng
                .choice(&[Sampling::Asymmetric, Sampling::AlignCorners, Sampling::HalfPixel])
                .unwrap();
            b.resize(
                x,
                size,
                if rng.bool() { Interpolation::Bilinear } else { Interpolation::Nearest },
                sampling,
            )
        }
        5 => {
            let reduction = *rng
                .choice(&[Reduction::Max, Reduction::Mean, Reduction::Min, Reduction::Sum])
                .unwrap();
            b.reduce(
                reduction,
                x,
                &(0..4).filter(|&other| other == axis || rng.u8(..4) == 0).collect::<Vec<_>>(),
                true,
                None,
            )
        }
        6 => b.lrn(x, LrnOptions::new(rows, 1.0, 0.3, 0.6).axis(axis), None),
        7 if rng.bool() => b.softmax(x, SoftmaxOptions::default().axis(axis), None),
        _ => b.l2_normalize(x, axis, None),
    }
}

#[test]
fn random_layers_are_on_the_dsp_and_agree_with_the_cpu() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let shape = [rng.usize(1..3), rng.usize(7..11), rng.usize(7..11), rng.usize(1..7)];
        let model = model_of(TensorType::f32(shape), |b, x| random_layer(rng, b, x).unwrap());
        let nodes = listing(&model);
        assert!(steps_apart(&model) < 2.0 * TOLERANCE, "seed {seed}\n{nodes}");
    }
}

#[test]
fn five_axes_broadcast_if_they_merge_into_four() {
    let model = model(&[2, 3, 2, 1, 4], |b, x| with_constant(b, BinaryFunction::Mul, x, &[5, 4]));
    assert!(listing(&model).contains("Mul_f"));
    assert_eq!(steps_apart(&model), 0.0);
}

fn reason(model: &Model, target: &Target) -> Option<String> {
    let plan = Plan::new(model, target, &Options::default().device(Device::Hexagon)).unwrap();
    plan.operations()[0].reason().map(str::to_owned)
}

#[test]
fn long_sums_and_large_resizes_are_declined_only_by_a_strict_target() {
    let sum: Build = |b, x| b.lrn(x, LrnOptions::new(1000, 1.0, 1.0, 0.5).axis(2), None);
    let resize: Build = |b, x| b.resize(x, [1, 7], Interpolation::Bilinear, Sampling::Asymmetric);
    for (build, most) in [(sum, 256), (resize, 333)] {
        let [within, beyond] = [most, most + 1].map(|width| model(&[1, 1, width, 1], build));
        assert_eq!(reason(&within, &Target::default().strict()), None);
        assert_eq!(reason(&beyond, &Target::default()), None);
        assert!(
            reason(&beyond, &Target::default().strict())
                .unwrap()
                .contains(&format!("up to {most}"))
        );
    }
}

#[test]
fn a_strict_target_takes_large_windows_one_side_at_a_time() {
    let builds: [Build; 3] = [
        |b, x| b.reduce(Reduction::Mean, x, &[1, 2], true, None),
        |b, x| {
            b.pool(
                x,
                PoolOptions::new(PoolKind::Average, 20, 18)
                    .padding(Padding::Explicit([[3, 0], [1, 5]])),
                None,
            )
        },
        |b, x| {
            b.pool(
                x,
                PoolOptions::new(PoolKind::L2, 19, 20).stride(2, 3).padding(Padding::Same),
                None,
            )
        },
    ];
    for model in builds.map(|build| model(&[2, 21, 22, 2], build)) {
        assert_eq!(reason(&model, &Target::default().strict()), None);
        for target in [Target::default(), Target::default().strict()] {
            assert!(steps_apart_for(&model, &target) < 1e-6);
        }
    }
}

#[test]
fn what_has_no_recipe_says_why() {
    let cases: [(Build, &str); 4] = [
        (|b, x| b.binary(BinaryFunction::Div, x, x, Activation::None, None), "divisor is computed"),
        (|b, x| b.unary(UnaryFunction::Exp, x, None), "no float node"),
        (|b, x| b.lrn(x, LrnOptions::new(1, 1.0, -0.1, 0.5), None), "rule F3"),
        (|b, x| with_constant(b, BinaryFunction::Add, x, &[1, 2, 1, 2, 1]), "need 5 axes"),
    ];
    for (build, expected) in cases {
        let reason = reason(&model(&[2, 1, 2, 1, 2], build), &Target::default()).unwrap();
        assert!(reason.contains(expected), "{reason}");
    }
}

fn on_dsp(build: Build, values: &[f32]) -> Vec<f32> {
    let model = model(&[values.len()], build);
    assert!(!listing(&model).is_empty());
    let input = hexbridge::TensorView::new(model.inputs()[0].ty().shape(), values);
    let outputs =
        crate::support::models::session_on(&model, Device::Hexagon).run(&[input]).unwrap();
    outputs[0].as_slice().unwrap().to_vec()
}

fn divided(
    b: &mut ModelBuilder,
    x: OperandId,
    divisor: f32,
) -> Result<OperandId, hexbridge::Error> {
    let divisor = b.constant("", TensorType::f32([1]), &[divisor])?;
    b.binary(BinaryFunction::Div, x, divisor, Activation::None, None)
}

#[test]
fn a_quotient_is_that_of_a_true_division() {
    let mut rng = Rng::with_seed(1);
    let mut values: Vec<f32> = (-1000..1000).map(|factor| 41.0 * factor as f32).collect();
    values.extend((0..2000).map(|_| rng.f32() * 1e4).chain([f32::INFINITY, f32::NEG_INFINITY]));
    let cases: [(Build, f32); 2] =
        [(|b, x| divided(b, x, 41.0), 41.0), (|b, x| divided(b, x, -0.1), -0.1)];
    for (build, divisor) in cases {
        assert_eq!(on_dsp(build, &values), values.iter().map(|x| x / divisor).collect::<Vec<_>>());
    }
}

#[test]
fn a_clamp_keeps_nan_and_clamps_infinities() {
    let cases: [(Build, [f32; 3]); 2] = [
        (
            |b, x| b.unary(UnaryFunction::Clamp(Activation::Relu), x, None),
            [0.0, 2.0, f32::INFINITY],
        ),
        (|b, x| b.binary(BinaryFunction::Add, x, x, Activation::Relu6, None), [0.0, 4.0, 6.0]),
    ];
    for (build, expected) in cases {
        let found = on_dsp(build, &[f32::NAN, f32::NEG_INFINITY, 2.0, f32::INFINITY]);
        assert!(found[0].is_nan());
        assert_eq!(found[1..], expected);
    }
}

#[test]
fn a_long_mean_is_summed_in_pieces_and_a_long_product_states_its_limit() {
    let mean = on_dsp(|b, x| b.reduce(Reduction::Mean, x, &[0], true, None), &vec![0.1; 66_000]);
    assert!((mean[0] / 0.1 - 1.0).abs() < 1e-5, "{mean:?}");
    let product = model(&[1, 66_000], |b, x| {
        let ones = b.constant("", TensorType::f32([1, 66_000]), &vec![1.0_f32; 66_000])?;
        b.fully_connected(x, ones, None, Activation::None, None)
    });
    let plan = Plan::new(&product, &Target::default(), &Options::default().device(Device::Hexagon))
        .unwrap();
    let (tenths, runtime) = (vec![0.1_f32; 66_000], hexbridge::Runtime::simulator());
    let input = hexbridge::TensorView::new(&[1, 66_000], &tenths);
    let sum = plan.compile(&runtime).unwrap().session().run(&[input]).unwrap()[0].values()[0];
    let steps = (sum / 6600.0 - 1.0).abs() / 1e-4;
    assert!((1.0..=plan.operations()[0].max_error().into()).contains(&steps), "{steps}");
}
