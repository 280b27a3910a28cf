//! A transposed convolution as a plain one, with a set of channels per position within a stride.

use hexbridge_graph::Shape;
use hexbridge_graph::nodes::conv::Phases;
use hexbridge_kernels::{OutOfMemory, try_collect};

/// The weights of the plain convolution. Taps that a set lacks hold `zero`.
pub(super) fn phase_weights(
    [outputs, height, width, depth]: Shape,
    [down, across]: [usize; 2],
    weights: &[u8],
    zero: u8,
) -> Result<Vec<u8>, OutOfMemory> {
    let (rows, columns, channels) =
        (height.div_ceil(down), width.div_ceil(across), down * across * outputs);
    let mut plain = try_collect(std::iter::repeat_n(zero, rows * columns * depth * channels))?;
    for (index, codes) in weights.chunks_exact(depth).enumerate() {
        let (output, y, x) = (index / (height * width), index / width % height, index % width);
        let tap = (rows - 1 - y / down) * columns + (columns - 1 - x / across);
        let channel = (y % down * across + x % across) * outputs + output;
        let places = plain[tap * depth * channels + channel..].iter_mut().step_by(channels);
        places.zip(codes).for_each(|(place, &code)| *place = code);
    }
    Ok(plain)
}

/// Puts each set of channels of the plain convolution's result in its place.
pub(super) fn interleave(
    phases: &Phases,
    [_, rows, columns, _]: Shape,
    plain: &[u8],
    output: &mut [u8],
) {
    let ([_, height, width, depth], [down, across]) = (phases.output, phases.stride);
    for (index, pixel) in output.chunks_exact_mut(depth).enumerate() {
        let batch = index / (height * width);
        let (y, x) = (index / width % height + phases.crop[0], index % width + phases.crop[1]);
        let position = (batch * rows + y / down) * columns + x / across;
        let set = (position * down + y % down) * across + x % across;
        pixel.copy_from_slice(&plain[set * depth..][..depth]);
    }
}
