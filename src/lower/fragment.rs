//! The nodes of one primitive.

use std::collections::hash_map::Entry;

use bytes::Bytes;
use foldhash::HashMap;
use hexbridge_graph::{Graph, Input, Node, NodeId, NodeKind, Output, Shape};

use super::selection::Supply;
use super::{Edge, Weights};
use crate::model::{Body, Constants, ModelError, OperandId, Operands, Primitive, address};

/// The node whose outputs are a fragment's inputs.
pub(super) const INPUT: NodeId = NodeId(1);

/// A primitive as a graph of its own, which has passed `check`.
#[derive(Clone, Debug)]
pub(crate) struct Fragment {
    /// Without `INPUT` and `OUTPUT` nodes.
    pub(super) graph: Graph,
    /// What each output of [`INPUT`] stands for, and the shape that it must have.
    pub(super) inputs: Vec<(OperandId, Shape)>,
    pub(super) outputs: Vec<(OperandId, Definition)>,
    /// The zero code with which each quantized constant is read. The runtime keeps sums of weights
    /// with their node, so constants of equal bytes and different zeros must stay apart.
    pub(super) zeros: HashMap<NodeId, u8>,
    /// How far the results can be from exact ones, in steps of the output.
    pub max_error: u32,
    /// Why these nodes are slower than the CPU, if they are.
    pub slow: Option<&'static str>,
}

impl Fragment {
    /// A bound on what joining it to others allocates.
    pub fn working_bytes(&self) -> usize {
        self.graph.working_bytes()
    }

    /// The results that its nodes give, with their shapes.
    pub(super) fn tensors(&self) -> impl Iterator<Item = (OperandId, Input, Shape)> {
        self.outputs.iter().filter_map(|&(id, definition)| match definition {
            Definition::Tensor(data, shape) => Some((id, data, shape)),
            Definition::Alias(_) => None,
        })
    }

    /// With an `INPUT` and an `OUTPUT` node. `None` if it has nothing to compute.
    pub(super) fn standalone(&self, operands: &Operands) -> Option<Graph> {
        let results = Vec::from_iter(self.tensors().map(|(_, data, _)| data));
        results.first()?;
        let mut whole = Graph::new();
        if self.inputs.is_empty() {
            whole.reserve_ids(INPUT);
        } else {
            let declare =
                |&(id, shape): &_| Output::new(shape, Edge::element_size(&operands[id].ty.element));
            whole.input(&self.inputs.iter().map(declare).collect::<Vec<_>>());
        }
        self.graph.iter().for_each(|node| whole.push(node.clone()));
        whole.output(&results);
        Some(whole)
    }

    /// Gives each constant the address of an equal one that came earlier.
    pub(super) fn share_constants(&mut self, constants: &mut Constants) -> Result<(), ModelError> {
        let share = |mut node: Node| {
            if let NodeKind::Const(constant) = &mut node.kind {
                constant.data = constants.share(std::mem::take(&mut constant.data))?;
            }
            Ok(node)
        };
        self.graph = std::mem::take(&mut self.graph)
            .into_iter()
            .map(share)
            .collect::<Result<_, ModelError>>()?;
        Ok(())
    }
}

/// Where a primitive's result is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Definition {
    /// In any shape that has its elements in order.
    Tensor(Input, Shape),
    /// It has the bytes of another operand.
    Alias(OperandId),
}

/// The constants and the results of the primitives lowered so far. Knowing them makes later
/// primitives cheaper, and never declines one.
#[derive(Default)]
pub(crate) struct Context {
    pub constants: Constants,
    /// By address: the model's constants, each with the number of its readers that are still to come.
    weights: HashMap<(usize, usize), (Weights, usize)>,
    /// What made a recipe give up that is no reason to decline.
    pub(super) failure: Option<ModelError>,
    pub(super) supply: Supply,
    /// What the runs of the current recipe have in common.
    pub(super) between_offers: Weights,
}

impl Context {
    /// For the primitives of `body`, each of which is to [`pass`](Self::pass) in its turn.
    pub fn new(body: &Body) -> Self {
        let mut context = Self { supply: Supply::new(body), ..Self::default() };
        let inputs = body.primitives.iter().flat_map(|primitive| primitive.operation.inputs());
        for data in inputs.filter_map(|id| body.operands[id].data.as_ref()) {
            let unread = || (Weights::new(data.clone()), 0);
            context.weights.entry(address(data)).or_insert_with(unread).1 += 1;
        }
        context
    }

    /// Forgets what was made of the constants that nothing reads after `primitive`.
    pub fn pass(&mut self, operands: &Operands, primitive: &Primitive) {
        self.between_offers = Weights::default();
        for data in primitive.operation.inputs().iter().filter_map(|&id| operands[id].data.as_ref())
        {
            if let Entry::Occupied(mut entry) = self.weights.entry(address(data)) {
                entry.get_mut().1 -= 1;
                if entry.get().1 == 0 {
                    entry.remove();
                }
            }
        }
    }

    /// A constant, with what earlier primitives have made of it.
    pub(super) fn weights(&self, data: &Bytes) -> Weights {
        let known = self.weights.get(&address(data));
        known.map_or_else(|| Weights::new(data.clone()), |(weights, _)| weights.clone())
    }
}
