//! Reductions along axes, and division by a norm.

use super::{range_or, range_with_zero, same_shape, set_output_range};
use crate::node::{Shape, elements};
use crate::nodes::parameters::{Extreme, Precision, Total};
use crate::nodes::{NodeContext, NodeResult, known};
use crate::range::Range;
use crate::require;
use crate::rule::Rule;

/// The most input elements of a mean or a sum.
pub const SUM_ELEMENT_LIMIT: usize = 1 << 21;

/// A mean wraps round from about this ratio of its input step to its output step.
pub const MEAN_GAIN_LIMIT: f32 = 127.0;

/// The longest axis whose squares `L2Normalize_8` can sum.
pub const L2_LENGTH_LIMIT: usize = 1 << 15;

/// The widest window of an LRN, on each side.
pub const LRN_RADIUS_LIMIT: usize = 31;

/// An input and the axes that are reduced.
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    pub shape: Shape,
    pub reduced: [bool; 4],
}

pub(crate) fn axis(value: i32) -> NodeResult<usize> {
    require!((-4..4).contains(&value), I18, "the axis is {value}");
    Ok(value.rem_euclid(4) as usize)
}

impl Reduction {
    fn new(ctx: &NodeContext) -> NodeResult<Self> {
        let (shape, mut reduced) = (ctx.tensor(0, 1)?, [false; 4]);
        for value in ctx.ints(3)?.iter() {
            reduced[axis(value)?] = true;
        }
        Ok(Self { shape, reduced })
    }

    fn result(&self) -> Shape {
        std::array::from_fn(|axis| if self.reduced[axis] { 1 } else { self.shape[axis] })
    }

    /// The inputs of each result.
    pub fn count(&self) -> usize {
        elements(self.shape) / elements(self.result())
    }
}

/// A mean or a sum along axes.
#[derive(Clone, Copy, Debug)]
pub struct Sum {
    pub reduction: Reduction,
    pub total: Total,
    pub input: Range,
    pub output: Range,
}

pub fn sum(ctx: &mut NodeContext, total: Total) -> NodeResult<Sum> {
    let (is_mean, element_size) = match total {
        Total::Mean => (true, 1),
        Total::Sum => (false, 4),
    };
    let declared = ctx.declared_output(0).max_sizes;
    ctx.set_output(0, declared, element_size)?;
    ctx.set_varying_range(1)?;
    let reduction @ Reduction { shape, reduced } = Reduction::new(ctx)?;
    let (result, axes) = (reduction.result(), ctx.ints(3)?);
    require!(
        elements(declared) == elements(result),
        I18,
        "the result is {result:?}, but {declared:?} is declared"
    );
    require!(
        axes.len() == reduced.iter().filter(|&&is| is).count(),
        I18,
        "an axis is listed twice"
    );
    require!(is_mean || axes.iter().all(|axis| axis >= 0), I18, "an axis is negative");
    let last = reduced.iter().rposition(|&is| is).unwrap_or(0);
    let kept_before = elements(result) / result[last..].iter().product::<usize>();
    require!(
        axes.len() == 1 || kept_before == 1,
        D1,
        "{shape:?} is reduced to {result:?} over {} axes",
        axes.len()
    );
    // The axes are taken in their order, and only the first may leave anything before it.
    let mut rest = shape;
    for (pass, axis) in axes.iter().map(|axis| axis.rem_euclid(4) as usize).enumerate() {
        let is_outermost = rest[..axis].iter().all(|&size| size == 1) || elements(result) == 1;
        require!(
            pass == 0 || is_outermost,
            D1,
            "axis {axis} of {shape:?} is listed before an earlier one"
        );
        rest[axis] = 1;
    }
    require!(
        elements(shape) <= SUM_ELEMENT_LIMIT,
        D3,
        "the input has {} elements",
        elements(shape)
    );
    if ctx.has(5) {
        known(ctx.range(4).and_then(|range| set_output_range(ctx, range)))?;
    }
    let input = range_with_zero(ctx, 1)?.zero_adjusted();
    let output =
        if is_mean { range_or(ctx, 4, input)? } else { Range::from_step_i32(input.step()) };
    set_output_range(ctx, output)?;
    let (gain, count) = (input.step() / output.step(), reduction.count());
    let fits = gain <= (count as f32).min(MEAN_GAIN_LIMIT);
    require!(
        !is_mean || fits,
        D2,
        "the input step is {gain} times the output step, over {count} elements"
    );
    Ok(Sum { reduction, total, input, output })
}

/// A minimum or a maximum along axes.
pub fn reduce_extreme(ctx: &mut NodeContext, extreme: Extreme) -> NodeResult<(Reduction, Extreme)> {
    let reduction = Reduction::new(ctx)?;
    ctx.set_output(0, reduction.result(), 1)?;
    ctx.set_varying_range(1)?;
    ctx.set_range(1, ctx.range(1)?)?;
    Ok((reduction, extreme))
}

/// The position of a minimum or a maximum along an axis of the input.
#[derive(Clone, Copy, Debug)]
pub struct ArgExtreme {
    pub shape: Shape,
    pub axis: usize,
    pub extreme: Extreme,
}

pub fn arg_extreme(ctx: &mut NodeContext, extreme: Extreme) -> NodeResult<ArgExtreme> {
    let (shape, axis) = (ctx.tensor(0, 1)?, axis(ctx.int(1)?)?);
    let reduction = Reduction { shape, reduced: std::array::from_fn(|index| index == axis) };
    ctx.set_output(0, reduction.result(), 4)?;
    Ok(ArgExtreme { shape, axis, extreme })
}

/// A division by the Euclidean norm along an axis.
#[derive(Clone, Copy, Debug)]
pub struct L2Normalize {
    pub shape: Shape,
    pub axis: usize,
    pub input: Range,
    pub precision: Precision,
}

pub fn l2_normalize(ctx: &mut NodeContext, precision: Precision) -> NodeResult<L2Normalize> {
    let shape = same_shape(ctx, 1, 1)?;
    ctx.set_range(1, Range::new(-1.0, 1.0))?;
    let axis = if ctx.has(3) { axis(ctx.int(3)?)? } else { 3 };
    if precision == Precision::FixedPoint {
        require!(!Rule::D7.applies_to(ctx.build()), D7, "the runtime is {}", ctx.build());
        require!(axis != 3, D4, "the axis is the depth");
        require!(shape[axis] <= L2_LENGTH_LIMIT, D4, "the axis is {} long", shape[axis]);
    }
    Ok(L2Normalize { shape, axis, input: range_with_zero(ctx, 1)?, precision })
}

/// `x * (bias + alpha * sum of squares)^-beta`, over a window of channels.
#[derive(Clone, Copy, Debug)]
pub struct Lrn {
    pub depth: usize,
    pub radius: usize,
    pub bias: f32,
    pub alpha: f32,
    pub beta: f32,
    pub input: Range,
    pub output: Range,
}

impl Lrn {
    /// What the node makes of these parameters.
    pub fn new(depth: usize, radius: usize, [bias, alpha, beta]: [f32; 3], input: Range) -> Self {
        let lrn = Self { depth, radius, bias, alpha, beta, input, output: input };
        Self { output: lrn.result_range(), ..lrn }
    }

    /// The bias in squared input steps, unless it is so large that only the range changes.
    pub fn scaled_bias(&self) -> Option<u32> {
        let bias = self.bias / (self.alpha * self.input.step() * self.input.step());
        let squares = (255 - u32::from(self.input.zero())).pow(2) * self.radius as u32;
        let rounded = (bias + 0.5) as u32;
        rounded.checked_add(squares).filter(|_| bias < 2f32.powi(32)).map(|_| rounded)
    }

    /// The results for one channel alone, at the ends of the input range or at their peak.
    fn result_range(&self) -> Range {
        let Self { bias, alpha, beta, input, .. } = *self;
        if self.scaled_bias().is_none() {
            return Range::new(input.min * bias.powf(-beta), input.max * bias.powf(-beta));
        }
        let (fall, size) = (alpha * beta.mul_add(2.0, -1.0), input.max.max(-input.min).trunc());
        let peak =
            if beta > 0.5 && size * size * fall > bias { (bias / fall).sqrt() } else { f32::MAX };
        let result = |x: f32| x * (alpha * x).mul_add(x, bias).powf(-beta);
        Range::new(result(input.min.max(-peak)), result(input.max.min(peak))).zero_adjusted()
    }
}

pub fn lrn(ctx: &mut NodeContext) -> NodeResult<Lrn> {
    require!((3..7).all(|index| ctx.is_constant(index)), D5, "a parameter is not a constant");
    let [size, bias, alpha, beta] = [ctx.float(3)?, ctx.float(4)?, ctx.float(5)?, ctx.float(6)?];
    let is_sound = size >= 1.0 && bias >= 1e-6 && alpha > 0.0 && beta > 0.0 && beta < 1.0;
    require!(is_sound, D5, "the size is {size}, the bias {bias}, alpha {alpha} and beta {beta}");
    ctx.set_layout(0, ctx.layout(0).to_d32());
    let (depth, window) = (same_shape(ctx, 1, 1)?[3], ctx.shape(3)?);
    let radius = (window[3] - 1) / 2;
    require!(
        window[..3] == [1; 3] && (1..=LRN_RADIUS_LIMIT).contains(&radius),
        D6,
        "the window is {window:?}"
    );
    ctx.set_varying_range(1)?;
    let input = range_with_zero(ctx, 1)?;
    let lrn = Lrn::new(depth, radius, [bias, alpha / size.trunc(), beta], input);
    set_output_range(ctx, lrn.output)?;
    Ok(lrn)
}
