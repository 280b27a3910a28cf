//! Convolutions and matrix products.
//!
//! A run panics if a slice has another length than the shape says, or too little scratch memory.

mod depthwise;
mod gemm;
mod layer;
mod operands;
mod output;
mod params;
mod routines;
mod shape;

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use layer::Layer;
use operands::{Tuning, Weights};
use output::{Output, OutputCursor};
pub use params::{Codes, ConvError, Filter8, FilterF32, FixedPoint, Requantize, Rescale};
use routines::Routines;
pub use shape::{ConvShape, Layout};

use crate::isa::Isa;
use crate::pool::Pool;

/// What the tasks of one run share.
struct Run<'a> {
    routines: &'a dyn Routines,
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

/// An 8-bit convolution that gives exact 32-bit sums.
#[derive(Clone, Debug)]
pub struct ConvSums(Layer);

impl ConvSums {
    /// Checks the parameters and packs the weights.
    pub fn new(isa: Isa, shape: &ConvShape, filter: &Filter8) -> Result<Self, ConvError> {
        let weights = Weights::bytes(shape, filter)?;
        let routines = routines::choose(isa, shape, false);
        let tuning = Tuning::bytes(routines.format(), shape, filter.input, filter.bias)?;
        Ok(Self(Layer::new(routines, shape, &weights, &tuning, Output::default())?))
    }

    /// Takes other constants for the same shape, without allocating.
    pub fn repack(&mut self, filter: &Filter8) -> Result<(), ConvError> {
        let tuning = self.tuning(filter.input, filter.bias)?;
        self.0.pack(&Weights::bytes(&self.0.shape, filter)?, &tuning);
        Ok(())
    }

    /// Takes another input zero point and other biases, without allocating.
    pub fn retune(&mut self, input: Codes, bias: &[i32]) -> Result<(), ConvError> {
        self.0.tune(&self.tuning(input, bias)?);
        Ok(())
    }

    fn tuning<'a>(&self, input: Codes, bias: &'a [i32]) -> Result<Tuning<'a>, ConvError> {
        Tuning::bytes(self.0.routines.format(), &self.0.shape, input, bias)
    }

    /// The weights' bytes as they were given, in the order [`Layout::Hwio`].
    pub fn weights(&self) -> Vec<u8> {
        self.0.unpack()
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
#[derive(Clone, Debug)]
pub struct Conv8(ConvSums);

impl Conv8 {
    /// Checks the parameters and packs the weights.
    pub fn new(
        isa: Isa,
        shape: &ConvShape,
        filter: &Filter8,
        requantize: &Requantize,
    ) -> Result<Self, ConvError> {
        let mut conv = ConvSums::new(isa, shape, filter)?;
        conv.0.output.requantize(requantize, shape.out_channels)?;
        Ok(Self(conv))
    }

    /// Takes other constants for the same shape and requantization, without allocating.
    pub fn repack(&mut self, filter: &Filter8) -> Result<(), ConvError> {
        self.0.repack(filter)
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
        layer.output.requantize(requantize, layer.shape.out_channels)?;
        layer.tune(&tuning);
        Ok(())
    }

    /// The weights' bytes as they were given, in the order [`Layout::Hwio`].
    pub fn weights(&self) -> Vec<u8> {
        self.0.weights()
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
#[derive(Clone, Debug)]
pub struct ConvF32(Layer);

impl ConvF32 {
    /// Checks the parameters and packs the weights.
    pub fn new(isa: Isa, shape: &ConvShape, filter: &FilterF32) -> Result<Self, ConvError> {
        let (weights, tuning) =
            (Weights::floats(shape, filter)?, Tuning::floats(shape, filter.bias)?);
        let routines = routines::choose(isa, shape, true);
        Ok(Self(Layer::new(routines, shape, &weights, &tuning, Output::floats(filter.clamp)?)?))
    }

    /// Takes other constants for the same shape, without allocating.
    pub fn repack(&mut self, filter: &FilterF32) -> Result<(), ConvError> {
        let weights = Weights::floats(&self.0.shape, filter)?;
        let tuning = Tuning::floats(&self.0.shape, filter.bias)?;
        self.0.output = Output::floats(filter.clamp)?;
        self.0.pack(&weights, &tuning);
        Ok(())
    }

    /// The bytes of scratch memory that a run on `threads` threads needs.
    pub fn scratch_len(&self, threads: usize) -> usize {
        self.0.scratch_len(threads)
    }

    /// Computes the output.
    pub fn run(&self, pool: &Pool, input: &[f32], output: &mut [f32], scratch: &mut [u8]) {
        self.run_adding(pool, input, None, output, scratch);
    }

    /// Computes the output, and adds `residual`, which has the output's shape, before the clamp.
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
