//! Activation functions.

use super::{float_or, range_or, range_with_zero, same_shape, same_shape_and_layout, set_target};
use crate::node::{Shape, elements};
use crate::nodes::{FULL_MARGIN, Layout, Outcome, Site, Values, known};
use crate::op::Op;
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

/// Returns the input range and the bounds.
pub fn clamp(site: &mut Site) -> Outcome<[Range; 2]> {
    same_shape(site, 1, 1)?;
    site.set_varying_range(1)?;
    let range = site.range(1)?;
    site.set_range(1, range)?;
    let bounds = match site.op() {
        Op::QuantizedRelu_8 => Range::new(0.0, range.max),
        Op::QuantizedReluX_8 => Range::new(0.0, site.float(3)?),
        _ => Range::new(site.float(3)?, site.float(4)?),
    };
    require!(
        site.op() == Op::QuantizedRelu_8 || bounds.min <= bounds.max,
        I18,
        "the bounds are {bounds}"
    );
    Ok([range, bounds])
}

/// A sigmoid or a tanh. Returns the input range.
pub fn squash(site: &mut Site) -> Outcome<Range> {
    same_shape_and_layout(site)?;
    site.set_range(1, if site.op() == Op::QuantizedTanh_8 { TANH_RANGE } else { UNIT_RANGE })?;
    range_with_zero(site, 1)
}

/// A softmax along depth.
#[derive(Clone, Copy, Debug)]
pub struct Softmax {
    pub depth: usize,
    /// The input's span times beta.
    pub span: f32,
    pub is_sliced: bool,
    /// Whether it takes the kernel for long rows.
    pub is_deep: bool,
}

pub fn softmax(site: &mut Site) -> Outcome<Softmax> {
    let shape @ [.., depth] = same_shape_and_layout(site)?;
    require!(depth <= 1 << 16, V1, "the depth is {depth}");
    let is_image = matches!(site.declared_output(0).max_sizes, [_, (4..), 4 | (8..), (3..)]);
    let is_sliced = is_image || site.layout(0) != Layout::Flat;
    if is_sliced {
        site.set_layout(0, Layout::D32 { margin: site.layout(0).margin() });
    }
    site.set_range(1, UNIT_RANGE)?;
    let span = site.range(1)?.span() * float_or(site, 3, 1.0)?;
    let step = span / 255.0;
    let is_deep = !is_sliced && is_deep_softmax(shape);
    let limit = if is_deep { DEEP_SOFTMAX_STEP_LIMIT } else { SOFTMAX_STEP_LIMIT };
    require!((0.0..=limit).contains(&step), V1, "beta times the step is {step}");
    Ok(Softmax { depth, span, is_sliced, is_deep })
}

/// What both PRelu nodes demand of their input and of the slopes in input 3.
fn prelu_shape(site: &mut Site) -> Outcome<()> {
    site.require_margin(0, FULL_MARGIN, Rule::M1);
    site.set_layout(0, Layout::FRESH_D32);
    let (depth, slopes) = (same_shape(site, 1, 1)?[3], site.shape(3)?);
    require!(slopes == [1, 1, 1, depth], V2, "the slopes are {slopes:?}, for a depth of {depth}");
    site.set_varying_range(1)
}

/// What a PRelu can give for an input range and slopes that lie in another, zero among them.
fn prelu_reach(input: Range, slopes: Range) -> Range {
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
        let output = prelu_reach(input, slopes).zero_adjusted();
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

pub fn prelu<'a>(site: &mut Site<'a>) -> Outcome<(Prelu, Values<'a, f32>)> {
    require!(site.is_constant(3), V5, "the slopes are not a constant");
    let slopes = site.floats(3)?;
    require!(
        slopes.iter().all(|slope| slope.abs() < 128.0),
        V5,
        "a slope is not below 128 in size"
    );
    prelu_shape(site)?;
    let prelu = Prelu::new(range_with_zero(site, 1)?, slopes.iter());
    set_target(site, prelu.output)?;
    require!(prelu.is_feasible(), V6, "the highest gain is {}", prelu.highest_gain());
    Ok((prelu, slopes))
}

/// Returns the ranges of the input, the slopes and the output.
pub fn quantized_prelu(site: &mut Site) -> Outcome<[Range; 3]> {
    prelu_shape(site)?;
    site.tensor(3, 1)?;
    require!(!site.is_constant(3), V3, "the slopes are a constant");
    if site.has(7) {
        known(site.range(6).and_then(|range| set_target(site, range.zero_adjusted())))?;
    }
    let (input, slopes) = (range_with_zero(site, 1)?, range_with_zero(site, 4)?);
    let output = range_or(site, 6, prelu_reach(input, slopes))?.zero_adjusted();
    set_target(site, output)?;
    let gain = input.step() / output.step() * slopes.step().max(1.0);
    require!(gain < 16384.0, V6, "the highest gain is {gain}");
    Ok([input, slopes, output])
}
