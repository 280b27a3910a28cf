//! What version 2.15.0 computes and refuses, and what is assumed of unchecked versions.

use hexbridge_graph::Rule::{self, *};
use hexbridge_graph::{Build, Chip, Graph, Op, Output, Padding, Range, analyze_for, check_for};
use hexbridge_stub::{FUNCTIONS, Simulator};

use crate::layers::*;
use crate::one_node::Operand::{In, List, Scalars, Zeros};
use crate::one_node::node;
use crate::support::{Client, Tensor, range_of, run_on, verdict_on};

const NEW: Build = Build::new(Chip::V66);
const OLD: Build = NEW.with_version(0x20F00);
const UNCHECKED: [Build; 3] =
    [NEW.with_version(0x20E02), NEW.with_version(0x21000), NEW.with_version(0x21A01)];

/// Of all versions, only 2.20.1 takes the graph, and TFLite's runtime, which has its rules.
#[track_caller]
fn assert_needs_2_20(rule: Rule, graph: &Graph) {
    assert_eq!(verdict_on(NEW, graph), None);
    for build in [OLD].iter().chain(&UNCHECKED) {
        assert_eq!(verdict_on(*build, graph), Some(rule), "{build}");
    }
    assert_eq!(verdict_on(Build::tflite(NEW.chip), graph), None);
}

#[track_caller]
fn boundary(rule: Rule, allowed: &Layer, edit: impl FnOnce(&mut Layer)) {
    assert_eq!(verdict_on(OLD, &allowed.graph()), None, "{allowed:?}");
    assert_needs_2_20(rule, &allowed.with(edit).graph());
}

fn layer(op: Op, [height, width]: [usize; 2], outputs: usize) -> Layer {
    Layer::new(op, [1, 6, 6, 32], [height, width, 32, outputs])
}

fn set_multiplier(layer: &mut Layer, multiplier: f32) {
    layer.output = Range::from_step(PRODUCT_STEP / multiplier, 0);
}

#[test]
fn reports_its_version_and_lacks_its_ops() {
    let versions =
        [(0x21A01, 0), (0x20F00, 8), (0x20E00, 9), (0x20B00, 11), (0x20600, 45), (0x20500, 61)];
    for (version, lacking) in versions {
        let simulator = Simulator::of(NEW.with_version(version));
        let (client, mut reported) = (Client::new(&simulator).unwrap(), 0);
        // SAFETY: the pointer is valid.
        assert_eq!(unsafe { (FUNCTIONS.version)(simulator.handle(), &mut reported) }, 0);
        assert_eq!(reported.cast_unsigned(), version);
        assert_eq!(Op::ALL.iter().filter(|op| client.op_id(op.name()).is_none()).count(), lacking);
    }
    let graph = node(Op::L2Normalize_8_ref, &[In([1, 1, 2, 4], 1), Scalars(&[-1.0, 1.0])]);
    assert_eq!(check_for(&graph, OLD).unwrap_err().rule, I3);
    assert_eq!(verdict_on(NEW.with_version(0x21A01), &graph), None);
}

#[test]
fn channel_scales_reach_down_to_a_thirty_second() {
    for layer in [layer(CONV, [1, 1], 32), layer(DEPTHWISE, [3, 3], 1)] {
        let allowed = layer.with(|layer| layer.scales = Some(vec![1.0 / 32.0; 32]));
        boundary(R18, &allowed, |layer| layer.scales.as_mut().unwrap()[5] = 0.031);
    }
}

#[test]
fn two_kernels_cannot_shift() {
    let product = layer(FC, [1, 1], 4).with(|layer| set_multiplier(layer, 0.99));
    boundary(R19, &product, |layer| set_multiplier(layer, 1.0));
    let faint = product.with(|layer| set_multiplier(layer, 2.5e-7));
    boundary(R19, &faint, |layer| set_multiplier(layer, 2.3e-7));
    for (zero, allowed, refused) in [(128, 1.0, 1.01), (0, 0.49, 0.5), (200, 0.64, 0.65)] {
        let conv = layer(CONV, [1, 1], 4).with(|layer| layer.weight_zero = zero);
        let with = |multiplier| conv.with(|layer| set_multiplier(layer, multiplier));
        boundary(R19, &with(allowed), |layer| set_multiplier(layer, refused));
        for chip in [Chip::V60, Chip::V65] {
            assert_eq!(
                verdict_on(Build::new(chip).with_version(OLD.version), &with(2.0).graph()),
                None
            );
        }
    }
}

#[test]
fn a_narrow_output_range_would_be_widened() {
    let graph = |layer: &Layer, span| {
        let layer = layer.with(|layer| layer.output = Range::new(0.0, span));
        graph_of(layer.input, |graph, [x, ..]| {
            let [min, max] = graph.range(Range::from_step(1e-4, 0));
            layer.append(graph, [x, min, max])
        })
    };
    let shallow = Layer::new(CONV, [1, 6, 6, 3], [3, 3, 3, 2]);
    for layer in [layer(CONV, [1, 1], 4), layer(DEPTHWISE, [3, 3], 1), shallow] {
        assert_eq!(verdict_on(OLD, &graph(&layer, 1.0 / 128.0)), None);
        assert_needs_2_20(R20, &graph(&layer, 1.0 / 129.0));
    }
    assert_eq!(verdict_on(OLD, &graph(&layer(FC, [1, 1], 4), 1.0 / 129.0)), None);
    let tiny = Layer::new(CONV, [1, 6, 6, 2], [3, 3, 2, 2]);
    assert_eq!(verdict_on(NEW, &graph(&tiny, 1.0 / 128.0)), None);
    assert_eq!(verdict_on(NEW, &graph(&tiny, 1.0 / 129.0)), Some(R7));
}

#[test]
fn depthwise_nodes_are_limited() {
    let strided = layer(DEPTHWISE_CHAIN, [1, 1], 1).with(|layer| layer.stride = [2, 1]);
    boundary(R21, &strided, |layer| layer.stride = [1, 1]);
    boundary(R21, &strided, |layer| (layer.stride, layer.nop) = ([1, 1], true));
    boundary(R22, &layer(DEPTHWISE, [5, 3], 1), |layer| layer.weights[0] = 6);
    let valid = layer(DEPTHWISE, [6, 3], 1).with(|layer| layer.padding = Padding::Valid);
    assert_eq!(verdict_on(OLD, &valid.graph()), None);
}

#[test]
fn the_term_of_the_zero_point_must_not_saturate() {
    let deep = |depth| Layer::new(CONV, [1, 2, 2, depth], [2, 2, depth, 1]);
    boundary(R23, &deep(21024), |layer| *layer = deep(21025));
}

#[test]
fn division_and_the_l2_norm_are_refused() {
    let (x, range) = (In([1, 1, 2, 4], 1), Scalars(&[-1.0, 1.0]));
    let divisor = Zeros([1; 4], 1);
    assert_needs_2_20(A11, &node(Op::QuantizedDiv_8, &[x, divisor, range, range]));
    assert_needs_2_20(D7, &node(Op::L2Normalize_8, &[x, range, List(&[2])]));
}

#[test]
fn a_negative_factor_would_be_folded() {
    let conv = layer(CONV, [1, 1], 4);
    let graph = |code| {
        graph_of(conv.input, |graph, x| {
            let [y, min, max] = conv.append(graph, x);
            let factor = graph.constant([1; 4], vec![code]);
            let [low, high] = graph.range(Range::from_step(0.5, 128));
            let (inputs, outputs) =
                ([y, factor, min, max, low, high], Output::with_range(conv.shape(), 4));
            let product = graph.node(Op::QuantizedMul_8x8to32, Padding::Na, &inputs, &outputs);
            follow(
                graph,
                Op::QuantizeDownAndShrinkRange_32to8,
                product.outputs(),
                &[],
                conv.shape(),
            )
        })
    };
    assert_eq!(verdict_on(OLD, &graph(130)), None);
    assert_needs_2_20(A12, &graph(126));
}

#[test]
fn super_fc_counts_whole_product_steps() {
    let mut layer = Layer::of_sums(FC, [1, 1, 32, 1], vec![128; 32], 128);
    (layer.bias, layer.output.max) = (100, 256.4 * PRODUCT_STEP);
    // 100 x 255 / 256.4 is 99.45, and 100 x 255 / 256 is 99.61.
    assert_eq!([NEW, OLD].map(|build| layer.run_on(build, &[ZERO; 32])[0]), [99, 100]);
}

#[test]
fn the_bias_is_rounded_once_with_the_term_of_the_zero_point() {
    let mut layer = Layer::of_sums(CONV, [1, 1, 8192, 1], vec![128; 8192], 128);
    (layer.bias, layer.codes.as_mut().unwrap()[0]) = (22, 129);
    // Floats are 8 apart at the term, 104857700. Version 2.20.1 first rounds it down by 4.
    let on = |version| layer.run_on(Build::default().with_version(version), &[ZERO; 8192])[0];
    assert_eq!([NEW.version, OLD.version].map(on), [28, 20]);
}

#[test]
fn an_unchecked_version_may_pass_a_short_margin_on() {
    let first = layer(DEPTHWISE, [3, 3], 1);
    let second = first.with(|layer| layer.stride = [2, 2]);
    let graph = graph_of(first.input, |graph, x| {
        let (y, range) = (first.append(graph, x), graph.range(Range::from_step(STEP, ZERO)));
        let y = follow(graph, Op::Requantize_8to8, y, &range, first.input);
        second.append(graph, y)
    });
    assert_eq!([NEW, OLD].map(|build| verdict_on(build, &graph)), [Some(R10), None]);
    for build in UNCHECKED {
        let analysis = analyze_for(&graph, build).unwrap();
        assert_eq!(analysis.conflicts(), analyze_for(&graph, NEW).unwrap().conflicts());
        assert_eq!(analysis.violations().len(), 1);
    }
}

#[test]
fn a_product_has_the_range_of_its_own_data() {
    let (x, range) = (In([1, 1, 1, 2], 1), Scalars(&[0.0, 255.0]));
    let graph = node(Op::QuantizedMul_8x8to8, &[x, x, range, range]);
    let inputs = [[1_u8, 100], [1, 51]].map(|codes| Tensor::new([1, 1, 1, 2], &codes));
    let [new, old] = [NEW, OLD].map(|build| range_of(&run_on(build, &graph, &inputs).unwrap()));
    assert_eq!(old, Range::new(0.0, 5100.0));
    assert!(new.max > old.max, "{new}");
}

#[test]
fn prepare_keeps_a_conversion_that_changes_nothing() {
    let chain = layer(CONV_CHAIN, [1, 1], 4);
    let graph = graph_of(chain.input, |graph, x| {
        let (y, range) = (chain.append(graph, x), graph.range(chain.output));
        follow(graph, Op::Requantize_8to8, y, &range, chain.shape())
    });
    let keeps = |build| {
        let analysis = analyze_for(&graph, build).unwrap();
        analysis.prepared().iter().any(|node| node.op_name() == "Requantize_8to8")
    };
    assert_eq!([NEW, OLD].map(keeps), [false, true]);
}
