//! A convolution of one group as dense nodes, within what the chip's kernels compute rightly.

use super::layer::Layer;
use super::{offset, signed};
use crate::lower::{Builder, Lowered, Quantized, decline, movement};
use crate::model::Sweep;
use crate::model::operation::AxisSlice;

type Node = fn(&Layer, &mut Builder, Quantized) -> Quantized;

/// No dilation.
pub(super) fn supernode(b: &mut Builder, x: Quantized, layer: Layer) -> Lowered<Quantized> {
    convolve(b, x, layer, Layer::supernode)
}

/// Stride 1.
pub(super) fn dilated(b: &mut Builder, x: Quantized, layer: Layer) -> Lowered<Quantized> {
    convolve(b, x, layer, Layer::dilated_node)
}

fn convolve(b: &mut Builder, mut x: Quantized, mut layer: Layer, node: Node) -> Lowered<Quantized> {
    if layer.needs_dummy_scale() && !b.target.has_channel_scales() {
        decline!(
            MissingNode,
            "this runtime's convolutions are wrong on so few channels at a stride of 3"
        );
    }
    if layer.takes_signed_kernels(b.target) {
        (x, layer.filter) = signed::fit_weights(b, x, layer.filter)?;
    }
    if !offset::is_precise(b.target, &layer, x.coding) {
        (x, layer) = offset::without_input_zero(b, x, layer)?;
    }
    let ([rows, columns], depth) = (layer.sweeps, x.shape[3]);
    let narrowed = |output| Sweep {
        input: (output - 1) * columns.stride + columns.span(),
        output,
        before: 0,
        ..columns
    };
    // If not even one column fits, the rule declines the node.
    let widths = std::iter::successors(Some(columns.output), |&width| {
        (width > 1).then(|| width.div_ceil(2))
    });
    let width = widths.into_iter().find(|&width| b.target.rows_fit([rows, narrowed(width)], depth));
    let Some(width) = width.filter(|_| !b.target.rows_fit(layer.sweeps, depth)) else {
        return Ok(node(&layer, b, x));
    };
    let (x, mut strips) = (b.pad_for(x, layer.sweeps), Vec::new());
    for first in (0..columns.output).step_by(width) {
        layer.sweeps = [rows.of_padded_input(), narrowed(width.min(columns.output - first))];
        let mut axes = x.shape.map(|size| AxisSlice::new(0, size));
        axes[2] = AxisSlice::new(first * columns.stride, layer.sweeps[1].input);
        let strip = b.moved(x, |b, x| movement::slice(b, x, axes));
        strips.push(node(&layer, b, strip).into());
    }
    let joined = movement::concat(b, &strips, 2);
    Ok(b.with_coding(joined.plain(), layer.output))
}
