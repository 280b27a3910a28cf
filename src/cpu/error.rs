//! Why a kernel cannot be made or run.

use hexbridge_kernels::{ConvError, OutOfMemory};
use thiserror::Error;

use crate::model::{LimitError, ModelError, OperationId};

#[derive(Clone, Debug, Error)]
pub(crate) enum KernelError {
    /// The primitive, or in a run the data that it was given, is at fault.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Limit(#[from] LimitError),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}

impl From<ConvError> for KernelError {
    fn from(error: ConvError) -> Self {
        if let ConvError::OutOfMemory(error) = error {
            return error.into();
        }
        let ConvError::TooLarge { what, unit, needed, limit } = error else {
            return Self::Invalid(error.to_string());
        };
        let (needed, limit) = (needed as u64, limit as u64);
        LimitError { subject: what.to_owned(), unit, needed, limit }.into()
    }
}

impl KernelError {
    /// The error as that of the operation `id`, whose name is `kind`.
    pub fn in_operation(self, id: OperationId, kind: &str) -> ModelError {
        let about = |reason| ModelError::Operation {
            id,
            kind: kind.to_owned(),
            reason,
            not_constant: false,
        };
        match self {
            Self::Invalid(reason) => about(reason),
            Self::Limit(limit) => {
                LimitError { subject: about(limit.subject).to_string(), ..limit }.into()
            }
            Self::OutOfMemory(error) => error.into(),
        }
    }
}
