//! Operators on an image's height and width, without weights.

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::call::{Call, Decoded};
use crate::front::tflite::fields::FusedActivation;
use crate::front::tflite::options::options;
use crate::front::tflite::row::{FUSED_ACTIVATION, plain, with_options};
use crate::model::operation::{
    BatchToSpace, DepthToSpace, Interpolation, Pool, PoolKind, Resize, Sampling, SpaceToBatch,
    SpaceToDepth,
};
use crate::model::{OperandId, Operation, Padding, Window};

pub(super) const ROWS: Rows = &[
    &with_options(AVERAGE_POOL_2D, ..=3, |call, options| pool(call, options, PoolKind::Average))
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &plain(BATCH_TO_SPACE_ND, ..=4, batch_to_space),
    &with_options(DEPTH_TO_SPACE, ..=2, depth_to_space),
    &with_options(L2_POOL_2D, ..=1, |call, options| pool(call, options, PoolKind::L2))
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &with_options(MAX_POOL_2D, ..=3, |call, options| pool(call, options, PoolKind::Max))
        .lacks(&[(FUSED_ACTIVATION, |o| o.fused_activation_function.clamp().is_none())]),
    &with_options(RESIZE_BILINEAR, ..=4, resize_bilinear)
        .lacks(&[("both ways of sampling", |o| o.align_corners && o.half_pixel_centers)]),
    &with_options(RESIZE_NEAREST_NEIGHBOR, ..=4, resize_nearest_neighbor)
        .lacks(&[("both ways of sampling", |o| o.align_corners && o.half_pixel_centers)]),
    &plain(SPACE_TO_BATCH_ND, ..=4, space_to_batch),
    &with_options(SPACE_TO_DEPTH, ..=2, space_to_depth),
];

options! {
    struct DepthToSpaceOptions in BuiltinOptions(94) {
        0 block_size: i32,
    }

    struct Pool2dOptions in BuiltinOptions(5) {
        0 padding: Padding,
        1 stride_w: i32,
        2 stride_h: i32,
        3 filter_width: i32,
        4 filter_height: i32,
        5 fused_activation_function: FusedActivation,
    }

    struct ResizeBilinearOptions in BuiltinOptions(15) {
        2 align_corners: bool,
        3 half_pixel_centers: bool,
    }

    struct ResizeNearestNeighborOptions in BuiltinOptions(74) {
        0 align_corners: bool,
        1 half_pixel_centers: bool,
    }

    struct SpaceToDepthOptions in BuiltinOptions(19) {
        0 block_size: i32,
    }
}

fn pool(call: &mut Call, options: &Pool2dOptions, kind: PoolKind) -> Decoded {
    let input = call.input(0)?;
    let size = call.extent("window", [options.filter_height, options.filter_width])?;
    let stride = call.extent("stride", [options.stride_h, options.stride_w])?;
    let window = Window::new(stride, options.padding);
    let activation = call.clamp(options.fused_activation_function)?;
    call.compute(Pool { input, kind, size, window, activation })
}

fn resize_bilinear(call: &mut Call, options: &ResizeBilinearOptions) -> Decoded {
    resize(call, Interpolation::Bilinear, options.align_corners, options.half_pixel_centers)
}

fn resize_nearest_neighbor(call: &mut Call, options: &ResizeNearestNeighborOptions) -> Decoded {
    resize(call, Interpolation::Nearest, options.align_corners, options.half_pixel_centers)
}

fn resize(
    call: &mut Call,
    interpolation: Interpolation,
    align_corners: bool,
    half_pixel_centers: bool,
) -> Decoded {
    let (input, size) = (call.input(0)?, call.input(1)?);
    let size = call.binder.size_array("new size", size)?;
    let sampling = match (align_corners, half_pixel_centers) {
        (true, _) => Sampling::AlignCorners,
        (false, true) => Sampling::HalfPixel,
        (false, false) => Sampling::Asymmetric,
    };
    call.rearrange(input, Resize { input, interpolation, sampling, size })
}

fn space_to_depth(call: &mut Call, options: &SpaceToDepthOptions) -> Decoded {
    let (input, block) = (call.input(0)?, call.binder.size("block", options.block_size)?);
    call.rearrange(input, SpaceToDepth { input, block })
}

fn depth_to_space(call: &mut Call, options: &DepthToSpaceOptions) -> Decoded {
    let (input, block) = (call.input(0)?, call.binder.size("block", options.block_size)?);
    call.rearrange(input, DepthToSpace { input, block })
}

fn space_to_batch(call: &mut Call) -> Decoded {
    in_blocks(call, |input, block, padding| SpaceToBatch { input, block, padding }.into())
}

fn batch_to_space(call: &mut Call) -> Decoded {
    in_blocks(call, |input, block, crops| BatchToSpace { input, block, crops }.into())
}

/// A sequence, which has one axis to cut into blocks, is taken as an image of width 1.
fn in_blocks(
    call: &mut Call,
    operation: fn(OperandId, [usize; 2], [[usize; 2]; 2]) -> Operation,
) -> Decoded {
    let input = call.input_coded_as_result(0)?;
    let (block, edges) = (call.sizes(1, "block")?, call.size_pairs(2, "list of edges")?);
    match (block.as_slice(), edges.as_slice()) {
        (&[height, width], &[rows, columns]) => {
            call.rearrange(input, operation(input, [height, width], [rows, columns]))
        }
        (&[height], &[rows]) => {
            let image = call.binder.expand_dims(input, 2)?;
            let operation = operation(image, [height, 1], [rows, [0, 0]]);
            let image = call.binder.add(operation, call.binder.element(input))?;
            let output = call.binder.squeeze(image, &[2])?;
            call.finish(&[output])
        }
        _ => Err(call.invalid("the block and the edges must both be for 1 or 2 axes")),
    }
}
