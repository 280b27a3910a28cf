//! Lookups: input 0 holds indices into input 1.

use super::forward_range;
use crate::node::{Padding, Shape};
use crate::nodes::parameters::Element;
use crate::nodes::{NodeContext, NodeResult};
use crate::require;

/// The axes of a shape from the first one above 1 on.
fn without_leading_ones(shape: &Shape) -> &[usize] {
    &shape[shape.iter().position(|&size| size > 1).unwrap_or(4)..]
}

/// The shape whose last axes are `parts`, one after the other.
fn joined(parts: [&[usize]; 3]) -> NodeResult<Shape> {
    let rank: usize = parts.iter().map(|part| part.len()).sum();
    require!(rank <= 4, I18, "the result would have the {rank} axes {parts:?}");
    let mut shape = [1; 4];
    shape[4 - rank..]
        .iter_mut()
        .zip(parts.into_iter().flatten())
        .for_each(|(slot, &size)| *slot = size);
    Ok(shape)
}

/// Replaces an axis of the table by the indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gather {
    pub table: Shape,
    pub element_size: usize,
    pub axis: usize,
    /// Whether an index out of range fails; else it is clamped.
    pub checked: bool,
}

pub fn gather(ctx: &mut NodeContext, element: Element) -> NodeResult<Gather> {
    let (indices, table, element_size) =
        (ctx.tensor(0, 4)?, ctx.tensor(1, element.size())?, element.size());
    let options = if element.has_range() { 4 } else { 2 };
    let option = |at: usize| {
        if ctx.has(at) { ctx.int(at).map(|value| usize::try_from(value).ok()) } else { Ok(None) }
    };
    let (first, least_rank) =
        (4 - without_leading_ones(&table).len().max(1), without_leading_ones(&indices).len());
    let (axis, rank) =
        (option(options)?.unwrap_or(first), option(options + 1)?.unwrap_or(least_rank));
    require!(axis < 4, I18, "the axis is {axis}, not 0 to 3");
    require!((least_rank..=4).contains(&rank), I18, "indices {indices:?} cannot have rank {rank}");
    let result = joined([&table[first.min(axis)..axis], &indices[4 - rank..], &table[axis + 1..]])?;
    ctx.set_output(0, result, element_size)?;
    forward_range(ctx, element, 2)?;
    Ok(Gather { table, element_size, axis, checked: ctx.padding() == Padding::Same })
}

/// A table in several parts: each position along the depth of the indices looks into one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// The bytes of one entry.
    pub entry: usize,
    /// For each such position, the entries of its part.
    pub parts: Vec<std::ops::Range<usize>>,
}

pub fn quantized_table(ctx: &mut NodeContext) -> NodeResult<Table> {
    require!(
        ctx.has(4),
        I3,
        "without a layout this is Gather_8, which is the form that is simulated"
    );
    let (indices, table) = (ctx.tensor(0, 4)?, ctx.tensor(1, 1)?);
    let (axis, ends) = partition(ctx, table)?;
    let (outer, entry) = (without_leading_ones(&indices), &table[axis + 1..]);
    ctx.set_output(0, joined([outer, entry, &[]])?, 1)?;
    forward_range(ctx, Element::U8, 2)?;
    let (columns, count) = (indices[3], ends.len() - 1);
    let in_runs = columns > count && ctx.has(5) && ctx.int(5)? != 0;
    // In runs, the first parts take one position more than the rest.
    let (short, longer) = (columns / count, columns % count);
    let part = |column: usize| match column {
        _ if !in_runs => column % count,
        _ if column < longer * (short + 1) => column / (short + 1),
        _ => (column - longer) / short,
    };
    let parts = (0..columns).map(|column| ends[part(column)]..ends[part(column) + 1]).collect();
    Ok(Table { entry: entry.iter().product(), parts })
}

/// The last axis that counts entries, and the entries at which the parts begin and end.
fn partition(ctx: &NodeContext, table: Shape) -> NodeResult<(usize, Vec<usize>)> {
    let layout: Vec<usize> =
        ctx.ints(4)?.iter().map(|value| usize::try_from(value).unwrap_or(usize::MAX)).collect();
    let first = 4 - without_leading_ones(&table).len();
    let sizes = match layout[..] {
        [axis, count @ 2..=65536, size] if axis == first => vec![size; count],
        [axis, count @ 2..=65536, ref sizes @ ..] if axis == first && sizes.len() == count => {
            sizes.to_vec()
        }
        _ => Vec::new(),
    };
    let mut ends = vec![0_usize];
    sizes.iter().for_each(|&size| ends.push(ends[ends.len() - 1].saturating_add(size)));
    let stacked = layout.len() == 3 && table[first..].starts_with(&layout[1..]);
    let covers = stacked || table.get(first) == ends.last();
    require!(
        covers && !sizes.is_empty() && sizes.iter().all(|&size| size >= 2),
        I18,
        "the layout does not cut {table:?} into two or more parts of two or more entries"
    );
    Ok((first + usize::from(stacked), ends))
}
