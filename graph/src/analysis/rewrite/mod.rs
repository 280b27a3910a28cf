//! The rewrites of prepare that a caller can see.
//!
//! One pass in order. A rewrite looks back from the last node of its pattern and replaces that
//! node, under the same id; the other nodes of the pattern are then unused, and are dropped.

mod add;
mod chain;
mod factor;
mod relu;
mod shuffle;

use std::collections::HashMap;

use bytes::Bytes;

use crate::build::Build;
use crate::graph::Graph;
use crate::node::{Constant, Input, Node, NodeId, NodeKind, OpNode, Shape};
use crate::nodes::parameters::{Bounds, OutputRange};
use crate::nodes::{Family, NodeResult, Stop};
use crate::range::Range;
use crate::violation::Violation;

/// What a pattern becomes.
struct Fused {
    /// The first node of the pattern.
    head: NodeId,
    node: OpNode,
}

/// Looks at one node, and says what replaces it, if anything.
type Rewrite = fn(&mut Rewriter, &OpNode) -> NodeResult<Option<Fused>>;

const REWRITES: &[Rewrite] = &[
    chain::simplify_depthwise,
    chain::fuse,
    chain::absorb_activation,
    factor::fold,
    add::fuse_narrowing,
    add::fuse_activation,
    add::refuse_dropped_requantize,
    add::bound_relu,
    relu::check,
    shuffle::along_depth,
];

fn narrows(node: &OpNode) -> bool {
    matches!(node.op.family(), Some(Family::Narrow(_)))
}

/// The graph so far, with its rewrites applied.
struct Rewriter {
    build: Build,
    graph: Graph,
    /// How many nodes read each node.
    readers: HashMap<NodeId, usize>,
    /// Like the runtime, this numbers the nodes that it adds from the top down.
    next_id: u32,
    /// The nodes that have been replaced, as they were written.
    replaced: HashMap<NodeId, OpNode>,
    /// The node that is being looked at.
    current: NodeId,
    /// The first node of each fused pattern, by the id of its last.
    heads: HashMap<NodeId, NodeId>,
    /// The fused chains that can still absorb an activation, and the input of their minimum.
    open_ranges: HashMap<NodeId, usize>,
}

impl Rewriter {
    fn producer(&self, tensor: Input) -> Option<&OpNode> {
        self.graph.get(tensor.src_id)?.as_op()
    }

    /// The producer as the caller wrote it.
    fn written(&self, tensor: Input) -> Option<&OpNode> {
        self.replaced.get(&tensor.src_id).or_else(|| self.producer(tensor))
    }

    /// The node whose outputs 0, 1 and 2 these are, if only one node reads it.
    fn sole_producer(&self, tensors: [Input; 3]) -> Option<&OpNode> {
        let id = tensors[0].src_id;
        self.producer(tensors[0]).filter(|_| tensors == id.outputs() && self.readers[&id] == 1)
    }

    /// The source of a node's data, if it has no other reader and the node reads no other op.
    fn only_source(&self, node: &OpNode) -> Option<&OpNode> {
        let data = node.inputs[0];
        let is_near =
            |input: &Input| input.src_id == data.src_id || self.constant(*input).is_some();
        let alone = data.output_idx == 0 && self.readers[&data.src_id] == 1;
        self.producer(data).filter(|_| alone && node.inputs.iter().all(is_near))
    }

    fn constant(&self, tensor: Input) -> Option<&Constant> {
        self.graph.get(tensor.src_id)?.as_constant()
    }

    fn float(&self, tensor: Input) -> Option<f32> {
        self.constant(tensor)?.data.first_chunk().copied().map(f32::from_le_bytes)
    }

    /// The range of which the first two tensors are the ends, if they are constants.
    fn range(&self, ends: &[Input]) -> Option<Range> {
        Some(Range::new(self.float(ends[0])?, self.float(ends[1])?))
    }

    /// The shape of a constant, or the sizes that an op declared.
    fn declared(&self, tensor: Input) -> Shape {
        match &self.graph.get(tensor.src_id).expect("the wiring was checked").kind {
            NodeKind::Const(constant) => constant.shape,
            NodeKind::Op(node) => node.outputs[tensor.output_idx as usize].max_sizes,
        }
    }

    fn add_constant(&mut self, constant: Constant) -> Input {
        let id = NodeId(self.next_id);
        self.next_id -= 1;
        self.graph.push(Node { id, origin: None, kind: NodeKind::Const(constant) });
        id.output(0)
    }

    fn add_scalar(&mut self, value: f32) -> Input {
        self.add_constant(Constant {
            shape: [1; 4],
            data: Bytes::copy_from_slice(&value.to_le_bytes()),
        })
    }

    /// The range that a fused node is asked for if it ends in this conversion to 8 bits.
    fn narrowing_range(&mut self, node: &OpNode, range: OutputRange) -> [Input; 2] {
        match range {
            OutputRange::Given => [node.inputs[3], node.inputs[4]],
            OutputRange::FromData => {
                [f32::NEG_INFINITY, f32::INFINITY].map(|end| self.add_scalar(end))
            }
        }
    }

    /// The range that a fused node is asked for if it ends in this clamp. A Relu keeps `max`.
    fn clamp_range(&mut self, node: &OpNode, bounds: Bounds, max: Input) -> [Input; 2] {
        match bounds {
            Bounds::Relu => [self.add_scalar(0.0), max],
            Bounds::ReluX => [self.add_scalar(0.0), node.inputs[3]],
            Bounds::Given => [node.inputs[3], node.inputs[4]],
        }
    }
}

/// The rewritten graph, and the first node of each fused chain by the id of its last.
pub(super) fn apply(
    graph: &Graph,
    build: Build,
) -> Result<(Graph, HashMap<NodeId, NodeId>), Violation> {
    let mut rewriter = Rewriter {
        build,
        graph: Graph::new(),
        readers: readers(graph),
        next_id: u32::MAX,
        replaced: HashMap::new(),
        current: NodeId(0),
        heads: HashMap::new(),
        open_ranges: HashMap::new(),
    };
    for node in graph {
        let mut node = node.clone();
        rewriter.current = node.id;
        for rewrite in REWRITES {
            let Some(op) = node.as_op() else { break };
            match rewrite(&mut rewriter, op) {
                Ok(Some(Fused { head, node: fused })) => {
                    let first = rewriter.heads.get(&head).copied().unwrap_or(head);
                    rewriter.heads.insert(node.id, first);
                    rewriter.replaced.entry(node.id).or_insert_with(|| op.clone());
                    node.kind = NodeKind::Op(fused);
                }
                Ok(None) | Err(Stop::Unknown | Stop::OutOfMemory(_)) => {}
                Err(Stop::Broken(violation)) => return Err(violation.at(&node)),
            }
        }
        rewriter.graph.push(node);
    }
    Ok((rewriter.graph, rewriter.heads))
}

fn readers(graph: &Graph) -> HashMap<NodeId, usize> {
    let mut counts = HashMap::new();
    let mut last_reader = HashMap::new();
    for node in graph {
        for input in node.as_op().map_or(&[][..], |node| &node.inputs) {
            if last_reader.insert(input.src_id, node.id) != Some(node.id) {
                *counts.entry(input.src_id).or_default() += 1;
            }
        }
    }
    counts
}
