//! Convolution as a matrix product: output pixels are rows, and output channels are columns.
//!
//! Rows go in blocks that fit the first cache. The input is used where it lies if it already is
//! such rows; otherwise each block's windows are gathered into scratch memory first.

mod gather;
mod pack;
mod phase;
mod tile;

use std::ops::Range;

pub(super) use gather::{Windows, gather};
use phase::{Axis, Phase};
pub(super) use tile::{Product, multiply};

use super::operands::{Activations, Coding};
use super::output::OutputCursor;
use super::plan::Lens;
use super::{ConvShape, Run};
use crate::pool::part;
use crate::room::{OutOfMemory, try_reserve};
use crate::scratch::{LINE, run_with_scratch};
use crate::simd::{Format, WIDEST};

/// The bytes of a block's operands, unless its fewest rows take more.
const BLOCK_BYTES: usize = 12 << 10;
/// A block's rows are a multiple of this, and so of any tile's.
const BLOCK_UNIT: usize = 24;
const MAX_BLOCK_ROWS: usize = 8 * BLOCK_UNIT;
/// The vector multiply-adds that are worth a task.
const TASK_WORK: usize = 8000;

pub(super) struct Gemm {
    shape: ConvShape,
    format: Format,
    pub activations: Activations,
    pub coding: Coding,
    phases: Vec<Phase>,
    /// The vectors of channels in each phase.
    vectors: usize,
    weights_len: usize,
    /// The bytes from a gathered row to the next.
    pitch: usize,
    block_rows: usize,
}

impl Gemm {
    pub fn new(
        format: Format,
        shape: &ConvShape,
        activations: Activations,
        coding: Coding,
    ) -> Result<Self, OutOfMemory> {
        let vectors = shape.groups * shape.group_outputs().div_ceil(format.lanes);
        let (mut phases, mut offset, mut pitch) = (Vec::new(), 0_usize, 0);
        try_reserve(&mut phases, Axis::all(shape, 0).count() * Axis::all(shape, 1).count())?;
        for y in Axis::all(shape, 0) {
            for x in Axis::all(shape, 1) {
                let depth = y.taps * x.taps * shape.group_inputs();
                let dots = depth.div_ceil(activations.group);
                let vector_bytes = dots.saturating_mul(format.lanes * activations.weight_bytes());
                phases.push(Phase { index: phases.len(), y, x, depth, offset, vector_bytes });
                offset = offset.saturating_add(vectors.saturating_mul(vector_bytes));

                let run = gather::run_taps(&x, shape.groups == 1) * shape.group_inputs();
                let chunk = gather::chunk_len(run * activations.size);
                let len = (depth * activations.size + chunk) * activations.growth();
                pitch = pitch.max(len.next_multiple_of(chunk));
            }
        }
        let units = (BLOCK_BYTES / pitch.max(1) / BLOCK_UNIT).max(1);
        Ok(Self {
            shape: *shape,
            format,
            activations,
            coding,
            phases,
            vectors,
            weights_len: offset.checked_next_multiple_of(LINE).unwrap_or(usize::MAX),
            pitch,
            block_rows: (units * BLOCK_UNIT).min(MAX_BLOCK_ROWS),
        })
    }

    pub fn lens(&self) -> Lens {
        let phases = self.phases.len();
        Lens {
            weights: self.weights_len,
            sums: phases.saturating_mul(self.shape.out_channels),
            passes: 0,
            starts: phases.saturating_mul(self.vectors).saturating_mul(4 * self.format.lanes),
        }
    }

    fn panel_width(&self) -> usize {
        self.format.tile_vectors * self.format.lanes
    }

    fn group_panels(&self) -> usize {
        self.shape.group_outputs().div_ceil(self.panel_width())
    }

    fn panels(&self) -> usize {
        self.shape.groups * self.group_panels()
    }

    /// The output channels of some panels of one group.
    fn channels(&self, panels: Range<usize>) -> Range<usize> {
        let (group, outputs) = (panels.start / self.group_panels(), self.shape.group_outputs());
        let start = group * outputs + panels.start % self.group_panels() * self.panel_width();
        start..(start + panels.len() * self.panel_width()).min((group + 1) * outputs)
    }

    fn rows(&self) -> usize {
        self.shape.output_len() / self.shape.out_channels
    }

    /// A block takes in a short rest, which is not worth another pass over the weights.
    fn most_block_rows(&self) -> usize {
        (self.block_rows + BLOCK_UNIT / 2).min(self.rows())
    }

    fn row_terms_len(&self) -> usize {
        (4 * self.most_block_rows()).next_multiple_of(LINE)
    }

    /// The scratch memory of one thread: a block's row terms and operands, and a spare vector.
    pub fn scratch_len(&self) -> usize {
        self.row_terms_len() + self.most_block_rows() * self.pitch + WIDEST
    }

    /// How many parts to cut the rows and the panels into.
    fn cuts(&self, run: &Run) -> [usize; 2] {
        let threads = run.pool.threads();
        if threads == 1 {
            return [1, 1];
        }
        // A row of few weights is bound by memory rather than by its multiply-adds.
        let (rows, panels) = (self.rows(), self.panels());
        let row_work = (self.weights_len + run.starts.len())
            / self.phases.len()
            / (self.format.lanes * self.activations.weight_bytes());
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
        scratch: &mut [u8],
    ) {
        let (shape, activations) = (&self.shape, self.activations);
        let group = channels.start / shape.group_outputs();
        let weights = run.filter.weights[self.offset(phase, channels.start)..].as_ptr();
        let starts = run.starts[self.starts_offset(phase, channels.start)..].as_ptr();
        let input =
            run.input.get(group * shape.group_inputs() * activations.size..).unwrap_or_default();
        let (row_terms, gathered) = scratch.split_at_mut(self.row_terms_len());
        let len = phase.depth * activations.size * activations.growth();
        let in_place = phase.y.is_identity()
            && phase.x.is_identity()
            && !activations.widens()
            && activations.flip == 0
            && len.is_multiple_of(4)
            && (self.coding.zero == 0 || self.format.masks);
        while !rows.is_empty() {
            let mut count =
                if rows.len() <= self.most_block_rows() { rows.len() } else { self.block_rows };
            if shape.transposed {
                count = count.min(phase.x.outputs - rows.start % phase.x.outputs);
            }
            let (operands, pitch) = if in_place {
                let pitch = shape.in_channels * activations.size;
                (input[rows.start * pitch..].as_ptr(), pitch)
            } else {
                self.gather(run, phase, input, rows.start..rows.start + count, gathered)
            };
            let product = Product {
                operands,
                pitch,
                len,
                rows: count,
                weight_zero: self.coding.zero,
                row_terms: row_terms.as_mut_ptr().cast(),
                weights,
                starts,
                channels: channels.len(),
                target: self.target(run, phase, rows.start, channels.start),
            };
            // SAFETY: rows in place are whole dot products within the input, and are summed only under a
            // mask. Gathered rows have a chunk after each and a vector after all. The rest is the
            // plan of `new` and the caller's promise.
            unsafe { run.routines.multiply(product, run.output) };
            rows.start += count;
        }
    }

    /// Gathers the windows of a block. Returns their operands and the pitch of those.
    fn gather(
        &self,
        run: &Run,
        phase: &Phase,
        input: &[u8],
        mut rows: Range<usize>,
        gathered: &mut [u8],
    ) -> (*const u8, usize) {
        assert!(rows.len() * self.pitch <= gathered.len());
        let (mut y, mut x, size) = (phase.y, phase.x, self.activations.size);
        let pixel_pitch = self.shape.in_channels * size;
        let mut pixel_len = self.shape.group_inputs() * size;
        let (mut operands, mut pitch) = (gathered.as_mut_ptr(), self.pitch);
        let mut windows_pixel_pitch = pixel_pitch;
        let mut input = input;
        if y.is_identity() && x.is_identity() && self.shape.groups == 1 {
            // The block is one run of bytes: copy it as the one window of an image of one pixel.
            input = &input[rows.start * pixel_pitch..];
            pitch = pixel_len * self.activations.growth();
            pixel_len *= rows.len();
            windows_pixel_pitch = pixel_len;
            (y.inputs, y.outputs, x.inputs, x.outputs, rows) = (1, 1, 1, 1, 0..1);
        }
        let (mut line, mut column) = (rows.start / x.outputs, rows.start % x.outputs);
        while !rows.is_empty() {
            let count = rows.len().min(x.outputs - column);
            let windows = Windows {
                activations: self.activations,
                image: input
                    .get(line / y.outputs * y.inputs * x.inputs * pixel_pitch..)
                    .unwrap_or_default(),
                pixel_pitch: windows_pixel_pitch,
                pixel_len,
                y: &y,
                x: &x,
                row: line % y.outputs,
                columns: column..column + count,
                operands,
                pitch,
            };
            // SAFETY: `self.pitch` has room for a row and a chunk, and `gathered` for the rows.
            unsafe { run.routines.gather(&windows) };
            operands = operands.wrapping_add(count * pitch);
            (rows.start, line, column) = (rows.start + count, line + 1, 0);
        }
        (gathered.as_ptr(), pitch)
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
