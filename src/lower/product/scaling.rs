//! Brings a filter's scales within what the fused nodes compute rightly (rules R3, R4 and R5).

use hexbridge_graph::{Input, Range};

use super::filter::Filter;
use crate::lower::quantized::Coding;
use crate::lower::{Accuracy, Builder, Lowered, decline};
use crate::model::Activation;

/// The runtime refuses a channel scale below this share of the largest.
const LEAST_RATIO: f64 = 1.0 / 2047.0;
/// The most product steps from a channel's bias to the output's minimum, with room for rounding.
const BIAS_REACH: f64 = (1 << 30) as f64 * 0.99;
/// The most output steps by which coarser weights may move a result.
const MOST_DRIFT: f64 = 2.0;

/// The output steps that one step of a product makes.
fn multiplier(filter: &Filter, input: Coding, output: Coding) -> f32 {
    input.step * filter.largest_scale() / output.step
}

/// Adapts `filter`, and gives the coding that its node should be asked for. Requantizing that to
/// `output` and applying `activation` completes the result.
pub(super) fn fit(
    b: &mut Builder,
    filter: &mut Filter,
    input: Coding,
    output: Coding,
    activation: Activation,
) -> Lowered<Coding> {
    if multiplier(filter, input, output) > 1.0 {
        refine(filter);
    }
    coarsen(b, filter, input, output)?;
    let multiplier = multiplier(filter, input, output);
    if multiplier <= 1.0 {
        return Ok(narrowed(output, activation, multiplier));
    }
    if !filter.has_channel_scales() {
        // At the step of the products the node is exact, and its range holds the output's.
        let zero = (f32::from(output.zero) / multiplier).ceil() as u8;
        return Ok(Coding { step: output.step * multiplier, zero });
    }
    if multiplier > 2.0 {
        decline!(
            Scales,
            "input scale x weight scale is {multiplier:.3} times the output scale, and with a scale per channel the DSP \
             takes 2 at most; use a larger output scale or one weight scale"
        );
    }
    b.admit_error(Accuracy::within(2, "input scale x weight scale is above the output scale"))?;
    Ok(output)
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

/// Spreads small weights over the codes that they leave unused. It changes no value.
fn refine(filter: &mut Filter) {
    let (zero, row_len) = (i32::from(filter.zero), filter.row_len());
    let room = |codes: &[u8]| {
        127 / codes.iter().map(|&code| (i32::from(code) - zero).abs()).fold(1, i32::max)
    };
    let common = room(&filter.codes);
    if common == 0 && zero != 128 {
        return;
    }
    let per_channel = filter.has_channel_scales();
    for (row, scale) in filter.codes.chunks_mut(row_len).zip(&mut filter.scales) {
        let factor = if per_channel { room(row) } else { common }.max(1);
        row.iter_mut().for_each(|code| *code = (128 + (i32::from(*code) - zero) * factor) as u8);
        *scale /= factor as f32;
    }
    filter.zero = 128;
}

/// Raises the scales that are too small for the runtime, and shrinks their weights to match.
fn coarsen(b: &mut Builder, filter: &mut Filter, input: Coding, output: Coding) -> Lowered {
    let (step, lowest) = (f64::from(input.step), f64::from(output.range().min));
    let reach = |bias: &f64| (bias.abs().max((bias - lowest).abs())) / (step * BIAS_REACH);
    let mut floors: Vec<f64> = filter.bias.iter().map(reach).collect();
    let highest = floors.iter().copied().fold(0.0, f64::max);
    let largest = highest.max(filter.largest_scale().into());
    let common = if filter.has_channel_scales() { largest * LEAST_RATIO } else { highest };
    floors.iter_mut().for_each(|floor| *floor = floor.max(common));

    let (zero, row_len) = (f64::from(filter.zero), filter.row_len());
    let largest_input = step * f64::from(input.zero.max(255 - input.zero));
    let mut drift = 0.0_f64;
    for ((row, scale), floor) in
        filter.codes.chunks_mut(row_len).zip(&mut filter.scales).zip(floors)
    {
        let shrink = f64::from(*scale) / floor;
        if shrink >= 1.0 {
            continue;
        }
        let mut lost = 0.0;
        for code in row {
            let exact = (f64::from(*code) - zero) * shrink;
            lost += (exact - exact.round()).abs();
            *code = (zero + exact.round()) as u8;
        }
        drift = drift.max(lost * floor * largest_input / f64::from(output.step));
        *scale = floor as f32;
    }
    if drift > MOST_DRIFT {
        decline!(
            Scales,
            "its weight scales lie over 2048 times apart, and evening them out could cost {drift:.0} steps"
        );
    }
    b.admit_error(Accuracy::within(
        1 + (drift + 0.5) as u32,
        "its weight scales lie over 2048 times apart",
    ))
}

/// The inputs that describe a filter's scales and bias to a fused node.
pub(super) struct Scaling {
    pub weights: Coding,
    /// Codes, minimum and maximum.
    pub bias: [Input; 3],
    pub channel_scales: Option<Input>,
}

impl Scaling {
    pub fn new(b: &mut Builder, filter: &Filter) -> Self {
        let (shape, largest) = ([1, 1, 1, filter.out()], filter.largest_scale());
        let step = (filter.bias.iter().fold(0.0, |most, bias| bias.abs().max(most))
            / f64::from(1 << 30)) as f32;
        let code =
            |bias: &f64| if step > 0.0 { (bias / f64::from(step)).round() as i32 } else { 0 };
        let bias = b.ints(shape, &filter.bias.iter().map(code).collect::<Vec<_>>());
        let [min, max] =
            b.range(if step > 0.0 { Range::from_step_i32(step) } else { Range::default() });
        let ratios: Vec<_> = filter.scales.iter().map(|scale| scale / largest).collect();
        Self {
            weights: Coding { step: largest, zero: filter.zero },
            bias: [bias, min, max],
            channel_scales: filter.has_channel_scales().then(|| b.floats(shape, &ratios)),
        }
    }
}
