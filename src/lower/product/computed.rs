//! Products whose weights or bias arrive with each run, which no fused node takes (rule R2).
//!
//! Where it can be, such a convolution is a matrix product of its windows, in vector code.

use super::layer::pointwise;
use super::panels::Products;
use super::{Product, unfused};
use crate::lower::movement::{self, Moved};
use crate::lower::quantized::Coding;
use crate::lower::{Builder, Lowered, Quantized, room};
use crate::model::operation::AxisSlice;
use crate::model::{OperandId, Sweep};

/// The windows of a convolution.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub sweeps: [Sweep; 2],
    /// Whether the filter meets them turned round, as that of a transposed convolution does.
    pub reversed: bool,
}

/// Reads `input` in `shape`.
pub(super) fn convolve_operand(
    b: &mut Builder,
    product: &Product,
    input: OperandId,
    shape: [usize; 4],
    sweeps: [Sweep; 2],
) -> Lowered<Quantized> {
    let rows = shape[0] * shape[1] * shape[2];
    // Each pixel is its own window, so the input can come as the matrix that it is.
    let (shape, sweeps) = match sweeps.iter().all(|sweep| *sweep == pointwise(sweep.input)) {
        true => ([1, rows, 1, shape[3]], [rows, 1].map(pointwise)),
        false => (shape, sweeps),
    };
    let x = b.quantized_as(input, shape)?;
    convolve(b, product, x, Windows { sweeps, reversed: false })
}

pub(super) fn convolve(
    b: &mut Builder,
    product: &Product,
    x: Quantized,
    windows: Windows,
) -> Lowered<Quantized> {
    let ([out, height, width, group_depth], sweeps) = (product.shape, windows.sweeps);
    let (taps, groups) = (height * width, x.shape[3] / group_depth);
    let rows = x.shape[0] * sweeps[0].output * sweeps[1].output;
    let sizes = [rows, taps * group_depth, out / groups];
    if let Some(products) = as_matrices(b, product, x.coding, sizes)? {
        let mut matrices = gather(b, x, windows)?;
        if groups > 1 {
            matrices = b.reshape(matrices, [rows, taps, groups, group_depth]);
            matrices = b.moved(matrices, |b, x| movement::transpose(b, x, [2, 0, 1, 3]));
        }
        let matrices = b.reshape(matrices, [groups, rows, 1, taps * group_depth]);
        let y = products.compute(b, matrices, product.weights, (0..groups).map(|g| [g, g]))?;
        if groups == 1 {
            return Ok(y);
        }
        let y = b.reshape(y, [1, groups, rows, out / groups]);
        return Ok(b.moved(y, |b, y| movement::transpose(b, y, [0, 2, 1, 3])));
    }
    if !windows.reversed && sweeps.iter().all(|sweep| sweep.dilation == 1) {
        return unfused::convolve(b, x, product, sweeps);
    }
    // The separate nodes take only plain windows, so each becomes a row of pixels.
    let gathered = gather(b, x, windows)?;
    let gathered = b.reshape(gathered, [1, rows, taps, x.shape[3]]);
    let sweeps = [pointwise(rows), Sweep { output: 1, taps, ..pointwise(taps) }];
    unfused::convolve(
        b,
        gathered,
        &Product { shape: [out, 1, taps, group_depth], ..*product },
        sweeps,
    )
}

/// The products for the vector node, if it takes them.
fn as_matrices(
    b: &Builder,
    product: &Product,
    input: Coding,
    sizes: [usize; 3],
) -> Lowered<Option<Products>> {
    let weights = &b.operand(product.weights).ty;
    let has_one_scale =
        (0..product.shape[0]).all(|out| weights.channel_scale(out) == weights.channel_scale(0));
    let codings = [input, Coding::of(weights), b.coding(b.result())?];
    let bias = product.constant_bias(b).filter(|_| has_one_scale && !product.out_last);
    Ok(bias.and_then(|bias| Products::new(b, sizes, codings, bias).ok()))
}

/// For each output pixel, the pixels of its window one after another along the depth.
fn gather(b: &mut Builder, x: Quantized, windows: Windows) -> Lowered<Quantized> {
    let [rows, columns] = windows.sweeps;
    let taps = rows.taps * columns.taps;
    b.reserve(
        room::for_nodes(taps.saturating_mul(4))
            .saturating_add(taps.saturating_mul(64).saturating_mul(rows.output + columns.output)),
    )?;
    let x = b.pad_for(x, windows.sweeps);
    let pixels = |tap: usize| {
        let mut axes = x.shape.map(|size| AxisSlice::new(0, size));
        for (axis, sweep, tap) in [(1, rows, tap / columns.taps), (2, columns, tap % columns.taps)]
        {
            let step = if sweep.output > 1 { sweep.stride as isize } else { 1 };
            axes[axis] = AxisSlice::new(tap * sweep.dilation, sweep.output).step(step);
        }
        movement::slice(b, x.into(), axes)
    };
    let mut parts: Vec<Moved> = (0..taps).map(pixels).collect();
    if windows.reversed {
        parts.reverse();
    }
    let joined = movement::concat(b, &parts, 3);
    Ok(b.with_coding(joined.plain(), x.coding))
}
