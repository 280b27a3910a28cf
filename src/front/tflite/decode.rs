//! Walks a subgraph and binds its operators in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use hexbridge_kernels::ensure_room;

use super::call::Call;
use super::packed;
use super::subgraph::{Operator, Subgraph};
use super::tensors::Tensors;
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
    let links = subgraph.operators.iter().flat_map(tensors_of).count();
    ensure_room((subgraph.tensors.len() + links).saturating_mul(32))?;
    check_indexes(&subgraph)?;
    check_support(&subgraph)?;
    let (mut binder, mut tensors) = (Binder::default(), Tensors::new(&subgraph));
    for (place, &index) in subgraph.inputs.iter().enumerate() {
        tensors.input(&mut binder, index as usize, input_shapes.map(|shapes| shapes[place]))?;
    }
    for operator in &subgraph.operators {
        binder.begin(operator.code.name())?;
        Call::new(&mut binder, &mut tensors, operator).decode()?;
    }
    let output = |&index: &i32| {
        let operand = tensors.read(&mut binder, index as usize)?;
        let missing = || format!("the model's output {}", tensors.missing(index as usize));
        operand.ok_or_else(|| ModelError::Malformed(missing()))
    };
    let outputs = subgraph.outputs.iter().map(output).collect::<Result<Vec<_>, _>>()?;
    binder.finish(&outputs)
}

fn tensors_of(operator: &Operator) -> impl Iterator<Item = i32> {
    let inputs = operator.inputs.iter().filter(|&&index| index != OMITTED);
    inputs.chain(&operator.outputs).chain(&operator.intermediates).copied()
}

fn check_indexes(subgraph: &Subgraph) -> Result<(), ModelError> {
    let count = subgraph.tensors.len();
    let is_wrong = |index: &i32| !usize::try_from(*index).is_ok_and(|index| index < count);
    let wrong = |user: &str, index| {
        Err(ModelError::Malformed(format!("{user} names tensor {index}, but there are {count}")))
    };
    for (user, list) in
        [("the input list", &subgraph.inputs), ("the output list", &subgraph.outputs)]
    {
        if let Some(index) = list.iter().copied().find(is_wrong) {
            return wrong(user, index);
        }
    }
    if subgraph.outputs.is_empty() {
        return Err(ModelError::Malformed("the model has no outputs".to_owned()));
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
fn check_support(subgraph: &Subgraph) -> Result<(), ModelError> {
    let mut lacks = BTreeMap::new();
    let mut tensors: Vec<_> = subgraph.inputs.iter().chain(&subgraph.outputs).copied().collect();
    for (id, operator) in subgraph.operators.iter().enumerate() {
        for lack in operator.lacks(&subgraph.tensors) {
            lacks.entry(lack).or_insert_with(|| format!("operation {id}"));
        }
        tensors.extend(tensors_of(operator));
    }
    for index in tensors {
        let tensor = &subgraph.tensors[index as usize];
        if let Err(lack) = &tensor.data_type {
            lacks.entry(lack.clone()).or_insert_with(|| tensor.label(index as usize));
        }
    }
    if let Some(index) = packed::misused(subgraph).next() {
        lacks.insert(packed::MISUSE.to_owned(), subgraph.tensors[index].label(index));
    }
    if lacks.is_empty() {
        return Ok(());
    }
    let lacks = lacks.into_iter().map(|(lack, place)| format!("{lack}, first at {place}"));
    Err(ModelError::Unsupported(lacks.collect()))
}
