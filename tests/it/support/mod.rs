//! What several tests share.

pub mod bodies;
pub mod libraries;
pub mod models;
#[cfg(target_os = "linux")]
pub mod process;
pub mod tflite;
