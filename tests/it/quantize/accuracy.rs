//! Each method, on a network that plain ranges and nearest weights would get far worse.

use hexbridge::Device;
use hexbridge::quantize::QuantizeOptions;

use super::networks::{Network, RELU, assert_snr, model, plan, quantize};
use crate::support::tflite::Field::{Byte, Float, Int};
use crate::support::tflite::{BOOL, F32, I32, tensor};

/// Only the channels that are 40 times narrower than the first reach the output. Unequalized they
/// have six codes, or about 15 dB.
fn size(channel: usize) -> f32 {
    if channel == 0 { 1.0 } else { 0.025 }
}

/// What stands between two convolutions, and which channel of the first each of its own comes from.
type Between = (fn(&mut Network, i32) -> i32, &'static [usize]);
const SAME: &[usize] = &[0, 1, 2, 3];

#[test]
fn narrow_channels_are_widened_through_every_operator_that_passes_factors() {
    let cases: [Between; 13] = [
        (
            |net, x| {
                let (zero, slopes) = (net.floats(&[], |_| 0.0), net.floats(&[4], |_| 1.0));
                let is_positive = net.file.tensor(tensor(BOOL, &[]));
                net.file.operator("GREATER", &[x, zero], &[is_positive]);
                let scaled = net.add("MUL", &[x, slopes], 21, []);
                net.add("SELECT", &[is_positive, x, scaled], 0, [])
            },
            SAME,
        ),
        (|_, x| x, SAME),
        (|net, x| net.add("LEAKY_RELU", &[x], 75, [Float(0.2)]), SAME),
        (|net, x| net.add("ADD", &[x, x], 11, []), SAME),
        (|net, x| net.add("MAX_POOL_2D", &[x], 5, [Byte(0), Int(2), Int(2), Int(2), Int(2)]), SAME),
        (|net, x| net.add("CONCATENATION", &[x, x], 10, [Int(1)]), SAME),
        (|net, x| net.add("CONCATENATION", &[x, x], 10, [Int(3)]), &[0, 1, 2, 3, 0, 1, 2, 3]),
        (
            |net, x| net.add("SPACE_TO_DEPTH", &[x], 19, [Int(2)]),
            &[0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3],
        ),
        (
            |net, x| {
                let amounts = net.file.constant(tensor(I32, &[4, 2]), &[0, 0, 1, 0, 0, 0, 1, 0]);
                net.add("PAD", &[x, amounts], 0, [])
            },
            &[1, 0, 1, 2, 3],
        ),
        (
            |net, x| {
                let slopes = net.floats(&[4], |_| 1.0);
                net.add("PRELU", &[x, slopes], 0, [])
            },
            SAME,
        ),
        (
            |net, x| {
                let order = net.file.list(&[0, 2, 1, 3]);
                net.add("TRANSPOSE", &[x, order], 0, [])
            },
            SAME,
        ),
        (
            |net, x| {
                let filter = net.floats(&[1, 3, 3, 8], |_| 1.0);
                net.add("DEPTHWISE_CONV_2D", &[x, filter], 2, [Byte(0), Int(1), Int(1), Int(2)])
            },
            &[0, 0, 1, 1, 2, 2, 3, 3],
        ),
        (
            |net, x| {
                let gate = net.pointwise(x, [4, 4], 0, |_, input| (input != 0).into());
                let gate = net.add("LOGISTIC", &[gate], 0, []);
                net.add("MUL", &[x, gate], 21, [])
            },
            SAME,
        ),
    ];
    for (number, (between, sources)) in cases.into_iter().enumerate() {
        println!("case {number}");
        let (mut net, x) = Network::with_input(&[1, 6, 6, 8]);
        let x = net.pointwise(x, [8, 4], 0, |output, _| size(output));
        let x = between(&mut net, x);
        let y =
            net.pointwise(x, [sources.len() as i32, 3], 0, |_, input| (sources[input] != 0).into());
        let file = net.finish(&[y]);
        let quantized = quantize(&file, &QuantizeOptions::default());
        assert_snr(&file, &quantized, 28.0);
        assert_eq!(plan(&model(&quantized), Device::Hexagon).partitions().len(), 1);
    }
}

#[test]
fn no_range_is_spent_where_the_reader_is_flat() {
    let (mut net, x) = Network::with_input(&[1, 6, 6, 8]);
    // The second channel's steps would be 1 if the first one's range counted.
    let x = net.pointwise(x, [8, 2], 0, |output, _| [40.0, 1.0][output]);
    let x = net.add("LOGISTIC", &[x], 0, []);
    let y = net.pointwise(x, [2, 2], 0, |_, input| input as f32);
    let file = net.finish(&[y]);
    assert_snr(&file, &quantize(&file, &QuantizeOptions::default()), 35.0);
}

#[test]
fn an_attention_mask_does_not_take_the_range_of_the_scores() {
    for (operator, tag, hidden) in [("ADD", 11, f32::NEG_INFINITY), ("SUB", 28, 1e9)] {
        let (mut net, x) = Network::with_input(&[4, 8]);
        let scores = net.dense(x, [8, 4]);
        let mask = net.file.constant(tensor(F32, &[4]), &[0.0, 0.0, 0.0, hidden]);
        let scores = net.add(operator, &[scores, mask], tag, []);
        let half = net.file.constant(tensor(F32, &[]), &[0.5_f32]);
        let scores = net.add("MUL", &[scores, half], 21, []);
        let shares = net.add("SOFTMAX", &[scores], 9, [Float(1.0)]);
        let y = net.add("BATCH_MATMUL", &[shares, x], 101, []);
        let file = net.finish(&[y]);
        assert_snr(&file, &quantize(&file, &QuantizeOptions::default()), 28.0);
    }
}

#[test]
fn weights_make_up_for_each_others_rounding() {
    // All inputs of the second layer are one value, so its weights can be rounded to the exact sum,
    // though each one's step is coarse beside that sum.
    let (mut net, x) = Network::with_input(&[1, 8, 8, 1]);
    let copies = net.file.list(&[1, 1, 1, 64]);
    let x = net.add("TILE", &[x, copies], 0, []);
    let weights = (0..64).map(|input| match input {
        0 => 10.0,
        1 => -10.0,
        _ => 0.03,
    });
    let weights = net.file.constant(tensor(F32, &[1, 1, 1, 64]), &Vec::<f32>::from_iter(weights));
    let y = net.add("CONV_2D", &[x, weights], 1, [Byte(0), Int(1), Int(1)]);
    let file = net.finish(&[y]);
    assert_snr(&file, &quantize(&file, &QuantizeOptions::default()), 25.0);
}

#[test]
fn a_detector_keeps_its_scores_beside_its_boxes() {
    let (mut net, x) = Network::with_input(&[1, 4, 4, 8]);
    let boxes = net.pointwise(x, [8, 4], 0, |_, _| 300.0);
    let scores = net.pointwise(x, [8, 4], RELU, |_, _| 0.3);
    let both = net.add("CONCATENATION", &[boxes, scores], 10, [Int(3)]);
    let [begin, size] = [[0, 0, 0, 4], [1, 4, 4, 4]].map(|list| net.file.list(&list));
    let scores = net.add("SLICE", &[both, begin, size], 0, []);
    let file = net.finish(&[scores]);
    let quantized = quantize(&file, &QuantizeOptions::default());
    assert_snr(&file, &quantized, 30.0);
    assert!(quantized.report.kept_float[0].reason.contains("very different sizes"));
}

#[test]
fn the_report_is_measured_and_names_the_operation_that_loses_most() {
    let (mut net, x) = Network::with_input(&[1, 6, 6, 8]);
    let x = net.pointwise(x, [8, 4], 0, |_, _| 1.0);
    let offset = net.file.constant(tensor(F32, &[]), &[100.0_f32]);
    let x = net.add("ADD", &[x, offset], 11, []);
    let x = net.add("SUB", &[x, offset], 28, []);
    let y = net.pointwise(x, [4, 4], 0, |_, _| 1.0);
    let file = net.finish(&[y]);
    let quantized = quantize(&file, &QuantizeOptions::default());
    let (report, measured) =
        (&quantized.report, super::networks::snr_db(&file.model(), &model(&quantized))[0]);
    assert_eq!((report.samples, report.held_back), (24, 3));
    assert!(
        measured < 25.0 && (report.outputs[0].1 - measured).abs() < 2.0,
        "{measured} {report:?}"
    );
    assert_eq!(report.layers[0].operation.name, "SUB 2");
    for names in [["1", "2"], ["add", "SUB"], ["ADD 1", "SUB 2"]] {
        let spared = quantize(
            &file,
            &names.into_iter().fold(QuantizeOptions::default(), QuantizeOptions::keep_float),
        );
        assert_snr(&file, &spared, 33.0);
        assert_eq!(
            Vec::from_iter(spared.report.kept_float.iter().map(|kept| kept.operation.number)),
            [1, 2]
        );
    }
}

#[test]
fn a_clamp_stays_where_it_was_though_its_tensor_shares_a_wider_range() {
    const RELU1: i8 = 2;
    const RELU6: i8 = 3;
    for (on_convolution, on_pool) in [(RELU6, 0), (0, RELU6), (0, RELU1)] {
        let (mut net, x) = Network::with_input(&[1, 6, 6, 8]);
        let clamped = net.pointwise(x, [8, 4], on_convolution, |output, _| [4.0, 0.5][output % 2]);
        let window = [Byte(0), Int(1), Int(1), Int(2), Int(2), Byte(on_pool)];
        let clamped = net.add("MAX_POOL_2D", &[clamped], 5, window);
        let wide = net.pointwise(x, [8, 4], RELU, |_, _| 6.0);
        let both = net.add("CONCATENATION", &[clamped, wide], 10, [Int(3)]);
        let y = net.pointwise(both, [8, 3], 0, |_, input| (input < 4).into());
        let file = net.finish(&[y]);
        assert_snr(&file, &quantize(&file, &QuantizeOptions::default()), 22.0);
    }
}

#[test]
fn a_max_pool_may_be_padded_with_the_least_float() {
    for least in [f32::MIN, f32::NEG_INFINITY] {
        let (mut net, x) = Network::with_input(&[1, 6, 6, 8]);
        let x = net.pointwise(x, [8, 4], 0, |_, _| 1.0);
        let amounts = net.file.constant(tensor(I32, &[4, 2]), &[0, 0, 1, 1, 1, 1, 0, 0]);
        let least = net.file.constant(tensor(F32, &[]), &[least]);
        let x = net.add("PADV2", &[x, amounts, least], 0, []);
        let x = net.add("MAX_POOL_2D", &[x], 5, [Byte(1), Int(2), Int(2), Int(3), Int(3)]);
        let y = net.pointwise(x, [4, 3], 0, |_, _| 1.0);
        let file = net.finish(&[y]);
        assert_snr(&file, &quantize(&file, &QuantizeOptions::default()), 30.0);
    }
}

#[test]
fn a_dead_branch_does_not_drown_a_faint_one() {
    let (mut net, x) = Network::with_input(&[1, 6, 6, 8]);
    let dead = net.pointwise(x, [8, 4], RELU, |_, _| 0.0);
    let faint = net.pointwise(x, [8, 4], 0, |_, _| 1e-6);
    let y = net.add("ADD", &[dead, faint], 11, []);
    let file = net.finish(&[y]);
    assert_snr(&file, &quantize(&file, &QuantizeOptions::default()), 30.0);
}
