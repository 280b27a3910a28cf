//! Division by a norm: along a whole axis, or over a window of channels.

use super::Along;
use super::fixed::{mul_q15, mul_q31, mul_wide_q15, quadratic, saturate_u8};

/// The reciprocal root of a sum that has been shifted up to bit 30, by four Newton iterations.
fn reciprocal_root(sum: i32, odd_shift: bool) -> i32 {
    const THREE_QUARTERS: i32 = 3 << 29;
    const ROOT_OF_AN_EIGHTH: i32 = 759_250_124;
    let mut x = 8_375_186;
    for _ in 0..4 {
        let cube = mul_q31(x, mul_q31(x, x));
        x = (mul_q31(THREE_QUARTERS, x) << 1).wrapping_sub(mul_q31(sum >> 1, cube) << 16);
    }
    if odd_shift { mul_q31(ROOT_OF_AN_EIGHTH, x) << 1 } else { x }
}

/// Maps the codes along an axis, less `zero`, by the function that `prepare` makes of their squares.
fn map_columns<F: Fn(i32) -> u8>(
    input: &[u8],
    along: Along,
    zero: u8,
    out: &mut [u8],
    prepare: impl Fn(&mut dyn Iterator<Item = i32>) -> F,
) {
    let size = along.length * along.stride;
    for (block, out) in input.chunks_exact(size).zip(out.chunks_exact_mut(size)) {
        for column in 0..along.stride {
            let values = block[column..]
                .iter()
                .step_by(along.stride)
                .map(|&x| i32::from(x) - i32::from(zero));
            let scale = prepare(&mut values.clone().map(|x| x * x));
            for (y, x) in out[column..].iter_mut().step_by(along.stride).zip(values) {
                *y = scale(x);
            }
        }
    }
}

/// Divides codes by their Euclidean norm along an axis. Results have a step of 1/128 and zero 128.
pub fn l2_normalize(input: &[u8], along: Along, zero: u8, out: &mut [u8]) {
    map_columns(input, along, zero, out, |squares| {
        let sum = squares.fold(0, i32::saturating_add);
        let spare_bits = sum.leading_zeros() - 1;
        let gain = reciprocal_root(sum << spare_bits, spare_bits % 2 == 0) >> 16;
        move |x| saturate_u8(((x * gain) >> (15 - spare_bits / 2)) + 128)
    });
}

/// Like [`l2_normalize`], but the codes of the results run from -1 to 1.
pub fn l2_normalize_in_floats(input: &[u8], along: Along, zero: u8, out: &mut [u8]) {
    map_columns(input, along, zero, out, |squares| {
        let norm = squares.fold(0.0, |sum, square| sum + square as f32).sqrt().max(1.0);
        move |x| ((x as f32 / norm + 1.0) * 127.5).round() as u8
    });
}

/// The constant, linear and square terms of 16 pieces of `log2(x)` from 1 to 2.
#[rustfmt::skip]
const LOGARITHM: [[i16; 16]; 3] = [
    [0, 2866, 5568, 8124, 10549, 12856, 15055, 17156, 19168, 21098, 22952, 24736, 26455, 28114, 29717, 31267],
    [23622, 22233, 20999, 19895, 18901, 18002, 17184, 16438, 15753, 15123, 14542, 14004, 13504, 13038, 12604, 12198],
    [-5561, -4942, -4422, -3980, -3601, -3274, -2989, -2740, -2521, -2327, -2155, -2001, -1863, -1739, -1626, -1525],
];

/// The same of `2^-x` from 0 to 1.
#[rustfmt::skip]
const POWER: [[i16; 16]; 3] = [
    [32767, 31379, 30048, 28774, 27554, 26386, 25268, 24196, 23170, 22188, 21247, 20347, 19484, 18658, 17867, 17109],
    [-22709, -21746, -20824, -19941, -19096, -18286, -17511, -16769, -16058, -15377, -14725, -14101, -13503, -12930, -12382, -11857],
    [7703, 7377, 7064, 6765, 6478, 6203, 5940, 5688, 5447, 5216, 4995, 4783, 4580, 4386, 4200, 4022],
];

/// Local response normalization across channels: `x * 2^-offset * (bias + sum of squares)^-beta`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lrn {
    /// The channels on each side that count.
    pub radius: usize,
    /// In squared input steps.
    pub bias: u32,
    /// With 15 bits of fraction.
    pub offset: i32,
    /// Negated, with 15 bits of fraction.
    pub negative_beta: i32,
    /// The input's zero code.
    pub in_zero: i32,
    /// The output's zero code.
    pub out_zero: u8,
}

impl Lrn {
    /// Normalizes every row of `depth` codes.
    pub fn apply(self, input: &[u8], depth: usize, out: &mut [u8]) {
        let centred = |&code: &u8| i32::from(code) - self.in_zero;
        for (row, out) in input.chunks_exact(depth).zip(out.chunks_exact_mut(depth)) {
            for (channel, y) in out.iter_mut().enumerate() {
                let window =
                    &row[channel.saturating_sub(self.radius)..depth.min(channel + self.radius + 1)];
                let sum = window
                    .iter()
                    .map(centred)
                    .fold(self.bias, |sum, x| sum.wrapping_add(x.wrapping_mul(x) as u32));
                *y = self.scale(centred(&row[channel]), sum.max(1));
            }
        }
    }

    fn scale(self, x: i32, sum: u32) -> u8 {
        let piece =
            |table: &[[i16; 16]; 3], x: i32| table.each_ref().map(|c| c[x as usize >> 11 & 15]);
        let mantissa = (sum << sum.leading_zeros() >> 16) as i32;
        let fraction = quadratic(piece(&LOGARITHM, mantissa), (mantissa & 0x7ff) * 2);
        let logarithm = (sum.ilog2() << 15) as i32 | fraction & 0xffff;
        let exponent = self.offset.wrapping_sub(mul_wide_q15(logarithm, self.negative_beta));
        let power = quadratic(piece(&POWER, exponent), exponent & 0x7ff);
        let eighths = x.wrapping_mul(power) >> ((exponent >> 15) + 12).clamp(0, 31);
        saturate_u8(mul_q15((eighths as i16).into(), 4096) + i32::from(self.out_zero))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{codes, largest_error};

    #[test]
    fn columns_get_unit_length() {
        let mut rng = fastrand::Rng::with_seed(5);
        for length in [1, 2, 9, 300] {
            let (input, mut out) = (codes(&mut rng, length * 3), vec![0; length * 3]);
            l2_normalize(&input, Along { length, stride: 3 }, 100, &mut out);
            let value = |index: usize| f32::from(input[index]) - 100.0;
            let exact = (0..out.len()).map(|index| {
                let squares: f32 = (0..length).map(|row| value(row * 3 + index % 3).powi(2)).sum();
                128.0 + 128.0 * value(index) / squares.sqrt()
            });
            let error = largest_error(&out, exact);
            assert!(error < 2.5, "{error} steps off");
        }
    }

    #[test]
    fn a_window_of_channels_divides_each_code() {
        let (input, mut out) = (codes(&mut fastrand::Rng::with_seed(6), 40), [0; 40]);
        let lrn = Lrn {
            radius: 2,
            bias: 900,
            offset: -7 << 15,
            negative_beta: -1 << 14,
            in_zero: 128,
            out_zero: 128,
        };
        lrn.apply(&input, 40, &mut out);
        let value = |index: usize| f32::from(input[index]) - 128.0;
        let exact = (0..out.len()).map(|index| {
            let squares: f32 =
                (index.saturating_sub(2)..40.min(index + 3)).map(|i| value(i).powi(2)).sum();
            128.0 + 128.0 * value(index) / (900.0 + squares).sqrt()
        });
        let error = largest_error(&out, exact);
        assert!(error < 1.0, "{error} steps off");
    }
}
