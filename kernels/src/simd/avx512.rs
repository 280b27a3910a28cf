//! AVX-512 with VNNI.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;

use super::avx2::{Avx2, sum_quarters};
use super::{Format, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx512 {
    /// # Safety
    /// The value may be used only if [`Avx512::is_present`].
    pub(crate) const unsafe fn assume() -> Self {
        Self(())
    }

    pub(crate) fn is_present() -> bool {
        Avx2::is_present()
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni")
    }
}

type V = __m512i;

/// A mask of the lowest `len` bits, of at most 64.
#[target_feature(enable = "bmi2")]
#[inline]
fn first(len: usize) -> u64 {
    _bzhi_u64(u64::MAX, len as u32)
}

/// Transposes four taps of 16 bytes, which start at the given words of `a` and `b` side by side.
#[target_feature(enable = "avx512f,avx512bw")]
#[inline]
fn transpose(a: V, b: V, starts: [i32; 4]) -> V {
    let quarters = _mm512_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3);
    let words = _mm512_add_epi32(cast([starts; 4]), quarters);
    let bytes: [u8; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
    let mut bytes: V = cast([bytes; 4]);
    // SAFETY: there is no instruction. This hides the pattern from the optimizer, which would merge
    // the two shuffles into eight.
    unsafe {
        asm!("/* {} */", inout(zmm_reg) bytes, options(pure, nomem, nostack, preserves_flags))
    };
    _mm512_shuffle_epi8(_mm512_permutex2var_epi32(a, words, b), bytes)
}

impl Simd for Avx512 {
    type V = V;
    const FORMAT: Format = Format {
        lanes: 16,
        tile_vectors: 4,
        widens: false,
        planar: false,
        signed: false,
        pairs: true,
        masks: true,
    };

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        #[inline(never)]
        fn with_avx512<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { with_avx512(body) }
    }

    in_registers! {
        fn splat(bits: u32) -> V { _mm512_set1_epi32(bits as i32) }
        fn add_i32(a: V, b: V) -> V { _mm512_add_epi32(a, b) }
        fn to_f32(a: V) -> V { cast(_mm512_cvtepi32_ps(a)) }
        fn to_i32(a: V) -> V { _mm512_cvtps_epi32(cast(a)) }
        fn add_f32(a: V, b: V) -> V { cast(_mm512_add_ps(cast(a), cast(b))) }
        fn fused(a: V, b: V, c: V) -> V { cast(_mm512_fmadd_ps(cast(a), cast(b), cast(c))) }
        fn at_least(a: V, low: V) -> V { cast(_mm512_max_ps(cast(low), cast(a))) }
        fn at_most(a: V, high: V) -> V { cast(_mm512_min_ps(cast(high), cast(a))) }

        fn dot(sums: V, activations: V, weights: V) -> V {
            _mm512_dpbusd_epi32(sums, activations, weights)
        }

        fn shift_left(a: V, bits: u32) -> V { _mm512_sllv_epi32(a, _mm512_set1_epi32(bits as i32)) }

        fn scale_i32(a: V, multipliers: V) -> V {
            // Unsigned, a multiplier can be doubled, which leaves the result in the high half.
            let a = _mm512_max_epi32(a, _mm512_setzero_si512());
            let doubled = _mm512_add_epi32(multipliers, multipliers);
            let rounding = _mm512_set1_epi64(1 << 31);
            let even = _mm512_add_epi64(_mm512_mul_epu32(a, doubled), rounding);
            let odd = _mm512_mul_epu32(_mm512_srli_epi64::<32>(a), _mm512_srli_epi64::<32>(doubled));
            let odd = _mm512_add_epi64(odd, rounding);
            _mm512_mask_shuffle_epi32::<0xb1>(odd, 0x5555, even)
        }

        fn narrow(codes: [V; 4]) -> V {
            let [a, b, c, d] = codes;
            let bytes = _mm512_packus_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d));
            // Packing works within each 128 bits of a vector.
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            _mm512_permutexvar_epi32(order, bytes)
        }

        fn raise_bytes(bytes: V, low: V, flip: V) -> V {
            _mm512_xor_si512(_mm512_max_epu8(bytes, low), flip)
        }
    }

    #[inline(always)]
    unsafe fn load_lanes(self, source: *const u8, lanes: usize) -> V {
        // SAFETY: `self` proves the instructions, and the caller the memory under the mask.
        unsafe { _mm512_maskz_loadu_epi32(first(lanes) as u16, source.cast()) }
    }

    #[inline(always)]
    unsafe fn store_part(self, target: *mut u8, vector: V, part: [usize; 2], len: usize) {
        let (halves, quarters): ([__m256i; 2], [__m128i; 4]) = (cast(vector), cast(vector));
        // SAFETY: `self` proves the instructions, and the caller the memory under the mask.
        unsafe {
            let (target, mask) = (target.cast(), first(len));
            match part {
                [_, 1] => _mm512_mask_storeu_epi8(target, mask, vector),
                [part, 2] => _mm256_mask_storeu_epi8(target, mask as u32, halves[part]),
                [part, _] => _mm_mask_storeu_epi8(target, mask as u16, quarters[part]),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_weights(self, source: *const u8) -> V {
        // SAFETY: the caller's promise; a lane's weights fill it.
        unsafe { self.load(source) }
    }

    #[inline(always)]
    unsafe fn interleave<const TAPS: usize>(self, taps: [*const u8; 4], flip: V) -> V {
        // SAFETY: `self` proves the instructions, and the caller the memory.
        unsafe {
            let a = _mm256_loadu2_m128i(taps[1].cast(), taps[0].cast());
            let b = _mm256_loadu2_m128i(taps[TAPS.max(3) - 1].cast(), taps[2].cast());
            let lanes =
                transpose(_mm512_castsi256_si512(a), _mm512_castsi256_si512(b), [0, 4, 16, 20]);
            _mm512_xor_si512(lanes, flip)
        }
    }

    #[inline(always)]
    unsafe fn interleave_pair(self, taps: [*const u8; 3], lanes: usize, flip: V) -> [V; 2] {
        // SAFETY: `self` proves the instructions, and the caller the memory under the mask.
        unsafe {
            let mask = first(lanes) as u32;
            let a = _mm512_castsi256_si512(_mm256_maskz_loadu_epi8(mask, taps[0].cast()));
            let a = _mm512_inserti64x4::<1>(a, _mm256_maskz_loadu_epi8(mask, taps[1].cast()));
            let b = _mm512_castsi256_si512(_mm256_maskz_loadu_epi8(mask, taps[2].cast()));
            let (low, high) = (transpose(a, b, [0, 8, 16, 16]), transpose(a, b, [4, 12, 20, 20]));
            [_mm512_xor_si512(low, flip), _mm512_xor_si512(high, flip)]
        }
    }

    #[inline(always)]
    unsafe fn sum_operands(self, source: *const u8, len: usize) -> i32 {
        // SAFETY: `self` proves the instructions, and the caller the memory under the mask.
        unsafe {
            if len <= 32 {
                let bytes = _mm256_maskz_loadu_epi8(first(len) as u32, source.cast());
                return sum_quarters(_mm256_sad_epu8(bytes, _mm256_setzero_si256()));
            }
            let (zero, whole) = (_mm512_setzero_si512(), (len - 1) / 64 * 64);
            let last = _mm512_maskz_loadu_epi8(first(len - whole), source.add(whole).cast());
            let mut sums = _mm512_sad_epu8(last, zero);
            for index in 0..whole / 64 {
                sums = self.add_i32(sums, _mm512_sad_epu8(self.load(source.add(64 * index)), zero));
            }
            let [low, high] = cast(sums);
            sum_quarters(_mm256_add_epi32(low, high))
        }
    }
}
