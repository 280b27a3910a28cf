//! AVX2 with FMA. Bytes are widened to 16 bits, since the 8-bit multiply-add saturates.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Format, Simd, prefix_mask};

#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    /// # Safety
    /// The value may be used only if [`Avx2::is_present`].
    pub(crate) const unsafe fn assume() -> Self {
        Self(())
    }

    pub(crate) fn is_present() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }
}

type V = __m256i;

impl Simd for Avx2 {
    type V = V;
    const FORMAT: Format = Format {
        lanes: 8,
        tile_vectors: 2,
        widens: true,
        planar: false,
        signed: false,
        pairs: false,
        masks: false,
    };

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma")]
        #[inline(never)]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { with_avx2(body) }
    }

    in_registers! {
        fn splat(bits: u32) -> V { _mm256_set1_epi32(bits as i32) }
        fn add_i32(a: V, b: V) -> V { _mm256_add_epi32(a, b) }
        fn to_f32(a: V) -> V { cast(_mm256_cvtepi32_ps(a)) }
        fn to_i32(a: V) -> V { _mm256_cvtps_epi32(cast(a)) }
        fn add_f32(a: V, b: V) -> V { cast(_mm256_add_ps(cast(a), cast(b))) }
        fn fused(a: V, b: V, c: V) -> V { cast(_mm256_fmadd_ps(cast(a), cast(b), cast(c))) }
        fn at_least(a: V, low: V) -> V { cast(_mm256_max_ps(cast(low), cast(a))) }
        fn at_most(a: V, high: V) -> V { cast(_mm256_min_ps(cast(high), cast(a))) }

        fn dot(sums: V, activations: V, weights: V) -> V {
            _mm256_add_epi32(sums, _mm256_madd_epi16(weights, activations))
        }

        fn shift_left(a: V, bits: u32) -> V { _mm256_sllv_epi32(a, _mm256_set1_epi32(bits as i32)) }

        fn scale_i32(a: V, multipliers: V) -> V {
            // Unsigned, a multiplier can be doubled, which leaves the result in the high half.
            let a = _mm256_max_epi32(a, _mm256_setzero_si256());
            let doubled = _mm256_add_epi32(multipliers, multipliers);
            let rounding = _mm256_set1_epi64x(1 << 31);
            let even = _mm256_add_epi64(_mm256_mul_epu32(a, doubled), rounding);
            let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(doubled));
            let odd = _mm256_add_epi64(odd, rounding);
            _mm256_blend_epi32::<0xaa>(_mm256_shuffle_epi32::<0xb1>(even), odd)
        }

        fn narrow(codes: [V; 4]) -> V {
            let [a, b, c, d] = codes;
            let bytes = _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            // Packing works within each 128 bits of a vector.
            _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        }

        fn raise_bytes(bytes: V, low: V, flip: V) -> V {
            _mm256_xor_si256(_mm256_max_epu8(bytes, low), flip)
        }
    }

    #[inline(always)]
    unsafe fn load_weights(self, source: *const u8) -> V {
        // SAFETY: `self` proves the instructions, and the caller the memory.
        unsafe { _mm256_cvtepi8_epi16(_mm_loadu_si128(source.cast())) }
    }

    #[inline(always)]
    unsafe fn interleave<const TAPS: usize>(self, taps: [*const u8; 4], flip: V) -> V {
        // SAFETY: `self` proves the instructions, and the caller the memory.
        unsafe {
            let pairs = _mm_unpacklo_epi8(_mm_loadu_si64(taps[0]), _mm_loadu_si64(taps[1]));
            _mm256_cvtepu8_epi16(_mm_xor_si128(pairs, _mm256_castsi256_si128(flip)))
        }
    }

    #[inline(always)]
    unsafe fn sum_operands(self, source: *const u8, len: usize) -> i32 {
        // SAFETY: `self` proves the instructions. The loads end under a vector after `len`.
        unsafe {
            let (zero, whole) = (_mm256_setzero_si256(), len.saturating_sub(1) / 32 * 32);
            let last = _mm256_and_si256(self.load(source.add(whole)), prefix_mask(len - whole));
            let mut sums = _mm256_sad_epu8(last, zero);
            for index in 0..whole / 32 {
                sums = self.add_i32(sums, _mm256_sad_epu8(self.load(source.add(32 * index)), zero));
            }
            sum_quarters(sums)
        }
    }
}

/// The sum of the four results of a `vpsadbw`.
#[target_feature(enable = "avx2")]
#[inline]
pub(super) fn sum_quarters(sums: V) -> i32 {
    let halves = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums));
    _mm_cvtsi128_si32(_mm_add_epi32(halves, _mm_unpackhi_epi64(halves, halves)))
}
