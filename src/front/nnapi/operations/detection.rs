//! The last stage of a single-shot detector.

use super::Decoded;
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::Cursor;
use crate::front::nnapi::row::{FLOATS, INT32_TENSOR, Row, row};
use crate::front::nnapi::signature::Slot::{self, Data, Flag, Float, Int, Times};
use crate::model::operation::{DetectionOptions, DetectionPostprocess};

pub(super) const ROWS: &[Row] =
    &[row(DETECTION_POSTPROCESSING, FLOATS, DETECTION_INPUTS, postprocess).outputs(&[
        Data,
        Data,
        INT32_TENSOR,
        INT32_TENSOR,
    ])];

const DETECTION_INPUTS: &[Slot] =
    &[Times(3, &Data), Times(4, &Float), Flag, Times(3, &Int), Float, Float, Flag];

fn postprocess(c: &mut Cursor) -> Decoded {
    let [scores, deltas, anchors] = c.several(Cursor::tensor)?;
    let (scales, by_class) = (c.several(Cursor::float)?, c.flag()?);
    let (max_detections, classes, per_class) =
        (c.size("number of detections")?, c.int()?, c.int()?);
    let ([score, overlap], counts_background) = (c.several(Cursor::float)?, c.flag()?);
    if !(score >= 0.0 && overlap >= 0.0) {
        return Err(
            c.invalid(format!("the thresholds are {score} and {overlap}; expected 0 or more"))
        );
    }
    let limit = c.binder().size("detection limit", if by_class { per_class } else { classes })?;
    let options = DetectionOptions {
        scales,
        background_classes: 1,
        first_class: counts_background.into(),
        count_boxes: false,
        detections_per_class: by_class.then_some(limit),
        max_detections,
        classes_per_detection: if by_class { 1 } else { limit },
        // NNAPI drops a score and an overlap that equal their thresholds; the model keeps both.
        score_threshold: score.next_up(),
        iou_threshold: overlap.next_down().max(0.0),
    };
    let results = [1, 2, 0, 3].map(|position| c.output(position));
    let operation = DetectionPostprocess { deltas, scores, anchors, options };
    let results = c.binder().add_many(operation.into(), &results)?;
    Ok([2, 0, 1, 3].map(|position| results[position]).into())
}
