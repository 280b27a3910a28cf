//! Notices when a node's inference must be repeated.

use std::cell::Cell;

use hexbridge_graph::nodes::{Fact, Operands};
use hexbridge_kernels::try_reuse;

use super::Tensors;
use crate::error::Result;

/// Counts the changes to a graph's facts. While it stays, no node needs to compare its own.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Revision(u64);

impl Revision {
    pub fn advance(&mut self) {
        self.0 += 1;
    }
}

/// The inputs, other than constants, from which a node's simulation was made.
pub(super) struct ChangeTracker {
    /// The inputs that are not constant, as they were.
    facts: Vec<(usize, Fact)>,
    /// For each input, whether the inference read its data.
    read: Vec<Cell<bool>>,
    /// The inputs whose data it read and whose facts do not have that, and the data, end to end.
    compared: Vec<usize>,
    bytes: Vec<u8>,
    /// The graph's [`Revision`] at which the facts were last as they are here, if the simulation is good.
    checked: Option<Revision>,
}

impl ChangeTracker {
    pub fn new(inputs: usize) -> Self {
        let read = vec![Cell::new(false); inputs];
        Self {
            facts: Vec::new(),
            read,
            compared: Vec::with_capacity(inputs),
            bytes: Vec::new(),
            checked: None,
        }
    }

    pub fn is_current(&mut self, inputs: Tensors, revision: Revision) -> bool {
        let same_facts = || self.facts.iter().all(|(index, fact)| fact == inputs.fact(*index));
        self.checked =
            self.checked.filter(|&checked| checked == revision || same_facts()).and(Some(revision));
        let mut rest = &self.bytes[..];
        self.checked.is_some()
            && self.compared.iter().all(|&index| {
                let data = inputs.bytes(index).unwrap_or_default();
                rest.split_off(..data.len()) == Some(data)
            })
    }

    /// Wraps the inputs for an inference, to record which of them it reads.
    pub fn begin<'a>(&'a mut self, inputs: Tensors<'a>) -> TrackedInputs<'a> {
        self.checked = None;
        self.read.fill(Cell::new(false));
        TrackedInputs { inputs, read: &self.read }
    }

    /// Remembers the inputs of an inference that succeeded.
    pub fn commit(&mut self, inputs: Tensors, revision: Revision) -> Result<()> {
        let varying = (0..self.read.len()).filter(|&index| !inputs.fact(index).is_constant);
        self.facts.clear();
        self.facts.extend(varying.clone().map(|index| (index, *inputs.fact(index))));
        self.compared.clear();
        self.compared.extend(
            varying.filter(|&index| self.read[index].get() && inputs.fact(index).scalar.is_none()),
        );
        try_reuse(
            &mut self.bytes,
            self.compared.iter().map(|&index| inputs.fact(index).len).sum(),
        )?;
        for &index in &self.compared {
            self.bytes.extend(inputs.bytes(index).unwrap_or_default());
        }
        self.checked = Some(revision);
        Ok(())
    }
}

pub(super) struct TrackedInputs<'a> {
    inputs: Tensors<'a>,
    read: &'a [Cell<bool>],
}

impl Operands for TrackedInputs<'_> {
    fn fact(&self, index: usize) -> &Fact {
        self.inputs.fact(index)
    }

    fn data(&self, index: usize) -> Option<&[u8]> {
        self.read[index].set(true);
        self.inputs.bytes(index)
    }
}
