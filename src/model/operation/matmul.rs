//! Products of batches of matrices.

use super::checks::{self, label, require};
use super::{Inferred, Signature, broadcast_shape};
use crate::model::{DataType, Element, Operand, OperandId, Operands};

/// `left` is `[..., rows, depth]` and `right` is `[..., columns, depth]`, as weights are. The axes
/// before those broadcast, and the result is `[..., rows, columns]`.
///
/// int16 data may meet 8-bit matrices on its right. An int32 result of 8-bit operands is the sum
/// of their stored numbers' products, whatever their zero points. Plain int32 wraps.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MatMul {
    pub left: OperandId,
    pub right: OperandId,
}

/// Which matrices a [`MatMul`] multiplies.
#[derive(Clone, Debug)]
pub(crate) struct Batches {
    /// The sizes of both operands along each batch axis, from the last to the first.
    axes: Vec<[usize; 2]>,
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
}

impl Batches {
    /// The number of matrices in the left operand and in the right one.
    pub fn matrices(&self) -> [usize; 2] {
        [0, 1].map(|side| self.axes.iter().map(|sizes| sizes[side]).product())
    }

    /// The number of products.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|&[left, right]| left.max(right)).product()
    }

    /// The left and the right matrix of a product.
    pub fn sources(&self, mut product: usize) -> [usize; 2] {
        let (mut sources, mut strides) = ([0; 2], [1; 2]);
        for sizes in &self.axes {
            let size = sizes[0].max(sizes[1]);
            for side in 0..2 {
                sources[side] += product % size % sizes[side] * strides[side];
                strides[side] *= sizes[side];
            }
            product /= size;
        }
        sources
    }
}

impl MatMul {
    /// For a valid operation whose result is not empty.
    pub fn batches(&self, operands: &Operands) -> Batches {
        let shapes = [self.left, self.right].map(|id| operands[id].shape());
        let sizes = |back| shapes.map(|shape| shape.iter().rev().nth(back).map_or(1, |&size| size));
        let ([depth, _], [rows, columns]) = (sizes(0), sizes(1));
        let axes = (2..shapes[0].len().max(shapes[1].len())).map(sizes).collect();
        Batches { axes, rows, depth, columns }
    }
}

impl Signature for MatMul {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.left, &mut self.right]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (left, right) = (&operands[self.left], &operands[self.right]);
        let [result] = checks::results(results)?;
        let is_bytes =
            |operand: &Operand| matches!(operand.ty.data_type(), DataType::I8 | DataType::U8);
        let is_int32 = |operand: &Operand| operand.ty.element == Element::plain(DataType::I32);
        if is_int32(left) && is_int32(right) {
            checks::same_element(left, result)?;
        } else if !(result.data_type == DataType::I32 && is_bytes(left) && is_bytes(right)) {
            checks::arithmetic(left, result)?;
            if !(result.is_quant16() && right.ty.element.is_quant8()) {
                checks::same_kind(right, result)?;
            }
        }
        let (&[ref left_batch @ .., rows, depth], &[ref right_batch @ .., columns, right_depth]) =
            (left.shape(), right.shape())
        else {
            return Err("an input has fewer than 2 axes".to_owned());
        };
        require!(
            depth == right_depth && depth > 0,
            "{} has rows of {depth} and {} columns of {right_depth}; expected one length above 0",
            label("left input", left),
            label("right input", right)
        );
        let mut shape = broadcast_shape(left_batch, right_batch)
            .map_err(|reason| format!("before the matrices, {reason}"))?;
        shape.extend([rows, columns]);
        Ok(vec![shape])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        operands[self.left].shape().last().map_or(1, |&depth| depth)
    }
}
