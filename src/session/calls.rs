//! Cuts the DSP's work into calls whose inputs and outputs FastRPC can carry.

use std::ops::Range;

use foldhash::HashSet;
use hexbridge_graph::{MOST_INPUTS, MOST_OUTPUTS};

use crate::model::{Body, OperandId};

/// When each operand is last read, for primitives that run in a given order.
pub(super) struct Lifetimes<'a> {
    body: &'a Body,
    order: &'a [usize],
    /// For each operand, a place in `order`. A result of the model is read after the last place.
    last_read: Vec<usize>,
}

impl<'a> Lifetimes<'a> {
    pub fn new(body: &'a Body, order: &'a [usize]) -> Self {
        let mut last_read = vec![0; body.operands.0.len()];
        for (place, &primitive) in order.iter().enumerate() {
            body.primitives[primitive]
                .operation
                .inputs()
                .iter()
                .for_each(|input| last_read[input.index()] = place);
        }
        body.results().for_each(|result| last_read[result.index()] = order.len());
        Self { body, order, last_read }
    }

    /// What the primitives at `places` write and later ones read.
    pub fn outputs(&self, places: Range<usize>) -> Vec<OperandId> {
        let written = self.order[places.clone()]
            .iter()
            .flat_map(|&primitive| &self.body.primitives[primitive].outputs);
        written.copied().filter(|output| self.last_read[output.index()] >= places.end).collect()
    }

    /// The end of the longest call that starts with the first of `places`, if there is any.
    pub fn end_of_call(&self, places: Range<usize>) -> Option<usize> {
        let (mut inputs, mut outputs) = (HashSet::default(), HashSet::default());
        // What is read after all of `places` stays an output, however long the call grows.
        let (mut lasting_outputs, mut end) = (0, None);
        for place in places.clone() {
            let primitive = &self.body.primitives[self.order[place]];
            let read = primitive.operation.inputs();
            inputs.extend(
                read.iter()
                    .copied()
                    .filter(|id| self.body.operands[*id].data.is_none() && !outputs.contains(id)),
            );
            for id in read.iter().filter(|id| self.last_read[id.index()] == place) {
                outputs.remove(id);
            }
            for id in primitive.outputs.iter().filter(|id| self.last_read[id.index()] > place) {
                outputs.insert(*id);
                lasting_outputs += usize::from(self.last_read[id.index()] >= places.end);
            }
            if inputs.len() > MOST_INPUTS || lasting_outputs > MOST_OUTPUTS {
                break;
            }
            if outputs.len() <= MOST_OUTPUTS {
                end = Some(place + 1);
            }
        }
        end
    }
}
