//! Comparisons, logic and choices.

use super::Decoded;
use crate::bind::Binder;
use crate::front::nnapi::codes::OperationCode::{self, *};
use crate::front::nnapi::cursor::{Cursor, Read};
use crate::front::nnapi::operand::OperandCode::{
    self, Quant8, Quant8Signed, TensorBool, TensorFloat16, TensorFloat32, TensorInt32,
};
use crate::front::nnapi::row::{NUMERIC, Row, row};
use crate::front::nnapi::signature::Slot::{self, Data, Flag, List, Tensor};
use crate::model::OperandId;
use crate::model::operation::{Convert, Reduction, Relation, Select};

pub(super) const ROWS: &[Row] = &[
    comparison(EQUAL, |c| compare(c, Relation::Equal)),
    comparison(GREATER, |c| compare(c, Relation::Greater)),
    comparison(GREATER_EQUAL, |c| compare(c, Relation::GreaterEqual)),
    comparison(LESS, |c| compare(c, Relation::Less)),
    comparison(LESS_EQUAL, |c| compare(c, Relation::LessEqual)),
    comparison(NOT_EQUAL, |c| compare(c, Relation::NotEqual)),
    row(LOGICAL_AND, BOOLS, &[Data, Data], |c| of_two(c, Binder::logical_and)),
    row(LOGICAL_NOT, BOOLS, &[Data], not),
    row(LOGICAL_OR, BOOLS, &[Data, Data], |c| of_two(c, Binder::logical_or)),
    row(REDUCE_ALL, BOOLS, &[Data, List, Flag], |c| reduce(c, Reduction::Min)).up_to_4d(),
    row(REDUCE_ANY, BOOLS, &[Data, List, Flag], |c| reduce(c, Reduction::Max)).up_to_4d(),
    row(SELECT, NUMERIC, &[BOOL_TENSOR, Data, Data], select),
];

const BOOLS: &[OperandCode] = &[TensorBool];
const BOOL_TENSOR: Slot = Tensor(BOOLS);
const COMPARABLE: &[OperandCode] =
    &[TensorFloat32, TensorFloat16, Quant8, Quant8Signed, TensorInt32, TensorBool];

const fn comparison(code: OperationCode, decode: fn(&mut Cursor) -> Decoded) -> Row {
    row(code, COMPARABLE, &[Data, Data], decode).outputs(&[BOOL_TENSOR])
}

fn of_two(
    c: &mut Cursor,
    bind: impl FnOnce(&mut Binder, OperandId, OperandId) -> Read<OperandId>,
) -> Decoded {
    let (a, b) = (c.tensor()?, c.tensor()?);
    Ok(vec![bind(c.binder(), a, b)?])
}

fn compare(c: &mut Cursor, relation: Relation) -> Decoded {
    of_two(c, |binder, a, b| binder.compare(relation, a, b))
}

fn not(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    Ok(vec![c.binder().logical_not(input)?])
}

fn reduce(c: &mut Cursor, reduction: Reduction) -> Decoded {
    let (input, axes, keep_axes) = (c.tensor()?, c.list("axis list")?, c.flag()?);
    Ok(vec![c.binder().reduce_truths(input, reduction, &axes, keep_axes)?])
}

fn select(c: &mut Cursor) -> Decoded {
    let (condition, [if_true, if_false]) = (c.tensor()?, c.several(coded_as_output)?);
    c.primitive(Select { condition, if_true, if_false })
}

/// The next input, with the output's scale and zero point.
fn coded_as_output(c: &mut Cursor) -> Read<OperandId> {
    let (input, output) = (c.tensor()?, c.output(0));
    let binder = c.binder();
    if binder.element(input) == output { Ok(input) } else { binder.add(Convert { input }, output) }
}
