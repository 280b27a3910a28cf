//! Constant and mirror padding.

use super::{Move, Movement, padded_size, read_pads, set_moved_output};
use crate::node::{Padding, Shape};
use crate::nodes::parameters::{Element, Fill};
use crate::nodes::{Layout, NodeContext, NodeResult};
use crate::require;

/// Pads `[1,1,k,2]` for the last `k` axes, and the padded shape.
fn padded(
    ctx: &NodeContext,
    element: Element,
    input: usize,
    least_rows: usize,
) -> NodeResult<([[usize; 2]; 4], Shape)> {
    let (shape, listed) = (ctx.tensor(0, element.size())?, ctx.shape(input)?);
    let sound = matches!(listed, [1, 1, rows, 2] if (least_rows..=4).contains(&rows));
    require!(sound, I18, "the pads are {listed:?}, not [1,1,k,2] with k from {least_rows} to 4");
    let mut pads = [[0; 2]; 4];
    read_pads(ctx, input, &mut pads[4 - listed[2]..])?;
    Ok((pads, [0, 1, 2, 3].map(|axis| padded_size(shape[axis], pads[axis]))))
}

pub fn pad(ctx: &mut NodeContext, element: Element, fill: Fill) -> NodeResult<Move> {
    let (pads, result) = padded(ctx, element, if element.has_range() { 3 } else { 1 }, 1)?;
    let stays_d32 = ctx.layout(0) != Layout::Flat && ctx.is_constant(3) && pads[3] == [0, 0];
    if fill == Fill::Value8 && stays_d32 {
        ctx.set_layout(0, Layout::D32_FULL_MARGIN);
    }
    let moved = set_moved_output(ctx, element, result, 1, Movement::Copy)?;
    let code = match fill {
        Fill::Value8 => fill_code(ctx, 255, 2)?,
        Fill::Code8 => ctx.first::<u8>(4)?.into(),
        Fill::Value16 if ctx.has(4) => fill_code(ctx, 65536, 1536)?.min(0xFFFF) - 0x8000,
        Fill::Value16 | Fill::Zero => 0,
    };
    Ok(Move { how: Movement::Pad { pads, fill: code.to_le_bytes() }, ..moved })
}

/// The pad value as one of `steps` steps above the range's minimum. It may lie `slack` steps
/// outside.
fn fill_code(ctx: &NodeContext, steps: i32, slack: i32) -> NodeResult<i32> {
    let (range, value) = (ctx.range(1)?, if ctx.has(4) { ctx.float(4)? } else { 0.0 });
    let strict = ctx.has(5) && ctx.int(5)? != 0;
    let position = steps as f32 * (value - range.min) / range.span();
    let near =
        value.is_infinite() || (-slack as f32..=(steps + slack) as f32).contains(&position.round());
    let inside = if strict { (range.min..=range.max).contains(&value) } else { near };
    require!(inside, L8, "the value {value} lies outside {range}");
    Ok(((position + 0.5) as i32).clamp(0, steps))
}

pub fn mirror_pad(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let padding = ctx.padding();
    let mirrors = matches!(padding, Padding::MirrorReflect | Padding::MirrorSymmetric);
    require!(mirrors, L10, "the padding is {padding}");
    let (shape, (pads, result)) = (ctx.shape(0)?, padded(ctx, element, 1, 4)?);
    let fits = (0..4).all(|axis| pads[axis].iter().all(|&amount| amount < shape[axis]));
    require!(fits, L7, "it pads {shape:?} by {pads:?}");
    set_moved_output(
        ctx,
        element,
        result,
        2,
        Movement::Mirror { pads, repeats_edge: padding == Padding::MirrorSymmetric },
    )
}
