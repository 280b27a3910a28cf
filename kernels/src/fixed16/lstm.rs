//! The two halves of an LSTM cell. Both take the logistic function as `(1 + tanh(x / 2)) / 2`.

use super::tanh::{CUBIC, QUADRATIC, Tanh};
use super::{exponent, fixed, fraction_product, saturate, shift_rounding};

/// Rows that hold the sums of several gates side by side.
#[derive(Clone, Copy, Debug)]
pub struct Gates<'a> {
    /// All rows.
    pub codes: &'a [i16],
    /// The length of a row.
    pub depth: usize,
    /// The length of a gate.
    pub cells: usize,
    /// The bound of the codes.
    pub bound: f32,
}

impl Gates<'_> {
    /// The gate that starts at `offset`, row after row.
    fn gate(&self, offset: usize) -> impl Iterator<Item = i16> {
        self.codes
            .chunks_exact(self.depth)
            .flat_map(move |row| &row[offset..offset + self.cells])
            .copied()
    }
}

/// `tanh(A) * logistic(B) + logistic(C) * cell` with the cell's bound, where A, B and C start at `offsets`.
pub fn lstm_cell(
    gates: Gates<'_>,
    offsets: [usize; 3],
    cell: &[i16],
    cell_bound: f32,
    output: &mut [i16],
) {
    let whole = Tanh::new(&CUBIC, gates.bound, 14);
    let half = whole.of_half();
    let shift = (15 - exponent(1.0 / cell_bound * 1.000_030_5)).clamp(1, 14) as u32;
    let gain = fixed(1.0 / cell_bound, shift);
    let [a, b, c] = offsets.map(|offset| gates.gate(offset));
    for ((result, &cell), ((a, b), c)) in output.iter_mut().zip(cell).zip(a.zip(b).zip(c)) {
        let candidate = whole.at(a);
        let terms = [
            (cell, 1 << shift),
            (fraction_product(cell, half.at(c)), 1 << shift),
            (candidate, gain),
            (fraction_product(candidate, half.at(b)), gain),
        ];
        let sum = terms
            .into_iter()
            .fold(0_i32, |sum, (code, gain)| sum.saturating_add(i32::from(code) * gain as i32));
        *result = saturate(shift_rounding(sum.into(), shift + 1));
    }
}

/// `128 + 128 * logistic(A) * tanh(cell)`, where A starts at `offset`.
pub fn lstm_output(
    gates: Gates<'_>,
    offset: usize,
    cell: &[i16],
    cell_bound: f32,
    output: &mut [u8],
) {
    let half = Tanh::new(&QUADRATIC, gates.bound, 14).of_half();
    let squash = Tanh::new(&QUADRATIC, cell_bound, 14);
    for ((result, &cell), gate) in output.iter_mut().zip(cell).zip(gates.gate(offset)) {
        let state = squash.at(cell);
        let product =
            shift_rounding(i64::from(state) + i64::from(fraction_product(half.at(gate), state)), 1);
        *result = ((saturate(product + 128) >> 8) + 128) as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_halves_follow_exact_arithmetic() {
        let mut rng = fastrand::Rng::with_seed(2);
        let codes: Vec<i16> = (0..4 * 64).map(|_| rng.i16(..)).collect();
        let cell: Vec<i16> = (0..64).map(|_| rng.i16(-4096..4096)).collect();
        let gates = Gates { codes: &codes, depth: 128, cells: 32, bound: 8.0 };
        let (mut next, mut output) = ([0; 64], [0; 64]);
        lstm_cell(gates, [32, 0, 64], &cell, 16.0, &mut next);
        lstm_output(gates, 96, &next, 16.0, &mut output);
        for i in 0..64 {
            let gate = |offset: usize| f64::from(codes[i / 32 * 128 + offset + i % 32]) / 4096.0;
            let logistic = |offset| 1.0 / (1.0 + (-gate(offset)).exp());
            let state = gate(32).tanh() * logistic(0) + logistic(64) * f64::from(cell[i]) / 2048.0;
            assert!((f64::from(next[i]) - state * 2048.0).abs() < 2.0);
            assert!(
                (f64::from(output[i]) - 128.0 - 128.0 * logistic(96) * state.tanh()).abs() <= 1.0
            );
        }
    }
}
