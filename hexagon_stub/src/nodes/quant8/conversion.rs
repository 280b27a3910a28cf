//! Changes of range and of type.

use hexbridge_graph::nodes::quant8::conversion::{
    self, QUANTIZE_SPAN_LIMIT, extent_with_zero, quantized_range,
};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Range, refuse};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{Linear, Narrow, QuantizeFloats, dequantize, extent, widen};

use super::{exponent, round, round_i16, scale};
use crate::simulation::{Io, Simulation};

pub(crate) struct Requantize(Linear);

impl Simulation for Requantize {
    type Spec<'a> = conversion::Requantize;

    fn new(
        conversion::Requantize { input, output }: Self::Spec<'_>,
        _: &NodeContext,
    ) -> NodeResult<Self> {
        let ratio = input.span() / output.span();
        let ratio = if (ratio - 1.0).abs() < 1.0 / 16384.0 { 1.0 } else { ratio };
        let shift = 15 - exponent(ratio).max(0);
        let gain = round_i16(scale(ratio, shift)).into();
        Ok(Self(Linear::between(input.zero(), gain, shift as u32, output.zero())))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        self.0.apply(Isa::detect(), io.input(0), io.output(0));
        Ok(())
    }
}

/// From 32 bits to 8.
pub(crate) struct Narrowing {
    step: f32,
    output: Option<Range>,
}

/// How the runtime converts `count` values of this step to the codes of `output`.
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

impl Simulation for Narrowing {
    type Spec<'a> = conversion::Narrow;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self { step: spec.input_step, output: spec.output })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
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

pub(crate) struct Quantize(Range);

impl Simulation for Quantize {
    type Spec<'a> = Range;

    fn new(output: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(output))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (range, values) = (self.0, io.input::<f32>(0));
        let slack = QUANTIZE_SPAN_LIMIT * range.span();
        let allowed = range.min - slack..=range.max + slack;
        if let Some(value) = values.iter().find(|value| !allowed.contains(value)) {
            refuse!(C2, "the value {value} is too far from {range}");
        }
        QuantizeFloats::new(range.min, range.max).apply(Isa::detect(), values, io.output(0));
        Ok(())
    }
}

pub(crate) struct AutoQuantize;

/// Quantizes floats to the range that they span, and gives that range.
pub(crate) fn auto_quantize(values: &[f32], codes: &mut [u8]) -> NodeResult<Range> {
    let range = quantized_range(extent_with_zero(values.iter().copied())?);
    QuantizeFloats::new(range.min, range.max).apply(Isa::detect(), values, codes);
    Ok(range)
}

impl Simulation for AutoQuantize {
    type Spec<'a> = ();

    fn new((): Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self)
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        auto_quantize(io.input(0), io.output(0)).map(|range| io.set_range(1, range))
    }
}

pub(crate) struct Dequantize(Range);

pub(crate) fn dequantize_from(range: Range, codes: &[u8], values: &mut [f32]) {
    let step = range.span().max(1e-18) / 255.0;
    dequantize(Isa::detect(), codes, round(-range.min / step).clamp(0, 255) as u8, step, values);
}

impl Simulation for Dequantize {
    type Spec<'a> = Range;

    fn new(input: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(input))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        dequantize_from(self.0, io.input(0), io.output(0));
        Ok(())
    }
}

pub(crate) struct CastToInt32;

impl Simulation for CastToInt32 {
    type Spec<'a> = ();

    fn new((): Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self)
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        widen(Isa::detect(), io.input(0), io.output(0));
        Ok(())
    }
}
