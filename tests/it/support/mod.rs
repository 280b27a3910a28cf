//! What several tests share.

pub mod models;
pub mod operations;
pub mod tflite;
