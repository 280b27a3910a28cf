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
    /// For each vector of channels, its starting values and then a vector for each offset.
    pub(super) weights: *const u8,
    pub(super) columns: usize,
    pub(super) channels: usize,
    pub(super) target: OutputCursor,
}

/// Computes a row and stores it.
///
/// # Safety
/// The weights are readable, and so are the operands of whole tiles at each offset.
/// [`Stage::store`] may write the columns and channels.
pub(in crate::conv) unsafe fn filter<S: Simd, T: Stage>(simd: S, row: &OutputRow, output: &Output) {
    simd.enter(
        #[inline(always)]
        move || {
            let OutputRow { mut staged, mut weights, mut channels, mut target, .. } = *row;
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
                        let sums = tile::<S, T>(simd, operands, offsets, weights);
                        T::store(simd, output, sums, target.offset(column, 0, T::SIZE), extent);
                    }
                    column += PIXELS;
                }
                staged = staged.wrapping_add(vector_pitch);
                weights = weights.wrapping_add((1 + row.offsets.len()) * S::BYTES);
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
    mut weights: *const u8,
) -> [[S::V; 1]; PIXELS] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut sums = [[simd.load(weights)]; PIXELS];
        for &offset in offsets {
            weights = weights.wrapping_add(S::BYTES);
            let (weights, operands) = (simd.load(weights), operands.wrapping_add(offset));
            unroll!(pixel < PIXELS => {
                let activations = simd.load(operands.wrapping_add(pixel * S::BYTES));
                sums[pixel][0] = T::accumulate(simd, sums[pixel][0], activations, weights);
            });
        }
        sums
    }
}
