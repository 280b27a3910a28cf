//! The sizes past which a model is refused, before anything large is allocated.

use thiserror::Error;

use super::TensorType;

/// One bound on a model's size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    unit: &'static str,
    pub most: u64,
}

pub(crate) const RANK: Limit = Limit { unit: "axes", most: 8 };
pub(crate) const TENSOR_BYTES: Limit = Limit { unit: "bytes", most: 1 << 30 };
/// Bounds each of: the constants that are computed while a model is read, its packed weights, the
/// constants of its node lists, and the memory of a session.
pub(crate) const MEMORY_BYTES: Limit = Limit { unit: "bytes", most: (1 << 31) - 1 };
pub(crate) const OPERATIONS: Limit = Limit { unit: "operations", most: 1_000_000 };
/// An HTML page takes about a kilobyte for each.
#[cfg(feature = "report")]
pub(crate) const REPORTED_OPERATIONS: Limit = Limit { unit: "operations", most: 100_000 };
pub(crate) const TENSORS: Limit = Limit { unit: "tensors", most: 4_000_000 };
/// Bounds the stack that reading, planning and running take for bodies inside bodies.
pub(crate) const NESTING: Limit = Limit { unit: "levels of nested calls", most: 16 };
/// Bounds each stride, dilation, window and padding, so that arithmetic on them cannot overflow.
pub(crate) const WINDOW: Limit = Limit { unit: "elements", most: 1 << 24 };
/// Bounds what is decomposed into primitives for each index: an RNN's time, and a 3D filter's depth.
pub(crate) const UNROLLED: Limit = Limit { unit: "steps", most: 100_000 };
/// Bounds the work of one operation. A large network needs a few hundredths of this in all.
pub(crate) const MULTIPLY_ADDS: Limit = Limit { unit: "multiply-adds", most: 1 << 38 };

/// A model is larger than hexbridge takes.
#[derive(Clone, Debug, Error)]
#[error("{subject} needs {needed} {unit}; the limit is {limit}")]
#[non_exhaustive]
pub struct LimitError {
    /// What is too large.
    pub subject: String,
    /// What is counted, such as "bytes".
    pub unit: &'static str,
    /// How many it needs.
    pub needed: u64,
    /// How many it may have.
    pub limit: u64,
}

impl Limit {
    pub fn check(self, needed: u64, subject: impl FnOnce() -> String) -> Result<(), LimitError> {
        if needed <= self.most {
            return Ok(());
        }
        Err(LimitError { subject: subject(), unit: self.unit, needed, limit: self.most })
    }
}

pub(crate) fn check_packed(bytes: u64) -> Result<(), LimitError> {
    MEMORY_BYTES.check(bytes, || "packing the weights".to_owned())
}

pub(crate) fn check_tensor(name: &str, ty: &TensorType) -> Result<(), LimitError> {
    RANK.check(ty.shape.len() as u64, || super::error::tensor_label(name))?;
    // Empty axes count as 1, so that no partial product of a shape overflows either.
    let sizes = ty.shape.iter().map(|&size| size.max(1) as u64);
    let bytes = sizes.fold(ty.data_type().size() as u64, u64::saturating_mul);
    TENSOR_BYTES
        .check(bytes, || format!("{} of shape {:?}", super::error::tensor_label(name), ty.shape))
}
