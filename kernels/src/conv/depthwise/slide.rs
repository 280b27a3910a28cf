//! The usual depthwise filter, 3 by 3, without staging.
//!
//! The weights of a few channels stay in registers while the window slides along a row. Each input
//! column is loaded once, with its three rows side by side in the lanes, and is added to the sums
//! of all the windows that cover it. With fewer or narrower registers, staging measures faster.

use std::ops::Range;

use super::{Depthwise, Part};
use crate::conv::operands::Activations;
use crate::conv::output::{Extent, Output, OutputCursor, Stage};
use crate::conv::{ConvShape, Run};
use crate::simd::{Format, Simd, WIDEST, unroll};

/// The input bytes of the rows that all channels pass over before the next rows: they stay in the
/// second cache.
const BAND_BYTES: usize = 512 << 10;

pub(super) fn suits(format: Format, shape: &ConvShape) -> bool {
    format.pairs
        && shape.kernel == [3, 3]
        && shape.group_outputs() == 1
        && (shape.stride[1] == 1 || shape.stride[1] == 2 && shape.dilation[1] == 1)
}

/// Some rows of an image, for one or two vectors of channels.
pub(in crate::conv) struct Band<'a> {
    shape: &'a ConvShape,
    activations: Activations,
    /// The first of the channels in the image's first pixel, and the same place in the output.
    input: *const u8,
    target: OutputCursor,
    rows: Range<usize>,
    channels: usize,
    /// For each vector, what its sums start from.
    starts: *const u8,
    /// The first vector's packed weights, and the bytes to the next's.
    weights: *const u8,
    weights_pitch: usize,
    passes: usize,
}

impl Depthwise {
    /// # Safety
    /// As for [`Depthwise::run`], the shape [`suits`], and nothing else uses this part of the output.
    pub(super) unsafe fn slide(&self, run: &Run, part: &Part) {
        let (shape, size) = (&self.shape, self.activations.size);
        let line_len = shape.input[1] * shape.in_channels * size;
        let input = run.input.as_ptr().wrapping_add(part.image * shape.input[0] * line_len);
        let first_pixel = part.image * shape.output[0] * shape.output[1];
        let band_rows = (BAND_BYTES / line_len.max(1) / shape.stride[0]).max(1);
        let width = if self.activations.is_float() { 1 } else { 2 };
        for row in part.rows.clone().step_by(band_rows) {
            for vector in part.vectors.clone().step_by(width) {
                let vectors = vector..part.vectors.end.min(vector + width);
                let channels = self.channels(&vectors);
                let [starts, weights] = self.constants(run, vector);
                let band = Band {
                    shape,
                    activations: self.activations,
                    input: input.wrapping_add(channels.start * size),
                    target: run.target.offset(first_pixel, channels.start, run.output.size()),
                    rows: row..part.rows.end.min(row + band_rows),
                    channels: channels.len(),
                    starts,
                    weights,
                    weights_pitch: self.vector_weights_len(),
                    passes: run.filter.passes[vector].max(run.filter.passes[vectors.end - 1]),
                };
                // SAFETY: the band is part of the layer; the rest is the caller's promise.
                unsafe { run.routines.slide(&band, run.output) };
            }
        }
    }
}

/// Computes a band and stores it.
///
/// # Safety
/// The band is part of a layer that [`suits`] this instruction set and is packed for it.
/// [`Stage::store`] may write its rows and channels.
pub(in crate::conv) unsafe fn slide<S: Simd, T: Stage>(simd: S, band: &Band, output: &Output) {
    // Bytes are stored four vectors at a time.
    // SAFETY: the caller's promise.
    unsafe {
        match (band.shape.stride[1], band.channels > S::LANES) {
            _ if const { !S::FORMAT.pairs } => unreachable!(),
            (1, _) if const { T::FLOAT } => rows::<S, T, 1, 1, 1>(simd, band, output),
            _ if const { T::FLOAT } => rows::<S, T, 2, 1, 1>(simd, band, output),
            (1, true) => rows::<S, T, 1, 2, 2>(simd, band, output),
            (_, true) => rows::<S, T, 2, 2, 2>(simd, band, output),
            (1, _) => rows::<S, T, 1, 4, 1>(simd, band, output),
            _ => rows::<S, T, 2, 4, 1>(simd, band, output),
        }
    }
}

/// # Safety
/// As for [`slide`], with this stride and channels that make `VECTORS` vectors.
unsafe fn rows<
    S: Simd,
    T: Stage,
    const STRIDE: usize,
    const PIXELS: usize,
    const VECTORS: usize,
>(
    simd: S,
    band: &Band,
    output: &Output,
) {
    simd.enter(
        #[inline(always)]
        move || {
            let (shape, pad) = (*band.shape, [band.activations.pad; WIDEST]);
            let ([height, width], columns) = (shape.input, shape.output[1]);
            let (dilation, pixel_pitch) =
                (shape.dilation[1], shape.in_channels * band.activations.size);
            // SAFETY: the caller's promise.
            let mut window = unsafe { Window::<S, T, VECTORS>::new(simd, band, &pad) };
            for y in band.rows.clone() {
                for tap in 0..3 {
                    let line = (y * shape.stride[0] + tap * shape.dilation[0])
                        .wrapping_sub(shape.padding[0]);
                    (window.lines[tap], window.pitches[tap]) = if line < height {
                        (band.input.wrapping_add(line * width * pixel_pitch), pixel_pitch)
                    } else {
                        (pad.as_ptr(), 0)
                    };
                }
                // Outputs that are a dilation apart share columns, as neighbours do without one.
                for first in 0..dilation.min(columns) {
                    let target = band.target.offset(y * columns + first, 0, T::SIZE);
                    let target =
                        OutputCursor { pitch: target.pitch.wrapping_mul(dilation), ..target };
                    let count =
                        if dilation == 1 { columns } else { (columns - first).div_ceil(dilation) };
                    window.x = first.wrapping_sub(shape.padding[1]);
                    // SAFETY: each line is the input's or padding, and the targets are in this row.
                    unsafe { window.along::<STRIDE, PIXELS>(count, target, output) };
                }
            }
        },
    );
}

/// The operands or the weights of one column, for one vector of channels. Bytes fit in the first.
type Column<S> = [<S as Simd>::V; 3];

struct Window<S: Simd, T, const VECTORS: usize> {
    simd: S,
    stage: std::marker::PhantomData<T>,
    starts: [S::V; VECTORS],
    /// The weights of the first pass, for each column of the filter.
    weights: [[Column<S>; 3]; VECTORS],
    packed: *const u8,
    packed_pitch: usize,
    passes: usize,
    flip: S::V,
    padding: S::V,
    channels: usize,
    /// The three input rows, and the bytes between their pixels.
    lines: [*const u8; 3],
    pitches: [usize; 3],
    /// The next input column. Left of the image it wraps, to beyond `width`.
    x: usize,
    width: usize,
    dilation: usize,
}

impl<S: Simd, T: Stage, const VECTORS: usize> Window<S, T, VECTORS> {
    /// The vectors of a column.
    const TERMS: usize = if T::FLOAT { 3 } else { 1 };

    /// # Safety
    /// As for [`rows`].
    #[inline(always)]
    unsafe fn new(simd: S, band: &Band, pad: &[u8; WIDEST]) -> Self {
        let flip = simd.splat(u32::from_ne_bytes([band.activations.flip; 4]));
        let zero = simd.splat(0);
        // SAFETY: `pad` has a vector, and the starts and weights are as the caller promises.
        unsafe {
            let mut window = Self {
                simd,
                stage: std::marker::PhantomData,
                starts: [zero; VECTORS],
                weights: [[[zero; 3]; 3]; VECTORS],
                packed: band.weights,
                packed_pitch: band.weights_pitch,
                passes: band.passes,
                flip,
                padding: if T::FLOAT {
                    zero
                } else {
                    simd.interleave::<3>([pad.as_ptr(); 4], flip)
                },
                channels: band.channels,
                lines: [pad.as_ptr(); 3],
                pitches: [0; 3],
                x: 0,
                width: band.shape.input[1],
                dilation: band.shape.dilation[1],
            };
            for vector in 0..VECTORS {
                window.starts[vector] = simd.load(band.starts.wrapping_add(vector * S::BYTES));
                for term in 0..3 * Self::TERMS {
                    window.weights[vector][term / Self::TERMS][term % Self::TERMS] =
                        window.packed(vector, term);
                }
            }
            window
        }
    }

    /// # Safety
    /// The packed weights of this vector of channels have a vector at `index`.
    #[inline(always)]
    unsafe fn packed(&self, vector: usize, index: usize) -> S::V {
        // SAFETY: the caller's promise.
        unsafe {
            self.simd.load(self.packed.wrapping_add(vector * self.packed_pitch + index * S::BYTES))
        }
    }

    /// Loads the next input column.
    ///
    /// # Safety
    /// As for [`Self::along`].
    #[inline(always)]
    unsafe fn next_column(&mut self) -> [Column<S>; VECTORS] {
        let (simd, x) = (self.simd, self.x);
        self.x = x.wrapping_add(self.dilation);
        let mut columns = [[self.padding; 3]; VECTORS];
        if x >= self.width {
            return columns;
        }
        let tap = |row: usize| self.lines[row].wrapping_add(x * self.pitches[row]);
        let taps = [tap(0), tap(1), tap(2)];
        // SAFETY: each tap has the channels.
        unsafe {
            if T::FLOAT {
                for row in 0..3 {
                    columns[0][row] = simd.load_lanes(taps[row], self.channels);
                }
            } else {
                let pair = simd.interleave_pair(taps, self.channels, self.flip);
                for vector in 0..VECTORS {
                    columns[vector][0] = pair[vector];
                }
            }
        }
        columns
    }

    /// Adds the next input column to some sums, for which it is the filter's columns `taps`.
    ///
    /// # Safety
    /// As for [`Self::along`].
    #[inline(always)]
    unsafe fn add<const SUMS: usize>(
        &mut self,
        mut sums: [[S::V; VECTORS]; SUMS],
        taps: [usize; SUMS],
    ) -> [[S::V; VECTORS]; SUMS] {
        // SAFETY: the caller's promise.
        let (simd, columns) = (self.simd, unsafe { self.next_column() });
        unroll!(sum < SUMS => {
            for (vector, sums) in sums[sum].iter_mut().enumerate() {
                for (term, &operands) in columns[vector][..Self::TERMS].iter().enumerate() {
                    *sums = T::accumulate(simd, *sums, operands, self.weights[vector][taps[sum]][term]);
                }
            }
        });
        unroll!(pass < if T::FLOAT { 0 } else { 3 } => {
            if (1..self.passes).contains(&pass) {
                for (sums, tap) in sums.iter_mut().zip(taps) {
                    for (vector, sums) in sums.iter_mut().enumerate() {
                        // SAFETY: the weights have this pass.
                        let weights = unsafe { self.packed(vector, 3 * pass + tap) };
                        *sums = simd.dot(*sums, columns[vector][0], weights);
                    }
                }
            }
        });
        sums
    }

    /// Slides over `count` outputs.
    ///
    /// # Safety
    /// Each line has the channels in `width` pixels. [`Stage::store`] may write the outputs.
    #[inline(always)]
    unsafe fn along<const STRIDE: usize, const PIXELS: usize>(
        &mut self,
        mut count: usize,
        mut target: OutputCursor,
        output: &Output,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            let starts = self.starts;
            let ([mut this], mut next) = (self.add([starts], [0]), starts);
            if STRIDE == 1 {
                [this, next] = self.add([this, starts], [1, 0]);
            }
            while count > 0 {
                let mut tile = [starts; PIXELS];
                unroll!(pixel < PIXELS => {
                    if STRIDE == 1 {
                        [tile[pixel], this, next] = self.add([this, next, starts], [2, 1, 0]);
                    } else {
                        [this] = self.add([this], [1]);
                        [tile[pixel], this] = self.add([this, starts], [2, 0]);
                    }
                });
                T::store(
                    self.simd,
                    output,
                    tile,
                    target,
                    Extent { rows: count, channels: self.channels },
                );
                (count, target) = (count.saturating_sub(PIXELS), target.offset(PIXELS, 0, T::SIZE));
            }
        }
    }
}
