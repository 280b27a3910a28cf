//! Notices when a node's inference must be repeated.

use std::cell::Cell;

use hexbridge_graph::nodes::{Fact, Operands};
use hexbridge_kernels::try_reuse;

use super::Tensors;
use crate::error::Result;

/// The inputs, other than constants, from which a node's simulation was made.
pub(super) struct ChangeTracker {
    /// The inputs that are not constant, as they were.
    facts: Vec<(usize, Fact)>,
    /// For each input, whether the inference read its data.
    read: Vec<Cell<bool>>,
    /// The data that it read, end to end.
    bytes: Vec<u8>,
    valid: bool,
}

impl ChangeTracker {
    pub fn new(inputs: usize) -> Self {
        let read = vec![Cell::new(false); inputs];
        Self { facts: Vec::new(), read, bytes: Vec::new(), valid: false }
    }

    pub fn is_current(&self, inputs: Tensors) -> bool {
        let mut rest = &self.bytes[..];
        let mut same_data = |index| {
            let data = inputs.bytes(index).unwrap_or_default();
            rest.split_off(..data.len()) == Some(data)
        };
        self.valid
            && self.facts.iter().all(|&(index, ref fact)| {
                fact == inputs.fact(index) && (!self.read[index].get() || same_data(index))
            })
    }

    /// Wraps the inputs for an inference, to record which of them it reads.
    pub fn begin<'a>(&'a mut self, inputs: Tensors<'a>) -> TrackedInputs<'a> {
        self.valid = false;
        self.read.fill(Cell::new(false));
        TrackedInputs { inputs, read: &self.read }
    }

    /// Remembers the inputs of an inference that succeeded.
    pub fn commit(&mut self, inputs: Tensors) -> Result<()> {
        let varying = (0..self.read.len()).filter(|&index| !inputs.fact(index).is_constant);
        let read = varying.clone().filter(|&index| self.read[index].get());
        try_reuse(&mut self.bytes, read.map(|index| inputs.fact(index).len).sum())?;
        self.facts.clear();
        for index in varying {
            self.facts.push((index, *inputs.fact(index)));
            if self.read[index].get() {
                self.bytes.extend(inputs.bytes(index).unwrap_or_default());
            }
        }
        self.valid = true;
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
