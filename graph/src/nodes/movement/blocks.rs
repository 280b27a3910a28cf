//! Moves between space, depth and batch.

use super::{Move, Movement, padded_size, read_pads, set_moved_output};
use crate::nodes::parameters::Element;
use crate::nodes::{Layout, NodeContext, NodeResult};
use crate::require;

/// A block `[height, width]`. A list of one value gives the height,
/// and `default_width` gives the width from it.
fn block(ctx: &NodeContext, default_width: fn(usize) -> usize) -> NodeResult<[usize; 2]> {
    let shape = ctx.shape(1)?;
    require!(
        matches!(shape, [1, 1, 1, 1 | 2]),
        I18,
        "the block is {shape:?}, not one or two values"
    );
    let values = ctx.ints(1)?;
    require!(values.iter().all(|size| size > 0), I18, "the block has a size below 1");
    let height = ctx.int(1)? as usize;
    Ok([height, values.get(1).map_or(default_width(height), |width| width as usize)])
}

fn divided(name: &str, size: usize, divisor: usize) -> NodeResult<usize> {
    require!(
        size.is_multiple_of(divisor),
        I18,
        "the {name} is {size}, not a multiple of {divisor}"
    );
    Ok(size / divisor)
}

/// The height and width of `pixels` multiplied by `block` and then cropped; 0 if nothing is left.
fn cropped_size(pixels: [usize; 2], block: [usize; 2], crops: [[usize; 2]; 2]) -> [usize; 2] {
    [0, 1].map(|side| {
        pixels[side].saturating_mul(block[side]).saturating_sub(padded_size(0, crops[side]))
    })
}

pub fn space_to_depth(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let ([b, h, w, d], block) = (ctx.tensor(0, element.size())?, block(ctx, |height| height)?);
    let (h, w) = (divided("height", h, block[0])?, divided("width", w, block[1])?);
    set_moved_output(
        ctx,
        element,
        [b, h, w, d * block[0] * block[1]],
        2,
        Movement::SpaceToDepth { block },
    )
}

pub fn depth_to_space(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let ([b, h, w, d], block) = (ctx.tensor(0, element.size())?, block(ctx, |height| height)?);
    let (mut crops, at) = ([[0; 2]; 2], if element.has_range() { 4 } else { 2 });
    if ctx.has(at) {
        let listed = ctx.shape(at)?;
        require!(listed == [1, 1, 1, 4], I18, "the crops are {listed:?}, not [1,1,1,4]");
        read_pads(ctx, at, &mut crops)?;
    }
    let depth = divided("depth", d, block[0].saturating_mul(block[1]))?;
    let whole_slices = depth.is_multiple_of(32) || (depth, block[1]) == (16, 2);
    let [h, w] = cropped_size([h, w], block, crops);
    if element == Element::U8 && ctx.is_constant(1) && whole_slices && matches!(block[1], 1..=4 | 8)
    {
        ctx.set_layout(0, Layout::d32_with_one_spare_row(h));
    }
    set_moved_output(ctx, element, [b, h, w, depth], 2, Movement::DepthToSpace { block, crops })
}

/// The block and the pads or crops of a move between space and batch.
fn batch_parameters(ctx: &NodeContext) -> NodeResult<([usize; 2], [[usize; 2]; 2])> {
    let (block, rows, listed) = (block(ctx, |_| 1)?, ctx.shape(1)?[3], ctx.shape(2)?);
    require!(listed == [1, 1, rows, 2], I18, "the margins are {listed:?}, not [1,1,{rows},2]");
    let mut pads = [[0; 2]; 2];
    read_pads(ctx, 2, &mut pads)?;
    Ok((block, pads))
}

fn set_batch_layout(ctx: &mut NodeContext, block: [usize; 2], height: usize) {
    let constant = ctx.is_constant(1) && ctx.is_constant(2);
    if ctx.layout(0) != Layout::Flat && constant && block[1] <= 4 {
        ctx.set_layout(0, Layout::d32_with_one_spare_row(height));
    }
}

pub fn space_to_batch(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let ([b, h, w, d], (block, pads)) = (ctx.tensor(0, element.size())?, batch_parameters(ctx)?);
    require!(
        element != Element::U8 || w >= block[1],
        L6,
        "the input is {w} wide and the block {}",
        block[1]
    );
    let h = divided("padded height", padded_size(h, pads[0]), block[0])?;
    let w = divided("padded width", padded_size(w, pads[1]), block[1])?;
    set_batch_layout(ctx, block, h);
    let moved = set_moved_output(
        ctx,
        element,
        [b.saturating_mul(block[0]).saturating_mul(block[1]), h, w, d],
        3,
        Movement::Copy,
    )?;
    let zero = match element {
        Element::U8 => ctx.range(3)?.zero(),
        Element::I16 | Element::F32 => 0,
    };
    Ok(Move { how: Movement::SpaceToBatch { block, pads, fill: [zero; 4] }, ..moved })
}

pub fn batch_to_space(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let ([b, h, w, d], (block, crops)) = (ctx.tensor(0, element.size())?, batch_parameters(ctx)?);
    let b = divided("number of batches", b, block[0].saturating_mul(block[1]))?;
    let [h, w] = cropped_size([h, w], block, crops);
    set_batch_layout(ctx, block, h);
    set_moved_output(ctx, element, [b, h, w, d], 3, Movement::BatchToSpace { block, crops })
}
