//! Operations that look along an axis.

use bytemuck::Pod;
use hexbridge_kernels::cpu_float::{
    self, Destination, Fold, Integers, Normalization, Ordered, Rows, Search, Source,
};
use hexbridge_kernels::movement;

use super::format::{Arithmetic, arithmetic, codes, format, integers};
use super::{Context, Prepare, Prepared, kernel, typed};
use crate::memory::ALIGNMENT;
use crate::model::operation::{
    Arg, CumSum, Extreme, L2Normalize, LogSoftmax, Lrn, Reduce, Reduction, Softmax,
};
use crate::model::{OperandId, element_count};

impl Prepare for Reduce {
    fn prepare(&self, context: &Context) -> Prepared {
        let fold = match self.reduction {
            Reduction::Max => Fold::Max,
            Reduction::Mean => Fold::Mean,
            Reduction::Min => Fold::Min,
            Reduction::Product => Fold::Product,
            Reduction::Sum => Fold::Sum,
        };
        let (input, engine) = (self.input, context.engine.clone());
        let reduce =
            cpu_float::Reduce::new(fold, context.ty(input).shape(), context.output.shape());
        match arithmetic(context.output)? {
            Arithmetic::Integer(ty) => {
                kernel(reduce.scratch_len(), move |inputs, output, scratch| {
                    reduce.run_integers(engine.isa, (inputs.bytes(input), ty), output, scratch);
                })
            }
            Arithmetic::Float | Arithmetic::Quantized8 | Arithmetic::Quantized16 => {
                let (from, to) = (format(context.ty(input))?, format(context.output)?);
                kernel(reduce.scratch_len(), move |inputs, output, scratch| {
                    reduce.run(
                        &engine,
                        Source(inputs.bytes(input), from),
                        Destination(output, to),
                        scratch,
                    );
                })
            }
        }
    }
}

impl Prepare for CumSum {
    fn prepare(&self, context: &Context) -> Prepared {
        if context.output.data_type().is_float() {
            return running_sum(context, self, |a: f32, b| a + b);
        }
        match integers(context.output)? {
            Integers::I32 => running_sum(context, self, i32::wrapping_add),
            Integers::I64 => running_sum(context, self, i64::wrapping_add),
        }
    }
}

fn running_sum<T: Pod>(
    context: &Context,
    &CumSum { input, axis, exclusive, reverse }: &CumSum,
    add: impl Fn(T, T) -> T + Send + Sync + 'static,
) -> Prepared {
    let [_, len, inner] = around(context.output.shape(), axis);
    kernel(inner * size_of::<T>(), move |inputs, output, scratch| {
        let (blocks, totals) = (inputs.get::<T>(input).chunks(len * inner), typed::<T>(scratch));
        for (terms, sums) in blocks.zip(typed::<T>(output).chunks_mut(len * inner)) {
            totals.fill(T::zeroed());
            for step in 0..len {
                let start = inner * if reverse { len - 1 - step } else { step };
                let row = terms[start..].iter().zip(&mut sums[start..]);
                for (total, (&term, sum)) in totals.iter_mut().zip(row) {
                    let before = std::mem::replace(total, add(*total, term));
                    *sum = if exclusive { before } else { *total };
                }
            }
        }
    })
}

impl Prepare for Arg {
    fn prepare(&self, context: &Context) -> Prepared {
        let &Arg { input, extreme, axis } = self;
        let ty = context.ty(input);
        let ordered = match arithmetic(ty)? {
            Arithmetic::Float => Ordered::F32,
            Arithmetic::Quantized8 if codes(ty)?.signed => Ordered::I8,
            Arithmetic::Quantized8 => Ordered::U8,
            Arithmetic::Quantized16 => Ordered::I16,
            Arithmetic::Integer(integers) => Ordered::Integers(integers),
        };
        let largest = match extreme {
            Extreme::Max => true,
            Extreme::Min => false,
        };
        let [_, len, inner] = around(ty.shape(), axis);
        let search = Search { largest, len, inner, indexes: integers(context.output)? };
        let engine = context.engine.clone();
        kernel(0, move |inputs, output, _| {
            search.run(&engine, ordered, inputs.bytes(input), output)
        })
    }
}

impl Prepare for Softmax {
    fn prepare(&self, context: &Context) -> Prepared {
        normalize(context, self.input, self.axis, Normalization::Softmax(self.beta))
    }
}

impl Prepare for LogSoftmax {
    fn prepare(&self, context: &Context) -> Prepared {
        normalize(context, self.input, self.axis, Normalization::LogSoftmax)
    }
}

impl Prepare for L2Normalize {
    fn prepare(&self, context: &Context) -> Prepared {
        normalize(context, self.input, self.axis, Normalization::L2)
    }
}

impl Prepare for Lrn {
    fn prepare(&self, context: &Context) -> Prepared {
        let &Lrn { input, axis, radius, bias, alpha, beta } = self;
        normalize(context, input, axis, Normalization::LocalResponse { radius, bias, alpha, beta })
    }
}

/// The number of elements before `axis`, along it and after it.
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [element_count(&shape[..axis]), shape[axis], element_count(&shape[axis + 1..])]
}

fn normalize(
    context: &Context,
    input: OperandId,
    axis: usize,
    normalization: Normalization,
) -> Prepared {
    let [outer, len, inner] = around(context.output.shape(), axis);
    let (engine, from, to) =
        (context.engine.clone(), format(context.ty(input))?, format(context.output)?);
    let rows = Rows { normalization, count: outer * inner, len };
    if inner == 1 {
        return kernel(rows.scratch_len(&engine), move |inputs, output, scratch| {
            rows.run(&engine, Source(inputs.bytes(input), from), Destination(output, to), scratch);
        });
    }
    // The axis is moved to the end and back. The output holds the moved input meanwhile.
    let moved_len = context.output.byte_len().next_multiple_of(ALIGNMENT);
    let scratch_len = rows.scratch_len(&engine).saturating_add(moved_len);
    kernel(scratch_len, move |inputs, output, scratch| {
        let (moved, scratch) = scratch.split_at_mut(moved_len);
        let moved = &mut moved[..output.len()];
        let swap = |source: &[u8], shape: [usize; 3], target: &mut [u8]| {
            movement::transpose(source, &shape, &[0, 2, 1], target, to.size());
        };
        swap(inputs.bytes(input), [outer, len, inner], output);
        rows.run(&engine, Source(output, from), Destination(moved, to), scratch);
        swap(moved, [outer, inner, len], output);
    })
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::cpu::testing::*;
    use crate::front::builder::{LrnOptions, SoftmaxOptions};
    use crate::model::{DataType, Tensor};

    /// Gives the values along `axis` through a position.
    fn lines(tensor: &Tensor, axis: usize) -> impl Fn(&[usize]) -> Vec<f64> {
        let (value, len) = (lookup(tensor), tensor.ty().shape()[axis]);
        move |at| (0..len).map(|i| value(&[&at[..axis], &[i], &at[axis + 1..]].concat())).collect()
    }

    #[test]
    fn every_reduction_works_on_every_set_of_axes() {
        let shape = [3, 19, 21];
        for element in [F32, U8, I8, I16, I32, I64] {
            let input = random(&mut Rng::with_seed(3), &element, &shape, 3.0);
            let all: Vec<_> = positions(&shape).zip(input.values()).collect();
            for axes in [&[0][..], &[1], &[2], &[0, 2], &[1, 2], &[0, 1, 2]] {
                let group = |at: &[usize]| -> Vec<f64> {
                    let same = |own: &[usize]| (0..3).all(|i| axes.contains(&i) || own[i] == at[i]);
                    all.iter().filter(|(own, _)| same(own)).map(|(_, value)| *value).collect()
                };
                let outputs = try_run([&input], |b, [x]| {
                    [Reduction::Max, Reduction::Min, Reduction::Sum, Reduction::Mean]
                        .map(|reduction| {
                            b.reduce(reduction, x, axes, true, rescaled(&element, 2.0))
                        })
                        .into_iter()
                        .collect()
                });
                let outputs = outputs.unwrap();
                let groups: std::collections::HashMap<_, _> =
                    positions(outputs[0].ty().shape()).map(|at| (at.clone(), group(&at))).collect();
                let whole = |x: f64| if [I32, I64].contains(&element) { x.trunc() } else { x };
                type Definition<'a> = &'a dyn Fn(&[f64]) -> f64;
                let folds: [Definition; 4] = [
                    &|group| group.iter().copied().fold(f64::MIN, f64::max),
                    &|group| group.iter().copied().fold(f64::MAX, f64::min),
                    &|group| group.iter().sum(),
                    &|group| whole(group.iter().sum::<f64>() / group.len() as f64),
                ];
                for (output, fold) in outputs.iter().zip(folds) {
                    assert_nearest(output, |at| fold(&groups[at]), &format!("axes {axes:?}"));
                }
            }
        }
    }

    #[test]
    fn a_product_of_many_codes_is_that_of_their_values() {
        let values = [[2.0, 0.5].repeat(150), vec![-3.0]].concat();
        for element in [F32, U8] {
            let input = tensor(&element, &[301], &values);
            let output = run([&input], |b, [x]| b.reduce(Reduction::Product, x, &[0], false, None));
            assert_eq!(output.values(), [-3.0], "{element}");
        }
    }

    #[test]
    fn a_reduction_of_nothing_gives_its_identity() {
        let cases = [
            (F32, Reduction::Sum, 0.0),
            (F32, Reduction::Max, f64::NEG_INFINITY),
            (U8, Reduction::Product, 1.0),
            (U8, Reduction::Mean, 0.0),
            (U8, Reduction::Min, 135.0 / 32.0),
            (I32, Reduction::Max, i32::MIN.into()),
            (I64, Reduction::Mean, 0.0),
        ];
        for (element, reduction, expected) in cases {
            let input = tensor(&element, &[2, 0], &[]);
            let output = run([&input], |b, [x]| b.reduce(reduction, x, &[1], false, None));
            assert_eq!(output.values(), [expected; 2], "{reduction:?} of {element}");
        }
    }

    #[test]
    fn an_arg_finds_the_first_extreme() {
        let shapes: [(&[usize], usize); 6] = [
            (&[70, 21], 1),
            (&[1100, 2], 1),
            (&[3, 700], 1),
            (&[40, 33], 0),
            (&[2, 9, 3], 1),
            (&[1], 0),
        ];
        for element in [F32, U8, I8, I16, I32, I64] {
            for (shape, axis) in shapes {
                let input = random(&mut Rng::with_seed(4), &element, shape, 3.0);
                let line = lines(&input, axis);
                for (extreme, sign, ty) in
                    [(Extreme::Max, -1.0, DataType::I32), (Extreme::Min, 1.0, DataType::I64)]
                {
                    let output = run([&input], |b, [x]| b.arg(extreme, x, axis, ty));
                    let first = |at: &[usize]| {
                        let line = line(&[&at[..axis], &[0], &at[axis..]].concat());
                        let least = line.iter().map(|x| sign * x).fold(f64::MAX, f64::min);
                        line.iter().position(|x| sign * x == least).unwrap() as f64
                    };
                    assert_nearest(&output, first, &format!("{extreme:?} of {element} {shape:?}"));
                }
            }
        }
    }

    #[test]
    fn normalizations_work_along_any_axis() {
        let shapes: [(&[usize], usize); 4] =
            [(&[3000, 3], 1), (&[1, 130], 1), (&[2, 9, 5], 1), (&[11, 4], 0)];
        let squares = |line: &[f64]| line.iter().map(|x| x * x).sum::<f64>();
        for element in REAL_TYPES {
            for (shape, axis) in shapes {
                let input = random(&mut Rng::with_seed(5), &element, shape, 3.0);
                let (x, line, fine) =
                    (lookup(&input), lines(&input, axis), rescaled(&element, 0.3));
                let options = SoftmaxOptions::default().axis(axis).beta(0.5);
                let output = run([&input], |b, [x]| b.softmax(x, options, fine));
                let power = |x: f64| (0.5 * x).exp();
                let softmax =
                    |at: &[usize]| power(x(at)) / line(at).into_iter().map(power).sum::<f64>();
                assert_nearest(&output, softmax, "softmax");
                let output =
                    run([&input], |b, [x]| b.log_softmax(x, axis, rescaled(&element, 3.0)));
                let total = |at: &[usize]| line(at).into_iter().map(f64::exp).sum::<f64>();
                assert_nearest(&output, |at| x(at) - total(at).ln(), "log-softmax");
                let output = run([&input], |b, [x]| b.l2_normalize(x, axis, fine));
                assert_nearest(&output, |at| x(at) / squares(&line(at)).sqrt(), "L2");
                let options = LrnOptions::new(2, 1.5, 0.25, 0.75).axis(axis);
                let output = run([&input], |b, [x]| b.lrn(x, options, fine));
                let lrn = |at: &[usize]| {
                    let near = at[axis].saturating_sub(2)..shape[axis].min(at[axis] + 3);
                    x(at) / (1.5 + 0.25 * squares(&line(at)[near])).powf(0.75)
                };
                assert_nearest(&output, lrn, "LRN");
            }
        }
    }

    #[test]
    fn normalizations_take_long_rows_large_values_and_zeros() {
        let long = tensor(&F32, &[2, 2048], &[1e30; 4096]);
        let output = run([&long], |b, [x]| b.softmax(x, SoftmaxOptions::default(), None));
        assert_eq!(output.values(), [1.0 / 2048.0; 4096]);
        let masked = tensor(&F32, &[3], &[f64::NEG_INFINITY, 5.0, -1e30]);
        let output = run([&masked], |b, [x]| b.softmax(x, SoftmaxOptions::default(), None));
        assert_eq!(output.values(), [0.0, 1.0, 0.0]);
        let zeros = tensor(&F32, &[3], &[0.0; 3]);
        assert_eq!(run([&zeros], |b, [x]| b.l2_normalize(x, 0, None)).values(), [0.0; 3]);
    }
}
