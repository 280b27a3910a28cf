//! Finds the curves that a table follows, however the model has spelled it.

use super::curve::{Curve, Scaled, Table};

/// Up to this distance, in steps, a curve differs from a table by rounding alone. Further off it
/// would be another function: a ReLU is one step from a coarse swish, but always on the same side.
const ROUNDING: f32 = 0.95;

/// The nodes of a gate round otherwise than the model does, which its factor magnifies.
const FARTHEST: f32 = 2.0;

/// With this steepness a swish is within 0.021 of GELU.
const GELU_STEEPNESS: f32 = 1.702;

/// The curves that follow `table` as closely as rounding allows, or else the closest that is near.
pub(super) fn curves(table: &Table) -> Vec<Scaled> {
    let shapes = [
        Curve::Logistic,
        Curve::Tanh,
        Curve::Square,
        Curve::Swish { steepness: 1.0 },
        Curve::Swish { steepness: GELU_STEEPNESS },
        Curve::HardSwish,
    ];
    let all =
        [line(table), leaky(table)].into_iter().chain(shapes.map(|curve| scaled(table, curve)));
    let measured = Vec::from_iter(all.map(|curve| (curve, curve.distance(table))));
    let is_gated = |scaled: &Scaled| matches!(scaled.curve, Curve::Swish { .. } | Curve::HardSwish);
    let gated =
        measured.iter().filter(|(scaled, distance)| is_gated(scaled) && *distance <= FARTHEST);
    let nearest = gated.min_by(|a, b| a.1.total_cmp(&b.1));
    let close = Vec::from_iter(measured.iter().filter(|(_, distance)| *distance <= ROUNDING));
    let chosen = if close.is_empty() { Vec::from_iter(nearest) } else { close };
    chosen.into_iter().map(|&(scaled, _)| scaled).collect()
}

/// Each code with the value of its result, unless that is at one of the `bounds`.
fn unsaturated(table: &Table, bounds: [u8; 2]) -> impl Iterator<Item = (u8, f64)> + Clone {
    let inside = (0..=255).zip(table.codes).filter(move |(_, result)| !bounds.contains(result));
    inside.map(|(code, result)| (code, table.output.value(result).into()))
}

/// The factor from the first to the second of each pair, by least squares.
fn factor(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> f32 {
    (pairs.clone().map(|(x, y)| x * y).sum::<f64>() / pairs.map(|(x, _)| x * x).sum::<f64>()) as f32
}

fn scaled(table: &Table, curve: Curve) -> Scaled {
    let value = |code| f64::from(curve.span(table.input, code).iter().sum::<f32>()) / 2.0;
    let gain = factor(unsaturated(table, [0, 255]).map(|(code, y)| (value(code), y)));
    // A model's gate ends at 255/256, and would pull the gain down for the small values too, of
    // which there are most. Over many layers that would add up.
    Scaled { curve, gain: if (gain - 1.0).abs() < 0.01 { 1.0 } else { gain } }
}

fn leaky(table: &Table) -> Scaled {
    let [below, above] = [true, false].map(|is_below| {
        let side =
            unsaturated(table, [0, 255]).filter(|&(code, _)| (code < table.input.zero) == is_below);
        factor(side.map(|(code, y)| (table.input.value(code).into(), y)))
    });
    Scaled { curve: Curve::Leaky(below / above), gain: above }
}

fn line(table: &Table) -> Scaled {
    let (first, last, zero) = (table.codes[0], table.codes[255], table.output.zero);
    // Only an end that several codes share is a clamp, and the nodes clamp only around zero.
    let shared = |end: u8| table.codes.iter().filter(|&&code| code == end).count() > 8;
    let (low, high) = (first.min(last), first.max(last));
    let bounds = [
        if shared(low) && low <= zero { low } else { 0 },
        if shared(high) && high >= zero { high } else { 255 },
    ];
    let points =
        unsaturated(table, bounds).map(|(code, y)| (f64::from(table.input.value(code)), y));
    let count = points.clone().count() as f64;
    let (x, y) =
        points.clone().fold((0.0, 0.0), |sums, (x, y)| (sums.0 + x / count, sums.1 + y / count));
    let gain = factor(points.clone().map(|point| (point.0 - x, point.1 - y)));
    let offset = (y - f64::from(gain) * x) as f32 / table.output.step;
    if offset.abs() < 0.1 {
        return Scaled { curve: Curve::Line { offset: 0.0, bounds }, gain: factor(points) };
    }
    Scaled { curve: Curve::Line { offset, bounds }, gain }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lower::quantized::Coding;

    fn fitted(steps: [f32; 2], zero: u8, function: fn(f32) -> f32) -> Vec<Scaled> {
        let (input, output) =
            (Coding { step: steps[0], zero: 140 }, Coding { step: steps[1], zero });
        let codes = std::array::from_fn(|code| output.code(function(input.value(code as u8))));
        curves(&Table { input, output, codes })
    }

    #[test]
    fn a_coarse_swish_is_not_taken_for_a_relu() {
        let found = fitted([0.9, 0.4], 1, |x| x / (1.0 + (-x).exp()));
        assert!(matches!(
            found[..],
            [Scaled { curve: Curve::Swish { steepness: 1.0 }, gain: 1.0 }, ..]
        ));
    }

    #[test]
    fn a_clamped_line_has_its_gain_offset_and_bounds() {
        let found = fitted([0.05, 0.01], 20, |x| ((x + 3.0) / 6.0).clamp(0.0, 1.0));
        let [Scaled { curve: Curve::Line { offset, bounds: [20, 120] }, gain }] = found[..] else {
            panic!("{found:?}")
        };
        assert!((gain * 6.0 - 1.0).abs() < 0.01 && (offset - 50.0).abs() < 0.3, "{found:?}");
    }

    #[test]
    fn another_function_has_no_curve() {
        assert!(fitted([0.05, 0.01], 128, f32::sin).is_empty());
        assert!(fitted([0.05, 0.01], 128, |_| 0.0).iter().all(|found| !found.gain.is_normal()));
    }
}
