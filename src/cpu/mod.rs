//! Runs steps on the CPU.

use bytes::Bytes;
use thiserror::Error;

use crate::model::{Operands, Step};

/// A step cannot run on the data that it was given.
#[derive(Debug, Error)]
#[error("{0}")]
pub(crate) struct Fault(pub String);

/// Computes the results of a step whose inputs are all constant.
pub(crate) fn evaluate(_operands: &Operands, _step: &Step) -> Result<Vec<Bytes>, Fault> {
    Err(Fault("no CPU kernel".to_owned()))
}
