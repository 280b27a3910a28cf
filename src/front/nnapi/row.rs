//! A row: the signature and the decoder of one NNAPI operation, and the parts that rows share.

use std::ops::RangeInclusive;

use super::codes::OperationCode;
use super::cursor::Cursor;
use super::operand::OperandCode::{
    self, Quant8, Quant8Signed, TensorFloat16, TensorFloat32, TensorInt32,
};
use super::operations::Decoded;
use super::signature::Slot::{self, Data, Either, FloatsOr, Int, Tensor, Times};
use super::signature::{Rule, Signature};

pub(super) struct Row {
    pub code: OperationCode,
    pub signature: Signature,
    /// `None` if hexbridge only validates the operation.
    pub decode: Option<fn(&mut Cursor) -> Decoded>,
}

/// An operation whose data has one of the types `data`. Unless a method below says
/// otherwise, it takes any rank and has one output of that type.
pub(super) const fn row(
    code: OperationCode,
    data: &'static [OperandCode],
    inputs: &'static [Slot],
    decode: fn(&mut Cursor) -> Decoded,
) -> Row {
    Row { decode: Some(decode), ..declined(code, data, inputs) }
}

/// As [`row`], for an operation that no device runs.
pub(super) const fn declined(
    code: OperationCode,
    data: &'static [OperandCode],
    inputs: &'static [Slot],
) -> Row {
    let signature =
        Signature { data, ranks: 1..=usize::MAX, inputs, outputs: &[Data], rule: |_, _| Ok(()) };
    Row { code, signature, decode: None }
}

impl Row {
    pub const fn outputs(mut self, outputs: &'static [Slot]) -> Self {
        self.signature.outputs = outputs;
        self
    }

    /// Only for ranks that Android checks when the operation is added. Binding checks the others.
    pub const fn ranks(mut self, ranks: RangeInclusive<usize>) -> Self {
        self.signature.ranks = ranks;
        self
    }

    pub const fn up_to_4d(self) -> Self {
        self.ranks(1..=4)
    }

    pub const fn rule(mut self, rule: Rule) -> Self {
        self.signature.rule = rule;
        self
    }
}

pub(super) const FLOATS: &[OperandCode] = &[TensorFloat32, TensorFloat16];
pub(super) const FLOATS_AND_QUANT8: &[OperandCode] =
    &[TensorFloat32, TensorFloat16, Quant8, Quant8Signed];
pub(super) const FLOATS_AND_INTS: &[OperandCode] = &[TensorFloat32, TensorFloat16, TensorInt32];
pub(super) const NUMERIC: &[OperandCode] =
    &[TensorFloat32, TensorFloat16, Quant8, Quant8Signed, TensorInt32];

pub(super) const INT32_TENSOR: Slot = Tensor(&[TensorInt32]);
pub(super) const BIAS: Slot = FloatsOr(&[TensorInt32]);
/// A padding scheme, or the amounts on the left, right, top and bottom.
pub(super) const PADDING: Slot = Either(&[Int], &[Times(4, &Int)]);
/// Width and height.
pub(super) const PAIR: Slot = Times(2, &Int);
