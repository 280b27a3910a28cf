//! Reductions along axes, and division by a norm.

use hexbridge_graph::elements;
use hexbridge_graph::nodes::parameters::{self, Precision, Total};
use hexbridge_graph::nodes::quant8::reduce::{self, Reduction};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{self as kernels, Along, Extreme, Narrow};

use super::{code_of, exponent, extreme, round, scale};
use crate::simulation::{Io, Simulation};

pub(crate) struct Sum {
    reduction: Reduction,
    zero: u8,
    /// Turns a sum into a mean.
    to_mean: Option<Narrow>,
}

impl Simulation for Sum {
    type Spec<'a> = reduce::Sum;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        let reduce::Sum { reduction, total, input, output } = spec;
        let to_mean = match total {
            Total::Sum => None,
            Total::Mean => {
                let ratio =
                    (input.step() / (output.step() * reduction.count() as f32)).min(0.99999);
                let shift = (-exponent(ratio)).min(31);
                let (gain, after) = (scale(ratio, 31 + shift) as i32, output.zero().into());
                Some(Narrow::Fixed { before: 0, gain, shift: shift as u32, after })
            }
        };
        Ok(Self { reduction, zero: input.zero(), to_mean })
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        let results = elements(self.reduction.shape) / self.reduction.count();
        self.to_mean.map_or(0, |_| results * size_of::<i32>())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (isa, input, Reduction { shape, reduced }) =
            (Isa::detect(), io.input(0), self.reduction);
        let start = -i32::from(self.zero) * self.reduction.count() as i32;
        let Some(to_mean) = self.to_mean else {
            kernels::reduce_sum(isa, input, shape, reduced, start, io.output(0));
            return Ok(());
        };
        let (out, scratch) = io.output_and_scratch::<u8, i32>(0);
        let sums = &mut scratch[..out.len()];
        kernels::reduce_sum(isa, input, shape, reduced, start, sums);
        to_mean.apply(isa, sums, out);
        Ok(())
    }
}

pub(crate) struct ReduceExtreme(Reduction, Extreme);

impl Simulation for ReduceExtreme {
    type Spec<'a> = (Reduction, parameters::Extreme);

    fn new((reduction, which): Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(reduction, extreme(which)))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let Self(Reduction { shape, reduced }, extreme) = *self;
        kernels::reduce_extreme(Isa::detect(), io.input(0), shape, reduced, extreme, io.output(0));
        Ok(())
    }
}

pub(crate) struct ArgExtreme(Along, Extreme);

impl Simulation for ArgExtreme {
    type Spec<'a> = reduce::ArgExtreme;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(Along::new(&spec.shape, spec.axis), extreme(spec.extreme)))
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        self.0.find(Isa::detect(), io.input(0), self.1, io.output(0));
        Ok(())
    }
}

pub(crate) struct L2Normalize {
    along: Along,
    zero: u8,
    precision: Precision,
}

impl Simulation for L2Normalize {
    type Spec<'a> = reduce::L2Normalize;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        let reduce::L2Normalize { shape, axis, input, precision } = spec;
        Ok(Self { along: Along::new(&shape, axis), zero: code_of(0.0, input), precision })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let normalize = match self.precision {
            Precision::FixedPoint => kernels::l2_normalize,
            Precision::Float => kernels::l2_normalize_in_floats,
        };
        normalize(io.input(0), self.along, self.zero, io.output(0));
        Ok(())
    }
}

pub(crate) struct Lrn {
    depth: usize,
    /// None if only the range changes.
    kernel: Option<kernels::Lrn>,
}

impl Simulation for Lrn {
    type Spec<'a> = reduce::Lrn;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        let reduce::Lrn { depth, radius, alpha, beta, input, output, .. } = spec;
        // Logarithms, to base 2.
        let step = input.span().log2() - 255f32.log2();
        let squares = step.mul_add(2.0, alpha.log2());
        let offset = beta.mul_add(squares, -step) - (255.0 / output.span()).log2();
        let kernel = spec.scaled_bias().map(|bias| kernels::Lrn {
            radius,
            bias,
            offset: round(scale(offset, 15)),
            negative_beta: round(scale(-beta, 31)) >> 16,
            in_zero: input.zero().into(),
            out_zero: output.zero(),
        });
        Ok(Self { depth, kernel })
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, out) = (io.input(0), io.output(0));
        match self.kernel {
            Some(kernel) => kernel.apply(input, self.depth, out),
            None => out.copy_from_slice(input),
        }
        Ok(())
    }
}
