//! The nodes that hold a tensor against a reference, or print it. They have no outputs.

use super::parameters::{Closeness, Integer, Notation};
use super::{NodeContext, NodeResult};
use crate::node::Shape;
use crate::range::Range;
use crate::require;

/// The share by which elements may differ, unless a node is given another.
pub const DEFAULT_SHARE: f32 = 0.07;

#[derive(Clone, Copy, Debug)]
pub struct Close {
    pub closeness: Closeness,
    /// The input that holds the reference.
    pub reference: usize,
    /// Those of the tensor and of the reference, if their values are compared.
    pub ranges: [Range; 2],
    pub share: f32,
}

pub fn close(ctx: &mut NodeContext, closeness: Closeness) -> NodeResult<Close> {
    let has_ranges = matches!(closeness, Closeness::Values(_));
    let reference = if has_ranges { 3 } else { 1 };
    let size = match closeness {
        Closeness::Identical | Closeness::MeanSquare => 1,
        Closeness::Boxes => 2,
        Closeness::Floats => 4,
        Closeness::Integers(integer) | Closeness::Values(integer) => match integer {
            Integer::U8 => 1,
            Integer::U16 | Integer::I16 => 2,
            Integer::I32 => 4,
        },
    };
    let describe = |index| Ok((ctx.tensor(index, size)?, ctx.fact(index)?.len));
    let [found, expected] = [describe(0)?, describe(reference)?];
    require!(found == expected, K1, "shape and bytes are {found:?}, but should be {expected:?}");
    let share = match (closeness, ctx.input_count()) {
        (Closeness::Floats, 3) => ctx.float(2)?,
        (Closeness::Values(_), 7) => ctx.float(6)?,
        _ => DEFAULT_SHARE,
    };
    let ranges = if has_ranges { [ctx.range(1)?, ctx.range(4)?] } else { [Range::default(); 2] };
    Ok(Close { closeness, reference, ranges, share })
}

/// The elements from `start` to below `end` are printed.
#[derive(Clone, Copy, Debug)]
pub struct Print {
    pub notation: Notation,
    pub start: Shape,
    pub end: Shape,
}

/// Further inputs choose an axis, and where to start and to stop along it.
pub fn print(ctx: &mut NodeContext, notation: Notation) -> NodeResult<Print> {
    let (mut start, mut end) = ([0; 4], ctx.tensor(0, notation.size())?);
    let optional = |index, default| if ctx.has(index) { ctx.int(index) } else { Ok(default) };
    if let Ok(axis @ 0..4) = usize::try_from(optional(1, -1)?) {
        let [first, past] = [optional(2, 0)?, optional(3, 0)?].map(|at| at.max(0) as usize);
        start[axis] = first.min(end[axis] - 1);
        end[axis] = past.clamp(start[axis] + 1, end[axis]);
    }
    Ok(Print { notation, start, end })
}
