//! The hexagon_nn simulator as a shared library.
