//! Reads the files that users have: inputs, sets of samples and labels.
//!
//! The command and the Python module share this code, so it never prints. What a user should know
//! of a file that was still taken is a warning in the log, whose target starts with [`LOG_TARGET`].

pub mod input;
pub mod labels;
mod metadata;
pub(crate) mod notes;
mod ports;
pub mod samples;
pub(crate) mod table;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

pub use input::Scaling;
pub use ports::{Opened, in_input_order, names};

/// The start of the log target of this module's notes.
pub const LOG_TARGET: &str = module_path!();

/// UTF-8, or UTF-16 with a byte-order mark.
pub(crate) fn text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, damaged) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!damaged, "it is not valid {}; save it as UTF-8", encoding.name());
    Ok(text)
}

/// In lower case, and empty if the name has none.
fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn read_at_most(file: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it has over {limit} bytes");
    Ok(bytes)
}
