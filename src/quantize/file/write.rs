//! From a [`Document`] to a file's bytes.

use std::collections::HashMap;
use std::hash::Hash;

use bytes::Bytes;
use hexbridge_kernels::AlignedBytes;

use super::{Builtin, Document, Graph, Operator, Record, Signature, Tensor, TensorId, Value};
use crate::front::tflite::{Code, file};
use crate::model::ModelError;

/// Numbers distinct items in the order in which they come.
struct Numbering<T>(HashMap<T, u32>);

impl<T: Eq + Hash> Numbering<T> {
    fn number(&mut self, item: T) -> Value {
        let next = self.0.len() as u32;
        Value::scalar(*self.0.entry(item).or_insert(next))
    }

    fn into_tables(self, table: impl Fn(T) -> Record) -> Value {
        let mut items = Vec::from_iter(self.0);
        items.sort_by_key(|&(_, number)| number);
        Value::Tables(items.into_iter().map(|(item, _)| table(item)).collect())
    }
}

struct Writer {
    /// Each with its version.
    codes: Numbering<(Code, i32)>,
    buffers: Numbering<Bytes>,
}

impl Document {
    pub fn to_bytes(&self) -> Result<AlignedBytes, ModelError> {
        let buffers = Numbering([(Bytes::new(), 0)].into());
        let mut writer = Writer { codes: Numbering(HashMap::new()), buffers };
        let graphs = self.graphs.iter().map(|graph| writer.graph(graph)).collect();
        let metadata = self.metadata.iter().map(|(name, data)| {
            [(0, Value::Text(name.clone())), (1, writer.buffers.number(data.clone()))].into()
        });
        let metadata = metadata.collect();
        let buffer = |bytes| [(0, Value::List { element_size: 1, bytes })].into();
        Record::from([
            (0, Value::scalar(file::SCHEMA_VERSION)),
            (1, writer.codes.into_tables(operator_code)),
            (2, Value::Tables(graphs)),
            (3, Value::Text(self.description.clone())),
            (4, writer.buffers.into_tables(buffer)),
            (6, Value::Tables(metadata)),
            (7, Value::Tables(self.signatures.iter().map(signature).collect())),
        ])
        .to_file(file::IDENTIFIER)
    }
}

impl Writer {
    fn graph(&mut self, graph: &Graph) -> Record {
        let tensors = graph.tensors.iter().map(|tensor| self.tensor(tensor)).collect();
        let operators = graph.operators.iter().map(|operator| self.operator(operator)).collect();
        Record::from([
            (0, Value::Tables(tensors)),
            (1, indexes(&graph.inputs)),
            (2, indexes(&graph.outputs)),
            (3, Value::Tables(operators)),
            (4, Value::Text(graph.name.clone())),
        ])
    }

    fn tensor(&mut self, tensor: &Tensor) -> Record {
        let mut record = Record::from([
            (0, Value::list(&tensor.stated_shape)),
            (1, Value::scalar(tensor.type_code)),
            (2, self.buffers.number(tensor.data.clone().unwrap_or_default())),
            (3, Value::Text(tensor.name.clone())),
        ]);
        record.0.extend(tensor.quantization.clone().map(|table| (4, Value::Table(table))));
        record.0.extend(tensor.is_variable.then(|| (5, Value::scalar(true))));
        record.0.extend(tensor.sparsity.clone().map(|table| (6, Value::Table(table))));
        let has_signature = !tensor.signature.is_empty();
        record.0.extend(has_signature.then(|| (7, Value::list(&tensor.signature))));
        record
    }

    fn operator(&mut self, operator: &Operator) -> Record {
        let inputs = operator.inputs.iter().map(|input| input.map_or(-1, |id| id as i32));
        let mut record = operator.options.clone();
        record.0.extend([
            (0, self.codes.number((operator.code.clone(), operator.version))),
            (1, Value::list(&Vec::from_iter(inputs))),
            (2, indexes(&operator.outputs)),
        ]);
        let has_intermediates = !operator.intermediates.is_empty();
        record.0.extend(has_intermediates.then(|| (8, indexes(&operator.intermediates))));
        record
    }
}

fn indexes(ids: &[TensorId]) -> Value {
    Value::list(&Vec::from_iter(ids.iter().map(|&id| id as i32)))
}

fn operator_code((code, version): (Code, i32)) -> Record {
    let (number, name) = match code {
        Code::Builtin(number) => (number, None),
        Code::Custom(name) => (Builtin::CUSTOM as i32, Some((1, Value::Text(name)))),
    };
    let one_byte = number.min(Builtin::PLACEHOLDER_FOR_GREATER_OP_CODES as i32);
    let numbers = [(0, one_byte), (2, version), (3, number)];
    Record(numbers.map(|(slot, n)| (slot, Value::scalar(n))).into_iter().chain(name).collect())
}

fn signature(signature: &Signature) -> Record {
    let entries = |list: &[(String, TensorId)]| {
        let entry = |(name, id): &(String, TensorId)| {
            [(0, Value::Text(name.clone())), (1, Value::scalar(*id as u32))].into()
        };
        Value::Tables(list.iter().map(entry).collect())
    };
    Record::from([
        (0, entries(&signature.inputs)),
        (1, entries(&signature.outputs)),
        (2, Value::Text(signature.key.clone())),
        (4, Value::scalar(signature.graph as u32)),
    ])
}
