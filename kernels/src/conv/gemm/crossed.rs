//! Products of widened bytes with half the multiplies, by Winograd's identity for inner products:
//!
//! `x0 * w0 + x1 * w1 = (x0 + w1) * (x1 + w0) - x0 * x1 - w0 * w1`
//!
//! The last two terms are worked out once for each row and each channel. The instructions are as many
//! as before, but any pipeline can add. A step in the first half of a run is crossed with its
//! counterpart in the second.

use super::tile::Product;
use crate::conv::output::{Extent, Output};
use crate::simd::{Format, Simd, Tile, lane_bytes, prefix_mask, unroll};

/// The vectors of a packed panel, and those of a tile whose rows narrow to whole vectors of bytes.
const PANEL: usize = 2;
const WIDE: usize = 4;
/// The bytes of the deepest rows that take wide tiles, which are cheap to store but read more weights.
const SHALLOW: usize = 192;

/// The fewest pixels that pay for widening the weights, and the fewest bytes of a run.
const LEAST_PIXELS: usize = 24;
const LEAST_RUN: usize = 16;

/// The vectors across a tile, for rows of so many runs and bytes.
fn vectors(runs: usize, run_len: usize) -> usize {
    if runs.saturating_mul(run_len) <= SHALLOW { WIDE } else { PANEL }
}

/// Whether this is the faster way for so many pixels and channels, and runs of so many bytes.
pub(super) fn suits(
    format: Format,
    [pixels, channels]: [usize; 2],
    runs: usize,
    run_len: usize,
) -> bool {
    let fills_tiles = channels >= vectors(runs, run_len) * format.lanes && run_len >= LEAST_RUN;
    format.crosses && fills_tiles && pixels >= LEAST_PIXELS
}

/// The bytes of a panel's starts and widened weights, for rows of so many runs and bytes.
pub(super) fn widened_len(format: Format, runs: usize, run_len: usize) -> usize {
    let steps = runs.saturating_mul(run_len.div_ceil(4)).saturating_add(1);
    steps.saturating_mul(vectors(runs, run_len) * 4 * format.lanes)
}

/// Computes the channels of a product of bytes that fill tiles, and stores them. Returns the rest.
///
/// # Safety
/// As for [`super::multiply`], with runs of at least [`LEAST_RUN`] bytes, a readable vector after
/// each in any case, and room for [`widened_len`] bytes at `widened`.
pub(in crate::conv) unsafe fn multiply_crossed<S: Simd>(
    simd: S,
    mut product: Product,
    widened: *mut u8,
    output: &Output,
) -> Product {
    const { assert!(!S::FORMAT.crosses || S::FORMAT.tile_vectors == PANEL) };
    let vectors = vectors(product.runs, product.run_len);
    let (width, channel_bytes) = (vectors * S::LANES, product.channel_bytes::<S, true>());
    // SAFETY: the caller's promise, applied to one tile's width after another.
    unsafe {
        if product.channels >= width {
            write_crossed_terms(simd, &product);
        }
        while product.channels >= width {
            if vectors == WIDE {
                columns::<S, 2, WIDE>(simd, &product, widened, output);
            } else {
                columns::<S, 4, PANEL>(simd, &product, widened, output);
            }
            product = product.skipping(width, channel_bytes, output.size());
        }
    }
    product
}

/// The steps in each half of a run. Up to two more follow, the last of which may be incomplete.
#[inline(always)]
fn half_steps(product: &Product) -> usize {
    product.run_len / 8
}

/// Writes what each row's sums start from: less the products of its crossed operands.
///
/// # Safety
/// As for [`multiply_crossed`].
unsafe fn write_crossed_terms<S: Simd>(simd: S, product: &Product) {
    simd.enter(
        #[inline(always)]
        move || {
            let (product, zero) = (*product, simd.splat(0));
            let half = 4 * half_steps(&product);
            let whole = (half - 1) / S::BYTES;
            let masks = [simd.splat(u32::MAX), prefix_mask(half - whole * S::BYTES)];
            for first in (0..product.rows).step_by(4) {
                // SAFETY: the caller's promise.
                unsafe {
                    let (rows, mut sums) = (product.rows_from::<4>(first), [zero; 4]);
                    for run in 0..product.runs {
                        for vector in 0..=whole {
                            let mask = if vector < whole { masks[0] } else { masks[1] };
                            let offset = run * product.run_pitch + vector * S::BYTES;
                            unroll!(row < 4 => {
                                let early = simd.and(simd.load(rows[row].add(offset)), mask);
                                sums[row] = simd.dot(sums[row], early, simd.load(rows[row].add(offset + half)));
                            });
                        }
                    }
                    let terms = simd.sub_i32(zero, simd.sum_lanes::<false>(sums));
                    simd.store_part(product.row_terms.add(first).cast(), terms, [0, S::LANES / 4], 16);
                }
            }
        },
    );
}

/// Computes the first `VECTORS` vectors of channels, in tiles of `ROWS`.
///
/// # Safety
/// As for [`multiply_crossed`], after [`write_crossed_terms`], and the channels fill these vectors.
unsafe fn columns<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    product: &Product,
    widened: *mut u8,
    output: &Output,
) {
    simd.enter(
        #[inline(always)]
        move || {
            // SAFETY: the caller's promise.
            unsafe {
                widen::<S, VECTORS>(simd, product, widened);
                let weights = widened.add(VECTORS * S::BYTES);
                let product = Product { starts: widened, weights, ..*product };
                let factors = output.zipped_factors(simd, product.target.channel);
                macro_rules! tile {
                    ($rows:expr, $first:expr) => {{
                        let sums = sums::<S, { $rows }, VECTORS>(simd, &product, $first);
                        let target = product.target.below($first);
                        if const { VECTORS == WIDE } {
                            let sums = sums.map(|row| std::array::from_fn(|vector| row[vector]));
                            output.store_zipped(simd, sums, factors, target);
                        } else {
                            let extent = Extent { rows: $rows, channels: VECTORS * S::LANES };
                            output
                                .store::<S, false, { $rows }, VECTORS>(simd, sums, target, extent);
                        }
                    }};
                }
                let whole = product.rows / ROWS * ROWS;
                for index in 0..product.rows / ROWS {
                    tile!(ROWS, index * ROWS);
                }
                for row in whole..product.rows {
                    tile!(1, row);
                }
            }
        },
    );
}

/// Puts a [`WIDE`] row of lanes into the order in which they narrow to bytes without a shuffle.
#[inline(always)]
fn for_narrowing<S: Simd, const VECTORS: usize>(
    simd: S,
    mut row: [S::V; VECTORS],
) -> [S::V; VECTORS] {
    if let Ok(wide) = <&mut [S::V; WIDE]>::try_from(&mut row[..]) {
        *wide = simd.zip_lanes(*wide);
    }
    row
}

/// The weights of one step, less their zero point.
///
/// # Safety
/// The product has whole panels for these vectors, and the step.
#[inline(always)]
unsafe fn step_weights<S: Simd, const VECTORS: usize>(
    simd: S,
    product: &Product,
    step: usize,
) -> [S::V; VECTORS] {
    let zero_point = simd.splat(0x0001_0001 * (product.weight_zero as u32 & 0xffff));
    let vector_bytes = S::LANES * lane_bytes::<S, true>();
    let panel_bytes = PANEL * S::LANES * product.channel_bytes::<S, true>();
    let mut weights = [zero_point; VECTORS];
    unroll!(vector < VECTORS => {
        let offset = vector / PANEL * panel_bytes + (step * PANEL + vector % PANEL) * vector_bytes;
        // SAFETY: the caller's promise.
        weights[vector] = simd.sub_i16(unsafe { simd.load_weights(product.weights.add(offset)) }, zero_point);
    });
    for_narrowing(simd, weights)
}

/// Writes the starts, less the products of the crossed weights, and then the weights. Those of crossed
/// steps follow each other.
///
/// # Safety
/// As for [`columns`].
#[inline(always)]
unsafe fn widen<S: Simd, const VECTORS: usize>(simd: S, product: &Product, widened: *mut u8) {
    let (product, step_bytes) = (&{ *product }, VECTORS * S::BYTES);
    let (half, steps) = (half_steps(product), product.run_len.div_ceil(4));
    let mut crossed = [simd.splat(0); VECTORS];
    // SAFETY: the caller's promise.
    unsafe {
        let mut target = widened.add(step_bytes);
        for first in (0..product.runs).map(|run| run * steps) {
            for step in first..first + half {
                let early = step_weights::<S, VECTORS>(simd, product, step);
                let late = step_weights::<S, VECTORS>(simd, product, step + half);
                unroll!(vector < VECTORS => { crossed[vector] = simd.dot(crossed[vector], early[vector], late[vector]) });
                simd.store_all(target, early);
                simd.store_all(target.add(step_bytes), late);
                target = target.add(2 * step_bytes);
            }
            for step in 2 * half..steps {
                // An operand past the run's end has a weight of 0, and not of the zero point.
                let mask =
                    simd.splat(if 4 * step + 4 <= product.run_len { u32::MAX } else { 0xffff });
                let mut weights = step_weights::<S, VECTORS>(simd, product, first + step);
                unroll!(vector < VECTORS => { weights[vector] = simd.and(weights[vector], mask) });
                simd.store_all(target, weights);
                target = target.add(step_bytes);
            }
        }
        let [starts] = product.starts::<S, false, 1, VECTORS>(simd, 0, false);
        let mut starts = for_narrowing(simd, starts);
        unroll!(vector < VECTORS => { starts[vector] = simd.sub_i32(starts[vector], crossed[vector]) });
        simd.store_all(widened, starts);
    }
}

/// # Safety
/// As for [`columns`], with widened weights and their starts, and these rows are the product's.
#[inline(always)]
unsafe fn sums<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    product: &Product,
    first: usize,
) -> Tile<S, ROWS, VECTORS> {
    let (half, step_bytes) = (half_steps(product), VECTORS * S::BYTES);
    // SAFETY: the caller's promise.
    unsafe {
        let mut sums = product.starts::<S, false, ROWS, VECTORS>(simd, first, true);
        let (mut rows, mut weights) = (product.rows_from::<ROWS>(first), product.weights);
        for _ in 0..product.runs {
            for step in 0..half {
                // Whichever the tile has fewer of, rows or vectors, stay in registers.
                unroll!(index < ROWS * VECTORS => {
                    let (row, vector) =
                        if ROWS < VECTORS { (index % ROWS, index / ROWS) } else { (index / VECTORS, index % VECTORS) };
                    let (operands, weights) = (rows[row].add(4 * step), weights.add(vector * S::BYTES));
                    let early = simd.add_i16(simd.broadcast(operands), simd.load(weights.add(step_bytes)));
                    let late = simd.add_i16(simd.broadcast(operands.add(4 * half)), simd.load(weights));
                    sums[row][vector] = simd.dot(sums[row][vector], early, late);
                });
                weights = weights.add(2 * step_bytes);
            }
            for step in 2 * half..product.run_len.div_ceil(4) {
                unroll!(index < ROWS * VECTORS => {
                    let (row, vector) = (index / VECTORS, index % VECTORS);
                    let operands = simd.broadcast(rows[row].add(4 * step));
                    sums[row][vector] = simd.dot(sums[row][vector], operands, simd.load(weights.add(vector * S::BYTES)));
                });
                weights = weights.add(step_bytes);
            }
            unroll!(row < ROWS => { rows[row] = rows[row].wrapping_add(product.run_pitch) });
        }
        sums
    }
}
