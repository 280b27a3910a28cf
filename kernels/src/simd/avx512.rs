//! AVX-512 with VNNI.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::avx2::Avx2;
use super::{Format, Simd, SparseCosts};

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

    #[inline(always)]
    fn half(self) -> Avx2 {
        // SAFETY: the test for presence includes that of AVX2.
        unsafe { Avx2::assume() }
    }
}

type V = __m512i;

/// A mask of the lowest `len` bits, of at most 64.
#[target_feature(enable = "bmi2")]
#[inline]
fn first(len: usize) -> u64 {
    _bzhi_u64(u64::MAX, len as u32)
}

impl Simd for Avx512 {
    type V = V;
    const FORMAT: Format = Format {
        lanes: 16,
        tile_vectors: 4,
        widens: false,
        planar: false,
        signed: false,
        zips: false,
        crosses: false,
        sparse: SparseCosts::USUAL,
    };

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        #[inline(never)]
        fn with_avx512<R>(body: impl FnOnce() -> R) -> R {
            super::align_stack();
            body()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { with_avx512(body) }
    }

    in_registers! {
        fn prefetch(address: *const u8) -> () { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        fn splat(bits: u32) -> V { _mm512_set1_epi32(bits as i32) }
        fn and(a: V, b: V) -> V { _mm512_and_si512(a, b) }
        fn xor(a: V, b: V) -> V { _mm512_xor_si512(a, b) }
        fn add_i16(a: V, b: V) -> V { _mm512_add_epi16(a, b) }
        fn sub_i16(a: V, b: V) -> V { _mm512_sub_epi16(a, b) }
        fn mul_i16(a: V, b: V) -> V { _mm512_mullo_epi16(a, b) }
        fn mul_q15(a: V, b: V) -> V { _mm512_mulhrs_epi16(a, b) }
        fn add_i32(a: V, b: V) -> V { _mm512_add_epi32(a, b) }
        fn sub_i32(a: V, b: V) -> V { _mm512_sub_epi32(a, b) }
        fn mul_i32(a: V, b: V) -> V { _mm512_mullo_epi32(a, b) }
        fn to_f32(a: V) -> V { cast(_mm512_cvtepi32_ps(a)) }
        fn to_i32(a: V) -> V { _mm512_cvtps_epi32(cast(a)) }
        fn add_f32(a: V, b: V) -> V { cast(_mm512_add_ps(cast(a), cast(b))) }
        fn sub_f32(a: V, b: V) -> V { cast(_mm512_sub_ps(cast(a), cast(b))) }
        fn mul_f32(a: V, b: V) -> V { cast(_mm512_mul_ps(cast(a), cast(b))) }
        fn fused(a: V, b: V, c: V) -> V { cast(_mm512_fmadd_ps(cast(a), cast(b), cast(c))) }
        fn at_least(a: V, low: V) -> V { cast(_mm512_max_ps(cast(low), cast(a))) }
        fn at_most(a: V, high: V) -> V { cast(_mm512_min_ps(cast(high), cast(a))) }

        fn dot(sums: V, activations: V, weights: V) -> V {
            _mm512_dpbusd_epi32(sums, activations, weights)
        }

        fn shift_left(a: V, bits: u32) -> V { _mm512_sllv_epi32(a, _mm512_set1_epi32(bits as i32)) }
        fn shift_right(a: V, bits: u32) -> V { _mm512_srav_epi32(a, _mm512_set1_epi32(bits as i32)) }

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

        fn max_u8(a: V, b: V) -> V { _mm512_max_epu8(a, b) }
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
    unsafe fn interleave(self, lines: [V; 4], target: *mut u8) {
        // SAFETY: `self` proves the instructions, and the caller the memory.
        unsafe {
            // Unpacking works within each 128 bits of a vector.
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            let a = _mm512_permutexvar_epi32(order, lines[0]);
            let b = _mm512_permutexvar_epi32(order, lines[1]);
            let c = _mm512_permutexvar_epi32(order, lines[2]);
            let d = _mm512_permutexvar_epi32(order, lines[3]);
            let low = [_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d)];
            let high = [_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d)];
            let operands = [
                _mm512_unpacklo_epi16(low[0], low[1]),
                _mm512_unpackhi_epi16(low[0], low[1]),
                _mm512_unpacklo_epi16(high[0], high[1]),
                _mm512_unpackhi_epi16(high[0], high[1]),
            ];
            self.store_all(target, operands);
        }
    }

    #[inline(always)]
    unsafe fn load_weights(self, source: *const u8) -> V {
        // SAFETY: the caller's promise; a lane's weights fill it.
        unsafe { self.load(source) }
    }

    #[inline(always)]
    fn sum_lanes<const FLOAT: bool>(self, vectors: [V; 4]) -> V {
        let (half, zero) = (self.half(), self.half().splat(0));
        let mut folded = [zero; 4];
        for (folded, vector) in folded.iter_mut().zip(vectors) {
            let [low, high] = cast(vector);
            *folded = half.add::<FLOAT>(low, high);
        }
        cast([half.sum_lanes::<FLOAT>(folded), zero])
    }

    #[inline(always)]
    unsafe fn load_columns(self, source: *const u8, pitch: usize) -> [V; 8] {
        let mut columns = [self.splat(0); 8];
        // SAFETY: the caller's promise, for the upper and the lower eight rows.
        unsafe {
            let low = self.half().load_columns(source, pitch);
            let high = self.half().load_columns(source.add(8 * pitch), pitch);
            for (index, column) in columns.iter_mut().enumerate() {
                *column = cast([low[index], high[index]]);
            }
        }
        columns
    }
}
