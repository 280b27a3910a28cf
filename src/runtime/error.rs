//! What can go wrong with a runtime.

use std::path::PathBuf;
use std::time::Duration;

use hexbridge_graph::{Op, Violation};
use thiserror::Error;

/// A runtime library cannot be used.
#[derive(Debug, Error)]
#[error("cannot use the runtime {}: {cause}", path.display())]
#[non_exhaustive]
pub struct LoadError {
    /// The library.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: String,
}

/// A graph cannot be prepared or executed.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum RuntimeError {
    /// The graph breaks a rule, and so was not sent.
    #[error("the graph was not sent: {0}")]
    Violation(Violation),
    /// The runtime lacks a node of the graph, which was not sent.
    #[error("the graph was not sent: this runtime has no {0} node")]
    MissingNode(Op),
    /// A call returned an error.
    #[error("hexagon_nn_{call} failed with status {status}{}{log}", if log.is_empty() { "" } else { ": " })]
    #[non_exhaustive]
    Call {
        /// The function, without its prefix.
        call: &'static str,
        /// What it returned.
        status: i32,
        /// What the runtime logged.
        log: String,
    },
    /// An execution succeeded, but gave a tensor of another size than the graph declares.
    #[error("the runtime gave {given} bytes for output {index}; expected {expected}")]
    #[non_exhaustive]
    OutputSize {
        /// The output's place.
        index: usize,
        /// The bytes that came back.
        given: usize,
        /// The bytes that the graph declares.
        expected: usize,
    },
}

/// The DSP did not answer in time.
#[derive(Debug, Error)]
#[error("the DSP did not {action} the graph within the deadline of {deadline:?}")]
#[non_exhaustive]
pub struct TimeoutError {
    /// "prepare" or "execute".
    pub action: &'static str,
    /// The time that was allowed.
    pub deadline: Duration,
}
