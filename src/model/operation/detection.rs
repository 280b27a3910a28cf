//! The last stage of a single-shot detector: decodes boxes and suppresses those that overlap.

use super::checks::{self, require};
use super::{Inferred, Signature};
use crate::model::{DataType, Element, OperandId, Operands};

/// How a detector's boxes are decoded and chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DetectionOptions {
    /// What the encoded y, x, height and width are divided by.
    pub scales: [f32; 4],
    /// The leading columns of the scores that are no class: 1 for a background class, else 0.
    pub background_classes: usize,
    /// The number that the first class is given.
    pub first_class: i32,
    /// Suppress boxes class by class, keeping this many of each, instead of once by their best class.
    pub detections_per_class: Option<usize>,
    /// The most boxes to give.
    pub max_detections: usize,
    /// The most classes to give for one box, when boxes are suppressed by their best class.
    pub classes_per_detection: usize,
    /// Count boxes, each with `classes_per_detection` rows, as TFLite does, instead of rows in use.
    pub count_boxes: bool,
    /// The lowest score to consider.
    pub score_threshold: f32,
    /// The intersection over union above which the weaker of two boxes is dropped.
    pub iou_threshold: f32,
}

impl Default for DetectionOptions {
    fn default() -> Self {
        Self {
            scales: [10.0, 10.0, 5.0, 5.0],
            background_classes: 1,
            first_class: 0,
            detections_per_class: None,
            max_detections: 10,
            classes_per_detection: 1,
            count_boxes: false,
            score_threshold: 0.0,
            iou_threshold: 0.6,
        }
    }
}

/// With `n = max_detections * classes_per_detection`, the results are boxes `[batch, n, 4]` as top,
/// left, bottom and right, int32 classes `[batch, n]`, scores `[batch, n]`, and the int32 number of
/// detections `[batch]`. Unused rows are zero. Each input is float or 8-bit quantized.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DetectionPostprocess {
    /// `[batch, anchors, 4 or more]`.
    pub deltas: OperandId,
    /// `[batch, anchors, classes]`.
    pub scores: OperandId,
    /// `[anchors, 4]`, as centre y, centre x, height and width.
    pub anchors: OperandId,
    pub options: DetectionOptions,
}

impl DetectionPostprocess {
    pub const RESULTS: [Element; 4] = [
        Element::plain(DataType::F32),
        Element::plain(DataType::I32),
        Element::plain(DataType::F32),
        Element::plain(DataType::I32),
    ];
}

impl Signature for DetectionPostprocess {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.deltas, &mut self.scores, &mut self.anchors]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        require!(results == Self::RESULTS, "the outputs must be float, int32, float and int32");
        for input in [self.deltas, self.scores, self.anchors].map(|id| &operands[id]) {
            checks::arithmetic(input, &input.ty.element)?;
        }
        let [batch, anchors, classes] = checks::sizes("score tensor", &operands[self.scores])?;
        let [_, _, encoding] = checks::sizes("box tensor", &operands[self.deltas])?;
        checks::has_shape(
            "box tensor",
            &operands[self.deltas],
            &[batch, anchors, encoding.max(4)],
        )?;
        checks::has_shape("anchor tensor", &operands[self.anchors], &[anchors, 4])?;
        let options = &self.options;
        require!(
            classes > options.background_classes,
            "the scores have no class but the background"
        );
        require!(
            options.scales.iter().all(|&scale| scale > 0.0),
            "the scales are {:?}; expected above zero",
            options.scales
        );
        require!(
            options.iou_threshold >= 0.0,
            "the overlap threshold is {}; expected 0 or more",
            options.iou_threshold
        );
        require!(!options.score_threshold.is_nan(), "the score threshold is not a number");
        let rows = options.max_detections.saturating_mul(options.classes_per_detection);
        require!(
            rows > 0 && options.detections_per_class != Some(0),
            "it may give no detections; expected at least 1"
        );
        Ok(vec![vec![batch, rows, 4], vec![batch, rows], vec![batch, rows], vec![batch]])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        operands[self.scores].shape()[1..].iter().product()
    }
}
