//! Samples of the operations that move elements without changing them.

use super::Argument::{Floats, Ints, List, Pairs, Tensor, Tensors};
use super::Field::{Byte, Int};
use super::call::{arguments, options, parameters, skipped};
use super::{IMAGE, Sample};
use crate::model::DataType::{F16, F32};
use crate::model::operation::{AxisSlice, PadFill};

const BORDER: &[[i32; 2]] = &[[0, 0], [1, 2], [2, 1], [0, 0]];

fn pad(name: &str, fill: PadFill) -> Sample {
    let amounts: Vec<_> = BORDER.iter().map(|pair| pair.map(|amount| amount as usize)).collect();
    Sample::on_image(name, move |s, x| s.b.pad(x, &amounts, fill))
}

fn reshapes() -> [Sample; 5] {
    [
        Sample::on_image("RESHAPE", |s, x| s.b.reshape(x, &[64, 32]))
            .in_both(parameters([List(&[-1, 32])])),
        Sample::on_image("SQUEEZE", |s, x| s.b.reshape(x, &[8, 8, 32]))
            .nnapi(parameters([List(&[0])])),
        Sample::on(&[64, 32], "EXPAND_DIMS", |s, x| s.b.reshape(x, &[64, 1, 32]))
            .in_both(parameters([Ints(&[1])])),
        Sample::on_image("TRANSPOSE", |s, x| s.b.transpose(x, &[0, 3, 1, 2]))
            .in_both(parameters([List(&[0, 3, 1, 2])])),
        Sample::on_image("CHANNEL_SHUFFLE", |s, x| s.b.channel_shuffle(x, 3, 4))
            .nnapi(parameters([Ints(&[4, 3])])),
    ]
}

fn joins_and_splits() -> [Sample; 4] {
    [
        Sample::on_image("CONCATENATION", |s, x| {
            let y = s.input(IMAGE)?;
            s.b.concat(&[x, y], 3, None)
        })
        .tflite(options(10, [Int(3)]))
        .nnapi(parameters([Ints(&[3])])),
        Sample::on(&[8, 32], "PACK", |s, x| {
            let y = s.input(&[8, 32])?;
            let joined = s.b.concat(&[x, y], 1, None)?;
            s.b.reshape(joined, &[8, 2, 32])
        })
        .tflite(options(59, [Int(2), Int(1)]))
        .nnapi(arguments([Ints(&[1]), Tensors])),
        Sample::new("SPLIT", |s| s.input(IMAGE).and_then(|x| s.b.split(x, 3, &[16, 16])))
            .tflite(arguments([Ints(&[3]), Tensors]).options(35, [Int(2)]))
            .tflite(
                parameters([List(&[16, -1]), Ints(&[3])]).options(79, [Int(2)]).named("SPLIT_V"),
            )
            .nnapi(parameters([Ints(&[3, 2])])),
        Sample::new("UNPACK", |s| {
            let x = s.input(&[8, 2, 32])?;
            let parts = s.b.split(x, 1, &[1, 1])?;
            parts.into_iter().map(|part| s.b.reshape(part, &[8, 32])).collect()
        })
        .tflite(options(64, [Int(2), Int(1)])),
    ]
}

fn parts() -> [Sample; 6] {
    let strided = [List(&[0; 4]), List(&[1, 8, 8, 32]), List(&[2; 4])];
    [
        Sample::on_image("SLICE", |s, x| {
            let axes = [(0, 1), (1, 4), (2, 3), (5, 20)];
            s.b.slice(x, &axes.map(|(start, count)| AxisSlice::new(start, count)))
        })
        .in_both(parameters([List(&[0, 1, 2, 5]), List(&[1, 4, 3, 20])])),
        Sample::on_image("STRIDED_SLICE", |s, x| {
            s.b.slice(x, &[1, 4, 4, 16].map(|count| AxisSlice::new(0, count).step(2)))
        })
        .tflite(parameters(strided.clone()))
        .nnapi(parameters(strided.into_iter().chain([Ints(&[0; 3])]))),
        Sample::on(&[8, 32], "REVERSE_V2", |s, x| {
            s.b.slice(x, &[AxisSlice::new(7, 8).step(-1), AxisSlice::new(0, 32)])
        })
        .tflite(parameters([List(&[0])]))
        .nnapi(parameters([List(&[0])]).named("REVERSE")),
        Sample::on_image("GATHER with constant indices", |s, x| {
            let indices = s.indices(&[3], &[5, 0, 2])?;
            s.b.gather(x, indices, 1)
        })
        .tflite(options(23, [Int(1)]))
        .nnapi(arguments([Tensor(0), Ints(&[1]), Tensor(1)])),
        Sample::on_image("GATHER_ND with constant indices", |s, x| {
            let indices = s.indices(&[2, 2], &[0, 5, 0, 2])?;
            s.b.gather_nd(x, indices)
        }),
        Sample::on(&[8, 32], "EMBEDDING_LOOKUP with constant indices", |s, x| {
            let indices = s.indices(&[3], &[5, 0, 2])?;
            s.b.gather(x, indices, 0)
        })
        .in_both(arguments([Tensor(1), Tensor(0)])),
    ]
}

fn pads_and_repeats() -> [Sample; 7] {
    let with_value = parameters([Pairs(BORDER), Floats(&[1.5])]).only(&[F32, F16]);
    [
        pad("PAD", PadFill::Value(0.0)).in_both(parameters([Pairs(BORDER)])),
        pad("PADV2", PadFill::Value(1.5))
            .tflite(with_value.clone())
            .nnapi(with_value.named("PAD_V2")),
        pad("MIRROR_PAD", PadFill::Reflect)
            .tflite(parameters([Pairs(BORDER)]).options(77, [Byte(0)]))
            .nnapi(parameters([Pairs(BORDER), Ints(&[0])])),
        pad("MIRROR_PAD symmetric", PadFill::Symmetric)
            .tflite(parameters([Pairs(BORDER)]).options(77, [Byte(1)]))
            .nnapi(parameters([Pairs(BORDER), Ints(&[1])])),
        Sample::on_image("TILE", |s, x| s.b.tile(x, &[1, 2, 2, 1]))
            .in_both(parameters([List(&[1, 2, 2, 1])])),
        Sample::on(&[1, 32], "BROADCAST_TO", |s, x| s.b.tile(x, &[8, 1]))
            .tflite(parameters([List(&[8, 32])])),
        Sample::on(&[], "FILL", |s, x| s.b.reshape(x, &[1]).and_then(|x| s.b.tile(x, &[32])))
            .in_both(arguments([List(&[32]), Tensors])),
    ]
}

fn blocks() -> [Sample; 5] {
    let (block, no_edges) = (List(&[2, 2]), Pairs(&[[0; 2]; 2]));
    [
        Sample::on_image("SPACE_TO_DEPTH", |s, x| s.b.space_to_depth(x, 2))
            .tflite(options(19, [Int(2)]))
            .nnapi(parameters([Ints(&[2])])),
        Sample::on_image("DEPTH_TO_SPACE", |s, x| s.b.depth_to_space(x, 2))
            .tflite(options(94, [Int(2)]))
            .nnapi(parameters([Ints(&[2])])),
        Sample::on_image("SPACE_TO_BATCH_ND", |s, x| s.b.space_to_batch(x, [2, 2], [[0; 2]; 2]))
            .in_both(parameters([block.clone(), no_edges.clone()])),
        Sample::on(&[4, 4, 4, 32], "BATCH_TO_SPACE_ND", |s, x| {
            s.b.batch_to_space(x, [2, 2], [[0; 2]; 2])
        })
        .tflite(parameters([block.clone(), no_edges]))
        .nnapi(parameters([block.clone()])),
        Sample::on(&[4, 4, 4, 32], "BATCH_TO_SPACE_ND with crops", |s, x| {
            s.b.batch_to_space(x, [2, 2], [[1, 0], [0, 2]])
        })
        .tflite(parameters([block, Pairs(&[[1, 0], [0, 2]])]))
        .nnapi(skipped()),
    ]
}

pub(super) fn samples() -> Vec<Sample> {
    let samples = reshapes().into_iter().chain(joins_and_splits()).chain(parts());
    samples.chain(pads_and_repeats()).chain(blocks()).collect()
}
