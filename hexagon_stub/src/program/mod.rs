//! A prepared graph.

mod changes;
mod node;
mod store;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use hexbridge_graph::nodes::Fact;
use hexbridge_graph::{Build, Graph, NodeKind, Role, Rule, Shape, Violation, elements};
use hexbridge_kernels::{AlignedBytes, Pool};
pub(crate) use node::ProgramNode;
pub(crate) use store::Tensors;

use self::node::Memory;
use self::store::{Place, SlotPlanner};
use crate::constants::ConstantData;
use crate::error::{Error, Result};

/// One input of an execution.
pub(crate) struct InputTensor<'a> {
    pub shape: Shape,
    pub data: &'a [u8],
    /// How much of `data` the caller says is valid.
    pub valid_len: usize,
}

/// The nodes of a graph, in order, and their memory. The last is `OUTPUT`.
pub(crate) struct Program {
    build: Build,
    nodes: Vec<ProgramNode>,
    memory: Memory,
}

impl Program {
    /// Takes a graph that has been through `analyze_for` this build, and the data that was appended.
    pub fn new(
        graph: Graph,
        appended: impl Iterator<Item = Arc<ConstantData>>,
        build: Build,
    ) -> Result<Self> {
        let appended: HashMap<_, _> = appended.map(|data| (&raw const *data.bytes, data)).collect();
        let mut program = Self { build, nodes: Vec::new(), memory: Memory::default() };
        let Memory { facts, store, .. } = &mut program.memory;
        let mut first_tensor = HashMap::new();
        for node in graph {
            let start = facts.len();
            first_tensor.insert(node.id, start);
            match node.kind {
                NodeKind::Const(constant) => {
                    facts.push(Fact::constant(&constant));
                    // Prepare makes a few constants of its own.
                    let data = match appended.get(&&raw const *constant.data) {
                        Some(data) => Arc::clone(data),
                        None => ConstantData::new(AlignedBytes::copy_of(&constant.data)?),
                    };
                    store.places.push(Place::Constant { data: Some(data), readers: 0 });
                }
                NodeKind::Op(ref op) => {
                    let inputs = op.inputs.iter();
                    let inputs = inputs.map(|at| first_tensor[&at.src_id] + at.output_idx as usize);
                    let inputs = inputs.collect();
                    facts.extend(op.outputs.iter().copied().map(Fact::declared));
                    store.places.resize_with(facts.len(), || Place::Slot(0));
                    program.nodes.push(ProgramNode::new(node, inputs, start..facts.len()));
                }
            }
        }
        program.plan_memory();
        Ok(program)
    }

    /// Gives each result a slot that it holds until its last reader has run.
    fn plan_memory(&mut self) {
        let Memory { facts, store, .. } = &mut self.memory;
        let mut last_use = vec![0; facts.len()];
        for (position, node) in self.nodes.iter().enumerate() {
            node.inputs
                .iter()
                .copied()
                .chain(node.outputs.clone())
                .for_each(|at| last_use[at] = position);
        }
        let mut planner = SlotPlanner::default();
        for (position, node) in self.nodes.iter().enumerate() {
            for tensor in node.outputs.clone() {
                store.places[tensor] = Place::Slot(planner.take(facts[tensor].declared.capacity()));
            }
            for tensor in node.inputs.iter().copied().chain(node.outputs.clone()) {
                match &mut store.places[tensor] {
                    Place::Constant { readers, .. } => *readers += 1,
                    Place::Slot(slot) if last_use[tensor] == position => planner.give_back(*slot),
                    Place::Slot(_) => {}
                }
            }
        }
        store.slots = planner.into_slots();
    }

    pub fn nodes(&self) -> &[ProgramNode] {
        &self.nodes
    }

    pub fn nodes_mut(&mut self) -> &mut [ProgramNode] {
        &mut self.nodes
    }

    /// Runs the graph, for a caller who expects `output_count` results.
    pub fn execute<'a>(
        &mut self,
        inputs: &mut dyn ExactSizeIterator<Item = InputTensor<'a>>,
        output_count: usize,
        pool: &Pool,
    ) -> Result<()> {
        // A panic in a node leaves buffers out of the store.
        if !self.memory.outputs.is_empty() {
            return Err(Error::Bug("an earlier execution of this graph met one".into()));
        }
        let mut start = Instant::now();
        for node in &mut self.nodes {
            match node.op().role() {
                Role::Input => load_inputs(node, &mut self.memory, inputs)?,
                Role::Output => expect_count(node, output_count, node.inputs.len())?,
                Role::Compute(family) => {
                    node.execute(self.build, family, &mut self.memory, pool)?
                }
            }
            let end = Instant::now();
            node.time += end - std::mem::replace(&mut start, end);
            node.executions = node.executions.wrapping_add(1);
        }
        Ok(())
    }

    /// The results of the last execution.
    pub fn outputs(&self) -> impl Iterator<Item = (Shape, &[u8])> {
        let indices = self.nodes.last().map_or(&[][..], |output| &output.inputs);
        let tensors = Tensors { indices, facts: &self.memory.facts, store: &self.memory.store };
        (0..indices.len()).map(move |index| {
            (
                tensors.fact(index).shape.unwrap_or_default(),
                tensors.bytes(index).unwrap_or_default(),
            )
        })
    }
}

fn expect_count(node: &ProgramNode, passed: usize, expected: usize) -> Result<()> {
    if passed == expected {
        return Ok(());
    }
    let cause = format!("it has {expected} tensors, but the execution passes {passed}");
    Err(Violation::new(Rule::I13, cause).at(&node.definition).into())
}

fn load_inputs<'a>(
    node: &ProgramNode,
    memory: &mut Memory,
    inputs: &mut dyn ExactSizeIterator<Item = InputTensor<'a>>,
) -> Result<()> {
    expect_count(node, inputs.len(), node.outputs.len())?;
    for (index, InputTensor { shape, data, valid_len }) in inputs.enumerate() {
        let tensor = node.outputs.start + index;
        let declared = memory.facts[tensor].declared;
        let len = valid_len.min(data.len());
        let broken = if shape.contains(&0) {
            Some((Rule::I14, format!("input {index} has the shape {shape:?}")))
        } else if data.len() > declared.capacity() {
            Some((
                Rule::I7,
                format!("input {index} has {} bytes, but {declared} was declared", data.len()),
            ))
        } else if len < elements(shape) {
            Some((Rule::I8, format!("input {index} has {len} valid bytes, too few for {shape:?}")))
        } else {
            None
        };
        if let Some((rule, cause)) = broken {
            return Err(Violation::new(rule, cause).at(&node.definition).into());
        }
        let slot = memory.store.slot(tensor);
        slot.grow_to(len)?;
        slot[..len].copy_from_slice(&data[..len]);
        memory.facts[tensor] = Fact::input(declared, shape, len);
    }
    Ok(())
}
