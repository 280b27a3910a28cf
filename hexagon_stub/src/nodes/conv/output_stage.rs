//! The integers with which the runtime turns sums into codes.
//!
//! It has no output zero point: the distance from the range's minimum is part of the bias. All
//! float operations here are in the runtime's order, since the last bit shows in the results.

use hexbridge_graph::Build;
use hexbridge_graph::nodes::conv::{ConvMethod, Supernode};
use hexbridge_kernels::{FixedPoint, Requantize};

use super::exponent;
use super::weights::Channel;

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

    pub fn set(&mut self, build: Build, node: &Supernode, channels: &[Channel]) {
        let scaling = &node.scaling;
        // A channel's gain makes up for weights that were shrunk.
        let channels =
            channels.iter().zip(scaling.channels().cycle()).map(|(channel, (scale, offset))| {
                let factor = channel.shrink.factor();
                (channel.sum, scale / factor, offset * (factor / scale))
            });
        let highest_gain = channels.clone().fold(1.0, |most, (_, gain, _)| gain.max(most));
        let top = highest_gain * scaling.product_step() / scaling.output.step();
        self.left_shift = if top <= 1.0 { 0 } else { exponent(top) as u32 };
        let common = scaling.multiplier() * 2f32.powi(31 - self.left_shift as i32);
        let (input_zero, surplus) = (scaling.input.zero, weight_surplus(node));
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
        let is_old_product =
            node.method == ConvMethod::FullyConnected && build.computes_like_2_15();
        if node.method == ConvMethod::Tiny || is_old_product {
            self.divide_span(
                (scaling.output.span() / scaling.product_step()).round_ties_even() as u64
            );
        }
    }

    /// The multiplier that makes 255 of `span` product steps, by integer division.
    fn divide_span(&mut self, span: u64) {
        let quotient = |shift| (255 << 31) / if shift == 0 { span } else { (span + 1) << shift };
        self.left_shift = (0..).find(|&shift| quotient(shift) < 1 << 31).unwrap_or_default();
        self.multipliers.fill(quotient(self.left_shift) as i32);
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
