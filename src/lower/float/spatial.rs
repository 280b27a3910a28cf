//! Float pools and resizes.

use hexbridge_graph::{Op, Padding};

use super::{LONGEST_STRICT_SUM, define};
use crate::lower::window::native_padding;
use crate::lower::{Accuracy, Builder, Lowered, Plain, decline, movement};
use crate::model::operation::{Interpolation, Pool, PoolKind, Resize, Sampling};
use crate::model::{Activation, Sweep};

/// Positions are float32. Up to this size, their rounding stays within NNAPI's tolerance on values within +-1.
const LARGEST_STRICT_RESIZE: usize = 333;

pub fn pool(b: &mut Builder, op: &Pool) -> Lowered {
    let (x, [rows, columns]) = (b.float(op.input, b.shape(op.input)?)?, op.sweeps(b.operands));
    let result = if terms([rows, columns]) <= LONGEST_STRICT_SUM {
        slide(b, op.kind, x, [rows, columns])?
    } else {
        // One side after the other: two short sums round less than one long one.
        let keep =
            |size| Sweep { input: size, output: size, taps: 1, stride: 1, dilation: 1, before: 0 };
        let narrow = slide(b, op.kind, x, [keep(rows.input), columns])?;
        slide(b, op.kind, narrow, [rows, keep(columns.output)])?
    };
    define(b, result, op.activation, Accuracy::ROUNDING)
}

/// The most positions of the input in one window.
fn terms(sweeps: [Sweep; 2]) -> usize {
    sweeps.iter().map(|sweep| sweep.taps.min(sweep.input)).product()
}

fn slide(b: &mut Builder, kind: PoolKind, mut x: Plain, sweeps: [Sweep; 2]) -> Lowered<Plain> {
    let (node, neutral) = match kind {
        PoolKind::Average => (Op::AvgPool_f, 0.0),
        PoolKind::L2 => (Op::L2Pool_f, 0.0),
        PoolKind::Max => (Op::MaxPool_f, f32::NEG_INFINITY),
    };
    if kind != PoolKind::Max {
        b.admit_sum(terms(sweeps))?;
    }
    let (native, [rows, columns]) = (native_padding(sweeps), sweeps);
    if native.is_none() {
        let [rows, columns] = sweeps.map(|sweep| [sweep.before, sweep.after()]);
        x = movement::pad(b, x.into(), [[0, 0], rows, columns, [0, 0]], neutral).plain();
    }
    let inputs = [x.data, b.window(rows.taps, columns.taps), b.window(rows.stride, columns.stride)];
    let shape = [x.shape[0], rows.output, columns.output, x.shape[3]];
    let result = b.node32(node, native.unwrap_or(Padding::Valid), &inputs, shape);
    if native.is_some() || kind == PoolKind::Max {
        return Ok(result);
    }
    // The node has counted the zeros too.
    let [rows, columns] = sweeps.map(dilutions);
    let undo = |dilution: f64| if kind == PoolKind::L2 { dilution.sqrt() } else { dilution } as f32;
    let factors: Vec<_> =
        rows.iter().flat_map(|row| columns.iter().map(move |column| undo(row * column))).collect();
    let factors = b.float_constant([1, rows.len(), columns.len(), 1], &factors);
    Ok(b.combine(Op::Mul_f, result, factors))
}

/// For each window, its size over the number of its positions that are inside the input.
fn dilutions(sweep: Sweep) -> Vec<f64> {
    let inside = |start: usize| {
        (start + sweep.taps).min(sweep.before + sweep.input) - start.max(sweep.before)
    };
    (0..sweep.output).map(|index| sweep.taps as f64 / inside(index * sweep.stride) as f64).collect()
}

pub fn resize(b: &mut Builder, op: &Resize) -> Lowered {
    let x = b.float(op.input, b.shape(op.input)?)?;
    let largest = x.shape[1..3].iter().chain(&op.size).fold(0, |largest, &size| size.max(largest));
    let result = match (op.interpolation, op.sampling) {
        (Interpolation::Nearest, sampling) => [1, 0].into_iter().fold(x, |x, side| {
            let indices: Vec<_> = (0..op.size[side])
                .map(|i| sampling.nearest(i, x.shape[side + 1], op.size[side]))
                .collect();
            movement::pick(b, x.into(), side + 1, &indices).plain()
        }),
        (Interpolation::Bilinear, _) if largest > LARGEST_STRICT_RESIZE && b.is_strict() => {
            decline!(
                Accuracy,
                "it has {largest} pixels on a side, and the DSP keeps to the tolerance up to {LARGEST_STRICT_RESIZE}"
            )
        }
        (Interpolation::Bilinear, sampling)
            if sampling == Sampling::Asymmetric
                || (sampling == Sampling::AlignCorners && !op.size.contains(&1)) =>
        {
            let mut inputs = vec![x.data, b.sizes(&op.size)];
            inputs.extend((sampling == Sampling::AlignCorners).then(|| b.sizes(&[1])));
            b.node32(Op::ResizeBilinear_f, Padding::Na, &inputs, b.shape(b.result())?)
        }
        (Interpolation::Bilinear, sampling) => [1, 0]
            .into_iter()
            .fold(x, |x, side| interpolate(b, x, side + 1, op.size[side], sampling)),
    };
    define(b, result, Activation::None, Accuracy::ROUNDING)
}

/// Resizes one axis, for the samplings that the node lacks.
fn interpolate(b: &mut Builder, x: Plain, axis: usize, size: usize, sampling: Sampling) -> Plain {
    let samples = (0..size).map(|i| sampling.bilinear(i, x.shape[axis], size));
    let (firsts, seconds, shares): (Vec<_>, Vec<_>, Vec<_>) = samples.collect();
    let [first, second] =
        [firsts, seconds].map(|indices| movement::pick(b, x.into(), axis, &indices).plain());
    if shares.iter().all(|&share| share == 0.0) {
        return first;
    }
    let shares =
        b.float_constant(std::array::from_fn(|at| if at == axis { size } else { 1 }), &shares);
    let rise = b.combine(Op::Sub_f, second, first);
    let rise = b.combine(Op::Mul_f, rise, shares);
    b.combine(Op::Add_f, first, rise)
}
