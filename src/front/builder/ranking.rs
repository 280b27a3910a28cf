//! The builder's operations that pick the best of many.

use super::ModelBuilder;
use crate::error::Error;
use crate::model::operation::{NonMaxSuppression, TopK};
use crate::model::{DataType, Element, OperandId};

/// The results of [`ModelBuilder::top_k`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopKOutputs {
    /// The elements, largest first.
    pub values: OperandId,
    /// Their int32 indexes.
    pub indices: OperandId,
}

/// How [`ModelBuilder::non_max_suppression`] picks boxes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SuppressionOptions {
    most: usize,
    iou_threshold: f32,
    score_threshold: f32,
    sigma: f32,
}

impl SuppressionOptions {
    /// Up to `most` boxes of any score. A box is dropped if its intersection over union with a
    /// better one reaches `iou_threshold`.
    pub fn new(most: usize, iou_threshold: f32) -> Self {
        Self { most, iou_threshold, score_threshold: f32::NEG_INFINITY, sigma: 0.0 }
    }

    /// Drops a box unless its score is above this.
    pub fn score_threshold(self, score_threshold: f32) -> Self {
        Self { score_threshold, ..self }
    }

    /// Above 0, an overlap below the threshold multiplies a score by `exp(-iou^2 / (2 * sigma))`.
    pub fn sigma(self, sigma: f32) -> Self {
        Self { sigma, ..self }
    }
}

/// The results of [`ModelBuilder::non_max_suppression`]. Unused places are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SuppressionOutputs {
    /// The int32 indexes of the boxes, best first.
    pub indices: OperandId,
    /// Their float32 scores.
    pub scores: OperandId,
    /// How many there are, as an int32 scalar.
    pub count: OperandId,
}

/// Operations that pick the best of many. Among equals, the lowest index wins.
impl ModelBuilder {
    /// The `count` largest elements along the last axis. NaN counts as the smallest.
    pub fn top_k(&mut self, input: OperandId, count: usize) -> Result<TopKOutputs, Error> {
        let types = [self.result_like(input, None)?, Element::plain(DataType::I32)];
        let results = self.push_many("TOPK_V2", TopK { input, count }.into(), &types)?;
        Ok(TopKOutputs { values: results[0], indices: results[1] })
    }

    /// Picks the best of float `boxes`, `[n, 4]` as y and x of two opposite corners, by their
    /// `scores`, `[n]`. A box without an area overlaps nothing, not even itself, and so is picked
    /// again and again, as in LiteRT.
    pub fn non_max_suppression(
        &mut self,
        boxes: OperandId,
        scores: OperandId,
        options: SuppressionOptions,
    ) -> Result<SuppressionOutputs, Error> {
        let (boxes, scores) = (self.binder_id(boxes)?, self.binder_id(scores)?);
        let results = self.bind("NON_MAX_SUPPRESSION_V5", |binder| {
            let operation = NonMaxSuppression {
                boxes,
                scores,
                iou_threshold: binder.floats(&[], &[options.iou_threshold])?,
                score_threshold: binder.floats(&[], &[options.score_threshold])?,
                sigma: binder.floats(&[], &[options.sigma])?,
                most: options.most,
            };
            binder.add_many(operation.into(), &NonMaxSuppression::RESULTS)
        })?;
        Ok(SuppressionOutputs { indices: results[0], scores: results[1], count: results[2] })
    }
}
