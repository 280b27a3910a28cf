//! Functions of one or two floats.

use std::f32::consts::FRAC_2_PI;

use hexbridge_graph::Op;

use super::divide::divide;
use super::{activate, define};
use crate::lower::broadcast::views;
use crate::lower::{Accuracy, Builder, Lowered, Plain, decline};
use crate::model::operation::{Binary, Unary};
use crate::model::{Activation, BinaryFunction, UnaryFunction};

pub fn unary(b: &mut Builder, op: &Unary) -> Lowered {
    let shape = b.offer_any_shape(op.input);
    let x = b.float(op.input, shape)?;
    let result = apply(b, op.function, x)?;
    define(b, result, Activation::None, Accuracy::ROUNDING)
}

pub fn apply(b: &mut Builder, function: UnaryFunction, x: Plain) -> Lowered<Plain> {
    let mut chain = |nodes: &[(Op, &[f32])]| {
        nodes.iter().fold(x, |x, &(op, parameters)| b.map(op, x, parameters))
    };
    Ok(match function {
        UnaryFunction::Abs => chain(&[(Op::Abs_f, &[])]),
        UnaryFunction::Neg => chain(&[(Op::Neg_f, &[])]),
        UnaryFunction::Floor => floor(b, x),
        UnaryFunction::Ceil => {
            let negated = chain(&[(Op::Neg_f, &[])]);
            let floored = floor(b, negated);
            b.map(Op::Neg_f, floored, &[])
        }
        UnaryFunction::FakeQuant { min, max, step } => {
            // With a whole half, the float just below it would be rounded up too.
            let raised = chain(&[
                (Op::Clamp_f, &[min, max]),
                (Op::Add_f, &[-min]),
                (Op::Mul_f, &[step.recip()]),
                (Op::Add_f, &[0.5_f32.next_down()]),
            ]);
            let steps = floor(b, raised);
            let above_min = b.map(Op::Mul_f, steps, &[step]);
            b.map(Op::Add_f, above_min, &[min])
        }
        UnaryFunction::Round => chain(&[(Op::Round_f, &[])]),
        UnaryFunction::Tanh => chain(&[(Op::Tanh_f, &[])]),
        UnaryFunction::Logistic => chain(&[(Op::Sigmoid_f, &[])]),
        UnaryFunction::LeakyRelu(slope) => chain(&[(Op::PRelu_f, &[slope])]),
        UnaryFunction::Clamp(activation) => activate(b, x, activation),
        UnaryFunction::Square => b.combine(Op::Mul_f, x, x),
        UnaryFunction::HardSwish => {
            let gate =
                chain(&[(Op::Add_f, &[3.0]), (Op::ReluX_f, &[6.0]), (Op::Mul_f, &[1.0 / 6.0])]);
            b.combine(Op::Mul_f, x, gate)
        }
        UnaryFunction::GeluTanh => {
            let (linear, square) = (2.0 * FRAC_2_PI.sqrt(), b.combine(Op::Mul_f, x, x));
            let factor = b.map(Op::Mul_f, square, &[0.044715 * linear]);
            let factor = b.map(Op::Add_f, factor, &[linear]);
            let argument = b.combine(Op::Mul_f, x, factor);
            let gate = b.map(Op::Sigmoid_f, argument, &[]);
            b.combine(Op::Mul_f, x, gate)
        }
        UnaryFunction::Cos
        | UnaryFunction::Elu(_)
        | UnaryFunction::Exp
        | UnaryFunction::Gelu
        | UnaryFunction::Log
        | UnaryFunction::Rsqrt
        | UnaryFunction::Sign
        | UnaryFunction::Sin
        | UnaryFunction::Sqrt => decline!(
            NoNode,
            "the runtime has no float node for this function; on 8-bit data it runs as a table"
        ),
    })
}

fn floor(b: &mut Builder, x: Plain) -> Plain {
    /// From here on every float is whole, so adding this rounds a smaller one.
    const WHOLE: f32 = (1 << 23) as f32;
    if b.has(Op::Floor_f) {
        return b.map(Op::Floor_f, x, &[]);
    }
    let small = b.map(Op::Clamp_f, x, &[-WHOLE, WHOLE]);
    let [above, below] = [WHOLE, -WHOLE].map(|bound| {
        let part = b.map(Op::Clamp_f, x, &[bound.min(0.0), bound.max(0.0)]);
        [bound, -bound].into_iter().fold(part, |x, term| b.map(Op::Add_f, x, &[term]))
    });
    let nearest = b.combine(Op::Add_f, above, below);
    // 1 where that is above `x`. The smallest float needs two factors to reach 1.
    let excess = b.combine(Op::Sub_f, nearest, small);
    let magnified =
        [1e30, 1e30].into_iter().fold(excess, |x, factor| b.map(Op::Mul_f, x, &[factor]));
    let rounded_up = b.map(Op::Clamp_f, magnified, &[0.0, 1.0]);
    let floored = b.combine(Op::Sub_f, nearest, rounded_up);
    let beyond = b.combine(Op::Sub_f, x, small);
    b.combine(Op::Add_f, floored, beyond)
}

pub fn binary(b: &mut Builder, op: &Binary) -> Lowered {
    let [first, second] = views([op.a, op.b].map(|id| b.operand(id).shape()))?;
    let x = b.float(op.a, first)?;
    if op.function == BinaryFunction::Div {
        let Some(divisors) = b.operand(op.b).constant() else {
            decline!(NotConstant, "the divisor is computed, and the runtime cannot divide floats")
        };
        let result = divide(b, x, divisors, second)?;
        return define(b, result, op.activation, Accuracy::ROUNDING);
    }
    let y = b.float(op.b, second)?;
    let result = match op.function {
        BinaryFunction::Add => b.combine(Op::Add_f, x, y),
        BinaryFunction::Sub => b.combine(Op::Sub_f, x, y),
        BinaryFunction::Mul => b.combine(Op::Mul_f, x, y),
        BinaryFunction::Minimum => b.combine(Op::Minimum_f, x, y),
        BinaryFunction::Maximum => b.combine(Op::Maximum_f, x, y),
        BinaryFunction::SquaredDifference => {
            let difference = b.combine(Op::Sub_f, x, y);
            b.combine(Op::Mul_f, difference, difference)
        }
        BinaryFunction::Prelu if second == [1; 4] || second == [1, 1, 1, first[3]] => {
            b.combine(Op::PRelu_f, x, y)
        }
        BinaryFunction::Prelu => {
            let (positive, negative) =
                (activate(b, x, Activation::Relu), b.map(Op::Minimum_f, x, &[0.0]));
            let scaled = b.combine(Op::Mul_f, negative, y);
            b.combine(Op::Add_f, positive, scaled)
        }
        BinaryFunction::BitwiseXor | BinaryFunction::Pow | BinaryFunction::RightShift => {
            decline!(NoNode, "the runtime has no node for this function")
        }
        BinaryFunction::Atan2 => decline!(NoNode, "the runtime has no arctangent"),
        BinaryFunction::Div | BinaryFunction::FloorDiv | BinaryFunction::FloorMod => {
            decline!(NoNode, "the runtime cannot divide floats exactly enough to round the result")
        }
    };
    define(b, result, op.activation, Accuracy::ROUNDING)
}
