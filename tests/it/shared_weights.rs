//! Weights with many readers are kept once, and each reader still gets its own result.

use hexbridge::verify::noise_inputs;
use hexbridge::{
    Activation, Conv2dOptions, Device, Error, ModelBuilder, OperandId, Runtime, Tensor, TensorType,
};

use crate::support::models::{noise, plan_for, q, session_on, views};
use crate::support::tflite::{F32, Field, Tflite, tensor};

/// One of many ways to read the same 2,304 bytes as a filter, chosen by `seed`.
fn reader(b: &mut ModelBuilder, seed: u64) -> Result<OperandId, Error> {
    let rng = &mut fastrand::Rng::with_seed(seed);
    let is_signed = rng.bool();
    let ty = |shape: &[usize], scale, zero: i32| match is_signed {
        true => TensorType::i8(shape, q(scale, zero)),
        false => TensorType::u8(shape, q(scale, zero + 128)),
    };
    let (kind, side) = (rng.usize(..4), rng.usize(1..3) * 8);
    let shapes: [&[usize]; 4] = [&[48, 48], &[16, 3, 3, 16], &[1, 3, 3, 256], &[16, 3, 3, 16]];
    let shape = if kind == 1 && rng.bool() { &[32, 3, 3, 8] } else { shapes[kind] };
    // Small weights, which lowering spreads out if the output's step is fine.
    let bytes = noise(&TensorType::u8([2304], q(1.0, 0)), 1);
    let bytes: Vec<u8> = bytes.as_ref().iter().map(|byte| 100 + byte % 24).collect();
    let zero = if is_signed { 0 } else { [0, -16, 120][rng.usize(..3)] };
    let filter = Tensor::from_bytes(ty(shape, [0.01, 0.003][rng.usize(..2)], zero), &bytes)?;
    let filter = b.constant_tensor("", filter)?;
    let out = if kind == 2 { 256 } else { shape[0] };
    let bias: Vec<_> = (0..out).map(|_| rng.i32(-9000..9000)).collect();
    let bias = b.constant("", TensorType::new(hexbridge::DataType::I32, [out]), &bias)?;
    // A filter of 8 channels may have two groups.
    let depth = shape[shape.len() - 1].max(rng.usize(1..3) * 8);
    let image = [1, side, side, depth];
    let x = b.input("", ty(if kind == 0 { &[3, 48] } else { &image }, 0.02, rng.i32(-9..9)))?;
    let output = ty(&[], [0.5, 0.1, 1e-4][rng.usize(..3)], rng.i32(-9..9)).quantization();
    let (stride, dilation) = (rng.usize(1..3), rng.usize(1..3));
    let options = Conv2dOptions::default().stride(stride, stride).padding(hexbridge::Padding::Same);
    match kind {
        0 => b.fully_connected(x, filter, bias, Activation::None, output),
        1 => b.conv_2d(x, filter, bias, options.dilation(dilation, dilation), output),
        2 => b.depthwise_conv_2d(x, filter, bias, options.dilation(dilation, dilation), output),
        _ => b.transpose_conv_2d(x, filter, bias, [side * stride; 2], options, output),
    }
}

#[test]
fn each_reader_gets_what_it_would_get_alone() {
    let model = |seeds: std::ops::Range<u64>| {
        let mut b = ModelBuilder::new();
        let outputs: Vec<_> = seeds.map(|seed| reader(&mut b, seed).unwrap()).collect();
        b.finish(outputs).unwrap()
    };
    let together = model(0..100);
    let inputs = noise_inputs(&together, 0).unwrap();
    for device in [Device::Cpu, Device::Hexagon] {
        let outputs = session_on(&together, device).run(&views(&inputs)).unwrap();
        for (seed, (input, output)) in (0..).zip(inputs.iter().zip(outputs)) {
            let alone = session_on(&model(seed..seed + 1), device).run(&[input.view()]).unwrap();
            assert!(alone == [output], "seed {seed} on {device:?}");
        }
    }
}

#[test]
fn folds_of_one_buffer_differ_where_their_scales_or_parameters_do() {
    let mut file = Tflite::default();
    let codes =
        |scale, shape: &[i32]| tensor(crate::support::tflite::I8, shape).scaled(&[scale], 0);
    let values: Vec<i8> = (0..1024).map(|index| (index % 100) as i8).collect();
    file.constant(codes(1.0, &[1024]), &values);
    let cases = [
        (1.0, [2, 512], [1, 0]),
        (2.0, [2, 512], [1, 0]),
        (1.0, [512, 2], [1, 0]),
        (1.0, [2, 512], [0, 1]),
    ];
    for (scale, shape, order) in cases {
        let (source, list) =
            (file.tensor(codes(scale, &shape).with(2, Field::Int(1))), file.list(&order));
        let shape = order.map(|axis| shape[axis as usize]);
        let (moved, output) = (file.tensor(codes(scale, &shape)), file.output(tensor(F32, &shape)));
        file.operator("TRANSPOSE", &[source, list], &[moved]);
        file.operator("DEQUANTIZE", &[moved], &[output]);
    }
    let outputs = session_on(&file.model(), Device::Cpu).run(&[]).unwrap();
    assert_eq!(
        outputs.iter().map(|output| output.values()[1]).collect::<Vec<_>>(),
        [12.0, 24.0, 2.0, 1.0]
    );
}

#[test]
fn packed_weights_past_the_limit_are_refused_before_any_is_packed() {
    let mut file = Tflite::default();
    file.constant(tensor(F32, &[1 << 21]), &vec![0.0_f32; 1 << 21]);
    // Each reads one buffer in another shape.
    for depth in (1 << 15) - 1000..1 << 15 {
        let weights = file.tensor(tensor(F32, &[64, depth]).with(2, Field::Int(1)));
        let (x, y) = (file.input(tensor(F32, &[1, depth])), file.output(tensor(F32, &[1, 64])));
        file.operator("FULLY_CONNECTED", &[x, weights, -1], &[y]).options(8, []);
    }
    let plan = plan_for(&file.model(), Device::Cpu);
    let mut result = None;
    let allocated =
        allocation_counter::measure(|| result = plan.compile(&Runtime::simulator()).err());
    let Some(Error::Limit(limit)) = result else { panic!("{result:?}") };
    assert_eq!(limit.subject, "packing the weights");
    assert!(allocated.bytes_max < 20 << 20, "{allocated:?}");
}

#[cfg(target_os = "linux")]
mod peak_memory {
    use hexbridge::{Model, Place};

    use super::*;
    use crate::support::process::{PLAIN_HEAP, memory, test_alone};
    use crate::support::tflite::{F16, I8, I32, Table};

    /// A chain of `uses` steps, each of which `step` makes from its number and its input.
    fn chain(
        mut file: Tflite,
        input: Table,
        uses: i32,
        mut step: impl FnMut(&mut Tflite, i32, i32) -> i32,
    ) -> Tflite {
        let x = file.input(input);
        file.outputs = vec![(0..uses).fold(x, |x, number| step(&mut file, number, x))];
        file
    }

    fn multiply(file: &mut Tflite, inputs: [i32; 3], result: Table) -> i32 {
        let y = file.tensor(result);
        file.operator("FULLY_CONNECTED", &inputs, &[y]).options(8, []);
        y
    }

    /// Gives the number of partitions on the hexagon device.
    fn assert_small(file: Tflite) -> usize {
        // One byte off, so that the constants must be copied to be aligned.
        let bytes = bytes::Bytes::from([&[0], &file.bytes()[..]].concat()).slice(1..);
        drop(file);
        let model = Model::from_bytes(bytes).unwrap();
        let inputs = noise_inputs(&model, 0).unwrap();
        let partitions = [Device::Cpu, Device::Auto, Device::Hexagon].map(|device| {
            let mut session = session_on(&model, device);
            session.run(&views(&inputs)).unwrap();
            // The 40 MB are for a release build, whose code takes under 10. This one's takes far more.
            let (peak, plan) = (memory("VmHWM") - memory("RssFile"), session.compiled().plan());
            eprintln!("{device:?}: {:.1} MB", peak as f64 / 1e6);
            assert!(peak < 30_000_000, "{device:?}");
            let mut on_cpu = plan.operations().iter().filter(|it| it.place() == Place::Cpu);
            assert!(device != Device::Hexagon || on_cpu.all(|it| it.kind() == "COS"));
            plan.partitions().len()
        });
        partitions[2]
    }

    fn floats() -> Table {
        tensor(F32, &[1, 256])
    }

    test_alone! { &PLAIN_HEAP, fn of_a_float_matrix_used_1000_times() {
        let mut file = Tflite::default();
        let matrix = file.constant(tensor(F32, &[256, 256]), &vec![1.0_f32 / 256.0; 1 << 16]);
        assert_small(chain(file, floats(), 1000, |file, _, x| multiply(file, [x, matrix, -1], floats())));
    }}

    test_alone! { &PLAIN_HEAP, fn of_an_int8_buffer_in_1000_tensors_of_other_scales() {
        let codes = |number: i32| tensor(I8, &[1, 512]).scaled(&[0.1 + number as f32 * 1e-4], (number % 19).into());
        let mut file = Tflite::default();
        file.constant(tensor(I8, &[1 << 18]), &vec![3_i8; 1 << 18]);
        let biases = [5, -7].map(|bias| file.constant(tensor(I32, &[512]), &[bias; 512]));
        assert_small(chain(file, codes(0), 1000, |file, number, x| {
            let matrix = tensor(I8, &[512, 512]).scaled(&[1e-3 + number as f32 * 1e-6], 0);
            let matrix = file.tensor(matrix.with(2, Field::Int(1)));
            multiply(file, [x, matrix, biases[number as usize % 2]], codes(number + 1))
        }));
    }}

    test_alone! { &PLAIN_HEAP, fn of_a_matrix_that_is_widened_and_transposed_for_each_of_300_partitions() {
        let mut file = Tflite::default();
        file.constant(tensor(F16, &[1 << 16]), &vec![0x1c00_u16; 1 << 16]);
        let order = file.list(&[1, 0]);
        let file = chain(file, floats(), 300, |file, _, x| {
            let halves = file.tensor(tensor(F16, &[256, 256]).with(2, Field::Int(1)));
            let [singles, matrix] = [(); 2].map(|()| file.tensor(tensor(F32, &[256, 256])));
            file.operator("DEQUANTIZE", &[halves], &[singles]);
            file.operator("TRANSPOSE", &[singles, order], &[matrix]);
            let (product, y) = (multiply(file, [x, matrix, -1], floats()), file.tensor(floats()));
            file.operator("COS", &[product], &[y]);
            y
        });
        assert_eq!(assert_small(file), 300);
    }}

    test_alone! { &PLAIN_HEAP, fn of_100_lstm_cells_with_one_matrix() {
        let (mut file, vector) = (Tflite::default(), || tensor(F32, &[1, 128]));
        let matrix = file.constant(tensor(F32, &[128, 128]), &vec![0.01_f32; 1 << 14]);
        let bias = file.constant(tensor(F32, &[128]), &[0.1_f32; 128]);
        assert_small(chain(file, vector(), 100, |file, _, x| {
            let states = [(); 2].map(|()| file.tensor(vector().with(5, Field::Byte(1))));
            let inputs = [&[x][..], &[matrix; 8], &[-1; 3], &[bias; 4], &[-1; 2], &states].concat();
            let y = file.tensor(vector());
            file.operator("LSTM", &inputs, &[y]).options(14, [Field::Byte(4)]);
            y
        }));
    }}
}
