//! Finds the neighbouring CPU primitives that run as one kernel.

use std::collections::HashMap;

use super::partition::Group;
use crate::cpu::Residual;
use crate::model::Body;

/// For each primitive that computes the next one too: that next primitive, and their fusion.
pub(super) fn fusions(body: &Body, groups: &[Group]) -> HashMap<usize, (usize, Residual)> {
    let readers = body.reader_counts();
    let fusion = |pair: &[Group]| {
        let [Group::Cpu { primitive: first }, Group::Cpu { primitive: second }] = *pair else {
            return None;
        };
        let residual =
            Residual::of(&body.operands, &body.primitives[first], &body.primitives[second])?;
        (readers[body.primitives[first].outputs[0].index()] == 1)
            .then_some((first, (second, residual)))
    };
    groups.windows(2).filter_map(fusion).collect()
}
