//! Reductions, rankings and normalizations.

use super::Decoded;
use crate::bind::Standardization;
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::Cursor;
use crate::front::nnapi::row::{FLOATS, FLOATS_AND_QUANT8, INT32_TENSOR, NUMERIC, Row, row};
use crate::front::nnapi::signature::Slot::{self, Data, Flag, Float, Int, List, Optional, Times};
use crate::model::BinaryFunction;
use crate::model::operation::{Arg, Extreme, L2Normalize, Lrn, Reduction, Softmax, TopK};

pub(super) const ROWS: &[Row] = &[
    row(ARGMAX, NUMERIC, &[Data, Int], |c| arg(c, Extreme::Max)).outputs(&[INT32_TENSOR]),
    row(ARGMIN, NUMERIC, &[Data, Int], |c| arg(c, Extreme::Min)).outputs(&[INT32_TENSOR]),
    row(INSTANCE_NORMALIZATION, FLOATS, &[Data, Times(3, &Float), Flag], instance_normalize),
    row(L2_NORMALIZATION, FLOATS_AND_QUANT8, &[Data, Optional, Int], l2_normalize).up_to_4d(),
    row(LOCAL_RESPONSE_NORMALIZATION, FLOATS, LRN_INPUTS, lrn).up_to_4d(),
    row(LOG_SOFTMAX, FLOATS, &[Data, Float, Int], log_softmax),
    row(MEAN, FLOATS_AND_QUANT8, &[Data, List, Int], |c| reduce(c, Reduction::Mean)).up_to_4d(),
    row(REDUCE_MAX, FLOATS_AND_QUANT8, &[Data, List, Flag], |c| reduce(c, Reduction::Max))
        .up_to_4d(),
    row(REDUCE_MIN, FLOATS_AND_QUANT8, &[Data, List, Flag], |c| reduce(c, Reduction::Min))
        .up_to_4d(),
    row(REDUCE_PROD, FLOATS, &[Data, List, Flag], |c| reduce(c, Reduction::Product)).up_to_4d(),
    row(REDUCE_SUM, FLOATS, &[Data, List, Flag], |c| reduce(c, Reduction::Sum)).up_to_4d(),
    row(SOFTMAX, FLOATS_AND_QUANT8, &[Data, Float, Optional, Int], softmax).up_to_4d(),
    row(TOPK_V2, NUMERIC, &[Data, Int], top_k).outputs(&[Data, INT32_TENSOR]),
];

const LRN_INPUTS: &[Slot] = &[Data, Int, Times(3, &Float), Optional, Int];

fn arg(c: &mut Cursor, extreme: Extreme) -> Decoded {
    let input = c.tensor()?;
    let axis = c.axis(input)?;
    c.primitive(Arg { input, extreme, axis })
}

fn instance_normalize(c: &mut Cursor) -> Decoded {
    let (input, [gamma, beta, epsilon], nchw) = (c.tensor()?, c.several(Cursor::float)?, c.flag()?);
    c.sizes::<4>("input", input)?;
    let axes = if nchw { [2, 3] } else { [1, 2] };
    Ok(vec![c.binder().standardize(input, &axes, Standardization { gamma, beta, epsilon })?])
}

fn log_softmax(c: &mut Cursor) -> Decoded {
    let (input, beta) = (c.tensor()?, c.float()?);
    let axis = c.axis(input)?;
    Ok(vec![c.binder().log_softmax(input, axis, beta)?])
}

fn l2_normalize(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    let axis = c.axis(input)?;
    c.primitive(L2Normalize { input, axis })
}

fn lrn(c: &mut Cursor) -> Decoded {
    let (input, radius) = (c.tensor()?, c.size("radius")?);
    let ([bias, alpha, beta], axis) = (c.several(Cursor::float)?, c.axis(input)?);
    c.primitive(Lrn { input, axis, radius, bias, alpha, beta })
}

fn reduce(c: &mut Cursor, reduction: Reduction) -> Decoded {
    let (input, axes, keep_axes) = (c.tensor()?, c.list("axis list")?, c.int()? > 0);
    let result = c.output(0);
    Ok(vec![c.binder().reduce(input, reduction, &axes, keep_axes, result)?])
}

fn softmax(c: &mut Cursor) -> Decoded {
    let (input, beta) = (c.tensor()?, c.float()?);
    let axis = c.axis(input)?;
    c.primitive(Softmax { input, axis, beta })
}

/// NNAPI puts the last of equal elements first, so each row is ranked backwards.
fn top_k(c: &mut Cursor) -> Decoded {
    let (input, count, results) =
        (c.tensor()?, c.size("number of results")?, [0, 1].map(|at| c.output(at)));
    if count == 0 {
        return Err(c.invalid("the number of results is 0; expected 1 or more"));
    }
    let (axis, binder) = (c.axis(input)?, c.binder());
    let backwards = binder.reverse(input, axis)?;
    let top = binder.add_many(TopK { input: backwards, count }.into(), &results)?;
    let last = binder.number_like(top[1], binder.shape(input)[axis] as i64 - 1)?;
    Ok(vec![top[0], binder.binary(BinaryFunction::Sub, last, top[1])?])
}
