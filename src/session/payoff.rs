//! Whether a part of a model pays for a call of the DSP, which the `auto` device asks.
//!
//! The times are assumptions about a board, in nanoseconds. `docs/cost-model.md` states them.

use hexbridge_graph::{Build, Graph, estimate};

use crate::lower::{Declined, ReasonKind, decline};

/// A FastRPC round trip, in which the DSP also wakes its threads.
const CALL: f64 = 500_000.0;
/// Copying a byte into or out of the memory that the DSP shares.
const CROSSING_BYTE: f64 = 0.25;
/// A multiply-add on one small core of the host.
const HOST_MULTIPLY_ADD: f64 = 0.5;
/// Moving one element to its place in a transpose, on the same core.
const HOST_MOVE: f64 = 1.0;
/// Any transpose costs the DSP this much to start, which is not worth a split of the work.
const LEAST_GAIN: f64 = 20_000.0;
/// A cycle of the DSP's clock.
pub(super) const CYCLE: f64 = 1.0;

/// Declines work that is too little whatever its nodes are. `least` is the option `least_offload`.
pub(super) fn check_amount(multiply_adds: u64, least: Option<u64>) -> Result<(), Declined> {
    if multiply_adds < least.unwrap_or((CALL / HOST_MULTIPLY_ADD) as u64) {
        decline!(
            TooLittleWork,
            "its part of the model has {multiply_adds} multiply-adds, too few to pay for a DSP call"
        );
    }
    Ok(())
}

/// Declines a call that would take longer than the host takes for its work.
pub(super) fn check_time(
    multiply_adds: u64,
    graph: &Graph,
    crossing_bytes: u64,
    build: Build,
) -> Result<(), Declined> {
    // A graph that cannot be analyzed is left for `check` to report.
    let packets = estimate(graph, build).map_or(0, |estimate| estimate.packets());
    let computing = packets as f64 * CYCLE / f64::from(build.chip.vector_threads());
    let calling = CALL + crossing_bytes as f64 * CROSSING_BYTE;
    if calling + computing <= multiply_adds as f64 * HOST_MULTIPLY_ADD {
        return Ok(());
    }
    Err(Declined::new(
        if computing > calling { ReasonKind::SlowOnDsp } else { ReasonKind::TooLittleWork },
        format_args!(
            "its part of the model has {multiply_adds} multiply-adds, too few to pay for a DSP call \
             that takes {packets} packets and carries {crossing_bytes} bytes"
        ),
    ))
}

/// Declines a transpose at the edge of a call if the host is done with it sooner. One thread of the DSP does it.
pub(super) fn check_transpose(elements: usize, packets: u64) -> Result<(), Declined> {
    if packets as f64 * CYCLE > elements as f64 * HOST_MOVE + LEAST_GAIN {
        decline!(
            SlowOnDsp,
            "it takes {packets} packets on the DSP, and its data is on the host anyway"
        );
    }
    Ok(())
}
