//! Sums and products with 16-bit results.

use super::{Fixed16, set_codes, step, symmetric};
use crate::node::Shape;
use crate::nodes::broadcast::broadcast;
use crate::nodes::parameters::{OuterAxes, Sign};
use crate::nodes::{NodeContext, NodeResult};
use crate::require;

/// The shapes, and the steps of both inputs and of the result.
fn pairwise(ctx: &mut NodeContext) -> NodeResult<([Shape; 2], [f32; 3])> {
    let shapes = broadcast(ctx, 2, 2)?;
    ctx.set_varying_range(1)?;
    ctx.set_range(1, ctx.range(6)?)?;
    Ok((shapes, [step(ctx, 2)?, step(ctx, 4)?, step(ctx, 6)?]))
}

pub fn add(ctx: &mut NodeContext, sign: Sign) -> NodeResult<Fixed16> {
    let (shapes, [a, b, result]) = pairwise(ctx)?;
    require!(result >= a.max(b) / 8192.0, W6, "the steps are {a} and {b} in, {result} out");
    let sign = match sign {
        Sign::Plus => 1.0,
        Sign::Minus => -1.0,
    };
    Ok(Fixed16::Add { shapes, gains: [a / result, sign * b / result] })
}

pub fn multiply(ctx: &mut NodeContext) -> NodeResult<Fixed16> {
    let (shapes, [a, b, result]) = pairwise(ctx)?;
    let gain = a * b / result;
    require!(gain < 1.0, W7, "the steps are {a} and {b} in, {result} out");
    Ok(Fixed16::Multiply { shapes, gain })
}

pub fn matmul(ctx: &mut NodeContext, outer_axes: OuterAxes) -> NodeResult<Fixed16> {
    let constant = [1, 4, 5, 7, 8].into_iter().all(|input| ctx.is_constant(input));
    require!(constant, W1, "the weights, their range or the bias's range are computed");
    let ([b, h, w, depth], weights, bias) =
        (ctx.tensor(0, 1)?, ctx.tensor(1, 1)?, ctx.tensor(6, 4)?);
    let columns = weights[3];
    require!(
        weights[..3] == [1, 1, depth],
        I18,
        "the weights {weights:?} do not fit a depth of {depth}"
    );
    require!(bias == [1, 1, 1, columns], I18, "the bias is {bias:?} for {columns} columns");
    let shape = match outer_axes {
        OuterAxes::Kept => [b, h, w, columns],
        OuterAxes::Merged => [1, 1, b * h * w, columns],
    };
    set_codes(ctx, shape, 2)?;
    let result = step(ctx, 9)?;
    ctx.set_range(1, symmetric(result * 32768.0))?;
    let ranges = [ctx.range(2)?, ctx.range(4)?];
    let product = ranges[0].step() * ranges[1].step();
    let (gain, bias_gain) = (product / result, ctx.range(7)?.step_i32() / product);
    // The runtime's limits, with the slack that it leaves for rounding.
    let scaled = gain * 2f32.powi(31);
    require!(
        (16383.5..=2f32.powi(31) + 32768.0).contains(&scaled),
        W2,
        "the step is {result}, the products' {product}"
    );
    require!(bias_gain < 512.0, W2, "the bias's step is {bias_gain} times that of the products");
    Ok(Fixed16::MatMul { zeros: ranges.map(|range| range.zero()), bias_gain, gain })
}
