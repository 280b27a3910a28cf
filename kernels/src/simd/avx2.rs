//! AVX2 with FMA. Bytes are widened to 16 bits, since the 8-bit multiply-add saturates.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Format, Simd, SparseCosts, scale_and_narrow, unroll};

#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    /// # Safety
    /// The value may be used only if [`Avx2::is_present`].
    pub(crate) const unsafe fn assume() -> Self {
        Self(())
    }

    /// Packing works within each 128 bits of a vector.
    #[inline(always)]
    fn unzip_bytes(self, bytes: V) -> V {
        // SAFETY: `self` proves the instructions.
        unsafe { _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)) }
    }

    pub(crate) fn is_present() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }
}

type V = __m256i;

/// The same vector, of which the optimizer knows nothing, and whose work it cannot move past this place.
#[target_feature(enable = "avx2")]
#[inline]
fn pinned(mut vector: V) -> V {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {} */", inout(ymm_reg) vector, options(nomem, nostack, preserves_flags)) };
    vector
}

impl Simd for Avx2 {
    type V = V;
    const FORMAT: Format = Format {
        lanes: 8,
        tile_vectors: 2,
        widens: true,
        planar: false,
        signed: false,
        zips: true,
        crosses: true,
        sparse: SparseCosts::USUAL,
    };

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma")]
        #[inline(never)]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            super::align_stack();
            body()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { with_avx2(body) }
    }

    in_registers! {
        fn prefetch(address: *const u8) -> () { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        fn splat(bits: u32) -> V { _mm256_set1_epi32(bits as i32) }
        fn and(a: V, b: V) -> V { _mm256_and_si256(a, b) }
        fn xor(a: V, b: V) -> V { _mm256_xor_si256(a, b) }
        fn add_i16(a: V, b: V) -> V { _mm256_add_epi16(a, b) }
        fn sub_i16(a: V, b: V) -> V { _mm256_sub_epi16(a, b) }
        fn mul_i16(a: V, b: V) -> V { _mm256_mullo_epi16(a, b) }
        fn mul_q15(a: V, b: V) -> V { _mm256_mulhrs_epi16(a, b) }
        fn add_i32(a: V, b: V) -> V { _mm256_add_epi32(a, b) }
        fn sub_i32(a: V, b: V) -> V { _mm256_sub_epi32(a, b) }
        fn mul_i32(a: V, b: V) -> V { _mm256_mullo_epi32(a, b) }
        fn to_f32(a: V) -> V { cast(_mm256_cvtepi32_ps(a)) }
        fn to_i32(a: V) -> V { _mm256_cvtps_epi32(cast(a)) }
        fn add_f32(a: V, b: V) -> V { cast(_mm256_add_ps(cast(a), cast(b))) }
        fn sub_f32(a: V, b: V) -> V { cast(_mm256_sub_ps(cast(a), cast(b))) }
        fn mul_f32(a: V, b: V) -> V { cast(_mm256_mul_ps(cast(a), cast(b))) }
        fn fused(a: V, b: V, c: V) -> V { cast(_mm256_fmadd_ps(cast(a), cast(b), cast(c))) }
        fn at_least(a: V, low: V) -> V { cast(_mm256_max_ps(cast(low), cast(a))) }
        fn at_most(a: V, high: V) -> V { cast(_mm256_min_ps(cast(high), cast(a))) }

        fn dot(sums: V, activations: V, weights: V) -> V {
            // Left alone, the optimizer regroups these additions until it runs out of registers.
            pinned(_mm256_add_epi32(sums, _mm256_madd_epi16(weights, activations)))
        }

        fn shift_left(a: V, bits: u32) -> V { _mm256_sllv_epi32(a, _mm256_set1_epi32(bits as i32)) }
        fn shift_right(a: V, bits: u32) -> V { _mm256_srav_epi32(a, _mm256_set1_epi32(bits as i32)) }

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

        fn narrow_zipped(codes: [V; 4]) -> V {
            let [a, b, c, d] = codes;
            _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d))
        }

        fn max_u8(a: V, b: V) -> V { _mm256_max_epu8(a, b) }

        fn zip(a: V, b: V) -> [V; 4] {
            // Left alone, the optimizer makes more shuffles of these.
            let (low, high) = (pinned(_mm256_unpacklo_epi8(a, b)), pinned(_mm256_unpackhi_epi8(a, b)));
            let zero = _mm256_setzero_si256();
            [
                _mm256_unpacklo_epi8(low, zero),
                _mm256_unpackhi_epi8(low, zero),
                _mm256_unpacklo_epi8(high, zero),
                _mm256_unpackhi_epi8(high, zero),
            ]
        }

        fn zip_lanes(lanes: [V; 4]) -> [V; 4] {
            let [a, b, c, d] = lanes;
            [
                _mm256_permute2x128_si256::<0x20>(a, c),
                _mm256_permute2x128_si256::<0x31>(a, c),
                _mm256_permute2x128_si256::<0x20>(b, d),
                _mm256_permute2x128_si256::<0x31>(b, d),
            ]
        }

        fn unzip_lanes(lanes: [V; 4]) -> [V; 4] {
            let [a, b, c, d] = lanes;
            [
                _mm256_permute2x128_si256::<0x20>(a, b),
                _mm256_permute2x128_si256::<0x20>(c, d),
                _mm256_permute2x128_si256::<0x31>(a, b),
                _mm256_permute2x128_si256::<0x31>(c, d),
            ]
        }
    }

    #[inline(always)]
    fn narrow(self, codes: [V; 4]) -> V {
        self.unzip_bytes(self.narrow_zipped(codes))
    }

    #[inline(always)]
    fn scale_to_bytes<const ZIPPED: bool>(
        self,
        mut sums: [V; 4],
        multipliers: [V; 4],
        is_steep: bool,
    ) -> V {
        if is_steep {
            return scale_and_narrow::<Self, ZIPPED>(self, sums, multipliers);
        }
        // SAFETY: `self` proves the instructions.
        unsafe {
            // With four times the multiplier, a product's high half is twice the result, rounded down.
            unroll!(index < 4 => {
                let (a, b) = (sums[index], _mm256_slli_epi32::<2>(multipliers[index]));
                let even = _mm256_mul_epi32(a, b);
                let odd = _mm256_mul_epi32(_mm256_shuffle_epi32::<0xf5>(a), _mm256_shuffle_epi32::<0xf5>(b));
                sums[index] = pinned(cast(_mm256_shuffle_ps::<0xdd>(cast(even), cast(odd))));
            });
            let [a, b, c, d] = sums;
            let half = _mm256_set1_epi16(1 << 14);
            let low = _mm256_mulhrs_epi16(_mm256_packs_epi32(a, b), half);
            let high = _mm256_mulhrs_epi16(_mm256_packs_epi32(c, d), half);
            // The even lanes came before the odd ones.
            const ORDER: [u8; 16] = [0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15];
            let bytes = _mm256_shuffle_epi8(_mm256_packus_epi16(low, high), cast([ORDER; 2]));
            if ZIPPED { bytes } else { self.unzip_bytes(bytes) }
        }
    }

    #[inline(always)]
    unsafe fn load_weights(self, source: *const u8) -> V {
        // SAFETY: `self` proves the instructions, and the caller the memory.
        unsafe { _mm256_cvtepi8_epi16(_mm_loadu_si128(source.cast())) }
    }

    #[inline(always)]
    fn sum_lanes<const FLOAT: bool>(self, [a, b, c, d]: [V; 4]) -> V {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let ab = self.add::<FLOAT>(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
            let cd = self.add::<FLOAT>(_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
            let halves =
                self.add::<FLOAT>(_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd));
            self.add::<FLOAT>(halves, _mm256_permute2x128_si256::<1>(halves, halves))
        }
    }

    #[inline(always)]
    unsafe fn load_columns(self, source: *const u8, pitch: usize) -> [V; 8] {
        let mut columns = [[self.splat(0); 4]; 2];
        for (half, columns) in columns.iter_mut().enumerate() {
            // SAFETY: `self` proves the instructions, and the caller the memory.
            unsafe {
                for (row, pair) in columns.iter_mut().enumerate() {
                    let low = source.add(row * pitch + 16 * half);
                    *pair = _mm256_loadu2_m128i(low.add(4 * pitch).cast(), low.cast());
                }
                let [a, b, c, d] = *columns;
                let low = [_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)];
                let high = [_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)];
                *columns = [
                    _mm256_unpacklo_epi64(low[0], low[1]),
                    _mm256_unpackhi_epi64(low[0], low[1]),
                    _mm256_unpacklo_epi64(high[0], high[1]),
                    _mm256_unpackhi_epi64(high[0], high[1]),
                ];
            }
        }
        cast(columns)
    }
}
