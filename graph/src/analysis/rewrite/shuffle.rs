//! Prepare prefers its channel shuffle to the one for any axis.

use super::{Fused, Rewriter};
use crate::node::{Input, OpNode};
use crate::nodes::{NodeResult, Values};
use crate::op::Op;

/// Smaller tensors are left to `AxisShuffle_8`. Only a constant has a size at that time.
const LEAST_BYTES: usize = 512;

pub(super) fn along_depth(rewriter: &mut Rewriter, node: &OpNode) -> NodeResult<Option<Fused>> {
    let (Op::AxisShuffle_8, &[data, axis, groups, min, max]) = (node.op, &node.inputs[..]) else {
        return Ok(None);
    };
    let int = |tensor: Input| Values::<i32>::new(&rewriter.constant(tensor)?.data).get(0);
    let bytes = rewriter.constant(data).map(|constant| constant.data.len());
    let suits = matches!((int(axis), int(groups)), (Some(-1 | 3), Some(2 | 4)))
        && bytes >= Some(LEAST_BYTES);
    Ok(suits.then(|| {
        let inputs = vec![groups, data, min, max];
        let node = OpNode { op: Op::QuantizedChannelShuffle_8, inputs, ..node.clone() };
        Fused { head: rewriter.current, node }
    }))
}
