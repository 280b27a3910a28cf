//! Arithmetic on plain int32, which is mostly that on indexes. The DSP runs it as scalar code.

use hexbridge_graph::{Op, Padding, Shape, elements};

use super::broadcast::views;
use super::builder::{CHEAP_WORK, four_axes};
use super::movement::around;
use super::{Accuracy, Builder, Lowered, Plain, decline};
use crate::model::operation::{Binary, Bitcast, Reduce, Reduction, Unary};
use crate::model::{Activation, BinaryFunction, DataType, Element, OperandId, UnaryFunction};

pub fn is_int32(b: &Builder, id: OperandId) -> bool {
    b.operand(id).ty.element == Element::plain(DataType::I32)
}

/// A node on `x` and one number.
pub fn with_number(b: &mut Builder, op: Op, x: Plain, number: i32) -> Plain {
    let number = Plain { data: b.list(&[number]), shape: [1; 4] };
    b.combine(op, x, number)
}

/// Says that scalar code on a tensor of `shape` is slower than a visit to the CPU, if it is.
pub fn weigh_scalar_code(b: &mut Builder, shape: Shape) {
    if elements(shape) as u64 > CHEAP_WORK {
        b.mark_slow("the DSP computes this one element at a time");
    }
}

pub fn define(b: &mut Builder, result: Plain) -> Lowered {
    weigh_scalar_code(b, result.shape);
    b.define_plain(b.result(), result, Accuracy::EXACT)
}

/// `Sub_int32` prints a line for each row along which `x` is broadcast.
fn subtract(b: &mut Builder, x: Plain, y: Plain) -> Plain {
    let negated = with_number(b, Op::Mul_int32, y, -1);
    b.combine(Op::Add_int32, x, negated)
}

pub fn binary(b: &mut Builder, op: &Binary) -> Lowered {
    if op.activation != Activation::None {
        decline!(NoNode, "the runtime has no node that clamps int32");
    }
    let [first, second] = views([op.a, op.b].map(|id| b.operand(id).shape()))?;
    let (x, y) = (b.plain_as(op.a, first)?, b.plain_as(op.b, second)?);
    #[expect(clippy::wildcard_enum_match_arm, reason = "the CPU computes the rest")]
    let result = match op.function {
        BinaryFunction::Add => b.combine(Op::Add_int32, x, y),
        BinaryFunction::BitwiseXor => b.combine(Op::BitwiseXor_int32, x, y),
        BinaryFunction::Mul => b.combine(Op::Mul_int32, x, y),
        BinaryFunction::Sub => subtract(b, x, y),
        BinaryFunction::SquaredDifference => {
            let difference = subtract(b, x, y);
            b.combine(Op::Mul_int32, difference, difference)
        }
        _ => decline!(NoNode, "the runtime has no int32 node for this function"),
    };
    define(b, result)
}

pub fn unary(b: &mut Builder, op: &Unary) -> Lowered {
    let x = b.plain_as(op.input, four_axes(b.operand(op.input).shape()))?;
    #[expect(clippy::wildcard_enum_match_arm, reason = "the CPU computes the rest")]
    let result = match op.function {
        UnaryFunction::Abs => b.map(Op::Abs_int32, x, &[]),
        UnaryFunction::Neg => with_number(b, Op::Mul_int32, x, -1),
        UnaryFunction::Square => b.combine(Op::Mul_int32, x, x),
        _ => decline!(NoNode, "the runtime has no int32 node for this function"),
    };
    define(b, result)
}

pub fn reduce(b: &mut Builder, op: &Reduce) -> Lowered {
    if op.reduction != Reduction::Product {
        decline!(NoNode, "the runtime reduces int32 only by multiplying");
    }
    let mut shape = b.operand(op.input).shape().to_vec();
    let mut x = b.plain_as(op.input, four_axes(&shape))?;
    weigh_scalar_code(b, x.shape);
    for &axis in &op.axes {
        let [batch, height, width, depth] = around(&shape, axis..axis + 1);
        let factors = b.reshape_plain(x, [batch, height, width, depth], 4);
        let inputs = [factors.data, b.sizes(&[2])];
        x = b.node32(Op::Prod_int32, Padding::Na, &inputs, [batch, height, 1, depth]);
        shape[axis] = 1;
    }
    define(b, x)
}

pub fn bitcast(b: &mut Builder, &Bitcast { input }: &Bitcast) -> Lowered {
    let [from, to] = [input, b.result()].map(|id| b.operand(id).ty.data_type());
    if [from, to].map(DataType::size) != [4, 4] {
        decline!(
            DataType,
            "the DSP reads only int32 and float32 as each other, not {from} as {to}"
        );
    }
    b.alias(input)
}
