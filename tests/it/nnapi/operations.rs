//! NNAPI's operations, from their positional inputs to their results.

use half::f16;
use hexbridge::Place;

use super::*;
use crate::support::models::{places, plan_for};

#[test]
fn elementwise_operations() {
    let relu6 = ints(&[3]);
    let sum = [counting(&[2, 2]), floats(&[2], &[-2.0, 3.0])];
    check(ADD, &[&sum, &relu6], &[2, 2], &[0.0, 5.0, 1.0, 6.0]);
    check(DIV, &[&[list(&[2], &[5, -5]), list(&[1], &[2])], &ints(&[0])], &[2], &[2.0, -3.0]);
}

#[test]
fn convolutions_take_width_before_height_in_every_form() {
    let [image, no_bias] = [counting(&[1, 2, 3, 1]), floats(&[1], &[0.0])];
    let copy = [image.clone(), floats(&[1, 1, 1, 1], &[1.0]), no_bias.clone()];
    let sum = [image, floats(&[1, 1, 2, 1], &[1.0, 1.0]), no_bias];
    check(CONV_2D, &[&copy, &ints(&[2, 2, 1, 0])], &[1, 2, 2, 1], &[1.0, 3.0, 4.0, 6.0]);
    let padded_left = ints(&[1, 0, 0, 0, 1, 2, 0]);
    check(CONV_2D, &[&sum, &padded_left], &[1, 1, 3, 1], &[1.0, 3.0, 5.0]);
    // Ten inputs, as the form with amounts has.
    let dilated: [&[_]; 4] = [&sum, &ints(&[2, 1, 1, 0]), &flags(&[0]), &ints(&[2, 1])];
    check(CONV_2D, &dilated, &[1, 2, 1, 1], &[4.0, 10.0]);
    let stretched: [&[_]; 3] = [&copy, &ints(&[0, 2, 0, 1, 2, 1, 0]), &flags(&[0])];
    check(TRANSPOSE_CONV_2D, &stretched, &[1, 1, 3, 1], &[1.0, 0.0, 2.0]);
    let same: [&[_]; 4] = [&sum, &[list(&[4], &[1, 2, 3, 1])], &ints(&[1, 1, 1, 0]), &flags(&[0])];
    check(TRANSPOSE_CONV_2D, &same, &[1, 2, 3, 1], &[1.0, 3.0, 5.0, 4.0, 9.0, 11.0]);

    let [planes, bias] = [counting(&[1, 2, 1, 2]), floats(&[2], &[0.0, 0.5])];
    for (code, filter, count) in
        [(DEPTHWISE_CONV_2D, [1, 1, 1, 2], 1), (GROUPED_CONV_2D, [2, 1, 1, 1], 2)]
    {
        let tensors = [planes.clone(), floats(&filter, &[1.0, 10.0]), bias.clone()];
        let nchw: [&[_]; 3] = [&tensors, &ints(&[2, 1, 1, count, 0]), &flags(&[1])];
        check(code, &nchw, &[1, 2, 1, 2], &[1.0, 2.0, 30.5, 40.5]);
    }
}

#[test]
fn pools_and_resizes() {
    let image = [counting(&[1, 2, 3, 1])];
    check(MAX_POOL_2D, &[&image, &ints(&[2, 1, 1, 3, 1, 0])], &[1, 2, 1, 1], &[3.0, 6.0]);
    let by_factors: [&[_]; 3] = [&image, &reals(&[0.7, 0.5]), &flags(&[0])];
    check(RESIZE_NEAREST_NEIGHBOR, &by_factors, &[1, 1, 2, 1], &[1.0, 2.0]);
    let aligned: [&[_]; 3] = [&image, &ints(&[2, 3]), &flags(&[0, 1])];
    check(RESIZE_BILINEAR, &aligned, &[1, 3, 2, 1], &[1.0, 3.0, 2.5, 4.5, 4.0, 6.0]);
}

#[test]
fn data_movement() {
    let matrix = counting(&[2, 2]);
    check(TRANSPOSE, &[&[matrix.clone(), list(&[], &[])]], &[2, 2], &[1.0, 3.0, 2.0, 4.0]);
    check(SQUEEZE, &[&[counting(&[1, 1]), list(&[], &[])]], &[1], &[1.0]);
    let joined = [counting(&[1, 1]), counting(&[1, 2])];
    check(CONCATENATION, &[&joined, &ints(&[-1])], &[1, 3], &[1.0, 1.0, 2.0]);
    let by_code = [codes(&[1], 0.5, &[4]), list(&[1, 2], &[1, 0])];
    check(PAD_V2, &[&by_code, &ints(&[9])], &[2], &[4.5, 2.0]);
    let row = [matrix, list(&[2], &[1, 0]), list(&[2], &[2, 0]), list(&[2], &[1, -1])];
    check(STRIDED_SLICE, &[&row, &ints(&[2, 2, 1])], &[2], &[4.0, 3.0]);
}

#[test]
fn reductions() {
    check(MEAN, &[&[counting(&[2, 2]), list(&[2], &[0, -1])], &ints(&[0])], &[1], &[2.5]);
    let columns: [&[_]; 3] = [&[floats(&[2, 1], &[0.0, 1.0])], &reals(&[3_f32.ln()]), &ints(&[0])];
    check(SOFTMAX, &columns, &[2, 1], &[0.25, 0.75]);
}

#[test]
fn an_lstm_gives_scratch_both_states_and_its_output() {
    let results = run(LSTM, &lstm_inputs(), &vec![open(); 4]).unwrap();
    assert_eq!(results[0].ty().shape(), [1, 3]);
    for (result, value) in results[1..].iter().zip([2.5, 5.0, 2.5]) {
        assert_holds(result, &[1, 1], &[value]);
    }
}

#[test]
fn a_float_lstm_whose_optional_inputs_are_open_is_supported_and_lowers() {
    let input_gate_and_peepholes = [0, 1, 5, 9, 10, 11, 12];
    let description = describe(LSTM, &lstm_inputs(), &input_gate_and_peepholes, &vec![open(); 4]);
    let partial = description.unwrap().bind_partially().unwrap();
    assert_eq!(partial.failures, [None]);
    assert_eq!(places(&plan_for(&partial.model, Device::Hexagon)), [Place::Hexagon]);
}

#[test]
fn a_detection_at_the_score_threshold_is_dropped() {
    let tensors = [
        floats(&[1, 2, 2], &[0.0, 0.5, 0.0, 0.75]),
        floats(&[1, 2, 4], &[0.0; 8]),
        floats(&[2, 4], &[1.0, 1.0, 2.0, 2.0, 5.0, 5.0, 2.0, 2.0]),
    ];
    let (limits, with_background) = (ints(&[2, 1, 1]), flags(&[1]));
    let inputs: [&[_]; 6] =
        [&tensors, &reals(&[1.0; 4]), &flags(&[0]), &limits, &reals(&[0.5, 0.0]), &with_background];
    let outputs = [open(), open(), list(&[], &[]), list(&[], &[])];
    let results = run(DETECTION_POSTPROCESSING, &inputs.concat(), &outputs).unwrap();
    assert_holds(&results[0], &[1, 2], &[0.75, 0.0]);
    assert_holds(&results[1], &[1, 2, 4], &[4.0, 4.0, 6.0, 6.0, 0.0, 0.0, 0.0, 0.0]);
    assert_holds(&results[2], &[1, 2], &[1.0, 0.0]);
    assert_holds(&results[3], &[1], &[1.0]);
}

#[test]
fn a_choice_has_the_outputs_scale() {
    let inputs = [truths(&[2], &[1, 0]), codes(&[2], 1.0, &[3, 4]), codes(&[2], 0.25, &[4, 8])];
    assert_holds(&run(SELECT, &inputs, &[codes(&[], 0.5, &[])]).unwrap()[0], &[2], &[3.0, 2.0]);
}

#[test]
fn the_last_of_equal_elements_is_ranked_first() {
    let inputs = [vec![floats(&[5], &[2.0, 7.0, 2.0, 7.0, 1.0])], ints(&[3])].concat();
    let results = run(TOPK_V2, &inputs, &[open(), list(&[], &[])]).unwrap();
    assert_holds(&results[0], &[3], &[7.0, 7.0, 2.0]);
    assert_holds(&results[1], &[3], &[3.0, 1.0, 2.0]);
}

#[test]
fn a_rank_is_a_scalar() {
    let output = operand::<i32>(Code::Int32, &[], 0.0, &[]);
    assert_holds(&run(RANK, &[counting(&[2, 1, 3])], &[output]).unwrap()[0], &[], &[3.0]);
}

#[test]
fn matrices_of_int32_are_multiplied_exactly() {
    let matrices =
        [list(&[2, 1, 2], &[1, 2, 3, 16_777_217]), list(&[2, 2, 2], &[1, 2, 3, 4, 0, -1, 1, 2])];
    let products = [7.0, 10.0, 16_777_217.0, 33_554_431.0];
    check(BATCH_MATMUL, &[&matrices, &flags(&[0, 0])], &[2, 1, 2], &products);
}

#[test]
fn a_log_softmax_scales_the_differences_of_large_inputs() {
    let inputs: [&[_]; 3] =
        [&[floats(&[2, 1], &[1e6, 1e6 + 1.0])], &reals(&[3_f32.ln()]), &ints(&[0])];
    check(LOG_SOFTMAX, &inputs, &[2, 1], &[0.25_f64.ln(), 0.75_f64.ln()]);
}

#[test]
fn each_channel_of_an_instance_is_normalized_by_itself() {
    let (image, settings) =
        ([floats(&[1, 2, 1, 2], &[1.0, 7.0, 7.0, 7.0])], reals(&[10.0, 1.0, 16.0]));
    let shape = [1, 2, 1, 2];
    check(
        INSTANCE_NORMALIZATION,
        &[&image, &settings, &flags(&[0])],
        &shape,
        &[-5.0, 1.0, 7.0, 1.0],
    );
    check(
        INSTANCE_NORMALIZATION,
        &[&image, &settings, &flags(&[1])],
        &shape,
        &[-5.0, 7.0, 1.0, 1.0],
    );

    // The variance is more than float16 holds.
    let halves = |code, shape, values: &[f32]| {
        operand(
            code,
            shape,
            0.0,
            &Vec::from_iter(values.iter().map(|&value| f16::from_f32(value).to_bits())),
        )
    };
    let image = [halves(Code::TensorFloat16, &[1, 2, 1, 1], &[-512.0, 512.0])];
    let settings = [1.0, 0.0, 0.0].map(|value| halves(Code::Float16, &[], &[value]));
    check(INSTANCE_NORMALIZATION, &[&image, &settings, &flags(&[0])], &[1, 2, 1, 1], &[-1.0, 1.0]);
}

#[test]
fn an_svdf_leaves_the_last_place_of_its_state_free() {
    let tensors = [
        floats(&[1, 1], &[2.0]),
        floats(&[1, 1], &[2.0]),
        floats(&[1, 3], &[100.0, 10.0, 1.0]),
        open(),
        floats(&[1, 3], &[1.0, 2.0, 9.0]),
    ];
    let results = run(SVDF, &[&tensors[..], &ints(&[1, 0])].concat(), &[open(), open()]).unwrap();
    assert_holds(&results[0], &[1, 3], &[2.0, 4.0, 0.0]);
    assert_holds(&results[1], &[1, 1], &[124.0]);
}

/// One unit that adds its input to twice its state, which starts as 1.
fn rnn_layer() -> Vec<Operand> {
    let [one, two] = [1.0, 2.0].map(|value| floats(&[1, 1], &[value]));
    vec![one.clone(), two, floats(&[1], &[0.0]), one]
}

#[test]
fn rnns_give_their_states() {
    let step = [vec![floats(&[1, 1], &[3.0])], rnn_layer(), ints(&[0])].concat();
    for result in run(RNN, &step, &[open(), open()]).unwrap() {
        assert_holds(&result, &[1, 1], &[5.0]);
    }
    let sequence = vec![counting(&[1, 2, 1])];
    let one_way = [sequence.clone(), rnn_layer(), ints(&[0, 0])].concat();
    let results = run(UNIDIRECTIONAL_SEQUENCE_RNN, &one_way, &[open(), open()]).unwrap();
    assert_holds(&results[0], &[1, 2, 1], &[3.0, 8.0]);
    assert_holds(&results[1], &[1, 1], &[8.0]);

    let auxiliary =
        vec![floats(&[1, 2, 1], &[10.0, 0.0]), floats(&[1, 1], &[0.0]), counting(&[1, 1])];
    let two_ways =
        [sequence, rnn_layer(), rnn_layer(), auxiliary, ints(&[0]), flags(&[0, 1])].concat();
    let results = run(BIDIRECTIONAL_SEQUENCE_RNN, &two_ways, &vec![open(); 3]).unwrap();
    assert_holds(&results[0], &[1, 2, 2], &[3.0, 19.0, 8.0, 4.0]);
    assert_holds(&results[1], &[1, 1], &[8.0]);
    assert_holds(&results[2], &[1, 1], &[19.0]);
    let error = run(BIDIRECTIONAL_SEQUENCE_RNN, &two_ways, &vec![open(); 4]).unwrap_err();
    assert!(
        error.ends_with("it has 4 outputs; its flag for merging them asks for 1 or 3"),
        "{error}"
    );
}

#[test]
fn a_bidirectional_lstm_gives_the_states_of_both_layers() {
    let lstm = lstm_inputs();
    let (weights, states, settings) = (&lstm[1..18], &lstm[18..20], &lstm[20..]);
    let parts: [&[_]; 10] = [
        &[floats(&[1, 1, 1], &[8.0])],
        weights,
        weights,
        states,
        states,
        // Without weights of its own, the auxiliary input is the backward layer's.
        &[floats(&[1, 1, 1], &[4.0])],
        &vec![open(); 8],
        settings,
        &flags(&[1, 0]),
        &vec![open(); 8],
    ];
    let results = run(BIDIRECTIONAL_SEQUENCE_LSTM, &parts.concat(), &vec![open(); 5]).unwrap();
    assert_holds(&results[0], &[1, 1, 2], &[2.5, 2.0]);
    for (result, value) in results[1..].iter().zip([2.5, 5.0, 2.0, 4.0]) {
        assert_holds(result, &[1, 1], &[value]);
    }
}
