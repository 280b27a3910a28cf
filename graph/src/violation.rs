//! A broken rule, and where it was broken.

use std::fmt;

use crate::node::{Node, NodeId};
use crate::rule::Rule;

/// A graph breaks a rule of the runtime.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The rule, which also knows the way round it.
    pub rule: Rule,
    /// The node, unless the graph as a whole is at fault. A fused chain goes by its last node.
    pub node: Option<NodeId>,
    /// The runtime's name for that node's op.
    pub op_name: Option<&'static str>,
    /// The model operation that the node came from.
    pub origin: Option<u32>,
    /// What was found.
    pub cause: String,
}

impl Violation {
    /// A violation by the graph as a whole.
    #[doc(hidden)]
    pub fn new(rule: Rule, cause: impl Into<String>) -> Self {
        Self { rule, node: None, op_name: None, origin: None, cause: cause.into() }
    }

    /// Names the node that breaks the rule.
    #[must_use]
    #[doc(hidden)]
    pub fn at(self, node: &Node) -> Self {
        Self { node: Some(node.id), op_name: Some(node.op_name()), origin: node.origin, ..self }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rule {}: ", self.rule)?;
        if let (Some(node), Some(op)) = (self.node, self.op_name) {
            write!(f, "node {node} ({op}): ")?;
        }
        f.write_str(&self.cause)?;
        self.rule.way_round().map_or(Ok(()), |way| write!(f, ". {way}"))
    }
}

impl std::error::Error for Violation {}
