//! Why a model cannot be read or built.

use std::path::PathBuf;

use hexbridge_kernels::OutOfMemory;
use thiserror::Error;

use super::{LimitError, OperationId};

/// Why a model cannot be read or built.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The file cannot be opened, read or mapped.
    #[error("cannot be read: {0}")]
    Read(std::io::Error),
    /// The data is no model, is cut short, or contradicts itself.
    #[error("{0}")]
    Malformed(String),
    /// A tensor's type or data is wrong.
    #[error("{} {reason}", tensor_label(name))]
    #[non_exhaustive]
    Tensor {
        /// The tensor's name, which may be empty.
        name: String,
        /// What it has, and what was expected.
        reason: String,
    },
    /// An operation's operands or parameters are wrong.
    #[error("operation {id} ({}): {reason}", kind.escape_debug())]
    #[non_exhaustive]
    Operation {
        /// Its place in the model.
        id: OperationId,
        /// Its name in the model's format, such as `CONV_2D`.
        kind: String,
        /// What it has, and what was expected.
        reason: String,
    },
    /// The model may be valid, but needs all these things that hexbridge lacks.
    #[error("the model needs what hexbridge does not support: {}", .0.join("; "))]
    Unsupported(Vec<String>),
    /// The model is too large. [`Error::Limit`](crate::Error::Limit) is what callers get.
    #[error(transparent)]
    #[doc(hidden)]
    Limit(#[from] LimitError),
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) is what callers get.
    #[error(transparent)]
    #[doc(hidden)]
    OutOfMemory(#[from] OutOfMemory),
    /// One of the other errors, in a file.
    #[error("{}: {error}", path.display())]
    #[non_exhaustive]
    InFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        error: Box<ModelError>,
    },
}

impl ModelError {
    /// Names the file that the error is about.
    pub(crate) fn in_file(self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        match self {
            Self::Limit(mut limit) => {
                limit.subject = format!("{}: {}", path.display(), limit.subject);
                Self::Limit(limit)
            }
            Self::OutOfMemory(_) => self,
            Self::Read(_)
            | Self::Malformed(_)
            | Self::Tensor { .. }
            | Self::Operation { .. }
            | Self::Unsupported(_)
            | Self::InFile { .. } => Self::InFile { path, error: Box::new(self) },
        }
    }
}

/// Names a tensor in a message. The name is escaped, since it comes from a model.
pub(super) fn tensor_label(name: &str) -> String {
    if name.is_empty() { "a tensor".to_owned() } else { format!("tensor {name:?}") }
}
