//! Arithmetic with 32-bit results, minimum and maximum, and division.

use hexbridge_graph::nodes::quant8::arithmetic::{self, Pair, WIDE_GAIN, Wide as Kind};
use hexbridge_graph::nodes::{Outcome, Site};
use hexbridge_graph::{Op, Range};
use hexbridge_kernels::quant8::{Extreme, Linear, Sum};
use hexbridge_kernels::{Isa, look_up};

use super::multiply::product;
use super::{code_of, operands, round_i16};
use crate::kernel::{Io, Kernel};

pub(super) struct Wide {
    pair: Pair,
    kind: Kind,
    output: Range,
}

impl Wide {
    fn sum(&self) -> Sum {
        let steps @ [a, b] = self.pair.steps();
        let larger = a.max(b).max(1e-10);
        let [a_gain, b_gain] = steps.map(|step| match step == a.max(b) {
            true => WIDE_GAIN,
            false => round_i16(step * f32::from(WIDE_GAIN) / larger),
        });
        let b_gain = if self.kind == Kind::Subtract { -b_gain } else { b_gain };
        let [a_zero, b_zero] = self.pair.zeros().map(i32::from);
        Sum {
            a_gain,
            b_gain,
            bias: -a_zero * i32::from(a_gain) - b_zero * i32::from(b_gain),
            shift: 0,
        }
    }
}

impl Kernel for Wide {
    fn new(site: &mut Site) -> Outcome<Self> {
        let (pair, kind, output) = arithmetic::wide(site)?;
        Ok(Self { pair, kind, output })
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let (operands, out) = (operands(io, &self.pair), io.output(0));
        match self.kind {
            Kind::Add | Kind::Subtract => operands.add_wide(self.sum(), out),
            Kind::Multiply => operands.multiply_wide(product(&self.pair), out),
            Kind::BiasAdd => {
                let gains = self.pair.steps().map(|step| step / self.output.step_i32());
                operands.add_wide_float(self.pair.zeros(), gains, out);
            }
        }
        Ok(())
    }
}

pub(super) struct Select {
    pair: Pair,
    extreme: Extreme,
    maps: [Linear; 2],
}

impl Kernel for Select {
    fn new(site: &mut Site) -> Outcome<Self> {
        let (pair, output) = arithmetic::select(site)?;
        let extreme = if site.op() == Op::QuantizedMinimum_8 { Extreme::Min } else { Extreme::Max };
        let maps = pair.ranges.map(|input| {
            let gain = (4096.0 * (input.step() / output.step())).round() as i32;
            Linear::between(input.zero(), gain, 12, output.zero())
        });
        Ok(Self { pair, extreme, maps })
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        operands(io, &self.pair).select(self.extreme, self.maps, io.output(0));
        Ok(())
    }
}

pub(super) struct Divide(arithmetic::Divide);

impl Kernel for Divide {
    fn new(site: &mut Site) -> Outcome<Self> {
        arithmetic::divide(site).map(Self)
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let arithmetic::Divide { input, output, relabels, depth, .. } = self.0;
        let (codes, divisors, out) = (io.input::<u8>(0), io.input::<u8>(1), io.output::<u8>(0));
        for (channel, divisor) in divisors.iter().map(|&code| self.0.divisor(code)).enumerate() {
            let quotient = |code: usize| (code as f32).mul_add(input.step(), input.min) / divisor;
            let table = || std::array::from_fn(|code| code_of(quotient(code), output));
            if relabels {
                let map = if divisor > 0.0 { Linear::IDENTITY } else { Linear::COMPLEMENT };
                map.apply(Isa::detect(), codes, out);
            } else if depth == 1 {
                look_up(Isa::detect(), &table(), codes, out);
            } else {
                let (table, pairs) = (table(), out.iter_mut().zip(codes));
                pairs.skip(channel).step_by(depth).for_each(|(y, &x)| *y = table[usize::from(x)]);
            }
        }
        Ok(())
    }
}
