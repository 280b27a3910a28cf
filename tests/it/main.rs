//! Tests of the library and the command, in one binary because each binary costs a link.

mod accuracy;
mod allocation;
mod binding;
mod c_clients;
mod chains;
#[cfg(feature = "cli")]
mod command;
mod control_flow;
mod cost;
#[cfg(feature = "data")]
mod evaluate;
mod faults;
#[cfg(target_os = "linux")]
mod fork;
mod fusion;
mod interrupt;
mod lower_attention;
mod lower_builds;
mod lower_float;
mod lower_lstm;
mod lower_movement;
mod lower_products;
mod lower_quant8;
mod lower_scales;
mod narrowed_ranges;
mod neighbours;
mod nnapi;
#[cfg(feature = "cli")]
mod options;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod out_of_memory;
#[cfg(feature = "quantize")]
mod quantize;
mod random_models;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod runtime;
mod samples;
mod sessions;
mod shared_weights;
mod stub_library;
mod support;
mod tflite_computed;
mod tflite_decompositions;
mod tflite_edges;
mod tflite_entries;
mod tflite_errors;
mod tflite_files;
mod tflite_foreign;
mod tflite_operators;
mod tflite_types;
