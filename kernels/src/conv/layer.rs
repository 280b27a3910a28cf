//! What the convolutions of every element type share.

use std::sync::Arc;

use super::operands::{Coding, Tuning};
use super::output::{Output, OutputCursor};
use super::plan::{ConvPlan, Method, Packed, PackedFilter};
use super::sparse::Sparse;
use super::{ConvError, Filter8, Run};
use crate::aligned::AlignedBytes;
use crate::pool::Pool;
use crate::room::OutOfMemory;
use crate::scratch;

pub(super) struct Layer {
    pub plan: ConvPlan,
    /// Of the plan's form.
    pub filter: Arc<PackedFilter>,
    /// What each sum starts from.
    starts: AlignedBytes,
    pub output: Output,
}

impl Layer {
    pub fn new(
        plan: ConvPlan,
        filter: Arc<PackedFilter>,
        tuning: &Tuning,
        output: Output,
    ) -> Result<Self, OutOfMemory> {
        assert_eq!(filter.form, plan.form(), "the filter is packed for another plan");
        assert_eq!(tuning.activations.size, plan.activations().size, "the plan's element size");
        let starts = AlignedBytes::zeroed(plan.lens().starts)?;
        let mut layer = Self { plan, filter, starts, output };
        layer.tune(tuning);
        Ok(layer)
    }

    /// Packs an 8-bit layer's new weights over its old ones. It must be tuned afterwards.
    pub fn repack(&mut self, filter: &Filter8) -> Result<(), ConvError> {
        let weights = self.plan.checked(filter.weights, filter.layout)?;
        let packed = Arc::get_mut(&mut self.filter).expect("a shared filter is never repacked");
        self.plan.set_coding(Coding::of(filter.codes)?);
        self.plan.pack_into(&weights, packed);
        Ok(())
    }

    /// The tuning is of the same element type as the one that the layer was made with.
    pub fn tune(&mut self, tuning: &Tuning) {
        self.plan.set_activations(tuning.activations);
        self.plan.write_starts(tuning, &self.filter.sums, &mut self.starts);
    }

    pub fn scratch_len(&self, threads: usize) -> usize {
        match self.filter.sparse {
            Some(_) => scratch::scratch_len(self.thread_scratch_len(), threads),
            None => self.plan.scratch_len(threads),
        }
    }

    /// The scratch memory of one thread, without Winograd's method.
    pub fn thread_scratch_len(&self) -> usize {
        self.filter
            .sparse
            .as_ref()
            .map_or_else(|| self.plan.thread_scratch_len(), Sparse::scratch_len)
    }

    pub fn ready(&self) -> Ready<'_> {
        Ready {
            plan: &self.plan,
            filter: self.filter.parts(),
            starts: &self.starts,
            output: &self.output,
        }
    }

    pub fn run(
        &self,
        pool: &Pool,
        input: &[u8],
        residual: Option<&[u8]>,
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        // SAFETY: `new` has checked the filter's form, and made the starts for it.
        unsafe { self.ready().run(pool, input, residual, output, scratch) }
    }
}

impl ConvPlan {
    fn thread_scratch_len(&self) -> usize {
        match &self.method {
            Method::Gemm(gemm) => gemm.scratch_len(),
            Method::Depthwise(depthwise) => depthwise.scratch_len(),
            Method::Banded(banded) => banded.scratch_len(),
        }
    }

    pub(super) fn scratch_len(&self, threads: usize) -> usize {
        let transformed =
            self.winograd.as_ref().map_or(0, |winograd| winograd.scratch_len(threads));
        scratch::scratch_len(self.thread_scratch_len(), threads).max(transformed)
    }
}

/// A plan with all that it reads beside its input.
#[derive(Clone, Copy)]
pub(super) struct Ready<'a> {
    pub plan: &'a ConvPlan,
    pub filter: Packed<'a>,
    pub starts: &'a [u8],
    pub output: &'a Output,
}

impl<'a> Ready<'a> {
    /// The first element of `output`, whose length is checked, and that of the residual.
    pub fn target(self, residual: Option<&[u8]>, output: &mut [u8]) -> OutputCursor {
        let (shape, size) = (&self.plan.shape, self.output.size());
        assert_eq!(output.len(), shape.output_len() * size, "the output's bytes");
        assert_eq!(
            residual.map_or(output.len(), <[u8]>::len),
            output.len(),
            "the residual's bytes"
        );
        let (start, residual) = (output.as_mut_ptr(), residual.map(<[u8]>::as_ptr));
        OutputCursor { start, residual, pitch: shape.out_channels * size, channel: 0 }
    }

    pub fn check_input(self, input: &[u8]) {
        assert_eq!(
            input.len(),
            self.plan.shape.input_len() * self.plan.activations().size,
            "the input's bytes"
        );
    }

    pub fn begin(self, pool: &'a Pool, input: &'a [u8], target: OutputCursor) -> Run<'a> {
        let Self { plan, filter, starts, output } = self;
        Run { routines: plan.routines, filter, starts, output, pool, input, target }
    }

    /// # Safety
    /// The filter and the starts were made by this plan, and the output stage for its channels.
    pub unsafe fn run(
        self,
        pool: &Pool,
        input: &[u8],
        residual: Option<&[u8]>,
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        self.check_input(input);
        let run = self.begin(pool, input, self.target(residual, output));
        if self.plan.shape.output_pixels() == 0 {
            return;
        }
        // SAFETY: the lengths were checked, and the routines and constants are the plan's.
        unsafe {
            match (&self.plan.method, &self.plan.winograd, self.filter.sparse) {
                (_, _, Some(sparse)) => sparse.run(&run, self.plan.shape.output_pixels(), scratch),
                (Method::Gemm(gemm), Some(winograd), _) => {
                    if !winograd.run(&run, gemm.activations, gemm.coding, scratch) {
                        gemm.run(&run, scratch);
                    }
                }
                (Method::Gemm(gemm), ..) => gemm.run(&run, scratch),
                (Method::Depthwise(depthwise), ..) => depthwise.run(&run, scratch),
                (Method::Banded(banded), ..) => banded.run(&run, scratch),
            }
        }
    }
}

impl std::fmt::Debug for Layer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.plan.shape.fmt(formatter)
    }
}
