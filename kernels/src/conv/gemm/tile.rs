//! The register tiles of a matrix product.

use crate::conv::output::{Extent, Output, OutputCursor, Stage};
use crate::simd::{Simd, unroll};

/// The rows of a tile of so many vectors.
pub(super) const fn tile_rows(tile_vectors: usize, vectors: usize) -> usize {
    if 2 * vectors > tile_vectors { 6 } else { 8 }
}

/// A block of rows times some panels of weights.
#[derive(Clone, Copy)]
pub(in crate::conv) struct Product {
    pub operands: *const u8,
    /// The bytes from a row of operands to the next.
    pub pitch: usize,
    /// The bytes of a row's operands. They are read four at a time.
    pub len: usize,
    pub rows: usize,
    /// The zero point of the weights, and room for what it adds to each row.
    pub weight_zero: i32,
    pub row_terms: *mut i32,
    /// The first panel.
    pub weights: *const u8,
    /// What each channel's sums start from, in whole vectors.
    pub starts: *const u8,
    pub channels: usize,
    pub target: OutputCursor,
}

/// Computes a product and stores it.
///
/// # Safety
/// Every group of four bytes of every row is readable, and so is what [`Simd::sum_operands`] needs if the weights
/// have a zero point. `row_terms` has room for the rows. The panels and starts are for this
/// instruction set and these channels and groups. [`Stage::store`] may write the rows and channels.
pub(in crate::conv) unsafe fn multiply<S: Simd, T: Stage>(
    simd: S,
    mut product: Product,
    output: &Output,
) {
    // SAFETY: the caller's promise, applied to one panel after another.
    unsafe {
        if product.weight_zero != 0 {
            weigh_rows(simd, product);
        }
        let width = S::FORMAT.tile_vectors * S::LANES;
        let panel_bytes = width * product.len.div_ceil(4) * weight_bytes::<S, T>();
        let mut left = product.channels;
        while left > 0 {
            product.channels = left.min(width);
            match product.channels.div_ceil(S::LANES) {
                1 => panel::<S, T, 8, 1>(simd, &product, output),
                2 if const { S::FORMAT.tile_vectors == 2 } => {
                    panel::<S, T, 6, 2>(simd, &product, output)
                }
                _ if const { S::FORMAT.tile_vectors == 2 } => unreachable!(),
                2 => panel::<S, T, 8, 2>(simd, &product, output),
                3 => panel::<S, T, 6, 3>(simd, &product, output),
                _ => panel::<S, T, 6, 4>(simd, &product, output),
            }
            left -= product.channels;
            product.weights = product.weights.wrapping_add(panel_bytes);
            product.starts = product.starts.wrapping_add(4 * width);
            product.target = product.target.offset(0, width, T::SIZE);
        }
    }
}

const fn weight_bytes<S: Simd, T: Stage>() -> usize {
    if S::FORMAT.widens && !T::FLOAT { 2 } else { 4 }
}

/// # Safety
/// As for [`multiply`].
unsafe fn weigh_rows<S: Simd>(simd: S, product: Product) {
    simd.enter(
        #[inline(always)]
        move || {
            let Product { operands, pitch, len, rows, weight_zero, row_terms, .. } = product;
            for row in 0..rows {
                // SAFETY: the caller's promise.
                unsafe {
                    let sum = simd.sum_operands(operands.wrapping_add(row * pitch), len);
                    row_terms.wrapping_add(row).write(sum.wrapping_mul(-weight_zero));
                }
            }
        },
    );
}

/// # Safety
/// As for [`multiply`], with channels that make `VECTORS` vectors.
unsafe fn panel<S: Simd, T: Stage, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    product: &Product,
    output: &Output,
) {
    simd.enter(
        #[inline(always)]
        move || {
            let (product, mut row) = (*product, 0);
            while row + ROWS <= product.rows {
                // SAFETY: the caller's promise covers these rows.
                unsafe { tile::<S, T, ROWS, VECTORS>(simd, &product, row, output) };
                row += ROWS;
            }
            for row in row..product.rows {
                // SAFETY: as above.
                unsafe { tile::<S, T, 1, VECTORS>(simd, &product, row, output) };
            }
        },
    );
}

/// # Safety
/// As for [`panel`], with `ROWS` rows from `first` on.
#[inline(always)]
unsafe fn tile<S: Simd, T: Stage, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    product: &Product,
    first: usize,
    output: &Output,
) {
    // SAFETY: a panel has the weights of its vectors for each group, and there is a vector of
    // starts for each. The rest is the caller's promise.
    unsafe {
        let mut source = product.weights;
        let mut weights = [simd.splat(0); VECTORS];
        for (vector, start) in weights.iter_mut().enumerate() {
            *start = simd.load(product.starts.wrapping_add(vector * S::BYTES));
        }
        let mut sums = [weights; ROWS];
        if !T::FLOAT && product.weight_zero != 0 {
            unroll!(row < ROWS => {
                let term = simd.splat(product.row_terms.wrapping_add(first + row).read() as u32);
                for sums in &mut sums[row] {
                    *sums = simd.add_i32(*sums, term);
                }
            });
        }
        let mut operands = product.operands.wrapping_add(first * product.pitch);
        for _ in 0..product.len.div_ceil(4) {
            for weights in &mut weights {
                *weights = if T::FLOAT { simd.load(source) } else { simd.load_weights(source) };
                source = source.wrapping_add(S::LANES * weight_bytes::<S, T>());
            }
            unroll!(row < ROWS => {
                let place = operands.wrapping_add(row.wrapping_mul(product.pitch));
                let activations = if T::FLOAT {
                    simd.splat(place.cast::<u32>().read_unaligned())
                } else {
                    simd.broadcast(place)
                };
                for (vector, sums) in sums[row].iter_mut().enumerate() {
                    *sums = T::accumulate(simd, *sums, activations, weights[vector]);
                }
            });
            operands = operands.wrapping_add(4);
        }
        let extent = Extent { rows: ROWS, channels: product.channels };
        T::store(simd, output, sums, product.target.offset(first, 0, T::SIZE), extent);
    }
}
