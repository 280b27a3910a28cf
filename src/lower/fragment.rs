//! The nodes of one primitive.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use hexbridge_graph::{Graph, Input, NodeId, Shape};

use crate::model::OperandId;

/// The node whose outputs are a fragment's inputs.
pub(super) const INPUT: NodeId = NodeId(1);

/// A primitive as a graph of its own, which has passed `check`.
#[derive(Debug)]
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

/// Where a primitive's result is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Definition {
    /// In any shape that has its elements in order.
    Tensor(Input, Shape),
    /// It has the bytes of another operand.
    Alias(OperandId),
}

/// The constants and result shapes of the primitives lowered so far. Knowing them makes later
/// primitives cheaper, and never declines one.
#[derive(Default)]
pub(crate) struct Context {
    constants: HashSet<Bytes>,
    /// The shape in which the DSP has each result.
    pub(super) shapes: HashMap<OperandId, Shape>,
}

impl Context {
    /// Equal bytes come back at one address.
    pub(super) fn share(&mut self, data: Bytes) -> Bytes {
        if let Some(shared) = self.constants.get(&data) {
            return shared.clone();
        }
        self.constants.insert(data.clone());
        data
    }

    pub(super) fn record_shapes(&mut self, fragment: &Fragment) {
        for &(id, definition) in &fragment.outputs {
            let shape = match definition {
                Definition::Tensor(_, shape) => Some(shape),
                Definition::Alias(source) => self.shapes.get(&source).copied(),
            };
            self.shapes.extend(shape.map(|shape| (id, shape)));
        }
    }
}
