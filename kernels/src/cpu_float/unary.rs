//! Functions of one value: tables for bytes, and forms that vectorize for floats.

use std::f32::consts::LOG2_E;

use super::{BLOCK, Engine, LEAST, ROUNDER, larger, map, smaller};
use crate::isa::Isa;

/// A function of one float. Those built on the exponential are within 3 units in the last place,
/// but give 0 for results below 10^-37.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    /// The absolute value.
    Abs,
    /// The value within a lowest and a highest.
    Clamp(f32, f32),
    /// `x` above zero, else this factor times `exp(x) - 1`.
    Elu(f32),
    /// The exponential.
    Exp,
    /// `x * clamp(x + 3, 0, 6) / 6`.
    HardSwish,
    /// `x` above zero, else this slope times `x`.
    LeakyRelu(f32),
    /// `1 / (1 + exp(-x))`.
    Logistic,
    /// `1 / sqrt(x)`.
    Rsqrt,
    /// The square root.
    Sqrt,
    /// `x * x`.
    Square,
    /// The hyperbolic tangent.
    Tanh,
}

/// Writes a function of each value of its first argument to its second.
pub type FloatFunction = Box<dyn Fn(&[f32], &mut [f32]) + Send + Sync>;

/// Below this, the power of two of an exponential is no normal float.
const LOWEST_EXPONENT: f32 = -86.5;

/// Splits `exp(x)` into `2 * half_power * (1 + excess)`. Halved, the power cannot overflow.
#[inline(always)]
fn split_exp(x: f32) -> (f32, f32) {
    /// ln 2, in a part so short that its multiples are exact, and the rest.
    const LN_2: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];
    let x = smaller(larger(x, LOWEST_EXPONENT), 89.0);
    let shifted = x * LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let r = x - twos * LN_2[0] - twos * LN_2[1];
    // Taylor's series, in pairs of terms that do not wait for each other.
    let square = r * r;
    let tail = (1.0 / 24.0 + r * (1.0 / 120.0)) + square * (1.0 / 720.0 + r * (1.0 / 5040.0));
    let excess = r + square * ((0.5 + r * (1.0 / 6.0)) + square * tail);
    (f32::from_bits(shifted.to_bits().wrapping_add(126) << 23), excess)
}

#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    let (half_power, excess) = split_exp(x);
    if x < LOWEST_EXPONENT { 0.0 } else { (2.0 + 2.0 * excess) * half_power }
}

/// `exp(x) - 1`, precise near 0, for `x` up to 88.
#[inline(always)]
fn exp_minus_one(x: f32) -> f32 {
    let (half_power, excess) = split_exp(x);
    let power = half_power + half_power;
    power * excess + (power - 1.0)
}

#[inline(always)]
fn tanh(x: f32) -> f32 {
    let below = exp_minus_one(-2.0 * x.abs());
    (below / (below + 2.0)).copysign(x)
}

impl Unary {
    /// Writes the function of each of `x` to `y`.
    pub fn apply(self, isa: Isa, x: &[f32], y: &mut [f32]) {
        isa.vectorize(
            #[inline(always)]
            move || match self {
                Self::Abs => map(x, y, f32::abs),
                Self::Clamp(low, high) => map(x, y, move |x| smaller(larger(x, low), high)),
                Self::Elu(factor) => map(
                    x,
                    y,
                    #[inline(always)]
                    move |x| if x < 0.0 { factor * exp_minus_one(x) } else { x },
                ),
                Self::Exp => map(x, y, exp),
                Self::HardSwish => map(x, y, move |x| x * (x * (1.0 / 6.0) + 0.5).clamp(0.0, 1.0)),
                Self::LeakyRelu(slope) => map(x, y, move |x| if x < 0.0 { slope * x } else { x }),
                Self::Logistic => map(
                    x,
                    y,
                    #[inline(always)]
                    |x| 1.0 / (1.0 + exp(-x)),
                ),
                Self::Rsqrt => map(x, y, move |x| 1.0 / x.sqrt()),
                Self::Sqrt => map(x, y, f32::sqrt),
                Self::Square => map(x, y, move |x| x * x),
                Self::Tanh => map(x, y, tanh),
            },
        );
    }
}

impl Engine {
    /// Applies `function` to each float.
    pub fn unary(&self, function: &FloatFunction, input: &[f32], output: &mut [f32]) {
        self.pool.split(output, BLOCK, LEAST, &|start, part| function(&input[start..], part));
    }

    /// Replaces each byte by its entry in `table`.
    pub fn look_up(&self, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
        self.pool.split(output, BLOCK, 4 * LEAST, &|start, part| {
            crate::look_up(self.isa, table, &input[start..], part);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Exact = fn(f64) -> f64;
    const EXPONENTIALS: [(Unary, Exact); 4] = [
        (Unary::Exp, f64::exp),
        (Unary::Elu(1.0), |x| if x < 0.0 { x.exp_m1() } else { x }),
        (Unary::Logistic, |x| 1.0 / (1.0 + (-x).exp())),
        (Unary::Tanh, f64::tanh),
    ];

    #[test]
    fn exponentials_are_within_three_units_and_the_same_on_every_path() {
        let x: Vec<_> = (0..u32::MAX).step_by(40_009).map(f32::from_bits).collect();
        let x = [&x[..], &[f32::INFINITY, f32::NEG_INFINITY, 88.72, 88.73, -86.4, -86.6]].concat();
        for (function, exact) in EXPONENTIALS {
            let run = |isa| {
                let mut y = vec![0.0; x.len()];
                function.apply(isa, &x, &mut y);
                y
            };
            let plain = run(Isa::SCALAR);
            for (&x, &y) in x.iter().zip(&plain) {
                let exact = exact(x.into()) as f32;
                let close = (y - exact).abs() <= 3.0 * f32::EPSILON * exact.abs() + 1e-37;
                assert!(
                    close || y == exact || (x.is_nan() && y.is_nan()),
                    "{function:?}({x}): {y}"
                );
            }
            for isa in Isa::available() {
                let same = |(a, b): (f32, &f32)| a == *b || (a.is_nan() && b.is_nan());
                assert!(run(isa).into_iter().zip(&plain).all(same), "{function:?} on {isa:?}");
            }
        }
    }
}
