//! Activation functions.

use std::f64::consts::LN_2;

use hexbridge_graph::nodes::parameters::Curve;
use hexbridge_graph::nodes::quant8::activation;
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::quant8::{self as kernels, DeepSoftmax, round_shift, saturate_i16};
use hexbridge_kernels::{Isa, look_up, try_reuse};

use super::{code_of, exponent, round, round_i16, scale};
use crate::nodes::out_of_memory;
use crate::simulation::{Io, Simulation};

pub(crate) struct Clamp([u8; 2]);

impl Simulation for Clamp {
    type Spec<'a> = activation::Clamp;

    fn new(
        activation::Clamp { range, min, max }: Self::Spec<'_>,
        _: &NodeContext,
    ) -> NodeResult<Self> {
        Ok(Self([code_of(min, range), max.map_or(255, |max| code_of(max, range))]))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        kernels::clamp(Isa::detect(), io.input(0), self.0[0], self.0[1], io.output(0));
        Ok(())
    }
}

/// The result for each code.
pub(crate) struct SCurve([u8; 256]);

impl Simulation for SCurve {
    type Spec<'a> = activation::SCurve;

    fn new(
        activation::SCurve { curve, input }: Self::Spec<'_>,
        _: &NodeContext,
    ) -> NodeResult<Self> {
        // The curve is a table of segments. `position` is where an input of 1 falls on it.
        let (curve, position) = match curve {
            Curve::Sigmoid => (kernels::SCurve::Sigmoid, 5120.0),
            Curve::Tanh => (kernels::SCurve::Tanh, 10240.0),
        };
        let gain = input.step() * position;
        let shift = 15 - exponent(gain).clamp(0, 15);
        Ok(Self(curve.table(input.zero(), round_i16(scale(gain, shift)).into(), shift as u32)))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        look_up(Isa::detect(), &self.0, io.input(0), io.output(0));
        Ok(())
    }
}

pub(crate) enum Softmax {
    OneClass,
    TwoClasses { step: f32 },
    Usual(kernels::Softmax),
    Deep(DeepSoftmax, usize),
}

impl Simulation for Softmax {
    type Spec<'a> = activation::Softmax;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        let activation::Softmax { depth, span, is_d32, is_deep } = spec;
        Ok(match (is_d32, depth) {
            (false, 1) => Self::OneClass,
            (false, 2) => Self::TwoClasses { step: span / 255.0 },
            _ if is_deep => Self::Deep(DeepSoftmax::new(span / 255.0), depth),
            _ => {
                let doublings = span * (1.0 / (255.0 * LN_2)) as f32;
                let shift = (7 - exponent(doublings)).clamp(0, 31);
                Self::Usual(kernels::Softmax::new(
                    depth,
                    round_i16(scale(doublings, shift + 8)).into(),
                    shift as u32,
                ))
            }
        })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, out) = (io.input(0), io.output(0));
        match self {
            Self::OneClass => out.fill(255),
            Self::TwoClasses { step } => kernels::softmax_of_pairs(input, *step, out),
            Self::Usual(softmax) => softmax.apply(Isa::detect(), input, out),
            Self::Deep(softmax, depth) => softmax.apply(input, *depth, out),
        }
        Ok(())
    }
}

pub(crate) struct Prelu {
    spec: activation::Prelu,
    slopes: Vec<i16>,
}

impl Prelu {
    /// Reuses the memory of `slopes`.
    fn with_buffer(
        spec: activation::Prelu,
        ctx: &NodeContext,
        mut slopes: Vec<i16>,
    ) -> NodeResult<Self> {
        let floats = ctx.floats(3)?;
        let headroom = if spec.steepest > 1.0 { exponent(spec.steepest) } else { 0 };
        let gain = i32::from(round_i16(scale(spec.gain(), 15 - exponent(spec.gain()))));
        let shift = (15 + exponent(spec.highest_gain()) - exponent(spec.gain()) - headroom) as u32;
        let fixed = floats.iter().map(|slope| i32::from(round_i16(scale(slope, 15 - headroom))));
        try_reuse(&mut slopes, floats.len()).map_err(out_of_memory)?;
        slopes.extend(fixed.map(|slope| saturate_i16(round_shift(slope * gain, shift)) as i16));
        Ok(Self { spec, slopes })
    }
}

impl Simulation for Prelu {
    type Spec<'a> = activation::Prelu;

    fn new(spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        Self::with_buffer(spec, ctx, Vec::new())
    }

    fn update(&mut self, spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<()> {
        *self = Self::with_buffer(spec, ctx, std::mem::take(&mut self.slopes))?;
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (spec, whole_bits) = (self.spec, exponent(self.spec.highest_gain()));
        let gain = round_i16(scale(spec.gain(), 15 - whole_bits));
        let prelu = kernels::Prelu {
            in_zero: spec.input.zero(),
            out_zero: spec.output.zero(),
            slopes: &self.slopes,
        };
        prelu.apply(Isa::detect(), io.input(0), gain, (7 - whole_bits) as u32, io.output(0));
        Ok(())
    }
}

pub(crate) struct QuantizedPrelu {
    ranges: activation::QuantizedPrelu,
    depth: usize,
}

impl Simulation for QuantizedPrelu {
    type Spec<'a> = activation::QuantizedPrelu;

    fn new(ranges: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        Ok(Self { ranges, depth: ctx.shape(0)?[3] })
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        self.depth * size_of::<i16>()
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let activation::QuantizedPrelu { input, slopes: slope_range, output } = self.ranges;
        let above = input.step() / output.step();
        let sides = [above * slope_range.step(), above].map(|gain| {
            let shift = if gain > 1.0 { exponent(gain) } else { 0 };
            (shift as u32, round(scale(gain, 31 - shift)))
        });
        let (codes, slope_codes) = (io.input(0), io.input::<u8>(3));
        let (out, slopes) = io.output_and_scratch::<u8, i16>(0);
        for (slope, &code) in slopes.iter_mut().zip(slope_codes) {
            *slope = i16::from(code) - i16::from(slope_range.zero());
        }
        let prelu = kernels::Prelu {
            in_zero: input.zero(),
            out_zero: output.zero(),
            slopes: &slopes[..self.depth],
        };
        prelu.apply_wide(Isa::detect(), codes, sides, out);
        Ok(())
    }
}
