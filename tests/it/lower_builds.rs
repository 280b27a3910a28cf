//! Lowering is right, and stays on the DSP, on every chip and on older runtimes.

use hexbridge::graph::Build;
use hexbridge::{
    Activation, BinaryFunction, Chip, Conv2dOptions, DataType, Device, Model, ModelBuilder,
    OperandId, Options, Padding, Plan, ReasonKind, Runtime, Target, Tensor, TensorType,
    UnaryFunction, samples, verify,
};

use crate::support::models::{model_of, noise, plan_for, q, run_on, views, weights};

/// Those of the skels that have shipped, oldest first, and one that hexbridge does not know.
const VERSIONS: [u32; 6] = [0x20500, 0x20600, 0x20B00, 0x20F00, 0x21401, 0x21A01];

fn builds() -> impl Iterator<Item = Build> {
    Chip::ALL
        .iter()
        .flat_map(|&chip| VERSIONS.map(|version| Build::new(chip).with_version(version)))
}

fn run(plan: &Plan, model: &Model, runtime: &Runtime) -> Vec<Tensor> {
    plan.compile(runtime)
        .unwrap()
        .session()
        .run(&views(&verify::noise_inputs(model, 0).unwrap()))
        .unwrap()
}

/// Asserts that the model is one partition, whose results are within a step of the CPU's.
#[track_caller]
fn assert_right(model: &Model, build: impl Into<Build>) {
    let (build, options) = (build.into(), Options::default().device(Device::Hexagon));
    let runtime = Runtime::simulator_for(build);
    let plan = Plan::new(model, &runtime.target().strict(), &options).unwrap();
    assert_eq!(plan.operations().iter().find_map(|operation| operation.reason()), None, "{build}");
    assert_eq!(plan.partitions().len(), 1, "{build}");
    let expected = run_on(model, Device::Cpu);
    let codes = expected[0].as_ref();
    assert!(codes.iter().any(|&code| code != codes[0]), "every result is the same");
    let gap = verify::largest_tensor_gap(&run(&plan, model, &runtime), &expected);
    assert!(gap <= 1.0, "{build}: {gap} steps off");
}

/// Small weights, and in each output channel one as far from the zero point as it can be.
fn outliers(b: &mut ModelBuilder, shape: [usize; 4], zero: u8) -> OperandId {
    let ty = TensorType::u8(shape, q(0.01, zero.into()));
    let mut codes = noise(&ty, 3).as_ref().to_vec();
    codes.iter_mut().for_each(|code| *code = zero.clamp(4, 251) - 4 + *code % 9);
    let row_len = codes.len() / shape[0];
    for (index, row) in codes.chunks_mut(row_len).enumerate() {
        row[index * 7 % row_len] = if zero < 128 { 255 } else { 0 };
    }
    b.constant("", ty, &codes).unwrap()
}

fn with_outliers(zero: u8) -> Vec<Model> {
    let (same, output) = (Conv2dOptions::default().padding(Padding::Same), q(0.06, 128));
    let image = |depth| TensorType::u8([1, 6, 7, depth], q(0.02, 100));
    let conv = |depth, filter, options| {
        model_of(image(depth), |b, x| {
            let filter = outliers(b, filter, zero);
            b.conv_2d(x, filter, None, options, output).unwrap()
        })
    };
    vec![
        conv(16, [8, 3, 3, 16], same),
        conv(96, [40, 1, 1, 96], same),
        conv(16, [8, 3, 3, 16], same.stride(2, 3)),
        conv(3, [8, 3, 3, 3], same.stride(3, 3)),
        conv(16, [8, 3, 3, 16], same.dilation(2, 2)),
        conv(16, [8, 9, 1, 16], same),
        conv(80, [8, 3, 3, 40], same),
        model_of(image(16), |b, x| {
            let filter = outliers(b, [8, 4, 4, 16], zero);
            b.transpose_conv_2d(x, filter, None, [12, 14], same.stride(2, 2), output).unwrap()
        }),
    ]
}

#[test]
fn weights_beyond_a_signed_byte_are_not_rounded_again() {
    for model in [0, 127, 129, 230].into_iter().flat_map(with_outliers) {
        builds()
            .filter(|build| build.version >= 0x20F00)
            .for_each(|build| assert_right(&model, build));
    }
}

#[test]
fn convolutions_do_without_the_nodes_that_the_oldest_runtimes_lack() {
    for model in with_outliers(20) {
        builds()
            .filter(|build| build.version < 0x20F00)
            .for_each(|build| assert_right(&model, build));
    }
}

#[test]
fn every_sample_that_is_offloaded_stays_so_on_older_runtimes() {
    let options = Options::default().device(Device::Hexagon);
    let reasons = |plan: &Plan| {
        plan.operations()
            .iter()
            .flat_map(|operation| operation.reason().map(str::to_owned))
            .collect::<Vec<_>>()
    };
    let data_types = [DataType::U8, DataType::I8, DataType::F32];
    let samples: Vec<_> =
        samples::all().flat_map(|sample| sample.models(&data_types).unwrap()).collect();
    let mut lost = Vec::new();
    for (chip, version) in
        [(Chip::V60, VERSIONS[0]), (Chip::V65, VERSIONS[2]), (Chip::V66, VERSIONS[3])]
    {
        let runtime = Runtime::simulator_for(Build::new(chip).with_version(version));
        for sample in samples
            .iter()
            .filter(|sample| reasons(&plan_for(&sample.model, Device::Hexagon)).is_empty())
        {
            let plan = Plan::new(&sample.model, runtime.target(), &options).unwrap();
            lost.extend(
                reasons(&plan).iter().map(|reason| format!("{version:#x}, {sample}: {reason}")),
            );
            let inputs = verify::noise_inputs(&sample.model, 0).unwrap();
            let comparison = plan.compare(&runtime, None, &views(&inputs)).unwrap();
            assert!(comparison.first_fault().is_none(), "{version:#x}, {sample}: {comparison:?}");
        }
    }
    // The oldest lacks these nodes, and there is no way round them.
    lost.retain(|loss| {
        let lacks = |node: &&str| loss.contains(&format!("this runtime has no {node}"));
        let is_known = [
            "Select_",
            "TopK_8",
            "Round_f",
            "QuantizedEqual_8",
            "QuantizedNotEqual_8",
            "QuantizedLess",
            "QuantizedGreater",
        ]
        .iter()
        .any(lacks);
        !(is_known && loss.starts_with(&format!("{:#x}", VERSIONS[0])))
    });
    assert_eq!(lost, [""; 0]);
}

#[test]
fn a_tall_depthwise_filter_pads_no_more_rows_than_an_older_runtime_can() {
    let coding = q(0.02, 128);
    let model = model_of(TensorType::u8([1, 8, 8, 32], coding), |b, x| {
        let filter = weights(b, TensorType::u8([1, 7, 7, 32], coding));
        b.depthwise_conv_2d(
            x,
            filter,
            None,
            Conv2dOptions::default().padding(Padding::Same),
            q(0.3, 128),
        )
        .unwrap()
    });
    builds().for_each(|build| assert_right(&model, build));
}

#[test]
fn a_plan_for_another_chip_is_made_again() {
    let model = with_outliers(0).remove(0);
    let plan = plan_for(&model, Device::Hexagon);
    let runtime = Runtime::simulator_for(Chip::V66);
    assert_eq!(plan.compile(&runtime).unwrap().plan().target(), &Target::for_chip(Chip::V66));
    assert!(
        verify::largest_tensor_gap(&run(&plan, &model, &runtime), &run_on(&model, Device::Cpu))
            <= 1.0
    );
}

#[test]
fn rows_too_wide_for_the_scratch_memory_of_v65_are_laid_out_otherwise_or_cut() {
    let coding = q(0.02, 128);
    // 2049 has a divisor, and 2053 has none.
    for rows in [2049, 2053] {
        let product = model_of(TensorType::u8([rows, 1024], coding), |b, x| {
            let matrix = weights(b, TensorType::u8([4, 1024], coding));
            b.fully_connected(x, matrix, None, Activation::None, q(2.0, 128)).unwrap()
        });
        assert_right(&product, Chip::V65);
    }
    let image = model_of(TensorType::u8([1, 2, 1401, 512], coding), |b, x| {
        let filter = weights(b, TensorType::u8([2, 3, 3, 512], coding));
        let options = Conv2dOptions::default().padding(Padding::Same).stride(1, 2);
        b.conv_2d(x, filter, None, options, q(4.0, 128)).unwrap()
    });
    assert_right(&image, Chip::V65);
}

/// A convolution whose channels have these multipliers, and results that stay in range.
fn with_multipliers(multipliers: &[f32]) -> Model {
    let (input, output, depth) = (q(0.02, 0), q(0.02, -3), 64);
    model_of(TensorType::i8([1, 4, 8, depth], input), |b, x| {
        let ty = TensorType::new(DataType::I8, [multipliers.len(), 1, 1, depth])
            .per_channel(0, multipliers);
        let mut codes = noise(&ty, 1).as_slice::<i8>().unwrap().to_vec();
        for (row, _) in
            codes.chunks_mut(depth).zip(multipliers).filter(|(_, multiplier)| **multiplier > 0.1)
        {
            row.fill(0);
            // The second reads a channel that is clamped to zero, and leaves no room to refine the scale.
            row[..2].copy_from_slice(&[1, 127]);
        }
        let mask: Vec<i8> = (0..depth).map(|channel| (channel != 1).into()).collect();
        let mask = b.constant("", TensorType::i8([depth], q(1.0, 0)), &mask).unwrap();
        let x = b.binary(BinaryFunction::Mul, x, mask, Activation::None, input).unwrap();
        let filter = b.constant("", ty, &codes).unwrap();
        b.conv_2d(x, filter, None, Conv2dOptions::default(), output).unwrap()
    })
}

#[test]
fn channel_scales_far_apart_or_above_the_output_scale_stay_within_a_step() {
    for multipliers in [&[0.9, 2e-3, 1e-4, 1e-8][..], &[1.7, 1e-3], &[1.0, 5.3, 70.0, 900.0, 1e-3]]
    {
        // Older ones take no scale per channel at all.
        let builds = builds().filter(|build| build.version >= 0x20B00);
        builds.for_each(|build| assert_right(&with_multipliers(multipliers), build));
    }
}

#[test]
fn one_scale_above_the_output_scale_and_a_tiny_output_range_stay_within_a_step() {
    for (rows, unit, multiplier) in [(1, 0.02, 1.0), (1, 0.02, 1.6), (9, 0.02, 3.0), (9, 2e-6, 0.7)]
    {
        let model = model_of(TensorType::u8([rows, 32], q(unit, 128)), |b, x| {
            let diagonal: Vec<u8> = (0..32 * 32)
                .map(|at| if at == 1 { 255 } else { 20 + u8::from(at % 33 == 0) })
                .collect();
            let matrix =
                b.constant("", TensorType::u8([32, 32], q(multiplier, 20)), &diagonal).unwrap();
            b.fully_connected(x, matrix, None, Activation::None, q(unit, 100)).unwrap()
        });
        builds().for_each(|build| assert_right(&model, build));
    }
}

#[test]
fn floor_is_exact_without_its_node() {
    let values = [
        -1e30,
        -8_388_607.5,
        -2.5,
        -1.0,
        -1e-45,
        0.0,
        0.4,
        0.5,
        1.5,
        3.0,
        4_194_304.5,
        16_777_218.0,
        f32::INFINITY,
    ];
    let ty = TensorType::f32([values.len()]);
    let model = model_of(ty.clone(), |b, x| b.unary(UnaryFunction::Floor, x, None).unwrap());
    let runtime = Runtime::simulator_for(Build::default().with_version(VERSIONS[0]));
    let plan =
        Plan::new(&model, runtime.target(), &Options::default().device(Device::Hexagon)).unwrap();
    assert_eq!(plan.partitions().len(), 1);
    let found = plan
        .compile(&runtime)
        .unwrap()
        .session()
        .run(&[Tensor::new(ty, &values).unwrap().view()])
        .unwrap();
    assert_eq!(found[0].as_slice::<f32>().unwrap(), values.map(f32::floor));
}

#[test]
fn a_call_carries_no_more_tensors_than_fastrpc_can() {
    let ty = TensorType::u8([4], q(0.02, 128));
    let build = |inputs: usize, outputs: usize, joined: bool| {
        let mut b = ModelBuilder::new();
        let sources: Vec<_> = (0..inputs).map(|_| b.input("", ty.clone()).unwrap()).collect();
        let negate = |index| b.unary(UnaryFunction::Neg, sources[index % inputs], None).unwrap();
        let results: Vec<_> = (0..outputs).map(negate).collect();
        let results = if joined { vec![b.concat(&results, 0, None).unwrap()] } else { results };
        b.finish(results).unwrap()
    };
    for (inputs, outputs, joined, partitions) in
        [(252, 254, false, 1), (253, 253, false, 2), (1, 255, false, 2), (1, 600, true, 1)]
    {
        let model = build(inputs, outputs, joined);
        assert_eq!(
            plan_for(&model, Device::Hexagon).partitions().len(),
            partitions,
            "{inputs} to {outputs}"
        );
        assert_eq!(run_on(&model, Device::Hexagon), run_on(&model, Device::Cpu));
    }
    let too_wide = build(600, 600, true);
    let plan = plan_for(&too_wide, Device::Hexagon);
    assert_eq!(plan.operations()[600].reason_kind(), Some(ReasonKind::Shape));
    assert_eq!(run_on(&too_wide, Device::Hexagon), run_on(&too_wide, Device::Cpu));
}

#[test]
fn v65_gets_no_row_of_more_pixels_than_it_can_count() {
    // One row would fill the vectors best, and fit its memory.
    for shape in [[1, 177, 241, 25], [1, 1, 40_001, 8]] {
        let model = model_of(TensorType::i8(shape, q(0.05, 0)), |b, x| {
            let filter = weights(b, TensorType::i8([48, 1, 1, shape[3]], q(0.001, 0)));
            b.conv_2d(x, filter, None, Conv2dOptions::default(), q(0.05, 0)).unwrap()
        });
        assert_right(&model, Chip::V65);
        let options = Options::default().device(Device::Hexagon);
        let plan = Plan::new(&model, &Target::for_chip(Chip::V65), &options).unwrap();
        let nodes = plan.partitions()[0].graph().iter().filter_map(|node| node.as_op());
        let mut layers = nodes.filter(|node| node.op.name().contains("Supernode"));
        assert!(layers.all(|node| node.outputs[0].max_sizes[2] <= 32_760));
    }
}
