//! A host simulator of the hexagon_nn runtime.
//!
//! It is never more lenient than a DSP: where the vendor runtime fails, crashes or is silently
//! wrong, it returns an error, and its log names the rule. The rules are those of
//! [`hexbridge_graph`], applied to the real shapes and ranges of each execution.
//!
//! The only way in is [`FUNCTIONS`], the same kind of table that a vendor library fills, so a test
//! on a host covers the code that ships. This crate exports no symbols: they would leak into every
//! library that links it, and capture a vendor library's own calls.
//!
//! ```
//! use hexbridge_stub::{FUNCTIONS, Simulator};
//!
//! let simulator = Simulator::new();
//! let mut graph = 0;
//! // SAFETY: the pointer is valid for the call.
//! assert_eq!(unsafe { (FUNCTIONS.init)(simulator.handle(), &mut graph) }, 0);
//! assert_eq!(simulator.graph_count(), 1);
//! ```

mod constants;
mod dump;
mod environment;
mod error;
mod faults;
mod graph;
mod lock;
mod log;
mod nodes;
mod op_ids;
mod process;
mod program;
mod simulation;
mod simulator;
#[doc(hidden)]
pub mod table;

pub use dump::DUMP_VARIABLE;
pub use environment::{CHIP_VARIABLE, VERSION_VARIABLE};
pub use faults::{BadFault, Call, FAULTS_VARIABLE, Fault, Faults, FiredFault};
use lock::lock;
pub use simulator::Simulator;
pub use table::FUNCTIONS;

/// The name, for `set_graph_option`, of the number of host threads that run a graph.
pub const THREADS_OPTION: &std::ffi::CStr = c"simulator_threads";

/// The symbol by which the simulator's shared library is told from a vendor's.
pub const MARKER_SYMBOL: &std::ffi::CStr = c"hexagon_stub_marker";
