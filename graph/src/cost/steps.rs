//! What the runtime executes for a prepared graph, in order.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::terms::{self, Execution, Site};
use super::work::{Kernel, Sizes, VECTOR, Work};
use crate::analysis::Analysis;
use crate::node::{Input, Node, NodeId, OpNode};
use crate::nodes::Layout;
use crate::op::{Op, Role};
use crate::rule::Rule;

pub(super) const RUN: Kernel = Kernel { name: "Run", path: "any" };
pub(super) const STEPS: &str = "steps";

/// One node of the runtime's own list.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The node that it counts for. A conversion counts for its first reader or, if that is
    /// `OUTPUT`, for its source.
    pub node: NodeId,
    /// Whether it is that node itself, and not one that prepare added.
    pub is_own: bool,
    /// Whether it brings the inputs in or the outputs out.
    pub is_transfer: bool,
    pub work: Work,
    /// The inputs of its node that it reads in the d32 layout.
    pub(super) d32_inputs: Range<usize>,
}

impl Step {
    fn added(node: NodeId, work: Work) -> Self {
        Self { node, is_own: false, is_transfer: false, work, d32_inputs: 0..0 }
    }
}

/// The layout in which a fragment must leave a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaving {
    AsItIs,
    Flat,
    D32,
}

/// What a run takes outside of its steps, with the dispatch of so many of them.
pub fn run_overhead(analysis: &Analysis, steps: usize) -> Work {
    Work::new(RUN.name, RUN.path)
        .with([(STEPS, steps as f64), ("outputs", analysis.outputs().len() as f64)])
}

/// `leaving` takes the index of an input of `OUTPUT`.
pub fn steps(analysis: &Analysis, leaving: impl Fn(usize) -> Leaving) -> Vec<Step> {
    let mut walk = Walk::new(analysis);
    for node in analysis.prepared() {
        let Some(op) = node.as_op() else { continue };
        match op.op.role() {
            Role::Input => {
                // The runtime reads a single input where it lies.
                let copied = if op.outputs.len() == 1 { 0 } else { op.outputs.len() as u32 };
                let tensors = (0..copied).map(|index| node.id.output(index));
                walk.transfer(node.id, op.op, tensors);
            }
            Role::Output => {
                for (index, &tensor) in op.inputs.iter().enumerate() {
                    match leaving(index) {
                        Leaving::AsItIs => {}
                        Leaving::Flat => walk.convert(tensor, false, tensor.src_id),
                        Leaving::D32 => walk.convert(tensor, true, tensor.src_id),
                    }
                }
                walk.transfer(node.id, op.op, op.inputs.iter().copied());
            }
            Role::Compute(_) => walk.compute(node, op),
        }
    }
    walk.steps
}

struct Walk<'a> {
    analysis: &'a Analysis,
    steps: Vec<Step>,
    /// The tensors that exist in both layouts. All readers share one conversion.
    converted: HashSet<Input>,
    /// How often the first output of each node is read.
    reads: HashMap<NodeId, usize>,
    /// The inputs whose margin is too short, by reader.
    short: HashSet<(NodeId, usize)>,
}

impl<'a> Walk<'a> {
    fn new(analysis: &'a Analysis) -> Self {
        let mut reads = HashMap::new();
        let inputs = analysis.prepared().iter().filter_map(Node::as_op).flat_map(|op| &op.inputs);
        for input in inputs.filter(|input| input.output_idx == 0) {
            *reads.entry(input.src_id).or_default() += 1;
        }
        let conflicts = analysis.conflicts().iter();
        let short = conflicts
            .filter(|conflict| matches!(conflict.rule, Rule::R10 | Rule::M1))
            .map(|conflict| (conflict.node, conflict.input));
        Self {
            analysis,
            steps: Vec::new(),
            converted: HashSet::new(),
            reads,
            short: short.collect(),
        }
    }

    fn sizes(&self, tensor: Input) -> Sizes {
        Sizes::new(self.analysis.shape_or_room(tensor), self.analysis.layout(tensor))
    }

    fn add(&mut self, node: NodeId, work: Work) {
        self.steps.push(Step::added(node, work));
    }

    fn transfer(&mut self, node: NodeId, op: Op, tensors: impl Iterator<Item = Input>) {
        let copy = |mut work: Work, tensor| {
            work.elements += self.sizes(tensor).elements();
            let bytes = self.analysis.bytes(tensor) as f64;
            work.with([("tensors", 1.0), ("vectors", bytes / VECTOR)])
                .with(terms::threaded_copy(bytes))
        };
        let work = tensors.fold(Work::new(op.name(), "any"), copy);
        self.steps.push(Step { is_own: true, is_transfer: true, ..Step::added(node, work) });
    }

    fn convert(&mut self, tensor: Input, to_d32: bool, node: NodeId) {
        let is_d32 = self.analysis.layout(tensor) != Layout::Flat;
        if is_d32 != to_d32 && self.converted.insert(tensor) {
            let sizes = self.sizes(tensor);
            self.add(node, if to_d32 { terms::to_d32(sizes) } else { terms::from_d32(sizes) });
        }
    }

    fn compute(&mut self, node: &Node, op: &OpNode) {
        let output = self.sizes(node.id.output(0));
        let Execution { d32_inputs, added, mut own } = self.analysis.with_context(op, |ctx| {
            terms::execution(&mut Site {
                ctx,
                op: op.op,
                output,
                is_d32: self.analysis.layout(node.id.output(0)) != Layout::Flat,
                joins_in_place: self.analysis.joins_in_place(op, |id| self.reads[&id] == 1),
            })
        });
        for (index, &tensor) in op.inputs.iter().enumerate() {
            self.convert(tensor, d32_inputs.contains(&index), node.id);
            if self.short.contains(&(self.analysis.written_id(node.id), index)) {
                self.add(node.id, terms::d32_pad(self.sizes(tensor), [[0.0; 2]; 4]));
            }
        }
        let results = (0..op.outputs.len() as u32).map(|index| node.id.output(index));
        let tensors = op.inputs.iter().copied().chain(results);
        own.elements = tensors.map(|tensor| self.sizes(tensor).elements()).sum();
        added.into_iter().for_each(|work| self.add(node.id, work));
        self.steps.push(Step { is_own: true, d32_inputs, ..Step::added(node.id, own) });
    }
}
