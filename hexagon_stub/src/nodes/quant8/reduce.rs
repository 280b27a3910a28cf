//! Reductions along axes, and division by a norm.

use hexbridge_graph::nodes::quant8::reduce::{self, Reduction};
use hexbridge_graph::nodes::{Outcome, Site};
use hexbridge_graph::{Op, elements};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{self as kernels, Along, Extreme, Narrow};

use super::{code_of, exponent, round, scale};
use crate::kernel::{Io, Kernel};

pub(super) struct Sum {
    reduction: Reduction,
    zero: u8,
    /// The way from a sum to a mean.
    to_mean: Option<Narrow>,
}

impl Kernel for Sum {
    fn new(site: &mut Site) -> Outcome<Self> {
        let (reduction, [input, output]) = reduce::sum(site)?;
        let to_mean = (site.op() == Op::QuantizedMean_8).then(|| {
            let ratio = (input.step() / (output.step() * reduction.count() as f32)).min(0.99999);
            let shift = (-exponent(ratio)).min(31);
            let gain = scale(ratio, 31 + shift) as i32;
            Narrow::Fixed { before: 0, gain, shift: shift as u32, after: output.zero().into() }
        });
        Ok(Self { reduction, zero: input.zero(), to_mean })
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        let results = elements(self.reduction.shape) / self.reduction.count();
        self.to_mean.map_or(0, |_| results * size_of::<i32>())
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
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

fn extreme(op: Op) -> Extreme {
    if matches!(op, Op::QuantizedMin_8 | Op::ArgMin_8) { Extreme::Min } else { Extreme::Max }
}

pub(super) struct Extremes(Reduction, Extreme);

impl Kernel for Extremes {
    fn new(site: &mut Site) -> Outcome<Self> {
        Ok(Self(reduce::extreme(site)?, extreme(site.op())))
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let Self(Reduction { shape, reduced }, extreme) = *self;
        kernels::reduce_extreme(Isa::detect(), io.input(0), shape, reduced, extreme, io.output(0));
        Ok(())
    }
}

pub(super) struct Positions(Along, Extreme);

impl Kernel for Positions {
    fn new(site: &mut Site) -> Outcome<Self> {
        let (shape, axis) = reduce::position(site)?;
        Ok(Self(Along::new(&shape, axis), extreme(site.op())))
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        self.0.find(Isa::detect(), io.input(0), self.1, io.output(0));
        Ok(())
    }
}

pub(super) struct L2Normalize {
    along: Along,
    zero: u8,
    in_floats: bool,
}

impl Kernel for L2Normalize {
    fn new(site: &mut Site) -> Outcome<Self> {
        let (shape, axis, input) = reduce::l2_normalize(site)?;
        Ok(Self {
            along: Along::new(&shape, axis),
            zero: code_of(0.0, input),
            in_floats: site.op() == Op::L2Normalize_8_ref,
        })
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let normalize =
            if self.in_floats { kernels::l2_normalize_in_floats } else { kernels::l2_normalize };
        normalize(io.input(0), self.along, self.zero, io.output(0));
        Ok(())
    }
}

pub(super) struct Lrn {
    depth: usize,
    /// None where the node only relabels.
    kernel: Option<kernels::Lrn>,
}

impl Kernel for Lrn {
    fn new(site: &mut Site) -> Outcome<Self> {
        let spec @ reduce::Lrn { depth, radius, alpha, beta, input, output, .. } =
            reduce::lrn(site)?;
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

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let (input, out) = (io.input(0), io.output(0));
        match self.kernel {
            Some(kernel) => kernel.apply(input, self.depth, out),
            None => out.copy_from_slice(input),
        }
        Ok(())
    }
}
