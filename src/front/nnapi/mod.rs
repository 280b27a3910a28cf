//! Models in the operands and operations of Android's NNAPI.
//!
//! NNAPI leaves sizes, parameters and optional inputs open until an execution, and a
//! [`Model`](crate::Model) needs them all. So a [`Description`] keeps what the caller declared as
//! plain data, and is decoded again for each binding of its inputs.

mod binding;
mod codes;
mod cursor;
mod description;
mod draft;
mod operand;
mod operations;
mod referenced;
mod row;
mod signature;

pub use binding::{Argument, PartialModel};
pub use description::Description;
pub use draft::{Draft, Value};
pub use operand::{OperandCode, OperandType, combine_dimensions};
pub use operations::decoded_operations;

/// Why a call gets `ANEURALNETWORKS_BAD_DATA`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadData(pub String);

/// Returns the message as [`BadData`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::front::nnapi::BadData(format!($($message)+))),
        }
    };
}
use require;
