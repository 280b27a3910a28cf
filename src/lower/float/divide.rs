//! Division by constants, for which the runtime has no node.

use hexbridge_graph::{Op, Shape};

use crate::lower::{Builder, Lowered, Plain, decline};

/// Within this, and its reciprocal, no part of a correction overflows.
const LARGEST_DIVISOR: f32 = (1_u64 << 40) as f32;
const LARGEST_CORRECTED: f32 = (1_u128 << 70) as f32;
/// Multiplying by this splits a float into two halves of 12 bits, whose products are exact.
const SPLITTER: f32 = 4097.0;

fn high_half(value: f32) -> f32 {
    let spread = value * SPLITTER;
    spread - (spread - value)
}

/// `x` over `divisors`, which broadcast from `shape`, rounded as a true division is.
///
/// A product with the reciprocal can be one unit in the last place off, which a FLOOR or a cast after
/// it would turn into a whole one. So the exact remainder corrects it.
pub(super) fn divide(b: &mut Builder, x: Plain, divisors: &[f32], shape: Shape) -> Lowered<Plain> {
    let constant = |b: &mut Builder, part: fn(f32) -> f32| {
        b.float_constant(shape, &divisors.iter().copied().map(part).collect::<Vec<_>>())
    };
    let is_power_of_two =
        |divisor: &f32| divisor.recip().is_normal() && divisor.to_bits() << 9 == 0;
    let reciprocals = constant(b, f32::recip);
    let rough = b.combine(Op::Mul_f, x, reciprocals);
    if divisors.iter().all(is_power_of_two) {
        return Ok(rough);
    }
    if let Some(divisor) = divisors
        .iter()
        .find(|divisor| !(LARGEST_DIVISOR.recip()..=LARGEST_DIVISOR).contains(&divisor.abs()))
    {
        decline!(
            Parameter,
            "the runtime cannot divide floats, and the divisor {divisor} has no usable reciprocal"
        );
    }
    // For a larger `x`, the correction is too small to matter.
    let x = b.map(Op::Clamp_f, x, &[-LARGEST_CORRECTED, LARGEST_CORRECTED]);
    let quotient = b.combine(Op::Mul_f, x, reciprocals);
    let spread = b.map(Op::Mul_f, quotient, &[SPLITTER]);
    let excess = b.combine(Op::Sub_f, spread, quotient);
    let high = b.combine(Op::Sub_f, spread, excess);
    let low = b.combine(Op::Sub_f, quotient, high);
    let mut halves = vec![constant(b, |divisor| -high_half(divisor))];
    if divisors.iter().any(|&divisor| divisor != high_half(divisor)) {
        halves.push(constant(b, |divisor| high_half(divisor) - divisor));
    }
    let mut remainder = x;
    for part in [high, low] {
        for &negated_half in &halves {
            let product = b.combine(Op::Mul_f, part, negated_half);
            remainder = b.combine(Op::Add_f, remainder, product);
        }
    }
    let correction = b.combine(Op::Mul_f, remainder, reciprocals);
    Ok(b.combine(Op::Add_f, rough, correction))
}
