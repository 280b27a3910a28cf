//! Chooses each tensor's coding by the error that it causes: rounding within its range, and
//! clipping outside, on the samples and on what new ones are likely to bring.

use std::collections::HashMap;

use super::bounds::useful_bounds;
use super::equalize::Factors;
use super::error::QuantizeError;
use super::file::Builtin::*;
use super::file::{Operator, Tensor, TensorId};
use super::network::Network;
use super::operators::Kind;
use super::runner::{Runner, floats};
use super::samples::Sample;
use super::survey::{BothPeaks, ROUNDING_POWER, Range, Survey};
use crate::error::Error;
use crate::model::Quantization;

const BINS: usize = 1024;
/// Of a larger tensor, a histogram takes every so many values.
const MOST_COUNTED: usize = 1 << 15;
/// XNNPACK takes no step of an input, or product of steps, that is 256 times the output's.
const LARGEST_GAIN: f32 = 128.0;
/// Also that of a tensor that the samples left at zero, until a gain asks for more.
const LEAST_SCALE: f32 = 1e-12;

pub type Codings = HashMap<TensorId, Quantization>;

/// The int8 coding of a range.
pub fn coding_of(range: Range) -> Quantization {
    let scale = (range.span() / 255.0).max(LEAST_SCALE);
    Quantization::new(scale, (-128.0 - range.least / scale).round().clamp(-128.0, 127.0) as i32)
}

/// The values of all tensors that share a coding.
struct Histogram {
    extremes: Range,
    /// No range needs to reach beyond these.
    bounds: [f32; 2],
    /// Without zeros, which every coding has exactly.
    counts: Vec<f32>,
    peaks: BothPeaks,
    must_hold_extremes: bool,
}

impl Histogram {
    /// Gives what the values reach.
    fn add(&mut self, values: &[f32], channels: usize) -> Range {
        let (Range { least, most }, per_unit) = (self.extremes, BINS as f32 / self.extremes.span());
        // Whole rows, so that every channel counts, at an odd distance, so that every column does.
        let every = (values.len() / MOST_COUNTED.max(16 * channels)) | 1;
        let mut counts = [0_u32; BINS];
        for &value in values.chunks(channels.max(1)).step_by(every).flatten() {
            counts[(((value - least) * per_unit) as usize).min(BINS - 1)] +=
                u32::from(value != 0.0);
        }
        self.counts
            .iter_mut()
            .zip(counts)
            .for_each(|(sum, count)| *sum += count as f32 * every as f32);
        Range::of(values).within([least, most])
    }

    fn error_power(&self, range: Range, unseen_values: f32, clipping_weight: f32) -> f32 {
        let (extremes, width) = (self.extremes, self.extremes.span() / BINS as f32);
        let rounding = ROUNDING_POWER * range.span().powi(2);
        let seen = self.counts.iter().enumerate().map(|(bin, count)| {
            let value = extremes.least + (bin as f32 + 0.5) * width;
            let clipped = value - value.clamp(range.least, range.most);
            count * (rounding + clipping_weight * clipped * clipped)
        });
        let margins = [extremes.least - range.least, range.most - extremes.most];
        let unseen = self.peaks.iter().zip(margins).map(|(peaks, margin)| match peaks.excess() {
            0.0 => 0.0,
            excess => unseen_values * excess * excess * (-margin.max(0.0) / excess).exp(),
        });
        seen.chain(unseen).sum()
    }

    fn best_range(&self, samples: usize, clipping_weight: f32) -> Range {
        // A new sample that exceeds the others does so in a patch, whose size grows with the tensor's.
        let values_each = self.counts.iter().sum::<f32>() / samples as f32;
        let unseen_values = (0.5 * values_each.sqrt()).max(1.0);
        let first_share = if self.must_hold_extremes { 20 } else { 2 };
        let mut best = self.extremes;
        for is_upper in [true, false, true] {
            let candidates = (first_share..=40).map(|twentieths| {
                let end = self.extremes.times(twentieths as f32 / 20.0).within(self.bounds);
                if is_upper {
                    Range { most: end.most, ..best }
                } else {
                    Range { least: end.least, ..best }
                }
            });
            let scored = candidates
                .map(|range| (self.error_power(range, unseen_values, clipping_weight), range));
            best = scored.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(best, |(_, range)| range);
        }
        best
    }
}

/// `network` has `factors` in its weights. `pixel_ranges` widen what the samples show of an input.
/// Clipping counts `clipping_weight` times its power.
pub fn choose_codings(
    network: &Network,
    (survey, factors): (&Survey, &Factors),
    pixel_ranges: &HashMap<TensorId, Range>,
    (samples, sources): (&[Sample], &[TensorId]),
    clipping_weight: f32,
    threads: usize,
) -> Result<Codings, Error> {
    let (graph, groups, tensors) =
        (&network.graph, network.coding_groups(), network.coded_tensors());
    let bounds = useful_bounds(network, survey);
    let mut histograms = HashMap::new();
    for &id in &tensors {
        let mut extremes = factors.extremes(survey, id).within(bounds[id]);
        if !extremes.span().is_finite() {
            return Err(QuantizeError::Infinite { tensor: graph.tensors[id].name.clone() }.into());
        }
        extremes = pixel_ranges.get(&id).map_or(extremes, |&pixels| extremes.join(pixels));
        let histogram = histograms.entry(groups[id]).or_insert_with(|| Histogram {
            extremes,
            bounds: bounds[id],
            counts: vec![0.0; BINS],
            peaks: BothPeaks::default(),
            must_hold_extremes: false,
        });
        histogram.extremes = histogram.extremes.join(extremes);
        histogram.bounds =
            [histogram.bounds[0].min(bounds[id][0]), histogram.bounds[1].max(bounds[id][1])];
    }
    // The samples show only some rows of an embedding table.
    for operator in
        network.quantized().filter(|operator| operator.is(GATHER) || operator.is(GATHER_ND))
    {
        if let Some(histogram) = histograms.get_mut(&groups[operator.outputs[0]]) {
            let table =
                operator.input(0).map(|id| graph.tensors[id].elements()).unwrap_or_default();
            histogram.extremes = histogram.extremes.join(Range::of(&table));
            histogram.must_hold_extremes |= !table.is_empty();
        }
    }
    let computed = network.stateless().flat_map(|operator| operator.outputs.iter().copied());
    let seen = Vec::from_iter(graph.activations(computed.chain(sources.iter().copied())));
    // A model may have all its products in bodies, and no float input.
    let mut runner = (!seen.is_empty())
        .then(|| {
            Runner::new(&graph.excerpt(network.stateless(), sources, &seen).into_model()?, threads)
        })
        .transpose()?;
    for sample in samples {
        let Some(runner) = &mut runner else { break };
        let mut reached = HashMap::<_, Range>::new();
        for (&id, values) in seen.iter().zip(runner.run(sample)?) {
            let Some(histogram) = histograms.get_mut(&groups[id]) else { continue };
            let range = reached.entry(groups[id]).or_default();
            *range = range.join(histogram.add(floats(values), graph.tensors[id].channels()));
        }
        for (group, range) in reached {
            let Some(Histogram { peaks: [below, above], .. }) = histograms.get_mut(&group) else {
                continue;
            };
            below.add(-range.least);
            above.add(range.most);
        }
    }
    // Inputs often lie on a grid of 256 values, which any clipping would miss. A softmax hangs on its
    // largest values.
    let logits =
        graph.operators.iter().filter(|operator| operator.is(SOFTMAX) || operator.is(LOG_SOFTMAX));
    for id in logits.flat_map(Operator::reads).chain(graph.inputs.iter().copied()) {
        histograms.entry(groups[id]).and_modify(|histogram| histogram.must_hold_extremes = true);
    }
    let mut of_group: Codings = histograms
        .iter()
        .map(|(&group, histogram)| match histogram.counts.iter().any(|&count| count > 0.0) {
            true => (group, coding_of(histogram.best_range(samples.len(), clipping_weight))),
            false => (group, coding_of(histogram.extremes)),
        })
        .collect();
    for operator in network.quantized() {
        if let Some(Kind::Fixed(coding)) = operator.kind() {
            let (group, step) = (groups[operator.outputs[0]], coding.scale);
            let (extremes, reach) = (histograms[&group].extremes, reach_of(coding));
            if extremes.within([reach.least - step, reach.most + 1.5 * step]) == extremes {
                of_group.insert(group, coding);
            }
        }
    }
    for operator in
        network.quantized().filter(|operator| graph.tensors[operator.outputs[0]].is_float())
    {
        let scale_of = |id: TensorId| match graph.tensors[id].is_activation() {
            true => of_group[&groups[id]].scale,
            false => coding_of_constant(&graph.tensors[id], bounds[id]).scale,
        };
        let least =
            largest_step(operator, &|id| graph.tensors[id].is_float().then(|| scale_of(id)))
                / LARGEST_GAIN;
        of_group
            .entry(groups[operator.outputs[0]])
            .and_modify(|own| own.scale = own.scale.max(least));
    }
    Ok(tensors.iter().map(|&id| (id, of_group[&groups[id]])).collect())
}

/// The values that an int8 coding can stand for.
pub fn reach_of(coding: Quantization) -> Range {
    Range::new(coding.value(-128) as f32, coding.value(127) as f32)
}

pub fn coding_of_constant(tensor: &Tensor, bounds: [f32; 2]) -> Quantization {
    coding_of(Range::of(&tensor.elements()).within(bounds).within([f32::MIN / 2.0, f32::MAX / 2.0]))
}

/// The step of what a linear operator computes before it rounds; zero for any other.
fn largest_step(operator: &Operator, scale_of: &dyn Fn(TensorId) -> Option<f32>) -> f32 {
    let is_any = |codes: &[_]| codes.iter().any(|&code| operator.is(code));
    let scales = operator.reads().filter_map(scale_of);
    if operator.kind() == Some(Kind::Product) {
        // Symmetric weights have at most twice the step of this coding.
        2.0 * scales.take(2).product::<f32>()
    } else if is_any(&[MUL, BATCH_MATMUL]) {
        scales.product()
    } else if is_any(&[ADD, SUB, MEAN, SUM]) {
        scales.fold(0.0, f32::max)
    } else {
        0.0
    }
}
