//! What a plan may count on.

use std::collections::BTreeSet;

use hexbridge_graph::Op;

/// A runtime as plain data: the nodes that it has, and the error that the caller allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    missing: BTreeSet<Op>,
    strict: bool,
}

impl Target {
    /// A runtime with the nodes for which `has` is true.
    pub(crate) fn with_nodes(has: impl Fn(Op) -> bool) -> Self {
        Self { missing: Op::ALL.iter().copied().filter(|&op| !has(op)).collect(), strict: false }
    }

    /// This target with NNAPI's tolerance: an operation that can be more than one step off, or
    /// beyond NNAPI's limits for floats, is declined.
    pub fn strict(&self) -> Self {
        Self { strict: true, ..self.clone() }
    }

    /// Whether the runtime has this kind of node.
    pub fn has(&self, op: Op) -> bool {
        !self.missing.contains(&op)
    }

    pub(super) fn is_strict(&self) -> bool {
        self.strict
    }
}

impl Default for Target {
    /// hexagon_nn 2.20.1, which the simulator follows.
    fn default() -> Self {
        Self::with_nodes(|_| true)
    }
}
