//! The exponential, the logarithm and what is built on them, in forms that vectorize.
//!
//! With `FMA` a product and a sum are rounded once, which only the vector instruction sets do quickly.

use std::f32::consts::LOG2_E;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2};

use super::{ROUNDER, larger, smaller};

/// Below this, the power of two of an exponential is no normal float.
const LOWEST_EXPONENT: f32 = -86.5;

#[inline(always)]
fn mul_add<const FMA: bool>(a: f32, b: f32, c: f32) -> f32 {
    if FMA { a.mul_add(b, c) } else { a * b + c }
}

/// The value at `x`. The coefficients ascend.
#[inline(always)]
fn polynomial<const FMA: bool, const N: usize>(coefficients: [f32; N], x: f32) -> f32 {
    let mut value = coefficients[N - 1];
    for at in (0..N - 1).rev() {
        value = mul_add::<FMA>(value, x, coefficients[at]);
    }
    value
}

/// `x` less `twos` times ln 2.
#[inline(always)]
fn reduced<const FMA: bool>(x: f32, twos: f32) -> f32 {
    /// So short that its multiples are exact.
    const FIRST_BITS: f32 = 355.0 / 512.0;
    const REST: f32 = (LN_2 - FIRST_BITS as f64) as f32;
    mul_add::<FMA>(twos, -REST, mul_add::<FMA>(twos, -FIRST_BITS, x))
}

/// Splits `exp(x)` into `2 * half_power * (1 + excess)`. Halved, the power cannot overflow.
#[inline(always)]
fn split_exp<const FMA: bool>(x: f32) -> (f32, f32) {
    let x = smaller(larger(x, LOWEST_EXPONENT), 89.0);
    let shifted = mul_add::<FMA>(x, LOG2_E, ROUNDER);
    let r = reduced::<FMA>(x, shifted - ROUNDER);
    // Taylor's series, in pairs of terms that do not wait for each other.
    let (square, pair) = (r * r, |low: f32, high: f32| mul_add::<FMA>(r, 1.0 / high, 1.0 / low));
    let tail = mul_add::<FMA>(square, pair(720.0, 5040.0), pair(24.0, 120.0));
    let excess = mul_add::<FMA>(square, mul_add::<FMA>(square, tail, pair(2.0, 6.0)), r);
    (f32::from_bits(shifted.to_bits().wrapping_add(126) << 23), excess)
}

#[inline(always)]
pub(super) fn exp<const FMA: bool>(x: f32) -> f32 {
    let (half_power, excess) = split_exp::<FMA>(x);
    if x < LOWEST_EXPONENT { 0.0 } else { (2.0 + 2.0 * excess) * half_power }
}

/// `exp(x) - 1`, precise near 0, for `x` up to 88.
#[inline(always)]
pub(super) fn exp_minus_one<const FMA: bool>(x: f32) -> f32 {
    let (half_power, excess) = split_exp::<FMA>(x);
    let power = half_power + half_power;
    mul_add::<FMA>(power, excess, power - 1.0)
}

#[inline(always)]
pub(super) fn tanh<const FMA: bool>(x: f32) -> f32 {
    let below = exp_minus_one::<FMA>(-2.0 * x.abs());
    (below / (below + 2.0)).copysign(x)
}

/// `exp(x)` as a power of two and a factor near 1, for `x` up to 89, in half the instructions of
/// [`exp`]. The power is 0 below -87.7 and infinite above 88.4.
#[inline(always)]
fn exp_factors<const FMA: bool>(x: f32) -> (f32, f32) {
    /// Fitted for the least relative error, which is below 10^-7.
    const SERIES: [f32; 6] = [1.0, 0.9999997, 0.49999148, 0.16667637, 0.04189812, 0.008290294];
    /// Leaves the biased exponent of a float in the low bits.
    const BIASED: f32 = ROUNDER + 127.0;
    let x = larger(x, -88.0);
    let shifted = mul_add::<FMA>(x, LOG2_E, BIASED);
    let r = reduced::<FMA>(x, shifted - BIASED);
    (f32::from_bits(shifted.to_bits() << 23), polynomial::<FMA, 6>(SERIES, r))
}

/// `exp(x)` for `x` up to 0.
#[inline(always)]
pub(super) fn decay<const FMA: bool>(x: f32) -> f32 {
    let (power, factor) = exp_factors::<FMA>(x);
    power * factor
}

#[inline(always)]
pub(super) fn logistic<const FMA: bool>(x: f32) -> f32 {
    let (power, factor) = exp_factors::<FMA>(smaller(-x, 89.0));
    1.0 / mul_add::<FMA>(power, factor, 1.0)
}

#[inline(always)]
pub(super) fn gelu<const FMA: bool>(x: f32) -> f32 {
    /// The normal distribution's tail over `t * exp(-x * x / 2)`, fitted for the least relative error.
    const SERIES: [f32; 8] = [
        0.09962549,
        0.10144826,
        0.082739465,
        0.11564055,
        0.0058053895,
        0.080766,
        0.04298388,
        -0.029009242,
    ];
    let t = 1.0 / mul_add::<FMA>(x.abs(), 0.25, 1.0);
    let tail = t * polynomial::<FMA, 8>(SERIES, t) * decay::<FMA>(-0.5 * x * x);
    x * if x < 0.0 { tail } else { 1.0 - tail }
}

/// Half of `1 + tanh(u)` is the logistic function of `2 * u`.
#[inline(always)]
pub(super) fn gelu_tanh<const FMA: bool>(x: f32) -> f32 {
    const LINEAR: f32 = (2.0 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI) as f32;
    x * logistic::<FMA>(x * mul_add::<FMA>(x * x, 0.044715 * LINEAR, LINEAR))
}

/// [`ROUNDER`] for double precision.
const WIDE_ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;

/// The logarithm of a finite `x` above zero, with enough bits to spare for a power of it.
#[inline(always)]
fn wide_log(x: f32) -> f64 {
    // `x` is a power of two times a factor from the root of 1/2 to that of 2.
    let (one, bits) = (1.0_f64.to_bits(), f64::from(x).to_bits());
    let biased = bits.wrapping_add(one - FRAC_1_SQRT_2.to_bits()) >> 52;
    let factor = f64::from_bits(bits.wrapping_add(one).wrapping_sub(biased << 52));
    let twos = f64::from_bits(WIDE_ROUNDER.to_bits() | biased) - (WIDE_ROUNDER + 1023.0);
    // The series of the inverse hyperbolic tangent.
    let ratio = (factor - 1.0) / (factor + 1.0);
    let (square, pair) = (ratio * ratio, |odd: f64, x: f64| 2.0 / odd + x * (2.0 / (odd + 2.0)));
    let fourth = square * square;
    let series = pair(1.0, square) + fourth * (pair(5.0, square) + fourth * pair(9.0, square));
    twos * LN_2 + ratio * series
}

#[inline(always)]
pub(super) fn log(x: f32) -> f32 {
    let extreme = if x == 0.0 { f32::NEG_INFINITY } else { x };
    let result = if x > 0.0 && x < f32::INFINITY { wide_log(x) as f32 } else { extreme };
    if x < 0.0 { f32::NAN } else { result }
}

/// `base` to the power of `exponent`, or NaN unless both are finite and `base` is not 0.
#[inline(always)]
pub(super) fn ordinary_power(base: f32, exponent: f32) -> f32 {
    let x = (wide_log(base.abs()) * f64::from(exponent)).clamp(-110.0, 110.0);
    let shifted = x * (1.0 / LN_2) + (WIDE_ROUNDER + 1023.0);
    let r = x - (shifted - (WIDE_ROUNDER + 1023.0)) * LN_2;
    let (square, pair) = (r * r, |low: f64, high: f64| 1.0 / low + r * (1.0 / high));
    let tail = pair(24.0, 120.0) + square * (pair(720.0, 5040.0) + square * (1.0 / 40320.0));
    let series = pair(1.0, 1.0) + square * (pair(2.0, 6.0) + square * tail);
    let size = (f64::from_bits(shifted.to_bits() << 52) * series) as f32;
    let (is_whole, half) = (exponent.floor() == exponent, 0.5 * exponent);
    let is_defined = (base > 0.0) | ((base < 0.0) & is_whole);
    let signed = if half.floor() == half { size } else { size.copysign(base) };
    if is_defined & base.is_finite() & exponent.is_finite() { signed } else { f32::NAN }
}
