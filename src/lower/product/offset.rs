//! What the runtime's float32 arithmetic does to the constant that each sum starts from.
//!
//! That offset is the bias, less the output's minimum, less the input's zero point times the sum of
//! the weights. A long filter takes the last term beyond the integers that float32 holds.

use super::layer::Layer;
use super::scaling::bias_step;
use crate::lower::layout::BLOCK;
use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Quantized, Target, decline};
use crate::model::Sweep;

/// The output steps that are left of the limit of one, once the offset is rounded to a whole number.
const MOST_ERROR: f64 = 0.45;
/// Ranges become steps, and steps a ratio, in about ten operations of float32.
const RELATIVE_ERROR: f64 = 10.0 / EXACT_INTEGERS;
/// float32 holds every whole number up to this.
const EXACT_INTEGERS: f64 = (1 << 24) as f64;

/// How far float32 can be from a whole number of this size.
fn rounding(magnitude: f64) -> f64 {
    if magnitude < EXACT_INTEGERS { 0.0 } else { magnitude / EXACT_INTEGERS }
}

/// The most output steps by which an offset is off, if `zero_term(channel)` is rounded with it.
fn error(layer: &Layer, input: Coding, zero_term: impl Fn(usize) -> f64) -> f64 {
    let (filter, output) = (&layer.filter, layer.output);
    let of_channel = |channel: usize| {
        let product = f64::from(input.step) * f64::from(filter.scales[channel]);
        let (offset, term) =
            (filter.bias[channel].abs() - f64::from(output.range().min), zero_term(channel));
        offset * RELATIVE_ERROR
            + product * (rounding(term) + (term + offset / product) / EXACT_INTEGERS)
    };
    let worst = (0..filter.out()).map(of_channel).fold(0.0, f64::max);
    (worst + bias_step(filter) / 2.0) / f64::from(output.step)
}

/// Declines a layer whose bias is so large that float32 cannot hold it closely enough.
pub(super) fn check_bias(layer: &Layer, input: Coding) -> Lowered {
    let error = error(layer, input, |_| 0.0);
    if error > MOST_ERROR {
        decline!(
            Accuracy,
            "its sums start so far from the output's range that the DSP's float32 could add {error:.1} steps of error; use a larger output scale"
        );
    }
    Ok(())
}

/// Whether a dense node keeps the term for the input's zero point closely enough.
pub(super) fn is_precise(target: &Target, layer: &Layer, input: Coding) -> bool {
    let (filter, zero) = (&layer.filter, u64::from(layer.filter.zero));
    let filled =
        (filter.taps[0] * filter.taps[1] * filter.group_depth.next_multiple_of(BLOCK)) as u64;
    if target.saturates_zero_term(input.zero, filled) {
        return false;
    }
    // No code is above 255, which spares most layers a pass over their weights.
    let is_within = |sum: &dyn Fn(usize) -> u64| {
        error(layer, input, |channel| (sum(channel) * u64::from(input.zero)) as f64) <= MOST_ERROR
    };
    is_within(&|_| 255 * filled) || {
        let sums = filter.row_sums();
        is_within(&|channel| {
            // V60 sums the codes, with those that fill the blocks up. Later chips take the zero point off.
            let codes = sums[channel] + zero * (filled - filter.row_len() as u64);
            codes.max(codes.abs_diff(zero * filled))
        })
    }
}

/// The same layer on an input whose zero point is called 0, with the difference in the bias.
pub(super) fn without_input_zero(
    b: &mut Builder,
    x: Quantized,
    mut layer: Layer,
) -> Lowered<(Quantized, Layer)> {
    let (filter, lowest) = (&mut layer.filter, f64::from(x.coding.value(0)));
    for (channel, &codes) in filter.row_sums().iter().enumerate() {
        let sum = codes as f64 - f64::from(filter.zero) * filter.row_len() as f64;
        filter.bias[channel] += lowest * sum * f64::from(filter.scales[channel]);
    }
    // The node would now pad with the wrong code.
    let padded = b.pad_for(x, layer.sweeps);
    layer.sweeps = layer.sweeps.map(Sweep::of_padded_input);
    let x = b.with_coding(padded.plain(), Coding { zero: 0, ..x.coding });
    check_bias(&layer, x.coding)?;
    Ok((x, layer))
}
