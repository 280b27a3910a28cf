//! The builder's operations that give truth values, or choose by them.

use super::{ModelBuilder, signed};
use crate::error::Error;
use crate::model::OperandId;
use crate::model::operation::{Reduction, Relation};

/// Operations with [`bool`](crate::DataType::Bool) tensors. Operands broadcast, as in NumPy.
impl ModelBuilder {
    /// Whether `relation` holds between the values of two tensors of any one data type.
    pub fn compare(
        &mut self,
        relation: Relation,
        a: OperandId,
        b: OperandId,
    ) -> Result<OperandId, Error> {
        self.decompose(relation.name(), [a, b], |binder, [a, b]| binder.compare(relation, a, b))
    }

    /// `if_true` where `condition` holds, else `if_false`. The two share a data type and a quantization.
    pub fn select(
        &mut self,
        condition: OperandId,
        if_true: OperandId,
        if_false: OperandId,
    ) -> Result<OperandId, Error> {
        let inputs = [condition, if_true, if_false];
        self.decompose("SELECT_V2", inputs, |binder, [condition, a, b]| {
            binder.select(condition, a, b)
        })
    }

    /// Whether both hold.
    pub fn logical_and(&mut self, a: OperandId, b: OperandId) -> Result<OperandId, Error> {
        self.decompose("LOGICAL_AND", [a, b], |binder, [a, b]| binder.logical_and(a, b))
    }

    /// Whether at least one holds.
    pub fn logical_or(&mut self, a: OperandId, b: OperandId) -> Result<OperandId, Error> {
        self.decompose("LOGICAL_OR", [a, b], |binder, [a, b]| binder.logical_or(a, b))
    }

    /// Whether it does not hold.
    pub fn logical_not(&mut self, input: OperandId) -> Result<OperandId, Error> {
        self.decompose("LOGICAL_NOT", [input], |binder, [input]| binder.logical_not(input))
    }

    /// Whether any element along `axes` holds. They stay with size 1 if `keep_axes`.
    pub fn reduce_any(
        &mut self,
        input: OperandId,
        axes: &[usize],
        keep_axes: bool,
    ) -> Result<OperandId, Error> {
        self.decompose("REDUCE_ANY", [input], |binder, [input]| {
            binder.reduce_truths(input, Reduction::Max, &signed(axes), keep_axes)
        })
    }

    /// Whether every element along `axes` holds. They stay with size 1 if `keep_axes`.
    pub fn reduce_all(
        &mut self,
        input: OperandId,
        axes: &[usize],
        keep_axes: bool,
    ) -> Result<OperandId, Error> {
        self.decompose("REDUCE_ALL", [input], |binder, [input]| {
            binder.reduce_truths(input, Reduction::Min, &signed(axes), keep_axes)
        })
    }
}
