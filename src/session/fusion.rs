//! Finds the neighbouring CPU steps that run as one kernel.

use std::collections::HashMap;

use super::partition::Group;
use crate::cpu::Residual;
use crate::model::Body;

/// For each step that computes the next one too: that next step, and their fusion.
pub(super) fn fusions(body: &Body, groups: &[Group]) -> HashMap<usize, (usize, Residual)> {
    let mut readers = vec![0_usize; body.operands.0.len()];
    let inputs = body.steps.iter().flat_map(|step| step.operation.inputs());
    inputs.chain(body.results()).for_each(|id| readers[id.index()] += 1);
    let fusion = |pair: &[Group]| {
        let [Group::Cpu { step: first }, Group::Cpu { step: second }] = *pair else { return None };
        let residual = Residual::of(&body.operands, &body.steps[first], &body.steps[second])?;
        (readers[body.steps[first].outputs[0].index()] == 1).then_some((first, (second, residual)))
    };
    groups.windows(2).filter_map(fusion).collect()
}
