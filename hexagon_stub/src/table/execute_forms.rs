//! The other forms of `execute_new`.

use std::ffi::c_int;

use hexbridge_graph::header::{
    NN_EXECUTE_BUFFER_SIZE_ERROR, NN_EXECUTE_ERROR, NN_EXECUTE_GRAPH_NOT_FOUND,
    NN_EXECUTE_GRAPH_NOT_PREPARED, NN_EXECUTE_SUCCESS, hexagon_nn_execute_info,
    hexagon_nn_tensordef,
};
use hexbridge_graph::{NodeId, Rule};

use super::{execute, guard, raw};
use crate::error::Error;
use crate::faults::Call;
use crate::lock;
use crate::process::Process;

/// For a graph with one input and one output.
pub unsafe extern "C" fn execute(
    handle: u64,
    graph: c_int,
    batches: u32,
    height: u32,
    width: u32,
    depth: u32,
    data: *const u8,
    len: c_int,
    batches_out: *mut u32,
    height_out: *mut u32,
    width_out: *mut u32,
    depth_out: *mut u32,
    data_out: *mut u8,
    capacity: c_int,
    len_out: *mut u32,
) -> c_int {
    guard(handle, Call::Execute, Some(graph), &mut |process| {
        let reports = [batches_out, height_out, width_out, depth_out, len_out];
        reports.iter().try_for_each(|&report| raw::non_null(report))?;
        let (data, data_valid_len) = (data.cast_mut(), len.cast_unsigned());
        let input = hexagon_nn_tensordef {
            batches,
            height,
            width,
            depth,
            data,
            dataLen: len,
            data_valid_len,
            unused: 0,
        };
        let mut output =
            hexagon_nn_tensordef { data: data_out, dataLen: capacity, data_valid_len: 0, ..input };
        // SAFETY: the descriptors hold the caller's buffers, and the input is only read.
        let result = unsafe { execute::run(process, graph, &input, 1, &mut output, 1) };
        let values =
            [output.batches, output.height, output.width, output.depth, output.data_valid_len];
        // SAFETY: none is null, so the caller vouches for them.
        reports.into_iter().zip(values).for_each(|(report, value)| unsafe { report.write(value) });
        result
    })
}

/// A failure of the graph goes into `info`. Only one of the call itself gives a status.
pub unsafe extern "C" fn execute_with_info(
    handle: u64,
    graph: c_int,
    inputs: *const hexagon_nn_tensordef,
    input_count: c_int,
    outputs: *mut hexagon_nn_tensordef,
    output_count: c_int,
    info: *mut hexagon_nn_execute_info,
) -> c_int {
    guard(handle, Call::Execute, Some(graph), &mut |process| {
        raw::non_null(info)?;
        // SAFETY: it is not null, so the caller vouches for it.
        let info = unsafe { &mut *info };
        // SAFETY: the caller's contract.
        let extra = unsafe { raw::slice_mut(info.extraInfo, info.extraInfoLen) }?;
        extra.fill(0);
        (info.result, info.extraInfoValidLen) = (NN_EXECUTE_SUCCESS, 0);
        // SAFETY: the caller's contract.
        let result =
            unsafe { execute::run(process, graph, inputs, input_count, outputs, output_count) };
        let Err(error) = result else { return Ok(()) };
        process.record(Call::Execute.name(), Some(graph), &error);
        let node;
        (info.result, node) = outcome(process, graph, &error);
        if let Some((node, room)) = node.zip(extra.first_chunk_mut::<12>()) {
            *room = bytemuck::cast([node.0, process.op_id(graph, node)?, 0]);
            info.extraInfoValidLen = room.len() as u32;
        }
        Ok(())
    })
}

/// The result that stands for an error, and the node that met it.
fn outcome(process: &Process, graph: c_int, error: &Error) -> (u32, Option<NodeId>) {
    match error {
        Error::NoGraph(_) => (NN_EXECUTE_GRAPH_NOT_FOUND, None),
        Error::Violation(found) if found.rule == Rule::I15 => (NN_EXECUTE_GRAPH_NOT_PREPARED, None),
        Error::Violation(found) => (NN_EXECUTE_ERROR, found.node),
        Error::BufferTooSmall { .. } => {
            let output = process.graph(graph).ok().and_then(|it| lock(&it.state).output_node());
            (NN_EXECUTE_BUFFER_SIZE_ERROR, output)
        }
        Error::NotSimulated(_)
        | Error::Argument(_)
        | Error::UnknownOption(_)
        | Error::OutOfMemory(_)
        | Error::Fault(_)
        | Error::Bug(_) => (NN_EXECUTE_ERROR, None),
    }
}
