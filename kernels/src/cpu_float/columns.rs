//! Folds the rows of a matrix into one, with the totals of some columns at a time in registers.

use super::{accumulate, map};

/// Sets each of `results` from its column of `rows`, which are as long as `results`.
#[inline(always)]
pub(super) fn fold_columns<T: Copy, A: Copy, R>(
    rows: &[T],
    results: &mut [R],
    identity: A,
    merge: impl Fn(A, T) -> A + Copy,
    finish: impl Fn(A) -> R + Copy,
) {
    match results.len() {
        32.. => fold_by::<32, _, _, _>(rows, results, identity, merge, finish),
        16.. => fold_by::<16, _, _, _>(rows, results, identity, merge, finish),
        8.. => fold_by::<8, _, _, _>(rows, results, identity, merge, finish),
        _ => fold_by::<1, _, _, _>(rows, results, identity, merge, finish),
    }
}

/// Takes `N` columns at a time. The last `N` may overlap those before them.
#[inline(always)]
fn fold_by<const N: usize, T: Copy, A: Copy, R>(
    rows: &[T],
    results: &mut [R],
    identity: A,
    merge: impl Fn(A, T) -> A + Copy,
    finish: impl Fn(A) -> R + Copy,
) {
    let width = results.len();
    for piece in 0..width.div_ceil(N) {
        let start = (piece * N).min(width - N);
        let (mut totals, mut at) = ([identity; N], start);
        while let Some(values) = rows.get(at..at + N) {
            accumulate(values, &mut totals, merge);
            at += width;
        }
        map(&totals, &mut results[start..start + N], finish);
    }
}
