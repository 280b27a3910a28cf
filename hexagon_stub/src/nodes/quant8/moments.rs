//! `Moments_8to32`: means as codes, and variances in squared steps.

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::quant8::statistics::Moments;
use hexbridge_kernels::quant8::mul_q31;

use crate::simulation::{Io, Stateless};

/// Sums of the squares of more elements than this are shifted down, part by part.
const BLOCK: usize = 1 << 15;

/// The sum of the squares of `rows`, shifted down, where the node works across results.
fn squares_across<'a>(rows: impl Iterator<Item = &'a [u8]>, lanes: usize, shift: u32) -> i32 {
    let blocks = rows.flat_map(|row| row.chunks(BLOCK * lanes));
    let sums =
        blocks.map(|block| block.iter().step_by(lanes).map(|&x| i32::from(x).pow(2)).sum::<i32>());
    sums.fold(0, |total, sum| total.wrapping_add(sum >> shift))
}

/// The same where it works along the elements of one result, 32 words at a time and from the middle code.
fn squares_along<'a>(
    rows: impl Iterator<Item = &'a [u8]>,
    sum: i32,
    count: i32,
    shift: u32,
) -> i32 {
    let mut words = [0_u32; 32];
    for (at, &code) in rows.flat_map(|row| row.iter().enumerate()) {
        let word = &mut words[at / 4 % 32];
        *word = word.wrapping_add(u32::from(code.abs_diff(128)).pow(2));
    }
    let centred =
        words.iter().fold(0_i32, |total, word| total.wrapping_add_unsigned(word >> shift));
    centred.wrapping_add((sum - 64 * count) << (8 - shift))
}

impl Stateless for Moments {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let (codes, [lanes, inner, middle, outer, _]) = (io.input::<u8>(0), self.runs);
        let count = inner * outer;
        let shift = count.next_power_of_two().ilog2().saturating_sub(BLOCK.ilog2());
        let reciprocal = ((1 << 31) / count as u32).min(i32::MAX as u32) as i32;
        for result in 0..codes.len() / count {
            let (lane, kept) = (result % lanes, result / lanes);
            let rows = (0..outer).map(|part| {
                let first =
                    ((kept / middle * outer + part) * middle + kept % middle) * inner * lanes;
                &codes[first + lane..first + inner * lanes]
            });
            let sum =
                rows.clone().flat_map(|row| row.iter().step_by(lanes)).map(|&x| i32::from(x)).sum();
            let squares = match lanes {
                1 => squares_along(rows, sum, count as i32, shift),
                _ => squares_across(rows, lanes, shift),
            };
            let mean = mul_q31(sum, reciprocal);
            let deviations =
                squares.wrapping_sub(((2 * sum - count as i32 * mean) >> shift).wrapping_mul(mean));
            io.output::<u8>(0)[result] = mean as u8;
            io.output::<i32>(1)[result] = mul_q31(deviations, reciprocal << shift);
        }
        Ok(())
    }
}
