//! Operators that look along an axis.

use super::{Call, Decoded};
use crate::model::operation::{Arg, Extreme, L2Normalize, LogSoftmax, Lrn, Reduction, Softmax};

pub(super) fn reduce(call: &mut Call, reduction: Reduction) -> Decoded {
    let (input, axes) = (call.input(0)?, call.integers(1, "list of axes")?);
    let (keep_axes, result) = (call.options.keep_dims, call.result()?);
    let output = call.binder.reduce(input, reduction, &axes, keep_axes, result)?;
    call.give(&[output])
}

pub(super) fn arg(call: &mut Call, extreme: Extreme) -> Decoded {
    let (input, axis) = (call.input(0)?, call.integer(1, "axis")?);
    call.compute(Arg { input, extreme, axis: call.axis(input, axis)? })
}

pub(super) fn softmax(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    call.compute(Softmax { input, axis: call.axis(input, -1)?, beta: call.options.beta })
}

pub(super) fn log_softmax(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    call.compute(LogSoftmax { input, axis: call.axis(input, -1)? })
}

pub(super) fn l2_normalization(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    call.compute(L2Normalize { input, axis: call.axis(input, -1)? })
}

pub(super) fn local_response_normalization(call: &mut Call) -> Decoded {
    let (input, options) = (call.input(0)?, call.options);
    call.compute(Lrn {
        input,
        axis: call.axis(input, -1)?,
        radius: call.binder.size("radius", options.radius)?,
        bias: options.bias,
        alpha: options.alpha,
        beta: options.beta,
    })
}
