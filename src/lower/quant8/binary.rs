//! Functions of two 8-bit tensors.

use hexbridge_graph::{Op, Padding, Shape};

use super::add::{Sign, add, distance, select};
use super::convert::{dequantize, indices, quantize};
use super::multiply::{self, multiply, scale_channels};
use super::rescale::{define_with, times, within};
use super::{Coding, Estimate, RoundingError};
use crate::lower::broadcast::views;
use crate::lower::{Builder, Lowered, Quantized, decline};
use crate::model::operation::{Binary, Extreme};
use crate::model::{BinaryFunction, OperandId};

/// An operand of the primitive.
#[derive(Clone)]
struct Side {
    tensor: Quantized,
    /// Its codes, if it is constant.
    codes: Option<Vec<u8>>,
}

impl Side {
    fn values(&self) -> Option<impl Iterator<Item = f32>> {
        Some(self.codes.as_ref()?.iter().map(|&code| self.tensor.coding.value(code)))
    }

    fn scalar(&self) -> Option<f32> {
        self.values().filter(|_| self.tensor.shape == [1; 4])?.next()
    }
}

/// Offers the operands in their own shapes and, where they are single values, constants for each
/// channel or as large as the result, in those that they may come in.
fn sides(b: &mut Builder, ids: [OperandId; 2]) -> Lowered<[Side; 2]> {
    let own = views(ids.map(|id| b.operand(id).shape()))?;
    let whole: Shape = std::array::from_fn(|axis| own[0][axis].max(own[1][axis]));
    let is_per_channel = [0, 1].map(|side| {
        let is_row = own[side] == [1, 1, 1, whole[3]] && ![whole, [1; 4]].contains(&own[side]);
        is_row && b.operand(ids[side]).data.is_some()
    });
    let is_free = |side: usize| is_per_channel[side] || [whole, [1; 4]].contains(&own[side]);
    let mut shape = whole;
    if is_free(0) && is_free(1) {
        let large = Vec::from_iter((0..2).filter(|&side| own[side] == whole).map(|side| ids[side]));
        shape =
            b.offer_shape(&large, whole, if is_per_channel.contains(&true) { whole[3] } else { 1 });
    }
    let mut side = |index: usize| -> Lowered<Side> {
        let mut tensor =
            b.quantized_as(ids[index], if own[index] == whole { shape } else { own[index] })?;
        let constant = b.get(tensor.data.src_id).and_then(|node| node.as_constant());
        let mut codes = constant.map(|constant| constant.data.to_vec());
        if let Some(codes) =
            codes.as_mut().filter(|_| is_per_channel[index] && shape[3] != whole[3])
        {
            *codes = codes.repeat(shape[3] / whole[3]);
            tensor = b.constant8([1, 1, 1, shape[3]], codes.clone(), tensor.coding);
        }
        Ok(Side { tensor, codes })
    };
    Ok([side(0)?, side(1)?])
}

pub fn binary(b: &mut Builder, op: &Binary) -> Lowered {
    let [first, second] = sides(b, [op.a, op.b])?;
    let (x, y) = (first.tensor, second.tensor);
    define_with(b, op.activation, |b, coding| {
        Ok(match op.function {
            BinaryFunction::Add => add(b, x, Sign::Plus, y, coding),
            BinaryFunction::Sub => add(b, x, Sign::Minus, y, coding),
            BinaryFunction::Minimum => select(b, Extreme::Min, x, y, coding),
            BinaryFunction::Maximum => select(b, Extreme::Max, x, y, coding),
            BinaryFunction::Mul => product(b, [&first, &second], coding),
            BinaryFunction::Div => Estimate::rounded(divide(b, x, &second, coding)),
            BinaryFunction::Prelu => prelu(b, x, &second, coding)?,
            BinaryFunction::SquaredDifference => squared_difference(b, x, y, coding),
            BinaryFunction::Atan2
            | BinaryFunction::BitwiseXor
            | BinaryFunction::Pow
            | BinaryFunction::RightShift => {
                decline!(NoNode, "the runtime has no node for this function")
            }
            BinaryFunction::FloorDiv | BinaryFunction::FloorMod => {
                decline!(NoNode, "the runtime cannot divide exactly enough to round the result")
            }
        })
    })
}

fn product(b: &mut Builder, [first, second]: [&Side; 2], coding: Coding) -> Estimate {
    for (data, factors) in [(first, second), (second, first)] {
        let (x, y) = (data.tensor, factors.tensor);
        if let Some(factor) = factors.scalar() {
            return Estimate::rounded(times(b, x, factor, coding));
        }
        let is_per_channel = factors.codes.is_some() && y.shape == [1, 1, 1, x.shape[3]];
        if is_per_channel && b.offer("factors", [false, true]) {
            return scale_channels(b, x, y, coding);
        }
    }
    Estimate::rounded(multiply(b, first.tensor, second.tensor, coding))
}

/// The divide node fails on a zero, and is slower than floats unless its divisor is one value.
fn divide(b: &mut Builder, x: Quantized, divisor: &Side, coding: Coding) -> Quantized {
    // Division by zero saturates, except that 0 / 0 is 0.
    let reciprocal = |value: f32| value.recip().min(1e20);
    if let Some(value) = divisor.scalar() {
        return times(b, x, reciprocal(value), coding);
    }
    b.mark_scalar("the DSP divides 8-bit data in floating point");
    let shape = divisor.tensor.shape;
    let factors = match divisor.values() {
        Some(values) => b.float_constant(shape, &values.map(reciprocal).collect::<Vec<_>>()),
        None => {
            let table: Vec<_> =
                (0..=255).map(|code| reciprocal(divisor.tensor.coding.value(code))).collect();
            let inputs =
                [indices(b, divisor.tensor.plain()).data, b.floats([1, 1, 1, 256], &table)];
            b.node32(Op::Gather_f, Padding::Na, &inputs, shape)
        }
    };
    let dividends = dequantize(b, x);
    let quotients = b.combine(Op::Mul_f, dividends, factors);
    quantize(b, quotients, coding)
}

fn prelu(b: &mut Builder, x: Quantized, slopes: &Side, coding: Coding) -> Lowered<Estimate> {
    let (y, channels) = (slopes.tensor, [1, 1, 1, x.shape[3]]);
    let node_fits = b.has(Op::QuantizedPRelu_8_V2)
        && x.coding.step / coding.step * y.coding.step.max(1.0) < 1024.0;
    if node_fits && let Some(slope) = slopes.scalar() {
        return Ok(leaky_relu(b, x, slope, coding));
    }
    if node_fits && y.shape == channels {
        let values = slopes.values().map(Vec::from_iter);
        return Ok(multiply::prelu(b, x, y, values.as_deref(), coding));
    }
    // One of the two parts is always zero, so their sum is exact.
    let positive = times(b, x, 1.0, Coding { zero: 0, ..coding });
    let negative = within(b, x.coding, [0, x.coding.zero], |b, coding| {
        Ok(Estimate::rounded(times(b, x, 1.0, coding)))
    })?;
    let scaled = multiply(b, negative.codes, y, coding);
    Ok(Estimate::rounded(add(b, scaled, Sign::Plus, positive, coding).codes))
}

/// `x` above zero, else `slope * x`.
pub(super) fn leaky_relu(b: &mut Builder, x: Quantized, slope: f32, coding: Coding) -> Estimate {
    let (depth, zero) = (x.shape[3], if slope < 0.0 { 255 } else { 0 });
    let slope_coding = Coding { step: slope.abs() / 255.0, zero };
    let slopes = b.constant8([1, 1, 1, depth], vec![255 - zero; depth], slope_coding);
    multiply::prelu(b, x, slopes, Some(&vec![slope; depth]), coding)
}

fn squared_difference(b: &mut Builder, x: Quantized, y: Quantized, coding: Coding) -> Estimate {
    // A distance need go no further than where its square saturates.
    let [first, second] = [x, y].map(|operand| operand.coding.range());
    let furthest = (first.max - second.min).max(second.max - first.min);
    let furthest = furthest.min(coding.range().max.max(coding.step).sqrt());
    let distance = distance(b, x, y, furthest / 255.0);
    let distance_error = (0.5 + distance.error.0) * distance.codes.coding.step;
    Estimate {
        codes: multiply(b, distance.codes, distance.codes, coding),
        error: RoundingError(
            2.0 * furthest * distance_error / coding.step + RoundingError::SMALL.0,
        ),
        because: "the difference is rounded to 8 bits before it is squared",
    }
}
