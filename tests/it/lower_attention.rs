//! Products of computed tensors, alone and in a transformer.

use hexbridge::{
    Activation, BinaryFunction, Chip, Conv2dOptions, Device, Model, ModelBuilder, OperandId,
    Options, Plan, Reduction, SoftmaxOptions, Target, TensorType, UnaryFunction,
};

use crate::support::models::*;

const TOKENS: usize = 197;
const HEADS: usize = 3;
const WIDTH: usize = 96;

fn binary(
    b: &mut ModelBuilder,
    function: BinaryFunction,
    [x, y]: [OperandId; 2],
    (scale, zero): (f32, i32),
) -> OperandId {
    b.binary(function, x, y, Activation::None, q(scale, zero)).unwrap()
}

/// As converters write it, with their scale for epsilon.
fn layer_norm(b: &mut ModelBuilder, x: OperandId) -> OperandId {
    use BinaryFunction::{Add, Mul, SquaredDifference, Sub};
    let mean = b.reduce(Reduction::Mean, x, &[1], true, q(0.005, 0)).unwrap();
    let squares = binary(b, SquaredDifference, [x, mean], (0.06, -128));
    let variance = b.reduce(Reduction::Mean, squares, &[1], true, q(0.03, -128)).unwrap();
    let epsilon = b.constant("", TensorType::i8([], q(3.9e-9, -128)), &[127_i8]).unwrap();
    let variance = binary(b, Add, [variance, epsilon], (0.03, -128));
    let factor = b.unary(UnaryFunction::Rsqrt, variance, q(0.005, -128)).unwrap();
    let centred = binary(b, Sub, [x, mean], (0.03, 0));
    binary(b, Mul, [centred, factor], (0.02, 0))
}

fn dense(b: &mut ModelBuilder, x: OperandId, [out, depth]: [usize; 2]) -> OperandId {
    let matrix = weights(b, TensorType::i8([out, depth], q(0.001, 0)));
    b.fully_connected(x, matrix, None, Activation::None, q(0.03, 5)).unwrap()
}

fn transformer_block() -> Model {
    model_of(TensorType::i8([TOKENS, WIDTH], q(0.03, -3)), |b, x| {
        let normal = layer_norm(b, x);
        let [queries, keys, values] = [(); 3].map(|()| {
            let all = dense(b, normal, [WIDTH; 2]);
            let heads = b.reshape(all, &[TOKENS, HEADS, WIDTH / HEADS]).unwrap();
            b.transpose(heads, &[1, 0, 2]).unwrap()
        });
        let scores = b.batch_matmul(queries, keys, [false, true], q(0.2, -20)).unwrap();
        let shares = b.softmax(scores, SoftmaxOptions::default(), q(1.0 / 256.0, -128)).unwrap();
        let mixed = b.batch_matmul(shares, values, [false; 2], q(0.02, 0)).unwrap();
        let mixed = b.transpose(mixed, &[1, 0, 2]).unwrap();
        let attention = dense(b, mixed, [WIDTH; 2]);
        let x = b.add(x, attention, q(0.04, 0)).unwrap();
        let normal = layer_norm(b, x);
        let hidden = dense(b, normal, [2 * WIDTH, WIDTH]);
        let hidden = b.unary(UnaryFunction::Gelu, hidden, q(0.015, -116)).unwrap();
        let change = dense(b, hidden, [WIDTH, 2 * WIDTH]);
        b.add(x, change, q(0.05, 0)).unwrap()
    })
}

fn count(plan: &Plan, name: &str) -> usize {
    plan.partitions()[0].graph().iter().filter(|node| node.op_name() == name).count()
}

#[test]
fn a_transformer_block_is_one_partition_on_the_automatic_device() {
    let model = transformer_block();
    for &chip in Chip::ALL {
        let plan = Plan::new(&model, &Target::for_chip(chip), &Options::default()).unwrap();
        assert_eq!(plan.operations().iter().find_map(|operation| operation.reason()), None);
        assert_eq!((plan.partitions().len(), count(&plan, "DeconvBias_8x8to32")), (1, 2 * HEADS));
    }
    let comparison = compare(&model, &plan_for(&model, Device::Auto), 1).unwrap();
    assert!(comparison.first_fault().is_none(), "{comparison:?}");
}

/// Of two inputs.
fn product(shapes: [&[usize]; 2]) -> Model {
    let mut b = ModelBuilder::new();
    let [x, y] = shapes.map(|shape| b.input("", TensorType::i8(shape, q(0.02, -100))).unwrap());
    let result = b.batch_matmul(x, y, [false; 2], q(0.5, -128)).unwrap();
    b.finish([result]).unwrap()
}

#[test]
fn a_product_with_more_results_than_the_scratch_memory_holds_is_cut_by_rows() {
    let model = product([&[1100, 8], &[8, 2000]]);
    assert_eq!(count(&plan_for(&model, Device::Auto), "DeconvBias_8x8to32"), 2);
    assert!(steps_apart(&model) <= 1.0);
}

#[test]
fn too_many_matrices_stay_on_the_cpu() {
    let plan = plan_for(&product([&[5000, 2, 2], &[5000, 2, 2]]), Device::Hexagon);
    let reason = plan.operations()[0].reason().unwrap();
    assert_eq!(reason, "it takes 5000 products on the DSP, and the limit is 4096");
}

#[test]
fn convolutions_with_computed_weights_are_vector_code() {
    let dilated = Conv2dOptions::default().dilation(2, 2).stride(1, 2);
    for (depth, transposed, nodes) in [(16, false, 1), (4, false, 4), (16, true, 1)] {
        let mut b = ModelBuilder::new();
        let x = b.input("x", TensorType::u8([1, 40, 40, 16], q(0.1, 119))).unwrap();
        let filter = b.input("filter", TensorType::u8([8, 3, 3, depth], q(0.001, 30))).unwrap();
        let (options, output) = (Conv2dOptions::default().stride(2, 2), q(0.3, 100));
        let y = match transposed {
            true => b.transpose_conv_2d(x, filter, None, [81, 81], options, output),
            false => b.conv_2d(x, filter, None, dilated, output),
        };
        let model = b.finish([y.unwrap()]).unwrap();
        let plan = Plan::new(&model, &Target::default(), &Options::default().least_offload(0));
        assert_eq!(count(&plan.unwrap(), "DeconvBias_8x8to32"), nodes);
        assert!(steps_apart(&model) <= 1.0);
    }
}
