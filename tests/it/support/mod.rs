//! What several tests share.

pub mod libraries;
pub mod models;
pub mod tflite;
