//! Every offer is right, whether or not the cost model would pick it at the size of a test.

use std::collections::BTreeSet;

use bytes::Bytes;
use fastrand::Rng;
use hexbridge_graph::{Chip, Op};
use hexbridge_kernels::AlignedBytes;

use super::*;
use crate::front::builder::{Conv2dOptions, ModelBuilder};
use crate::model::operation::{Interpolation, PadFill, Reduction, Sampling};
use crate::model::{
    Activation, BinaryFunction, Model, Operand, Padding, Quantization, Tensor, TensorType,
    UnaryFunction,
};
use crate::runtime::Runtime;
use crate::verify::{largest_tensor_gap, noise};
use crate::{cpu, samples};

/// Runs each offer of each primitive of `model` by itself, and holds it to the CPU. Returns the
/// nodes of each offer of the last primitive.
fn check_offers(model: &Model, chip: Chip, rng: &mut Rng) -> Vec<Vec<Op>> {
    let (body, runtime) = (&*model.0, Runtime::simulator_for(chip));
    let (target, mut context, mut nodes) = (runtime.target(), Context::new(body), Vec::new());
    for primitive in &body.primitives {
        let fragments = try_recipes(&body.operands, primitive, target, &mut context);
        let mut filled = body.operands.clone();
        for id in primitive.operation.inputs() {
            let Operand { ty, data, .. } = &mut filled.0[id.index()];
            let copy = |tensor: Tensor| AlignedBytes::copy_of(tensor.as_ref()).unwrap();
            data.get_or_insert_with(|| Bytes::from_owner(copy(noise(ty, rng).unwrap())));
        }
        let fragments = fragments.unwrap_or_default();
        nodes.clear();
        for fragment in &fragments {
            let gap = gap_to_cpu(&runtime, [&body.operands, &filled], primitive, fragment);
            assert!(
                gap <= fragment.max_error.into(),
                "{gap} steps off on {chip}:\n{}",
                fragment.graph
            );
            nodes.push(fragment.graph.iter().filter_map(|node| Some(node.as_op()?.op)).collect());
        }
        if !fragments.is_empty() {
            context.supply.offer(&body.operands, target, fragments);
        }
    }
    nodes
}

/// `filled` are the `operands` with data for the inputs.
fn gap_to_cpu(
    runtime: &Runtime,
    [operands, filled]: [&Operands; 2],
    primitive: &Primitive,
    fragment: &Fragment,
) -> f64 {
    let (results, edge) = (&primitive.outputs, |id: OperandId| Edge::of(&operands[id].ty.element));
    let converted = |id, bytes: &[u8]| {
        let mut converted = vec![0; bytes.len()];
        edge(id).convert(bytes, &mut converted);
        converted
    };
    let (graph, inputs) = assemble(operands, runtime.target(), [fragment].into_iter(), results);
    let given =
        Vec::from_iter(inputs.iter().map(|&id| converted(id, filled[id].data.as_ref().unwrap())));

    let given = Vec::from_iter(given.iter().map(Vec::as_slice));
    let found = runtime.prepare(&graph).unwrap().execute(&given).unwrap();
    let tensor =
        |id: OperandId, bytes: &[u8]| Tensor::from_bytes(operands[id].ty.clone(), bytes).unwrap();
    let expected = cpu::evaluate(filled, primitive).unwrap();
    let found = results.iter().zip(&found).map(|(&id, bytes)| tensor(id, &converted(id, bytes)));
    let expected = results.iter().zip(&expected).map(|(&id, bytes)| tensor(id, bytes));
    largest_tensor_gap(&Vec::from_iter(found), &Vec::from_iter(expected))
}

fn coding(step: f32) -> Quantization {
    Quantization::new(step, 7)
}

fn model_of(
    shape: &[usize],
    build: impl FnOnce(&mut ModelBuilder, OperandId) -> OperandId,
) -> Model {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::i8(shape, coding(0.05))).unwrap();
    let y = build(&mut b, x);
    b.finish([y]).unwrap()
}

/// With a scale for each channel. A `filter` with one output is depthwise.
fn convolve(
    b: &mut ModelBuilder,
    x: OperandId,
    filter: [usize; 4],
    options: Conv2dOptions,
) -> OperandId {
    let axis = if filter[0] == 1 { 3 } else { 0 };
    let terms = (filter.iter().product::<usize>() / filter[axis]) as f32;
    let scales =
        Vec::from_iter((0..filter[axis]).map(|at| 0.005 * (1 + at % 3) as f32 / terms.sqrt()));
    let ty = TensorType::new(DataType::I8, filter).per_channel(axis, &scales);
    let weights = b.constant_tensor("", noise(&ty, &mut Rng::with_seed(3)).unwrap()).unwrap();
    match axis {
        0 => b.conv_2d(x, weights, None, options, coding(0.05)),
        _ => b.depthwise_conv_2d(x, weights, None, options, coding(0.05)),
    }
    .unwrap()
}

#[test]
fn each_offer_for_a_convolution_is_right() {
    let (rng, mut kinds, mut count) = (&mut Rng::with_seed(18), BTreeSet::new(), 0);
    for round in 0..150 {
        let (depth, width) = (
            *rng.choice(&[1, 2, 3, 8, 16, 24, 40]).unwrap(),
            *rng.choice(&[1, 8, 12, 16, 32]).unwrap(),
        );
        let mut taps = [(); 2].map(|()| *rng.choice(&[1, 1, 2, 3, 5]).unwrap());
        taps[1] = taps[1].min(width);
        let (out, stride) = (*rng.choice(&[1, 2, 8, 16, 32, 48]).unwrap(), rng.usize(1..=2));
        let before = taps.map(|taps| [rng.usize(..taps), rng.usize(..taps)]);
        let padding = *rng
            .choice(&[Padding::Same, Padding::Same, Padding::Valid, Padding::Explicit(before)])
            .unwrap();
        let options = Conv2dOptions::default().stride(stride, stride).padding(padding);
        let model = model_of(&[rng.usize(1..=2), rng.usize(5..12), width, depth], |b, x| {
            convolve(b, x, [out, taps[0], taps[1], depth], options)
        });
        let offers = check_offers(&model, Chip::ALL[round % Chip::ALL.len()], rng);
        count += offers.len();
        kinds.extend(offers.into_iter().flatten());
    }
    assert!(count > 400 && kinds.contains(&Op::DepthToSpace_8), "{count} offers of {kinds:?}");
}

#[test]
fn each_offer_after_a_folded_layer_is_right() {
    type Reader = fn(&mut ModelBuilder, OperandId) -> OperandId;
    fn with_row(b: &mut ModelBuilder, function: BinaryFunction, x: OperandId) -> OperandId {
        let row = noise(&TensorType::i8([16], coding(0.004)), &mut Rng::with_seed(5)).unwrap();
        let row = b.constant_tensor("", row).unwrap();
        b.binary(function, x, row, Activation::None, coding(0.04)).unwrap()
    }
    let readers: [(Reader, Op); 7] = [
        (|b, x| with_row(b, BinaryFunction::Mul, x), Op::QuantizedBatchNorm_8x8p32to8),
        (|b, x| with_row(b, BinaryFunction::Prelu, x), Op::QuantizedPRelu_8),
        (|b, x| with_row(b, BinaryFunction::Maximum, x), Op::QuantizedSub_8p8to8),
        (|b, x| with_row(b, BinaryFunction::Minimum, x), Op::QuantizedSub_8p8to8),
        (|b, x| b.unary(UnaryFunction::HardSwish, x, coding(0.05)).unwrap(), Op::Reshape),
        (|b, x| b.add(x, x, coding(0.1)).unwrap(), Op::DepthToSpace_8),
        (|b, x| convolve(b, x, [8, 1, 1, 16], Conv2dOptions::default()), Op::Supernode_8x8p32to8),
    ];
    for (reader, node) in readers {
        let model = model_of(&[1, 32, 64, 16], |b, x| {
            let y = convolve(b, x, [16, 3, 3, 16], Conv2dOptions::default().padding(Padding::Same));
            reader(b, y)
        });
        let offers = check_offers(&model, Chip::V66, &mut Rng::with_seed(1));
        assert!(offers.len() > 1 && offers.concat().contains(&node), "{node}: {offers:?}");
    }
}

#[test]
fn each_offer_for_a_move_or_a_sum_is_right() {
    let transpose =
        |shape: &[usize], order: &[usize]| model_of(shape, |b, x| b.transpose(x, order).unwrap());
    let image = [1, 6, 8, 32];
    let pad = [[0, 0], [0, 0], [0, 0], [3, 5]];
    for (model, count) in [
        (transpose(&[1, 3, 48, 50], &[0, 2, 3, 1]), 2),
        (transpose(&[1, 48, 50, 3], &[0, 3, 1, 2]), 2),
        (transpose(&[4, 16, 2400], &[0, 2, 1]), 3),
        (transpose(&[4, 2400, 16], &[0, 2, 1]), 3),
        (model_of(&image, |b, x| b.pad(x, &pad, PadFill::Value(0.3)).unwrap()), 2),
        (
            model_of(&image, |b, x| {
                b.reduce(Reduction::Mean, x, &[3], true, coding(0.01)).unwrap()
            }),
            2,
        ),
        (model_of(&image, |b, x| b.reduce(Reduction::Sum, x, &[3], true, coding(0.3)).unwrap()), 2),
        (
            model_of(&image, |b, x| {
                b.resize(x, [12, 16], Interpolation::Nearest, Sampling::HalfPixel).unwrap()
            }),
            2,
        ),
    ] {
        let offers = check_offers(&model, Chip::V60, &mut Rng::with_seed(1));
        assert_eq!(offers.len(), count, "{:?}: {offers:?}", model.0.primitives);
    }
}

#[test]
fn each_offer_for_a_sample_is_right() {
    let gives_codes = |model: &Model| {
        let all = model.0.operands.0.iter().filter(|operand| operand.data.is_none());
        all.clone().all(|operand| operand.ty.element.is_quant8())
    };
    let models = samples::all().flat_map(|sample| sample.models(&[DataType::U8]).unwrap());
    let offers = models
        .filter(|sample| gives_codes(&sample.model))
        .map(|sample| check_offers(&sample.model, Chip::V66, &mut Rng::with_seed(1)).len());
    assert!(offers.filter(|&count| count > 1).count() > 10);
}
