//! Pools, sums and resizing.

use super::Windows;
use crate::isa::Isa;

/// What a pool takes of the positions of a window that are inside the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// Their mean.
    Average,
    /// The largest; NaNs are passed over.
    Max,
    /// The root of their mean square.
    L2,
}

#[inline(always)]
fn fold_windows(
    input: &[f32],
    windows: &Windows,
    output: &mut [f32],
    start: f32,
    combine: impl Fn(f32, f32) -> f32,
    finish: impl Fn(f32, f32) -> f32,
) {
    let depth = windows.image[3];
    for ((batch, window), results) in windows.positions().zip(output.chunks_exact_mut(depth)) {
        let (rows, columns) = (windows.taps(0, window[0]), windows.taps(1, window[1]));
        let count = (rows.len() * columns.len()) as f32;
        results.fill(start);
        for y in rows {
            for x in columns.clone() {
                let pixel = &input[windows.pixel(batch, window, [y, x]) * depth..][..depth];
                results
                    .iter_mut()
                    .zip(pixel)
                    .for_each(|(result, &value)| *result = combine(*result, value));
            }
        }
        results.iter_mut().for_each(|result| *result = finish(*result, count));
    }
}

/// Pools each window.
pub fn pool(kind: Pooling, input: &[f32], windows: &Windows, output: &mut [f32]) {
    Isa::detect().vectorize(
        #[inline(always)]
        || match kind {
            Pooling::Average => {
                fold_windows(input, windows, output, 0.0, |sum, x| sum + x, |sum, n| sum / n)
            }
            Pooling::L2 => fold_windows(
                input,
                windows,
                output,
                0.0,
                |sum, x| x.mul_add(x, sum),
                |sum, n| (sum / n).sqrt(),
            ),
            Pooling::Max => {
                let larger = |max, x| if x > max { x } else { max };
                fold_windows(input, windows, output, f32::NEG_INFINITY, larger, |max, _| max);
            }
        },
    );
}

/// Sums over the axes that are marked in `summed`: the innermost run of such axes first, then those partial sums.
pub fn sum(input: &[f32], shape: [usize; 4], summed: [bool; 4], output: &mut [f32]) {
    reduce(input, shape, summed, output, 0.0, |a, b| a + b);
}

/// As [`sum`], but multiplies.
pub fn product(input: &[f32], shape: [usize; 4], multiplied: [bool; 4], output: &mut [f32]) {
    reduce(input, shape, multiplied, output, 1.0, |a, b| a * b);
}

/// As [`sum`], but with any function, for which `identity` changes nothing.
pub fn reduce(
    input: &[f32],
    shape: [usize; 4],
    reduced: [bool; 4],
    output: &mut [f32],
    identity: f32,
    merge: impl Fn(f32, f32) -> f32,
) {
    // Runs of axes from the inside out, kept and reduced in turn.
    let mut runs = [1; 5];
    let mut run = 0;
    for axis in (0..4).rev().filter(|&axis| shape[axis] > 1) {
        run += usize::from(reduced[axis] != (run % 2 == 1));
        runs[run] *= shape[axis];
    }
    let [lanes, inner, middle, outer, _] = runs;
    if inner == 1 {
        return output.copy_from_slice(input);
    }
    for (index, total) in output.iter_mut().enumerate() {
        let (lane, kept) = (index % lanes, index / lanes);
        *total = (0..outer).fold(identity, |total, part| {
            let first =
                ((kept / middle * outer + part) * middle + kept % middle) * inner * lanes + lane;
            merge(
                total,
                input[first..].iter().step_by(lanes).take(inner).copied().fold(identity, &merge),
            )
        });
    }
}

/// Resizes to `size` = `[height, width]`, sampling at `i * in / out`, or at `i * (in - 1) / (out - 1)` if `aligned`.
pub fn resize_bilinear(
    input: &[f32],
    shape: [usize; 4],
    size: [usize; 2],
    aligned: bool,
    output: &mut [f32],
) {
    let [_, height, width, depth] = shape;
    let less = usize::from(aligned);
    let neighbours = |side: usize, index: usize| {
        let position =
            index as f32 * ((shape[side + 1] - less) as f32 / (size[side] - less) as f32);
        let last = shape[side + 1] - 1;
        (
            (position as usize).min(last),
            (position as usize + 1).min(last),
            position - position.floor(),
        )
    };
    Isa::detect().vectorize(
        #[inline(always)]
        || {
            for (line, row) in output.chunks_exact_mut(size[1] * depth).enumerate() {
                let (top, bottom, down) = neighbours(0, line % size[0]);
                let pixel = |y: usize, x: usize| {
                    &input[((line / size[0] * height + y) * width + x) * depth..][..depth]
                };
                for (x, results) in row.chunks_exact_mut(depth).enumerate() {
                    let (left, right, across) = neighbours(1, x);
                    let corners = [
                        pixel(top, left),
                        pixel(top, right),
                        pixel(bottom, left),
                        pixel(bottom, right),
                    ];
                    let mix = |from: f32, to: f32, share: f32| (to - from).mul_add(share, from);
                    for (channel, result) in results.iter_mut().enumerate() {
                        let [a, b, c, d] = corners.map(|corner| corner[channel]);
                        *result = mix(mix(a, b, across), mix(c, d, across), down);
                    }
                }
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pools_leave_the_padding_out() {
        let windows = Windows {
            image: [1, 1, 2, 1],
            count: [1, 2],
            size: [1, 2],
            stride: [1, 1],
            before: [0, 0],
        };
        for (kind, expected) in [
            (Pooling::Average, [-3.0, -7.0]),
            (Pooling::Max, [1.0, -7.0]),
            (Pooling::L2, [5.0, 7.0]),
        ] {
            let mut output = [0.0; 2];
            pool(kind, &[1.0, -7.0], &windows, &mut output);
            assert_eq!(output, expected, "{kind:?}");
        }
    }

    #[test]
    fn sums_over_every_set_of_axes() {
        let shape = [2, 3, 2, 2];
        let input: Vec<f32> = (0..24).map(|i| (i * i) as f32).collect();
        for mask in 0..16 {
            let summed = [0, 1, 2, 3].map(|axis| mask >> axis & 1 == 1);
            let kept = [0, 1, 2, 3].map(|axis| if summed[axis] { 1 } else { shape[axis] });
            let mut expected = vec![0.0; kept.iter().product()];
            for (i, value) in input.iter().enumerate() {
                let position = [i / 12, i / 4 % 3, i / 2 % 2, i % 2];
                expected[(0..4)
                    .fold(0, |index, axis| index * kept[axis] + position[axis] % kept[axis])] +=
                    value;
            }
            let mut output = vec![0.0; expected.len()];
            sum(&input, shape, summed, &mut output);
            assert_eq!(output, expected, "{summed:?}");
        }
    }

    #[test]
    fn resizes_with_and_without_aligned_corners() {
        let mut output = [0.0; 8];
        resize_bilinear(&[0.0, 6.0], [1, 1, 2, 1], [2, 4], false, &mut output);
        assert_eq!(output[4..], [0.0, 3.0, 6.0, 6.0]);
        resize_bilinear(&[0.0, 6.0], [1, 1, 2, 1], [2, 4], true, &mut output);
        assert_eq!(output[4..], [0.0, 2.0, 4.0, 6.0]);
    }
}
