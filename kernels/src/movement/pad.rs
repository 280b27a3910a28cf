//! Constant and mirror padding.

use super::transfer::copy;
use super::view::{MAX_RANK, Span, View};

/// Whether a mirror repeats the edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mirror {
    /// `c b | a b c | b a`
    Reflect,
    /// `b a | a b c | c b`
    Symmetric,
}

/// Sets every element of `target` to `value`.
pub fn fill(target: &mut [u8], value: &[u8]) {
    if value.iter().all(|&byte| byte == value[0]) {
        target.fill(value[0]);
    } else {
        target.chunks_exact_mut(value.len()).for_each(|element| element.copy_from_slice(value));
    }
}

/// Copies `source` into the middle of its padded form, whose shape it returns.
fn embed(
    source: &[u8],
    shape: &[usize],
    pads: &[[usize; 2]],
    target: &mut [u8],
    element: usize,
) -> [usize; MAX_RANK] {
    let padded = padded_shape(shape, pads);
    let to = (0..shape.len()).fold(View::dense(&padded[..shape.len()]), |view, axis| {
        view.select(axis, Span::run(pads[axis][0], shape[axis]))
    });
    copy(source, &View::dense(shape), target, &to, element);
    padded
}

/// Entries past the rank are 1.
fn padded_shape(shape: &[usize], pads: &[[usize; 2]]) -> [usize; MAX_RANK] {
    std::array::from_fn(|axis| {
        shape.get(axis).map_or(1, |size| pads[axis][0] + size + pads[axis][1])
    })
}

/// Surrounds `source` with `pads[axis]` = `[before, after]` copies of `value`, which is one element.
pub fn pad(source: &[u8], shape: &[usize], pads: &[[usize; 2]], value: &[u8], target: &mut [u8]) {
    let count: usize = padded_shape(shape, pads).iter().product();
    if pads.as_flattened().iter().any(|&pad| pad > 0) {
        fill(&mut target[..count * value.len()], value);
    }
    embed(source, shape, pads, target, value.len());
}

/// Surrounds `source` with its mirror image. A pad is at most its axis's size, less one for [`Mirror::Reflect`].
pub fn mirror_pad(
    source: &[u8],
    shape: &[usize],
    pads: &[[usize; 2]],
    mode: Mirror,
    target: &mut [u8],
    element: usize,
) {
    let padded = embed(source, shape, pads, target, element);
    let length = padded.iter().product::<usize>() * element;
    if length == 0 {
        return;
    }
    let skip = usize::from(mode == Mirror::Reflect);
    // Innermost first, so that each outer axis mirrors rows that are already complete.
    let mut run = element;
    for axis in (0..shape.len()).rev() {
        let [before, after] = pads[axis];
        let end = before + shape[axis];
        if before + after > 0 {
            for line in target[..length].chunks_exact_mut(padded[axis] * run) {
                let mut mirror = |from: usize, to: usize| {
                    line.copy_within(from * run..(from + 1) * run, to * run)
                };
                (0..before).for_each(|i| mirror(before + skip + i, before - 1 - i));
                (0..after).for_each(|i| mirror(end - 1 - skip - i, end + i));
            }
        }
        run *= padded[axis];
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::assert_moves;
    use super::*;

    #[test]
    fn pads_with_a_constant() {
        assert_moves(2, &[9, 9, 9, 0, 1, 9], |x, y, e| {
            pad(x, &[1, 2], &[[1, 0], [0, 1]], &vec![9; e], y)
        });
        assert_moves(0, &[9, 9], |x, y, e| pad(x, &[0, 2], &[[1, 0], [0, 0]], &vec![9; e], y));
    }

    #[test]
    fn pads_with_a_value_of_unequal_bytes() {
        let mut target = [0; 4];
        pad(&[7, 8], &[1], &[[1, 0]], &[1, 2], &mut target);
        assert_eq!(target, [1, 2, 7, 8]);
    }

    #[test]
    fn mirrors_into_the_corners() {
        let pads = [[1, 0], [2, 1]];
        assert_moves(6, &[5, 4, 3, 4, 5, 4, 2, 1, 0, 1, 2, 1, 5, 4, 3, 4, 5, 4], |x, y, e| {
            mirror_pad(x, &[2, 3], &pads, Mirror::Reflect, y, e);
        });
        assert_moves(6, &[1, 0, 0, 1, 2, 2, 1, 0, 0, 1, 2, 2, 4, 3, 3, 4, 5, 5], |x, y, e| {
            mirror_pad(x, &[2, 3], &pads, Mirror::Symmetric, y, e);
        });
    }
}
