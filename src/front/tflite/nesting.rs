//! Bounds what the calls between subgraphs add up to, before any of them is decoded.
//!
//! A subgraph is decoded anew for each call, since its shapes and constants may differ. A small file
//! could otherwise ask for work that grows exponentially, or never ends.

use std::collections::HashMap;

use super::operators::Control;
use super::subgraph::Subgraph;
use crate::model::{ModelError, limits};

/// The size of a subgraph with all its calls written out.
#[derive(Clone, Copy)]
struct Size {
    depth: u64,
    operations: u64,
    tensors: u64,
    /// Of the names and lists that decoding goes through.
    bytes: u64,
}

pub(super) fn check(entry: &Subgraph) -> Result<(), ModelError> {
    if !entry.called.is_empty() {
        size(entry, entry, 0, &mut HashMap::new())?;
    }
    Ok(())
}

/// `known` has `None` for the subgraphs that have led to this one, which number `depth`.
fn size(
    entry: &Subgraph,
    subgraph: &Subgraph,
    depth: u64,
    known: &mut HashMap<i32, Option<Size>>,
) -> Result<Size, ModelError> {
    let subject = || "the model, with each call of a subgraph written out,".to_owned();
    limits::NESTING.check(depth, subject)?;
    let mut total = own_size(subgraph);
    for &index in subgraph.calls() {
        let called = match known.get(&index) {
            Some(&Some(size)) => size,
            Some(None) => {
                return Err(ModelError::Malformed(format!(
                    "subgraph {index} calls itself, directly or through others; recursion is not supported"
                )));
            }
            None => {
                known.insert(index, None);
                let called = size(entry, &entry.called[&index], depth + 1, known)?;
                known.insert(index, Some(called));
                called
            }
        };
        total = Size {
            depth: total.depth.max(called.depth + 1),
            operations: total.operations + called.operations,
            tensors: total.tensors + called.tensors,
            bytes: total.bytes + called.bytes,
        };
        limits::NESTING.check(total.depth, subject)?;
        limits::OPERATIONS.check(total.operations, subject)?;
        limits::TENSORS.check(total.tensors, subject)?;
        limits::MEMORY_BYTES.check(total.bytes, subject)?;
    }
    Ok(total)
}

fn own_size(subgraph: &Subgraph) -> Size {
    // About what a use of a tensor takes once it is decoded.
    const LINK_BYTES: usize = 64;
    let tensors = subgraph.tensors.iter().map(|tensor| {
        tensor.name.len() + size_of_val(&tensor.scales[..]) + size_of_val(&tensor.zero_points[..])
    });
    let operators = subgraph.operators.iter().map(|operator| {
        let name = if let Some(Control::Handle(name)) = operator.control() { name } else { "" };
        name.len() + LINK_BYTES * (operator.inputs.len() + operator.outputs.len())
    });
    let ports = LINK_BYTES * (subgraph.inputs.len() + subgraph.outputs.len());
    Size {
        depth: 0,
        operations: subgraph.operators.len() as u64,
        tensors: subgraph.tensors.len() as u64,
        bytes: tensors.chain(operators).chain([ports]).map(|bytes| bytes as u64).sum(),
    }
}
