//! The integers with which the runtime turns sums into codes.
//!
//! It has no output zero point: the distance from the range's minimum is part of the bias. All
//! float operations here are in the runtime's order, since the last bit shows in the results.

use hexbridge_graph::nodes::conv::{ConvMethod, Supernode};
use hexbridge_graph::{Build, Range};
use hexbridge_kernels::quant8::mul_q31;
use hexbridge_kernels::{FixedPoint, Requantize};

use super::exponent;
use super::weights::Channel;

/// What the stage needs of a node, besides its channels.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    build: Build,
    pub method: ConvMethod,
    input_zero: u8,
    weight_surplus: Option<i32>,
    pub product_step: f32,
    pub output: Range,
}

impl Conversion {
    pub fn of(build: Build, node: &Supernode) -> Self {
        Self {
            build,
            method: node.method,
            input_zero: node.scaling.input.zero,
            weight_surplus: weight_surplus(node),
            product_step: node.scaling.product_step(),
            output: node.scaling.output,
        }
    }
}

/// The largest factor by which a channel makes up for weights that were shrunk, or 1.
pub(super) fn highest_gain(scales: impl Iterator<Item = f32>, channels: &[Channel]) -> f32 {
    scales
        .zip(channels)
        .fold(1.0, |most, (scale, channel)| (scale / channel.shrink.factor()).max(most))
}

#[derive(Default)]
pub(super) struct OutputStage {
    /// For each channel, what is added to the sum of products of centred codes.
    pub bias: Vec<i32>,
    multipliers: Vec<i32>,
    left_shift: u32,
}

impl OutputStage {
    /// Two lists that grow by doubling.
    pub const BYTES_PER_CHANNEL: usize = 2 * 3 * size_of::<i32>();

    /// `biases` has each channel's scale and its bias in product steps, and repeats if it is short.
    pub fn set(
        &mut self,
        conversion: Conversion,
        biases: impl Iterator<Item = (f32, f32)> + Clone,
        channels: &[Channel],
    ) {
        let Conversion { build, method, input_zero, weight_surplus: surplus, product_step, output } =
            conversion;
        let (biases, origin) = (biases.cycle(), -output.min / product_step);
        let highest_gain = highest_gain(biases.clone().map(|(scale, _)| scale), channels);
        let top = highest_gain * product_step / output.step();
        self.left_shift = if top <= 1.0 { 0 } else { exponent(top) as u32 };
        let common = product_step / output.step() * 2f32.powi(31 - self.left_shift as i32);
        let channels = channels.iter().zip(biases).map(|(channel, (scale, bias))| {
            let factor = channel.shrink.factor();
            (channel.sum, scale / factor, (bias + origin) * (factor / scale))
        });
        self.bias.clear();
        self.multipliers.clear();
        for (sum, gain, offset) in channels {
            // The term for the input's zero point is rounded together with the offset.
            let sum = surplus.map_or(0, |surplus| sum.wrapping_add(surplus));
            let term = sum.wrapping_mul(input_zero.into());
            let difference = if build.computes_like_2_15() {
                (-(sum as f32)).mul_add(input_zero.into(), offset)
            } else {
                offset - term as f32
            };
            self.bias.push((difference.round_ties_even() as i64 + i64::from(term)) as i32);
            self.multipliers.push((common * gain + 0.5) as i32);
        }
        let is_old_product = method == ConvMethod::FullyConnected && build.computes_like_2_15();
        if method == ConvMethod::Tiny || is_old_product {
            self.divide_span((output.span() / product_step).round_ties_even() as u64);
        }
    }

    /// The multiplier that makes 255 of `span` product steps, by integer division.
    fn divide_span(&mut self, span: u64) {
        let quotient = |shift| (255 << 31) / if shift == 0 { span } else { (span + 1) << shift };
        self.left_shift = (0..).find(|&shift| quotient(shift) < 1 << 31).unwrap_or_default();
        self.multipliers.fill(quotient(self.left_shift) as i32);
    }

    /// Whether its gain is above 1.
    pub fn shifts(&self) -> bool {
        self.left_shift > 0
    }

    /// What a sum of products of centred codes gives, before it is saturated to a code.
    pub fn unsaturated(&self, channel: usize, sum: i32) -> i32 {
        let shifted = sum.wrapping_add(self.bias[channel]).wrapping_shl(self.left_shift);
        mul_q31(shifted, self.multipliers[channel])
    }

    pub fn requantize(&self) -> Requantize<'_> {
        let (left_shift, multipliers) = (self.left_shift, &self.multipliers[..]);
        Requantize::FixedPoint(FixedPoint { left_shift, multipliers })
    }
}

/// What the runtime adds to the sum of a channel's weights, if it rounds that sum as a float.
fn weight_surplus(node: &Supernode) -> Option<i32> {
    let [height, width, depth, _] = node.geometry.group_weights();
    let per_channel = ((height * width) as i32).wrapping_mul(node.scaling.weights.zero.into());
    // Channels that only fill a vector hold the zero code.
    let filled = |lanes| per_channel.wrapping_mul((depth.next_multiple_of(lanes) - depth) as i32);
    match node.method {
        ConvMethod::General => Some(filled(32)),
        ConvMethod::Signed => Some(0),
        ConvMethod::Shallow => Some(filled(4)),
        ConvMethod::Depthwise => Some(-per_channel),
        ConvMethod::Tiny | ConvMethod::FullyConnected => None,
    }
}
