//! Tests of the analysis as a whole. Each rule is tested with the simulator, which must agree.

mod analysis;
mod chips;
mod cost;
mod ops_page;
mod rules_page;
