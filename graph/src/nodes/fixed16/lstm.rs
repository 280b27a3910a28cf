//! The 16-bit tangent and logistic function, and the two LSTM nodes that are built on them.

use super::{Cell, Fixed16, set_codes, symmetric};
use crate::nodes::{Outcome, Site};
use crate::op::Op;
use crate::range::Range;
use crate::require;

/// The bound of an input of the tangent. The runtime takes it from the minimum alone.
fn bound(site: &Site, min: usize, max: usize) -> Outcome<f32> {
    let range = site.range_at(min, max)?;
    require!((0.5..=32768.0).contains(&-range.min), W5, "the range is {range}");
    require!(
        (range.min + range.max).abs() <= 2.0 * range.step_i16(),
        W5,
        "the range {range} is not symmetric"
    );
    Ok(-range.min)
}

pub fn activation(site: &mut Site) -> Outcome<Fixed16> {
    site.set_output(0, site.tensor(0, 2)?, 2)?;
    site.set_range(1, symmetric(1.0))?;
    let bound = bound(site, 1, 2)?;
    Ok(if site.op() == Op::QuantizedTanh_16 {
        Fixed16::Tanh { bound }
    } else {
        Fixed16::Sigmoid { bound }
    })
}

/// Reads a config of `length` values: the cell count, the offsets at `places`, and zeros. Sets the shapes, and returns the offsets.
fn configure<const GATES: usize>(
    site: &mut Site,
    length: usize,
    places: [usize; GATES],
    element_size: usize,
) -> Outcome<[usize; GATES]> {
    let (gates, state) = (site.tensor(1, 2)?, site.tensor(2, 2)?);
    require!(gates[..3] == state[..3], I18, "the gates are {gates:?} and the state {state:?}");
    let constant = [0, 3, 4, 5, 6]
        .into_iter()
        .all(|input| site.fact(input).is_ok_and(|fact| fact.is_constant || fact.scalar.is_some()));
    require!(constant, W3, "the config or a range is computed from data");
    let (config, depth, cells) = (site.ints(0)?, gates[3], state[3]);
    require!(site.shape(0)?[3] >= length, W3, "the config has fewer than {length} values");
    let value = |place: usize| {
        config.get(place).and_then(|value| usize::try_from(value).ok()).unwrap_or(usize::MAX)
    };
    require!(
        (1..length).all(|place| places.contains(&place) || value(place) == 0),
        W3,
        "a reserved value is not 0"
    );
    require!(
        value(0) == cells && cells.is_multiple_of(16),
        W3,
        "the config says {} cells; the state has {cells}",
        value(0)
    );
    let offsets = places.map(value);
    require!(
        offsets.iter().all(|offset| offset.saturating_add(cells) <= depth),
        W3,
        "gates of {cells} at {offsets:?} pass the depth {depth}"
    );
    set_codes(site, state, element_size)?;
    Ok(offsets)
}

pub fn input(site: &mut Site) -> Outcome<Fixed16> {
    let offsets = configure(site, 8, [3, 5, 7], 2)?;
    let cell = Cell { gate_bound: bound(site, 3, 5)?, state_bound: bound(site, 4, 6)? };
    site.set_range(1, symmetric(cell.state_bound))?;
    Ok(Fixed16::LstmInput { cell, offsets })
}

pub fn output(site: &mut Site) -> Outcome<Fixed16> {
    let [offset] = configure(site, 3, [2], 1)?;
    let (depth, cells) = (site.shape(1)?[3], site.shape(2)?[3]);
    require!(cells != 128 || depth.is_multiple_of(64), W4, "the gates' depth is {depth}");
    site.set_range(1, Range::new(-1.0, 127.0 / 128.0))?;
    let cell = Cell { gate_bound: bound(site, 3, 4)?, state_bound: bound(site, 5, 6)? };
    Ok(Fixed16::LstmOutput { cell, offset })
}
