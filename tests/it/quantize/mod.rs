//! The quantizer, from Rust.

mod accuracy;
mod files;
pub mod networks;
mod refusals;
