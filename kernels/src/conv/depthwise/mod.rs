//! Depthwise convolution, with a channel in each lane and weights that slide along a row.

mod lines;
mod pack;
mod slides;
mod tile;

use std::ops::Range;
use std::ptr::without_provenance;

use lines::Lines;
pub(super) use lines::interleave;
use slides::Slide;
use tile::{FEW_PIXELS, PIXELS};
pub(super) use tile::{Tiles, filter};

use super::operands::{Activations, Coding};
use super::output::OutputCursor;
use super::plan::Lens;
use super::shape::{SLACK, Spacing};
use super::{ConvShape, Run, inside};
use crate::pool::part;
use crate::scratch::{LINE, run_with_scratch, take};
use crate::simd::Format;

/// The vector multiply-adds that are worth a task.
const TASK_WORK: usize = 8000;
/// A larger input is prefetched.
const CACHED_BYTES: usize = 1 << 20;
/// The fewest rows of a task, which reads the rows around them too.
const TASK_ROWS: usize = 3;

pub(super) struct Depthwise {
    shape: ConvShape,
    format: Format,
    pub activations: Activations,
    /// The lines of the input that one operand holds, and its bytes.
    group: usize,
    operand_size: usize,
    /// The terms that cover the filter once. Each is a vector of weights for one operand.
    pass_terms: usize,
    spacing: Spacing,
    pub coding: Coding,
}

impl Depthwise {
    pub fn new(
        format: Format,
        shape: &ConvShape,
        activations: Activations,
        coding: Coding,
    ) -> Self {
        let (group, operand_size) =
            if format.planar && activations.widens() { (1, 2) } else { (activations.group, 4) };
        let (pass_terms, spacing) =
            (shape.kernel[0].div_ceil(group) * shape.kernel[1], slides::spacing(shape));
        Self {
            shape: *shape,
            format,
            activations,
            group,
            operand_size,
            pass_terms,
            spacing,
            coding,
        }
    }

    /// Whether making whole lines of operands is in proportion to the job. It is not where strides,
    /// dilations or padding skip nearly all of them.
    pub fn is_in_proportion(&self) -> bool {
        let shape = &self.shape;
        let reads_enough =
            shape.input[1] / SLACK <= shape.output[1].saturating_mul(shape.kernel[1]);
        Lines::are_in_place(self) || reads_enough && shape.can_afford(self.scratch_len())
    }

    fn term_rows(&self) -> usize {
        self.shape.kernel[0].div_ceil(self.group)
    }

    fn term_len(&self) -> usize {
        4 * self.format.lanes
    }

    /// The bytes of a pixel's operands.
    fn pixel_pitch(&self) -> usize {
        self.shape.out_channels * self.operand_size
    }

    fn vectors(&self) -> usize {
        self.shape.out_channels.div_ceil(self.format.lanes)
    }

    pub fn lens(&self) -> Lens {
        let starts = self.vectors().saturating_mul(4 * self.format.lanes);
        let weights = starts.saturating_mul(self.most_terms()).checked_next_multiple_of(LINE);
        let (sums, extents) = (self.shape.out_channels, self.vectors());
        Lens { weights: weights.unwrap_or(usize::MAX), sums, extents, starts }
    }

    fn most_terms(&self) -> usize {
        self.max_passes() * self.pass_terms
    }

    fn vector_weights_len(&self) -> usize {
        self.most_terms() * self.term_len()
    }

    /// The most bytes of the slides and of their addresses.
    fn list_lens(&self) -> [usize; 2] {
        let addresses = PIXELS * size_of::<usize>();
        [size_of::<Slide>(), addresses].map(|each| self.pass_terms.saturating_mul(each))
    }

    /// The scratch memory of one thread.
    pub fn scratch_len(&self) -> usize {
        let lens = self.list_lens().into_iter().chain(Lines::lens(self));
        lens.fold(0, |sum, len| sum.saturating_add(len).saturating_add(LINE))
    }

    /// How many parts to cut the lines into, and into how many units and parts the vectors.
    fn cuts(&self, run: &Run, unit: usize) -> [usize; 3] {
        if run.pool.threads() == 1 {
            return [1; 3];
        }
        let (lines, width) = (self.shape.batch * self.shape.output[0], self.shape.output[1]);
        let worth =
            (lines * width * self.vectors()).saturating_mul(self.pass_terms + 4) / TASK_WORK;
        let line_parts = run.pool.parts(worth.min(lines / TASK_ROWS));
        // The last unit takes the rest too, since a last vector overlaps the one before it.
        let units = (self.shape.out_channels / self.format.lanes / unit).max(1);
        [line_parts, units, (worth.min(run.pool.threads()) / line_parts).clamp(1, units)]
    }

    /// # Safety
    /// `run` has this layer's routines and constants, and an input and an output of its shape.
    pub unsafe fn run(&self, run: &Run, scratch: &mut [u8]) {
        // Tasks keep to whole cache lines of the output.
        let unit = (LINE / (run.output.size() * self.format.lanes)).max(1);
        let [line_parts, units, vector_parts] = self.cuts(run, unit);
        let scratch = (scratch, self.scratch_len());
        run_with_scratch(run.pool, line_parts * vector_parts, scratch, &|task, scratch| {
            let lines =
                part(self.shape.batch * self.shape.output[0], line_parts, task / vector_parts);
            let own = part(units, vector_parts, task % vector_parts);
            let vectors =
                own.start * unit..if own.end == units { self.vectors() } else { own.end * unit };
            let target = run.target.below(lines.start * self.shape.output[1]);
            // SAFETY: the caller's promise, and no two tasks share a line and a channel.
            unsafe { self.compute(&Run { target, ..*run }, lines, vectors, scratch) };
        });
    }

    /// Computes some lines of the output, counted through the batch.
    ///
    /// # Safety
    /// As for [`Self::run`], but the target is the first of these lines, which nothing else uses.
    pub unsafe fn compute_lines(&self, run: &Run, lines: Range<usize>, scratch: &mut [u8]) {
        // SAFETY: the caller's promise.
        unsafe { self.compute(run, lines, 0..self.vectors(), scratch) }
    }

    /// # Safety
    /// As for [`Self::compute_lines`], for some vectors of channels.
    unsafe fn compute(
        &self,
        run: &Run,
        lines: Range<usize>,
        vectors: Range<usize>,
        mut scratch: &mut [u8],
    ) {
        let (shape, [height, width]) = (&self.shape, self.shape.output);
        let [slides, addresses] = self.list_lens();
        let (slides, addresses) = (take(&mut scratch, slides), take(&mut scratch, addresses));
        let mut input = Lines::new(self, run, scratch);
        let (spacing, dilation) = (self.spacing.pixels, shape.dilation[0]);
        let is_dense = spacing == 1 && shape.stride[1] == 1 && Lines::are_in_place(self);
        let looks_ahead = is_dense && run.input.len() > CACHED_BYTES;
        // Rows that are a dilation apart share their lines.
        for line in
            lines.clone().take(dilation).flat_map(|first| (first..lines.end).step_by(dilation))
        {
            let sources = input.of_window(line / height, line % height);
            let lowest = sources.lines[sources.lines.len() - 1];
            let slides = self.write_slides(sources.lines, slides);
            for mut x in 0..spacing {
                while x < width {
                    let left = (x * shape.stride[1]).wrapping_sub(shape.padding[1]);
                    let [count, pixels] = self.next_tiles(x, left);
                    let tile_width = if pixels <= FEW_PIXELS { FEW_PIXELS } else { PIXELS };
                    self.write_addresses(slides, &sources, [left, tile_width], addresses);
                    let target = run.target.below((line - lines.start) * width + x);
                    let tiles = Tiles {
                        is_float: self.activations.is_float(),
                        slides,
                        addresses: addresses.as_ptr(),
                        count,
                        pixels,
                        input_pitch: (spacing * shape.stride[1])
                            .wrapping_mul(PIXELS * self.pixel_pitch()),
                        channels: shape.out_channels,
                        vectors: vectors.clone(),
                        starts: run.starts.as_ptr(),
                        weights: run.filter.weights.as_ptr(),
                        vector_pitch: self.vector_weights_len(),
                        pass_pitch: self.pass_len(),
                        tap_pitch: self.spacing.taps * self.term_len(),
                        passes: run.filter.extents,
                        target: OutputCursor { pitch: target.pitch * spacing, ..target },
                        looks_ahead,
                        new_input: without_provenance(
                            lowest.wrapping_add(left.wrapping_mul(self.pixel_pitch())),
                        ),
                    };
                    // SAFETY: the first tile's addresses are pixels of whole lines or of the padding,
                    // and further tiles stay within those lines. The rest is the caller's promise.
                    unsafe { run.routines.filter(&tiles, run.output) };
                    x += count * pixels * spacing;
                }
            }
        }
    }

    /// How many tiles of how many pixels share their addresses, from output `x` on, whose window starts
    /// at column `left`. Only whole tiles within the image do.
    fn next_tiles(&self, x: usize, left: usize) -> [usize; 2] {
        let (shape, spacing) = (&self.shape, self.spacing.pixels);
        let rest = inside(x as isize, spacing, usize::MAX, shape.output[1]).end;
        let starts = shape.input[1].saturating_sub((shape.kernel[1] - 1) * shape.dilation[1]);
        let inner = inside(left as isize, spacing * shape.stride[1], rest, starts);
        if inner.start == 0 && inner.end >= PIXELS {
            [inner.end / PIXELS, PIXELS]
        } else {
            [1, rest.min(if rest <= FEW_PIXELS + 1 { FEW_PIXELS } else { PIXELS })]
        }
    }
}
