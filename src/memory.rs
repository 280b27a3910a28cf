//! A task's view of the arena: shared slices of what it reads, exclusive ones of what it writes.
//!
//! A task's outputs lie side by side in one block, so splitting the arena around that block is all
//! the borrow checker needs.

use hexbridge_kernels::AlignedBytes;

use crate::model::{OperandId, Operands};

/// Every tensor in an arena starts at a multiple of this.
pub(crate) const ALIGNMENT: usize = AlignedBytes::ALIGNMENT;

/// The bytes that a tensor takes up in an arena.
pub(crate) fn padded_len(operands: &Operands, id: OperandId) -> usize {
    operands[id].ty.byte_len().next_multiple_of(ALIGNMENT)
}

/// Where the operands of an arena are, by operand.
#[derive(Clone, Copy)]
pub(crate) struct Places<'a> {
    pub offsets: &'a [usize],
    /// The bytes of each, if they have been worked out. That takes as long as a small kernel does.
    pub lens: &'a [usize],
}

#[inline(always)]
fn byte_len(operands: &Operands, lens: &[usize], id: OperandId) -> usize {
    #[cold]
    fn work_out(operands: &Operands, id: OperandId) -> usize {
        operands[id].ty.byte_len()
    }
    lens.get(id.index()).copied().unwrap_or_else(|| work_out(operands, id))
}

/// Reads constants, and the tensors of an arena that the current task does not write.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    operands: &'a Operands,
    places: Places<'a>,
    before: &'a [u8],
    after: &'a [u8],
    after_start: usize,
}

impl<'a> Reader<'a> {
    /// Reads a whole arena, in which each operand starts at its entry of `offsets`.
    /// With no offsets, each starts at 0. Constants need no arena.
    pub fn new(operands: &'a Operands, offsets: &'a [usize], arena: &'a [u8]) -> Self {
        let places = Places { offsets, lens: &[] };
        Self { operands, places, before: arena, after: &[], after_start: usize::MAX }
    }

    /// With the lengths that have been worked out.
    pub fn with_lens(self, lens: &'a [usize]) -> Self {
        Self { places: Places { lens, ..self.places }, ..self }
    }

    pub fn operands(&self) -> &'a Operands {
        self.operands
    }

    #[inline(always)]
    pub fn bytes(&self, id: OperandId) -> &'a [u8] {
        if let Some(data) = &self.operands[id].data {
            return data;
        }
        let Places { offsets, lens } = self.places;
        let (offset, len) =
            (offsets.get(id.index()).copied().unwrap_or(0), byte_len(self.operands, lens, id));
        match offset.checked_sub(self.after_start) {
            _ if len == 0 => &[],
            Some(offset) => &self.after[offset..][..len],
            None => &self.before[offset..][..len],
        }
    }

    /// The stored elements. `T` must not be wider than they are.
    pub fn get<T: bytemuck::Pod>(&self, id: OperandId) -> &'a [T] {
        match self.bytes(id) {
            [] => &[],
            bytes => bytemuck::cast_slice(bytes),
        }
    }
}

/// Yields the bytes of each output of a task, in order.
pub(crate) struct Writer<'a> {
    operands: &'a Operands,
    lens: &'a [usize],
    outputs: std::slice::Iter<'a, OperandId>,
    block: &'a mut [u8],
}

impl<'a> Writer<'a> {
    /// `block` holds `outputs` side by side, each with its [`padded_len`].
    pub fn new(operands: &'a Operands, outputs: &'a [OperandId], block: &'a mut [u8]) -> Self {
        Self { operands, lens: &[], outputs: outputs.iter(), block }
    }
}

impl<'a> Iterator for Writer<'a> {
    type Item = &'a mut [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let len = byte_len(self.operands, self.lens, *self.outputs.next()?);
        Some(&mut self.block.split_off_mut(..len.next_multiple_of(ALIGNMENT))?[..len])
    }
}

/// Splits an arena for the task that writes `outputs`.
#[inline(always)]
pub(crate) fn split<'a>(
    operands: &'a Operands,
    places @ Places { offsets, lens }: Places<'a>,
    arena: &'a mut [u8],
    outputs: &'a [OperandId],
) -> (Reader<'a>, Writer<'a>) {
    let start = outputs.first().map_or(0, |first| offsets[first.index()]);
    let len: usize =
        outputs.iter().map(|&id| byte_len(operands, lens, id).next_multiple_of(ALIGNMENT)).sum();
    let (before, rest) = arena.split_at_mut(start);
    let (block, after) = rest.split_at_mut(len);
    (
        Reader { operands, places, before, after, after_start: start + len },
        Writer { lens, ..Writer::new(operands, outputs, block) },
    )
}
