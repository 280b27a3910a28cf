//! A FlatBuffers table as plain values, so that it can be copied without being understood.

use std::collections::BTreeMap;

use bytemuck::Pod;
use bytes::Bytes;
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};
use hexbridge_kernels::{AlignedBytes, ensure_room};

use crate::front::tflite::table::Table;
use crate::model::ModelError;
use crate::model::limits::MEMORY_BYTES;

/// What the schema asks of a buffer's data. Every list gets it.
const ALIGNMENT: usize = 16;
/// The offset of the root, and the identifier.
const HEADER_BYTES: usize = 8;

/// What a table has in a slot, as far as copying needs to know.
#[derive(Clone, Copy)]
pub enum Slot {
    Scalar,
    /// With the bytes of one element.
    List(usize),
    Text,
    Tables(&'static [Slot]),
    /// The table of a union, whose slots depend on the tag in the slot before.
    Union(fn(u8) -> &'static [Slot]),
    /// Left out of the copy.
    Skipped,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// The eight bytes at which a scalar starts. Its reader takes as many as its type has.
    Scalar(u64),
    List {
        element_size: usize,
        bytes: Bytes,
    },
    Text(String),
    Table(Record),
    Tables(Vec<Record>),
}

impl Value {
    pub fn scalar(number: impl Into<i64>) -> Self {
        Self::Scalar(number.into() as u64)
    }

    pub fn list<T: Pod>(elements: &[T]) -> Self {
        let bytes = Bytes::copy_from_slice(bytemuck::cast_slice(elements));
        Self::List { element_size: size_of::<T>(), bytes }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record(pub BTreeMap<u16, Value>);

impl<const N: usize> From<[(u16, Value); N]> for Record {
    fn from(fields: [(u16, Value); N]) -> Self {
        Self(fields.into())
    }
}

impl Record {
    pub fn read(table: Table, slots: &[Slot]) -> Result<Self, ModelError> {
        let mut record = Self::default();
        for (slot, &kind) in (0..).zip(slots) {
            let Some(bits) = table.first_bytes(slot)? else { continue };
            let value = match kind {
                Slot::Scalar => Value::Scalar(bits),
                Slot::List(element_size) => {
                    let (_, bytes) = table.vector(slot, element_size)?;
                    table.source.count_copy(bytes.len())?;
                    Value::List { element_size, bytes }
                }
                Slot::Text => Value::Text(table.text(slot)?),
                Slot::Tables(inner) => Value::Tables(
                    table.tables(slot, "nested")?.map(|_, table| Self::read(table, inner))?,
                ),
                Slot::Union(inner) => match table.union(slot - 1, "nested")? {
                    Some((tag, table)) => Value::Table(Self::read(table, inner(tag))?),
                    None => continue,
                },
                Slot::Skipped => continue,
            };
            record.0.insert(slot, value);
        }
        Ok(record)
    }

    /// Zero if it is absent.
    pub fn scalar<T: Pod>(&self, slot: u16) -> T {
        let Some(Value::Scalar(bits)) = self.0.get(&slot) else { return T::zeroed() };
        bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
    }

    pub fn table(&self, slot: u16) -> Option<&Self> {
        if let Some(Value::Table(record)) = self.0.get(&slot) { Some(record) } else { None }
    }

    /// A flatbuffer with this as its root.
    pub fn to_file(&self, identifier: &str) -> Result<AlignedBytes, ModelError> {
        let most_bytes = self.most_bytes();
        MEMORY_BYTES.check(most_bytes as u64, || "the quantized file".to_owned())?;
        ensure_room(most_bytes)?;
        let mut builder = FlatBufferBuilder::with_capacity(most_bytes);
        let root = self.write(&mut builder);
        // The builder works from the end, so the file's length decides how its lists are aligned.
        pad_before(&mut builder, HEADER_BYTES);
        builder.finish(root, Some(identifier));
        Ok(AlignedBytes::copy_of(builder.finished_data())?)
    }

    fn most_bytes(&self) -> usize {
        let content = |value: &Value| match value {
            Value::Scalar(_) => 0,
            Value::List { bytes, .. } => bytes.len(),
            Value::Text(text) => text.len(),
            Value::Table(record) => record.most_bytes(),
            Value::Tables(records) => records.iter().map(Self::most_bytes).sum(),
        };
        self.0.values().fold(64, |sum, value| sum.saturating_add(content(value) + 32))
    }

    fn write(&self, builder: &mut FlatBufferBuilder) -> WIPOffset<UnionWIPOffset> {
        let (mut scalars, mut offsets) = (Vec::new(), Vec::new());
        for (&slot, value) in &self.0 {
            let field = field_index_to_field_offset(slot);
            let offset = match value {
                Value::Scalar(bits) => {
                    scalars.push((field, *bits));
                    continue;
                }
                Value::List { element_size, bytes } => {
                    pad_before(builder, bytes.len());
                    builder.start_vector::<u8>(bytes.len());
                    bytes.iter().rev().for_each(|&byte| _ = builder.push(byte));
                    builder.end_vector::<u8>(bytes.len() / element_size).as_union_value()
                }
                Value::Text(text) => builder.create_string(text).as_union_value(),
                Value::Table(record) => record.write(builder),
                Value::Tables(records) => {
                    let tables = Vec::from_iter(records.iter().map(|record| record.write(builder)));
                    builder.create_vector(&tables).as_union_value()
                }
            };
            offsets.push((field, offset));
        }
        let start = builder.start_table();
        scalars.into_iter().for_each(|(field, bits)| builder.push_slot_always(field, bits));
        offsets.into_iter().for_each(|(field, offset)| builder.push_slot_always(field, offset));
        builder.end_table(start).as_union_value()
    }
}

/// Pads so that the next `len` bytes start at an aligned distance from the end.
fn pad_before(builder: &mut FlatBufferBuilder, len: usize) {
    while !(builder.unfinished_data().len() + len).is_multiple_of(ALIGNMENT) {
        builder.push(0_u8);
    }
}
