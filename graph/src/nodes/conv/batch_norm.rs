//! The nodes with a weight and a bias per channel. Prepare makes them of 1x1 depthwise chains.

use super::{Biases, Coding, WEIGHTS, ZeroFormula, coding, output_range, require_constants};
use crate::nodes::parameters::Bias;
use crate::nodes::{NodeContext, NodeResult};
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
    pub bias: Biases<'a>,
    /// An infinite end adapts to the data.
    pub output: Range,
    pub limits: Limits,
}

/// What decides whether the node can scale its results to a range.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub product_step: f32,
    /// In product steps.
    largest_bias: f32,
}

impl Limits {
    pub fn check(&self, output: Range) -> NodeResult<()> {
        let multiplier = self.product_step / output.step();
        let in_range = (LEAST_MULTIPLIER..=LARGEST_MULTIPLIER).contains(&multiplier);
        require!(in_range, R15, "a product step is {multiplier} output steps");
        let offset = self.largest_bias - output.min / self.product_step;
        let limit = (1 << (30 - FRACTION_BITS)) as f32;
        require!(offset < limit, R15, "a channel is offset by {offset} product steps");
        Ok(())
    }
}

pub fn batch_norm<'a>(ctx: &mut NodeContext<'a>, width: Bias) -> NodeResult<BatchNorm<'a>> {
    require_constants(ctx, 2)?;
    let mut output = output_range(ctx, 9, true)?;
    let is_fixed = output.finite_ends() == [true; 2];
    ctx.set_varying_range(1)?;
    if is_fixed {
        output = output.zero_adjusted_keeping([true; 2]);
        ctx.set_range(1, output)?;
    }
    let shape @ [.., depth] = ctx.tensor(0, 1)?;
    ctx.set_output(0, shape, 1)?;
    ctx.set_layout(0, ctx.layout(0).to_d32());
    for index in [WEIGHTS, 6] {
        let shape = ctx.shape(index)?;
        let fits = shape == [1; 4] || shape == [1, 1, 1, depth];
        require!(fits, R1, "there are {depth} channels, but input {index} is {shape:?}");
    }
    let weights = ctx.bytes(WEIGHTS, 1)?;
    let bias = Biases::read(ctx, [6, 7], width, ZeroFormula::Step)?;
    let (coding, input) = (coding(ctx, 4, ZeroFormula::Step)?, coding(ctx, 2, ZeroFormula::Step)?);
    let product_step = input.step * coding.step;
    let per_bias = bias.step / product_step;
    let coarsest = match width {
        Bias::Codes => 16383.0,
        Bias::Wide => 511.0,
    };
    require!(per_bias < coarsest, R15, "a bias step is {per_bias} product steps");
    let largest_bias = bias.iter().fold(0.0, |most, bias| (bias as f32 * per_bias).abs().max(most));
    let limits = Limits { product_step, largest_bias };
    if is_fixed {
        limits.check(output)?;
    }
    Ok(BatchNorm { depth, input, coding, weights, bias, output, limits })
}
