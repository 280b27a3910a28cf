//! The front ends. Each decodes its own format into a model, through a binder.

pub(crate) mod builder;
mod codes;
pub mod nnapi;
pub mod tflite;

pub use hexbridge_kernels::AlignedBytes;
