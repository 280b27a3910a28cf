//! Operations that pick the best of many.

use super::checks::{self, label, require};
use super::{Inferred, Signature};
use crate::model::{DataType, Element, OperandId, Operands};

/// The `count` largest elements along the last axis, in any data type, and their int32 indexes.
/// The largest comes first, among equals the one with the lowest index, and NaN last.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TopK {
    pub input: OperandId,
    pub count: usize,
}

impl Signature for TopK {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, [values, indexes]) = (&operands[self.input], checks::results(results)?);
        checks::same_element(input, values)?;
        require!(indexes.data_type == DataType::I32, "the indexes are {indexes}; expected int32");
        let mut shape = input.shape().to_vec();
        require!(
            shape.pop().is_some_and(|size| size >= self.count),
            "{} has shape {:?}; expected a last axis of at least {}",
            label("input", input),
            input.shape(),
            self.count
        );
        shape.push(self.count);
        Ok(vec![shape; 2])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        operands[self.input].shape().last().map_or(1, |size| size / self.count.max(1))
    }
}

/// Picks the box with the best score, drops or weakens those that overlap it, and repeats.
///
/// The results are the int32 indexes `[most]`, their scores `[most]`, and the int32 number of boxes
/// that were picked. Unused places are zero. All inputs are float, and the last three are scalars.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NonMaxSuppression {
    /// `[n, 4]`: y and x of two opposite corners.
    pub boxes: OperandId,
    /// `[n]`.
    pub scores: OperandId,
    /// A box is dropped from this intersection over union on.
    pub iou_threshold: OperandId,
    /// A box is dropped unless its score is above this.
    pub score_threshold: OperandId,
    /// Above 0, a lesser overlap multiplies the score by `exp(-iou^2 / (2 * sigma))`.
    pub sigma: OperandId,
    pub most: usize,
}

impl NonMaxSuppression {
    pub const RESULTS: [Element; 3] = [
        Element::plain(DataType::I32),
        Element::plain(DataType::F32),
        Element::plain(DataType::I32),
    ];
}

impl Signature for NonMaxSuppression {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        let Self { boxes, scores, iou_threshold, score_threshold, sigma, most: _ } = self;
        vec![boxes, scores, iou_threshold, score_threshold, sigma]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        require!(results == Self::RESULTS, "the outputs must be int32, float and int32");
        let [count] = checks::sizes("score tensor", &operands[self.scores])?;
        let inputs: [(_, _, &[usize]); 5] = [
            ("box tensor", self.boxes, &[count, 4]),
            ("score tensor", self.scores, &[count]),
            ("overlap threshold", self.iou_threshold, &[]),
            ("score threshold", self.score_threshold, &[]),
            ("sigma", self.sigma, &[]),
        ];
        for (role, id, shape) in inputs {
            checks::has_type(role, &operands[id], DataType::F32)?;
            checks::has_shape(role, &operands[id], shape)?;
        }
        Ok(vec![vec![self.most], vec![self.most], vec![]])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        operands[self.scores].ty.element_count()
    }
}
