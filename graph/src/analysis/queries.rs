//! What the cost model asks of an analysis.

use super::Analysis;
use super::infer::StaticOperands;
use crate::build::Build;
use crate::node::{Input, Node, NodeId, OpNode, Shape};
use crate::nodes::{Fact, Layout, NodeContext};
use crate::op::Role;

impl Analysis {
    pub(crate) fn build(&self) -> Build {
        self.build
    }

    /// The id that a node has in the graph as it was written: for a fused chain, that of its first.
    pub(crate) fn written_id(&self, id: NodeId) -> NodeId {
        self.heads.get(&id).copied().unwrap_or(id)
    }

    /// The tensors that `OUTPUT` lists.
    pub(crate) fn outputs(&self) -> &[Input] {
        let mut nodes = self.prepared.iter().rev().filter_map(Node::as_op);
        nodes.find(|node| node.op.role() == Role::Output).map_or(&[], |node| &node.inputs)
    }

    pub(crate) fn layout(&self, tensor: Input) -> Layout {
        self.fact(tensor).map_or(Layout::Flat, |fact| fact.layout)
    }

    /// A tensor's shape or, where that depends on data, its declared sizes.
    pub(crate) fn shape_or_room(&self, tensor: Input) -> Shape {
        self.fact(tensor).map_or([1; 4], |fact| fact.shape.unwrap_or(fact.declared.max_sizes))
    }

    /// The bytes of that shape.
    pub(crate) fn bytes(&self, tensor: Input) -> usize {
        self.fact(tensor).map_or(0, |fact| fact.shape.map_or(fact.declared.bytes(), |_| fact.len))
    }

    /// Shows a node of the prepared graph as its family sees it.
    pub(crate) fn with_context<T>(
        &self,
        node: &OpNode,
        look: impl FnOnce(&mut NodeContext) -> T,
    ) -> T {
        let mut outputs: Vec<_> = node.outputs.iter().copied().map(Fact::declared).collect();
        let operands = StaticOperands { analysis: self, inputs: &node.inputs };
        look(&mut NodeContext::new(self.build, node, &operands, &mut outputs))
    }
}
