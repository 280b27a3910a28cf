//! Maximum, average and root-mean-square over a sliding window.

use std::ops::Range;

use super::fixed::{mul_q15, mul_wide_q15, quadratic, round_shift, saturate_i16, saturate_u8};
use crate::isa::Isa;

/// How a window moves along the height or the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The input's size.
    pub input: usize,
    /// The window's size.
    pub window: usize,
    /// The distance between windows.
    pub stride: usize,
    /// How far the first window starts before the input.
    pub before: usize,
    /// The number of windows. Each must overlap the input.
    pub output: usize,
}

impl Axis {
    /// The part of the input that a window covers.
    #[inline(always)]
    fn covered(self, window: usize) -> Range<usize> {
        let start = window * self.stride;
        start.saturating_sub(self.before)..(start + self.window - self.before).min(self.input)
    }

    /// How far the last window ends after the input.
    pub fn after(self) -> usize {
        ((self.output - 1) * self.stride + self.window).saturating_sub(self.before + self.input)
    }

    /// The places between, before and after the pixels, padding included.
    fn corners(self) -> usize {
        self.before + 1 + self.input + self.after()
    }

    /// The same coverage of the input, by the smallest window. The runtime chooses among its ways
    /// to average by this form.
    pub fn tightened(self) -> Self {
        if self.output == 1 {
            return Self { window: self.covered(0).end, stride: 1, before: 0, ..self };
        }
        let surplus = self.window.saturating_sub(self.before.max(self.after()) + self.input);
        let surplus = if self.window > self.input + 1 { surplus.min(self.before) } else { 0 };
        Self { window: self.window - 2 * surplus, before: self.before - surplus, ..self }
    }

    /// For the padding at `distance` from the input: how much of the input it is extrapolated
    /// from, and minus the share of that which it adds, with 15 bits of fraction.
    fn extrapolation(self, distance: usize) -> (usize, i32) {
        let padded = distance.max(self.window.saturating_sub(self.input));
        let real = self.window - padded;
        if real <= padded {
            return (real, -(1 << 15));
        }
        let reciprocal = ((1 << 31) + real as u64 / 2) / real as u64;
        (real, -(((reciprocal * padded as u64 + (1 << 15)) >> 16) as i32))
    }

    /// Fills in the padding of running sums, which are `size` values for each position.
    #[inline(always)]
    fn extrapolate(self, sums: &mut [i32], size: usize) {
        let (first, last) = (self.before, self.before + self.input);
        for distance in 1..=self.before {
            let (real, share) = self.extrapolation(distance);
            // Such a window overhangs both ends, and is made up for at the other.
            let share = if distance + self.input < self.window { 0 } else { share };
            let (padding, rest) = sums.split_at_mut(first * size);
            let padding = &mut padding[(first - distance) * size..][..size];
            for (y, &sum) in padding.iter_mut().zip(&rest[real * size..]) {
                *y = mul_wide_q15(sum, share);
            }
        }
        for distance in 1..=self.after() {
            let (real, share) = self.extrapolation(distance);
            let (known, padding) = sums.split_at_mut((last + distance) * size);
            let ends = known[last * size..][..size].iter().zip(&known[(last - real) * size..]);
            for (y, (&end, &start)) in padding.iter_mut().zip(ends) {
                *y = end.wrapping_sub(mul_wide_q15(end.wrapping_sub(start), share));
            }
        }
    }
}

/// A window on a batch of images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pooling {
    /// Along the height.
    pub rows: Axis,
    /// Along the width.
    pub columns: Axis,
    /// The channels of a pixel.
    pub depth: usize,
}

/// The constant, linear and square terms of 16 pieces of the square root from 1/2 to 1.
#[rustfmt::skip]
const ROOT: [[i16; 16]; 3] = [
    [23170, 23884, 24576, 25249, 25905, 26545, 27170, 27780, 28378, 28963, 29537, 30099, 30652, 31194, 31727, 32251],
    [11582, 11237, 10920, 10629, 10360, 10111, 9879, 9662, 9458, 9267, 9087, 8917, 8757, 8605, 8460, 8322],
    [-2767, -2533, -2330, -2153, -1998, -1860, -1737, -1627, -1529, -1440, -1359, -1286, -1218, -1157, -1101, -1049],
];

fn square_root(square: u16) -> u8 {
    let Some(highest_bit) = square.checked_ilog2() else { return 0 };
    let spare_bits = 15 - highest_bit;
    let x = square << spare_bits;
    let root = quadratic(ROOT.each_ref().map(|c| c[usize::from(x >> 11 & 15)]), (x & 0x7ff).into());
    let root = if spare_bits % 2 == 1 { mul_q15(root, ROOT[0][0].into()) } else { root };
    saturate_u8(round_shift(root >> (spare_bits / 2), 7))
}

/// Writes `(sum + offset / 2) * gain / 2^(15 + shift)` for the sums of whole images.
pub fn average_sums(sums: &[i32], offset: i32, gain: i16, shift: u32, out: &mut [u8]) {
    combine(out, sums, |_, sum| {
        let halves = mul_wide_q15(sum.wrapping_mul(2).wrapping_add(offset), gain.into()) >> shift;
        saturate_u8(round_shift(halves, 1))
    });
}

#[inline(always)]
fn combine<Y: Copy, X: Copy>(into: &mut [Y], from: &[X], f: impl Fn(Y, X) -> Y) {
    for (y, &x) in into.iter_mut().zip(from) {
        *y = f(*y, x);
    }
}

#[inline(always)]
fn average_up(a: u8, b: u8) -> u8 {
    (u16::from(a) + u16::from(b)).div_ceil(2) as u8
}

impl Pooling {
    /// The scratch elements that [`Self::average`] and [`Self::average_3x3`] need.
    pub fn padded_len(self) -> usize {
        self.rows.corners() * self.columns.corners() * self.depth
    }

    /// The codes in a row of the input. [`Self::max`] and [`Self::sum`] need as many scratch
    /// elements, and [`Self::root_mean_square`] also one for each result.
    pub fn in_row(self) -> usize {
        self.columns.input * self.depth
    }

    fn out_row(self) -> usize {
        self.columns.output * self.depth
    }

    /// Each image with its result.
    #[inline(always)]
    fn images<'a, T>(
        self,
        input: &'a [u8],
        out: &'a mut [T],
    ) -> impl Iterator<Item = (&'a [u8], &'a mut [T])> {
        let results = out.chunks_exact_mut(self.rows.output * self.out_row());
        input.chunks_exact(self.rows.input * self.in_row()).zip(results)
    }

    /// Folds each window's rows into a line, and then the line's columns into the result.
    #[inline(always)]
    fn fold<T: Copy + Default>(
        self,
        input: &[u8],
        scratch: &mut [T],
        out: &mut [T],
        widen: impl Fn(u8) -> T,
        f: impl Fn(T, T) -> T,
    ) {
        let line = &mut scratch[..self.in_row()];
        for (image, out) in self.images(input, out) {
            for (y, out) in out.chunks_exact_mut(self.out_row()).enumerate() {
                line.fill(T::default());
                for row in self.rows.covered(y) {
                    combine(line, &image[row * self.in_row()..], |y, x| f(y, widen(x)));
                }
                out.fill(T::default());
                for (x, out) in out.chunks_exact_mut(self.depth).enumerate() {
                    for column in self.columns.covered(x) {
                        combine(out, &line[column * self.depth..], &f);
                    }
                }
            }
        }
    }

    /// Writes the highest code of each window.
    pub fn max(self, isa: Isa, input: &[u8], scratch: &mut [u8], out: &mut [u8]) {
        isa.vectorize(
            #[inline(always)]
            || self.fold(input, scratch, out, |x| x, u8::max),
        );
    }

    /// Writes the sum of the codes of each window.
    pub fn sum(self, isa: Isa, input: &[u8], scratch: &mut [i32], out: &mut [i32]) {
        isa.vectorize(
            #[inline(always)]
            || self.fold(input, scratch, out, i32::from, i32::wrapping_add),
        );
    }

    /// Writes the root of the mean square of each window's distances from `zero`.
    pub fn root_mean_square(self, input: &[u8], zero: u8, scratch: &mut [i32], out: &mut [u8]) {
        let (sums, line) = scratch.split_at_mut(out.len());
        self.fold(input, line, sums, |x| i32::from(x.abs_diff(zero)).pow(2), i32::wrapping_add);
        let pixels = out.chunks_exact_mut(self.depth).zip(sums.chunks_exact(self.depth));
        for (index, (out, sums)) in pixels.enumerate() {
            let (y, x) =
                (index / self.columns.output % self.rows.output, index % self.columns.output);
            let count = self.rows.covered(y).len() * self.columns.covered(x).len();
            let share = (65536 / count).div_ceil(2) as i32;
            combine(out, sums, |_, sum| square_root(mul_wide_q15(sum, share) as u16));
        }
    }

    /// Averages 2x2 windows, repeating the pixels at the edges.
    pub fn average_2x2(self, isa: Isa, input: &[u8], out: &mut [u8]) {
        let ends =
            |axis: Axis, window: usize| [axis.covered(window).start, axis.covered(window).end - 1];
        isa.vectorize(
            #[inline(always)]
            || {
                for (image, out) in self.images(input, out) {
                    for (y, out) in out.chunks_exact_mut(self.out_row()).enumerate() {
                        let [top, bottom] = ends(self.rows, y).map(|y| &image[y * self.in_row()..]);
                        for (x, out) in out.chunks_exact_mut(self.depth).enumerate() {
                            let [left, right] = ends(self.columns, x).map(|x| x * self.depth);
                            let corners =
                                [&top[left..], &top[right..], &bottom[left..], &bottom[right..]];
                            let [a, b, c, d] = corners.map(|codes| &codes[..out.len()]);
                            for (i, y) in out.iter_mut().enumerate() {
                                let sum = u16::from(a[i])
                                    + u16::from(b[i])
                                    + u16::from(c[i])
                                    + u16::from(d[i]);
                                *y = ((sum + 2) >> 2) as u8;
                            }
                        }
                    }
                }
            },
        );
    }

    /// Averages 3x3 windows at stride 1, on an input of at least 2x2. Padding is the average of
    /// its two nearest pixels.
    pub fn average_3x3(self, isa: Isa, input: &[u8], scratch: &mut [u8], out: &mut [u8]) {
        const NINTH: i32 = 0x0e39;
        let (depth, padded_row) = (self.depth, (self.columns.output + 2) * self.depth);
        let scratch = &mut scratch[..(self.rows.output + 2) * padded_row];
        isa.vectorize(
            #[inline(always)]
            || {
                for (image, out) in self.images(input, out) {
                    self.pad_with_averages(image, scratch);
                    for (y, out) in out.chunks_exact_mut(self.out_row()).enumerate() {
                        let taps: [&[u8]; 9] = std::array::from_fn(|tap| {
                            &scratch[(y + tap / 3) * padded_row + tap % 3 * depth..][..out.len()]
                        });
                        for (i, y) in out.iter_mut().enumerate() {
                            let sum: i16 = taps.iter().map(|tap| i16::from(tap[i])).sum();
                            *y = mul_q15(sum.into(), NINTH) as u8;
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn pad_with_averages(self, image: &[u8], padded: &mut [u8]) {
        let nearest = |axis: Axis, position: usize| match position.checked_sub(axis.before) {
            None => [0, 1],
            Some(inside) if inside < axis.input => [inside; 2],
            Some(_) => [axis.input - 2, axis.input - 1],
        };
        let (depth, columns) = (self.depth, self.columns);
        let (start, length) = (columns.before * depth, (columns.output + 2) * depth);
        for (y, line) in padded.chunks_exact_mut(length).enumerate() {
            let [a, b] =
                nearest(self.rows, y).map(|y| &image[y * self.in_row()..][..self.in_row()]);
            for ((y, &a), &b) in line[start..].iter_mut().zip(a).zip(b) {
                *y = average_up(a, b);
            }
            for x in (0..columns.before).chain(columns.before + columns.input..columns.output + 2) {
                let [a, b] = nearest(columns, x).map(|x| start + x * depth);
                for i in 0..depth {
                    line[x * depth + i] = average_up(line[a + i], line[b + i]);
                }
            }
        }
    }

    /// Averages any [tightened](Axis::tightened) window of at most 2^14 pixels, from running sums
    /// that are extrapolated into the padding.
    pub fn average(self, isa: Isa, input: &[u8], scratch: &mut [i32], out: &mut [u8]) {
        let line = self.columns.corners() * self.depth;
        let area = self.rows.window * self.columns.window;
        let shift = area.next_power_of_two().ilog2() + 1;
        let share = ((16384 << shift) / area).div_ceil(2) as i32;
        isa.vectorize(
            #[inline(always)]
            || {
                for (image, out) in self.images(input, out) {
                    self.integrate(image, line, scratch);
                    for (y, out) in out.chunks_exact_mut(self.out_row()).enumerate() {
                        let top = &scratch[y * self.rows.stride * line..];
                        let bottom = &top[self.rows.window * line..];
                        for (x, out) in out.chunks_exact_mut(self.depth).enumerate() {
                            let left = x * self.columns.stride * self.depth;
                            let right = left + self.columns.window * self.depth;
                            let corners =
                                [&top[left..], &top[right..], &bottom[left..], &bottom[right..]];
                            let [a, b, c, d] = corners.map(|sums| &sums[..out.len()]);
                            for (i, y) in out.iter_mut().enumerate() {
                                let sum =
                                    d[i].wrapping_sub(b[i]).wrapping_sub(c[i]).wrapping_add(a[i]);
                                let scaled = mul_q15(saturate_i16(round_shift(sum, shift)), share);
                                *y = saturate_u8((scaled + 32) >> 6);
                            }
                        }
                    }
                }
            },
        );
    }

    /// Writes, for each corner between pixels, 256 times the sum of all above and to the left.
    #[inline(always)]
    fn integrate(self, image: &[u8], line: usize, sums: &mut [i32]) {
        let (depth, start) = (self.depth, self.columns.before * self.depth);
        sums[self.rows.before * line..][..line].fill(0);
        for (y, row) in image.chunks_exact(self.in_row()).enumerate() {
            let (above, here) = sums[(self.rows.before + y) * line..].split_at_mut(line);
            let real = &mut here[start..][..depth + row.len()];
            real[..depth].fill(0);
            for (x, pixel) in row.chunks_exact(depth).enumerate() {
                let (left, next) = real[x * depth..].split_at_mut(depth);
                for ((y, &left), &code) in next.iter_mut().zip(&*left).zip(pixel) {
                    *y = left.wrapping_add(i32::from(code) << 8);
                }
            }
            combine(real, &above[start..], i32::wrapping_add);
            self.columns.extrapolate(&mut here[..line], depth);
        }
        self.rows.extrapolate(sums, line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{codes, largest_error};

    fn axis(rng: &mut fastrand::Rng, window: usize, stride: usize) -> Axis {
        let input = rng.usize(2..12);
        if input >= window && rng.bool() {
            return Axis {
                input,
                window,
                stride,
                before: 0,
                output: (input - window) / stride + 1,
            };
        }
        let output = input.div_ceil(stride);
        let before = ((output - 1) * stride + window).saturating_sub(input) / 2;
        Axis { input, window, stride, before, output }
    }

    /// The codes in each window, for two images.
    fn windows(pooling: Pooling, input: &[u8]) -> Vec<Vec<f32>> {
        let Pooling { rows, columns, depth } = pooling;
        let window = |index: usize| {
            let (pixel, channel) = (index / depth, index % depth);
            let (row, x) = (pixel / columns.output, pixel % columns.output);
            let starts = rows
                .covered(row % rows.output)
                .map(|y| (row / rows.output * rows.input + y) * columns.input);
            let pixels = starts.flat_map(|start| columns.covered(x).map(move |x| start + x));
            pixels.map(|pixel| f32::from(input[pixel * depth + channel])).collect()
        };
        (0..2 * rows.output * pooling.out_row()).map(window).collect()
    }

    #[test]
    fn pools_match_their_windows_on_every_path() {
        let mut rng = fastrand::Rng::with_seed(7);
        for round in 0..150 {
            let [rows, columns] = [(); 2].map(|()| {
                let (window, stride) =
                    [(2, 2), (3, 1), (rng.usize(1..9), rng.usize(1..4))][round % 3];
                axis(&mut rng, window, stride)
            });
            let pooling = Pooling { rows, columns, depth: rng.usize(1..40) };
            let tight = Pooling { rows: rows.tightened(), columns: columns.tightened(), ..pooling };
            let input = codes(&mut rng, 2 * rows.input * pooling.in_row());
            let windows = windows(pooling, &input);
            let mut out = vec![0; windows.len()];
            let mut bytes = vec![99; pooling.padded_len()];
            let mut words = vec![99; pooling.padded_len() + out.len()];
            let assert_near = |out: &[u8], limit: f64, exact: fn(&[f32]) -> f32| {
                let error = largest_error(out, windows.iter().map(|window| exact(window)));
                assert!(error <= limit, "{error} steps off: {pooling:?}");
            };
            for isa in Isa::available() {
                pooling.max(isa, &input, &mut bytes, &mut out);
                assert_near(&out, 0.0, |w| w.iter().copied().fold(0.0, f32::max));
                match round % 3 {
                    0 => pooling.average_2x2(isa, &input, &mut out),
                    1 => pooling.average_3x3(isa, &input, &mut bytes, &mut out),
                    _ => tight.average(isa, &input, &mut words, &mut out),
                }
                assert_near(&out, 1.0, |w| w.iter().sum::<f32>() / w.len() as f32);
            }
            pooling.root_mean_square(&input, 0, &mut words, &mut out);
            assert_near(&out, 1.0, |w| {
                (w.iter().map(|x| x * x).sum::<f32>() / w.len() as f32).sqrt()
            });
        }
    }
}
