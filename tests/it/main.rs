//! Tests of the library and the command, in one binary because each binary costs a link.

mod binding;
#[cfg(feature = "cli")]
mod command;
mod lower_products;
mod random_models;
mod sessions;
mod support;
mod tflite_errors;
mod tflite_files;
mod tflite_operators;
