//! The batch normalizations: a 16-bit gain and a 32-bit offset per channel.

use hexbridge_graph::nodes::conv::batch_norm::{self, FRACTION_BITS, Limits};
use hexbridge_graph::nodes::parameters::Bias;
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Range, require};
use hexbridge_kernels::quant8::{round_shift, scale_channels};
use hexbridge_kernels::{Isa, try_reuse};

use super::adaptive::{MOST_TRIES, with_given_ends};
use super::{exponent, out_of_memory};
use crate::simulation::{Io, Simulation};

#[derive(Default)]
pub(crate) struct BatchNorm {
    /// Each channel's weight, and its sum for the code 0. Both have `FRACTION_BITS`.
    terms: Vec<[i32; 2]>,
    /// The same, scaled to the output range.
    channels: Vec<[i32; 2]>,
    /// What the value zero is scaled to.
    zero: i32,
    input_zero: u8,
    shift: u32,
    limits: Limits,
    asked: Range,
    output: Range,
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

fn times_power_of_two(value: i32, power: i32) -> i32 {
    if power > 0 { value << power } else { round_shift(value, power.unsigned_abs()) }
}

/// Where an adaptive range starts: a fifth of what the ranges of the operands allow.
fn first_guess(node: &batch_norm::BatchNorm, ctx: &NodeContext) -> NodeResult<Range> {
    let (input, weights) = (ctx.range(2)?, ctx.range(4)?);
    let bias = match node.bias.width {
        Bias::Codes => ctx.range(7)?,
        Bias::Wide => {
            let ends = [node.bias.iter().min(), node.bias.iter().max()];
            let [min, max] = ends.map(|end| end.unwrap_or_default() as f32 * node.bias.step);
            Range::new(min, max)
        }
    };
    let lowest = (input.max * weights.min).min(input.min * weights.max) + bias.min;
    let highest = (input.max * weights.max).max(input.min * weights.min) + bias.max;
    let min = if node.output.min.is_finite() { node.output.min } else { 0.2 * lowest.min(0.0) };
    Ok(with_given_ends(Range::new(min, (0.2 * highest).max(min + 1e-4)), node.output))
}

impl BatchNorm {
    fn unit(&self) -> f32 {
        self.limits.product_step / (1 << FRACTION_BITS) as f32
    }

    fn scale_to(&mut self, output: Range) -> NodeResult<()> {
        self.limits.check(output)?;
        let (per_unit, power) = split(255.0 / output.span() * self.unit(), -22);
        let origin = (-output.min / self.unit() + 0.5) as i32;
        (self.output, self.shift) = (output, power.unsigned_abs());
        self.zero = times_fraction(origin, per_unit);
        try_reuse(&mut self.channels, self.terms.len()).map_err(out_of_memory)?;
        self.channels.extend(self.terms.iter().map(|&[weight, offset]| {
            [weight, offset + origin].map(|term| times_fraction(term, per_unit))
        }));
        Ok(())
    }

    /// A range with room to spare, if the results leave the present one at an end that adapts.
    fn widened(&self, codes: &[u8]) -> Option<Range> {
        let fixed = self.asked.finite_ends();
        if fixed == [true; 2] {
            return None;
        }
        // Each channel counts as holding the input's zero too.
        let zeros = std::iter::repeat_n(&self.input_zero, self.channels.len());
        let results = codes.iter().chain(zeros).zip(self.channels.iter().cycle());
        let results = results.map(|(&code, [gain, offset])| offset + i32::from(code) * gain);
        // The channels that fill the last slice give zero.
        let results = results.chain((!self.channels.len().is_multiple_of(32)).then_some(self.zero));
        let (low, high) =
            results.fold((i32::MAX, i32::MIN), |(low, high), x| (low.min(x), high.max(x)));
        let (step, mut range) = (1 << self.shift, self.output);
        let zero = -range.min * (255.0 / range.span()) * step as f32;
        let [min, max] = [low, high].map(|x| (x as f32 - zero) * (range.step() / step as f32));
        let spare = 0.25 * (max - min);
        let exceeded = [!fixed[0] && low < -step / 2, !fixed[1] && high > 255 * step + step / 2];
        if exceeded[0] {
            range.min = min.min(0.0) - spare;
        }
        if exceeded[1] {
            range.max = max.max(0.0) + spare;
        }
        exceeded.contains(&true).then(|| with_given_ends(range, self.asked))
    }
}

impl Simulation for BatchNorm {
    type Spec<'a> = batch_norm::BatchNorm<'a>;

    fn new(node: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let is_fixed = node.output.finite_ends() == [true; 2];
        let output = if is_fixed { node.output } else { first_guess(&node, ctx)? };
        let mut simulation = Self { asked: node.output, output, ..Self::default() };
        simulation.update(node, ctx).map(|()| simulation)
    }

    fn update(&mut self, node: Self::Spec<'_>, _: &NodeContext) -> NodeResult<()> {
        (self.limits, self.input_zero) = (node.limits, node.input.zero);
        let ratio = node.bias.step / self.unit();
        let in_units = |bias| match node.bias.width {
            Bias::Codes => {
                let (fraction, power) = split(ratio, -16);
                times_power_of_two(bias * fraction, power - 15)
            }
            Bias::Wide => {
                let (fraction, power) = split(ratio, -31);
                times_power_of_two(times_fraction(bias, fraction), power)
            }
        };
        let operands = node.weights.iter().cycle().zip(node.bias.iter().cycle()).take(node.depth);
        try_reuse(&mut self.terms, node.depth).map_err(out_of_memory)?;
        self.terms.extend(operands.map(|(&weight, bias)| {
            let weight = (i32::from(weight) - i32::from(node.coding.zero)) << FRACTION_BITS;
            [weight, in_units(bias) - weight * i32::from(node.input.zero)]
        }));
        self.scale_to(self.output)
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let mut tries = 1;
        while let Some(range) = self.widened(io.input(0)) {
            require!(tries < MOST_TRIES, R29, "the results still leave {}", self.output);
            self.scale_to(range)?;
            tries += 1;
        }
        // The runtime narrows to 16 bits in between, and rounds in the second shift only.
        let second = self.shift.saturating_sub(15).max(1);
        scale_channels(
            Isa::detect(),
            io.input(0),
            &self.channels,
            [self.shift - second, second],
            io.output(0),
        );
        io.set_range(1, self.output);
        Ok(())
    }
}
