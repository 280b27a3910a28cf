//! Depthwise filters of any shape.
//!
//! The image is walked down in strips of a few columns and channels. Each input row of a strip is
//! staged once, into a ring that stays in the first cache: padded, without its stride, and with as
//! many neighbouring taps in a lane as one dot product takes. An output is then a short sum of
//! terms, each a staged vector times a vector of weights.

use std::ops::Range;

use super::stage::StagedRow;
use super::tile::{OutputRow, PIXELS};
use super::{Depthwise, Part};
use crate::conv::operands::Activations;
use crate::conv::{ConvShape, Run};
use crate::scratch::LINE;
use crate::simd::Format;

/// The bytes of the ring, unless the narrowest strip takes more.
const RING_BYTES: usize = 22 << 10;
/// Terms share staged columns if they are at most so many apart.
const MAX_SHIFT: usize = 16;

/// A bound on what planning allocates for each column of the filter.
pub(super) const PLAN_BYTES_PER_TAP: usize = 16 * size_of::<usize>();

/// Staged columns, which are a stride apart in the input.
#[derive(Clone, Copy)]
struct Plane {
    /// The first column's distance from the left of the first window.
    offset: usize,
    /// The columns beyond one for each output.
    extra: usize,
}

/// The layout of the ring: a slot for each row of the filter, of planes, of vectors of channels.
pub(super) struct Ring {
    planes: Vec<Plane>,
    /// For each term of a filter row, where its first column lies in a slot.
    row_terms: Vec<usize>,
    strip_columns: usize,
    strip_vectors: usize,
    /// The bytes of each level.
    vector_pitch: usize,
    plane_pitch: usize,
    slot_pitch: usize,
    len: usize,
}

/// Some columns of a part.
struct Strip<'a> {
    layer: &'a Depthwise,
    run: &'a Run<'a>,
    part: Part,
    columns: Range<usize>,
}

/// The planes, and for each term of a filter row its plane and its first column there.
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

impl Ring {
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
        let strip_vectors = (lines * line_vectors).min(vectors);
        let vector_pitch = (strip_columns + extra) * bytes;
        let plane_pitch = strip_vectors * vector_pitch;
        let slot_pitch = planes.len() * plane_pitch;
        Self {
            planes,
            row_terms: row_terms
                .iter()
                .map(|(plane, column)| plane * plane_pitch + column * bytes)
                .collect(),
            strip_columns,
            strip_vectors,
            vector_pitch,
            plane_pitch,
            slot_pitch,
            len: shape.kernel[0] * slot_pitch,
        }
    }

    /// The scratch memory of one thread: the ring, and the offsets of the terms.
    pub fn scratch_len(&self, layer: &Depthwise) -> usize {
        self.len + layer.most_terms() * size_of::<usize>()
    }

    /// # Safety
    /// As for [`Depthwise::run`], the ring is the layer's, and nothing else uses this part of the
    /// output.
    pub unsafe fn run(&self, layer: &Depthwise, run: &Run, part: &Part, scratch: &mut [u8]) {
        let width = layer.shape.output[1];
        for column in (0..width).step_by(self.strip_columns) {
            for vector in part.vectors.clone().step_by(self.strip_vectors) {
                let vectors = vector..part.vectors.end.min(vector + self.strip_vectors);
                let columns = column..width.min(column + self.strip_columns);
                let strip = Strip { layer, run, part: Part { vectors, ..part.clone() }, columns };
                // SAFETY: the caller's promise.
                unsafe { self.walk(&strip, scratch) };
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn walk(&self, strip: &Strip, scratch: &mut [u8]) {
        let Strip { layer, run, part, columns } = strip;
        let (shape, channels) = (&layer.shape, layer.channels(&part.vectors));
        let (ring, offsets) = scratch.split_at_mut(self.len);
        let offsets: &mut [usize] = bytemuck::cast_slice_mut(offsets);
        let (taps, dilation) = (shape.kernel[0], shape.dilation[0]);
        let [starts, weights] = layer.constants(run, part.vectors.start);
        // Output rows that are a dilation apart share all their input rows but a stride's.
        for first in part.rows.clone().take(dilation) {
            let (mut slot, mut fresh) = (0, taps);
            for y in (first..part.rows.end).step_by(dilation) {
                for tap in taps - fresh..taps {
                    let source =
                        (y * shape.stride[0] + tap * dilation).checked_sub(shape.padding[0]);
                    let source = source.filter(|&y| y < shape.input[0]);
                    self.stage(strip, source, &mut ring[slot * self.slot_pitch..]);
                    slot = if slot + 1 == taps { 0 } else { slot + 1 };
                }
                fresh = taps.min(shape.stride[0]);
                self.locate_terms(layer, slot, offsets);
                let pixel = (part.image * shape.output[0] + y) * shape.output[1] + columns.start;
                let row = OutputRow {
                    staged: ring.as_ptr(),
                    vector_pitch: self.vector_pitch,
                    offsets,
                    pass_terms: taps * self.row_terms.len(),
                    passes: &run.filter.passes[part.vectors.clone()],
                    starts,
                    weights,
                    columns: columns.len(),
                    channels: channels.len(),
                    target: run.target.offset(pixel, channels.start, run.output.size()),
                };
                // SAFETY: each plane has whole tiles and its extra columns, for the strip's vectors.
                // The rest is the caller's promise.
                unsafe { run.routines.filter(&row, run.output) };
            }
        }
    }

    /// Stages a row of the input, or padding, at the start of `slot`.
    fn stage(&self, strip: &Strip, y: Option<usize>, slot: &mut [u8]) {
        let Strip { layer, run, part, columns } = strip;
        let (shape, activations) = (&layer.shape, layer.activations);
        let pixel_pitch = shape.in_channels * activations.size;
        let line = y.map_or(0, |y| part.image * shape.input[0] + y);
        // Stale bytes in the unused columns of a tile could be subnormal floats, which are slow.
        let tiled = if activations.is_float() {
            columns.len().next_multiple_of(PIXELS)
        } else {
            columns.len()
        };
        for (index, plane) in self.planes.iter().enumerate() {
            let left = columns.start * shape.stride[1] + plane.offset;
            let row = StagedRow {
                activations,
                line: &run.input[line * shape.input[1] * pixel_pitch..],
                width: y.map_or(0, |_| shape.input[1]),
                pixel_pitch,
                channels: layer.channels(&part.vectors),
                multiplier: shape.group_outputs(),
                first: left as isize - shape.padding[1] as isize,
                stride: shape.stride[1],
                dilation: shape.dilation[1],
                taps: shape.kernel[1],
                columns: tiled + plane.extra,
                staged: slot[index * self.plane_pitch..][..self.plane_pitch].as_mut_ptr(),
                vector_pitch: self.vector_pitch,
            };
            // SAFETY: a plane has room for a strip, and the line is one of the input's.
            unsafe { run.routines.stage(&row) };
        }
    }

    /// Finds each term's operands in the ring, whose oldest row is in slot `top`.
    fn locate_terms(&self, layer: &Depthwise, top: usize, offsets: &mut [usize]) {
        let mut offsets = offsets.iter_mut();
        for _ in 0..layer.max_passes() {
            for slot in (top..layer.shape.kernel[0]).chain(0..top) {
                for (term, offset) in self.row_terms.iter().zip(&mut offsets) {
                    *offset = slot * self.slot_pitch + term;
                }
            }
        }
    }
}
