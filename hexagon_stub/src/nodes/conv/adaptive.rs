//! The Supernodes whose output range grows until it holds their results, and is then kept.
//!
//! The runtime convolves again for each range that it tries. The sums are the same each time, and
//! only their extremes decide, so here they are made once.

use std::sync::Arc;

use hexbridge_graph::nodes::conv::{
    self, ConvMethod, Geometry, LARGEST_OFFSET, WEIGHTS, check_multiplier,
};
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Range, elements, refuse, require};
use hexbridge_kernels::quant8::saturate_u8;
use hexbridge_kernels::{Codes, ConvSums, ensure_room, try_reuse};

use super::output_stage::{Conversion, OutputStage, highest_gain};
use super::weights::{Channel, Packings, Treatment, kept_zero};
use super::{exponent, out_of_memory, plan, too_large};
use crate::simulation::{Io, Simulation};

/// How many ranges a node may try in one execution.
pub(super) const MOST_TRIES: usize = 3;
/// The most output steps per product step in the first range that is tried.
const FIRST_MULTIPLIER: f32 = 1.75;

/// A channel's lowest sum, its highest, and its highest outside the third of each four columns.
type Extremes = [i32; 3];

pub(crate) struct AdaptiveSupernode {
    conv: ConvSums,
    geometry: Geometry,
    channels: Arc<[Channel]>,
    /// Each channel's scale, and its bias in product steps.
    biases: Vec<(f32, f32)>,
    /// Its output range is the one that was last tried.
    conversion: Conversion,
    asked: Range,
    largest_multiplier: f32,
    stage: OutputStage,
}

/// Restores the finite ends of `asked`, and then puts zero on a code.
pub(super) fn with_given_ends(range: Range, asked: Range) -> Range {
    given_or(range, asked).zero_adjusted_keeping(asked.finite_ends())
}

fn given_or(range: Range, asked: Range) -> Range {
    let either = |given: f32, other| if given.is_finite() { given } else { other };
    Range::new(either(asked.min, range.min), either(asked.max, range.max))
}

/// Away from zero, to the next power of the fourth root of 2 but one.
fn past_quarter_octave(x: f32) -> f32 {
    const FRACTIONS: [f32; 4] = [0.594_603_54, std::f32::consts::FRAC_1_SQRT_2, 0.840_896_4, 1.0];
    let raised = x.abs() * 1.189_207_1;
    let octave = 2f32.powi(exponent(raised));
    let fraction = FRACTIONS.into_iter().find(|fraction| raised < fraction * octave);
    (fraction.unwrap_or(1.0) * octave).copysign(x)
}

/// The positions whose sums count for the range. The node for shallow inputs computes four columns
/// at a time, and does not leave out those past the end of a row.
fn computed(node: &conv::Supernode) -> Geometry {
    let mut geometry = node.geometry;
    if node.method == ConvMethod::Shallow {
        geometry.output[2] = geometry.output[2].next_multiple_of(4);
    }
    geometry
}

fn first_guess(node: &conv::Supernode, channels: &[Channel]) -> Range {
    let asked = node.scaling.output;
    let default = match node.method {
        ConvMethod::Shallow | ConvMethod::Tiny => Range::new(-1.0 / 128.0, 1.0 / 128.0),
        ConvMethod::Depthwise => Range::new(-0.125, 0.125),
        ConvMethod::General | ConvMethod::Signed | ConvMethod::FullyConnected => {
            Range::new(0.0, 0.5)
        }
    };
    let guess = with_given_ends(default, asked);
    let gain = highest_gain(node.scaling.channels().map(|(scale, _)| scale), channels);
    let step = gain * node.scaling.product_step() / FIRST_MULTIPLIER;
    if guess.step() >= step || node.method == ConvMethod::FullyConnected {
        return guess;
    }
    let ends = asked.finite_ends();
    match ends {
        [true, _] => {
            Range::new(guess.min, step.mul_add(255.0, guess.min)).zero_adjusted_keeping(ends)
        }
        [_, true] => {
            Range::new(step.mul_add(-255.0, guess.max), guess.max).zero_adjusted_keeping(ends)
        }
        _ => Range::new(-63.0 * step, 192.0 * step),
    }
}

impl AdaptiveSupernode {
    fn sums_len(&self) -> usize {
        elements(self.geometry.output)
    }

    /// The node for shallow inputs has one kernel for stride 1, one for a width of 3 at stride 2,
    /// and one for the rest. Unless it shifts, that one leaves the third of each four columns out
    /// of its maximum, and they may saturate.
    fn overlooks_columns(&self) -> bool {
        let Geometry { stride, filter, .. } = self.geometry;
        let has_own_kernel = stride[1] == 1 || (stride == [2; 2] && filter[1] == 3);
        self.conversion.method == ConvMethod::Shallow && !has_own_kernel && !self.stage.shifts()
    }

    /// Sets the stage for the present range, and gives the next if the results leave it.
    fn try_range(&mut self, extremes: &[Extremes]) -> NodeResult<Option<Range>> {
        let Conversion { output, product_step, method, .. } = self.conversion;
        for (channel, (scale, bias)) in self.biases.iter().enumerate() {
            let offset = (bias - output.min / product_step) / scale;
            let fits = offset.abs() < LARGEST_OFFSET;
            require!(fits, R5, "channel {channel} is offset by {offset} product steps");
        }
        self.stage.set(self.conversion, self.biases.iter().copied(), &self.channels);
        let (mut low, mut high) = (0, 255);
        for (channel, &[least, most, most_elsewhere]) in extremes.iter().enumerate() {
            let start = self.stage.bias[channel] as f32;
            let reach = (least as f32 + start).abs().max((most as f32 + start).abs());
            let steps = reach * product_step / output.step();
            require!(steps < LARGEST_OFFSET / 4.0, R29, "a result is {steps} steps of {output}");
            low = low.min(self.stage.unsaturated(channel, least));
            let most = if self.overlooks_columns() { most_elsewhere } else { most };
            high = high.max(self.stage.unsaturated(channel, most));
        }
        let value = |code: f32| output.step().mul_add(code, output.min);
        let (mut next, fixed) = (output, self.asked.finite_ends());
        if !fixed[0] && low < 0 {
            next.min = past_quarter_octave(value(low as f32 - 0.5).min(-1.0 / 256.0));
        }
        if !fixed[1] && high > 255 {
            next.max = past_quarter_octave(value(high as f32 + 0.5).max(1.0 / 16.0));
        }
        let adjusts = method != ConvMethod::FullyConnected || fixed == [false; 2];
        Ok((next != output).then(|| if adjusts { with_given_ends(next, self.asked) } else { next }))
    }

    /// Finds a range that holds sums with these extremes in each channel, and sets the stage.
    fn adapt(&mut self, extremes: &[Extremes]) -> NodeResult<Range> {
        for _ in 0..MOST_TRIES {
            let Some(next) = self.try_range(extremes)? else {
                let multiplier = self.conversion.product_step / self.conversion.output.step();
                check_multiplier(multiplier, self.largest_multiplier)?;
                return Ok(self.conversion.output);
            };
            self.conversion.output = next;
        }
        refuse!(R29, "the results still leave the range after {MOST_TRIES} tries")
    }
}

impl Simulation for AdaptiveSupernode {
    type Spec<'a> = (conv::Supernode<'a>, Option<&'a Packings>);

    fn new((node, packings): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let (geometry, depth) = (computed(&node), node.geometry.output[3]);
        let (plan, codes) = (plan(&geometry, kept_zero(&node))?, ctx.bytes(WEIGHTS, 1)?);
        let packing = packings.expect("the rules require constant weights");
        let packing = packing.get(&plan, Treatment::of(&node), codes, depth)?;
        ensure_room(depth.saturating_mul(OutputStage::BYTES_PER_CHANNEL)).map_err(out_of_memory)?;
        let conv = ConvSums::sharing(plan, packing.filter, Codes::unsigned(0), &[]);
        let mut conversion = Conversion::of(ctx.build(), &node);
        conversion.output = first_guess(&node, &packing.channels);
        let mut simulation = Self {
            conv: conv.map_err(too_large)?,
            geometry,
            channels: packing.channels,
            biases: Vec::new(),
            conversion,
            asked: node.scaling.output,
            largest_multiplier: ctx
                .build()
                .largest_multiplier(node.method, node.scaling.weights.zero),
            stage: OutputStage::default(),
        };
        simulation.update((node, packings), ctx).map(|()| simulation)
    }

    fn update(&mut self, (node, _): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<()> {
        let (geometry, input) = (computed(&node), Codes::unsigned(node.scaling.input.zero));
        if geometry != self.geometry {
            let plan = plan(&geometry, kept_zero(&node))?;
            let filter = self.conv.filter_for(&plan).map_err(too_large)?;
            self.conv = ConvSums::sharing(plan, filter, input, &[]).map_err(too_large)?;
            self.geometry = geometry;
        }
        let output = self.conversion.output;
        self.conversion = Conversion::of(ctx.build(), &node);
        self.conversion.output = output;
        try_reuse(&mut self.biases, self.channels.len()).map_err(out_of_memory)?;
        self.biases.extend(node.scaling.channels());
        self.conv.retune(input, &[]).map_err(too_large)
    }

    fn packed_inputs(&self) -> &'static [usize] {
        &[WEIGHTS]
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, pool, [.., width, depth]) = (io.input(0), io.pool(), self.geometry.output);
        let kept_row = io.output_shape(0)[2] * depth;
        let (output, scratch) = io.output_and_scratch::<u8, i32>(0);
        let (sums, scratch) = scratch.split_at_mut(self.sums_len());
        let (extremes, scratch) = scratch.split_at_mut(3 * depth);
        self.conv.run(pool, input, sums, bytemuck::cast_slice_mut(scratch));
        let extremes: &mut [Extremes] = bytemuck::cast_slice_mut(extremes);
        extremes.fill([i32::MAX, i32::MIN, i32::MIN]);
        for (pixel, column) in sums.chunks_exact(depth).zip((0..width).cycle()) {
            for ([least, most, most_elsewhere], &sum) in extremes.iter_mut().zip(pixel) {
                (*least, *most) = (sum.min(*least), sum.max(*most));
                if column % 4 != 2 {
                    *most_elsewhere = sum.max(*most_elsewhere);
                }
            }
        }
        let range = self.adapt(extremes)?;
        for (codes, sums) in output.chunks_exact_mut(kept_row).zip(sums.chunks(width * depth)) {
            for ((code, &sum), channel) in codes.iter_mut().zip(sums).zip((0..depth).cycle()) {
                *code = saturate_u8(self.stage.unsaturated(channel, sum));
            }
        }
        io.set_range(1, range);
        Ok(())
    }

    fn scratch_len(&self, threads: usize) -> usize {
        let words = self.sums_len() + 3 * self.channels.len();
        words * size_of::<i32>() + self.conv.scratch_len(threads)
    }
}
