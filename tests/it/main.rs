//! Tests of the library and the command, in one binary because each binary costs a link.

mod binding;
mod lower_products;
mod sessions;
mod support;
