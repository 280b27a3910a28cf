//! Functions of one or two floats.

use super::{Float, keep_shape};
use crate::nodes::broadcast::broadcast;
use crate::nodes::parameters::{Binary, Bounds, Unary};
use crate::nodes::{NodeContext, NodeResult};
use crate::require;

pub fn unary(ctx: &mut NodeContext, function: Unary) -> NodeResult<Float> {
    keep_shape(ctx)?;
    Ok(Float::Unary(function))
}

pub fn clamp(ctx: &mut NodeContext, bounds: Bounds) -> NodeResult<Float> {
    keep_shape(ctx)?;
    let [min, max] = match bounds {
        Bounds::Relu => [0.0, f32::INFINITY],
        Bounds::ReluX => [0.0, ctx.float(1)?],
        Bounds::Given => [ctx.float(1)?, ctx.float(2)?],
    };
    require!(min < max, I18, "the lower bound {min} is not below the upper bound {max}");
    Ok(Float::Clamp([min, max]))
}

pub fn binary(ctx: &mut NodeContext, function: Binary) -> NodeResult<Float> {
    let (row, second) = ([1, 1, 1, ctx.shape(0)?[3]], ctx.shape(1)?);
    match function {
        Binary::BiasAdd => require!(second == row, I18, "the bias is {second:?}, not {row:?}"),
        Binary::Prelu => require!(second == row || second == [1; 4], F6, "alpha is {second:?}"),
        Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Minimum | Binary::Maximum => {}
    }
    Ok(Float::Binary(function, broadcast(ctx, 4, 4)?))
}
