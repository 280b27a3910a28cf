//! Copies of many short runs of bytes, for which a call each would take longer than the copy.

/// Copies `run` bytes from and to each pair of `places`.
#[inline(always)]
pub(super) fn copy_runs(
    source: &[u8],
    target: &mut [u8],
    run: usize,
    places: impl Iterator<Item = (usize, usize)>,
) {
    match run {
        1 => copy_ends::<1>(source, target, 1, places),
        2..4 => copy_ends::<2>(source, target, run, places),
        4 => copy_ends::<4>(source, target, 4, places),
        5..8 => copy_ends::<4>(source, target, run, places),
        8 => copy_ends::<8>(source, target, 8, places),
        9..16 => copy_ends::<8>(source, target, run, places),
        16..=32 => copy_ends::<16>(source, target, run, places),
        33..=64 => copy_ends::<32>(source, target, run, places),
        65..=128 => copy_ends::<64>(source, target, run, places),
        _ => places
            .for_each(|(from, to)| target[to..][..run].copy_from_slice(&source[from..][..run])),
    }
}

/// Copies the first and the last `N` bytes of each run, which are all of it.
#[inline(always)]
fn copy_ends<const N: usize>(
    source: &[u8],
    target: &mut [u8],
    run: usize,
    places: impl Iterator<Item = (usize, usize)>,
) {
    for (from, to) in places {
        let (source, target) = (&source[from..][..run], &mut target[to..][..run]);
        target[..N].copy_from_slice(&source[..N]);
        target[run - N..].copy_from_slice(&source[run - N..]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn runs_of_every_length_are_copied_and_nothing_else() {
        let source = Vec::from_iter(1..=u8::MAX);
        for run in 1..140 {
            let mut target = vec![0; 2 * run + 2];
            super::copy_runs(&source, &mut target, run, [(7, 0), (2, run + 1)].into_iter());
            assert_eq!(target, [&source[7..][..run], &[0], &source[2..][..run], &[0]].concat());
        }
    }
}
