//! The runtime's three softmax algorithms along depth. Results have a step of 1/255.

use super::fixed::{mul_q15, round_shift, saturate_i16, saturate_u8};
use crate::isa::Isa;

/// The entry of a table of four that the top two bits of a 16-bit `x` select.
fn quarter(table: [u16; 4], x: u16) -> u16 {
    table[usize::from(x >> 14)]
}

/// One term of Horner's scheme in 16 bits: `value * x + term / 2`, for a fraction `x`.
fn horner(value: i32, x: u16, term: i32) -> i32 {
    saturate_i16(((i64::from(value) * i64::from(x) + (i64::from(term) << 15)) >> 16) as i32)
}

/// `2^-(fraction / 2^16)`, with 15 bits of fraction.
fn negative_power_of_two(fraction: u16) -> i32 {
    let x = !fraction;
    let square = quarter([0x10cc, 0x13ff, 0x17c7, 0x1c3e], x);
    let linear = horner(square.into(), x, quarter([0x587c, 0x5538, 0x4d91, 0x4014], x).into());
    horner(linear, x, quarter([0x8001, 0x806c, 0x825b, 0x8773], x).into())
}

/// `2^29 / divisor`, for a divisor in `2^14..2^15`.
fn reciprocal(divisor: i32) -> i32 {
    let x = (divisor << 2) as u16;
    let square = quarter([0x2e12, 0x199b, 0x0f69, 0x09e2], x);
    let linear = horner(square.into(), x, -i32::from(quarter([0x7d56, 0x6ab6, 0x5751, 0x472e], x)));
    let half = horner(linear, x, quarter([0x8001, 0x7de8, 0x794e, 0x736c], x).into());
    let guess = saturate_i16(2 * half);
    let excess = saturate_i16(2 * (mul_q15(divisor, guess) - (1 << 14)));
    saturate_i16(guess - mul_q15(excess, guess))
}

#[inline(always)]
fn highest(row: &[u8]) -> u8 {
    row.iter().fold(0, |highest, &x| highest.max(x))
}

/// The usual softmax, in base 2. Its tables go by the distance from a row's highest code.
#[derive(Clone, Debug)]
pub struct Softmax {
    depth: usize,
    /// The bits that the terms of the sum give up, so that it cannot overflow.
    headroom: u32,
    terms: [i32; 256],
    short_terms: [i32; 256],
}

impl Softmax {
    /// The longest row.
    pub const MAX_DEPTH: usize = 1 << 16;

    /// Prepares for rows of `depth` codes, where a step is `gain / 2^(shift + 8)` powers of two.
    pub fn new(depth: usize, gain: i32, shift: u32) -> Self {
        let headroom = depth.next_power_of_two().ilog2().clamp(2, 16);
        let terms: [i32; 256] = std::array::from_fn(|distance| {
            let exponent = (distance as i32 * 256 * gain) >> shift;
            negative_power_of_two(exponent as u16) << (16 - headroom)
                >> (exponent >> 16).clamp(0, 31)
        });
        let short_terms = terms.map(|term| saturate_i16(round_shift(term, 16 - headroom)));
        Self { depth, headroom, terms, short_terms }
    }

    /// Writes the softmax of every row.
    pub fn apply(&self, isa: Isa, input: &[u8], out: &mut [u8]) {
        isa.vectorize(
            #[inline(always)]
            || {
                for (row, out) in
                    input.chunks_exact(self.depth).zip(out.chunks_exact_mut(self.depth))
                {
                    self.row(row, out);
                }
            },
        );
    }

    #[inline(always)]
    fn row(&self, row: &[u8], out: &mut [u8]) {
        let top = highest(row);
        let sum: i32 = row.iter().map(|&x| self.terms[usize::from(top - x)]).sum();
        let spare_bits = sum.leading_zeros() - 1;
        let gain = mul_q15(reciprocal(sum << spare_bits >> 16), 255 << 7);
        let shift = (self.headroom + 3).saturating_sub(spare_bits) + 12;
        for (y, &x) in out.iter_mut().zip(row) {
            let scaled = (self.short_terms[usize::from(top - x)] * gain) >> shift;
            *y = saturate_u8((scaled + 32) >> 6);
        }
    }
}

/// The softmax of long rows, in base e.
#[derive(Clone, Debug)]
pub struct DeepSoftmax {
    /// By distance from the highest code, with 32 bits of fraction.
    terms: [u32; 256],
    /// The same, where 1 is `255 * 128`.
    short_terms: [i32; 256],
}

impl DeepSoftmax {
    /// Codes further than this below the highest give 0.
    const REACH: usize = 191;

    /// Prepares for codes whose step, times beta, is `step`.
    pub fn new(step: f32) -> Self {
        let mut softmax = Self { terms: [0; 256], short_terms: [0; 256] };
        let (one_step, two_steps) = (step.exp_m1(), (step * 2.0).exp_m1());
        for far in (3..256).step_by(4) {
            let first = (-step * far as f32).exp();
            let second = first.mul_add(one_step, first);
            let [third, fourth] = [first, second].map(|y| y.mul_add(two_steps, y));
            for (distance, y) in (far - 3..=far).rev().zip([first, second, third, fourth]) {
                softmax.terms[distance] = y.mul_add(2f32.powi(32), 0.5) as u32;
                softmax.short_terms[distance] = (y * (255.0 * 128.0) + 0.5) as i32;
            }
        }
        (softmax.terms[0], softmax.short_terms[0]) = (u32::MAX, 255 * 128);
        softmax.short_terms[Self::REACH + 1..].fill(0);
        softmax
    }

    /// Writes the softmax of every row of `depth` codes.
    pub fn apply(&self, input: &[u8], depth: usize, out: &mut [u8]) {
        for (row, out) in input.chunks_exact(depth).zip(out.chunks_exact_mut(depth)) {
            let top = highest(row);
            let sum: u64 = row.iter().map(|&x| u64::from(self.terms[usize::from(top - x)])).sum();
            let sum = (sum >> 16) as u32;
            let spare_bits = sum.leading_zeros();
            let inverse = reciprocal((sum << spare_bits >> 17) as i32);
            let gain = saturate_i16(round_shift(inverse << spare_bits, 15));
            let results =
                self.short_terms.map(|term| saturate_u8(round_shift(mul_q15(term, gain), 7)));
            for (y, &x) in out.iter_mut().zip(row) {
                *y = results[usize::from(top - x)];
            }
        }
    }
}

/// `e^x` for a negative `x`, to about 14 bits.
fn rough_exp(x: f32) -> f32 {
    let position = (x * (16384.0 / std::f64::consts::LN_2) as f32 - 0.5) as i32;
    let fraction = (position & 0x3fff) as f32 / 16384.0;
    let mantissa = [0.237_936_59, 0.690_515_9, 1.0]
        .into_iter()
        .fold(0.071_547_56, |value, term| fraction.mul_add(value, term));
    2f32.powi(position >> 14) * mantissa
}

/// Writes the softmax of rows of two codes whose step, times beta, is `step`.
pub fn softmax_of_pairs(input: &[u8], step: f32, out: &mut [u8]) {
    let higher: [u8; 256] = std::array::from_fn(|distance| {
        (255.0 / (1.0 + rough_exp(-step * distance as f32)) + 0.5) as u8
    });
    for (&[a, b], out) in input.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
        let first = higher[usize::from(a.abs_diff(b))] ^ if a < b { 255 } else { 0 };
        *out = [first, !first];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{codes, largest_error};

    fn assert_near(input: &[u8], depth: usize, step: f32, got: &[u8]) {
        for (row, got) in input.chunks(depth).zip(got.chunks(depth)) {
            let term = |&x: &u8| (-step * f32::from(highest(row) - x)).exp();
            let sum: f32 = row.iter().map(term).sum();
            let error = largest_error(got, row.iter().map(|x| 255.0 * term(x) / sum));
            assert!(error < 1.0, "{error} steps off at depth {depth}");
        }
    }

    #[test]
    fn all_three_ways_are_within_a_step() {
        let mut rng = fastrand::Rng::with_seed(4);
        // A sixteenth of a power of two.
        let step = std::f32::consts::LN_2 / 16.0;
        for depth in [1, 2, 3, 10, 100, 1500] {
            let input = codes(&mut rng, depth * 20);
            let mut out = vec![0; input.len()];
            for isa in Isa::available() {
                Softmax::new(depth, 1 << 14, 10).apply(isa, &input, &mut out);
                assert_near(&input, depth, step, &out);
            }
            DeepSoftmax::new(step).apply(&input, depth, &mut out);
            assert_near(&input, depth, step, &out);
            softmax_of_pairs(&input, step, &mut out);
            assert_near(&input, 2, step, &out);
        }
    }
}
