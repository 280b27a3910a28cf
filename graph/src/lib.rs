//! hexagon_nn node lists as plain data, and the rules that they must follow.

mod abi;
mod graph;
mod listing;
mod node;
mod op;
mod range;
#[allow(non_camel_case_types, non_snake_case)]
pub mod sys;
mod zero;

pub use abi::{FunctionTable, status};
pub use bytes::Bytes;
pub use graph::Graph;
pub use node::{Constant, Input, Node, NodeId, NodeKind, OpNode, Output, Padding, Shape, elements};
pub use op::Op;
pub use range::Range;
