//! Products with so few output channels that most lanes would be idle. The lanes lie along a run of
//! operands instead, and are added up at the end.

use super::tile::{Product, write_zero_point_terms};
use crate::conv::output::{Extent, Output};
use crate::simd::{Format, Simd, lane_bytes, prefix_mask, unroll};

/// The multiply-adds that take as long as adding up the lanes of a row.
const ROW_COST: usize = 10;

/// Whether this is faster than a channel in each lane, for rows of `runs` times `run_len` bytes.
pub(super) fn suits(format: Format, channels: usize, runs: usize, run_len: usize) -> bool {
    let steps = |bytes: usize| runs.saturating_mul(run_len.div_ceil(bytes));
    channels <= (format.lanes / 2).min(4)
        && steps(4 * format.lanes) * channels + ROW_COST < steps(4)
}

/// Computes a product of floats or of bytes, and stores it.
///
/// # Safety
/// As for [`super::multiply`], with a readable vector after each run in any case. The channels are
/// at most four, and the weights have a vector for each of them and each vector of a run.
pub(in crate::conv) unsafe fn multiply_narrow<S: Simd, const FLOAT: bool>(
    simd: S,
    product: Product,
    output: &Output,
) {
    // SAFETY: the caller's promise.
    unsafe {
        write_zero_point_terms(simd, &product);
        match product.channels {
            1 => tiles::<S, FLOAT, 8, 1>(simd, &product, output),
            2 => tiles::<S, FLOAT, 4, 2>(simd, &product, output),
            _ if const { S::LANES < 8 } => unreachable!(),
            3 => tiles::<S, FLOAT, 4, 3>(simd, &product, output),
            _ => tiles::<S, FLOAT, 2, 4>(simd, &product, output),
        }
    }
}

/// # Safety
/// As for [`multiply_narrow`], with so many channels.
unsafe fn tiles<S: Simd, const FLOAT: bool, const ROWS: usize, const CHANNELS: usize>(
    simd: S,
    product: &Product,
    output: &Output,
) {
    simd.enter(
        #[inline(always)]
        move || {
            let product = *product;
            // SAFETY: the caller's promise.
            unsafe {
                if product.rows == 1 {
                    return tile::<S, FLOAT, 1, CHANNELS>(simd, &product, 0, output);
                }
                for first in (0..product.rows).step_by(ROWS) {
                    tile::<S, FLOAT, ROWS, CHANNELS>(simd, &product, first, output);
                }
            }
        },
    );
}

/// # Safety
/// As for [`tiles`], and `first` is one of the rows.
#[inline(always)]
unsafe fn tile<S: Simd, const FLOAT: bool, const ROWS: usize, const CHANNELS: usize>(
    simd: S,
    product: &Product,
    first: usize,
    output: &Output,
) {
    let (whole, rest) = (product.run_len / S::BYTES, product.run_len % S::BYTES);
    // SAFETY: the caller's promise.
    unsafe {
        let mut lanes = Lanes::<S, FLOAT, ROWS, CHANNELS> {
            simd,
            rows: product.rows_from(first),
            weights: product.weights,
            sums: [[simd.splat(0); 4]; ROWS],
        };
        for run in 0..product.runs {
            let start = run * product.run_pitch;
            for vector in 0..whole {
                lanes.add(start + vector * S::BYTES, S::BYTES);
            }
            if rest > 0 {
                lanes.add(start + whole * S::BYTES, rest);
            }
        }
        let mut tile = product.starts::<S, FLOAT, ROWS, 1>(simd, first, product.weight_zero != 0);
        unroll!(row < ROWS => {
            tile[row][0] = simd.add::<FLOAT>(tile[row][0], simd.sum_lanes::<FLOAT>(lanes.sums[row]));
        });
        let extent = Extent { rows: product.rows - first, channels: CHANNELS };
        output.store::<S, FLOAT, ROWS, 1>(simd, tile, product.target.below(first), extent);
    }
}

/// The partial sums of some rows, a vector for each channel.
struct Lanes<S: Simd, const FLOAT: bool, const ROWS: usize, const CHANNELS: usize> {
    simd: S,
    rows: [*const u8; ROWS],
    /// The next weights.
    weights: *const u8,
    sums: [[S::V; 4]; ROWS],
}

impl<S: Simd, const FLOAT: bool, const ROWS: usize, const CHANNELS: usize>
    Lanes<S, FLOAT, ROWS, CHANNELS>
{
    /// Adds the products of `len` bytes of each row.
    ///
    /// # Safety
    /// Each row has a vector at `offset`, and the weights have one more for each channel.
    #[inline(always)]
    unsafe fn add(&mut self, offset: usize, len: usize) {
        let (simd, mut weights) = (self.simd, [self.simd.splat(0); CHANNELS]);
        let lane_bytes = if FLOAT { 4 } else { lane_bytes::<S, true>() };
        // SAFETY: the caller's promise.
        unsafe {
            for weights in &mut weights {
                *weights =
                    if FLOAT { simd.load(self.weights) } else { simd.load_weights(self.weights) };
                self.weights = self.weights.add(S::LANES * lane_bytes);
            }
            unroll!(row < ROWS => {
                let mut operands = simd.load(self.rows[row].add(offset));
                // Weights of zero would not stop a neighbour's NaN.
                if FLOAT && len < S::BYTES {
                    operands = simd.and(operands, prefix_mask(len));
                }
                for (sums, weights) in self.sums[row].iter_mut().zip(weights) {
                    *sums = simd.accumulate::<FLOAT>(*sums, operands, weights);
                }
            });
        }
    }
}
