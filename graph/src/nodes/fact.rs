//! What is known about one tensor.

use crate::node::{Constant, Output, Shape};

/// The spare columns on the left of a tensor that has just been put into the d32 layout.
pub const FULL_MARGIN: usize = 4;

/// How the runtime stores a tensor between two nodes. The simulator stores all of them flat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Densely.
    Flat,
    /// In padded slices of 32 channels, with this many spare columns on the left. A tensor that is
    /// one row high may also lack spare rows, and then `margin` is the lesser of the two.
    D32 { margin: usize },
    /// The same, for a tensor of any height that may have no spare rows.
    D32WithoutRows { margin: usize },
}

impl Layout {
    /// What most d32 nodes give.
    pub const D32_FULL_MARGIN: Self = Self::D32 { margin: FULL_MARGIN };

    /// The d32 layout of a node that leaves only one spare row if its result is one row high.
    pub fn d32_with_one_spare_row(height: usize) -> Self {
        Self::D32 { margin: if height == 1 { 1 } else { FULL_MARGIN } }
    }

    /// The spare columns that a d32 node finds.
    pub fn margin(self) -> usize {
        match self {
            Self::Flat => FULL_MARGIN,
            Self::D32 { margin } | Self::D32WithoutRows { margin } => margin,
        }
    }

    pub fn lacks_rows(self) -> bool {
        matches!(self, Self::D32WithoutRows { .. })
    }

    /// The layout in which a d32 node finds the tensor.
    pub fn to_d32(self) -> Self {
        self.least(Self::D32_FULL_MARGIN)
    }

    /// The d32 layout with no more room than either has.
    pub fn least(self, other: Self) -> Self {
        let margin = self.margin().min(other.margin());
        if self.lacks_rows() || other.lacks_rows() {
            Self::D32WithoutRows { margin }
        } else {
            Self::D32 { margin }
        }
    }
}

/// What is known about one tensor, before or during an execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub declared: Output,
    pub is_constant: bool,
    pub shape: Option<Shape>,
    /// The bytes that it holds, once the shape is known.
    pub len: usize,
    pub layout: Layout,
    /// The value of one end of a range, if it does not depend on the data.
    pub scalar: Option<[u8; 4]>,
}

impl Fact {
    /// An output of which only the declaration is known.
    pub fn declared(declared: Output) -> Self {
        Self {
            declared,
            is_constant: false,
            shape: None,
            len: 0,
            layout: Layout::Flat,
            scalar: None,
        }
    }

    /// An input of the graph.
    pub fn input(declared: Output, shape: Shape, len: usize) -> Self {
        Self { shape: Some(shape), len, ..Self::declared(declared) }
    }

    pub fn constant(constant: &Constant) -> Self {
        let declared = Output::new(constant.shape, 1);
        Self { is_constant: true, ..Self::input(declared, constant.shape, constant.data.len()) }
    }
}
