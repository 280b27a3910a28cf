//! What a plan is estimated to cost, and what the `auto` device makes of that.

use hexbridge::{
    Chip, Conv2dOptions, DataType, Device, Model, ModelBuilder, Options, Plan, Quantization,
    ReasonKind, Target, TensorType, UnaryFunction, samples,
};

/// A 1x1 convolution, and a cosine of floats that only the CPU has.
fn pointwise(shape: [usize; 4], outputs: usize) -> Model {
    let (coding, mut b) = (Quantization::new(0.02, 128), ModelBuilder::new());
    let x = b.input("x", TensorType::u8(shape, coding)).unwrap();
    let ty = TensorType::u8([outputs, 1, 1, shape[3]], coding);
    let filter = b.constant("filter", ty, &vec![130_u8; outputs * shape[3]]).unwrap();
    let y = b.conv_2d(x, filter, None, Conv2dOptions::default(), coding).unwrap();
    let angle = b.input("angle", TensorType::f32([4])).unwrap();
    let cosine = b.unary(UnaryFunction::Cos, angle, None).unwrap();
    b.finish([y, cosine]).unwrap()
}

fn plan(model: &Model, chip: Chip, options: &Options) -> Plan {
    Plan::new(model, &Target::for_chip(chip), options).unwrap()
}

#[test]
fn every_node_that_the_samples_lower_to_has_been_measured() {
    let (options, mut nodes) = (Options::default().device(Device::Hexagon), 0);
    let types = [DataType::U8, DataType::I8, DataType::F32, DataType::I32, DataType::Bool];
    for sample in samples::all().flat_map(|sample| sample.models(&types).unwrap()) {
        for &chip in Chip::ALL {
            let plan = plan(&sample.model, chip, &options);
            for (partition, estimate) in plan.partitions().iter().zip(plan.summary().partitions) {
                let guess = estimate.nodes.iter().find(|node| node.is_guess);
                assert_eq!(
                    guess.and_then(|node| partition.graph().get(node.id)),
                    None,
                    "{sample}, {chip}"
                );
                nodes += estimate.nodes.len();
            }
        }
    }
    assert!(nodes > 1000, "{nodes}");
}

#[test]
fn a_summary_adds_up_what_each_device_does() {
    let plan = plan(
        &pointwise([1, 16, 16, 32], 64),
        Chip::V66,
        &Options::default().device(Device::Hexagon),
    );
    let summary = plan.summary();
    assert_eq!([summary.multiply_adds, summary.dsp_multiply_adds], [16 * 16 * 32 * 64; 2]);
    assert_eq!([summary.input_bytes, summary.output_bytes], [16 * 16 * 32, 16 * 16 * 64]);
    assert_eq!(summary.operation_packets, [summary.packets() - summary.partitions[0].overhead, 0]);
    assert_eq!(summary.reasons, [(ReasonKind::NoNode, vec![plan.operations()[1].id()])]);
    assert_eq!(summary.least_time().as_nanos(), u128::from(summary.packets() / 4));
    assert!(
        summary.weight_bytes() > 2 * 32 * 64 && summary.activation_bytes() > summary.output_bytes
    );
}

#[test]
fn auto_weighs_the_bytes_that_cross_unless_it_is_given_a_least_amount() {
    // Both have 2^21 multiply-adds. The second carries a byte for each.
    let (deep, wide) = (pointwise([1, 8, 8, 128], 256), pointwise([1, 256, 256, 1], 32));
    let calls = |model, options| plan(model, Chip::V60, &options).partitions().len();
    assert_eq!([&deep, &wide].map(|model| calls(model, Options::default())), [1, 0]);
    for (least, expected) in [(1 << 21, 1), ((1 << 21) + 1, 0)] {
        assert_eq!(
            [&deep, &wide].map(|model| calls(model, Options::default().least_offload(least))),
            [expected; 2]
        );
    }
    let declined = plan(&wide, Chip::V60, &Options::default());
    assert!(declined.operations()[0].reason().unwrap().contains("carries 2162688 bytes"));
}
