//! Finds the CPU primitives that can spare a pass over memory.

use std::collections::HashMap;

use super::partition::Group;
use crate::cpu::Residual;
use crate::model::{Body, OperandId};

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

/// For each primitive that may write into the memory of an input that it changes in part: that
/// input. Otherwise a loop would copy a whole list to store one row of it.
pub(super) fn updates_in_place(body: &Body) -> HashMap<usize, OperandId> {
    let (readers, producers) = (body.reader_counts(), body.producers());
    let is_alias = |index: usize| body.primitives[index].aliased_input(&body.operands).is_some();
    let is_free = |id: &OperandId| {
        let is_shared =
            body.operands[*id].data.is_some() || producers[id.index()].is_some_and(is_alias);
        readers[id.index()] == 1 && !is_shared
    };
    let updated = body.primitives.iter().map(|primitive| primitive.operation.updated_input());
    updated.enumerate().filter_map(|(index, input)| Some((index, input.filter(is_free)?))).collect()
}
