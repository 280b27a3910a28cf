//! Convolutions and matrix products.
//!
//! A run panics if a slice has another length than the shape says, or too little scratch memory.

mod banded;
mod computed;
mod depthwise;
mod gemm;
mod layer;
mod operands;
mod output;
mod params;
mod plan;
mod routines;
mod separable;
mod shape;
mod sparse;
mod winograd;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
pub use computed::{ComputedConv, ComputedFilter};
use layer::Layer;
use operands::Tuning;
use output::{Output, OutputCursor};
pub use params::{Codes, ConvError, Filter8, FilterF32, FixedPoint, Requantize, Rescale};
use plan::Packed;
pub use plan::{ConvPlan, FilterForm, PackedFilter};
use routines::Routines;
pub use separable::SeparableF32;
pub use shape::{ConvShape, Layout};

use crate::isa::Isa;
use crate::pool::Pool;

/// What the tasks of one run share.
#[derive(Clone, Copy)]
struct Run<'a> {
    routines: &'a dyn Routines,
    filter: Packed<'a>,
    /// What each sum starts from, in the order of the filter's vectors of channels.
    starts: &'a [u8],
    output: &'a Output,
    pool: &'a Pool,
    input: &'a [u8],
    /// The output's first element.
    target: OutputCursor,
}

/// Those `i` of `0..count` for which `first + i * stride` lies in `0..limit`.
#[inline(always)]
fn inside(first: isize, stride: usize, count: usize, limit: usize) -> Range<usize> {
    let strides_to = |edge: isize| {
        let distance = (edge - first).max(0) as usize;
        // The usual strides spare a division, which takes as long as a short row does.
        let strides = if stride <= 2 {
            (distance + stride - 1) >> (stride - 1)
        } else {
            distance.div_ceil(stride)
        };
        strides.min(count)
    };
    strides_to(0)..strides_to(limit as isize)
}

/// A quotient and a remainder. Small layers are spared the division, which is much of their time.
#[inline(always)]
fn div_rem(number: usize, divisor: usize) -> (usize, usize) {
    if number < divisor { (0, number) } else { (number / divisor, number % divisor) }
}

/// Where one of the pieces of `len` starts that cover `total`. The last moves back to end with that, so
/// that all are whole, unless the total is less than one.
#[inline(always)]
fn piece_start(index: usize, len: usize, total: usize) -> usize {
    (index * len).min(total.saturating_sub(len))
}

/// An 8-bit convolution that gives exact 32-bit sums.
#[derive(Debug)]
pub struct ConvSums(Layer);

impl ConvSums {
    /// Checks the parameters and packs the weights.
    pub fn new(isa: Isa, shape: &ConvShape, filter: &Filter8) -> Result<Self, ConvError> {
        let plan = ConvPlan::bytes(isa, shape, filter.codes)?;
        let packed = plan.pack(filter.weights, filter.layout)?;
        Self::sharing(plan, packed.into(), filter.input, filter.bias)
    }

    /// With a filter of the plan's form, which other layers may have too.
    pub fn sharing(
        plan: ConvPlan,
        filter: Arc<PackedFilter>,
        input: Codes,
        bias: &[i32],
    ) -> Result<Self, ConvError> {
        let tuning = Tuning::bytes(plan.routines.format(), &plan.shape, input, bias)?;
        Ok(Self(Layer::new(plan, filter, &tuning, Output::default())?))
    }

    /// Takes other constants for the same shape, without allocating. It must not share its filter.
    pub fn repack(&mut self, filter: &Filter8) -> Result<(), ConvError> {
        let tuning = self.tuning(filter.input, filter.bias)?;
        self.0.repack(filter)?;
        self.0.tune(&tuning);
        Ok(())
    }

    /// Takes another input zero point and other biases, without allocating.
    pub fn retune(&mut self, input: Codes, bias: &[i32]) -> Result<(), ConvError> {
        self.0.tune(&self.tuning(input, bias)?);
        Ok(())
    }

    fn tuning<'a>(&self, input: Codes, bias: &'a [i32]) -> Result<Tuning<'a>, ConvError> {
        Tuning::bytes(self.0.plan.routines.format(), &self.0.plan.shape, input, bias)
    }

    /// Its weights for another plan. They are packed again only if that has another form.
    pub fn filter_for(&self, plan: &ConvPlan) -> Result<Arc<PackedFilter>, ConvError> {
        let Layer { plan: own, filter, .. } = &self.0;
        if plan.form() == filter.form {
            return Ok(Arc::clone(filter));
        }
        Ok(plan.pack(&own.unpack(filter)?, Layout::Hwio)?.into())
    }

    /// The layer that makes bytes of these sums.
    pub fn requantized(mut self, requantize: &Requantize) -> Result<Conv8, ConvError> {
        self.0.output.requantize(requantize, self.0.plan.shape.out_channels)?;
        Ok(Conv8(self))
    }

    /// The bytes of scratch memory that a run on `threads` threads needs.
    pub fn scratch_len(&self, threads: usize) -> usize {
        self.0.scratch_len(threads)
    }

    /// Computes the output.
    pub fn run(&self, pool: &Pool, input: &[u8], output: &mut [i32], scratch: &mut [u8]) {
        self.0.run(pool, input, None, cast_slice_mut(output), scratch);
    }
}

/// An 8-bit convolution that gives bytes.
#[derive(Debug)]
pub struct Conv8(ConvSums);

impl Conv8 {
    /// Checks the parameters and packs the weights.
    pub fn new(
        isa: Isa,
        shape: &ConvShape,
        filter: &Filter8,
        requantize: &Requantize,
    ) -> Result<Self, ConvError> {
        ConvSums::new(isa, shape, filter)?.requantized(requantize)
    }

    /// Takes another input zero point, other biases and another requantization, without allocating.
    pub fn retune(
        &mut self,
        input: Codes,
        bias: &[i32],
        requantize: &Requantize,
    ) -> Result<(), ConvError> {
        let tuning = self.0.tuning(input, bias)?;
        let layer = &mut self.0.0;
        layer.output.requantize(requantize, layer.plan.shape.out_channels)?;
        layer.tune(&tuning);
        Ok(())
    }

    /// As [`ConvSums::filter_for`].
    pub fn filter_for(&self, plan: &ConvPlan) -> Result<Arc<PackedFilter>, ConvError> {
        self.0.filter_for(plan)
    }

    /// The bytes of scratch memory that a run on `threads` threads needs.
    pub fn scratch_len(&self, threads: usize) -> usize {
        self.0.scratch_len(threads)
    }

    /// Computes the output.
    pub fn run(&self, pool: &Pool, input: &[u8], output: &mut [u8], scratch: &mut [u8]) {
        self.0.0.run(pool, input, None, output, scratch);
    }
}

/// A float convolution.
#[derive(Debug)]
pub struct ConvF32(Layer);

impl ConvF32 {
    /// Checks the parameters and packs the weights.
    pub fn new(isa: Isa, shape: &ConvShape, filter: &FilterF32) -> Result<Self, ConvError> {
        let plan = ConvPlan::floats(isa, shape)?;
        let packed = plan.pack(cast_slice(filter.weights), filter.layout)?;
        Self::sharing(plan, packed.into(), filter.bias, filter.clamp)
    }

    /// With a filter of the plan's form, which other layers may have too.
    pub fn sharing(
        plan: ConvPlan,
        filter: Arc<PackedFilter>,
        bias: &[f32],
        clamp: [f32; 2],
    ) -> Result<Self, ConvError> {
        let tuning = Tuning::floats(&plan.shape, bias)?;
        Ok(Self(Layer::new(plan, filter, &tuning, Output::floats(clamp)?)?))
    }

    /// The layer that multiplies negative results, before the clamp, by one finite slope or by each channel's.
    pub fn with_slopes(mut self, slopes: &[f32]) -> Result<Self, ConvError> {
        self.0.output.set_slopes(slopes, self.0.plan.shape.out_channels)?;
        Ok(self)
    }

    /// The bytes of scratch memory that a run on `threads` threads needs.
    pub fn scratch_len(&self, threads: usize) -> usize {
        self.0.scratch_len(threads)
    }

    /// Computes the output.
    pub fn run(&self, pool: &Pool, input: &[f32], output: &mut [f32], scratch: &mut [u8]) {
        self.run_adding(pool, input, None, output, scratch);
    }

    /// Computes the output, and adds `residual`, which has the output's shape, before the slopes
    /// and the clamp.
    pub fn run_adding(
        &self,
        pool: &Pool,
        input: &[f32],
        residual: Option<&[f32]>,
        output: &mut [f32],
        scratch: &mut [u8],
    ) {
        self.0.run(
            pool,
            cast_slice(input),
            residual.map(cast_slice),
            cast_slice_mut(output),
            scratch,
        );
    }
}
