//! Transposes of matrices of bytes or of 32-bit words, a square block at a time in registers.

/// The rows that are read together, so that each cache line is fetched once.
const BAND: usize = 64;

/// A matrix whose rows are dense in the source, and whose columns are dense in the target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// The bytes from one row of the source to the next.
    pub row_stride: usize,
    /// The bytes from one column to the next in the target.
    pub column_stride: usize,
    /// The bytes of an element.
    pub element: usize,
}

impl Matrix {
    /// Whether there is a block for its elements, and it has room for one.
    pub fn suits(self) -> bool {
        matches!((self.element, self.rows.min(self.columns)), (1, 8..) | (4, 4..))
    }

    /// Transposes a matrix that [suits](Self::suits).
    pub fn transpose(self, source: &[u8], target: &mut [u8]) {
        if self.element == 1 {
            self.by_blocks(source, target, transpose_bytes);
        } else {
            self.by_blocks(source, target, transpose_words);
        }
    }

    #[inline(always)]
    fn by_blocks<const SIDE: usize, const BYTES: usize>(
        self,
        source: &[u8],
        target: &mut [u8],
        transpose: impl Fn([[u8; BYTES]; SIDE]) -> [[u8; BYTES]; SIDE],
    ) {
        let (Self { rows, columns, row_stride, column_stride, .. }, element) = (self, BYTES / SIDE);
        // The last block of each axis overlaps the one before it.
        let starts = |first: usize, end: usize, len: usize| {
            (first..end.min(len)).step_by(SIDE).map(move |start| start.min(len - SIDE))
        };
        let end = |count: usize, stride: usize, len: usize| {
            (count - 1).checked_mul(stride)?.checked_add(len.checked_mul(element)?)
        };
        assert!(rows.min(columns) >= SIDE, "the matrix has room for a block");
        assert!(end(rows, row_stride, columns).is_some_and(|end| end <= source.len()));
        assert!(end(columns, column_stride, rows).is_some_and(|end| end <= target.len()));
        let (source, target) = (source.as_ptr(), target.as_mut_ptr());
        for band in (0..rows).step_by(BAND) {
            for left in starts(0, columns, columns) {
                for top in starts(band, band + BAND, rows) {
                    // SAFETY: the block lies within the matrix, whose ends were checked for both buffers.
                    unsafe {
                        let from = source.add(top * row_stride + left * element);
                        let to = target.add(left * column_stride + top * element);
                        let line =
                            |row: usize| from.add(row * row_stride).cast::<[u8; BYTES]>().read();
                        for (column, line) in
                            transpose(std::array::from_fn(line)).into_iter().enumerate()
                        {
                            to.add(column * column_stride).cast::<[u8; BYTES]>().write(line);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn transpose_bytes(rows: [[u8; 8]; 8]) -> [[u8; 8]; 8] {
    let mut rows = rows.map(u64::from_le_bytes);
    let swaps = [(1, 0x00ff_00ff_00ff_00ff), (2, 0x0000_ffff_0000_ffff), (4, 0xffff_ffff)];
    for (distance, mask) in swaps {
        for row in (0..8).filter(|row| row & distance == 0) {
            let swapped = (rows[row] >> (8 * distance) ^ rows[row + distance]) & mask;
            rows[row] ^= swapped << (8 * distance);
            rows[row + distance] ^= swapped;
        }
    }
    rows.map(u64::to_le_bytes)
}

#[inline(always)]
fn transpose_words([a, b, c, d]: [[u8; 16]; 4]) -> [[u8; 16]; 4] {
    let ([a, c], [b, d]) = (interleave(a, c), interleave(b, d));
    let ([a, b], [c, d]) = (interleave(a, b), interleave(c, d));
    [a, b, c, d]
}

/// Words of `a` and of `b` in turn.
#[inline(always)]
fn interleave(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    use bytemuck::cast;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE2.
    let words = unsafe {
        use std::arch::x86_64::{_mm_unpackhi_epi32, _mm_unpacklo_epi32};
        [_mm_unpacklo_epi32(cast(a), cast(b)), _mm_unpackhi_epi32(cast(a), cast(b))]
    };
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    // SAFETY: the target has NEON.
    let words = unsafe {
        use std::arch::aarch64::{vzip1q_u32, vzip2q_u32};
        [vzip1q_u32(cast(a), cast(b)), vzip2q_u32(cast(a), cast(b))]
    };
    #[cfg(not(any(
        target_arch = "x86_64",
        all(target_arch = "aarch64", target_feature = "neon")
    )))]
    let words: [u32; 8] =
        std::array::from_fn(|at| cast::<_, [u32; 4]>(if at % 2 == 0 { a } else { b })[at / 2]);
    cast(words)
}

#[cfg(test)]
mod tests {
    #[test]
    fn batches_of_matrices_with_any_tail_are_transposed() {
        let mut rng = fastrand::Rng::with_seed(1);
        let sides = || (2..19).chain([67]);
        for (rows, columns) in sides().flat_map(|rows| sides().map(move |columns| (rows, columns)))
        {
            for size in [1, 4] {
                let source: Vec<_> = (0..rows * 2 * columns * size).map(|_| rng.u8(..)).collect();
                let from = |at: usize| (at % rows * 2 + at / rows % 2) * columns + at / rows / 2;
                let elements = (0..rows * 2 * columns).map(|at| &source[from(at) * size..][..size]);
                let mut target = vec![0; source.len()];
                crate::movement::transpose(
                    &source,
                    &[rows, 2, columns],
                    &[2, 1, 0],
                    &mut target,
                    size,
                );
                assert_eq!(target, Vec::from_iter(elements).concat(), "{rows} by {columns}");
            }
        }
    }
}
