//! Walks a subgraph and binds its operators in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use hexbridge_kernels::ensure_room;

use super::nesting;
use super::packed;
use super::scope::{Scope, Shared, Values};
use super::subgraph::{Operator, Subgraph};
use crate::bind::Binder;
use crate::model::{Model, ModelError};

/// The index of an input that is left out.
pub(super) const OMITTED: i32 = -1;

/// `input_shapes` take the place of those that the subgraph declares.
pub(super) fn decode(
    subgraph: Arc<Subgraph>,
    input_shapes: Option<&[&[usize]]>,
) -> Result<Model, ModelError> {
    // For the lists that have an entry for each tensor, or for each use of one.
    let entries = |(_, it): (_, &Subgraph)| {
        it.tensors.len() + it.operators.iter().flat_map(tensors_of).count()
    };
    ensure_room(with_called(&subgraph).map(entries).sum::<usize>().saturating_mul(32))?;
    for (place, subgraph) in with_called(&subgraph) {
        check_indexes(subgraph, &place)?;
    }
    if subgraph.outputs.is_empty() {
        return Err(ModelError::Malformed("the model has no outputs".to_owned()));
    }
    check_support(&subgraph)?;
    nesting::check(&subgraph)?;
    let (shared, mut binder) = (Shared::new(&subgraph), Binder::default());
    binder.has_placeholders = input_shapes.is_none() && has_open_inputs(&subgraph);
    let (mut scope, mut values) = (Scope::of_entry(&shared), Values::new());
    for (place, &index) in subgraph.inputs.iter().enumerate() {
        scope.tensors.input(
            &mut binder,
            index as usize,
            input_shapes.map(|shapes| shapes[place]),
        )?;
    }
    binder.reserve_operations(subgraph.operators.len(), None)?;
    scope.bind_operators(&mut binder, 0, &mut values)?;
    for (variable, state) in shared.states.take() {
        binder.keep_state(state, values.get(&variable).copied().unwrap_or(state))?;
    }
    let output = |&index: &i32| scope.tensors.output(&mut binder, index as usize);
    let outputs = subgraph.outputs.iter().map(output).collect::<Result<Vec<_>, _>>()?;
    binder.finish(&outputs)
}

pub(super) fn has_open_inputs(subgraph: &Subgraph) -> bool {
    subgraph.inputs.iter().any(|&input| {
        subgraph.tensors.get(input as usize).is_some_and(|input| !input.open_axes().is_empty())
    })
}

/// The entry and all that it calls, each with the words that place something in it.
fn with_called(entry: &Subgraph) -> impl Iterator<Item = (String, &Subgraph)> {
    let called = entry.called.iter().map(|(index, it)| (Some(*index), it));
    [(None, entry)].into_iter().chain(called).map(|(index, it)| (of_subgraph(index), it))
}

/// What follows an operation's or a tensor's number in a message. The entry needs nothing.
pub(super) fn of_subgraph(index: Option<i32>) -> String {
    index.map_or(String::new(), |index| format!(" of subgraph {index}"))
}

fn tensors_of(operator: &Operator) -> impl Iterator<Item = i32> {
    let inputs = operator.inputs.iter().filter(|&&index| index != OMITTED);
    inputs.chain(&operator.outputs).chain(&operator.intermediates).copied()
}

fn check_indexes(subgraph: &Subgraph, place: &str) -> Result<(), ModelError> {
    let count = subgraph.tensors.len();
    let is_wrong = |index: &i32| !usize::try_from(*index).is_ok_and(|index| index < count);
    let wrong = |user: &str, index| {
        Err(ModelError::Malformed(format!(
            "{user}{place} names tensor {index}, but there are {count}"
        )))
    };
    for (user, list) in
        [("the input list", &subgraph.inputs), ("the output list", &subgraph.outputs)]
    {
        if let Some(index) = list.iter().copied().find(is_wrong) {
            return wrong(user, index);
        }
    }
    for (id, operator) in subgraph.operators.iter().enumerate() {
        if let Some(index) = tensors_of(operator).find(is_wrong) {
            let name = operator.code.name().escape_debug();
            return wrong(&format!("operation {id} ({name})"), index);
        }
    }
    Ok(())
}

/// Lists all that the subgraph needs and hexbridge lacks, each with the first place that needs it.
fn check_support(entry: &Subgraph) -> Result<(), ModelError> {
    let mut lacks = BTreeMap::new();
    with_called(entry).for_each(|(place, subgraph)| add_lacks(subgraph, &place, &mut lacks));
    if lacks.is_empty() {
        return Ok(());
    }
    let lacks = lacks.into_iter().map(|(lack, place)| format!("{lack}, first at {place}"));
    Err(ModelError::Unsupported(lacks.collect()))
}

fn add_lacks(subgraph: &Subgraph, place: &str, lacks: &mut BTreeMap<String, String>) {
    let mut tensors: Vec<_> = subgraph.inputs.iter().chain(&subgraph.outputs).copied().collect();
    for (id, operator) in subgraph.operators.iter().enumerate() {
        for lack in operator.lacks() {
            lacks.entry(lack).or_insert_with(|| format!("operation {id}{place}"));
        }
        tensors.extend(tensors_of(operator));
    }
    for index in tensors {
        let tensor = &subgraph.tensors[index as usize];
        if let (Err(lack), false) = (&tensor.data_type, tensor.is_handle()) {
            lacks.entry(lack.clone()).or_insert_with(|| tensor.label(index as usize) + place);
        }
    }
    if let Some(index) = packed::misused(subgraph).next() {
        lacks
            .entry(packed::MISUSE.to_owned())
            .or_insert(subgraph.tensors[index].label(index) + place);
    }
}
