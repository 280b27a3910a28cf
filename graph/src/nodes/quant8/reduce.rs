//! Reductions along axes, and division by a norm.

use super::{range_or, range_with_zero, same_shape, set_target};
use crate::node::{Shape, elements};
use crate::nodes::{Layout, Outcome, Site, known};
use crate::op::Op;
use crate::range::Range;
use crate::require;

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

fn axis(value: i32) -> Outcome<usize> {
    require!((-4..4).contains(&value), I18, "the axis is {value}");
    Ok(value.rem_euclid(4) as usize)
}

impl Reduction {
    fn new(site: &Site) -> Outcome<Self> {
        let (shape, mut reduced) = (site.tensor(0, 1)?, [false; 4]);
        for value in site.ints(3)?.iter() {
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

/// A mean or a sum. Returns the axes, the input range and the output range.
pub fn sum(site: &mut Site) -> Outcome<(Reduction, [Range; 2])> {
    let is_mean = site.op() == Op::QuantizedMean_8;
    let declared = site.declared_output(0).max_sizes;
    site.set_output(0, declared, if is_mean { 1 } else { 4 })?;
    site.set_varying_range(1)?;
    let reduction @ Reduction { shape, reduced } = Reduction::new(site)?;
    let (result, axes) = (reduction.result(), site.ints(3)?);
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
    if site.has(5) {
        known(site.range(4).and_then(|range| set_target(site, range)))?;
    }
    let input = range_with_zero(site, 1)?.zero_adjusted();
    let output =
        if is_mean { range_or(site, 4, input)? } else { Range::from_step_i32(input.step()) };
    set_target(site, output)?;
    let (gain, count) = (input.step() / output.step(), reduction.count());
    let fits = gain <= (count as f32).min(MEAN_GAIN_LIMIT);
    require!(
        !is_mean || fits,
        D2,
        "the input step is {gain} times the output step, over {count} elements"
    );
    Ok((reduction, [input, output]))
}

/// A minimum or a maximum along axes.
pub fn extreme(site: &mut Site) -> Outcome<Reduction> {
    let reduction = Reduction::new(site)?;
    site.set_output(0, reduction.result(), 1)?;
    site.set_varying_range(1)?;
    site.set_range(1, site.range(1)?)?;
    Ok(reduction)
}

/// The position of a minimum or a maximum. Returns the input's shape and the axis.
pub fn position(site: &mut Site) -> Outcome<(Shape, usize)> {
    let (shape, axis) = (site.tensor(0, 1)?, axis(site.int(1)?)?);
    let reduction = Reduction { shape, reduced: std::array::from_fn(|index| index == axis) };
    site.set_output(0, reduction.result(), 4)?;
    Ok((shape, axis))
}

/// Returns the input's shape, the axis and the input range.
pub fn l2_normalize(site: &mut Site) -> Outcome<(Shape, usize, Range)> {
    let shape = same_shape(site, 1, 1)?;
    site.set_range(1, Range::new(-1.0, 1.0))?;
    let axis = if site.has(3) { axis(site.int(3)?)? } else { 3 };
    if site.op() == Op::L2Normalize_8 {
        require!(axis != 3, D4, "the axis is the depth");
        require!(shape[axis] <= L2_LENGTH_LIMIT, D4, "the axis is {} long", shape[axis]);
    }
    Ok((shape, axis, range_with_zero(site, 1)?))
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
        Self { output: lrn.reach(), ..lrn }
    }

    /// The bias in squared input steps, unless it is so large that the node only relabels.
    pub fn scaled_bias(&self) -> Option<u32> {
        let bias = self.bias / (self.alpha * self.input.step() * self.input.step());
        let squares = (255 - u32::from(self.input.zero())).pow(2) * self.radius as u32;
        let rounded = (bias + 0.5) as u32;
        rounded.checked_add(squares).filter(|_| bias < 2f32.powi(32)).map(|_| rounded)
    }

    /// The results for one channel alone, at the ends of the input range or at their peak.
    fn reach(&self) -> Range {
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

pub fn lrn(site: &mut Site) -> Outcome<Lrn> {
    require!((3..7).all(|index| site.is_constant(index)), D5, "a parameter is not a constant");
    let [size, bias, alpha, beta] =
        [site.float(3)?, site.float(4)?, site.float(5)?, site.float(6)?];
    let is_sound = size >= 1.0 && bias >= 1e-6 && alpha > 0.0 && beta > 0.0 && beta < 1.0;
    require!(is_sound, D5, "the size is {size}, the bias {bias}, alpha {alpha} and beta {beta}");
    site.set_layout(0, Layout::D32 { margin: site.layout(0).margin() });
    let (depth, window) = (same_shape(site, 1, 1)?[3], site.shape(3)?);
    let radius = (window[3] - 1) / 2;
    require!(
        window[..3] == [1; 3] && (1..=LRN_RADIUS_LIMIT).contains(&radius),
        D6,
        "the window is {window:?}"
    );
    site.set_varying_range(1)?;
    let input = range_with_zero(site, 1)?;
    let lrn = Lrn::new(depth, radius, [bias, alpha / size.trunc(), beta], input);
    set_target(site, lrn.output)?;
    Ok(lrn)
}
