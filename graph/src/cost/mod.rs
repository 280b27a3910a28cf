//! The instruction packets that a node list takes on a chip, from its shapes alone.
//!
//! [`steps()`] lists what the runtime really executes, layout conversions included. For each step,
//! `terms` counts the turns of the loops of the runtime's kernel, and [`Coefficients`] has the
//! packets of each turn, as the example `refit` measured them.

mod coefficients;
mod memory;
mod steps;
mod terms;
mod work;

pub use coefficients::Coefficients;
pub use steps::{Leaving, Step, run_overhead, steps};
pub use work::{Kernel, Work};

use crate::analysis::{Analysis, analyze_for};
use crate::build::Build;
use crate::graph::Graph;
use crate::node::NodeId;
use crate::nodes::Layout;
use crate::violation::Violation;

/// The instruction packets of one execution of a graph, summed over the DSP's threads, and its memory.
///
/// Packets measure work, and leave out stalls. A graph's first execution also plans, and takes more.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Estimate {
    /// The nodes that compute after prepare, in order. A fused chain is listed under its last node.
    pub nodes: Vec<NodeEstimate>,
    /// What belongs to no node: starting the threads, and copying the inputs and outputs.
    pub overhead: u64,
    /// The DSP's memory for the constants, and for the packed copies of the weights.
    pub weight_bytes: u64,
    /// The most memory that the tensors between nodes take at one time, with their padding.
    pub activation_bytes: u64,
}

/// The packets of one node, with the layout conversions that prepare inserts for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeEstimate {
    /// The node.
    pub id: NodeId,
    /// Its [`origin`](crate::Node::origin).
    pub origin: Option<u32>,
    /// Its packets.
    pub packets: u64,
    /// Whether this kind of node was never measured, so that `packets` is only what a scalar loop
    /// over its tensors would take.
    pub is_guess: bool,
}

impl Estimate {
    /// The packets of the whole execution.
    pub fn packets(&self) -> u64 {
        self.nodes.iter().map(|node| node.packets).fold(self.overhead, u64::saturating_add)
    }

    fn new(analysis: &Analysis, mut steps: Vec<Step>, overhead: &[Work]) -> Self {
        let (graph, coefficients) = (analysis.prepared(), Coefficients::of(analysis.build().chip));
        let packets = |work: &Work| coefficients.packets(work).unwrap_or_else(|| work.guess());
        let dispatch = coefficients.dispatch();
        let overhead = overhead.iter().map(packets).sum::<f64>().round() as u64;
        // The conversions for `OUTPUT` come last, and count for their sources.
        steps.sort_by_cached_key(|step| graph.position(step.node));
        let nodes = steps.chunk_by(|a, b| a.node == b.node).map(|steps| NodeEstimate {
            id: steps[0].node,
            origin: graph.get(steps[0].node).and_then(|node| node.origin),
            packets: steps.iter().map(|step| packets(&step.work) + dispatch).sum::<f64>().round()
                as u64,
            is_guess: steps.iter().any(|step| !coefficients.has(step.work.kernel)),
        });
        Self { nodes: nodes.collect(), overhead, ..Self::default() }
    }
}

/// Estimates the packets of one execution of a graph. It is linear in the number of nodes, and
/// reads no weights.
///
/// # Errors
/// As for [`analyze_for`].
pub fn estimate(graph: &Graph, build: Build) -> Result<Estimate, Violation> {
    let analysis = analyze_for(graph, build)?;
    let steps = steps(&analysis, |_| Leaving::Flat);
    let (weight_bytes, activation_bytes) =
        (memory::weight_bytes(&analysis), memory::activation_bytes(&analysis, &steps));
    let (transfers, steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.is_transfer);
    let mut overhead = vec![run_overhead(&analysis, transfers.len())];
    overhead.extend(transfers.into_iter().map(|step| step.work));
    Ok(Estimate { weight_bytes, activation_bytes, ..Estimate::new(&analysis, steps, &overhead) })
}

/// The estimate of a part of a larger graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FragmentEstimate {
    pub packets: u64,
    /// The layout in which its nodes leave each tensor that `OUTPUT` lists.
    pub outputs: Vec<Layout>,
}

/// Estimates a graph as a part of a larger one, so without the overhead of a run.
///
/// The outputs of its `INPUT` node arrive in the layouts `arriving`, and the inputs of its `OUTPUT`
/// node must be left as `leaving` says. Those beyond the lists arrive flat, and leave as they are.
/// The conversions count, and so do the pads that restore a margin which is too short.
///
/// # Errors
/// As for [`analyze_for`].
pub fn estimate_fragment(
    graph: &Graph,
    build: Build,
    arriving: &[Layout],
    leaving: &[Leaving],
) -> Result<FragmentEstimate, Violation> {
    let analysis = Analysis::of_fragment(graph, build, arriving)?;
    let leave = |index| leaving.get(index).copied().unwrap_or(Leaving::AsItIs);
    let mut steps = steps(&analysis, leave);
    steps.retain(|step| !step.is_transfer);
    let outputs = analysis.outputs().iter().map(|&tensor| analysis.layout(tensor)).collect();
    Ok(FragmentEstimate { packets: Estimate::new(&analysis, steps, &[]).packets(), outputs })
}
