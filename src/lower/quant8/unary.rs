//! Functions of one 8-bit value: by cheap nodes where they are accurate enough, else by a table.

use super::convert::map_codes;
use super::curve::{Curve, Scaled, Table};
use super::rescale::define;
use super::{Coding, fitting};
use crate::lower::{Accuracy, Builder, Lowered};
use crate::model::operation::{Lookup, Unary};
use crate::model::{DataType, OperandId, UnaryFunction};

/// The curve that is this very function.
#[expect(clippy::wildcard_enum_match_arm, reason = "a table is right for any function")]
fn own_curve(function: UnaryFunction) -> Option<Scaled> {
    let (curve, gain) = match function {
        UnaryFunction::Logistic => (Curve::Logistic, 1.0),
        UnaryFunction::Tanh => (Curve::Tanh, 1.0),
        UnaryFunction::Sqrt => (Curve::Sqrt, 1.0),
        UnaryFunction::Neg => (Curve::Line { offset: 0.0, bounds: [0, 255] }, -1.0),
        UnaryFunction::Abs => (Curve::Leaky(-1.0), 1.0),
        UnaryFunction::LeakyRelu(slope) => (Curve::Leaky(slope), 1.0),
        UnaryFunction::Square => (Curve::Square, 1.0),
        UnaryFunction::HardSwish => (Curve::HardSwish, 1.0),
        _ => return None,
    };
    Some(Scaled { curve, gain })
}

pub fn unary(b: &mut Builder, &Unary { input, function }: &Unary) -> Lowered {
    let stored = function.table(&b.operand(input).ty.element, &b.operand(b.result()).ty.element);
    let codes = unsigned(b, input, &stored);
    let Some(table) = with_codings(b, input, codes) else { return gather(b, input, codes) };
    if let UnaryFunction::Clamp(activation) = function {
        let shape = b.offer_any_shape(input);
        let x = b.quantized_as(input, shape)?;
        return define(b, x, activation, Accuracy::ROUNDING);
    }
    // Of the offers, only those remain that are as accurate as the gather.
    let curves = own_curve(function).map_or_else(|| fitted(b, &table), |own| vec![own]);
    let curves = Vec::from_iter(curves.into_iter().filter(|curve| curve.is_feasible(b, &table)));
    match b.offer("curve", [None].into_iter().chain(curves.into_iter().map(Some))) {
        Some(curve) => follow(b, input, &table, curve),
        None => gather(b, input, codes),
    }
}

/// It stands for several operations, each of which could be a step off, so a curve may be two.
pub fn lookup(b: &mut Builder, Lookup { input, table: stored }: &Lookup) -> Lowered {
    let (input, codes) = (*input, unsigned(b, *input, stored));
    let Some(table) = with_codings(b, input, codes) else { return gather(b, input, codes) };
    let mut curves = fitted(b, &table);
    curves.retain(|curve| curve.is_feasible(b, &table));
    if curves.is_empty() {
        return gather(b, input, codes);
    }
    let curve = b.offer("curve", curves);
    follow(b, input, &table, curve)
}

fn fitted(b: &Builder, table: &Table) -> Vec<Scaled> {
    let codings = [table.input, table.output]
        .map(|coding| [coding.step.to_bits() as usize, coding.zero.into()]);
    let parameters = [codings.as_flattened(), &table.codes.map(usize::from)].concat();
    b.once("curves", &parameters, || fitting::curves(table))
}

/// A table of stored bytes, as one of the DSP's codes.
fn unsigned(b: &Builder, input: OperandId, stored: &[u8; 256]) -> [u8; 256] {
    let [from, to] = [input, b.result()]
        .map(|id| if b.operand(id).ty.data_type() == DataType::I8 { 0x80 } else { 0 });
    std::array::from_fn(|code| stored[code ^ usize::from(from)] ^ to)
}

/// `None` unless nodes take both scales.
fn with_codings(b: &Builder, input: OperandId, codes: [u8; 256]) -> Option<Table> {
    Some(Table { input: b.coding(input).ok()?, output: b.result_coding().ok()?, codes })
}

fn follow(b: &mut Builder, input: OperandId, table: &Table, curve: Scaled) -> Lowered {
    let shape = b.offer_any_shape(input);
    let x = b.quantized_as(input, shape)?;
    let y = curve.apply(b, x, table)?;
    b.define(b.result(), y.codes, y.accuracy())
}

/// It needs no ranges, and so takes any scales.
fn gather(b: &mut Builder, input: OperandId, codes: [u8; 256]) -> Lowered {
    let shape = b.offer_any_shape(input);
    let x = b.plain_as(input, shape)?;
    let y = map_codes(b, x, codes.to_vec(), Coding { step: 1.0, zero: 0 });
    b.define_plain(b.result(), y.plain(), Accuracy::ROUNDING)
}
