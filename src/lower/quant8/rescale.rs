//! Straight-line maps of codes: changes of scale, negation and clamps.

use hexbridge_graph::Op;

use super::{Coding, Estimate};
use crate::lower::{Accuracy, Builder, Lowered, Quantized};
use crate::model::Activation;

/// From this gain on, every code but zero saturates.
const SATURATING_GAIN: f32 = 512.0;

/// `factor * x`, in another coding.
pub fn times(b: &mut Builder, x: Quantized, factor: f32, coding: Coding) -> Quantized {
    if factor < 0.0 {
        let negated = negate(b, x);
        return times(b, negated, -factor, coding);
    }
    let step = (x.coding.step * factor).min(coding.step * SATURATING_GAIN);
    let source = Coding { step, ..x.coding };
    // Prepare drops a requantization to the range that its source has just been given.
    let range_factor = if x.coding == coding { 2.0 } else { 1.0 };
    let relabelled = b.with_coding(x.plain(), source.scaled(range_factor));
    let result = b.requantize(relabelled, coding.scaled(range_factor));
    b.with_coding(result.plain(), coding)
}

pub(super) fn negate(b: &mut Builder, x: Quantized) -> Quantized {
    b.map8(Op::QuantizedNeg_8, x, &[], x.coding.negated())
}

/// Has `produce` give values that lie between two codes of `coding`, around its zero.
///
/// It is asked for codes that saturate at the lower bound, which are then shifted. That is exact,
/// and cheaper than a clamp node, which leaves the sliced layout.
pub(super) fn within(
    b: &mut Builder,
    coding: Coding,
    [low, high]: [u8; 2],
    produce: impl FnOnce(&mut Builder, Coding) -> Lowered<Estimate>,
) -> Lowered<Estimate> {
    let floored = Coding { zero: coding.zero - low, ..coding };
    let capped = Coding { zero: coding.zero + (255 - high), ..coding };
    let mut y = produce(b, if low > 0 { floored } else { capped })?;
    if high < 255 {
        y.codes = b.requantize(y.codes, capped);
    }
    Ok(Estimate { codes: b.requantize(y.codes, coding), ..y })
}

/// Defines the primitive's result as what `produce` gives in the coding that it is asked for, activated.
pub(super) fn define_with(
    b: &mut Builder,
    activation: Activation,
    produce: impl FnOnce(&mut Builder, Coding) -> Lowered<Estimate>,
) -> Lowered {
    let coding = b.result_coding()?;
    let y = within(b, coding, coding.bounds(activation), produce)?;
    b.define(b.result(), y.codes, y.accuracy())
}

/// Defines the primitive's result as `y`, activated.
pub(super) fn define(
    b: &mut Builder,
    y: Quantized,
    activation: Activation,
    accuracy: Accuracy,
) -> Lowered {
    b.admit_error(accuracy)?;
    define_with(b, activation, |b, coding| Ok(Estimate::rounded(times(b, y, 1.0, coding))))
}
