//! Reshapes, transposes, tiles and channel shuffles.

use super::{Move, Movement, element_size, finish, moved_shape, pass_range, per_axis};
use crate::node::elements;
use crate::nodes::{Layout, Outcome, Site};
use crate::require;

pub fn reshape(site: &mut Site) -> Outcome<Move> {
    let (shape, len) = (site.tensor(0, 1)?, site.fact(0)?.len);
    let (sizes, _) = per_axis(site, 1, 1)?;
    let mut result = sizes.map(|size| usize::try_from(size).unwrap_or(1));
    let open = sizes.iter().filter(|&&size| size < 0).count();
    require!(open <= 1 && !sizes.contains(&0), I18, "{sizes:?} has a 0 or several negative sizes");
    if let Some(axis) = sizes.iter().position(|&size| size < 0) {
        result[axis] = elements(shape) / elements(result);
    }
    require!(elements(result) == elements(shape), I18, "{shape:?} cannot become {sizes:?}");
    site.set_output_len(0, result, len)?;
    pass_range(site, 2)?;
    Ok(Move { input: 0, shape: [1, 1, 1, len], element_size: 1, how: Movement::Copy })
}

pub fn transpose(site: &mut Site) -> Outcome<Move> {
    let shape = moved_shape(site, 0)?;
    let (listed, rank) = per_axis(site, 1, 0)?;
    let first = 4 - rank;
    let complete = (0..rank as i32).all(|axis| listed[first..].contains(&axis));
    require!(complete, I18, "{:?} is not a permutation", &listed[first..]);
    let order =
        [0, 1, 2, 3].map(|axis| if axis < first { axis } else { first + listed[axis] as usize });
    finish(site, order.map(|axis| shape[axis]), 2, Movement::Transpose(order))
}

pub fn tile(site: &mut Site) -> Outcome<Move> {
    let shape = moved_shape(site, 0)?;
    let (multiples, _) = per_axis(site, 1, 1)?;
    require!(
        multiples.iter().all(|&n| n > 0),
        I18,
        "the multiples {multiples:?} are not all above 0"
    );
    let multiples = multiples.map(|n| n as usize);
    let result = [0, 1, 2, 3].map(|axis| shape[axis].saturating_mul(multiples[axis]));
    finish(site, result, 2, Movement::Tile(multiples))
}

pub fn shuffle(site: &mut Site) -> Outcome<Move> {
    let single = site.input_count() <= 4 && site.output_count() <= 3;
    require!(single, I3, "only the form with one tensor in and one out is simulated");
    let (shape, element_size) = (moved_shape(site, 1)?, element_size(site));
    site.set_output(0, shape, element_size)?;
    let groups = usize::try_from(site.int(0)?).unwrap_or(0);
    require!(
        shape[3].is_multiple_of(groups),
        I18,
        "{} channels do not make {groups} groups",
        shape[3]
    );
    if site.is_constant(0) && matches!(groups, 2 | 4) {
        site.set_layout(0, Layout::D32 { margin: site.layout(1).margin() });
    }
    pass_range_from_zero(site)?;
    Ok(Move { input: 1, shape, element_size, how: Movement::Shuffle { groups } })
}

/// For the nodes that report a positive minimum as 0, without changing the codes.
pub(super) fn pass_range_from_zero(site: &mut Site) -> Outcome<()> {
    pass_range(site, 2)?;
    let min = site.float(2)?;
    require!(min <= 0.0, L9, "the range starts at {min}, above zero");
    Ok(())
}
