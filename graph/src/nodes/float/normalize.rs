//! Softmax, normalizations and reductions.

use super::{Float, keep_shape};
use crate::node::Padding;
use crate::nodes::parameters::Extreme;
use crate::nodes::{NodeContext, NodeResult};
use crate::require;

pub fn softmax(ctx: &mut NodeContext) -> NodeResult<Float> {
    keep_shape(ctx)?;
    Ok(Float::Softmax { beta: if ctx.has(1) { ctx.float(1)? } else { 1.0 } })
}

pub fn log_softmax(ctx: &mut NodeContext) -> NodeResult<Float> {
    keep_shape(ctx)?;
    Ok(Float::LogSoftmax)
}

pub fn instance_norm(ctx: &mut NodeContext) -> NodeResult<Float> {
    keep_shape(ctx)?;
    Ok(Float::InstanceNorm)
}

pub fn lrn(ctx: &mut NodeContext) -> NodeResult<Float> {
    require!((1..5).all(|input| ctx.is_constant(input)), F3, "a parameter is not a constant");
    let [divisor, bias, alpha, beta] = [ctx.float(1)?, ctx.float(2)?, ctx.float(3)?, ctx.float(4)?];
    require!(divisor >= 1.0, F3, "the window's first value is {divisor}");
    let sound = bias >= 0.0 && alpha >= 0.0 && beta >= 0.0 && bias + alpha > 0.0;
    require!(sound, F3, "bias, alpha and beta are {bias}, {alpha} and {beta}");
    let [batches, window @ ..] = ctx.shape(1)?;
    require!(batches == 1, I18, "the window spans {batches} batches");
    keep_shape(ctx)?;
    Ok(Float::Lrn { radius: window.map(|size| (size - 1) / 2), bias, alpha: alpha / divisor, beta })
}

pub fn sum(ctx: &mut NodeContext) -> NodeResult<Float> {
    Ok(Float::Sum { summed: reduce(ctx)? })
}

pub fn product(ctx: &mut NodeContext) -> NodeResult<Float> {
    Ok(Float::Product { multiplied: reduce(ctx)? })
}

pub fn extreme(ctx: &mut NodeContext, extreme: Extreme) -> NodeResult<Float> {
    Ok(Float::Extreme { extreme, reduced: reduce(ctx)? })
}

/// Sets the output's shape, and says which axes are reduced.
pub(crate) fn reduce(ctx: &mut NodeContext) -> NodeResult<[bool; 4]> {
    let shape = ctx.tensor(0, 4)?;
    let mut reduced = [!ctx.has(1); 4];
    if ctx.has(1) {
        let rank = if ctx.has(2) { ctx.int(2)? } else { 4 };
        for axis in ctx.ints(1)?.iter().take(ctx.shape(1)?[3]) {
            let place = i64::from(axis) + 4 - i64::from(rank);
            require!(axis < 0 || (0..4).contains(&place), I18, "rank {rank} has no axis {axis}");
            if axis < 0 { reduced = [true; 4] } else { reduced[place as usize] = true }
        }
    }
    let mut result = [1; 4];
    let kept = (0..4).rev().filter(|&axis| !reduced[axis]);
    for (squeezed, axis) in (0..4).rev().zip(kept) {
        result[if ctx.padding() == Padding::Valid { squeezed } else { axis }] = shape[axis];
    }
    ctx.set_output(0, result, 4)?;
    Ok(reduced)
}
