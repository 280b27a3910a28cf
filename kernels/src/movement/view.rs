//! Strided views of a buffer.

/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 8;

/// Tiling splits every axis in two.
pub(super) const MAX_AXES: usize = 2 * MAX_RANK;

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
    pub(super) offset: isize,
    rank: usize,
    sizes: [usize; MAX_AXES],
    pub(super) strides: [isize; MAX_AXES],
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

    /// Keeps only the positions of one span for each axis.
    #[must_use]
    pub fn slice(self, spans: impl IntoIterator<Item = Span>) -> Self {
        spans.into_iter().enumerate().fold(self, |view, (axis, span)| view.select(axis, span))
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
