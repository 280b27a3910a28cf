//! Moves between space, depth and batch.

use hexbridge_graph::Op;

use super::{Moved, Mover, define, operand, pad};
use crate::lower::{Builder, Lowered, decline};
use crate::model::OperandId;
use crate::model::operation::{BatchToSpace, DepthToSpace, SpaceToBatch, SpaceToDepth};

/// `[[top, bottom], [left, right]]`.
type Margins = [[usize; 2]; 2];

fn image(b: &mut Builder, id: OperandId) -> Lowered<Moved> {
    operand(b, id, b.shape(id)?)
}

fn depth_move(
    b: &mut Builder,
    input: OperandId,
    block: usize,
    [for_codes, for_words]: [Op; 2],
) -> Lowered {
    if block == 1 {
        return b.alias(input);
    }
    let (x, shape) = (image(b, input)?, b.shape(b.result())?);
    let inputs = [x.data, b.sizes(&[block])];
    let moved = Mover::new(for_codes, for_words, &inputs).append(b, x, shape);
    define(b, moved)
}

pub fn lower_space_to_depth(b: &mut Builder, op: &SpaceToDepth) -> Lowered {
    depth_move(b, op.input, op.block, [Op::SpaceToDepth_8, Op::SpaceToDepth_f])
}

pub fn lower_depth_to_space(b: &mut Builder, op: &DepthToSpace) -> Lowered {
    depth_move(b, op.input, op.block, [Op::DepthToSpace_8, Op::DepthToSpace_f])
}

pub fn lower_space_to_batch(b: &mut Builder, op: &SpaceToBatch) -> Lowered {
    let x = image(b, op.input)?;
    let moved = space_to_batch(b, x, op.block, op.padding);
    define(b, moved)
}

pub fn lower_batch_to_space(b: &mut Builder, op: &BatchToSpace) -> Lowered {
    let x = image(b, op.input)?;
    if b.operand(b.result()).ty.element_count() == 0 {
        decline!(Shape, "its crops leave nothing, and the runtime has no empty tensors");
    }
    let moved = batch_to_space(b, x, op.block, op.crops);
    define(b, moved)
}

/// Pads with the value 0, then gives each position within a block its own batches.
pub fn space_to_batch(b: &mut Builder, x: Moved, block: [usize; 2], pads: Margins) -> Moved {
    // The node leaves some of its padding unwritten if the input is narrower than the block.
    if x.coding.is_some() && x.shape[2] < block[1] {
        let x = pad(b, x, [[0, 0], pads[0], pads[1], [0, 0]], 0.0);
        return space_to_batch(b, x, block, [[0; 2]; 2]);
    }
    let [height, width] =
        [0, 1].map(|side| (pads[side][0] + x.shape[side + 1] + pads[side][1]) / block[side]);
    let inputs = [x.data, b.sizes(&block), b.size_pairs(&pads)];
    let shape = [x.shape[0] * block[0] * block[1], height, width, x.shape[3]];
    Mover::new(Op::SpaceToBatchND_8, Op::SpaceToBatchND_f, &inputs).append(b, x, shape)
}

/// The inverse of [`space_to_batch`].
pub fn batch_to_space(b: &mut Builder, x: Moved, block: [usize; 2], crops: Margins) -> Moved {
    let [height, width] =
        [0, 1].map(|side| x.shape[side + 1] * block[side] - crops[side][0] - crops[side][1]);
    let inputs = [x.data, b.sizes(&block), b.size_pairs(&crops)];
    let shape = [x.shape[0] / (block[0] * block[1]), height, width, x.shape[3]];
    Mover::new(Op::BatchToSpaceND_8, Op::BatchToSpaceND_f, &inputs).append(b, x, shape)
}
