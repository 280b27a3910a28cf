//! Notices when a node must be studied again.

use std::cell::Cell;

use hexbridge_graph::nodes::{Fact, Operands};

use super::Tensors;

/// What a node's kernel was made from, constants aside.
pub(super) struct Watch {
    /// The inputs that are not constant, as they were.
    facts: Vec<(usize, Fact)>,
    /// For each input, whether the study read its data.
    read: Vec<Cell<bool>>,
    /// The data that it read, end to end.
    bytes: Vec<u8>,
    valid: bool,
}

impl Watch {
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

    /// The inputs for a study, which note what it reads.
    pub fn begin<'a>(&'a mut self, inputs: Tensors<'a>) -> Watched<'a> {
        self.valid = false;
        self.read.fill(Cell::new(false));
        Watched { inputs, read: &self.read }
    }

    /// Remembers the inputs of a study that succeeded.
    pub fn commit(&mut self, inputs: Tensors) {
        self.facts.clear();
        self.bytes.clear();
        for index in (0..self.read.len()).filter(|&index| !inputs.fact(index).is_constant) {
            self.facts.push((index, *inputs.fact(index)));
            if self.read[index].get() {
                self.bytes.extend(inputs.bytes(index).unwrap_or_default());
            }
        }
        self.valid = true;
    }
}

pub(super) struct Watched<'a> {
    inputs: Tensors<'a>,
    read: &'a [Cell<bool>],
}

impl Operands for Watched<'_> {
    fn fact(&self, index: usize) -> &Fact {
        self.inputs.fact(index)
    }

    fn data(&self, index: usize) -> Option<&[u8]> {
        self.read[index].set(true);
        self.inputs.bytes(index)
    }
}
