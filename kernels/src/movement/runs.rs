//! Copies of many short runs of bytes, for which a call each would take longer than the copy.

/// Where some runs start, in the source and in the target.
///
/// # Safety
/// `for_each` gives only addresses of runs that lie within their buffers.
pub(super) unsafe trait Places {
    /// Calls `copy` with the address of each run of `len` bytes in both. It panics if one does not fit.
    fn for_each(
        self,
        len: usize,
        source: &[u8],
        target: &mut [u8],
        copy: impl Fn(*const u8, *mut u8),
    );
}

/// Runs at any places.
pub(super) struct Listed<I>(pub I);

// SAFETY: each run is a slice of its buffer.
unsafe impl<I: Iterator<Item = (usize, usize)>> Places for Listed<I> {
    #[inline(always)]
    fn for_each(
        self,
        len: usize,
        source: &[u8],
        target: &mut [u8],
        copy: impl Fn(*const u8, *mut u8),
    ) {
        for (from, to) in self.0 {
            copy(source[from..][..len].as_ptr(), target[to..][..len].as_mut_ptr());
        }
    }
}

/// Runs that are evenly spaced, so that only the first and the last need a check.
pub(super) struct Spaced {
    pub count: usize,
    pub starts: [isize; 2],
    pub steps: [isize; 2],
}

// SAFETY: every run lies between the first and the last, which are checked.
unsafe impl Places for Spaced {
    #[inline(always)]
    fn for_each(
        self,
        len: usize,
        source: &[u8],
        target: &mut [u8],
        copy: impl Fn(*const u8, *mut u8),
    ) {
        let Self { count, starts, steps } = self;
        let Some(later) = count.checked_sub(1) else { return };
        let fits = |side: usize, room: usize| {
            let (first, step) = (starts[side] as i128, steps[side] as i128);
            let last = first + later as i128 * step;
            first.min(last) >= 0 && first.max(last) + len as i128 <= room as i128
        };
        assert!(fits(0, source.len()) && fits(1, target.len()), "a run lies outside its buffer");
        let mut from = source.as_ptr().wrapping_offset(starts[0]);
        let mut to = target.as_mut_ptr().wrapping_offset(starts[1]);
        for _ in 0..count {
            copy(from, to);
            (from, to) = (from.wrapping_offset(steps[0]), to.wrapping_offset(steps[1]));
        }
    }
}

/// Copies `run` bytes at each of the places.
#[inline(always)]
pub(super) fn copy_runs(source: &[u8], target: &mut [u8], run: usize, places: impl Places) {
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
        _ => places.for_each(run, source, target, |from, to| {
            // SAFETY: both runs have been checked, and one is borrowed mutably.
            unsafe { from.copy_to_nonoverlapping(to, run) }
        }),
    }
}

/// Copies the first and the last `N` bytes of each run, which are all of it.
#[inline(always)]
fn copy_ends<const N: usize>(source: &[u8], target: &mut [u8], run: usize, places: impl Places) {
    let last = run.checked_sub(N).expect("a run has its ends");
    // SAFETY: both runs have been checked, and one is borrowed mutably.
    places.for_each(run, source, target, |from, to| unsafe {
        from.copy_to_nonoverlapping(to, N);
        from.add(last).copy_to_nonoverlapping(to.add(last), N);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_every_length_are_copied_and_nothing_else() {
        let source = Vec::from_iter(1..=u8::MAX);
        for run in 1..140 {
            let [mut listed, mut spaced] = [(); 2].map(|()| vec![0; 2 * run + 2]);
            copy_runs(&source, &mut listed, run, Listed([(7, 0), (2, run + 1)].into_iter()));
            let places = Spaced { count: 2, starts: [7, 0], steps: [-5, run as isize + 1] };
            copy_runs(&source, &mut spaced, run, places);
            let expected = [&source[7..][..run], &[0], &source[2..][..run], &[0]].concat();
            assert_eq!([&listed, &spaced], [&expected; 2]);
        }
    }

    #[test]
    fn spaced_runs_never_leave_their_buffers() {
        let copies = |starts, steps| {
            let copy =
                move || copy_runs(&[0; 8], &mut [0; 8], 4, Spaced { count: 3, starts, steps });
            std::panic::catch_unwind(copy).is_ok()
        };
        assert!(copies([0, 4], [2, -2]));
        let outside = [
            ([1, 0], [2, 0]),
            ([0, 3], [0, -2]),
            ([-1, 0], [1, 0]),
            ([0, 5], [0, -1]),
            ([0, 0], [isize::MIN, 0]),
        ];
        assert!(outside.into_iter().all(|(starts, steps)| !copies(starts, steps)));
    }
}
