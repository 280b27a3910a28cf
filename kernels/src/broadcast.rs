//! The simulator's loop over two 4-D tensors, either of which may be broadcast.
//!
//! The CPU device has its own in `cpu_float`, so that each can be tested against the other.

use std::ops::Range;

/// The most elements to which a short row is repeated, so that a loop over it fills its vectors.
const LONG_ROW: usize = 512;

/// Calls `f(start, elements)` for pieces that cover `len` elements of `row` over and over.
#[inline(always)]
pub(crate) fn for_each_repeat<T: Copy>(row: &[T], len: usize, mut f: impl FnMut(usize, &[T])) {
    let (mut piece, mut long) = (row, None);
    if row.len() <= LONG_ROW / 2 && len > 4 * row.len() {
        let long = long.insert([row[0]; LONG_ROW]);
        let count = (LONG_ROW / row.len()).min(len / row.len());
        long.chunks_exact_mut(row.len()).take(count).for_each(|copy| copy.copy_from_slice(row));
        piece = &long[..count * row.len()];
    }
    for start in (0..len).step_by(piece.len()) {
        f(start, &piece[..piece.len().min(len - start)]);
    }
}

/// Two tensors whose sizes along each axis are equal, or 1.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a, T> {
    data: [&'a [T]; 2],
    /// The result's sizes, with neighbouring axes that broadcast alike merged.
    sizes: [usize; 4],
    /// Each operand's strides along those axes; 0 where it repeats.
    strides: [[usize; 4]; 2],
}

impl<'a, T: Copy> Operands<'a, T> {
    /// Pairs two dense tensors of these shapes.
    pub fn new(data: [&'a [T]; 2], [a_shape, b_shape]: [[usize; 4]; 2]) -> Self {
        let mut operands = Self { data, sizes: [1; 4], strides: [[0; 4]; 2] };
        let (mut axis, mut a_stride, mut b_stride) = (4, 1, 1);
        let mut previous = None;
        for (a_size, b_size) in a_shape.into_iter().zip(b_shape).rev().filter(|&s| s != (1, 1)) {
            let varies = (a_size != 1, b_size != 1);
            if previous.replace(varies) != Some(varies) {
                axis -= 1;
                operands.strides[0][axis] = a_stride * usize::from(varies.0);
                operands.strides[1][axis] = b_stride * usize::from(varies.1);
            }
            operands.sizes[axis] *= if varies.0 { a_size } else { b_size };
            a_stride *= a_size;
            b_stride *= b_size;
        }
        operands
    }

    /// The operand that is constant along the innermost axis on which the other varies.
    pub(crate) fn innermost_scalar(&self) -> Option<usize> {
        self.strides.iter().position(|strides| strides[3] == 0 && self.sizes[3] > 1)
    }

    /// Calls `f(run, a, b)` for runs of the result. An operand has one element if it repeats that.
    #[inline(always)]
    fn for_each_run(&self, mut f: impl FnMut(Range<usize>, &[T], &[T])) {
        let ([batches, height, width, depth], [a, b]) = (self.sizes, self.strides);
        // An operand that is the same in every pixel of a line, beside one that is dense there.
        let repeated = [a, b]
            .iter()
            .position(|own| own[2] == 0)
            .filter(|_| width > 1 && [a[3], b[3]] == [1, 1]);
        for line in 0..if width * depth == 0 { 0 } else { batches * height } {
            let start = line * width * depth;
            let [a_line, b_line] = [0, 1].map(|side| {
                let strides = self.strides[side];
                &self.data[side][line / height * strides[0] + line % height * strides[1]..]
            });
            let Some(side) = repeated else {
                let (a_len, b_len) =
                    (if a[3] == 0 { 1 } else { depth }, if b[3] == 0 { 1 } else { depth });
                for x in 0..width {
                    f(
                        start + x * depth..start + (x + 1) * depth,
                        &a_line[x * a[2]..][..a_len],
                        &b_line[x * b[2]..][..b_len],
                    );
                }
                continue;
            };
            let (row, dense) = if side == 0 { (a_line, b_line) } else { (b_line, a_line) };
            for_each_repeat(
                &row[..depth],
                width * depth,
                #[inline(always)]
                |at, row| {
                    let dense = &dense[at..][..row.len()];
                    let (a, b) = if side == 0 { (row, dense) } else { (dense, row) };
                    f(start + at..start + at + row.len(), a, b);
                },
            );
        }
    }

    /// Writes `f` of each pair of elements.
    #[inline(always)]
    pub fn map<R>(&self, out: &mut [R], f: impl Fn(T, T) -> R) {
        self.for_each_run(
            #[inline(always)]
            move |run, a, b| match (a, b) {
                (&[a], b) => out[run].iter_mut().zip(b).for_each(|(y, &b)| *y = f(a, b)),
                (a, &[b]) => out[run].iter_mut().zip(a).for_each(|(y, &a)| *y = f(a, b)),
                (a, b) => {
                    for ((y, &a), &b) in out[run].iter_mut().zip(a).zip(b) {
                        *y = f(a, b);
                    }
                }
            },
        );
    }

    /// The lowest and the highest `f` of a pair of elements.
    #[inline(always)]
    pub(crate) fn extent(&self, f: impl Fn(T, T) -> i32) -> (i32, i32) {
        let (mut low, mut high) = (i32::MAX, i32::MIN);
        let mut include = |value: i32| (low, high) = (low.min(value), high.max(value));
        self.for_each_run(
            #[inline(always)]
            |_, a, b| match (a, b) {
                (&[a], b) => b.iter().for_each(|&b| include(f(a, b))),
                (a, &[b]) => a.iter().for_each(|&a| include(f(a, b))),
                (a, b) => {
                    for (&a, &b) in a.iter().zip(b) {
                        include(f(a, b));
                    }
                }
            },
        );
        (low, high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_of_broadcasts_pairs_the_right_elements() {
        let full = [2, 3, 2, 3];
        let data: Vec<usize> = (0..36).collect();
        for pattern in 0..256 {
            let shapes = [pattern, pattern >> 4]
                .map(|mask| [0, 1, 2, 3].map(|i| if mask >> i & 1 == 1 { full[i] } else { 1 }));
            let [b, h, w, d] = [0, 1, 2, 3].map(|axis| shapes[0][axis].max(shapes[1][axis]));
            let mut output = vec![0; b * h * w * d];
            let operands = Operands::new([&data, &data], shapes);
            operands.map(&mut output, |a, b| a * 100 + b);
            let innermost = (0..4).rfind(|&axis| [b, h, w, d][axis] > 1);
            let scalar =
                innermost.and_then(|axis| shapes.iter().position(|shape| shape[axis] == 1));
            assert_eq!(operands.innermost_scalar(), scalar, "{shapes:?}");
            for (i, &result) in output.iter().enumerate() {
                let position = [i / (h * w * d), i / (w * d) % h, i / d % w, i % d];
                let [a, b] = shapes.map(|shape| {
                    (0..4).fold(0, |at, axis| at * shape[axis] + position[axis] % shape[axis])
                });
                assert_eq!(result, a * 100 + b, "{shapes:?}");
            }
        }
    }
}
