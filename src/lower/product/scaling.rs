//! Brings a filter's scales within what the fused nodes compute rightly (rules R3, R4 and R5).

use std::rc::Rc;

use hexbridge_graph::{Input, Range};

use super::filter::Filter;
use crate::lower::quantized::Coding;
use crate::lower::recode::largest_step;
use crate::lower::{Accuracy, Builder, Lowered, decline};
use crate::model::{Activation, Quantization, TensorType};

/// The most product steps from a channel's bias to the output's minimum, with room for rounding.
const BIAS_REACH: f64 = (1 << 30) as f64 * 0.99;
/// The most output steps by which coarser weights may move a result that stays within one step.
const MOST_DRIFT: f64 = 0.5;
/// A multiplier that the runtime's own rounding cannot take above 1, and that moves no code.
pub(super) const ALMOST_ONE: f32 = 0.9999;
/// Some kernels widen an output range that spans less than half of this (rules R7 and R20).
const LEAST_SPAN: f32 = 1.0 / 64.0;

/// A filter, as filters that the nodes can compute, and what completes their results.
pub(super) struct Fitted {
    /// Their results add up. Each computes the channels whose scales are alike, and gives zero for the rest.
    pub bands: Vec<Filter>,
    /// The coding to ask of each node. Requantizing and the activation come afterwards.
    pub output: Coding,
    /// What each channel of the sum must be multiplied by.
    pub gains: Option<Vec<f32>>,
}

/// The output steps that one step of a product makes.
pub(super) fn multiplier(filter: &Filter, input: Coding, output: Coding) -> f32 {
    input.step * filter.largest_scale() / output.step
}

pub(super) fn fit(
    b: &mut Builder,
    mut filter: Filter,
    input: Coding,
    output: Coding,
    activation: Activation,
) -> Lowered<Fitted> {
    if filter.has_channel_scales() && !b.target.has_channel_scales() {
        decline!(MissingNode, "this runtime's convolutions take no scale per channel");
    }
    if multiplier(&filter, input, output) > 1.0 {
        refine(&mut filter);
    }
    fit_biases(&mut filter, input, output)?;
    let (multiplier, mut gains) = (multiplier(&filter, input, output), None);
    let coding = if multiplier <= 1.0 {
        narrowed(output, activation, multiplier)
    } else if !filter.has_channel_scales() {
        // At the step of the products the node is exact, and its range holds the output's.
        let zero = (f32::from(output.zero) / multiplier).ceil() as u8;
        Coding { step: output.step * multiplier, zero }
    } else if multiplier <= 2.0 && b.target.can_amplify() && !b.is_strict() {
        b.admit_error(Accuracy::within(2, "input scale x weight scale is above the output scale"))?;
        output
    } else {
        gains = Some(take_out_gains(&mut filter, input, output));
        output
    };
    let bands = into_bands(filter, b.target.least_channel_scale(), input, coding);
    Ok(Fitted { bands, output: coding, gains })
}

/// The range from 0 up to the activation's bound, if a node can have it: saturation then clamps.
fn narrowed(output: Coding, activation: Activation, multiplier: f32) -> Coding {
    let [low, high] = output.bounds(activation);
    let share = f32::from(high - low) / 255.0;
    if low == output.zero && share < 1.0 && multiplier <= share {
        Coding { step: output.step * share, zero: 0 }
    } else {
        output
    }
}

/// The finer quantization that the node for a product of these types gives, if it has one.
pub(crate) fn narrowed_quantization(
    [input, weights, result]: [&TensorType; 3],
    activation: Activation,
) -> Option<Quantization> {
    let (own, output) =
        (result.quantization().filter(|_| result.element.is_quant8())?, Coding::of(result));
    let finer =
        narrowed(output, activation, input.channel_scale(0) * largest_step(weights)? / output.step);
    (finer != output)
        .then(|| Quantization::new(finer.step, own.zero_point - i32::from(output.zero)))
}

/// Spreads small weights over the codes that they leave unused. It changes no value.
fn refine(filter: &mut Filter) {
    let (zero, row_len) = (i32::from(filter.zero), filter.row_len());
    let room = |codes: &[u8]| {
        127 / codes.iter().map(|&code| (i32::from(code) - zero).abs()).fold(1, i32::max)
    };
    let rooms: Rc<[i32]> =
        filter.codes.remember("rooms", &[row_len, filter.zero.into()], |codes| {
            codes.chunks(row_len).map(room).collect()
        });
    let common = rooms.iter().copied().fold(i32::MAX, i32::min);
    if common == 0 && zero != 128 {
        return;
    }
    let per_channel = filter.has_channel_scales();
    let factors = rooms.iter().map(|&room| if per_channel { room } else { common }.max(1));
    filter.codes = filter.derive("refined", &[per_channel.into()], |codes| {
        let mut codes = codes.to_vec();
        for (row, factor) in codes.chunks_mut(row_len).zip(factors.clone()) {
            row.iter_mut()
                .for_each(|code| *code = (128 + (i32::from(*code) - zero) * factor) as u8);
        }
        codes
    });
    filter.scales.iter_mut().zip(factors).for_each(|(scale, factor)| *scale /= factor as f32);
    filter.zero = 128;
}

fn largest_value(coding: Coding) -> f64 {
    f64::from(coding.step) * f64::from(coding.reach())
}

/// The weights of a channel at a coarser `scale`, and by how many output steps that can move a result.
fn coarsened(
    filter: &Filter,
    channel: usize,
    scale: f64,
    input: Coding,
    output: Coding,
) -> (Vec<u8>, f64) {
    let (zero, shrink) = (f64::from(filter.zero), f64::from(filter.scales[channel]) / scale);
    let exact = filter.row(channel).iter().map(|&code| (f64::from(code) - zero) * shrink);
    let lost: f64 = exact.clone().map(|weight| (weight - weight.round()).abs()).sum();
    let drift = lost * scale * largest_value(input) / f64::from(output.step);
    (exact.map(|weight| (zero + weight.round()) as u8).collect(), drift)
}

/// Makes each bias fit the node's 32 bits (rule R5), if need be by coarser weights.
fn fit_biases(filter: &mut Filter, input: Coding, output: Coding) -> Lowered {
    let (step, lowest) = (f64::from(input.step), f64::from(output.range().min));
    for channel in 0..filter.out() {
        // A bias beyond this saturates the result whatever the input, so it need be no larger.
        let span = 256.0 * f64::from(output.step);
        if filter.bias[channel].abs() > span {
            let weights =
                filter.row(channel).iter().map(|&code| u64::from(code.abs_diff(filter.zero)));
            let products = weights.sum::<u64>() as f64
                * f64::from(filter.scales[channel])
                * largest_value(input);
            filter.bias[channel] = filter.bias[channel].clamp(-products - span, products + span);
        }
    }
    let least_scale = |bias: &f64| bias.abs().max((bias - lowest).abs()) / (step * BIAS_REACH);
    let mut floors: Vec<f64> = filter.bias.iter().map(least_scale).collect();
    if !filter.has_channel_scales() {
        let highest = floors.iter().copied().fold(0.0, f64::max);
        floors.fill(highest);
    }
    for (channel, floor) in floors.into_iter().enumerate() {
        if f64::from(filter.scales[channel]) >= floor {
            continue;
        }
        let (codes, drift) = coarsened(filter, channel, floor, input, output);
        if drift > MOST_DRIFT {
            decline!(
                Scales,
                "its bias does not fit the DSP's sums, and coarser weights could cost {drift:.1} steps"
            );
        }
        filter.set_row(channel, &codes, floor as f32);
    }
    Ok(())
}

/// Scales each channel whose multiplier is above 1 down to 1, where the node is exact. Returns the factors.
fn take_out_gains(filter: &mut Filter, input: Coding, output: Coding) -> Vec<f32> {
    let take = |(scale, bias): (&mut f32, &mut f64)| {
        let gain = (input.step * *scale / output.step).max(1.0);
        (*scale, *bias) = (*scale / gain, *bias / f64::from(gain));
        gain
    };
    filter.scales.iter_mut().zip(&mut filter.bias).map(take).collect()
}

/// Filters in each of which no scale is below `least_ratio` of the largest (rule R3). A channel with a
/// smaller one gets coarser weights if that does no harm, and otherwise goes to the next filter.
fn into_bands(mut filter: Filter, least_ratio: f32, input: Coding, output: Coding) -> Vec<Filter> {
    let mut bands = Vec::new();
    loop {
        let largest = filter.largest_scale();
        // A little above the limit, so that rounding cannot take the ratio below it.
        let floor = f64::from(largest) * f64::from(least_ratio) * (2048.0 / 2047.0);
        let mut deferred = Vec::new();
        for channel in 0..filter.out() {
            if f64::from(filter.scales[channel]) >= floor {
                continue;
            }
            match coarsened(&filter, channel, floor, input, output) {
                (codes, drift) if drift <= MOST_DRIFT => {
                    filter.set_row(channel, &codes, floor as f32)
                }
                _ => deferred.push(channel),
            }
        }
        let Some(next_largest) =
            deferred.iter().map(|&channel| filter.scales[channel]).reduce(f32::max)
        else {
            bands.push(filter);
            return bands;
        };
        let mut next = filter.clone();
        for channel in 0..filter.out() {
            match deferred.binary_search(&channel) {
                Ok(_) => filter.clear_row(channel, largest),
                Err(_) => next.clear_row(channel, next_largest),
            }
        }
        bands.push(std::mem::replace(&mut filter, next));
    }
}

/// The inputs that describe a filter's scales and bias to a fused node.
pub(super) struct Scaling {
    pub weights: Coding,
    /// Codes, minimum and maximum.
    pub bias: [Input; 3],
    /// The range to ask for.
    pub output: Range,
    pub channel_scales: Option<Input>,
}

impl Scaling {
    pub fn new(b: &mut Builder, filter: &Filter, input: Coding, output: Coding) -> Self {
        let (shape, largest) = ([1, 1, 1, filter.out()], filter.largest_scale());
        let step = bias_step(filter) as f32;
        let code =
            |bias: &f64| if step > 0.0 { (bias / f64::from(step)).round() as i32 } else { 0 };
        let bias = b.ints(shape, &filter.bias.iter().map(code).collect::<Vec<_>>());
        // Magnifying weights, bias and output alike changes no code.
        let magnify = (LEAST_SPAN / output.range().span()).max(1.0).log2().ceil().exp2();
        let factor = magnify
            * match b.target.can_amplify() {
                true => 1.0,
                false => (ALMOST_ONE / multiplier(filter, input, output)).min(1.0),
            };
        let [min, max] = b.range(if step > 0.0 {
            Range::from_step_i32(step * factor)
        } else {
            Range::default()
        });
        let ratios: Vec<_> = filter.scales.iter().map(|scale| scale / largest).collect();
        Self {
            weights: Coding { step: largest * factor, zero: filter.zero },
            bias: [bias, min, max],
            output: Coding { step: output.step * magnify, ..output }.range(),
            channel_scales: filter.has_channel_scales().then(|| b.floats(shape, &ratios)),
        }
    }
}

/// The step in which all biases of a filter are sent.
pub(super) fn bias_step(filter: &Filter) -> f64 {
    filter.bias.iter().fold(0.0, |most, bias| bias.abs().max(most)) / f64::from(1 << 30)
}
