//! Operations that look along an axis.

use super::{Cursor, Decoded};
use crate::model::operation::{Arg, Extreme, L2Normalize, Lrn, Reduction, Softmax};

pub fn arg(c: &mut Cursor, extreme: Extreme) -> Decoded {
    let input = c.tensor()?;
    let axis = c.axis(input)?;
    c.primitive(Arg { input, extreme, axis })
}

pub fn l2_normalize(c: &mut Cursor) -> Decoded {
    let input = c.tensor()?;
    let axis = c.axis(input)?;
    c.primitive(L2Normalize { input, axis })
}

pub fn lrn(c: &mut Cursor) -> Decoded {
    let (input, radius) = (c.tensor()?, c.size("radius")?);
    let ([bias, alpha, beta], axis) = (c.several(Cursor::real)?, c.axis(input)?);
    c.primitive(Lrn { input, axis, radius, bias, alpha, beta })
}

pub fn reduce(c: &mut Cursor, reduction: Reduction) -> Decoded {
    let (input, axes, keep_axes) = (c.tensor()?, c.list("axis list")?, c.int()? > 0);
    let result = c.output(0);
    Ok(vec![c.binder().reduce(input, reduction, &axes, keep_axes, result)?])
}

pub fn softmax(c: &mut Cursor) -> Decoded {
    let (input, beta) = (c.tensor()?, c.real()?);
    let axis = c.axis(input)?;
    c.primitive(Softmax { input, axis, beta })
}
