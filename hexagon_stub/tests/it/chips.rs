//! What V65 and V66 compute and refuse, where V60 does otherwise.

use hexbridge_graph::Chip::{self, V60, V65, V66};
use hexbridge_graph::{Build, Padding, Rule};
use hexbridge_stub::Simulator;

use crate::layers::*;
use crate::support::{Client, Tensor, verdict_on};

/// The first output channel of a layer on each chip, where only the second input channel is
/// `value` away from zero.
fn response(layer: &Layer, value: i8) -> [u8; 3] {
    let mut input = vec![ZERO; layer.input[3]];
    input[1] = ZERO.wrapping_add_signed(value);
    [V60, V65, V66].map(|chip| layer.run_on(Build::new(chip), &input)[0])
}

/// One output channel, whose first two weights lie this far from the zero point.
fn two_weights(depth: usize, zero: u8, weights: [i16; 2]) -> Layer {
    let mut codes = vec![zero; depth];
    codes[..2].copy_from_slice(&weights.map(|weight| (i16::from(zero) + weight) as u8));
    Layer::of_sums(CONV, [1, 1, depth, 1], codes, zero)
}

#[test]
fn weights_that_pass_a_signed_byte_are_rounded_again() {
    // 200 shrinks the channel by 163/256. So 3 becomes 2, which counts for 3.14.
    assert_eq!(response(&two_weights(8, 10, [200, 3]), 50), [150, 157, 157]);
    assert_eq!(response(&two_weights(8, 250, [-200, 3]), 50), [150, 156, 156]);
    assert_eq!(response(&two_weights(8, 10, [127, 3]), 50), [150; 3]);
    // The first weights that do not fit are clamped, not shrunk.
    assert_eq!(response(&two_weights(8, 10, [0, 128]), 1), [128, 127, 127]);
    assert_eq!(response(&two_weights(8, 200, [0, -129]), -1), [129, 128, 128]);
}

#[test]
fn each_output_channel_is_shrunk_by_itself() {
    let codes = [&[210, 10, 13, 13][..], &[10; 12]].concat();
    let layer = Layer::of_sums(CONV, [1, 1, 8, 2], codes, 10);
    let mut input = [ZERO; 8];
    input[1] += 50;
    // The second channel's bias is -1.
    assert_eq!(layer.run_on(Build::new(V66), &input), [157, 149]);
}

#[test]
fn only_some_nodes_take_the_signed_kernels() {
    let layer = |depth| two_weights(depth, 10, [200, 3]);
    assert_eq!(response(&layer(4), 50), [150; 3]);
    assert_eq!(response(&layer(4).scaled(), 50), [150, 157, 157]);
    assert_eq!(response(&layer(8).with(|layer| layer.stride = [1, 3]), 50), [150, 157, 150]);
    assert_eq!(response(&layer(32).with(|layer| layer.op = FC), 50), [150; 3]);
    // On-chip memory holds the weights up to this depth.
    let deep = |depth| layer(depth).with(|layer| layer.output.max *= 2.0);
    assert_eq!(response(&deep(8192), 50), [75, 79, 79]);
    assert_eq!(response(&deep(8193), 50), [75; 3]);
}

#[test]
fn the_signed_kernels_lose_less_of_the_bias() {
    // V60 rounds the bias as a float, together with 4096 x 128 x ZERO, and so to a multiple of 4.
    let layer = two_weights(4096, 128, [0, 0]).with(|layer| layer.bias = 3);
    assert_eq!(response(&layer, 0), [4, 3, 3]);
}

#[test]
fn weights_are_rounded_once_however_the_shape_changes() {
    let layer = two_weights(8, 10, [200, 3]).with(|layer| layer.input[2] = 2);
    let simulator = Simulator::of(Build::new(V66));
    let client = Client::prepared(&simulator, &layer.graph()).unwrap();
    for width in [2, 1, 2] {
        let pixels = [ZERO, ZERO + 50, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO].repeat(width);
        let outputs = client.execute(&[Tensor::new([1, 1, width, 8], &pixels)]).unwrap();
        assert_eq!(outputs[0].data, vec![157; width]);
    }
}

#[test]
fn wide_rows_do_not_fit_the_scratch_of_v65() {
    let tall = |op, weights| Layer::new(op, [1, 3, 0, 1024], weights);
    let cases = [
        (Layer::new(CONV, [1, 1, 0, 1024], [1, 1, 1024, 1]), 2036),
        (Layer::new(CONV_CHAIN, [1, 1, 0, 993], [1, 1, 993, 1]), 2036),
        (tall(CONV, [1, 1, 1024, 1]).with(|layer| layer.stride = [4, 2]), 492),
        // These would fit, but are too many to count.
        (Layer::new(CONV, [1, 1, 0, 32], [1, 1, 32, 1]), 32760),
        // Too large for the signed kernels.
        (tall(CONV, [3, 3, 1024, 1]), 668),
        // These read a padded copy, or a part of one.
        (tall(TRANSPOSED, [1, 3, 3, 1024]), 664),
        (tall(DILATED, [3, 3, 1024, 1]).with(|layer| layer.dilation = [1, 2]), 1332),
    ];
    for (layer, widest) in cases {
        let check = |chip: Chip, width| {
            let graph = layer.with(|layer| layer.input[2] = width).graph();
            hexbridge_graph::check_for(&graph, Build::new(chip)).err().map(|found| found.rule)
        };
        assert_eq!(check(V65, widest), None, "{layer:?}");
        let beyond = [V60, V65, V66].map(|chip| check(chip, widest + 1));
        assert_eq!(beyond, [None, Some(Rule::R17), None], "{layer:?}");
    }
    let strided =
        Layer::new(CONV, [1, 1, 600, 4], [1, 1, 4, 1]).with(|layer| layer.stride[0] = 128);
    assert_eq!(verdict_on(Build::new(V65), &strided.graph()), None);
    assert_eq!(verdict_on(Build::new(V65), &strided.scaled().graph()), Some(Rule::R17));
}

#[test]
fn v60_and_v65_clear_a_row_above_the_padding() {
    let (same, caffe) = (Padding::Same, Padding::SameCaffe);
    for (op, [height, width], padding, overruns) in [
        (CONV, [9, 1], same, true),
        (CONV, [9, 2], caffe, true),
        (DEPTHWISE, [8, 3], caffe, true),
        (CONV, [8, 1], same, false),
        // Prepare pads for these.
        (CONV, [9, 2], same, false),
        (CONV, [11, 1], same, false),
    ] {
        let layer = Layer::new(op, [1, 6, 6, 8], [height, width, 8, 1]);
        let graph = layer.with(|layer| layer.padding = padding).graph();
        let rule = overruns.then_some(Rule::R24);
        let verdicts = [V60, V65, V66].map(|chip| verdict_on(Build::new(chip), &graph));
        assert_eq!(verdicts, [rule, rule, None], "{layer:?}");
    }
}
