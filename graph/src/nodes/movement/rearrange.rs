//! Reshapes, transposes, tiles and channel shuffles.

use super::{Move, Movement, forward_range, per_axis, set_moved_output, signed_axis};
use crate::node::{Shape, elements};
use crate::nodes::parameters::Element;
use crate::nodes::{NodeContext, NodeResult};
use crate::require;

/// Copies all bytes of its input, whatever their type, and a range if it is given one.
pub fn reshape(ctx: &mut NodeContext) -> NodeResult<Move> {
    let shape = ctx.tensor(0, 1)?;
    let (sizes, _) = per_axis(ctx, 1, 1)?;
    let mut result = sizes.map(|size| usize::try_from(size).unwrap_or(1));
    let open = sizes.iter().filter(|&&size| size < 0).count();
    require!(open <= 1 && !sizes.contains(&0), I18, "{sizes:?} has a 0 or several negative sizes");
    if let Some(axis) = sizes.iter().position(|&size| size < 0) {
        result[axis] = elements(shape) / elements(result);
    }
    require!(elements(result) == elements(shape), I18, "{shape:?} cannot become {sizes:?}");
    let copy = copy_as(ctx, result)?;
    forward_range(ctx, Element::U8, 2).map(|()| copy)
}

/// Puts all elements along the depth, whatever their type. A second input is ignored.
pub fn flatten(ctx: &mut NodeContext) -> NodeResult<Move> {
    copy_as(ctx, [1, 1, 1, elements(ctx.tensor(0, 1)?)])
}

fn copy_as(ctx: &mut NodeContext, result: Shape) -> NodeResult<Move> {
    let len = ctx.fact(0)?.len;
    ctx.set_output_len(0, result, len)?;
    Ok(Move { input: 0, shape: [1, 1, 1, len], element_size: 1, how: Movement::Copy })
}

pub fn transpose(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let shape = ctx.tensor(0, element.size())?;
    let (listed, rank) = per_axis(ctx, 1, 0)?;
    let first = 4 - rank;
    let complete = (0..rank as i32).all(|axis| listed[first..].contains(&axis));
    require!(complete, I18, "{:?} is not a permutation", &listed[first..]);
    let order =
        [0, 1, 2, 3].map(|axis| if axis < first { axis } else { first + listed[axis] as usize });
    set_moved_output(ctx, element, order.map(|axis| shape[axis]), 2, Movement::Transpose(order))
}

pub fn tile(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let shape = ctx.tensor(0, element.size())?;
    let (multiples, _) = per_axis(ctx, 1, 1)?;
    require!(
        multiples.iter().all(|&n| n > 0),
        I18,
        "the multiples {multiples:?} are not all above 0"
    );
    let multiples = multiples.map(|n| n as usize);
    let result = [0, 1, 2, 3].map(|axis| shape[axis].saturating_mul(multiples[axis]));
    set_moved_output(ctx, element, result, 2, Movement::Tile(multiples))
}

pub fn shuffle(ctx: &mut NodeContext, element: Element) -> NodeResult<Move> {
    let single = ctx.input_count() <= 4 && ctx.output_count() <= 3;
    require!(single, I3, "only the form with one tensor in and one out is simulated");
    let (shape, element_size) = (ctx.tensor(1, element.size())?, element.size());
    ctx.set_output(0, shape, element_size)?;
    let groups = usize::try_from(ctx.int(0)?).unwrap_or(0);
    require!(
        shape[3].is_multiple_of(groups),
        I18,
        "{} channels do not make {groups} groups",
        shape[3]
    );
    if ctx.is_constant(0) && matches!(groups, 2 | 4) {
        ctx.set_layout(0, ctx.layout(1).to_d32());
    }
    forward_range_from_zero(ctx, element)?;
    Ok(Move { input: 1, shape, element_size, how: Movement::Shuffle { axis: 3, groups } })
}

pub fn axis_shuffle(ctx: &mut NodeContext) -> NodeResult<Move> {
    if ctx.is_constant(1) {
        let axis = ctx.int(1)?;
        require!((-4..4).contains(&axis), L12, "the axis is {axis}");
    }
    let (shape, axis, groups) = (ctx.tensor(0, 1)?, signed_axis(ctx, 1)?, ctx.int(2)?);
    let divides = groups > 0 && shape[axis].is_multiple_of(groups as usize);
    require!(divides, I18, "{} elements do not make {groups} groups", shape[axis]);
    set_moved_output(
        ctx,
        Element::U8,
        shape,
        3,
        Movement::Shuffle { axis, groups: groups as usize },
    )
}

/// For the nodes that report a positive minimum as 0, without changing the codes.
pub(super) fn forward_range_from_zero(ctx: &mut NodeContext, element: Element) -> NodeResult<()> {
    forward_range(ctx, element, 2)?;
    let min = ctx.float(2)?;
    require!(min <= 0.0, L9, "the range starts at {min}, above zero");
    Ok(())
}
