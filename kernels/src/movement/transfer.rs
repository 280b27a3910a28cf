//! The one copy that serves every rearrangement.

use super::matrix::Matrix;
use super::runs::{Spaced, copy_runs};
use super::view::{MAX_AXES, View};

/// An innermost loop that is shorter than this gives way to a longer one.
const SHORT_LOOP: usize = 8;

/// One loop of a copy, with its strides in bytes.
#[derive(Clone, Copy, Debug, Default)]
struct Loop {
    count: usize,
    from: isize,
    to: isize,
}

/// What the loops of a [`Transfer`] repeat.
#[derive(Clone, Copy, Debug)]
enum Piece {
    /// So many contiguous bytes.
    Run(usize),
    /// A loop over such runs.
    Runs(Loop, usize),
    Transposed(Matrix),
}

/// A copy from one view to another, worked out once.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// In bytes, in the source and in the target.
    starts: [isize; 2],
    /// Outermost first.
    loops: [Loop; MAX_AXES],
    depth: usize,
    piece: Piece,
}

impl Transfer {
    /// Of the elements that `from` selects to the places that `to` selects.
    ///
    /// # Panics
    /// If the views differ in shape.
    pub fn new(from: &View, to: &View, element: usize) -> Self {
        assert_eq!(from.shape(), to.shape(), "the two views of a copy have one shape");
        let (loops, bytes) = ([Loop::default(); MAX_AXES], element as isize);
        let mut transfer = Self { starts: [0; 2], loops, depth: 0, piece: Piece::Run(0) };
        if from.shape().contains(&0) {
            return transfer;
        }
        transfer.starts = [from.offset * bytes, to.offset * bytes];
        for (axis, &count) in from.shape().iter().enumerate().filter(|(_, count)| **count > 1) {
            let [from, to] = [from, to].map(|view| view.strides[axis] * bytes);
            transfer.push(Loop { count, from, to });
        }
        transfer.piece = transfer.take_piece(element);
        transfer
    }

    /// Of the elements that `from` selects to the start of the target, in row-major order.
    pub fn packing(from: &View, element: usize) -> Self {
        Self::new(from, &View::dense(from.shape()), element)
    }

    /// Of a dense tensor to the places that `to` selects.
    pub fn spreading(to: &View, element: usize) -> Self {
        Self::new(&View::dense(to.shape()), to, element)
    }

    /// Adds an innermost loop, which joins the last one if they are contiguous on both sides.
    fn push(&mut self, inner: Loop) {
        let length = inner.count as isize;
        match self.loops[..self.depth].last_mut() {
            Some(outer) if outer.from == inner.from * length && outer.to == inner.to * length => {
                *outer = Loop { count: outer.count * inner.count, ..inner };
            }
            _ => {
                self.loops[self.depth] = inner;
                self.depth += 1;
            }
        }
    }

    fn remove(&mut self, index: usize) -> Loop {
        self.loops[index..self.depth].rotate_left(1);
        self.depth -= 1;
        self.loops[self.depth]
    }

    /// Takes out the loops that are best run together.
    fn take_piece(&mut self, element: usize) -> Piece {
        let mut run = element;
        if let Some(&Loop { count, from, to }) = self.loops[..self.depth].last()
            && [from, to] == [element as isize; 2]
        {
            run *= count;
            self.depth -= 1;
        }
        let Some((&inner, outer)) = self.loops[..self.depth].split_last() else {
            return Piece::Run(run);
        };
        if let Some(across) = outer.iter().position(|outer| outer.from == run as isize)
            && let Some(matrix) = transposed(inner, outer[across], run)
        {
            self.depth -= 1;
            self.remove(across);
            return Piece::Transposed(matrix);
        }
        let gives_way = inner.count < SHORT_LOOP
            && outer.last().is_some_and(|outer| outer.count > inner.count && run < SHORT_LOOP);
        Piece::Runs(self.remove(self.depth - 1 - usize::from(gives_way)), run)
    }

    /// Copies.
    ///
    /// # Panics
    /// If a view reaches outside its buffer.
    #[inline]
    pub fn run(&self, source: &[u8], target: &mut [u8]) {
        match (self.depth, self.piece, self.starts.map(|start| start as usize)) {
            (0, Piece::Run(len), [from, to]) => {
                target[to..][..len].copy_from_slice(&source[from..][..len]);
            }
            _ => self.repeat(&self.loops[..self.depth], self.starts, source, target),
        }
    }

    fn repeat(&self, loops: &[Loop], [from, to]: [isize; 2], source: &[u8], target: &mut [u8]) {
        if let Some((outer, rest)) = loops.split_first() {
            let starts =
                (0..outer.count as isize).map(|at| [from + at * outer.from, to + at * outer.to]);
            return starts.for_each(|starts| self.repeat(rest, starts, source, target));
        }
        let (row, run) = match self.piece {
            Piece::Transposed(matrix) => {
                return matrix.transpose(&source[from as usize..], &mut target[to as usize..]);
            }
            Piece::Runs(row, run) => (row, run),
            Piece::Run(run) => (Loop { count: 1, from: 0, to: 0 }, run),
        };
        copy_runs(
            source,
            target,
            run,
            Spaced { count: row.count, starts: [from, to], steps: [row.from, row.to] },
        );
    }
}

/// The matrix of a loop `down` its columns and one `across` its rows, if it can go block by block.
fn transposed(down: Loop, across: Loop, element: usize) -> Option<Matrix> {
    let matrix = Matrix {
        rows: down.count,
        columns: across.count,
        row_stride: down.from.try_into().ok()?,
        column_stride: across.to.try_into().ok()?,
        element,
    };
    (down.to == element as isize && matrix.suits()).then_some(matrix)
}

/// Copies the elements that `from` selects in `source` to the places that `to` selects in `target`.
pub fn copy(source: &[u8], from: &View, target: &mut [u8], to: &View, element: usize) {
    Transfer::new(from, to, element).run(source, target);
}

/// Copies the elements that `from` selects in `source` to the start of `target`, in row-major order.
pub fn pack(source: &[u8], from: &View, target: &mut [u8], element: usize) {
    Transfer::packing(from, element).run(source, target);
}

#[cfg(test)]
mod tests {
    use super::super::Span;
    use super::*;

    #[test]
    fn contiguous_axes_merge_into_one_run() {
        let transfer = Transfer::packing(&View::dense(&[2, 1, 3, 4]), 4);
        assert!(matches!((transfer.depth, transfer.piece), (0, Piece::Run(96))));
    }

    #[test]
    fn a_cut_axis_leaves_one_loop() {
        let transfer = Transfer::packing(&View::dense(&[2, 3, 4, 5]).select(2, Span::run(1, 2)), 1);
        assert!(matches!(
            (transfer.depth, transfer.piece),
            (0, Piece::Runs(Loop { count: 6, .. }, 10))
        ));
    }

    #[test]
    fn a_single_position_may_have_a_huge_stride() {
        let from = View::dense(&[3, 2]).select(0, Span { start: 1, count: 1, stride: isize::MAX });
        let mut target = [0; 2];
        pack(&[0, 1, 2, 3, 4, 5], &from, &mut target, 1);
        assert_eq!(target, [2, 3]);
    }
}
