//! `QuantizedBatchNorm_8x8p32to8`: a 16-bit gain and a 32-bit offset per channel.

use hexbridge_graph::nodes::conv::batch_norm::{self, FRACTION_BITS};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::try_reuse;

use super::{exponent, out_of_memory};
use crate::simulation::{Io, Simulation};

#[derive(Default)]
pub(crate) struct BatchNorm {
    /// The gain and the offset of each channel.
    channels: Vec<[i32; 2]>,
    shift: u32,
}

/// A factor as a 15-bit fraction and the power of two that multiplies it.
fn split(factor: f32, least_power: i32) -> (i32, i32) {
    // The factor just above 1 keeps the fraction from rounding up to 1.
    let power = exponent(factor * 1.000_018_3).max(least_power);
    (((factor * 2f32.powi(15 - power) + 0.5) as i16).into(), power)
}

fn times_fraction(value: i32, fraction: i32) -> i32 {
    ((i64::from(value) * i64::from(fraction) + (1 << 14)) >> 15) as i32
}

impl Simulation for BatchNorm {
    type Spec<'a> = batch_norm::BatchNorm<'a>;

    fn new(spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let mut simulation = Self::default();
        simulation.update(spec, ctx).map(|()| simulation)
    }

    fn update(&mut self, node: Self::Spec<'_>, _: &NodeContext) -> NodeResult<()> {
        let unit = node.input.step * node.coding.step / (1 << FRACTION_BITS) as f32;
        let (per_bias, bias_power) = split(node.bias_step / unit, -31);
        let (per_unit, power) = split(255.0 / node.output.span() * unit, -22);
        let origin = (-node.output.min / unit + 0.5) as i32;
        let operands = node.weights.iter().cycle().zip(node.bias.iter().cycle()).take(node.depth);
        self.shift = power.unsigned_abs();
        try_reuse(&mut self.channels, node.depth).map_err(out_of_memory)?;
        self.channels.extend(operands.map(|(&weight, bias)| {
            let weight = (i32::from(weight) - i32::from(node.coding.zero)) << FRACTION_BITS;
            let bias = match (times_fraction(bias, per_bias), -bias_power) {
                (bias, right @ 0..) => bias.wrapping_add(1 << right >> 1) >> right,
                (bias, left) => bias << -left,
            };
            let offset = bias - weight * i32::from(node.input.zero) + origin;
            [times_fraction(weight, per_unit), times_fraction(offset, per_unit)]
        }));
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        // The runtime narrows to 16 bits in between, and rounds in the second shift only.
        let second = self.shift.saturating_sub(15).max(1);
        let first = self.shift - second;
        let rows = io.input::<u8>(0).chunks_exact(self.channels.len());
        for (input, output) in rows.zip(io.output::<u8>(0).chunks_exact_mut(self.channels.len())) {
            for ((&code, out), [gain, offset]) in input.iter().zip(output).zip(&self.channels) {
                let narrow = ((offset + i32::from(code) * gain) >> first).clamp(-32768, 32767);
                *out = ((narrow + (1 << (second - 1))) >> second).clamp(0, 255) as u8;
            }
        }
        Ok(())
    }
}
