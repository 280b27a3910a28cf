//! What the convolution kernels take, on every build that a target may be.

use hexbridge_graph::nodes::conv::ConvMethod;
use hexbridge_graph::{Build, Chip, Op, Padding, Rule, Shape};

use crate::lower::Target;
use crate::model::Sweep;

/// The first version that is known to take a scale per channel.
const CHANNEL_SCALES_VERSION: u32 = 0x20B00;

impl Target {
    /// The fused nodes got their input for channel scales together with that node.
    pub(super) fn has_channel_scales(&self) -> bool {
        self.has(Op::QuantizedChannelScale_32xf) || self.version() >= CHANNEL_SCALES_VERSION
    }

    pub(super) fn least_channel_scale(&self) -> f32 {
        self.builds().map(Build::least_channel_scale).fold(0.0, f32::max)
    }

    /// Whether every node can take a product step above the output's.
    pub(super) fn can_amplify(&self) -> bool {
        !self.is_bound_by(Rule::R19)
    }

    pub(super) fn has_signed_kernels(&self) -> bool {
        self.chip() != Some(Chip::V60)
    }

    /// `weights` are `[height, width, depth, out]`.
    pub(super) fn takes_signed_kernels(
        &self,
        weights: Shape,
        stride: [usize; 2],
        has_scales: bool,
    ) -> bool {
        self.builds()
            .any(|build| build.supernode_method(weights, stride, has_scales) == ConvMethod::Signed)
    }

    /// Whether the padded rows of a dense layer's input fit the scratch memory (rule R17).
    pub(super) fn rows_fit(&self, [rows, columns]: [Sweep; 2], depth: usize) -> bool {
        let (weights, stride) =
            ([rows.taps, columns.taps, depth, 1], [rows.stride, columns.stride]);
        let width = columns.of_padded_input().input;
        self.builds().all(|build| width <= build.widest_input(ConvMethod::General, weights, stride))
    }

    /// Whether a node of this method writes outside its input when it pads so (rules R22 and R24).
    pub(super) fn overruns_rows(
        &self,
        method: ConvMethod,
        [rows, columns]: [Sweep; 2],
        padding: Padding,
    ) -> bool {
        self.builds().any(|build| {
            let [top, bottom] = build.most_padded_rows(method, [rows.taps, columns.taps], padding);
            rows.before > top || rows.after() > bottom
        })
    }

    /// Whether the input's zero point times so many weights could saturate (rule R23).
    pub(super) fn saturates_zero_term(&self, zero: u8, weights: u64) -> bool {
        self.is_bound_by(Rule::R23) && 255 * u64::from(zero) * weights >= 1 << 30
    }

    /// Whether SuperFC takes this many output steps for a product step (rule R19).
    pub(super) fn super_fc_takes(&self, multiplier: f32) -> bool {
        self.can_amplify() || (2f32.powi(-21)..0.99).contains(&multiplier)
    }
}
