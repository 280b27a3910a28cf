//! Depthwise convolution of bytes that are widened in registers.
//!
//! Where operands are four times as large as their bytes, lines of them would not stay in the first
//! cache. So a band of lines is copied as bytes, with its padding and without its strides. Each tap is
//! then a fixed distance from an output's own place, and a vector may run on into the next pixels.

mod fill;
mod pack;
mod tile;

use std::cmp::min_by_key;
use std::ops::Range;

pub(super) use fill::{Source, fill};
pub(super) use tile::{Band, filter};

use super::operands::{Activations, Coding};
use super::output::OutputCursor;
use super::plan::Lens;
use super::shape::Spacing;
use super::{ConvShape, Run, div_rem};
use crate::pool::part;
use crate::scratch::{LINE, aligned, run_with_scratch, take};
use crate::simd::{Format, WIDEST};

/// The bytes of a band, unless its fewest lines take more.
const BAND_BYTES: usize = 20 << 10;
/// The fewest output lines of a band, which copies the lines around them too.
const BAND_LINES: usize = 4;
/// The most channels of a period of several pixels, which each have their own weights.
const PERIOD_CHANNELS: usize = 288;
/// The products that are worth a task.
const TASK_WORK: usize = 100_000;

/// What the order of the packed weights depends on, beside the filter's shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tiling {
    /// The channels of some neighbouring pixels, after which the vectors' weights repeat.
    period: usize,
    /// The taps of a tile's upper window that the lower one does not cover.
    own_taps: usize,
}

pub(super) struct Banded {
    shape: ConvShape,
    pub activations: Activations,
    pub coding: Coding,
    pub tiling: Tiling,
    /// The bytes of a vector.
    width: usize,
    /// A band's output lines are `y.pixels` apart. It has a plane for each of `x.taps` taps.
    y: Spacing,
    x: Spacing,
    /// The pixels and the bytes of a line of a plane.
    plane_width: usize,
    line_pitch: usize,
    /// The most output lines of a band.
    band_lines: usize,
    /// Pairs of taps: those whose inputs both windows of a tile cover, and all.
    shared_terms: usize,
    terms: usize,
}

/// The pixels of a plane, if taps that are so spaced share one.
fn plane_width(shape: &ConvShape, x: Spacing) -> usize {
    shape.output[1] + (shape.kernel[1] - 1) / x.taps * x.pixels
}

/// The shortest period that leaves few lanes idle. It fills a vector if a line does.
fn period(shape: &ConvShape, width: usize) -> usize {
    let (channels, pixels) = (shape.out_channels, shape.output[1].max(1));
    let vectors = |count: usize| pixels.div_ceil(count) * (count * channels).div_ceil(width);
    let fewest = width.div_ceil(channels).min(pixels);
    let longer = fewest + 1..=pixels.min(PERIOD_CHANNELS / channels);
    let pays = |count, best| vectors(count) < vectors(best) - vectors(best) / 16;
    channels * longer.fold(fewest, |best, count| if pays(count, best) { count } else { best })
}

impl Banded {
    pub fn new(
        format: Format,
        shape: &ConvShape,
        activations: Activations,
        coding: Coding,
    ) -> Self {
        let width = 4 * format.lanes;
        // The windows of a column share their lines, but only a row's pixels can share a vector.
        let shape = if shape.out_channels < width { shape.laid_flat() } else { shape.stood_up() };
        let (y, [lines, columns]) = (shape.spacing(0), shape.kernel);
        let line_width = |x: &Spacing| x.taps.saturating_mul(plane_width(&shape, *x));
        let x = min_by_key(Spacing::apart(columns), shape.spacing(1), line_width);
        let plane_width = plane_width(&shape, x);
        let line_pitch = plane_width.saturating_mul(shape.out_channels);
        let fitting = BAND_BYTES / line_pitch.saturating_mul(x.taps).max(1);
        let band_lines = (fitting.saturating_sub(lines - y.taps) / y.taps / 2 * 2).max(BAND_LINES);
        let shared_terms = ((lines - y.taps) * columns).div_ceil(2);
        Self {
            shape,
            activations,
            coding,
            tiling: Tiling { period: period(&shape, width), own_taps: y.taps * columns },
            width,
            y,
            x,
            plane_width,
            line_pitch,
            band_lines: band_lines.min(shape.output[0].div_ceil(y.pixels)).max(1),
            shared_terms,
            terms: shared_terms + (y.taps * columns).div_ceil(2),
        }
    }

    /// The vectors of a period.
    fn vectors(&self) -> usize {
        self.tiling.period.div_ceil(self.width)
    }

    /// The bytes of the operands, the weights or the sums of one vector of channels.
    fn widened_len(&self) -> usize {
        4 * self.width
    }

    pub fn lens(&self) -> Lens {
        let starts = self.vectors().saturating_mul(self.widened_len());
        let weights = starts.saturating_mul(2 * self.terms);
        Lens { weights, sums: self.shape.out_channels, extents: 0, starts }
    }

    /// The bytes of a plane.
    fn plane_len(&self) -> usize {
        self.lines_under(self.band_lines).saturating_mul(self.line_pitch)
    }

    /// The lines of a band that gives so many.
    fn lines_under(&self, output_lines: usize) -> usize {
        ((output_lines - 1).saturating_mul(self.y.taps)).saturating_add(self.shape.kernel[0])
    }

    /// The elements of a line of the output.
    fn line_len(&self) -> usize {
        self.shape.output[1] * self.shape.out_channels
    }

    /// The bytes of the terms' offsets, of a band, and of its outputs if a vector would pass their ends.
    fn part_lens(&self) -> [usize; 3] {
        let band = self.plane_len().saturating_mul(self.x.taps);
        let short_lines = if self.line_len() < self.width { self.band_lines } else { 0 };
        [
            self.terms.saturating_mul(size_of::<[usize; 2]>()),
            band.saturating_add(WIDEST),
            short_lines * self.widened_len(),
        ]
    }

    /// The scratch memory of one thread.
    pub fn scratch_len(&self) -> usize {
        self.part_lens()
            .into_iter()
            .fold(0, |sum, len| sum.saturating_add(len).saturating_add(LINE))
    }

    /// # Safety
    /// `run` has this layer's routines and constants, and an input and an output of its shape.
    pub unsafe fn run(&self, run: &Run, scratch: &mut [u8]) {
        let lines = self.shape.batch * self.shape.output[0];
        let worth = self.shape.output_len().saturating_mul(2 * self.terms + 4) / TASK_WORK;
        let tasks = run.pool.parts(worth.min(lines / (BAND_LINES - 1)));
        if tasks == 1 {
            // SAFETY: the caller's promise.
            return unsafe { self.compute(run, 0..lines, aligned(scratch)) };
        }
        run_with_scratch(run.pool, tasks, (scratch, self.scratch_len()), &|task, scratch| {
            let pairs = part(lines.div_ceil(2), tasks, task);
            // SAFETY: the caller's promise, and no two tasks share a line.
            unsafe { self.compute(run, 2 * pairs.start..lines.min(2 * pairs.end), scratch) };
        });
    }

    /// Writes where each term's taps lie from a window's first. Those of the shared terms come first.
    fn write_offsets(&self, offsets: &mut [[usize; 2]]) {
        let ([lines, columns], plane_len) = (self.shape.kernel, self.plane_len());
        let (shared, own) = offsets.split_at_mut(self.shared_terms);
        for (terms, lines) in [(own, 0..self.y.taps), (shared, self.y.taps..lines)] {
            let mut taps = terms.as_flattened_mut().iter_mut();
            for line in lines {
                let (mut plane, mut start) = (0, line * self.line_pitch);
                for tap in taps.by_ref().take(columns) {
                    (*tap, plane) = (start + plane * plane_len, plane + 1);
                    if plane == self.x.taps {
                        (plane, start) = (0, start + self.x.pixels * self.shape.out_channels);
                    }
                }
            }
            // An odd tap's partner has no weight.
            taps.for_each(|tap| *tap = 0);
        }
    }

    /// Computes some lines of the output, counted through the batch.
    ///
    /// # Safety
    /// As for [`Self::run`], and nothing else uses these lines.
    unsafe fn compute(&self, run: &Run, mut lines: Range<usize>, mut scratch: &mut [u8]) {
        let [offsets, bytes, staged] = self.part_lens();
        let offsets = take(&mut scratch, offsets);
        let [bytes, staged]: [&mut [u8]; 2] = [bytes, staged].map(|len| take(&mut scratch, len));
        self.write_offsets(offsets);
        let ([height, width], apart) = (self.shape.output, self.y.pixels);
        while !lines.is_empty() {
            let (image, top) = div_rem(lines.start, height);
            let end = height.min(top + lines.len());
            for mut first in (top..end).take(apart) {
                while first < end {
                    let count =
                        (if apart == 1 { end - first } else { (end - first).div_ceil(apart) })
                            .min(self.band_lines);
                    let source = Source { layer: self, input: run.input, image, first, count };
                    run.routines.fill_band(&source, bytes);
                    let own = run.target.below((image * height + first) * width);
                    let target =
                        OutputCursor { pitch: own.pitch * width * apart.min(height), ..own };
                    let band = Band {
                        layer: self,
                        bytes,
                        offsets,
                        lines: count,
                        starts: run.starts,
                        weights: run.filter.weights,
                        target,
                    };
                    // SAFETY: the band has just been filled; the rest is the caller's promise.
                    unsafe { self.filter_band(run, band, staged) };
                    first += count * apart;
                }
            }
            lines.start += end - top;
        }
    }

    /// Lines that do not fill a vector go by way of `staged`.
    ///
    /// # Safety
    /// As for [`filter`], with lines of any length.
    unsafe fn filter_band(&self, run: &Run, band: Band, staged: &mut [u8]) {
        if staged.is_empty() {
            // SAFETY: the caller's promise.
            return unsafe { run.routines.filter_band(&band, run.output) };
        }
        let (pitch, len) = (self.widened_len(), self.line_len() * run.output.size());
        let target = OutputCursor { start: staged.as_mut_ptr(), pitch, ..band.target };
        // SAFETY: each staged line has room for a vector of any element, and the output for `len` bytes.
        unsafe {
            run.routines.filter_band(&Band { target, ..band }, run.output);
            for (line, results) in staged.chunks(pitch).take(band.lines).enumerate() {
                band.target.below(line).start.copy_from_nonoverlapping(results.as_ptr(), len);
            }
        }
    }
}
