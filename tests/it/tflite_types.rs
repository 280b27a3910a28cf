//! The rarer types and encodings of TFLite files, on both devices.

use hexbridge::{Device, Place, Tensor};

use crate::support::models::{q, steps_apart};
use crate::support::tflite::Field::{Byte, Float, Floats, Int, Longs, Nested};
use crate::support::tflite::{F32, I8, I16, I32, I64, INT4, Table, Tflite, U8, tensor};
use crate::tflite_edges::{assert_gives, file, run};

fn by_channel(tensor: Table, axis: i32, scales: &[f32], zero_points: &[i64]) -> Table {
    let quantization =
        Table::default().with(2, Floats(scales.into())).with(3, Longs(zero_points.into()));
    tensor.with(4, Nested(quantization.with(6, Int(axis))))
}

/// One row of whole numbers.
fn row(data_type: i8, len: i32) -> Table {
    tensor(data_type, &[1, len]).scaled(&[1.0], 0)
}

#[test]
fn packed_weights_go_to_the_dsp_and_need_all_their_bytes() {
    let layer = |bytes: &[u8]| {
        file("FULLY_CONNECTED", [row(I8, 3), row(I8, 3)], |file| {
            vec![file.constant(tensor(INT4, &[3, 3]).scaled(&[1.0; 3], 0), bytes)]
        })
    };
    // The rows are -8, 7, 1; then 0, -1, 0; then 2, 0, 3.
    let bytes = [0x78, 0x01, 0x0f, 0x02, 0x03];
    assert_gives::<i8, i8>(&layer(&bytes), Place::Hexagon, &[1, 2, 3], &[9, -2, 11]);
    assert!(layer(&bytes[..4]).error().contains("has 4 bytes of data; expected 5 for 9 codes"));
}

#[test]
fn packed_codes_may_be_gathered_but_not_computed() {
    let mut file = Tflite::default();
    let codes = |shape| tensor(INT4, shape).scaled(&[0.5], 0);
    let (indexes, table) =
        (file.input(tensor(I16, &[2])), file.constant(codes(&[4]), &[0x21_u8, 0x83]));
    let (picked, values) = (file.tensor(codes(&[2])), file.output(tensor(F32, &[2])));
    file.operator("GATHER", &[table, indexes], &[picked]);
    file.operator("DEQUANTIZE", &[picked], &[values]);
    assert_eq!(run::<i16, f32>(&file, Device::Hexagon, &[3, 1]), [-4.0, 1.0]);

    let computed = file.tensor(codes(&[2]));
    file.operator("QUANTIZE", &[values], &[computed]);
    assert!(file.error().contains("other than dense weights, first at tensor 4"));
}

#[test]
fn a_channel_with_scale_0_gives_the_value_0_whatever_its_weights_and_bias() {
    for (scales, expected) in [([1.0, 0.0], [17, 5]), ([0.0, 0.0], [5, 5])] {
        let ends = [row(I8, 2), tensor(I8, &[1, 2]).scaled(&[1.0], 5)];
        let layer = file("FULLY_CONNECTED", ends, |file| {
            let weights =
                file.constant::<i8>(tensor(I8, &[2, 2]).scaled(&scales, 0), &[1, 2, 90, 90]);
            vec![weights, file.constant(tensor(I32, &[2]).scaled(&scales, 0), &[1, 5000])]
        });
        assert_gives::<i8, i8>(&layer, Place::Hexagon, &[3, 4], &expected);
    }
}

#[test]
fn scales_and_zero_points_per_channel_convert_both_ways() {
    let (floats, values) = (tensor(F32, &[2, 2]), [1.0_f32, -2.0, 3.0, 8.0]);
    for (axis, codes) in [(0, [5_i8, -1, -17, -12]), (1, [5, -22, 9, -12])] {
        let coded = by_channel(tensor(I8, &[2, 2]), axis, &[0.5, 1.0], &[3, -20]);
        let quantize = file("QUANTIZE", [floats.clone(), coded.clone()], |_| vec![]);
        assert_gives(&quantize, Place::Hexagon, &values, &codes);
        let result = Tensor::new(quantize.model().outputs()[0].ty().clone(), &codes).unwrap();
        assert_eq!(result.values(), values.map(f64::from));
        let dequantize = file("DEQUANTIZE", [coded, floats.clone()], |_| vec![]);
        assert_gives(&dequantize, Place::Hexagon, &codes, &values);
    }
    let beyond = by_channel(tensor(I8, &[2, 2]), 0, &[0.5, 1.0], &[3, 128]);
    assert!(file("QUANTIZE", [floats, beyond], |_| vec![]).error().contains("has zero point 128"));
}

#[test]
fn a_transpose_takes_the_scales_of_weights_to_another_axis() {
    let layer = file("FULLY_CONNECTED", [row(I8, 3), row(I8, 2)], |file| {
        let stored = by_channel(tensor(I8, &[3, 2]), 1, &[1.0, 0.5], &[0, 0]);
        let (stored, order) =
            (file.constant::<i8>(stored, &[1, 2, 3, 4, 5, 6]), file.list(&[1, 0]));
        let turned = file.tensor(tensor(I8, &[2, 3]).scaled(&[1.0, 0.5], 0));
        file.operator("TRANSPOSE", &[stored, order], &[turned]);
        vec![turned]
    });
    assert_eq!(run::<i8, i8>(&layer, Device::Cpu, &[1, 1, 2]), [14, 9]);
    assert_eq!(steps_apart(&layer.model()), 0.0);
}

#[test]
fn only_a_conversion_heeds_the_scale_of_int32() {
    let words = || tensor(I32, &[3]).scaled(&[0.25], 0);
    let narrow = file("QUANTIZE", [words(), tensor(I8, &[3]).scaled(&[1.0], -5)], |_| vec![]);
    assert_gives::<i32, i8>(&narrow, Place::Hexagon, &[40, -8, i32::MAX], &[5, -7, 127]);

    let mut widen = file("QUANTIZE", [tensor(I16, &[3]).scaled(&[1.0], 0), words()], |_| vec![]);
    assert_eq!(widen.model().outputs()[0].ty().quantization(), Some(q(0.25, 0)));
    let (codes, square) = (widen.outputs.remove(0), widen.output(words()));
    widen.operator("MUL", &[codes, codes], &[square]);
    assert_eq!(run::<i16, i32>(&widen, Device::Cpu, &[1, -2, 0]), [16, 64, 0]);
}

#[test]
fn pixels_without_a_scale_are_pooled_and_searched_on_the_dsp() {
    for pixels in [tensor(U8, &[1, 1, 4, 1]), tensor(U8, &[1, 1, 4, 1]).scaled(&[0.0], 0)] {
        for (name, expected) in [("MAX_POOL_2D", [255, 30]), ("AVERAGE_POOL_2D", [253, 20])] {
            let mut pool = file(name, [pixels.clone(), pixels.clone()], |_| vec![]);
            pool.operators[0].options(5, [Byte(1), Int(2), Int(1), Int(2), Int(1)]);
            assert_gives::<u8, u8>(&pool, Place::Hexagon, &[251, 255, 30, 10], &expected);
        }
    }
    let search =
        file("ARG_MAX", [tensor(I8, &[3]), tensor(I64, &[])], |file| vec![file.list(&[0])]);
    assert_gives::<i8, i64>(&search, Place::Hexagon, &[-1, 7, -128], &[1]);
}

#[test]
fn plain_int16_arithmetic_wraps() {
    let ends = || [tensor(I16, &[2]), tensor(I16, &[2])];
    let product = file("MUL", ends(), |file| vec![file.constant::<i16>(tensor(I16, &[]), &[300])]);
    assert_eq!(run::<i16, i16>(&product, Device::Hexagon, &[-3, 300]), [-900, 24464]);
    let refusal = file("TANH", ends(), |_| vec![]).error();
    assert!(refusal.ends_with("is int16; expected float, or uint8, int8 or int16 with one scale"));
}

#[test]
fn a_result_of_another_width_stays_on_the_cpu() {
    let layer = file("FULLY_CONNECTED", [row(U8, 2), row(I16, 1)], |file| {
        vec![file.constant::<u8>(tensor(U8, &[1, 2]).scaled(&[1.0], 128), &[0, 130])]
    });
    assert_gives::<u8, i16>(&layer, Place::Cpu, &[200, 3], &[-25594]);
    let square = |from, to| file("MUL", [row(from, 2), row(to, 2)], |_| vec![0]);
    assert_gives::<i8, i16>(&square(I8, I16), Place::Cpu, &[100, -3], &[10000, 9]);
    assert_gives::<i16, i8>(&square(I16, I8), Place::Cpu, &[1000, -3], &[127, 9]);
    let shares = tensor(I16, &[1, 4]).scaled(&[1.0 / 65536.0], -32768);
    let mut softmax = file("SOFTMAX", [row(I8, 4), shares], |_| vec![]);
    softmax.operators[0].options(9, [Float(1.0)]);
    assert_gives::<i8, i16>(&softmax, Place::Cpu, &[9; 4], &[-16384; 4]);
}
