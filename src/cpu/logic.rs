//! Operations that give truth values, or choose by them.

use bytemuck::Pod;
use hexbridge_kernels::cpu_float::{Broadcast, Stretched};

use super::format::no_kernel;
use super::{Context, Prepare, Prepared, kernel};
use crate::memory::Reader;
use crate::model::operation::{Compare, Select};
use crate::model::{DataType, OperandId};

/// Operands that are broadcast to the output's shape.
pub(super) struct Sides<const N: usize>([(OperandId, Broadcast); N]);

impl<const N: usize> Sides<N> {
    pub fn new(context: &Context, ids: [OperandId; N]) -> Self {
        Self(ids.map(|id| (id, Broadcast::new(context.ty(id).shape(), context.output.shape()))))
    }

    pub fn read<'a>(&'a self, inputs: Reader<'a>) -> [Stretched<'a>; N] {
        self.0.each_ref().map(|(id, broadcast)| Stretched(inputs.bytes(*id), broadcast))
    }
}

impl Prepare for Compare {
    fn prepare(&self, context: &Context) -> Prepared {
        let quantizations = [self.a, self.b].map(|id| context.ty(id).quantization());
        let resolution = self.resolution;
        let key = move |side: usize, code: i32| resolution.key(quantizations[side], code);
        let by_table = |code_of: fn(u8) -> i32| {
            let tables: [[f64; 256]; 2] =
                [0, 1].map(|side| std::array::from_fn(|byte| key(side, code_of(byte as u8))));
            compare(context, self, move |side, byte: u8| tables[side][usize::from(byte)])
        };
        match context.ty(self.a).data_type() {
            DataType::F32 => compare(context, self, |_, value: f32| value),
            DataType::I64 => compare(context, self, |_, number: i64| number),
            DataType::I32 => compare(context, self, key),
            DataType::I16 => compare(context, self, move |side, code: i16| key(side, code.into())),
            DataType::U16 => compare(context, self, move |side, code: u16| key(side, code.into())),
            DataType::I8 => by_table(|byte| byte.cast_signed().into()),
            DataType::U8 => by_table(i32::from),
            DataType::Bool => compare(context, self, |_, byte: u8| byte != 0),
            DataType::F16 | DataType::Complex64 => Err(no_kernel(context.ty(self.a))),
        }
    }
}

/// Compares what `key` makes of the elements of side 0 and side 1.
fn compare<T: Pod, Key: PartialOrd>(
    context: &Context,
    &Compare { a, b, relation, .. }: &Compare,
    key: impl Fn(usize, T) -> Key + Send + Sync + 'static,
) -> Prepared {
    let (engine, sides) = (context.engine.clone(), Sides::new(context, [a, b]));
    // A relation is what it gives for each order, so the loop need not branch on it.
    let [if_less, if_equal, if_greater, if_unordered] =
        [-1.0, 0.0, 1.0, f32::NAN].map(|a| relation.holds(a, 0.0));
    kernel(0, move |inputs, output, _| {
        let key = &key;
        engine.pairs(sides.read(inputs), output, move |a, b| {
            let (a, b) = (key(0, a), key(1, b));
            let is_unordered = a.partial_cmp(&b).is_none();
            u8::from(
                ((a < b) & if_less)
                    | ((a == b) & if_equal)
                    | ((a > b) & if_greater)
                    | (is_unordered & if_unordered),
            )
        });
    })
}

impl Prepare for Select {
    fn prepare(&self, context: &Context) -> Prepared {
        let sides = Sides::new(context, [self.condition, self.if_true, self.if_false]);
        let (engine, size) = (context.engine.clone(), context.output.data_type().size());
        kernel(0, move |inputs, output, _| engine.select(sides.read(inputs), output, size))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::cpu::testing::*;
    use crate::model::operation::Relation::*;
    use crate::model::{Element, Tensor, TensorType};

    fn flags(shape: &[usize], values: &[bool]) -> Tensor {
        Tensor::new(TensorType::new(DataType::Bool, shape), values).unwrap()
    }

    #[test]
    fn every_relation_compares_values_of_every_type() {
        let cases = [
            (Equal, [false, true, false]),
            (Greater, [false, false, true]),
            (GreaterEqual, [false, true, true]),
            (Less, [true, false, false]),
            (LessEqual, [true, true, false]),
            (NotEqual, [true, false, true]),
        ];
        let codes = [DataType::U8, DataType::I8, DataType::I16, DataType::U16]
            .map(|data_type| [quantized(data_type, 0.5, 100), quantized(data_type, 0.25, 3)]);
        let plain = [F32, I32, I64, Element::plain(DataType::F16)].map(|own| [own.clone(), own]);
        for [left, right] in codes.into_iter().chain(plain) {
            let (a, b) = (tensor(&left, &[3], &[-4.0, 2.0, 3.0]), tensor(&right, &[], &[2.0]));
            for (relation, expected) in cases {
                let output = run([&a, &b], |m, [a, b]| m.compare(relation, a, b));
                assert_eq!(output.as_slice::<bool>().unwrap(), expected, "{relation:?} of {left}");
            }
        }
        let nan = tensor(&F32, &[], &[f64::NAN]);
        for (relation, _) in cases {
            let output = run([&nan], |m, [x]| m.compare(relation, x, x));
            assert_eq!(output, flags(&[], &[relation == NotEqual]));
        }
        let [a, b] = [i64::MAX - 1, i64::MAX].map(|n| Tensor::new(I64.shaped([]), &[n]).unwrap());
        assert_eq!(run([&a, &b], |m, [a, b]| m.compare(Less, a, b)), flags(&[], &[true]));
    }

    #[test]
    fn all_sides_broadcast_across_blocks_and_threads() {
        let mut rng = Rng::with_seed(6);
        for element in [U8, quantized(DataType::I16, 0.01, 0), F32, I64] {
            let [a, b, c] = [&[40, 37, 23][..], &[37, 1], &[40, 1, 23]]
                .map(|shape| random(&mut rng, &element, shape, 3.0));
            let output = run([&a, &b, &c], |m, [a, b, c]| {
                let less = m.compare(Less, b, c)?;
                m.select(less, a, b)
            });
            let (a, b, c) = (lookup(&a), lookup(&b), lookup(&c));
            assert_nearest(&output, |at| if b(at) < c(at) { a(at) } else { b(at) }, "select");
        }
    }

    #[test]
    fn logic_takes_any_byte_but_zero_as_true() {
        let (mut a, b) = (flags(&[2, 1], &[false, true]), flags(&[2], &[false, true]));
        a.as_mut()[1] = 0x80;
        assert_eq!(a.as_slice::<bool>(), None);
        let outputs = try_run([&a, &b], |m, [a, b]| {
            let (and, or) = (m.logical_and(a, b)?, m.logical_or(a, b)?);
            let (any, all) = (m.reduce_any(and, &[1], false)?, m.reduce_all(or, &[0], true)?);
            Ok(vec![and, or, m.logical_not(a)?, m.compare(Equal, a, b)?, any, all])
        });
        let expected = [
            flags(&[2, 2], &[false, false, false, true]),
            flags(&[2, 2], &[false, true, true, true]),
            flags(&[2, 1], &[true, false]),
            flags(&[2, 2], &[true, false, false, true]),
            flags(&[2], &[false, true]),
            flags(&[1, 2], &[false, true]),
        ];
        for (found, expected) in outputs.unwrap().iter().zip(expected) {
            assert_eq!((found.ty(), found.values()), (expected.ty(), expected.values()));
        }
        let none = flags(&[0], &[]);
        assert_eq!(run([&none], |m, [x]| m.reduce_any(x, &[0], false)), flags(&[], &[false]));
        assert_eq!(run([&none], |m, [x]| m.reduce_all(x, &[0], false)), flags(&[], &[true]));
    }
}
