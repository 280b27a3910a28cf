//! Element-wise arithmetic.

use super::{range_or, range_with_zero, same_shape, same_shape_and_layout, set_target};
use crate::node::{Shape, elements};
use crate::nodes::{Layout, Outcome, Site, known};
use crate::op::Op;
use crate::range::Range;
use crate::require;

/// An add fails from about this ratio of its input steps to its output step.
pub const ADD_GAIN_LIMIT: f32 = 4095.0;

/// A minimum or maximum is wrong from about this ratio of an input step to its output step.
pub const SELECT_GAIN_LIMIT: f32 = 15.999;

/// The two operands of a node.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub shapes: [Shape; 2],
    pub ranges: [Range; 2],
}

impl Pair {
    fn new(site: &Site, shapes: [Shape; 2]) -> Outcome<Self> {
        Ok(Self { shapes, ranges: [range_with_zero(site, 2)?, range_with_zero(site, 4)?] })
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

/// Sets the result's shape, and returns those of the operands.
fn broadcast(site: &mut Site, element_size: usize) -> Outcome<[Shape; 2]> {
    let [a, b] = [site.tensor(0, 1)?, site.tensor(1, 1)?];
    let fits = a.iter().zip(&b).all(|(&a, &b)| a == b || a == 1 || b == 1);
    require!(fits, I18, "the shapes {a:?} and {b:?} do not broadcast");
    site.set_output(0, std::array::from_fn(|axis| a[axis].max(b[axis])), element_size)?;
    Ok([a, b])
}

fn both_repeat([a, b]: [Shape; 2]) -> bool {
    let repeats = |a: Shape, b: Shape| a.iter().zip(&b).any(|(a, b)| a < b);
    repeats(a, b) && repeats(b, a)
}

fn set_sliced(site: &mut Site) {
    site.set_layout(
        0,
        Layout::D32 { margin: site.layout(0).margin().min(site.layout(1).margin()) },
    );
}

/// An add or a subtract to 8 bits.
#[derive(Clone, Copy, Debug)]
pub struct Add {
    pub pair: Pair,
    pub subtracts: bool,
    pub is_sliced: bool,
    /// The output range as given. An end that is infinite adapts to the data.
    pub given: Range,
}

impl Add {
    /// Which ends of the output range are given.
    pub fn fixed_ends(&self) -> [bool; 2] {
        [self.given.min.is_finite(), self.given.max.is_finite()]
    }

    /// The output range, unless it adapts.
    pub fn fixed_range(&self) -> Option<Range> {
        (self.fixed_ends() == [true; 2]).then(|| self.given.zero_adjusted_keeping([true; 2]))
    }

    /// Checks that the node can scale its results to a range.
    pub fn check_scaling(&self, output: Range) -> Outcome<()> {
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

pub fn add(site: &mut Site) -> Outcome<Add> {
    let subtracts = site.op() == Op::QuantizedSub_8p8to8;
    let is_sliced = subtracts
        || [0, 1].iter().any(|&index| site.layout(index) != Layout::Flat)
        || site.declared(0)? != site.declared(1)?;
    if is_sliced {
        set_sliced(site);
    }
    let shapes @ [a, b] = broadcast(site, 1)?;
    require!(!both_repeat(shapes), A1, "the shapes are {a:?} and {b:?}");
    require!(is_sliced || a == b, I18, "{a:?} and {b:?} differ, but were declared alike");
    for index in 6..site.input_count() {
        require!(site.is_constant(index), A9, "input {index} is not a constant");
    }
    let mut given = range_or(site, 6, Range::new(f32::NEG_INFINITY, f32::INFINITY))?;
    require!(given.min <= 0.0 && given.max >= 0.0, A9, "the output range {given} lacks zero");
    if is_sliced {
        given.max = given.max.max(given.min + 1e-6);
    }
    let unranged = Pair { shapes, ranges: [Range::default(); 2] };
    let mut add = Add { pair: unranged, subtracts, is_sliced, given };
    match add.fixed_range() {
        Some(range) => _ = set_target(site, range)?,
        None => site.set_varying_range(1)?,
    }
    add.pair = Pair::new(site, shapes)?;
    add.fixed_range().map_or(Ok(()), |range| add.check_scaling(range))?;
    Ok(add)
}

/// A multiply to 8 bits, whose range follows the data.
#[derive(Clone, Copy, Debug)]
pub struct Multiply {
    pub pair: Pair,
    /// If so, the range only grows. If not, each execution has its own.
    pub is_sliced: bool,
}

/// What a multiply to 8 bits takes off each product of codes, so that it fits 16 bits.
pub fn product_centre(zeros: [u8; 2]) -> i32 {
    let [a, b] = zeros.map(|zero| 2 * i32::from(zero) - 255);
    ((a * b + 256) >> 9) * 256
}

pub fn multiply(site: &mut Site) -> Outcome<Multiply> {
    let is_sliced = !both_repeat([site.declared(0)?, site.declared(1)?]);
    if is_sliced {
        set_sliced(site);
    }
    let shapes @ [a, b] = broadcast(site, 1)?;
    require!(!(is_sliced && both_repeat(shapes)), A1, "the shapes are {a:?} and {b:?}");
    site.set_varying_range(1)?;
    Ok(Multiply { pair: Pair::new(site, shapes)?, is_sliced })
}

/// What a node with 32-bit results computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wide {
    Add,
    /// An add of a constant row, which has arithmetic of its own.
    BiasAdd,
    Subtract,
    Multiply,
}

/// The larger input step of a 32-bit add or subtract, in output steps.
pub const WIDE_GAIN: i16 = 0x7f80;

/// Whether prepare takes a constant second operand of a 32-bit add for a bias.
pub fn is_bias(shape: Shape) -> bool {
    matches!(shape, [1, 1, 1, (2..)])
}

/// Returns the operands, the operation and the output range.
pub fn wide(site: &mut Site) -> Outcome<(Pair, Wide, Range)> {
    let shapes @ [a_shape, b_shape] = broadcast(site, 4)?;
    let kind = match site.op() {
        Op::QuantizedAdd_8p8to32 if site.is_constant(1) && is_bias(b_shape) => Wide::BiasAdd,
        Op::QuantizedAdd_8p8to32 => Wide::Add,
        Op::QuantizedSub_8p8to32 => Wide::Subtract,
        _ => Wide::Multiply,
    };
    let fits = kind != Wide::BiasAdd || a_shape[3] == b_shape[3];
    require!(fits, A1, "a constant {b_shape:?} is taken for a bias, but the input is {a_shape:?}");
    site.set_varying_range(1)?;
    let pair = Pair::new(site, shapes)?;
    let ([a, b], both) = (pair.steps(), pair.ranges[0].union(pair.ranges[1]));
    let bound = match kind {
        Wide::Add | Wide::Subtract => (2f64.powi(31) / f64::from(WIDE_GAIN)) as f32 * a.max(b),
        Wide::BiasAdd => both.max.max(-both.min) * 2f32.powi(17),
        Wide::Multiply => a * b * 2f32.powi(24),
    };
    Ok((pair, kind, set_target(site, Range::new(-bound, bound))?))
}

/// A minimum or a maximum. Returns the operands and the output range.
pub fn select(site: &mut Site) -> Outcome<(Pair, Range)> {
    let shapes @ [a, b] = broadcast(site, 1)?;
    require!((elements(a) == 1) == (elements(b) == 1), A6, "the shapes are {a:?} and {b:?}");
    site.set_varying_range(1)?;
    if site.has(7) {
        known(site.range(6).and_then(|range| set_target(site, range)))?;
    }
    let pair = Pair::new(site, shapes)?;
    let output = range_or(site, 6, pair.ranges[0].union(pair.ranges[1]))?;
    set_target(site, output)?;
    for gain in pair.steps().map(|step| step / output.step()) {
        require!(gain < SELECT_GAIN_LIMIT, A5, "an input step is {gain} times the output step");
    }
    Ok((pair, output))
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
    pub relabels: bool,
}

impl Divide {
    /// The value of a code of the second operand.
    pub fn divisor(&self, code: u8) -> f32 {
        f32::from(code).mul_add(self.divisors.step(), self.divisors.min)
    }
}

pub fn divide(site: &mut Site) -> Outcome<Divide> {
    let (shape, divisor) = (same_shape(site, 1, 1)?, site.tensor(1, 1)?);
    require!(divisor == [1; 4] || divisor == [1, 1, 1, shape[3]], A7, "the divisor is {divisor:?}");
    require!(site.input_count() != 7, I3, "there is an output minimum but no maximum");
    site.set_varying_range(1)?;
    let given = if site.has(6) {
        Some(site.range(6).and_then(|range| set_target(site, range))?)
    } else {
        None
    };
    let (codes, divisors, input) = (site.bytes(1, 1)?, site.range(4)?, site.range(2)?);
    let relabels = given.is_none() && codes.len() == 1;
    let divide = Divide { input, depth: codes.len(), divisors, output: input, relabels };
    let values = codes.iter().map(|&code| divide.divisor(code));
    require!(
        values.clone().all(|value| value.abs() > divisors.step() / 1024.0),
        A7,
        "a divisor is zero"
    );
    let ends = values.flat_map(|value| [input.min / value, input.max / value]);
    let start = if relabels { Range::new(f32::MAX, f32::MIN) } else { Range::default() };
    let reach = ends.fold(start, |reach, end| reach.union(Range::new(end, end)));
    Ok(Divide { output: set_target(site, given.unwrap_or(reach))?, ..divide })
}

pub fn negate(site: &mut Site) -> Outcome<()> {
    same_shape_and_layout(site)?;
    site.set_varying_range(1)?;
    let range = site.range(1)?;
    site.set_range(1, Range::new(-range.max, -range.min))
}

pub fn square_root(site: &mut Site) -> Outcome<()> {
    same_shape(site, 1, 1)?;
    site.set_varying_range(1)?;
    let range = site.range(1)?;
    require!(range.min == 0.0, A8, "the input range is {range}");
    site.set_range(1, Range::new(range.min.sqrt(), range.max.sqrt()))
}
