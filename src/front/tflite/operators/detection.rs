//! The custom operator that ends a single-shot detector.

use bytes::Bytes;

use super::{Rows, flexbuffer};
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::row::custom;
use crate::model::operation::{Cast, DetectionOptions, DetectionPostprocess};
use crate::model::{DataType, Element};

pub(super) const ROWS: Rows = &[&custom("TFLite_Detection_PostProcess", postprocess)];

/// How many boxes of each class LiteRT keeps when the options do not say.
const DETECTIONS_PER_CLASS: f64 = 100.0;

fn postprocess(call: &mut Call, stored: &Bytes) -> Decoded {
    let (deltas, scores, anchors) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let options = options(call, stored, call.binder.shape(scores).last().copied().unwrap_or(0))?;
    let operation = DetectionPostprocess { deltas, scores, anchors, options };
    let mut outputs = call.binder.add_many(operation.into(), &DetectionPostprocess::RESULTS)?;
    // TFLite gives the classes and the count as floats too.
    for output in &mut outputs {
        if call.binder.element(*output).data_type != DataType::F32 {
            *output = call.binder.add(Cast::saturating(*output), Element::plain(DataType::F32))?;
        }
    }
    call.finish(&outputs)
}

fn options(call: &Call, stored: &[u8], columns: usize) -> Decoded<DetectionOptions> {
    let map = flexbuffer::Map::new(stored)
        .ok_or_else(|| call.invalid("its options are no FlexBuffers map"))?;
    let number = |key: &str| {
        map.number(key).ok_or_else(|| call.invalid(format!("its options lack the number {key}")))
    };
    let count = |key: &str| call.binder.size(key, number(key)? as i64);
    let float = |key: &str| number(key).map(|value| value as f32);
    let classes = count("num_classes")?;
    let Some(background_classes @ ..=1) = columns.checked_sub(classes) else {
        return Err(
            call.invalid(format!("{columns} scores for each box do not fit {classes} classes"))
        );
    };
    let by_class = map.number("use_regular_nms").is_some_and(|flag| flag != 0.0);
    let per_class = map.number("detections_per_class").unwrap_or(DETECTIONS_PER_CLASS);
    Ok(DetectionOptions {
        scales: [float("y_scale")?, float("x_scale")?, float("h_scale")?, float("w_scale")?],
        background_classes,
        first_class: 0,
        detections_per_class: by_class.then_some(per_class as usize),
        max_detections: count("max_detections")?,
        classes_per_detection: count("max_classes_per_detection")?,
        count_boxes: true,
        score_threshold: float("nms_score_threshold")?,
        iou_threshold: float("nms_iou_threshold")?,
    })
}
