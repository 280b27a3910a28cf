//! Changes of range and of type.

use super::{range_with_zero, same_shape, same_shape_and_layout, set_output_range};
use crate::nodes::parameters::OutputRange;
use crate::nodes::{Layout, NodeContext, NodeResult};
use crate::range::Range;
use crate::require;

/// `Requantize_8to8` fails from this ratio of its input step to its output step.
pub const REQUANTIZE_GAIN_LIMIT: f32 = 32768.0;

/// `Quantize` is right for values up to this many spans outside its range.
pub const QUANTIZE_SPAN_LIMIT: f32 = 1500.0;

/// A conversion from one 8-bit range to another.
#[derive(Clone, Copy, Debug)]
pub struct Requantize {
    pub input: Range,
    pub output: Range,
}

pub fn requantize(ctx: &mut NodeContext) -> NodeResult<Requantize> {
    same_shape_and_layout(ctx)?;
    if ctx.build().computes_like_2_15() {
        ctx.set_layout(0, Layout::Flat);
    }
    ctx.set_varying_range(1)?;
    let output = ctx.range(3)?;
    let adjusted = output.for_requantizing().0;
    require!(adjusted == output, C1, "zero is on no code of {output}, but is of {adjusted}");
    set_output_range(ctx, output)?;
    let input = range_with_zero(ctx, 1)?;
    let gain = input.span() / output.span();
    require!(gain < REQUANTIZE_GAIN_LIMIT, C1, "the input step is {gain} times the output step");
    Ok(Requantize { input, output })
}

/// A conversion from 32 bits to 8.
#[derive(Clone, Copy, Debug)]
pub struct Narrow {
    pub input_step: f32,
    /// The output range, unless it follows the data.
    pub output: Option<Range>,
}

pub fn narrow(ctx: &mut NodeContext, range: OutputRange) -> NodeResult<Narrow> {
    same_shape(ctx, 4, 1)?;
    ctx.set_varying_range(1)?;
    let output = match range {
        OutputRange::Given => Some(set_output_range(ctx, ctx.range(3)?.for_requantizing().0)?),
        OutputRange::FromData => None,
    };
    Ok(Narrow { input_step: ctx.range(1)?.step_i32(), output })
}

/// Returns the output range.
pub fn quantize(ctx: &mut NodeContext) -> NodeResult<Range> {
    same_shape(ctx, 4, 1)?;
    ctx.set_varying_range(1)?;
    let range = ctx.range(1)?;
    require!(range.min <= 0.0 && range.max >= 0.0, C2, "the range {range} lacks zero");
    set_output_range(ctx, quantized_range(range))
}

/// The range that floats are quantized to, if `asked` holds zero.
pub fn quantized_range(asked: Range) -> Range {
    Range::new(asked.min, asked.max.max(asked.min + 1e-18)).zero_adjusted()
}

/// The smallest range that holds zero and all values, if they are finite.
pub fn extent_with_zero(values: impl Iterator<Item = f32>) -> NodeResult<Range> {
    // The runtime keeps the size of the minimum, so that one of zero is negative.
    let mut extent = Range::new(-0.0, 0.0);
    for value in values {
        require!(value.abs() < 1e38, C4, "a value is {value}");
        if value < extent.min {
            extent.min = value;
        } else if value > extent.max {
            extent.max = value;
        }
    }
    Ok(extent)
}

pub fn auto_quantize(ctx: &mut NodeContext) -> NodeResult<()> {
    same_shape(ctx, 4, 1)?;
    ctx.set_varying_range(1)
}

/// Returns the input range.
pub fn dequantize(ctx: &mut NodeContext) -> NodeResult<Range> {
    same_shape(ctx, 1, 4)?;
    let range = range_with_zero(ctx, 1)?;
    require!(range.step() < 2f32.powi(121), I18, "the range {range} is too wide");
    Ok(range)
}

pub fn cast_to_int32(ctx: &mut NodeContext) -> NodeResult<()> {
    same_shape(ctx, 1, 4).map(drop)
}
