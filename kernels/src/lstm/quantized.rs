//! The two quantized cells. A gate's sum has 16 bits, 3 of them integer bits; its value has none.

use bytemuck::cast_slice_mut;

use super::curves::Curve;
use super::fixed_point::{Multiplier, ONE, multiply, saturate, shift_right};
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
        let [of_input, of_output] = self.rescale;
        for ((sum, &recurrent), &bias) in sums.iter_mut().zip(recurrent).zip(&self.bias) {
            let first = saturate(of_input.apply(sum.saturating_add(bias & early_bias)));
            *sum = add(first, of_output.apply(recurrent));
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

const TANH_OF_SUM: Curve = Curve::Tanh { integer_bits: 3 };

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
                Curve::Logistic.apply(isa, &mut gates[..of(output - 1).start]);
                TANH_OF_SUM.apply(isa, &mut gates[of(output - 1)]);
                let (input, forget, candidates) = early_gates(gates, len);
                let (is_coupled, bits) = (input.is_none(), self.integer_bits);
                let gated = input.unwrap_or(forget).iter().zip(forget).zip(candidates);
                for (cell, ((&input, forget), candidate)) in cells.iter_mut().zip(gated) {
                    let input = if is_coupled { ONE - input } else { input };
                    let kept = shift_right(forget * i32::from(*cell), 15);
                    let new = shift_right(input * candidate, 15 + bits);
                    *cell = (kept + new).max(low).min(high) as i16;
                }
                let gate = &mut gates[of(output)];
                self.gates[output].complete(gate, &recurrent[of(output)], cells);
                Curve::Logistic.apply(isa, gate);
                let states = &mut recurrent[..len];
                states.iter_mut().zip(&*cells).for_each(|(state, &cell)| *state = cell.into());
                Curve::Tanh { integer_bits: bits }.apply(isa, states);
                let (to_hidden, zero_point) = (self.to_hidden, self.hidden_zero_point);
                for ((hidden, &gate), &state) in hidden.iter_mut().zip(&*gate).zip(&*states) {
                    let code = saturate(to_hidden.apply(gate * state)) + zero_point;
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
                let (gates, later) = sums.split_at_mut(2 * len);
                let (candidates, output) = later.split_at_mut(len);
                Curve::Logistic.apply(isa, gates);
                TANH_OF_SUM.apply(isa, candidates);
                Curve::Logistic.apply(isa, output);
                let ((input, forget), states) = (gates.split_at(len), &mut recurrent[..len]);
                for (at, (cell, doubled)) in cells.iter_mut().zip(&mut *states).enumerate() {
                    let new = shift_right(multiply(input[at], candidates[at]), 4);
                    let state = saturate(new + multiply(forget[at], (*cell).into()));
                    (*cell, *doubled) = (state as i16, saturate(2 * state));
                }
                TANH_OF_SUM.apply(isa, states);
                for ((hidden, &gate), &state) in hidden.iter_mut().zip(&*output).zip(&*states) {
                    *hidden = (shift_right(multiply(gate, state), 8).min(127) + 128) as u8;
                }
            },
        );
    }
}
