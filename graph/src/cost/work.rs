//! What one step of an execution does, as counts that packets are proportional to.

use std::fmt;

use crate::node::Shape;
use crate::nodes::Layout;

/// The bytes of a vector.
pub(super) const VECTOR: f64 = 128.0;

/// What a scalar loop takes to start, and for each element. Nodes that were never measured get this.
const GUESS: [f64; 2] = [500.0, 4.0];

/// A piece of the runtime's code with coefficients of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kernel<'a> {
    /// An op, or a routine that several ops share.
    pub name: &'a str,
    /// The path that it takes through its code.
    pub path: &'a str,
}

impl fmt::Display for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.name, self.path))
    }
}

/// A count, with the name of its coefficient.
pub(super) type Term = (&'static str, f64);

/// A kernel, and how often it goes through each of its loops.
#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub kernel: Kernel<'static>,
    /// No name stands twice.
    pub terms: Vec<Term>,
    /// The elements that the node reads and writes.
    pub(super) elements: f64,
}

impl Work {
    pub(super) fn new(name: &'static str, path: &'static str) -> Self {
        Self { kernel: Kernel { name, path }, terms: vec![("start", 1.0)], elements: 0.0 }
    }

    pub(super) fn with(mut self, terms: impl IntoIterator<Item = Term>) -> Self {
        for (name, count) in terms {
            match self.terms.iter_mut().find(|term| term.0 == name) {
                Some(term) => term.1 += count,
                None => self.terms.push((name, count)),
            }
        }
        self
    }

    /// Adds `times` calls of the routine that copies or fills `rows` rows of `width` bytes. It makes
    /// a pass for each place in a vector at which `strides` let a row start.
    pub(super) fn with_copies(self, times: f64, width: f64, rows: f64, strides: [f64; 2]) -> Self {
        let times = times * one_if(width * rows > 0.0);
        let unit = strides.map(|stride| largest_power_of_two_in(stride, VECTOR));
        let passes = (VECTOR / unit[0].min(unit[1])).min(rows);
        self.with([
            ("copies", times),
            ("copy_passes", times * passes),
            ("copied_rows", times * rows),
            ("copied_long_rows", times * rows * (width / VECTOR).min(1.0)),
            ("copied_vectors", times * rows * width / VECTOR),
            ("unaligned_vectors", times * rows * width / VECTOR * one_if(passes > 1.0)),
        ])
    }

    /// The count of a term, or 0 if it has none of that name.
    pub fn count(&self, name: &str) -> f64 {
        self.terms.iter().find(|term| term.0 == name).map_or(0.0, |term| term.1)
    }

    pub(super) fn guess(&self) -> f64 {
        GUESS[0] + GUESS[1] * self.elements
    }
}

/// How many `unit`s it takes to hold `count`.
pub(super) fn ceil(count: f64, unit: f64) -> f64 {
    (count / unit).ceil()
}

pub(super) fn one_if(condition: bool) -> f64 {
    f64::from(u8::from(condition))
}

/// The largest power of two that divides `size`, up to `most`.
pub(super) fn largest_power_of_two_in(size: f64, most: f64) -> f64 {
    f64::from((size as u64).trailing_zeros()).exp2().min(most)
}

/// The sizes of a tensor, as floats so that no product overflows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sizes {
    pub batches: f64,
    pub height: f64,
    pub width: f64,
    pub depth: f64,
    /// The spare columns on its left in the d32 layout.
    pub margin: f64,
}

impl Sizes {
    pub fn new(shape: Shape, layout: Layout) -> Self {
        let [batches, height, width, depth] = shape.map(|size| size as f64);
        Self { batches, height, width, depth, margin: layout.margin() as f64 }
    }

    pub fn shape(self) -> [f64; 4] {
        [self.batches, self.height, self.width, self.depth]
    }

    pub fn rows(self) -> f64 {
        self.batches * self.height
    }

    pub fn pixels(self) -> f64 {
        self.rows() * self.width
    }

    pub fn elements(self) -> f64 {
        self.pixels() * self.depth
    }

    /// Slices of 32 channels.
    pub fn slices(self) -> f64 {
        ceil(self.depth, 32.0)
    }

    /// The slices of all batches.
    pub fn planes(self) -> f64 {
        self.batches * self.slices()
    }

    /// The rows of all slices.
    pub fn lines(self) -> f64 {
        self.rows() * self.slices()
    }

    /// The vectors of a line, each of which holds four pixels.
    pub fn across(self) -> f64 {
        ceil(self.margin % 4.0 + self.width, 4.0)
    }

    /// All its vectors in the d32 layout.
    pub fn vectors(self) -> f64 {
        self.lines() * self.across()
    }

    /// The loops of a kernel that goes once through a d32 tensor. Kernels differ in what they share
    /// out among `threads`.
    pub fn d32_terms(self, threads: f64) -> [Term; 9] {
        [
            ("vectors", self.vectors()),
            ("vector_pairs", self.lines() * ceil(self.across(), 2.0)),
            ("lines", self.lines()),
            ("rows", self.rows()),
            ("planes", self.planes()),
            ("batches", self.batches),
            ("threads_by_plane", self.planes().min(threads)),
            ("threads_by_row", self.rows().min(threads)),
            ("threads_by_line", self.lines().min(threads)),
        ]
    }
}
