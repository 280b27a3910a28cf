//! The `hexbridge` command.

fn main() {}
