//! The logistic function and tanh of the reference kernels, to the bit, in lanes of 16 bits. They are up
//! to a dozen steps from the true functions, so a more exact form would not agree with the reference.

use bytemuck::{bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};

use crate::isa::{Isa, with_simd};
use crate::simd::{Simd, unroll};

/// A function of a 16-bit number, whose result has no integer bits.
#[derive(Clone, Copy, Debug)]
pub(super) enum Curve {
    /// Of a number that has 3 integer bits.
    Logistic,
    /// Of a number that has up to 6.
    Tanh { integer_bits: u32 },
}

impl Curve {
    /// Replaces each number by its result.
    pub fn apply(self, isa: Isa, numbers: &mut [i32]) {
        with_simd!(isa, SIMD => self.apply_with(SIMD, numbers));
    }

    fn apply_with<S: Simd>(self, simd: S, numbers: &mut [i32]) {
        simd.enter(
            #[inline(always)]
            move || {
                let (whole, rest) =
                    numbers.split_at_mut(numbers.len() - numbers.len() % (2 * S::LANES));
                for numbers in whole.chunks_exact_mut(2 * S::LANES) {
                    self.apply_to_lanes(simd, numbers);
                }
                if !rest.is_empty() {
                    self.apply_to_lanes(simd, rest);
                }
            },
        );
    }

    /// At most as many numbers as there are lanes.
    #[inline(always)]
    fn apply_to_lanes<S: Simd>(self, simd: S, numbers: &mut [i32]) {
        let mut x = Shorts::splat(simd, 0);
        x.lanes_mut().iter_mut().zip(&*numbers).for_each(|(lane, &number)| *lane = number as i16);
        let results = self.of(x);
        numbers.iter_mut().zip(results.lanes()).for_each(|(number, &lane)| *number = lane.into());
    }

    #[inline(always)]
    fn of<S: Simd>(self, x: Shorts<S>) -> Shorts<S> {
        let negative = x.map(|x| x.min(x.wrapping_neg()).min(-1));
        let doubled = |x: i16| x.saturating_add(x);
        match self {
            Self::Logistic => {
                let upper = two_over_one_plus(exp_of_negative(negative, 3)).map(doubled);
                upper.zip(x, |upper, x| match x {
                    1.. => upper,
                    0 => 1 << 14,
                    _ => i16::MAX - upper,
                })
            }
            Self::Tanh { integer_bits } => {
                let inverse = two_over_one_plus(exp_of_negative(negative, integer_bits + 1));
                inverse.zip(x, |inverse, x| doubled(doubled(inverse - (1 << 13))) * x.signum())
            }
        }
    }
}

/// `exp(x)` without integer bits, for a negative `x` with 1 to 7.
#[inline(always)]
fn exp_of_negative<S: Simd>(x: Shorts<S>, integer_bits: u32) -> Shorts<S> {
    /// `exp(-1/4)`, `exp(-1/2)`, `exp(-1)` and so on.
    const FACTORS: [i16; 6] = [25520, 19875, 12055, 4435, 600, 11];
    const EXP_MINUS_EIGHTH: i16 = 28918;
    const THIRD: i16 = 10923;
    let quarter_bit = 13 - integer_bits;
    // `x` is whole quarters, and a rest from -1/4 to 0 that takes Taylor's series around -1/8.
    let quarters = x.map(|x| !(x >> quarter_bit));
    let offset = x.map(|x| ((x | (-1 << quarter_bit)) << integer_bits) + (1 << 12));
    let square = offset.times(offset);
    let higher = square.times(square).map(|fourth| (fourth + 2) >> 2).plus(square.times(offset));
    let series = offset.plus(higher.scaled(THIRD).plus(square).map(|twice| (twice + 1) >> 1));
    let mut result =
        series.scaled(EXP_MINUS_EIGHTH).map(|term| term.saturating_add(EXP_MINUS_EIGHTH));
    unroll!(bit < FACTORS.len() => {
        let change = result.scaled(FACTORS[bit]).zip(result, |new, old| new - old);
        result = result.plus(change.zip(quarters, |change, quarters| if quarters & (1 << bit) == 0 { 0 } else { change }));
    });
    result.zip(quarters, |result, quarters| if quarters >> FACTORS.len() > 0 { 0 } else { result })
}

/// `2 / (1 + x)` with two integer bits, for `x` from 0 to 1, by three iterations of Newton's method.
#[inline(always)]
fn two_over_one_plus<S: Simd>(x: Shorts<S>) -> Shorts<S> {
    /// 48/17 and -32/17: the line that is the best first guess.
    const GUESS: [i16; 2] = [23130, -15420];
    let mean = x.map(|x| (x >> 1) + (1 << 14));
    let mut inverse = mean.scaled(GUESS[1]).map(|term| term + GUESS[0]);
    for _ in 0..3 {
        let error = mean.times(inverse).map(|product| (1 << 13) - product);
        inverse = inverse.plus(inverse.times(error).map(|change| change << 2));
    }
    inverse
}

/// A vector of 16-bit numbers. The compiler finds the instructions for all but their products.
#[derive(Clone, Copy)]
struct Shorts<S: Simd>(S, S::V);

impl<S: Simd> Shorts<S> {
    #[inline(always)]
    fn splat(simd: S, number: i16) -> Self {
        Self(simd, simd.splat(0x0001_0001 * u32::from(number as u16)))
    }

    #[inline(always)]
    fn lanes(&self) -> &[i16] {
        cast_slice(bytes_of(&self.1))
    }

    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [i16] {
        cast_slice_mut(bytes_of_mut(&mut self.1))
    }

    #[inline(always)]
    fn zip(mut self, other: Self, function: impl Fn(i16, i16) -> i16) -> Self {
        for (lane, &other) in self.lanes_mut().iter_mut().zip(other.lanes()) {
            *lane = function(*lane, other);
        }
        self
    }

    #[inline(always)]
    fn map(self, function: impl Fn(i16) -> i16) -> Self {
        self.zip(self, |lane, _| function(lane))
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0, self.0.add_i16(self.1, other.1))
    }

    /// Their integer bits add up.
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(self.0, self.0.mul_q15(self.1, other.1))
    }

    #[inline(always)]
    fn scaled(self, factor: i16) -> Self {
        self.times(Self::splat(self.0, factor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::largest_error;

    /// The largest error over all inputs, after checking a hash of every path's results.
    fn worst_error(curve: Curve, integer_bits: u32, exact: fn(f64) -> f64, hash: u32) -> f64 {
        let (step, inputs) = (f64::from(1 << integer_bits) / 32768.0, -32768..=32767);
        let errors = Isa::available().map(|isa| {
            let mut numbers = Vec::from_iter(inputs.clone());
            // Pieces that leave a rest.
            numbers.chunks_mut(999).for_each(|piece| curve.apply(isa, piece));
            let found =
                numbers.iter().fold(0_u32, |sum, &y| sum.wrapping_mul(31).wrapping_add_signed(y));
            assert_eq!(found, hash, "{curve:?} on {isa:?}");
            largest_error(&numbers, inputs.clone().map(|x| 32768.0 * exact(f64::from(x) * step)))
        });
        errors.fold(0.0, f64::max)
    }

    /// The hashes are of the same arithmetic in 32 bits, one number at a time.
    #[test]
    fn every_path_keeps_every_bit_and_stays_near_the_true_functions() {
        assert!(worst_error(Curve::Logistic, 3, |x| 1.0 / (1.0 + (-x).exp()), 0x501fcb74) < 7.0);
        let hashes =
            [0x9e6f4c04, 0x7a6726ec, 0x824f96e8, 0xbe9ec41f, 0x2b01e85f, 0xd405c09f, 0x6a40c69f];
        for (integer_bits, hash) in (0..).zip(hashes) {
            let error = worst_error(Curve::Tanh { integer_bits }, integer_bits, f64::tanh, hash);
            assert!(error < 13.0, "{integer_bits} integer bits");
        }
    }
}
