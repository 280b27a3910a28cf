//! What prepare makes of a graph, and which rules the result breaks.

mod auto_quantize;
mod bypass;
mod concat;
mod infer;
mod queries;
mod rewrite;
pub(crate) mod structure;
mod vision;
mod weights16;

use std::collections::{HashMap, HashSet};

use crate::build::{Build, VERSION_2_15, VERSION_2_20};
use crate::graph::Graph;
use crate::node::{Input, NodeId, Shape};
use crate::nodes::{Fact, Layout};
use crate::range::Range;
use crate::rule::Rule;
use crate::violation::Violation;

/// An input that breaks a rule only because of the node that it comes from.
///
/// A node in between resolves it: a `QuantizedPad_8` that pads nothing for [`Rule::R10`] and
/// [`Rule::M1`], a `Requantize_8to8` for [`Rule::L2`] and [`Rule::L3`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Conflict {
    /// The rule.
    pub rule: Rule,
    /// The reader, in the graph as it was written.
    pub node: NodeId,
    /// The index of the input in that node.
    pub input: usize,
}

/// A graph as it is after prepare, with what is known of its tensors before it runs.
#[derive(Clone, Debug)]
pub struct Analysis {
    build: Build,
    prepared: Graph,
    /// For each node of `prepared`, its outputs.
    facts: Vec<Vec<Fact>>,
    /// The first node of each fused chain, by the id of its last.
    heads: HashMap<NodeId, NodeId>,
    violations: Vec<Violation>,
    conflicts: Vec<Conflict>,
}

impl Analysis {
    /// Takes a graph whose structure is sound, and the layouts of its first inputs.
    fn new(graph: &Graph, build: Build, arriving: &[Layout]) -> Result<Self, Violation> {
        let live = without_dead_nodes(&bypass::apply(&auto_quantize::apply(graph)?, build));
        let (rewritten, heads) = rewrite::apply(&live, build)?;
        let mut analysis = Self {
            build,
            prepared: vision::with_open_sizes_filled(without_dead_nodes(&rewritten))?,
            facts: Vec::new(),
            heads,
            violations: Vec::new(),
            conflicts: Vec::new(),
        };
        infer::apply(&mut analysis, arriving);
        analysis.violations.extend(weights16::violations(&analysis));
        analysis.violations.extend(vision::violations(&analysis.prepared));
        Ok(analysis)
    }

    /// For a part of a graph, whose first inputs arrive in these layouts.
    pub(crate) fn of_fragment(
        graph: &Graph,
        build: Build,
        arriving: &[Layout],
    ) -> Result<Self, Violation> {
        structure::check(graph, build)?;
        Self::new(graph, build, arriving)
    }

    /// Adds what only another analysis of the same graph has found.
    fn add_findings(&mut self, other: Self) {
        let place = |violation: &Violation| (violation.rule, violation.node);
        let known: HashSet<_> = self.violations.iter().map(place).collect();
        let violations = other.violations.into_iter();
        self.violations.extend(violations.filter(|found| !known.contains(&place(found))));
        let known: HashSet<_> = self.conflicts.iter().copied().collect();
        self.conflicts.extend(other.conflicts.into_iter().filter(|found| !known.contains(found)));
    }

    /// The nodes that run: chains are fused, and what `OUTPUT` does not need is dropped.
    pub fn prepared(&self) -> &Graph {
        &self.prepared
    }

    /// Takes the nodes that run.
    #[doc(hidden)]
    pub fn into_prepared(self) -> Graph {
        self.prepared
    }

    /// The rules that are broken if the inputs have their declared shapes, in the order of the
    /// nodes.
    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }

    /// Every input that needs a node in between. Inserting them all causes no new conflict.
    pub fn conflicts(&self) -> &[Conflict] {
        &self.conflicts
    }

    /// The shape of a tensor of the prepared graph, unless it depends on data.
    pub fn shape(&self, tensor: Input) -> Option<Shape> {
        self.fact(tensor)?.shape
    }

    /// The range whose ends are these tensors, unless it depends on data.
    pub fn range(&self, min: Input, max: Input) -> Option<Range> {
        let float = |end| self.data(end)?.first_chunk().copied().map(f32::from_le_bytes);
        Some(Range::new(float(min)?, float(max)?))
    }

    fn fact(&self, tensor: Input) -> Option<&Fact> {
        self.facts.get(self.prepared.position(tensor.src_id)?)?.get(tensor.output_idx as usize)
    }

    fn data(&self, tensor: Input) -> Option<&[u8]> {
        match self.prepared.get(tensor.src_id)?.as_constant() {
            Some(constant) => Some(&constant.data),
            None => self.fact(tensor)?.scalar.as_ref().map(|bytes| &bytes[..]),
        }
    }
}

/// [`analyze_for`] the default build.
///
/// # Errors
/// As for [`analyze_for`].
pub fn analyze(graph: &Graph) -> Result<Analysis, Violation> {
    analyze_for(graph, Build::default())
}

/// Works out what the prepare of a build does with a graph.
///
/// # Errors
/// If the graph is wired wrongly, or prepare would rewrite it into something else.
/// Other violations are listed in the result.
pub fn analyze_for(graph: &Graph, build: Build) -> Result<Analysis, Violation> {
    structure::check(graph, build)?;
    let mut analysis = Analysis::new(graph, build, &[])?;
    if build.is_unknown() {
        // It may as well rewrite and lay out as the checked version that it is further from.
        let other = if build.computes_like_2_15() { VERSION_2_20 } else { VERSION_2_15 };
        analysis.add_findings(Analysis::new(graph, build.with_version(other), &[])?);
    }
    analysis.violations.extend(structure::call_violations(graph));
    Ok(analysis)
}

/// [`check_for`] the default build.
///
/// # Errors
/// As for [`check_for`].
pub fn check(graph: &Graph) -> Result<(), Violation> {
    check_for(graph, Build::default())
}

/// Checks a graph against every rule of a build that can be judged before it runs.
///
/// # Errors
/// The first violation, given inputs of the declared shapes.
pub fn check_for(graph: &Graph, build: Build) -> Result<(), Violation> {
    analyze_for(graph, build)?.violations.into_iter().next().map_or(Ok(()), Err)
}

/// The nodes that have no outputs, as `OUTPUT` and the checks, and all that they depend on.
fn without_dead_nodes(graph: &Graph) -> Graph {
    let sinks =
        graph.iter().filter(|node| node.as_op().is_some_and(|node| node.outputs.is_empty()));
    graph.live_nodes(sinks.map(|node| node.id)).cloned().collect()
}
