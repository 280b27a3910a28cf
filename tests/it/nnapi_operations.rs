//! NNAPI's operations, from their positional inputs to their results, and what is refused.

use hexbridge::front::nnapi::{Description, Draft, OperandCode as Code, OperandType, Value};
use hexbridge::verify::largest_gap;
use hexbridge::{Device, Place, Tensor};

use crate::support::models::{places, plan_for, session_on};

/// A type and, unless the operand is omitted or is an output, its bytes.
#[derive(Clone)]
struct Operand(OperandType, Option<Vec<u8>>);

fn operand<T: bytemuck::Pod>(code: Code, shape: &[u32], scale: f32, values: &[T]) -> Operand {
    let data = (!values.is_empty()).then(|| bytemuck::cast_slice(values).to_vec());
    Operand(OperandType::new(code as i32, shape, scale, 0).unwrap(), data)
}

fn floats(shape: &[u32], values: &[f32]) -> Operand {
    operand(Code::TensorFloat32, shape, 0.0, values)
}

fn counting(shape: &[u32]) -> Operand {
    floats(shape, &(1..=shape.iter().product()).map(|n: u32| n as f32).collect::<Vec<_>>())
}

fn list(shape: &[u32], values: &[i32]) -> Operand {
    operand(Code::TensorInt32, shape, 0.0, values)
}

fn codes(shape: &[u32], scale: f32, values: &[u8]) -> Operand {
    operand(Code::Quant8, shape, scale, values)
}

fn ints(values: &[i32]) -> Vec<Operand> {
    values.iter().map(|&value| operand(Code::Int32, &[], 0.0, &[value])).collect()
}

fn reals(values: &[f32]) -> Vec<Operand> {
    values.iter().map(|&value| operand(Code::Float32, &[], 0.0, &[value])).collect()
}

fn flags(values: &[u8]) -> Vec<Operand> {
    values.iter().map(|&value| operand(Code::Bool, &[], 0.0, &[value])).collect()
}

/// A float tensor of any shape that has no value: an output, or an omitted input.
fn open() -> Operand {
    floats(&[], &[])
}

/// A model of one operation. The inputs that are not `given` to the model are constant or omitted.
fn describe(
    code: i32,
    inputs: &[Operand],
    given: &[u32],
    outputs: &[Operand],
) -> Result<Description, String> {
    let mut draft = Draft::default();
    inputs.iter().chain(outputs).for_each(|operand| draft.add_operand(operand.0.clone()));
    for (Operand(_, data), index) in inputs.iter().zip(0..).filter(|(_, at)| !given.contains(at)) {
        let value = data.clone().map_or(Value::Omitted, |data| Value::Constant(data.into()));
        draft.set_value(index as i32, value).unwrap();
    }
    let indexes: Vec<_> = (0..(inputs.len() + outputs.len()) as u32).collect();
    let (inputs, outputs) = indexes.split_at(inputs.len());
    draft.add_operation(code, inputs, outputs).map_err(|error| format!("when added: {error}"))?;
    draft.identify(given, outputs).unwrap();
    Ok(draft.finish().unwrap())
}

fn run(code: i32, inputs: &[Operand], outputs: &[Operand]) -> Result<Vec<Tensor>, String> {
    let description = describe(code, inputs, &[0], outputs)?;
    let model = description.bind(&description.declared_arguments().unwrap());
    let model = model.map_err(|error| format!("when bound: {error}"))?;
    let input = Tensor::from_bytes(model.inputs()[0].ty().clone(), inputs[0].1.as_ref().unwrap());
    Ok(session_on(&model, Device::Cpu).run(&[input.unwrap().view()]).unwrap())
}

#[track_caller]
fn assert_holds(tensor: &Tensor, shape: &[usize], values: &[f64]) {
    let found = tensor.values();
    assert_eq!(tensor.ty().shape(), shape);
    assert!(largest_gap(&found, values) < 1e-5, "{found:?} is not {values:?}");
}

/// The output has the first input's type, in any shape.
#[track_caller]
fn check(code: i32, inputs: &[&[Operand]], shape: &[usize], values: &[f64]) {
    let ty = inputs[0][0].0.code();
    let output =
        if ty == Code::Quant8 { codes(&[], 0.5, &[]) } else { operand::<u8>(ty, &[], 0.0, &[]) };
    assert_holds(&run(code, &inputs.concat(), &[output]).unwrap()[0], shape, values);
}

const ADD: i32 = 0;
const CONCATENATION: i32 = 2;
const CONV_2D: i32 = 3;
const DEPTHWISE_CONV_2D: i32 = 4;
const FULLY_CONNECTED: i32 = 9;
const LSTM: i32 = 16;
const MAX_POOL_2D: i32 = 17;
const RELU: i32 = 19;
const RESIZE_BILINEAR: i32 = 23;
const SOFTMAX: i32 = 25;
const DIV: i32 = 30;
const MEAN: i32 = 31;
const SQUEEZE: i32 = 34;
const STRIDED_SLICE: i32 = 35;
const TRANSPOSE: i32 = 37;
const CAST: i32 = 45;
const DETECTION_POSTPROCESSING: i32 = 47;
const GROUPED_CONV_2D: i32 = 55;
const PAD_V2: i32 = 69;
const SPLIT: i32 = 87;
const TRANSPOSE_CONV_2D: i32 = 91;
const RESIZE_NEAREST_NEIGHBOR: i32 = 94;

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

/// One cell with a coupled input gate, whose forget gate is open by 3/4 and output gate by 1/2.
fn lstm_inputs() -> Vec<Operand> {
    let [zero, one] = [0.0, 1.0].map(|value| floats(&[1, 1], &[value]));
    let biases = [3_f32.ln(), 0.0, 0.0].map(|bias| floats(&[1], &[bias]));
    let input_weights = [open(), zero.clone(), one, zero.clone()];
    let recurrent_weights = [open(), zero.clone(), zero.clone(), zero.clone()];
    let states = [open(), open(), zero, floats(&[1, 1], &[4.0])];
    let parts: [&[_]; 8] = [
        &[floats(&[1, 1], &[8.0])],
        &input_weights,
        &recurrent_weights,
        &vec![open(); 4],
        &biases,
        &states,
        &ints(&[1]),
        &reals(&[0.0, 0.0]),
    ];
    parts.concat()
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
fn wrong_operations_are_refused_with_their_cause_where_android_refuses_them() {
    let (pair, pixel) = (vec![counting(&[2]); 2], counting(&[1, 1, 1, 1]));
    let conv = vec![pixel.clone(), pixel, counting(&[1])];
    let product = [
        codes(&[1, 1], 0.5, &[1]),
        codes(&[1, 1], 0.5, &[1]),
        operand(Code::TensorInt32, &[1], 0.5, &[1]),
    ];
    let mut no_forget_gate = lstm_inputs();
    no_forget_gate[2] = open();
    #[rustfmt::skip]
    let cases = [
        (102, pair.clone(), vec![open()], "when added: 102 is no operation"),
        (CONV_2D, conv.clone(), vec![open()], "when added: CONV_2D: it has 3 inputs; expected 7 or 8 or 10 or 11 or 13"),
        (ADD, [pair.clone(), reals(&[0.0])].concat(), vec![open()], "when added: ADD: input 2 is FLOAT32; expected INT32"),
        (RELU, vec![counting(&[1; 5])], vec![open()], "when added: RELU: input 0 has rank 5; expected 1 to 4"),
        (RELU, vec![counting(&[1])], vec![list(&[], &[])], "when added: RELU: output 0 is TENSOR_INT32; expected TENSOR_FLOAT32"),
        (CAST, vec![counting(&[2])], vec![list(&[3], &[])], "when added: CAST: shape [2] cannot be cast to [3]"),
        (ADD, [pair.clone(), ints(&[4])].concat(), vec![open()], "when bound: operation 0 (ADD): the activation is 4; expected 0 to 3"),
        (ADD, [vec![counting(&[2]), open()], ints(&[0])].concat(), vec![open()], "input 1 is omitted, but is not optional"),
        (RELU, vec![counting(&[2])], vec![floats(&[3], &[])], "output 0 is [2] float32, but is declared as [3] float32"),
        (CONV_2D, [conv.clone(), ints(&[0, 1, 1, 0])].concat(), vec![open()], "the padding scheme is 0; expected 1 or 2"),
        (GROUPED_CONV_2D, [conv, ints(&[1, 1, 1, 2, 0]), flags(&[0])].concat(), vec![open()], "expected 2 times the filter's 1"),
        (FULLY_CONNECTED, [&product[..], &ints(&[0])].concat(), vec![codes(&[], 1.0, &[])], "the bias has scale 0.5; expected 0.25"),
        (SPLIT, [&pair[..1], &ints(&[0, i32::MAX])].concat(), vec![open()], "it has 1 outputs for 2147483647 parts"),
        (LSTM, no_forget_gate, vec![open(); 4], "the forget gate lacks a matrix or its bias"),
    ];
    for (code, inputs, outputs, expected) in cases {
        let error = run(code, &inputs, &outputs).unwrap_err();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}

#[test]
fn wrong_operand_types_are_refused_with_their_cause() {
    let cases: [(Code, &[u32], f32, i32, &str); 7] = [
        (Code::Int32, &[1], 0.0, 0, "a scalar of type INT32 has dimensions"),
        (Code::TensorFloat32, &[1], 1.0, 0, "expected 0 for both"),
        (Code::Quant8, &[1], 0.0, 0, "has scale 0"),
        (Code::Quant8Signed, &[1], 1.0, 128, "has zero point 128"),
        (Code::Quant16Symmetric, &[1], 1.0, 1, "has zero point 1; expected 0"),
        (Code::TensorFloat32, &[1; 9], 0.0, 0, "needs 9 axes"),
        (Code::TensorFloat32, &[u32::MAX; 3], 0.0, 0, "the limit is"),
    ];
    for (code, shape, scale, zero_point, expected) in cases {
        let error = OperandType::new(code as i32, shape, scale, zero_point).unwrap_err().0;
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}

#[test]
fn a_graph_must_give_each_operand_one_source_and_have_no_cycle() {
    let cases: [(&[[u32; 2]], &str); 3] = [
        (&[[0, 1], [1, 2]], "operand 3 is no input, and nothing sets or computes it"),
        (&[[0, 1], [0, 1], [1, 2], [1, 3]], "operand 1 is set or computed 2 times"),
        (&[[0, 1], [2, 3], [3, 2]], "the operations form a cycle"),
    ];
    for (edges, expected) in cases {
        let mut draft = Draft::default();
        (0..4).for_each(|_| draft.add_operand(open().0));
        edges.iter().for_each(|&[from, to]| draft.add_operation(RELU, &[from], &[to]).unwrap());
        draft.identify(&[0], &[1]).unwrap();
        assert_eq!(draft.finish().err().unwrap().0, expected);
    }
}
