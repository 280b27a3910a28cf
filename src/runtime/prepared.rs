//! One graph in a runtime, from `init` to `teardown`.

use std::ffi::{CStr, c_int};
use std::sync::{Mutex, PoisonError};

use hexbridge_graph::sys::{
    hexagon_nn_input, hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef,
};
use hexbridge_graph::{Graph, Node, NodeId, NodeKind, Op, Output, check, status};

use super::{Runtime, RuntimeError};
use crate::{Error, InputError};

/// Enough of the runtime's log to hold the lines about one failure.
const LOG_BYTES: usize = 16 * 1024;

/// A graph that is ready to execute. Dropping it tears it down.
pub struct PreparedGraph {
    runtime: Runtime,
    id: c_int,
    /// The runtime keeps a graph's tensor lists in the graph, so executions must take turns.
    buffers: Mutex<Buffers>,
}

/// The bridge's own memory for a graph's inputs and outputs.
#[derive(Default)]
struct Buffers {
    inputs: Vec<hexagon_nn_tensordef>,
    outputs: Vec<hexagon_nn_tensordef>,
    /// What the inputs, then the outputs, point to.
    data: Vec<Vec<u8>>,
}

// SAFETY: the pointers in the lists point into `data`, which moves with them.
unsafe impl Send for Buffers {}

impl Buffers {
    fn new(graph: &Graph) -> Self {
        let node = |op| graph.iter().filter_map(Node::as_op).filter(move |node| node.op == op);
        let inputs: Vec<Output> = node(Op::INPUT).flat_map(|node| node.outputs.clone()).collect();
        let sources = node(Op::OUTPUT).flat_map(|node| &node.inputs);
        let output_lens = sources.filter_map(|source| match &graph.get(source.src_id)?.kind {
            NodeKind::Const(constant) => Some(constant.data.len()),
            NodeKind::Op(node) => Some(node.outputs.get(source.output_idx as usize)?.bytes()),
        });
        let mut data = Vec::new();
        let mut tensor = |len: usize, shape: [usize; 4]| {
            let ([batches, height, width, depth], mut bytes) =
                (shape.map(|size| size as u32), vec![0; len]);
            let pointer = bytes.as_mut_ptr();
            data.push(bytes);
            hexagon_nn_tensordef {
                batches,
                height,
                width,
                depth,
                data: pointer,
                dataLen: len as _,
                data_valid_len: len as _,
                unused: 0,
            }
        };
        let inputs = inputs.iter().map(|input| tensor(input.bytes(), input.max_sizes)).collect();
        let outputs = output_lens.map(|len| tensor(len, [0; 4])).collect();
        Self { inputs, outputs, data }
    }
}

impl PreparedGraph {
    pub(super) fn new(runtime: Runtime, graph: &Graph) -> Result<Self, RuntimeError> {
        check(graph).map_err(RuntimeError::Violation)?;
        if let Some(node) =
            graph.iter().filter_map(Node::as_op).find(|node| !runtime.target().has(node.op))
        {
            return Err(RuntimeError::MissingNode(node.op));
        }
        let (table, handle, mut id) = (runtime.0.table, runtime.0.handle, 0);
        // SAFETY: `runtime` keeps the table and the handle valid, here and in every call below.
        let status = unsafe { (table.init)(handle, &raw mut id) };
        if status != status::OK {
            return Err(RuntimeError::Call { call: "init", status, log: String::new() });
        }
        let prepared = Self { runtime, id, buffers: Mutex::new(Buffers::new(graph)) };
        graph.iter().try_for_each(|node| prepared.append(node))?;
        // SAFETY: the graph is live.
        prepared.outcome("prepare", unsafe { (table.prepare)(handle, id) })?;
        Ok(prepared)
    }

    fn append(&self, node: &Node) -> Result<(), RuntimeError> {
        let (table, handle) = (&self.runtime.0.table, self.runtime.0.handle);
        match &node.kind {
            NodeKind::Const(constant) => {
                let ([b, h, w, d], data) = (constant.shape.map(|size| size as u32), &constant.data);
                // SAFETY: the pointer and the length are those of one slice.
                let status = unsafe {
                    (table.append_const_node)(
                        handle,
                        self.id,
                        node.id.0,
                        b,
                        h,
                        w,
                        d,
                        data.as_ptr(),
                        data.len() as _,
                    )
                };
                self.outcome("append_const_node", status)
            }
            NodeKind::Op(op) => {
                let inputs: Vec<hexagon_nn_input> =
                    op.inputs.iter().map(|&input| input.into()).collect();
                let outputs: Vec<hexagon_nn_output> =
                    op.outputs.iter().map(|&output| output.into()).collect();
                let (op_id, padding) = (self.runtime.0.op_ids[&op.op], op.padding as u32);
                // SAFETY: each pointer and its length are those of one slice.
                let status = unsafe {
                    (table.append_node)(
                        handle,
                        self.id,
                        node.id.0,
                        op_id,
                        padding,
                        inputs.as_ptr(),
                        inputs.len() as _,
                        outputs.as_ptr(),
                        outputs.len() as _,
                    )
                };
                self.outcome("append_node", status)
            }
        }
    }

    fn outcome(&self, call: &'static str, status: c_int) -> Result<(), RuntimeError> {
        if status == status::OK {
            return Ok(());
        }
        let mut log = vec![0; LOG_BYTES + 1];
        // SAFETY: the buffer is longer than the length given.
        unsafe {
            (self.runtime.0.table.getlog)(
                self.runtime.0.handle,
                self.id,
                log.as_mut_ptr(),
                LOG_BYTES as _,
            )
        };
        let log = CStr::from_bytes_until_nul(&log)
            .unwrap_or_default()
            .to_string_lossy()
            .trim()
            .to_owned();
        Err(RuntimeError::Call { call, status, log })
    }

    /// Executes the graph on inputs of the shapes that its `INPUT` node declares, and gives the
    /// bytes of each output.
    pub fn execute(&self, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>, Error> {
        {
            let buffers = self.buffers.lock().unwrap_or_else(PoisonError::into_inner);
            let declared = buffers.inputs.iter().map(|input| input.dataLen as usize);
            InputError::check_sizes("input", inputs.iter().map(|input| input.len()), declared)?;
        }
        let mut outputs = Vec::new();
        self.exchange(
            &mut |index, buffer| buffer.copy_from_slice(inputs[index]),
            &mut |_, bytes| {
                outputs.push(bytes.to_vec());
                Ok(())
            },
        )?;
        Ok(outputs)
    }

    /// Has `fill` write each input, executes, and shows `drain` each output. It allocates nothing.
    pub(crate) fn exchange(
        &self,
        fill: &mut dyn FnMut(usize, &mut [u8]),
        drain: &mut dyn FnMut(usize, &[u8]) -> Result<(), RuntimeError>,
    ) -> Result<(), Error> {
        let mut buffers = self.buffers.lock().unwrap_or_else(PoisonError::into_inner);
        let Buffers { inputs, outputs, data } = &mut *buffers;
        let (input_data, output_data) = data.split_at_mut(inputs.len());
        input_data.iter_mut().enumerate().for_each(|(index, bytes)| fill(index, bytes));
        let (table, handle) = (&self.runtime.0.table, self.runtime.0.handle);
        // SAFETY: each tensor points to a buffer of its `dataLen`, which nothing else uses meanwhile.
        let status = unsafe {
            (table.execute_new)(
                handle,
                self.id,
                inputs.as_ptr(),
                inputs.len() as _,
                outputs.as_mut_ptr(),
                outputs.len() as _,
            )
        };
        self.outcome("execute_new", status)?;
        for (index, (output, bytes)) in outputs.iter().zip(output_data).enumerate() {
            drain(index, &bytes[..bytes.len().min(output.data_valid_len as usize)])?;
        }
        Ok(())
    }

    /// The cycles of the last execution, where a vendor's runtime counts them.
    pub fn last_cycles(&self) -> Option<u64> {
        let count =
            self.runtime.0.table.last_execution_cycles.filter(|_| !self.runtime.is_simulator())?;
        let (mut low, mut high) = (0, 0);
        // SAFETY: both pointers are to live numbers.
        let status = unsafe { count(self.runtime.0.handle, self.id, &raw mut low, &raw mut high) };
        (status == status::OK).then_some(u64::from(high) << 32 | u64::from(low))
    }

    /// Makes each node's counter start again from zero.
    pub(crate) fn reset_counters(&self) -> Result<(), Error> {
        /// The event that counts processor cycles.
        const CYCLES: u32 = 0;
        // SAFETY: the graph is live.
        let status = unsafe {
            (self.runtime.0.table.reset_perfinfo)(self.runtime.0.handle, self.id, CYCLES)
        };
        Ok(self.outcome("reset_perfinfo", status)?)
    }

    /// The counter of each node that ran, in order. `nodes` is how many were sent.
    pub(crate) fn counters(&self, nodes: usize) -> Result<Vec<(NodeId, u64)>, Error> {
        // Prepare expands some nodes into several.
        let mut entries = vec![hexagon_nn_perfinfo::default(); 8 * nodes + 64];
        let (table, handle, mut count) = (&self.runtime.0.table, self.runtime.0.handle, 0);
        // SAFETY: the pointer and the capacity are those of one slice.
        let status = unsafe {
            (table.get_perfinfo)(
                handle,
                self.id,
                entries.as_mut_ptr(),
                entries.len() as _,
                &raw mut count,
            )
        };
        self.outcome("get_perfinfo", status)?;
        let counter = |entry: &hexagon_nn_perfinfo| {
            (NodeId(entry.node_id), u64::from(entry.counter_hi) << 32 | u64::from(entry.counter_lo))
        };
        Ok(entries.iter().take(count as usize).map(counter).collect())
    }
}

impl Drop for PreparedGraph {
    fn drop(&mut self) {
        // SAFETY: the graph is live, and is not used again.
        let status = unsafe { (self.runtime.0.table.teardown)(self.runtime.0.handle, self.id) };
        if status != status::OK {
            log::warn!("hexagon_nn_teardown failed with status {status}");
        }
    }
}

impl std::fmt::Debug for PreparedGraph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PreparedGraph").field("id", &self.id).finish()
    }
}
