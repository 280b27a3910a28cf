//! Sums, extremes and their positions along axes.

use super::Shape;
use crate::isa::Isa;

/// Which end of the order is sought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    /// The lowest.
    Min,
    /// The highest.
    Max,
}

impl Extreme {
    /// The mask that, by exclusive or, makes this extreme the highest code.
    pub(super) fn flip(self) -> u8 {
        match self {
            Self::Min => 255,
            Self::Max => 0,
        }
    }
}

/// Folds every code into the element of `out` that is left when the `reduced` axes are taken out.
#[inline(always)]
fn fold<T: Copy>(
    input: &[u8],
    shape: Shape,
    reduced: [bool; 4],
    out: &mut [T],
    f: impl Fn(T, u8) -> T,
) {
    // Trailing axes that are treated alike make one long row.
    let last = (0..4).rev().find(|&axis| shape[axis] > 1).unwrap_or(3);
    let outer =
        (0..last).rfind(|&i| shape[i] > 1 && reduced[i] != reduced[last]).map_or(0, |i| i + 1);
    let length = shape[outer..].iter().product();
    // The axis before those is of the other kind, so its rows go to one place or to neighbouring ones.
    let rows = outer.checked_sub(1).map_or(1, |axis| shape[axis]);
    for (index, block) in input.chunks_exact(rows * length).enumerate() {
        let (mut rest, mut at, mut stride) = (index, 0, if reduced[last] { rows } else { length });
        for axis in (0..outer.saturating_sub(1)).rev() {
            if !reduced[axis] {
                at += rest % shape[axis] * stride;
                stride *= shape[axis];
            }
            rest /= shape[axis];
        }
        for (place, row) in (at..).zip(block.chunks_exact(length)) {
            if reduced[last] {
                out[place] = row.iter().fold(out[place], |y, &x| f(y, x));
            } else {
                for (y, &x) in out[at..].iter_mut().zip(row) {
                    *y = f(*y, x);
                }
            }
        }
    }
}

/// Writes `start` plus the sum of the codes along the `reduced` axes.
pub fn reduce_sum(
    isa: Isa,
    input: &[u8],
    shape: Shape,
    reduced: [bool; 4],
    start: i32,
    out: &mut [i32],
) {
    out.fill(start);
    isa.vectorize(
        #[inline(always)]
        || fold(input, shape, reduced, out, |sum, x| sum.wrapping_add(x.into())),
    );
}

/// Writes the lowest or the highest code along the `reduced` axes.
pub fn reduce_extreme(
    isa: Isa,
    input: &[u8],
    shape: Shape,
    reduced: [bool; 4],
    extreme: Extreme,
    out: &mut [u8],
) {
    out.fill(extreme.flip());
    isa.vectorize(
        #[inline(always)]
        || match extreme {
            Extreme::Min => fold(input, shape, reduced, out, u8::min),
            Extreme::Max => fold(input, shape, reduced, out, u8::max),
        },
    );
}

/// One axis of a dense tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along {
    /// The size of the axis.
    pub length: usize,
    /// The distance between neighbours along it.
    pub stride: usize,
}

/// Rows up to this long are searched in one piece.
const LANES: usize = 32;

impl Along {
    /// An axis of a shape.
    pub fn new(shape: &[usize], axis: usize) -> Self {
        Self { length: shape[axis], stride: shape[axis + 1..].iter().product() }
    }

    /// Writes the position of the first lowest or highest code.
    pub fn find(self, isa: Isa, input: &[u8], extreme: Extreme, out: &mut [i32]) {
        self.find_highest(isa, input, extreme.flip(), out);
    }

    /// Writes the position of the first byte that is highest once the bits of `flip` are flipped.
    pub(crate) fn find_highest(self, isa: Isa, input: &[u8], flip: u8, out: &mut [i32]) {
        isa.vectorize(
            #[inline(always)]
            || match self.stride {
                1 => find_in_rows(input, self.length, flip, out),
                _ => self.find_in_columns(input, flip, out),
            },
        );
    }

    #[inline(always)]
    fn find_in_columns(self, input: &[u8], flip: u8, out: &mut [i32]) {
        let blocks = input.chunks_exact(self.length * self.stride);
        for (block, out) in blocks.zip(out.chunks_exact_mut(self.stride)) {
            for (piece, out) in out.chunks_mut(LANES).enumerate() {
                let mut best = [0; LANES];
                out.fill(0);
                for (position, row) in block.chunks_exact(self.stride).enumerate() {
                    for ((at, best), &x) in out.iter_mut().zip(&mut best).zip(&row[piece * LANES..])
                    {
                        *at = if x ^ flip > *best { position as i32 } else { *at };
                        *best = (x ^ flip).max(*best);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn find_in_rows(input: &[u8], length: usize, flip: u8, out: &mut [i32]) {
    // The lowest key has the best code in its high byte, and its first position in the low one.
    // Lanes past the row's end, which belong to the next row, get the highest key.
    let low_bits: [u16; LANES] =
        std::array::from_fn(|i| if i < length { i as u16 } else { u16::MAX });
    for (row, at) in out.iter_mut().enumerate() {
        let rest = &input[row * length..];
        *at = match rest.first_chunk::<LANES>() {
            Some(lanes) if length <= LANES => {
                let mut lowest = u16::MAX;
                for lane in 0..LANES {
                    lowest = lowest.min(u16::from(lanes[lane] ^ !flip) << 8 | low_bits[lane]);
                }
                i32::from(lowest & 0xff)
            }
            _ => {
                let best = rest[..length].iter().fold(0, |best, x| (x ^ flip).max(best)) ^ flip;
                rest.iter().position(|&x| x == best).unwrap_or(0) as i32
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::codes;

    /// The codes that each element of the result stands for, in order.
    fn groups(input: &[u8], shape: Shape, reduced: [bool; 4]) -> Vec<Vec<u8>> {
        let mut groups = std::collections::BTreeMap::<_, Vec<u8>>::new();
        for (index, &code) in input.iter().enumerate() {
            let place = |axis: usize| index / Along::new(&shape, axis).stride % shape[axis];
            let key = [0, 1, 2, 3].map(|axis| if reduced[axis] { 0 } else { place(axis) });
            groups.entry(key).or_default().push(code);
        }
        groups.into_values().collect()
    }

    #[test]
    fn reductions_cover_any_set_of_axes_on_every_path() {
        let mut rng = fastrand::Rng::with_seed(2);
        for round in 0..160 {
            let shape = [3, 4, 4, [2, 70][round / 16 % 2]].map(|limit| rng.usize(1..limit));
            let reduced = [0, 1, 2, 3].map(|axis| round >> axis & 1 == 1);
            let input = codes(&mut rng, shape.iter().product());
            let groups = groups(&input, shape, reduced);
            for isa in Isa::available() {
                let (mut sums, mut lowest) = (vec![0; groups.len()], vec![0; groups.len()]);
                reduce_sum(isa, &input, shape, reduced, -5, &mut sums);
                reduce_extreme(isa, &input, shape, reduced, Extreme::Min, &mut lowest);
                for (index, group) in groups.iter().enumerate() {
                    assert_eq!(sums[index], group.iter().map(|&x| i32::from(x)).sum::<i32>() - 5);
                    assert_eq!(Some(&lowest[index]), group.iter().min());
                }
            }
        }
    }

    #[test]
    fn the_first_extreme_wins_on_every_path() {
        let mut rng = fastrand::Rng::with_seed(3);
        for round in 0..200 {
            let (shape, axis) = ([3, 4, 9, 70].map(|limit| rng.usize(1..limit)), round % 4);
            let input = codes(&mut rng, shape.iter().product());
            let groups = groups(&input, shape, [0, 1, 2, 3].map(|i| i == axis));
            for (isa, extreme) in
                Isa::available().flat_map(|i| [(i, Extreme::Min), (i, Extreme::Max)])
            {
                let mut found = vec![-1; groups.len()];
                Along::new(&shape, axis).find(isa, &input, extreme, &mut found);
                for (group, found) in groups.iter().zip(found) {
                    let first = (0..group.len()).min_by_key(|&i| group[i] ^ !extreme.flip());
                    assert_eq!(Some(found as usize), first);
                }
            }
        }
    }
}
