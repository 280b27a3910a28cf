//! Positions, lengths and conditions that are computed in each run.

use hexbridge::{Device, Place, Tensor, TensorView};

use crate::support::models::{places, plan_for, session_on};
use crate::support::tflite::Field::Int;
use crate::support::tflite::{BOOL, F32, I32, Tflite, tensor};

/// A file whose inputs are the matrix `[3, 4]` and the scalar `i`. `build` gets them, and gives the
/// name and the inputs of the last operator.
fn file(
    result: i8,
    build: impl FnOnce(&mut Tflite, i32, i32) -> (&'static str, Vec<i32>),
) -> Tflite {
    let mut file = Tflite::default();
    let (matrix, i) = (file.input(tensor(F32, &[3, 4])), file.input(tensor(I32, &[])));
    let (name, inputs) = build(&mut file, matrix, i);
    let output = file.output(tensor(result, &[]));
    file.operator(name, &inputs, &[output]);
    file
}

fn scalar(file: &mut Tflite, number: i32) -> i32 {
    file.constant(tensor(I32, &[]), &[number])
}

fn list(file: &mut Tflite, numbers: [i32; 2]) -> i32 {
    file.constant(tensor(I32, &[2]), &numbers)
}

fn with_number(file: &mut Tflite, name: &str, i: i32, number: i32) -> i32 {
    let (number, result) = (scalar(file, number), file.tensor(tensor(I32, &[])));
    file.operator(name, &[i, number], &[result]);
    result
}

/// The list `[row, column]`, of which the row is constant.
fn pack(file: &mut Tflite, row: i32, column: i32) -> i32 {
    let (row, packed) = (scalar(file, row), file.tensor(tensor(I32, &[2])));
    file.operator("PACK", &[row, column], &[packed]).options(59, [Int(2), Int(0)]);
    packed
}

fn run(file: &Tflite, device: Device, i: i32) -> Result<Vec<f64>, String> {
    let (matrix, i): ([f32; 12], _) = (std::array::from_fn(|at| at as f32), [i]);
    let inputs = [TensorView::new(&[3, 4], &matrix), TensorView::new(&[], &i)];
    let outputs = session_on(&file.model(), device).run(&inputs).map_err(|error| error.to_string());
    Ok(outputs?[0].values())
}

/// `matrix[1:3, i:end]`, where `end` is that operator's result for `i` and 2.
fn strided(operator: &str) -> Tflite {
    file(F32, |file, matrix, i| {
        let end = with_number(file, operator, i, 2);
        ("STRIDED_SLICE", vec![matrix, pack(file, 1, i), pack(file, 3, end), list(file, [1, 1])])
    })
}

#[test]
fn a_slice_of_a_fixed_size_follows_its_begin_and_fails_outside_its_input() {
    let slice =
        file(F32, |file, matrix, i| ("SLICE", vec![matrix, pack(file, 1, i), list(file, [-1, 2])]));
    assert!(!places(&plan_for(&slice.model(), Device::Hexagon)).contains(&Place::Cpu));
    for device in [Device::Cpu, Device::Hexagon] {
        for file in [&slice, &strided("ADD")] {
            assert_eq!(run(file, device, 2).unwrap(), [6.0, 7.0, 10.0, 11.0]);
            for outside in [3, -5, i32::MAX, i32::MIN] {
                let message = run(file, device, outside).unwrap_err();
                assert!(message.contains("index"), "{message}");
            }
        }
        assert_eq!(run(&strided("ADD"), device, -4).unwrap(), [4.0, 5.0, 8.0, 9.0]);
    }
}

#[test]
fn a_range_of_a_fixed_length_follows_its_start() {
    let range = file(I32, |file, _, i| {
        ("RANGE", vec![i, with_number(file, "SUB", i, 5), scalar(file, -2)])
    });
    assert_eq!(run(&range, Device::Cpu, 3).unwrap(), [3.0, 1.0, -1.0]);
}

#[test]
fn a_shape_that_depends_on_the_data_is_refused() {
    let files = [
        strided("MUL"),
        file(F32, |file, matrix, i| ("SLICE", vec![matrix, pack(file, 1, i), list(file, [1, -1])])),
        file(I32, |file, _, i| ("RANGE", vec![scalar(file, 0), i, scalar(file, 1)])),
    ];
    for message in files.map(|file| file.error()) {
        assert!(message.contains("depends on the input data"), "{message}");
    }
}

#[test]
fn a_sequence_longer_than_its_axis_fails_the_run() {
    let mut file = file(F32, |file, matrix, i| {
        let (three, lengths) =
            (file.constant(tensor(I32, &[1]), &[3]), file.tensor(tensor(I32, &[3])));
        file.operator("FILL", &[three, i], &[lengths]);
        ("REVERSE_SEQUENCE", vec![matrix, lengths])
    });
    file.operators.last_mut().unwrap().options(87, [Int(1), Int(0)]);
    assert_eq!(run(&file, Device::Cpu, 3).unwrap()[4..8], [6.0, 5.0, 4.0, 7.0]);
    let message = run(&file, Device::Cpu, 5).unwrap_err();
    assert!(message.contains("index 4 is out of range for a size of 4"), "{message}");
}

#[test]
fn the_dsp_takes_any_byte_but_zero_as_true() {
    let mut file = Tflite::default();
    let (a, b) = (file.input(tensor(BOOL, &[3])), file.constant(tensor(BOOL, &[3]), &[4_u8, 0, 0]));
    let output = file.output(tensor(BOOL, &[3]));
    file.operator("LOGICAL_OR", &[b, a], &[output]);
    let model = file.model();
    assert_eq!(places(&plan_for(&model, Device::Hexagon)), [Place::Hexagon]);
    let mut flags = Tensor::zeros(model.inputs()[0].ty().clone()).unwrap();
    flags.as_mut()[1] = 0x80;
    let outputs = session_on(&model, Device::Hexagon).run(&[flags.view()]).unwrap();
    assert_eq!(outputs[0].as_slice(), Some(&[true, true, false][..]));
}
