//! Pools. Each output row folds its input rows into one line, and then windows of that line.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::columns::fold_columns;
use super::{Destination, Engine, Format, Lines, Source, Storage, elements, larger};
use crate::isa::Isa;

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
        let floats = (width + self.columns.len()) * depth;
        Lines { count: batch * self.rows.len(), work: floats + width * depth, floats }
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self, engine: &Engine) -> usize {
        self.lines().scratch_len(engine)
    }

    /// Computes the output. Codes have up to 16 bits.
    pub fn run(&self, engine: &Engine, input: Source, output: Destination, scratch: &mut [u8]) {
        let (Source(codes, from), Destination(output, to)) = (input, output);
        let [_, height, width, depth] = self.shape;
        let (isa, row_len) = (engine.isa, self.columns.len() * depth * to.size());
        let keeps_bytes = self.pooling == Pooling::Max
            && from.size() == 1
            && from == Format { clamp: from.clamp, ..to };
        // In steps of the input, sums are exact and ties are found.
        let clamp = to.clamp.map(|bound| bound / from.scale);
        let to = Format { scale: to.scale / from.scale, clamp, ..to };
        let input_row_len = width * depth * from.size();
        self.lines().run(engine, output, scratch, &|first, output, floats| {
            let (line, results) = floats.split_at_mut(width * depth);
            for (index, bytes) in (first..).zip(output.chunks_exact_mut(row_len)) {
                let (image, rows) = (index / self.rows.len(), &self.rows[index % self.rows.len()]);
                let start = (image * height + rows.start) * input_row_len;
                let window = &codes[start..][..rows.len() * input_row_len];
                if keeps_bytes {
                    self.largest_bytes(isa, window, cast_slice_mut(line), Destination(bytes, to));
                    continue;
                }
                self.fold_rows(isa, Source(window, from), line);
                to.write(isa, bytes, results, |results| {
                    self.fold_pixels(isa, line, rows.len(), results);
                });
            }
        });
    }

    /// Folds whole input rows into one, in steps.
    fn fold_rows(&self, isa: Isa, Source(rows, format): Source, line: &mut [f32]) {
        let (flip, Format { storage, zero_point, .. }) = format.unsigned();
        let steps = move |code: u32| ((code ^ flip) as i32 - zero_point) as f32;
        match storage {
            Storage::F32 => self.fold_values(isa, elements(rows), line, |value: f32| value),
            Storage::U8 => self.fold_values(isa, rows, line, move |code| steps(code.into())),
            Storage::U16 => {
                self.fold_values(isa, elements(rows), line, move |code: u16| steps(code.into()));
            }
            Storage::I8 | Storage::I16 | Storage::I32 => panic!("a pool takes no 32-bit codes"),
        }
    }

    fn fold_values<T: Copy>(
        &self,
        isa: Isa,
        rows: &[T],
        line: &mut [f32],
        value: impl Fn(T) -> f32 + Copy,
    ) {
        let add_square = move |sum, x| sum + value(x) * value(x);
        let keep_larger = move |most, x| larger(most, value(x));
        isa.vectorize(
            #[inline(always)]
            move || match self.pooling {
                Pooling::Average => {
                    fold_columns(rows, line, 0.0, move |sum, x| sum + value(x), |sum| sum)
                }
                Pooling::L2 => fold_columns(rows, line, 0.0, add_square, |sum| sum),
                Pooling::Max => {
                    fold_columns(rows, line, f32::NEG_INFINITY, keep_larger, |most| most)
                }
            },
        );
    }

    /// Each window of `line` with its pixel of `results`, and its width.
    #[inline(always)]
    fn pixels<'a, T>(
        &'a self,
        line: &'a [T],
        results: &'a mut [T],
    ) -> impl Iterator<Item = (&'a [T], &'a mut [T], usize)> {
        let depth = self.shape[3];
        self.columns.iter().zip(results.chunks_mut(depth)).map(move |(columns, pixel)| {
            (&line[columns.start * depth..columns.end * depth], pixel, columns.len())
        })
    }

    fn fold_pixels(&self, isa: Isa, line: &[f32], rows: usize, results: &mut [f32]) {
        let add = |a: f32, b: f32| a + b;
        isa.vectorize(
            #[inline(always)]
            move || {
                for (window, pixel, columns) in self.pixels(line, results) {
                    let mean = move |sum: f32| sum / (rows * columns) as f32;
                    match self.pooling {
                        Pooling::Average => fold_columns(window, pixel, 0.0, add, mean),
                        Pooling::L2 => {
                            fold_columns(window, pixel, 0.0, add, move |sum| mean(sum).sqrt())
                        }
                        Pooling::Max => {
                            fold_columns(window, pixel, f32::NEG_INFINITY, larger, |most| most)
                        }
                    }
                }
            },
        );
    }

    /// One row of the largest codes, where the input's mean the same as the output's.
    fn largest_bytes(&self, isa: Isa, rows: &[u8], line: &mut [u8], output: Destination) {
        let (Destination(output, format), [_, _, width, depth]) = (output, self.shape);
        let ((flip, format), line) = (format.unsigned(), &mut line[..width * depth]);
        let [low, high] = [f32::MIN, f32::MAX].map(|end| format.rounding().bits(end) as u8);
        let flip = flip as u8;
        isa.vectorize(
            #[inline(always)]
            move || {
                fold_columns(rows, line, low, move |most, code| most.max(code ^ flip), |most| most);
                for (window, pixel, _) in self.pixels(line, output) {
                    fold_columns(window, pixel, low, u8::max, move |most| most.min(high) ^ flip);
                }
            },
        );
    }
}
