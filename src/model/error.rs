//! Why a model cannot be read or built.

use std::path::PathBuf;

use hexbridge_kernels::OutOfMemory;
use thiserror::Error;

use super::{LimitError, OperationId, quoted};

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
        /// Whether an operand that must be constant is known only in a run.
        #[doc(hidden)]
        not_constant: bool,
    },
    /// The model may be valid, but needs all these things that hexbridge lacks.
    #[error(
        "the model needs what hexbridge does not support: {}. Inside LiteRT, hexbridge's delegate can run the rest of it",
        .0.join("; ")
    )]
    Unsupported(Vec<String>),
    /// The model cannot be planned until it is given [input shapes](crate::Model::with_input_shapes)
    /// or a [signature](crate::Model::with_signature), as the text says.
    #[error("{0}")]
    Unbound(String),
    /// No signature, input or output has this name.
    #[error("there is no {what} {name:?}; the model has {}", quoted(known))]
    #[non_exhaustive]
    UnknownName {
        /// "signature", "input" or "output".
        what: &'static str,
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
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
            | Self::Unbound(_)
            | Self::UnknownName { .. }
            | Self::InFile { .. } => Self::InFile { path, error: Box::new(self) },
        }
    }
}

/// Names a tensor in a message. The name is escaped, since it comes from a model.
pub(super) fn tensor_label(name: &str) -> String {
    if name.is_empty() { "a tensor".to_owned() } else { format!("tensor {name:?}") }
}
