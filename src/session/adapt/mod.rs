//! Rewrites that pay on one device or chip only, and so belong to a plan and not to the model.

mod chains;
mod narrowed;
mod repeats;

use std::sync::Arc;

use hexbridge_graph::estimate;

use super::partition::{Group, Partitioned, partition};
use crate::error::Error;
use crate::lower::Target;
use crate::model::{Constants, Model};
use crate::options::Options;

/// The model as it is to run, and its partitions.
pub(super) fn adapt_and_partition(
    model: &Model,
    target: &Target,
    options: &Options,
    constants: &mut Constants,
) -> Result<(Model, Partitioned), Error> {
    let tabled = if options.is_reference {
        None
    } else {
        chains::as_tables(&model.0, target, options.device)?
    };
    let mut model = tabled.map_or_else(|| model.clone(), |body| Model(Arc::new(body)));
    let mut partitioned = partition(&model.0, target, options, constants)?;
    // These change only what is on the DSP.
    for rewrite in [narrowed::carry_ranges, repeats::move_to_producers] {
        let Some(body) = rewrite(&model.0, target, &partitioned.0)? else { continue };
        // The plan so far is good, so a trial that passes a limit only loses.
        let mut with_other = constants.clone();
        let Ok(other) = partition(&body, target, options, &mut with_other) else { continue };
        if rank(&other, target) < rank(&partitioned, target) {
            (model, partitioned, *constants) = (Model(Arc::new(body)), other, with_other);
        }
    }
    Ok((model, partitioned))
}

/// The primitives that are left to the CPU, and then the packets of the rest.
fn rank((lowerings, groups): &Partitioned, target: &Target) -> (usize, u64) {
    let packets = |group: &Group| match group {
        Group::Dsp { graph, .. } => {
            estimate(graph, target.build()).map_or(u64::MAX, |it| it.packets())
        }
        Group::Cpu { .. } => 0,
    };
    let declined = lowerings.iter().filter(|lowering| lowering.is_err()).count();
    (declined, groups.iter().map(packets).fold(0, u64::saturating_add))
}
