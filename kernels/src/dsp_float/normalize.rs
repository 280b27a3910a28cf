//! Softmax, local response normalization and instance normalization.

// Not the host's own functions, which differ from host to host.
use libm::{expf as exp, logf as log};

/// The softmax of each row of `depth` values, scaled by `beta`.
pub fn softmax(input: &[f32], depth: usize, beta: f32, output: &mut [f32]) {
    for (row, results) in input.chunks_exact(depth).zip(output.chunks_exact_mut(depth)) {
        let max = row.iter().copied().fold(row[0], f32::max);
        results.iter_mut().zip(row).for_each(|(result, x)| *result = exp(beta * (x - max)));
        let reciprocal = 1.0 / results.iter().sum::<f32>();
        results.iter_mut().for_each(|result| *result *= reciprocal);
    }
}

/// The logarithm of a softmax along each row of `depth`.
pub fn log_softmax(input: &[f32], depth: usize, output: &mut [f32]) {
    for (row, results) in input.chunks_exact(depth).zip(output.chunks_exact_mut(depth)) {
        let max = row.iter().copied().fold(row[0], f32::max);
        let log_sum = libm::logf(row.iter().map(|x| exp(x - max)).sum());
        results.iter_mut().zip(row).for_each(|(result, x)| *result = x - max - log_sum);
    }
}

/// `x / (bias + alpha * S)^beta`, where `S` sums the squares around `x`.
#[derive(Clone, Copy, Debug)]
pub struct Lrn {
    /// How far the sum reaches to each side, along height, width and depth.
    pub radius: [usize; 3],
    /// Added to the scaled sum.
    pub bias: f32,
    /// Scales the sum.
    pub alpha: f32,
    /// The exponent.
    pub beta: f32,
}

/// Local response normalization.
pub fn lrn(input: &[f32], shape: [usize; 4], lrn: Lrn, output: &mut [f32]) {
    let [_, height, width, depth] = shape;
    let around = |side: usize, at: usize| {
        at.saturating_sub(lrn.radius[side])..(at + lrn.radius[side] + 1).min(shape[side + 1])
    };
    for (index, (result, &x)) in output.iter_mut().zip(input).enumerate() {
        let (line, column) = (index / depth / width, index / depth % width);
        let mut squares = 0.0_f32;
        for y in around(0, line % height) {
            for column in around(1, column) {
                let pixel = &input[((line - line % height + y) * width + column) * depth..];
                squares = pixel[around(2, index % depth)]
                    .iter()
                    .fold(squares, |sum, x| x.mul_add(*x, sum));
            }
        }
        *result = if x == 0.0 {
            x
        } else {
            exp(log(squares.mul_add(lrn.alpha, lrn.bias)) * -lrn.beta) * x
        };
    }
}

/// `(x - mean) / sqrt(variance + 1e-5)` over the pixels of each batch and channel, with the variance taken in one pass.
pub fn instance_norm(input: &[f32], shape: [usize; 4], output: &mut [f32]) {
    /// Partial sums cover this many pixels.
    const BLOCK: usize = 128;
    let (pixels, depth) = (shape[1] * shape[2], shape[3]);
    for (image, results) in
        input.chunks_exact(pixels * depth).zip(output.chunks_exact_mut(pixels * depth))
    {
        for channel in 0..depth {
            let (sum, squares) =
                image.chunks(BLOCK * depth).fold((0.0, 0.0), |(sum, squares), block| {
                    let values = block[channel..].iter().step_by(depth);
                    let part = values.fold((0.0_f32, 0.0_f32), |(sum, squares), x| {
                        (sum + x, x.mul_add(*x, squares))
                    });
                    (sum + part.0, squares + part.1)
                });
            let mean: f32 = sum / pixels as f32;
            let gain = 1.0 / ((-mean).mul_add(mean, squares / pixels as f32) + 1e-5).sqrt();
            let pairs = results[channel..].iter_mut().zip(&image[channel..]).step_by(depth);
            pairs.for_each(|(result, x)| *result = (x - mean) * gain);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::largest_error;

    #[test]
    fn softmax_survives_large_values() {
        let mut output = [0.0; 4];
        softmax(&[1000.0, 1000.0, 0.0, 1.5_f32.ln()], 2, 2.0, &mut output);
        assert!(largest_error(&output, [0.5, 0.5, 1.0 / 3.25, 2.25 / 3.25]) < 1e-5, "{output:?}");
    }

    #[test]
    fn lrn_stops_at_the_edges_and_between_batches() {
        let mut output = [0.0; 4];
        let parameters = Lrn { radius: [1, 0, 0], bias: 0.0, alpha: 1.0, beta: 0.5 };
        lrn(&[3.0, 4.0, 0.0, -2.0], [2, 2, 1, 1], parameters, &mut output);
        assert!(largest_error(&output, [0.6, 0.8, 0.0, -1.0]) < 1e-5, "{output:?}");
    }

    #[test]
    fn instance_norm_treats_channels_apart() {
        let mut output = [0.0; 4];
        instance_norm(&[1.0, 30.0, 5.0, 10.0], [1, 2, 1, 2], &mut output);
        assert!(largest_error(&output, [-1.0, 1.0, 1.0, -1.0]) < 1e-5, "{output:?}");
    }
}
