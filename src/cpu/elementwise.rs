//! Operations on each element by itself.

use hexbridge_kernels::Isa;
use hexbridge_kernels::real::{
    self, Broadcast, FloatFunction, Format, Integers, Side, Source, Target,
};

use super::format::{clamped, format, integers};
use super::{Prepared, Site, kernel, typed};
use crate::model::operation::{Binary, Convert, Unary};
use crate::model::{BinaryFunction, Encoding, OperandId, UnaryFunction};

pub(super) fn unary(site: &Site, &Unary { input, function }: &Unary) -> Prepared {
    let engine = site.engine.clone();
    if let Some(ty) = integers(site.output) {
        return integer_unary(ty, input, function);
    }
    if site.output.element.is_quant8() {
        let table = function.table(&site.ty(input).element, &site.output.element);
        return kernel(0, move |inputs, output, _| {
            engine.look_up(&table, inputs.bytes(input), output);
        });
    }
    let function = float_function(engine.isa, function);
    kernel(0, move |inputs, output, _| engine.unary(&function, inputs.get(input), typed(output)))
}

pub(super) fn float_function(isa: Isa, function: UnaryFunction) -> FloatFunction {
    match vectorized(function) {
        Some(function) => Box::new(move |x, y| function.apply(isa, x, y)),
        None => Box::new(move |x, y| map(x, y, |x| function.evaluate(x.into()) as f32)),
    }
}

/// The faster form of a function on floats, for those that have one.
fn vectorized(function: UnaryFunction) -> Option<real::Unary> {
    Some(match function {
        UnaryFunction::Abs => real::Unary::Abs,
        UnaryFunction::Clamp(activation) => {
            let (low, high) = activation.bounds();
            real::Unary::Clamp(low, high)
        }
        UnaryFunction::Elu(factor) => real::Unary::Elu(factor),
        UnaryFunction::Exp => real::Unary::Exp,
        UnaryFunction::HardSwish => real::Unary::HardSwish,
        UnaryFunction::LeakyRelu(slope) => real::Unary::LeakyRelu(slope),
        UnaryFunction::Logistic => real::Unary::Logistic,
        UnaryFunction::Rsqrt => real::Unary::Rsqrt,
        UnaryFunction::Sqrt => real::Unary::Sqrt,
        UnaryFunction::Square => real::Unary::Square,
        UnaryFunction::Tanh => real::Unary::Tanh,
        _ => return None,
    })
}

fn integer_unary(ty: Integers, input: OperandId, function: UnaryFunction) -> Prepared {
    let apply = move |x: i64| match function {
        UnaryFunction::Abs => x.wrapping_abs(),
        UnaryFunction::Neg => x.wrapping_neg(),
        // Only the square is left.
        _ => x.wrapping_mul(x),
    };
    kernel(0, move |inputs, output, _| match ty {
        Integers::I32 => map(inputs.get(input), typed(output), |x: i32| apply(x.into()) as i32),
        Integers::I64 => map(inputs.get(input), typed(output), apply),
    })
}

pub(super) fn map<A: Copy, B>(source: &[A], target: &mut [B], convert: impl Fn(A) -> B) {
    target.iter_mut().zip(source).for_each(|(new, &old)| *new = convert(old));
}

pub(super) fn binary(site: &Site, op: &Binary) -> Prepared {
    let function = match op.function {
        BinaryFunction::Add => real::Binary::Add,
        BinaryFunction::Div => real::Binary::Div,
        BinaryFunction::FloorDiv => real::Binary::FloorDiv,
        BinaryFunction::Maximum => real::Binary::Maximum,
        BinaryFunction::Minimum => real::Binary::Minimum,
        BinaryFunction::Mul => real::Binary::Mul,
        BinaryFunction::Prelu => real::Binary::Prelu,
        BinaryFunction::SquaredDifference => real::Binary::SquaredDifference,
        BinaryFunction::Sub => real::Binary::Sub,
    };
    let sides = [op.a, op.b].map(|id| {
        (id, format(site.ty(id)), Broadcast::new(site.ty(id).shape(), site.output.shape()))
    });
    let (engine, to) = (site.engine.clone(), clamped(site.output, op.activation));
    if let Some(ty) = integers(site.output) {
        return kernel(0, move |inputs, output, _| {
            let sides = sides.each_ref().map(|(id, _, broadcast)| (inputs.bytes(*id), broadcast));
            ty.binary(function, sides, to.clamp.map(|bound| bound as i64), output);
        });
    }
    kernel(0, move |inputs, output, _| {
        let sides = (sides.each_ref())
            .map(|(id, from, broadcast)| Side(Source(inputs.bytes(*id), *from), broadcast));
        engine.binary(function, sides, Target(output, to));
    })
}

pub(super) fn convert(site: &Site, &Convert { input }: &Convert) -> Prepared {
    let (engine, from, to) = (site.engine.clone(), format(site.ty(input)), format(site.output));
    let Encoding::PerChannel { axis, scales } = site.ty(input).element.encoding.clone() else {
        return kernel(0, move |inputs, output, _| {
            engine.convert(Source(inputs.bytes(input), from), Target(output, to));
        });
    };
    let shape = site.output.shape();
    let mut channels = vec![1; shape.len()];
    channels[axis] = shape[axis];
    let [dense, by_channel] = [shape, &channels].map(|own| Broadcast::new(own, shape));
    kernel(0, move |inputs, output, _| {
        let steps = Side(Source(inputs.bytes(input), from), &dense);
        let scales = Side(Source(bytemuck::cast_slice(&scales), Format::FLOAT), &by_channel);
        engine.binary(real::Binary::Mul, [steps, scales], Target(output, to));
    })
}
