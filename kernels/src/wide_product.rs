//! Sums of products whose input or result has 16-bit codes.
//!
//! A 16-bit code is 256 times its high byte plus its low byte. So two 8-bit convolutions, one of
//! each byte, give the exact sums on the tuned kernels.

use bytemuck::cast_slice_mut;

use crate::Codes;
use crate::cpu_float::Engine;

/// The fewest steps of a loop that are worth handing to another thread.
const LEAST_WORK: usize = 16 * 1024;

/// How to read the high and the low bytes of codes with this zero point.
pub fn byte_codes(zero_point: i16) -> [Codes; 2] {
    let [high, low] = zero_point.to_be_bytes();
    [Codes::signed(high as i8), Codes::unsigned(low)]
}

/// Writes the high and the low byte of each code.
pub fn split_bytes(codes: &[i16], [high, low]: [&mut [u8]; 2]) {
    for ((code, high), low) in codes.iter().zip(high).zip(low) {
        [*high, *low] = code.to_be_bytes();
    }
}

/// Turns sums into the nearest codes. Ties go away from the zero point.
#[derive(Clone, Debug)]
pub struct WideRescale {
    /// For each channel, in steps of its sums.
    pub bias: Vec<f64>,
    /// For each channel, the output steps that one step of its sums makes.
    pub scales: Vec<f64>,
    /// The output's code of the value 0.
    pub zero_point: i32,
    /// The lowest and the highest output code.
    pub clamp: [i32; 2],
    /// The bytes of an output code: 1 or 2.
    pub size: usize,
}

impl WideRescale {
    /// Stores the sums of 8-bit codes, or those of the `low` and the `high` bytes of 16-bit ones.
    pub fn store_sums(
        &self,
        engine: &Engine,
        low: &[i32],
        high: Option<&[i32]>,
        output: &mut [u8],
    ) {
        let channels = self.scales.len();
        self.for_each_row(
            engine,
            1,
            output,
            #[inline(always)]
            |row, codes| {
                let low = low[row * channels..][..channels].iter().map(|&sum| f64::from(sum));
                match high {
                    None => self.store_row(low, codes),
                    Some(high) => {
                        let pairs = low.zip(&high[row * channels..][..channels]);
                        self.store_row(
                            pairs.map(|(low, &high)| low + 256.0 * f64::from(high)),
                            codes,
                        );
                    }
                }
            },
        );
    }

    /// Stores the product of a matrix and weights `[channels, depth]`, each with its zero point.
    pub fn store_products(
        &self,
        engine: &Engine,
        (input, input_zero): (&[i16], i32),
        (weights, weight_zero): (&[i16], i32),
        output: &mut [u8],
    ) {
        let depth = weights.len() / self.scales.len();
        let steps = |code: i16, zero: i32| i64::from(i32::from(code) - zero);
        self.for_each_row(
            engine,
            depth,
            output,
            #[inline(always)]
            |row, codes| {
                let sums = weights.chunks_exact(depth).map(|weights| {
                    let pairs = input[row * depth..][..depth].iter().zip(weights);
                    pairs.map(|(&x, &w)| steps(x, input_zero) * steps(w, weight_zero)).sum::<i64>()
                        as f64
                });
                self.store_row(sums, codes);
            },
        );
    }

    /// Calls `fill(index, its bytes)` for each row of channels. One code takes `work` steps.
    #[inline(always)]
    fn for_each_row(
        &self,
        engine: &Engine,
        work: usize,
        output: &mut [u8],
        fill: impl Fn(usize, &mut [u8]) + Sync,
    ) {
        let row_len = self.scales.len() * self.size;
        engine.pool.split(
            output,
            row_len,
            LEAST_WORK.div_ceil(work) * self.size,
            &|offset, part| {
                engine.isa.vectorize(
                    #[inline(always)]
                    || {
                        for (row, codes) in (offset / row_len..).zip(part.chunks_exact_mut(row_len))
                        {
                            fill(row, codes);
                        }
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn store_row(&self, sums: impl Iterator<Item = f64>, row: &mut [u8]) {
        let (zero, [least, most]) = (f64::from(self.zero_point), self.clamp.map(f64::from));
        let codes = sums.zip(&self.bias).zip(&self.scales).map(|((sum, bias), scale)| {
            (((sum + bias) * scale).round() + zero).max(least).min(most) as i32
        });
        if self.size == 1 {
            row.iter_mut().zip(codes).for_each(|(stored, code)| *stored = code as u8);
        } else {
            cast_slice_mut::<u8, i16>(row)
                .iter_mut()
                .zip(codes)
                .for_each(|(stored, code)| *stored = code as i16);
        }
    }
}
