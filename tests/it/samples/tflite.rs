//! Writes a sample as a `.tflite` file, and reads it.

use hexbridge::front::tflite::Code;
use hexbridge::samples::{self, Call, CallOptions, SampleModel, Source};
use hexbridge::{DataType, Error, Model, ModelError, TensorType};

use super::{FrontEnd, Input, float_bytes, inputs, outputs};
use crate::support::tflite::{
    BOOL, COMPLEX64, F16, F32, Field, I8, I16, I32, Table, Tflite, U8, tensor,
};

pub const FRONT_END: FrontEnd =
    FrontEnd { calls: |sample| &sample.tflite, read, keeps_state: true, operators };

/// The slots of `Tensor.is_variable`, `Operator.custom_options` and `Operator.intermediates`.
const IS_VARIABLE: u16 = 5;
const CUSTOM_OPTIONS: u16 = 5;
const INTERMEDIATES: u16 = 8;

fn has_operator(name: &str) -> bool {
    let mut file = Tflite::default();
    let (input, output) = (file.input(tensor(F32, &[1])), file.output(tensor(F32, &[1])));
    file.operator(name, &[input], &[output]);
    !matches!(Model::from_bytes(file.bytes()), Err(Error::Model(ModelError::Unsupported(_))))
}

fn operators() -> Vec<String> {
    let names = (0..256).map(|code| Code::Builtin(code).name().to_owned());
    names.filter(|name| has_operator(name)).collect()
}

#[expect(clippy::wildcard_enum_match_arm, reason = "any other type fails the test")]
fn table(ty: &TensorType) -> Table {
    let code = match ty.data_type() {
        DataType::F32 => F32,
        DataType::F16 => F16,
        DataType::I32 => I32,
        DataType::I16 => I16,
        DataType::Complex64 => COMPLEX64,
        DataType::I8 => I8,
        DataType::Bool => BOOL,
        DataType::U8 => U8,
        other => panic!("{other} needs its code here"),
    };
    let plain = tensor(code, &ty.shape().iter().map(|&size| size as i32).collect::<Vec<_>>());
    ty.quantization()
        .into_iter()
        .fold(plain, |table, q| table.scaled(&[q.scale], q.zero_point.into()))
}

fn read(name: &str, call: &Call, sample: &SampleModel) -> Option<Model> {
    has_operator(name).then_some(())?;
    let (mut file, mut operands, mut intermediates) = (Tflite::default(), Vec::new(), Vec::new());
    let add_tensor = |own: &samples::SampleTensor| {
        let table = match own.channel_scales() {
            Some((0, scales)) => table(&own.ty).scaled(scales, 0),
            Some((axis, _)) => panic!("scales along axis {axis} need their field here"),
            None => table(&own.ty),
        };
        match &own.source {
            Source::Input => file.input(table),
            Source::State => file.tensor(table.with(IS_VARIABLE, Field::Byte(1))),
            Source::Constant(values) => file.constant(table, values.as_ref()),
            Source::Omitted => -1,
        }
    };
    let tensors: Vec<_> = sample.tensors.iter().map(add_tensor).collect();
    let is_half = sample.data_type == DataType::F16;
    for input in inputs(call, sample) {
        operands.push(match input {
            Input::Tensor(index, _) => tensors[index],
            Input::Int(value) => file.constant(tensor(I32, &[]), &[value]),
            Input::Float(value) => {
                let ty = tensor(if is_half { F16 } else { F32 }, &[]);
                file.constant(ty, &float_bytes(value, is_half))
            }
            Input::Flag(_) => panic!("TFLite has its flags in options"),
            Input::Integers(shape, values) => {
                file.constant(table(&TensorType::new(DataType::I32, shape)), values)
            }
            Input::Intermediate(scale) => {
                intermediates.push(file.tensor(tensor(I8, &[]).scaled(&[scale], 0)));
                continue;
            }
        });
    }
    let results = outputs(call, sample).into_iter().flatten().map(|index| {
        let ty = sample.model.outputs()[index].ty();
        // This operator gives its classes and its count as floats.
        let as_float =
            (name == "TFLite_Detection_PostProcess").then(|| TensorType::f32(ty.shape()));
        file.output(table(as_float.as_ref().unwrap_or(ty)))
    });
    let results: Vec<_> = results.collect();
    let operator = file.operator(name, &operands, &results);
    set_options(operator.set(INTERMEDIATES, Field::Ints(intermediates)), &call.options);
    Some(Model::from_bytes(file.bytes()).unwrap_or_else(|error| panic!("{sample}: {error}")))
}

fn set_options(operator: &mut Table, options: &CallOptions) {
    let field = |field: &samples::Field| match *field {
        samples::Field::Byte(value) => Field::Byte(value),
        samples::Field::Int(value) => Field::Int(value),
        samples::Field::Float(value) => Field::Float(value),
        samples::Field::FloatList(values) => Field::Floats(values.to_vec()),
    };
    match options {
        CallOptions::None => operator,
        CallOptions::Builtin(tag, fields) => operator.options(*tag, fields.iter().map(field)),
        CallOptions::Map(entries) => {
            let mut builder = flexbuffers::Builder::default();
            let mut map = builder.start_map();
            entries.iter().for_each(|&(key, value)| map.push(key, value));
            map.end_map();
            operator.set(CUSTOM_OPTIONS, Field::Bytes(builder.take_buffer()))
        }
        CallOptions::Struct(words) => {
            operator.set(CUSTOM_OPTIONS, Field::Bytes(bytemuck::cast_slice(words).to_vec()))
        }
    };
}
