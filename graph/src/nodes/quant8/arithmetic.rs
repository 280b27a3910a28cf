//! Element-wise arithmetic.

use super::{range_or, range_with_zero, same_shape, same_shape_and_layout, set_output_range};
use crate::node::{Shape, elements};
use crate::nodes::broadcast::broadcast;
use crate::nodes::parameters::{Extreme, Operator32, Sign};
use crate::nodes::{Layout, NodeContext, NodeResult, known};
use crate::range::Range;
use crate::require;
use crate::rule::Rule;

/// An add fails from about this ratio of its input steps to its output step.
pub const ADD_GAIN_LIMIT: f32 = 4095.0;

/// A minimum or maximum is wrong from about this ratio of an input step to its output step.
pub const MIN_OR_MAX_GAIN_LIMIT: f32 = 15.999;

/// The two operands of a node.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub shapes: [Shape; 2],
    pub ranges: [Range; 2],
}

impl Pair {
    fn new(ctx: &NodeContext, shapes: [Shape; 2]) -> NodeResult<Self> {
        Ok(Self { shapes, ranges: [range_with_zero(ctx, 2)?, range_with_zero(ctx, 4)?] })
    }

    pub fn steps(&self) -> [f32; 2] {
        self.ranges.map(Range::step)
    }

    pub fn zeros(&self) -> [u8; 2] {
        self.ranges.map(Range::zero)
    }

    /// The operand that is a single element; the second if both are.
    pub fn scalar(&self) -> Option<usize> {
        self.shapes.iter().rposition(|&shape| shape == [1; 4])
    }
}

fn both_broadcast([a, b]: [Shape; 2]) -> bool {
    let repeats = |a: Shape, b: Shape| a.iter().zip(&b).any(|(a, b)| a < b);
    repeats(a, b) && repeats(b, a)
}

fn set_d32_layout(ctx: &mut NodeContext) {
    ctx.set_layout(0, ctx.layout(0).least(ctx.layout(1)));
}

/// An add or a subtract to 8 bits.
#[derive(Clone, Copy, Debug)]
pub struct Add {
    pub pair: Pair,
    pub subtracts: bool,
    pub is_d32: bool,
    /// The output range as given. An end that is infinite adapts to the data.
    pub given: Range,
}

impl Add {
    /// Which ends of the output range are given.
    pub fn fixed_ends(&self) -> [bool; 2] {
        self.given.finite_ends()
    }

    /// The output range, unless it adapts.
    pub fn fixed_range(&self) -> Option<Range> {
        (self.fixed_ends() == [true; 2]).then(|| self.given.zero_adjusted_keeping([true; 2]))
    }

    /// Checks that the node can scale its results to a range.
    pub fn check_scaling(&self, output: Range) -> NodeResult<()> {
        let [a, b] = self.pair.steps().map(|step| step / output.step());
        let gain = if self.subtracts { a.max(b) } else { a + b };
        require!(
            gain < ADD_GAIN_LIMIT,
            A3,
            "the input steps are {a} and {b} times the output step"
        );
        let [a_zero, b_zero] = self.pair.zeros().map(f32::from);
        let origin = f32::from(output.zero()) + b_zero * b - a_zero * a;
        let overflows = self.subtracts && gain < 0.5 && origin > 255.0;
        require!(!overflows, A2, "two codes of 0 would give the code {origin}");
        Ok(())
    }
}

pub fn add(ctx: &mut NodeContext, sign: Sign) -> NodeResult<Add> {
    let subtracts = sign == Sign::Minus;
    let is_d32 = subtracts
        || [0, 1].iter().any(|&index| ctx.layout(index) != Layout::Flat)
        || ctx.declared(0)? != ctx.declared(1)?;
    if is_d32 {
        set_d32_layout(ctx);
    }
    let shapes @ [a, b] = broadcast(ctx, 1, 1)?;
    require!(!both_broadcast(shapes), A1, "the shapes are {a:?} and {b:?}");
    require!(is_d32 || a == b, I18, "{a:?} and {b:?} differ, but were declared alike");
    for index in 6..ctx.input_count() {
        require!(ctx.is_constant(index), A9, "input {index} is not a constant");
    }
    let mut given = range_or(ctx, 6, Range::new(f32::NEG_INFINITY, f32::INFINITY))?;
    require!(given.min <= 0.0 && given.max >= 0.0, A9, "the output range {given} lacks zero");
    if is_d32 {
        given.max = given.max.max(given.min + 1e-6);
    }
    let unranged = Pair { shapes, ranges: [Range::default(); 2] };
    let mut add = Add { pair: unranged, subtracts, is_d32, given };
    match add.fixed_range() {
        Some(range) => _ = set_output_range(ctx, range)?,
        None => ctx.set_varying_range(1)?,
    }
    add.pair = Pair::new(ctx, shapes)?;
    add.fixed_range().map_or(Ok(()), |range| add.check_scaling(range))?;
    Ok(add)
}

/// A multiply to 8 bits, whose range follows the data.
#[derive(Clone, Copy, Debug)]
pub struct Multiply {
    pub pair: Pair,
    /// If so, the range only grows. If not, each execution has its own.
    pub is_d32: bool,
}

/// What a multiply to 8 bits takes off each product of codes, so that it fits 16 bits.
pub fn product_centre(zeros: [u8; 2]) -> i32 {
    let [a, b] = zeros.map(|zero| 2 * i32::from(zero) - 255);
    ((a * b + 256) >> 9) * 256
}

pub fn multiply(ctx: &mut NodeContext) -> NodeResult<Multiply> {
    let is_d32 =
        !ctx.build().computes_like_2_15() && !both_broadcast([ctx.declared(0)?, ctx.declared(1)?]);
    if is_d32 {
        set_d32_layout(ctx);
    }
    let shapes @ [a, b] = broadcast(ctx, 1, 1)?;
    require!(!(is_d32 && both_broadcast(shapes)), A1, "the shapes are {a:?} and {b:?}");
    ctx.set_varying_range(1)?;
    Ok(Multiply { pair: Pair::new(ctx, shapes)?, is_d32 })
}

/// The larger input step of a 32-bit add or subtract, in output steps.
pub const WIDE_GAIN: i16 = 0x7f80;

/// Whether prepare takes a constant second operand of a 32-bit add for a bias.
pub fn is_bias(shape: Shape) -> bool {
    matches!(shape, [1, 1, 1, (2..)])
}

/// An add, a subtract or a multiply with 32-bit results.
#[derive(Clone, Copy, Debug)]
pub struct Arithmetic32 {
    pub pair: Pair,
    pub operator: Operator32,
    pub output: Range,
}

pub fn arithmetic32(ctx: &mut NodeContext, operator: Operator32) -> NodeResult<Arithmetic32> {
    let shapes @ [a_shape, b_shape] = broadcast(ctx, 1, 4)?;
    let adds_bias = operator == Operator32::Add && ctx.is_constant(1) && is_bias(b_shape);
    let is_row = operator != Operator32::BiasAdd || b_shape == [1, 1, 1, a_shape[3]];
    require!(is_row, I18, "the bias is {b_shape:?}, but the input is {a_shape:?}");
    let operator = if adds_bias { Operator32::BiasAdd } else { operator };
    let fits = !adds_bias || a_shape[3] == b_shape[3];
    require!(fits, A1, "a constant {b_shape:?} is taken for a bias, but the input is {a_shape:?}");
    ctx.set_varying_range(1)?;
    let pair = Pair::new(ctx, shapes)?;
    let ([a, b], both) = (pair.steps(), pair.ranges[0].union(pair.ranges[1]));
    let bound = match operator {
        Operator32::Add | Operator32::Subtract => {
            (2f64.powi(31) / f64::from(WIDE_GAIN)) as f32 * a.max(b)
        }
        Operator32::BiasAdd => both.max.max(-both.min) * 2f32.powi(17),
        Operator32::Multiply => a * b * 2f32.powi(24),
    };
    Ok(Arithmetic32 { pair, operator, output: set_output_range(ctx, Range::new(-bound, bound))? })
}

/// An element-wise minimum or maximum.
#[derive(Clone, Copy, Debug)]
pub struct MinOrMax {
    pub pair: Pair,
    pub extreme: Extreme,
    pub output: Range,
}

pub fn min_or_max(ctx: &mut NodeContext, extreme: Extreme) -> NodeResult<MinOrMax> {
    let shapes @ [a, b] = broadcast(ctx, 1, 1)?;
    require!((elements(a) == 1) == (elements(b) == 1), A6, "the shapes are {a:?} and {b:?}");
    ctx.set_varying_range(1)?;
    if ctx.has(7) {
        known(ctx.range(6).and_then(|range| set_output_range(ctx, range)))?;
    }
    let pair = Pair::new(ctx, shapes)?;
    let output = range_or(ctx, 6, pair.ranges[0].union(pair.ranges[1]))?;
    set_output_range(ctx, output)?;
    for gain in pair.steps().map(|step| step / output.step()) {
        require!(gain < MIN_OR_MAX_GAIN_LIMIT, A5, "an input step is {gain} times the output step");
    }
    Ok(MinOrMax { pair, extreme, output })
}

/// A division by one value, or one for each channel.
#[derive(Clone, Copy, Debug)]
pub struct Divide {
    pub input: Range,
    /// How many divisors there are.
    pub depth: usize,
    divisors: Range,
    pub output: Range,
    /// Whether only the range changes, and for a negative divisor the order of the codes.
    pub changes_range_only: bool,
}

impl Divide {
    /// The value of a code of the second operand.
    pub fn divisor(&self, code: u8) -> f32 {
        f32::from(code).mul_add(self.divisors.step(), self.divisors.min)
    }
}

pub fn divide(ctx: &mut NodeContext) -> NodeResult<Divide> {
    require!(!Rule::A11.applies_to(ctx.build()), A11, "the runtime is {}", ctx.build());
    let (shape, divisor) = (same_shape(ctx, 1, 1)?, ctx.tensor(1, 1)?);
    require!(divisor == [1; 4] || divisor == [1, 1, 1, shape[3]], A7, "the divisor is {divisor:?}");
    require!(ctx.input_count() != 7, I3, "there is an output minimum but no maximum");
    ctx.set_varying_range(1)?;
    let given = if ctx.has(6) {
        Some(ctx.range(6).and_then(|range| set_output_range(ctx, range))?)
    } else {
        None
    };
    let (codes, divisors, input) = (ctx.bytes(1, 1)?, ctx.range(4)?, ctx.range(2)?);
    let changes_range_only = given.is_none() && codes.len() == 1;
    let divide = Divide { input, depth: codes.len(), divisors, output: input, changes_range_only };
    let values = codes.iter().map(|&code| divide.divisor(code));
    require!(
        values.clone().all(|value| value.abs() > divisors.step() / 1024.0),
        A7,
        "a divisor is zero"
    );
    let ends = values.flat_map(|value| [input.min / value, input.max / value]);
    let start = if changes_range_only { Range::new(f32::MAX, f32::MIN) } else { Range::default() };
    let quotients = ends.fold(start, |quotients, end| quotients.union(Range::new(end, end)));
    Ok(Divide { output: set_output_range(ctx, given.unwrap_or(quotients))?, ..divide })
}

pub fn negate(ctx: &mut NodeContext) -> NodeResult<()> {
    same_shape_and_layout(ctx)?;
    ctx.set_varying_range(1)?;
    let range = ctx.range(1)?;
    ctx.set_range(1, Range::new(-range.max, -range.min))
}

pub fn square_root(ctx: &mut NodeContext) -> NodeResult<()> {
    same_shape(ctx, 1, 1)?;
    ctx.set_varying_range(1)?;
    let range = ctx.range(1)?;
    require!(range.min == 0.0, A8, "the input range is {range}");
    ctx.set_range(1, Range::new(range.min.sqrt(), range.max.sqrt()))
}

/// Returns the input range. The output's follows the data.
pub fn reciprocal(ctx: &mut NodeContext) -> NodeResult<Range> {
    same_shape(ctx, 1, 1)?;
    ctx.set_varying_range(1)?;
    let range = ctx.range(1)?;
    let holds_zero = range.min <= 0.0 && range.max >= 0.0 && range.step().is_normal();
    require!(holds_zero, A13, "the input range is {range}");
    Ok(range)
}
