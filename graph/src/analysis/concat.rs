//! The rules on a concatenation and its neighbours: Supernodes that prepare makes write in place,
//! and a channel shuffle that it merges in.

use std::collections::HashSet;

use super::Analysis;
use crate::node::{Input, NodeId, OpNode};
use crate::nodes::parameters::Form;
use crate::nodes::{FULL_MARGIN, Family};
use crate::op::Op;
use crate::range::Range;
use crate::rule::Rule;
use crate::violation::Violation;

const DEPTH_AXIS: [u8; 4] = 3i32.to_le_bytes();

/// If a concatenation breaks L2 or L3: the input that needs a node before it, and the violation.
pub(super) fn conflict(analysis: &Analysis, node: &OpNode) -> Option<(usize, Violation)> {
    if node.op != Op::QuantizedConcat_8 {
        return None;
    }
    let parts = &node.inputs[1..=(node.inputs.len() - 1) / 3];
    let ranges: Vec<_> =
        parts.iter().map(|&part| supernode_range(analysis, part)).collect::<Option<_>>()?;
    let mut seen = HashSet::new();
    if let Some(repeat) = parts.iter().position(|part| !seen.insert(part)) {
        let cause = format!("the result of a Supernode, {}, is listed twice", parts[repeat]);
        return Some((1 + repeat, Violation::new(Rule::L3, cause)));
    }
    if parts.len() == 1 && analysis.data(node.inputs[0]) != Some(&DEPTH_AXIS) {
        let cause = "its only input comes from a Supernode, and the axis is not the depth";
        return Some((1, Violation::new(Rule::L3, cause)));
    }
    let other = ranges.iter().position(|range| *range != ranges[0])?;
    let cause = format!("it joins Supernodes with the ranges {} and {}", ranges[0], ranges[other]);
    Some((1 + other, Violation::new(Rule::L2, cause)))
}

impl Analysis {
    /// Whether a node is a concatenation for which prepare makes the Supernodes before it write
    /// into one tensor.
    pub(crate) fn joins_in_place(
        &self,
        node: &OpNode,
        is_read_once: impl Fn(NodeId) -> bool,
    ) -> bool {
        let writes_in_place = |&part: &Input| {
            supernode_range(self, part).is_some()
                && is_read_once(part.src_id)
                && self.shape_or_room(part)[3].is_multiple_of(32)
        };
        node.op == Op::QuantizedConcat_8
            && self.data(node.inputs[0]) == Some(&DEPTH_AXIS)
            && node.outputs[0].max_sizes[1..3] != [1, 1]
            && node.inputs[1..=node.inputs.len() / 3].iter().all(writes_in_place)
    }
}

/// The range asked of the Supernode that a tensor comes from, directly or through max pools.
fn supernode_range(analysis: &Analysis, tensor: Input) -> Option<Range> {
    let producer = |tensor: Input| analysis.prepared.get(tensor.src_id)?.as_op();
    let mut node = producer(tensor)?;
    while node.op == Op::QuantizedMaxPool_8 {
        node = producer(node.inputs[0])?;
    }
    let Family::Supernode(form, _) = node.op.family()? else { return None };
    let writes_in_place = match form {
        Form::Dense => true,
        Form::Transposed => analysis.shape(node.inputs[7]) == Some([1; 4]),
        Form::Depthwise | Form::FullyConnected | Form::Dilated | Form::Grouped => false,
    };
    let at = writes_in_place.then(|| form.output_range_input())?;
    // A range that adapts rules out writing in place.
    analysis.range(node.inputs[at], node.inputs[at + 1]).filter(|range| range.span().is_finite())
}

/// If a channel shuffle breaks L11: prepare merges it with the concatenation that it is wired to.
pub(super) fn merged_shuffle(analysis: &Analysis, node: &OpNode) -> Option<Violation> {
    let source = node.inputs.get(1).filter(|_| node.op == Op::QuantizedChannelShuffle_8)?.src_id;
    let concat = analysis.prepared.get(source)?.as_op()?;
    let is_wired = concat.op == Op::QuantizedConcat_8 && node.inputs[1..] == source.outputs::<3>();
    let is_d32 = [2_i32, 4]
        .iter()
        .any(|groups| analysis.data(node.inputs[0]) == Some(&groups.to_le_bytes()));
    if !is_wired || !is_d32 || analysis.data(concat.inputs[0]) != Some(&DEPTH_AXIS) {
        return None;
    }
    let margins = concat.inputs[1..=(concat.inputs.len() - 1) / 3]
        .iter()
        .filter_map(|&part| analysis.fact(part));
    let margin =
        margins.map(|fact| fact.layout.margin()).min().filter(|&margin| margin < FULL_MARGIN)?;
    Some(Violation::new(
        Rule::L11,
        format!("an input of node {source} has a left margin of {margin}"),
    ))
}
