//! The TFLite front end.
//!
//! A file, or LiteRT's C structs in a delegate, fill a [`Subgraph`] of plain values. That is
//! decoded one operator at a time, and again whenever an open axis gets another size. Each
//! operator has one row in `operators/`, which serves both sources.

pub(crate) mod builtin;
mod call;
mod claims;
mod control_flow;
mod decode;
mod entry;
mod fields;
pub(crate) mod file;
mod foreign;
mod handles;
pub(crate) mod metadata;
mod nesting;
mod open;
mod operators;
mod options;
mod packed;
mod row;
mod scope;
mod signature;
mod sparse;
mod subgraph;
mod subgraph_call;
pub(crate) mod table;
mod tensor_lists;
mod tensor_type;
mod tensors;
mod variables;

pub use options::NodeOptions;
pub use packed::Packing;
pub use subgraph::{Code, Level, Operator, Sparsity, Subgraph, Tensor, constant_output};
