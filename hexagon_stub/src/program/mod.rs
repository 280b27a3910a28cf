//! A prepared graph.

mod step;
mod store;
mod watch;

use std::collections::HashMap;
use std::time::Instant;

use hexbridge_graph::nodes::Fact;
use hexbridge_graph::{Bytes, Graph, NodeKind, Op, Rule, Shape, Violation, elements};
use hexbridge_kernels::{AlignedBytes, Pool};
pub(crate) use step::Step;
pub(crate) use store::Tensors;

use self::step::Memory;
use self::store::{Place, SlotPlanner};
use crate::error::{Error, Result};

/// One input of an execution.
pub(crate) struct InputTensor<'a> {
    pub shape: Shape,
    pub data: &'a [u8],
    /// How much of `data` the caller says is valid.
    pub valid_len: usize,
}

/// The steps of a graph, in order, and their memory. The last is `OUTPUT`.
pub(crate) struct Program {
    steps: Vec<Step>,
    memory: Memory,
}

impl Program {
    /// Takes a graph that has been through `analyze`.
    pub fn new(graph: Graph) -> Result<Self> {
        let mut program = Self { steps: Vec::new(), memory: Memory::default() };
        let Memory { facts, store, .. } = &mut program.memory;
        let mut first_tensor = HashMap::new();
        for node in graph {
            let start = facts.len();
            first_tensor.insert(node.id, start);
            match node.kind {
                NodeKind::Const(constant) => {
                    facts.push(Fact::constant(&constant));
                    let data = Some(aligned_for_elements(constant.data)?);
                    store.places.push(Place::Constant { data, readers: 0 });
                }
                NodeKind::Op(ref op) => {
                    let inputs = op.inputs.iter();
                    let inputs = inputs.map(|at| first_tensor[&at.src_id] + at.output_idx as usize);
                    let inputs = inputs.collect();
                    facts.extend(op.outputs.iter().copied().map(Fact::declared));
                    store.places.resize_with(facts.len(), || Place::Slot(0));
                    program.steps.push(Step::new(node, inputs, start..facts.len()));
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
        for (position, step) in self.steps.iter().enumerate() {
            step.inputs
                .iter()
                .copied()
                .chain(step.outputs.clone())
                .for_each(|at| last_use[at] = position);
        }
        let mut planner = SlotPlanner::default();
        for (position, step) in self.steps.iter().enumerate() {
            for tensor in step.outputs.clone() {
                store.places[tensor] = Place::Slot(planner.take(facts[tensor].declared.capacity()));
            }
            for tensor in step.inputs.iter().copied().chain(step.outputs.clone()) {
                match &mut store.places[tensor] {
                    Place::Constant { readers, .. } => *readers += 1,
                    Place::Slot(slot) if last_use[tensor] == position => planner.give_back(*slot),
                    Place::Slot(_) => {}
                }
            }
        }
        store.slots = planner.into_slots();
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn steps_mut(&mut self) -> &mut [Step] {
        &mut self.steps
    }

    /// Runs the graph, for a caller who expects `output_count` results.
    pub fn execute<'a>(
        &mut self,
        inputs: &mut dyn ExactSizeIterator<Item = InputTensor<'a>>,
        output_count: usize,
        pool: &Pool,
    ) -> Result<()> {
        // A panic in a kernel leaves buffers out of the store.
        if !self.memory.outputs.is_empty() {
            return Err(Error::Bug("an earlier execution of this graph met one".into()));
        }
        let mut start = Instant::now();
        for step in &mut self.steps {
            match step.op() {
                Op::INPUT => load_inputs(step, &mut self.memory, inputs)?,
                Op::OUTPUT => expect_count(step, output_count, step.inputs.len())?,
                _ => step.execute(&mut self.memory, pool)?,
            }
            let end = Instant::now();
            step.time += end - std::mem::replace(&mut start, end);
            step.executions = step.executions.wrapping_add(1);
        }
        Ok(())
    }

    /// The results of the last execution.
    pub fn outputs(&self) -> impl Iterator<Item = (Shape, &[u8])> {
        let indices = self.steps.last().map_or(&[][..], |output| &output.inputs);
        let tensors = Tensors { indices, facts: &self.memory.facts, store: &self.memory.store };
        (0..indices.len()).map(move |index| {
            (
                tensors.fact(index).shape.unwrap_or_default(),
                tensors.bytes(index).unwrap_or_default(),
            )
        })
    }
}

fn expect_count(step: &Step, passed: usize, expected: usize) -> Result<()> {
    if passed == expected {
        return Ok(());
    }
    let cause = format!("it has {expected} tensors, but the execution passes {passed}");
    Err(Violation::new(Rule::I13, cause).at(&step.node).into())
}

fn load_inputs<'a>(
    step: &Step,
    memory: &mut Memory,
    inputs: &mut dyn ExactSizeIterator<Item = InputTensor<'a>>,
) -> Result<()> {
    expect_count(step, inputs.len(), step.outputs.len())?;
    for (index, InputTensor { shape, data, valid_len }) in inputs.enumerate() {
        let tensor = step.outputs.start + index;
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
            return Err(Violation::new(rule, cause).at(&step.node).into());
        }
        let slot = memory.store.slot(tensor);
        slot.grow_to(len)?;
        slot[..len].copy_from_slice(&data[..len]);
        memory.facts[tensor] = Fact::input(declared, shape, len);
    }
    Ok(())
}

/// The same bytes, copied if they are not aligned for every element type.
fn aligned_for_elements(data: Bytes) -> Result<Bytes> {
    if data.is_empty() || data.as_ptr().cast::<u32>().is_aligned() {
        return Ok(data);
    }
    Ok(Bytes::from_owner(AlignedBytes::copy_of(&data)?))
}
