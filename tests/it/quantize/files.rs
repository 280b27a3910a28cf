//! The forms of a file that go in, and what comes out.

use std::io::{Cursor, Read, Write};

use half::f16;
use hexbridge::quantize::{Io, QuantizeOptions};
use hexbridge::{DataType, Device, Place};

use super::networks::*;
use crate::support::tflite::Field::{self, Byte, Bytes, Int, Ints};
use crate::support::tflite::{F16, F32, I8, tensor};

#[test]
fn inputs_and_outputs_keep_their_names_in_every_type() {
    let mut file = classifier();
    file.add_signature(
        "serve",
        0,
        [&[("picture", file.inputs[0])], &[("scores", file.outputs[0])]],
    );
    for (io, data_type) in
        [(Io::Float, DataType::F32), (Io::Int8, DataType::I8), (Io::Uint8, DataType::U8)]
    {
        let quantized = quantize(&file, &QuantizeOptions::default().io(io));
        let model = model(&quantized);
        let ports = [&model.inputs()[0], &model.outputs()[0]]
            .map(|port| (port.name(), port.signature_name(), port.ty().data_type()));
        assert_eq!(
            ports,
            [("x", Some("picture"), data_type), ("SOFTMAX 4", Some("scores"), data_type)]
        );
        assert_eq!(model.signature(), Some("serve"));
        assert!(quantized.report.outputs[0].1 > 25.0, "{:?}", quantized.report);
        assert_eq!(plan(&model, Device::Hexagon).partitions().len(), 1);
    }
}

#[test]
fn the_result_does_not_depend_on_the_run_or_the_threads() {
    let [one, two] = [1, 2]
        .map(|threads| quantize(&classifier(), &QuantizeOptions::default().threads(threads)).file);
    assert!(one == two);
}

#[test]
fn metadata_and_packed_files_stay() {
    let mut file = classifier();
    file.add_metadata("licence", b"for anyone".to_vec());
    file.add_metadata("OfflineMemoryAllocation", b"by tensor".to_vec());
    let mut bytes = Cursor::new(file.bytes());
    bytes.set_position(bytes.get_ref().len() as u64);
    let mut archive = zip::ZipWriter::new(bytes);
    archive.start_file("labels.txt", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(b"cat\ndog\n").unwrap();
    let bytes = archive.finish().unwrap().into_inner();
    let from = |bytes: &[u8]| {
        quantize_from(bytes.to_vec(), &QuantizeOptions::default(), &noise(&file.model(), 0..8))
    };
    let damage = from(&bytes[..bytes.len() - 10]).unwrap_err().to_string();
    assert!(damage.contains("packed into the model are damaged"), "{damage}");
    let new = from(&bytes).unwrap().file;
    let has = |text: &str| new.windows(text.len()).any(|window| window == text.as_bytes());
    assert!(has("licence") && has("for anyone") && !has("by tensor"));
    let (mut archive, mut labels) =
        (zip::ZipArchive::new(Cursor::new(&new)).unwrap(), String::new());
    assert_eq!(archive.offset(), 0, "its offsets count from the start of the file");
    archive.by_name("labels.txt").unwrap().read_to_string(&mut labels).unwrap();
    assert_eq!(labels, "cat\ndog\n");
}

#[test]
fn narrow_weights_and_mediapipes_operator_become_int8_builtins() {
    let (mut net, x) = Network::with_input(&[1, 5, 5, 4]);
    let halves = Vec::from_iter((0..16).map(|_| f16::from_f32(net.random.f32() - 0.5)));
    let halves = net.file.constant(tensor(F16, &[4, 1, 1, 4]), &halves);
    let weights = net.add("DEQUANTIZE", &[halves], 0, []);
    let x = net.add("CONV_2D", &[x, weights], 1, [Byte(0), Int(1), Int(1)]);
    let x = net.add("RELU", &[x], 0, []);
    let codes = Vec::from_iter((0..16).map(|_| net.random.i8(-127..)));
    let codes = net.file.constant(tensor(I8, &[4, 1, 1, 4]).scaled(&[0.01], 0), &codes);
    let x = net.add("CONV_2D", &[x, codes], 1, [Byte(0), Int(1), Int(1)]);
    let (filter, bias) = (net.floats(&[2, 3, 3, 4], |_| 1.0), net.floats(&[2], |_| 0.1));
    let y = net.add("Convolution2DTransposeBias", &[x, filter, bias], 0, []);
    let same_by_two = Bytes(bytemuck::cast_slice(&[1, 2, 2]).to_vec());
    net.file.operators.last_mut().unwrap().set(5, same_by_two);
    let file = net.finish(&[y]);
    let quantized = quantize(&file, &QuantizeOptions::default());
    assert_snr(&file, &quantized, 30.0);
    let plan = plan(&model(&quantized), Device::Hexagon);
    let kinds = Vec::from_iter(plan.operations().iter().map(|operation| operation.kind()));
    assert_eq!(kinds, ["QUANTIZE", "CONV_2D", "CONV_2D", "TRANSPOSE_CONV", "SLICE", "DEQUANTIZE"]);
}

#[test]
fn open_axes_stay_open() {
    let (mut net, x) = Network::with_input(&[1, 1, 1, 4]);
    net.file.tensors[0].set(7, Ints(vec![-1, -1, -1, 4]));
    let y = net.pointwise(x, [4, 4], RELU, |_, _| 1.0);
    let shape = net.file.tensor(tensor(crate::support::tflite::I32, &[4]));
    net.file.operator("SHAPE", &[x], &[shape]);
    let y = net.add("RESHAPE", &[y, shape], 0, []);
    let y = net.pointwise(y, [4, 2], 0, |_, _| 1.0);
    let file = net.finish(&[y]);
    let sized =
        |model: hexbridge::Model, shape: &[usize]| model.with_input_shapes(&[shape]).unwrap();
    let samples = noise(&sized(file.model(), &[1, 6, 6, 4]), 0..12);
    let quantized = quantize_from(file.bytes(), &QuantizeOptions::default(), &samples).unwrap();
    let other = [2, 3, 9, 4];
    assert!(snr_db(&sized(file.model(), &other), &sized(model(&quantized), &other))[0] > 30.0);
}

#[test]
fn several_inputs_and_shared_weights() {
    let (mut net, a) = Network::with_input(&[8, 64]);
    let b = net.file.input(tensor(F32, &[8, 64]).named("b"));
    let signs =
        Vec::from_iter((0..64 * 64).map(|_| if net.random.bool() { 0.1_f32 } else { -0.1 }));
    let weights = net.file.constant(tensor(F32, &[64, 64]), &signs);
    let mut x = a;
    for _ in 0..6 {
        x = net.add("FULLY_CONNECTED", &[x, weights], 8, []);
        x = net.add("ADD", &[x, b], 11, []);
    }
    let file = net.finish(&[x]);
    let quantized = quantize(&file, &QuantizeOptions::default());
    assert_snr(&file, &quantized, 28.0);
    let largest_codes = quantized.file.iter().filter(|&&byte| (byte as i8).unsigned_abs() == 127);
    assert_eq!(largest_codes.count() / signs.len(), 1, "copies of the weights");
}

#[test]
fn an_lstm_becomes_int8_and_keeps_its_state() {
    let (mut net, x) = Network::with_input(&[1, 3, 4]);
    let mut inputs = vec![x];
    for shape in [&[6, 4][..], &[6, 6], &[6]] {
        inputs.extend([0; 4].map(|_| net.floats(shape, |_| 0.6)));
    }
    inputs.splice(9..9, [-1; 3]);
    inputs.extend([-1; 2]);
    inputs.extend([0; 2].map(|_| net.file.tensor(tensor(F32, &[1, 6]).with(5, Byte(1)))));
    let y = net.add("UNIDIRECTIONAL_SEQUENCE_LSTM", &inputs, 71, [Byte(4), Field::Float(10.0)]);
    let y = net.dense(y, [6, 3]);
    let file = net.finish(&[y]);
    let quantized = quantize(&file, &QuantizeOptions::default());
    assert_snr(&file, &quantized, 25.0);
    assert!(quantized.report.kept_float.is_empty());
    assert!(
        plan(&model(&quantized), Device::Hexagon)
            .operations()
            .iter()
            .all(|operation| operation.place() == Place::Hexagon)
    );
}
