//! `hexbridge._native`: what the Python package in `python/hexbridge/` needs of the library.
//!
//! Tensors cross as bytes and reports as JSON, so NumPy is known on the Python side alone.
//! `_native.pyi` has the types.
#![cfg(feature = "module")]

mod engine;
mod errors;
mod logging;
mod model;
mod reports;
mod runner;
mod samples;
mod tools;
mod waiting;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        engine::{Engine, options},
        model::Model,
        reports::{write_model, write_page},
        runner::Runner,
        tools::{compare, evaluate, quantize},
    };

    #[pymodule_init]
    fn start(module: &Bound<PyModule>) -> PyResult<()> {
        super::logging::install();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
