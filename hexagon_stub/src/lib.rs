//! A host simulator of the hexagon_nn runtime.
