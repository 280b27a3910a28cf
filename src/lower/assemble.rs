//! Joins the fragments of a partition into one graph.

use foldhash::{HashMap, HashMapExt};
use hexbridge_graph::{
    Constant, Graph, Input, Node, NodeId, NodeKind, Op, OpNode, Output, Padding, Shape,
};

use super::builder::{four_axes, reshape};
use super::fragment::{Definition, Fragment, INPUT};
use super::{Edge, Target, legalize};
use crate::model::{OperandId, Operands};

/// The graph that computes `outputs` with `fragments`, and the operands that it takes, in order.
pub(crate) fn assemble<'a>(
    operands: &Operands,
    target: &Target,
    fragments: impl Iterator<Item = &'a Fragment>,
    outputs: &[OperandId],
) -> (Graph, Vec<OperandId>) {
    let mut assembly = Assembly {
        operands,
        graph: Graph::new(),
        inputs: Vec::new(),
        aliases: HashMap::new(),
        tensors: HashMap::new(),
        constants: HashMap::new(),
        splits: HashMap::new(),
    };
    assembly.graph.reserve_ids(INPUT);
    fragments.for_each(|fragment| assembly.append(fragment));
    assembly.graph.set_origin(None);
    let outputs: Vec<_> = outputs.iter().map(|&id| assembly.tensor(id, None)).collect();
    assembly.graph.output(&outputs);

    let (inputs, declared): (Vec<_>, Vec<_>) = assembly.inputs.into_iter().unzip();
    let input =
        OpNode { op: Op::INPUT, padding: Padding::Na, inputs: Vec::new(), outputs: declared };
    let input =
        (!inputs.is_empty()).then_some(Node { id: INPUT, origin: None, kind: NodeKind::Op(input) });
    (legalize::legalize(input.into_iter().chain(assembly.graph).collect(), target), inputs)
}

struct Assembly<'a> {
    operands: &'a Operands,
    graph: Graph,
    inputs: Vec<(OperandId, Output)>,
    /// The operand whose bytes an alias has. That one is no alias itself.
    aliases: HashMap<OperandId, OperandId>,
    /// Each shape in which the graph has an operand.
    tensors: HashMap<OperandId, Vec<(Shape, Input)>>,
    /// By address, length, shape and zero code: lowering gives equal bytes one address.
    constants: HashMap<(usize, usize, Shape, Option<u8>), NodeId>,
    /// By inputs and number of outputs.
    splits: HashMap<(Vec<Input>, usize), NodeId>,
}

impl Assembly<'_> {
    fn append(&mut self, fragment: &Fragment) {
        let mut ids = HashMap::new();
        for node in live_nodes(fragment) {
            self.graph.set_origin(node.origin);
            let id = match &node.kind {
                NodeKind::Const(constant) => {
                    self.constant(constant, fragment.zeros.get(&node.id).copied())
                }
                NodeKind::Op(op) => {
                    let inputs = op.inputs.iter().map(|&input| self.resolve(fragment, &ids, input));
                    let op =
                        OpNode { inputs: inputs.collect(), outputs: op.outputs.clone(), ..*op };
                    self.operation(op)
                }
            };
            ids.insert(node.id, id);
        }
        for &(operand, definition) in &fragment.outputs {
            match definition {
                Definition::Alias(source) => drop(self.aliases.insert(operand, self.root(source))),
                Definition::Tensor(data, shape) => {
                    let data = self.resolve(fragment, &ids, data);
                    self.tensors.insert(operand, vec![(shape, data)]);
                }
            }
        }
    }

    fn resolve(
        &mut self,
        fragment: &Fragment,
        ids: &HashMap<NodeId, NodeId>,
        input: Input,
    ) -> Input {
        if input.src_id != INPUT {
            return ids[&input.src_id].output(input.output_idx);
        }
        let (operand, shape) = fragment.inputs[input.output_idx as usize];
        self.tensor(operand, Some(shape))
    }

    fn root(&self, operand: OperandId) -> OperandId {
        self.aliases.get(&operand).copied().unwrap_or(operand)
    }

    /// An operand in `shape`, or in any. What the graph does not have yet comes from the host.
    fn tensor(&mut self, operand: OperandId, shape: Option<Shape>) -> Input {
        let operand = self.root(operand);
        let ty = &self.operands[operand].ty;
        let known = self.tensors.entry(operand).or_default();
        if let Some(&(_, data)) =
            known.iter().find(|(known, _)| shape.is_none_or(|shape| shape == *known))
        {
            return data;
        }
        let output =
            Output::new(shape.unwrap_or(four_axes(ty.shape())), Edge::element_size(&ty.element));
        let data = match known.first() {
            Some(&(_, data)) => reshape(&mut self.graph, data, output),
            None => {
                self.inputs.push((operand, output));
                INPUT.output(self.inputs.len() as u32 - 1)
            }
        };
        known.push((output.max_sizes, data));
        data
    }

    /// Slices that take different parts of one tensor share the node that splits it.
    fn operation(&mut self, op: OpNode) -> NodeId {
        if op.op != Op::QuantizedSplit_8 {
            return self.graph.append(NodeKind::Op(op));
        }
        let key = (op.inputs.clone(), op.outputs.len());
        *self.splits.entry(key).or_insert_with(|| self.graph.append(NodeKind::Op(op)))
    }

    fn constant(&mut self, constant: &Constant, zero: Option<u8>) -> NodeId {
        let key = (constant.data.as_ptr().addr(), constant.data.len(), constant.shape, zero);
        *self
            .constants
            .entry(key)
            .or_insert_with(|| self.graph.append(NodeKind::Const(constant.clone())))
    }
}

/// The nodes that a fragment's results depend on. Builders leave unread ranges behind.
fn live_nodes(fragment: &Fragment) -> impl Iterator<Item = &Node> {
    fragment.graph.live_nodes(fragment.tensors().map(|(_, data, _)| data.src_id))
}
