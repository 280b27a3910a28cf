//! A prepared graph.

mod batches;
mod changes;
mod ends;
mod node;
mod store;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use changes::Revision;
pub(crate) use ends::{Delivery, InputTensor, Request};
use hexbridge_graph::nodes::Fact;
use hexbridge_graph::nodes::batching::Batching;
use hexbridge_graph::{Build, Bytes, Graph, Node, NodeKind, Op, Role, Rule};
use hexbridge_kernels::{AlignedBytes, Pool};
pub(crate) use node::ProgramNode;
pub(crate) use store::Tensors;

use self::batches::Pass;
use self::ends::Staged;
use self::node::Memory;
use self::store::{Place, SlotPlanner};
use crate::constants::ConstantData;
use crate::error::{Error, Result};

/// The nodes of a graph, in order, and their memory.
pub(crate) struct Program {
    build: Build,
    nodes: Vec<ProgramNode>,
    memory: Memory,
    /// The inputs of `BatchSeqConfig`, if there is one.
    batching: Option<[Bytes; 3]>,
    /// The batches of the latest pass under it.
    last_pass: usize,
    /// The results, unless they are simply the inputs of `OUTPUT`.
    staged: Vec<Staged>,
}

fn batching(graph: &Graph) -> Option<[Bytes; 3]> {
    let config = graph.iter().filter_map(Node::as_op).find(|node| node.op == Op::BatchSeqConfig)?;
    let data =
        |index: usize| Some(graph.get(config.inputs[index].src_id)?.as_constant()?.data.clone());
    Some([data(0)?, data(1)?, data(2)?])
}

impl Program {
    /// Takes a graph that has been through `analyze_for` this build, and the data that was appended.
    pub fn new(
        graph: Graph,
        appended: impl Iterator<Item = Arc<ConstantData>>,
        build: Build,
    ) -> Result<Self> {
        let appended: HashMap<_, _> = appended.map(|data| (&raw const *data.bytes, data)).collect();
        let mut program = Self {
            build,
            nodes: Vec::new(),
            memory: Memory::default(),
            batching: batching(&graph),
            last_pass: 0,
            staged: Vec::new(),
        };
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
        let output = program.output().op_node();
        if output.converts() || program.batching.is_some() {
            let count = output.exchanged();
            program.staged.resize_with(count, Staged::default);
        }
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
        // The results are read after the last node, which may be a check that follows `OUTPUT`.
        let output = self.nodes.iter().find(|node| node.role == Role::Output);
        output.iter().flat_map(|node| &node.inputs).for_each(|&at| last_use[at] = usize::MAX);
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

    fn end(&self, role: Role) -> Option<&ProgramNode> {
        self.nodes.iter().find(|node| node.role == role)
    }

    fn output(&self) -> &ProgramNode {
        self.end(Role::Output).expect("the analysis requires an OUTPUT node")
    }

    /// Where the nodes print to, if anywhere.
    pub fn printed(&mut self) -> &mut Option<String> {
        &mut self.memory.printed
    }

    /// Runs the graph.
    pub fn execute(&mut self, request: &Request, pool: &Pool) -> Result<()> {
        // A panic in a node leaves buffers out of the store.
        if !self.memory.outputs.is_empty() {
            return Err(Error::Bug("an earlier execution of this graph met one".into()));
        }
        let Some(lists) = self.batching.clone() else { return self.run(request, None, pool) };
        let batching = Batching::new(lists.each_ref().map(|list| &list[..]));
        let input =
            self.end(Role::Input).ok_or_else(|| Error::broken(Rule::E3, "no input is used"))?;
        input.expect_count(request.input_count)?;
        let (total, mut start) = (input.count_batches(batching, request)?, 0);
        for passes in batching.passes(total, self.last_pass) {
            for _ in 0..passes.count {
                self.last_pass = passes.batches;
                let pass = Pass { batching, batches: start..start + passes.batches, total };
                self.run(request, Some(&pass), pool)?;
                start = pass.batches.end;
            }
        }
        Ok(())
    }

    /// Runs each node once.
    fn run(&mut self, request: &Request, pass: Option<&Pass>, pool: &Pool) -> Result<()> {
        let Self { build, nodes, memory, staged, .. } = self;
        let mut start = Instant::now();
        for node in nodes {
            match (node.role, pass) {
                (Role::Input, Some(pass)) => node.load_batches(memory, request, pass)?,
                (Role::Input, None) => {
                    node.expect_count(request.input_count)?;
                    node.load_all(memory, request)?;
                }
                (Role::Output, _) => {
                    node.expect_count(request.output_count)?;
                    match pass {
                        Some(pass) => node.collect_batches(node.tensors(memory), pass, staged)?,
                        None => node.convert(node.tensors(memory), request, staged)?,
                    }
                }
                (Role::Compute(family), _) => node.execute(*build, family, memory, pool)?,
            }
            let end = Instant::now();
            node.time += end - std::mem::replace(&mut start, end);
            node.executions = node.executions.wrapping_add(1);
        }
        Ok(())
    }

    /// The results of the last execution.
    pub fn outputs(&self) -> impl Iterator<Item = Delivery<'_>> {
        let (output, tensors) = (self.output(), self.output().tensors(&self.memory));
        (0..output.op_node().exchanged()).map(move |index| match self.staged.get(index) {
            Some(staged) => staged.delivery(),
            None => {
                let data = tensors.bytes(index).unwrap_or_default();
                (tensors.fact(index).shape.filter(|_| !data.is_empty()), data)
            }
        })
    }
}
