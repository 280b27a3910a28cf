//! What the convolutions of every element type share.

use std::sync::Arc;

use super::operands::{Coding, Tuning};
use super::output::{Output, OutputCursor};
use super::plan::{ConvPlan, Method, Packed, PackedFilter};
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
        self.plan.scratch_len(threads)
    }

    pub fn run(
        &self,
        pool: &Pool,
        input: &[u8],
        residual: Option<&[u8]>,
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        let filter = Packed { weights: &self.filter.weights, passes: &self.filter.passes };
        let ready = Ready { plan: &self.plan, filter, starts: &self.starts, output: &self.output };
        // SAFETY: `new` has checked the filter's form, and made the starts for it.
        unsafe { ready.run(pool, input, residual, output, scratch) }
    }
}

impl ConvPlan {
    pub(super) fn scratch_len(&self, threads: usize) -> usize {
        let each = match &self.method {
            Method::Gemm(gemm) => gemm.scratch_len(),
            Method::Depthwise(depthwise) => depthwise.scratch_len(),
        };
        scratch::scratch_len(each, threads)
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

impl Ready<'_> {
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
        let size = self.output.size();
        assert_eq!(
            input.len(),
            self.plan.shape.input_len() * self.plan.activations().size,
            "the input's bytes"
        );
        assert_eq!(output.len(), self.plan.shape.output_len() * size, "the output's bytes");
        assert_eq!(
            residual.map_or(output.len(), <[u8]>::len),
            output.len(),
            "the residual's bytes"
        );
        if output.is_empty() {
            return;
        }
        let target = OutputCursor {
            start: output.as_mut_ptr(),
            residual: residual.map(<[u8]>::as_ptr),
            pitch: self.plan.shape.out_channels * size,
            channel: 0,
        };
        let run = Run {
            routines: self.plan.routines,
            filter: self.filter,
            starts: self.starts,
            output: self.output,
            pool,
            input,
            target,
        };
        // SAFETY: the lengths were checked, and the routines and constants are the plan's.
        unsafe {
            match &self.plan.method {
                Method::Gemm(gemm) => gemm.run(&run, scratch),
                Method::Depthwise(depthwise) => depthwise.run(&run, scratch),
            }
        }
    }
}

impl std::fmt::Debug for Layer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.plan.shape.fmt(formatter)
    }
}
