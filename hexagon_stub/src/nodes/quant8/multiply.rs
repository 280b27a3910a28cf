//! Multiply to 8 bits, with a range that follows the data.

use hexbridge_graph::nodes::quant8::arithmetic::{self, Multiply as Spec, Pair};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Range, require};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{Linear, Product, mul_q15, round_shift};

use super::{exponent, initial_range, operands, round, round_i16, scalar_value, scale, widened};
use crate::simulation::{Io, Simulation};

pub(crate) struct Multiply {
    spec: Spec,
    /// What the output range has grown to.
    range: Option<Range>,
}

pub(super) fn product(pair: &Pair) -> Product {
    let [a_zero, b_zero] = pair.zeros();
    Product { a_zero, b_zero }
}

fn product_step(pair: &Pair) -> f32 {
    pair.steps().iter().product()
}

/// From a product, centred so that it fits 16 bits, to a code.
struct Scaling {
    centre: i32,
    gain: i16,
    offset: i32,
    shift: u32,
}

impl Scaling {
    fn new(pair: &Pair, output: Range) -> NodeResult<Self> {
        let centre = arithmetic::product_centre(pair.zeros());
        let per_unit = 255.0 / output.span();
        let ratio = per_unit * product_step(pair);
        require!(
            ratio < 1.0,
            I18,
            "the range has stayed at {output}, whose step is below a product's"
        );
        let shift = (-exponent(ratio)).min(7);
        let gain = round_i16(scale(ratio, shift + 15));
        let offset = mul_q15(centre, gain.into()) + round(scale(-output.min * per_unit, shift));
        require!(offset <= i16::MAX.into(), A10, "the range has grown to {output}");
        Ok(Self { centre, gain, offset, shift: shift as u32 })
    }

    fn unsaturated(&self, product: i32) -> i32 {
        round_shift(mul_q15(product - self.centre, self.gain.into()) + self.offset, self.shift)
    }
}

impl Multiply {
    /// Multiplying by one value only changes the range, and perhaps the order of the codes.
    fn by_scalar(&self, io: &mut Io, side: usize) -> Range {
        let (value, input) =
            (scalar_value(io, &self.spec.pair, side), self.spec.pair.ranges[1 - side]);
        let (min, max) = (input.min * value, input.max * value);
        let (map, range) = match value {
            0.0 => (Linear { gain: 0, ..Linear::IDENTITY }, Range::new(min, 0.5)),
            0.0.. => (Linear::IDENTITY, Range::new(min, max)),
            _ => (Linear::COMPLEMENT, Range::new(max, min)),
        };
        map.apply(Isa::detect(), io.input(1 - side), io.output(0));
        range
    }

    fn with_growing_range(&mut self, io: &mut Io, [low, high]: [i32; 2]) -> NodeResult<Range> {
        let pair @ Pair { ranges: [a, b], .. } = &self.spec.pair;
        let possible =
            Range::new((a.max * b.min).min(a.min * b.max), (a.max * b.max).max(a.min * b.min));
        let mut range =
            self.range.unwrap_or_else(|| initial_range(possible).zero_adjusted_keeping([false; 2]));
        let mut scaling = Scaling::new(pair, range)?;
        let exceeded = [scaling.unsaturated(low) < 0, scaling.unsaturated(high) > 255];
        if exceeded != [false; 2] {
            let results =
                Range::new(low as f32 * product_step(pair), high as f32 * product_step(pair));
            range = widened(range, results, exceeded).zero_adjusted_keeping([false; 2]);
            scaling = Scaling::new(pair, range)?;
        }
        let Scaling { centre, gain, offset, shift } = scaling;
        let last = Linear { gain: 1, bias: offset + (1 << shift >> 1), shift };
        operands(io, pair).multiply(product(pair), centre, gain, last, io.output(0));
        Ok(*self.range.insert(range))
    }

    fn with_own_range(&self, io: &mut Io, [low, high]: [i32; 2]) -> Range {
        let (pair, step) = (&self.spec.pair, product_step(&self.spec.pair));
        let high = if high == low { high + 4 } else { high };
        let mut range = Range::new(low as f32 * step, high as f32 * step).zero_adjusted();
        let (zero, ratio) = (range.zero(), (step / range.step()).min(16.0));
        if ratio == 16.0 {
            range = Range::from_step(step / 16.0, zero);
        }
        let shift = (14 - exponent(ratio)).min(23);
        let map = Linear::between(0, round(scale(ratio, shift)), shift as u32, zero);
        operands(io, pair).multiply_scaled(product(pair), map, io.output(0));
        range
    }
}

impl Simulation for Multiply {
    type Spec<'a> = Spec;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self { spec, range: None })
    }

    fn update(&mut self, spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<()> {
        self.spec = spec;
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let pair = self.spec.pair;
        let range = if let Some(side) = pair.scalar() {
            self.by_scalar(io, side)
        } else {
            let (low, high) = operands(io, &pair).product_extent(product(&pair));
            match (self.spec.is_d32, [low.min(0), high.max(0)]) {
                (true, extent) => self.with_growing_range(io, extent)?,
                (false, extent) => self.with_own_range(io, extent),
            }
        };
        io.set_range(1, range);
        Ok(())
    }
}
