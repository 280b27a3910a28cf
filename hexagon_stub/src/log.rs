//! The text that `getlog` gives.

use std::fmt::Write;

use crate::error::Error;

/// As on a DSP, what does not fit is lost.
pub(crate) const CAPACITY: usize = 512 << 10;

/// Lines in the runtime's form, `file:line:message`. The call stands for the file.
#[derive(Default)]
pub(crate) struct Log(String);

impl Log {
    pub fn record(&mut self, call: &str, error: &Error) {
        if self.0.len() >= CAPACITY {
            return;
        }
        // Writing to a string cannot fail.
        let _ = writeln!(self.0, "{call}:0:{error}");
        if let Error::Violation(violation) = error
            && let Some(node) = violation.node
        {
            let _ = writeln!(self.0, "{call}:0:failed on node id={:x}", node.0);
        }
    }

    /// Adds whole lines.
    pub fn append(&mut self, lines: &str) {
        if self.0.len() < CAPACITY {
            self.0.push_str(lines);
        }
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.0)
    }
}
