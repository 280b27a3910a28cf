//! NNAPI's front end, and what its tests declare models with.

mod control_flow;
mod operations;
mod validation;

use hexbridge::front::nnapi::{Description, Draft, OperandCode as Code, OperandType, Value};
use hexbridge::verify::largest_gap;
use hexbridge::{Device, Tensor};

use crate::support::models::session_on;

const ADD: i32 = 0;
const CONCATENATION: i32 = 2;
const CONV_2D: i32 = 3;
const DEPTHWISE_CONV_2D: i32 = 4;
const EMBEDDING_LOOKUP: i32 = 7;
const FULLY_CONNECTED: i32 = 9;
const LSTM: i32 = 16;
const MAX_POOL_2D: i32 = 17;
const MUL: i32 = 18;
const RELU: i32 = 19;
const RESHAPE: i32 = 22;
const RESIZE_BILINEAR: i32 = 23;
const RNN: i32 = 24;
const SOFTMAX: i32 = 25;
const SVDF: i32 = 27;
const DIV: i32 = 30;
const MEAN: i32 = 31;
const SQUEEZE: i32 = 34;
const STRIDED_SLICE: i32 = 35;
const SUB: i32 = 36;
const TRANSPOSE: i32 = 37;
const ABS: i32 = 38;
const BIDIRECTIONAL_SEQUENCE_LSTM: i32 = 42;
const BIDIRECTIONAL_SEQUENCE_RNN: i32 = 43;
const CAST: i32 = 45;
const DETECTION_POSTPROCESSING: i32 = 47;
const GROUPED_CONV_2D: i32 = 55;
const INSTANCE_NORMALIZATION: i32 = 57;
const LESS: i32 = 58;
const LOG_SOFTMAX: i32 = 64;
const PAD_V2: i32 = 69;
const RANDOM_MULTINOMIAL: i32 = 74;
const SELECT: i32 = 84;
const SPLIT: i32 = 87;
const TOPK_V2: i32 = 90;
const TRANSPOSE_CONV_2D: i32 = 91;
const UNIDIRECTIONAL_SEQUENCE_RNN: i32 = 93;
const RESIZE_NEAREST_NEIGHBOR: i32 = 94;
const IF: i32 = 96;
const WHILE: i32 = 97;
const FILL: i32 = 100;
const RANK: i32 = 101;
const BATCH_MATMUL: i32 = 102;
const PACK: i32 = 103;
const MIRROR_PAD: i32 = 104;
const REVERSE: i32 = 105;
const OEM_OPERATION: i32 = 10000;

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

fn truths(shape: &[u32], values: &[u8]) -> Operand {
    operand(Code::TensorBool, shape, 0.0, values)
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
    draft.finish().map_err(|error| format!("when finished: {error}"))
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
