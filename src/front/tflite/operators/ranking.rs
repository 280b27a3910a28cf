//! Operators that pick the best of many.

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::row::plain;
use crate::model::operation::{Cast, NonMaxSuppression, TopK};
use crate::model::{DataType, Element, OperandId};

pub(super) const ROWS: Rows = &[
    &plain(NON_MAX_SUPPRESSION_V4, ..=1, hard_suppression),
    &plain(NON_MAX_SUPPRESSION_V5, ..=1, soft_suppression),
    &plain(TOPK_V2, ..=3, top_k),
];

fn hard_suppression(call: &mut Call) -> Decoded {
    let sigma = call.binder.floats(&[], &[0.0])?;
    let results = suppress(call, sigma)?;
    call.finish(&[results[0], results[2]])
}

fn soft_suppression(call: &mut Call) -> Decoded {
    let results = call.input(5).and_then(|sigma| suppress(call, sigma))?;
    call.finish(&results)
}

fn suppress(call: &mut Call, sigma: OperandId) -> Decoded<Vec<OperandId>> {
    let operation = NonMaxSuppression {
        boxes: call.input(0)?,
        scores: call.input(1)?,
        most: call.size(2, "number of boxes to give")?,
        iou_threshold: call.input(3)?,
        score_threshold: call.input(4)?,
        sigma,
    };
    call.binder.add_many(operation.into(), &NonMaxSuppression::RESULTS)
}

/// The indexes may be int16.
fn top_k(call: &mut Call) -> Decoded {
    let (input, count, int32) =
        (call.input(0)?, call.size(1, "count")?, Element::plain(DataType::I32));
    let mut results =
        call.binder.add_many(TopK { input, count }.into(), &[call.binder.element(input), int32])?;
    let index_type = call.declared_output(1)?;
    if index_type.data_type == DataType::I16 {
        if let Some(len) = call.binder.shape(input).last().filter(|&&len| len > i16::MAX as usize) {
            return Err(
                call.invalid(format!("the indexes are int16, too narrow for rows of {len}"))
            );
        }
        results[1] = call.binder.add(Cast::saturating(results[1]), index_type)?;
    }
    call.finish(&results)
}
