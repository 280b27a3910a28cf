//! Least squares on relative errors, with no coefficient below zero.

use std::collections::BTreeMap;

use hexbridge_graph::cost::{Coefficients, Work};
use nalgebra::{DMatrix, DVector};

use crate::observations::Run;

/// Keeps terms that nearly repeat each other from growing at each other's expense.
const RIDGE: f64 = 1e-9;
/// A term is dropped if it is a smaller share than this of every measurement.
const LEAST_SHARE: f64 = 0.003;

pub fn fit<'a>(runs: impl Iterator<Item = &'a Run>) -> Coefficients<'static> {
    let mut by_kernel: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (work, cycles) in runs.flat_map(|run| &run.works) {
        if let Some(cycles) = cycles.filter(|&cycles| cycles > 0.0) {
            by_kernel.entry(work.kernel).or_default().push((work, cycles));
        }
    }
    Coefficients(by_kernel.into_iter().map(|(kernel, seen)| (kernel, fit_kernel(&seen))).collect())
}

/// A negative coefficient could make a shape that was not measured look free, so the term that is
/// furthest below zero is dropped until none is.
fn fit_kernel(seen: &[(&Work, f64)]) -> Vec<(&'static str, f64)> {
    let mut names = Vec::new();
    for &(name, count) in seen.iter().flat_map(|(work, _)| &work.terms) {
        if count > 0.0 && !names.contains(&name) {
            names.push(name);
        }
    }
    // Each equation is divided by its measurement, and each term by its largest value.
    let mut terms = DMatrix::from_fn(seen.len(), names.len(), |row, column| {
        let (work, cycles) = seen[row];
        work.count(names[column]) / cycles
    });
    let scales: Vec<f64> = terms.column_iter().map(|column| column.amax()).collect();
    terms.column_iter_mut().zip(&scales).for_each(|(mut column, &scale)| column /= scale);
    let ridge = DMatrix::identity(names.len(), names.len()) * RIDGE * seen.len() as f64;
    let (gram, sums) = (terms.tr_mul(&terms) + ridge, terms.row_sum_tr());

    let mut kept: Vec<usize> = (0..names.len()).collect();
    loop {
        let system = gram.select_rows(&kept).select_columns(&kept).cholesky();
        let shares: DVector<f64> =
            system.expect("the ridge makes it positive").solve(&sums.select_rows(&kept));
        match shares.argmin() {
            (least, share) if share < LEAST_SHARE && kept.len() > 1 => _ = kept.remove(least),
            _ => {
                let coefficient =
                    |(&term, share): (&usize, &f64)| (names[term], rounded(share / scales[term]));
                return kept.iter().zip(&shares).map(coefficient).collect();
            }
        }
    }
}

/// To four digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use hexbridge_graph::cost::{Leaving, steps};
    use hexbridge_graph::{Chip, Op, analyze};

    use super::*;
    use crate::probes;

    /// Fits the float pool to the cycles that `cycles` makes of its elements and their taps.
    fn fitted(cycles: fn(f64, f64) -> f64) -> Vec<(&'static str, f64)> {
        let work = |seed| {
            let probe = probes::draw(Op::MaxPool_f, seed, Chip::V60.into()).unwrap();
            steps(&analyze(&probe.graph).unwrap(), |_| Leaving::Flat).remove(1).work
        };
        let works: Vec<_> = (0..30).map(work).collect();
        let seen = works
            .iter()
            .map(|work| (work, cycles(work.count("elements"), work.count("element_taps"))));
        fit_kernel(&seen.collect::<Vec<_>>())
    }

    #[test]
    fn it_finds_the_terms_that_made_the_counts() {
        let found = fitted(|elements, taps| 900.0 + 7.0 * elements + 2.5 * taps);
        assert_eq!(found, [("start", 900.0), ("element_taps", 2.5), ("elements", 7.0)]);
    }

    #[test]
    fn no_coefficient_is_negative() {
        let found = fitted(|elements, taps| 900.0 - 2.0 * elements + 2.5 * taps);
        assert!(
            found.iter().all(|&(name, packets)| packets > 0.0 && name != "elements"),
            "{found:?}"
        );
    }
}
