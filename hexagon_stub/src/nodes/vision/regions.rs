//! The nodes that sample an image: warped, around a point, or within regions.

use std::ops::Range;

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::vision::COORDINATE_STEP;
use hexbridge_graph::nodes::vision::regions::{Align, Glimpse, Sampling};
use hexbridge_graph::require;
use hexbridge_kernels::quant8::{mul_q31, round_shift, saturate_u8};

use super::groups;
use crate::nodes::exponent;
use crate::nodes::quant8::{code_of, round};
use crate::simulation::{Io, Stateless};

impl Stateless for Sampling {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        match *self {
            Self::Transform => transform(io),
            Self::Glimpse(spec) => glimpse(io, spec),
            Self::Pool { scale, range } => pool(io, scale, code_of(0.0, range)),
            Self::Align(spec) => align(io, spec),
        }
    }
}

fn transform(io: &mut Io) -> NodeResult<()> {
    let ([_, height, width, depth], input) = (io.shape(0), io.input::<f32>(0));
    let coefficients = groups::<f32, 8>(io, 1);
    for (index, pixel) in io.output::<f32>(0).chunks_exact_mut(depth).enumerate() {
        let (batch, y, x) = (index / width / height, index / width % height, index % width);
        let [a0, a1, a2, b0, b1, b2, c0, c1] = coefficients[batch];
        let form = |a: f32, b: f32, c: f32| a.mul_add(x as f32, b * y as f32) + c;
        let divisor = form(c0, c1, 1.0);
        pixel.fill(0.0);
        if divisor == 0.0 {
            continue;
        }
        let [x, y] = [form(a0, a1, a2), form(b0, b1, b2)].map(|value| value / divisor);
        require!(x.is_finite() && y.is_finite(), X2, "a pixel comes from ({x}, {y})");
        let corner = |down: f32, across: f32| {
            let [y, x] = [y.floor() + down, x.floor() + across];
            let is_inside = (0.0..height as f32).contains(&y) && (0.0..width as f32).contains(&x);
            is_inside
                .then(|| &input[((batch * height + y as usize) * width + x as usize) * depth..])
        };
        let rows = [0.0, 1.0].map(|down| [corner(down, 0.0), corner(down, 1.0)]);
        let between =
            |[a, b]: [f32; 2], position: f32| (b - a).mul_add(position - position.floor(), a);
        for (channel, result) in pixel.iter_mut().enumerate() {
            let value = |corner: Option<&[f32]>| corner.map_or(0.0, |pixel| pixel[channel]);
            *result = between(rows.map(|row| between(row.map(value), x)), y);
        }
    }
    Ok(())
}

/// The noise of a glimpse. The runtime draws it from its C library's `rand`, always from one seed;
/// this is musl's.
fn noise(image: &[u8], is_uniform: bool, glimpse: &mut [u8]) -> NodeResult<()> {
    let mut state = u64::from(u32::MAX);
    let mut draw = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as i32
    };
    if is_uniform {
        let (least, most) = image.iter().fold((u8::MAX, 0), |(a, b), &x| (a.min(x), b.max(x)));
        require!(least < most, X2, "every code of an image is {least}");
        glimpse.fill_with(|| least + (draw() % i32::from(most - least)) as u8);
        return Ok(());
    }
    let codes = image.iter().map(|&code| f32::from(code));
    let mean = codes.clone().sum::<f32>() / image.len() as f32;
    let squares = codes.fold(0.0, |sum, code| (code - mean).mul_add(code - mean, sum));
    let deviation = (squares / image.len() as f32).sqrt();
    glimpse.fill_with(|| {
        let sum = (0..12).fold(0_i32, |sum, _| sum.wrapping_add(draw()));
        deviation.mul_add(sum as f32 / i32::MAX as f32 - 6.0, mean).round() as u8
    });
    Ok(())
}

/// The part of a glimpse of `size` that lies within `extent`, and where it starts in the image.
fn overlap(
    spec: Glimpse,
    point: f32,
    size: usize,
    extent: usize,
) -> NodeResult<(Range<usize>, usize)> {
    let point = if spec.is_normalized { point * extent as f32 } else { point };
    let point = if spec.is_centred { (point + extent as f32) / 2.0 } else { point };
    require!(point.abs() < 1e9, X2, "a glimpse is around {point}");
    let start = (point - size as f32 / 2.0 + 0.5) as isize;
    let (skipped, first) = (size.min(start.min(0).unsigned_abs()), start.max(0).unsigned_abs());
    let len = (size - skipped).min(extent.saturating_sub(first));
    require!(
        start >= 0 || skipped + len == size,
        X2,
        "a glimpse of {size} sticks out on both sides of {extent}"
    );
    Ok((skipped..skipped + len, first))
}

fn glimpse(io: &mut Io, spec: Glimpse) -> NodeResult<()> {
    let ([_, height, width, depth], [_, rows, columns, _]) = (io.shape(0), io.output_shape(0));
    let images =
        io.input::<u8>(0).chunks_exact(height * width * depth).zip(groups::<f32, 2>(io, 1));
    for (glimpse, (image, &[y, x])) in
        io.output(0).chunks_exact_mut(rows * columns * depth).zip(images)
    {
        let ((down, top), (across, left)) =
            (overlap(spec, y, rows, height)?, overlap(spec, x, columns, width)?);
        if [down.len(), across.len()] != [rows, columns] {
            noise(image, spec.has_uniform_noise, glimpse)?;
        }
        for (row, y) in down.zip(top..).filter(|_| !across.is_empty()) {
            let pixels = &image[(y * width + left) * depth..][..across.len() * depth];
            glimpse[(row * columns + across.start) * depth..][..pixels.len()]
                .copy_from_slice(pixels);
        }
    }
    Ok(())
}

fn pool(io: &mut Io, scale: f32, zero: u8) -> NodeResult<()> {
    let ([_, height, width, depth], [_, rows, columns, _]) = (io.shape(0), io.output_shape(0));
    let (image, [_, region @ ..]) = (io.input::<u8>(0), groups::<f32, 5>(io, 1)[0]);
    let region @ [left, top, right, bottom] = region.map(|coordinate| (coordinate * scale).round());
    require!(region.iter().all(|end| end.abs() < 16_777_216.0), X2, "the region is {region:?}");
    let span = |cell: usize, cells: usize, [first, last]: [f32; 2], extent: usize| {
        let size = (last as i32 - first as i32 + 1).max(1) as f32 / cells as f32;
        let ends = [(cell as f32 * size).floor(), ((cell + 1) as f32 * size).ceil()];
        let [start, end] =
            ends.map(|end| ((end as i32 + first as i32).max(0) as usize).min(extent));
        start..end
    };
    for (cell, results) in io.output::<u8>(0).chunks_exact_mut(depth).enumerate() {
        let down = span(cell / columns, rows, [top, bottom], height);
        let across = span(cell % columns, columns, [left, right], width);
        results.fill(if down.is_empty() || across.is_empty() { zero } else { 0 });
        for pixel in down.flat_map(|y| across.clone().map(move |x| y * width + x)) {
            results
                .iter_mut()
                .zip(&image[pixel * depth..])
                .for_each(|(most, &code)| *most = code.max(*most));
        }
    }
    Ok(())
}

/// The cells of a region along one axis.
#[derive(Clone, Copy)]
struct Cells {
    start: f32,
    size: f32,
    samples: usize,
    extent: usize,
}

impl Cells {
    /// The two pixels around each sample of a cell, with their weights.
    fn samples(self, cell: usize) -> impl Iterator<Item = [(usize, f32); 2]> + Clone {
        let [start, end] = [cell, cell + 1].map(|edge| self.size.mul_add(edge as f32, self.start));
        let step = self.size / self.samples as f32;
        // The runtime adds up its steps, so that rounding can give it one more sample.
        let positions = std::iter::successors(Some(start + step / 2.0), move |at| Some(at + step));
        positions.take(2 * self.samples).take_while(move |&at| at < end).map(move |at| {
            match at as usize {
                pixel if pixel + 1 < self.extent => {
                    [(pixel, 1.0 - at.fract()), (pixel + 1, at.fract())]
                }
                _ => [(self.extent - 1, 1.0), (self.extent - 1, 0.0)],
            }
        })
    }
}

fn align(io: &mut Io, spec: Align) -> NodeResult<()> {
    const WEIGHT_STEP: f32 = 1.0 / 255.0;
    let ([images, height, width, depth], [count, rows, columns, _]) =
        (io.shape(0), io.output_shape(0));
    let (codes, zero) = (io.input::<u8>(0), i32::from(spec.input.zero()));
    let regions = groups::<u16, 4>(io, 3).iter().zip(io.input::<i32>(4));
    for (cells, (&region, &image)) in
        io.output::<u8>(0).chunks_exact_mut(rows * columns * depth).zip(regions)
    {
        require!(
            (0..images.min(count) as i32).contains(&image),
            X3,
            "a region is in image {image}"
        );
        let image = &codes[image as usize * height * width * depth..];
        let along = |axis: usize, cells: usize, extent: usize| {
            let ends = [region[1 - axis], region[3 - axis]];
            let [start, end] = ends.map(|end| f32::from(end) * spec.scales[axis] * COORDINATE_STEP);
            require!(
                start <= end && end <= extent as f32,
                X3,
                "a region goes from {start} to {end} of {extent}"
            );
            let size = (end - start).max(1.0) / cells as f32;
            let samples =
                if spec.samples[axis] > 0 { spec.samples[axis] } else { size.ceil() as usize };
            let advances = end + size / samples as f32 / 4.0 > end;
            require!(advances, X3, "{samples} samples of a cell of {size} coincide");
            Ok(Cells { start, size, samples, extent })
        };
        let (down, across) = (along(0, rows, height)?, along(1, columns, width)?);
        let gain = spec.input.step() * WEIGHT_STEP
            / spec.output.step()
            / (down.samples * across.samples) as f32;
        require!((1e-9..0.99999).contains(&gain), X3, "a step of a sample is {gain} output steps");
        let shift = -exponent(gain);
        let multiplier = (gain * 2f32.powi(31 + shift)) as i32;
        for (at, result) in cells.iter_mut().enumerate() {
            let (cell, channel, mut sum) = (at / depth, at % depth, 0_i32);
            for ys in down.samples(cell / columns) {
                for xs in across.samples(cell % columns) {
                    for ((y, y_weight), (x, x_weight)) in
                        ys.into_iter().flat_map(|y| xs.map(|x| (y, x)))
                    {
                        let code = i32::from(image[(y * width + x) * depth + channel]);
                        sum = sum.saturating_add(
                            round(x_weight * y_weight / WEIGHT_STEP).min(255) * (code - zero),
                        );
                    }
                }
            }
            let scaled =
                round_shift(mul_q31(sum, multiplier), shift as u32) + i32::from(spec.output.zero());
            require!(i16::try_from(scaled).is_ok(), X3, "a result is {scaled} output steps");
            *result = saturate_u8(scaled);
        }
    }
    Ok(())
}
