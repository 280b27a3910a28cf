//! Depthwise convolution, with a channel in each lane.
//!
//! The image is walked down in strips of a few columns and channels. Each input row of a strip is
//! staged once, into a ring that stays in the first cache: padded, without its stride, and with as
//! many neighbouring taps in a lane as one dot product takes. An output is then a short sum of
//! terms, each a staged vector times a vector of weights, whatever the filter's shape.

mod pack;
mod stage;
mod tile;

use std::ops::Range;

pub(super) use stage::{StagedRow, stage};
pub(super) use tile::{OutputRow, filter};

use super::operands::{Activations, Coding};
use super::{ConvShape, Run};
use crate::buffer::{Buffer, LINE, run_with_scratch};
use crate::pool::part;
use crate::simd::Format;
use tile::PIXELS;

/// The bytes of the ring, unless the narrowest strip takes more.
const RING_BYTES: usize = 22 << 10;
/// Terms share staged columns if they are at most so many apart.
const MAX_SHIFT: usize = 16;
/// The vector multiply-adds that are worth a task.
const TASK_WORK: usize = 8000;
/// The fewest rows of a task, which stages the rows around them too.
const TASK_ROWS: usize = 7;

/// Staged columns, which are a stride apart in the input.
#[derive(Clone, Copy)]
struct Plane {
    /// The first column's distance from the left of the first window.
    offset: usize,
    /// The columns beyond one for each output.
    extra: usize,
}

#[derive(Clone)]
pub(super) struct Depthwise {
    shape: ConvShape,
    format: Format,
    activations: Activations,
    planes: Vec<Plane>,
    /// For each term of a filter row, its plane and its first column there.
    row_terms: Vec<(usize, usize)>,
    strip_columns: usize,
    strip_vectors: usize,
    /// The bytes of a plane's columns for one vector of channels.
    vector_pitch: usize,
    coding: Coding,
    weights: Buffer,
    /// For each channel, the sum of the weights less their zero point.
    weight_sums: Vec<i32>,
    /// For each vector of channels, the terms of all its passes.
    terms: Vec<usize>,
}

/// Some columns and vectors of channels.
struct Strip {
    columns: Range<usize>,
    vectors: Range<usize>,
    channels: Range<usize>,
}

fn plan_terms(shape: &ConvShape, group: usize) -> (Vec<Plane>, Vec<(usize, usize)>) {
    let (mut planes, mut terms, stride) = (Vec::<Plane>::new(), Vec::new(), shape.stride[1]);
    for offset in (0..shape.kernel[1]).step_by(group).map(|tap| tap * shape.dilation[1]) {
        let near =
            planes.iter().rev().take_while(|plane| (offset - plane.offset) / stride <= MAX_SHIFT);
        let shared =
            near.take(MAX_SHIFT).position(|plane| (offset - plane.offset).is_multiple_of(stride));
        if shared.is_none() {
            planes.push(Plane { offset, extra: 0 });
        }
        let index = planes.len() - 1 - shared.unwrap_or(0);
        planes[index].extra = (offset - planes[index].offset) / stride;
        terms.push((index, planes[index].extra));
    }
    (planes, terms)
}

impl Depthwise {
    /// Plans a layer. Its weights are yet to be packed.
    pub fn new(format: Format, shape: &ConvShape, activations: Activations) -> Self {
        let (planes, row_terms) = plan_terms(shape, activations.group);
        let extra = planes.iter().map(|plane| plane.extra).max().unwrap_or(0);
        let (bytes, vectors) = (4 * format.lanes, shape.out_channels.div_ceil(format.lanes));
        // A strip takes whole cache lines of the input, then all the columns that fit, then more
        // channels if there is room left.
        let cells = RING_BYTES / (shape.kernel[0] * planes.len() * bytes);
        let line_vectors = (LINE / (activations.size * format.lanes)).min(vectors);
        let tiles = shape.output[1].div_ceil(PIXELS).max(1);
        let most_tiles = ((cells / line_vectors).saturating_sub(extra) / PIXELS).max(1);
        let strip_columns = tiles.div_ceil(tiles.div_ceil(most_tiles)) * PIXELS;
        let lines = (cells / (strip_columns + extra) / line_vectors).max(1);
        let mut plan = Self {
            shape: *shape,
            format,
            activations,
            planes,
            row_terms,
            strip_columns,
            strip_vectors: (lines * line_vectors).min(vectors),
            vector_pitch: (strip_columns + extra) * bytes,
            coding: Coding::default(),
            weights: Buffer::zeroed(0),
            weight_sums: vec![0; shape.out_channels],
            terms: vec![0; vectors],
        };
        plan.weights = Buffer::zeroed(vectors * plan.vector_weights_len());
        plan
    }

    fn channels(&self, vectors: &Range<usize>) -> Range<usize> {
        let lanes = self.format.lanes;
        vectors.start * lanes..self.shape.out_channels.min(vectors.end * lanes)
    }

    fn pass_terms(&self) -> usize {
        self.shape.kernel[0] * self.row_terms.len()
    }

    fn most_terms(&self) -> usize {
        self.max_passes() * self.pass_terms()
    }

    fn vector_weights_len(&self) -> usize {
        (1 + self.most_terms()) * 4 * self.format.lanes
    }

    fn plane_pitch(&self) -> usize {
        self.strip_vectors * self.vector_pitch
    }

    /// The bytes of a staged row.
    fn slot_pitch(&self) -> usize {
        self.planes.len() * self.plane_pitch()
    }

    fn ring_len(&self) -> usize {
        self.shape.kernel[0] * self.slot_pitch()
    }

    /// The scratch memory of one thread: the ring, and the offsets of the terms.
    pub fn scratch_len(&self) -> usize {
        self.ring_len() + self.most_terms() * size_of::<usize>()
    }

    /// # Safety
    /// `run` has this layer's routines, and an input and an output of its shape.
    pub unsafe fn run(&self, run: &Run, scratch: &mut [u8]) {
        let [height, width] = self.shape.output;
        let (lines, vectors) = (self.shape.batch * height, self.terms.len());
        let worth = (lines * width * vectors).saturating_mul(self.pass_terms() + 4) / TASK_WORK;
        let line_parts = run.pool.parts(worth.min(lines / TASK_ROWS));
        // Tasks keep to whole cache lines of the output.
        let unit = (LINE / (run.output.size() * self.format.lanes)).max(1);
        let units = vectors.div_ceil(unit);
        let vector_parts = (worth.min(run.pool.threads()) / line_parts).clamp(1, units);
        let scratch = (scratch, self.scratch_len());
        run_with_scratch(run.pool, line_parts * vector_parts, scratch, &|task, scratch| {
            let lines = part(lines, line_parts, task / vector_parts);
            let units = part(units, vector_parts, task % vector_parts);
            let last_vector = vectors.min(units.end * unit);
            for image in lines.start / height..lines.end.div_ceil(height) {
                let rows = lines.start.saturating_sub(image * height)
                    ..height.min(lines.end - image * height);
                for column in (0..width).step_by(self.strip_columns) {
                    for vector in (units.start * unit..last_vector).step_by(self.strip_vectors) {
                        let vectors = vector..last_vector.min(vector + self.strip_vectors);
                        let columns = column..width.min(column + self.strip_columns);
                        let strip = Strip { columns, channels: self.channels(&vectors), vectors };
                        // SAFETY: the caller's promise, and no two tasks share a row and a channel.
                        unsafe { self.walk(run, &strip, image, rows.clone(), scratch) };
                    }
                }
            }
        });
    }

    /// Computes some rows of a strip.
    ///
    /// # Safety
    /// As for [`Self::run`], and nothing else uses that part of the output.
    unsafe fn walk(
        &self,
        run: &Run,
        strip: &Strip,
        image: usize,
        rows: Range<usize>,
        scratch: &mut [u8],
    ) {
        let shape = &self.shape;
        let (ring, offsets) = scratch.split_at_mut(self.ring_len());
        let offsets: &mut [usize] = bytemuck::cast_slice_mut(offsets);
        let (taps, dilation) = (shape.kernel[0], shape.dilation[0]);
        // Output rows that are a dilation apart share all their input rows but a stride's.
        for first in rows.clone().take(dilation) {
            let (mut slot, mut fresh) = (0, taps);
            for y in (first..rows.end).step_by(dilation) {
                for tap in taps - fresh..taps {
                    let source =
                        (y * shape.stride[0] + tap * dilation).checked_sub(shape.padding[0]);
                    let line =
                        source.filter(|&y| y < shape.input[0]).map(|y| image * shape.input[0] + y);
                    self.stage(run, strip, line, &mut ring[slot * self.slot_pitch()..]);
                    slot = if slot + 1 == taps { 0 } else { slot + 1 };
                }
                fresh = taps.min(shape.stride[0]);
                self.locate_terms(slot, offsets);
                let pixel = (image * shape.output[0] + y) * shape.output[1] + strip.columns.start;
                let row = OutputRow {
                    staged: ring.as_ptr(),
                    vector_pitch: self.vector_pitch,
                    offsets,
                    terms: &self.terms[strip.vectors.clone()],
                    weights: self.weights[strip.vectors.start * self.vector_weights_len()..]
                        .as_ptr(),
                    columns: strip.columns.len(),
                    channels: strip.channels.len(),
                    target: run.target.offset(pixel, strip.channels.start, run.output.size()),
                };
                // SAFETY: each plane has whole tiles and its extra columns, for the strip's vectors.
                // The rest is the caller's promise.
                unsafe { run.routines.filter(&row, run.output) };
            }
        }
    }

    /// Stages a line of the input, or padding, at the start of `slot`.
    fn stage(&self, run: &Run, strip: &Strip, line: Option<usize>, slot: &mut [u8]) {
        let shape = &self.shape;
        let pixel_pitch = shape.in_channels * self.activations.size;
        // Stale bytes in the unused columns of a tile could be subnormal floats, which are slow.
        let unit = if self.activations.is_float() { PIXELS } else { 1 };
        for (index, plane) in self.planes.iter().enumerate() {
            let left = strip.columns.start * shape.stride[1] + plane.offset;
            let row = StagedRow {
                activations: self.activations,
                line: &run.input[line.unwrap_or(0) * shape.input[1] * pixel_pitch..],
                width: line.map_or(0, |_| shape.input[1]),
                pixel_pitch,
                channels: strip.channels.clone(),
                multiplier: shape.group_outputs(),
                first: left as isize - shape.padding[1] as isize,
                stride: shape.stride[1],
                dilation: shape.dilation[1],
                taps: shape.kernel[1],
                columns: strip.columns.len().next_multiple_of(unit) + plane.extra,
                staged: slot[index * self.plane_pitch()..][..self.plane_pitch()].as_mut_ptr(),
                vector_pitch: self.vector_pitch,
            };
            // SAFETY: a plane has room for a strip, and the line is one of the input's.
            unsafe { run.routines.stage(&row) };
        }
    }

    /// Finds each term's operands in the ring, whose oldest row is in slot `top`.
    fn locate_terms(&self, top: usize, offsets: &mut [usize]) {
        let (slot_pitch, plane_pitch) = (self.slot_pitch(), self.plane_pitch());
        let mut offsets = offsets.iter_mut();
        for _ in 0..self.max_passes() {
            for slot in (top..self.shape.kernel[0]).chain(0..top) {
                for (&(plane, column), offset) in self.row_terms.iter().zip(&mut offsets) {
                    *offset =
                        slot * slot_pitch + plane * plane_pitch + column * 4 * self.format.lanes;
                }
            }
        }
    }
}
