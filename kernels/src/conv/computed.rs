//! Convolutions and matrix products whose weights come with each run, which packs them into scratch memory.

use bytemuck::cast_slice_mut;

use super::layer::Ready;
use super::operands::Tuning;
use super::output::Output;
use super::plan::{ConvPlan, Packed, PackedMut};
use super::{Codes, ConvError, Layout, Requantize};
use crate::pool::{Pool, SharedMut, part};
use crate::scratch::{LINE, aligned, run_with_scratch, scratch_len, take};

/// The multiply-adds that are worth a task.
const TASK_WORK: usize = 1 << 17;

/// What a [`ComputedConv`] multiplies and adds in one run.
#[derive(Clone, Copy, Debug)]
pub struct ComputedFilter<'a> {
    /// The weights' bytes.
    pub weights: &'a [u8],
    /// For each output channel an `i32` or the bits of a float, or none.
    pub bias: &'a [i32],
}

/// A convolution of any element type that has no constants. Its tensors are given as bytes.
pub struct ComputedConv {
    plan: ConvPlan,
    layout: Layout,
    tuning: Tuning<'static>,
    output: Output,
}

impl ComputedConv {
    /// For a plan for floats. `clamp` is the lowest and the highest output.
    pub fn floats(plan: ConvPlan, layout: Layout, clamp: [f32; 2]) -> Result<Self, ConvError> {
        let tuning = Tuning::floats(&plan.shape, &[])?;
        Ok(Self::new(plan, layout, tuning, Output::floats(clamp)?))
    }

    /// For a plan for bytes. It gives bytes by `requantize`, and without that the `i32` sums.
    pub fn bytes(
        plan: ConvPlan,
        layout: Layout,
        input: Codes,
        requantize: Option<&Requantize>,
    ) -> Result<Self, ConvError> {
        let tuning = Tuning::bytes(plan.routines.format(), &plan.shape, input, &[])?;
        let mut output = Output::default();
        if let Some(requantize) = requantize {
            output.requantize(requantize, plan.shape.out_channels)?;
        }
        Ok(Self::new(plan, layout, tuning, output))
    }

    fn new(mut plan: ConvPlan, layout: Layout, tuning: Tuning<'static>, output: Output) -> Self {
        assert_eq!(tuning.activations.size, plan.activations().size, "the plan's element size");
        plan.set_activations(tuning.activations);
        Self { plan, layout, tuning, output }
    }

    /// The bytes of the packed weights, their sums, their extents and the starts.
    fn part_lens(&self) -> [usize; 4] {
        let lens = self.plan.lens();
        [lens.weights, 4 * lens.sums, lens.extents.saturating_mul(size_of::<usize>()), lens.starts]
    }

    /// The bytes of scratch memory that [`Self::run`] needs on `threads` threads.
    pub fn scratch_len(&self, threads: usize) -> usize {
        let parts = self.part_lens().map(|len| len.saturating_add(LINE));
        parts.into_iter().fold(self.plan.scratch_len(threads), usize::saturating_add)
    }

    /// Packs `filter` at the start of `scratch`, and returns the rest of that too.
    fn pack<'a>(
        &'a self,
        filter: ComputedFilter,
        scratch: &'a mut [u8],
    ) -> (Ready<'a>, &'a mut [u8]) {
        let mut scratch = aligned(scratch);
        let [weights, sums, extents, starts] = self.part_lens().map(|len| take(&mut scratch, len));
        // Packing writes all but the padding, of which there is none if the lengths are equal.
        if weights.len() != filter.weights.len() {
            weights.fill(0);
        }
        starts.fill(0);
        let mut packed =
            PackedMut { weights, sums: cast_slice_mut(sums), extents: cast_slice_mut(extents) };
        let given = self.plan.checked(filter.weights, self.layout).expect("the plan's weights");
        self.plan.pack_parts(&given, &mut packed);
        let tuning = self.tuning.with_bias(&self.plan.shape, filter.bias).expect("the plan's bias");
        self.plan.write_starts(&tuning, packed.sums, starts);
        let PackedMut { weights, sums, extents } = packed;
        let filter = Packed { weights, sums, extents, sparse: None };
        (Ready { plan: &self.plan, filter, starts, output: &self.output }, scratch)
    }

    /// Computes the output. Floats add `residual`, which has the output's shape, before the clamp.
    pub fn run(
        &self,
        pool: &Pool,
        input: &[u8],
        filter: ComputedFilter,
        residual: Option<&[u8]>,
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        let (ready, scratch) = self.pack(filter, scratch);
        // SAFETY: `pack` has just made the filter and the starts, and a constructor the stage.
        unsafe { ready.run(pool, input, residual, output, scratch) }
    }

    /// Into how many tasks `count` products go. With fewer than threads, each is shared out instead.
    fn batch_tasks(&self, count: usize, threads: usize) -> Option<usize> {
        let work = self.plan.shape.output_len().saturating_mul(self.plan.shape.depth());
        let worth = work.saturating_mul(count) / TASK_WORK;
        (count >= threads).then(|| worth.clamp(1, threads))
    }

    /// The bytes of scratch memory that [`Self::run_batch`] needs for `count` products.
    pub fn batch_scratch_len(&self, count: usize, threads: usize) -> usize {
        match self.batch_tasks(count, threads) {
            Some(_) => scratch_len(self.scratch_len(1), threads),
            None => self.scratch_len(threads),
        }
    }

    /// Fills `outputs` with one product after another, without a bias. Product `i` has the input and
    /// the weights that `sources(i)` counts in `tensors`.
    pub fn run_batch(
        &self,
        pool: &Pool,
        tensors: [&[u8]; 2],
        sources: &(dyn Fn(usize) -> [usize; 2] + Sync),
        outputs: &mut [u8],
        scratch: &mut [u8],
    ) {
        let (shape, size) = (&self.plan.shape, self.plan.activations().size);
        let [input_len, weights_len] = [shape.input_len(), shape.weights_len()].map(|n| n * size);
        let output_len = shape.output_len() * self.output.size();
        let count = outputs.len() / output_len;
        assert_eq!(outputs.len(), count * output_len, "the outputs' bytes");
        let run = |pool: &Pool, first: usize, outputs: &mut [u8], scratch: &mut [u8]| {
            let mut products =
                outputs.chunks_mut(output_len).zip((first..).map(sources)).peekable();
            while let Some(&(_, [_, right])) = products.peek() {
                let weights = &tensors[1][right * weights_len..][..weights_len];
                let (ready, rest) = self.pack(ComputedFilter { weights, bias: &[] }, scratch);
                while let Some((output, [left, _])) = products.next_if(|(_, at)| at[1] == right) {
                    let input = &tensors[0][left * input_len..][..input_len];
                    // SAFETY: as in `run`.
                    unsafe { ready.run(pool, input, None, output, rest) }
                }
            }
        };
        let Some(tasks) = self.batch_tasks(count, pool.threads()) else {
            return run(pool, 0, outputs, scratch);
        };
        let outputs = SharedMut::new(outputs);
        run_with_scratch(pool, tasks, (scratch, self.scratch_len(1)), &|task, scratch| {
            let own = part(count, tasks, task);
            // SAFETY: the parts lie within the outputs and do not overlap, and each has one task.
            let outputs = unsafe { outputs.slice(own.start * output_len..own.end * output_len) };
            run(&Pool::SINGLE, own.start, outputs, scratch);
        });
    }
}
