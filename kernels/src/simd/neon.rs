//! NEON, with or without the dot product. A vector is a pair of registers, so that the eight
//! bytes that it narrows to or widens from fill half a register.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::cast;

use super::{Format, Simd, prefix_mask};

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
        pairs: false,
        masks: false,
    };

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

    in_registers! {
        fn splat(bits: u32) -> V { [vdupq_n_s32(bits as i32); 2] }
        fn add_i32(a: V, b: V) -> V { both!(vaddq_s32(a, b)) }
        fn to_f32(a: V) -> V { both!(vcvtq_f32_s32(a)) }
        fn to_i32(a: V) -> V { both!(vcvtnq_s32_f32(a)) }
        fn add_f32(a: V, b: V) -> V { both!(vaddq_f32(a, b)) }
        fn fused(a: V, b: V, c: V) -> V { both!(vfmaq_f32(c, a, b)) }
        fn at_least(a: V, low: V) -> V { both!(vmaxq_f32(a, low)) }
        fn at_most(a: V, high: V) -> V { both!(vminq_f32(a, high)) }

        fn dot(sums: V, activations: V, weights: V) -> V {
            if DOT {
                return both!(sdot(sums, activations, weights));
            }
            let [mut low, mut high] = sums;
            for tap in 0..2 {
                let (a, b): (int16x8_t, int16x8_t) = (cast(activations[tap]), cast(weights[tap]));
                low = vmlal_s16(low, vget_low_s16(a), vget_low_s16(b));
                high = vmlal_high_s16(high, a, b);
            }
            [low, high]
        }

        fn shift_left(a: V, bits: u32) -> V { both!(vshlq_s32(a, [vdupq_n_s32(bits as i32); 2])) }
        fn scale_i32(a: V, multipliers: V) -> V { both!(vqrdmulhq_s32(a, multipliers)) }

        fn narrow(codes: [V; 4]) -> V {
            [to_bytes(codes[0], codes[1]), to_bytes(codes[2], codes[3])]
        }

        fn raise_bytes(bytes: V, low: V, flip: V) -> V {
            let bytes: V = both!(vmaxq_u8(bytes, low));
            both!(veorq_u8(bytes, flip))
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
            let pairs = vld2_s8(source.cast());
            cast([vmovl_s8(pairs.0), vmovl_s8(pairs.1)])
        }
    }

    #[inline(always)]
    unsafe fn interleave<const TAPS: usize>(self, taps: [*const u8; 4], flip: V) -> V {
        // SAFETY: `self` proves the instructions, and the caller the memory.
        unsafe {
            let (a, b) = (vld1_u8(taps[0]), vld1_u8(taps[1]));
            if !DOT {
                let flip = vget_low_u8(cast(flip[0]));
                return cast([vmovl_u8(veor_u8(a, flip)), vmovl_u8(veor_u8(b, flip))]);
            }
            let (c, d) = (vld1_u8(taps[2]), vld1_u8(taps[TAPS - 1]));
            let first: uint16x8_t = cast(vzip1q_u8(vcombine_u8(a, a), vcombine_u8(b, b)));
            let second: uint16x8_t = cast(vzip1q_u8(vcombine_u8(c, c), vcombine_u8(d, d)));
            both!(veorq_u8([vzip1q_u16(first, second), vzip2q_u16(first, second)], flip))
        }
    }

    #[inline(always)]
    unsafe fn sum_operands(self, source: *const u8, len: usize) -> i32 {
        // SAFETY: `self` proves the instructions. The loads end under a vector after `len`.
        unsafe {
            let ones = self.splat(if DOT { 0x0101_0101 } else { 0x0001_0001 });
            let whole = len.saturating_sub(1) / 32 * 32;
            let (last, mask): (V, V) = (self.load(source.add(whole)), prefix_mask(len - whole));
            let mut sums = self.dot(self.splat(0), both!(vandq_u8(last, mask)), ones);
            for index in 0..whole / 32 {
                sums = self.dot(sums, self.load(source.add(32 * index)), ones);
            }
            vaddvq_s32(vaddq_s32(sums[0], sums[1]))
        }
    }
}
