//! Depthwise convolution, with a channel in each lane.

mod pack;
mod ring;
mod slide;
mod stage;
mod tile;

use std::ops::Range;

use ring::Ring;
pub(super) use slide::{Band, slide};
pub(super) use stage::{StagedRow, stage};
pub(super) use tile::{OutputRow, filter};

use super::operands::{Activations, Coding};
use super::plan::Lens;
use super::{ConvShape, Run};
use crate::pool::part;
use crate::room::{OutOfMemory, ensure_room};
use crate::scratch::{LINE, run_with_scratch};
use crate::simd::Format;

/// The vector multiply-adds that are worth a task.
const TASK_WORK: usize = 8000;
/// The fewest rows of a task, which reads the rows around them too.
const TASK_ROWS: usize = 6;

pub(super) struct Depthwise {
    shape: ConvShape,
    format: Format,
    pub activations: Activations,
    /// Without one, the window slides.
    ring: Option<Ring>,
    /// The vectors of weights that cover the filter once.
    pass_terms: usize,
    pub coding: Coding,
}

/// Some output rows of an image, for some vectors of channels.
#[derive(Clone)]
struct Part {
    image: usize,
    rows: Range<usize>,
    vectors: Range<usize>,
}

impl Depthwise {
    pub fn new(
        format: Format,
        shape: &ConvShape,
        activations: Activations,
        coding: Coding,
    ) -> Result<Self, OutOfMemory> {
        ensure_room(shape.kernel[1].saturating_mul(ring::PLAN_BYTES_PER_TAP))?;
        Ok(Self {
            shape: *shape,
            format,
            activations,
            ring: (!slide::suits(format, shape)).then(|| Ring::new(format, shape, activations)),
            pass_terms: shape.kernel[0] * shape.kernel[1].div_ceil(activations.group),
            coding,
        })
    }

    pub fn slides(&self) -> bool {
        self.ring.is_none()
    }

    fn vectors(&self) -> usize {
        self.shape.out_channels.div_ceil(self.format.lanes)
    }

    pub fn lens(&self) -> Lens {
        let starts = self.vectors().saturating_mul(4 * self.format.lanes);
        let weights = starts.saturating_mul(self.most_terms()).checked_next_multiple_of(LINE);
        let (sums, passes) = (self.shape.out_channels, self.vectors());
        Lens { weights: weights.unwrap_or(usize::MAX), sums, passes, starts }
    }

    /// The starts and the weights of the vectors of channels from `vector` on.
    fn constants(&self, run: &Run, vector: usize) -> [*const u8; 2] {
        let starts = &run.starts[vector * 4 * self.format.lanes..];
        [starts, &run.filter.weights[vector * self.vector_weights_len()..]].map(<[u8]>::as_ptr)
    }

    fn channels(&self, vectors: &Range<usize>) -> Range<usize> {
        let lanes = self.format.lanes;
        vectors.start * lanes..self.shape.out_channels.min(vectors.end * lanes)
    }

    fn most_terms(&self) -> usize {
        self.max_passes() * self.pass_terms
    }

    fn vector_weights_len(&self) -> usize {
        self.most_terms() * 4 * self.format.lanes
    }

    /// The scratch memory of one thread.
    pub fn scratch_len(&self) -> usize {
        self.ring.as_ref().map_or(0, |ring| ring.scratch_len(self))
    }

    /// # Safety
    /// `run` has this layer's routines and constants, and an input and an output of its shape.
    pub unsafe fn run(&self, run: &Run, scratch: &mut [u8]) {
        let [height, width] = self.shape.output;
        let (lines, vectors) = (self.shape.batch * height, self.vectors());
        let worth = (lines * width * vectors).saturating_mul(self.pass_terms + 4) / TASK_WORK;
        let line_parts = run.pool.parts(worth.min(lines / TASK_ROWS));
        // Tasks keep to whole cache lines of the output.
        let unit = (LINE / (run.output.size() * self.format.lanes)).max(1);
        let units = vectors.div_ceil(unit);
        let vector_parts = (worth.min(run.pool.threads()) / line_parts).clamp(1, units);
        let scratch = (scratch, self.scratch_len());
        run_with_scratch(run.pool, line_parts * vector_parts, scratch, &|task, scratch| {
            let lines = part(lines, line_parts, task / vector_parts);
            let units = part(units, vector_parts, task % vector_parts);
            for image in lines.start / height..lines.end.div_ceil(height) {
                let top = image * height;
                let rows = lines.start.saturating_sub(top)..height.min(lines.end - top);
                let part = Part {
                    image,
                    rows,
                    vectors: units.start * unit..vectors.min(units.end * unit),
                };
                // SAFETY: the caller's promise, and no two tasks share a row and a channel.
                unsafe {
                    match &self.ring {
                        Some(ring) => ring.run(self, run, &part, scratch),
                        None => self.slide(run, &part),
                    }
                }
            }
        });
    }
}
