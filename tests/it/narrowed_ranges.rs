//! A ReLU6 within a wider range, between two convolutions.

use hexbridge::{
    Activation, Conv2dOptions, DataType, Device, Model, ModelBuilder, OperandId, Options, Plan,
    Target, TensorType,
};

use crate::support::models::{compare, listing, plan_for, q, run_on, steps_apart, weights};

fn layer(b: &mut ModelBuilder, x: OperandId, activation: Activation, step: f32) -> OperandId {
    let filter = weights(b, TensorType::i8([32, 1, 1, 32], q(0.001, 0)));
    let bias = Vec::from_iter((0..32).map(|channel| 3000 * channel - 30_000));
    let bias = b.constant("", TensorType::new(DataType::I32, [32]), &bias).unwrap();
    b.conv_2d(x, filter, bias, Conv2dOptions::default().activation(activation), q(step, 0)).unwrap()
}

/// The tensor between the layers has `step`, and is an output too if it is `exposed`.
fn two_layers(step: f32, exposed: bool) -> Model {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::i8([1, 8, 8, 32], q(0.1, 0))).unwrap();
    let between = layer(&mut b, x, Activation::Relu6, step);
    let y = layer(&mut b, between, Activation::None, 0.05);
    b.finish([y].into_iter().chain(exposed.then_some(between))).unwrap()
}

#[test]
fn the_next_layer_reads_the_finer_codes() {
    // The second step does not divide 6.
    for (step, most) in [(0.05, 1.0), (0.07, 2.0)] {
        let model = two_layers(step, false);
        assert!(!listing(&model).contains("Requantize"), "{}", listing(&model));
        assert!(steps_apart(&model) <= most);
        let comparison = compare(&model, &plan_for(&model, Device::Hexagon), 0).unwrap();
        assert!(comparison.first_fault().is_none() && comparison.outputs[0].max <= most);
    }
}

#[test]
fn the_model_s_codes_stay_where_anything_depends_on_them() {
    for model in [two_layers(0.05, true), two_layers(0.1, false)] {
        assert!(listing(&model).contains("Requantize"));
    }
    let model = two_layers(0.05, false);
    let options = Options::default().device(Device::Hexagon).strict(true);
    let strict = Plan::new(&model, &Target::default(), &options).unwrap();
    assert!(strict.partitions()[0].graph().to_string().contains("Requantize"));
    // It is too small for the DSP.
    assert_eq!(run_on(&model, Device::Auto), run_on(&model, Device::Cpu));
}
