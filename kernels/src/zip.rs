//! Pairs of elements of two 4-D tensors, either of which may be broadcast.

/// Two tensors whose sizes along each axis are equal, or 1.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a, T> {
    /// Their elements.
    pub data: [&'a [T]; 2],
    /// Their shapes.
    pub shapes: [[usize; 4]; 2],
}

impl<T: Copy> Operands<'_, T> {
    /// The operand that is constant along the innermost axis on which the other varies.
    pub(crate) fn innermost_scalar(&self) -> Option<usize> {
        let axis = (0..4).rev().find(|&axis| self.shapes.iter().any(|shape| shape[axis] > 1))?;
        self.shapes.iter().position(|shape| shape[axis] == 1)
    }

    pub(crate) fn zip(&self, output: &mut [T], function: impl Fn(T, T) -> T) {
        let size = |axis: usize| self.shapes[0][axis].max(self.shapes[1][axis]);
        let scalar = self.innermost_scalar();
        let repeats = |axis: usize| self.shapes.iter().position(|shape| shape[axis] < size(axis));
        let outer = (0..4)
            .rfind(|&axis| size(axis) > 1 && repeats(axis) != scalar)
            .map_or(0, |axis| axis + 1);
        let length: usize = (outer..4).map(size).product();
        for (run, results) in output.chunks_exact_mut(length).enumerate() {
            let [a, b] = [0, 1].map(|side| {
                let (mut rest, mut start, mut stride) =
                    (run, 0, self.shapes[side][outer..].iter().product::<usize>());
                for axis in (0..outer).rev().filter(|&axis| size(axis) > 1) {
                    start +=
                        if self.shapes[side][axis] > 1 { rest % size(axis) * stride } else { 0 };
                    (rest, stride) = (rest / size(axis), stride * self.shapes[side][axis]);
                }
                &self.data[side][start..]
            });
            let results = results.iter_mut();
            match (scalar, a[0], b[0]) {
                (None, ..) => {
                    results.zip(a).zip(b).for_each(|((result, &a), &b)| *result = function(a, b))
                }
                (Some(0), a, _) => results.zip(b).for_each(|(result, &b)| *result = function(a, b)),
                (Some(_), _, b) => results.zip(a).for_each(|(result, &a)| *result = function(a, b)),
            }
        }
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
            Operands { data: [&data, &data], shapes }.zip(&mut output, |a, b| a * 100 + b);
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
