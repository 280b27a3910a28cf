//! The register tiles of a matrix product, with an output channel in each lane.

use crate::conv::output::{Extent, Output, OutputCursor};
use crate::simd::{Factors, Simd, Tile, lane_bytes, prefix_mask, unroll};

/// The most rows of a tile. The tables of a product have one less to spare.
pub(in crate::conv) const MOST_TILE_ROWS: usize = 8;
/// The vectors that hide the latency of a multiply-add where there is only one row.
const ROW_VECTORS: usize = 8;

/// The rows of a tile of so many vectors.
pub(super) const fn tile_rows(tile_vectors: usize, vectors: usize) -> usize {
    if 2 * vectors > tile_vectors { 6 } else { 8 }
}

/// A block of rows times some panels of weights.
#[derive(Clone, Copy)]
pub(in crate::conv) struct Product {
    pub operands: *const u8,
    /// Where each row starts in the operands. The spare entries repeat the last.
    pub origins: *const usize,
    pub rows: usize,
    /// A row is some runs of `run_len` bytes, which are `run_pitch` apart and read four at a time.
    /// Without a run, that length is zero.
    pub runs: usize,
    pub run_len: usize,
    pub run_pitch: usize,
    /// The zero point of the weights, and room for what it adds to each row.
    pub weight_zero: i32,
    pub row_terms: *mut i32,
    /// The first panel.
    pub weights: *const u8,
    /// For each panel, the first of a run's steps that are multiplied and the one after the last, if
    /// not all are.
    pub spans: Option<*const [usize; 2]>,
    /// What each channel's sums start from, in whole vectors.
    pub starts: *const u8,
    pub channels: usize,
    pub target: OutputCursor,
}

impl Product {
    /// The operands of some rows.
    ///
    /// # Safety
    /// `first` is one of the rows, and `ROWS` at most [`MOST_TILE_ROWS`].
    #[inline(always)]
    pub(super) unsafe fn rows_from<const ROWS: usize>(&self, first: usize) -> [*const u8; ROWS] {
        let mut rows = [self.operands; ROWS];
        unroll!(row < ROWS => {
            // SAFETY: the caller's promise, and the table has entries to spare.
            rows[row] = self.operands.wrapping_add(unsafe { self.origins.add(first + row).read() });
        });
        rows
    }

    /// What the sums of some rows start from.
    ///
    /// # Safety
    /// As for [`Self::rows_from`], the starts have these vectors, and the rows' terms have been
    /// written if it `has_terms`.
    #[inline(always)]
    pub(super) unsafe fn starts<
        S: Simd,
        const FLOAT: bool,
        const ROWS: usize,
        const VECTORS: usize,
    >(
        &self,
        simd: S,
        first: usize,
        has_terms: bool,
    ) -> Tile<S, ROWS, VECTORS> {
        let mut starts = [simd.splat(0); VECTORS];
        for (vector, start) in starts.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *start = unsafe { simd.load(self.starts.add(vector * S::BYTES)) };
        }
        let mut sums = [starts; ROWS];
        if !FLOAT && has_terms {
            unroll!(row < ROWS => {
                // SAFETY: the caller's promise, and the table has entries to spare.
                let term = simd.splat(unsafe { self.row_terms.add(first + row).read() } as u32);
                for sums in &mut sums[row] {
                    *sums = simd.add_i32(*sums, term);
                }
            });
        }
        sums
    }

    /// The product of the later channels, from a panel on.
    #[inline(always)]
    pub(super) fn skipping(self, channels: usize, channel_bytes: usize, size: usize) -> Self {
        Self {
            weights: self.weights.wrapping_add(channels * channel_bytes),
            starts: self.starts.wrapping_add(4 * channels),
            channels: self.channels - channels,
            target: self.target.offset(0, channels, size),
            ..self
        }
    }

    /// The product of the steps in the first panel's span, and the bytes of the other steps' weights
    /// between its runs.
    ///
    /// # Safety
    /// The spans, if any, have this panel's.
    #[inline(always)]
    unsafe fn within_span(self, step_bytes: usize) -> (Self, usize) {
        let Some(spans) = self.spans else { return (self, 0) };
        // SAFETY: the caller's promise.
        let [first, end] = unsafe { spans.read() };
        let operands = self.operands.wrapping_add(4 * first);
        let weights = self.weights.wrapping_add(first * step_bytes);
        let run_gap = (self.run_len.div_ceil(4) - (end - first)) * step_bytes;
        (Self { operands, weights, run_len: 4 * (end - first), ..self }, run_gap)
    }

    /// The bytes of one channel's weights.
    #[inline(always)]
    pub(super) fn channel_bytes<S: Simd, const PACKED: bool>(&self) -> usize {
        self.runs * self.run_len.div_ceil(4) * lane_bytes::<S, PACKED>()
    }
}

/// Computes a product of floats or of integers, and stores it. For `PACKED`, see [`lane_bytes`].
///
/// # Safety
/// Every group of four bytes of every run is readable, and a vector after each run if the weights have
/// a zero point. Both tables have the rows and their spare entries. The panels, spans and starts are for this
/// instruction set and these channels and runs. [`Output::store`] may write the rows and channels.
pub(in crate::conv) unsafe fn multiply<S: Simd, const FLOAT: bool, const PACKED: bool>(
    simd: S,
    mut product: Product,
    output: &Output,
) {
    let (channel_bytes, size) = (product.channel_bytes::<S, PACKED>(), output.size());
    // SAFETY: the caller's promise, applied to one panel after another.
    unsafe {
        write_zero_point_terms(simd, &product);
        while product.rows <= 2
            && product.channels >= ROW_VECTORS * S::LANES
            && product.spans.is_none()
        {
            few_rows::<S, FLOAT, PACKED>(simd, &product, output);
            product = product.skipping(ROW_VECTORS * S::LANES, channel_bytes, size);
        }
        while product.channels > 0 {
            let channels = product.channels.min(S::FORMAT.tile_vectors * S::LANES);
            let own = &Product { channels, ..product };
            macro_rules! panel {
                ($vectors:literal of $most:literal) => {
                    panel::<S, FLOAT, PACKED, { tile_rows($most, $vectors) }, $vectors>(
                        simd, own, output,
                    )
                };
            }
            match channels.div_ceil(S::LANES) {
                1 => panel!(1 of 2),
                2 if const { S::FORMAT.tile_vectors == 2 } => panel!(2 of 2),
                _ if const { S::FORMAT.tile_vectors == 2 } => unreachable!(),
                2 => panel!(2 of 4),
                3 => panel!(3 of 4),
                _ => panel!(4 of 4),
            }
            product = product.skipping(channels, channel_bytes, size);
            product.spans = product.spans.map(|spans| spans.wrapping_add(1));
        }
    }
}

/// Writes what the weights' zero point, if they have one, adds to each row.
///
/// # Safety
/// As for [`multiply`].
#[inline(always)]
pub(super) unsafe fn write_zero_point_terms<S: Simd>(simd: S, product: &Product) {
    if product.weight_zero == 0 {
        return;
    }
    simd.enter(
        #[inline(always)]
        move || {
            let product = *product;
            let ones = simd.splat(if S::FORMAT.widens { 0x0001_0001 } else { 0x0101_0101 });
            let whole = product.run_len.saturating_sub(1) / S::BYTES;
            let last_ones = simd.and(ones, prefix_mask(product.run_len - whole * S::BYTES));
            let factor = simd.splat(product.weight_zero.wrapping_neg() as u32);
            for first in (0..product.rows).step_by(4) {
                // SAFETY: the caller's promise.
                unsafe {
                    let (rows, mut sums) = (product.rows_from::<4>(first), [simd.splat(0); 4]);
                    for run in 0..product.runs {
                        for vector in 0..=whole {
                            let ones = if vector < whole { ones } else { last_ones };
                            let offset = run * product.run_pitch + vector * S::BYTES;
                            unroll!(row < 4 => {
                                sums[row] = simd.dot(sums[row], simd.load(rows[row].add(offset)), ones);
                            });
                        }
                    }
                    let terms = simd.mul_i32(simd.sum_lanes::<false>(sums), factor);
                    simd.store_part(product.row_terms.add(first).cast(), terms, [0, S::LANES / 4], 16);
                }
            }
        },
    );
}

/// # Safety
/// As for [`multiply`], with channels that make `VECTORS` vectors.
unsafe fn panel<
    S: Simd,
    const FLOAT: bool,
    const PACKED: bool,
    const ROWS: usize,
    const VECTORS: usize,
>(
    simd: S,
    product: &Product,
    output: &Output,
) {
    simd.enter(
        #[inline(always)]
        move || {
            let step_bytes = VECTORS * S::LANES * lane_bytes::<S, PACKED>();
            let (product, run_gap) = if PACKED {
                // SAFETY: the caller's promise.
                unsafe { product.within_span(step_bytes) }
            } else {
                (*product, 0)
            };
            let mut row = 0;
            // Seven or eight rows are better done as two tiles of four.
            while product.rows.saturating_sub(row) > 4
                && !(ROWS + 1..=8).contains(&(product.rows - row))
            {
                // SAFETY: the caller's promise covers this row.
                unsafe {
                    tile::<S, FLOAT, PACKED, ROWS, VECTORS>(simd, &product, row, run_gap, output)
                };
                row += ROWS;
            }
            while row + 1 < product.rows {
                // SAFETY: as above.
                unsafe {
                    tile::<S, FLOAT, PACKED, 4, VECTORS>(simd, &product, row, run_gap, output)
                };
                row += 4;
            }
            if row < product.rows {
                // SAFETY: as above.
                unsafe {
                    tile::<S, FLOAT, PACKED, 1, VECTORS>(simd, &product, row, run_gap, output)
                };
            }
        },
    );
}

/// Computes [`ROW_VECTORS`] vectors of channels, which take several panels, for one or two rows.
///
/// # Safety
/// As for [`multiply`], with such rows and at least so many channels.
unsafe fn few_rows<S: Simd, const FLOAT: bool, const PACKED: bool>(
    simd: S,
    product: &Product,
    output: &Output,
) {
    simd.enter(
        #[inline(always)]
        move || {
            let (channels, size) = (4 * S::LANES, output.size());
            // SAFETY: the caller's promise.
            unsafe {
                // Two rows of floats wait for their weights, so they read them once.
                if const { FLOAT && S::FORMAT.tile_vectors == 2 } && product.rows == 2 {
                    for half in 0..2 {
                        let own = product.skipping(
                            half * channels,
                            product.channel_bytes::<S, PACKED>(),
                            size,
                        );
                        let sums = sums::<S, FLOAT, PACKED, 2, 4>(simd, &own, 0, 0);
                        output.store::<S, FLOAT, 2, 4>(
                            simd,
                            sums,
                            own.target,
                            Extent { rows: 2, channels },
                        );
                    }
                    return;
                }
                for row in 0..product.rows {
                    let [[a, b, c, d, e, f, g, h]] =
                        sums::<S, FLOAT, PACKED, 1, ROW_VECTORS>(simd, product, row, 0);
                    for (half, sums) in [[a, b, c, d], [e, f, g, h]].into_iter().enumerate() {
                        let target = product.target.offset(row, half * channels, size);
                        output.store::<S, FLOAT, 1, 4>(
                            simd,
                            [sums],
                            target,
                            Extent { rows: 1, channels },
                        );
                    }
                }
            }
        },
    );
}

/// # Safety
/// As for [`panel`], and `first` is one of the rows.
#[inline(always)]
unsafe fn tile<
    S: Simd,
    const FLOAT: bool,
    const PACKED: bool,
    const ROWS: usize,
    const VECTORS: usize,
>(
    simd: S,
    product: &Product,
    first: usize,
    run_gap: usize,
    output: &Output,
) {
    let extent = Extent { rows: product.rows - first, channels: product.channels };
    // SAFETY: the caller's promise.
    unsafe {
        let sums = sums::<S, FLOAT, PACKED, ROWS, VECTORS>(simd, product, first, run_gap);
        output.store::<S, FLOAT, ROWS, VECTORS>(simd, sums, product.target.below(first), extent);
    }
}

/// Rows past the product's last repeat that one. For `run_gap`, see [`Factors`].
///
/// # Safety
/// As for [`tile`]. Vectors that take several panels take whole ones.
#[inline(always)]
unsafe fn sums<
    S: Simd,
    const FLOAT: bool,
    const PACKED: bool,
    const ROWS: usize,
    const VECTORS: usize,
>(
    simd: S,
    product: &Product,
    first: usize,
    run_gap: usize,
) -> Tile<S, ROWS, VECTORS> {
    let panel_width = VECTORS.min(S::FORMAT.tile_vectors) * S::LANES;
    // SAFETY: a panel has the weights of its vectors for each group of operands, and there is a
    // vector of starts for each. The rest is the caller's promise.
    unsafe {
        let factors = Factors {
            rows: product.rows_from::<ROWS>(first),
            runs: product.runs,
            steps: product.run_len.div_ceil(4),
            run_pitch: product.run_pitch,
            weights: product.weights,
            run_gap: if PACKED { run_gap } else { 0 },
            panel_bytes: panel_width * product.channel_bytes::<S, PACKED>(),
        };
        let starts =
            product.starts::<S, FLOAT, ROWS, VECTORS>(simd, first, product.weight_zero != 0);
        simd.add_products::<FLOAT, PACKED, ROWS, VECTORS>(starts, factors)
    }
}
