//! The nodes of each recipe for 8-bit operations other than products, and why some are declined.

use hexbridge::{
    Activation, BinaryFunction, DataType, Device, Extreme, Interpolation, LrnOptions, Model,
    ModelBuilder, OperandId, Options, Padding, Plan, PoolKind, PoolOptions, Quantization,
    ReasonKind, Reduction, Sampling, SoftmaxOptions, Target, Tensor, TensorType, UnaryFunction,
};

use crate::support::models::{listing, model_of, plan_for, q, session_on, steps_apart, weights};

const IMAGE: [usize; 4] = [1, 6, 7, 32];

fn codes(shape: &[usize]) -> TensorType {
    TensorType::u8(shape, q(0.05, 120))
}

fn assert_recipes(name: &str, recipes: &[(&str, Model)]) {
    let mut listings = String::new();
    for (about, model) in recipes {
        listings += &format!("# {about}\n{}\n", listing(model));
        assert!(steps_apart(model) <= 1.0, "{about}");
    }
    insta::assert_snapshot!(name, listings);
}

/// With a second input.
fn binary(
    function: BinaryFunction,
    shapes: [&[usize]; 2],
    activation: Activation,
    output: Quantization,
) -> Model {
    let mut b = ModelBuilder::new();
    let x = b.input("x", codes(shapes[0])).unwrap();
    let y = b.input("y", TensorType::u8(shapes[1], q(1.0 / 255.0, 0))).unwrap();
    let result = b.binary(function, x, y, activation, output).unwrap();
    b.finish([result]).unwrap()
}

fn with_constant(function: BinaryFunction, constant: TensorType, output: Quantization) -> Model {
    model_of(codes(&IMAGE), |b, x| {
        let y = weights(b, constant);
        b.binary(function, x, y, Activation::None, output).unwrap()
    })
}

#[test]
fn sums_and_extremes() {
    use BinaryFunction::{Add, Maximum, Minimum, SquaredDifference, Sub};
    let (none, crossed): (_, [&[usize]; 2]) = (Activation::None, [&[5, 1], &[1, 9]]);
    assert_recipes(
        "sums_and_extremes",
        &[
            ("add", binary(Add, [&IMAGE; 2], none, q(0.06, 100))),
            (
                "add with bounds inside the range",
                binary(Add, [&IMAGE; 2], Activation::Relu6, q(0.06, 100)),
            ),
            ("add that broadcasts both sides", binary(Add, crossed, none, q(0.06, 100))),
            ("add to a far finer scale", binary(Add, [&IMAGE; 2], none, q(0.0004, 100))),
            ("subtract", binary(Sub, [&IMAGE, &[32]], none, q(0.06, 100))),
            (
                "subtract whose offset overflows",
                with_constant(Sub, TensorType::u8([32], q(0.05, 255)), q(0.2, 250)),
            ),
            ("maximum with one element", binary(Maximum, [&IMAGE, &[1]], none, q(0.05, 120))),
            ("minimum that broadcasts both sides", binary(Minimum, crossed, none, q(0.05, 120))),
            ("squared difference", binary(SquaredDifference, [&IMAGE; 2], none, q(0.4, 0))),
        ],
    );
}

#[test]
fn products_and_quotients() {
    use BinaryFunction::{Div, Mul, Prelu};
    let (none, slopes) = (Activation::None, TensorType::u8([32], q(0.002, 60)));
    assert_recipes(
        "products_and_quotients",
        &[
            ("gate", binary(Mul, [&IMAGE, &[32]], none, q(0.05, 120))),
            ("product that can saturate", binary(Mul, [&IMAGE; 2], none, q(0.01, 120))),
            ("constant factor", with_constant(Mul, codes(&[1]), q(0.1, 120))),
            ("constant divisor", with_constant(Div, codes(&[1]), q(0.1, 120))),
            ("computed divisor", binary(Div, [&IMAGE, &[7, 1]], none, q(0.1, 120))),
            ("constant slopes", with_constant(Prelu, slopes.clone(), q(0.04, 60))),
            ("constant slopes, to a fine scale", with_constant(Prelu, slopes, q(0.01, 60))),
            ("a slope for each element", binary(Prelu, [&IMAGE; 2], none, q(0.05, 120))),
        ],
    );
}

fn unary(function: UnaryFunction, output: Quantization) -> Model {
    model_of(codes(&IMAGE), |b, x| b.unary(function, x, output).unwrap())
}

#[test]
fn functions() {
    use UnaryFunction::{Abs, Clamp, Gelu, HardSwish, LeakyRelu, Logistic, Neg, Tanh};
    assert_recipes(
        "functions",
        &[
            ("relu", unary(Clamp(Activation::Relu), q(0.03, 0))),
            ("relu inside the range", unary(Clamp(Activation::Relu), q(0.05, 120))),
            ("logistic", unary(Logistic, q(1.0 / 256.0, 0))),
            ("logistic to a fine scale", unary(Logistic, q(0.001, 0))),
            ("tanh", unary(Tanh, q(1.0 / 128.0, 128))),
            ("negation", unary(Neg, q(0.05, 135))),
            ("absolute value", unary(Abs, q(0.027, 0))),
            ("leaky relu", unary(LeakyRelu(0.2), q(0.032, 38))),
            ("hard swish", unary(HardSwish, q(0.04, 10))),
            ("gelu", unary(Gelu, q(0.03, 6))),
        ],
    );
}

#[test]
fn conversions() {
    let cast = |from: TensorType, to| model_of(from, |b, x| b.cast(x, to).unwrap());
    let quantize = |from, to| model_of(from, |b, x| b.quantize(x, DataType::I8, to).unwrap());
    assert_recipes(
        "conversions",
        &[
            ("only the sign changes", quantize(codes(&[9]), q(0.05, -8))),
            ("requantize", quantize(codes(&[9]), q(0.02, 3))),
            ("quantize floats far outside the range", quantize(TensorType::f32([9]), q(1e-6, 3))),
            ("dequantize", model_of(codes(&[9]), |b, x| b.dequantize(x).unwrap())),
            ("uint8 to int32", cast(codes(&[9]), DataType::I32)),
            ("int8 to int64", cast(TensorType::i8([9], q(0.1, 3)), DataType::I64)),
            ("int32 to uint8", cast(TensorType::new(DataType::I32, [9]), DataType::U8)),
        ],
    );
}

fn pool(options: PoolOptions) -> Model {
    model_of(codes(&[1, 13, 13, 8]), |b, x| b.pool(x, options, None).unwrap())
}

#[test]
fn pools_and_reductions() {
    let window = |kind, size| PoolOptions::new(kind, size, size);
    let reduce = |reduction, shape: &[usize], axes: &[usize], scale| {
        model_of(codes(shape), |b, x| b.reduce(reduction, x, axes, true, q(scale, 120)).unwrap())
    };
    let lopsided = Padding::Explicit([[1, 0], [0, 1]]);
    assert_recipes(
        "pools_and_reductions",
        &[
            ("max pool", pool(window(PoolKind::Max, 3).padding(Padding::Same))),
            ("wide max pool", pool(window(PoolKind::Max, 13).padding(Padding::Same))),
            ("global average of part of a slice", pool(window(PoolKind::Average, 13))),
            (
                "average with lopsided padding",
                pool(window(PoolKind::Average, 3).stride(2, 2).padding(lopsided)),
            ),
            ("L2 pool that leaves rows over", pool(window(PoolKind::L2, 5).stride(5, 5))),
            ("mean of images", reduce(Reduction::Mean, &[2, 5, 5, 32], &[1, 2], 0.04)),
            (
                "mean of images, to a fine scale",
                reduce(Reduction::Mean, &[2, 5, 5, 32], &[1, 2], 0.01),
            ),
            ("sum over axes apart", reduce(Reduction::Sum, &[2, 3, 4, 5], &[1, 3], 0.03)),
            ("maximum of images", reduce(Reduction::Max, &IMAGE, &[1, 2], 0.05)),
            ("minimum of five axes", reduce(Reduction::Min, &[2, 3, 2, 3, 4], &[0, 1, 4], 0.05)),
            (
                "arg max",
                model_of(codes(&[10, 21]), |b, x| {
                    b.arg(Extreme::Max, x, 1, DataType::I64).unwrap()
                }),
            ),
        ],
    );
}

fn l2_normalize() -> Model {
    model_of(codes(&[3, 40]), |b, x| b.l2_normalize(x, 1, q(1.0 / 128.0, 128)).unwrap())
}

#[test]
fn normalizations() {
    let softmax = |shape: &[usize], options| {
        model_of(codes(shape), |b, x| b.softmax(x, options, q(1.0 / 256.0, 0)).unwrap())
    };
    let lrn = |b: &mut ModelBuilder, x: OperandId| {
        b.lrn(x, LrnOptions::new(2, 1.0, 0.01, 0.5), q(0.05, 120)).unwrap()
    };
    assert_recipes(
        "normalizations",
        &[
            ("softmax", softmax(&[2, 10], SoftmaxOptions::default())),
            ("softmax along another axis", softmax(&[2, 10, 3], SoftmaxOptions::default().axis(1))),
            ("softmax of long rows", softmax(&[1, 9000], SoftmaxOptions::default())),
            ("softmax with a huge beta", softmax(&[2, 10], SoftmaxOptions::default().beta(1e6))),
            ("L2 normalization", l2_normalize()),
            ("local response normalization", model_of(codes(&IMAGE), lrn)),
        ],
    );
}

fn resize(
    shape: [usize; 4],
    size: [usize; 2],
    interpolation: Interpolation,
    sampling: Sampling,
) -> Model {
    model_of(codes(&shape), |b, x| b.resize(x, size, interpolation, sampling).unwrap())
}

#[test]
fn resizes() {
    use Interpolation::{Bilinear, Nearest};
    use Sampling::{AlignCorners, Asymmetric, HalfPixel};
    assert_recipes(
        "resizes",
        &[
            ("bilinear", resize(IMAGE, [9, 20], Bilinear, AlignCorners)),
            (
                "bilinear on batches of two slices",
                resize([2, 3, 3, 40], [5, 5], Bilinear, Asymmetric),
            ),
            (
                "bilinear to one row of one channel",
                resize([1, 3, 3, 1], [1, 4], Bilinear, AlignCorners),
            ),
            ("half-pixel, twice the size", resize(IMAGE, [12, 14], Bilinear, HalfPixel)),
            ("half-pixel, another size", resize(IMAGE, [4, 21], Bilinear, HalfPixel)),
            ("nearest, twice the size", resize(IMAGE, [12, 14], Nearest, HalfPixel)),
            ("nearest, another size", resize(IMAGE, [1, 9], Nearest, AlignCorners)),
        ],
    );
}

#[test]
fn a_strict_target_gets_a_slower_recipe() {
    let strict = |model| {
        Plan::new(&model, &Target::default().strict(), &Options::default().device(Device::Hexagon))
            .unwrap()
    };
    assert!(
        strict(l2_normalize()).partitions()[0].graph().to_string().contains("L2Normalize_8_ref")
    );
}

#[test]
fn a_recipe_beyond_the_ceiling_gives_way_to_floats_or_to_the_cpu() {
    let fine_softmax = |rows| {
        model_of(codes(&[rows, 10]), |b, x| {
            b.softmax(x, SoftmaxOptions::default(), q(0.001, 0)).unwrap()
        })
    };
    assert!(listing(&fine_softmax(2)).contains("Softmax_f"));
    assert!(steps_apart(&fine_softmax(2)) <= 1.0);
    let large =
        Plan::new(&fine_softmax(10_000), &Target::default(), &Options::default().least_offload(0))
            .unwrap();
    assert_eq!(large.operations()[0].reason_kind(), Some(ReasonKind::SlowOnDsp));

    let cancelling = model_of(TensorType::u8([8], q(1000.0, 128)), |b, x| {
        let y = weights(b, TensorType::u8([8], q(707.0, 128)));
        b.add(x, y, q(0.001, 128)).unwrap()
    });
    let plan = plan_for(&cancelling, Device::Hexagon);
    assert_eq!(plan.operations()[0].reason_kind(), Some(ReasonKind::Accuracy));
}

#[test]
fn a_mask_is_added_in_8_bits_and_within_a_step() {
    for function in [BinaryFunction::Add, BinaryFunction::Sub] {
        let model = model_of(codes(&[4, 64]), |b, x| {
            let mask: Vec<u8> = (0..64).map(|at| if at % 3 == 0 { 0 } else { 255 }).collect();
            let mask = b.constant("", TensorType::u8([64], q(1e6 / 255.0, 255)), &mask).unwrap();
            b.binary(function, x, mask, Activation::None, q(0.07, 100)).unwrap()
        });
        assert!(!listing(&model).contains("_f("));
        assert!(steps_apart(&model) <= 1.0);
    }
}

#[test]
fn what_has_no_recipe_says_why() {
    let huge_padding =
        PoolOptions::new(PoolKind::Average, 3, 3).padding(Padding::Explicit([[2; 2]; 2]));
    for (model, reason) in [
        (pool(huge_padding), "more than half its window"),
        (
            resize([1, 67, 67, 1], [101, 101], Interpolation::Bilinear, Sampling::HalfPixel),
            "too odd a ratio",
        ),
        (
            model_of(TensorType::f32([3]), |b, x| b.cast(x, DataType::I32).unwrap()),
            "turns NaN into",
        ),
    ] {
        let plan = plan_for(&model, Device::Hexagon);
        assert!(plan.operations()[0].reason().unwrap().contains(reason), "{reason}");
    }
}

/// Prepare would drop a plain requantization here, since it repeats the range of its source.
#[test]
fn a_factor_after_a_wide_multiply_is_applied() {
    let model = model_of(codes(&IMAGE), |b, x| {
        let square = b.binary(BinaryFunction::Mul, x, x, Activation::None, q(0.02, 0)).unwrap();
        let half = b.constant("", TensorType::u8([1], q(0.5, 0)), &[1_u8]).unwrap();
        b.binary(BinaryFunction::Mul, square, half, Activation::None, q(0.02, 0)).unwrap()
    });
    assert!(listing(&model).contains("Requantize_32to8"));
    assert!(steps_apart(&model) <= 1.0);
}

#[test]
fn a_product_does_not_depend_on_earlier_runs() {
    let ty = TensorType::u8([1, 4, 4, 32], q(0.05, 128));
    let products: [fn(&mut ModelBuilder, OperandId) -> _; 3] = [
        |b, x| b.binary(BinaryFunction::Mul, x, x, Activation::None, q(0.2, 0)),
        |b, x| b.unary(UnaryFunction::Square, x, q(0.2, 0)),
        |b, x| b.unary(UnaryFunction::HardSwish, x, q(0.05, 10)),
    ];
    let [mild, extreme] = [40, 256].map(|spread| {
        let codes: Vec<_> = (0..512).map(|at| (128 - spread / 2 + at % spread) as u8).collect();
        Tensor::new(ty.clone(), &codes).unwrap()
    });
    for product in products {
        let mut session =
            session_on(&model_of(ty.clone(), |b, x| product(b, x).unwrap()), Device::Hexagon);
        let [first, _, again] =
            [&mild, &extreme, &mild].map(|input| session.run(&[input.view()]).unwrap());
        assert_eq!(first, again);
    }
}
