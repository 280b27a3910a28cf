//! Operations that pick the best of many.

use bytemuck::Pod;
use hexbridge_kernels::cpu_float::{Suppressor, descending_key};

use super::format::no_kernel;
use super::{Context, KernelError, Prepare, Prepared, fallible_kernel, output_array, typed};
use crate::model::DataType;
use crate::model::operation::{NonMaxSuppression, TopK};

impl Prepare for TopK {
    fn prepare(&self, context: &Context) -> Prepared {
        /// Its key stands above its index.
        fn narrow(key: u32, index: u32) -> u64 {
            (u64::from(key) << 32) | u64::from(index)
        }
        fn of_integers<T: Pod + Into<i32>>(context: &Context, operation: &TopK) -> Prepared {
            top_k(
                context,
                operation,
                |number: T, at| narrow(i32::MAX.abs_diff(number.into()), at),
                |entry| entry as u32,
            )
        }
        match context.output.data_type() {
            DataType::F32 => {
                let key =
                    |value: f32| if value.is_nan() { u32::MAX } else { descending_key(value) };
                top_k(context, self, move |value, at| narrow(key(value), at), |entry| entry as u32)
            }
            DataType::I64 => {
                top_k(context, self, |number: i64, at| [!number, at.into()], |[_, at]| at as u32)
            }
            DataType::I32 => of_integers::<i32>(context, self),
            DataType::I16 => of_integers::<i16>(context, self),
            DataType::U16 => of_integers::<u16>(context, self),
            DataType::I8 => of_integers::<i8>(context, self),
            DataType::U8 => of_integers::<u8>(context, self),
            DataType::F16 | DataType::Bool | DataType::Complex64 => Err(no_kernel(context.output)),
        }
    }
}

/// Picks the elements with the lowest entries, each of which is made of an element and its index.
fn top_k<T: Pod, Entry: Pod + Ord>(
    context: &Context,
    &TopK { input, count }: &TopK,
    entry_of: impl Fn(T, u32) -> Entry + Send + Sync + 'static,
    index_of: impl Fn(Entry) -> u32 + Send + Sync + 'static,
) -> Prepared {
    let len = context.ty(input).shape().last().copied().unwrap_or(1);
    // When the list is nearly full, all but the best go, and set a bar that few later elements pass.
    let room = (3 * count).max(96).min(len);
    fallible_kernel(room.saturating_mul(size_of::<Entry>()), move |inputs, outputs, scratch| {
        let ([values, indexes], entries) = (output_array(outputs), typed::<Entry>(scratch));
        let results =
            typed::<T>(values).chunks_mut(count).zip(typed::<i32>(indexes).chunks_mut(count));
        for (row, (values, indexes)) in inputs.get::<T>(input).chunks(len).zip(results) {
            let entry = |index: usize| entry_of(row[index], index as u32);
            entries.iter_mut().enumerate().for_each(|(index, first)| *first = entry(index));
            let (mut used, mut done) = (room, room);
            while used > count {
                let bar = *entries[..used].select_nth_unstable(count).1;
                used = count;
                while done < len && 3 * used <= 2 * room {
                    let end = len.min(done + room - used);
                    for entry in (std::mem::replace(&mut done, end)..end).map(entry) {
                        entries[used] = entry;
                        used += usize::from(entry < bar);
                    }
                }
            }
            entries[..count].sort_unstable();
            for ((value, index), &entry) in values.iter_mut().zip(indexes).zip(&*entries) {
                (*value, *index) = (row[index_of(entry) as usize], index_of(entry) as i32);
            }
        }
        Ok(())
    })
}

impl Prepare for NonMaxSuppression {
    fn prepare(&self, context: &Context) -> Prepared {
        let &NonMaxSuppression { boxes, scores, iou_threshold, score_threshold, sigma, .. } = self;
        let scratch_len = Suppressor::scratch_len(context.ty(scores).element_count());
        fallible_kernel(scratch_len, move |inputs, outputs, scratch| {
            let [iou_threshold, score_threshold, sigma] =
                [iou_threshold, score_threshold, sigma].map(|id| inputs.get::<f32>(id)[0]);
            if sigma < 0.0 {
                return Err(KernelError::Invalid(format!("sigma is {sigma}; expected 0 or more")));
            }
            let [indexes, best_scores, count] = output_array(outputs);
            let (inputs, results) =
                ((inputs.get(boxes), inputs.get(scores)), (typed(indexes), typed(best_scores)));
            let suppressor = Suppressor { iou_threshold, score_threshold, sigma };
            typed(count)[0] = suppressor.run(inputs, results, scratch) as i32;
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use crate::cpu::testing::*;
    use crate::front::builder::SuppressionOptions;
    use crate::model::{DataType, Tensor};

    fn top_k(input: &Tensor, count: usize) -> Vec<Tensor> {
        try_run([input], |b, [x]| b.top_k(x, count).map(|top| vec![top.values, top.indices]))
            .unwrap()
    }

    #[test]
    fn the_top_is_the_start_of_a_stable_sort() {
        for element in [F32, U8, I8, I32, I64, quantized(DataType::I16, 0.01, 0)] {
            for (len, count) in [(1, 1), (63, 63), (64, 5), (700, 1), (700, 90), (700, 699)] {
                let input = random(&mut Rng::with_seed(7), &element, &[2, len], 3.0);
                let (mut values, mut indexes) = (Vec::new(), Vec::new());
                for row in input.values().chunks(len) {
                    let mut order = Vec::from_iter(0..len);
                    order.sort_by(|&a, &b| row[b].partial_cmp(&row[a]).unwrap());
                    values.extend(order[..count].iter().map(|&at| row[at]));
                    indexes.extend(order[..count].iter().map(|&at| at as f64));
                }
                let found = top_k(&input, count);
                assert_eq!([found[0].values(), found[1].values()], [values, indexes], "{element}");
            }
        }
        let corners = tensor(&F32, &[5], &[f64::NAN, -0.0, f64::NEG_INFINITY, 0.0, 1.0]);
        assert_eq!(top_k(&corners, 5)[1].values(), [4.0, 1.0, 3.0, 2.0, 0.0]);
    }

    #[test]
    fn an_overlap_drops_a_box_or_weakens_it() {
        // Box 1, whose corners are swapped, has half of the area of box 0. Box 2 stands apart.
        let boxes = [[0.0, 0.0, 2.0, 2.0], [2.0, 1.0, 0.0, 0.0], [5.0, 5.0, 6.0, 6.0]];
        let boxes = tensor(&F32, &[3, 4], boxes.as_flattened());
        let scores = tensor(&F32, &[3], &[1.0, 0.75, 0.5]);
        let suppress = |options| {
            try_run([&boxes, &scores], |b, [boxes, scores]| {
                let picked = b.non_max_suppression(boxes, scores, options)?;
                Ok(vec![picked.indices, picked.scores, picked.count])
            })
        };
        let weakened = 0.75 * (-1.0_f64).exp();
        let cases: [(_, &[(f64, f64)]); 5] = [
            (SuppressionOptions::new(4, 0.5), &[(0.0, 1.0), (2.0, 0.5)]),
            (SuppressionOptions::new(2, 0.6), &[(0.0, 1.0), (1.0, 0.75)]),
            (SuppressionOptions::new(4, 0.5).score_threshold(0.5), &[(0.0, 1.0)]),
            (
                SuppressionOptions::new(4, 1.0).sigma(0.125),
                &[(0.0, 1.0), (2.0, 0.5), (1.0, weakened)],
            ),
            (SuppressionOptions::new(0, 0.5), &[]),
        ];
        for (options, picks) in cases {
            let (found, case) = (suppress(options).unwrap(), format!("{options:?}"));
            let pick = |at: &[usize]| picks.get(at[0]).copied().unwrap_or_default();
            assert_nearest(&found[0], |at| pick(at).0, &case);
            assert_nearest(&found[1], |at| pick(at).1, &case);
            assert_eq!(found[2].values(), [picks.len() as f64], "{case}");
        }
        let fault = suppress(SuppressionOptions::new(4, 0.5).sigma(-1.0)).unwrap_err();
        assert_eq!(fault.to_string(), "sigma is -1; expected 0 or more");
    }
}
