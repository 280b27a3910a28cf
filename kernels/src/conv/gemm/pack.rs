//! The packing of weights into panels.
//!
//! A panel serves a tile's width of output channels. It holds the value that each sum starts from,
//! then for each step the weights of one dot product for each channel. Weights stay 8 bits wide.

use std::ops::Range;

use super::phase::Phase;
use crate::conv::ConvShape;
use crate::conv::operands::Constants;

/// The most channels of a panel.
const MAX_WIDTH: usize = 64;

/// Packs `channels` into a panel of `width` lanes. Lanes and steps beyond the filter stay zero.
pub(super) fn panel(
    shape: &ConvShape,
    phase: &Phase,
    constants: &Constants,
    channels: Range<usize>,
    (panel, width): (&mut [u8], usize),
) {
    let (starts, steps) = panel.split_at_mut(4 * width);
    let (channel_step, step) = constants.layout.steps(shape);
    let inputs = shape.group_inputs();
    let taps = (0..phase.y.taps).flat_map(|y| {
        (0..phase.x.taps)
            .map(move |x| phase.y.filter_tap(y) * shape.kernel[1] + phase.x.filter_tap(x))
    });
    let first = channels.start * channel_step;
    let positions =
        taps.flat_map(|tap| tap * inputs..(tap + 1) * inputs).map(|index| first + index * step);
    let lanes = Lanes { count: channels.len(), width, step: channel_step };
    let sums = match constants.activations.group {
        1 => floats(constants, lanes, positions, steps),
        2 => bytes::<2>(constants, lanes, positions, steps),
        _ => bytes::<4>(constants, lanes, positions, steps),
    };
    let zero_sum = constants.weight_zero.wrapping_mul(phase.depth as i32);
    for ((start, channel), sum) in starts.as_chunks_mut().0.iter_mut().zip(channels).zip(sums) {
        *start = constants.start(channel, sum.wrapping_sub(zero_sum)).to_ne_bytes();
    }
}

#[derive(Clone, Copy)]
struct Lanes {
    count: usize,
    width: usize,
    /// The distance between the weights of two lanes in the filter.
    step: usize,
}

fn floats(
    constants: &Constants,
    lanes: Lanes,
    positions: impl Iterator<Item = usize>,
    steps: &mut [u8],
) -> [i32; MAX_WIDTH] {
    let weights = constants.weights.as_chunks::<4>().0;
    for (step, position) in steps.as_chunks_mut().0.chunks_exact_mut(lanes.width).zip(positions) {
        for (lane, weight) in step[..lanes.count].iter_mut().enumerate() {
            *weight = weights[position + lane * lanes.step];
        }
    }
    [0; MAX_WIDTH]
}

/// Returns the sum of each lane's weights.
fn bytes<const GROUP: usize>(
    constants: &Constants,
    lanes: Lanes,
    mut positions: impl Iterator<Item = usize>,
    steps: &mut [u8],
) -> [i32; MAX_WIDTH] {
    let (weights, flip) = (constants.weights, constants.weight_flip);
    let mut sums = [0_i32; MAX_WIDTH];
    for step in steps.as_chunks_mut::<GROUP>().0.chunks_exact_mut(lanes.width) {
        let step = &mut step[..lanes.count];
        let group: [Option<usize>; GROUP] = std::array::from_fn(|_| positions.next());
        let first = group[0].unwrap_or(0);
        if (0..GROUP).all(|index| group[index] == Some(first + index)) {
            for (lane, packed) in step.iter_mut().enumerate() {
                packed.copy_from_slice(&weights[first + lane * lanes.step..][..GROUP]);
            }
        } else if lanes.step == 1 && group[GROUP - 1].is_some() {
            let rows = group.map(|position| &weights[position.unwrap_or(0)..][..lanes.count]);
            for (lane, packed) in step.iter_mut().enumerate() {
                *packed = std::array::from_fn(|index| rows[index][lane]);
            }
        } else {
            for (lane, packed) in step.iter_mut().enumerate() {
                *packed = group.map(|at| at.map_or(flip, |at| weights[at + lane * lanes.step]));
            }
        }
        step.as_flattened_mut().iter_mut().for_each(|weight| *weight ^= flip);
        for (sum, packed) in sums.iter_mut().zip(step) {
            *sum = sum.wrapping_add(sum_signed(*packed));
        }
    }
    sums
}

/// Shifts within a word vectorize better than loads of single bytes.
#[inline(always)]
fn sum_signed<const GROUP: usize>(bytes: [u8; GROUP]) -> i32 {
    let mut word = [0; 4];
    word[..GROUP].copy_from_slice(&bytes);
    let word = i32::from_le_bytes(word);
    (0..GROUP).fold(0, |sum, index| sum.wrapping_add(word << (24 - 8 * index) >> 24))
}
