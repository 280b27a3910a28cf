//! The nodes that TFLite's later runtime adds. It is closed, so they follow what the delegate's
//! builders send and its tests expect.

use super::{range_with_zero, same_shape, same_shape_and_layout, set_output_range};
use crate::nodes::{NodeContext, NodeResult};
use crate::range::Range;

/// A function from codes to codes.
#[derive(Clone, Copy, Debug)]
pub enum Recode {
    HardSwish {
        input: Range,
        output: Range,
    },
    /// Between int8 and the uint8 that is 128 higher.
    FlipSign,
}

/// The runtime has a d32 form of it, which is taken to pass a short margin on as the sigmoid does.
pub fn hard_swish(ctx: &mut NodeContext) -> NodeResult<Recode> {
    same_shape_and_layout(ctx)?;
    ctx.set_varying_range(1)?;
    let output = set_output_range(ctx, range_with_zero(ctx, 3)?)?;
    Ok(Recode::HardSwish { input: range_with_zero(ctx, 1)?, output })
}

pub fn flip_sign(ctx: &mut NodeContext) -> NodeResult<Recode> {
    same_shape(ctx, 1, 1)?;
    ctx.set_varying_range(1)?;
    ctx.set_range(1, ctx.range(1)?)?;
    Ok(Recode::FlipSign)
}
