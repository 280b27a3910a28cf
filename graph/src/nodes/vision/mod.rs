//! The nodes of detection networks: regions of images, boxes, keypoints, and the choice among boxes.
//!
//! Few of them check their operands, so most rules here stand for reads and writes out of bounds.

pub mod boxes;
pub mod detection;
pub mod keypoints;
pub mod regions;

use super::{NodeContext, NodeResult};
use crate::node::{Shape, elements};
use crate::require;

/// The pixels of one step of a 16-bit coordinate.
pub const COORDINATE_STEP: f32 = 0.125;

/// Demands a shape of an input whose elements have `size` bytes.
fn require_shape(ctx: &NodeContext, index: usize, size: usize, expected: Shape) -> NodeResult<()> {
    let shape = ctx.tensor(index, size)?;
    require!(shape == expected, X1, "input {index} is {shape:?}, not {expected:?}");
    Ok(())
}

/// Demands a number of elements, in whatever shape.
fn require_count(ctx: &NodeContext, index: usize, size: usize, expected: usize) -> NodeResult<()> {
    let count = elements(ctx.tensor(index, size)?);
    require!(count == expected, X1, "input {index} has {count} elements, not {expected}");
    Ok(())
}

/// The width and the depth of an input that has one batch and one row.
fn matrix(ctx: &NodeContext, index: usize, size: usize) -> NodeResult<[usize; 2]> {
    let [.., rows, columns] = ctx.shape(index)?;
    require_shape(ctx, index, size, [1, 1, rows, columns]).map(|()| [rows, columns])
}

/// How many boxes an input of one batch and one row holds along its width.
fn box_count(ctx: &NodeContext, index: usize, size: usize) -> NodeResult<usize> {
    let count = ctx.shape(index)?[2];
    require_shape(ctx, index, size, [1, 1, count, 4]).map(|()| count)
}

/// An integer input that is above 0.
fn positive(ctx: &NodeContext, index: usize) -> NodeResult<usize> {
    let value = ctx.int(index)?;
    require!(value > 0, I18, "input {index} is {value}, not above 0");
    Ok(value as usize)
}

fn flag(ctx: &NodeContext, index: usize) -> NodeResult<bool> {
    Ok(ctx.int(index)? != 0)
}

fn finite(ctx: &NodeContext, index: usize) -> NodeResult<f32> {
    let value = ctx.float(index)?;
    require!(value.is_finite(), I18, "input {index} is {value}");
    Ok(value)
}
