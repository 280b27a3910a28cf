//! What a plan will cost, worked out without a runtime.

use std::collections::BTreeMap;
use std::time::Duration;

use hexbridge_graph::{Chip, Estimate, estimate};

use super::payoff::CYCLE;
use super::{Partition, Placement, Plan};
use crate::lower::ReasonKind;
use crate::model::OperationId;

/// What one run of a [`Plan`] costs. The body of a branch or a loop counts once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The chip that the figures are for: the target's, or V60 where that is not known.
    pub chip: Chip,
    /// Those of convolutions, matrix products and LSTMs.
    pub multiply_adds: u64,
    /// How many of them the DSP does.
    pub dsp_multiply_adds: u64,
    /// The bytes that go to the DSP, over all calls.
    pub input_bytes: u64,
    /// The bytes that come back.
    pub output_bytes: u64,
    /// For each of [`Plan::partitions`], its packets and its memory.
    pub partitions: Vec<Estimate>,
    /// For each of [`Plan::operations`], the packets of its nodes and of the conversions for them.
    /// The [overhead](Estimate::overhead) of a call belongs to no operation.
    pub operation_packets: Vec<u64>,
    /// The operations on the CPU, by the kind of their reason. The largest group comes first.
    pub reasons: Vec<(ReasonKind, Vec<OperationId>)>,
}

impl Summary {
    /// The clock that [`least_time`](Self::least_time) assumes, in GHz.
    pub const CLOCK_GHZ: f64 = 1.0 / CYCLE;

    /// The estimated instruction packets of all partitions, over all the DSP's threads.
    pub fn packets(&self) -> u64 {
        self.sum(Estimate::packets)
    }

    /// The DSP's memory for the constants of all partitions, and for their packed copies.
    pub fn weight_bytes(&self) -> u64 {
        self.sum(|partition| partition.weight_bytes)
    }

    /// The DSP's memory for the tensors between nodes. Each partition keeps its own.
    pub fn activation_bytes(&self) -> u64 {
        self.sum(|partition| partition.activation_bytes)
    }

    /// A lower bound on the DSP's time: each of the chip's [threads](Chip::vector_threads) issues a
    /// packet in every cycle of [`CLOCK_GHZ`](Self::CLOCK_GHZ). Stalls, the calls and the CPU's part
    /// come on top.
    pub fn least_time(&self) -> Duration {
        let cycles = self.packets() / u64::from(self.chip.vector_threads());
        Duration::from_nanos((cycles as f64 * CYCLE) as u64)
    }

    fn sum(&self, figure: impl Fn(&Estimate) -> u64) -> u64 {
        total(self.partitions.iter().map(figure))
    }
}

fn total(figures: impl Iterator<Item = u64>) -> u64 {
    figures.fold(0, u64::saturating_add)
}

impl Plan {
    /// Estimates what a run costs on the target's chip. It runs nothing, and reads no weights.
    pub fn summary(&self) -> Summary {
        let (build, operations) = (self.target.build(), self.operations());
        // A graph that cannot be analyzed has no cost, since it is refused when it is compiled.
        let of_partition =
            |partition: &Partition| estimate(partition.graph(), build).unwrap_or_default();
        let partitions: Vec<_> = self.partitions.iter().map(of_partition).collect();
        let mut operation_packets = vec![0_u64; operations.len()];
        for node in partitions.iter().flat_map(|partition| &partition.nodes) {
            if let Some(sum) = node.origin.map(|origin| &mut operation_packets[origin as usize]) {
                *sum = sum.saturating_add(node.packets);
            }
        }
        let mut reasons: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for operation in operations {
            if let Some(kind) = operation.reason_kind() {
                reasons.entry(kind).or_default().push(operation.id());
            }
        }
        let mut reasons: Vec<_> = reasons.into_iter().collect();
        reasons.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
        Summary {
            chip: build.chip,
            multiply_adds: total(operations.iter().map(Placement::multiply_adds)),
            dsp_multiply_adds: total(
                operations.iter().map(|operation| operation.dsp_multiply_adds),
            ),
            input_bytes: total(self.partitions.iter().map(|partition| partition.crossing_bytes[0])),
            output_bytes: total(
                self.partitions.iter().map(|partition| partition.crossing_bytes[1]),
            ),
            partitions,
            operation_packets,
            reasons,
        }
    }
}
