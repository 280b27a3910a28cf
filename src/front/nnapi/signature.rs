//! The counts, types and ranks that an operation takes, checked when it is added, as on Android.

use std::ops::RangeInclusive;

use super::draft::Operand;
use super::operand::{OperandCode, OperandType};
use super::{BadData, require};
use crate::model::DataType;

/// One place, or several, in a list of inputs or outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Slot {
    /// A tensor of the operation's data type.
    Data,
    /// A tensor of one of these types.
    Tensor(&'static [OperandCode]),
    /// As `Data`; or, with quantized data, weights with scales along this axis.
    Filter(usize),
    /// As `Data` with float data; else a tensor of one of these types.
    FloatsOr(&'static [OperandCode]),
    /// An int32 tensor of parameters, such as sizes or axes.
    List,
    Int,
    Flag,
    /// A float16 scalar with float16 data, else a float32 one.
    Float,
    /// As `Float` with float data; else an int32 scalar, such as a code.
    Fill,
    /// As `Fill`, but no parameter: a run may give it.
    Scalar,
    /// A referenced model.
    Model,
    Any,
    Times(usize, &'static Slot),
    /// At least one: as many as the other slots leave.
    Several(&'static Slot),
    Either(&'static [Slot], &'static [Slot]),
    /// The list may end here.
    Optional,
}

impl Slot {
    /// Whether decoding needs the operand's value, and not only its shape.
    fn is_parameter(self) -> bool {
        match self {
            Self::List | Self::Int | Self::Flag | Self::Float | Self::Fill => true,
            Self::Data | Self::Tensor(_) | Self::Filter(_) | Self::FloatsOr(_) => false,
            Self::Scalar | Self::Model | Self::Any => false,
            Self::Times(..) | Self::Several(_) | Self::Either(..) | Self::Optional => false,
        }
    }

    fn accepted(self, data: OperandCode) -> Vec<OperandCode> {
        let is_float = data.data_type().is_float();
        match self {
            Self::Tensor(codes) => codes.to_vec(),
            Self::Filter(_) if !is_float => vec![data, OperandCode::Quant8PerChannel],
            Self::FloatsOr(codes) if !is_float => codes.to_vec(),
            Self::Data | Self::Filter(_) | Self::FloatsOr(_) => vec![data],
            Self::List => vec![OperandCode::TensorInt32],
            Self::Int => vec![OperandCode::Int32],
            Self::Flag => vec![OperandCode::Bool],
            Self::Fill | Self::Scalar if !is_float => vec![OperandCode::Int32],
            Self::Float | Self::Fill | Self::Scalar if data.data_type() == DataType::F16 => {
                vec![OperandCode::Float16]
            }
            Self::Float | Self::Fill | Self::Scalar => vec![OperandCode::Float32],
            Self::Model => vec![OperandCode::Model],
            Self::Any => OperandCode::WITH_OEM.to_vec(),
            // `forms` has replaced these by single slots.
            Self::Times(..) | Self::Several(_) | Self::Either(..) | Self::Optional => Vec::new(),
        }
    }
}

/// A further rule about an operation's inputs and outputs, whose counts and types are right.
pub(super) type Rule = fn(&[&Operand], &[&Operand]) -> Result<(), BadData>;

pub(super) struct Signature {
    /// The data types that the operation takes.
    pub data: &'static [OperandCode],
    /// The ranks of the inputs that are `Data`.
    pub ranks: RangeInclusive<usize>,
    pub inputs: &'static [Slot],
    pub outputs: &'static [Slot],
    pub rule: Rule,
}

impl Signature {
    /// Says of each input whether it is a parameter. There must be an output.
    pub fn check(&self, inputs: &[&Operand], outputs: &[&Operand]) -> Result<Vec<bool>, BadData> {
        let data = self.data_type(inputs, outputs)?;
        let slots = find_form("input", self.inputs, inputs, data)?;
        find_form("output", self.outputs, outputs, data)?;
        for (index, (slot, Operand { ty, .. })) in slots.iter().zip(inputs).enumerate() {
            if *slot == Slot::Data {
                check_rank(index, ty, self.ranks.clone())?;
            }
            if let (Slot::Filter(expected), Some((axis, _))) = (slot, &ty.channels) {
                require!(
                    axis == expected,
                    "input {index} has scales along axis {axis}; expected axis {expected}"
                );
            }
        }
        (self.rule)(inputs, outputs)?;
        Ok(slots.into_iter().map(Slot::is_parameter).collect())
    }

    /// That of the first input that is `Data` or, if none is, of the first output.
    fn data_type(&self, inputs: &[&Operand], outputs: &[&Operand]) -> Result<OperandCode, BadData> {
        let shortest = &forms(self.inputs, 0)[0];
        let (place, operand) = match shortest.iter().position(|&slot| slot == Slot::Data) {
            Some(index) => (format!("input {index}"), inputs.get(index)),
            None => ("output 0".to_owned(), outputs.first()),
        };
        let code = operand.ok_or_else(|| BadData(format!("it has no {place}")))?.ty.code();
        check_code(&format!("the data, {place},"), code, self.data)?;
        Ok(code)
    }
}

/// An input whose rank is still unknown passes.
pub(super) fn check_rank(
    index: usize,
    input: &OperandType,
    ranks: RangeInclusive<usize>,
) -> Result<(), BadData> {
    let (rank, (least, most)) = (input.dimensions().len(), ranks.into_inner());
    let expected = if least == most { least.to_string() } else { format!("{least} to {most}") };
    require!(
        rank == 0 || (least..=most).contains(&rank),
        "input {index} has rank {rank}; expected {expected}"
    );
    Ok(())
}

fn check_code(place: &str, code: OperandCode, accepted: &[OperandCode]) -> Result<(), BadData> {
    require!(accepted.contains(&code), "{place} is {code}; expected {}", alternatives(accepted));
    Ok(())
}

fn alternatives(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
}

/// The slot of each operand, in the form of `pattern` that they fit.
fn find_form(
    side: &str,
    pattern: &[Slot],
    operands: &[&Operand],
    data: OperandCode,
) -> Result<Vec<Slot>, BadData> {
    let (count, forms) = (operands.len(), forms(pattern, operands.len()));
    let mut mismatch = None;
    for form in forms.iter().filter(|form| form.len() == count) {
        let mut places = form.iter().zip(operands).enumerate();
        match places.try_for_each(|(index, (slot, operand))| {
            check_code(&format!("{side} {index}"), operand.ty.code(), &slot.accepted(data))
        }) {
            Ok(()) => return Ok(form.clone()),
            Err(error) => mismatch = Some(error),
        }
    }
    let mut counts: Vec<_> = forms.iter().map(Vec::len).collect();
    counts.sort_unstable();
    counts.dedup();
    let wrong_count = format!("it has {count} {side}s; expected {}", alternatives(&counts));
    Err(mismatch.unwrap_or(BadData(wrong_count)))
}

/// Every list of single slots that `pattern` stands for. `Several` tries to make one of `count`.
fn forms(pattern: &[Slot], count: usize) -> Vec<Vec<Slot>> {
    let (mut ended, mut open) = (Vec::new(), vec![Vec::new()]);
    for &slot in pattern {
        let endings = match slot {
            Slot::Optional => {
                ended.extend_from_slice(&open);
                continue;
            }
            Slot::Times(times, &slot) => vec![vec![slot; times]],
            Slot::Several(&slot) => {
                vec![vec![slot; count.saturating_sub(pattern.len() - 1).max(1)]]
            }
            Slot::Either(first, second) => [forms(first, 0), forms(second, 0)].concat(),
            Slot::Data
            | Slot::Tensor(_)
            | Slot::Filter(_)
            | Slot::FloatsOr(_)
            | Slot::List
            | Slot::Int
            | Slot::Flag
            | Slot::Float
            | Slot::Fill
            | Slot::Scalar
            | Slot::Model
            | Slot::Any => vec![vec![slot]],
        };
        let extended = |form: &Vec<Slot>| {
            endings.iter().map(|ending| [&form[..], ending].concat()).collect::<Vec<_>>()
        };
        open = open.iter().flat_map(extended).collect();
    }
    [ended, open].concat()
}
