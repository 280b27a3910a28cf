//! The memory that hexbridge keeps for a graph's inputs and outputs.

use std::ops::Range;
use std::sync::Arc;

use hexbridge_graph::sys::hexagon_nn_tensordef;
use hexbridge_graph::{Graph, Input, Node, NodeKind, Op, Output, Shape};
use hexbridge_kernels::AlignedBytes;

use super::dma_buf::Mapping;
use super::fastrpc::{Rpcmem, SharedBlock};
use crate::error::Error;
use crate::memory::ALIGNMENT;
use crate::model::limits;

const PAGE: usize = 4096;
/// `INPUT` hands on a lone input without a copy if this many bytes follow it in its last page.
const OVERREAD: usize = 256;
/// Room enough to place an input so, in memory of any alignment.
pub(super) const SLACK: usize = 2 * (OVERREAD + ALIGNMENT);

struct Memory {
    /// Kept while the other is in use, so that going back needs no allocation.
    ordinary: AlignedBytes,
    shared: Option<SharedBlock>,
}

impl Memory {
    fn bytes(&mut self) -> &mut [u8] {
        match &mut self.shared {
            Some(block) => block.bytes(),
            None => &mut self.ordinary,
        }
    }
}

/// All tensors of an execution, in one block.
pub(super) struct Staging {
    memory: Memory,
    /// Where the first tensor starts in `memory`.
    start: usize,
    /// The byte range of each input, then of each output, counted from `start`.
    ranges: Vec<Range<usize>>,
    tensors: Vec<hexagon_nn_tensordef>,
    /// For each tensor, the caller's memory that takes the place of its range in the next call.
    pub loans: Vec<Option<Arc<Mapping>>>,
    input_count: usize,
}

// SAFETY: the only pointers are in `tensors`, and point into `memory` or `loans`, which move with them.
unsafe impl Send for Staging {}

/// What a graph declares for each of its inputs.
pub(super) fn declared_inputs(graph: &Graph) -> &[Output] {
    let input = graph.iter().filter_map(Node::as_op).find(|node| node.op == Op::INPUT);
    input.map_or(&[], |node| &node.outputs)
}

impl Staging {
    /// `graph` has passed `check`.
    pub fn new(graph: &Graph) -> Result<Self, Error> {
        let capacity = |source: &Input| match &graph.get(source.src_id)?.kind {
            NodeKind::Const(constant) => Some(constant.data.len()),
            NodeKind::Op(node) => Some(node.outputs.get(source.output_idx as usize)?.capacity()),
        };
        let sinks = graph.iter().filter_map(Node::as_op).filter(|node| node.op == Op::OUTPUT);
        let (inputs, outputs) = (declared_inputs(graph), sinks.flat_map(|node| &node.inputs));
        let mut end = 0_u64;
        let place = |len: usize| {
            let start = end.next_multiple_of(ALIGNMENT as u64);
            end = start + len as u64;
            start as usize..end as usize
        };
        let lens = inputs.iter().map(Output::bytes).chain(outputs.filter_map(capacity));
        let ranges: Vec<_> = lens.map(place).collect();
        let len = end + SLACK as u64;
        limits::MEMORY_BYTES.check(len, || "a call of the DSP".to_owned())?;
        let mut memory = Memory { ordinary: AlignedBytes::zeroed(len as usize)?, shared: None };
        let start = first_start(memory.bytes(), &ranges);
        let tensors = ranges.iter().map(|range| tensor([0; 4], range.len())).collect();
        let loans = vec![None; ranges.len()];
        Ok(Self { memory, start, ranges, tensors, loans, input_count: inputs.len() })
    }

    /// Moves into memory that the DSP maps, if some can be had.
    pub fn share(&mut self, rpcmem: Rpcmem) {
        if self.memory.shared.is_some() {
            return;
        }
        let len = self.memory.ordinary.len();
        let Some(mut block) = rpcmem.allocate(len) else {
            return log::warn!("rpcmem has no {len} bytes, so each call copies them");
        };
        let inputs = &self.memory.ordinary[self.start..][..self.inputs_len()];
        self.start = place_inputs(inputs, block.bytes(), &self.ranges);
        self.memory.shared = Some(block);
    }

    /// Moves into ordinary memory, which outlives the library's shut-down.
    pub fn unshare(&mut self) {
        if let Some(mut block) = self.memory.shared.take() {
            let inputs = &block.bytes()[self.start..][..self.inputs_len()];
            self.start = place_inputs(inputs, &mut self.memory.ordinary, &self.ranges);
        }
    }

    fn inputs_len(&self) -> usize {
        self.ranges[..self.input_count].last().map_or(0, |range| range.end)
    }

    /// Sets an input's shape, and gives its `len` bytes, which fit the declared ones, to be filled.
    pub fn input(&mut self, index: usize, shape: Shape, len: usize) -> &mut [u8] {
        self.tensors[index] = tensor(shape, len);
        &mut self.memory.bytes()[self.start..][self.ranges[index].clone()][..len]
    }

    /// The inputs and outputs of a call.
    pub fn lists(&mut self) -> (&mut [hexagon_nn_tensordef], &mut [hexagon_nn_tensordef]) {
        let base = self.memory.bytes()[self.start..].as_mut_ptr();
        for (index, (entry, range)) in self.tensors.iter_mut().zip(&self.ranges).enumerate() {
            if index >= self.input_count {
                // An output that the runtime leaves alone must not look like a result.
                *entry = hexagon_nn_tensordef { data_valid_len: 0, ..tensor([0; 4], range.len()) };
            }
            (entry.data, entry.dataLen) = match &self.loans[index] {
                Some(loan) => (loan.start(), loan.len() as _),
                None => (base.wrapping_add(range.start), entry.dataLen),
            };
        }
        self.tensors.split_at_mut(self.input_count)
    }

    /// The shape and bytes of each output of the last call. Of a lent one, only their count is right.
    pub fn outputs(&mut self) -> impl Iterator<Item = (Shape, &[u8])> {
        let bytes = &self.memory.bytes()[self.start..];
        self.tensors.iter().zip(&self.ranges).skip(self.input_count).map(|(tensor, range)| {
            let shape = [tensor.batches, tensor.height, tensor.width, tensor.depth];
            let len = range.len().min(tensor.data_valid_len as usize);
            (shape.map(|size| size as usize), &bytes[range.start..][..len])
        })
    }
}

fn tensor(shape: Shape, len: usize) -> hexagon_nn_tensordef {
    hexagon_nn_tensordef::new(shape.map(|size| size as u32), std::ptr::null_mut(), len)
}

/// Copies the inputs into other memory, since a retry will execute on them. Returns their start.
fn place_inputs(inputs: &[u8], memory: &mut [u8], ranges: &[Range<usize>]) -> usize {
    let start = first_start(memory, ranges);
    memory[start..][..inputs.len()].copy_from_slice(inputs);
    start
}

fn first_start(memory: &[u8], ranges: &[Range<usize>]) -> usize {
    offset_without_copy(memory.as_ptr().addr(), ranges.first().map_or(0, Range::len))
}

/// The least offset from `address` at which the DSP reads an input of `len` bytes in place.
pub(super) fn offset_without_copy(address: usize, len: usize) -> usize {
    let mut offset = address.wrapping_neg() % ALIGNMENT;
    while !has_margin(address + offset + len) {
        offset += ALIGNMENT;
    }
    offset
}

/// Whether the page in which an input ends has the bytes that the runtime reads past `end`.
pub(super) fn has_margin(end: usize) -> bool {
    end.wrapping_neg() % PAGE >= OVERREAD
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_of_any_length_is_placed_where_the_dsp_needs_no_copy() {
        for address in [0x1000, 0x1010, 0x1F81] {
            for len in 1..=PAGE {
                let offset = offset_without_copy(address, len);
                let last = address + offset + len - 1;
                assert_eq!((address + offset) % 128, 0);
                assert_eq!(last / PAGE, (last + 256) / PAGE, "{len} bytes");
                assert!(offset < OVERREAD + ALIGNMENT);
            }
        }
    }
}
