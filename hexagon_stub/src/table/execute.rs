//! The call that runs a graph.

use std::ffi::c_int;

use hexbridge_graph::Shape;
use hexbridge_graph::sys::hexagon_nn_tensordef;

use super::{guard, raw};
use crate::error::{Error, Result};
use crate::faults::Call;
use crate::graph::GraphState;
use crate::lock;
use crate::process::Process;
use crate::program::{InputTensor, Request};

pub unsafe extern "C" fn execute_new(
    handle: u64,
    graph: c_int,
    inputs: *const hexagon_nn_tensordef,
    input_count: c_int,
    outputs: *mut hexagon_nn_tensordef,
    output_count: c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    guard(handle, Call::Execute, Some(graph), &mut |process| unsafe {
        run(process, graph, inputs, input_count, outputs, output_count)
    })
}

/// # Safety
/// As for `execute_new`.
pub(super) unsafe fn run(
    process: &Process,
    graph: c_int,
    inputs: *const hexagon_nn_tensordef,
    input_count: c_int,
    outputs: *mut hexagon_nn_tensordef,
    output_count: c_int,
) -> Result<()> {
    let graph = process.graph(graph)?;
    let mut state = lock(&graph.state);
    // SAFETY: the same contract.
    let result = unsafe { run_locked(&mut state, inputs, input_count, outputs, output_count) };
    lock(&graph.log).append(&state.take_printed());
    result
}

/// # Safety
/// As for `execute_new`.
unsafe fn run_locked(
    graph: &mut GraphState,
    inputs: *const hexagon_nn_tensordef,
    input_count: c_int,
    outputs: *mut hexagon_nn_tensordef,
    output_count: c_int,
) -> Result<()> {
    // SAFETY: the caller's contract. Neither slice is used once outputs are written.
    let (inputs, sinks) =
        unsafe { (raw::slice(inputs, input_count)?, raw::slice(outputs, output_count)?) };
    for tensor in inputs.iter().chain(sinks) {
        raw::array(tensor.data, tensor.dataLen)?;
    }
    // SAFETY: the caller's contract. All data is read before any output is written.
    let data = |tensor: &hexagon_nn_tensordef| unsafe { raw::slice(tensor.data, tensor.dataLen) };
    let request = Request {
        input_count: inputs.len(),
        input: &|index| {
            let tensor = &inputs[index];
            let shape = [tensor.batches, tensor.height, tensor.width, tensor.depth];
            InputTensor {
                shape: shape.map(|size| size as usize),
                data: data(tensor).unwrap_or_default(),
                valid_len: tensor.data_valid_len as usize,
            }
        },
        output_count: sinks.len(),
        output_buffer: &|index| data(&sinks[index]).unwrap_or_default(),
    };
    let mut result = Ok(());
    for (index, (shape, data)) in graph.execute(&request)?.enumerate() {
        // SAFETY: there are as many results as descriptors, whose pointers were checked above.
        result = result.and(unsafe { deliver(index, &mut *outputs.add(index), shape, data) });
    }
    result
}

/// Describes a result, and copies it if it fits.
///
/// # Safety
/// `sink.data` is valid for writes of `sink.dataLen` bytes.
unsafe fn deliver(
    index: usize,
    sink: &mut hexagon_nn_tensordef,
    shape: Option<Shape>,
    data: &[u8],
) -> Result<()> {
    if let Some(shape) = shape {
        [sink.batches, sink.height, sink.width, sink.depth] = shape.map(|size| size as u32);
    }
    sink.data_valid_len = shape.map_or(0, |_| data.len() as u32);
    let capacity = raw::count(sink.dataLen)?;
    if data.len() > capacity {
        return Err(Error::BufferTooSmall { index, needed: data.len(), capacity });
    }
    // SAFETY: it fits, and the caller's buffer is none of the simulator's.
    unsafe { sink.data.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
    Ok(())
}
