//! Transposed convolution.

use hexbridge_graph::{Op, Padding};

use super::filter::Filter;
use super::layer::Layer;
use super::scaling::Scaling;
use super::{offset, recipes, signed};
use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Quantized, decline, movement};
use crate::model::Sweep;
use crate::model::operation::{AxisSlice, TransposeConv2d};

pub(super) fn convolve(
    b: &mut Builder,
    x: Quantized,
    op: &TransposeConv2d,
    filter: Filter,
    output: Coding,
) -> Lowered<Quantized> {
    if op.stride == [1, 1] {
        return as_convolution(b, x, op, filter, output);
    }
    // The node is a convolution with a set of channels for each position within a stride.
    let phases = [0, 1].map(|axis| {
        let (input, taps) = (x.shape[axis + 1], filter.taps[axis].div_ceil(op.stride[axis]));
        Sweep { input, output: input + taps - 1, taps, stride: 1, dilation: 1, before: taps - 1 }
    });
    let (x, filter) = match b.target.has_signed_kernels() {
        true => signed::fit_weights(b, x, filter)?,
        false => (x, filter),
    };
    let layer = Layer { filter, sweeps: phases, output };
    let node_is_right =
        b.target.rows_fit(phases, x.shape[3]) && offset::is_precise(b.target, &layer, x.coding);
    let filter = layer.filter;
    if !(node_is_right && b.has(Op::QuantizedTransposeConv2d_8x8p32to8)) {
        let spaced = space_out(b, x, op);
        return as_convolution(b, spaced, op, filter, output);
    }
    // R14: the node writes no further than its input reaches, so zeros extend that.
    let [rows, columns] = [0, 1].map(|axis| {
        let needed = (op.size[axis] + op.before[axis]).div_ceil(op.stride[axis]) + 1;
        [0, needed.saturating_sub(x.shape[axis + 1] + filter.taps[axis].div_ceil(op.stride[axis]))]
    });
    let x = b.pad(x, [[0, 0], rows, columns, [0, 0]]);
    let cut = [0, 1].map(|axis| {
        let whole = (x.shape[axis + 1] - 1) * op.stride[axis] + filter.taps[axis];
        [op.before[axis], whole.saturating_sub(op.before[axis] + op.size[axis])]
    });
    let (scaling, out) = (Scaling::new(b, &filter, x.coding, output), filter.out());
    let w = b.constant8(
        [out, filter.taps[0], filter.taps[1], filter.group_depth],
        filter.codes,
        scaling.weights,
    );
    let mut inputs = vec![
        x.data,
        w.data,
        x.min,
        x.max,
        w.min,
        w.max,
        b.size_pairs(&cut),
        b.window(op.stride[0], op.stride[1]),
    ];
    inputs.extend(scaling.bias);
    inputs.extend(b.range(scaling.output));
    inputs.extend(scaling.channel_scales);
    let shape = [x.shape[0], op.size[0], op.size[1], out];
    Ok(b.node8(Op::QuantizedTransposeConv2d_8x8p32to8, Padding::Na, &inputs, shape, output))
}

/// `x` with zeros between its pixels, on which the stride is 1. Pixels that no result needs are left out.
pub(super) fn space_out(b: &mut Builder, x: Quantized, op: &TransposeConv2d) -> Quantized {
    if op.stride == [1, 1] {
        return x;
    }
    let ([batch, height, width, depth], [down, across]) = (x.shape, op.stride);
    let pixels = b.reshape(x, [batch * height, width, 1, depth]);
    let pixels = b.pad(pixels, [[0, 0], [0, 0], [0, across - 1], [0, 0]]);
    let rows = b.reshape(pixels, [batch * height, 1, width * across, depth]);
    let rows = b.pad(rows, [[0, 0], [0, down - 1], [0, 0], [0, 0]]);
    let spaced = b.reshape(rows, [batch, height * down, width * across, depth]);
    let [rows, columns] =
        [0, 1].map(|axis| spaced.shape[axis + 1].min(op.size[axis] + op.before[axis]));
    b.moved(spaced, |b, x| {
        movement::slice(b, x, [batch, rows, columns, depth].map(|size| AxisSlice::new(0, size)))
    })
}

/// At stride 1 it is a convolution with the filter turned round.
fn as_convolution(
    b: &mut Builder,
    x: Quantized,
    op: &TransposeConv2d,
    filter: Filter,
    output: Coding,
) -> Lowered<Quantized> {
    let (taps, sweeps) = (filter.taps, sweeps(op, x, filter.taps)?);
    let filter = filter.rearranged(taps, |[y, x]| [taps[0] - 1 - y, taps[1] - 1 - x]);
    recipes::convolve(b, x, Layer { filter, sweeps, output })
}

/// The windows of that convolution, on an input that is spaced out.
pub(super) fn sweeps(op: &TransposeConv2d, x: Quantized, taps: [usize; 2]) -> Lowered<[Sweep; 2]> {
    if (0..2).any(|axis| {
        op.before[axis] >= taps[axis] || op.size[axis] + op.before[axis] < x.shape[axis + 1]
    }) {
        decline!(
            Parameter,
            "it cuts off more than its filter's size, which the DSP cannot at stride 1"
        );
    }
    Ok([0, 1].map(|axis| Sweep {
        input: x.shape[axis + 1],
        output: op.size[axis],
        taps: taps[axis],
        stride: 1,
        dilation: 1,
        before: taps[axis] - 1 - op.before[axis],
    }))
}
