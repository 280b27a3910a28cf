//! The shapes of a node with two operands.

use super::{NodeContext, NodeResult};
use crate::node::Shape;
use crate::require;

/// Broadcasts inputs 0 and 1, whose elements have `from` bytes, to output 0, whose elements have
/// `to` bytes. Returns the shapes of the inputs.
pub(super) fn broadcast(ctx: &mut NodeContext, from: usize, to: usize) -> NodeResult<[Shape; 2]> {
    let [a, b] = [ctx.tensor(0, from)?, ctx.tensor(1, from)?];
    let fits = a.iter().zip(&b).all(|(&a, &b)| a == b || a == 1 || b == 1);
    require!(fits, I18, "the shapes {a:?} and {b:?} do not broadcast");
    ctx.set_output(0, std::array::from_fn(|axis| a[axis].max(b[axis])), to)?;
    Ok([a, b])
}
