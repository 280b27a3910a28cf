//! Functions of one 8-bit value: by cheap nodes where they are accurate enough, else by a table.

use hexbridge_graph::nodes::quant8::activation::{TANH_RANGE, UNIT_RANGE};
use hexbridge_graph::{Op, Range};

use super::add::{Sign, add};
use super::binary::leaky_relu;
use super::choice::{Offer, best, cost};
use super::convert::map_codes;
use super::multiply::multiply;
use super::rescale::{define, times};
use super::{Coding, FINE_OUTPUT, RoundingError};
use crate::lower::builder::four_axes;
use crate::lower::{Accuracy, Builder, Lowered, Plain, Quantized};
use crate::model::operation::Unary;
use crate::model::{Activation, DataType, UnaryFunction};

/// The gate of a hard swish: `x + 3` from 0 to 6, which is then read as a share of 6.
const GATE: Coding = Coding { step: 6.0 / 255.0, zero: 0 };

#[derive(Clone, Copy)]
enum Recipe {
    Lookup,
    /// A node whose results have this coding.
    Node(Op, Coding),
    Times(f32),
    Leaky(f32),
    Square,
    HardSwish,
}

/// The recipe other than a table that a function has, between these codings.
#[expect(clippy::wildcard_enum_match_arm, reason = "a table is right for any function")]
fn shortcut(function: UnaryFunction, input: Coding, output: Coding) -> Option<Offer<Recipe>> {
    let (range, gain) = (input.range(), input.step / output.step);
    let node = |op, range: Range, cost| {
        let error = RoundingError(0.05).requantized(range.step(), output.step);
        Offer { recipe: Recipe::Node(op, Coding::of_range(range)), cost, error }
    };
    let exact = |recipe, cost| Offer { recipe, cost, error: RoundingError::SMALL };
    Some(match function {
        UnaryFunction::Logistic => node(Op::QuantizedSigmoid_8, UNIT_RANGE, cost::CURVE),
        UnaryFunction::Tanh => node(Op::QuantizedTanh_8, TANH_RANGE, cost::CURVE),
        UnaryFunction::Sqrt if input.zero == 0 => {
            node(Op::QuantizedSqrt_8, Range::new(0.0, range.max.sqrt()), cost::SQUARE_ROOT)
        }
        UnaryFunction::Neg => exact(Recipe::Times(-1.0), cost::ADD),
        UnaryFunction::Abs if gain < 1024.0 => exact(Recipe::Leaky(-1.0), cost::QUANTIZED_PRELU),
        UnaryFunction::LeakyRelu(slope) if gain * slope.abs().max(1.0) < 1024.0 => {
            exact(Recipe::Leaky(slope), cost::QUANTIZED_PRELU)
        }
        UnaryFunction::Square => exact(Recipe::Square, cost::WIDE_ARITHMETIC),
        // Past this step, the add that makes the gate loses accuracy.
        UnaryFunction::HardSwish if input.step < 0.5 => {
            // The gate matters between -3 and 3, and its add can be a step off.
            let error = RoundingError(range.max.max(-range.min).min(3.0) / 255.0 / output.step);
            Offer { recipe: Recipe::HardSwish, cost: cost::ADD + cost::WIDE_ARITHMETIC, error }
        }
        _ => return None,
    })
}

pub fn unary(b: &mut Builder, op: &Unary) -> Lowered {
    let shape = four_axes(b.operand(op.input).shape());
    let (Ok(_), Ok(output)) = (b.coding(op.input), b.result_coding()) else {
        // A table needs no ranges, and so takes any scales.
        let (codes, any) = (b.plain_as(op.input, shape)?, Coding { step: 1.0, zero: 0 });
        let y = look_up(b, codes, op, any);
        return b.define_plain(b.result(), y.plain(), Accuracy::ROUNDING);
    };
    let x = b.quantized_as(op.input, shape)?;
    if let UnaryFunction::Clamp(activation) = op.function {
        return define(b, x, activation, Accuracy::ROUNDING);
    }
    let table = Offer { recipe: Recipe::Lookup, cost: cost::LOOKUP, error: RoundingError(0.0) };
    let has_nodes = |offer: &Offer<Recipe>| {
        !matches!(offer.recipe, Recipe::Leaky(_)) || b.has(Op::QuantizedPRelu_8_V2)
    };
    let offer = best(table, shortcut(op.function, x.coding, output).filter(has_nodes));
    let y = match offer.recipe {
        Recipe::Lookup => look_up(b, x.plain(), op, output),
        Recipe::Node(node, coding) => b.map8(node, x, &[], coding),
        Recipe::Times(factor) => times(b, x, factor, output),
        Recipe::Leaky(slope) => leaky_relu(b, x, slope, output),
        Recipe::Square => multiply(b, x, x, output),
        Recipe::HardSwish => {
            let three = b.constant8([1; 4], vec![128], Coding { step: 3.0 / 128.0, zero: 0 });
            let gate = add(b, x, Sign::Plus, three, GATE).codes;
            let gate = b.with_coding(gate.plain(), Coding::of_range(UNIT_RANGE));
            multiply(b, x, gate, output)
        }
    };
    define(b, y, Activation::None, offer.error.accuracy(FINE_OUTPUT))
}

fn look_up(b: &mut Builder, x: Plain, op: &Unary, output: Coding) -> Quantized {
    let [from, to] = [op.input, b.result()].map(|id| &b.operand(id).ty.element);
    let [from_sign, to_sign] =
        [from, to].map(|element| if element.data_type == DataType::I8 { 0x80 } else { 0 });
    let stored = op.function.table(from, to);
    let codes: Vec<_> =
        (0..=255).map(|code: u8| stored[usize::from(code ^ from_sign)] ^ to_sign).collect();
    map_codes(b, x, codes, output)
}
