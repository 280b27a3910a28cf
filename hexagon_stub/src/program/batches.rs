//! An execution that takes several passes through the graph, each on some of its batches.

use std::ops::Range;

use hexbridge_graph::nodes::batching::Batching;
use hexbridge_graph::{Rule, Shape, elements};

use super::ends::{InputTensor, Request, Staged};
use super::node::{Memory, ProgramNode};
use super::store::Tensors;
use crate::error::Result;

/// The part of an execution that one pass does.
pub(super) struct Pass<'a> {
    pub batching: Batching<'a>,
    pub batches: Range<usize>,
    pub total: usize,
}

fn with_size(mut shape: Shape, axis: usize, size: usize) -> Shape {
    shape[axis] = size;
    shape
}

/// Whether the batches of a tensor lie one after the other.
fn has_batches(shape: Shape, axis: usize, count: usize) -> bool {
    shape[axis] == count && shape[..axis].iter().all(|&size| size == 1)
}

impl ProgramNode {
    /// How many batches the inputs of an execution have.
    pub(super) fn count_batches(&self, batching: Batching, request: &Request) -> Result<usize> {
        let mut total = None;
        for (index, declared) in self.op_node().outputs.iter().enumerate() {
            let (axis, InputTensor { shape, data, valid_len }) =
                (batching.input_axis(index), (request.input)(index));
            self.ensure(axis.is_some(), Rule::E3, || format!("input {index} has no batch axis"))?;
            let axis = axis.unwrap_or_default();
            let count = *total.get_or_insert(shape[axis]);
            self.ensure(count > 0 && has_batches(shape, axis, count), Rule::E3, || {
                format!("input {index} is {shape:?}, for {count} batches along axis {axis}")
            })?;
            let (len, needed) =
                (valid_len.min(data.len()), elements(shape).saturating_mul(declared.element_size));
            self.ensure(len == needed, Rule::E3, || {
                format!("input {index} has {len} bytes, but {shape:?} needs {needed}")
            })?;
        }
        Ok(total.unwrap_or_default())
    }

    /// Loads a pass's share of inputs that [`Self::count_batches`] has accepted.
    pub(super) fn load_batches(
        &self,
        memory: &mut Memory,
        request: &Request,
        pass: &Pass,
    ) -> Result<()> {
        (0..request.input_count).try_for_each(|index| {
            let InputTensor { shape, data, valid_len } = (request.input)(index);
            let each = valid_len.min(data.len()) / pass.total;
            let data = &data[pass.batches.start * each..pass.batches.end * each];
            let axis = pass.batching.input_axis(index).unwrap_or_default();
            let shape = with_size(shape, axis, pass.batches.len());
            self.load(memory, index, InputTensor { shape, data, valid_len: data.len() })
        })
    }

    /// Puts a pass's results in their place among those of the execution.
    pub(super) fn collect_batches(
        &self,
        tensors: Tensors,
        pass: &Pass,
        staged: &mut [Staged],
    ) -> Result<()> {
        for (index, result) in staged.iter_mut().enumerate() {
            let data = tensors.bytes(index).unwrap_or_default();
            let Some(axis) = pass.batching.output_axis(index) else {
                result.set(None, data)?;
                continue;
            };
            let (shape, count) =
                (tensors.fact(index).shape.unwrap_or_default(), pass.batches.len());
            let (each, whole) = (data.len() / count, with_size(shape, axis, pass.total));
            let len = each.saturating_mul(pass.total);
            if pass.batches.start == 0 {
                result.reset(Some(whole), len)?;
            }
            let fits = has_batches(shape, axis, count) && data.len() == each * count;
            self.ensure(fits && result.bytes_mut().len() == len, Rule::E3, || {
                format!("output {index} is {shape:?}, for {count} batches along axis {axis}")
            })?;
            result.bytes_mut()[pass.batches.start * each..][..data.len()].copy_from_slice(data);
        }
        Ok(())
    }
}
