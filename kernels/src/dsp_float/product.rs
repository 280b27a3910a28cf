//! Matrix products and convolutions. Filters are `[height, width, in, out]`.

use std::ops::Range;

use super::Windows;
use crate::isa::Isa;
use crate::pool::Pool;

/// The fewest multiply-adds that are worth a thread.
const LEAST_WORK: usize = 1 << 16;

/// Adds `rows` input rows times `weights` to as many rows of sums. Strides are the distances between rows.
#[derive(Clone, Copy)]
struct Product<'a> {
    rows: usize,
    input: &'a [f32],
    input_stride: usize,
    weights: &'a [f32],
    columns: usize,
    sum_stride: usize,
}

impl Product<'_> {
    /// A block of sums that stays in registers.
    #[inline(always)]
    fn block<const ROWS: usize, const COLUMNS: usize>(
        &self,
        sums: &mut [f32],
        row: usize,
        column: usize,
    ) {
        let depth = self.weights.len() / self.columns;
        let place = |i: usize| (row + i) * self.sum_stride + column;
        let inputs: [&[f32]; ROWS] =
            std::array::from_fn(|i| &self.input[(row + i) * self.input_stride..][..depth]);
        let mut block = [[0.0; COLUMNS]; ROWS];
        for (i, line) in block.iter_mut().enumerate() {
            line.copy_from_slice(&sums[place(i)..][..COLUMNS]);
        }
        for (k, weights) in (0..depth).zip(self.weights.chunks_exact(self.columns)) {
            let weights = &weights[column..][..COLUMNS];
            for (line, input) in block.iter_mut().zip(inputs) {
                for (sum, weight) in line.iter_mut().zip(weights) {
                    *sum = input[k].mul_add(*weight, *sum);
                }
            }
        }
        for (i, line) in block.iter().enumerate() {
            sums[place(i)..][..COLUMNS].copy_from_slice(line);
        }
    }

    /// Covers as many columns from `start` on as fit blocks of `COLUMNS`, and returns the first that is left.
    #[inline(always)]
    fn strips<const COLUMNS: usize>(&self, sums: &mut [f32], start: usize) -> usize {
        let end = self.columns - (self.columns - start) % COLUMNS;
        let tall = self.rows - self.rows % 4;
        for row in (0..tall).step_by(4) {
            for column in (start..end).step_by(COLUMNS) {
                self.block::<4, COLUMNS>(sums, row, column);
            }
        }
        for row in tall..self.rows {
            for column in (start..end).step_by(COLUMNS) {
                self.block::<1, COLUMNS>(sums, row, column);
            }
        }
        end
    }

    fn add_to(&self, sums: &mut [f32]) {
        Isa::detect().vectorize(
            #[inline(always)]
            || {
                let done = self.strips::<16>(sums, 0);
                let done = self.strips::<8>(sums, done);
                self.strips::<1>(sums, done);
            },
        );
    }
}

/// Multiplies the rows of `input` by `weights`, a matrix with `columns` columns.
pub fn multiply(pool: &Pool, input: &[f32], weights: &[f32], columns: usize, output: &mut [f32]) {
    // A slab of weights this deep stays in the cache while all rows pass.
    const SLAB: usize = 64;
    let depth = weights.len() / columns;
    pool.split(output, columns, LEAST_WORK / depth, &|start, sums| {
        sums.fill(0.0);
        for (slab, weights) in weights.chunks(SLAB * columns).enumerate() {
            let (rows, input) =
                (sums.len() / columns, &input[start / columns * depth + slab * SLAB..]);
            Product { rows, input, input_stride: depth, weights, columns, sum_stride: columns }
                .add_to(sums);
        }
    });
}

/// Calls `add(tap, first window, first pixel, count)` for each run of windows in a row whose `tap` is inside the image.
/// Windows count from the first of `lines`. Each window and each pixel meets its taps in increasing order.
fn for_each_run(
    windows: &Windows,
    lines: Range<usize>,
    mut add: impl FnMut(usize, usize, usize, usize),
) {
    let [rows, columns] = windows.count;
    // Backwards, since a pixel lies under the earlier taps of later windows.
    for line in lines.clone().rev() {
        for tap_y in windows.taps(0, line % rows) {
            for tap_x in 0..windows.size[1] {
                let run = windows.reaching(tap_x);
                if !run.is_empty() {
                    let pixel =
                        windows.pixel(line / rows, [line % rows, run.start], [tap_y, tap_x]);
                    add(
                        tap_y * windows.size[1] + tap_x,
                        (line - lines.start) * columns + run.start,
                        pixel,
                        run.len(),
                    );
                }
            }
        }
    }
}

/// [`for_each_run`] over zeroed parts of `output`, which has `columns` sums per window. `add` gets the run's sums.
fn gather_runs(
    pool: &Pool,
    windows: &Windows,
    columns: usize,
    output: &mut [f32],
    add: impl Fn(usize, usize, &mut [f32]) + Sync,
) {
    let line = windows.count[1] * columns;
    pool.split(output, line, LEAST_WORK / 8, &|start, sums| {
        sums.fill(0.0);
        for_each_run(
            windows,
            start / line..(start + sums.len()) / line,
            |tap, window, pixel, count| {
                add(tap, pixel, &mut sums[window * columns..][..count * columns]);
            },
        );
    });
}

/// A convolution with `columns` output channels. `windows` slide over the input.
pub fn convolve(
    pool: &Pool,
    input: &[f32],
    windows: &Windows,
    filter: &[f32],
    columns: usize,
    output: &mut [f32],
) {
    if windows.size == [1, 1] && windows.stride == [1, 1] {
        return multiply(pool, input, filter, columns, output);
    }
    let depth = windows.image[3];
    gather_runs(pool, windows, columns, output, |tap, pixel, sums| {
        let rows = sums.len() / columns;
        let (input, weights) =
            (&input[pixel * depth..], &filter[tap * depth * columns..][..depth * columns]);
        Product {
            rows,
            input,
            input_stride: windows.stride[1] * depth,
            weights,
            columns,
            sum_stride: columns,
        }
        .add_to(sums);
    });
}

/// A transposed convolution of an input with `depth` channels. `windows` slide over the output, one per input pixel.
pub fn convolve_transposed(
    input: &[f32],
    depth: usize,
    windows: &Windows,
    filter: &[f32],
    output: &mut [f32],
) {
    let columns = windows.image[3];
    output.fill(0.0);
    for_each_run(windows, 0..windows.image[0] * windows.count[0], |tap, window, pixel, rows| {
        let (input, weights) =
            (&input[window * depth..], &filter[tap * depth * columns..][..depth * columns]);
        Product {
            rows,
            input,
            input_stride: depth,
            weights,
            columns,
            sum_stride: windows.stride[1] * columns,
        }
        .add_to(&mut output[pixel * columns..]);
    });
}

/// A depthwise convolution with `multiplier` outputs per input channel.
pub fn convolve_depthwise(
    pool: &Pool,
    input: &[f32],
    windows: &Windows,
    filter: &[f32],
    multiplier: usize,
    output: &mut [f32],
) {
    let depth = windows.image[3];
    let columns = depth * multiplier;
    gather_runs(pool, windows, columns, output, |tap, pixel, sums| {
        let weights = &filter[tap * columns..][..columns];
        let pixels = input[pixel * depth..].chunks(windows.stride[1] * depth);
        let sums = sums.chunks_exact_mut(columns);
        Isa::detect().vectorize(
            #[inline(always)]
            || {
                for (sums, pixel) in sums.zip(pixels) {
                    let terms = sums.iter_mut().zip(weights);
                    if multiplier == 1 {
                        terms
                            .zip(pixel)
                            .for_each(|((sum, weight), x)| *sum = x.mul_add(*weight, *sum));
                    } else {
                        terms.enumerate().for_each(|(i, (sum, weight))| {
                            *sum = pixel[i / multiplier].mul_add(*weight, *sum)
                        });
                    }
                }
            },
        );
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::floats;

    fn random_windows(rng: &mut fastrand::Rng) -> Windows {
        let image = [rng.usize(1..3), rng.usize(1..8), rng.usize(1..12), rng.usize(1..70)];
        let (size, stride) =
            ([rng.usize(1..5), rng.usize(1..5)], [rng.usize(1..4), rng.usize(1..4)]);
        let count = [0, 1].map(|side| image[side + 1].div_ceil(stride[side]));
        Windows { image, count, size, stride, before: size.map(|size| rng.usize(0..size)) }
    }

    /// Calls `term(tap, window, pixel)` tap by tap, testing each position against the edges.
    fn for_each_term(windows: &Windows, mut term: impl FnMut(usize, usize, usize)) {
        let [_, height, width, _] = windows.image;
        for tap in 0..windows.size[0] * windows.size[1] {
            for (window, (batch, [y, x])) in windows.positions().enumerate() {
                let y =
                    (y * windows.stride[0] + tap / windows.size[1]).wrapping_sub(windows.before[0]);
                let x =
                    (x * windows.stride[1] + tap % windows.size[1]).wrapping_sub(windows.before[1]);
                if y < height && x < width {
                    term(tap, window, (batch * height + y) * width + x);
                }
            }
        }
    }

    #[test]
    fn convolutions_round_like_a_scalar_loop() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let pool = Pool::new(2);
        for _ in 0..60 {
            let windows = random_windows(rng);
            let (depth, other, taps) =
                (windows.image[3], rng.usize(1..30), windows.size[0] * windows.size[1]);
            let image = floats(rng, windows.image.iter().product());
            let grid = floats(rng, windows.positions().count() * other);
            let filter = floats(rng, taps * depth * other);
            let mut forward = vec![0.0; grid.len()];
            let mut transposed = vec![0.0; image.len()];
            let mut depthwise = vec![0.0; grid.len() * depth];
            for_each_term(&windows, |tap, window, pixel| {
                for (i, j) in (0..depth * other).map(|index| (index / other, index % other)) {
                    let (x, weight) =
                        (image[pixel * depth + i], filter[(tap * depth + i) * other + j]);
                    let add = |sum: &mut f32, x: f32, weight| *sum = x.mul_add(weight, *sum);
                    add(&mut forward[window * other + j], x, weight);
                    add(&mut depthwise[(window * depth + i) * other + j], x, weight);
                    add(
                        &mut transposed[pixel * depth + i],
                        grid[window * other + j],
                        filter[(tap * other + j) * depth + i],
                    );
                }
            });
            let run = |length, kernel: &dyn Fn(&mut [f32])| {
                let mut output = vec![f32::NAN; length];
                kernel(&mut output);
                output
            };
            assert_eq!(
                run(forward.len(), &|y| convolve(&pool, &image, &windows, &filter, other, y)),
                forward
            );
            assert_eq!(
                run(depthwise.len(), &|y| convolve_depthwise(
                    &pool, &image, &windows, &filter, other, y
                )),
                depthwise
            );
            assert_eq!(
                run(image.len(), &|y| convolve_transposed(&grid, other, &windows, &filter, y)),
                transposed
            );
        }
    }
}
