//! Sums and products with 16-bit results.

use super::{exponent, fixed, saturate, shift_rounding};
use crate::broadcast::Operands;
use crate::isa::Isa;
use crate::quant8::saturate_i16;

/// `a * gains[0] + b * gains[1]`, where a gain is an input step over the output step, negated to subtract.
pub fn add(operands: Operands<'_, i16>, gains: [f32; 2], output: &mut [i16]) {
    let shift = 15 - exponent(1.000_04 * gains[0].abs().max(gains[1].abs())).clamp(0, 15) as u32;
    let [gain_a, gain_b] = gains.map(|gain| fixed(gain, shift).clamp(-0x7FFF, 0x7FFF));
    // Two products of 16 bits and the rounding fit in 32.
    let ([gain_a, gain_b], half) =
        ([gain_a, gain_b].map(|gain| i32::from(gain as i16)), 1 << shift >> 1);
    Isa::detect().vectorize(
        #[inline(always)]
        move || {
            operands.map(output, move |a, b| {
                saturate_i16((gain_a * i32::from(a) + gain_b * i32::from(b) + half) >> shift) as i16
            });
        },
    );
}

/// `a * b * gain`, where the gain, below 1, is the product of the input steps over the output step.
pub fn multiply(operands: Operands<'_, i16>, gain: f32, output: &mut [i16]) {
    let gain = fixed(gain, 31);
    // A factor that is constant along a row is folded into the gain first, which rounds once more.
    let folded = |x: i16, factor: i16| {
        saturate(shift_rounding(shift_rounding(gain * i64::from(factor), 16) * i64::from(x), 15))
    };
    match operands.innermost_scalar() {
        None => operands
            .map(output, |a, b| saturate(shift_rounding(gain * i64::from(a) * i64::from(b), 31))),
        Some(0) => operands.map(output, |a, b| folded(b, a)),
        Some(_) => operands.map(output, folded),
    }
}

/// A fully connected layer from 8-bit codes to 16-bit ones.
#[derive(Clone, Copy, Debug)]
pub struct Dense<'a> {
    /// A matrix with one column per bias.
    pub weights: &'a [u8],
    /// The codes of zero, in the input and in the weights.
    pub zeros: [u8; 2],
    /// Added to the sums.
    pub bias: &'a [i32],
    /// The bias step over the step of the products; below 512.
    pub bias_gain: f32,
    /// The step of the products over the output step; at most 1.
    pub gain: f32,
}

impl Dense<'_> {
    /// Runs the layer on each row of `input`.
    pub fn apply(&self, input: &[u8], output: &mut [i16]) {
        const STRIP: usize = 256;
        let columns = self.bias.len();
        let (gain, bias_gain) =
            (fixed(self.gain, 31).min(i32::MAX.into()), fixed(self.bias_gain, 22));
        for (row, results) in
            input.chunks_exact(self.weights.len() / columns).zip(output.chunks_exact_mut(columns))
        {
            for (strip, results) in results.chunks_mut(STRIP).enumerate() {
                let sums = &mut [0; STRIP][..results.len()];
                for (sum, &bias) in sums.iter_mut().zip(&self.bias[strip * STRIP..]) {
                    *sum = shift_rounding(i64::from(bias) * bias_gain, 22) as i32;
                }
                self.accumulate(row, strip * STRIP, sums);
                for (result, &mut sum) in results.iter_mut().zip(sums) {
                    *result = saturate(shift_rounding(i64::from(sum) * gain, 31));
                }
            }
        }
    }

    fn accumulate(&self, row: &[u8], first_column: usize, sums: &mut [i32]) {
        /// The sums that stay in registers.
        const TILE: usize = 64;
        let (tiles, rest) = sums.as_chunks_mut::<TILE>();
        Isa::detect().vectorize(
            #[inline(always)]
            || {
                for (index, tile) in tiles.iter_mut().enumerate() {
                    let mut sums = *tile;
                    self.add_products(row, first_column + index * TILE, &mut sums);
                    *tile = sums;
                }
                self.add_products(row, first_column + tiles.len() * TILE, rest);
            },
        );
    }

    #[inline(always)]
    fn add_products(&self, row: &[u8], first_column: usize, sums: &mut [i32]) {
        let ([input_zero, weight_zero], len) = (self.zeros.map(i16::from), sums.len());
        let mut total = 0_i32;
        for (&code, weights) in row.iter().zip(self.weights.chunks_exact(self.bias.len())) {
            let x = i32::from(i16::from(code) - input_zero);
            for (sum, &weight) in sums.iter_mut().zip(&weights[first_column..][..len]) {
                *sum = sum.wrapping_add(x * i32::from(weight));
            }
            total = total.wrapping_add(x);
        }
        let of_zero = total.wrapping_mul(weight_zero.into());
        sums.iter_mut().for_each(|sum| *sum = sum.wrapping_sub(of_zero));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair<'a>(a: &'a [i16], b: &'a [i16]) -> Operands<'a, i16> {
        Operands::new([a, b], [a, b].map(|codes| [1, 1, 1, codes.len()]))
    }

    #[test]
    fn sums_round_ties_up_and_saturate() {
        let mut output = [0; 3];
        add(pair(&[3, -3, -32768], &[0, 0, 30000]), [0.5, -1.0], &mut output);
        assert_eq!(output, [2, -1, -32768]);
    }

    #[test]
    fn a_broadcast_factor_rounds_once_more() {
        let (mut whole, mut broadcast) = ([0; 2], [0; 2]);
        multiply(pair(&[32767, 100], &[1, 1]), 1.5 / 32768.0, &mut whole);
        multiply(pair(&[32767, 100], &[1]), 1.5 / 32768.0, &mut broadcast);
        assert_eq!((whole, broadcast), ([1, 0], [2, 0]));
    }

    #[test]
    fn a_dense_layer_removes_both_zeros_and_scales_its_bias() {
        let layer = Dense {
            weights: &[11, 8, 13, 10],
            zeros: [100, 10],
            bias: &[4, -400],
            bias_gain: 0.5,
            gain: 0.25,
        };
        let mut output = [0; 2];
        layer.apply(&[110, 120], &mut output);
        assert_eq!(output, [18, -55]);
    }
}
