//! hexagon_nn node lists as plain data, and the rules that they must follow.
