//! The 8-bit nodes that neither multiply matrices nor only move data.
//!
//! These modules turn ranges into the runtime's fixed-point parameters, in its order of float
//! operations. `mul_add` is used wherever the runtime's compiler fuses a multiply and an add.

pub(super) mod activation;
pub(super) mod add;
pub(super) mod arithmetic;
pub(super) mod conversion;
pub(super) mod later;
pub(super) mod multiply;
pub(super) mod pool;
pub(super) mod reduce;
pub(super) mod resize;

use hexbridge_graph::Range;
use hexbridge_graph::nodes::parameters;
use hexbridge_graph::nodes::quant8::arithmetic::Pair;
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{CodePairs, Extreme, saturate_i16};

use super::exponent;
use crate::simulation::Io;

fn extreme(extreme: parameters::Extreme) -> Extreme {
    match extreme {
        parameters::Extreme::Min => Extreme::Min,
        parameters::Extreme::Max => Extreme::Max,
    }
}

/// To the nearest integer, halves away from zero, by a float addition.
fn round(x: f32) -> i32 {
    (x + 0.5f32.copysign(x)) as i32
}

/// Like [`round`], saturated to 16 bits.
fn round_i16(x: f32) -> i16 {
    saturate_i16(round(x)) as i16
}

/// `x * 2^exponent`.
fn scale(x: f32, exponent: i32) -> f32 {
    x * 2f32.powi(exponent.clamp(-126, 127))
}

/// The code that is nearest to a value.
fn code_of(value: f32, range: Range) -> u8 {
    ((value - range.min) * (255.0 / range.span().max(1e-18))).round() as u8
}

fn operands<'a>(io: &Io<'a>, pair: &Pair) -> CodePairs<'a> {
    CodePairs::new(Isa::detect(), io.operands(pair.shapes))
}

/// The value of an operand that is a single element.
fn scalar_value(io: &Io, pair: &Pair, side: usize) -> f32 {
    (f32::from(io.input::<u8>(side)[0]) - f32::from(pair.zeros()[side])) * pair.steps()[side]
}

/// Widens `range` to hold `results`, with room to spare at the ends that `exceeded` names.
fn widened(range: Range, results: Range, exceeded: [bool; 2]) -> Range {
    let span = results.span() + (0.15 * results.span()).max(1e-4);
    Range::new(
        if exceeded[0] { (results.max - span).min(0.0) } else { range.min },
        if exceeded[1] { (results.min + span).max(0.0) } else { range.max },
    )
}

/// Where an adaptive range starts, given all that the results could be.
fn initial_range(possible: Range) -> Range {
    Range::new(0.125 * possible.min, 0.125 * possible.max.max(possible.min + 0.001))
}
