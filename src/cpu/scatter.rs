//! Operations that write to positions which a tensor gives.

use bytemuck::Pod;
use hexbridge_kernels::cpu_float::Integers;
use hexbridge_kernels::movement::{self, Span, View};

use super::format::integers;
use super::indexes::Indexes;
use super::{Context, Prepare, Prepared, fallible_kernel, kernel, output_array, typed};
use crate::model::element_count;
use crate::model::operation::{Reduction, Scatter, UpdateSlice};

impl Prepare for Scatter {
    fn prepare(&self, context: &Context) -> Prepared {
        if context.output.data_type().is_float() {
            return scatter(context, self, |a: f32, b| a + b, |a, b| a * b);
        }
        match integers(context.output)? {
            Integers::I32 => scatter(context, self, i32::wrapping_add, i32::wrapping_mul),
            Integers::I64 => scatter(context, self, i64::wrapping_add, i64::wrapping_mul),
        }
    }
}

fn scatter<T: Pod + PartialOrd>(
    context: &Context,
    operation: &Scatter,
    add: impl Fn(T, T) -> T + Send + Sync + 'static,
    multiply: impl Fn(T, T) -> T + Send + Sync + 'static,
) -> Prepared {
    let Scatter { initial, indices, updates, shape, merge, drops_negative } = operation.clone();
    let depth = context.ty(indices).shape().last().copied().unwrap_or(1);
    let (indices, run) = (Indexes::new(context, indices)?, element_count(&shape[depth..]));
    let least = if drops_negative { i64::MIN } else { 0 };
    let merged = move |old: T, new: T| match merge {
        Some(Reduction::Sum | Reduction::Mean) => add(old, new),
        Some(Reduction::Product) => multiply(old, new),
        Some(Reduction::Max) if new > old => new,
        Some(Reduction::Min) if new < old => new,
        Some(Reduction::Max | Reduction::Min) => old,
        None => new,
    };
    fallible_kernel(0, move |inputs, outputs, _| {
        let position = indices.positions(inputs, &shape[..depth], least)?;
        let [output] = output_array(outputs).map(typed::<T>);
        output.fill(inputs.get(initial)[0]);
        for (row, update) in inputs.get::<T>(updates).chunks_exact(run).enumerate() {
            let Some(position) = position(row) else { continue };
            let pairs = output[position * run..].iter_mut().zip(update);
            pairs.for_each(|(old, &new)| *old = merged(*old, new));
        }
        Ok(())
    })
}

impl Prepare for UpdateSlice {
    fn prepare(&self, context: &Context) -> Prepared {
        let (&UpdateSlice { input, update, begin }, in_place) = (self, context.in_place);
        let [whole, block] = [input, update].map(|id| View::dense(context.ty(id).shape()));
        let (begin, size) = (Indexes::new(context, begin)?, context.output.data_type().size());
        kernel(0, move |inputs, output, _| {
            let (begin, mut place) = (begin.read(inputs), whole);
            for (axis, (&len, &count)) in whole.shape().iter().zip(block.shape()).enumerate() {
                let start = begin(axis).clamp(0, (len - count) as i64) as usize;
                place = place.select(axis, Span::run(start, count));
            }
            if !in_place {
                output.copy_from_slice(inputs.bytes(input));
            }
            movement::copy(inputs.bytes(update), &block, output, &place, size);
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::cpu::testing::*;
    use crate::model::operation::Reduction;

    #[test]
    fn a_scatter_adds_what_meets_and_names_an_index_that_is_out_of_range() {
        let cases = [
            ([2.0, 0.0, 2.0], Ok(vec![3.0, 4.0, 0.0, 0.0, 6.0, 8.0])),
            ([2.0, 3.0, 0.0], Err("index 3 is out of range for a size of 3".to_owned())),
            ([2.0, -1.0, 0.0], Err("index -1 is out of range for a size of 3".to_owned())),
        ];
        for element in [F32, I32, I64] {
            let updates = tensor(&element, &[3, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
            for (indices, expected) in &cases {
                let outputs = try_run([&tensor(&I32, &[3, 1], indices), &updates], |b, [at, x]| {
                    Ok(vec![b.scatter_nd(at, x, &[3, 2])?])
                });
                let found = outputs.map(|all| all[0].values()).map_err(|fault| fault.to_string());
                assert_eq!(&found, expected);
            }
        }
    }

    #[test]
    fn segments_leave_out_negative_ids() {
        let data = tensor(&I32, &[4], &[2.0, -5.0, 7.0, 3.0]);
        let ids = tensor(&I64, &[4], &[1.0, 1.0, -4.0, 1.0]);
        let cases = [
            (Reduction::Max, [i32::MIN, 3]),
            (Reduction::Min, [i32::MAX, -5]),
            (Reduction::Product, [1, -30]),
            (Reduction::Sum, [0, 0]),
        ];
        for (reduction, expected) in cases {
            let output = run([&data, &ids], |b, [x, ids]| b.reduce_segments(reduction, x, ids, 2));
            assert_eq!(output.as_slice::<i32>().unwrap(), expected, "{reduction:?}");
        }
    }

    #[test]
    fn an_update_moves_as_far_as_it_needs_to_fit() {
        let (input, update) = (tensor(&U8, &[2, 3], &[0.0; 6]), tensor(&U8, &[1, 2], &[1.0, 2.0]));
        let cases = [
            ([1.0, 0.0], [0.0, 0.0, 0.0, 1.0, 2.0, 0.0]),
            ([-1e18, 1e18], [0.0, 1.0, 2.0, 0.0, 0.0, 0.0]),
        ];
        for (begin, expected) in cases {
            let inputs = [&input, &update, &tensor(&I64, &[2], &begin)];
            assert_eq!(run(inputs, |b, [x, y, at]| b.update_slice(x, y, at)).values(), expected);
        }
    }
}
