//! Finds the Relu nodes that prepare would move into a Supernode.

use std::collections::HashSet;

use super::{Fused, Rewriter};
use crate::node::OpNode;
use crate::nodes::parameters::{Element, Form};
use crate::nodes::{Family, NodeResult};
use crate::op::Op;
use crate::require;

/// Follows a Relu's minimum back through the nodes that pass a range on and have no other reader.
pub(super) fn check(rewriter: &mut Rewriter, node: &OpNode) -> NodeResult<Option<Fused>> {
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
        let Some(family) = source.op.family() else { continue };
        #[expect(
            clippy::wildcard_enum_match_arm,
            reason = "prepare's search stops at any other node"
        )]
        let asked = match family {
            Family::Supernode(form, _) => match form {
                Form::Dense | Form::Dilated | Form::Grouped | Form::Transposed => {
                    inputs[form.output_range_input()]
                }
                Form::Depthwise | Form::FullyConnected => continue,
            },
            Family::DepthToSpace(Element::U8)
            | Family::SpaceToDepth(Element::U8)
            | Family::BatchToSpace(Element::U8)
            | Family::SpaceToBatch(Element::U8) => {
                pending.push(inputs[inputs.len() - 2]);
                continue;
            }
            Family::QuantizedConcat => {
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
