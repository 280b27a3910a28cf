//! Reads FlatBuffers tables, verifying each field as it is asked for.

use std::cell::Cell;

use bytemuck::{Pod, pod_read_unaligned};
use bytes::Bytes;
use flatbuffers::{Verifier, VerifierOptions, field_index_to_field_offset};
use hexbridge_kernels::{ensure_room, try_reserve};

use crate::model::ModelError;

const _: () = assert!(cfg!(target_endian = "little"), "numbers are used as the file stores them");

/// The size of an offset and of a vector's length.
const WORD: usize = 4;

pub(crate) struct Source<'a> {
    bytes: &'a Bytes,
    /// What may still be copied out. Without it, tables that all point at one long list would cost
    /// the square of the file's size.
    copy_budget: Cell<usize>,
}

impl<'a> Source<'a> {
    pub fn new(bytes: &'a Bytes) -> Self {
        Self {
            bytes,
            copy_budget: Cell::new(bytes.len().saturating_mul(8).saturating_add(1 << 20)),
        }
    }

    pub fn root(&'a self) -> Result<Table<'a>, ModelError> {
        self.table_at(0, "model")
    }

    /// Takes bytes that are about to be copied from the budget.
    pub fn count_copy(&self, bytes: usize) -> Result<(), ModelError> {
        let left = self.copy_budget.get().checked_sub(bytes).ok_or_else(|| {
            ModelError::Malformed("the file is damaged: its tables overlap many times".to_owned())
        })?;
        self.copy_budget.set(left);
        Ok(())
    }

    /// Shares a range of the file, which belongs to a table of the kind `owner`.
    fn range(&self, start: u64, len: u64, owner: &str) -> Result<Bytes, ModelError> {
        match start.checked_add(len).filter(|&end| end <= self.bytes.len() as u64) {
            Some(end) => Ok(self.bytes.slice(start as usize..end as usize)),
            None => Err(self.outside(start, len, owner)),
        }
    }

    fn outside(&self, start: u64, len: u64, owner: &str) -> ModelError {
        ModelError::Malformed(format!(
            "the file is cut short or damaged: it has {} bytes, but its {owner} table needs {len} at {start}",
            self.bytes.len()
        ))
    }

    fn number<T: Pod>(&self, at: usize, owner: &str) -> Result<T, ModelError> {
        let bytes = self.bytes.get(at..).and_then(|rest| rest.get(..size_of::<T>()));
        bytes
            .map(pod_read_unaligned)
            .ok_or_else(|| self.outside(at as u64, size_of::<T>() as u64, owner))
    }

    fn follow(&self, at: usize, owner: &str) -> Result<usize, ModelError> {
        let target = at.saturating_add(self.number::<u32>(at, owner)? as usize);
        self.number::<u32>(target, owner).map(|_| target)
    }

    fn table_at(&'a self, offset: usize, kind: &'static str) -> Result<Table<'a>, ModelError> {
        Ok(Table { source: self, at: self.follow(offset, kind)?, kind })
    }
}

/// A field is named by its slot: its place in the schema's table, where a union takes two.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub source: &'a Source<'a>,
    at: usize,
    kind: &'static str,
}

impl<'a> Table<'a> {
    fn field(&self, slot: u16) -> Result<Option<usize>, ModelError> {
        let options = VerifierOptions::default();
        Verifier::new(&options, self.source.bytes)
            .visit_table(self.at)
            .and_then(|mut table| table.deref(field_index_to_field_offset(slot)))
            .map_err(|_| {
                let Self { kind, at, .. } = self;
                ModelError::Malformed(format!(
                    "the file is cut short or damaged: there is no valid {kind} table at byte {at}"
                ))
            })
    }

    pub fn has(&self, slot: u16) -> Result<bool, ModelError> {
        Ok(self.field(slot)?.is_some())
    }

    /// The eight bytes at which a field starts, for a reader that does not know its type.
    #[cfg(feature = "quantize")]
    pub fn first_bytes(&self, slot: u16) -> Result<Option<u64>, ModelError> {
        let bytes = |at| self.source.bytes.iter().skip(at).take(8).rev();
        Ok(self.field(slot)?.map(|at| bytes(at).fold(0, |bits, &byte| bits << 8 | u64::from(byte))))
    }

    pub fn number_or<T: Pod>(&self, slot: u16, default: T) -> Result<T, ModelError> {
        self.field(slot)?.map_or(Ok(default), |at| self.source.number(at, self.kind))
    }

    pub fn number<T: Pod>(&self, slot: u16) -> Result<T, ModelError> {
        self.number_or(slot, T::zeroed())
    }

    pub fn flag(&self, slot: u16) -> Result<bool, ModelError> {
        Ok(self.number::<u8>(slot)? != 0)
    }

    /// Where a vector's elements start, and their bytes. One that is absent is empty.
    pub fn vector(&self, slot: u16, element_size: usize) -> Result<(usize, Bytes), ModelError> {
        let Some(offset) = self.field(slot)? else { return Ok((0, Bytes::new())) };
        let at = self.source.follow(offset, self.kind)?;
        let len = u64::from(self.source.number::<u32>(at, self.kind)?) * element_size as u64;
        Ok((at + WORD, self.source.range((at + WORD) as u64, len, self.kind)?))
    }

    pub fn list<T: Pod>(&self, slot: u16) -> Result<Vec<T>, ModelError> {
        let (_, bytes) = self.vector(slot, size_of::<T>())?;
        self.source.count_copy(bytes.len())?;
        // The list may be widened, or made text, at once.
        ensure_room(bytes.len().saturating_mul(5))?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }

    pub fn text(&self, slot: u16) -> Result<String, ModelError> {
        Ok(String::from_utf8_lossy(&self.list(slot)?).into_owned())
    }

    /// Bytes that lie in the vector at `slot`, or else after the flatbuffer, where the fields
    /// at `offset_slot` and the next one say. They are shared, not copied.
    pub fn blob(&self, slot: u16, offset_slot: u16) -> Result<Bytes, ModelError> {
        let (_, inside) = self.vector(slot, 1)?;
        match self.number(offset_slot)? {
            // An offset of 1 is the converter's placeholder.
            offset @ 2.. if inside.is_empty() => {
                self.source.range(offset, self.number(offset_slot + 1)?, self.kind)
            }
            _ => Ok(inside),
        }
    }

    pub fn table(&self, slot: u16, kind: &'static str) -> Result<Option<Self>, ModelError> {
        self.field(slot)?.map(|offset| self.source.table_at(offset, kind)).transpose()
    }

    /// A union's tag and its table.
    pub fn union(&self, slot: u16, kind: &'static str) -> Result<Option<(u8, Self)>, ModelError> {
        match self.number(slot)? {
            0 => Ok(None),
            tag => Ok(self.table(slot + 1, kind)?.map(|table| (tag, table))),
        }
    }

    pub fn tables(&self, slot: u16, kind: &'static str) -> Result<Tables<'a>, ModelError> {
        let (start, offsets) = self.vector(slot, WORD)?;
        self.source.count_copy(offsets.len())?;
        Ok(Tables { source: self.source, start, count: offsets.len() / WORD, kind })
    }
}

/// A vector of tables.
pub(crate) struct Tables<'a> {
    source: &'a Source<'a>,
    start: usize,
    pub count: usize,
    kind: &'static str,
}

impl<'a> Tables<'a> {
    /// The table at `index`, which `user` names.
    pub fn get(&self, index: u32, user: impl Fn() -> String) -> Result<Table<'a>, ModelError> {
        let Self { count, kind, .. } = *self;
        if index as usize >= count {
            return Err(ModelError::Malformed(format!(
                "{} names {kind} {index}, but the file has {count}",
                user()
            )));
        }
        self.source.table_at(self.start + index as usize * WORD, kind)
    }

    pub fn map<T>(
        &self,
        mut read: impl FnMut(usize, Table<'a>) -> Result<T, ModelError>,
    ) -> Result<Vec<T>, ModelError> {
        let table = |index| self.source.table_at(self.start + index * WORD, self.kind);
        let mut items = Vec::new();
        try_reserve(&mut items, self.count)?;
        for index in 0..self.count {
            items.push(read(index, table(index)?)?);
        }
        Ok(items)
    }
}
