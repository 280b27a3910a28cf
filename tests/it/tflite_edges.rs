//! Corners in which LiteRT's reference kernels decide the result, on both devices.

use hexbridge::{Device, Place, Scalar, Tensor};

use crate::support::models::{places, plan_for, session_on};
use crate::support::tflite::Field::{Byte, Float, Int, Ints};
use crate::support::tflite::{F32, I8, I16, I32, I64, Table, Tflite, U8, tensor};

/// One operator, which reads the model's input and then `constants`.
pub fn file(
    name: &str,
    [input, output]: [Table; 2],
    constants: impl FnOnce(&mut Tflite) -> Vec<i32>,
) -> Tflite {
    let mut file = Tflite::default();
    let inputs = [vec![file.input(input)], constants(&mut file)].concat();
    let output = file.output(output);
    file.operator(name, &inputs, &[output]);
    file
}

pub fn run<A: Scalar, B: Scalar>(file: &Tflite, device: Device, input: &[A]) -> Vec<B> {
    let model = file.model();
    let input = Tensor::new(model.inputs()[0].ty().clone(), input).unwrap();
    session_on(&model, device).run(&[input.view()]).unwrap()[0].as_slice().unwrap().to_vec()
}

/// `place` is where the `hexagon` device runs it.
#[track_caller]
pub fn assert_gives<A: Scalar, B: Scalar + PartialEq + std::fmt::Debug>(
    file: &Tflite,
    place: Place,
    input: &[A],
    expected: &[B],
) {
    assert_eq!(places(&plan_for(&file.model(), Device::Hexagon)), [place]);
    for device in [Device::Cpu, Device::Hexagon] {
        assert_eq!(run::<A, B>(file, device, input), expected, "{device:?}");
    }
}

#[test]
fn a_border_is_coded_for_the_output_and_the_rest_is_copied() {
    let ends =
        || [(0.5, 20), (0.125, -9)].map(|(s, zero)| tensor(I8, &[1, 1, 2, 1]).scaled(&[s], zero));
    let amounts =
        |file: &mut Tflite| file.constant(tensor(I32, &[4, 2]), &[0, 0, 0, 0, 1, 1, 0, 0]);
    let pad = file("PAD", ends(), |file| vec![amounts(file)]);
    assert_gives::<i8, i8>(&pad, Place::Hexagon, &[1, 2], &[-9, 1, 2, -9]);
    let with_value = file("PADV2", ends(), |file| {
        vec![amounts(file), file.constant(tensor(I8, &[]).scaled(&[0.125], -9), &[70_i8])]
    });
    assert_gives::<i8, i8>(&with_value, Place::Hexagon, &[1, 2], &[70, 1, 2, 70]);
    let blocks = file("SPACE_TO_BATCH_ND", ends(), |file| {
        vec![file.list(&[1, 2]), file.constant(tensor(I32, &[2, 2]), &[0, 0, 1, 1])]
    });
    assert_gives::<i8, i8>(&blocks, Place::Hexagon, &[1, 2], &[-9, 2, 1, -9]);
    let zeros = file("ZEROS_LIKE", ends(), |_| vec![]);
    assert_gives::<i8, i8>(&zeros, Place::Folded, &[1, 2], &[-9, -9]);
}

#[test]
fn a_cast_wraps_integers_and_saturates_floats() {
    let cast = |from, to| file("CAST", [tensor(from, &[3]), tensor(to, &[3])], |_| vec![]);
    assert_gives::<u8, i8>(&cast(U8, I8), Place::Hexagon, &[200, 127, 128], &[-56, 127, -128]);
    assert_gives::<i8, u8>(&cast(I8, U8), Place::Hexagon, &[-56, 127, -1], &[200, 127, 255]);
    assert_gives::<i32, u8>(&cast(I32, U8), Place::Hexagon, &[300, -1, 7], &[44, 255, 7]);
    assert_gives::<i32, i8>(&cast(I32, I8), Place::Hexagon, &[200, -1, i32::MAX], &[-56, -1, -1]);
    assert_gives::<i32, i16>(&cast(I32, I16), Place::Cpu, &[70000, 32768, -7], &[4464, -32768, -7]);
    let large = [(1 << 62) + 1, 1 << 31, -7];
    assert_gives::<i64, i32>(&cast(I64, I32), Place::Cpu, &large, &[1, i32::MIN, -7]);
    let floats = [f32::NAN, 300.0, -1e20];
    assert_gives::<f32, i8>(&cast(F32, I8), Place::Cpu, &floats, &[127, 127, -128]);
}

#[test]
fn a_transposed_convolution_refuses_an_input_that_its_output_shape_does_not_fit() {
    for (padding, fitting) in [(0, 4), (1, 3)] {
        let mut file = Tflite::default();
        let open = Ints(vec![1, -1, -1, 1]);
        let image = file.input(tensor(F32, &[1, fitting, fitting, 1]).with(7, open));
        let shape = file.list(&[1, 8, 8, 1]);
        let filter = file.constant(tensor(F32, &[1, 3, 3, 1]), &[1.0_f32; 9]);
        let output = file.output(tensor(F32, &[]));
        file.operator("TRANSPOSE_CONV", &[shape, filter, image], &[output])
            .options(49, [Byte(padding), Int(2), Int(2)]);
        let (model, fitting) = (file.model(), fitting as usize);
        for size in [[fitting + 1, fitting], [fitting, fitting - 1]] {
            let error = model.with_input_shapes(&[&[1, size[0], size[1], 1]]).unwrap_err();
            let expected = format!("are {size:?}; expected [{fitting}, {fitting}]");
            assert!(error.to_string().contains(&expected), "{error}");
        }
    }
}

/// One time step of one cell with open gates. Its hidden value is about 97 steps with the input's
/// sign, and the projection passes that on.
pub fn projecting_lstm(hidden_zero_point: i64) -> Tflite {
    let codes = |shape: &[i32], scale| tensor(I8, shape).scaled(&[scale], 0);
    let ends = [codes(&[1, 1], 0.125), codes(&[1, 1], 1.0 / 128.0)];
    let mut file = file("LSTM", ends, |file| {
        let [zero, one] = [0_i8, 64].map(|code| file.constant(codes(&[1, 1], 1.0 / 64.0), &[code]));
        let [none, open] = [0, 3840].map(|bias| file.constant(tensor(I32, &[1]), &[bias]));
        let states = [codes(&[1, 1], 1.0 / 128.0), tensor(I16, &[1, 1]).scaled(&[1.0 / 2048.0], 0)];
        let states = states.map(|state| file.tensor(state.with(5, Byte(1))));
        let matrices = [zero, zero, one, zero, zero, zero, zero, zero];
        [&matrices[..], &[-1; 3], &[open, open, none, open], &[one, -1], &states].concat()
    });
    let hidden = file.tensor(tensor(I8, &[]).scaled(&[1.0 / 128.0], hidden_zero_point));
    file.operators[0].options(14, [Byte(4), Float(0.0)]).set(8, Ints(vec![hidden; 5]));
    file
}

#[test]
fn before_a_projection_the_hidden_value_saturates_as_with_the_opposite_zero_point() {
    for (zero_point, expected) in [(0, [97, -97]), (100, [97, -28]), (-100, [27, -97])] {
        let file = projecting_lstm(zero_point);
        assert_eq!(places(&plan_for(&file.model(), Device::Hexagon)), [Place::Hexagon]);
        for device in [Device::Cpu, Device::Hexagon] {
            let found = [60_i8, -60].map(|x| run::<i8, i8>(&file, device, &[x])[0]);
            assert_eq!(found, expected, "{zero_point} on {device:?}");
        }
    }
}
