//! The 16-bit tangent and logistic function, and the two LSTM nodes that are built on them.

use super::{Cell, Fixed16, set_codes, symmetric};
use crate::nodes::parameters::Curve;
use crate::nodes::{NodeContext, NodeResult};
use crate::range::Range;
use crate::require;

/// The bound of an input of the tangent. The runtime takes it from the minimum alone.
fn bound(ctx: &NodeContext, min: usize, max: usize) -> NodeResult<f32> {
    let range = ctx.range_at(min, max)?;
    require!((0.5..=32768.0).contains(&-range.min), W5, "the range is {range}");
    require!(
        (range.min + range.max).abs() <= 2.0 * range.step_i16(),
        W5,
        "the range {range} is not symmetric"
    );
    Ok(-range.min)
}

pub fn s_curve(ctx: &mut NodeContext, curve: Curve) -> NodeResult<Fixed16> {
    ctx.set_output(0, ctx.tensor(0, 2)?, 2)?;
    ctx.set_range(1, symmetric(1.0))?;
    let bound = bound(ctx, 1, 2)?;
    Ok(match curve {
        Curve::Tanh => Fixed16::Tanh { bound },
        Curve::Sigmoid => Fixed16::Sigmoid { bound },
    })
}

/// Reads a config of `length` values: the cell count, the offsets at `places`, and zeros.
/// Sets the shapes, and returns the offsets.
fn configure<const GATES: usize>(
    ctx: &mut NodeContext,
    length: usize,
    places: [usize; GATES],
    element_size: usize,
) -> NodeResult<[usize; GATES]> {
    let (gates, state) = (ctx.tensor(1, 2)?, ctx.tensor(2, 2)?);
    require!(gates[..3] == state[..3], I18, "the gates are {gates:?} and the state {state:?}");
    let constant = [0, 3, 4, 5, 6]
        .into_iter()
        .all(|input| ctx.fact(input).is_ok_and(|fact| fact.is_constant || fact.scalar.is_some()));
    require!(constant, W3, "the config or a range is computed from data");
    let (config, depth, cells) = (ctx.ints(0)?, gates[3], state[3]);
    require!(ctx.shape(0)?[3] >= length, W3, "the config has fewer than {length} values");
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
    set_codes(ctx, state, element_size)?;
    Ok(offsets)
}

pub fn lstm_input(ctx: &mut NodeContext) -> NodeResult<Fixed16> {
    let offsets = configure(ctx, 8, [3, 5, 7], 2)?;
    let cell = Cell { gate_bound: bound(ctx, 3, 5)?, state_bound: bound(ctx, 4, 6)? };
    ctx.set_range(1, symmetric(cell.state_bound))?;
    Ok(Fixed16::LstmInput { cell, offsets })
}

pub fn lstm_output(ctx: &mut NodeContext) -> NodeResult<Fixed16> {
    let [offset] = configure(ctx, 3, [2], 1)?;
    let (depth, cells) = (ctx.shape(1)?[3], ctx.shape(2)?[3]);
    require!(cells != 128 || depth.is_multiple_of(64), W4, "the gates' depth is {depth}");
    ctx.set_range(1, Range::new(-1.0, 127.0 / 128.0))?;
    let cell = Cell { gate_bound: bound(ctx, 3, 4)?, state_bound: bound(ctx, 5, 6)? };
    Ok(Fixed16::LstmOutput { cell, offset })
}
