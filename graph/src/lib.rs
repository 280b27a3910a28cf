//! hexagon_nn node lists as plain data, and the rules that they must follow.
//!
//! The vendor runtime returns success with wrong data on many ordinary graphs, and a failed
//! prepare blocks every later graph of the process. So a [`Graph`] is judged on the host:
//! [`analyze`] works out what prepare will make of it, and [`check`] names the first [`Rule`]
//! that it breaks. Both are linear in the size of the graph. The simulator applies the same code
//! to the real shapes and ranges of each execution. Some rules depend on the runtime's [`Build`],
//! which [`analyze_for`] and [`check_for`] take. [`estimate`] gives the work that a graph is for
//! the DSP.

mod abi;
mod analysis;
mod build;
mod chip;
#[doc(hidden)]
pub mod cost;
mod graph;
/// `hexagon_nn.h` as `bindgen` writes it. Its functions are never called or linked: they are there
/// to check signatures against.
#[allow(non_camel_case_types, non_snake_case)]
#[doc(hidden)]
#[path = "sys.rs"]
pub mod header;
mod listing;
mod node;
#[doc(hidden)]
pub mod nodes;
mod op;
mod range;
mod rule;
/// The types of `hexagon_nn.h`.
pub mod sys {
    pub use crate::header::{
        hexagon_nn_input, hexagon_nn_nn_id, hexagon_nn_output, hexagon_nn_perfinfo,
        hexagon_nn_tensordef,
    };
}
mod violation;
mod zero;

pub use abi::{FunctionTable, status};
#[doc(hidden)]
pub use analysis::structure::{MOST_INPUTS, MOST_OUTPUTS, check_node, check_node_for};
pub use analysis::{Analysis, Conflict, analyze, analyze_for, check, check_for};
pub use build::Build;
pub use bytes::Bytes;
#[doc(hidden)]
pub use chip::SocFamily;
pub use chip::{Chip, UnknownChip};
pub use cost::{Estimate, NodeEstimate, estimate};
pub use graph::Graph;
pub use node::{Constant, Input, Node, NodeId, NodeKind, OpNode, Output, Padding, Shape, elements};
pub use op::{Op, Role};
pub use range::Range;
pub use rule::{Rule, Stage};
pub use violation::Violation;
