//! The fragments of neighbours are picked together.

use hexbridge::{
    AxisSlice, Chip, Conv2dOptions, Device, Model, Options, Padding, Place, Plan, Runtime, Target,
    TensorType, UnaryFunction, verify,
};

use crate::support::models::{model_of, places, plan_for, q, views, weights};

#[test]
fn thin_layers_stay_folded_from_the_first_to_the_last() {
    let model = model_of(TensorType::i8([1, 64, 64, 8], q(0.05, 0)), |b, mut x| {
        for taps in [1, 3, 1] {
            let filter = weights(b, TensorType::i8([8, taps, taps, 8], q(0.001, 0)));
            let options = Conv2dOptions::default().padding(Padding::Same);
            let y = b.conv_2d(x, filter, None, options, q(0.05, 0)).unwrap();
            let y = b.unary(UnaryFunction::LeakyRelu(0.1), y, q(0.05, -100)).unwrap();
            x = b.add(x, y, q(0.05, 0)).unwrap();
        }
        x
    });
    for &chip in Chip::ALL {
        let nodes = nodes_on(chip, &model);
        assert!(!nodes.contains("Reshape") && !nodes.contains("[1,64,64,8]"), "{nodes}");
    }
}

fn nodes_on(chip: Chip, model: &Model) -> String {
    let plan =
        Plan::new(model, &Target::for_chip(chip), &Options::default().device(Device::Hexagon))
            .unwrap();
    let (runtime, inputs) = (Runtime::simulator_for(chip), verify::noise_inputs(model, 0).unwrap());
    assert!(plan.compare(&runtime, None, &views(&inputs)).unwrap().first_fault().is_none());
    plan.partitions()[0].graph().to_string()
}

/// Pointwise, depthwise and pointwise. The last has one weight that does not fit a signed byte if it is `extreme`.
fn separable(depth: usize, extreme: bool) -> Model {
    model_of(TensorType::u8([1, 6, 4, depth], q(0.05, 128)), |b, x| {
        let (same, result) = (Conv2dOptions::default().padding(Padding::Same), q(0.05, 128));
        let filter = weights(b, TensorType::u8([depth, 1, 1, depth], q(0.0005, 128)));
        let x = b.conv_2d(x, filter, None, same, result).unwrap();
        let filter = weights(b, TensorType::u8([1, 3, 3, depth], q(0.004, 128)));
        let x = b.depthwise_conv_2d(x, filter, None, same, result).unwrap();
        let mut codes = Vec::from_iter((0..depth * depth).map(|at| 50 + (at % 23) as u8));
        codes[5] = if extreme { 255 } else { 60 };
        let filter =
            b.constant("", TensorType::u8([depth, 1, 1, depth], q(0.004, 60)), &codes).unwrap();
        b.conv_2d(x, filter, None, same, result).unwrap()
    })
}

#[test]
fn v66_gets_its_margin_back_after_a_depthwise_layer() {
    let model = separable(256, false);
    assert!(nodes_on(Chip::V66, &model).contains("QuantizedPad_8"));
    assert!(!nodes_on(Chip::V60, &model).contains("QuantizedPad_8"));
}

#[test]
fn a_channel_that_is_needed_twice_is_computed_twice_in_an_idle_lane() {
    let model = separable(80, true);
    for (chip, depth) in
        [(Chip::V60, "[3,3,80,1]"), (Chip::V65, "[3,3,81,1]"), (Chip::V66, "[3,3,81,1]")]
    {
        let nodes = nodes_on(chip, &model);
        assert!(nodes.contains(depth) && !nodes.contains("Concat"), "{nodes}");
    }
}

#[test]
fn slices_of_one_tensor_share_the_node_that_splits_it() {
    let model = model_of(TensorType::i8([1, 32, 32, 64], q(0.05, 0)), |b, x| {
        let filter = weights(b, TensorType::i8([64, 1, 1, 64], q(0.001, 0)));
        let y = b.conv_2d(x, filter, None, Conv2dOptions::default(), q(0.05, 0)).unwrap();
        let halves = [0, 32].map(|start| {
            let axes = [[0, 1], [0, 32], [0, 32], [start, 32]];
            b.slice(y, &axes.map(|[start, count]| AxisSlice::new(start, count))).unwrap()
        });
        let sum = b.add(halves[0], halves[1], q(0.1, 0)).unwrap();
        let filter = weights(b, TensorType::i8([32, 1, 1, 32], q(0.001, 0)));
        b.conv_2d(sum, filter, None, Conv2dOptions::default(), q(0.1, 0)).unwrap()
    });
    assert_eq!(nodes_on(Chip::V66, &model).matches("QuantizedSplit_8").count(), 1);
}

#[test]
fn auto_leaves_an_input_s_transpose_to_the_host_if_the_dsp_has_no_vector_code_for_it() {
    // A side that is prime cannot be cut into pieces.
    for (sides, place) in [([96, 96], Place::Hexagon), ([7, 1319], Place::Cpu)] {
        let model = model_of(TensorType::i8([1, 3, sides[0], sides[1]], q(0.05, 0)), |b, x| {
            let image = b.transpose(x, &[0, 2, 3, 1]).unwrap();
            let filter = weights(b, TensorType::i8([64, 3, 3, 3], q(0.001, 0)));
            b.conv_2d(image, filter, None, Conv2dOptions::default(), q(0.1, 0)).unwrap()
        });
        assert_eq!(places(&plan_for(&model, Device::Auto)), [place, Place::Hexagon]);
        assert_eq!(places(&plan_for(&model, Device::Hexagon)), [Place::Hexagon; 2]);
    }
}
