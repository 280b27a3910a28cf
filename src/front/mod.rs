//! The ways in: each decodes its own format into a model, through a binder.

pub mod tflite;
