//! Branches and loops. Each owns its two bodies, which are models of their own.

use std::fmt;
use std::sync::Arc;

use super::checks::{self, require};
use super::{Inferred, Signature};
use crate::model::{DataType, Element, Model, OperandId, Operands, TensorType};

/// Runs one of two bodies, or both in turn for as long as the first says so.
///
/// Its first outputs are the carried values: they start as `carried`, and each body may read and
/// replace them. The others are the branches' results, or a loop's condition. It has no other
/// effect, so a variable that a body assigns is one of the carried values.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ControlFlow {
    pub kind: Flow,
    pub carried: Vec<OperandId>,
    pub bodies: [InnerBody; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flow {
    If { condition: OperandId },
    While,
}

impl Flow {
    /// What reports call the two bodies.
    pub fn roles(self) -> [&'static str; 2] {
        match self {
            Self::If { .. } => ["then", "else"],
            Self::While => ["condition", "body"],
        }
    }
}

#[derive(Clone)]
pub(crate) struct InnerBody {
    /// It has no states.
    pub model: Model,
    /// What each of its inputs is given.
    pub arguments: Vec<Argument>,
    /// The operation's output that each of its outputs goes to. Any further outputs are `Fixed`
    /// inputs, listed so that they last from one iteration to the next.
    pub destinations: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Argument {
    /// The latest carried value of this index.
    Carried(usize),
    /// An operand of the enclosing body.
    Fixed(OperandId),
}

impl InnerBody {
    /// The operation's outputs that it reads or writes.
    pub fn touched(&self) -> impl Iterator<Item = usize> {
        let read = self.arguments.iter().filter_map(|&argument| match argument {
            Argument::Carried(place) => Some(place),
            Argument::Fixed(_) => None,
        });
        read.chain(self.destinations.iter().copied())
    }

    /// The type of each output that has a destination, with that destination.
    fn written(&self) -> impl Iterator<Item = (&TensorType, usize)> {
        self.model.outputs().iter().map(|port| &port.ty).zip(self.destinations.iter().copied())
    }
}

impl PartialEq for InnerBody {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.model.0, &other.model.0)
            && (&self.arguments, &self.destinations) == (&other.arguments, &other.destinations)
    }
}

impl fmt::Debug for InnerBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} -> {:?}", self.arguments, self.destinations)
    }
}

impl ControlFlow {
    /// The types of the carried values, and then of the first body's results.
    pub fn output_types<'a>(&'a self, operands: &'a Operands) -> Vec<&'a TensorType> {
        let carried = self.carried.iter().map(|&id| &operands[id].ty);
        let results = self.bodies[0].written().filter(|&(_, place)| place >= self.carried.len());
        carried.chain(results.map(|(ty, _)| ty)).collect()
    }

    /// Describes an output whose shape or data type depends on the bodies that run, if there is one.
    /// Codes are copied as they are, so scales may differ.
    pub fn varying_output(&self, operands: &Operands) -> Option<String> {
        let types = self.output_types(operands);
        self.bodies.iter().flat_map(InnerBody::written).find_map(|(found, place)| {
            let expected = types[place];
            // Converters mix up a scalar and a list of one.
            let are_single = found.element_count() == 1 && expected.element_count() == 1;
            let fits = found.data_type() == expected.data_type()
                && (are_single || found.shape == expected.shape);
            (!fits).then(|| match place.checked_sub(self.carried.len()) {
                Some(index) => format!("result {index} is {expected} or {found}, by the branch"),
                None => format!("a body turns a value of {expected} into {found}"),
            })
        })
    }
}

impl Signature for ControlFlow {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        let condition = match &mut self.kind {
            Flow::If { condition } => Some(condition),
            Flow::While => None,
        };
        let arguments = self.bodies.iter_mut().flat_map(|body| &mut body.arguments);
        let fixed = arguments.filter_map(|argument| match argument {
            Argument::Fixed(id) => Some(id),
            Argument::Carried(_) => None,
        });
        condition.into_iter().chain(&mut self.carried).chain(fixed).collect()
    }

    fn infer(&self, operands: &Operands, _: &[Element]) -> Inferred {
        let types = self.output_types(operands);
        let results = &types[self.carried.len()..];
        let condition = match (self.kind, results) {
            (Flow::If { condition }, _) => &operands[condition].ty,
            (Flow::While, &[condition]) => condition,
            (Flow::While, _) => {
                return Err(format!("the condition has {} outputs; expected 1", results.len()));
            }
        };
        require!(
            condition.data_type() == DataType::Bool && condition.element_count() == 1,
            "the condition is {condition}; expected one bool"
        );
        Ok(types.into_iter().map(|ty| ty.shape.clone()).collect())
    }
}

/// Joins a slice of `list`, then `rows`, then another slice of `list` along the first axis.
///
/// Converters write this to store a time step's result. The slices' sizes are computed, but together
/// they must be all of `list` except the place of `rows`, which a run checks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ReplaceRows {
    pub list: OperandId,
    pub rows: OperandId,
    /// The begins and the sizes of the slice before `rows`. A size of -1 takes what is left.
    pub head: [OperandId; 2],
    /// Those of the slice after them.
    pub tail: [OperandId; 2],
}

impl Signature for ReplaceRows {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        let bounds = self.head.iter_mut().chain(&mut self.tail);
        [&mut self.list, &mut self.rows].into_iter().chain(bounds).collect()
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let ([result], list, rows) =
            (checks::results(results)?, &operands[self.list], &operands[self.rows]);
        checks::same_element(list, result)?;
        checks::same_element(rows, result)?;
        checks::has_axis(list, 0)?;
        checks::has_axis(rows, 0)?;
        checks::has_shape(
            "middle input",
            rows,
            &[&rows.shape()[..1], &list.shape()[1..]].concat(),
        )?;
        for bounds in self.head.iter().chain(&self.tail).map(|&id| &operands[id]) {
            let (role, element) = ("begin or size of a slice", &bounds.ty.element);
            require!(checks::is_integer(element), "the {role} is {element}; expected an integer");
            checks::has_shape(role, bounds, &[list.shape().len()])?;
        }
        Ok(vec![list.shape().to_vec()])
    }

    fn updated_input(&self) -> Option<OperandId> {
        Some(self.list)
    }
}
