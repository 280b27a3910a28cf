//! Activation functions.

use super::{
    float_or, range_or, range_with_zero, same_shape, same_shape_and_layout, set_output_range,
};
use crate::node::{Shape, elements};
use crate::nodes::parameters::{Bounds, Curve};
use crate::nodes::{FULL_MARGIN, Layout, NodeContext, NodeResult, known};
use crate::range::Range;
use crate::require;
use crate::rule::Rule;

/// The range of the results of `QuantizedSigmoid_8` and `QuantizedSoftmax_8`.
pub const UNIT_RANGE: Range = Range::new(0.0, 1.0);

/// The range of the results of `QuantizedTanh_8`.
pub const TANH_RANGE: Range = Range::new(-1.0, 128.0 / 127.0);

/// The highest product of beta and the input step that a softmax takes.
pub const SOFTMAX_STEP_LIMIT: f32 = 88.0;

/// The same for the kernel for long rows.
pub const DEEP_SOFTMAX_STEP_LIMIT: f32 = 44.3;

/// Whether a softmax of flat data of this shape takes the kernel for long rows.
pub fn is_deep_softmax(shape: Shape) -> bool {
    shape[3] >= 1408 && elements(shape) >= 4 * 1408
}

/// A clamp, which keeps the range of its input.
#[derive(Clone, Copy, Debug)]
pub struct Clamp {
    pub range: Range,
    pub min: f32,
    pub max: Option<f32>,
}

pub fn clamp(ctx: &mut NodeContext, bounds: Bounds) -> NodeResult<Clamp> {
    same_shape(ctx, 1, 1)?;
    ctx.set_varying_range(1)?;
    let range = ctx.range(1)?;
    ctx.set_range(1, range)?;
    let bounds = match bounds {
        Bounds::Relu => return Ok(Clamp { range, min: 0.0, max: None }),
        Bounds::ReluX => Range::new(0.0, ctx.float(3)?),
        Bounds::Given => Range::new(ctx.float(3)?, ctx.float(4)?),
    };
    require!(bounds.min <= bounds.max, I18, "the bounds are {bounds}");
    Ok(Clamp { range, min: bounds.min, max: Some(bounds.max) })
}

/// A sigmoid or a tanh.
#[derive(Clone, Copy, Debug)]
pub struct SCurve {
    pub curve: Curve,
    pub input: Range,
}

pub fn s_curve(ctx: &mut NodeContext, curve: Curve) -> NodeResult<SCurve> {
    same_shape_and_layout(ctx)?;
    let output = match curve {
        Curve::Sigmoid => UNIT_RANGE,
        Curve::Tanh => TANH_RANGE,
    };
    ctx.set_range(1, output)?;
    Ok(SCurve { curve, input: range_with_zero(ctx, 1)? })
}

/// A softmax along depth.
#[derive(Clone, Copy, Debug)]
pub struct Softmax {
    pub depth: usize,
    /// The input's span times beta.
    pub span: f32,
    pub is_d32: bool,
    /// Whether it takes the kernel for long rows.
    pub is_deep: bool,
}

pub fn softmax(ctx: &mut NodeContext) -> NodeResult<Softmax> {
    let shape @ [.., depth] = same_shape_and_layout(ctx)?;
    require!(depth <= 1 << 16, V1, "the depth is {depth}");
    let is_image = matches!(ctx.declared_output(0).max_sizes, [_, (4..), 4 | (8..), (3..)]);
    let is_d32 = is_image || ctx.layout(0) != Layout::Flat;
    if is_d32 {
        ctx.set_layout(0, ctx.layout(0).to_d32());
    }
    ctx.set_range(1, UNIT_RANGE)?;
    let span = ctx.range(1)?.span() * float_or(ctx, 3, 1.0)?;
    let step = span / 255.0;
    let is_deep = !is_d32 && is_deep_softmax(shape);
    let limit = if is_deep { DEEP_SOFTMAX_STEP_LIMIT } else { SOFTMAX_STEP_LIMIT };
    require!((0.0..=limit).contains(&step), V1, "beta times the step is {step}");
    Ok(Softmax { depth, span, is_d32, is_deep })
}

/// What both PRelu nodes demand of their input and of the slopes in input 3.
fn prelu_shape(ctx: &mut NodeContext) -> NodeResult<()> {
    ctx.require_margin(0, FULL_MARGIN, Rule::M1);
    ctx.set_layout(0, Layout::D32_FULL_MARGIN);
    let (depth, slopes) = (same_shape(ctx, 1, 1)?[3], ctx.shape(3)?);
    require!(slopes == [1, 1, 1, depth], V2, "the slopes are {slopes:?}, for a depth of {depth}");
    ctx.set_varying_range(1)
}

/// The range of a PRelu's results. The range of the slopes holds zero.
fn prelu_range(input: Range, slopes: Range) -> Range {
    Range::new(input.min * slopes.max, input.max.max(input.min * slopes.min))
}

/// The ranges and gains of a `QuantizedPRelu_8`.
#[derive(Clone, Copy, Debug)]
pub struct Prelu {
    pub input: Range,
    pub output: Range,
    /// The largest size of a slope.
    pub steepest: f32,
}

impl Prelu {
    /// What the node makes of an input range and slopes.
    pub fn new(input: Range, slopes: impl Iterator<Item = f32>) -> Self {
        let slopes = slopes.fold(Range::default(), |all, x| all.union(Range::new(x, x)));
        let output = prelu_range(input, slopes).zero_adjusted();
        Self { input, output, steepest: slopes.max.max(-slopes.min) }
    }

    /// The input step in output steps.
    pub fn gain(&self) -> f32 {
        self.input.span() / self.output.span()
    }

    /// The larger of the gains on the two sides of zero.
    pub fn highest_gain(&self) -> f32 {
        self.gain() * self.steepest.max(1.0)
    }

    /// Whether the node's 16-bit gains can hold this.
    pub fn is_feasible(&self) -> bool {
        (0.5..128.0).contains(&self.highest_gain())
    }
}

pub fn prelu(ctx: &mut NodeContext) -> NodeResult<Prelu> {
    require!(ctx.is_constant(3), V5, "the slopes are not a constant");
    let slopes = ctx.floats(3)?;
    require!(
        slopes.iter().all(|slope| slope.abs() < 128.0),
        V5,
        "a slope is not below 128 in size"
    );
    prelu_shape(ctx)?;
    let prelu = Prelu::new(range_with_zero(ctx, 1)?, slopes.iter());
    set_output_range(ctx, prelu.output)?;
    require!(prelu.is_feasible(), V6, "the highest gain is {}", prelu.highest_gain());
    Ok(prelu)
}

/// The ranges of a PRelu whose slopes are codes.
#[derive(Clone, Copy, Debug)]
pub struct QuantizedPrelu {
    pub input: Range,
    pub slopes: Range,
    pub output: Range,
}

pub fn quantized_prelu(ctx: &mut NodeContext) -> NodeResult<QuantizedPrelu> {
    prelu_shape(ctx)?;
    ctx.tensor(3, 1)?;
    require!(!ctx.is_constant(3), V3, "the slopes are a constant");
    if ctx.has(7) {
        known(ctx.range(6).and_then(|range| set_output_range(ctx, range.zero_adjusted())))?;
    }
    let (input, slopes) = (range_with_zero(ctx, 1)?, range_with_zero(ctx, 4)?);
    let output = range_or(ctx, 6, prelu_range(input, slopes))?.zero_adjusted();
    set_output_range(ctx, output)?;
    let gain = input.step() / output.step() * slopes.step().max(1.0);
    require!(gain < 16384.0, V6, "the highest gain is {gain}");
    Ok(QuantizedPrelu { input, slopes, output })
}
