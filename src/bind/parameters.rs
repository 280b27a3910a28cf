//! Reads the parameters that formats store in tensors, or as signed numbers.

use bytemuck::Pod;

use super::Binder;
use crate::model::operation::checks;
use crate::model::{DataType, ModelError, Operand, OperandId, limits};

/// More than any list of sizes or axes holds, so that a damaged one is refused before it is copied.
const LONGEST_LIST: usize = limits::OPERATIONS.most as usize;

fn widened<T: Pod + Into<i64>>(operand: &Operand) -> Option<Vec<i64>> {
    operand.constant::<T>().map(|values| values.iter().map(|&value| value.into()).collect())
}

impl Binder {
    /// The values of a constant of signed integers, which is the current operation's `role`.
    #[expect(clippy::wildcard_enum_match_arm, reason = "any other type is refused by name")]
    pub fn integers(&self, role: &str, id: OperandId) -> Result<Vec<i64>, ModelError> {
        let operand = self.operand(id);
        let values = match operand.ty.data_type() {
            _ if operand.ty.element_count() > LONGEST_LIST => {
                return Err(
                    self.invalid(format!("the {role} is {}; expected a short list", operand.ty))
                );
            }
            DataType::I8 => widened::<i8>(operand),
            DataType::I16 => widened::<i16>(operand),
            DataType::I32 => widened::<i32>(operand),
            DataType::I64 => widened::<i64>(operand),
            other => {
                return Err(
                    self.invalid(format!("the {role} is {other}; expected signed integers"))
                );
            }
        };
        values.ok_or_else(|| self.not_constant(role))
    }

    pub(super) fn require_integers(&self, role: &str, id: OperandId) -> Result<(), ModelError> {
        let found = self.operand(id).ty.data_type();
        if !matches!(found, DataType::I32 | DataType::I64) {
            return Err(self.invalid(format!("the {role} is {found}; expected int32 or int64")));
        }
        Ok(())
    }

    /// A number that cannot be negative.
    pub fn size(&self, role: &str, value: impl Into<i64>) -> Result<usize, ModelError> {
        let value = value.into();
        value
            .try_into()
            .map_err(|_| self.invalid(format!("the {role} is {value}; expected 0 or more")))
    }

    /// As [`Self::integers`], for numbers that cannot be negative.
    pub fn sizes(&self, role: &str, id: OperandId) -> Result<Vec<usize>, ModelError> {
        self.integers(role, id)?.into_iter().map(|value| self.size(role, value)).collect()
    }

    /// As [`Self::sizes`], for exactly `N` numbers.
    pub fn size_array<const N: usize>(
        &self,
        role: &str,
        id: OperandId,
    ) -> Result<[usize; N], ModelError> {
        let sizes = self.sizes(role, id)?;
        let count = sizes.len();
        sizes
            .try_into()
            .map_err(|_| self.invalid(format!("the {role} has {count} values; expected {N}")))
    }

    /// A constant of shape `[n, 2]`: amounts before and after.
    pub fn size_pairs(&self, role: &str, id: OperandId) -> Result<Vec<[usize; 2]>, ModelError> {
        match self.shape(id) {
            [_, 2] => Ok(self.sizes(role, id)?.as_chunks().0.to_vec()),
            shape => Err(self.invalid(format!("the {role} has shape {shape:?}; expected [n, 2]"))),
        }
    }

    /// The shape of an operand that must have `N` axes.
    pub fn shape_array<const N: usize>(
        &self,
        role: &str,
        id: OperandId,
    ) -> Result<[usize; N], ModelError> {
        checks::sizes(role, self.operand(id)).map_err(|reason| self.invalid(reason))
    }

    /// Requires an operand of exactly this data type and shape.
    pub fn expect(
        &self,
        role: &str,
        id: OperandId,
        data_type: DataType,
        shape: &[usize],
    ) -> Result<(), ModelError> {
        let operand = self.operand(id);
        let fits =
            checks::has_type(role, operand, data_type).and(checks::has_shape(role, operand, shape));
        fits.map_err(|reason| self.invalid(reason))
    }

    /// One of `rank` axes; a negative one counts from the end.
    pub fn axis(&self, axis: impl Into<i64>, rank: usize) -> Result<usize, ModelError> {
        let (axis, count) = (axis.into(), rank as i64);
        if !(-count..count).contains(&axis) {
            return Err(self.invalid(format!("axis {axis} is out of range for rank {rank}")));
        }
        Ok(axis.rem_euclid(count) as usize)
    }
}
