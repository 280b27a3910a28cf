//! The builder's operations whose positions a tensor gives.

use super::{ModelBuilder, signed};
use crate::error::Error;
use crate::model::OperandId;
use crate::model::operation::{Reduction, UpdateSlice};

/// Operations whose positions are int32 or int64 tensors, which may be computed in each run.
impl ModelBuilder {
    /// The block of these `sizes` at `begin`, which has an index for each axis. A block that
    /// reaches outside the input fails the run.
    pub fn slice_from(
        &mut self,
        input: OperandId,
        begin: OperandId,
        sizes: &[usize],
    ) -> Result<OperandId, Error> {
        self.decompose("SLICE", [input, begin], |binder, [input, begin]| {
            binder.slice_from(input, begin, &signed(sizes))
        })
    }

    /// The input with `update` in place of the block at `begin`, which is moved as far as the block
    /// needs to fit.
    pub fn update_slice(
        &mut self,
        input: OperandId,
        update: OperandId,
        begin: OperandId,
    ) -> Result<OperandId, Error> {
        self.push(
            "DYNAMIC_UPDATE_SLICE",
            UpdateSlice { input, update, begin },
            self.result_like(input, None)?,
        )
    }

    /// The inverse of [`gather_nd`](Self::gather_nd): adds `updates`, which are floats, int32 or
    /// int64, to zeros of `shape`. An index that is out of range fails the run.
    pub fn scatter_nd(
        &mut self,
        indices: OperandId,
        updates: OperandId,
        shape: &[usize],
    ) -> Result<OperandId, Error> {
        self.decompose("SCATTER_ND", [indices, updates], |binder, [indices, updates]| {
            binder.scatter_nd(indices, updates, shape.to_vec())
        })
    }

    /// For each id below `count`, reduces the parts of `data` that have it; there is no mean. `ids`
    /// has the shape of the first axes of `data`, which is floats, int32 or int64. A negative id
    /// drops its part, and one that is too large fails the run.
    pub fn reduce_segments(
        &mut self,
        reduction: Reduction,
        data: OperandId,
        ids: OperandId,
        count: usize,
    ) -> Result<OperandId, Error> {
        let kind = match reduction {
            Reduction::Max => "UNSORTED_SEGMENT_MAX",
            Reduction::Mean => "UNSORTED_SEGMENT_MEAN",
            Reduction::Min => "UNSORTED_SEGMENT_MIN",
            Reduction::Product => "UNSORTED_SEGMENT_PROD",
            Reduction::Sum => "UNSORTED_SEGMENT_SUM",
        };
        self.decompose(kind, [data, ids], |binder, [data, ids]| {
            binder.reduce_segments(reduction, data, ids, count)
        })
    }

    /// Adds a last axis of size `depth`, which has the scalar `on` at each index and `off` elsewhere.
    pub fn one_hot(
        &mut self,
        indices: OperandId,
        depth: usize,
        on: OperandId,
        off: OperandId,
    ) -> Result<OperandId, Error> {
        self.decompose("ONE_HOT", [indices, on, off], |binder, [indices, on, off]| {
            binder.one_hot(indices, depth, -1, [on, off])
        })
    }

    /// Reverses the first `lengths[i]` indexes of `axis`, for each index `i` of `batch_axis`. A
    /// length beyond the axis fails the run.
    pub fn reverse_sequence(
        &mut self,
        input: OperandId,
        lengths: OperandId,
        axis: usize,
        batch_axis: usize,
    ) -> Result<OperandId, Error> {
        self.decompose("REVERSE_SEQUENCE", [input, lengths], |binder, [input, lengths]| {
            binder.reverse_sequence(input, lengths, axis, batch_axis)
        })
    }

    /// For each float or plain integer, the int32 number of ascending `boundaries` that are not above it.
    pub fn bucketize(&mut self, input: OperandId, boundaries: &[f32]) -> Result<OperandId, Error> {
        self.decompose("BUCKETIZE", [input], |binder, [input]| binder.bucketize(input, boundaries))
    }
}
