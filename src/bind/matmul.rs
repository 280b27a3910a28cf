//! The product of batches of matrices, as the formats have it.

use super::Binder;
use crate::model::operation::{FullyConnected, MatMul};
use crate::model::{Activation, DataType, Element, ModelError, OperandId};

impl Binder {
    /// `[..., rows, depth]` times `[..., depth, columns]`. An `adjoint` operand has its last two
    /// axes the other way round.
    pub fn matmul(
        &mut self,
        [left, right]: [OperandId; 2],
        adjoint: [bool; 2],
        result: Element,
    ) -> Result<OperandId, ModelError> {
        let ranks = [left, right].map(|id| self.shape(id).len());
        if ranks[0].min(ranks[1]) < 2 {
            return Err(self.invalid("an input has fewer than 2 axes"));
        }
        let left = if adjoint[0] { self.swap_last_axes(left)? } else { left };
        let right = if adjoint[1] { right } else { self.swap_last_axes(right)? };
        let mut shape = self.shape(left).to_vec();
        let (batch, matrix) = self.shape(right).split_at(ranks[1] - 2);
        let [columns, depth] = [matrix[0], matrix[1]];
        let is_one_layer = batch.iter().all(|&size| size == 1)
            && shape.last() == Some(&depth)
            && columns > 0
            && result.data_type != DataType::I32;
        if !is_one_layer {
            return self.add(MatMul { left, right }, result);
        }
        // All rows meet the same weights, which may then have a scale for each column.
        let weights = if ranks[1] > 2 { self.reshape(right, [columns, depth])? } else { right };
        let layer =
            FullyConnected { input: left, weights, bias: None, activation: Activation::None };
        let rows = self.add(layer, result)?;
        shape[ranks[0] - 1] = columns;
        shape.splice(..0, vec![1; ranks[1].saturating_sub(ranks[0])]);
        self.reshape(rows, shape)
    }

    fn swap_last_axes(&mut self, input: OperandId) -> Result<OperandId, ModelError> {
        let rank = self.shape(input).len();
        self.transpose(input, Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2])))
    }
}
