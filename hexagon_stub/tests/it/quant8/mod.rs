//! The 8-bit nodes that neither multiply matrices nor only move data.

mod bytes;
mod chain;
mod ranges;
mod recorded;
mod rules;
