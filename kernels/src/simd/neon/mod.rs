//! NEON, with or without the dot product. A vector is a pair of registers, so that the eight
//! bytes that it narrows to or widens from fill half a register.

mod products;

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::cast;

use super::products::by_broadcast;
use super::{Factors, Format, Simd, SparseCosts, Tile};
use products::Sums;

#[derive(Clone, Copy)]
pub(crate) struct Neon<const DOT: bool>(());

impl<const DOT: bool> Neon<DOT> {
    /// # Safety
    /// The value may be used only if [`Neon::is_present`].
    pub(crate) const unsafe fn assume() -> Self {
        Self(())
    }

    pub(crate) fn is_present() -> bool {
        is_aarch64_feature_detected!("neon") && (!DOT || is_aarch64_feature_detected!("dotprod"))
    }
}

type V = [int32x4_t; 2];

/// Applies an intrinsic to both registers of each vector.
macro_rules! both {
    ($intrinsic:ident($($vector:expr),*)) => {
        [cast($intrinsic($(cast($vector[0])),*)), cast($intrinsic($(cast($vector[1])),*))]
    };
}

/// The intrinsic for this instruction is not stable yet.
#[target_feature(enable = "dotprod")]
#[inline]
fn sdot(mut sums: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the function's feature is the instruction's, and it touches only these registers.
    unsafe {
        asm!(
            "sdot {sums:v}.4s, {a:v}.16b, {b:v}.16b",
            sums = inout(vreg) sums,
            a = in(vreg) a,
            b = in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// Adds the products of eight pairs of `i16`.
#[target_feature(enable = "neon")]
#[inline]
fn multiply_add(sums: V, a: int32x4_t, b: int32x4_t) -> V {
    let (a, b): (int16x8_t, int16x8_t) = (cast(a), cast(b));
    [vmlal_s16(sums[0], vget_low_s16(a), vget_low_s16(b)), vmlal_high_s16(sums[1], a, b)]
}

/// Saturates two vectors to one register of `u8`.
#[target_feature(enable = "neon")]
#[inline]
fn to_bytes(a: V, b: V) -> int32x4_t {
    let a = vqmovn_high_s32(vqmovn_s32(a[0]), a[1]);
    let b = vqmovn_high_s32(vqmovn_s32(b[0]), b[1]);
    cast(vqmovun_high_s16(vqmovun_s16(a), b))
}

impl<const DOT: bool> Simd for Neon<DOT> {
    type V = V;
    const FORMAT: Format = Format {
        lanes: 8,
        tile_vectors: 2,
        widens: !DOT,
        planar: !DOT,
        signed: DOT,
        zips: false,
        crosses: false,
        // From counts of instructions, rounded up so that a sparse filter is never the larger.
        sparse: SparseCosts { term_percent: 200, channel_terms: 2 },
    };
    const REGISTERS: usize = 2;
    const SATURATES_ROUNDED: bool = false;

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "dotprod")]
        #[inline(never)]
        fn with_dot<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[inline(never)]
        fn with_neon<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves that the CPU has the dot product if `DOT`.
        if DOT { unsafe { with_dot(body) } } else { with_neon(body) }
    }

    #[inline(always)]
    fn for_floats(self) -> impl Simd {
        Neon::<false>(())
    }

    in_registers! {
        fn splat(bits: u32) -> V { [vdupq_n_s32(bits as i32); 2] }
        fn and(a: V, b: V) -> V { both!(vandq_s32(a, b)) }
        fn xor(a: V, b: V) -> V { both!(veorq_s32(a, b)) }
        fn add_i16(a: V, b: V) -> V { both!(vaddq_s16(a, b)) }
        fn sub_i16(a: V, b: V) -> V { both!(vsubq_s16(a, b)) }
        fn mul_i16(a: V, b: V) -> V { both!(vmulq_s16(a, b)) }
        fn mul_q15(a: V, b: V) -> V { both!(vqrdmulhq_s16(a, b)) }
        fn add_i32(a: V, b: V) -> V { both!(vaddq_s32(a, b)) }
        fn sub_i32(a: V, b: V) -> V { both!(vsubq_s32(a, b)) }
        fn mul_i32(a: V, b: V) -> V { both!(vmulq_s32(a, b)) }
        fn to_f32(a: V) -> V { both!(vcvtq_f32_s32(a)) }
        fn to_i32(a: V) -> V { both!(vcvtnq_u32_f32(a)) }
        fn add_f32(a: V, b: V) -> V { both!(vaddq_f32(a, b)) }
        fn sub_f32(a: V, b: V) -> V { both!(vsubq_f32(a, b)) }
        fn mul_f32(a: V, b: V) -> V { both!(vmulq_f32(a, b)) }
        fn fused(a: V, b: V, c: V) -> V { both!(vfmaq_f32(c, a, b)) }
        fn at_least(a: V, low: V) -> V { both!(vmaxq_f32(a, low)) }
        fn at_most(a: V, high: V) -> V { both!(vminq_f32(a, high)) }

        fn dot(sums: V, activations: V, weights: V) -> V {
            if DOT {
                return both!(sdot(sums, activations, weights));
            }
            multiply_add(multiply_add(sums, activations[0], weights[0]), activations[1], weights[1])
        }

        fn dot_first(sums: V, activations: V, weights: V) -> V {
            if DOT {
                return both!(sdot(sums, activations, weights));
            }
            multiply_add(sums, activations[0], weights[0])
        }

        fn shift_left(a: V, bits: u32) -> V { both!(vshlq_s32(a, [vdupq_n_s32(bits as i32); 2])) }
        fn shift_right(a: V, bits: u32) -> V { both!(vshlq_s32(a, [vdupq_n_s32(-(bits as i32)); 2])) }
        fn scale_i32(a: V, multipliers: V) -> V { both!(vqrdmulhq_s32(a, multipliers)) }

        fn narrow(codes: [V; 4]) -> V {
            [to_bytes(codes[0], codes[1]), to_bytes(codes[2], codes[3])]
        }

        fn narrow_rounded(codes: [V; 4]) -> V {
            // They are within 0 to 255 already.
            let lowest: [u8; 16] = std::array::from_fn(|lane| 4 * lane as u8);
            let [first, last] = cast(codes);
            cast([vqtbl4q_u8(first, cast(lowest)), vqtbl4q_u8(last, cast(lowest))])
        }

        fn broadcast_two(floats: &[f32; 2]) -> [V; 2] {
            let both: float32x2_t = cast(*floats);
            cast([[vdupq_lane_f32::<0>(both); 2], [vdupq_lane_f32::<1>(both); 2]])
        }

        fn max_u8(a: V, b: V) -> V { both!(vmaxq_u8(a, b)) }
    }

    #[inline(always)]
    unsafe fn interleave(self, lines: [V; 4], target: *mut u8) {
        let [a, b, c, d]: [[uint8x16_t; 2]; 4] = cast(lines);
        for half in 0..2 {
            // SAFETY: `self` proves the instructions, and the caller the memory.
            unsafe {
                if DOT {
                    let lines = uint8x16x4_t(a[half], b[half], c[half], d[half]);
                    vst4q_u8(target.add(2 * half * Self::BYTES), lines);
                } else {
                    let operands = [vmovl_u8(vget_low_u8(a[half])), vmovl_high_u8(a[half])];
                    self.store(target.add(half * Self::BYTES), cast(operands));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn broadcast(self, source: *const u8) -> V {
        // SAFETY: `self` proves the instructions, and the caller the memory.
        unsafe {
            if DOT {
                return self.splat(source.cast::<u32>().read_unaligned());
            }
            let [first, second] = source.cast::<[i16; 2]>().read_unaligned();
            cast([vdupq_n_s16(first), vdupq_n_s16(second)])
        }
    }

    #[inline(always)]
    unsafe fn load_weights(self, source: *const u8) -> V {
        // SAFETY: `self` proves the instructions, and the caller the memory.
        unsafe {
            if DOT {
                return self.load(source);
            }
            let bytes = vld1q_s8(source.cast());
            cast([vmovl_s8(vget_low_s8(bytes)), vmovl_high_s8(bytes)])
        }
    }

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
        // SAFETY: `self` proves the instructions, and the caller the memory. More than two rows take one panel.
        unsafe {
            // Few rows are bound by their weights, which this loop loads in pairs.
            if const { ROWS <= 2 } {
                by_broadcast::<Self, FLOAT, PACKED, ROWS, VECTORS>(self, tile, factors)
            } else {
                Sums::<DOT, FLOAT, PACKED, ROWS, VECTORS>::add(self, tile, factors)
            }
        }
    }

    #[inline(always)]
    fn sum_lanes<const FLOAT: bool>(self, [a, b, c, d]: [V; 4]) -> V {
        let ab = self.add::<FLOAT>([a[0], b[0]], [a[1], b[1]]);
        let cd = self.add::<FLOAT>([c[0], d[0]], [c[1], d[1]]);
        // SAFETY: `self` proves the instructions.
        unsafe {
            if FLOAT {
                let [a, b, c, d] = cast([ab, cd]);
                cast([vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d)); 2])
            } else {
                [vpaddq_s32(vpaddq_s32(ab[0], ab[1]), vpaddq_s32(cd[0], cd[1])); 2]
            }
        }
    }

    #[inline(always)]
    unsafe fn load_columns(self, source: *const u8, pitch: usize) -> [V; 8] {
        let mut columns = [self.splat(0); 8];
        for quarter in 0..4 {
            let (lower, right) = (quarter / 2, quarter % 2);
            // SAFETY: `self` proves the instructions, and the caller the memory.
            unsafe {
                let mut rows = [vdupq_n_s32(0); 4];
                for (row, words) in rows.iter_mut().enumerate() {
                    *words = cast(vld1q_u8(source.add((4 * lower + row) * pitch + 16 * right)));
                }
                let (even, odd) = (vzipq_s32(rows[0], rows[2]), vzipq_s32(rows[1], rows[3]));
                let (first, last) = (vzipq_s32(even.0, odd.0), vzipq_s32(even.1, odd.1));
                for (column, words) in [first.0, first.1, last.0, last.1].into_iter().enumerate() {
                    columns[4 * right + column][lower] = words;
                }
            }
        }
        columns
    }
}
