//! Reads the files that users have: inputs, sets of samples and labels.
//!
//! The command and the Python module share this code, so it never prints. What a user should know
//! of a file that was still taken is a warning in the log, whose target starts with [`LOG_TARGET`].

pub mod input;
pub mod labels;
pub(crate) mod notes;
mod ports;
pub mod samples;

pub use input::Scaling;
pub use ports::{Opened, in_input_order, names};

/// The start of the log target of this module's notes.
pub const LOG_TARGET: &str = module_path!();

/// UTF-8, or UTF-16 with a byte-order mark.
pub(crate) fn text(bytes: &[u8]) -> anyhow::Result<std::borrow::Cow<'_, str>> {
    let (text, encoding, damaged) = encoding_rs::UTF_8.decode(bytes);
    anyhow::ensure!(!damaged, "it is not valid {}; save it as UTF-8", encoding.name());
    Ok(text)
}
