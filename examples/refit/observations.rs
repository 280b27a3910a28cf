//! Matches the steps that the cost model expects of a probe with the nodes that the runtime counted.

use hexbridge_graph::cost::{Leaving, Step, Work, run_overhead, steps};
use hexbridge_graph::{Build, Op, Violation, analyze_for};

use crate::probes::Probe;

/// The cycles of a whole execution, and the id and the cycles of each node in order.
pub type Count = (u64, Vec<(u32, u64)>);

/// One measured execution.
pub struct Run {
    pub op: Op,
    pub listing: String,
    /// Everything that the model expects, with its cycles if the runtime counted it by itself.
    pub works: Vec<(Work, Option<f64>)>,
    pub total: f64,
}

impl Run {
    pub fn new(probe: &Probe, build: Build, (total, nodes): &Count) -> Result<Self, Violation> {
        let analysis = analyze_for(&probe.graph, build)?;
        let steps = steps(&analysis, |_| Leaving::Flat);
        let in_nodes: u64 = nodes.iter().map(|&(_, cycles)| cycles).sum();
        let outside = (steps.len() == nodes.len()).then(|| total.saturating_sub(in_nodes) as f64);
        let mut works = vec![(run_overhead(&analysis, steps.len()), outside)];
        let mut cycles = matched(&steps, nodes);
        if starts_cold(&steps) {
            cycles[..2].fill(None);
        }
        works.extend(steps.into_iter().map(|step| step.work).zip(cycles));
        Ok(Self { op: probe.op, listing: probe.summary(), works, total: *total as f64 })
    }
}

/// Whether `INPUT` leaves the vector threads asleep. The first step that needs them pays for waking
/// them, and the model counts that for `INPUT`.
pub fn starts_cold(steps: &[Step]) -> bool {
    steps[0].work.count("threaded_copies") == 0.0
}

/// Nodes keep their ids through prepare. Those that it adds between two of them are matched by their
/// order, if there are as many as expected.
fn matched(steps: &[Step], mut nodes: &[(u32, u64)]) -> Vec<Option<f64>> {
    let mut cycles = vec![None; steps.len()];
    let mut first = 0;
    for (last, step) in steps.iter().enumerate().filter(|(_, step)| step.is_own) {
        let Some(at) = nodes.iter().position(|&(id, _)| id == step.node.0) else { continue };
        let known = if at == last - first { at + 1 } else { 1 };
        for back in 0..known {
            cycles[last - back] = Some(nodes[at - back].1 as f64);
        }
        (first, nodes) = (last + 1, &nodes[at + 1..]);
    }
    cycles
}
