//! Add and subtract, and what is made of them.

use hexbridge_graph::nodes::quant8::arithmetic::{Add, Pair, WIDE_GAIN};
use hexbridge_graph::{Op, Output, Padding};

use super::accurate::{Way, first_accurate};
use super::rescale::{negate, times};
use super::{Coding, Estimate, RoundingError, both_repeat, pair_inputs, pair_shape};
use crate::lower::{Builder, Quantized};
use crate::model::operation::Extreme;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Plus,
    Minus,
}

#[derive(Clone, Copy)]
enum Recipe {
    Narrow,
    Wide,
}

/// What rounding two gains to multiples of `unit` does to a sum, in output steps.
fn gain_error(operands: [Coding; 2], output: Coding, unit: f64) -> f32 {
    let error = |operand: Coding| {
        let gain = f64::from(operand.step) / f64::from(output.step);
        (gain - (gain / unit).round() * unit).abs() as f32 * operand.reach()
    };
    operands.map(error).iter().sum()
}

fn narrow_error(operands: [Coding; 2], output: Coding) -> RoundingError {
    // The node keeps 14 bits of the sum of the gains, and drops the low 8 bits of the result.
    let gain = (operands[0].step + operands[1].step) / output.step;
    let unit = (gain * 1.001).log2().floor().max(-2.0).exp2() / 8192.0;
    RoundingError(gain_error(operands, output, unit.into()) + (unit * 256.0).min(0.5))
}

fn wide_error(operands: [Coding; 2], output: Coding) -> RoundingError {
    let unit = f64::from(operands[0].step.max(operands[1].step))
        / f64::from(output.step)
        / f64::from(WIDE_GAIN);
    RoundingError(gain_error(operands, output, unit) + (unit as f32 / 2.0).min(0.5))
}

/// `x + y` or `x - y`.
pub fn add(b: &mut Builder, x: Quantized, sign: Sign, y: Quantized, coding: Coding) -> Estimate {
    let x = without_excess_gain(b, x, y.coding, coding);
    let y = without_excess_gain(b, y, x.coding, coding);
    let (operands, shape) = ([x.coding, y.coding], pair_shape(x, y));
    let node_accepts = |subtracts| {
        let pair = Pair { shapes: [x.shape, y.shape], ranges: operands.map(Coding::range) };
        Add { pair, subtracts, is_d32: true, given: coding.range() }
            .check_scaling(coding.range())
            .is_ok()
    };
    let wide = Way { recipe: Recipe::Wide, error: wide_error(operands, coding) };
    let narrow = Way { recipe: Recipe::Narrow, error: narrow_error(operands, coding) };
    let narrow = (!both_repeat(x, y) && node_accepts(false)).then_some(narrow);
    let way = first_accurate(narrow.into_iter().chain([wide]));
    // Only the subtract has a 32-bit form that prepare leaves alone.
    let subtracts =
        matches!(way.recipe, Recipe::Wide) || (sign == Sign::Minus && node_accepts(true));
    let y = if subtracts == (sign == Sign::Minus) { y } else { negate(b, y) };
    let codes = match way.recipe {
        Recipe::Narrow => {
            let op = if subtracts { Op::QuantizedSub_8p8to8 } else { Op::QuantizedAdd_8p8to8 };
            let inputs = [&pair_inputs(x, y)[..], &b.range(coding.range())].concat();
            b.node8(op, Padding::Na, &inputs, shape, coding)
        }
        Recipe::Wide => {
            let sums = b.self_ranged(
                Op::QuantizedSub_8p8to32,
                Padding::Na,
                &pair_inputs(x, y),
                Output::new(shape, 4),
            );
            b.narrow(sums, shape, coding)
        }
    };
    Estimate {
        codes,
        error: way.error,
        because: "an input's scale is hundreds of times the output's",
    }
}

/// An operand that gives the same sums. If one step of `x` saturates the sum whatever the other
/// operand is, as in a mask, only its sign counts, and that needs no large gain.
fn without_excess_gain(b: &mut Builder, x: Quantized, other: Coding, output: Coding) -> Quantized {
    let saturating = other.reach() * other.step + (output.reach() + 1.0) * output.step;
    if x.coding.step < saturating {
        return x;
    }
    let signs = times(b, x, 1.0, Coding { step: x.coding.step / 256.0, zero: 128 });
    // A power of two times the other step, so that both gains are as exact as each other.
    let step = other.step * (saturating / 127.0 / other.step).log2().ceil().exp2();
    b.with_coding(signs.plain(), Coding { step, zero: 128 })
}

/// `max(x - y, 0)`, in codes of a step that start at zero.
fn excess(b: &mut Builder, x: Quantized, y: Quantized, step: f32) -> Estimate {
    add(b, x, Sign::Minus, y, Coding { step, zero: 0 })
}

/// `|x - y|`, in codes of a step that start at zero.
pub(super) fn distance(b: &mut Builder, x: Quantized, y: Quantized, step: f32) -> Estimate {
    let (above, below) = (excess(b, x, y, step), excess(b, y, x, step));
    // One of the two is always zero, so their sum is exact.
    Estimate {
        codes: add(b, above.codes, Sign::Plus, below.codes, above.codes.coding).codes,
        ..above
    }
}

/// The lower or the higher of each pair.
pub(super) fn select(
    b: &mut Builder,
    extreme: Extreme,
    x: Quantized,
    y: Quantized,
    coding: Coding,
) -> Estimate {
    let needs_requantizing = [x.coding, y.coding] != [coding; 2] && !both_repeat(x, y);
    if needs_requantizing && b.offer("extreme", [false, true]) {
        return select_directly(b, extreme, [x, y], coding);
    }
    let [x, y] = [x, y].map(|operand| times(b, operand, 1.0, coding));
    if both_repeat(x, y) {
        let op =
            if extreme == Extreme::Min { Op::QuantizedMinimum_8 } else { Op::QuantizedMaximum_8 };
        return Estimate::rounded(b.node8(
            op,
            Padding::Na,
            &pair_inputs(x, y),
            pair_shape(x, y),
            coding,
        ));
    }
    // With equal steps these two are exact, take a single element, and cost a third of the node.
    let excess = excess(b, x, y, coding.step).codes;
    match extreme {
        Extreme::Min => add(b, x, Sign::Minus, excess, coding),
        Extreme::Max => add(b, y, Sign::Plus, excess, coding),
    }
}

/// As [`select`], with no requantization: one operand, and what the other passes it by, which is rounded.
fn select_directly(
    b: &mut Builder,
    extreme: Extreme,
    mut pair: [Quantized; 2],
    coding: Coding,
) -> Estimate {
    // The other need pass it only as far as the result's range goes.
    let span = |[base, other]: [Quantized; 2]| {
        let [base, other, result] = [base.coding, other.coding, coding].map(Coding::range);
        match extreme {
            Extreme::Min => base.max - other.min.max(result.min),
            Extreme::Max => other.max.min(result.max) - base.min,
        }
    };
    if span([pair[1], pair[0]]) < span(pair) {
        pair.reverse();
    }
    let ([base, other], step) = (pair, span(pair).max(coding.step) / 255.0);
    let (excess, sign) = match extreme {
        Extreme::Min => (excess(b, base, other, step), Sign::Minus),
        Extreme::Max => (excess(b, other, base, step), Sign::Plus),
    };
    let result = add(b, base, sign, excess.codes, coding);
    let error = RoundingError((0.5 + excess.error.0) * step / coding.step + result.error.0);
    Estimate { error, ..result }
}
