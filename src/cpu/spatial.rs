//! Pools and resizes.

use hexbridge_kernels::real::{Bilinear, Blend, Pooling, Source, Target, Windows};

use super::format::{clamped, format};
use super::movement::image;
use super::{Prepared, Site, kernel};
use crate::model::operation::{Interpolation, Pool, PoolKind, Resize};

pub(super) fn pool(site: &Site, op: &Pool) -> Prepared {
    let pooling = match op.kind {
        PoolKind::Average => Pooling::Average,
        PoolKind::L2 => Pooling::L2,
        PoolKind::Max => Pooling::Max,
    };
    let [rows, columns] = op.sweeps(site.operands).map(|sweep| {
        let inside = |padded: usize| padded.saturating_sub(sweep.before).min(sweep.input);
        let starts = (0..sweep.output).map(|index| index * sweep.stride);
        starts.map(|start| inside(start)..inside(start + sweep.taps)).collect()
    });
    let (input, engine) = (op.input, site.engine.clone());
    let (from, to) = (format(site.ty(input)), clamped(site.output, op.activation));
    let windows = Windows { pooling, shape: image(site.ty(input).shape()), rows, columns };
    kernel(windows.scratch_len(&engine), move |inputs, output, scratch| {
        windows.run(&engine, Source(inputs.bytes(input), from), Target(output, to), scratch);
    })
}

pub(super) fn resize(site: &Site, op: &Resize) -> Prepared {
    let &Resize { input, interpolation, sampling, size } = op;
    let (engine, mut shape) = (site.engine.clone(), image(site.ty(input).shape()));
    let axes = [(shape[1], size[0]), (shape[2], size[1])];
    match interpolation {
        Interpolation::Bilinear => {
            let [rows, columns] = axes.map(|(old, new)| {
                let blends = (0..new).map(|index| sampling.bilinear(index, old, new));
                blends.map(|(first, second, weight)| Blend(first, second, weight)).collect()
            });
            let bilinear = Bilinear { shape, format: format(site.output), rows, columns };
            kernel(bilinear.scratch_len(&engine), move |inputs, output, scratch| {
                bilinear.run(&engine, inputs.bytes(input), output, scratch);
            })
        }
        Interpolation::Nearest => {
            let [rows, columns]: [Vec<_>; 2] = axes.map(|(old, new)| {
                (0..new).map(|index| sampling.nearest(index, old, new)).collect()
            });
            shape[3] *= site.output.data_type().size();
            kernel(0, move |inputs, output, _| {
                engine.resize_nearest(inputs.bytes(input), shape, [&rows, &columns], output);
            })
        }
    }
}
