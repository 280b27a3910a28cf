//! Changes of the data type that keep the stored numbers, or the bytes.

use bytemuck::{Pod, cast_slice};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::elementwise::map;
use super::{Context, Prepare, Prepared, kernel, typed};
use crate::model::DataType;
use crate::model::operation::{Bitcast, Cast, CastRule};

/// The numbers that are converted at a time.
const BLOCK: usize = 64;

impl Prepare for Cast {
    fn prepare(&self, context: &Context) -> Prepared {
        let &Cast { input, rule } = self;
        let (from, to) = (context.ty(input).data_type(), context.output.data_type());
        kernel(0, move |inputs, output, _| match (from, to) {
            _ if from == to => output.copy_from_slice(inputs.bytes(input)),
            (DataType::F16, DataType::F32) => {
                inputs.get::<f16>(input).convert_to_f32_slice(typed(output));
            }
            (DataType::F32, DataType::F16) => {
                typed::<f16>(output).convert_from_f32_slice(inputs.get(input));
            }
            (DataType::I8, DataType::I32) => map(inputs.get::<i8>(input), typed(output), i32::from),
            (DataType::I16, DataType::I32) => {
                map(inputs.get::<i16>(input), typed(output), i32::from)
            }
            (DataType::U8, DataType::F32) => map(inputs.bytes(input), typed(output), f32::from),
            _ => {
                let sources = inputs.bytes(input).chunks(BLOCK * from.size());
                for (source, target) in sources.zip(output.chunks_mut(BLOCK * to.size())) {
                    match widen(from, source) {
                        Block::Floats(numbers) => narrow_floats(to, rule, &numbers, target),
                        Block::Integers(numbers) => narrow_integers(to, rule, numbers, target),
                    }
                }
            }
        })
    }
}

impl Prepare for Bitcast {
    fn prepare(&self, _: &Context) -> Prepared {
        let &Bitcast { input } = self;
        kernel(0, move |inputs, output, _| output.copy_from_slice(inputs.bytes(input)))
    }
}

/// Numbers in a type that holds each of them exactly.
#[expect(clippy::large_enum_variant, reason = "a run allocates nothing")]
enum Block {
    Floats([f32; BLOCK]),
    Integers([i64; BLOCK]),
}

fn widen(from: DataType, source: &[u8]) -> Block {
    fn read<T: Pod, Wide: Pod>(source: &[u8], widen: impl Fn(T) -> Wide) -> [Wide; BLOCK] {
        let mut numbers = [Wide::zeroed(); BLOCK];
        map(cast_slice(source), &mut numbers, widen);
        numbers
    }
    match from {
        DataType::F32 => Block::Floats(read::<f32, _>(source, f32::from)),
        DataType::F16 => Block::Floats(read::<f16, _>(source, f32::from)),
        DataType::Complex64 => Block::Floats(read(source, |[real, _]: [f32; 2]| real)),
        DataType::I64 => Block::Integers(read::<i64, _>(source, i64::from)),
        DataType::I32 => Block::Integers(read::<i32, _>(source, i64::from)),
        DataType::I16 => Block::Integers(read::<i16, _>(source, i64::from)),
        DataType::U16 => Block::Integers(read::<u16, _>(source, i64::from)),
        DataType::I8 => Block::Integers(read::<i8, _>(source, i64::from)),
        DataType::U8 => Block::Integers(read::<u8, _>(source, i64::from)),
        DataType::Bool => Block::Integers(read(source, |byte: u8| i64::from(byte != 0))),
    }
}

fn narrow_floats(to: DataType, rule: CastRule, numbers: &[f32], target: &mut [u8]) {
    let nan = match rule {
        CastRule::Saturating => 0.0,
        CastRule::Wrapping => f32::INFINITY,
    };
    let real = |number: f32| if number.is_nan() { nan } else { number };
    match to {
        DataType::F32 => map(numbers, typed(target), f32::from),
        DataType::F16 => map(numbers, typed(target), f16::from_f32),
        DataType::Complex64 => map(numbers, typed(target), |number| [number, 0.0]),
        DataType::I64 => map(numbers, typed(target), |number| real(number) as i64),
        DataType::I32 => map(numbers, typed(target), |number| real(number) as i32),
        DataType::I16 => map(numbers, typed(target), |number| real(number) as i16),
        DataType::U16 => map(numbers, typed(target), |number| real(number) as u16),
        DataType::I8 => map(numbers, typed(target), |number| real(number) as i8),
        DataType::U8 => map(numbers, target, |number| real(number) as u8),
        DataType::Bool => map(numbers, target, |number| u8::from(number != 0.0)),
    }
}

fn narrow_integers(to: DataType, rule: CastRule, mut numbers: [i64; BLOCK], target: &mut [u8]) {
    if let (CastRule::Saturating, Some(codes)) = (rule, to.codes()) {
        numbers = numbers.map(|n| n.clamp((*codes.start()).into(), (*codes.end()).into()));
    }
    match to {
        DataType::F32 => map(&numbers, typed(target), |number| number as f32),
        DataType::F16 => map(&numbers, typed(target), |number| f16::from_f32(number as f32)),
        DataType::Complex64 => map(&numbers, typed(target), |number| [number as f32, 0.0]),
        DataType::I64 => map(&numbers, typed(target), i64::from),
        DataType::I32 => map(&numbers, typed(target), |number| number as i32),
        DataType::I16 | DataType::U16 => map(&numbers, typed(target), |number| number as u16),
        DataType::I8 | DataType::U8 => map(&numbers, target, |number| number as u8),
        DataType::Bool => map(&numbers, target, |number| u8::from(number != 0)),
    }
}

#[cfg(test)]
mod tests {
    use crate::cpu::testing::{self, run, tensor};
    use crate::model::DataType::{Bool, Complex64, F16, F32, I8, I16, I32, I64, U8, U16};
    use crate::model::Element;

    #[test]
    fn a_cast_rounds_towards_zero_and_saturates() {
        let cases = [
            (F32, [-1.9, 2.9, 1e20, f64::NAN], I32, [-1.0, 2.0, 2147483647.0, 0.0]),
            (F32, [-1.0, 0.5, 255.9, 300.0], U8, [0.0, 0.0, 255.0, 255.0]),
            (F32, [0.0, -0.25, 1.0, 0.0], Bool, [0.0, 1.0, 1.0, 0.0]),
            (F32, [2049.0, 0.5, 1e6, -3.0], F16, [2048.0, 0.5, f64::INFINITY, -3.0]),
            (F16, [2048.0, 0.5, 65504.0, -3.0], F32, [2048.0, 0.5, 65504.0, -3.0]),
            (F16, [2048.0, 0.5, 65504.0, -3.0], I16, [2048.0, 0.0, 32767.0, -3.0]),
            (I64, [1e12, -1e12, 7.0, -7.0], I8, [127.0, -128.0, 7.0, -7.0]),
            (I64, [1e12, -1e12, 7.0, -7.0], I32, [2147483647.0, -2147483648.0, 7.0, -7.0]),
            (I32, [70000.0, -1.0, 256.0, 0.0], Bool, [1.0, 1.0, 1.0, 0.0]),
            (I32, [70000.0, -1.0, 7.0, 0.0], U16, [65535.0, 0.0, 7.0, 0.0]),
            (I8, [-128.0, 127.0, 0.0, 1.0], I64, [-128.0, 127.0, 0.0, 1.0]),
            (Bool, [1.0, 0.0, 1.0, 1.0], F32, [1.0, 0.0, 1.0, 1.0]),
        ];
        for (from, values, to, expected) in cases {
            // Long enough for several blocks.
            let input = tensor(&Element::plain(from), &[600], &values.repeat(150));
            let output = run([&input], |b, [x]| b.cast(x, to));
            assert_eq!(output.values(), expected.repeat(150), "{from} to {to}");
        }
    }

    #[test]
    fn a_cast_takes_and_gives_the_real_part_of_a_complex_number() {
        let input = tensor(&testing::I32, &[2], &[3.0, -4.0]);
        let complex = run([&input], |b, [x]| b.cast(x, Complex64));
        assert_eq!(complex.values(), [3.0, 0.0, -4.0, 0.0]);
        assert_eq!(run([&complex], |b, [x]| b.cast(x, F32)).values(), [3.0, -4.0]);
    }

    #[test]
    fn a_cast_keeps_codes_and_not_their_values() {
        let input = tensor(&testing::U8, &[2], &[0.0, 1.0]);
        assert_eq!(run([&input], |b, [x]| b.cast(x, F32)).values(), [120.0, 152.0]);
    }
}
