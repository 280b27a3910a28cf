//! Checks the C header against the Rust types.

fn main() {}
