//! Float convolutions and matrix products.

use bytes::Bytes;
use hexbridge_graph::{Op, Padding, Shape, elements};
use hexbridge_kernels::movement::{Span, View, copy};

use super::define;
use crate::lower::window::native_padding;
use crate::lower::{Accuracy, Builder, Lowered, Plain, decline, movement};
use crate::model::operation::{
    AxisSlice, Conv2d, DepthwiseConv2d, FullyConnected, MatMul, TransposeConv2d,
};
use crate::model::{Activation, OperandId, Sweep};

/// The most elements of a filter that is mostly zeros.
pub const LARGEST_DIAGONAL: usize = 1 << 22;

pub fn conv_2d(b: &mut Builder, op: &Conv2d) -> Lowered {
    let (sweeps, groups) = (op.sweeps(b.operands), op.groups(b.operands));
    let (x, [columns, height, width, depth]) =
        (b.float(op.input, b.shape(op.input)?)?, b.shape(op.filter)?);
    b.admit_sum(height * width * depth)?;
    let is_depthwise = groups > 1 && depth == 1 && b.has(Op::DepthwiseConv2d_f_ref);
    let sums = if is_depthwise {
        let filter = matrix(b, &[op.filter], [height, width, groups, columns / groups], 1)?[0];
        slide(b, Op::DepthwiseConv2d_f_ref, x, &[filter], sweeps)
    } else {
        let filters = matrix(b, &[op.filter], [height, width, depth, columns / groups], groups)?;
        slide(b, Op::Conv2d_f, x, &filters, sweeps)
    };
    finish(b, sums, op.bias, op.activation)
}

pub fn depthwise_conv_2d(b: &mut Builder, op: &DepthwiseConv2d) -> Lowered {
    let (x, [_, height, width, columns]) =
        (b.float(op.input, b.shape(op.input)?)?, b.shape(op.filter)?);
    b.admit_sum(height * width)?;
    let (depth, multiplier) = (x.shape[3], op.multiplier(b.operands));
    let diagonal = [height, width, depth, columns];
    let (node, filter) = match b.operand(op.filter).constant::<f32>() {
        Some(taps)
            if !b.has(Op::DepthwiseConv2d_f_ref) && elements(diagonal) <= LARGEST_DIAGONAL =>
        {
            let mut weights = vec![0.0; elements(diagonal)];
            for (index, &weight) in taps.iter().enumerate() {
                weights[index / multiplier * columns + index % columns] = weight;
            }
            (Op::Conv2d_f, b.float_constant(diagonal, &weights))
        }
        _ => (Op::DepthwiseConv2d_f_ref, b.float(op.filter, [height, width, depth, multiplier])?),
    };
    let sums = slide(b, node, x, &[filter], op.sweeps(b.operands));
    finish(b, sums, op.bias, op.activation)
}

pub fn transpose_conv_2d(b: &mut Builder, op: &TransposeConv2d) -> Lowered {
    let (x, [columns, height, width, depth]) =
        (b.float(op.input, b.shape(op.input)?)?, b.shape(op.filter)?);
    b.admit_sum(height.div_ceil(op.stride[0]) * width.div_ceil(op.stride[1]) * depth)?;
    // The node's own cropping picks wrong taps, so it gives all positions and a slice crops them.
    let full = [0, 1].map(|side| (x.shape[side + 1] - 1) * op.stride[side] + [height, width][side]);
    let kept = [0, 1].map(|side| full[side].saturating_sub(op.before[side]).min(op.size[side]));
    if kept.contains(&0) {
        decline!(Parameter, "its padding leaves nothing of the input in the result");
    }
    let filter = matrix(b, &[op.filter], [height, width, depth, columns], 1)?[0];
    let inputs = [x.data, filter.data, b.window(op.stride[0], op.stride[1])];
    let sums =
        b.node32(Op::Deconv_f, Padding::Valid, &inputs, [x.shape[0], full[0], full[1], columns]);
    let [rows, pixels] = [0, 1].map(|side| AxisSlice::new(op.before[side], kept[side]));
    let sums = movement::slice(
        b,
        sums.into(),
        [AxisSlice::new(0, x.shape[0]), rows, pixels, AxisSlice::new(0, columns)],
    );
    let sums = movement::pad(
        b,
        sums,
        [0, op.size[0] - kept[0], op.size[1] - kept[1], 0].map(|after| [0, after]),
        0.0,
    );
    finish(b, sums.plain(), op.bias, op.activation)
}

pub fn fully_connected(b: &mut Builder, op: &FullyConnected) -> Lowered {
    let [_, _, columns, depth] = b.shape(op.weights)?;
    b.admit_sum(depth)?;
    let x = b.float(op.input, [1, 1, b.operand(op.input).ty.element_count() / depth, depth])?;
    let weights = matrix(b, &[op.weights], [1, 1, depth, columns], 1)?[0];
    let sums = matmul(b, x, weights);
    finish(b, sums, op.bias, op.activation)
}

pub fn batch_matmul(b: &mut Builder, op: &MatMul) -> Lowered {
    let batches = op.batches(b.operands);
    let (count, [lefts, rights]) = (batches.count(), batches.matrices());
    b.reserve_products(count)?;
    b.admit_sum(batches.depth)?;
    let left = b.float(op.left, [1, lefts, batches.rows, batches.depth])?;
    let right = b.float(op.right, [1, rights, batches.columns, batches.depth])?;
    let right = movement::transpose(b, right.into(), [0, 1, 3, 2]);
    let (lefts, rights) =
        (movement::split(b, left.into(), 1, lefts), movement::split(b, right, 1, rights));
    let product = |[left, right]: [usize; 2]| matmul(b, lefts[left].plain(), rights[right].plain());
    let products: Vec<_> =
        (0..count).map(|index| batches.sources(index)).map(product).map(Into::into).collect();
    let joined = movement::concat(b, &products, 1);
    define(b, joined.plain(), Activation::None, Accuracy::ROUNDING)
}

/// `x`, which is `[1, 1, rows, depth]`, times `[1, 1, depth, columns]`.
pub fn matmul(b: &mut Builder, x: Plain, weights: Plain) -> Plain {
    let shape = [1, 1, elements(x.shape) / weights.shape[2], weights.shape[3]];
    b.node32(Op::MatMul_f, Padding::Na, &[x.data, weights.data], shape)
}

/// Equal-sized weights that have a row per output, as `groups` tensors of `shape` that have a column per output.
/// The rows of all `operands` follow each other. Constants are transposed here, others on the DSP.
pub fn matrix(
    b: &mut Builder,
    operands: &[OperandId],
    shape: Shape,
    groups: usize,
) -> Lowered<Vec<Plain>> {
    let each = b.operand(operands[0]).shape()[0];
    let columns = each * operands.len() / groups;
    let depth = elements(shape) / columns;
    let constants: Option<Vec<_>> =
        operands.iter().map(|&id| b.operand(id).data.as_deref()).collect();
    let Some(constants) = constants else {
        let parts = operands.iter().map(|&id| b.float(id, [1, 1, each, depth]).map(Into::into));
        let parts = parts.collect::<Lowered<Vec<_>>>()?;
        let rows = movement::concat(b, &parts, 2);
        let groups = movement::split(b, rows, 2, groups);
        let transposed = |rows| {
            let matrix = movement::transpose(b, rows, [0, 1, 3, 2]);
            b.reshape_plain(matrix.plain(), shape, 4)
        };
        return Ok(groups.into_iter().map(transposed).collect());
    };
    let rows = each.min(columns);
    let mut blocks = constants.iter().flat_map(|bytes| bytes.chunks(rows * depth * 4));
    let group = |_| {
        let mut bytes = vec![0; elements(shape) * 4];
        for (first, block) in (0..columns).step_by(rows).zip(&mut blocks) {
            let to = View::dense(&[depth, columns]).select(1, Span::run(first, rows));
            copy(block, &View::dense(&[rows, depth]).permute(&[1, 0]), &mut bytes, &to, 4);
        }
        Bytes::from(bytes)
    };
    let matrices: Vec<_> = b.remember("matrices", operands, &[each, depth, groups], || {
        (0..groups).map(group).collect()
    });
    Ok(matrices.into_iter().map(|bytes| Plain { data: b.constant(shape, bytes), shape }).collect())
}

/// Convolves equal parts of the depth of `x` with one filter each.
fn slide(b: &mut Builder, node: Op, x: Plain, filters: &[Plain], sweeps: [Sweep; 2]) -> Plain {
    if sweeps.iter().any(|sweep| sweep.span() > sweep.taps) {
        return slide_dilated(b, node, x, filters, sweeps);
    }
    let native = native_padding(sweeps);
    let [rows, columns] =
        sweeps.map(|sweep| if native.is_some() { [0, 0] } else { [sweep.before, sweep.after()] });
    let x = movement::pad(b, x.into(), [[0, 0], rows, columns, [0, 0]], 0.0);
    let (parts, stride) =
        (movement::split(b, x, 3, filters.len()), b.window(sweeps[0].stride, sweeps[1].stride));
    let convolve = |(part, filter): (movement::Moved, &Plain)| {
        let depth = filter.shape[3] * if node == Op::Conv2d_f { 1 } else { filter.shape[2] };
        let shape = [x.shape[0], sweeps[0].output, sweeps[1].output, depth];
        b.node32(node, native.unwrap_or(Padding::Valid), &[part.data, filter.data, stride], shape)
            .into()
    };
    let sums: Vec<_> = parts.into_iter().zip(filters).map(convolve).collect();
    movement::concat(b, &sums, 3).plain()
}

/// The nodes have no dilation, so each phase of it becomes a batch. A stride is taken afterwards.
fn slide_dilated(
    b: &mut Builder,
    node: Op,
    x: Plain,
    filters: &[Plain],
    sweeps: [Sweep; 2],
) -> Plain {
    let block = sweeps.map(|sweep| if sweep.taps > 1 { sweep.dilation } else { 1 });
    let phases = [0, 1].map(|side| {
        (sweeps[side].before + sweeps[side].input + sweeps[side].after()).div_ceil(block[side])
    });
    let pads = [0, 1].map(|side| {
        [sweeps[side].before, phases[side] * block[side] - sweeps[side].before - sweeps[side].input]
    });
    let dense = [0, 1].map(|side| {
        let (input, taps) = (phases[side], sweeps[side].taps);
        Sweep { input, output: input + 1 - taps, taps, stride: 1, dilation: 1, before: 0 }
    });
    let batches = movement::space_to_batch(b, x.into(), block, pads);
    let sums = slide(b, node, batches.plain(), filters, dense);
    let crops = [0, 1].map(|side| {
        [0, dense[side].output * block[side] - (sweeps[side].output - 1) * sweeps[side].stride - 1]
    });
    let sums = movement::batch_to_space(b, sums.into(), block, crops);
    let [rows, columns] =
        sweeps.map(|sweep| AxisSlice::new(0, sweep.output).step(sweep.stride as isize));
    movement::slice(
        b,
        sums,
        [AxisSlice::new(0, sums.shape[0]), rows, columns, AxisSlice::new(0, sums.shape[3])],
    )
    .plain()
}

fn finish(
    b: &mut Builder,
    mut sums: Plain,
    bias: Option<OperandId>,
    activation: Activation,
) -> Lowered {
    if let Some(bias) = bias {
        let bias = b.float(bias, [1, 1, 1, sums.shape[3]])?;
        sums = b.combine(Op::BiasAdd_f, sums, bias);
    }
    define(b, sums, activation, Accuracy::ROUNDING)
}

#[cfg(test)]
mod tests {
    use hexbridge_graph::Op;

    use crate::front::builder::{Conv2dOptions, ModelBuilder};
    use crate::lower::Target;
    use crate::model::{TensorType, TensorView};
    use crate::options::{Device, Options};
    use crate::runtime::Runtime;
    use crate::session::Plan;

    #[test]
    fn a_runtime_without_the_depthwise_node_gets_a_diagonal_filter() {
        let mut b = ModelBuilder::new();
        let x = b.input("x", TensorType::f32([1, 1, 2, 2])).unwrap();
        let taps = [1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
        let filter = b.constant("filter", TensorType::f32([1, 1, 2, 4]), &taps).unwrap();
        let y = b.depthwise_conv_2d(x, filter, None, Conv2dOptions::default(), None).unwrap();
        let target =
            Target::new(None, Target::default().version(), |op| op != Op::DepthwiseConv2d_f_ref);
        let plan = Plan::new(
            &b.finish([y]).unwrap(),
            &target,
            &Options::default().device(Device::Hexagon),
        )
        .unwrap();
        assert!(plan.partitions()[0].graph().iter().any(|node| node.op_name() == "Conv2d_f"));
        let mut session = plan.compile(&Runtime::simulator()).unwrap().session();
        let outputs = session
            .run(&[TensorView::new(&[1, 1, 2, 2], &[1.0_f32, 10.0, 100.0, 1000.0])])
            .unwrap();
        assert_eq!(outputs[0].values(), [501.0, 602.0, 7030.0, 8040.0]);
    }
}
