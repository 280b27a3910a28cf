//! Describes a sample in NNAPI's operands, and binds it.

use std::collections::BTreeMap;

use hexbridge::front::nnapi::{Draft, OperandCode as Code, OperandType, Value, decoded_operations};
use hexbridge::samples::{Call, SampleModel, Source};
use hexbridge::{DataType, Model, TensorType};

use super::{FrontEnd, Input, float_bytes, inputs, outputs};

pub const FRONT_END: FrontEnd = FrontEnd {
    calls: |sample| &sample.nnapi,
    read,
    keeps_state: false,
    operators: || decoded_operations().map(|(name, _)| name.to_owned()).collect(),
};

fn scalar(code: Code) -> OperandType {
    OperandType::new(code as i32, &[], 0.0, 0).unwrap()
}

#[expect(clippy::wildcard_enum_match_arm, reason = "any other type fails the test")]
fn usual_code(ty: &TensorType) -> Code {
    match ty.data_type() {
        DataType::F32 => Code::TensorFloat32,
        DataType::F16 => Code::TensorFloat16,
        DataType::I32 => Code::TensorInt32,
        DataType::I16 => Code::Quant16Symmetric,
        DataType::I8 => Code::Quant8Signed,
        DataType::U8 => Code::Quant8,
        DataType::Bool => Code::TensorBool,
        other => panic!("{other} needs its code here"),
    }
}

fn with_shape(code: Code, ty: &TensorType, shape: &[usize]) -> OperandType {
    let sizes: Vec<_> = shape.iter().map(|&size| size as u32).collect();
    let (scale, zero_point) = ty.quantization().map_or((0.0, 0), |q| (q.scale, q.zero_point));
    OperandType::new(code as i32, &sizes, scale, zero_point).unwrap()
}

/// NNAPI has no tensor of rank 0.
fn tensor(code: Code, ty: &TensorType) -> OperandType {
    with_shape(code, ty, if ty.shape().is_empty() && code.is_tensor() { &[1] } else { ty.shape() })
}

fn constant(bytes: &[u8]) -> Option<Value> {
    Some(Value::Constant(bytes.to_vec().into()))
}

fn read(name: &str, call: &Call, sample: &SampleModel) -> Option<Model> {
    let (_, code) = decoded_operations().find(|&(own, _)| own == name)?;
    let (mut draft, mut given) = (Draft::default(), BTreeMap::new());
    let (inputs, is_half) = (inputs(call, sample), sample.data_type == DataType::F16);
    for (input, index) in inputs.iter().zip(0..) {
        let mut channel_scales = None;
        let (ty, value) = match *input {
            Input::Tensor(place, own) => {
                let value = match &own.source {
                    Source::Input | Source::State => {
                        given.insert(place, index as u32);
                        None
                    }
                    Source::Constant(values) => constant(values.as_ref()),
                    Source::Omitted => Some(Value::Omitted),
                };
                channel_scales = own.channel_scales();
                let usual = match (name, own.ty.data_type()) {
                    ("FILL", DataType::F32) => Code::Float32,
                    ("FILL", DataType::F16) => Code::Float16,
                    ("FILL", DataType::I32) => Code::Int32,
                    _ => usual_code(&own.ty),
                };
                let is_symmetric =
                    name == "QUANTIZED_LSTM" && usual == Code::Quant8Signed && value.is_some();
                let code = if is_symmetric { Code::Quant8Symmetric } else { usual };
                (tensor(channel_scales.map_or(code, |_| Code::Quant8PerChannel), &own.ty), value)
            }
            Input::Int(value) => (scalar(Code::Int32), constant(&value.to_ne_bytes())),
            Input::Float(value) => (
                scalar(if is_half { Code::Float16 } else { Code::Float32 }),
                constant(&float_bytes(value, is_half)),
            ),
            Input::Flag(value) => (scalar(Code::Bool), constant(&[value.into()])),
            Input::Integers(ref shape, values) => (
                tensor(Code::TensorInt32, &TensorType::new(DataType::I32, &shape[..])),
                constant(bytemuck::cast_slice(values)),
            ),
            Input::Intermediate(_) => panic!("NNAPI has no intermediate tensors"),
        };
        draft.add_operand(ty);
        if let Some((axis, scales)) = channel_scales {
            draft.set_channel_scales(index, axis as u32, scales).unwrap();
        }
        value.into_iter().for_each(|value| draft.set_value(index, value).unwrap());
    }
    let (results, data) = (outputs(call, sample), &sample.tensors[0].ty);
    for result in &results {
        draft.add_operand(match *result {
            Some(index) => {
                let ty = sample.model.outputs()[index].ty();
                tensor(usual_code(ty), ty)
            }
            // Scratch has any shape.
            None => with_shape(usual_code(data), data, &[]),
        });
    }
    let indexes: Vec<_> = (0..(inputs.len() + results.len()) as u32).collect();
    let (inputs, outputs) = indexes.split_at(inputs.len());
    match draft.add_operation(code, inputs, outputs) {
        Err(refusal) if refusal.0.starts_with(&format!("{name}: the data, ")) => return None,
        added => added.unwrap_or_else(|error| panic!("{sample}: {error}")),
    }
    draft.identify(&given.into_values().collect::<Vec<_>>(), outputs).unwrap();
    let description = draft.finish().unwrap();
    let model = description.bind(&description.declared_arguments().unwrap());
    Some(model.unwrap_or_else(|error| panic!("{sample}: {error}")))
}
