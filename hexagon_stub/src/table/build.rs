//! The calls that build a graph.

use std::ffi::c_int;

use hexbridge_graph::header::{
    hexagon_nn_const_node, hexagon_nn_input, hexagon_nn_op_node, hexagon_nn_output,
};
use hexbridge_graph::{NodeId, Op, OpNode, Output, Padding, Rule};

use super::{guard, raw, with_graph};
use crate::error::{Error, Result};
use crate::faults::Call;
use crate::lock;
use crate::op_ids::OpIds;
use crate::process::Process;

pub unsafe extern "C" fn append_const_node(
    handle: u64,
    graph: c_int,
    id: u32,
    batches: u32,
    height: u32,
    width: u32,
    depth: u32,
    data: *const u8,
    len: c_int,
) -> c_int {
    with_graph(handle, Call::AppendConstNode, graph, &mut |graph| {
        let shape = [batches, height, width, depth].map(|size| size as usize);
        // SAFETY: the caller's contract.
        let data = unsafe { raw::slice(data, len) }?;
        graph.append_constant(NodeId(id), shape, data)
    })
}

pub unsafe extern "C" fn append_const_node_list(
    handle: u64,
    graph: c_int,
    nodes: *const hexagon_nn_const_node,
    count: c_int,
) -> c_int {
    with_graph(handle, Call::AppendConstNodeList, graph, &mut |graph| {
        // SAFETY: the caller's contract.
        unsafe { raw::slice(nodes, count) }?.iter().try_for_each(|node| {
            let tensor = &node.tensor;
            let shape = [tensor.batches, tensor.height, tensor.width, tensor.depth];
            // SAFETY: the caller's contract.
            let data = unsafe { raw::slice(tensor.data, tensor.dataLen) }?;
            graph.append_constant(NodeId(node.node_id), shape.map(|size| size as usize), data)
        })
    })
}

pub extern "C" fn append_empty_const_node(
    handle: u64,
    graph: c_int,
    id: u32,
    batches: u32,
    height: u32,
    width: u32,
    depth: u32,
    len: u32,
) -> c_int {
    with_graph(handle, Call::AppendEmptyConstNode, graph, &mut |graph| {
        let shape = [batches, height, width, depth].map(|size| size as usize);
        graph.append_empty_constant(NodeId(id), shape, len as usize)
    })
}

pub unsafe extern "C" fn populate_const_node(
    handle: u64,
    graph: c_int,
    id: u32,
    data: *const u8,
    len: c_int,
    offset: u32,
) -> c_int {
    with_graph(handle, Call::PopulateConstNode, graph, &mut |graph| {
        // SAFETY: the caller's contract.
        let data = unsafe { raw::slice(data, len) }?;
        graph.constant_piece(NodeId(id), offset as usize, data.len())?.copy_from_slice(data);
        Ok(())
    })
}

pub unsafe extern "C" fn append_node(
    handle: u64,
    graph: c_int,
    id: u32,
    op: u32,
    padding: u32,
    inputs: *const hexagon_nn_input,
    input_count: c_int,
    outputs: *const hexagon_nn_output,
    output_count: c_int,
) -> c_int {
    let node = hexagon_nn_op_node {
        node_id: id,
        operation: op,
        padding,
        inputs: inputs.cast_mut(),
        inputsLen: input_count,
        outputs: outputs.cast_mut(),
        outputsLen: output_count,
    };
    // SAFETY: the caller's contract.
    guard(handle, Call::AppendNode, Some(graph), &mut |process| unsafe {
        append_ops(process, graph, &[node])
    })
}

pub unsafe extern "C" fn append_node_list(
    handle: u64,
    graph: c_int,
    nodes: *const hexagon_nn_op_node,
    count: c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    guard(handle, Call::AppendNodeList, Some(graph), &mut |process| unsafe {
        append_ops(process, graph, raw::slice(nodes, count)?)
    })
}

/// # Safety
/// Each node's pointers are null or valid for their counts. They are only read.
unsafe fn append_ops(process: &Process, graph: c_int, nodes: &[hexagon_nn_op_node]) -> Result<()> {
    let graph = process.graph(graph)?;
    nodes.iter().try_for_each(|node| {
        // SAFETY: the caller's promise.
        let (inputs, outputs) = unsafe {
            (raw::slice(node.inputs, node.inputsLen)?, raw::slice(node.outputs, node.outputsLen)?)
        };
        let op = OpNode {
            op: op_of(&process.op_ids, node.operation)?,
            // An op with a window refuses NA, and the others ignore their padding.
            padding: Padding::from_raw(node.padding).unwrap_or_default(),
            inputs: inputs.iter().map(|&input| input.into()).collect(),
            outputs: outputs.iter().map(output_of).collect::<Result<_>>()?,
        };
        lock(&graph.state).append_op(NodeId(node.node_id), op, process.build)
    })
}

pub extern "C" fn prepare(handle: u64, graph: c_int) -> c_int {
    guard(handle, Call::Prepare, Some(graph), &mut |process| process.prepare(graph))
}

fn op_of(ids: &OpIds, id: u32) -> Result<Op> {
    match ids.name(id) {
        None => Err(Error::broken(Rule::I3, format!("there is no op {id}"))),
        Some("Const") => Err(Error::broken(Rule::I3, "a constant takes append_const_node")),
        Some(name) => {
            Op::from_name(name).ok_or_else(|| Error::NotSimulated(format!("the op {name}")))
        }
    }
}

/// Only the last four sizes count.
fn output_of(output: &hexagon_nn_output) -> Result<Output> {
    let rank = output.rank;
    let sizes = output.max_sizes.get(..rank as usize);
    let sizes = sizes.ok_or_else(|| Error::Argument(format!("an output has the rank {rank}")))?;
    let mut max_sizes = [1; 4];
    max_sizes.iter_mut().rev().zip(sizes.iter().rev()).for_each(|(to, &size)| *to = size as usize);
    Ok(Output::new(max_sizes, output.elementsize as usize))
}
