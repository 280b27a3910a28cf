//! The nodes that convolve, add a bias and requantize in one.

use super::expanded::{self, Inferred};
use super::method::{LANES, LARGEST_MULTIPLIER, LEAST_SCALE, prepare_pads};
use super::{
    Biases, Coding, ConvMethod, Geometry, Phases, WEIGHTS, ZeroFormula, coding, output_range,
    require_constants, require_per_channel,
};
use crate::build::Build;
use crate::node::elements;
use crate::nodes::parameters::{Bias, Form};
use crate::nodes::{NodeContext, NodeResult, Stop, Values};
use crate::range::Range;
use crate::require;
use crate::rule::Rule;

/// The largest size of a bias minus the output minimum, if that is given, in steps of the products (R5).
pub const LARGEST_OFFSET: f32 = (1 << 30) as f32;

/// A node that convolves, adds a bias and requantizes.
pub struct Supernode<'a> {
    pub geometry: Geometry,
    pub method: ConvMethod,
    /// For a transposed convolution, how the result of `geometry` becomes the node's.
    pub phases: Option<Phases>,
    pub scaling: Scaling<'a>,
}

impl Supernode<'_> {
    /// Whether its output range follows the data.
    pub fn adapts(&self) -> bool {
        self.scaling.output.finite_ends() != [true; 2]
    }
}

/// How sums of products become output codes.
pub struct Scaling<'a> {
    pub input: Coding,
    pub weights: Coding,
    /// An infinite end adapts to the data.
    pub output: Range,
    bias: Biases<'a>,
    scales: Option<Values<'a, f32>>,
}

impl Scaling<'_> {
    pub fn product_step(&self) -> f32 {
        self.input.step * self.weights.step
    }

    /// Output steps per product step.
    fn multiplier(&self) -> f32 {
        self.product_step() / self.output.step()
    }

    /// For each channel, its scale, and its bias in product steps.
    pub fn channels(&self) -> impl ExactSizeIterator<Item = (f32, f32)> + Clone {
        let per_bias = self.bias.step / self.product_step();
        self.bias.iter().enumerate().map(move |(channel, bias)| {
            let scale = self.scales.and_then(|scales| scales.get(channel)).unwrap_or(1.0);
            (scale, bias as f32 * per_bias)
        })
    }

    /// Each channel's bias minus the output minimum, in steps of its own products.
    fn scaled_offsets(&self) -> impl Iterator<Item = f32> {
        let min = if self.output.min.is_finite() { self.output.min } else { 0.0 };
        let origin = -min / self.product_step();
        self.channels().map(move |(scale, bias)| (bias + origin) * scale.recip())
    }
}

/// Where a node keeps its operands. A range takes two inputs, and the weights' follows the data's.
struct Slots {
    range: usize,
    bias: usize,
    bias_range: usize,
    output_range: usize,
}

impl Slots {
    fn of(form: Form) -> Self {
        let [range, bias, bias_range, output_range] = match form {
            Form::Dense | Form::Depthwise => [2, 7, 8, 10],
            Form::FullyConnected => [2, 6, 7, 9],
            Form::Dilated | Form::Grouped => [3, 2, 7, 11],
            Form::Transposed => [2, 8, 9, 11],
        };
        Self { range, bias, bias_range, output_range }
    }

    fn scales(&self) -> usize {
        self.output_range + 2
    }
}

impl Form {
    /// The input that holds the minimum of the output range. The next one holds the maximum.
    pub(crate) fn output_range_input(self) -> usize {
        Slots::of(self).output_range
    }
}

pub fn supernode<'a>(
    ctx: &mut NodeContext<'a>,
    form: Form,
    bias: Bias,
) -> NodeResult<Supernode<'a>> {
    let slots = Slots::of(form);
    require_constants(ctx, slots.range)?;
    let may_adapt = matches!(form, Form::Dense | Form::Depthwise | Form::FullyConnected);
    let asked = output_range(ctx, slots.output_range, may_adapt)?;
    let scales = channel_scales(ctx, slots.scales())?;

    let Inferred { geometry, method, layout, phases } = infer_shapes(ctx, form, &slots)?;
    let shape = phases.map_or(geometry.output, |phases| phases.output);
    ctx.set_output(0, shape, 1)?;
    ctx.set_layout(0, layout);
    check_limits(ctx, form, &geometry, method, asked)?;
    let output = set_output_range(ctx, &geometry, method, asked)?;
    require_per_channel(ctx, slots.bias, "biases", shape[3], bias.size())?;
    if scales.is_some() {
        require_per_channel(ctx, slots.scales(), "scales", shape[3], 4)?;
        check_scaled(&geometry, method)?;
    }

    let (input_zero, weight_zero) = match method {
        ConvMethod::Tiny => (ZeroFormula::Reciprocal, ZeroFormula::Reciprocal),
        ConvMethod::Depthwise => (ZeroFormula::Step, ZeroFormula::Reciprocal),
        ConvMethod::General
        | ConvMethod::Signed
        | ConvMethod::Shallow
        | ConvMethod::FullyConnected => (ZeroFormula::Step, ZeroFormula::Step),
    };
    let scaling = Scaling {
        output,
        scales,
        bias: Biases::read(ctx, [slots.bias, slots.bias_range], bias, ZeroFormula::Reciprocal)?,
        weights: coding(ctx, slots.range + 2, weight_zero)?,
        input: coding(ctx, slots.range, input_zero)?,
    };
    let node = Supernode { geometry, method, phases, scaling };
    // The simulator checks the ranges that the data lead to.
    if !node.adapts() {
        check_scaling(ctx.build(), &node.scaling, method)?;
    }
    if method.is_general_or_signed() && Rule::R23.applies_to(ctx.build()) {
        check_zero_term(&geometry, &node.scaling)?;
    }
    Ok(node)
}

fn set_output_range(
    ctx: &mut NodeContext,
    geometry: &Geometry,
    method: ConvMethod,
    asked: Range,
) -> NodeResult<Range> {
    if asked.finite_ends() != [true; 2] {
        require!(method != ConvMethod::Tiny, R7, "the output range is {asked}");
        let is_simulated =
            method != ConvMethod::FullyConnected || !Rule::R28.applies_to(ctx.build());
        require!(is_simulated, R28, "the output range is {asked}");
        return ctx.set_varying_range(1).map(|()| asked);
    }
    let adjusted = asked.zero_adjusted_keeping([true; 2]);
    let output = if method == ConvMethod::Tiny { asked } else { adjusted };
    // The groups are concatenated, which would requantize them.
    require!(output == adjusted || geometry.groups == 1, R7, "zero is on no code of {asked}");
    ctx.set_range(1, output).map(|()| output)
}

/// What follows from a node's shapes alone, and whether it has an input for channel scales.
pub(crate) fn shapes_of_supernode(
    ctx: &mut NodeContext,
    form: Form,
) -> NodeResult<(Inferred, bool)> {
    let slots = Slots::of(form);
    Ok((infer_shapes(ctx, form, &slots)?, ctx.has(slots.scales())))
}

fn infer_shapes(ctx: &mut NodeContext, form: Form, slots: &Slots) -> NodeResult<Inferred> {
    let (geometry, method, layout) = match form {
        Form::Dilated => return expanded::dilated(ctx),
        Form::Grouped => return expanded::grouped(ctx),
        Form::Transposed => return expanded::transposed(ctx),
        Form::FullyConnected => {
            let [height, width, depth, columns] = ctx.tensor(WEIGHTS, 1)?;
            let depth = elements([1, height, width, depth]);
            require!(depth >= 32 && depth.is_multiple_of(16), R12, "the rows are {depth} long");
            let method = ConvMethod::FullyConnected;
            (Geometry::product(ctx, depth, columns)?, method, method.layout())
        }
        Form::Depthwise => {
            let geometry = Geometry::depthwise(ctx)?;
            (geometry, ConvMethod::Depthwise, geometry.depthwise_layout(ctx)?)
        }
        Form::Dense => {
            let geometry = Geometry::dense(ctx, 6, [1; 2], 1)?;
            let method = geometry.method(ctx.build(), ctx.has(slots.scales()))?;
            (geometry, method, geometry.supernode_layout(ctx, method))
        }
    };
    Ok(Inferred { geometry, method, layout, phases: None })
}

/// A single scale of 1 counts as none.
fn channel_scales<'a>(ctx: &NodeContext<'a>, index: usize) -> NodeResult<Option<Values<'a, f32>>> {
    if !ctx.has(index) {
        return Ok(None);
    }
    let scales = ctx.floats(index)?;
    for (channel, scale) in scales.iter().enumerate() {
        require!(
            (LEAST_SCALE..=1.0).contains(&scale),
            R3,
            "channel {channel} has the scale {scale}"
        );
        let least = ctx.build().least_channel_scale();
        require!(scale >= least, R18, "channel {channel} has the scale {scale}");
    }
    Ok((scales.to_array() != Some([1.0])).then_some(scales))
}

/// What a method cannot do with any input range.
fn check_limits(
    ctx: &NodeContext,
    form: Form,
    geometry: &Geometry,
    method: ConvMethod,
    asked: Range,
) -> NodeResult<()> {
    let Geometry { input, filter, stride, dilation, before, after, .. } = *geometry;
    let build = ctx.build();
    let is_padded =
        matches!(form, Form::Dilated | Form::Transposed) || prepare_pads(filter, ctx.padding());
    let padding = if is_padded { before[1] + after[1] } else { 0 };
    // The parts of a dilated node each read one phase of the input.
    let width = (input[2] + padding).div_ceil(dilation[1]);
    let widest = build.widest_input(method, geometry.group_weights(), stride);
    require!(width <= widest, R17, "its rows are {width} wide, but at most {widest} fit");
    if form != Form::Transposed {
        let [top, bottom] = [before[0], after[0]].map(|rows| rows.div_ceil(dilation[0]));
        let most = build.most_padded_rows(method, filter, ctx.padding());
        require!(top <= most[0], R24, "it pads {top} rows at the top");
        require!(bottom <= most[1], R22, "it pads {bottom} rows at the bottom");
    }
    if asked.max < asked.min + build.least_output_span(method) {
        let rule = if method == ConvMethod::Tiny { Rule::R7 } else { Rule::R20 };
        return Err(Stop::broken(rule, format!("the output range is {asked}")));
    }
    Ok(())
}

/// The shapes for which channel scales go wrong.
fn check_scaled(geometry: &Geometry, method: ConvMethod) -> NodeResult<()> {
    require!(method != ConvMethod::Tiny, R7, "the weights are 3x3x2x2, with channel scales");
    let (depth, width, stride) = (geometry.output[3], geometry.filter[1], geometry.stride[1]);
    let repeats =
        method == ConvMethod::Depthwise && depth > 32 && matches!((width, stride), (5, 2) | (7, 1));
    require!(
        !repeats,
        R9,
        "{depth} channels have scales, and the filter is {width} wide at stride {stride}"
    );
    Ok(())
}

/// Checks the output steps per product step against the `largest` that a build's method takes.
pub fn check_multiplier(multiplier: f32, largest: f32) -> NodeResult<()> {
    require!(multiplier <= LARGEST_MULTIPLIER, R4, "a product step is {multiplier} output steps");
    require!(
        multiplier <= largest,
        R19,
        "a product step is {multiplier} output steps, but can be at most {largest}"
    );
    Ok(())
}

fn check_scaling(build: Build, scaling: &Scaling, method: ConvMethod) -> NodeResult<()> {
    check_multiplier(scaling.multiplier(), build.largest_multiplier(method, scaling.weights.zero))?;
    for (channel, offset) in scaling.scaled_offsets().enumerate() {
        require!(
            offset.abs() < LARGEST_OFFSET,
            R5,
            "channel {channel} is offset by {offset} product steps"
        );
    }
    // These two count the product steps of the range in 32 bits.
    let span = scaling.output.span() / scaling.product_step();
    let rule = if method == ConvMethod::Tiny { Rule::R7 } else { Rule::R19 };
    let counts = matches!(method, ConvMethod::Tiny | ConvMethod::FullyConnected);
    if counts && rule.applies_to(build) && span >= LARGEST_OFFSET {
        return Err(Stop::broken(rule, format!("the output spans {span} product steps")));
    }
    Ok(())
}

/// The input's zero point times a channel's weights saturates at 32 bits, where it should wrap.
fn check_zero_term(geometry: &Geometry, scaling: &Scaling) -> NodeResult<()> {
    let [height, width, depth, _] = geometry.group_weights();
    let window = elements([1, height, width, depth.next_multiple_of(LANES)]);
    let term = window as f32 * 255.0 * f32::from(scaling.input.zero);
    let offset = scaling.scaled_offsets().fold(0.0, |most, offset| offset.abs().max(most));
    require!(
        term + offset < 2.0 * LARGEST_OFFSET,
        R23,
        "a window has {window} weights, and the input's zero point is {}",
        scaling.input.zero
    );
    Ok(())
}
