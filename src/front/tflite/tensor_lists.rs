//! Recognizes how a loop stores one time step in a list: the rows before it and the rows after it
//! are two `SLICE`s of computed size, which a `CONCATENATION` joins around the new row.
//!
//! The slices' shapes depend on the data, but that of the result does not.

use std::collections::{HashMap, HashSet};

use super::builtin::Builtin;
use super::call::Decoded;
use super::operators::concatenation_axis;
use super::scope::Scope;
use super::subgraph::{Code, Operator, Subgraph};
use crate::bind::Binder;
use crate::model::operation::{Convert, ReplaceRows};

/// The places of the operators that may form the pattern.
#[derive(Default)]
pub(super) struct RowReplacements {
    /// The two slices of each concatenation, which are bound together with it.
    slices: HashMap<usize, [usize; 2]>,
    all_slices: HashSet<usize>,
}

impl RowReplacements {
    pub fn find(subgraph: &Subgraph) -> Self {
        let operators = &subgraph.operators;
        let (mut found, mut slices, mut readers) =
            (Self::default(), HashMap::new(), HashMap::new());
        for (place, operator) in operators.iter().enumerate() {
            if let (&[list, _, _], &[output]) = (&operator.inputs[..], &operator.outputs[..])
                && operator.code == Code::Builtin(Builtin::SLICE as i32)
            {
                slices.insert(output, (place, list));
            }
        }
        let read = operators.iter().flat_map(|operator| &operator.inputs).chain(&subgraph.outputs);
        for tensor in read.filter(|tensor| slices.contains_key(tensor)) {
            *readers.entry(tensor).or_insert(0) += 1;
        }
        for (place, operator) in operators.iter().enumerate() {
            if let (&[head, _, tail], [_]) = (&operator.inputs[..], &operator.outputs[..])
                && let (Some(&(first, list)), Some(&(second, other))) =
                    (slices.get(&head), slices.get(&tail))
                && let Some(tensor) = subgraph.tensors.get(list as usize)
                && joins_rows(operator, tensor.shape.len())
                && list == other
                && !tensor.is_variable
                && first.max(second) < place
                && (readers[&head], readers[&tail]) == (1, 1)
            {
                found.slices.insert(place, [first, second]);
                found.all_slices.extend([first, second]);
            }
        }
        found
    }

    pub fn slices_of(&self, concatenation: usize) -> Option<[usize; 2]> {
        self.slices.get(&concatenation).copied()
    }

    pub fn has_slice(&self, place: usize) -> bool {
        self.all_slices.contains(&place)
    }
}

fn joins_rows(operator: &Operator, rank: usize) -> bool {
    concatenation_axis(operator).is_some_and(|axis| axis == 0 || i64::from(axis) == -(rank as i64))
}

impl Scope<'_> {
    /// Binds the three operators as one. Returns false instead if the first slice has a constant size.
    pub fn replace_rows(
        &mut self,
        binder: &mut Binder,
        concatenation: &Operator,
        slices: [&Operator; 2],
    ) -> Decoded<bool> {
        let mut bounds = |slice: &Operator| -> Decoded<_> {
            Ok([self.value(binder, slice.inputs[1])?, self.value(binder, slice.inputs[2])?])
        };
        let (head, tail) = (bounds(slices[0])?, bounds(slices[1])?);
        if binder.operand(head[1]).data.is_some() {
            return Ok(false);
        }
        let output = concatenation.outputs[0] as usize;
        let element = self.tensors.ty(output)?.element;
        let mut part = |tensor: i32| {
            let input = self.value(binder, tensor)?;
            let own = binder.element(input);
            match own != element && own.data_type == element.data_type {
                true => binder.add(Convert { input }, element.clone()),
                false => Ok(input),
            }
        };
        let (list, rows) = (part(slices[0].inputs[0])?, part(concatenation.inputs[1])?);
        let result = binder.add(ReplaceRows { list, rows, head, tail }, element)?;
        self.tensors.write(binder, output, result).map(|()| true)
    }
}
