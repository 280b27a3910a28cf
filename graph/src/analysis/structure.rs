//! The rules on ids, counts and wiring, which hold whatever the nodes compute.

use std::ops::RangeInclusive;

use crate::build::Build;
use crate::graph::Graph;
use crate::node::{Node, NodeId, NodeKind, OpNode, elements};
use crate::nodes::Family;
use crate::op::{Op, Role};
use crate::rule::Rule;
use crate::violation::Violation;

const IDS: RangeInclusive<NodeId> = NodeId(1)..=NodeId((1 << 31) - 1);
const CONSTANT_ELEMENTS: usize = 1 << 28;
const TENSOR_BYTES: usize = 1 << 31;

/// FastRPC counts a call's buffers in one byte each way, and the execution needs three going in.
pub const MOST_INPUTS: usize = 255 - 3;
/// The execution needs one of the buffers that come back.
pub const MOST_OUTPUTS: usize = 255 - 1;

fn ensure(holds: bool, rule: Rule, cause: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(rule, cause())) }
}

/// The rules that one node can break by itself, and so that an append can enforce.
pub fn check_node(node: &Node) -> Result<(), Violation> {
    let id = node.id;
    let check = || {
        ensure(IDS.contains(&id), Rule::I1, || format!("the id {id} is out of range"))?;
        match &node.kind {
            NodeKind::Op(node) => check_descriptors(node),
            NodeKind::Const(constant) => {
                let (shape, len) = (constant.shape, constant.data.len());
                let sizes_fit = shape.iter().all(|&size| size < CONSTANT_ELEMENTS);
                let fits = sizes_fit && elements(shape) < CONSTANT_ELEMENTS && len < TENSOR_BYTES;
                ensure(fits, Rule::I9, || {
                    format!("a constant {shape:?} of {len} bytes is too large")
                })
            }
        }
    };
    check().map_err(|violation| violation.at(node))
}

/// The same, with the rules that depend on the build.
pub fn check_node_for(node: &Node, build: Build) -> Result<(), Violation> {
    check_node(node)?;
    let Some(OpNode { op, inputs, .. }) = node.as_op() else { return Ok(()) };
    let has_half_pixel_flag = matches!(op.family(), Some(Family::Resize(_))) && inputs.len() == 6;
    let is_allowed = !has_half_pixel_flag || !Rule::S1.applies_to(build);
    ensure(build.has(*op), Rule::I3, || format!("{build} has no {op}"))
        .and(ensure(is_allowed, Rule::S1, || "it has a sixth input".into()))
        .map_err(|violation| violation.at(node))
}

fn check_descriptors(node: &OpNode) -> Result<(), Violation> {
    check_count("inputs", node.inputs.len(), node.op.input_counts())?;
    check_count("outputs", node.outputs.len(), node.op.output_counts())?;
    for (index, input) in node.inputs.iter().enumerate() {
        let id = input.src_id;
        ensure(IDS.contains(&id), Rule::I1, || format!("input {index} names the id {id}"))?;
    }
    check_output_sizes(node)
}

pub(super) fn check_output_sizes(node: &OpNode) -> Result<(), Violation> {
    node.outputs.iter().enumerate().try_for_each(|(index, output)| {
        let sizes = output.max_sizes.into_iter().chain([output.element_size, output.bytes()]);
        let fits = sizes.max() < Some(TENSOR_BYTES);
        ensure(fits, Rule::I9, || format!("output {index}, {output}, is too large"))
    })
}

fn check_count(what: &str, count: usize, allowed: RangeInclusive<usize>) -> Result<(), Violation> {
    ensure(allowed.contains(&count), Rule::I3, || match (*allowed.start(), *allowed.end()) {
        (least, usize::MAX) => format!("it has {count} {what}, but takes at least {least}"),
        (least, most) if least == most => format!("it has {count} {what}, but takes {least}"),
        (least, most) => format!("it has {count} {what}, but takes {least} to {most}"),
    })
}

/// Whether the tensors of an execution fit one FastRPC call.
pub(super) fn call_violations(graph: &Graph) -> impl Iterator<Item = Violation> {
    graph.iter().filter_map(|node| {
        let op = node.as_op()?;
        let (count, most) = match op.op.role() {
            Role::Input => (op.exchanged(), MOST_INPUTS),
            Role::Output => (op.exchanged(), MOST_OUTPUTS),
            Role::Compute(_) => return None,
        };
        let cause = || format!("it has {count} tensors, but a call carries at most {most}");
        (count > most).then(|| Violation::new(Rule::I19, cause()).at(node))
    })
}

/// Checks every node, and how they are wired.
pub(super) fn check(graph: &Graph, build: Build) -> Result<(), Violation> {
    for (position, node) in graph.iter().enumerate() {
        check_node_for(node, build)?;
        check_wiring(graph, position, node).map_err(|violation| violation.at(node))?;
    }
    let all = |role| {
        graph.iter().filter(move |node| node.as_op().is_some_and(|node| node.op.role() == role))
    };
    let batching = Role::Compute(Family::Batching);
    for (role, name, rule) in [
        (Role::Input, Op::INPUT, Rule::I10),
        (Role::Output, Op::OUTPUT, Rule::I12),
        (batching, Op::BatchSeqConfig, Rule::E1),
    ] {
        if let Some(second) = all(role).nth(1) {
            return Err(Violation::new(rule, format!("it is the second {name} node")).at(second));
        }
    }
    let mut ends = all(Role::Input).chain(all(Role::Output));
    let converting = ends.find(|node| node.as_op().is_some_and(OpNode::converts));
    if let (Some(node), Some(_)) = (converting, all(batching).next()) {
        return Err(Violation::new(Rule::E2, "it does not slice batches").at(node));
    }
    ensure(all(Role::Output).next().is_some(), Rule::I11, || "there is no OUTPUT node".into())
}

fn check_wiring(graph: &Graph, position: usize, node: &Node) -> Result<(), Violation> {
    let first = graph.position(node.id) == Some(position);
    ensure(first, Rule::I2, || "an earlier node has the same id".into())?;
    let Some(op_node @ OpNode { op, inputs, outputs, .. }) = node.as_op() else { return Ok(()) };
    let count = inputs.len() + outputs.len();
    ensure(!op_node.converts() || count.is_multiple_of(3), Rule::E4, || {
        format!("it has {count} tensors")
    })?;
    ensure(op.role() != Role::Input || !outputs.is_empty(), Rule::I10, || {
        "it has no outputs".into()
    })?;
    ensure(op.role() != Role::Output || !inputs.is_empty(), Rule::I11, || {
        "it has no inputs".into()
    })?;
    inputs.iter().enumerate().try_for_each(|(index, input)| {
        let id = input.src_id;
        ensure(id != node.id, Rule::I5, || format!("input {index} is its own output"))?;
        let Some(source) = graph.position(id).filter(|&source| source < position) else {
            let cause = format!("input {index} reads node {id}, which was not appended before it");
            return Err(Violation::new(Rule::I4, cause));
        };
        let count = graph.nodes()[source].as_op().map_or(1, |source| source.outputs.len());
        let wanted = input.output_idx as usize;
        ensure(wanted < count, Rule::I6, || {
            format!("input {index} reads output {wanted} of node {id}, which has {count}")
        })
    })
}
