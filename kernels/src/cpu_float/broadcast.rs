//! The CPU device's loop over a tensor that is broadcast to a larger shape.

use std::ops::Range;

use super::BLOCK;
use crate::movement::MAX_RANK;

/// A tensor seen in a shape that repeats it along some axes, as in NumPy.
#[derive(Clone, Debug)]
pub struct Broadcast {
    /// Innermost first, with neighbours of one kind merged. There is at least one.
    axes: Vec<Axis>,
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    size: usize,
    /// In the small tensor; 0 where it repeats.
    stride: usize,
}

impl Broadcast {
    /// Each size of `small`, counted from the end, is 1 or that of `large`.
    pub fn new(small: &[usize], large: &[usize]) -> Self {
        let own_sizes = small.iter().rev().chain(std::iter::repeat(&1));
        let (mut axes, mut inside) = (Vec::<Axis>::new(), 1);
        for (&size, &own) in large.iter().rev().zip(own_sizes).filter(|(size, _)| **size != 1) {
            let stride = if own == 1 { 0 } else { inside };
            match axes.last_mut() {
                Some(inner) if (inner.stride == 0) == (stride == 0) => inner.size *= size,
                _ => axes.push(Axis { size, stride }),
            }
            inside *= own;
        }
        if axes.is_empty() {
            axes.push(Axis { size: 1, stride: 1 });
        }
        Self { axes }
    }

    /// Whether nothing repeats.
    pub(super) fn is_dense(&self) -> bool {
        matches!(self.axes[..], [Axis { stride: 1, .. }])
    }

    /// Whether a run is one element over and over, rather than neighbouring elements.
    pub(super) fn repeats_innermost(&self) -> bool {
        self.axes[0].stride == 0
    }

    /// The number of large positions after which the elements are the same again, if they ever are.
    pub(super) fn period(&self) -> Option<usize> {
        let (outermost, inner) = self.axes.split_last()?;
        (outermost.stride == 0).then(|| inner.iter().map(|axis| axis.size).product())
    }

    /// The period, if it is so short that one buffer can serve for all blocks.
    fn short_period(&self) -> Option<usize> {
        self.period().filter(|&period| period <= BLOCK)
    }

    /// The elements of the buffer that [`Self::read`] needs for blocks of `block`. One as long as
    /// the large tensor is enough too.
    pub(super) fn buffer_len(&self, block: usize) -> usize {
        block + self.short_period().map_or(0, |period| period - 1)
    }

    /// The elements for a block of large positions. `buffer` is as the last call left it, unless this
    /// `is_first`. `gather(start, part)` does what [`Self::gather`] does.
    #[inline(always)]
    pub(super) fn read<'a, T: Copy>(
        &self,
        block: Range<usize>,
        is_first: bool,
        buffer: &'a mut [T],
        gather: impl Fn(usize, &mut [T]),
    ) -> &'a [T] {
        let Some(period) = self.short_period() else {
            gather(block.start, &mut buffer[..block.len()]);
            return &buffer[..block.len()];
        };
        if is_first {
            gather(0, &mut buffer[..period]);
            repeat_start(buffer, period);
        }
        &buffer[block.start % period..][..block.len()]
    }

    /// The sizes `[outer, repeats, inner]`, if the tensor repeats along neighbouring axes only.
    pub(super) fn as_one_repeat(&self) -> Option<[usize; 3]> {
        let at = self.axes.iter().position(|axis| axis.stride == 0)?;
        let (inner, outer) = (&self.axes[..at], &self.axes[at + 1..]);
        let size = |axes: &[Axis]| axes.first().map_or(1, |axis| axis.size);
        (outer.len() <= 1).then(|| [size(outer), self.axes[at].size, size(inner)])
    }

    /// Cuts `len` large positions, from `start` on, into runs along the innermost axis. `visit`
    /// gets the run, counted from `start`, and the small position at which it begins.
    #[inline(always)]
    pub(super) fn for_each_run(
        &self,
        start: usize,
        len: usize,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        let (mut indexes, mut rest, mut position) = ([0; MAX_RANK], start, 0);
        for (index, axis) in indexes.iter_mut().zip(&self.axes) {
            (*index, rest) = (rest % axis.size, rest / axis.size);
            position += *index * axis.stride;
        }
        let mut done = 0;
        while done < len {
            let mut advance = (self.axes[0].size - indexes[0]).min(len - done);
            visit(done..done + advance, position);
            done += advance;
            for (index, axis) in indexes.iter_mut().zip(&self.axes) {
                (*index, position) = (*index + advance, position + advance * axis.stride);
                if *index < axis.size {
                    break;
                }
                (*index, position, advance) = (0, position - axis.size * axis.stride, 1);
            }
        }
    }

    /// Fills `buffer` with the elements at the large positions from `start` on.
    #[inline(always)]
    pub(super) fn gather<T: Copy>(&self, small: &[T], start: usize, buffer: &mut [T]) {
        // A short run that repeats often is gathered once, and then doubled.
        let [Axis { size: run @ ..16, stride: 1 }, Axis { size: repeats @ 8.., .. }, ..] =
            self.axes[..]
        else {
            return self.gather_runs(small, start, buffer);
        };
        let (first, rest) =
            buffer.split_at_mut((run * repeats - start % (run * repeats)).min(buffer.len()));
        let mut start = start;
        for piece in [first].into_iter().chain(rest.chunks_mut(run * repeats)) {
            let len = piece.len();
            self.gather_runs(small, start, &mut piece[..run.min(len)]);
            repeat_start(piece, run);
            start += len;
        }
    }

    #[inline(always)]
    fn gather_runs<T: Copy>(&self, small: &[T], start: usize, buffer: &mut [T]) {
        self.for_each_run(
            start,
            buffer.len(),
            #[inline(always)]
            |run, position| {
                if self.repeats_innermost() {
                    buffer[run].fill(small[position]);
                } else {
                    buffer[run.clone()].copy_from_slice(&small[position..][..run.len()]);
                }
            },
        );
    }
}

/// Fills `buffer` with copies of its first `period` elements.
fn repeat_start<T: Copy>(buffer: &mut [T], period: usize) {
    if period == 1 {
        return buffer.fill(buffer[0]);
    }
    let mut done = period;
    while done < buffer.len() {
        buffer.copy_within(..done.min(buffer.len() - done), done);
        done *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_of_repeats_gathers_the_right_elements_from_any_start() {
        let large = [2, 3, 1, 2, 3];
        let numbers: Vec<usize> = (0..36).collect();
        for pattern in 0..32 {
            let small = [0, 1, 2, 3, 4].map(|i| if pattern >> i & 1 == 1 { large[i] } else { 1 });
            let expected: Vec<_> = (0..36)
                .map(|at| [at / 18, at / 6 % 3, 0, at / 3 % 2, at % 3])
                .map(|index| (0..5).fold(0, |at, i| at * small[i] + index[i] % small[i]))
                .collect();
            let broadcast = Broadcast::new(&small, &large);
            for start in 0..36 {
                let mut found = vec![0; (36 - start).min(11)];
                broadcast.gather(&numbers, start, &mut found);
                assert_eq!(found, expected[start..][..found.len()], "{small:?} from {start}");
            }
            let period = broadcast.period().unwrap_or(36);
            assert_eq!(expected[period..], expected[..36 - period], "{small:?}");
        }
    }

    #[test]
    fn a_short_run_that_repeats_often_is_gathered_from_any_start() {
        let (broadcast, numbers) = (Broadcast::new(&[4, 1, 3], &[4, 9, 3]), Vec::from_iter(0..12));
        let expected = Vec::from_iter((0..108).map(|at| at / 27 * 3 + at % 3));
        for (start, most) in (0..108).flat_map(|start| [1, 2, 60].map(|most| (start, most))) {
            let mut found = vec![0; (108 - start).min(most)];
            broadcast.gather(&numbers, start, &mut found);
            assert_eq!(found, expected[start..][..found.len()], "{most} from {start}");
        }
    }
}
