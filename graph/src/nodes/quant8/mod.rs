//! The 8-bit nodes that neither multiply matrices nor only move data.

pub mod activation;
pub mod arithmetic;
pub mod conversion;
pub mod later;
pub mod pool;
pub mod reduce;
pub mod resize;
pub mod statistics;

use super::{NodeContext, NodeResult};
use crate::node::Shape;
use crate::range::Range;
use crate::require;

/// Gives the result the shape of input 0, whose elements have `from` bytes and the result's `to`.
fn same_shape(ctx: &mut NodeContext, from: usize, to: usize) -> NodeResult<Shape> {
    let shape = ctx.tensor(0, from)?;
    ctx.set_output(0, shape, to)?;
    Ok(shape)
}

/// For a node whose result has the layout of its input, margin included.
fn same_shape_and_layout(ctx: &mut NodeContext) -> NodeResult<Shape> {
    ctx.set_layout(0, ctx.layout(0));
    same_shape(ctx, 1, 1)
}

/// The range of codes that a node does arithmetic on. The node assumes that it holds zero.
fn range_with_zero(ctx: &NodeContext, index: usize) -> NodeResult<Range> {
    let range = ctx.range(index)?;
    let slack = range.step() / 2.0;
    require!(
        range.min <= slack && range.max >= -slack,
        I18,
        "the range {range} in input {index} lacks zero"
    );
    Ok(range)
}

/// Sets a range that the node scales its results to.
fn set_output_range(ctx: &mut NodeContext, range: Range) -> NodeResult<Range> {
    require!(range.step().is_normal() && range.span() > 0.0, I18, "the output range is {range}");
    ctx.set_range(1, range)?;
    Ok(range)
}

/// An optional float input.
fn float_or(ctx: &NodeContext, index: usize, default: f32) -> NodeResult<f32> {
    if ctx.has(index) { ctx.float(index) } else { Ok(default) }
}

/// An optional output range in inputs `index` and `index + 1`, of which each end has a default.
fn range_or(ctx: &NodeContext, index: usize, default: Range) -> NodeResult<Range> {
    Ok(Range::new(float_or(ctx, index, default.min)?, float_or(ctx, index + 1, default.max)?))
}
