//! A node list, and the means to write one.

use bytes::Bytes;
use foldhash::HashMap;

use crate::node::{Constant, Input, Node, NodeId, NodeKind, OpNode, Output, Padding, Shape};
use crate::op::Op;
use crate::range::Range;

/// The nodes of a graph in the order in which they are appended and run.
///
/// Building never fails: `check` says whether the result is sound.
///
/// ```
/// use hexbridge_graph::{Graph, Op, Output, Padding, Range};
///
/// let shape = [1, 1, 1, 10];
/// let mut graph = Graph::new();
/// let [x] = graph.input(&[Output::new(shape, 1)]).outputs();
/// let [min, max] = graph.range(Range::new(0.0, 25.5));
/// let outputs = Output::with_range(shape, 1);
/// let y = graph.node(Op::QuantizedSoftmax_8, Padding::Na, &[x, min, max], &outputs);
/// graph.output(&[y.output(0)]);
/// assert_eq!(graph.len(), 5);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Where the first node with each id stands.
    positions: HashMap<NodeId, usize>,
    highest_id: u32,
    origin: Option<u32>,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// The nodes, in order.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Iterates over the nodes, in order.
    pub fn iter(&self) -> std::slice::Iter<'_, Node> {
        self.nodes.iter()
    }

    /// The number of nodes, constants included.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Where the node with this id stands in the list.
    pub fn position(&self, id: NodeId) -> Option<usize> {
        self.positions.get(&id).copied()
    }

    /// The node with this id.
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.position(id).map(|position| &self.nodes[position])
    }

    /// The bytes of all constants.
    pub fn const_bytes(&self) -> usize {
        self.iter().filter_map(Node::as_constant).map(|constant| constant.data.len()).sum()
    }

    /// A bound on what analyzing or copying it allocates. Neither copies the data of a constant.
    #[doc(hidden)]
    pub fn working_bytes(&self) -> usize {
        self.iter().map(Node::working_bytes).fold(0, usize::saturating_add)
    }

    /// The nodes `roots` and all that they depend on, in order. Ids that the graph lacks are
    /// ignored.
    #[doc(hidden)]
    pub fn live_nodes(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
    ) -> impl Iterator<Item = &Node> {
        let mut live = vec![false; self.len()];
        roots.into_iter().filter_map(|id| self.position(id)).for_each(|root| live[root] = true);
        for (position, node) in self.iter().enumerate().rev() {
            if let Some(node) = node.as_op().filter(|_| live[position]) {
                let sources = node.inputs.iter().filter_map(|input| self.position(input.src_id));
                sources.for_each(|source| live[source] = true);
            }
        }
        self.iter().zip(live).filter_map(|(node, live)| live.then_some(node))
    }

    /// Sets the [`Node::origin`] of the nodes that are built from now on.
    pub fn set_origin(&mut self, origin: Option<u32>) {
        self.origin = origin;
    }

    /// Makes the nodes that are built from now on take ids above `id`.
    #[doc(hidden)]
    pub fn reserve_ids(&mut self, id: NodeId) {
        self.highest_id = self.highest_id.max(id.0);
    }

    /// Appends a node that brings its own id.
    pub fn push(&mut self, node: Node) {
        self.reserve_ids(node.id);
        self.positions.entry(node.id).or_insert(self.nodes.len());
        self.nodes.push(node);
    }

    /// Removes all but the first `len` nodes. Their ids are not used again.
    pub fn truncate(&mut self, len: usize) {
        for node in self.nodes.drain(len.min(self.nodes.len())..) {
            if self.positions.get(&node.id).is_some_and(|&position| position >= len) {
                self.positions.remove(&node.id);
            }
        }
    }

    /// Appends a node under the next free id.
    #[doc(hidden)]
    pub fn append(&mut self, kind: NodeKind) -> NodeId {
        let id = NodeId(self.highest_id.saturating_add(1));
        self.push(Node { id, origin: self.origin, kind });
        id
    }

    /// Appends an op.
    pub fn node(
        &mut self,
        op: Op,
        padding: Padding,
        inputs: &[Input],
        outputs: &[Output],
    ) -> NodeId {
        let (inputs, outputs) = (inputs.to_vec(), outputs.to_vec());
        self.append(NodeKind::Op(OpNode { op, padding, inputs, outputs }))
    }

    /// Appends the `INPUT` node, with one output per input of the graph.
    pub fn input(&mut self, tensors: &[Output]) -> NodeId {
        self.node(Op::INPUT, Padding::Na, &[], tensors)
    }

    /// Appends the `OUTPUT` node, which lists the outputs of the graph.
    pub fn output(&mut self, tensors: &[Input]) -> NodeId {
        self.node(Op::OUTPUT, Padding::Na, tensors, &[])
    }

    /// Appends a constant of raw bytes.
    pub fn constant(&mut self, shape: Shape, data: impl Into<Bytes>) -> Input {
        self.append(NodeKind::Const(Constant { shape, data: data.into() })).output(0)
    }

    /// Appends a constant of floats.
    pub fn floats(&mut self, shape: Shape, values: &[f32]) -> Input {
        self.constant(shape, Bytes::copy_from_slice(bytemuck::cast_slice(values)))
    }

    /// Appends a constant of 32-bit integers.
    pub fn ints(&mut self, shape: Shape, values: &[i32]) -> Input {
        self.constant(shape, Bytes::copy_from_slice(bytemuck::cast_slice(values)))
    }

    /// Appends one float.
    pub fn scalar(&mut self, value: f32) -> Input {
        self.floats([1; 4], &[value])
    }

    /// Appends 32-bit integers along the depth: an axis, sizes, a permutation.
    pub fn list(&mut self, values: &[i32]) -> Input {
        self.ints([1, 1, 1, values.len()], values)
    }

    /// Appends the minimum and the maximum of a range.
    pub fn range(&mut self, range: Range) -> [Input; 2] {
        [self.scalar(range.min), self.scalar(range.max)]
    }

    /// Appends a window or a stride: a constant that is only a shape.
    pub fn window(&mut self, height: usize, width: usize) -> Input {
        self.constant([1, height, width, 1], Bytes::new())
    }
}

impl FromIterator<Node> for Graph {
    fn from_iter<I: IntoIterator<Item = Node>>(nodes: I) -> Self {
        let mut graph = Self::new();
        nodes.into_iter().for_each(|node| graph.push(node));
        graph
    }
}

impl IntoIterator for Graph {
    type Item = Node;
    type IntoIter = std::vec::IntoIter<Node>;

    fn into_iter(self) -> Self::IntoIter {
        self.nodes.into_iter()
    }
}

impl<'a> IntoIterator for &'a Graph {
    type Item = &'a Node;
    type IntoIter = std::slice::Iter<'a, Node>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
