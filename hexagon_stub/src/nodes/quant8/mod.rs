//! The 8-bit nodes that neither multiply matrices nor only move data.
//!
//! These modules turn ranges into the runtime's fixed-point parameters, in its order of float
//! operations. `mul_add` is used wherever the runtime's compiler fuses a multiply and an add.

pub(super) mod activation;
pub(super) mod add;
pub(super) mod arithmetic;
pub(super) mod conversion;
pub(super) mod instance_norm;
pub(super) mod later;
mod moments;
pub(super) mod multiply;
pub(super) mod pool;
pub(super) mod reciprocal;
pub(super) mod reduce;
pub(super) mod resize;
mod short_float;

use hexbridge_graph::Range;
use hexbridge_graph::nodes::parameters;
use hexbridge_graph::nodes::quant8::arithmetic::Pair;
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{CodePairs, Extreme, mul_q15, saturate_i16};

use super::exponent;
use crate::simulation::Io;

fn extreme(extreme: parameters::Extreme) -> Extreme {
    match extreme {
        parameters::Extreme::Min => Extreme::Min,
        parameters::Extreme::Max => Extreme::Max,
    }
}

/// To the nearest integer, halves away from zero, by a float addition.
pub(super) fn round(x: f32) -> i32 {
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
pub(super) fn code_of(value: f32, range: Range) -> u8 {
    ((value - range.min) * (255.0 / range.span().max(1e-18))).round() as u8
}

/// `a * b / 2^15` of two 16-bit values, rounded and saturated.
pub(super) fn mul_i16(a: i32, b: i32) -> i32 {
    saturate_i16(mul_q15(a, b))
}

/// How far a value can be shifted left within `bits` bits, with its sign kept.
pub(super) fn headroom(value: i32, bits: i32) -> i32 {
    (value ^ (value >> 31)).leading_zeros() as i32 - 33 + bits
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
