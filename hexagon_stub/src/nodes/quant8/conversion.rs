//! Changes of range and of type.

use hexbridge_graph::nodes::quant8::arithmetic;
use hexbridge_graph::nodes::quant8::conversion::{self, QUANTIZE_REACH};
use hexbridge_graph::nodes::{Outcome, Site};
use hexbridge_graph::{Op, Range, refuse};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{Linear, Narrow, QuantizeFloats, dequantize, extent, widen};

use super::{exponent, round, round_i16, scale};
use crate::kernel::{Io, Kernel};

/// A node that maps codes along a straight line.
pub(super) struct Rescale(Linear);

impl Kernel for Rescale {
    fn new(site: &mut Site) -> Outcome<Self> {
        if site.op() == Op::QuantizedNeg_8 {
            return arithmetic::negate(site).map(|()| Self(Linear::COMPLEMENT));
        }
        let [input, output] = conversion::requantize(site)?;
        let ratio = input.span() / output.span();
        let ratio = if (ratio - 1.0).abs() < 1.0 / 16384.0 { 1.0 } else { ratio };
        let shift = 15 - exponent(ratio).max(0);
        let gain = round_i16(scale(ratio, shift)).into();
        Ok(Self(Linear::between(input.zero(), gain, shift as u32, output.zero())))
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        self.0.apply(Isa::detect(), io.input(0), io.output(0));
        Ok(())
    }
}

/// From 32 bits to 8.
pub(super) struct Narrowing {
    step: f32,
    output: Option<Range>,
}

/// The way from `count` values of a step to the codes of a range.
fn narrow(step: f32, output: Range, count: usize) -> Narrow {
    let per_unit = 255.0 / output.span();
    let (ratio, offset) = (step * per_unit, (-output.min).mul_add(per_unit, 0.5));
    let gain = round(scale(ratio, 31));
    if ratio >= 1.0 {
        Narrow::Float { gain: ratio, offset }
    } else if count >= 128 && gain >= 1024 {
        Narrow::Fixed { before: round(output.min / step), gain, shift: 0, after: 0 }
    } else {
        Narrow::Fixed { before: 0, gain, shift: 0, after: offset as i32 }
    }
}

impl Kernel for Narrowing {
    fn new(site: &mut Site) -> Outcome<Self> {
        let (step, output) = conversion::narrow(site)?;
        Ok(Self { step, output })
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let (isa, values) = (Isa::detect(), io.input(0));
        let output = self.output.unwrap_or_else(|| {
            let (low, high) = extent(isa, values);
            let [min, max] = [low.min(0), high.max(0)].map(|value| self.step * value as f32);
            Range::new(min, max).for_requantizing().0
        });
        narrow(self.step, output, values.len()).apply(isa, values, io.output(0));
        io.set_range(1, output);
        Ok(())
    }
}

pub(super) struct Quantize(Range);

impl Kernel for Quantize {
    fn new(site: &mut Site) -> Outcome<Self> {
        conversion::quantize(site).map(Self)
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let (range, values) = (self.0, io.input::<f32>(0));
        let slack = QUANTIZE_REACH * range.span();
        let reach = range.min - slack..=range.max + slack;
        if let Some(value) = values.iter().find(|value| !reach.contains(value)) {
            refuse!(C2, "the value {value} is too far from {range}");
        }
        QuantizeFloats::new(range.min, range.max).apply(Isa::detect(), values, io.output(0));
        Ok(())
    }
}

pub(super) struct Dequantize(Range);

impl Kernel for Dequantize {
    fn new(site: &mut Site) -> Outcome<Self> {
        conversion::dequantize(site).map(Self)
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let step = self.0.span().max(1e-18) / 255.0;
        dequantize(Isa::detect(), io.input(0), round(-self.0.min / step) as u8, step, io.output(0));
        Ok(())
    }
}

pub(super) struct Widen;

impl Kernel for Widen {
    fn new(site: &mut Site) -> Outcome<Self> {
        conversion::widen(site).map(|()| Self)
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        widen(Isa::detect(), io.input(0), io.output(0));
        Ok(())
    }
}
