//! Rounds a layer's weights so that its output, from the 8-bit network's inputs, is nearest to the
//! float network's.
//!
//! A ridge regression first moves the weights to undo what it can of the inputs' error. Then one
//! weight after another is rounded, and those still to come make up for it, as far as the inputs are
//! correlated (the method of Frantar et al., GPTQ). How far to trust the samples is decided on rows
//! that the regression did not see.

use nalgebra::{Cholesky, DMatrix, DVector};

use super::survey::Range;

/// Correlations count only within blocks of this many inputs, which bounds time and memory.
const BLOCK: usize = 512;
/// The ridges that are tried, as shares of an input's variance.
const RIDGES: [f32; 3] = [0.01, 0.1, 1.0];
/// The shares of a channel's largest weight that are tried as its largest code.
const SHARES: [f32; 10] = [1.0, 0.99, 0.98, 0.96, 0.93, 0.88, 0.8, 0.7, 0.55, 0.4];
const LARGEST_CODE: f32 = 127.0;

/// The output channels of a layer that read the same inputs. A column of `exact` and of `coded` holds
/// all that one output position reads.
pub struct Problem {
    /// A row for each output channel.
    pub weights: DMatrix<f32>,
    pub bias: DVector<f32>,
    /// The inputs in the float network.
    pub exact: DMatrix<f32>,
    /// The inputs in the 8-bit network.
    pub coded: DMatrix<f32>,
    /// The columns from here on come from other samples, and judge what those before them suggest.
    pub first_to_judge: usize,
    /// Outputs saturate here.
    pub reach: Range,
    /// For each output channel.
    pub least_scales: DVector<f32>,
}

pub struct Rounded {
    /// Whole numbers, in the layout of the weights.
    pub codes: DMatrix<f32>,
    pub scales: DVector<f32>,
    pub bias: DVector<f32>,
}

impl Rounded {
    pub fn weights(&self) -> DMatrix<f32> {
        DMatrix::from_fn(self.codes.nrows(), self.codes.ncols(), |row, column| {
            self.codes[(row, column)] * self.scales[row]
        })
    }
}

/// Some of the inputs, without their means.
struct Block {
    start: usize,
    inputs: DMatrix<f32>,
    covariance: DMatrix<f32>,
}

impl Problem {
    /// Rounds each weight by itself, so that layers which share weights get the same codes.
    pub fn nearest(&self) -> Rounded {
        let scales = self.scales(&self.weights, None);
        self.with_bias(
            nearest_codes(&self.weights, &scales),
            scales,
            &self.targets(),
            self.coded.ncols(),
        )
    }

    pub fn best(&self) -> Rounded {
        let (targets, count) = (self.targets(), self.first_to_judge);
        let blocks = Vec::from_iter((0..self.coded.nrows()).step_by(BLOCK).map(|start| {
            let len = BLOCK.min(self.coded.nrows() - start);
            let inputs = centered(self.coded.view((start, 0), (len, count)).into());
            Block { start, covariance: &inputs * inputs.transpose(), inputs }
        }));
        let variances =
            blocks.iter().flat_map(|block| block.covariance.diagonal().data.as_vec().clone());
        let variances = DVector::from_iterator(self.coded.nrows(), variances);
        // An input that the samples never excite still counts for something.
        let importance = variances.add_scalar(0.05 * variances.mean() + f32::MIN_POSITIVE);
        let misses =
            centered(targets.columns(0, count) - &self.weights * self.coded.columns(0, count));
        let fitted =
            RIDGES.iter().filter_map(|ridge| self.fit(&blocks, &misses, &importance, *ridge));
        let scales = self.scales(&self.weights, Some(&importance));
        let candidates =
            [(nearest_codes(&self.weights, &scales), scales)].into_iter().chain(fitted);
        let scored = candidates.map(|(codes, scales)| {
            let rounded = self.with_bias(codes, scales, &targets, count);
            (self.error_power(&rounded, &targets), rounded)
        });
        match scored.filter(|(power, _)| power.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, best)) => {
                self.with_bias(best.codes, best.scales, &targets, self.coded.ncols())
            }
            None => self.nearest(),
        }
    }

    /// The float network's outputs, before the bias.
    fn targets(&self) -> DMatrix<f32> {
        &self.weights * &self.exact
    }

    /// The codes and the scales, unless a covariance cannot be inverted.
    fn fit(
        &self,
        blocks: &[Block],
        misses: &DMatrix<f32>,
        importance: &DVector<f32>,
        ridge: f32,
    ) -> Option<(DMatrix<f32>, DVector<f32>)> {
        let (mut weights, mut misses, mut inverses) =
            (self.weights.clone(), misses.clone(), Vec::new());
        for Block { start, inputs, covariance } in blocks {
            let mut damped = covariance.clone().cast::<f64>();
            (0..damped.nrows())
                .for_each(|at| damped[(at, at)] += f64::from(ridge * importance[start + at]));
            let inverse = Cholesky::new(damped)?.inverse();
            let change = (&misses * inputs.transpose()) * inverse.clone().cast::<f32>();
            if blocks.len() > 1 {
                misses -= &change * inputs;
            }
            let mut own = weights.columns_mut(*start, change.ncols());
            own += change;
            inverses.push(inverse);
        }
        let scales = self.scales(&weights, Some(importance));
        for (Block { start, .. }, inverse) in blocks.iter().zip(inverses) {
            // Inputs that vary most go first, while there are most others to make up for them.
            let mut order = Vec::from_iter(0..inverse.nrows());
            order.sort_by(|a, b| importance[start + b].total_cmp(&importance[start + a]));
            let spread =
                Cholesky::new(inverse.select_rows(&order).select_columns(&order))?.unpack();
            for (rank, &input) in order.iter().enumerate() {
                let wanted = weights.column(start + input).clone_owned();
                let codes = wanted.zip_map(&scales, nearest_code);
                let error = wanted - codes.component_mul(&scales);
                weights.set_column(start + input, &codes);
                for (later, &other) in order.iter().enumerate().skip(rank + 1) {
                    let share = (spread[(later, rank)] / spread[(rank, rank)]) as f32;
                    weights.column_mut(start + other).axpy(-share, &error, 1.0);
                }
            }
        }
        Some((weights, scales))
    }

    /// With an `importance` for each input, weights on unimportant ones may saturate.
    fn scales(&self, weights: &DMatrix<f32>, importance: Option<&DVector<f32>>) -> DVector<f32> {
        let channels = weights.transpose();
        let scale = |(channel, least): (nalgebra::DVectorView<f32>, &f32)| {
            let candidates =
                SHARES.map(|share| (share * channel.amax() / LARGEST_CODE).max(*least));
            let Some(importance) = importance else { return candidates[0] };
            let scored = candidates.map(|scale| {
                let error = |weight: f32| weight - scale * nearest_code(weight, scale);
                (
                    channel.iter().zip(importance).map(|(&w, i)| i * error(w).powi(2)).sum::<f32>(),
                    scale,
                )
            });
            scored
                .into_iter()
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(candidates[0], |best| best.1)
        };
        DVector::from_iterator(
            weights.nrows(),
            channels.column_iter().zip(&self.least_scales).map(scale),
        )
    }

    /// Corrects the bias by the mean error on the first `count` columns, mainly where the output
    /// does not saturate.
    fn with_bias(
        &self,
        codes: DMatrix<f32>,
        scales: DVector<f32>,
        targets: &DMatrix<f32>,
        count: usize,
    ) -> Rounded {
        const SATURATED_WEIGHT: f32 = 0.02;
        let mut rounded = Rounded { codes, scales, bias: self.bias.clone() };
        let outputs = rounded.weights() * self.coded.columns(0, count);
        for (channel, bias) in rounded.bias.iter_mut().enumerate() {
            // One more column without error keeps a few samples from deciding alone.
            let (mut sum, mut total) = (0.0, 1.0);
            for (target, output) in targets.row(channel).iter().zip(&outputs.row(channel)) {
                let shows = |sum: &f32| self.saturate(sum + *bias) == sum + *bias;
                let weight = if shows(target) || shows(output) { 1.0 } else { SATURATED_WEIGHT };
                (sum, total) = (sum + weight * (target - output), total + weight);
            }
            *bias += sum / total;
        }
        rounded
    }

    fn error_power(&self, rounded: &Rounded, targets: &DMatrix<f32>) -> f32 {
        let first = self.first_to_judge;
        let outputs = rounded.weights() * self.coded.columns_range(first..);
        let errors = outputs.map_with_location(|channel, column, output| {
            let target = targets[(channel, first + column)] + self.bias[channel];
            self.saturate(target) - self.saturate(output + rounded.bias[channel])
        });
        errors.norm_squared()
    }

    fn saturate(&self, value: f32) -> f32 {
        value.clamp(self.reach.least, self.reach.most)
    }
}

fn nearest_code(weight: f32, scale: f32) -> f32 {
    (weight / scale).round().clamp(-LARGEST_CODE, LARGEST_CODE)
}

fn nearest_codes(weights: &DMatrix<f32>, scales: &DVector<f32>) -> DMatrix<f32> {
    weights.map_with_location(|channel, _, weight| nearest_code(weight, scales[channel]))
}

fn centered(mut matrix: DMatrix<f32>) -> DMatrix<f32> {
    let mean = matrix.column_mean();
    matrix.column_iter_mut().for_each(|mut column| column -= &mean);
    matrix
}
