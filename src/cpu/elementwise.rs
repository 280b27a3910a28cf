//! Operations on each element by itself.

use hexbridge_kernels::Isa;
use hexbridge_kernels::cpu_float::{
    self, Broadcast, BytePairs, Destination, Engine, FloatFunction, Format, Integers, Purpose,
    Source, Term, Terms,
};

use super::format::{Arithmetic, arithmetic, clamped, format, no_kernel};
use super::formula::FormulaBuilder;
use super::logic::Sides;
use super::{Context, Prepare, Prepared, kernel, typed};
use crate::model::operation::{Binary, Convert, Lookup, Unary};
use crate::model::{BinaryFunction, Encoding, UnaryFunction};

impl Prepare for Unary {
    fn prepare(&self, context: &Context) -> Prepared {
        let (&Unary { input, function }, engine) = (self, context.engine.clone());
        match arithmetic(context.output)? {
            Arithmetic::Quantized8 => {
                let table = function.table(&context.ty(input).element, &context.output.element);
                kernel(0, move |inputs, output, _| {
                    engine.look_up(&table, inputs.bytes(input), output)
                })
            }
            Arithmetic::Float | Arithmetic::Quantized16 => {
                let (mut b, to) = (FormulaBuilder::new(context), format(context.output)?);
                let x = b.input(input, format(context.ty(input))?);
                b.unary(function, Purpose::of(to), x);
                b.finish(to)
            }
            Arithmetic::Integer(ty) => {
                let apply = function.on_integers().ok_or_else(|| no_kernel(context.output))?;
                kernel(0, move |inputs, output, _| match ty {
                    Integers::I32 => {
                        map(inputs.get(input), typed(output), |x: i32| apply(x.into()) as i32)
                    }
                    Integers::I64 => map(inputs.get(input), typed(output), apply),
                })
            }
        }
    }
}

impl Prepare for Lookup {
    fn prepare(&self, context: &Context) -> Prepared {
        let (Lookup { input, table }, engine) = (self.clone(), context.engine.clone());
        kernel(0, move |inputs, output, _| engine.look_up(&table, inputs.bytes(input), output))
    }
}

pub(super) fn float_function(isa: Isa, function: UnaryFunction, purpose: Purpose) -> FloatFunction {
    match vectorized(function, purpose) {
        Some(function) => Box::new(move |x, y| function.apply(isa, purpose, x, y)),
        None => Box::new(move |x, y| map(x, y, |x| function.evaluate(x.into()) as f32)),
    }
}

/// The faster form of a function on floats, for those that have one.
#[expect(clippy::wildcard_enum_match_arm, reason = "the rest are computed by their definition")]
fn vectorized(function: UnaryFunction, purpose: Purpose) -> Option<cpu_float::Unary> {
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
        UnaryFunction::Ceil => cpu_float::Unary::Ceil,
        UnaryFunction::Floor => cpu_float::Unary::Floor,
        UnaryFunction::Neg => cpu_float::Unary::Neg,
        UnaryFunction::Round => cpu_float::Unary::Round,
        // Codes of these are the nearest to the true values.
        UnaryFunction::Gelu if purpose == Purpose::Floats => cpu_float::Unary::Gelu,
        UnaryFunction::GeluTanh if purpose == Purpose::Floats => cpu_float::Unary::GeluTanh,
        UnaryFunction::Log if purpose == Purpose::Floats => cpu_float::Unary::Log,
        _ => return None,
    })
}

pub(super) fn map<A: Copy, B>(source: &[A], target: &mut [B], convert: impl Fn(A) -> B) {
    target.iter_mut().zip(source).for_each(|(new, &old)| *new = convert(old));
}

pub(super) fn binary_function(function: BinaryFunction) -> cpu_float::Binary {
    match function {
        BinaryFunction::Add => cpu_float::Binary::Add,
        BinaryFunction::BitwiseXor => cpu_float::Binary::BitwiseXor,
        BinaryFunction::Atan2 => cpu_float::Binary::Atan2,
        BinaryFunction::Div => cpu_float::Binary::Div,
        BinaryFunction::FloorDiv => cpu_float::Binary::FloorDiv,
        BinaryFunction::FloorMod => cpu_float::Binary::FloorMod,
        BinaryFunction::Maximum => cpu_float::Binary::Maximum,
        BinaryFunction::Minimum => cpu_float::Binary::Minimum,
        BinaryFunction::Mul => cpu_float::Binary::Mul,
        BinaryFunction::Pow => cpu_float::Binary::Pow,
        BinaryFunction::Prelu => cpu_float::Binary::Prelu,
        BinaryFunction::RightShift => cpu_float::Binary::RightShift,
        BinaryFunction::SquaredDifference => cpu_float::Binary::SquaredDifference,
        BinaryFunction::Sub => cpu_float::Binary::Sub,
    }
}

impl Prepare for Binary {
    fn prepare(&self, context: &Context) -> Prepared {
        let (function, ids) = (binary_function(self.function), [self.a, self.b]);
        let engine = context.engine.clone();
        if let Arithmetic::Integer(ty) = arithmetic(context.output)? {
            let clamp = <[f32; 2]>::from(self.activation.bounds()).map(|bound| bound as i64);
            let sides = Sides::new(context, ids);
            return kernel(0, move |inputs, output, _| {
                engine.binary_on_integers((function, ty), sides.read(inputs), clamp, output);
            });
        }
        let mut from = [format(context.ty(self.a))?, format(context.ty(self.b))?];
        if self.function == BinaryFunction::FloorDiv {
            // In the divisor's steps, a whole quotient is not rounded to just below itself.
            let step = from[1].scale;
            from.iter_mut().for_each(|side| side.scale /= step);
        }
        let (to, shape) = (clamped(context.output, self.activation)?, context.output.shape());
        let sides = [0, 1].map(|at| (from[at], Broadcast::new(context.ty(ids[at]).shape(), shape)));
        if let Some(pairs) = BytePairs::new(function, &sides, context.output.element_count(), to) {
            return kernel(pairs.scratch_len(&engine), move |inputs, output, scratch| {
                pairs.run(&engine, ids.map(|id| inputs.bytes(id)), output, scratch);
            });
        }
        let mut b = FormulaBuilder::new(context);
        let sides = [0, 1].map(|at| b.input(ids[at], from[at]));
        b.binary(function, sides);
        b.finish(to)
    }
}

/// Stores the same values in another format.
pub(super) enum Conversion {
    /// From bytes to bytes.
    Table(Box<[u8; 256]>),
    Formats(Format, Format),
}

impl Conversion {
    pub fn new(engine: &Engine, from: Format, to: Format) -> Self {
        if (from.size(), to.size()) != (1, 1) {
            return Self::Formats(from, to);
        }
        let (bytes, mut table) = (Vec::from_iter(0..=u8::MAX), Box::new([0; 256]));
        engine.convert(Source(&bytes, from), Destination(&mut *table, to));
        Self::Table(table)
    }

    pub fn run(&self, engine: &Engine, input: &[u8], output: &mut [u8]) {
        match *self {
            Self::Table(ref table) => engine.look_up(table, input, output),
            Self::Formats(from, to) => engine.convert(Source(input, from), Destination(output, to)),
        }
    }
}

impl Prepare for Convert {
    fn prepare(&self, context: &Context) -> Prepared {
        let &Convert { input } = self;
        let (engine, from, to) =
            (context.engine.clone(), format(context.ty(input))?, format(context.output)?);
        let Encoding::PerChannel { axis, scales, .. } = context.ty(input).element.encoding.clone()
        else {
            let conversion = Conversion::new(&engine, from, to);
            return kernel(0, move |inputs, output, _| {
                conversion.run(&engine, inputs.bytes(input), output)
            });
        };
        let (shape, mut terms) = (context.output.shape(), Terms::default());
        let mut channels = vec![1; shape.len()];
        channels[axis] = shape[axis];
        let sides =
            [(0, from, shape), (1, Format::FLOAT, &channels)].map(|(number, format, own)| {
                terms.push(Term::Input(number, format, Broadcast::new(own, shape)))
            });
        terms.push(Term::Binary(cpu_float::Binary::Mul, sides));
        let formula = terms.finish(context.output.element_count(), to);
        kernel(formula.scratch_len(&engine), move |inputs, output, scratch| {
            let tensors = [inputs.bytes(input), bytemuck::cast_slice(&scales)];
            formula.run(&engine, &|number| tensors[number], output, scratch);
        })
    }
}

#[cfg(test)]
mod tests {
    use BinaryFunction::*;
    use fastrand::Rng;

    use super::*;
    use crate::cpu::testing::*;
    use crate::model::{Activation, DataType, Element, Tensor, TensorType};
    use crate::samples::{BINARY_FUNCTIONS, UNARY_FUNCTIONS};

    #[test]
    fn every_unary_function_agrees_with_its_definition() {
        for element in REAL_TYPES {
            let input = random(&mut Rng::with_seed(1), &element, &[3, 67], 4.0);
            let x = lookup(&input);
            for function in UNARY_FUNCTIONS.iter().copied().chain([UnaryFunction::Elu(0.7)]) {
                let output = run([&input], |b, [x]| b.unary(function, x, rescaled(&element, 0.7)));
                assert_nearest(&output, |at| function.evaluate(x(at)), &format!("{function:?}"));
            }
        }
    }

    /// Single precision, since that is how float models define these.
    fn definition(function: BinaryFunction, a: f32, b: f32) -> f32 {
        match function {
            Add => a + b,
            Atan2 => a.atan2(b),
            Div => a / b,
            FloorDiv => (f64::from(a) / f64::from(b)).floor() as f32,
            FloorMod => {
                let (a, b) = (f64::from(a), f64::from(b));
                (a - (a / b).floor() * b) as f32
            }
            Pow => a.powf(b),
            BitwiseXor | RightShift => unreachable!("it takes only integers"),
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
            for &function in BINARY_FUNCTIONS.iter().filter(|&&own| own != Atan2 || element == F32)
            {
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
            check_binary(&I16, Sub, shapes);
        }
    }

    #[test]
    fn a_floor_division_does_not_round_its_quotient_first() {
        let floor_div = |a: &Tensor, b: &Tensor| {
            let whole = a.ty().quantization().map(|_| crate::model::Quantization::new(1.0, 0));
            run([a, b], |m, [a, b]| m.binary(FloorDiv, a, b, Activation::None, whole)).values()
        };
        let [a, b] =
            [[1.0, 6.0, -1.0, 82.0], [0.1, 0.2, 0.1, 41.0]].map(|x| tensor(&F32, &[4], &x));
        assert_eq!(floor_div(&a, &b), [9.0, 29.0, -10.0, 2.0]);

        let tenths = |codes: &[u8]| {
            let ty = TensorType::u8([codes.len()], crate::model::Quantization::new(0.1, 0));
            Tensor::new(ty, codes).unwrap()
        };
        let codes = Vec::from_iter(0..=u8::MAX);
        for divisor in [1, 3, 7] {
            let expected = Vec::from_iter(codes.iter().map(|code| f64::from(code / divisor)));
            assert_eq!(floor_div(&tenths(&codes), &tenths(&[divisor])), expected);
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
            (FloorMod, [0.0, 1.0, 0.0, 0.0, 1.0, 0.0]),
            (Pow, [0.0, 49.0, 1.0, 0.0, 1.0, 1.0]),
            (BitwiseXor, [-8.0, -5.0, 5.0, max, max - 2.0, -6.0]),
            (RightShift, [7.0, -2.0, 5.0, min, 536870911.0, -6.0]),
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
