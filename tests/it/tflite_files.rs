//! TFLite files as they are found: their ways to store weights, open shapes, and state.

use half::f16;
use hexbridge::{Device, Model, Place, Session, TensorView};

use crate::support::models::{places, plan_for, session_on};
use crate::support::tflite::Field::{Byte, Bytes, Float, Int, Ints, Long, Nested, Tables};
use crate::support::tflite::{F16, F32, I8, I32, Table, Tflite, U8, tensor};

fn run(session: &mut Session, input: &[f32]) -> Vec<f64> {
    let shape = session.compiled().model().inputs()[0].ty().shape().to_vec();
    session.run(&[TensorView::new(&shape, input)]).unwrap()[0].values()
}

/// A fully connected layer whose weights, which `store` adds, are `[[1, 0], [-2, 4]]`.
fn layer(store: impl FnOnce(&mut Tflite) -> i32) -> Tflite {
    let mut file = Tflite::default();
    let (input, weights) = (file.input(tensor(F32, &[1, 2])), store(&mut file));
    let output = file.output(tensor(F32, &[1, 2]));
    file.operator("FULLY_CONNECTED", &[input, weights], &[output]);
    file
}

const WEIGHTS: [f32; 4] = [1.0, 0.0, -2.0, 4.0];

fn plain_layer() -> Tflite {
    layer(|file| file.constant(tensor(F32, &[2, 2]), &WEIGHTS))
}

fn through(file: &mut Tflite, name: &str, stored: i32) -> i32 {
    let weights = file.tensor(tensor(F32, &[2, 2]));
    file.operator(name, &[stored], &[weights]);
    weights
}

fn sparse_weights(file: &mut Tflite) -> i32 {
    let bytes = |list: &[u8]| Nested(Table::of([Bytes(list.to_vec())]));
    let words = |list: &[i32]| Nested(Table::of([Ints(list.to_vec())]));
    let rows = Table::of([Byte(0), Int(2)]);
    let columns =
        Table::of([Byte(1), Int(0), Byte(1), words(&[0, 1, 3]), Byte(3), bytes(&[0, 0, 1])]);
    let sparsity = Table::of([Ints(vec![0, 1]), Ints(vec![]), Tables(vec![rows, columns])]);
    file.constant(tensor(F32, &[2, 2]).with(6, Nested(sparsity)), &[1.0_f32, -2.0, 4.0])
}

#[track_caller]
fn assert_is_the_layer(model: &Model) {
    assert_eq!(run(&mut session_on(model, Device::Cpu), &[3.0, 5.0]), [3.0, 14.0]);
    let places = places(&plan_for(model, Device::Cpu));
    assert!(places[..places.len() - 1].iter().all(|&place| place == Place::Folded));
}

#[test]
fn weights_mean_the_same_however_they_are_stored() {
    let stores: [fn(&mut Tflite) -> i32; 6] = [
        |file| {
            let halves = file.constant(tensor(F16, &[2, 2]), &WEIGHTS.map(f16::from_f32));
            through(file, "DEQUANTIZE", halves)
        },
        sparse_weights,
        |file| {
            let sparse = sparse_weights(file);
            through(file, "DENSIFY", sparse)
        },
        |file| file.constant::<i8>(tensor(I8, &[2, 2]).scaled(&[0.5], 0), &[2, 0, -4, 8]),
        |file| file.constant::<i8>(tensor(I8, &[2, 2]).scaled(&[0.5, 2.0], 0), &[2, 0, -1, 2]),
        // As old converters wrote dynamic-range weights.
        |file| file.constant::<i8>(tensor(U8, &[2, 2]).scaled(&[0.5], 0), &[2, 0, -4, 8]),
    ];
    for store in stores {
        assert_is_the_layer(&layer(store).model());
    }
}

#[test]
fn a_buffer_may_follow_the_flatbuffer_at_any_alignment() {
    for offset in [4096, 4099] {
        let mut file = plain_layer();
        file.buffers[0] = Table::default().with(1, Long(offset)).with(2, Long(16));
        let mut bytes = file.bytes();
        bytes.resize(offset as usize, 0);
        bytes.extend(bytemuck::cast_slice::<f32, u8>(&WEIGHTS));
        assert_is_the_layer(&Model::from_bytes(bytes).unwrap());
    }
}

#[test]
fn old_operator_codes_and_appended_data_are_taken() {
    let mut file = plain_layer();
    file.codes[0] = Table::of([Byte(9)]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.tflite");
    std::fs::write(&path, [&file.bytes()[..], b"PK\x03\x04 labels"].concat()).unwrap();
    assert_is_the_layer(&Model::open(path).unwrap());
}

#[test]
fn shape_arithmetic_folds_and_follows_a_dynamic_batch() {
    let mut file = Tflite::default();
    let input = file.input(tensor(F32, &[1, 2, 2]).with(7, Ints(vec![-1, 2, 2])));
    let [shape, batch, flat] = [&[3][..], &[], &[2]].map(|shape| file.tensor(tensor(I32, shape)));
    let output = file.output(tensor(F32, &[1, 4]));
    let (zero, one, four) =
        (file.list(&[0]), file.list(&[1]), file.constant(tensor(I32, &[]), &[4]));
    file.operator("SHAPE", &[input], &[shape]);
    file.operator("STRIDED_SLICE", &[shape, zero, one, one], &[batch])
        .options(32, [0, 0, 0, 0, 1].map(Int));
    file.operator("PACK", &[batch, four], &[flat]);
    file.operator("RESHAPE", &[input, flat], &[output]);
    let model = file.model();
    assert_eq!(model.inputs()[0].open_axes(), [0]);
    assert_eq!(places(&plan_for(&model, Device::Cpu))[..3], [Place::Folded; 3]);
    assert_eq!(model.with_input_shapes(&[&[5, 2, 2]]).unwrap().outputs()[0].ty().shape(), [5, 4]);
    assert!(model.with_input_shapes(&[&[1, 4, 1]]).is_err());
}

#[test]
fn moving_data_copies_codes_whatever_the_scale_of_the_output() {
    let mut file = Tflite::default();
    let input = file.input(tensor(U8, &[1, 2]).scaled(&[1.0], 0));
    let output = file.output(tensor(U8, &[2]).scaled(&[0.5], 1));
    file.operator("SQUEEZE", &[input], &[output]);
    let mut session = session_on(&file.model(), Device::Hexagon);
    let outputs = session.run(&[TensorView::new::<u8>(&[1, 2], &[3, 9])]).unwrap();
    assert_eq!(outputs[0].values(), [1.0, 4.0]);
}

/// One cell whose gates weigh the input by 1, 2, 3 and 4, and the last output by 0.5.
fn lstm(name: &str, shape: &[i32]) -> Tflite {
    let mut file = Tflite::default();
    let mut inputs = vec![-1; 20];
    inputs[0] = file.input(tensor(F32, shape));
    for gate in 0..4 {
        inputs[1 + gate] = file.constant(tensor(F32, &[1, 1]), &[1.0 + gate as f32]);
        inputs[5 + gate] = file.constant(tensor(F32, &[1, 1]), &[0.5_f32]);
        inputs[12 + gate] = file.constant(tensor(F32, &[1]), &[0.0_f32]);
    }
    inputs[18..].fill_with(|| file.tensor(tensor(F32, &[1, 1]).with(5, Byte(1))));
    let output = file.output(tensor(F32, shape));
    file.operator(name, &inputs, &[output])
        .options(if name == "LSTM" { 14 } else { 71 }, [Byte(4), Float(0.0)]);
    file
}

#[test]
fn lstm_state_lasts_between_runs_until_it_is_reset() {
    let (mut output, mut cell) = (0.0_f64, 0.0);
    let expected = [0.25; 4].map(|x: f64| {
        let sums = [1.0, 2.0, 3.0, 4.0].map(|weight| weight * x + 0.5 * output);
        let [input_gate, forget_gate, _, output_gate] = sums.map(|sum| 1.0 / (1.0 + (-sum).exp()));
        cell = forget_gate * cell + input_gate * sums[2].tanh();
        output = output_gate * cell.tanh();
        output
    });
    for (name, shape, time_steps) in
        [("UNIDIRECTIONAL_SEQUENCE_LSTM", &[1, 2, 1][..], 2), ("LSTM", &[1, 1], 1)]
    {
        let mut session = session_on(&lstm(name, shape).model(), Device::Cpu);
        let input = vec![0.25; time_steps];
        let found: Vec<_> = (0..4 / time_steps).flat_map(|_| run(&mut session, &input)).collect();
        assert!(hexbridge::verify::largest_gap(&found, &expected) < 1e-5, "{name}: {found:?}");
        session.reset_state();
        assert_eq!(run(&mut session, &input), found[..time_steps]);
    }
}

#[test]
fn a_chain_of_ten_thousand_operators_runs() {
    let mut file = Tflite::default();
    let (mut last, one) =
        (file.input(tensor(F32, &[1])), file.constant(tensor(F32, &[1]), &[1.0_f32]));
    for _ in 0..10_000 {
        let next = file.tensor(tensor(F32, &[1]));
        file.operator("ADD", &[last, one], &[next]);
        last = next;
    }
    file.outputs = vec![last];
    assert_eq!(run(&mut session_on(&file.model(), Device::Auto), &[0.5]), [10_000.5]);
}

#[test]
fn an_opened_model_no_longer_needs_its_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bytes = plain_layer().bytes();
    std::fs::write(&file, &bytes).unwrap();
    // SAFETY: the model is dropped before the file changes.
    assert_is_the_layer(&unsafe { Model::map(&file) }.unwrap());
    let model = Model::open(&file).unwrap();
    for contents in [vec![0; bytes.len()], Vec::new()] {
        std::fs::write(&file, contents).unwrap();
        assert_is_the_layer(&model);
    }
}
