//! What the status of a failed call says: whether the runtime refused, or FastRPC failed, and how.

use std::fmt;

use hexbridge_graph::status::{
    self, GOING_DOWN, INTERRUPTED, OUT_OF_MEMORY, PROCESS_DIED, RESTARTED, UNABLE_TO_LOAD,
};

use super::error::RuntimeError;

/// What newer FastRPC gives for any call on a bad or closed handle. It writes no result.
pub(super) const NO_ANSWER: i32 = status::OK;

// Statuses that FastRPC makes on the host, from `AEEStdErr.h`.
const HOST_OUT_OF_MEMORY: i32 = 2;
const EXPIRED: i32 = 12;
const BAD_ARGUMENT: i32 = 14;
/// What older FastRPC gives where newer gives [`NO_ANSWER`].
const INVALID_HANDLE: i32 = 44;
const NO_PERMISSION: i32 = 78;
const NOT_CONNECTED: i32 = 114;
/// Stands for most errors of the kernel, an interrupted wait among them.
const TRANSPORT_ERROR: i32 = 512;
const LAST_FASTRPC_STATUS: i32 = 513;
/// FastRPC adds this to a status that it makes on the DSP.
const DSP_OFFSET: i32 = 0x8000_0400_u32.cast_signed();

/// A call that did not succeed.
#[derive(Clone, Copy, Debug)]
pub(super) struct FailedCall {
    pub call: &'static str,
    pub status: i32,
}

impl FailedCall {
    pub fn process_died(self) -> bool {
        matches!(self.status, PROCESS_DIED | RESTARTED | GOING_DOWN | NOT_CONNECTED)
    }

    /// Whether the library's handle was never opened, or has been closed.
    pub fn has_no_handle(self) -> bool {
        matches!(self.status, NO_ANSWER | INVALID_HANDLE)
    }

    /// Whether all graphs are out of reach for good.
    pub fn is_fatal(self) -> bool {
        self.process_died() || self.has_no_handle()
    }

    /// Whether the status may stand for a passing fault or for a dead process.
    pub fn is_ambiguous(self) -> bool {
        matches!(self.status, EXPIRED | TRANSPORT_ERROR)
    }

    /// Whether the same work may succeed from the start.
    pub fn is_transient(self) -> bool {
        self.is_fatal() || self.is_ambiguous() || self.status == INTERRUPTED
    }

    /// From an execution, the host's status for this means that a buffer is too small.
    pub fn is_out_of_memory(self) -> bool {
        self.status == OUT_OF_MEMORY
            || (self.status == HOST_OUT_OF_MEMORY && self.call != "execute_new")
    }

    /// Whether it is the runtime that refused to prepare a graph, and not FastRPC that failed.
    pub fn is_refused_prepare(self) -> bool {
        let on_host = (HOST_OUT_OF_MEMORY..=LAST_FASTRPC_STATUS).contains(&self.status);
        let on_dsp = (DSP_OFFSET..=DSP_OFFSET + LAST_FASTRPC_STATUS).contains(&self.status);
        self.call == "prepare" && !on_host && !on_dsp
    }

    pub fn with_log(self, log: String) -> RuntimeError {
        RuntimeError::Call { call: self.call, status: self.status, log }
    }
}

impl From<FailedCall> for RuntimeError {
    fn from(failed: FailedCall) -> Self {
        failed.with_log(String::new())
    }
}

impl fmt::Display for FailedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hexagon_nn_{} ", self.call)?;
        match self.status {
            NO_ANSWER => return f.write_str("gave no result (the library has no open handle)"),
            // The DSP's own statuses are known by their hexadecimal form.
            ..-0xFFFF => write!(f, "failed with status {:#X}", self.status)?,
            _ => write!(f, "failed with status {}", self.status)?,
        }
        f.write_str(match self.status {
            PROCESS_DIED => " (the DSP process died)",
            GOING_DOWN => " (the DSP process is going down)",
            RESTARTED => " (the DSP restarted)",
            INTERRUPTED => " (interrupted)",
            OUT_OF_MEMORY => " (the DSP is out of memory)",
            UNABLE_TO_LOAD => " (the DSP cannot load the skel)",
            HOST_OUT_OF_MEMORY if self.is_out_of_memory() => " (the host is out of memory)",
            EXPIRED => " (FastRPC timed out)",
            BAD_ARGUMENT => " (FastRPC refused an argument)",
            INVALID_HANDLE => " (the library has no open handle)",
            NO_PERMISSION => " (FastRPC has no permission)",
            NOT_CONNECTED => " (the DSP is not connected)",
            TRANSPORT_ERROR => " (FastRPC failed)",
            _ => "",
        })
    }
}
