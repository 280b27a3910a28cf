//! Arithmetic with 32-bit results, minimum and maximum, division, negation and the square root.

use hexbridge_graph::nodes::parameters::Operator32;
use hexbridge_graph::nodes::quant8::arithmetic::{self, Pair, WIDE_GAIN};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::quant8::{Extreme, Linear, Sum, square_roots};
use hexbridge_kernels::{Isa, look_up};

use super::multiply::product;
use super::{code_of, extreme, operands, round_i16};
use crate::simulation::{Io, Simulation};

pub(crate) struct Arithmetic32(arithmetic::Arithmetic32);

impl Arithmetic32 {
    fn sum(&self) -> Sum {
        let steps @ [a, b] = self.0.pair.steps();
        let larger = a.max(b).max(1e-10);
        let [a_gain, b_gain] = steps.map(|step| match step == a.max(b) {
            true => WIDE_GAIN,
            false => round_i16(step * f32::from(WIDE_GAIN) / larger),
        });
        let b_gain = if self.0.operator == Operator32::Subtract { -b_gain } else { b_gain };
        let [a_zero, b_zero] = self.0.pair.zeros().map(i32::from);
        Sum {
            a_gain,
            b_gain,
            bias: -a_zero * i32::from(a_gain) - b_zero * i32::from(b_gain),
            shift: 0,
        }
    }
}

impl Simulation for Arithmetic32 {
    type Spec<'a> = arithmetic::Arithmetic32;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(spec))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (operands, out) = (operands(io, &self.0.pair), io.output(0));
        match self.0.operator {
            Operator32::Add | Operator32::Subtract => operands.add_wide(self.sum(), out),
            Operator32::Multiply => operands.multiply_wide(product(&self.0.pair), out),
            Operator32::BiasAdd => {
                let gains = self.0.pair.steps().map(|step| step / self.0.output.step_i32());
                operands.add_wide_float(self.0.pair.zeros(), gains, out);
            }
        }
        Ok(())
    }
}

pub(crate) struct MinOrMax {
    pair: Pair,
    extreme: Extreme,
    maps: [Linear; 2],
}

impl Simulation for MinOrMax {
    type Spec<'a> = arithmetic::MinOrMax;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        let arithmetic::MinOrMax { pair, output, .. } = spec;
        let maps = pair.ranges.map(|input| {
            let gain = (4096.0 * (input.step() / output.step())).round() as i32;
            Linear::between(input.zero(), gain, 12, output.zero())
        });
        Ok(Self { pair, extreme: extreme(spec.extreme), maps })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        operands(io, &self.pair).select(self.extreme, self.maps, io.output(0));
        Ok(())
    }
}

pub(crate) struct Divide(arithmetic::Divide);

impl Simulation for Divide {
    type Spec<'a> = arithmetic::Divide;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(spec))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let arithmetic::Divide { input, output, changes_range_only, depth, .. } = self.0;
        let (codes, divisors, out) = (io.input::<u8>(0), io.input::<u8>(1), io.output::<u8>(0));
        for (channel, divisor) in divisors.iter().map(|&code| self.0.divisor(code)).enumerate() {
            let quotient = |code: usize| (code as f32).mul_add(input.step(), input.min) / divisor;
            let table = || std::array::from_fn(|code| code_of(quotient(code), output));
            if changes_range_only {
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

pub(crate) struct Negate;

impl Simulation for Negate {
    type Spec<'a> = ();

    fn new((): Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self)
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        Linear::COMPLEMENT.apply(Isa::detect(), io.input(0), io.output(0));
        Ok(())
    }
}

/// The result for each code.
pub(crate) struct SquareRoot([u8; 256]);

impl Simulation for SquareRoot {
    type Spec<'a> = ();

    fn new((): Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(square_roots()))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        look_up(Isa::detect(), &self.0, io.input(0), io.output(0));
        Ok(())
    }
}
