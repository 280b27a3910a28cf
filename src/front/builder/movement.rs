//! The builder's operations that move elements without changing them.

use super::ModelBuilder;
use crate::error::Error;
use crate::model::operation::{
    AxisSlice, BatchToSpace, ChannelShuffle, Concat, DepthToSpace, Gather, GatherNd, Pad, PadFill,
    Reshape, Slice, SpaceToBatch, SpaceToDepth, Split, Tile, Transpose,
};
use crate::model::{DataType, Element, OperandId, Quantization};

/// Operations that move elements of any data type.
impl ModelBuilder {
    /// Joins tensors along `axis`. 8-bit inputs may each have their own quantization.
    pub fn concat(
        &mut self,
        inputs: &[OperandId],
        axis: usize,
        output: impl Into<Option<Quantization>>,
    ) -> Result<OperandId, Error> {
        // Without inputs any type will do, since validation then refuses the operation.
        let none = Ok(Element::plain(DataType::F32));
        let result = inputs.first().map_or(none, |&first| self.result_like(first, output))?;
        self.push("CONCATENATION", Concat { inputs: inputs.to_vec(), axis }, result)
    }

    /// Cuts `axis` into parts of these `sizes`.
    pub fn split(
        &mut self,
        input: OperandId,
        axis: usize,
        sizes: &[usize],
    ) -> Result<Vec<OperandId>, Error> {
        let results = vec![self.result_like(input, None)?; sizes.len()];
        self.push_many("SPLIT", Split { input, axis, sizes: sizes.to_vec() }.into(), &results)
    }

    /// The same elements in another shape.
    pub fn reshape(&mut self, input: OperandId, shape: &[usize]) -> Result<OperandId, Error> {
        self.push(
            "RESHAPE",
            Reshape { input, shape: shape.to_vec() },
            self.result_like(input, None)?,
        )
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]` of the input.
    pub fn transpose(&mut self, input: OperandId, order: &[usize]) -> Result<OperandId, Error> {
        self.push(
            "TRANSPOSE",
            Transpose { input, order: order.to_vec() },
            self.result_like(input, None)?,
        )
    }

    /// Takes some indexes of each axis. The rank stays.
    pub fn slice(&mut self, input: OperandId, axes: &[AxisSlice]) -> Result<OperandId, Error> {
        self.push("SLICE", Slice { input, axes: axes.to_vec() }, self.result_like(input, None)?)
    }

    /// Adds `[before, after]` elements to each axis.
    pub fn pad(
        &mut self,
        input: OperandId,
        amounts: &[[usize; 2]],
        fill: PadFill,
    ) -> Result<OperandId, Error> {
        let kind = match fill {
            PadFill::Value(_) => "PAD",
            PadFill::Reflect | PadFill::Symmetric => "MIRROR_PAD",
        };
        self.push(
            kind,
            Pad { input, amounts: amounts.to_vec(), fill },
            self.result_like(input, None)?,
        )
    }

    /// Repeats the input along each axis.
    pub fn tile(&mut self, input: OperandId, multiples: &[usize]) -> Result<OperandId, Error> {
        self.push(
            "TILE",
            Tile { input, multiples: multiples.to_vec() },
            self.result_like(input, None)?,
        )
    }

    /// Reads `axis` as `[groups, rest]` and writes it as `[rest, groups]`.
    pub fn channel_shuffle(
        &mut self,
        input: OperandId,
        axis: usize,
        groups: usize,
    ) -> Result<OperandId, Error> {
        self.push(
            "CHANNEL_SHUFFLE",
            ChannelShuffle { input, axis, groups },
            self.result_like(input, None)?,
        )
    }

    /// Replaces `axis` by the shape of `indices`, which are int32 or int64. An index that is out of
    /// range fails the run.
    pub fn gather(
        &mut self,
        input: OperandId,
        indices: OperandId,
        axis: usize,
    ) -> Result<OperandId, Error> {
        self.gather_by_batch(input, indices, axis, 0)
    }

    /// As [`gather`](Self::gather), but the input and `indices` share their first `batch_axes`, and
    /// each batch has indices of its own.
    pub fn gather_by_batch(
        &mut self,
        input: OperandId,
        indices: OperandId,
        axis: usize,
        batch_axes: usize,
    ) -> Result<OperandId, Error> {
        self.push(
            "GATHER",
            Gather { input, indices, axis, batch_axes },
            self.result_like(input, None)?,
        )
    }

    /// As [`gather`](Self::gather), but each row of `indices` is a position in the input's first axes.
    pub fn gather_nd(&mut self, input: OperandId, indices: OperandId) -> Result<OperandId, Error> {
        self.push("GATHER_ND", GatherNd { input, indices }, self.result_like(input, None)?)
    }

    /// Moves each square of `block` by `block` pixels into the depth of one.
    pub fn space_to_depth(&mut self, input: OperandId, block: usize) -> Result<OperandId, Error> {
        self.push("SPACE_TO_DEPTH", SpaceToDepth { input, block }, self.result_like(input, None)?)
    }

    /// The inverse of [`space_to_depth`](Self::space_to_depth).
    pub fn depth_to_space(&mut self, input: OperandId, block: usize) -> Result<OperandId, Error> {
        self.push("DEPTH_TO_SPACE", DepthToSpace { input, block }, self.result_like(input, None)?)
    }

    /// Pads with 0 by `[[top, bottom], [left, right]]`, then gives each position within a block of
    /// pixels a batch of its own.
    pub fn space_to_batch(
        &mut self,
        input: OperandId,
        block: [usize; 2],
        padding: [[usize; 2]; 2],
    ) -> Result<OperandId, Error> {
        self.push(
            "SPACE_TO_BATCH_ND",
            SpaceToBatch { input, block, padding },
            self.result_like(input, None)?,
        )
    }

    /// The inverse of [`space_to_batch`](Self::space_to_batch), with `crops` for its padding.
    pub fn batch_to_space(
        &mut self,
        input: OperandId,
        block: [usize; 2],
        crops: [[usize; 2]; 2],
    ) -> Result<OperandId, Error> {
        self.push(
            "BATCH_TO_SPACE_ND",
            BatchToSpace { input, block, crops },
            self.result_like(input, None)?,
        )
    }
}
