//! Moves between space, depth and batch.

use super::{Move, Movement, element_size, finish, moved_shape, read_margins, with_margins};
use crate::nodes::{Layout, Outcome, Site};
use crate::require;

/// A block `[height, width]`. A list of one value gives the height, and `lone_width` gives the width from it.
fn block(site: &Site, lone_width: fn(usize) -> usize) -> Outcome<[usize; 2]> {
    let shape = site.shape(1)?;
    require!(
        matches!(shape, [1, 1, 1, 1 | 2]),
        I18,
        "the block is {shape:?}, not one or two values"
    );
    let values = site.ints(1)?;
    require!(values.iter().all(|size| size > 0), I18, "the block has a size below 1");
    let height = site.int(1)? as usize;
    Ok([height, values.get(1).map_or(lone_width(height), |width| width as usize)])
}

fn divided(name: &str, size: usize, divisor: usize) -> Outcome<usize> {
    require!(
        size.is_multiple_of(divisor),
        I18,
        "the {name} is {size}, not a multiple of {divisor}"
    );
    Ok(size / divisor)
}

/// The height and width of `pixels` spread by `block` and then cropped; 0 if nothing is left.
fn spread(pixels: [usize; 2], block: [usize; 2], crops: [[usize; 2]; 2]) -> [usize; 2] {
    [0, 1].map(|side| {
        pixels[side].saturating_mul(block[side]).saturating_sub(with_margins(0, crops[side]))
    })
}

pub fn space_to_depth(site: &mut Site) -> Outcome<Move> {
    let ([b, h, w, d], block) = (moved_shape(site, 0)?, block(site, |height| height)?);
    let (h, w) = (divided("height", h, block[0])?, divided("width", w, block[1])?);
    finish(site, [b, h, w, d * block[0] * block[1]], 2, Movement::SpaceToDepth { block })
}

pub fn depth_to_space(site: &mut Site) -> Outcome<Move> {
    let ([b, h, w, d], block) = (moved_shape(site, 0)?, block(site, |height| height)?);
    let quantized = element_size(site) == 1;
    let (mut crops, at) = ([[0; 2]; 2], if quantized { 4 } else { 2 });
    if site.has(at) {
        let listed = site.shape(at)?;
        require!(listed == [1, 1, 1, 4], I18, "the crops are {listed:?}, not [1,1,1,4]");
        read_margins(site, at, &mut crops)?;
    }
    let depth = divided("depth", d, block[0].saturating_mul(block[1]))?;
    let whole_slices = depth.is_multiple_of(32) || (depth, block[1]) == (16, 2);
    let [h, w] = spread([h, w], block, crops);
    if quantized && site.is_constant(1) && whole_slices && matches!(block[1], 1..=4 | 8) {
        site.set_layout(0, Layout::thrifty_d32(h));
    }
    finish(site, [b, h, w, depth], 2, Movement::DepthToSpace { block, crops })
}

/// The block and the margins of a move between space and batch.
fn batch_parameters(site: &Site) -> Outcome<([usize; 2], [[usize; 2]; 2])> {
    let (block, rows, listed) = (block(site, |_| 1)?, site.shape(1)?[3], site.shape(2)?);
    require!(listed == [1, 1, rows, 2], I18, "the margins are {listed:?}, not [1,1,{rows},2]");
    let mut margins = [[0; 2]; 2];
    read_margins(site, 2, &mut margins)?;
    Ok((block, margins))
}

fn set_batch_layout(site: &mut Site, block: [usize; 2], height: usize) {
    let constant = site.is_constant(1) && site.is_constant(2);
    if site.layout(0) != Layout::Flat && constant && block[1] <= 4 {
        site.set_layout(0, Layout::thrifty_d32(height));
    }
}

pub fn space_to_batch(site: &mut Site) -> Outcome<Move> {
    let ([b, h, w, d], (block, pads)) = (moved_shape(site, 0)?, batch_parameters(site)?);
    let quantized = element_size(site) == 1;
    require!(!quantized || w >= block[1], L6, "the input is {w} wide and the block {}", block[1]);
    let h = divided("padded height", with_margins(h, pads[0]), block[0])?;
    let w = divided("padded width", with_margins(w, pads[1]), block[1])?;
    set_batch_layout(site, block, h);
    let moved = finish(
        site,
        [b.saturating_mul(block[0]).saturating_mul(block[1]), h, w, d],
        3,
        Movement::Copy,
    )?;
    let zero = if quantized { site.range(3)?.zero() } else { 0 };
    Ok(Move { how: Movement::SpaceToBatch { block, pads, fill: [zero; 4] }, ..moved })
}

pub fn batch_to_space(site: &mut Site) -> Outcome<Move> {
    let ([b, h, w, d], (block, crops)) = (moved_shape(site, 0)?, batch_parameters(site)?);
    let b = divided("number of batches", b, block[0].saturating_mul(block[1]))?;
    let [h, w] = spread([h, w], block, crops);
    set_batch_layout(site, block, h);
    finish(site, [b, h, w, d], 3, Movement::BatchToSpace { block, crops })
}
