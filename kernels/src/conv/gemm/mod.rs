//! Convolution as a matrix product: output pixels are rows, and output channels are columns.
//!
//! Rows go in blocks that fit the first cache, or the second if they are [`crossed`]. A row is
//! the lines of a window, each a run of operands.

mod block;
mod crossed;
mod gather;
mod narrow;
mod pack;
mod phase;
mod tile;

use std::ops::Range;

use block::{BLOCK_UNIT, Block, Blocking};
pub(super) use crossed::multiply_crossed;
pub(super) use gather::{Patch, Windows, gather, gather_patch};
pub(super) use narrow::multiply_narrow;
use phase::{Axis, Phase};
pub(super) use tile::{MOST_TILE_ROWS, Product, multiply};

use super::operands::{Activations, Coding};
use super::output::OutputCursor;
use super::plan::Lens;
use super::routines::Kernel;
use super::{ConvShape, Run, div_rem};
use crate::pool::part;
use crate::room::{OutOfMemory, try_reserve};
use crate::scratch::{LINE, aligned, run_with_scratch, take};
use crate::simd::{Format, WIDEST};

/// The vector multiply-adds that are worth a task.
const TASK_WORK: usize = 8000;

/// The bytes of operands beyond which copying them costs more than cutting a layer into blocks.
const LONGEST_ONE_RUN: usize = 4 << 10;

pub(super) struct Gemm {
    shape: ConvShape,
    format: Format,
    pub activations: Activations,
    pub coding: Coding,
    /// Those of the shape, which spare a small layer some divisions in each run.
    group_inputs: usize,
    group_outputs: usize,
    /// Whether the lanes lie along the operands; see [`narrow`].
    is_narrow: bool,
    /// The bytes of a widened panel, if the product is [`crossed`], and else 0.
    widened_len: usize,
    /// Whether the whole input is the one short run of one row, as for a vector times a matrix.
    is_one_run: bool,
    phases: Vec<Phase>,
    /// The vectors of channels in each phase.
    vectors: usize,
    weights_len: usize,
    blocking: Blocking,
}

impl Gemm {
    pub fn new(
        format: Format,
        shape: &ConvShape,
        activations: Activations,
        coding: Coding,
    ) -> Result<Self, OutOfMemory> {
        let (group_inputs, group_outputs) = (shape.group_inputs(), shape.group_outputs());
        let vectors = shape.groups * group_outputs.div_ceil(format.lanes);
        let [lines, taps] =
            [0, 1].map(|axis| Axis::all(shape, axis).map(|own| own.taps).max().unwrap_or(0));
        let run_len = (taps * group_inputs).saturating_mul(activations.operand_size());
        let is_narrow = narrow::suits(format, group_outputs, lines, run_len);
        let is_crossed = !activations.is_float()
            && !shape.transposed
            && crossed::suits(format, [shape.output_pixels(), group_outputs], lines, run_len);
        let (width, group) = if is_narrow {
            (group_outputs, format.lanes * activations.group)
        } else {
            (format.lanes, activations.group)
        };
        let (mut phases, mut offset) = (Vec::new(), 0_usize);
        try_reserve(&mut phases, Axis::all(shape, 0).count() * Axis::all(shape, 1).count())?;
        for y in Axis::all(shape, 0) {
            for x in Axis::all(shape, 1) {
                let padded = (x.taps * group_inputs).next_multiple_of(group).saturating_mul(y.taps);
                let (depth, vector_bytes) = (
                    y.taps * x.taps * group_inputs,
                    padded.saturating_mul(width * activations.size),
                );
                phases.push(Phase { index: phases.len(), y, x, depth, offset, vector_bytes });
                offset = offset.saturating_add(vectors.saturating_mul(vector_bytes));
            }
        }
        Ok(Self {
            shape: *shape,
            format,
            activations,
            coding,
            group_inputs,
            group_outputs,
            is_narrow,
            is_one_run: shape.is_one_window() && lines == 1 && run_len <= LONGEST_ONE_RUN,
            widened_len: if is_crossed { crossed::widened_len(format, lines, run_len) } else { 0 },
            blocking: Blocking::new(shape, activations, &phases, is_crossed),
            phases,
            vectors,
            weights_len: offset.checked_next_multiple_of(LINE).unwrap_or(usize::MAX),
        })
    }

    pub fn lens(&self) -> Lens {
        let phases = self.phases.len();
        Lens {
            weights: self.weights_len,
            sums: phases.saturating_mul(self.shape.out_channels),
            extents: if self.has_spans() { (2 * phases).saturating_mul(self.panels()) } else { 0 },
            starts: phases.saturating_mul(self.vectors).saturating_mul(4 * self.format.lanes),
        }
    }

    /// Whether the packed filter says which steps of each panel have weights. A float's zero would
    /// still pass on a NaN.
    fn has_spans(&self) -> bool {
        !self.activations.is_float() && !self.is_narrow
    }

    /// The spans of the panels of `channels`, if leaving out the other steps pays.
    fn spans<'a>(
        &self,
        extents: &'a [usize],
        phase: &Phase,
        channels: &Range<usize>,
    ) -> Option<&'a [[usize; 2]]> {
        if self.shape.output_pixels() < BLOCK_UNIT || !self.has_spans() {
            return None;
        }
        let (group, within) = div_rem(channels.start, self.group_outputs);
        let first =
            phase.index * self.panels() + group * self.group_panels() + within / self.panel_width();
        let spans = &extents.as_chunks().0[first..][..channels.len().div_ceil(self.panel_width())];
        let kept: usize = spans.iter().map(|[first, end]| end - first).sum();
        (4 * kept < 3 * spans.len() * self.run_len(phase).div_ceil(4)).then_some(spans)
    }

    /// The operands that one row of a panel has weights for.
    fn row_operands(&self) -> usize {
        self.activations.group * if self.is_narrow { self.format.lanes } else { 1 }
    }

    /// The bytes of the operands in one line of a window.
    fn run_len(&self, phase: &Phase) -> usize {
        phase.y.taps.min(1) * phase.x.taps * self.group_inputs * self.activations.operand_size()
    }

    fn panel_width(&self) -> usize {
        self.format.tile_vectors * self.format.lanes
    }

    fn group_panels(&self) -> usize {
        self.group_outputs.div_ceil(self.panel_width())
    }

    fn panels(&self) -> usize {
        self.shape.groups * self.group_panels()
    }

    /// The output channels of some panels of one group.
    fn channels(&self, panels: Range<usize>) -> Range<usize> {
        let (group, outputs) = (panels.start / self.group_panels(), self.group_outputs);
        let start = group * outputs + panels.start % self.group_panels() * self.panel_width();
        start..(start + panels.len() * self.panel_width()).min((group + 1) * outputs)
    }

    /// The bytes of a block's table of origins, which is no shorter than that of its row terms.
    fn table_len(&self) -> usize {
        (size_of::<usize>() * (self.blocking.most_rows + MOST_TILE_ROWS)).next_multiple_of(LINE)
    }

    /// The scratch memory of one thread: a block's two tables and its operands, a widened panel, and a spare vector.
    pub fn scratch_len(&self) -> usize {
        self.blocking
            .len
            .saturating_add(self.widened_len)
            .saturating_add(2 * self.table_len() + 2 * WIDEST)
    }

    /// How many parts to cut the rows and the panels into.
    fn cuts(&self, run: &Run) -> [usize; 2] {
        let threads = run.pool.threads();
        if threads == 1 {
            return [1, 1];
        }
        // A row of few weights is bound by memory rather than by its multiply-adds.
        let (rows, panels) = (self.shape.output_pixels(), self.panels());
        let row_work = (self.weights_len + run.starts.len())
            / self.phases.len()
            / (self.format.lanes * self.activations.size * self.activations.group);
        let worth = (rows + 3).saturating_mul(row_work + 2 * panels) / TASK_WORK;
        // Cut whichever is larger, the weights or the input, since every thread reads the other.
        if rows < self.shape.out_channels / 2 && panels >= 2 * threads || rows < 12 * threads {
            let panel_parts = worth.min(panels).clamp(1, threads);
            [(worth.min(threads) / panel_parts).min(rows / 6).max(1), panel_parts]
        } else {
            [run.pool.parts(worth.min((rows / (2 * BLOCK_UNIT)).max(threads))), 1]
        }
    }

    /// # Safety
    /// `run` has this layer's routines and constants, and an input and an output of its shape.
    pub unsafe fn run(&self, run: &Run, scratch: &mut [u8]) {
        let [row_parts, panel_parts] = self.cuts(run);
        if self.is_one_run && panel_parts == 1 {
            // SAFETY: the caller's promise.
            return unsafe { self.one_run(run, aligned(scratch)) };
        }
        if let ([phase], 1) = (&self.phases[..], row_parts * panel_parts * self.shape.groups) {
            let (rows, channels) = (0..self.shape.output_pixels(), 0..self.shape.out_channels);
            // SAFETY: the caller's promise.
            return unsafe { self.blocks(run, phase, rows, channels, aligned(scratch)) };
        }
        let vectors = self.channels(0..1).len().div_ceil(self.format.lanes);
        let unit = tile::tile_rows(self.format.tile_vectors, vectors);
        let scratch = (scratch, self.scratch_len());
        run_with_scratch(run.pool, row_parts * panel_parts, scratch, &|task, scratch| {
            let mut panels = part(self.panels(), panel_parts, task % panel_parts);
            while !panels.is_empty() {
                let group_end = (panels.start / self.group_panels() + 1) * self.group_panels();
                let channels = self.channels(panels.start..panels.end.min(group_end));
                for phase in &self.phases {
                    let rows = self.shape.batch * phase.y.outputs * phase.x.outputs;
                    let units = part(rows.div_ceil(unit), row_parts, task / panel_parts);
                    let rows = units.start * unit..rows.min(units.end * unit);
                    // SAFETY: the caller's promise, and no two tasks share a row and a channel.
                    unsafe { self.blocks(run, phase, rows, channels.clone(), scratch) };
                }
                panels.start = group_end;
            }
        });
    }

    /// [`Self::blocks`] for a layer that [is one run](Self::is_one_run), which would take longer to cut
    /// into blocks than to multiply.
    ///
    /// # Safety
    /// As for [`Self::run`].
    unsafe fn one_run(&self, run: &Run, scratch: &mut [u8]) {
        assert!(scratch.len() >= self.scratch_len(), "the scratch memory is too short");
        let (Phase { y, x, .. }, activations) = (&self.phases[0], self.activations);
        let (operands, pixel_len) = (scratch.as_mut_ptr(), self.group_inputs * activations.size);
        let (origins, mut row_terms) = ([0; MOST_TILE_ROWS], [0; MOST_TILE_ROWS]);
        let product = Product {
            operands,
            origins: origins.as_ptr(),
            rows: 1,
            runs: 1,
            run_len: run.input.len() * activations.growth(),
            run_pitch: 0,
            weight_zero: self.coding.zero,
            row_terms: row_terms.as_mut_ptr(),
            weights: run.filter.weights.as_ptr(),
            spans: None,
            starts: run.starts.as_ptr(),
            channels: self.shape.out_channels,
            target: run.target,
        };
        // SAFETY: a block has room for a window's operands, and a chunk and a vector after them. The
        // rest is the plan of `new` and the caller's promise.
        unsafe {
            run.routines.gather_patch(&Patch {
                activations,
                image: run.input,
                pixel_len,
                y,
                x,
                operands,
            });
            run.routines.multiply(self.plain_kernel(), product, run.output);
        }
    }

    /// The kernel, unless it is crossed.
    fn plain_kernel(&self) -> Kernel {
        match (self.is_narrow, self.activations.is_float()) {
            (false, false) => Kernel::Bytes,
            (false, true) => Kernel::Floats,
            (true, false) => Kernel::NarrowBytes,
            (true, true) => Kernel::NarrowFloats,
        }
    }

    /// Computes the first `rows` pixels of a pointwise layer of one group.
    ///
    /// # Safety
    /// As for [`Self::run`], but the input and the output need have only these pixels.
    pub unsafe fn first_pixels(&self, run: &Run, rows: usize, scratch: &mut [u8]) {
        // SAFETY: the caller's promise.
        unsafe { self.blocks(run, &self.phases[0], 0..rows, 0..self.shape.out_channels, scratch) }
    }

    /// Computes some rows of a phase, for some panels of one group.
    ///
    /// # Safety
    /// As for [`Self::run`], and nothing else uses that part of the output.
    unsafe fn blocks(
        &self,
        run: &Run,
        phase: &Phase,
        mut rows: Range<usize>,
        channels: Range<usize>,
        mut scratch: &mut [u8],
    ) {
        assert!(scratch.len() >= self.scratch_len(), "the scratch memory is too short");
        let (group, _) = div_rem(channels.start, self.group_outputs);
        let weights = run.filter.weights[self.offset(phase, channels.start)..].as_ptr();
        let starts = run.starts[self.starts_offset(phase, channels.start)..].as_ptr();
        let input =
            run.input.get(group * self.group_inputs * self.activations.size..).unwrap_or_default();
        let origins: &mut [usize] = take(&mut scratch, self.table_len());
        let row_terms: &mut [i32] = take(&mut scratch, self.table_len());
        let widened: &mut [u8] = take(&mut scratch, self.widened_len);
        let spans = self.spans(run.filter.extents, phase, &channels);
        let is_crossed = !widened.is_empty() && spans.is_none();
        let kernel =
            if is_crossed { Kernel::Crossed(widened.as_mut_ptr()) } else { self.plain_kernel() };
        let spacing = &mut None;
        while !rows.is_empty() {
            let own = self.blocking.first_block(&self.shape, phase, rows.clone());
            let block = Block {
                layer: self,
                run,
                phase,
                input,
                rows: own.clone(),
                origins,
                spacing,
                copy: scratch,
            };
            let operands = block.operands();
            let product = Product {
                operands: operands.start,
                origins: origins.as_ptr(),
                rows: own.len(),
                runs: phase.y.taps,
                run_len: self.run_len(phase),
                run_pitch: operands.run_pitch,
                weight_zero: self.coding.zero,
                row_terms: row_terms.as_mut_ptr(),
                weights,
                spans: spans.map(<[_]>::as_ptr),
                starts,
                channels: channels.len(),
                target: self.target(run, phase, own.start, channels.start),
            };
            // SAFETY: operands stay in place only if all that is read of them lies within the input,
            // and a copy has a vector after it. The rest is the plan of `new` and the caller's promise.
            unsafe { run.routines.multiply(kernel, product, run.output) };
            rows.start = own.end;
        }
    }

    fn target(&self, run: &Run, phase: &Phase, row: usize, channel: usize) -> OutputCursor {
        if !self.shape.transposed {
            return run.target.offset(row, channel, run.output.size());
        }
        let (y, x, [height, width]) = (&phase.y, &phase.x, self.shape.output);
        let (line, column) = (row / x.outputs, row % x.outputs);
        let line = line / y.outputs * height + y.first_output + line % y.outputs * y.output_stride;
        let pixel = line * width + x.first_output + column * x.output_stride;
        let target = run.target.offset(pixel, channel, run.output.size());
        OutputCursor { pitch: target.pitch.wrapping_mul(x.output_stride), ..target }
    }
}

#[cfg(test)]
mod tests {
    use crate::conv::plan::Method;
    use crate::{Codes, ConvPlan, ConvShape, Isa, Layout};

    #[test]
    fn steps_without_weights_are_left_out_where_they_are_many() {
        for (isa, kept) in Isa::available().flat_map(|isa| [8..24, 4..64].map(|kept| (isa, kept))) {
            let plan =
                ConvPlan::bytes(isa, &ConvShape::matmul(48, 64, 8), Codes::signed(0)).unwrap();
            let weights = Vec::from_iter((0..8 * 64).map(|at| u8::from(kept.contains(&(at % 64)))));
            let filter = plan.pack(&weights, Layout::Ohwi).unwrap();
            let Method::Gemm(gemm) = &plan.method else { unreachable!() };
            let steps = [[kept.start, kept.end].map(|input| input / gemm.activations.group)];
            let spans = gemm.spans(&filter.extents, &gemm.phases[0], &(0..8));
            assert_eq!(spans, (kept.len() < 48).then_some(&steps[..]), "{isa:?}");
        }
    }
}
