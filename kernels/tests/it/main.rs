//! Tests of the kernels through their public interface.

mod conv;
mod fence;
mod floats;
mod layers;
