//! Strided views of a buffer, and the one copy that serves every rearrangement.

/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 8;

/// Tiling splits every axis in two.
const MAX_AXES: usize = 2 * MAX_RANK;

/// The positions `start`, `start + stride`, ... along one axis, `count` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first position.
    pub start: usize,
    /// How many positions there are.
    pub count: usize,
    /// The distance from one position to the next; negative runs backwards.
    pub stride: isize,
}

impl Span {
    /// `count` neighbouring positions.
    pub const fn run(start: usize, count: usize) -> Self {
        Self { start, count, stride: 1 }
    }
}

/// Where the elements of a tensor lie in a buffer. Offsets and strides count elements.
#[derive(Clone, Copy, Debug)]
pub struct View {
    offset: isize,
    rank: usize,
    sizes: [usize; MAX_AXES],
    strides: [isize; MAX_AXES],
}

impl View {
    /// A row-major tensor at the start of its buffer.
    pub fn dense(shape: &[usize]) -> Self {
        let mut view =
            Self { offset: 0, rank: shape.len(), sizes: [1; MAX_AXES], strides: [0; MAX_AXES] };
        let mut stride = 1_isize;
        for (axis, &size) in shape.iter().enumerate().rev() {
            view.sizes[axis] = size;
            view.strides[axis] = stride;
            // Only an empty tensor, which is never read, can have sizes that overflow.
            stride = stride.wrapping_mul(size as isize);
        }
        view
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.sizes[..self.rank]
    }

    /// Keeps only the positions of `span` along `axis`.
    #[must_use]
    pub fn select(mut self, axis: usize, span: Span) -> Self {
        self.offset =
            self.offset.wrapping_add((span.start as isize).wrapping_mul(self.strides[axis]));
        self.sizes[axis] = span.count;
        // A single position may come with any stride, however large.
        self.strides[axis] =
            if span.count > 1 { self.strides[axis].wrapping_mul(span.stride) } else { 0 };
        self
    }

    /// Axis `i` of the result is axis `order[i]` of `self`.
    #[must_use]
    pub fn permute(self, order: &[usize]) -> Self {
        let mut permuted = self;
        for (axis, &source) in order.iter().enumerate() {
            permuted.sizes[axis] = self.sizes[source];
            permuted.strides[axis] = self.strides[source];
        }
        permuted
    }

    /// Inserts before `axis` a new axis along which the data repeats `count` times.
    #[must_use]
    pub fn repeat(mut self, axis: usize, count: usize) -> Self {
        self.sizes.copy_within(axis..self.rank, axis + 1);
        self.strides.copy_within(axis..self.rank, axis + 1);
        self.sizes[axis] = count;
        self.strides[axis] = 0;
        self.rank += 1;
        self
    }
}

/// One loop of a copy, with its strides in bytes.
#[derive(Clone, Copy, Default)]
struct Loop {
    count: usize,
    from: isize,
    to: isize,
}

/// A copy as nested loops, outermost first, around a run of contiguous bytes.
struct LoopNest {
    loops: [Loop; MAX_AXES],
    depth: usize,
    run: usize,
}

impl LoopNest {
    /// Drops the axes of size 1 and merges those that are contiguous on both sides.
    fn new(from: &View, to: &View, element: usize) -> Self {
        let mut nest = Self { loops: [Loop::default(); MAX_AXES], depth: 0, run: element };
        let bytes = element as isize;
        for axis in (0..from.rank).filter(|&axis| from.sizes[axis] > 1) {
            let inner = Loop {
                count: from.sizes[axis],
                from: from.strides[axis] * bytes,
                to: to.strides[axis] * bytes,
            };
            let length = inner.count as isize;
            match nest.loops[..nest.depth].last_mut() {
                Some(outer)
                    if outer.from == inner.from * length && outer.to == inner.to * length =>
                {
                    *outer = Loop { count: outer.count * inner.count, ..inner };
                }
                _ => {
                    nest.loops[nest.depth] = inner;
                    nest.depth += 1;
                }
            }
        }
        if let Some(&last) = nest.loops[..nest.depth].last()
            && last.from == bytes
            && last.to == bytes
        {
            nest.run *= last.count;
            nest.depth -= 1;
        }
        nest
    }
}

/// Calls `row` with the byte offsets of each position of `loops`.
fn for_each_row(loops: &[Loop], from: isize, to: isize, row: &mut dyn FnMut(isize, isize)) {
    let Some((outer, rest)) = loops.split_first() else { return row(from, to) };
    for i in 0..outer.count as isize {
        for_each_row(rest, from + i * outer.from, to + i * outer.to, row);
    }
}

/// Inlined so that a constant `run` becomes a plain load and store.
#[inline(always)]
fn copy_row(
    source: &[u8],
    mut from: isize,
    target: &mut [u8],
    mut to: isize,
    row: Loop,
    run: usize,
) {
    for _ in 0..row.count {
        target[to as usize..][..run].copy_from_slice(&source[from as usize..][..run]);
        from += row.from;
        to += row.to;
    }
}

/// Copies the elements that `from` selects in `source` to the places that `to` selects in `target`.
///
/// # Panics
/// If the views differ in shape, or one reaches outside its buffer.
pub fn copy(source: &[u8], from: &View, target: &mut [u8], to: &View, element: usize) {
    assert_eq!(from.shape(), to.shape(), "the two views of a copy have one shape");
    if from.shape().contains(&0) {
        return;
    }
    let LoopNest { loops, depth, run } = LoopNest::new(from, to, element);
    let (&row, outer) =
        loops[..depth].split_last().unwrap_or((&Loop { count: 1, from: 0, to: 0 }, &[]));
    let bytes = element as isize;
    for_each_row(outer, from.offset * bytes, to.offset * bytes, &mut |from, to| match run {
        1 => copy_row(source, from, target, to, row, 1),
        2 => copy_row(source, from, target, to, row, 2),
        3 => copy_row(source, from, target, to, row, 3),
        4 => copy_row(source, from, target, to, row, 4),
        8 => copy_row(source, from, target, to, row, 8),
        16 => copy_row(source, from, target, to, row, 16),
        _ => copy_row(source, from, target, to, row, run),
    });
}

/// Copies the elements that `from` selects in `source` to the start of `target`, in row-major order.
pub fn pack(source: &[u8], from: &View, target: &mut [u8], element: usize) {
    copy(source, from, target, &View::dense(from.shape()), element);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contiguous_axes_merge_into_one_run() {
        let view = View::dense(&[2, 1, 3, 4]);
        let nest = LoopNest::new(&view, &view, 4);
        assert_eq!((nest.depth, nest.run), (0, 96));
    }

    #[test]
    fn a_cut_axis_leaves_one_loop() {
        let from = View::dense(&[2, 3, 4, 5]).select(2, Span::run(1, 2));
        let nest = LoopNest::new(&from, &View::dense(from.shape()), 1);
        assert_eq!((nest.depth, nest.loops[0].count, nest.run), (1, 6, 10));
    }

    #[test]
    fn a_single_position_may_have_a_huge_stride() {
        let from = View::dense(&[3, 2]).select(0, Span { start: 1, count: 1, stride: isize::MAX });
        let mut target = [0; 2];
        pack(&[0, 1, 2, 3, 4, 5], &from, &mut target, 1);
        assert_eq!(target, [2, 3]);
    }
}
