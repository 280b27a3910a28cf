//! The nodes that sample an image: warped, around a point, or within regions.

use super::{box_count, finite, flag, positive, require_count, require_shape};
use crate::nodes::{NodeContext, NodeResult};
use crate::range::Range;
use crate::require;

/// The most samples along one side of an output pixel.
const MOST_SAMPLES: i32 = 256;

/// What such a node does. Pairs are height and width.
#[derive(Clone, Copy, Debug)]
pub enum Sampling {
    /// A projective transform, with eight coefficients for each batch.
    Transform,
    Glimpse(Glimpse),
    /// The maximum of each cell of one region, whose coordinates are multiplied by `scale`.
    Pool {
        scale: f32,
        range: Range,
    },
    Align(Align),
}

/// A window around a point. Noise fills what lies outside the image.
#[derive(Clone, Copy, Debug)]
pub struct Glimpse {
    pub is_centred: bool,
    pub is_normalized: bool,
    pub has_uniform_noise: bool,
}

/// The mean of bilinear samples in each cell of each region.
#[derive(Clone, Copy, Debug)]
pub struct Align {
    pub scales: [f32; 2],
    /// The samples of a cell, or 0 for about one per pixel.
    pub samples: [usize; 2],
    pub input: Range,
    pub output: Range,
}

pub fn transform(ctx: &mut NodeContext) -> NodeResult<Sampling> {
    let shape = ctx.tensor(0, 4)?;
    ctx.set_output(0, shape, 4)?;
    require_count(ctx, 1, 4, 8 * shape[0]).map(|()| Sampling::Transform)
}

pub fn glimpse(ctx: &mut NodeContext) -> NodeResult<Sampling> {
    let [batches, .., depth] = ctx.tensor(0, 1)?;
    ctx.set_output(0, [batches, positive(ctx, 5)?, positive(ctx, 4)?, depth], 1)?;
    require_count(ctx, 1, 4, 2 * batches)?;
    ctx.set_range(1, ctx.range(2)?)?;
    let [is_centred, is_normalized, has_uniform_noise] =
        [flag(ctx, 6)?, flag(ctx, 7)?, flag(ctx, 8)?];
    Ok(Sampling::Glimpse(Glimpse { is_centred, is_normalized, has_uniform_noise }))
}

pub fn pool(ctx: &mut NodeContext) -> NodeResult<Sampling> {
    let ([_, height, width, depth], [_, rows, columns, _]) = (ctx.shape(0)?, ctx.shape(2)?);
    require_shape(ctx, 0, 1, [1, height, width, depth])?;
    require_shape(ctx, 1, 4, [1, 1, 1, 5])?;
    ctx.set_output(0, [1, rows, columns, depth], 1)?;
    let range = ctx.range(4)?;
    ctx.set_range(1, range)?;
    Ok(Sampling::Pool { scale: finite(ctx, 3)?, range })
}

pub fn align(ctx: &mut NodeContext) -> NodeResult<Sampling> {
    let (depth, regions) = (ctx.tensor(0, 1)?[3], box_count(ctx, 3, 2)?);
    require_count(ctx, 4, 4, regions)?;
    require!(!depth.is_multiple_of(128), X16, "the depth is {depth}");
    ctx.set_output(0, [regions, positive(ctx, 5)?, positive(ctx, 6)?, depth], 1)?;
    let output = ctx.range(11)?;
    ctx.set_range(1, output)?;
    let (scales, samples) = ([finite(ctx, 7)?, finite(ctx, 8)?], [ctx.int(9)?, ctx.int(10)?]);
    require!(scales.iter().all(|&scale| scale >= 0.0), I18, "the scales are {scales:?}");
    require!(
        samples.iter().all(|&count| count <= MOST_SAMPLES),
        X3,
        "a cell has {samples:?} samples"
    );
    let samples = samples.map(|count| count.max(0) as usize);
    Ok(Sampling::Align(Align { scales, samples, input: ctx.range(1)?, output }))
}
