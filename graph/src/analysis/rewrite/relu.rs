//! Finds the Relu nodes that prepare would move into a Supernode.

use std::collections::HashSet;

use super::{Fused, Rewriter};
use crate::node::OpNode;
use crate::nodes::Outcome;
use crate::op::Op;
use crate::require;

/// Follows a Relu's minimum back through the nodes that pass a range on and have no other reader.
pub(super) fn check(rewriter: &mut Rewriter, node: &OpNode) -> Outcome<Option<Fused>> {
    if node.op != Op::QuantizedRelu_8 {
        return Ok(None);
    }
    let (mut pending, mut seen) = (vec![node.inputs[1]], HashSet::new());
    while let Some(min) = pending.pop() {
        let id = min.src_id;
        let Some(source) =
            rewriter.producer(min).filter(|_| rewriter.readers[&id] == 1 && seen.insert(id))
        else {
            continue;
        };
        let inputs = &source.inputs;
        let asked = match source.op {
            Op::Supernode_8x8p32to8 => inputs[10],
            Op::QuantizedDilatedConv2d_8x8p32to8
            | Op::QuantizedGroupedConv2d_8x8p32to8
            | Op::QuantizedTransposeConv2d_8x8p32to8 => inputs[11],
            Op::DepthToSpace_8
            | Op::SpaceToDepth_8
            | Op::BatchToSpaceND_8
            | Op::SpaceToBatchND_8 => {
                pending.push(inputs[inputs.len() - 2]);
                continue;
            }
            Op::QuantizedConcat_8 => {
                let parts = (inputs.len() - 1) / 3;
                pending.extend(&inputs[1 + parts..][..parts]);
                continue;
            }
            _ => continue,
        };
        let lowest = rewriter.float(asked).unwrap_or_default();
        require!(
            lowest >= 0.0,
            V4,
            "its minimum comes from node {id}, which is asked for {lowest}"
        );
    }
    Ok(None)
}
