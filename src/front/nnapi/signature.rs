//! The counts, types and ranks that an operation takes, checked when it is added, as on Android.

use std::ops::RangeInclusive;

use super::operand::{OperandCode, OperandType};
use super::{BadData, require};
use crate::model::DataType;

/// One place, or several, in a list of inputs or outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Slot {
    /// A tensor of the first input's type.
    Data,
    /// A tensor of one of these types.
    Tensor(&'static [OperandCode]),
    /// As `Data`; or, with quantized data, weights with scales along this axis.
    Filter(usize),
    /// As `Data`; int32 with quantized data.
    Bias,
    /// An int32 tensor of parameters, such as sizes or axes.
    List,
    Int,
    Flag,
    /// A float16 scalar with float16 data, else a float32 one.
    Float,
    /// As `Float`; an int32 code with quantized data.
    Fill,
    Times(usize, &'static Slot),
    /// At least one `Data`: as many as the slots after it leave.
    Several,
    Either(&'static [Slot], &'static [Slot]),
    /// The list may end here.
    Optional,
}

impl Slot {
    /// Whether decoding needs the operand's value, and not only its shape.
    fn is_parameter(self) -> bool {
        match self {
            Self::List | Self::Int | Self::Flag | Self::Float | Self::Fill => true,
            Self::Data | Self::Tensor(_) | Self::Filter(_) | Self::Bias => false,
            Self::Times(..) | Self::Several | Self::Either(..) | Self::Optional => false,
        }
    }

    fn accepted(self, data: OperandCode) -> Vec<OperandCode> {
        let quantized = data.data_type().size() == 1;
        match self {
            Self::Tensor(codes) => codes.to_vec(),
            Self::Filter(_) if quantized => vec![data, OperandCode::Quant8PerChannel],
            Self::List => vec![OperandCode::TensorInt32],
            Self::Bias if quantized => vec![OperandCode::TensorInt32],
            Self::Int => vec![OperandCode::Int32],
            Self::Fill if quantized => vec![OperandCode::Int32],
            Self::Flag => vec![OperandCode::Bool],
            Self::Float | Self::Fill if data.data_type() == DataType::F16 => {
                vec![OperandCode::Float16]
            }
            Self::Float | Self::Fill => vec![OperandCode::Float32],
            Self::Data | Self::Filter(_) | Self::Bias => vec![data],
            // `forms` has replaced these by single slots.
            Self::Times(..) | Self::Several | Self::Either(..) | Self::Optional => Vec::new(),
        }
    }
}

/// A further rule about an operation's inputs and outputs, whose counts and types are right.
pub(super) type Rule = fn(&[&OperandType], &[&OperandType]) -> Result<(), BadData>;

pub(super) struct Signature {
    /// The types that the first input may have.
    pub data: &'static [OperandCode],
    /// The ranks of the inputs that are `Data`.
    pub ranks: RangeInclusive<usize>,
    pub inputs: &'static [Slot],
    pub outputs: &'static [Slot],
    pub rule: Rule,
}

impl Signature {
    /// Says of each input whether it is a parameter.
    pub fn check(
        &self,
        inputs: &[&OperandType],
        outputs: &[&OperandType],
    ) -> Result<Vec<bool>, BadData> {
        require!(!inputs.is_empty(), "it has no inputs");
        let data = inputs[0].code();
        check_code("input 0", data, self.data)?;
        let slots = find_form("input", self.inputs, inputs, data)?;
        find_form("output", self.outputs, outputs, data)?;
        for (index, (slot, input)) in slots.iter().zip(inputs).enumerate() {
            if *slot == Slot::Data {
                check_rank(index, input, self.ranks.clone())?;
            }
            if let (Slot::Filter(expected), Some((axis, _))) = (slot, &input.channels) {
                require!(
                    axis == expected,
                    "input {index} has scales along axis {axis}; expected axis {expected}"
                );
            }
        }
        (self.rule)(inputs, outputs)?;
        Ok(slots.into_iter().map(Slot::is_parameter).collect())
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
    operands: &[&OperandType],
    data: OperandCode,
) -> Result<Vec<Slot>, BadData> {
    let (count, forms) = (operands.len(), forms(pattern, operands.len()));
    let mut mismatch = None;
    for form in forms.iter().filter(|form| form.len() == count) {
        let mut places = form.iter().zip(operands).enumerate();
        match places.try_for_each(|(index, (slot, operand))| {
            check_code(&format!("{side} {index}"), operand.code(), &slot.accepted(data))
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
    for (index, &slot) in pattern.iter().enumerate() {
        let endings = match slot {
            Slot::Optional => {
                ended.extend_from_slice(&open);
                continue;
            }
            Slot::Times(times, &slot) => vec![vec![slot; times]],
            Slot::Several => {
                vec![vec![Slot::Data; count.saturating_sub(pattern.len() - index - 1).max(1)]]
            }
            Slot::Either(first, second) => [forms(first, 0), forms(second, 0)].concat(),
            Slot::Data
            | Slot::Tensor(_)
            | Slot::Filter(_)
            | Slot::Bias
            | Slot::List
            | Slot::Int
            | Slot::Flag
            | Slot::Float
            | Slot::Fill => vec![vec![slot]],
        };
        let extended = |form: &Vec<Slot>| {
            endings.iter().map(|ending| [&form[..], ending].concat()).collect::<Vec<_>>()
        };
        open = open.iter().flat_map(extended).collect();
    }
    [ended, open].concat()
}
