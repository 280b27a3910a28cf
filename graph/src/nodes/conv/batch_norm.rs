//! `QuantizedBatchNorm_8x8p32to8`: a weight and a bias per channel. Prepare makes it of a 1x1
//! depthwise chain.

use super::{Coding, WEIGHTS, ZeroFormula, coding, output_range, require_constants};
use crate::nodes::{NodeContext, NodeResult, Values};
use crate::range::Range;
use crate::require;

/// The node sums in 32 bits, in this part of a product step.
pub const FRACTION_BITS: u32 = 7;
/// Its gains have 16 bits, so beyond this many output steps per product step they overflow.
const LARGEST_MULTIPLIER: f32 = 63.0;
const LEAST_MULTIPLIER: f32 = 1.0 / 32768.0;

pub struct BatchNorm<'a> {
    pub depth: usize,
    pub input: Coding,
    pub coding: Coding,
    /// One for each channel, or one for all, as is the bias.
    pub weights: &'a [u8],
    pub bias: Values<'a, i32>,
    pub bias_step: f32,
    pub output: Range,
}

pub fn batch_norm<'a>(ctx: &mut NodeContext<'a>) -> NodeResult<BatchNorm<'a>> {
    require_constants(ctx, 2)?;
    let output = output_range(ctx, 9)?.zero_adjusted_keeping([true; 2]);
    ctx.set_range(1, output)?;
    let shape @ [.., depth] = ctx.tensor(0, 1)?;
    ctx.set_output(0, shape, 1)?;
    ctx.set_layout(0, ctx.layout(0).to_d32());
    for index in [WEIGHTS, 6] {
        let shape = ctx.shape(index)?;
        let fits = shape == [1; 4] || shape == [1, 1, 1, depth];
        require!(fits, R1, "there are {depth} channels, but input {index} is {shape:?}");
    }
    let node = BatchNorm {
        depth,
        output,
        weights: ctx.bytes(WEIGHTS, 1)?,
        bias: ctx.ints(6)?,
        bias_step: ctx.range(7)?.step_i32(),
        coding: coding(ctx, 4, ZeroFormula::Step)?,
        input: coding(ctx, 2, ZeroFormula::Step)?,
    };
    let product_step = node.input.step * node.coding.step;
    let multiplier = product_step / output.step();
    let in_range = (LEAST_MULTIPLIER..=LARGEST_MULTIPLIER).contains(&multiplier);
    require!(in_range, R15, "a product step is {multiplier} output steps");
    let per_bias = node.bias_step / product_step;
    require!(per_bias < 511.0, R15, "a bias step is {per_bias} product steps");
    for (channel, bias) in node.bias.iter().enumerate() {
        let offset = (bias as f32 * per_bias).abs() - output.min / product_step;
        require!(
            offset < (1 << (30 - FRACTION_BITS)) as f32,
            R15,
            "channel {channel} is offset by {offset} product steps"
        );
    }
    Ok(node)
}
