//! Operations that write to positions which a tensor gives.

use super::checks::{self, label, require};
use super::{Inferred, Reduction, Signature, index_shape};
use crate::model::{Element, OperandId, Operands};

/// The inverse of [`GatherNd`](super::GatherNd), for floats and plain integers: each row of `indices`
/// is a position in the first axes of `shape`, to which its part of `updates` goes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scatter {
    /// A scalar: what every element of the result starts as.
    pub initial: OperandId,
    pub indices: OperandId,
    pub updates: OperandId,
    pub shape: Vec<usize>,
    /// How an update joins what its position holds. With `None` it takes its place.
    pub merge: Option<Reduction>,
    /// Whether a negative index drops its update, where it would fail the run.
    pub drops_negative: bool,
}

impl Signature for Scatter {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.initial, &mut self.indices, &mut self.updates]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (updates, [result]) = (&operands[self.updates], checks::results(results)?);
        checks::float_or_integer(updates, result)?;
        checks::same_element(&operands[self.initial], result)?;
        checks::has_shape("default value", &operands[self.initial], &[])?;
        require!(self.merge != Some(Reduction::Mean), "it cannot take a mean");
        let (indices, shape) = (&operands[self.indices], &self.shape);
        let (depth, rows) = super::position_depth(indices, shape)?;
        let checked_now = if self.drops_negative { &[] } else { &shape[..depth] };
        index_shape(indices, checked_now)?;
        checks::has_shape("update tensor", updates, &[rows, &shape[depth..]].concat())?;
        Ok(vec![shape.clone()])
    }
}

/// The input with `update` in place of a block of it. `begin` has an integer for each axis, and is
/// moved as far as the block needs to fit.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UpdateSlice {
    pub input: OperandId,
    pub update: OperandId,
    pub begin: OperandId,
}

impl Signature for UpdateSlice {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input, &mut self.update, &mut self.begin]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let [input, update, begin] = [self.input, self.update, self.begin].map(|id| &operands[id]);
        let ([result], shape, block) = (checks::results(results)?, input.shape(), update.shape());
        checks::same_element(input, result)?;
        checks::same_element(update, result)?;
        require!(
            block.len() == shape.len()
                && block.iter().zip(shape).all(|(part, whole)| part <= whole),
            "{} of shape {block:?} does not fit into shape {shape:?}",
            label("update", update)
        );
        index_shape(begin, &[])?;
        checks::has_shape("begin", begin, &[shape.len()])?;
        Ok(vec![shape.to_vec()])
    }

    fn updated_input(&self) -> Option<OperandId> {
        Some(self.input)
    }
}
