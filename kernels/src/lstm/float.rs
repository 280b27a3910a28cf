//! The float cell.

use bytemuck::cast_slice_mut;

use super::{Cell, early_gates};
use crate::cpu_float::{FloatFunction, Purpose, Unary};
use crate::isa::Isa;

/// The vectors of one gate, each with an element for every cell.
#[derive(Clone, Debug)]
pub struct FloatGate {
    /// What is added last.
    pub bias: Vec<f32>,
    /// The weights of the cell state.
    pub peephole: Option<Vec<f32>>,
    /// The weights of the normalized sum.
    pub layer_norm: Option<Vec<f32>>,
}

/// A cell on floats.
pub struct FloatCell {
    /// Input (if there is one), forget, cell and output.
    pub gates: Vec<FloatGate>,
    /// Of the cell gate and of the cell state.
    pub activation: FloatFunction,
    /// The bound on the size of the cell state: above zero, and maybe infinite.
    pub clip: f32,
}

#[inline(always)]
fn update(values: &mut [f32], others: &[f32], function: impl Fn(f32, f32) -> f32) {
    values.iter_mut().zip(others).for_each(|(value, &other)| *value = function(*value, other));
}

impl FloatGate {
    /// Completes `sums`, which start as one of the two products.
    #[inline(always)]
    fn complete(&self, sums: &mut [f32], other_product: &[f32], cells: &[f32]) {
        update(sums, other_product, |a, b| a + b);
        for ((sum, weight), cell) in
            sums.iter_mut().zip(self.peephole.as_deref().unwrap_or_default()).zip(cells)
        {
            *sum += weight * cell;
        }
        if let Some(weights) = &self.layer_norm {
            let count = sums.len() as f32;
            let mean = sums.iter().sum::<f32>() / count;
            let variance = sums.iter().map(|sum| (sum - mean) * (sum - mean)).sum::<f32>() / count;
            let factor = 1.0 / (variance + 1e-8).sqrt();
            update(sums, weights, |sum, weight| (sum - mean) * factor * weight);
        }
        update(sums, &self.bias, |sum, bias| sum + bias);
    }
}

impl Cell for FloatCell {
    fn advance(&self, isa: Isa, products: [&mut [u8]; 2], cells: &mut [u8], hidden: &mut [u8]) {
        let [sums, gates] = products.map(cast_slice_mut::<u8, f32>);
        let [cells, hidden] = [cells, hidden].map(cast_slice_mut::<u8, f32>);
        let Self { gates: weights, activation, clip } = self;
        let (len, output) = (cells.len(), weights.len() - 1);
        let of = |gate: usize| gate * len..(gate + 1) * len;
        isa.vectorize(
            #[inline(always)]
            || {
                for (gate, weights) in weights[..output].iter().enumerate() {
                    weights.complete(&mut sums[of(gate)], &gates[of(gate)], cells);
                }
                let candidates = of(output - 1);
                Unary::Logistic.apply(isa, Purpose::Floats, &sums[..candidates.start], gates);
                activation(&sums[candidates.clone()], &mut gates[candidates]);
                let (input, forget, candidates) = early_gates(gates, len);
                let (is_coupled, clip) = (input.is_none(), *clip);
                let gated = input.unwrap_or(forget).iter().zip(forget).zip(candidates);
                for (cell, ((&input, forget), candidate)) in cells.iter_mut().zip(gated) {
                    let input = if is_coupled { 1.0 - input } else { input };
                    *cell = (forget * *cell + input * candidate).clamp(-clip, clip);
                }
                weights[output].complete(&mut sums[of(output)], &gates[of(output)], cells);
                Unary::Logistic.apply(isa, Purpose::Floats, &sums[of(output)], gates);
                activation(cells, hidden);
                update(hidden, gates, |value, gate| value * gate);
            },
        );
    }
}
