//! One node of a graph, and its descriptors.

use std::fmt;

use bytes::Bytes;

use crate::header;
use crate::op::Op;
use crate::sys::{hexagon_nn_input, hexagon_nn_output};

/// Batches, height, width and depth. Every tensor of the runtime has all four.
pub type Shape = [usize; 4];

/// The number of elements of a shape, or `usize::MAX` if that overflows.
#[inline]
pub fn elements(shape: Shape) -> usize {
    shape.into_iter().fold(1, usize::saturating_mul)
}

/// Names a node: from 1 to 2^31 - 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl NodeId {
    /// One output of this node, for a later node to read.
    pub const fn output(self, output_idx: u32) -> Input {
        Input { src_id: self, output_idx }
    }

    /// The first `N` outputs: `let [codes, min, max] = node.outputs();`.
    pub fn outputs<const N: usize>(self) -> [Input; N] {
        std::array::from_fn(|index| self.output(index as u32))
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a tensor: one output of an earlier node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Input {
    /// The node.
    pub src_id: NodeId,
    /// Which of its outputs.
    pub output_idx: u32,
}

impl From<Input> for hexagon_nn_input {
    fn from(input: Input) -> Self {
        Self { src_id: input.src_id.0, output_idx: input.output_idx }
    }
}

impl From<hexagon_nn_input> for Input {
    fn from(input: hexagon_nn_input) -> Self {
        NodeId(input.src_id).output(input.output_idx)
    }
}

/// The room that a node reserves for one output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    /// The largest shape. Some nodes plan from it, so declare the exact one.
    pub max_sizes: Shape,
    /// Bytes per element.
    pub element_size: usize,
}

impl Output {
    /// One float: the minimum or the maximum of a range.
    pub const SCALAR: Self = Self::new([1; 4], 4);

    /// Room for a tensor.
    pub const fn new(max_sizes: Shape, element_size: usize) -> Self {
        Self { max_sizes, element_size }
    }

    /// The three outputs of most quantized nodes: codes, minimum and maximum.
    pub const fn with_range(max_sizes: Shape, element_size: usize) -> [Self; 3] {
        [Self::new(max_sizes, element_size), Self::SCALAR, Self::SCALAR]
    }

    /// The declared number of bytes, or `usize::MAX` if that overflows.
    pub fn bytes(&self) -> usize {
        elements(self.max_sizes).saturating_mul(self.element_size)
    }

    /// The bytes that the runtime reserves: it rounds up to whole vectors.
    pub fn capacity(&self) -> usize {
        self.bytes().checked_next_multiple_of(128).unwrap_or(usize::MAX)
    }
}

impl From<Output> for hexagon_nn_output {
    /// Sizes beyond 32 bits saturate; a graph that passes `check` has none.
    fn from(output: Output) -> Self {
        let narrow = |size| u32::try_from(size).unwrap_or(u32::MAX);
        let mut max_sizes = [0; 8];
        max_sizes[..4].copy_from_slice(&output.max_sizes.map(narrow));
        Self { rank: 4, max_sizes, elementsize: narrow(output.element_size), ..Self::default() }
    }
}

/// How a node treats the edges of its input. `padding as u32` is the value that C takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u32)]
#[non_exhaustive]
pub enum Padding {
    /// For nodes that have no window.
    #[default]
    Na = header::NN_PAD_NA,
    /// One window per stride; an odd surplus goes at the end.
    Same = header::NN_PAD_SAME,
    /// Only windows that fit.
    Valid = header::NN_PAD_VALID,
    /// Mirrored, without the edge itself.
    MirrorReflect = header::NN_PAD_MIRROR_REFLECT,
    /// Mirrored, with the edge.
    MirrorSymmetric = header::NN_PAD_MIRROR_SYMMETRIC,
    /// One window per stride; an odd surplus goes at the start.
    SameCaffe = header::NN_PAD_SAME_CAFFE,
}

impl Padding {
    /// The padding that has this value in C.
    pub fn from_raw(value: u32) -> Option<Self> {
        use Padding::*;
        [Na, Same, Valid, MirrorReflect, MirrorSymmetric, SameCaffe].get(value as usize).copied()
    }
}

impl fmt::Display for Padding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Na => "NA",
            Self::Same => "SAME",
            Self::Valid => "VALID",
            Self::MirrorReflect => "MIRROR_REFLECT",
            Self::MirrorSymmetric => "MIRROR_SYMMETRIC",
            Self::SameCaffe => "SAME_CAFFE",
        })
    }
}

/// A tensor that is fixed when the graph is built. The node that reads it decides its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    /// Its shape.
    pub shape: Shape,
    /// Its little-endian elements. Empty for a window or a stride, which is only a shape.
    pub data: Bytes,
}

/// A node that computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpNode {
    /// What it computes.
    pub op: Op,
    /// How it treats edges.
    pub padding: Padding,
    /// What it reads.
    pub inputs: Vec<Input>,
    /// Room for what it writes.
    pub outputs: Vec<Output>,
}

#[doc(hidden)]
impl OpNode {
    /// Whether it is an end of the graph that converts between floats and codes on request.
    pub fn converts(&self) -> bool {
        matches!(self.op, Op::QuantizeINPUT_f_to_8 | Op::DequantizeOUTPUT_8tof)
    }

    /// How many tensors an execution passes for this end of the graph. One that converts takes a
    /// flag with each set of codes, minimum and maximum.
    pub fn exchanged(&self) -> usize {
        let count = self.inputs.len() + self.outputs.len();
        if self.converts() { count / 3 * 4 } else { count }
    }
}

/// What a node is. Users ask [`Node::as_op`] and [`Node::as_constant`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum NodeKind {
    /// A constant, with one output.
    Const(Constant),
    /// An op.
    Op(OpNode),
}

/// One entry of a [`Graph`](crate::Graph).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The name by which later nodes read it.
    pub id: NodeId,
    /// The index of the model operation that it came from, if any.
    pub origin: Option<u32>,
    /// What it is.
    #[doc(hidden)]
    pub kind: NodeKind,
}

impl Node {
    /// The op and its descriptors, unless this is a constant.
    pub fn as_op(&self) -> Option<&OpNode> {
        match &self.kind {
            NodeKind::Op(node) => Some(node),
            NodeKind::Const(_) => None,
        }
    }

    /// The constant, unless this is an op.
    pub fn as_constant(&self) -> Option<&Constant> {
        match &self.kind {
            NodeKind::Const(constant) => Some(constant),
            NodeKind::Op(_) => None,
        }
    }

    /// Its part of [`Graph::working_bytes`](crate::Graph::working_bytes).
    #[doc(hidden)]
    pub fn working_bytes(&self) -> usize {
        let links = self.as_op().map_or(0, |node| node.inputs.len() + 8 * node.outputs.len());
        1536 + 64 * links
    }

    /// The runtime's name for this kind of node.
    pub fn op_name(&self) -> &'static str {
        self.as_op().map_or("Const", |node| node.op.name())
    }
}
