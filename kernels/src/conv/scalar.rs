//! Convolution in plain loops: the definition that the vector paths are tested against.

use super::{ConvShape, Layout};
use crate::Pool;

/// Multiply-adds that are worth a task.
const TASK_WORK: usize = 20_000;

/// The weights in the order `[O, H, W, I]`.
pub(super) fn to_ohwi<T: Copy>(
    shape: &ConvShape,
    weights: &[T],
    layout: Layout,
) -> impl Iterator<Item = T> {
    let (channel_step, step) = layout.steps(shape);
    let depth = shape.depth();
    (0..shape.out_channels)
        .flat_map(move |channel| weights[channel * channel_step..].iter().step_by(step).take(depth))
        .copied()
}

/// Folds `add(sum, input, weight)` over each window, and stores `finish(sum, channel, index)`.
pub(super) fn convolve<T: Copy + Sync, Sum: Default, Out: Send>(
    pool: &Pool,
    shape: &ConvShape,
    (input, weights, output): (&[T], &[T], &mut [Out]),
    add: impl Fn(Sum, T, T) -> Sum + Sync,
    finish: impl Fn(Sum, usize, usize) -> Out + Sync,
) {
    let ([height, width], inputs) = (shape.output, shape.group_inputs());
    let window_sum = |pixel: usize, channel: usize| {
        let (image, y, x) = (pixel / width / height, pixel / width % height, pixel % width);
        let first = channel / shape.group_outputs() * inputs;
        let mut sum = Sum::default();
        for tap_y in 0..shape.kernel[0] {
            let Some(y) = shape.source(0, y, tap_y) else { continue };
            for tap_x in 0..shape.kernel[1] {
                let Some(x) = shape.source(1, x, tap_x) else { continue };
                let source = (image * shape.input[0] + y) * shape.input[1] + x;
                let tap = (channel * shape.kernel[0] + tap_y) * shape.kernel[1] + tap_x;
                let values = &input[source * shape.in_channels + first..][..inputs];
                let pairs = values.iter().zip(&weights[tap * inputs..][..inputs]);
                sum = pairs.fold(sum, |sum, (&value, &weight)| add(sum, value, weight));
            }
        }
        sum
    };
    pool.split(output, 1, TASK_WORK / shape.depth(), &|start, part| {
        for (index, value) in (start..).zip(part) {
            let (pixel, channel) = (index / shape.out_channels, index % shape.out_channels);
            *value = finish(window_sum(pixel, channel), channel, index);
        }
    });
}
