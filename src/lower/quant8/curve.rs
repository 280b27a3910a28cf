//! The functions of one value that a few vector nodes compute, and how close each comes to a table.
//!
//! The runtime has no vector node for a table of its user's, and its gather takes ten times as long.

use hexbridge_graph::nodes::quant8::activation::{TANH_RANGE, UNIT_RANGE};
use hexbridge_graph::{Op, Range};

use super::add::{Sign, add};
use super::binary::leaky_relu;
use super::multiply::multiply;
use super::rescale::{negate, times, within};
use super::{Coding, Estimate, RoundingError};
use crate::lower::{Builder, Lowered, Quantized};

/// The codes by which a node for a curve can be off before it rounds.
const NODE_ERROR: f32 = 0.05;

/// The gate of a hard swish: `x + 3` from 0 to 6, which is then read as a share of 6.
const RAMP: Coding = Coding { step: 6.0 / 255.0, zero: 0 };

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Curve {
    /// `x`, moved by an offset in output steps, and between two codes.
    Line {
        offset: f32,
        bounds: [u8; 2],
    },
    /// `x` above zero, else `x` times this slope.
    Leaky(f32),
    Logistic,
    Tanh,
    Sqrt,
    Square,
    /// `x * logistic(steepness * x)`.
    Swish {
        steepness: f32,
    },
    HardSwish,
}

/// A function between two codings, as the result for each code.
pub(super) struct Table {
    pub input: Coding,
    pub output: Coding,
    pub codes: [u8; 256],
}

/// `gain` times a curve.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scaled {
    pub curve: Curve,
    pub gain: f32,
}

/// The lowest and the highest value that a node gives for `exact`, in codes of its `own`.
fn rounded(exact: f32, own: Coding) -> [f32; 2] {
    [-NODE_ERROR, NODE_ERROR].map(|error| own.value(own.code(exact + error * own.step)))
}

fn logistic(x: f32) -> [f32; 2] {
    rounded((1.0 + (-x).exp()).recip(), Coding::of_range(UNIT_RANGE))
}

fn root_coding(input: Coding) -> Coding {
    Coding::of_range(Range::new(0.0, input.range().max.sqrt()))
}

impl Curve {
    /// The ends of what its nodes can make of a code, before they bring it to the output's coding.
    pub fn span(self, input: Coding, code: u8) -> [f32; 2] {
        let x = input.value(code);
        match self {
            Self::Line { .. } => [x; 2],
            Self::Leaky(slope) => [if x < 0.0 { slope * x } else { x }; 2],
            Self::Logistic => logistic(x),
            Self::Tanh => rounded(x.tanh(), Coding::of_range(TANH_RANGE)),
            Self::Sqrt => rounded(x.sqrt(), root_coding(input)),
            Self::Square => [x * x; 2],
            Self::Swish { steepness } => logistic(steepness * x).map(|gate| x * gate),
            // The add that makes the gate can be a step off.
            Self::HardSwish => {
                [-RAMP.step, RAMP.step].map(|error| x * ((x + 3.0 + error) / 6.0).clamp(0.0, 1.0))
            }
        }
    }
}

impl Scaled {
    /// Whether its nodes take these codings.
    pub fn is_feasible(self, b: &Builder, &Table { input, output, .. }: &Table) -> bool {
        let code_gain = self.gain.abs() * input.step / output.step;
        self.gain.is_normal()
            && match self.curve {
                Curve::Line { offset, .. } => offset == 0.0 || (1e-3..64.0).contains(&code_gain),
                Curve::Leaky(slope) => {
                    self.gain > 0.0
                        && slope.is_finite()
                        && code_gain * slope.abs().max(1.0) < 1024.0
                        && b.has(Op::QuantizedPRelu_8_V2)
                }
                Curve::Logistic | Curve::Tanh => true,
                Curve::Sqrt => input.zero == 0,
                Curve::Square | Curve::Swish { .. } => self.gain > 0.0,
                // Past this step, the add that makes the gate loses accuracy.
                Curve::HardSwish => self.gain > 0.0 && input.step < 0.5,
            }
    }

    /// For each code, the ends of its result in output codes that are not yet rounded, if the last
    /// nodes are off by `error`, and what the table has.
    fn results(self, table: &Table, error: f32) -> impl Iterator<Item = ([f32; 2], f32)> {
        let (offset, [low, high]) = match self.curve {
            Curve::Line { offset, bounds } => (offset, bounds.map(f32::from)),
            Curve::Leaky(_)
            | Curve::Logistic
            | Curve::Tanh
            | Curve::Sqrt
            | Curve::Square
            | Curve::Swish { .. }
            | Curve::HardSwish => (0.0, [0.0, 255.0]),
        };
        let origin = f32::from(table.output.zero) + offset;
        (0..=255).zip(table.codes).map(move |(code, wanted)| {
            let ends = self.curve.span(table.input, code);
            let [a, b] = ends.map(|value| self.gain * value / table.output.step + origin);
            ([a.min(b) - error, a.max(b) + error].map(|end| end.clamp(low, high)), wanted.into())
        })
    }

    /// How far it is from the table at most, in steps, before its results are rounded.
    pub fn distance(self, table: &Table) -> f32 {
        farthest(self.results(table, 0.0))
    }

    /// Appends its nodes. The error is that from the table.
    pub fn apply(self, b: &mut Builder, x: Quantized, table: &Table) -> Lowered<Estimate> {
        let y = self.write_nodes(b, x, table.output)?;
        // An error of exactly one step is meant to stay below a second code.
        let results = self.results(table, y.error.0 * 0.999);
        let steps = farthest(results.map(|(ends, wanted)| (ends.map(f32::round), wanted)));
        let because = "the DSP's nodes only come near this function";
        Ok(Estimate { codes: y.codes, error: RoundingError(steps), because })
    }

    fn write_nodes(self, b: &mut Builder, x: Quantized, output: Coding) -> Lowered<Estimate> {
        let Self { curve, gain } = self;
        let unit = Coding::of_range(UNIT_RANGE);
        let by_node = |b: &mut Builder, op, own| {
            let y = b.map8(op, x, &[], own);
            times(b, y, gain, output)
        };
        Ok(Estimate::rounded(match curve {
            Curve::Line { offset, bounds } => {
                return within(b, output, bounds, |b, coding| Ok(line(b, x, gain, offset, coding)));
            }
            Curve::Leaky(slope) => {
                let x = magnified(b, x, gain);
                return Ok(leaky_relu(b, x, slope, output));
            }
            Curve::Logistic => by_node(b, Op::QuantizedSigmoid_8, unit),
            Curve::Tanh => by_node(b, Op::QuantizedTanh_8, Coding::of_range(TANH_RANGE)),
            Curve::Sqrt => by_node(b, Op::QuantizedSqrt_8, root_coding(x.coding)),
            Curve::Square => {
                let factor = magnified(b, x, gain);
                multiply(b, x, factor, output)
            }
            Curve::Swish { steepness } => {
                let way = b.offer_way_out(x.shape);
                let x = b.take_out(x, way);
                let steep = magnified(b, x, steepness);
                let gate = b.map8(Op::QuantizedSigmoid_8, steep, &[], unit.scaled(gain));
                multiply(b, x, gate, output)
            }
            Curve::HardSwish => {
                let three = b.constant8([1; 4], vec![128], Coding { step: 3.0 / 128.0, zero: 0 });
                let gate = add(b, x, Sign::Plus, three, RAMP).codes;
                let gate = b.with_coding(gate.plain(), unit.scaled(gain));
                let way = b.offer_way_out(x.shape);
                let [x, gate] = [x, gate].map(|factor| b.take_out(factor, way));
                multiply(b, x, gate, output)
            }
        }))
    }
}

fn farthest(results: impl Iterator<Item = ([f32; 2], f32)>) -> f32 {
    let distances = results.flat_map(|(ends, wanted)| ends.map(|end| (end - wanted).abs()));
    distances
        .map(|distance| if distance.is_nan() { f32::MAX } else { distance })
        .fold(0.0, f32::max)
}

/// The same codes, meaning a positive `factor` times as much.
fn magnified(b: &mut Builder, x: Quantized, factor: f32) -> Quantized {
    b.with_coding(x.plain(), x.coding.scaled(factor))
}

/// `gain * x`, and `offset` steps more.
fn line(b: &mut Builder, x: Quantized, gain: f32, offset: f32, coding: Coding) -> Estimate {
    if offset == 0.0 {
        return Estimate::rounded(times(b, x, gain, coding));
    }
    let x = if gain < 0.0 { negate(b, x) } else { x };
    let (x, zero) = (magnified(b, x, gain.abs()), if offset < 0.0 { 255 } else { 0 });
    let step = offset.abs() * coding.step / 255.0;
    let constant = b.constant8([1; 4], vec![255 - zero], Coding { step, zero });
    add(b, x, Sign::Plus, constant, coding)
}
