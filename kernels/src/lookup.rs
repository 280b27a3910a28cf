//! The table lookup that gives any function of an 8-bit value.

use crate::isa::{Isa, Kind};

/// Replaces each byte of `input` by its entry in `table`, until either slice ends.
pub fn look_up(isa: Isa, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
    let len = input.len().min(output.len());
    let (input, output) = (&input[..len], &mut output[..len]);
    let done = match isa.kind() {
        Kind::Scalar => 0,
        #[cfg(target_arch = "x86_64")]
        Kind::Avx512 if is_x86_feature_detected!("avx512vbmi") => {
            // SAFETY: the CPU has the function's features, by the kind and by the guard.
            unsafe { x86::permute(table, input, output) }
        }
        // SAFETY: an `Isa` of these kinds exists only where the CPU has AVX2.
        #[cfg(target_arch = "x86_64")]
        Kind::Avx2 | Kind::Avx512 => unsafe { x86::shuffle(table, input, output) },
        // SAFETY: an `Isa` of these kinds exists only where the CPU has NEON.
        #[cfg(target_arch = "aarch64")]
        Kind::Neon | Kind::NeonDot => unsafe { neon::look_up(table, input, output) },
    };
    for (new, &old) in output[done..].iter_mut().zip(&input[done..]) {
        *new = table[usize::from(old)];
    }
}

/// Maps all bytes, or none if they do not fill a vector, and gives their number. The last vector
/// may overlap the one before it.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
fn map_vectors<V: bytemuck::Pod>(input: &[u8], output: &mut [u8], map: impl Fn(V) -> V) -> usize {
    let size = size_of::<V>();
    let Some(last) = input.len().checked_sub(size) else { return 0 };
    for start in (0..input.len()).step_by(size).map(|start| start.min(last)) {
        let new = map(bytemuck::pod_read_unaligned(&input[start..][..size]));
        output[start..][..size].copy_from_slice(bytemuck::bytes_of(&new));
    }
    input.len()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::map_vectors;

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    pub fn permute(table: &[u8; 256], input: &[u8], output: &mut [u8]) -> usize {
        let [a, b, c, d] = cast(*table);
        map_vectors(input, output, |bytes| {
            let low = _mm512_permutex2var_epi8(a, bytes, b);
            let high = _mm512_permutex2var_epi8(c, bytes, d);
            _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high)
        })
    }

    /// A shuffle reads a row of 16 entries, and gives 0 for a negative index. Counting down by 16
    /// turns the rows past an index's own off, so rows that hold differences add up to its entry.
    #[target_feature(enable = "avx2")]
    pub fn shuffle(table: &[u8; 256], input: &[u8], output: &mut [u8]) -> usize {
        let rows: [__m128i; 16] = cast(*table);
        let mut differences = [_mm256_setzero_si256(); 16];
        for (row, difference) in differences.iter_mut().enumerate() {
            let above = if row % 8 == 0 { _mm_setzero_si128() } else { rows[row - 1] };
            *difference = _mm256_broadcastsi128_si256(_mm_xor_si128(rows[row], above));
        }
        map_vectors(input, output, |bytes| {
            let mut index = _mm256_and_si256(bytes, _mm256_set1_epi8(0x7f));
            let [mut low, mut high] = [_mm256_setzero_si256(); 2];
            for row in 0..8 {
                low = _mm256_xor_si256(low, _mm256_shuffle_epi8(differences[row], index));
                high = _mm256_xor_si256(high, _mm256_shuffle_epi8(differences[row + 8], index));
                index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
            }
            _mm256_blendv_epi8(low, high, bytes)
        })
    }
}

#[cfg(target_arch = "aarch64")]
mod neon {
    use std::arch::aarch64::*;

    #[target_feature(enable = "neon")]
    pub fn look_up(table: &[u8; 256], input: &[u8], output: &mut [u8]) -> usize {
        let quarters: [uint8x16x4_t; 4] = bytemuck::cast(*table);
        super::map_vectors(input, output, |mut index| {
            // An index past a quarter leaves its byte as it is.
            let mut entries = vdupq_n_u8(0);
            for quarter in quarters {
                entries = vqtbx4q_u8(entries, quarter, index);
                index = vsubq_u8(index, vdupq_n_u8(64));
            }
            entries
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_finds_every_entry_whatever_the_tail() {
        let mut table = [0; 256];
        fastrand::Rng::with_seed(1).fill(&mut table);
        let input: Vec<u8> = (0..400).map(|at| (at * 7) as u8).collect();
        for isa in Isa::available() {
            for len in [0, 1, 63, 64, 65, 400] {
                let mut output = vec![0; len];
                look_up(isa, &table, &input, &mut output);
                let expected = input.iter().map(|&byte| table[usize::from(byte)]);
                assert!(output.into_iter().eq(expected.take(len)), "{len} bytes on {isa:?}");
            }
        }
    }
}
