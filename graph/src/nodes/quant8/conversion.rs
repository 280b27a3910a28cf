//! Changes of range and of type.

use super::{range_with_zero, same_shape, same_shape_and_layout, set_target};
use crate::nodes::{Outcome, Site};
use crate::op::Op;
use crate::range::Range;
use crate::require;

/// `Requantize_8to8` fails from this ratio of its input step to its output step.
pub const REQUANTIZE_GAIN_LIMIT: f32 = 32768.0;

/// `Quantize` is right for values up to this many spans outside its range.
pub const QUANTIZE_REACH: f32 = 1500.0;

/// Returns the input range and the output range.
pub fn requantize(site: &mut Site) -> Outcome<[Range; 2]> {
    same_shape_and_layout(site)?;
    site.set_varying_range(1)?;
    let output = site.range(3)?;
    let adjusted = output.for_requantizing().0;
    require!(adjusted == output, C1, "zero is on no code of {output}, but is of {adjusted}");
    set_target(site, output)?;
    let input = range_with_zero(site, 1)?;
    let gain = input.span() / output.span();
    require!(gain < REQUANTIZE_GAIN_LIMIT, C1, "the input step is {gain} times the output step");
    Ok([input, output])
}

/// From 32 bits to 8. Returns the input step, and the output range unless it follows the data.
pub fn narrow(site: &mut Site) -> Outcome<(f32, Option<Range>)> {
    same_shape(site, 4, 1)?;
    site.set_varying_range(1)?;
    let output = match site.op() {
        Op::Requantize_32to8 => Some(set_target(site, site.range(3)?.for_requantizing().0)?),
        _ => None,
    };
    Ok((site.range(1)?.step_i32(), output))
}

/// Returns the output range.
pub fn quantize(site: &mut Site) -> Outcome<Range> {
    same_shape(site, 4, 1)?;
    site.set_varying_range(1)?;
    let range = site.range(1)?;
    require!(range.min <= 0.0 && range.max >= 0.0, C2, "the range {range} lacks zero");
    set_target(site, Range::new(range.min, range.max.max(range.min + 1e-18)).zero_adjusted())
}

/// Returns the input range.
pub fn dequantize(site: &mut Site) -> Outcome<Range> {
    same_shape(site, 1, 4)?;
    let range = range_with_zero(site, 1)?;
    require!(range.step() < 2f32.powi(121), I18, "the range {range} is too wide");
    Ok(range)
}

pub fn widen(site: &mut Site) -> Outcome<()> {
    same_shape(site, 1, 4).map(drop)
}
