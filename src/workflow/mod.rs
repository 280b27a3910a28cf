//! The steps of `compare` and `quantize` that the command and the Python module share. They may
//! change in any release.

pub mod compare;
pub mod quantize;
