//! The register tile of a depthwise convolution: one vector of channels in a row of pixels.

use crate::conv::output::{Extent, Output, OutputCursor, Stage};
use crate::simd::{Simd, unroll};

/// The pixels of a tile.
pub(super) const PIXELS: usize = 8;

/// Some columns and channels of a row of the output.
pub(in crate::conv) struct OutputRow<'a> {
    pub(super) staged: *const u8,
    /// The bytes from the staged operands of a vector of channels to the next's.
    pub(super) vector_pitch: usize,
    /// For each term, the place of the first pixel's operands.
    pub(super) offsets: &'a [usize],
    /// The terms of a pass, and the passes of each vector of channels.
    pub(super) pass_terms: usize,
    pub(super) passes: &'a [usize],
    /// For each vector of channels, what its sums start from.
    pub(super) starts: *const u8,
    /// For each vector of channels, a vector for each offset.
    pub(super) weights: *const u8,
    pub(super) columns: usize,
    pub(super) channels: usize,
    pub(super) target: OutputCursor,
}

/// Computes a row and stores it.
///
/// # Safety
/// The starts and weights are readable, and so are the operands of whole tiles at each offset.
/// [`Stage::store`] may write the columns and channels.
pub(in crate::conv) unsafe fn filter<S: Simd, T: Stage>(simd: S, row: &OutputRow, output: &Output) {
    simd.enter(
        #[inline(always)]
        move || {
            let OutputRow { mut staged, mut starts, mut weights, mut channels, mut target, .. } =
                *row;
            let OutputRow { vector_pitch, offsets, columns, .. } = *row;
            for passes in row.passes {
                let offsets = &offsets[..passes * row.pass_terms];
                let mut column = 0;
                while column < columns {
                    let operands = staged.wrapping_add(column * S::BYTES);
                    let extent =
                        Extent { rows: columns - column, channels: channels.min(S::LANES) };
                    // SAFETY: the caller's promise.
                    unsafe {
                        let sums = tile::<S, T>(simd, operands, offsets, starts, weights);
                        T::store(simd, output, sums, target.offset(column, 0, T::SIZE), extent);
                    }
                    column += PIXELS;
                }
                staged = staged.wrapping_add(vector_pitch);
                starts = starts.wrapping_add(S::BYTES);
                weights = weights.wrapping_add(row.offsets.len() * S::BYTES);
                channels = channels.saturating_sub(S::LANES);
                target = target.offset(0, S::LANES, T::SIZE);
            }
        },
    );
}

/// # Safety
/// As for [`filter`].
#[inline(always)]
unsafe fn tile<S: Simd, T: Stage>(
    simd: S,
    operands: *const u8,
    offsets: &[usize],
    starts: *const u8,
    mut terms: *const u8,
) -> [[S::V; 1]; PIXELS] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut sums = [[simd.load(starts)]; PIXELS];
        for &offset in offsets {
            let (weights, operands) = (simd.load(terms), operands.wrapping_add(offset));
            terms = terms.wrapping_add(S::BYTES);
            unroll!(pixel < PIXELS => {
                let activations = simd.load(operands.wrapping_add(pixel * S::BYTES));
                sums[pixel][0] = T::accumulate(simd, sums[pixel][0], activations, weights);
            });
        }
        sums
    }
}
