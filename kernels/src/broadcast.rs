//! The simulator's loop over two 4-D tensors, either of which may be broadcast.
//!
//! The CPU device has its own in `cpu_float`, so that each can be tested against the other.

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
            operands.sizes[axis] *= a_size.max(b_size);
            a_stride *= a_size;
            b_stride *= b_size;
        }
        operands
    }

    /// The operand that is constant along the innermost axis on which the other varies.
    pub(crate) fn innermost_scalar(&self) -> Option<usize> {
        self.strides.iter().position(|strides| strides[3] == 0 && self.sizes[3] > 1)
    }

    /// The elements along the innermost axis: one where an operand repeats, else a whole row.
    #[inline(always)]
    fn rows(&self) -> impl Iterator<Item = (&'a [T], &'a [T])> {
        let [batches, height, width, depth] = self.sizes;
        let mut place = [0; 3];
        (0..batches * height * width).map(move |_| {
            let row = |data: &'a [T], strides: [usize; 4]| {
                let start = place[0] * strides[0] + place[1] * strides[1] + place[2] * strides[2];
                &data[start..][..if strides[3] == 0 { 1 } else { depth }]
            };
            let rows = (row(self.data[0], self.strides[0]), row(self.data[1], self.strides[1]));
            place = match place {
                [n, y, x] if x + 1 < width => [n, y, x + 1],
                [n, y, _] if y + 1 < height => [n, y + 1, 0],
                [n, ..] => [n + 1, 0, 0],
            };
            rows
        })
    }

    /// Writes `f` of each pair of elements.
    #[inline(always)]
    pub fn map<R>(&self, out: &mut [R], f: impl Fn(T, T) -> R) {
        for (out, rows) in out.chunks_exact_mut(self.sizes[3]).zip(self.rows()) {
            match rows {
                (&[a], b) => out.iter_mut().zip(b).for_each(|(y, &b)| *y = f(a, b)),
                (a, &[b]) => out.iter_mut().zip(a).for_each(|(y, &a)| *y = f(a, b)),
                (a, b) => {
                    for ((y, &a), &b) in out.iter_mut().zip(a).zip(b) {
                        *y = f(a, b);
                    }
                }
            }
        }
    }

    /// The lowest and the highest `f` of a pair of elements.
    #[inline(always)]
    pub(crate) fn extent(&self, f: impl Fn(T, T) -> i32) -> (i32, i32) {
        let (mut low, mut high) = (i32::MAX, i32::MIN);
        let mut include = |value: i32| (low, high) = (low.min(value), high.max(value));
        for rows in self.rows() {
            match rows {
                (&[a], b) => b.iter().for_each(|&b| include(f(a, b))),
                (a, &[b]) => a.iter().for_each(|&a| include(f(a, b))),
                (a, b) => {
                    for (&a, &b) in a.iter().zip(b) {
                        include(f(a, b));
                    }
                }
            }
        }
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
