//! Why a call fails.

use hexbridge_graph::{Rule, Violation, status};

use crate::faults::Fault;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Violation(Box<Violation>),
    #[error("{0} is not simulated")]
    NotSimulated(String),
    #[error("{0}")]
    Argument(String),
    #[error("there is no option {0}")]
    UnknownOption(u32),
    #[error("there is no graph {0}")]
    NoGraph(i32),
    #[error("output {index} needs {needed} bytes, but its buffer holds {capacity}")]
    BufferTooSmall { index: usize, needed: usize, capacity: usize },
    #[error(transparent)]
    OutOfMemory(#[from] hexbridge_kernels::OutOfMemory),
    #[error("a fault was asked for: {0:?}")]
    Fault(Fault),
    #[error("a bug in the simulator: {0}")]
    Bug(String),
}

impl Error {
    pub fn broken(rule: Rule, cause: impl Into<String>) -> Self {
        Violation::new(rule, cause).into()
    }

    /// What the call returns.
    pub fn status(&self) -> i32 {
        match self {
            Self::BufferTooSmall { .. } => status::BUFFER_TOO_SMALL,
            Self::UnknownOption(_) => 1,
            Self::OutOfMemory(_) | Self::Fault(Fault::OutOfMemory) => status::OUT_OF_MEMORY,
            Self::Fault(Fault::Die) => status::PROCESS_DIED,
            Self::Fault(Fault::Restart) => status::RESTARTED,
            Self::Fault(Fault::Interrupt) => status::INTERRUPTED,
            Self::Violation(_)
            | Self::NotSimulated(_)
            | Self::Argument(_)
            | Self::NoGraph(_)
            | Self::Fault(Fault::Fail | Fault::Hang(_))
            | Self::Bug(_) => status::REFUSED,
        }
    }
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        Self::Violation(Box::new(violation))
    }
}
