//! Changes of how values, or stored numbers, are kept.

use std::ops::RangeInclusive;

use hexbridge_graph::{Op, Output, Padding, Range, Shape, elements};

use super::Coding;
use super::rescale::times;
use crate::lower::builder::four_axes;
use crate::lower::{Accuracy, Builder, Lowered, Plain, Quantized, decline, integer, logic};
use crate::model::operation::{Cast, CastRule, Convert};
use crate::model::{DataType, OperandId};

pub fn dequantize(b: &mut Builder, x: Quantized) -> Plain {
    b.node32(Op::Dequantize, Padding::Na, &x.triple(), x.shape)
}

pub fn quantize(b: &mut Builder, x: Plain, coding: Coding) -> Quantized {
    // The node is wrong for values far outside its range.
    let range = coding.range();
    let clamped = b.map(Op::Clamp_f, x, &[range.min, range.max]);
    let [low, high] = b.range(range);
    b.node8(Op::Quantize, Padding::Na, &[clamped.data, low, high], x.shape, coding)
}

/// Codes as int32.
pub(super) fn indices(b: &mut Builder, codes: Plain) -> Plain {
    if !b.has(Op::CastUInt8ToInt32) {
        let row = less_zero(b, codes, whole_numbers(DataType::U8));
        return b.reshape_plain(row, codes.shape, 4);
    }
    b.node32(Op::CastUInt8ToInt32, Padding::Na, &[codes.data], codes.shape)
}

/// Codes less their zero code, as one row of int32: a sum of one term takes that off.
fn less_zero(b: &mut Builder, codes: Plain, coding: Coding) -> Plain {
    let x = b.reshape_plain(codes, [1, 1, 1, elements(codes.shape)], 1);
    let x = b.with_coding(x, coding);
    let inputs = [x.data, x.min, x.max, b.sizes(&[2])];
    let [data, ..] =
        b.self_ranged(Op::QuantizedSum_8to32, Padding::Na, &inputs, Output::new(x.shape, 4));
    Plain { data, shape: x.shape }
}

/// For each code of `x`, that entry of `table`.
pub fn map_codes(b: &mut Builder, x: Plain, table: Vec<u8>, coding: Coding) -> Quantized {
    let table = b.constant8([1, 1, 1, 256], table, coding);
    let inputs = [indices(b, x).data, table.data, table.min, table.max];
    b.node8(Op::Gather_8, Padding::Na, &inputs, x.shape, coding)
}

pub fn convert(b: &mut Builder, &Convert { input }: &Convert) -> Lowered {
    let shape = four_axes(b.operand(input).shape());
    let result = match [input, b.result()].map(|id| b.operand(id).ty.data_type() == DataType::F32) {
        [true, true] => return b.alias(input),
        [false, false] if b.operand(input).ty.data_type() == DataType::I32 => {
            requantize_words(b, input, shape)?.plain()
        }
        [false, false] if b.coding(input)? == b.result_coding()? => return b.alias(input),
        [false, false] => {
            let shape = b.offer_any_shape(input);
            let (x, coding) = (b.quantized_as(input, shape)?, b.result_coding()?);
            times(b, x, 1.0, coding).plain()
        }
        [true, false] => {
            let (x, (coding, factor)) = (b.plain_as(input, shape)?, factored(b, b.result())?);
            let x = factor.map_or(x, |factor| b.map(Op::Mul_f, x, &[factor.recip()]));
            quantize(b, x, coding).plain()
        }
        [false, true] => {
            let (codes, (coding, factor)) = (b.plain_as(input, shape)?, factored(b, input)?);
            let codes = b.with_coding(codes, coding);
            let x = dequantize(b, codes);
            factor.map_or(x, |factor| b.map(Op::Mul_f, x, &[factor]))
        }
    };
    b.define_plain(b.result(), result, Accuracy::ROUNDING)
}

/// The ratios of the input's step to the output's for which `Requantize_32to8` is within a step.
const WORD_GAINS: RangeInclusive<f32> = 1e-7..=2.0;

fn requantize_words(b: &mut Builder, input: OperandId, shape: Shape) -> Lowered<Quantized> {
    let (ty, coding) = (&b.operand(input).ty, b.result_coding()?);
    let gain = ty.channel_scale(0) / coding.step;
    if ty.quantization().is_none_or(|own| own.zero_point != 0) || !WORD_GAINS.contains(&gain) {
        decline!(
            Scales,
            "the DSP takes int32 codes with zero point 0 and a scale of {:e} to {} times the output's",
            WORD_GAINS.start(),
            WORD_GAINS.end()
        );
    }
    let words = b.plain_as(input, shape)?;
    let [min, max] = b.range(Range::from_step_i32(ty.channel_scale(0)));
    Ok(b.narrow([words.data, min, max], shape, coding))
}

/// An operand's coding. If the nodes do not take its step, that is 1 and comes as a factor for floats.
fn factored(b: &Builder, id: OperandId) -> Lowered<(Coding, Option<f32>)> {
    let (ty, own) = (&b.operand(id).ty, Coding::of(&b.operand(id).ty));
    match b.coding(id) {
        Err(_) if ty.element.is_quant8() && own.step.is_normal() => {
            Ok((Coding { step: 1.0, ..own }, Some(own.step)))
        }
        coding => Ok((coding?, None)),
    }
}

/// A step for requantizing stored numbers. No operand has it, so prepare cannot mistake the range
/// for a neighbour's and drop a node.
const UNUSED_STEP: f32 = 1.0 / (1 << 21) as f32;

/// How the codes of an 8-bit type stand for its stored numbers.
fn whole_numbers(data_type: DataType) -> Coding {
    Coding { step: 1.0, zero: if data_type == DataType::I8 { 128 } else { 0 } }
}

/// From int32 to the nearest number of an 8-bit type.
fn saturate(b: &mut Builder, x: Plain, to: DataType) -> Plain {
    let [min, max] = b.range(Range::from_step_i32(UNUSED_STEP));
    b.narrow([x.data, min, max], x.shape, whole_numbers(to).scaled(UNUSED_STEP)).plain()
}

pub fn cast(b: &mut Builder, &Cast { input, rule }: &Cast) -> Lowered {
    use DataType::{Bool, F32, I8, I32, I64, U8};
    let [from, to] = [input, b.result()].map(|id| b.operand(id).ty.data_type());
    if from == to || matches!((from, to), (I32, I64) | (Bool, U8)) {
        return b.alias(input);
    }
    let x = b.plain_as(input, four_axes(b.operand(input).shape()))?;
    let result = match (from, to) {
        (U8 | I8, Bool) => logic::test_codes(b, x, |code| code != whole_numbers(from).zero),
        (U8 | Bool, I32 | I64) => indices(b, x),
        (I8, I32 | I64) => less_zero(b, x, whole_numbers(from)),
        (U8 | I8 | Bool, F32) => {
            let x = b.with_coding(x, whole_numbers(from));
            dequantize(b, x)
        }
        (U8 | I8, U8 | I8) if rule == CastRule::Wrapping => {
            // The stored bits stay, so the DSP's codes move by half of their range.
            let codes = (0..=u8::MAX).map(|code| code ^ 0x80).collect();
            map_codes(b, x, codes, whole_numbers(to)).plain()
        }
        (I32, U8 | I8) if rule == CastRule::Wrapping => {
            integer::weigh_scalar_code(b, x.shape);
            let codes = integer::with_number(b, Op::Add_int32, x, whole_numbers(to).zero.into());
            let low_bytes = integer::with_number(b, Op::BitwiseAnd_int32, codes, 0xff);
            saturate(b, low_bytes, U8)
        }
        (U8 | I8 | Bool, U8 | I8) => {
            let x = b.with_coding(x, whole_numbers(from).scaled(UNUSED_STEP));
            b.requantize(x, whole_numbers(to).scaled(UNUSED_STEP)).plain()
        }
        (I32, U8 | I8) => saturate(b, x, to),
        (I32, F32) => b.map(Op::CastInt32ToFloat32, x, &[]),
        (F32, I32 | U8) => {
            decline!(NoNode, "the runtime's cast to {to} turns NaN into other numbers")
        }
        _ => decline!(NoNode, "the runtime has no exact cast from {from} to {to}"),
    };
    b.define_plain(b.result(), result, Accuracy::EXACT)
}
