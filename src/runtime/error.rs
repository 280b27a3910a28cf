//! What can go wrong with a runtime.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use hexbridge_graph::{Op, Violation};
use thiserror::Error;

use super::failure::FailedCall;

/// A runtime cannot be used. Its message ends with the [remedy](Cause::remedy).
#[derive(Clone, Debug, Error)]
#[non_exhaustive]
pub struct LoadError {
    /// The library, if one was named or found.
    pub path: Option<PathBuf>,
    /// The kind of fault.
    pub cause: Cause,
    /// What was found.
    pub detail: String,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "cannot use the runtime {path:?}")?,
            None => f.write_str("cannot reach a DSP")?,
        }
        write!(f, ": {}. {}", self.detail, self.cause.remedy())
    }
}

macro_rules! causes {
    ($($(#[$doc:meta])* $variant:ident $name:literal $remedy:literal,)*) => {
        /// Why a runtime cannot be used.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Cause {
            $($(#[$doc])* $variant,)*
        }

        impl Cause {
            /// A stable name for scripts, such as `missing-dependency`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What to do about it, in a sentence or two.
            pub fn remedy(self) -> &'static str {
                match self { $(Self::$variant => $remedy,)* }
            }
        }
    };
}

causes! {
    /// An override makes no sense.
    BadSetting "bad-setting" "Correct the setting, or leave it out.",
    /// No library is there, or it cannot be read.
    NoLibrary "no-library"
        "Name a hexagon_nn skel or host library with --runtime or HEXBRIDGE_RUNTIME, or put one beside the program.",
    /// The file is no shared library, or is cut short.
    NotALibrary "not-a-library" "Copy the host library again, in binary mode.",
    /// The library is for another processor or word size.
    WrongArchitecture "wrong-architecture"
        "Take the build of the library that matches this program; on Android, lib64 holds the 64-bit ones.",
    /// A file with a host library's name is the DSP's half of a runtime.
    SkelAsLibrary "skel-as-library"
        "Give the file its name back, such as libhexagon_nn_skel.so. A skel needs no host library.",
    /// The system's loader refuses the library.
    MissingDependency "missing-dependency"
        "Put what it needs in LD_LIBRARY_PATH. An Android app must list libcdsprpc.so under uses-native-library.",
    /// The library lacks functions that hexbridge calls.
    MissingSymbols "missing-symbols"
        "Use libhexagon_nn_stub.so, libhexagon_interface.so, libhexagon_controller.so or libhexagon_nn_controller.so.",
    /// The chip is V68 or later.
    ChipTooNew "chip-too-new"
        "hexagon_nn ends at V66. Use Qualcomm's QNN on this chip, or the cpu device.",
    /// The library's own table of chips lacks this one.
    ChipNotListed "chip-not-listed"
        "Use the vendor image's libhexagon_nn_stub.so, with which any chip is tried.",
    /// The FastRPC device is missing, or cannot be opened.
    NoDevice "no-device"
        "Check that the DSP's firmware is up, and that the device's mode and SELinux let this program read it.",
    /// The skel is missing, unreadable or no Hexagon library.
    NoSkel "no-skel"
        "Put the skel of the library's release in a readable folder, and name that in HEXBRIDGE_SKEL_DIR.",
    /// The DSP will not load a skel that is there.
    SignatureRefused "signature-refused"
        "Use a signed skel or install a test signature; or change the request for an unsigned process with HEXBRIDGE_UNSIGNED=1 or 0.",
    /// The library, the skel and the DSP do not belong together.
    VersionMismatch "version-mismatch"
        "Take the library and the skel from one release, and the skel for this DSP's generation.",
    /// A call fails or hangs, and nothing on the host says why.
    NoAnswer "no-answer"
        "Look for adsprpc or fastrpc in logcat and dmesg. A refused signature, or a skel of another release, can look like this.",
    /// A graph is refused, or gives other results than on the simulator.
    WrongResults "wrong-results"
        "This runtime differs from hexagon_nn 2.20.1. Use another release, or the cpu device for models that need these nodes.",
    /// An earlier DSP process of this program is dead, and cannot be replaced.
    RestartNeeded "restart-needed" "Restart the program.",
    /// This process was forked from one that had started a vendor's library.
    Forked "forked"
        "Load the runtime only after the fork, or start the child afresh, as Python's spawn method does.",
    /// With no host library: the skel's table of methods cannot be read, or is not understood.
    BadSkel "bad-skel"
        "Copy the skel again, in binary mode. If it is whole, use that of another release, or its own host library.",
    /// With no host library: the board's FastRPC library cannot be loaded.
    NoFastRpc "no-fastrpc"
        "Install the board's FastRPC library, or put its folder in LD_LIBRARY_PATH. An Android app must list libcdsprpc.so under uses-native-library.",
}

impl Cause {
    pub(crate) fn because(self, detail: impl Into<String>) -> LoadError {
        LoadError { path: None, cause: self, detail: detail.into() }
    }
}

/// A graph cannot be prepared or executed.
#[derive(Clone, Debug, Error)]
#[non_exhaustive]
pub enum RuntimeError {
    /// The graph breaks a rule, and so was not sent.
    #[error("the graph was not sent: {0}")]
    Violation(Violation),
    /// The runtime lacks a node of the graph, which was not sent.
    #[error("the graph was not sent: this runtime has no {0} node")]
    MissingNode(Op),
    /// A call returned an error.
    #[error("{}{}{log}", FailedCall { call, status: *status }, if log.is_empty() { "" } else { ": " })]
    #[non_exhaustive]
    Call {
        /// The function, without its prefix.
        call: &'static str,
        /// What it returned. 0 means that FastRPC reported success, but no skel answered.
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
    /// The DSP process is gone, and no other could be opened. The next call tries again.
    #[error("the DSP process is gone, and no other could be opened: {0}")]
    Unreachable(String),
    /// A prepare has failed in this DSP process, which could not be replaced.
    #[error(
        "an earlier prepare failed, after which this DSP process would hang, and the library did not open another; restart the program"
    )]
    Blocked,
    /// A call that missed its deadline still has the DSP.
    #[error("the DSP is still busy with a call that missed its deadline")]
    Hung,
    /// The system gave no thread for a call with a deadline.
    #[error("cannot start the thread that waits for the DSP: {0}")]
    NoThread(std::io::ErrorKind),
    /// The DSP process is gone, and this program cannot open another.
    #[error("the DSP process is gone, and {0}; restart the program")]
    RestartNeeded(String),
    /// This process was forked from the one that started the vendor's library.
    #[error("the parent started the DSP before this fork. {}", Cause::Forked.remedy())]
    Forked,
}

impl RuntimeError {
    /// Whether FastRPC's refusal to map a buffer would look like this.
    pub(crate) fn may_be_of_a_buffer(&self) -> bool {
        let &Self::Call { call: call @ "execute_new", status, .. } = self else { return false };
        let failed = FailedCall { call, status };
        !failed.is_fatal() && !failed.is_out_of_memory()
    }
}

/// The DSP did not answer in time, or a loop did not end.
#[derive(Debug, Error)]
#[non_exhaustive]
pub struct TimeoutError {
    /// "load", "prepare", "execute", "profile" or, for a branch or a loop, "control flow".
    pub action: &'static str,
    /// The time that was allowed.
    pub deadline: Duration,
}

impl TimeoutError {
    pub(super) const LOAD: &str = "load";
    pub(crate) const CONTROL_FLOW: &str = "control flow";
}

impl fmt::Display for TimeoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.action {
            Self::LOAD => f.write_str("the runtime did not load")?,
            Self::CONTROL_FLOW => f.write_str("the model's loops and branches did not end")?,
            action => write!(f, "the DSP did not {action} the graph")?,
        }
        write!(f, " within the deadline of {:?}", self.deadline)
    }
}
