//! The transpose of a matrix of bytes, which every 8-bit filter goes through on its way to the DSP.

/// The side of the blocks that are transposed in registers.
const SIDE: usize = 8;

/// Transposes a block that has a row in each word.
fn transpose_block(mut rows: [u64; SIDE]) -> [u64; SIDE] {
    let swaps = [(1, 0x00ff_00ff_00ff_00ff), (2, 0x0000_ffff_0000_ffff), (4, 0xffff_ffff)];
    for (distance, mask) in swaps {
        for row in (0..SIDE).filter(|row| row & distance == 0) {
            let swapped = (rows[row] >> (8 * distance) ^ rows[row + distance]) & mask;
            rows[row] ^= swapped << (8 * distance);
            rows[row + distance] ^= swapped;
        }
    }
    rows
}

/// Whether a matrix has room for a block.
pub(super) fn suits(rows: usize, columns: usize) -> bool {
    rows.min(columns) >= SIDE
}

/// Transposes a matrix that [`suits`].
pub(super) fn transpose(source: &[u8], [rows, columns]: [usize; 2], target: &mut [u8]) {
    // The last block of each axis overlaps the one before it.
    let starts = |len: usize| (0..len).step_by(SIDE).map(move |start| start.min(len - SIDE));
    for left in starts(columns) {
        for top in starts(rows) {
            let block = std::array::from_fn(|row| {
                u64::from_le(bytemuck::pod_read_unaligned(
                    &source[(top + row) * columns + left..][..SIDE],
                ))
            });
            for (column, word) in (left..).zip(transpose_block(block)) {
                target[column * rows + top..][..SIDE].copy_from_slice(&word.to_le_bytes());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn matrices_with_any_tail_are_transposed() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (rows, columns) in (7..26).flat_map(|rows| (7..26).map(move |columns| (rows, columns)))
        {
            let source: Vec<_> = (0..rows * columns).map(|_| rng.u8(..)).collect();
            let expected: Vec<_> =
                (0..source.len()).map(|at| source[at % rows * columns + at / rows]).collect();
            let mut target = vec![0; source.len()];
            crate::movement::transpose(&source, &[rows, columns], &[1, 0], &mut target, 1);
            assert_eq!(target, expected, "{rows} by {columns}");
        }
    }
}
