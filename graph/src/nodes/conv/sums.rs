//! The nodes of an unfused chain: 32-bit sums of products, their scales and their bias.

use super::{Coding, Geometry, WEIGHTS, ZeroFormula, coding, require_per_channel};
use crate::nodes::parameters::Product;
use crate::nodes::{NodeContext, NodeResult, known};
use crate::range::Range;
use crate::require;

/// A convolution or a matrix product that gives exact sums.
pub struct Sums {
    pub geometry: Geometry,
    pub input: Coding,
    pub weights: Coding,
}

pub fn sums(ctx: &mut NodeContext, product: Product) -> NodeResult<Sums> {
    let geometry = match product {
        Product::Dense => Geometry::dense(ctx, 6, [1; 2], 1)?,
        Product::Depthwise => Geometry::depthwise(ctx)?,
        Product::Matrix => {
            require!(ctx.is_constant(WEIGHTS), R12, "the weights are not a constant");
            let shape @ [batches, height, depth, columns] = ctx.tensor(WEIGHTS, 1)?;
            require!([batches, height] == [1; 2], R1, "the weights are {shape:?}, not a matrix");
            require!(depth > 16, R12, "the rows are {depth} long");
            Geometry::product(ctx, depth, columns)?
        }
    };
    ctx.set_output(0, geometry.output, 4)?;
    let weights = coding(ctx, 4, ZeroFormula::Reciprocal)?;
    let input = coding(ctx, 2, ZeroFormula::Reciprocal)?;
    ctx.set_range(1, Range::from_step_i32(input.step * weights.step))?;
    Ok(Sums { geometry, input, weights })
}

/// `QuantizedChannelScale_32xf`. One scale serves all channels.
pub fn channel_scale(ctx: &mut NodeContext) -> NodeResult<()> {
    let shape = ctx.tensor(0, 4)?;
    ctx.set_output(0, shape, 4)?;
    if ctx.tensor(1, 4)? != [1; 4] {
        require_per_channel(ctx, 1, "scales", shape[3], 4)?;
    }
    for (channel, scale) in
        known(ctx.floats(1))?.iter().flat_map(|scales| scales.iter()).enumerate()
    {
        require!(scale > 0.0 && scale <= 1.0, I18, "channel {channel} has the scale {scale}");
    }
    ctx.set_range(1, ctx.range(2)?)
}

/// An add of one 32-bit bias per channel.
pub struct BiasAdd {
    /// The steps of the data per step of the bias.
    pub per_bias: f32,
}

pub fn bias_add(ctx: &mut NodeContext) -> NodeResult<BiasAdd> {
    let shape = ctx.tensor(0, 4)?;
    ctx.set_output(0, shape, 4)?;
    require_per_channel(ctx, 1, "biases", shape[3], 4)?;
    let range = ctx.range(2)?;
    ctx.set_range(1, range)?;
    let per_bias = ctx.range(4)?.step_i32() / range.step_i32();
    for (channel, bias) in ctx.ints(1)?.iter().enumerate() {
        let steps = bias as f32 * per_bias;
        require!(
            steps.abs() < -(i32::MIN as f32),
            R5,
            "channel {channel} has a bias of {steps} steps"
        );
    }
    Ok(BiasAdd { per_bias })
}
