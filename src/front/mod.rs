//! The ways in: each decodes its own format into a model, through a binder.

pub(crate) mod builder;
pub mod nnapi;
pub mod tflite;
