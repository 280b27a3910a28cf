//! Add and subtract to 8 bits, with a range that is given or that grows with the data.

use hexbridge_graph::nodes::quant8::arithmetic::Add as Spec;
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Range, require};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{Linear, Sum, saturate_i16};

use super::{exponent, initial_range, operands, round, round_i16, scalar_value, scale, widened};
use crate::simulation::{Io, Simulation};

pub(crate) struct Add {
    spec: Spec,
    /// The output range. If it adapts, there is none before the first execution.
    range: Option<Range>,
}

/// The two stages of the sum: weighted codes less their low 8 bits, then an offset and a shift.
struct Scaling {
    weighted: Sum,
    /// What `weighted` gives for two zeros.
    zero: i32,
    /// The value of one unit of `weighted`.
    unit: f32,
    both_stages: Sum,
}

impl Scaling {
    fn new(spec: &Spec, output: Range, is_fixed: bool) -> NodeResult<Self> {
        spec.check_scaling(output)?;
        let per_unit = 255.0 / output.span();
        let [a, b] = spec.pair.steps().map(|step| per_unit * step);
        let (gain, b) = if spec.subtracts { (a.max(b), -b) } else { (a + b, b) };
        let shift = (6 - exponent(gain * (16384.0 / 16380.0))).min(7);
        require!(shift >= if is_fixed { -6 } else { 0 }, A3, "the gain to {output} is {gain}");
        let [a_gain, b_gain] = [a, b].map(|gain| round_i16(scale(gain, shift + 8)));
        // With a given range, the second stage always has a bit to round.
        let last_shift = if is_fixed { shift.max(1) } else { shift };
        let weighted = Sum { a_gain, b_gain, bias: 0, shift: (8 + shift - last_shift) as u32 };
        let [a_zero, b_zero] = spec.pair.zeros().map(i32::from);
        let zero = (a_zero * i32::from(a_gain) + b_zero * i32::from(b_gain)) >> weighted.shift;
        let offset = round(scale(-output.min * per_unit, last_shift)) - zero;
        let offset = if last_shift == shift { saturate_i16(offset) } else { offset };
        let bias = (offset + (1 << last_shift >> 1)) << weighted.shift;
        let both_stages = Sum { bias, shift: (8 + shift) as u32, ..weighted };
        Ok(Self { weighted, zero, unit: 1.0 / scale(per_unit, shift), both_stages })
    }
}

impl Add {
    /// Every result that the input ranges allow.
    fn possible_range(&self) -> Range {
        let [a, b] = self.spec.pair.ranges;
        let b = if self.spec.subtracts { Range::new(-b.max, -b.min) } else { b };
        Range::new(a.min + b.min, (a.max + b.max).max(a.min + b.min + 0.001))
    }

    /// Restores the ends that are given, and then puts zero on a code.
    fn with_given_ends(&self, range: Range) -> Range {
        let (given, fixed) = (self.spec.given, self.spec.fixed_ends());
        let min = if fixed[0] { given.min } else { range.min };
        Range::new(min, if fixed[1] { given.max } else { range.max }).zero_adjusted_keeping(fixed)
    }

    /// The adaptive range before the data is seen.
    fn starting_range(&self) -> Range {
        let (possible, given) = (self.possible_range(), self.spec.given);
        let Some(range) = self.range else {
            let guess = initial_range(possible);
            return self.with_given_ends(match self.spec.fixed_ends() {
                [true, _] => Range::new(given.min, (given.min + guess.span()).max(0.0)),
                [_, true] => Range::new((given.max - guess.span()).min(0.0), given.max),
                _ => guess,
            });
        };
        // It is kept at no less than a 32nd of the possible range.
        let lacking = possible.span() - 32.0 * range.span();
        if lacking <= 0.0 {
            return range;
        }
        let share = lacking / (32.0 * (possible.span() - range.span()));
        let min = range.min + ((possible.min - range.min) * share).min(0.0);
        self.with_given_ends(Range::new(
            min,
            range.max + ((possible.max - range.max) * share).max(0.0),
        ))
    }

    fn adapt(&self, io: &Io) -> NodeResult<Range> {
        let range = self.starting_range();
        let Scaling { weighted, zero, unit, .. } = Scaling::new(&self.spec, range, false)?;
        let (low, high) = operands(io, &self.spec.pair).sum_extent(weighted);
        let [low, high] = [low.min(zero), high.max(zero)].map(|sum| (sum - zero) as f32 * unit);
        let fixed = self.spec.fixed_ends();
        Ok(match [!fixed[0] && low < range.min, !fixed[1] && high > range.max] {
            [false, false] => range,
            exceeded => self.with_given_ends(widened(range, Range::new(low, high), exceeded)),
        })
    }

    /// Adding one value moves the range. The codes are rescaled only if zero would leave it.
    fn add_scalar(&self, io: &mut Io, side: usize) {
        let (pair, subtracts) = (&self.spec.pair, self.spec.subtracts);
        let input = pair.ranges[1 - side];
        let value = scalar_value(io, pair, side) * if subtracts { -1.0 } else { 1.0 };
        let zero = f32::from(input.zero()) - value / input.step();
        let (mut gain, mut offset) = (1 << 15, 0);
        let mut range = if (-0.25..=255.25).contains(&zero) {
            let min = -round(zero) as f32 * input.step();
            Range::new(min, min + input.span())
        } else if value > 0.0 {
            let range = Range::new(0.0, input.max + value);
            gain = round_i16(32768.0 * input.span() / range.span()).into();
            offset = 128 * 255 - ((255 * gain) >> 8);
            range
        } else {
            let range = Range::new(input.min + value, 0.0);
            gain = round(32768.0 * input.span() / range.span());
            range
        };
        if subtracts && side == 0 {
            (gain, offset, range) = (-gain, 128 * 255 - offset, Range::new(-range.max, -range.min));
        }
        let map = Linear { gain: saturate_i16(gain), bias: (offset + 64) << 8, shift: 15 };
        map.apply(Isa::detect(), io.input(1 - side), io.output(0));
        io.set_range(1, range);
    }
}

impl Simulation for Add {
    type Spec<'a> = Spec;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self { spec, range: None })
    }

    fn update(&mut self, spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<()> {
        self.spec = spec;
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let spec = &self.spec;
        if let Some(side) =
            spec.pair.scalar().filter(|_| spec.is_d32 && spec.fixed_ends() == [false; 2])
        {
            self.add_scalar(io, side);
            return Ok(());
        }
        let fixed = spec.fixed_range();
        let range = fixed.map_or_else(|| self.adapt(io), Ok)?;
        let scaling = Scaling::new(spec, range, fixed.is_some())?;
        operands(io, &spec.pair).add(scaling.both_stages, io.output(0));
        io.set_range(1, range);
        self.range = Some(range);
        Ok(())
    }
}
