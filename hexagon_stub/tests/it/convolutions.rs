//! What convolutions and products compute, and what prepare makes of their chains.

use hexbridge_graph::{Graph, Op, Output, Padding, Range, analyze};
use hexbridge_stub::Simulator;

use crate::layers::*;
use crate::support::{Client, Tensor, range_of, run};

/// One layer for each way in which the runtime computes, with a digest of what it gives. The
/// digests are those of Qualcomm's runtime 2.20.1, under emulation.
fn samples() -> Vec<(Layer, u64)> {
    let image = |op, depth, weights| {
        Layer::new(op, [2, 9, 10, depth], weights)
            .with(|layer| layer.output = Range::new(-70.3, 81.0))
    };
    let sharp = |layer: &mut Layer| layer.output = Range::from_step(PRODUCT_STEP * 0.7, 3);
    vec![
        (image(CONV, 37, [3, 3, 37, 40]), 0x16a138390e60a0d7),
        (
            image(CONV, 37, [4, 2, 37, 9]).scaled().with(|layer| layer.stride = [2, 3]),
            0xa8fec59ea654efa6,
        ),
        (
            image(CONV, 3, [3, 3, 3, 33]).with(|layer| layer.padding = Padding::SameCaffe),
            0x84c49f9324326761,
        ),
        (image(CONV, 2, [3, 3, 2, 2]), 0x245c562c12fa20b4),
        (image(CONV, 1, [1, 1, 1, 40]).with(sharp), 0x9b1a1ea7893c7e67),
        (image(DEPTHWISE, 40, [3, 5, 40, 1]).scaled(), 0x2b7329a9c11ffe3c),
        (image(FC, 48, [1, 1, 96, 21]), 0x01592780e3539c3a),
        (image(DILATED, 8, [3, 3, 8, 5]).with(|layer| layer.dilation = [2, 3]), 0x16b52b480417346d),
        (image(GROUPED, 12, [2, 3, 4, 6]).with(|layer| layer.groups = 3), 0x8d921cf338d7281b),
        (
            image(TRANSPOSED, 40, [5, 3, 4, 40])
                .with(|layer| (layer.stride, layer.crop) = ([2, 3], [1, 0, 2, 1])),
            0x6c5afe63aa8369e1,
        ),
        (
            image(TRANSPOSED, 6, [4, 3, 2, 6]).scaled().with(|layer| layer.crop = [2, 0, 1, 1]),
            0x3e3d14403f1a2462,
        ),
        (
            image(CONV_CHAIN, 5, [2, 2, 5, 7]).scaled().with(|layer| layer.variable = 2),
            0x49093a3fa112bef4,
        ),
        (
            image(DEPTHWISE_CHAIN, 5, [1, 4, 5, 2]).with(|layer| layer.padding = Padding::Valid),
            0x006af3599e295da7,
        ),
        (image(DEPTHWISE_CHAIN, 35, [1, 1, 35, 1]), 0xe84a925bff48e184),
        (image(MATMUL_CHAIN, 20, [1, 1, 20, 11]), 0x362366be1787bbe9),
    ]
}

#[track_caller]
fn assert_within_a_step(layer: &Layer, input: &Tensor, zero: u8, outputs: &[Tensor]) {
    assert_eq!(outputs[0].shape, layer.shape());
    let exact = layer.with(|layer| layer.output = range_of(outputs)).exact(&input.data, zero);
    for (index, (&code, exact)) in outputs[0].data.iter().zip(exact).enumerate() {
        let error = f64::from(code) - exact.round().clamp(0.0, 255.0);
        assert!(error.abs() <= 1.0, "element {index} is {code}, not {exact}: {layer:?}");
    }
}

#[test]
fn results_are_within_a_step_of_exact() {
    for (layer, _) in samples() {
        let layer = layer.with(|layer| layer.input[1..3].copy_from_slice(&[3, 4]));
        let input = Tensor::random(1, layer.input);
        assert_within_a_step(
            &layer,
            &input,
            ZERO,
            &run(&layer.graph(), std::slice::from_ref(&input)).unwrap(),
        );
    }
}

#[test]
fn results_are_the_runtimes_on_any_number_of_threads() {
    for (layer, expected) in samples() {
        for threads in [1, 3] {
            let simulator = Simulator::new();
            simulator.set_threads(threads);
            let outputs = Client::prepared(&simulator, &layer.graph())
                .unwrap()
                .execute(&[Tensor::random(1, layer.input)])
                .unwrap();
            let bytes = outputs.iter().flat_map(|output| &output.data);
            let digest =
                bytes.fold(0u64, |digest, &byte| digest.wrapping_mul(31).wrapping_add(byte.into()));
            assert_eq!(digest, expected, "{layer:?}");
        }
    }
}

#[test]
fn the_input_may_change_its_shape_and_range_between_executions() {
    // A depthwise filter that is written out in full, and one that has a single weight more.
    let diagonal = |stray: u8| {
        let own = |index: usize| (index / 32 % 32 == index % 32).then_some((index / 7) as u8);
        let mut codes: Vec<_> = (0..6 * 32 * 32).map(|index| own(index).unwrap_or(120)).collect();
        codes[5 * 32 * 32 + 1] = stray;
        Layer::new(CONV, [1, 4, 6, 32], [3, 2, 32, 32]).with(|layer| layer.codes = Some(codes))
    };
    let unfused =
        |op, weights| Layer::new(op, [1, 4, 6, 32], weights).with(|layer| layer.nop = true);
    for layer in [
        Layer::new(CONV, [1, 4, 6, 32], [3, 2, 32, 5]).scaled(),
        diagonal(120),
        diagonal(255),
        Layer::new(DEPTHWISE, [1, 4, 6, 32], [3, 3, 32, 1]),
        Layer::new(FC, [1, 4, 6, 32], [1, 1, 32, 7]),
        unfused(CONV_CHAIN, [2, 2, 32, 3]),
        unfused(CONV_CHAIN, [2, 2, 32, 3]).with(|layer| layer.variable = 1),
    ] {
        let mut graph = Graph::new();
        let x = graph.input(&Output::with_range(layer.input, 1)).outputs();
        let y = layer.append(&mut graph, x);
        graph.output(&y);
        let simulator = Simulator::new();
        let client = Client::prepared(&simulator, &graph).unwrap();
        for (input, zero) in
            [(layer.input, 9), (layer.input, 200), ([2, 3, 2, 32], 200), (layer.input, 9)]
        {
            let (layer, range) =
                (layer.with(|layer| layer.input = input), Range::from_step(STEP, zero));
            let inputs = [
                Tensor::random(1, layer.input),
                Tensor::new([1; 4], &[range.min]),
                Tensor::new([1; 4], &[range.max]),
            ];
            assert_within_a_step(&layer, &inputs[0], zero, &client.execute(&inputs).unwrap());
        }
    }
}

fn prepared_ops(graph: &Graph) -> Vec<Op> {
    let ops = analyze(graph)
        .unwrap()
        .into_prepared()
        .into_iter()
        .filter_map(|node| Some(node.as_op()?.op));
    ops.filter(|op| ![Op::INPUT, Op::OUTPUT, Op::Nop].contains(op)).collect()
}

#[test]
fn chains_are_fused_as_prepare_fuses_them() {
    let image = |op, weights| Layer::new(op, [1, 2, 2, 16], weights);
    let whole = image(CONV_CHAIN, [2, 2, 16, 32]).with(|layer| layer.padding = Padding::Valid);
    for (layer, first, fused) in [
        (image(CONV_CHAIN, [3, 3, 16, 4]).scaled(), CONV, true),
        (image(CONV_CHAIN, [3, 3, 16, 4]).with(|layer| layer.nop = true), CONV_CHAIN, false),
        (image(CONV_CHAIN, [3, 3, 16, 4]).with(|layer| layer.variable = 2), CONV_CHAIN, false),
        (whole.clone(), FC, true),
        (whole.scaled(), CONV, true),
        (image(DEPTHWISE_CHAIN, [2, 7, 16, 1]), DEPTHWISE, true),
        (image(DEPTHWISE_CHAIN, [1, 3, 16, 1]), DEPTHWISE_CHAIN, false),
        (image(DEPTHWISE_CHAIN, [3, 3, 16, 2]), DEPTHWISE_CHAIN, false),
        (image(DEPTHWISE_CHAIN, [1, 1, 16, 1]), Op::QuantizedBatchNorm_8x8p32to8, true),
        (image(DEPTHWISE_CHAIN, [1, 1, 16, 1]).scaled(), Op::QuantizedMul_8x8to32, false),
        (Layer::new(DEPTHWISE_CHAIN, [1, 4, 4, 1], [2, 2, 1, 8]), CONV, true),
        (image(MATMUL_CHAIN, [1, 1, 32, 32]), FC, true),
        (image(MATMUL_CHAIN, [1, 1, 32, 16]), MATMUL_CHAIN, false),
    ] {
        let ops = prepared_ops(&layer.graph());
        assert_eq!((ops[0], ops.len() == 1), (first, fused), "{layer:?}");
    }
}

#[test]
fn an_activation_replaces_the_range_of_a_fused_chain_only() {
    let narrow = |op, weights| {
        Layer::new(op, [1, 3, 3, 8], weights)
            .with(|layer| layer.output = Range::from_step(0.01, 55))
    };
    let (asked, bounds) = (Range::from_step(0.01, 55), Range::new(0.0, 6.0));
    for (layer, expected) in [
        (narrow(CONV_CHAIN, [1, 1, 8, 8]), bounds),
        (narrow(TRANSPOSED, [8, 1, 1, 8]), bounds),
        (narrow(TRANSPOSED, [8, 2, 2, 8]).with(|layer| layer.stride = [2; 2]), asked),
        (narrow(CONV, [1, 1, 8, 8]), asked),
    ] {
        let graph = graph_of(layer.input, |graph, x| {
            let (y, limit) = (layer.append(graph, x), graph.scalar(bounds.max));
            follow(graph, Op::QuantizedReluX_8, y, &[limit], layer.shape())
        });
        assert_eq!(
            range_of(&run(&graph, &[Tensor::random(1, layer.input)]).unwrap()),
            expected,
            "{layer:?}"
        );
    }
}
