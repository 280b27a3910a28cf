//! Reads the files that users have: inputs, sets of samples and labels.
//!
//! The command and the Python module share this code, so it never prints. What a user should know
//! of a file that was still taken is a warning in the log, whose target starts with [`LOG_TARGET`].

pub mod input;
pub mod labels;
mod ports;
pub mod samples;

pub use input::Scaling;
pub use ports::{Opened, in_input_order, names};

/// The start of the log target of this module's notes.
pub const LOG_TARGET: &str = module_path!();
