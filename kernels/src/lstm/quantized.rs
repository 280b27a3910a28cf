//! The two quantized cells. A gate's sum has 16 bits, 3 of them integer bits; its value has none.

use bytemuck::cast_slice_mut;

use super::fixed_point::{Multiplier, ONE, logistic, multiply, saturate, shift_right, tanh};
use super::{Cell, early_gates};
use crate::isa::Isa;

/// A weight for every cell, and what turns its products into steps of the result.
#[derive(Clone, Debug)]
pub struct Scaled {
    /// The weights' codes.
    pub weights: Vec<i16>,
    /// For a peephole: cell scale times weight scale over the scale of the gate's sum.
    /// For layer norm: the weights' scale.
    pub factor: f32,
}

/// One gate of a [`Cell8`].
#[derive(Clone, Debug)]
pub struct Gate8 {
    /// From steps of each of the two products to steps of the sum.
    pub rescale: [Multiplier; 2],
    /// In steps of the input's product or, with layer norm, in 1/1024 steps of its weights.
    pub bias: Vec<i32>,
    /// The weights of the cell state.
    pub peephole: Option<Scaled>,
    /// The weights of the normalized sum.
    pub layer_norm: Option<Scaled>,
}

impl Gate8 {
    /// Turns `sums`, which start as the input's product, into the gate's 16-bit sums.
    #[inline(always)]
    fn complete(&self, sums: &mut [i32], recurrent: &[i32], cells: &[i16]) {
        let add = |sum: i32, term: i32| saturate(sum + term.clamp(-65536, 65536));
        let early_bias = if self.layer_norm.is_some() { 0 } else { -1 };
        for ((sum, &recurrent), &bias) in sums.iter_mut().zip(recurrent).zip(&self.bias) {
            let first = saturate(self.rescale[0].apply(sum.saturating_add(bias & early_bias)));
            *sum = add(first, self.rescale[1].apply(recurrent));
        }
        if let Some(Scaled { weights, factor }) = &self.peephole {
            let rescale = Multiplier::new(*factor);
            for ((sum, &weight), &cell) in sums.iter_mut().zip(weights).zip(cells) {
                *sum = add(*sum, rescale.apply(i32::from(weight) * i32::from(cell)));
            }
        }
        if let Some(layer_norm) = &self.layer_norm {
            self.normalize(sums, layer_norm);
        }
    }

    /// Layer norm, with 10 bits of fraction for the mean and for the normalized values.
    fn normalize(&self, sums: &mut [i32], Scaled { weights, factor }: &Scaled) {
        let count = sums.len() as i64;
        let mean = sums.iter().map(|&sum| i64::from(sum)).sum::<i64>() * 1024 / count;
        let squares: i64 = sums.iter().map(|&sum| i64::from(sum * sum)).sum();
        let variance = match (squares * ((1 << 20) / count) - mean * mean) >> 20 {
            ..1 => (10_000.0 * factor) as i32,
            variance => variance as i32,
        };
        let (spread, rescale) =
            (Multiplier::inverse_root(variance), Multiplier::new(*factor).doubled(12));
        for ((sum, &weight), &bias) in sums.iter_mut().zip(weights).zip(&self.bias) {
            let normalized = i64::from(spread.apply(*sum * 1024 - mean as i32));
            let weighted = normalized * i64::from(weight) + i64::from(bias);
            let rounded = (weighted + 512 * weighted.signum()) / 1024;
            *sum = saturate(rescale.apply(rounded.clamp(i32::MIN.into(), i32::MAX.into()) as i32));
        }
    }
}

/// The cell of NNAPI's `QUANTIZED_LSTM` and of TFLite's int8 LSTM: int8 data, int16 cell state.
#[derive(Clone, Debug)]
pub struct Cell8 {
    /// Input (if there is one), forget, cell and output.
    pub gates: Vec<Gate8>,
    /// The integer bits of the cell state, up to 6.
    pub integer_bits: u32,
    /// The lowest and the highest code of the cell state.
    pub clip: [i32; 2],
    /// From steps of 2^-30 to steps of the hidden value.
    pub to_hidden: Multiplier,
    /// The hidden value's code for 0.
    pub hidden_zero_point: i32,
}

#[inline(always)]
fn apply(values: &mut [i32], function: impl Fn(i32) -> i32) {
    for value in values {
        *value = function(*value);
    }
}

#[inline(always)]
fn tanh_of_sum(sum: i32) -> i32 {
    tanh(sum, 3)
}

impl Cell for Cell8 {
    fn advance(&self, isa: Isa, products: [&mut [u8]; 2], cells: &mut [u8], hidden: &mut [u8]) {
        let [gates, recurrent] = products.map(cast_slice_mut::<u8, i32>);
        let cells: &mut [i16] = cast_slice_mut(cells);
        let (len, output, [low, high]) = (cells.len(), self.gates.len() - 1, self.clip);
        let of = |gate: usize| gate * len..(gate + 1) * len;
        isa.vectorize(
            #[inline(always)]
            || {
                for (gate, weights) in self.gates[..output].iter().enumerate() {
                    weights.complete(&mut gates[of(gate)], &recurrent[of(gate)], cells);
                }
                apply(&mut gates[..of(output - 1).start], logistic);
                apply(&mut gates[of(output - 1)], tanh_of_sum);
                let (input, forget, candidates) = early_gates(gates, len);
                for (at, cell) in cells.iter_mut().enumerate() {
                    let input = input.map_or(ONE - forget[at], |input| input[at]);
                    let kept = shift_right(forget[at] * i32::from(*cell), 15);
                    let new = shift_right(input * candidates[at], 15 + self.integer_bits);
                    *cell = (kept + new).max(low).min(high) as i16;
                }
                let gate = &mut gates[of(output)];
                self.gates[output].complete(gate, &recurrent[of(output)], cells);
                for ((hidden, &sum), &cell) in hidden.iter_mut().zip(&*gate).zip(&*cells) {
                    let product = logistic(sum) * tanh(cell.into(), self.integer_bits);
                    let code = saturate(self.to_hidden.apply(product)) + self.hidden_zero_point;
                    *hidden = code.clamp(-128, 127) as u8;
                }
            },
        );
    }
}

/// The cell of NNAPI's `QUANTIZED_16BIT_LSTM`: uint8 data, and a cell state with 4 integer bits.
#[derive(Clone, Debug)]
pub struct Cell16 {
    /// From steps of the products to steps of the sums.
    pub rescale: Multiplier,
    /// Of all four gates, in steps of the products.
    pub bias: Vec<i32>,
}

impl Cell for Cell16 {
    fn advance(&self, isa: Isa, products: [&mut [u8]; 2], cells: &mut [u8], hidden: &mut [u8]) {
        let [sums, recurrent] = products.map(cast_slice_mut::<u8, i32>);
        let cells: &mut [i16] = cast_slice_mut(cells);
        let len = cells.len();
        isa.vectorize(
            #[inline(always)]
            || {
                for ((sum, &other), &bias) in sums.iter_mut().zip(&*recurrent).zip(&self.bias) {
                    *sum =
                        saturate(self.rescale.apply(sum.wrapping_add(other).saturating_add(bias)));
                }
                let [input, forget, candidates, output] =
                    [0, 1, 2, 3].map(|gate| &sums[gate * len..][..len]);
                for (at, (cell, hidden)) in cells.iter_mut().zip(hidden).enumerate() {
                    let new = multiply(logistic(input[at]), tanh_of_sum(candidates[at]));
                    let kept = multiply(logistic(forget[at]), (*cell).into());
                    let state = saturate(shift_right(new, 4) + kept);
                    let value = multiply(logistic(output[at]), tanh_of_sum(saturate(2 * state)));
                    *cell = state as i16;
                    *hidden = (shift_right(value, 8).min(127) + 128) as u8;
                }
            },
        );
    }
}
