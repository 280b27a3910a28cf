//! Tells what is known of computed integers. A slice from `i` to `i + 4` has a fixed shape, though
//! both its ends depend on the input data.

use super::Binder;
use crate::model::operation::Binary;
use crate::model::{Activation, BinaryFunction, ModelError, OperandId, Operation, limits};

/// How many primitives to look back. A converter's expression for an index has a few.
const FURTHEST: usize = 32;

/// An integer, as a constant plus at most one element of a computed tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    unknown: Option<(OperandId, usize)>,
    offset: i64,
}

impl Term {
    pub fn constant(self) -> Option<i64> {
        self.unknown.is_none().then_some(self.offset)
    }

    /// `self - start`, if that is the same in every run.
    pub fn distance_from(self, start: Self) -> Option<i64> {
        (self.unknown == start.unknown).then(|| self.offset.saturating_sub(start.offset))
    }
}

impl Binder {
    /// As [`Self::integers`], for int32 or int64 that may be computed, and at most one for each axis.
    pub fn terms(&self, role: &str, id: OperandId) -> Result<Vec<Term>, ModelError> {
        self.require_integers(role, id)?;
        let count = self.operand(id).ty.element_count();
        limits::RANK.check(count as u64, || self.invalid(format!("the {role}")).to_string())?;
        Ok((0..count).map(|at| self.term(id, at)).collect())
    }

    fn term(&self, id: OperandId, at: usize) -> Term {
        let (mut element, mut offset) = ((id, at), 0_i64);
        for _ in 0..FURTHEST {
            if let Some(number) = self.integer_at(element) {
                return Term { unknown: None, offset: offset.wrapping_add(number) };
            }
            let Some((source, added)) = self.source(element) else { break };
            (element, offset) = (source, offset.wrapping_add(added));
        }
        Term { unknown: Some(element), offset }
    }

    /// An element of an int32 or int64 constant.
    fn integer_at(&self, (id, at): (OperandId, usize)) -> Option<i64> {
        let operand = self.operand(id);
        if operand.ty.data_type().size() == size_of::<i64>() {
            return operand.constant::<i64>()?.get(at).copied();
        }
        operand.constant::<i32>()?.get(at).map(|&number| number.into())
    }

    /// The element that this one is computed from, and the constant that is added to it.
    #[expect(clippy::wildcard_enum_match_arm, reason = "any other result is simply unknown")]
    fn source(&self, (id, mut at): (OperandId, usize)) -> Option<((OperandId, usize), i64)> {
        // Operands are numbered as they are made, so the primitives are sorted by their outputs.
        let primitives = &self.body.primitives;
        let producer = primitives
            .binary_search_by_key(&Some(&id), |primitive| primitive.outputs.first())
            .ok()?;
        let count = |id| self.operand(id).ty.element_count();
        match primitives[producer].operation {
            Operation::Reshape(ref reshape) => Some(((reshape.input, at), 0)),
            Operation::Concat(ref concat) if concat.axis == 0 => {
                concat.inputs.iter().find_map(|&part| {
                    let Some(later) = at.checked_sub(count(part)) else {
                        return Some(((part, at), 0));
                    };
                    at = later;
                    None
                })
            }
            Operation::Binary(Binary { a, b, function, activation: Activation::None })
                if [a, b].iter().all(|&side| [1, count(id)].contains(&count(side))) =>
            {
                let [a, b] = [a, b].map(|side| (side, at % count(side)));
                match (function, self.integer_at(a), self.integer_at(b)) {
                    (BinaryFunction::Add, Some(number), _) => Some((b, number)),
                    (BinaryFunction::Add, _, Some(number)) => Some((a, number)),
                    (BinaryFunction::Sub, _, Some(number)) => Some((a, number.wrapping_neg())),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
