//! Products of batches of matrices.

use std::iter::repeat_n;

use hexbridge_kernels::wide_product::WideRescale;
use hexbridge_kernels::{
    Codes, ComputedConv, ConvPlan, ConvShape, Layout, Requantize, Rescale, try_collect,
};

use super::convolution::multiplier;
use super::format::codes;
use super::{Context, KernelError, Prepare, Prepared, kernel, typed};
use crate::model::operation::{Batches, MatMul};
use crate::model::{Activation, DataType, OperandId, Operands, Operation, Primitive};

impl Prepare for MatMul {
    fn prepare(&self, context: &Context) -> Prepared {
        if context.output.element.is_quant16() {
            return wide(self, context);
        }
        if context.ty(self.left).data_type() == DataType::I32 {
            return integers(self, context);
        }
        packing(self, context, self.right, Layout::Ohwi)
    }
}

/// Whether `before`, which makes the right operand of a product, only swaps axes that packing swaps back.
pub(crate) fn reads_untransposed(operands: &Operands, before: &Primitive) -> bool {
    let Operation::Transpose(transpose) = &before.operation else { return false };
    let rank = transpose.order.len();
    // Other types are not packed, and bytes may meet int16 codes.
    operands[transpose.input].ty.data_type() == DataType::F32
        && transpose.order.iter().copied().eq((0..rank - 2).chain([rank - 1, rank - 2]))
}

/// The kernel of a transpose and a product for which [`reads_untransposed`] holds.
pub(super) fn untransposed(
    context: &Context,
    transpose: &Primitive,
    product: &Primitive,
) -> Prepared {
    let Operation::MatMul(op) = &product.operation else { unreachable!("it is a product") };
    packing(op, context, transpose.operation.inputs()[0], Layout::Hwio)
}

/// Packs each matrix of `right`, which stands for the right operand, as it is needed.
fn packing(op: &MatMul, context: &Context, right: OperandId, layout: Layout) -> Prepared {
    let (batches, left) = (op.batches(context.operands), op.left);
    let shape = ConvShape::matmul(batches.rows, batches.depth, batches.columns);
    let (product, pool) = (one_product(op, context, &shape, layout)?, context.engine.pool.clone());
    let scratch_len = product.batch_scratch_len(batches.count(), pool.threads());
    kernel(scratch_len, move |inputs, output, scratch| {
        let tensors = [left, right].map(|id| inputs.bytes(id));
        product.run_batch(&pool, tensors, &|index| batches.sources(index), output, scratch);
    })
}

fn integers(op: &MatMul, context: &Context) -> Prepared {
    let (batches, &MatMul { left, right }) = (op.batches(context.operands), op);
    let Batches { rows, depth, columns, .. } = batches;
    kernel(0, move |inputs, output, _| {
        let vectors = |id, matrix: usize, count: usize| {
            inputs.get::<i32>(id)[matrix * count * depth..][..count * depth].chunks(depth)
        };
        for (index, output) in typed::<i32>(output).chunks_mut(rows * columns).enumerate() {
            let [input, weights] = batches.sources(index);
            for (sums, row) in output.chunks_mut(columns).zip(vectors(left, input, rows)) {
                for (sum, column) in sums.iter_mut().zip(vectors(right, weights, columns)) {
                    let products = row.iter().zip(column).map(|(a, &b)| a.wrapping_mul(b));
                    *sum = products.fold(0, i32::wrapping_add);
                }
            }
        }
    })
}

/// For int16 codes. An 8-bit matrix on the right is widened first.
fn wide(op: &MatMul, context: &Context) -> Prepared {
    let (batches, output, &MatMul { left, right }) =
        (op.batches(context.operands), context.output, op);
    let (Batches { rows, depth, columns, .. }, engine) = (&batches, context.engine.clone());
    let [left_len, right_len, output_len] = [rows * depth, columns * depth, rows * columns];
    let [left_step, right_step, step] =
        [context.ty(left), context.ty(right), output].map(|ty| f64::from(ty.channel_scale(0)));
    let rescale = WideRescale {
        bias: try_collect(repeat_n(0.0, *columns))?,
        scales: try_collect(repeat_n(left_step * right_step / step, *columns))?,
        zero_point: output.zero_point(),
        clamp: Activation::None.code_bounds(&output.element).into(),
        size: size_of::<i16>(),
    };
    let [left_zero, right_zero] = [left, right].map(|id| context.ty(id).zero_point());
    let narrow = codes(context.ty(right)).ok();
    kernel(narrow.map_or(0, |_| size_of::<i16>() * right_len), move |inputs, output, scratch| {
        for (index, output) in output.chunks_mut(size_of::<i16>() * output_len).enumerate() {
            let [input, matrix] = batches.sources(index);
            let weights = if let Some(Codes { signed, .. }) = narrow {
                let widened = typed::<i16>(scratch);
                for (code, &byte) in
                    widened.iter_mut().zip(&inputs.bytes(right)[matrix * right_len..])
                {
                    *code = if signed { (byte as i8).into() } else { byte.into() };
                }
                &*widened
            } else {
                &inputs.get(right)[matrix * right_len..][..right_len]
            };
            let input = &inputs.get(left)[input * left_len..][..left_len];
            rescale.store_products(&engine, (input, left_zero), (weights, right_zero), output);
        }
    })
}

fn one_product(
    op: &MatMul,
    context: &Context,
    shape: &ConvShape,
    layout: Layout,
) -> Result<ComputedConv, KernelError> {
    let (isa, output) = (context.engine.isa, context.output);
    if output.data_type().is_float() {
        let (plan, clamp) = (ConvPlan::floats(isa, shape)?, Activation::None.bounds());
        return Ok(ComputedConv::floats(plan, layout, clamp.into())?);
    }
    let [left, right] = [op.left, op.right].map(|id| context.ty(id));
    let (input, weights) = (codes(left)?, codes(right)?);
    if output.data_type() == DataType::I32 {
        let [input, weights] = [input, weights].map(|codes| Codes { zero_point: 0, ..codes });
        let plan = ConvPlan::bytes(isa, shape, weights)?;
        return Ok(ComputedConv::bytes(plan, layout, input, None)?);
    }
    let requantize = Requantize::Rescale(Rescale {
        scales: &[multiplier(left, right.channel_scale(0), output)],
        output: codes(output)?,
        clamp: Activation::None.code_bounds(&output.element).into(),
    });
    let plan = ConvPlan::bytes(isa, shape, weights)?;
    Ok(ComputedConv::bytes(plan, layout, input, Some(&requantize))?)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use crate::cpu::testing::*;
    use crate::front::builder::ModelBuilder;
    use crate::model::TensorType;

    #[test]
    fn batches_agree_with_the_definition() {
        let mut rng = Rng::with_seed(10);
        let batches: [[&[usize]; 2]; 6] = [
            [&[2], &[2]],
            [&[], &[3]],
            [&[4, 1], &[3]],
            [&[2, 3], &[2, 1]],
            [&[1, 2, 1], &[3, 1, 2]],
            [&[5], &[1, 1]],
        ];
        for (case, batch) in batches.into_iter().cycle().take(30).enumerate() {
            let [element, right_element] =
                &[[F32; 2], [U8; 2], [I8; 2], [I16; 2], [I16, I8]][case / 6];
            let adjoint = [rng.bool(), rng.bool()];
            let [rows, depth, columns] =
                [(); 3].map(|()| rng.usize(1..if case % 5 == 0 { 70 } else { 12 }));
            let place = |side: usize, batch: &[usize], mut matrix: [usize; 2]| {
                matrix.rotate_left(adjoint[side].into());
                [batch, &matrix].concat()
            };
            let left = random(&mut rng, element, &place(0, batch[0], [rows, depth]), 1.0);
            let right = random(&mut rng, right_element, &place(1, batch[1], [depth, columns]), 1.0);
            let output = rescaled(element, 1.5);
            let found = run([&left, &right], |b, [x, y]| b.batch_matmul(x, y, adjoint, output));
            let (x, y) = (lookup(&left), lookup(&right));
            let expected = |at: &[usize]| {
                let &[ref batch @ .., row, column] = at else { panic!("{at:?} is in no matrix") };
                let term = |k| x(&place(0, batch, [row, k])) * y(&place(1, batch, [k, column]));
                (0..depth).map(term).sum()
            };
            assert!(found.ty().shape().ends_with(&[rows, columns]));
            assert_nearest(&found, expected, &format!("case {case}"));
        }
    }

    #[test]
    fn shapes_that_do_not_fit_are_named() {
        let cases: [([&[usize]; 2], &str); 4] = [
            ([&[2, 3, 4], &[2, 5, 6]], "has rows of 4 and the right input columns of 5"),
            ([&[3, 4], &[5, 6]], "has rows of 4 and the right input columns of 5"),
            ([&[2, 3, 4], &[3, 4, 6]], "the shapes [2] and [3] do not broadcast"),
            ([&[4], &[2, 4, 6]], "fewer than 2 axes"),
        ];
        for (shapes, expected) in cases {
            let mut b = ModelBuilder::new();
            let [x, y] = shapes.map(|shape| b.input("", TensorType::f32(shape)).unwrap());
            let message = b.batch_matmul(x, y, [false; 2], None).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
