//! Operations that move elements without changing them.

use hexbridge_kernels::movement::{self, Mirror, Span, Transfer, View};
use hexbridge_kernels::try_collect;

use super::elementwise::Conversion;
use super::format::format;
use super::indexes::Indexes;
use super::{Context, Prepare, Prepared, fallible_kernel, kernel, output_array};
use crate::model::operation::{
    BatchToSpace, ChannelShuffle, Concat, DepthToSpace, Gather, GatherNd, Pad, PadFill, Reshape,
    Slice, SpaceToBatch, SpaceToDepth, Split, Tile, Transpose,
};
use crate::model::{DataType, Element, OperandId, element_count};

/// A kernel from `run(source, its shape, target, bytes per element)`.
fn movement_kernel(
    context: &Context,
    input: OperandId,
    run: impl Fn(&[u8], &[usize], &mut [u8], usize) + Send + Sync + 'static,
) -> Prepared {
    let (shape, size) = (context.ty(input).shape().to_vec(), context.output.data_type().size());
    kernel(0, move |inputs, output, _| run(inputs.bytes(input), &shape, output, size))
}

/// A kernel that packs the elements which `select` picks from all of `input`.
fn packing_kernel(context: &Context, input: OperandId, select: impl Fn(View) -> View) -> Prepared {
    let from = select(View::dense(context.ty(input).shape()));
    let transfer = Transfer::packing(&from, context.output.data_type().size());
    kernel(0, move |inputs, output, _| transfer.run(inputs.bytes(input), output))
}

/// The parts of a tensor that have `sizes` along `axis`, one after another.
fn parts(
    shape: &[usize],
    axis: usize,
    sizes: impl ExactSizeIterator<Item = usize>,
) -> impl ExactSizeIterator<Item = View> {
    let (whole, mut end) = (View::dense(shape), 0);
    sizes.map(move |count| {
        end += count;
        whole.select(axis, Span::run(end - count, count))
    })
}

pub(super) fn image(shape: &[usize]) -> [usize; 4] {
    std::array::from_fn(|axis| shape[axis])
}

/// The bytes of the element that is nearest to `value`.
pub(crate) fn element_bytes(element: &Element, value: f64) -> Vec<u8> {
    let code = element.saturated_code(value);
    match element.data_type {
        DataType::F32 => (value as f32).to_ne_bytes().into(),
        DataType::F16 => half::f16::from_f64(value).to_ne_bytes().into(),
        DataType::I64 => (value.round() as i64).to_ne_bytes().into(),
        DataType::I32 => code.to_ne_bytes().into(),
        DataType::I16 | DataType::U16 => (code as u16).to_ne_bytes().into(),
        DataType::I8 | DataType::U8 => vec![code as u8],
        DataType::Bool => vec![u8::from(value != 0.0)],
        DataType::Complex64 => [value as f32, 0.0].map(f32::to_ne_bytes).concat(),
    }
}

impl Prepare for Reshape {
    fn prepare(&self, context: &Context) -> Prepared {
        movement_kernel(context, self.input, |source, _, target, _| target.copy_from_slice(source))
    }
}

impl Prepare for Transpose {
    fn prepare(&self, context: &Context) -> Prepared {
        packing_kernel(context, self.input, |all| all.permute(&self.order))
    }
}

impl Prepare for Slice {
    fn prepare(&self, context: &Context) -> Prepared {
        let spans = (self.axes.iter()).map(|axis| Span {
            start: axis.start,
            count: axis.count,
            stride: axis.step,
        });
        packing_kernel(context, self.input, |all| all.slice(spans.clone()))
    }
}

impl Prepare for Tile {
    fn prepare(&self, context: &Context) -> Prepared {
        let multiples = self.multiples.clone();
        movement_kernel(context, self.input, move |source, shape, target, size| {
            movement::tile(source, shape, &multiples, target, size);
        })
    }
}

impl Prepare for ChannelShuffle {
    fn prepare(&self, context: &Context) -> Prepared {
        let &ChannelShuffle { input, axis, groups } = self;
        movement_kernel(context, input, move |source, shape, target, size| {
            movement::shuffle(source, shape, axis, groups, target, size);
        })
    }
}

impl Prepare for Pad {
    fn prepare(&self, context: &Context) -> Prepared {
        let amounts = self.amounts.clone();
        let mirror = match self.fill {
            PadFill::Reflect => Mirror::Reflect,
            PadFill::Symmetric => Mirror::Symmetric,
            PadFill::Value(value) => {
                let value = element_bytes(&context.output.element, value);
                return movement_kernel(context, self.input, move |source, shape, target, _| {
                    movement::pad(source, shape, &amounts, &value, target);
                });
            }
        };
        movement_kernel(context, self.input, move |source, shape, target, size| {
            movement::mirror_pad(source, shape, &amounts, mirror, target, size);
        })
    }
}

impl Prepare for SpaceToDepth {
    fn prepare(&self, context: &Context) -> Prepared {
        let block = [self.block; 2];
        movement_kernel(context, self.input, move |source, shape, target, size| {
            movement::space_to_depth(source, image(shape), block, target, size);
        })
    }
}

impl Prepare for DepthToSpace {
    fn prepare(&self, context: &Context) -> Prepared {
        let block = [self.block; 2];
        movement_kernel(context, self.input, move |source, shape, target, size| {
            movement::depth_to_space(source, image(shape), block, [[0; 2]; 2], target, size);
        })
    }
}

impl Prepare for SpaceToBatch {
    fn prepare(&self, context: &Context) -> Prepared {
        let &SpaceToBatch { input, block, padding } = self;
        let zero = element_bytes(&context.output.element, 0.0);
        movement_kernel(context, input, move |source, shape, target, _| {
            movement::space_to_batch(source, image(shape), block, padding, &zero, target);
        })
    }
}

impl Prepare for BatchToSpace {
    fn prepare(&self, context: &Context) -> Prepared {
        let &BatchToSpace { input, block, crops } = self;
        movement_kernel(context, input, move |source, shape, target, size| {
            movement::batch_to_space(source, image(shape), block, crops, target, size);
        })
    }
}

impl Prepare for Concat {
    fn prepare(&self, context: &Context) -> Prepared {
        let (result, axis) = (&context.output.element, self.axis);
        let (engine, mut pieces, mut scratch_len) = (context.engine.clone(), Vec::new(), 0);
        let sizes = self.inputs.iter().map(|&input| context.ty(input).shape()[axis]);
        for (&input, part) in self.inputs.iter().zip(parts(context.output.shape(), axis, sizes)) {
            let (ty, mut conversion) = (context.ty(input), None);
            if ty.element != *result {
                scratch_len = ty.byte_len().max(scratch_len);
                conversion = Some(Conversion::new(&engine, format(ty)?, format(context.output)?));
            }
            pieces.push((input, Transfer::spreading(&part, result.data_type.size()), conversion));
        }
        kernel(scratch_len, move |inputs, output, scratch| {
            for (input, transfer, conversion) in &pieces {
                let mut piece = inputs.bytes(*input);
                if let Some(conversion) = conversion {
                    let requantized = &mut scratch[..piece.len()];
                    conversion.run(&engine, piece, requantized);
                    piece = requantized;
                }
                transfer.run(piece, output);
            }
        })
    }
}

impl Prepare for Split {
    fn prepare(&self, context: &Context) -> Prepared {
        let (input, size) = (self.input, context.output.data_type().size());
        let parts = parts(context.ty(input).shape(), self.axis, self.sizes.iter().copied());
        let transfers = try_collect(parts.map(|part| Transfer::packing(&part, size)))?;
        fallible_kernel(0, move |inputs, outputs, _| {
            let whole = inputs.bytes(input);
            outputs.zip(&transfers).for_each(|(piece, transfer)| transfer.run(whole, piece));
            Ok(())
        })
    }
}

impl Prepare for Gather {
    fn prepare(&self, context: &Context) -> Prepared {
        gather_along(context, self.input, self.indices, self.batch_axes, self.axis..self.axis + 1)
    }
}

impl Prepare for GatherNd {
    fn prepare(&self, context: &Context) -> Prepared {
        let depth = context.ty(self.indices).shape().last().copied().unwrap_or(1);
        gather_along(context, self.input, self.indices, 0, 0..depth)
    }
}

/// Gathers along neighbouring `axes` as if they were one. `indices` has one number for each.
fn gather_along(
    context: &Context,
    input: OperandId,
    indices: OperandId,
    batch_axes: usize,
    axes: std::ops::Range<usize>,
) -> Prepared {
    let (shape, size) = (context.ty(input).shape(), context.output.data_type().size());
    let (sizes, batches) = (shape[axes.clone()].to_vec(), element_count(&shape[..batch_axes]));
    let shape = [&shape[batch_axes..axes.start], &sizes, &shape[axes.end..]].map(element_count);
    let rows = context.ty(indices).element_count() / sizes.len() / batches;
    let indices = Indexes::new(context, indices)?;
    fallible_kernel(0, move |inputs, outputs, _| {
        let [output] = output_array(outputs);
        let tables = inputs.bytes(input).chunks_exact(element_count(&shape) * size);
        let each = tables.zip(output.chunks_exact_mut(output.len() / batches)).enumerate();
        if let [len] = sizes[..]
            && let Some(numbers) = indices.within(inputs, len)
        {
            for (batch, (table, target)) in each {
                let positions = numbers[batch * rows..][..rows].iter().map(|&at| at as usize);
                movement::gather(table, &shape, 1, positions, target, size);
            }
            return Ok(());
        }
        let position = indices.positions(inputs, &sizes, 0)?;
        for (batch, (table, target)) in each {
            let positions =
                (batch * rows..(batch + 1) * rows).map(|row| position(row).unwrap_or(0));
            movement::gather(table, &shape, 1, positions, target, size);
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::testing::*;
    use crate::error::Error;
    use crate::front::builder::ModelBuilder;
    use crate::model::operation::AxisSlice;

    type Build = fn(&mut ModelBuilder, OperandId) -> Result<OperandId, Error>;

    #[test]
    fn elements_of_every_size_go_to_their_places() {
        // The input counts from 1.
        let cases: [(&[usize], Build, &[u8]); 13] = [
            (&[2, 2], |b, x| b.reshape(x, &[4]), &[1, 2, 3, 4]),
            (&[2, 3], |b, x| b.transpose(x, &[1, 0]), &[1, 4, 2, 5, 3, 6]),
            (&[6], |b, x| b.slice(x, &[AxisSlice::new(4, 3).step(-2)]), &[5, 3, 1]),
            (&[2, 1], |b, x| b.tile(x, &[2, 2]), &[1, 1, 2, 2, 1, 1, 2, 2]),
            (&[6], |b, x| b.channel_shuffle(x, 0, 2), &[1, 4, 2, 5, 3, 6]),
            (&[2], |b, x| b.pad(x, &[[1, 2]], PadFill::Value(9.0)), &[9, 1, 2, 9, 9]),
            (&[0], |b, x| b.pad(x, &[[1, 1]], PadFill::Value(0.0)), &[0, 0]),
            (&[3], |b, x| b.pad(x, &[[2, 1]], PadFill::Reflect), &[3, 2, 1, 2, 3, 2]),
            (&[3], |b, x| b.pad(x, &[[2, 1]], PadFill::Symmetric), &[2, 1, 1, 2, 3, 3]),
            (&[1, 2, 4, 1], |b, x| b.space_to_depth(x, 2), &[1, 2, 5, 6, 3, 4, 7, 8]),
            (&[1, 1, 2, 4], |b, x| b.depth_to_space(x, 2), &[1, 2, 5, 6, 3, 4, 7, 8]),
            (&[1, 1, 3, 1], |b, x| b.space_to_batch(x, [1, 2], [[0, 0], [1, 0]]), &[0, 2, 1, 3]),
            (&[2, 1, 2, 1], |b, x| b.batch_to_space(x, [1, 2], [[0, 0], [1, 0]]), &[3, 2, 4]),
        ];
        let half = Element::plain(DataType::F16);
        for element in
            [quantized(DataType::I8, 0.5, -7), quantized(DataType::U16, 1.0, 300), half, F32, I64]
        {
            for (index, (shape, build, expected)) in cases.into_iter().enumerate() {
                let values: Vec<_> = (1..=element_count(shape)).map(|n| n as f64).collect();
                let output = run([&tensor(&element, shape, &values)], |b, [x]| build(b, x));
                let expected: Vec<_> = expected.iter().copied().map(f64::from).collect();
                assert_eq!(output.values(), expected, "case {index} on {element}");
            }
        }
    }

    #[test]
    fn a_concatenation_requantizes_and_a_split_undoes_it() {
        let a = tensor(&quantized(DataType::U8, 0.5, 3), &[2, 1], &[1.0, 100.0]);
        let b = tensor(&U8, &[2, 2], &[-1.0, 2.0, 3.0, -3.0]);
        let empty = tensor(&quantized(DataType::U8, 2.0, 0), &[2, 0], &[]);
        let outputs = try_run([&a, &empty, &b], |b, inputs| {
            let joined = b.concat(&inputs, 1, U8.quantization())?;
            b.split(joined, 1, &[2, 0, 1])
        });
        let values: Vec<_> = outputs.unwrap().iter().map(|output| output.values()).collect();
        assert_eq!(values, [&[1.0, -1.0, 135.0 / 32.0, 3.0][..], &[], &[2.0, -3.0]]);
    }

    #[test]
    fn a_gather_follows_its_indices_and_names_one_that_is_out_of_range() {
        let table = tensor(&F32, &[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
        let fault =
            |index, size| Err(format!("index {index} is out of range for a size of {size}"));
        let cases = [
            (Some(1), [2.0, 0.0], Ok(vec![3.0, 1.0, 6.0, 4.0])),
            (Some(0), [1.0, 1.0], Ok([4.0, 5.0, 6.0].repeat(2))),
            (None, [1.0, 2.0], Ok(vec![6.0])),
            (Some(1), [0.0, 3.0], fault(3, 3)),
            (Some(0), [-1.0, 0.0], fault(-1, 2)),
            (None, [2.0, 1.0], fault(2, 2)),
        ];
        for (axis, indices, expected) in cases {
            for element in [I32, I64] {
                let outputs = try_run([&table, &tensor(&element, &[2], &indices)], |b, [x, at]| {
                    Ok(vec![match axis {
                        Some(axis) => b.gather(x, at, axis)?,
                        None => b.gather_nd(x, at)?,
                    }])
                });
                assert_eq!(
                    outputs.map(|all| all[0].values()).map_err(|fault| fault.to_string()),
                    expected
                );
            }
        }
    }
}
