//! The C interfaces of hexbridge: its own API, NNAPI and a LiteRT delegate.
//!
//! Each is a thin layer over the public Rust API, behind its own feature. Every entry point runs
//! inside `guard::catch`, so that nothing unwinds into C.

#[cfg(feature = "c-api")]
mod api;
#[cfg(feature = "delegate")]
mod delegate;
mod guard;
mod logging;
#[cfg(any(feature = "nnapi-driver", feature = "nnapi-exports"))]
mod nnapi;
mod runtime;
#[cfg(any(feature = "c-api", feature = "delegate"))]
mod text;
