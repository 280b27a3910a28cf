//! The one error type of the public API.

use thiserror::Error;

use crate::model::{LimitError, ModelError};

/// Why a call failed.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum Error {
    /// The model cannot be read or built.
    #[error(transparent)]
    Model(ModelError),
    /// The model is larger than hexbridge takes.
    #[error(transparent)]
    Limit(#[from] LimitError),
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Limit(limit) => Self::Limit(limit),
            other => Self::Model(other),
        }
    }
}
