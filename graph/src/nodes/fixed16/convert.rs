//! Conversions to and from 16-bit codes.

use super::{Fixed16, set_codes, step, symmetric};
use crate::nodes::{NodeContext, NodeResult};
use crate::{refuse, require};

pub fn quantize(ctx: &mut NodeContext) -> NodeResult<Fixed16> {
    set_codes(ctx, ctx.tensor(0, 4)?, 2)?;
    let range = ctx.range(1)?;
    // The runtime rounds the bound up to a multiple of four units in the last place.
    let bound = f32::from_bits(range.max.max(-range.min).max(1e-5).to_bits().next_multiple_of(4));
    ctx.set_range(1, symmetric(bound))?;
    Ok(Fixed16::Quantize { bound })
}

pub fn dequantize(ctx: &mut NodeContext) -> NodeResult<Fixed16> {
    ctx.set_output(0, ctx.tensor(0, 2)?, 4)?;
    Ok(Fixed16::Dequantize { step: step(ctx, 1)? })
}

pub fn widen(ctx: &mut NodeContext) -> NodeResult<Fixed16> {
    set_codes(ctx, ctx.tensor(0, 1)?, 2)?;
    let range = ctx.range(1)?;
    require!(range.span() > 0.0, I18, "the range is {range}");
    let zero = range.zero();
    // The largest that keeps every code within 16 bits.
    let factor = if zero < 128 { 32767 / i32::from(255 - zero) } else { 32768 / i32::from(zero) };
    ctx.set_range(1, symmetric(32768.0 * range.span() / (255.0 * factor as f32)))?;
    Ok(Fixed16::Widen { zero, factor: factor as i16 })
}

pub fn narrow(ctx: &mut NodeContext) -> NodeResult<Fixed16> {
    require!(ctx.input_count() != 4, L10, "the output range has only one end");
    set_codes(ctx, ctx.tensor(0, 2)?, 1)?;
    let (range, _) = ctx.range(if ctx.has(3) { 3 } else { 1 })?.for_requantizing();
    let gain = step(ctx, 1)? / range.step();
    // The slack lets a ratio of exactly 512 pass, however its float steps were rounded.
    require!(gain * 32768.0 <= 512.001, W8, "the input reaches {} output steps", gain * 32768.0);
    ctx.set_range(1, range)?;
    Ok(Fixed16::Narrow { gain, zero: range.zero() })
}

pub fn requantize(_: &mut NodeContext) -> NodeResult<Fixed16> {
    refuse!(W9, "the runtime reports a false size error for every input")
}
