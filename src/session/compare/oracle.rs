//! Finds the primitives of the unrewritten model that a rewritten primitive stands for.

use std::collections::BTreeSet;

use crate::model::{Body, Primitive};

pub(super) struct Oracle<'a> {
    unrewritten: &'a Body,
    producers: Vec<Option<usize>>,
    /// For each operand of the unrewritten model, whether the comparison has reached its value.
    is_known: Vec<bool>,
}

impl<'a> Oracle<'a> {
    pub fn new(unrewritten: &'a Body) -> Self {
        let (producers, is_known) = (unrewritten.producers(), unrewritten.given_operands());
        Self { unrewritten, producers, is_known }
    }

    /// What computed the outputs of `primitive` before the passes, from the values known so far.
    /// `None` if no pass has changed it, or if a pass has added one of its outputs.
    ///
    /// It must be called for each primitive of the rewritten model, in order.
    pub fn originals(&mut self, primitive: &Primitive) -> Option<Vec<&'a Primitive>> {
        let primitives = &self.unrewritten.primitives;
        let producers = primitive.outputs.iter().map(|output| self.producers[output.index()]);
        let originals = producers.collect::<Option<Vec<_>>>().and_then(|mut pending| {
            if primitives[pending[0]] == *primitive {
                return None;
            }
            let mut needed = BTreeSet::new();
            while let Some(index) = pending.pop() {
                if needed.insert(index) {
                    let inputs = primitives[index].operation.inputs().into_iter();
                    let unknown = inputs.filter(|input| !self.is_known[input.index()]);
                    pending.extend(unknown.filter_map(|input| self.producers[input.index()]));
                }
            }
            Some(needed.into_iter().map(|index| &primitives[index]).collect())
        });
        primitive.outputs.iter().for_each(|output| self.is_known[output.index()] = true);
        originals
    }
}
