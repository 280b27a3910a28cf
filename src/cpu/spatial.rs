//! Pools and resizes.

use hexbridge_kernels::cpu_float::{Bilinear, Blend, Destination, Pooling, Source, Windows};
use hexbridge_kernels::try_collect;

use super::format::{clamped, format};
use super::movement::image;
use super::{Context, Prepare, Prepared, kernel};
use crate::model::operation::{Interpolation, Pool, PoolKind, Resize};

impl Prepare for Pool {
    fn prepare(&self, context: &Context) -> Prepared {
        let pooling = match self.kind {
            PoolKind::Average => Pooling::Average,
            PoolKind::L2 => Pooling::L2,
            PoolKind::Max => Pooling::Max,
        };
        let [rows, columns] = self.sweeps(context.operands).map(|sweep| {
            let inside = |padded: usize| padded.saturating_sub(sweep.before).min(sweep.input);
            let starts = (0..sweep.output).map(|index| index * sweep.stride);
            try_collect(starts.map(|start| inside(start)..inside(start + sweep.taps)))
        });
        let (rows, columns) = (rows?, columns?);
        let (input, engine) = (self.input, context.engine.clone());
        let (from, to) = (format(context.ty(input))?, clamped(context.output, self.activation)?);
        let windows = Windows { pooling, shape: image(context.ty(input).shape()), rows, columns };
        kernel(windows.scratch_len(&engine), move |inputs, output, scratch| {
            windows.run(
                &engine,
                Source(inputs.bytes(input), from),
                Destination(output, to),
                scratch,
            );
        })
    }
}

impl Prepare for Resize {
    fn prepare(&self, context: &Context) -> Prepared {
        let &Resize { input, interpolation, sampling, size } = self;
        let (engine, mut shape) = (context.engine.clone(), image(context.ty(input).shape()));
        let axes = [(shape[1], size[0]), (shape[2], size[1])];
        match interpolation {
            Interpolation::Bilinear => {
                let [rows, columns] = axes.map(|(old, new)| {
                    let blends = (0..new).map(|index| sampling.bilinear(index, old, new));
                    try_collect(blends.map(|(first, second, weight)| Blend(first, second, weight)))
                });
                let (rows, columns) = (rows?, columns?);
                let bilinear =
                    Bilinear { shape, storage: format(context.output)?.storage, rows, columns };
                kernel(bilinear.scratch_len(&engine), move |inputs, output, scratch| {
                    bilinear.run(&engine, inputs.bytes(input), output, scratch);
                })
            }
            Interpolation::Nearest => {
                let [rows, columns] = axes.map(|(old, new)| {
                    try_collect((0..new).map(|index| sampling.nearest(index, old, new)))
                });
                let (rows, columns) = (rows?, columns?);
                shape[3] *= context.output.data_type().size();
                kernel(0, move |inputs, output, _| {
                    engine.resize_nearest(inputs.bytes(input), shape, [&rows, &columns], output);
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::cpu::testing::*;
    use crate::front::builder::PoolOptions;
    use crate::model::operation::Sampling;
    use crate::model::{Activation, Padding};

    #[test]
    fn a_pool_leaves_the_padding_out() {
        // The shape, the window, the stride, the padding, and that at the top and on the left.
        let cases = [
            ([2, 7, 6, 11], [3, 2], [2, 1], Padding::Valid, [0, 0]),
            ([1, 5, 6, 1], [3, 3], [2, 2], Padding::Same, [1, 0]),
            ([1, 3, 3, 16], [9, 9], [1, 1], Padding::Same, [4, 4]),
            ([1, 4, 9, 3], [2, 2], [3, 4], Padding::Explicit([[1, 1], [0, 1]]), [1, 0]),
            ([2, 24, 40, 9], [2, 2], [2, 2], Padding::Valid, [0, 0]),
        ];
        for (shape, size, stride, padding, before) in cases {
            for element in REAL_TYPES {
                let input = random(&mut Rng::with_seed(6), &element, &shape, 3.0);
                let x = lookup(&input);
                let window = |at: &[usize]| -> Vec<f64> {
                    let inside = |axis: usize, tap: usize| {
                        let index = (at[axis + 1] * stride[axis] + tap).checked_sub(before[axis]);
                        index.filter(|&index| index < shape[axis + 1])
                    };
                    let value = |tap: Vec<_>| {
                        Some(x(&[at[0], inside(0, tap[0])?, inside(1, tap[1])?, at[3]]))
                    };
                    positions(&size).filter_map(value).collect()
                };
                for kind in [PoolKind::Average, PoolKind::L2, PoolKind::Max] {
                    let options = PoolOptions::new(kind, size[0], size[1])
                        .stride(stride[0], stride[1])
                        .padding(padding)
                        .activation(Activation::Relu);
                    let output =
                        run([&input], |b, [x]| b.pool(x, options, rescaled(&element, 0.8)));
                    let expected = |at: &[usize]| {
                        let values = window(at).into_iter();
                        let count = values.len() as f64;
                        match kind {
                            PoolKind::Average => (values.sum::<f64>() / count).max(0.0),
                            PoolKind::L2 => (values.map(|x| x * x).sum::<f64>() / count).sqrt(),
                            PoolKind::Max => values.fold(0.0, f64::max),
                        }
                    };
                    assert_nearest(&output, expected, &format!("{options:?}"));
                }
            }
        }
    }

    #[test]
    fn scales_whose_ratio_no_float_holds_still_give_the_nearest_code() {
        for (from, to) in [(1e-30, 1e30), (1e30, 1e-30)] {
            let input = tensor(
                &quantized(crate::model::DataType::U8, from, 9),
                &[1, 1, 2, 1],
                &[0.0, from.into()],
            );
            let (options, to) =
                (PoolOptions::new(PoolKind::Max, 1, 1), crate::model::Quantization::new(to, 7));
            assert_nearest(&run([&input], |b, [x]| b.pool(x, options, to)), lookup(&input), "");
        }
    }

    #[test]
    fn each_sampling_places_its_pixels() {
        use Interpolation::{Bilinear, Nearest};
        let cases = [
            (Bilinear, Sampling::Asymmetric, [0.0, 1.5, 3.0, 3.0]),
            (Bilinear, Sampling::AlignCorners, [0.0, 1.0, 2.0, 3.0]),
            (Bilinear, Sampling::HalfPixel, [0.0, 0.75, 2.25, 3.0]),
            (Nearest, Sampling::Asymmetric, [0.0, 0.0, 3.0, 3.0]),
            (Nearest, Sampling::AlignCorners, [0.0, 0.0, 3.0, 3.0]),
        ];
        for (interpolation, sampling, expected) in cases {
            for (shape, size) in [([1, 1, 2, 1], [1, 4]), ([1, 2, 1, 1], [4, 1])] {
                let input = tensor(&U8, &shape, &[0.0, 3.0]);
                let output = run([&input], |b, [x]| b.resize(x, size, interpolation, sampling));
                assert_eq!(output.values(), expected, "{interpolation:?}, {sampling:?}");
            }
        }
    }

    #[test]
    fn a_resize_enlarges_and_shrinks_batches_of_any_depth() {
        let sampling = Sampling::HalfPixel;
        for (shape, size) in
            [([2, 3, 4, 21], [15, 53]), ([2, 11, 9, 1], [4, 5]), ([1, 1, 1, 8], [2, 3])]
        {
            for element in REAL_TYPES {
                let input = random(&mut Rng::with_seed(7), &element, &shape, 3.0);
                let x = lookup(&input);
                let resized = |how| run([&input], |b, [x]| b.resize(x, size, how, sampling));
                let nearest = |at: &[usize]| {
                    let [row, column] =
                        [0, 1].map(|i| sampling.nearest(at[i + 1], shape[i + 1], size[i]));
                    x(&[at[0], row, column, at[3]])
                };
                assert_nearest(&resized(Interpolation::Nearest), nearest, "nearest");
                let bilinear = |at: &[usize]| {
                    let [rows, columns] = [0, 1].map(|i| {
                        let (first, second, weight) =
                            sampling.bilinear(at[i + 1], shape[i + 1], size[i]);
                        [(first, 1.0 - f64::from(weight)), (second, weight.into())]
                    });
                    let corners = rows.map(|(row, a)| {
                        columns.map(|(column, b)| a * b * x(&[at[0], row, column, at[3]]))
                    });
                    corners.as_flattened().iter().sum()
                };
                assert_nearest(&resized(Interpolation::Bilinear), bilinear, "bilinear");
            }
        }
    }
}
