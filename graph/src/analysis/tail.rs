//! Checks the nodes that were appended last, apart from the rest.

use std::collections::{HashMap, HashSet};

use super::structure;
use crate::{Graph, Input, Node, NodeId, NodeKind, Op, OpNode, Padding, Violation};

/// Checks the nodes from position `start` on, in time that does not depend on those before.
///
/// Earlier constants count with their values. Results of earlier ops count as inputs of a graph:
/// they have the declared shape, unknown values, and no history, so no [`Conflict`](crate::Conflict)
/// with them is found. `INPUT` and `OUTPUT` nodes are not needed.
///
/// # Errors
/// The first violation.
pub fn check_tail(graph: &Graph, start: usize) -> Result<(), Violation> {
    let tail = graph.nodes().get(start..).unwrap_or_default();
    for (offset, node) in tail.iter().enumerate() {
        structure::check_node(node)?;
        structure::check_wiring(graph, start + offset, node).map_err(|found| found.at(node))?;
    }
    let mut part = Part::new(graph, start);
    let nodes: Vec<Node> = tail.iter().filter_map(|node| part.adopt(node)).collect();
    let read: HashSet<NodeId> = nodes
        .iter()
        .filter_map(Node::as_op)
        .flat_map(|node| &node.inputs)
        .map(|input| input.src_id)
        .collect();
    let unread = |node: &&Node| {
        node.as_op().is_some_and(|op| !op.outputs.is_empty()) && !read.contains(&node.id)
    };
    let results: Vec<Input> = nodes.iter().filter(unread).map(|node| node.id.output(0)).collect();
    if results.is_empty() {
        return Ok(());
    }
    let mut whole = part.into_sources();
    nodes.into_iter().for_each(|node| whole.push(node));
    whole.output(&results);
    super::check(&whole)
}

/// Gathers what the tail reads from before it.
struct Part<'a> {
    graph: &'a Graph,
    start: usize,
    constants: Graph,
    /// The `INPUT` node that stands for all earlier ops takes the id of the first that is read.
    stand_in: Option<NodeId>,
    inputs: HashMap<Input, u32>,
    declared: Vec<crate::Output>,
}

impl<'a> Part<'a> {
    fn new(graph: &'a Graph, start: usize) -> Self {
        let (constants, inputs, declared) = Default::default();
        Self { graph, start, constants, stand_in: None, inputs, declared }
    }

    /// A copy of a node of the tail that reads the stand-ins.
    fn adopt(&mut self, node: &Node) -> Option<Node> {
        let mut node = node.clone();
        if let NodeKind::Op(op) = &mut node.kind {
            if matches!(op.op, Op::INPUT | Op::OUTPUT) {
                return None;
            }
            op.inputs.iter_mut().for_each(|input| *input = self.stand_in_for(*input));
        }
        Some(node)
    }

    fn stand_in_for(&mut self, input: Input) -> Input {
        let position = self.graph.position(input.src_id).expect("the wiring was checked");
        let source = &self.graph.nodes()[position];
        match source.as_op() {
            Some(op) if position < self.start || op.op == Op::INPUT => {
                let index = *self.inputs.entry(input).or_insert_with(|| {
                    self.declared.push(op.outputs[input.output_idx as usize]);
                    self.declared.len() as u32 - 1
                });
                return self.stand_in.get_or_insert(source.id).output(index);
            }
            None if position < self.start && self.constants.get(source.id).is_none() => {
                self.constants.push(source.clone());
            }
            _ => {}
        }
        input
    }

    fn into_sources(mut self) -> Graph {
        if let Some(id) = self.stand_in {
            let node = OpNode {
                op: Op::INPUT,
                padding: Padding::Na,
                inputs: vec![],
                outputs: self.declared,
            };
            self.constants.push(Node { id, origin: None, kind: NodeKind::Op(node) });
        }
        self.constants
    }
}
