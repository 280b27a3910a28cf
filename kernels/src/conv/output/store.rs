//! Finishes a tile of sums in its registers, and stores it.

use super::{Kind, Output};
use crate::simd::{Simd, Tile, unroll};

/// A place in the output tensor: a row, which is a pixel, and a channel.
#[derive(Clone, Copy)]
pub(in crate::conv) struct OutputCursor {
    pub start: *mut u8,
    /// The same place in a tensor to add, if there is one.
    pub residual: Option<*const u8>,
    /// The bytes from a row to the next.
    pub pitch: usize,
    pub channel: usize,
}

// SAFETY: a target is only an address. Writing there is unsafe, and tasks keep to their own parts.
unsafe impl Sync for OutputCursor {}

impl OutputCursor {
    /// The place some rows further on.
    #[inline(always)]
    pub fn below(self, rows: usize) -> Self {
        self.offset(rows, 0, 0)
    }

    /// The place some rows and channels further on, for elements of `size` bytes.
    #[inline(always)]
    pub fn offset(self, rows: usize, channels: usize, size: usize) -> Self {
        let bytes = rows * self.pitch + channels * size;
        Self {
            start: self.start.wrapping_add(bytes),
            residual: self.residual.map(|residual| residual.wrapping_add(bytes)),
            pitch: self.pitch,
            channel: self.channel + channels,
        }
    }
}

/// The part of a tile that is stored.
#[derive(Clone, Copy)]
pub(in crate::conv) struct Extent {
    pub rows: usize,
    /// Reaches into the tile's last vector.
    pub channels: usize,
}

impl Output {
    /// Finishes a tile of at most four vectors across, and stores it.
    ///
    /// # Safety
    /// The extent lies from `target` on within this stage's layer's output, where nothing else uses
    /// it. `FLOAT` says whether that layer's sums are floats.
    #[inline(always)]
    pub unsafe fn store<S: Simd, const FLOAT: bool, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        mut tile: Tile<S, ROWS, VECTORS>,
        target: OutputCursor,
        extent: Extent,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if !FLOAT && self.kind != Kind::Sums {
                return self.store_bytes(simd, tile, target, extent);
            }
            if FLOAT && self.kind == Kind::Float {
                self.activate(simd, &mut tile, target, extent);
            }
            store_words(simd, tile, target, extent);
        }
    }

    /// # Safety
    /// The stage has factors, and the vectors start at channels of its layer.
    #[inline(always)]
    unsafe fn factors<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        channel: usize,
    ) -> [S::V; VECTORS] {
        let mut factors = [simd.splat(0); VECTORS];
        for (vector, factors) in factors.iter_mut().enumerate() {
            let source = self.factors.as_ptr().wrapping_add(channel + vector * S::LANES);
            // SAFETY: the caller's promise, and the factors go on for a vector of bytes.
            *factors = unsafe { simd.load(source.cast()) };
        }
        factors
    }

    /// Adds the residual, then applies the slopes and the clamp.
    ///
    /// # Safety
    /// As for [`Self::store`].
    #[inline(always)]
    unsafe fn activate<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        tile: &mut Tile<S, ROWS, VECTORS>,
        target: OutputCursor,
        extent: Extent,
    ) {
        if let Some(residual) = target.residual {
            unroll!(row < ROWS => {
                if row < extent.rows {
                    for (vector, sums) in tile[row].iter_mut().enumerate() {
                        let source = residual.wrapping_add(row * target.pitch + vector * S::BYTES);
                        let lanes = extent.lanes::<S, VECTORS>(vector);
                        // SAFETY: within the extent, and the residual has the output's shape.
                        *sums = simd.add_f32(*sums, unsafe { simd.load_lanes(source, lanes) });
                    }
                }
            });
        }
        if !self.factors.is_empty() {
            // SAFETY: each vector starts within the extent.
            let slopes = unsafe { self.factors::<S, VECTORS>(simd, target.channel) };
            let zero = simd.splat(0);
            unroll!(row < ROWS => {
                for (sums, slopes) in tile[row].iter_mut().zip(slopes) {
                    *sums = simd.mul_add(simd.at_most(*sums, zero), slopes, simd.at_least(*sums, zero));
                }
            });
        }
        // Comparisons share their pipelines with the multiply-adds, so each is worth a branch.
        let [low, high] = self.clamp;
        if low.to_bits() != f32::NEG_INFINITY.to_bits() {
            unroll!(row < ROWS => {
                for sums in &mut tile[row] {
                    *sums = simd.at_least(*sums, simd.splat(low.to_bits()));
                }
            });
        }
        if high.to_bits() != f32::INFINITY.to_bits() {
            unroll!(row < ROWS => {
                for sums in &mut tile[row] {
                    *sums = simd.at_most(*sums, simd.splat(high.to_bits()));
                }
            });
        }
    }

    /// The factors of a vector of bytes from `channel` on, for [`Self::store_zipped`].
    ///
    /// # Safety
    /// The channel is one of the layer's.
    #[inline(always)]
    pub unsafe fn zipped_factors<S: Simd>(&self, simd: S, channel: usize) -> [S::V; 4] {
        if self.kind == Kind::Sums {
            return [simd.splat(0); 4];
        }
        // SAFETY: the other kinds of integers have factors; the rest is the caller's promise.
        simd.zip_lanes(unsafe { self.factors(simd, channel) })
    }

    /// [`Self::store`] for whole rows of integers in the order of [`Simd::zip`].
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn store_zipped<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        mut tile: Tile<S, ROWS, 4>,
        factors: [S::V; 4],
        target: OutputCursor,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.kind == Kind::Sums {
                unroll!(row < ROWS => { tile[row] = simd.unzip_lanes(tile[row]) });
                return store_words(simd, tile, target, Extent { rows: ROWS, channels: S::BYTES });
            }
            let bytes = self.bytes::<S, true, ROWS, 4>(simd, tile, factors);
            unroll!(row < ROWS => { simd.store(target.below(row).start, bytes[row]) });
        }
    }

    /// A byte for each sum, by fixed point or by a real scale, with a vector for each [`quartet`].
    #[inline(always)]
    fn bytes<S: Simd, const ZIPPED: bool, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        mut tile: Tile<S, ROWS, VECTORS>,
        factors: [S::V; VECTORS],
    ) -> [S::V; ROWS] {
        macro_rules! each {
            (|$sums:ident, $factors:pat_param| $result:expr) => {
                unroll!(row < ROWS => {
                    for ($sums, $factors) in tile[row].iter_mut().zip(factors) {
                        *$sums = $result;
                    }
                });
            };
        }
        let mut bytes = [simd.splat(0); ROWS];
        if self.kind == Kind::FixedPoint {
            if self.left_shift != 0 {
                each!(|sums, _| simd.shift_left(*sums, self.left_shift));
            }
            unroll!(group < ROWS.div_ceil(4 / VECTORS) => {
                let (sums, multipliers) = (quartet(&tile, group), quartet(&[factors], 0));
                bytes[group] = simd.scale_to_bytes::<ZIPPED>(sums, multipliers, self.is_steep);
            });
            return bytes;
        }
        let zero_point = simd.splat(self.zero_point.to_bits());
        each!(|sums, scales| simd.fused(simd.to_f32(*sums), scales, zero_point));
        if self.needs_clamp || !S::SATURATES_ROUNDED {
            each!(|reals, _| simd.at_most(*reals, simd.splat(self.clamp[1].to_bits())));
        }
        each!(|reals, _| simd.to_i32(*reals));
        unroll!(group < ROWS.div_ceil(4 / VECTORS) => {
            let codes = quartet(&tile, group);
            bytes[group] = if ZIPPED { simd.narrow_zipped(codes) } else { simd.narrow_rounded(codes) };
        });
        if self.needs_clamp {
            unroll!(row < ROWS => { bytes[row] = simd.max_u8(bytes[row], simd.splat(self.lowest)) });
        }
        unroll!(row < ROWS => { bytes[row] = simd.xor(bytes[row], simd.splat(self.flip)) });
        bytes
    }

    /// # Safety
    /// As for [`Self::store`], and the stage gives bytes.
    #[inline(always)]
    unsafe fn store_bytes<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        tile: Tile<S, ROWS, VECTORS>,
        target: OutputCursor,
        extent: Extent,
    ) {
        // SAFETY: such a stage has factors, and each vector starts within the extent.
        let factors = unsafe { self.factors::<S, VECTORS>(simd, target.channel) };
        let bytes = self.bytes::<S, false, ROWS, VECTORS>(simd, tile, factors);
        let parts = 4 / VECTORS;
        // The same stores twice: those of a whole tile need no decisions.
        if extent.is_whole::<S, ROWS, VECTORS>() {
            unroll!(row < ROWS => {
                let (place, len) = (target.start.wrapping_add(row * target.pitch), VECTORS * S::LANES);
                // SAFETY: within the extent.
                unsafe { simd.store_part(place, bytes[row / parts], [row % parts, parts], len) };
            });
            return;
        }
        unroll!(row < ROWS => {
            if row < extent.rows {
                let (place, len) = (target.start.wrapping_add(row * target.pitch), extent.channels);
                // SAFETY: within the extent.
                unsafe { simd.store_part(place, bytes[row / parts], [row % parts, parts], len) };
            }
        });
    }
}

impl Extent {
    #[inline(always)]
    fn is_whole<S: Simd, const ROWS: usize, const VECTORS: usize>(self) -> bool {
        self.rows >= ROWS && self.channels == VECTORS * S::LANES
    }

    /// The lanes that are stored of one vector.
    #[inline(always)]
    fn lanes<S: Simd, const VECTORS: usize>(self, vector: usize) -> usize {
        if vector + 1 < VECTORS { S::LANES } else { self.channels - vector * S::LANES }
    }
}

/// Four vectors of a tile, which make one of bytes. They have `4 / VECTORS` rows.
#[inline(always)]
fn quartet<V: Copy, const ROWS: usize, const VECTORS: usize>(
    tile: &[[V; VECTORS]; ROWS],
    index: usize,
) -> [V; 4] {
    let (rows, width) = (4 / VECTORS, VECTORS.next_power_of_two());
    let mut vectors = [tile[0][0]; 4];
    for (place, vector) in vectors.iter_mut().enumerate() {
        let row = (index * rows + place / width).min(ROWS - 1);
        *vector = tile[row][(place % width).min(VECTORS - 1)];
    }
    vectors
}

/// # Safety
/// As for [`Output::store`], with elements of 32 bits.
#[inline(always)]
unsafe fn store_words<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: Tile<S, ROWS, VECTORS>,
    target: OutputCursor,
    extent: Extent,
) {
    let place =
        |row: usize, vector| target.start.wrapping_add(row * target.pitch + vector * S::BYTES);
    if extent.is_whole::<S, ROWS, VECTORS>() {
        unroll!(row < ROWS => {
            for (vector, &words) in tile[row].iter().enumerate() {
                // SAFETY: within the extent.
                unsafe { simd.store(place(row, vector), words) };
            }
        });
        return;
    }
    unroll!(row < ROWS => {
        if row < extent.rows {
            for (vector, &words) in tile[row].iter().enumerate() {
                let len = 4 * extent.lanes::<S, VECTORS>(vector);
                // SAFETY: within the extent.
                unsafe { simd.store_part(place(row, vector), words, [0, 1], len) };
            }
        }
    });
}
