//! Reductions and normalizations.

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::FusedActivation;
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, plain, with_options};
use crate::model::operation::{
    Arg, CumSum, Extreme, L2Normalize, LogSoftmax, Lrn, Reduction, Softmax,
};

pub(super) const ROWS: Rows = &[
    &plain(ARG_MAX, ..=3, |call| arg(call, Extreme::Max)),
    &plain(ARG_MIN, ..=3, |call| arg(call, Extreme::Min)),
    &with_options(CUMSUM, ..=1, cumsum),
    &with_options(L2_NORMALIZATION, ..=2, l2_normalization)
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function != FusedActivation::NONE)]),
    &with_options(LOCAL_RESPONSE_NORMALIZATION, ..=1, local_response_normalization),
    &plain(LOG_SOFTMAX, ..=2, log_softmax),
    &with_options(MEAN, ..=3, |call, options| reduce(call, options, Reduction::Mean)),
    &with_options(REDUCE_ALL, ..=1, |call, options| reduce_truths(call, options, Reduction::Min)),
    &with_options(REDUCE_ANY, ..=1, |call, options| reduce_truths(call, options, Reduction::Max)),
    &with_options(REDUCE_MAX, ..=3, |call, options| reduce(call, options, Reduction::Max)),
    &with_options(REDUCE_MIN, ..=3, |call, options| reduce(call, options, Reduction::Min)),
    &with_options(REDUCE_PROD, ..=2, |call, options| reduce(call, options, Reduction::Product)),
    &with_options(SOFTMAX, ..=4, softmax),
    &with_options(SUM, ..=2, |call, options| reduce(call, options, Reduction::Sum)),
];

options! {
    struct CumsumOptions in BuiltinOptions(102) {
        0 exclusive: bool,
        1 reverse: bool,
    }

    struct L2NormOptions in BuiltinOptions(12) {
        0 fused_activation_function: FusedActivation,
    }

    struct LocalResponseNormalizationOptions in BuiltinOptions(13) {
        0 radius: i32,
        1 bias: f32,
        2 alpha: f32,
        3 beta: f32,
    }

    struct ReducerOptions in BuiltinOptions(27) {
        0 keep_dims: bool,
    }

    struct SoftmaxOptions in BuiltinOptions(9) {
        0 beta: f32,
    }
}

fn reduce(call: &mut Call, options: &ReducerOptions, reduction: Reduction) -> Decoded {
    let (input, axes) = (call.input(0)?, call.integers(1, "list of axes")?);
    let (keep_axes, result) = (options.keep_dims, call.result()?);
    let output = call.binder.reduce(input, reduction, &axes, keep_axes, result)?;
    call.finish(&[output])
}

fn reduce_truths(call: &mut Call, options: &ReducerOptions, reduction: Reduction) -> Decoded {
    let axes = call.integers(1, "list of axes")?;
    call.decompose(|binder, [x]| binder.reduce_truths(x, reduction, &axes, options.keep_dims))
}

fn cumsum(call: &mut Call, &CumsumOptions { exclusive, reverse }: &CumsumOptions) -> Decoded {
    let (input, axis) = (call.input(0)?, call.integer(1, "axis")?);
    call.compute(CumSum { input, axis: call.axis(input, axis)?, exclusive, reverse })
}

fn arg(call: &mut Call, extreme: Extreme) -> Decoded {
    let (input, axis) = (call.input(0)?, call.integer(1, "axis")?);
    call.compute(Arg { input, extreme, axis: call.axis(input, axis)? })
}

fn softmax(call: &mut Call, options: &SoftmaxOptions) -> Decoded {
    let input = call.input(0)?;
    call.compute(Softmax { input, axis: call.axis(input, -1)?, beta: options.beta })
}

fn log_softmax(call: &mut Call) -> Decoded {
    let input = call.input(0)?;
    call.compute(LogSoftmax { input, axis: call.axis(input, -1)? })
}

fn l2_normalization(call: &mut Call, _: &L2NormOptions) -> Decoded {
    let input = call.input(0)?;
    call.compute(L2Normalize { input, axis: call.axis(input, -1)? })
}

fn local_response_normalization(
    call: &mut Call,
    options: &LocalResponseNormalizationOptions,
) -> Decoded {
    let input = call.input(0)?;
    call.compute(Lrn {
        input,
        axis: call.axis(input, -1)?,
        radius: call.binder.size("radius", options.radius)?,
        bias: options.bias,
        alpha: options.alpha,
        beta: options.beta,
    })
}
