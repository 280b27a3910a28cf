//! Moves of blocks of pixels between space, depth and batch. Shapes are the source's `[batch, height, width, depth]`,
//! and blocks are `[height, width]`.

use super::pad::fill;
use super::transfer::copy;
use super::transpose;
use super::view::{Span, View};

/// Stacks the pixels of each block along depth. The block divides the height and the width.
pub fn space_to_depth(
    source: &[u8],
    shape: [usize; 4],
    block: [usize; 2],
    target: &mut [u8],
    element: usize,
) {
    let ([b, h, w, d], [bh, bw]) = (shape, block);
    transpose(source, &[b * (h / bh), bh, w / bw, bw * d], &[0, 2, 1, 3], target, element);
}

/// Spreads the depth of each pixel over a block, then cuts `crops` = `[[top, bottom], [left, right]]` off the result.
pub fn depth_to_space(
    source: &[u8],
    shape: [usize; 4],
    block: [usize; 2],
    crops: [[usize; 2]; 2],
    target: &mut [u8],
    element: usize,
) {
    let ([b, h, w, d], [bh, bw]) = (shape, block);
    let depth = d / (bh * bw);
    let space = [b, h * bh - crops[0][0] - crops[0][1], w * bw - crops[1][0] - crops[1][1], depth];
    for phase in 0..bh * bw {
        let phases = View::dense(&shape).select(3, Span::run(phase * depth, depth));
        let (from, to) = phase_views(phases, space, block, crops, phase);
        copy(source, &from, target, &to, element);
    }
}

/// Pads with `value` (one element) by `pads` = `[[top, bottom], [left, right]]`, then gives each position within a
/// block its own batches. The block divides the padded height and width.
pub fn space_to_batch(
    source: &[u8],
    shape: [usize; 4],
    block: [usize; 2],
    pads: [[usize; 2]; 2],
    value: &[u8],
    target: &mut [u8],
) {
    let ([b, h, w, d], [bh, bw]) = (shape, block);
    let batched =
        [b * bh * bw, (pads[0][0] + h + pads[0][1]) / bh, (pads[1][0] + w + pads[1][1]) / bw, d];
    if pads != [[0; 2]; 2] {
        fill(&mut target[..batched.iter().product::<usize>() * value.len()], value);
    }
    for phase in 0..bh * bw {
        let phases = View::dense(&batched).select(0, Span::run(phase * b, b));
        let (to, from) = phase_views(phases, shape, block, pads, phase);
        copy(source, &from, target, &to, value.len());
    }
}

/// The inverse of [`space_to_batch`], with `crops` in place of the pads.
pub fn batch_to_space(
    source: &[u8],
    shape: [usize; 4],
    block: [usize; 2],
    crops: [[usize; 2]; 2],
    target: &mut [u8],
    element: usize,
) {
    let ([b, h, w, d], [bh, bw]) = (shape, block);
    let batch = b / (bh * bw);
    let space = [batch, h * bh - crops[0][0] - crops[0][1], w * bw - crops[1][0] - crops[1][1], d];
    for phase in 0..bh * bw {
        let phases = View::dense(&shape).select(0, Span::run(phase * batch, batch));
        let (from, to) = phase_views(phases, space, block, crops, phase);
        copy(source, &from, target, &to, element);
    }
}

/// Pairs `blocks`, which holds one position (`phase`) of every block, with the same pixels in a dense image of shape
/// `space` that lacks the `margins`.
fn phase_views(
    mut blocks: View,
    space: [usize; 4],
    block: [usize; 2],
    margins: [[usize; 2]; 2],
    phase: usize,
) -> (View, View) {
    let mut image = View::dense(&space);
    for (side, within) in [phase / block[1], phase % block[1]].into_iter().enumerate() {
        let (axis, stride, before) = (side + 1, block[side], margins[side][0]);
        let first = before.saturating_sub(within).div_ceil(stride);
        let start = first * stride + within - before;
        let count = space[axis].saturating_sub(start).div_ceil(stride);
        blocks = blocks.select(axis, Span::run(first, count));
        image = image.select(axis, Span { start, count, stride: stride as isize });
    }
    (blocks, image)
}

#[cfg(test)]
mod tests {
    use super::super::tests::assert_moves;
    use super::*;

    #[test]
    fn moves_between_space_and_depth() {
        let swapped = [0, 1, 4, 5, 2, 3, 6, 7];
        assert_moves(8, &swapped, |x, y, e| space_to_depth(x, [1, 2, 4, 1], [2, 2], y, e));
        assert_moves(8, &swapped, |x, y, e| {
            depth_to_space(x, [1, 1, 2, 4], [2, 2], [[0; 2]; 2], y, e)
        });
        assert_moves(8, &[3, 6], |x, y, e| {
            depth_to_space(x, [1, 1, 2, 4], [2, 2], [[1, 0], [1, 1]], y, e)
        });
    }

    #[test]
    fn moves_between_space_and_batch() {
        assert_moves(6, &[9, 1, 9, 4, 0, 2, 3, 5], |x, y, e| {
            space_to_batch(x, [2, 1, 3, 1], [1, 2], [[0, 0], [1, 0]], &vec![9; e], y);
        });
        assert_moves(8, &[4, 1, 5, 6, 3, 7], |x, y, e| {
            batch_to_space(x, [4, 1, 2, 1], [1, 2], [[0, 0], [1, 0]], y, e)
        });
    }

    #[test]
    fn a_phase_may_lie_wholly_in_the_padding() {
        assert_moves(1, &[9, 0, 9], |x, y, e| {
            space_to_batch(x, [1, 1, 1, 1], [1, 3], [[0, 0], [1, 1]], &vec![9; e], y)
        });
    }
}
