//! Functions of two tensors, either of which may be broadcast.

use std::ops::Add;

use super::exponential::ordinary_power;
use super::{Engine, Integers, Purpose, Stretched, elements_mut};
use crate::isa::Isa;

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// `a + b`.
    Add,
    /// The angle of the point whose ordinate is `a` and whose abscissa is `b`. Integers round towards zero.
    Atan2,
    /// The bits that differ. Floats are cut to integers.
    BitwiseXor,
    /// `a / b`. Integers round towards zero, and a divisor of 0 gives 0.
    Div,
    /// `floor(a / b)`, of a quotient in double precision. For integers a divisor of 0 gives 0.
    FloorDiv,
    /// The remainder with the sign of `b`. For integers a divisor of 0 gives 0.
    FloorMod,
    /// The larger.
    Maximum,
    /// The smaller.
    Minimum,
    /// `a * b`.
    Mul,
    /// `a` to the power of `b`. Integers round towards zero, and 0 to a negative power gives 0.
    Pow,
    /// `a * b` where `a` is negative, else `a`.
    Prelu,
    /// `a >> b`, where a negative `b` counts as 0. Floats are cut to integers.
    RightShift,
    /// `(a - b) * (a - b)`.
    SquaredDifference,
    /// `a - b`.
    Sub,
}

#[inline(always)]
pub(super) fn zip<T: Copy, R>([a, b]: [&[T]; 2], results: &mut [R], function: impl Fn(T, T) -> R) {
    for ((result, &a), &b) in results.iter_mut().zip(a).zip(b) {
        *result = function(a, b);
    }
}

/// A division's `remainder`, moved by one `divisor` if their signs differ.
#[inline(always)]
fn with_sign_of<T: Copy + Default + PartialOrd + Add<Output = T>>(divisor: T, remainder: T) -> T {
    let zero = T::default();
    let differs = remainder != zero && (remainder < zero) != (divisor < zero);
    if differs { remainder + divisor } else { remainder }
}

/// The standard library's takes an exponent of only 32 bits.
fn wrapping_power(base: i64, exponent: u64) -> i64 {
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power: i64, bit| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}

/// Leaves only zeros, infinities and NaN to the library.
#[inline(always)]
fn powers(sides @ [bases, exponents]: [&[f32]; 2], results: &mut [f32]) {
    zip(sides, results, ordinary_power);
    for ((result, &base), &exponent) in results.iter_mut().zip(bases).zip(exponents) {
        if result.is_nan() {
            *result = libm::powf(base, exponent);
        }
    }
}

/// A loop that is compiled once for each function of two floats.
pub(super) trait PairLoop {
    fn run(self, function: impl Fn(f32, f32) -> f32 + Copy);
}

impl PairLoop for ([&[f32]; 2], &mut [f32]) {
    #[inline(always)]
    fn run(self, function: impl Fn(f32, f32) -> f32 + Copy) {
        zip(self.0, self.1, function);
    }
}

/// The loop over nothing.
impl PairLoop for () {
    fn run(self, _: impl Fn(f32, f32) -> f32 + Copy) {}
}

impl Binary {
    /// Runs `pairs` if the function takes a few instructions, and makes no NaN of numbers. Else gives it back.
    #[inline(always)]
    pub(super) fn plain<L: PairLoop>(self, pairs: L) -> Option<L> {
        match self {
            Self::Add => pairs.run(|a, b| a + b),
            Self::Maximum => pairs.run(f32::max),
            Self::Minimum => pairs.run(f32::min),
            Self::Mul => pairs.run(|a, b| a * b),
            Self::Prelu => pairs.run(|a, b| if a < 0.0 { a * b } else { a }),
            Self::SquaredDifference => pairs.run(|a, b| (a - b) * (a - b)),
            Self::Sub => pairs.run(|a, b| a - b),
            Self::Atan2
            | Self::BitwiseXor
            | Self::Div
            | Self::FloorDiv
            | Self::FloorMod
            | Self::Pow
            | Self::RightShift => return Some(pairs),
        }
        None
    }

    pub(super) fn is_plain(self) -> bool {
        self.plain(()).is_none()
    }

    pub(super) fn floats(
        self,
        isa: Isa,
        purpose: Purpose,
        sides: [&[f32]; 2],
        results: &mut [f32],
    ) {
        isa.vectorize(
            #[inline(always)]
            move || {
                let Some((sides, results)) = self.plain((sides, results)) else { return };
                #[expect(clippy::wildcard_enum_match_arm, reason = "the plain ones are done")]
                match self {
                    Self::Atan2 => zip(sides, results, libm::atan2f),
                    Self::Div => zip(sides, results, |a, b| a / b),
                    Self::FloorDiv => {
                        zip(sides, results, |a, b| (f64::from(a) / f64::from(b)).floor() as f32)
                    }
                    Self::FloorMod => zip(sides, results, |a, b| with_sign_of(b, a % b)),
                    Self::Pow if purpose == Purpose::Floats => powers(sides, results),
                    Self::Pow => zip(sides, results, libm::powf),
                    _ => zip(sides, results, |a, b| self.integer(a as i64, b as i64) as f32),
                }
            },
        );
    }

    #[inline(always)]
    fn integer(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::BitwiseXor => a ^ b,
            Self::Atan2 => libm::atan2(a as f64, b as f64) as i64,
            Self::Div | Self::FloorDiv | Self::FloorMod if b == 0 => 0,
            Self::FloorDiv if (a < 0) != (b < 0) && a.wrapping_rem(b) != 0 => a / b - 1,
            Self::Div | Self::FloorDiv => a.wrapping_div(b),
            Self::FloorMod => with_sign_of(b, a.wrapping_rem(b)),
            Self::Maximum => a.max(b),
            Self::Minimum => a.min(b),
            Self::Pow if b < 0 && a.unsigned_abs() != 1 => 0,
            Self::Pow => wrapping_power(a, b.unsigned_abs()),
            Self::Prelu if a >= 0 => a,
            Self::Mul | Self::Prelu => a.wrapping_mul(b),
            Self::RightShift => a >> b.clamp(0, 63),
            Self::SquaredDifference => a.wrapping_sub(b).wrapping_pow(2),
            Self::Sub => a.wrapping_sub(b),
        }
    }
}

impl Engine {
    /// Applies `function` to the numbers of two tensors, and then `clamp`.
    pub fn binary_on_integers(
        &self,
        (function, ty): (Binary, Integers),
        sides: [Stretched; 2],
        clamp @ [low, high]: [i64; 2],
        output: &mut [u8],
    ) {
        let clamped = move |a, b| function.integer(a, b).max(low).min(high);
        if ty == Integers::I64 {
            return self.pairs(sides, elements_mut(output), clamped);
        }
        let output = elements_mut(output);
        match (function, clamp) {
            (Binary::Add, [i64::MIN, i64::MAX]) => self.pairs(sides, output, i32::wrapping_add),
            (Binary::Mul, [i64::MIN, i64::MAX]) => self.pairs(sides, output, i32::wrapping_mul),
            _ => self.pairs(sides, output, move |a: i32, b| clamped(a.into(), b.into()) as i32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_power_is_within_one_unit_and_exact_where_it_can_be() {
        let mut rng = fastrand::Rng::with_seed(1);
        let ends = [0.0, 0.5, 1.0, 2.0, 3.0, 10.0, 1e-42, 1e30, f32::INFINITY, f32::NAN];
        let ends = [ends, ends.map(|end| -end)].concat();
        let exact = ends.iter().flat_map(|&a| ends.iter().map(move |&b| (a, b)));
        let random = (0..20_000).map(|at| match at % 2 {
            0 => (f32::from_bits(rng.u32(..)), 4.0 * rng.f32() - 2.0),
            _ => (2.0 * rng.f32(), 400.0 * rng.f32() - 200.0),
        });
        let (bases, exponents): (Vec<_>, Vec<_>) = exact.chain(random).unzip();
        for isa in Isa::available() {
            let mut found = vec![0.0; bases.len()];
            Binary::Pow.floats(isa, Purpose::Floats, [&bases, &exponents], &mut found);
            for (at, found) in found.into_iter().enumerate() {
                let (base, exponent) = (bases[at], exponents[at]);
                let expected = f64::from(base).powf(exponent.into()) as f32;
                let apart = found.to_bits().abs_diff(expected.to_bits());
                assert!(
                    apart <= u32::from(at >= ends.len().pow(2))
                        || (found.is_nan() && expected.is_nan()),
                    "{base} to the {exponent} on {isa:?}: {found}, not {expected}"
                );
            }
        }
    }
}
