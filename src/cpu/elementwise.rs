//! Operations on each element by itself.

use hexbridge_kernels::Isa;
use hexbridge_kernels::cpu_float::{
    self, Broadcast, Destination, FloatFunction, Format, Integers, Side, Source,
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
fn vectorized(function: UnaryFunction) -> Option<cpu_float::Unary> {
    Some(match function {
        UnaryFunction::Abs => cpu_float::Unary::Abs,
        UnaryFunction::Clamp(activation) => {
            let (low, high) = activation.bounds();
            cpu_float::Unary::Clamp(low, high)
        }
        UnaryFunction::Elu(factor) => cpu_float::Unary::Elu(factor),
        UnaryFunction::Exp => cpu_float::Unary::Exp,
        UnaryFunction::HardSwish => cpu_float::Unary::HardSwish,
        UnaryFunction::LeakyRelu(slope) => cpu_float::Unary::LeakyRelu(slope),
        UnaryFunction::Logistic => cpu_float::Unary::Logistic,
        UnaryFunction::Rsqrt => cpu_float::Unary::Rsqrt,
        UnaryFunction::Sqrt => cpu_float::Unary::Sqrt,
        UnaryFunction::Square => cpu_float::Unary::Square,
        UnaryFunction::Tanh => cpu_float::Unary::Tanh,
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
        BinaryFunction::Add => cpu_float::Binary::Add,
        BinaryFunction::Div => cpu_float::Binary::Div,
        BinaryFunction::FloorDiv => cpu_float::Binary::FloorDiv,
        BinaryFunction::Maximum => cpu_float::Binary::Maximum,
        BinaryFunction::Minimum => cpu_float::Binary::Minimum,
        BinaryFunction::Mul => cpu_float::Binary::Mul,
        BinaryFunction::Prelu => cpu_float::Binary::Prelu,
        BinaryFunction::SquaredDifference => cpu_float::Binary::SquaredDifference,
        BinaryFunction::Sub => cpu_float::Binary::Sub,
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
        engine.binary(function, sides, Destination(output, to));
    })
}

pub(super) fn convert(site: &Site, &Convert { input }: &Convert) -> Prepared {
    let (engine, from, to) = (site.engine.clone(), format(site.ty(input)), format(site.output));
    let Encoding::PerChannel { axis, scales } = site.ty(input).element.encoding.clone() else {
        return kernel(0, move |inputs, output, _| {
            engine.convert(Source(inputs.bytes(input), from), Destination(output, to));
        });
    };
    let shape = site.output.shape();
    let mut channels = vec![1; shape.len()];
    channels[axis] = shape[axis];
    let [dense, by_channel] = [shape, &channels].map(|own| Broadcast::new(own, shape));
    kernel(0, move |inputs, output, _| {
        let steps = Side(Source(inputs.bytes(input), from), &dense);
        let scales = Side(Source(bytemuck::cast_slice(&scales), Format::FLOAT), &by_channel);
        engine.binary(cpu_float::Binary::Mul, [steps, scales], Destination(output, to));
    })
}

#[cfg(test)]
mod tests {
    use BinaryFunction::*;
    use fastrand::Rng;

    use super::*;
    use crate::cpu::testing::*;
    use crate::model::{Activation, DataType, Element, Tensor, TensorType};

    #[test]
    fn every_unary_function_agrees_with_its_definition() {
        use UnaryFunction::*;
        let with_parameter = [Clamp(Activation::Relu1), Elu(0.7), LeakyRelu(0.2)];
        let plain = [Abs, Ceil, Cos, Exp, Floor, Gelu, GeluTanh, HardSwish, Log, Logistic, Neg];
        let rest = [Round, Rsqrt, Sin, Sqrt, Square, Tanh];
        for element in REAL_TYPES {
            let input = random(&mut Rng::with_seed(1), &element, &[3, 67], 4.0);
            let x = lookup(&input);
            for function in with_parameter.into_iter().chain(plain).chain(rest) {
                let output = run([&input], |b, [x]| b.unary(function, x, rescaled(&element, 0.7)));
                assert_nearest(&output, |at| function.evaluate(x(at)), &format!("{function:?}"));
            }
        }
    }

    /// Single precision, since that is how float models define these.
    fn definition(function: BinaryFunction, a: f32, b: f32) -> f32 {
        match function {
            Add => a + b,
            Div => a / b,
            FloorDiv => (a / b).floor(),
            Maximum => a.max(b),
            Minimum => a.min(b),
            Mul => a * b,
            Prelu => a.max(0.0) + a.min(0.0) * b,
            SquaredDifference => (a - b).powi(2),
            Sub => a - b,
        }
    }

    fn check_binary(element: &Element, function: BinaryFunction, shapes: [&[usize]; 2]) {
        let mut rng = Rng::with_seed(2);
        let [a, b] = shapes.map(|shape| random(&mut rng, element, shape, 3.0));
        let activation = if function == Sub { Activation::Relu1 } else { Activation::None };
        let output = run([&a, &b], |builder, [a, b]| {
            builder.binary(function, a, b, activation, rescaled(element, 1.3))
        });
        let (a, b, (low, high)) = (lookup(&a), lookup(&b), activation.bounds());
        let expected =
            |at: &[usize]| definition(function, a(at) as f32, b(at) as f32).clamp(low, high).into();
        assert_nearest(&output, expected, &format!("{function:?} of {shapes:?}"));
    }

    #[test]
    fn every_binary_function_agrees_with_its_definition() {
        for element in REAL_TYPES {
            for function in [Add, Div, FloorDiv, Maximum, Minimum, Mul, Prelu, SquaredDifference] {
                check_binary(&element, function, [&[5, 31], &[5, 31]]);
            }
        }
    }

    #[test]
    fn either_side_broadcasts_across_blocks_and_threads() {
        let cases: [[&[usize]; 2]; 8] = [
            [&[], &[]],
            [&[], &[2500]],
            [&[40, 37, 23], &[23]],
            [&[3, 1100], &[1100]],
            [&[2, 30, 30, 3], &[2, 1, 1, 3]],
            [&[300, 7], &[300, 1]],
            [&[50, 1, 3], &[1, 20, 1]],
            [&[2, 1, 2, 1, 2, 1, 2, 1], &[3, 1, 3, 1, 3, 1, 3]],
        ];
        for shapes in cases {
            check_binary(&F32, Sub, shapes);
            check_binary(&I8, Sub, shapes);
        }
    }

    #[test]
    fn integers_wrap_and_a_division_by_zero_gives_zero() {
        let (min, max) = (f64::from(i32::MIN), f64::from(i32::MAX));
        let a = tensor(&I32, &[2, 3], &[7.0, -7.0, 5.0, min, max, -6.0]);
        let b = tensor(&I32, &[3], &[-1.0, 2.0, 0.0]);
        let cases = [
            (Add, [6.0, -5.0, 5.0, max, min + 1.0, -6.0]),
            (Div, [-7.0, -3.0, 0.0, min, 1073741823.0, 0.0]),
            (FloorDiv, [-7.0, -4.0, 0.0, min, 1073741823.0, 0.0]),
            (Maximum, [7.0, 2.0, 5.0, -1.0, max, 0.0]),
            (Minimum, [-1.0, -7.0, 0.0, min, 2.0, -6.0]),
            (Mul, [-7.0, -14.0, 0.0, min, -2.0, 0.0]),
            (Prelu, [7.0, -14.0, 5.0, min, max, 0.0]),
            (SquaredDifference, [64.0, 81.0, 25.0, 1.0, 9.0, 36.0]),
            (Sub, [8.0, -9.0, 5.0, min + 1.0, max - 2.0, -6.0]),
        ];
        for (function, expected) in cases {
            let output =
                run([&a, &b], |m, [a, b]| m.binary(function, a, b, Activation::None, None));
            assert_eq!(output.values(), expected, "{function:?}");
        }
        let (a, b) = (tensor(&I64, &[2], &[i64::MIN as f64, -9.0]), tensor(&I64, &[], &[-1.0]));
        let output = run([&a, &b], |m, [a, b]| m.binary(FloorDiv, a, b, Activation::Relu6, None));
        assert_eq!(output.values(), [0.0, 6.0]);
        let output = run([&a], |m, [a]| m.unary(UnaryFunction::Abs, a, None));
        assert_eq!(output.as_slice::<i64>().unwrap(), [i64::MIN, 9]);
    }

    #[test]
    fn quantizing_rounds_ties_away_saturates_and_takes_nan_as_zero() {
        let values = [0.25, -0.25, 0.74, 1e9, f64::NEG_INFINITY, f64::NAN];
        let cases = [
            (DataType::U8, [11.0, 9.0, 11.0, 255.0, 0.0, 10.0]),
            (DataType::I8, [11.0, 9.0, 11.0, 127.0, -128.0, 10.0]),
            (DataType::U16, [11.0, 9.0, 11.0, 65535.0, 0.0, 10.0]),
            (DataType::I16, [11.0, 9.0, 11.0, 32767.0, -32768.0, 10.0]),
            (DataType::I32, [11.0, 9.0, 11.0, 2_000_000_010.0, -2147483638.0, 10.0]),
        ];
        for (data_type, codes) in cases {
            let quantization = crate::model::Quantization::new(0.5, 10);
            let input = tensor(&F32, &[6], &values);
            let output = run([&input], |b, [x]| b.quantize(x, data_type, quantization));
            assert_eq!(output.values(), codes.map(|code| (code - 10.0) / 2.0), "{data_type}");
            let back = run([&output], |b, [x]| b.dequantize(x));
            assert_nearest(&back, lookup(&output), "dequantized");
        }
    }

    #[test]
    fn weights_with_a_scale_per_channel_dequantize_along_any_axis() {
        for (axis, expected) in [(0, [0.5, -1.0, 6.0, -8.0]), (1, [0.5, -4.0, 1.5, -8.0])] {
            let ty = TensorType::new(DataType::I8, [2, 2]).per_channel(axis, &[0.5, 2.0]);
            let input = Tensor::new(ty, &[1_i8, -2, 3, -4]).unwrap();
            assert_eq!(run([&input], |b, [x]| b.dequantize(x)).values(), expected);
        }
    }
}
