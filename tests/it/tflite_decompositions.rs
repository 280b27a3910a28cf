//! Operators that become many primitives: their state from run to run, and what they refuse.

use hexbridge::{Device, Scalar, Tensor};

use crate::support::models::session_on;
use crate::support::tflite::Field::{Byte, Int};
use crate::support::tflite::{F32, I8, I16, I32, Table, Tflite, tensor};
use crate::tflite_edges::{file, run};

fn variable(file: &mut Tflite, tensor: Table) -> i32 {
    file.tensor(tensor.with(5, Byte(1)))
}

fn floats(file: &mut Tflite, shape: &[i32], values: &[f32]) -> i32 {
    file.constant(tensor(F32, shape), values)
}

/// Feeds one number in each run, on both devices.
#[track_caller]
fn assert_streams<T: Scalar + PartialEq + std::fmt::Debug>(
    file: &Tflite,
    inputs: &[T],
    expected: &[T],
) {
    let model = file.model();
    for device in [Device::Cpu, Device::Hexagon] {
        let mut session = session_on(&model, device);
        let outputs = inputs.iter().map(|&value| {
            let input = Tensor::new(model.inputs()[0].ty().clone(), &[value]).unwrap();
            session.run(&[input.view()]).unwrap()[0].as_slice::<T>().unwrap()[0]
        });
        assert_eq!(Vec::from_iter(outputs), expected, "{device:?}");
    }
}

/// Its state becomes `2 * x + state / 2 + 1`.
fn rnn(name: &str, shape: &[i32]) -> Tflite {
    file(name, [tensor(F32, shape), tensor(F32, shape)], |file| {
        let matrices = [2.0, 0.5].map(|weight| floats(file, &[1, 1], &[weight]));
        [&matrices[..], &[floats(file, &[1], &[1.0]), variable(file, tensor(F32, &[1, 1]))]]
            .concat()
    })
}

#[test]
fn an_rnn_goes_on_from_its_last_run() {
    assert_streams::<f32>(&rnn("RNN", &[1, 1]), &[1.0, 0.0, -2.0], &[3.0, 2.5, -1.75]);
    let sequence = |time_steps| rnn("UNIDIRECTIONAL_SEQUENCE_RNN", &[1, time_steps, 1]);
    assert_eq!(run::<f32, f32>(&sequence(3), Device::Cpu, &[1.0, 0.0, -2.0]), [3.0, 2.5, -1.75]);
    assert_eq!(sequence(0).model().outputs()[0].ty().shape(), [1, 0, 1]);
    assert!(
        sequence(100_001).error().ends_with("the sequence needs 100001 steps; the limit is 100000")
    );
    assert!(
        rnn("RNN", &[1, 2]).error().ends_with("the input matrix has shape [1, 1]; expected [1, 2]")
    );
}

#[test]
fn an_svdf_remembers_as_many_runs_as_it_has_time_weights() {
    // An impulse shows the time weights from last to first: those of one filter plus twice the other's.
    let (features, times, expected) = ([1_i8, 2], [1_i16, 2, 3, 10, 20, -30], [-52_i8, 47, 26, 5]);
    let codes = |data_type, shape: &[i32]| tensor(data_type, shape).scaled(&[1.0], 0);
    let mut quantized = file("SVDF", [codes(I8, &[1, 1]), codes(I8, &[1, 1])], |file| {
        let weights = [
            file.constant(codes(I8, &[2, 1]), &features),
            file.constant(codes(I16, &[2, 3]), &times),
        ];
        [weights, [file.constant(tensor(I32, &[1]), &[5]), variable(file, codes(I16, &[1, 6]))]]
            .concat()
    });
    quantized.operators[0].options(6, [Int(2), Byte(1)]);
    assert_streams::<i8>(&quantized, &[1, 0, 0, 0], &expected);

    let mut hybrid = file("SVDF", [tensor(F32, &[1, 1]), tensor(F32, &[1, 1])], |file| {
        let times = times.map(|weight| weight as i8);
        let weights = [
            file.constant(codes(I8, &[2, 1]), &features),
            file.constant(codes(I8, &[2, 3]), &times),
        ];
        [weights, [floats(file, &[1], &[5.0]), variable(file, tensor(F32, &[1, 6]))]].concat()
    });
    hybrid.operators[0].options(6, [Int(2), Byte(1)]);
    assert_streams(&hybrid, &[1.0, 0.0, 0.0, 0.0], &expected.map(|code| f32::from(code.max(0))));
    for rank in [0, 3] {
        hybrid.operators[0].options(6, [Int(rank)]);
        assert!(hybrid.error().ends_with(&format!("do not make groups of rank {rank}")));
    }
}

#[test]
fn a_transposed_volume_has_only_the_bias_where_no_tap_reaches() {
    let transposed = |depth, stride| {
        let mut file = Tflite::default();
        let (x, y) = (file.input(tensor(F32, &[1, 2, 1, 1, 1])), file.output(tensor(F32, &[])));
        let (filter, bias) =
            (floats(&mut file, &[2, 1, 1, 1, 1], &[1.0, 10.0]), floats(&mut file, &[1], &[0.5]));
        let shape = file.list(&[1, depth, 1, 1, 1]);
        file.operator("CONV_3D_TRANSPOSE", &[shape, filter, x, bias], &[y])
            .options(106, [Byte(1), Int(stride), Int(1), Int(1)]);
        file
    };
    for device in [Device::Cpu, Device::Hexagon] {
        assert_eq!(
            run::<f32, f32>(&transposed(5, 3), device, &[1.0, 2.0]),
            [1.5, 10.5, 0.5, 2.5, 20.5]
        );
    }
    assert!(
        transposed(8, 3).error().contains("the input's volume is [2, 1, 1]; expected [3, 1, 1]")
    );
    assert!(transposed(5, 0).error().contains("along axis 1, the stride is"));
}
