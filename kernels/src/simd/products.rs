//! The inner loop of a matrix product.

use super::{Simd, unroll};

/// Sums in registers: rows of vectors of channels.
pub(crate) type Tile<S, const ROWS: usize, const VECTORS: usize> =
    [[<S as Simd>::V; VECTORS]; ROWS];

/// The bytes of one lane's weights for one product. `PACKED` weights are `i8`; others are as wide as
/// the operands.
pub(crate) const fn lane_bytes<S: Simd, const PACKED: bool>() -> usize {
    if PACKED && S::FORMAT.widens { 2 } else { 4 }
}

/// What a tile multiplies.
#[derive(Clone, Copy)]
pub(crate) struct Factors<const ROWS: usize> {
    pub rows: [*const u8; ROWS],
    /// A row is some runs, which are `run_pitch` apart and take `steps` of four bytes. Without a run,
    /// there are no steps.
    pub runs: usize,
    pub steps: usize,
    pub run_pitch: usize,
    /// For each step, the weights of a panel's vectors. Only a tile of one or two rows takes several panels.
    pub weights: *const u8,
    /// The bytes from the weights of a run's end to those of the next run.
    pub run_gap: usize,
    pub panel_bytes: usize,
}

/// [`Simd::add_products`], by giving all lanes the operands of one step.
///
/// # Safety
/// As for that.
#[inline(always)]
pub(super) unsafe fn by_broadcast<
    S: Simd,
    const FLOAT: bool,
    const PACKED: bool,
    const ROWS: usize,
    const VECTORS: usize,
>(
    simd: S,
    mut sums: Tile<S, ROWS, VECTORS>,
    factors: Factors<ROWS>,
) -> Tile<S, ROWS, VECTORS> {
    let Factors { mut rows, mut runs, steps, run_pitch, weights: mut source, run_gap, panel_bytes } =
        factors;
    let (across, vector_bytes) =
        (VECTORS.min(S::FORMAT.tile_vectors), S::LANES * lane_bytes::<S, PACKED>());
    let mut weights = [simd.splat(0); VECTORS];
    // SAFETY: the caller's promise.
    unsafe {
        loop {
            for step in 0..steps {
                unroll!(vector < VECTORS => {
                    let place = source.add(vector / across * panel_bytes + vector % across * vector_bytes);
                    weights[vector] = if PACKED { simd.load_weights(place) } else { simd.load(place) };
                });
                unroll!(row < ROWS => {
                    let place = rows[row].add(4 * step);
                    let operands =
                        if FLOAT { simd.splat(place.cast::<u32>().read_unaligned()) } else { simd.broadcast(place) };
                    for (sums, weights) in sums[row].iter_mut().zip(weights) {
                        *sums = simd.accumulate::<FLOAT>(*sums, operands, weights);
                    }
                });
                source = source.add(across * vector_bytes);
            }
            if runs <= 1 {
                return sums;
            }
            unroll!(row < ROWS => { rows[row] = rows[row].wrapping_add(run_pitch) });
            (source, runs) = (source.add(run_gap), runs - 1);
        }
    }
}
