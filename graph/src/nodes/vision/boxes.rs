//! The nodes that move and resize boxes by what a network has predicted.

use super::{box_count, flag, matrix, require_count, require_shape};
use crate::nodes::{NodeContext, NodeResult};
use crate::range::Range;
use crate::require;

/// From this many boxes on, 16-bit boxes are transformed in fixed point, in whole groups.
const LEAST_VECTORIZED: usize = 256;
const GROUP: usize = 64;
/// The exponential of a larger delta does not fit that fixed point.
const LARGEST_DELTA: f32 = 6.9;

/// What such a node does.
#[derive(Clone, Copy, Debug)]
pub enum Boxes {
    /// Applies scaled deltas to anchors.
    Decode,
    /// Applies weighted deltas for each class to regions, and clips to the image.
    Transform {
        restores_scale: bool,
        corrects_ends: bool,
        counts: bool,
    },
    TransformCodes(TransformCodes),
}

/// Applies 8-bit deltas for each class to 16-bit boxes, and clips each to its image.
#[derive(Clone, Copy, Debug)]
pub struct TransformCodes {
    pub deltas: Range,
    pub image_sizes: Range,
    /// How many of the first boxes are transformed in fixed point.
    pub vectorized: usize,
}

pub fn decode(ctx: &mut NodeContext) -> NodeResult<Boxes> {
    let [batches, _, count, _] = ctx.shape(0)?;
    let shape = [batches, 1, count, 4];
    require_shape(ctx, 0, 4, shape)?;
    ctx.set_output(0, shape, 4)?;
    require_count(ctx, 1, 4, batches * count * 4)?;
    require_count(ctx, 2, 4, 4).map(|()| Boxes::Decode)
}

/// Demands four deltas for each box and class in input 1, and gives the output their shape.
fn shape_like_deltas(ctx: &mut NodeContext, boxes: usize, sizes: [usize; 2]) -> NodeResult<usize> {
    let shape = [1, 1, boxes, ctx.shape(1)?[3].next_multiple_of(4)];
    require_shape(ctx, 1, sizes[0], shape)?;
    ctx.set_output(0, shape, sizes[1]).map(|()| shape[3] / 4)
}

pub fn transform(ctx: &mut NodeContext) -> NodeResult<Boxes> {
    let [regions, depth] = matrix(ctx, 0, 4)?;
    require!(matches!(depth, 4 | 5), X1, "a region has {depth} values, not 4 or 5");
    shape_like_deltas(ctx, regions, [4, 4])?;
    let counts = ctx.output_count() == 2;
    if counts {
        ctx.set_output(1, [1; 4], 4)?;
    }
    require_shape(ctx, 2, 4, [1, 1, 1, 3])?;
    require_count(ctx, 3, 4, 4)?;
    Ok(Boxes::Transform { restores_scale: flag(ctx, 4)?, corrects_ends: flag(ctx, 5)?, counts })
}

pub fn transform_codes(ctx: &mut NodeContext) -> NodeResult<Boxes> {
    let boxes = box_count(ctx, 0, 2)?;
    let classes = shape_like_deltas(ctx, boxes, [1, 2])?;
    require_count(ctx, 2, 4, boxes)?;
    require_shape(ctx, 3, 2, [1, 1, ctx.shape(3)?[2], 2])?;
    let (deltas, image_sizes) = (ctx.range(4)?, ctx.range(6)?);
    require!(
        deltas.min >= -255.0 && deltas.max <= LARGEST_DELTA,
        X6,
        "the deltas have the range {deltas}"
    );
    let is_sound = image_sizes.min >= 0.0 && image_sizes.max <= 8192.0;
    require!(is_sound, X6, "the image sizes have the range {image_sizes}");
    let vectorized = if boxes < LEAST_VECTORIZED { 0 } else { boxes / GROUP * GROUP };
    let keeps_step = vectorized == 0 || classes % 2 == 1 || classes >= GROUP;
    require!(keeps_step, X7, "there are {boxes} boxes, and {classes} classes");
    Ok(Boxes::TransformCodes(TransformCodes { deltas, image_sizes, vectorized }))
}
