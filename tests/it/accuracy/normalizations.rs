//! Operations along whole axes.

use hexbridge::{LrnOptions, Reduction, SoftmaxOptions};

use super::maker::{Data, Maker, each_position};
use super::{assert_at_any_scale, assert_within_limits};

/// Now and then one axis is long enough for a sum of over 10,000 terms.
fn shape(m: &mut Maker) -> Vec<usize> {
    let long = m.rng.usize(10_001..12_000);
    match m.rng.u8(..20) {
        0 => vec![2, long],
        1 => vec![1, 101, 103, m.pick(&[3, 32])],
        _ => m.shape(),
    }
}

#[test]
fn reductions() {
    assert_at_any_scale(0.5, |m| {
        let shape = shape(m);
        let x = m.input(&shape);
        let mut axes: Vec<_> = (0..shape.len()).filter(|_| m.rng.bool()).collect();
        if axes.is_empty() || shape[1..].contains(&101) {
            axes = if shape.len() == 4 { vec![1, 2] } else { vec![shape.len() - 1] };
        }
        let part = |reduced| -> Vec<_> {
            (0..shape.len())
                .map(|axis| if axes.contains(&axis) == reduced { shape[axis] } else { 1 })
                .collect()
        };
        type Definition = fn(&[f64]) -> f64;
        let (reduction, definition) = m.pick::<(_, Definition)>(&[
            (Reduction::Mean, |terms| terms.iter().sum::<f64>() / terms.len() as f64),
            (Reduction::Sum, |terms| terms.iter().sum()),
            (Reduction::Min, |terms| terms.iter().copied().fold(f64::MAX, f64::min)),
            (Reduction::Max, |terms| terms.iter().copied().fold(f64::MIN, f64::max)),
        ]);
        let values = each_position(&part(false), |kept| {
            definition(&each_position(&part(true), |reduced| {
                x.at(&kept.iter().zip(reduced).map(|(a, b)| a + b).collect::<Vec<_>>())
            }))
        });
        let output = m.output(&values);
        (m.builder.reduce(reduction, x.id, &axes, true, output).unwrap(), values)
    });
}

/// `x` with each row along `axis` replaced by what `function` makes of it.
fn along(x: &Data, axis: usize, function: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let (len, inner) = (x.shape[axis], x.shape[axis + 1..].iter().product::<usize>());
    let mut values = x.values.clone();
    for block in values.chunks_mut(len * inner) {
        for first in 0..inner {
            let row: Vec<_> = block[first..].iter().step_by(inner).copied().collect();
            block[first..]
                .iter_mut()
                .step_by(inner)
                .zip(function(&row))
                .for_each(|(slot, value)| *slot = value);
        }
    }
    values
}

fn squares(values: &[f64]) -> f64 {
    values.iter().map(|x| x * x).sum()
}

#[test]
fn softmax() {
    assert_at_any_scale(0.4, |m| {
        let shape = shape(m);
        let (x, axis) = (m.input(&shape), m.rng.usize(..shape.len()));
        let values = along(&x, axis, |row| {
            let largest = row.iter().copied().fold(f64::MIN, f64::max);
            let sum: f64 = row.iter().map(|x| (x - largest).exp()).sum();
            row.iter().map(|x| (x - largest).exp() / sum).collect()
        });
        let output = if m.rng.bool() { m.with_zero(1.0 / 256.0, 0) } else { m.output(&values) };
        (m.builder.softmax(x.id, SoftmaxOptions::default().axis(axis), output).unwrap(), values)
    });
}

#[test]
fn l2_normalization() {
    assert_within_limits(0.5, |m| {
        let shape = shape(m);
        let (x, axis) = (m.input(&shape), m.rng.usize(..shape.len()));
        let values = along(&x, axis, |row| {
            let norm = squares(row).sqrt().max(1e-6);
            row.iter().map(|x| x / norm).collect()
        });
        let output = if m.rng.bool() { m.with_zero(1.0 / 128.0, 128) } else { m.output(&values) };
        (m.builder.l2_normalize(x.id, axis, output).unwrap(), values)
    });
}

#[test]
fn local_response_normalization() {
    assert_within_limits(0.5, |m| {
        let shape = m.shape();
        let (x, axis, radius) = (m.input(&shape), m.rng.usize(..shape.len()), m.rng.usize(1..6));
        let (bias, alpha, beta) = (m.pick(&[1.0, 9.0]), m.pick(&[1e-4, 1.0]), m.pick(&[0.5, 0.75]));
        let values = along(&x, axis, |row| {
            let sum = |at: usize| {
                squares(&row[at.saturating_sub(radius)..row.len().min(at + radius + 1)])
            };
            let divisor = |at| (f64::from(bias) + f64::from(alpha) * sum(at)).powf(f64::from(beta));
            (0..row.len()).map(|at| row[at] / divisor(at)).collect()
        });
        let (options, output) =
            (LrnOptions::new(radius, bias, alpha, beta).axis(axis), m.output(&values));
        (m.builder.lrn(x.id, options, output).unwrap(), values)
    });
}
