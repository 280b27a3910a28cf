//! Activation functions.

use std::f64::consts::LN_2;

use hexbridge_graph::nodes::quant8::{activation, arithmetic};
use hexbridge_graph::nodes::{Outcome, Site};
use hexbridge_graph::{Op, Range};
use hexbridge_kernels::quant8::{self as kernels, DeepSoftmax, Squash, round_shift, saturate_i16};
use hexbridge_kernels::{Isa, look_up};

use super::{code_of, exponent, round, round_i16, scale};
use crate::kernel::{Io, Kernel};

pub(super) struct Clamp([u8; 2]);

impl Kernel for Clamp {
    fn new(site: &mut Site) -> Outcome<Self> {
        let [range, bounds] = activation::clamp(site)?;
        let high = if site.op() == Op::QuantizedRelu_8 { 255 } else { code_of(bounds.max, range) };
        Ok(Self([code_of(bounds.min, range), high]))
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        kernels::clamp(Isa::detect(), io.input(0), self.0[0], self.0[1], io.output(0));
        Ok(())
    }
}

/// A node that looks its results up in a table.
pub(super) struct Curve([u8; 256]);

impl Kernel for Curve {
    fn new(site: &mut Site) -> Outcome<Self> {
        // The second value is the position on the curve's pieces of an input of 1.
        let (curve, position) = match site.op() {
            Op::QuantizedSigmoid_8 => (Squash::Sigmoid, 5120.0),
            Op::QuantizedTanh_8 => (Squash::Tanh, 10240.0),
            _ => return arithmetic::square_root(site).map(|()| Self(kernels::square_roots())),
        };
        let input = activation::squash(site)?;
        let gain = input.step() * position;
        let shift = 15 - exponent(gain).clamp(0, 15);
        Ok(Self(curve.table(input.zero(), round_i16(scale(gain, shift)).into(), shift as u32)))
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        look_up(Isa::detect(), &self.0, io.input(0), io.output(0));
        Ok(())
    }
}

pub(super) enum Softmax {
    OneClass,
    TwoClasses { step: f32 },
    Usual(kernels::Softmax),
    Deep(DeepSoftmax, usize),
}

impl Kernel for Softmax {
    fn new(site: &mut Site) -> Outcome<Self> {
        let activation::Softmax { depth, span, is_sliced, is_deep } = activation::softmax(site)?;
        Ok(match (is_sliced, depth) {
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

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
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

pub(super) struct Prelu {
    spec: activation::Prelu,
    slopes: Vec<i16>,
}

impl Prelu {
    /// Works the slopes out in the place that `slopes` has.
    fn reusing(site: &mut Site, mut slopes: Vec<i16>) -> Outcome<Self> {
        let (spec, floats) = activation::prelu(site)?;
        let headroom = if spec.steepest > 1.0 { exponent(spec.steepest) } else { 0 };
        let gain = i32::from(round_i16(scale(spec.gain(), 15 - exponent(spec.gain()))));
        let shift = (15 + exponent(spec.highest_gain()) - exponent(spec.gain()) - headroom) as u32;
        let fixed = floats.iter().map(|slope| i32::from(round_i16(scale(slope, 15 - headroom))));
        slopes.clear();
        slopes.extend(fixed.map(|slope| saturate_i16(round_shift(slope * gain, shift)) as i16));
        Ok(Self { spec, slopes })
    }
}

impl Kernel for Prelu {
    fn new(site: &mut Site) -> Outcome<Self> {
        Self::reusing(site, Vec::new())
    }

    fn update(&mut self, site: &mut Site) -> Outcome<()> {
        *self = Self::reusing(site, std::mem::take(&mut self.slopes))?;
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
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

pub(super) struct QuantizedPrelu {
    ranges: [Range; 3],
    depth: usize,
}

impl Kernel for QuantizedPrelu {
    fn new(site: &mut Site) -> Outcome<Self> {
        Ok(Self { ranges: activation::quantized_prelu(site)?, depth: site.shape(0)?[3] })
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        self.depth * size_of::<i16>()
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let [input, slope_range, output] = self.ranges;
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
