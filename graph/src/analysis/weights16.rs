//! The rule on products with 16-bit results that share weights, which the runtime packs only once.

use std::collections::HashMap;

use super::Analysis;
use crate::node::Node;
use crate::nodes::Family;
use crate::rule::Rule;
use crate::violation::Violation;

/// Every product that gives its weights another zero point than an earlier one did.
pub(super) fn violations(analysis: &Analysis) -> Vec<Violation> {
    let mut zeros = HashMap::new();
    let violation = |node: &Node| {
        let product =
            node.as_op().filter(|node| matches!(node.op.family(), Some(Family::MatMul16(_))))?;
        let zero = analysis.range(product.inputs[4], product.inputs[5])?.zero();
        let first = *zeros.entry(product.inputs[1]).or_insert(zero);
        let cause =
            || format!("its weights have zero point {zero} here and {first} in an earlier node");
        (zero != first).then(|| Violation::new(Rule::W10, cause()).at(node))
    };
    analysis.prepared.iter().filter_map(violation).collect()
}
