//! `QuantizedHeatmapMaxKP_8`: the peak of each heat map, placed within a box.

use super::{flag, require_shape};
use crate::nodes::{NodeContext, NodeResult};
use crate::range::Range;
use crate::require;

#[derive(Clone, Copy, Debug)]
pub struct Keypoints {
    /// The heat maps of one box.
    pub maps: usize,
    /// The height and the width of each.
    pub size: [usize; 2],
    /// Whether each map lies in one piece, and not in a channel.
    pub is_planar: bool,
    pub input: Range,
}

pub fn keypoints(ctx: &mut NodeContext) -> NodeResult<Keypoints> {
    require!(ctx.is_constant(4), X5, "input 4 is not a constant");
    let (is_planar, [boxes, a, b, c]) = (flag(ctx, 4)?, ctx.tensor(0, 1)?);
    let (maps, size) = if is_planar { (a, [b, c]) } else { (c, [a, b]) };
    let fits = size[0].min(size[1]) >= 2 && size[0] * size[1] < 1 << 15;
    require!(fits, X5, "a heat map is {size:?}");
    // The boxes lie along the batches or along the width, and the results follow them.
    let [batches, width] = if ctx.shape(3)?[0] > 1 { [boxes, 1] } else { [1, boxes] };
    require_shape(ctx, 3, 2, [batches, 1, width, 4])?;
    ctx.set_output(0, [batches, 1, width, maps], 1)?;
    ctx.set_varying_range(1)?;
    ctx.set_output(3, [batches, width, maps, 2], 2)?;
    let input = ctx.range(1)?;
    require!(input.step().is_normal(), I18, "the input range is {input}");
    Ok(Keypoints { maps, size, is_planar, input })
}
