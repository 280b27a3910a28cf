//! Comparisons, logic and choices.

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::row::plain;
use crate::model::OperandId;
use crate::model::operation::{Compare, Relation, Resolution, Select};

pub(super) const ROWS: Rows = &[
    &plain(EQUAL, ..=5, |call| compare(call, Relation::Equal)),
    &plain(GREATER, ..=3, |call| compare(call, Relation::Greater)),
    &plain(GREATER_EQUAL, ..=3, |call| compare(call, Relation::GreaterEqual)),
    &plain(LESS, ..=3, |call| compare(call, Relation::Less)),
    &plain(LESS_EQUAL, ..=2, |call| compare(call, Relation::LessEqual)),
    &plain(LOGICAL_AND, ..=1, |call| call.decompose(|binder, [a, b]| binder.logical_and(a, b))),
    &plain(LOGICAL_NOT, ..=1, |call| call.decompose(|binder, [x]| binder.logical_not(x))),
    &plain(LOGICAL_OR, ..=1, |call| call.decompose(|binder, [a, b]| binder.logical_or(a, b))),
    &plain(NOT_EQUAL, ..=4, |call| compare(call, Relation::NotEqual)),
    &plain(SELECT, ..=4, select),
    &plain(SELECT_V2, ..=2, |call| call.input(0).and_then(|condition| select_by(call, condition))),
];

fn compare(call: &mut Call, relation: Relation) -> Decoded {
    let (a, b) = (call.input(0)?, call.input(1)?);
    call.compute(Compare { a, b, relation, resolution: Resolution::In256ths })
}

/// Here a condition of rank 1 goes along the first axis, where broadcasting would take the last.
fn select(call: &mut Call) -> Decoded {
    let (mut condition, data) = (call.input(0)?, call.input(1)?);
    if let (&[rows], rank @ 2..) = (call.binder.shape(condition), call.binder.shape(data).len()) {
        condition = call.binder.reshape(condition, [vec![rows], vec![1; rank - 1]].concat())?;
    }
    select_by(call, condition)
}

fn select_by(call: &mut Call, condition: OperandId) -> Decoded {
    let (if_true, if_false) = (call.input_coded_as_result(1)?, call.input_coded_as_result(2)?);
    call.compute(Select { condition, if_true, if_false })
}
