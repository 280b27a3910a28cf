//! Both sides against the true classes.

use std::f64::consts::LN_2;

use super::Sides;

/// A difference that chance gives less often than this is taken as real.
const SIGNIFICANCE: f64 = 0.05;

/// How often each side names the true class.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Accuracy {
    /// How many predictions have a true class.
    pub items: usize,
    /// Those that both sides get right.
    pub both_right: usize,
    /// Those that only this side gets right.
    pub only_right: Sides<usize>,
    /// Those for which the baseline names the class before the true one, and the class after it.
    off_by_one: [usize; 2],
}

impl Accuracy {
    pub(super) fn add(&mut self, truth: usize, best: Sides<Option<usize>>) {
        let is_right = best.map(|&best| best == Some(truth));
        self.items += 1;
        self.both_right += usize::from(is_right.model && is_right.baseline);
        self.only_right.model += usize::from(is_right.model && !is_right.baseline);
        self.only_right.baseline += usize::from(is_right.baseline && !is_right.model);
        if let Some(best) = best.baseline.filter(|best| best.abs_diff(truth) == 1) {
            self.off_by_one[usize::from(best > truth)] += 1;
        }
    }

    /// The share that each side gets right.
    pub fn shares(&self) -> Sides<f64> {
        self.only_right.map(|only| (self.both_right + only) as f64 / self.items as f64)
    }

    /// How often two equally good sides would differ at least this much: McNemar's exact test, two-sided.
    pub fn p_value(&self) -> f64 {
        let Sides { model, baseline } = self.only_right;
        let log_factorial = |count: usize| libm::lgamma(count as f64 + 1.0);
        let all = model + baseline;
        let chance = |count: usize| {
            let ways = log_factorial(all) - log_factorial(count) - log_factorial(all - count);
            (ways - all as f64 * LN_2).exp()
        };
        (2.0 * (0..=model.min(baseline)).map(chance).sum::<f64>()).min(1.0)
    }

    /// Whether one side is really better.
    pub fn is_beyond_chance(&self) -> bool {
        self.p_value() < SIGNIFICANCE
    }

    /// What to add to the true classes, if they seem to be counted with or without a background
    /// class that the model lacks or has; and the share that the baseline would get right then.
    pub(super) fn likely_offset(&self) -> Option<(i64, f64)> {
        let right = self.both_right + self.only_right.baseline;
        let (offset, shifted) = [-1, 1].into_iter().zip(self.off_by_one).max_by_key(|it| it.1)?;
        let share = shifted as f64 / self.items as f64;
        (shifted > 4 * right + 2 && share > 0.25).then_some((offset, share))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_is_the_binomial_one_on_the_samples_that_differ() {
        // Twice the sum of the first binomial coefficients, over 2 to the power of the count.
        let cases = [
            ((0, 0), 1.0),
            ((3, 3), 1.0),
            ((0, 5), 2.0 / 32.0),
            ((6, 0), 2.0 / 64.0),
            ((2, 10), 2.0 * (1.0 + 12.0 + 66.0) / 4096.0),
            ((50_000, 50_001), 1.0),
        ];
        for ((model, baseline), expected) in cases {
            let accuracy = Accuracy { only_right: Sides { model, baseline }, ..Default::default() };
            assert!((accuracy.p_value() - expected).abs() < 1e-8, "{model}, {baseline}");
            assert_eq!(accuracy.is_beyond_chance(), expected < 0.05);
        }
    }
}
