//! A `.tflite` file that can be edited and written again. What the quantizer does not change, such
//! as most options, passes through as it was stored. Slot numbers are those of `schema.fbs`.

mod attachments;
mod read;
mod record;
mod write;

use bytemuck::Pod;
use bytes::Bytes;
use hexbridge_kernels::AlignedBytes;

pub use self::attachments::copy_attachments;
pub use self::record::{Record, Value};
use crate::front::tflite::Code;
pub(crate) use crate::front::tflite::builtin::Builtin;
use crate::model::{ModelError, Quantization, element_count};

/// Values of the schema's `TensorType`.
pub mod types {
    pub const FLOAT32: i8 = 0;
    pub const FLOAT16: i8 = 1;
    pub const INT32: i8 = 2;
    pub const UINT8: i8 = 3;
    pub const INT64: i8 = 4;
    pub const BOOL: i8 = 6;
    pub const INT16: i8 = 7;
    pub const INT8: i8 = 9;
}

/// The slots of an `Operator` table that hold its options.
const OPTIONS_TAG: u16 = 3;
const OPTIONS: u16 = 4;
const CUSTOM_OPTIONS: u16 = 5;
const SECOND_OPTIONS: u16 = 12;

/// A place in a graph's `tensors`. Reading checks that each is in range.
pub type TensorId = usize;

#[derive(Clone, Default)]
pub struct Document {
    pub graphs: Vec<Graph>,
    pub description: String,
    pub metadata: Vec<(String, Bytes)>,
    pub signatures: Vec<Signature>,
}

#[derive(Clone)]
pub struct Signature {
    pub key: String,
    pub graph: usize,
    pub inputs: Vec<(String, TensorId)>,
    pub outputs: Vec<(String, TensorId)>,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub name: String,
    pub tensors: Vec<Tensor>,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
    pub operators: Vec<Operator>,
}

impl Graph {
    pub fn add(&mut self, tensor: Tensor) -> TensorId {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    /// For each tensor, the places of the operators that read it.
    pub fn readers(&self) -> Vec<Vec<usize>> {
        let mut readers = vec![Vec::new(); self.tensors.len()];
        for (place, operator) in self.operators.iter().enumerate() {
            operator.reads().for_each(|id| readers[id].push(place));
        }
        readers
    }

    /// The float tensors among `ids` that depend on the model's inputs.
    pub fn activations(
        &self,
        ids: impl IntoIterator<Item = TensorId>,
    ) -> impl Iterator<Item = TensorId> {
        ids.into_iter().filter(|&id| self.tensors[id].is_activation())
    }
}

#[derive(Clone, Default)]
pub struct Tensor {
    pub name: String,
    pub type_code: i8,
    /// As the file states it, with a placeholder on each open axis.
    pub stated_shape: Vec<i32>,
    /// Empty, or the shape with -1 on each open axis.
    pub signature: Vec<i32>,
    pub data: Option<Bytes>,
    pub quantization: Option<Record>,
    pub sparsity: Option<Record>,
    pub is_variable: bool,
    /// The shape that it has for the calibration samples.
    pub shape: Vec<usize>,
    /// What an operator computes here from constants and from the samples' shapes alone.
    pub folded: Option<Bytes>,
}

impl Tensor {
    pub fn constant<T: Pod>(
        name: &str,
        type_code: i8,
        shape: &[usize],
        elements: &[T],
    ) -> Result<Self, ModelError> {
        let tensor = Self { name: name.to_owned(), type_code, ..Self::default() };
        let mut tensor = tensor.with_shape(shape);
        tensor.set_data(elements)?;
        Ok(tensor)
    }

    /// With no open axis.
    pub fn with_shape(self, shape: &[usize]) -> Self {
        let stated_shape = shape.iter().map(|&size| size as i32).collect();
        Self { stated_shape, signature: Vec::new(), shape: shape.to_vec(), ..self }
    }

    /// With one scale, or one for each index of `axis`.
    pub fn with_scales(self, type_code: i8, scales: &[f32], zero_point: i32, axis: usize) -> Self {
        let quantization = Record::from([
            (2, Value::list(scales)),
            (3, Value::list(&vec![i64::from(zero_point); scales.len()])),
            (6, Value::scalar(axis as i32)),
        ]);
        Self { type_code, quantization: Some(quantization), ..self }
    }

    pub fn with_coding(self, type_code: i8, coding: Quantization) -> Self {
        self.with_scales(type_code, &[coding.scale], coding.zero_point, 0)
    }

    pub fn set_data<T: Pod>(&mut self, elements: &[T]) -> Result<(), ModelError> {
        let bytes = AlignedBytes::copy_of(bytemuck::cast_slice(elements))?;
        self.data = Some(Bytes::from_owner(bytes));
        Ok(())
    }

    /// The elements of a constant, or of what was folded. Any other tensor has none.
    pub fn elements<T: Pod>(&self) -> Vec<T> {
        let bytes = self.data.as_deref().or(self.folded.as_deref()).unwrap_or_default();
        let len = element_count(&self.shape).saturating_mul(size_of::<T>()).min(bytes.len());
        bytemuck::pod_collect_to_vec(&bytes[..len])
    }

    /// The elements of a list of axes or sizes.
    pub fn integers(&self) -> Vec<i64> {
        match self.type_code {
            types::INT64 => self.elements(),
            _ => self.elements::<i32>().into_iter().map(i64::from).collect(),
        }
    }

    pub fn is_float(&self) -> bool {
        self.type_code == types::FLOAT32
    }

    pub fn is_activation(&self) -> bool {
        self.is_float() && self.data.is_none()
    }

    /// The size of the last axis.
    pub fn channels(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }
}

#[derive(Clone)]
pub struct Operator {
    pub code: Code,
    pub version: i32,
    /// `None` for one that is left out.
    pub inputs: Vec<Option<TensorId>>,
    pub outputs: Vec<TensorId>,
    pub intermediates: Vec<TensorId>,
    /// The slots of its table that hold options.
    pub options: Record,
    /// The place of the original file's operator that it came from.
    pub origin: usize,
}

impl Operator {
    pub fn new(code: Builtin, inputs: &[TensorId], output: TensorId, origin: usize) -> Self {
        Self {
            code: Code::Builtin(code as i32),
            version: 1,
            inputs: inputs.iter().copied().map(Some).collect(),
            outputs: vec![output],
            intermediates: Vec::new(),
            options: Record::default(),
            origin,
        }
    }

    /// With the table that has `tag` in the union `BuiltinOptions`.
    pub fn with_options(mut self, tag: u8, table: Record) -> Self {
        self.options = [(OPTIONS_TAG, Value::scalar(tag)), (OPTIONS, Value::Table(table))].into();
        self
    }

    pub fn is(&self, code: Builtin) -> bool {
        self.code == Code::Builtin(code as i32)
    }

    pub fn input(&self, position: usize) -> Option<TensorId> {
        self.inputs.get(position).copied().flatten()
    }

    pub fn reads(&self) -> impl Iterator<Item = TensorId> {
        self.inputs.iter().flatten().copied()
    }

    /// What it reads, then what it writes.
    pub fn tensors(&self) -> impl Iterator<Item = TensorId> {
        self.reads().chain(self.outputs.iter().copied())
    }

    /// Replaces each tensor that it names.
    pub fn renumber(&mut self, mut new_id: impl FnMut(TensorId) -> TensorId) {
        let inputs = self.inputs.iter_mut().flatten();
        let all = inputs.chain(&mut self.outputs).chain(&mut self.intermediates);
        all.for_each(|id| *id = new_id(*id));
    }

    /// The table of its builtin options, from either union.
    pub fn option_table(&self) -> Option<&Record> {
        self.options.table(OPTIONS).or(self.options.table(SECOND_OPTIONS))
    }

    /// Zero if it is absent.
    pub fn option<T: Pod>(&self, slot: u16) -> T {
        self.option_table().map_or(T::zeroed(), |table| table.scalar(slot))
    }
}
