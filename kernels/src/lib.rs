//! The arithmetic behind the hexbridge simulator and CPU device.

pub mod movement;
