//! The packing of depthwise weights: for each vector of channels, the value that each sum starts
//! from, then a vector for each term.

use std::ops::Range;

use crate::conv::ConvShape;
use crate::conv::operands::{Activations, Constants};
use crate::simd::Format;

/// The most times that a filter's terms are repeated.
///
/// A weight less its zero point has nine bits. Where operands have eight, what does not fit goes
/// into further passes over the same activations: 255 is 127 + 127 + 1.
pub(super) fn max_passes(activations: Activations) -> usize {
    if activations.group == 4 { 3 } else { 1 }
}

/// The terms of one pass: a filter row takes a term for each group of neighbouring taps.
pub(super) fn pass_terms(shape: &ConvShape, activations: Activations) -> usize {
    shape.kernel[0] * shape.kernel[1].div_ceil(activations.group)
}

/// Packs one vector of channels. Returns the number of terms that it needs.
pub(super) fn vector(
    format: Format,
    shape: &ConvShape,
    constants: &Constants,
    channels: Range<usize>,
    packed: &mut [u8],
) -> usize {
    let (group, bytes) = (constants.activations.group, 4 * format.lanes);
    let (channel_step, step) = constants.layout.steps(shape);
    let ([height, width], terms) = (shape.kernel, pass_terms(shape, constants.activations));
    packed.fill(0);
    let (starts, packed) = packed.split_at_mut(bytes);
    let mut passes = 1;
    for (lane, channel) in channels.enumerate() {
        let mut sum = 0_i32;
        for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
            let position = channel * channel_step + (y * width + x) * step;
            let (term, tap) = (y * width.div_ceil(group) + x / group, x % group);
            let packed = &mut packed[term * bytes..];
            if constants.activations.is_float() {
                packed[4 * lane..][..4].copy_from_slice(&constants.weights[4 * position..][..4]);
                continue;
            }
            let code = (constants.weights[position] ^ constants.weight_flip) as i8;
            let mut weight = i32::from(code) - constants.weight_zero;
            sum = sum.wrapping_add(weight);
            if format.widens {
                let index = if format.planar { tap * format.lanes + lane } else { 2 * lane + tap };
                packed[2 * index..][..2].copy_from_slice(&(weight as i16).to_ne_bytes());
                continue;
            }
            let mut pass = 0;
            while weight != 0 {
                let piece = weight.clamp(-128, 127);
                packed[pass * terms * bytes + 4 * lane + tap] = piece as u8;
                (weight, pass) = (weight - piece, pass + 1);
            }
            passes = passes.max(pass);
        }
        starts[4 * lane..][..4].copy_from_slice(&constants.start(channel, sum).to_ne_bytes());
    }
    passes * terms
}
