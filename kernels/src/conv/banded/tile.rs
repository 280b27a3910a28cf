//! The register tile of a band: one vector of bytes in two lines of the output.
//!
//! A term is a pair of taps. The inputs that both windows cover are widened once for both.

use super::Banded;
use crate::conv::output::{Output, OutputCursor};
use crate::conv::{div_rem, piece_start};
use crate::simd::{Simd, Tile, unroll};

/// A band that has been filled.
#[derive(Clone, Copy)]
pub(in crate::conv) struct Band<'a> {
    pub(super) layer: &'a Banded,
    pub(super) bytes: &'a [u8],
    /// Of each term's taps, in the upper window.
    pub(super) offsets: &'a [[usize; 2]],
    /// Those of the output.
    pub(super) lines: usize,
    pub(super) starts: &'a [u8],
    pub(super) weights: &'a [u8],
    /// The first line, with the pitch of the band's.
    pub(super) target: OutputCursor,
}

/// Computes a band's lines and stores them.
///
/// # Safety
/// The starts, weights and offsets are the layer's, and the bytes have the lines under these and a
/// vector more. [`Output::store`] may write each line, and a whole vector of it.
pub(in crate::conv) unsafe fn filter<S: Simd>(simd: S, band: &Band, output: &Output) {
    simd.enter(
        #[inline(always)]
        move || {
            // SAFETY: the caller's promise.
            unsafe {
                for pair in 0..band.lines / 2 {
                    lines::<S, 2>(simd, band, 2 * pair, output);
                }
                if band.lines % 2 == 1 {
                    lines::<S, 1>(simd, band, band.lines - 1, output);
                }
            }
        },
    );
}

/// # Safety
/// As for [`filter`], and the band has `ROWS` lines from `first` on.
#[inline(always)]
unsafe fn lines<S: Simd, const ROWS: usize>(simd: S, band: &Band, first: usize, output: &Output) {
    let (layer, size) = (band.layer, output.size());
    let (period, line_len) = (layer.tiling.period, layer.line_len());
    let target = band.target.below(first);
    let line = band.bytes.as_ptr().wrapping_add(first * layer.y.taps * layer.line_pitch);
    let (shared, own) = band.offsets.split_at(layer.shared_terms);
    // The lower window's own taps follow the upper window.
    let lower = layer.shape.kernel[0] * layer.line_pitch;
    for vector in 0..period.div_ceil(S::BYTES) {
        let within = piece_start(vector, S::BYTES, period);
        // SAFETY: that is a channel of the layer.
        let factors =
            unsafe { output.zipped_factors(simd, div_rem(within, layer.shape.out_channels).1) };
        let starts = band.starts.as_ptr().wrapping_add(vector * 4 * S::BYTES);
        let weights = band.weights.as_ptr().wrapping_add(vector * layer.terms * 8 * S::BYTES);
        let mut start = 0;
        while start < line_len {
            let place = within + start.min(line_len - period);
            // SAFETY: the caller's promise, and the vector lies within a period of the line.
            unsafe {
                let mut sums = Sums::<S, ROWS>::new(simd, starts, weights);
                let window = line.add(place);
                for &taps in shared {
                    let operands = sums.operands(window, taps);
                    unroll!(row < ROWS => { sums.add(row, operands) });
                    sums.next_term();
                }
                for &taps in own {
                    unroll!(row < ROWS => { sums.add(row, sums.operands(window.add(row * lower), taps)) });
                    sums.next_term();
                }
                output.store_zipped(simd, sums.tile, factors, target.offset(0, place, size));
            }
            start += period;
        }
    }
}

/// A tile while its sums grow, in the order of [`Simd::zip`].
struct Sums<S: Simd, const ROWS: usize> {
    simd: S,
    tile: Tile<S, ROWS, 4>,
    /// Those of the next term: four vectors for the upper window, and four for the lower.
    weights: *const u8,
}

impl<S: Simd, const ROWS: usize> Sums<S, ROWS> {
    /// # Safety
    /// Four vectors are readable at `starts`.
    #[inline(always)]
    unsafe fn new(simd: S, starts: *const u8, weights: *const u8) -> Self {
        let mut row = [simd.splat(0); 4];
        // SAFETY: the caller's promise.
        unroll!(vector < 4 => { row[vector] = unsafe { simd.load(starts.add(vector * S::BYTES)) } });
        Self { simd, tile: [row; ROWS], weights }
    }

    /// # Safety
    /// A vector is readable at each tap of the window.
    #[inline(always)]
    unsafe fn operands(&self, window: *const u8, [a, b]: [usize; 2]) -> [S::V; 4] {
        // SAFETY: the caller's promise.
        unsafe { self.simd.zip(self.simd.load(window.add(a)), self.simd.load(window.add(b))) }
    }

    /// # Safety
    /// There is a next term.
    #[inline(always)]
    unsafe fn add(&mut self, row: usize, operands: [S::V; 4]) {
        unroll!(vector < 4 => {
            // SAFETY: the caller's promise.
            let weights = unsafe { self.simd.load(self.weights.add((4 * row + vector) * S::BYTES)) };
            self.tile[row][vector] = self.simd.dot(self.tile[row][vector], operands[vector], weights);
        });
    }

    #[inline(always)]
    fn next_term(&mut self) {
        self.weights = self.weights.wrapping_add(8 * S::BYTES);
    }
}
