//! Operators on an image's height and width, without weights.

use super::{Call, Decoded};
use crate::model::operation::{
    BatchToSpace, DepthToSpace, Interpolation, Pool, PoolKind, Resize, Sampling, SpaceToBatch,
    SpaceToDepth,
};
use crate::model::{OperandId, Operation, Window};

pub(super) fn pool(call: &mut Call, kind: PoolKind) -> Decoded {
    let (input, size) = (call.input(0)?, call.extent("window", call.options.filter)?);
    let window = Window::new(call.extent("stride", call.options.stride)?, call.options.padding);
    call.compute(Pool { input, kind, size, window, activation: call.activation()? })
}

pub(super) fn resize(call: &mut Call, interpolation: Interpolation) -> Decoded {
    let (input, size) = (call.input(0)?, call.input(1)?);
    let size = call.binder.size_array("new size", size)?;
    let sampling = match (call.options.align_corners, call.options.half_pixel_centers) {
        (true, _) => Sampling::AlignCorners,
        (_, true) => Sampling::HalfPixel,
        _ => Sampling::Asymmetric,
    };
    call.rearrange(input, Resize { input, interpolation, sampling, size })
}

pub(super) fn space_to_depth(call: &mut Call) -> Decoded {
    let (input, block) = (call.input(0)?, call.binder.size("block", call.options.block_size)?);
    call.rearrange(input, SpaceToDepth { input, block })
}

pub(super) fn depth_to_space(call: &mut Call) -> Decoded {
    let (input, block) = (call.input(0)?, call.binder.size("block", call.options.block_size)?);
    call.rearrange(input, DepthToSpace { input, block })
}

pub(super) fn space_to_batch(call: &mut Call) -> Decoded {
    in_blocks(call, |input, block, padding| SpaceToBatch { input, block, padding }.into())
}

pub(super) fn batch_to_space(call: &mut Call) -> Decoded {
    in_blocks(call, |input, block, crops| BatchToSpace { input, block, crops }.into())
}

/// A sequence, which has one axis to cut into blocks, is taken as an image of width 1.
fn in_blocks(
    call: &mut Call,
    operation: fn(OperandId, [usize; 2], [[usize; 2]; 2]) -> Operation,
) -> Decoded {
    let input = call.input(0)?;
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
            call.give(&[output])
        }
        _ => Err(call.invalid("the block and the edges must both be for 1 or 2 axes")),
    }
}
