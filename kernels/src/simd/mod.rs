//! The few vector operations that the tiled kernels are written in, once for each instruction set.

/// Defines operations that touch no memory.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! in_registers {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` proves that the CPU has the instructions, and they touch no memory.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod products;

#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Neon;
pub(crate) use portable::Portable;
pub(crate) use products::{Factors, Tile, lane_bytes};
#[cfg(target_arch = "x86_64")]
pub(crate) use {avx2::Avx2, avx512::Avx512};

/// Repeats a block for each index below a constant of at most 8, or of 12 after `long`. Unlike a
/// loop, this is sure to be unrolled, so that an array indexed by it stays in registers.
macro_rules! unroll {
    ($index:ident < $count:expr => $body:block) => {
        unroll!($index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    (long $index:ident < $count:expr => $body:block) => {
        unroll!($index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    ($index:ident, $count:expr, $body:block, $($value:literal)*) => {
        const { assert!($count <= [$($value),*].len()) };
        $(
        if const { $value < $count } {
            // The call hides the index from a lint that would check the copies that are left out.
            let $index: usize = std::convert::identity($value);
            $body
        }
        )*
    };
}
pub(crate) use unroll;

/// The bytes of the widest vector.
pub(crate) const WIDEST: usize = 64;

/// The 8-bit operands of an instruction set's dot product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Format {
    /// The 32-bit lanes of a vector.
    pub lanes: usize,
    /// The most vectors across a tile.
    pub tile_vectors: usize,
    /// Whether a lane multiplies two `i16` rather than four bytes.
    pub widens: bool,
    /// Whether those `i16` lie half a vector apart rather than side by side.
    pub planar: bool,
    /// Whether activations are `i8` rather than `u8`. Weights are always signed.
    pub signed: bool,
    /// Whether depthwise operands come from [`Simd::zip`] rather than from [`Simd::interleave`].
    pub zips: bool,
    /// Whether a product of bytes gains by trading half its multiplies for additions.
    pub crosses: bool,
    pub sparse: SparseCosts,
}

/// What it costs to leave out the zeros of a float filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SparseCosts {
    /// The time of a weight that is kept, in percent of that of a dense one.
    pub term_percent: usize,
    /// The kept weights that take as long as transposing a channel.
    pub channel_terms: usize,
}

impl SparseCosts {
    /// As timed on AVX2.
    const USUAL: Self = Self { term_percent: 250, channel_terms: 4 };
}

/// An instruction set. A value proves that the CPU has it.
///
/// Pointers need no alignment.
pub(crate) trait Simd: Copy + Sync + 'static {
    /// Lanes of 32 bits, which each operation reads in its own way.
    type V: bytemuck::Pod;
    const FORMAT: Format;
    const LANES: usize = Self::FORMAT.lanes;
    const BYTES: usize = 4 * Self::LANES;
    /// The registers of a vector: 1 or 2.
    const REGISTERS: usize = 1;
    /// Whether [`Simd::narrow_rounded`] takes codes above 255.
    const SATURATES_ROUNDED: bool = true;

    /// Runs `body`, which must be `#[inline(always)]`, in a function that may use the instructions.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    /// An instruction set of the same lanes and tiles that is as good for floats, so that two can
    /// share that code.
    #[inline(always)]
    fn for_floats(self) -> impl Simd {
        self
    }

    fn splat(self, bits: u32) -> Self::V;
    #[inline(always)]
    fn splat_byte(self, byte: u8) -> Self::V {
        self.splat(u32::from_ne_bytes([byte; 4]))
    }
    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    fn xor(self, a: Self::V, b: Self::V) -> Self::V;

    // All arithmetic on integers wraps.
    fn add_i16(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub_i16(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul_i16(self, a: Self::V, b: Self::V) -> Self::V;
    /// `(a * b + 2^14) >> 15` for each pair of `i16`, which are not both the lowest.
    fn mul_q15(self, a: Self::V, b: Self::V) -> Self::V;
    fn add_i32(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub_i32(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul_i32(self, a: Self::V, b: Self::V) -> Self::V;
    /// Adds the products of each lane's operands to `sums`, exactly but for wrapping.
    fn dot(self, sums: Self::V, activations: Self::V, weights: Self::V) -> Self::V;
    /// [`Simd::dot`], but a planar format takes only the first half of each vector.
    #[inline(always)]
    fn dot_first(self, sums: Self::V, activations: Self::V, weights: Self::V) -> Self::V {
        self.dot(sums, activations, weights)
    }
    fn shift_left(self, a: Self::V, bits: u32) -> Self::V;
    /// Keeps the sign.
    fn shift_right(self, a: Self::V, bits: u32) -> Self::V;
    /// `(a * multipliers + 2^30) >> 31`, or any value up to 0 where `a` is negative. No multiplier is.
    fn scale_i32(self, a: Self::V, multipliers: Self::V) -> Self::V;
    /// Saturates four vectors of `i32` to one of `u8`, in order.
    fn narrow(self, codes: [Self::V; 4]) -> Self::V;
    /// [`Simd::scale_i32`] and then [`Simd::narrow`], or [`Simd::narrow_zipped`]. Unless it
    /// `is_steep`, every multiplier is below 2^29.
    #[inline(always)]
    fn scale_to_bytes<const ZIPPED: bool>(
        self,
        sums: [Self::V; 4],
        multipliers: [Self::V; 4],
        _is_steep: bool,
    ) -> Self::V {
        scale_and_narrow::<Self, ZIPPED>(self, sums, multipliers)
    }
    /// [`Simd::narrow`], for what [`Simd::to_i32`] gives.
    #[inline(always)]
    fn narrow_rounded(self, codes: [Self::V; 4]) -> Self::V {
        self.narrow(codes)
    }
    fn max_u8(self, a: Self::V, b: Self::V) -> Self::V;

    fn to_f32(self, a: Self::V) -> Self::V;
    /// Rounds values that fit, with ties to even. A negative one may give any integer up to 0.
    fn to_i32(self, a: Self::V) -> Self::V;
    fn add_f32(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub_f32(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul_f32(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`, rounded once.
    fn fused(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// `a * b + c`, rounded in the fastest way.
    #[inline(always)]
    fn mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        self.fused(a, b, c)
    }
    /// Keeps NaN.
    fn at_least(self, a: Self::V, low: Self::V) -> Self::V;
    /// Keeps NaN.
    fn at_most(self, a: Self::V, high: Self::V) -> Self::V;

    /// Adds floats, or else `i32`.
    #[inline(always)]
    fn add<const FLOAT: bool>(self, a: Self::V, b: Self::V) -> Self::V {
        if FLOAT { self.add_f32(a, b) } else { self.add_i32(a, b) }
    }
    /// Adds the products of floats, or else a dot product, to `sums`.
    #[inline(always)]
    fn accumulate<const FLOAT: bool>(
        self,
        sums: Self::V,
        activations: Self::V,
        weights: Self::V,
    ) -> Self::V {
        if FLOAT {
            self.mul_add(activations, weights, sums)
        } else {
            self.dot(sums, activations, weights)
        }
    }
    /// Gives lane `i` the sum of the lanes of `vectors[i]`. Further lanes mean nothing.
    fn sum_lanes<const FLOAT: bool>(self, vectors: [Self::V; 4]) -> Self::V;

    /// # Safety
    /// A vector is readable at `source`.
    #[inline(always)]
    unsafe fn load(self, source: *const u8) -> Self::V {
        // SAFETY: the caller's promise.
        unsafe { source.cast::<Self::V>().read_unaligned() }
    }

    /// # Safety
    /// A vector is writable at `target`.
    #[inline(always)]
    unsafe fn store(self, target: *mut u8, vector: Self::V) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<Self::V>().write_unaligned(vector) }
    }

    /// # Safety
    /// So many vectors are writable at `target`.
    #[inline(always)]
    unsafe fn store_all<const COUNT: usize>(self, target: *mut u8, vectors: [Self::V; COUNT]) {
        for (index, vector) in vectors.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.store(target.add(index * Self::BYTES), vector) };
        }
    }

    /// Stores an operand for each column of four vectors of bytes, in order. It takes as many of them
    /// as a dot product does, but in a planar format only the first, whose operands fill two vectors.
    ///
    /// # Safety
    /// Four vectors are writable at `target`.
    unsafe fn interleave(self, _lines: [Self::V; 4], _target: *mut u8) {
        unreachable!("the format zips")
    }

    /// An operand for each column of two vectors of bytes, in the order of [`zipped_lane`].
    fn zip(self, _a: Self::V, _b: Self::V) -> [Self::V; 4] {
        unreachable!("the format interleaves")
    }

    /// Puts the lanes of columns into that order.
    fn zip_lanes(self, _lanes: [Self::V; 4]) -> [Self::V; 4] {
        unreachable!("the format interleaves")
    }

    /// [`Simd::narrow`], from that order.
    fn narrow_zipped(self, _codes: [Self::V; 4]) -> Self::V {
        unreachable!("the format interleaves")
    }

    /// Undoes [`Simd::zip_lanes`].
    fn unzip_lanes(self, _lanes: [Self::V; 4]) -> [Self::V; 4] {
        unreachable!("the format interleaves")
    }

    /// Loads the first `lanes` lanes of a vector.
    ///
    /// # Safety
    /// They are readable at `source`, and no more than a vector has.
    #[inline(always)]
    unsafe fn load_lanes(self, source: *const u8, lanes: usize) -> Self::V {
        let mut vector = self.splat(0);
        // SAFETY: the caller's promise.
        unsafe {
            if lanes == Self::LANES {
                return self.load(source);
            }
            copy_short(source, (&raw mut vector).cast(), 4 * lanes);
        }
        vector
    }

    /// Cuts a vector into `parts` (1, 2 or 4), and stores the first `len` bytes of one.
    ///
    /// # Safety
    /// `len` bytes are writable at `target`, and no more than a part has. `part < parts`.
    #[inline(always)]
    unsafe fn store_part(self, target: *mut u8, vector: Self::V, part: [usize; 2], len: usize) {
        let [part, parts] = part;
        let size = Self::BYTES / parts;
        // SAFETY: the caller's promise; the part lies within the vector.
        unsafe {
            if len == size {
                (&raw const vector)
                    .cast::<u8>()
                    .add(part * size)
                    .copy_to_nonoverlapping(target, size);
            } else {
                let spilled = vector;
                copy_short((&raw const spilled).cast::<u8>().add(part * size), target, len);
            }
        }
    }

    /// Asks for a cache line that will be needed soon. The address need not be valid.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}

    /// Gives every lane the activations of one dot product.
    ///
    /// # Safety
    /// Four bytes are readable at `source`.
    #[inline(always)]
    unsafe fn broadcast(self, source: *const u8) -> Self::V {
        // SAFETY: the caller's promise.
        self.splat(unsafe { source.cast::<u32>().read_unaligned() })
    }

    /// A vector of each float.
    #[inline(always)]
    fn broadcast_two(self, floats: &[f32; 2]) -> [Self::V; 2] {
        [self.splat(floats[0].to_bits()), self.splat(floats[1].to_bits())]
    }

    /// Loads the `i8` weights of one dot product, and widens each in place if the format does.
    ///
    /// # Safety
    /// They are readable at `source`.
    unsafe fn load_weights(self, source: *const u8) -> Self::V;

    /// Adds the products of floats or of integers to a tile, step by step.
    ///
    /// # Safety
    /// Each row is readable for every step of every run, and so are the vectors' weights, which have
    /// [`lane_bytes`] for a lane.
    #[inline(always)]
    unsafe fn add_products<
        const FLOAT: bool,
        const PACKED: bool,
        const ROWS: usize,
        const VECTORS: usize,
    >(
        self,
        tile: Tile<Self, ROWS, VECTORS>,
        factors: Factors<ROWS>,
    ) -> Tile<Self, ROWS, VECTORS> {
        // SAFETY: the caller's promise.
        unsafe { products::by_broadcast::<Self, FLOAT, PACKED, ROWS, VECTORS>(self, tile, factors) }
    }

    /// Loads eight columns of 32 bits, from a row for each lane.
    ///
    /// # Safety
    /// 32 bytes are readable in each row. The rows start at `source`, and are `pitch` bytes apart.
    unsafe fn load_columns(self, source: *const u8, pitch: usize) -> [Self::V; 8];
}

/// Makes the calling function align its stack. Otherwise the vectors that it spills may straddle cache
/// lines or pages, by the luck of each process.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn align_stack() {
    #[repr(align(64))]
    struct Line(#[expect(dead_code, reason = "a type without a size takes no room")] u8);
    std::hint::black_box(&mut std::mem::MaybeUninit::<Line>::uninit());
}

/// [`Simd::scale_to_bytes`] for any multipliers.
#[inline(always)]
fn scale_and_narrow<S: Simd, const ZIPPED: bool>(
    simd: S,
    mut sums: [S::V; 4],
    multipliers: [S::V; 4],
) -> S::V {
    unroll!(index < 4 => { sums[index] = simd.scale_i32(sums[index], multipliers[index]) });
    if ZIPPED { simd.narrow_zipped(sums) } else { simd.narrow(sums) }
}

/// The lane, counted through four vectors of `width` bytes, to which [`Simd::zip`] takes a column.
/// It stays within its 128 bits.
pub(crate) fn zipped_lane(width: usize, column: usize) -> usize {
    column % 16 / 4 * (width / 4) + column / 16 * 4 + column % 4
}

/// Copies under [`WIDEST`] bytes without a call, which would cost a tile its registers.
///
/// # Safety
/// As for `ptr::copy_nonoverlapping`.
#[inline(always)]
unsafe fn copy_short(source: *const u8, target: *mut u8, len: usize) {
    let mut done = 0;
    for size in [32, 16, 8, 4, 2, 1] {
        if len & size != 0 {
            // SAFETY: the sizes that are copied add up to `len`.
            unsafe { source.add(done).copy_to_nonoverlapping(target.add(done), size) };
            done += size;
        }
    }
}

/// A vector whose first `len` bytes have every bit set, and the others none.
#[inline(always)]
pub(crate) fn prefix_mask<V: bytemuck::Pod>(len: usize) -> V {
    static EDGE: [[u8; WIDEST]; 2] = [[0xff; WIDEST], [0; WIDEST]];
    bytemuck::pod_read_unaligned(&EDGE.as_flattened()[WIDEST - len.min(WIDEST)..][..size_of::<V>()])
}
