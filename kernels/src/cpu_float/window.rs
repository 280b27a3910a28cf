//! Pools. Each output row folds its input rows into one line, and then windows of that line.

use std::ops::Range;

use super::{Destination, Engine, Format, Lines, Source, accumulate, larger, map};

/// What a pool gives for each window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The mean.
    Average,
    /// The root of the mean square.
    L2,
    /// The largest value.
    Max,
}

/// A pool over an NHWC image.
#[derive(Clone, Debug)]
pub struct Windows {
    /// What each window gives.
    pub pooling: Pooling,
    /// The input's shape.
    pub shape: [usize; 4],
    /// The input rows under each output row. None is empty.
    pub rows: Vec<Range<usize>>,
    /// The input columns under each output column. None is empty.
    pub columns: Vec<Range<usize>>,
}

impl Windows {
    fn lines(&self) -> Lines {
        let [batch, _, width, depth] = self.shape;
        let floats = (2 * width + self.columns.len()) * depth;
        Lines { count: batch * self.rows.len(), work: floats, floats }
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self, engine: &Engine) -> usize {
        self.lines().scratch_len(engine)
    }

    /// Computes the output.
    pub fn run(&self, engine: &Engine, input: Source, output: Destination, scratch: &mut [u8]) {
        let (Source(codes, from), Destination(output, to)) = (input, output);
        let [_, height, width, depth] = self.shape;
        let (isa, row_len) = (engine.isa, self.columns.len() * depth * to.size());
        // In steps of the input, sums are exact and ties are found.
        let input = Source(codes, from.in_steps());
        let clamp = to.clamp.map(|bound| bound / from.scale);
        let to = Format { scale: to.scale / from.scale, clamp, ..to };
        self.lines().run(engine, output, scratch, &|first, output, floats| {
            let (line, floats) = floats.split_at_mut(width * depth);
            let (buffer, results) = floats.split_at_mut(width * depth);
            for (index, bytes) in (first..).zip(output.chunks_exact_mut(row_len)) {
                let (image, rows) = (index / self.rows.len(), &self.rows[index % self.rows.len()]);
                line.fill(if self.pooling == Pooling::Max { f32::NEG_INFINITY } else { 0.0 });
                for row in rows.clone() {
                    let values = input.read(isa, (image * height + row) * width * depth, buffer);
                    isa.vectorize(
                        #[inline(always)]
                        || self.fold_row(values, line),
                    );
                }
                to.write(isa, bytes, results, |results| {
                    isa.vectorize(
                        #[inline(always)]
                        || self.fold_columns(line, rows.len(), results),
                    );
                });
            }
        });
    }

    #[inline(always)]
    fn fold_row(&self, values: &[f32], line: &mut [f32]) {
        match self.pooling {
            Pooling::Average => accumulate(values, line, |sum, value| sum + value),
            Pooling::L2 => accumulate(values, line, |sum, value| sum + value * value),
            Pooling::Max => accumulate(values, line, f32::max),
        }
    }

    #[inline(always)]
    fn fold_columns(&self, line: &[f32], rows: usize, results: &mut [f32]) {
        let depth = self.shape[3];
        for (columns, pixel) in self.columns.iter().zip(results.chunks_exact_mut(depth)) {
            let window = &line[columns.start * depth..columns.end * depth];
            let count = (rows * columns.len()) as f32;
            match self.pooling {
                Pooling::Average => fold_pixels(window, pixel, |a, b| a + b, |sum| sum / count),
                Pooling::L2 => fold_pixels(window, pixel, |a, b| a + b, |sum| (sum / count).sqrt()),
                Pooling::Max => fold_pixels(window, pixel, larger, |most| most),
            }
        }
    }
}

/// Folds the pixels of `window` into one.
#[inline(always)]
fn fold_pixels(
    window: &[f32],
    pixel: &mut [f32],
    merge: impl Fn(f32, f32) -> f32 + Copy,
    finish: impl Fn(f32) -> f32 + Copy,
) {
    let done = fold_channels::<32>(window, pixel, 0, merge, finish);
    let done = fold_channels::<8>(window, pixel, done, merge, finish);
    fold_channels::<1>(window, pixel, done, merge, finish);
}

/// Folds the channels from `start` on, `N` at a time in registers, and gives where that ends.
#[inline(always)]
fn fold_channels<const N: usize>(
    window: &[f32],
    pixel: &mut [f32],
    mut start: usize,
    merge: impl Fn(f32, f32) -> f32 + Copy,
    finish: impl Fn(f32) -> f32 + Copy,
) -> usize {
    let depth = pixel.len();
    for results in pixel[start..].as_chunks_mut::<N>().0 {
        let mut totals = [0.0; N];
        totals.copy_from_slice(&window[start..][..N]);
        let mut at = start + depth;
        while let Some(values) = window.get(at..).and_then(<[f32]>::first_chunk::<N>) {
            accumulate(values, &mut totals, merge);
            at += depth;
        }
        map(&totals, results, finish);
        start += N;
    }
    start
}
