//! What a tensor's shape costs on the DSP, which works on 4 pixels of 32 channels at a time.

use hexbridge_graph::Shape;

use super::Builder;
use crate::model::OperandId;

/// Channels per block.
pub(super) const BLOCK: usize = 32;

/// Half packets to take a block out of the internal layout, to put one into it, and to start the nodes.
const LEAVE: u64 = 10;
const ENTER: u64 = 3;
const START: u64 = 2000;

/// The blocks of a tensor, with those that only fill its rows up.
pub(super) fn blocks([batch, height, width, depth]: Shape) -> u64 {
    [batch, height, width.next_multiple_of(4), depth.div_ceil(BLOCK)]
        .iter()
        .map(|&size| size as u64)
        .product()
}

/// In half packets.
pub(super) fn reshape_cost(from: Shape, to: Shape) -> u64 {
    if from == to { 0 } else { blocks(from) * LEAVE + blocks(to) * ENTER + START }
}

/// The shapes in which to read two operands element by element. Where they have one shape of their
/// `own`, a tighter one that the later of them comes in spares a reshape.
pub(super) fn for_pair(b: &Builder, ids: [OperandId; 2], own: [Shape; 2]) -> [Shape; 2] {
    let given = b.given_shape(ids[0].max(ids[1]));
    let tighter = given
        .filter(|&given| b.may_rearrange && own[0] == own[1] && blocks(given) < blocks(own[0]));
    tighter.map_or(own, |shape| [shape; 2])
}
