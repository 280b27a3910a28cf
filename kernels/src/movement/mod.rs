//! Data movement on bytes, for elements of any type.
//!
//! Tensors are dense and row-major, of rank up to [`MAX_RANK`]. `element` is the size of one element in bytes. Nothing
//! here allocates. Callers validate: a parameter that does not fit the buffers panics.

mod blocks;
mod matrix;
mod pad;
mod runs;
mod transfer;
mod view;

pub use blocks::{batch_to_space, depth_to_space, space_to_batch, space_to_depth};
pub use pad::{Mirror, fill, mirror_pad, pad};
pub use transfer::{Transfer, copy, pack};
pub use view::{MAX_RANK, Span, View};

/// Axis `i` of `target` is axis `order[i]` of `source`.
pub fn transpose(
    source: &[u8],
    shape: &[usize],
    order: &[usize],
    target: &mut [u8],
    element: usize,
) {
    pack(source, &View::dense(shape).permute(order), target, element);
}

/// Copies the positions that `spans`, one per axis, select.
pub fn slice(source: &[u8], shape: &[usize], spans: &[Span], target: &mut [u8], element: usize) {
    pack(source, &View::dense(shape).slice(spans.iter().copied()), target, element);
}

/// Repeats `source` `multiples[axis]` times along each axis.
pub fn tile(
    source: &[u8],
    shape: &[usize],
    multiples: &[usize],
    target: &mut [u8],
    element: usize,
) {
    let from = multiples
        .iter()
        .enumerate()
        .rev()
        .fold(View::dense(shape), |view, (axis, &n)| view.repeat(axis, n));
    pack(source, &from, target, element);
}

/// Copies `count` positions of `axis`, from `start` on, out of `whole`: one piece of a split.
pub fn extract(
    whole: &[u8],
    shape: &[usize],
    axis: usize,
    start: usize,
    count: usize,
    piece: &mut [u8],
    element: usize,
) {
    pack(whole, &View::dense(shape).select(axis, Span::run(start, count)), piece, element);
}

/// Writes `piece` to `count` positions of `axis` of `whole`, from `start` on: one input of a concatenation.
/// `shape` is that of `whole`.
pub fn insert(
    whole: &mut [u8],
    shape: &[usize],
    axis: usize,
    start: usize,
    count: usize,
    piece: &[u8],
    element: usize,
) {
    let to = View::dense(shape).select(axis, Span::run(start, count));
    Transfer::spreading(&to, element).run(piece, whole);
}

/// Like [`insert`] for 8-bit codes, each of which becomes `(code * gain + offset) >> 15`, saturated.
pub fn insert_rescaled(
    whole: &mut [u8],
    shape: &[usize],
    axis: usize,
    start: usize,
    count: usize,
    piece: &[u8],
    [gain, offset]: [i32; 2],
) {
    let inner = around(shape, axis).1;
    for (row, codes) in
        whole.chunks_exact_mut(shape[axis] * inner).zip(piece.chunks_exact(count * inner))
    {
        for (result, &code) in row[start * inner..].iter_mut().zip(codes) {
            *result = ((i32::from(code) * gain + offset) >> 15).clamp(0, 255) as u8;
        }
    }
}

/// Reads `axis` as `groups` groups and interleaves them: position `g * size + k` moves to `k * groups + g`.
pub fn shuffle(
    source: &[u8],
    shape: &[usize],
    axis: usize,
    groups: usize,
    target: &mut [u8],
    element: usize,
) {
    let (outer, inner) = around(shape, axis);
    transpose(
        source,
        &[outer, groups, shape[axis] / groups, inner],
        &[0, 2, 1, 3],
        target,
        element,
    );
}

/// Replaces `axis` by the positions that `indices` yields, each of which is below `shape[axis]`.
pub fn gather(
    source: &[u8],
    shape: &[usize],
    axis: usize,
    indices: impl ExactSizeIterator<Item = usize> + Clone,
    target: &mut [u8],
    element: usize,
) {
    let (outer, inner) = around(shape, axis);
    let run = inner * element;
    if run == 0 || indices.len() == 0 {
        return;
    }
    let targets = target[..outer * indices.len() * run].chunks_exact_mut(indices.len() * run);
    for (table, target) in source.chunks_exact(shape[axis] * run).zip(targets) {
        let places = indices.clone().enumerate().map(|(at, index)| (index * run, at * run));
        runs::copy_runs(table, target, run, runs::Listed(places));
    }
}

/// [`gather`] with each index clamped to the axis.
pub fn gather_clamped(
    source: &[u8],
    shape: &[usize],
    axis: usize,
    indices: &[i32],
    target: &mut [u8],
    element: usize,
) {
    let last = shape[axis] - 1;
    gather(
        source,
        shape,
        axis,
        indices.iter().map(|&index| (index.max(0) as usize).min(last)),
        target,
        element,
    );
}

/// The number of elements in the axes before `axis`, and in those after it.
fn around(shape: &[usize], axis: usize) -> (usize, usize) {
    (shape[..axis].iter().product(), shape[axis + 1..].iter().product())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `movement` on elements 0, 1, 2, ... of each size, and expects the same elements at every size.
    pub(super) fn assert_moves(
        count: u8,
        expected: &[u8],
        movement: impl Fn(&[u8], &mut [u8], usize),
    ) {
        for element in [1, 2, 4, 5, 8] {
            let widen = |codes: &[u8]| {
                codes.iter().flat_map(|&code| vec![code; element]).collect::<Vec<_>>()
            };
            let mut target = vec![0xEE; expected.len() * element];
            movement(&widen(&(0..count).collect::<Vec<_>>()), &mut target, element);
            assert_eq!(target, widen(expected), "elements of {element} bytes");
        }
    }

    #[test]
    fn transposes() {
        assert_moves(6, &[0, 3, 1, 4, 2, 5], |x, y, e| transpose(x, &[2, 3], &[1, 0], y, e));
        assert_moves(8, &[0, 2, 4, 6, 1, 3, 5, 7], |x, y, e| {
            transpose(x, &[2, 2, 2], &[2, 0, 1], y, e)
        });
        assert_moves(1, &[0], |x, y, e| transpose(x, &[], &[], y, e));
        assert_moves(0, &[], |x, y, e| transpose(x, &[0, 3], &[1, 0], y, e));
    }

    #[test]
    fn slices_forwards_and_backwards() {
        let spans =
            [Span { start: 2, count: 2, stride: -2 }, Span { start: 1, count: 2, stride: 2 }];
        assert_moves(12, &[9, 11, 1, 3], |x, y, e| slice(x, &[3, 4], &spans, y, e));
    }

    #[test]
    fn tiles_at_the_highest_rank() {
        assert_moves(4, &[0, 1, 0, 1, 2, 3, 2, 3, 0, 1, 0, 1, 2, 3, 2, 3], |x, y, e| {
            tile(x, &[1, 1, 1, 1, 1, 1, 2, 2], &[1, 1, 1, 1, 1, 1, 2, 2], y, e);
        });
    }

    #[test]
    fn splits_and_joins() {
        assert_moves(6, &[1, 2, 4, 5], |x, y, e| extract(x, &[2, 3], 1, 1, 2, y, e));
        assert_moves(6, &[0, 2, 3, 1, 4, 5], |x, y, e| {
            insert(y, &[2, 3], 1, 0, 1, &x[..2 * e], e);
            insert(y, &[2, 3], 1, 1, 2, &x[2 * e..], e);
        });
    }

    #[test]
    fn rescales_while_joining() {
        let mut whole = [9; 4];
        insert_rescaled(&mut whole, &[2, 2], 1, 1, 1, &[10, 250], [1 << 14, 200 << 15]);
        assert_eq!(whole, [9, 205, 9, 255]);
    }

    #[test]
    fn shuffles() {
        assert_moves(6, &[0, 3, 1, 4, 2, 5], |x, y, e| shuffle(x, &[1, 6], 1, 2, y, e));
    }

    #[test]
    fn gathers_along_any_axis() {
        assert_moves(3, &[0, 2, 1], |x, y, e| gather_clamped(x, &[3], 0, &[-1, 7, 1], y, e));
        assert_moves(6, &[2, 0, 5, 3], |x, y, e| gather(x, &[2, 3], 1, [2, 0].into_iter(), y, e));
        assert_moves(6, &[3, 4, 5, 3, 4, 5], |x, y, e| {
            gather(x, &[2, 3], 0, [1, 1].into_iter(), y, e)
        });
    }
}
