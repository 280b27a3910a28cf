//! The last stage of a single-shot detector.

use super::{Cursor, Decoded};
use crate::model::operation::{DetectionOptions, DetectionPostprocess};

pub fn postprocess(c: &mut Cursor) -> Decoded {
    let [scores, deltas, anchors] = c.several(Cursor::tensor)?;
    let (scales, by_class) = (c.several(Cursor::real)?, c.flag()?);
    let (max_detections, classes, per_class) =
        (c.size("number of detections")?, c.int()?, c.int()?);
    let ([score, overlap], counts_background) = (c.several(Cursor::real)?, c.flag()?);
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
