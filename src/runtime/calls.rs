//! The table of C functions, as safe calls.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int};

use hexbridge_graph::sys::{hexagon_nn_input, hexagon_nn_output};
use hexbridge_graph::{Constant, FunctionTable, NodeId, Op, OpNode, status};
use hexbridge_kernels::OutOfMemory;

use super::failure::{FailedCall, NO_ANSWER};
use super::staging::Staging;

/// How many times a call is tried while it is being interrupted.
const ATTEMPTS: usize = 4;
/// More ops than any runtime has.
const MAX_OPS: u32 = 4096;
/// The size of a graph's log.
const LOG_BYTES: usize = 512 * 1024;
/// How many lines to keep from the end of a log, where a failure is described.
const LOG_LINES: usize = 40;
/// The words in an entry of `get_perfinfo`, unless the library has a layout of its own.
pub(super) const COUNTER_WORDS: usize = 4;

pub(super) type CallResult<T = ()> = Result<T, FailedCall>;
pub(super) type GraphId = c_int;

/// What a node's counter counts.
#[derive(Clone, Copy)]
pub(super) enum Event {
    Cycles = 0,
    Microseconds = 5,
}

/// The calls of one DSP process.
#[derive(Clone, Copy)]
pub(super) struct Calls<'a> {
    table: &'a FunctionTable,
    handle: u64,
    /// The call that found the process gone. No further call is made, because in the next process
    /// the same graph ids would name other graphs.
    lost: &'a Cell<Option<FailedCall>>,
}

impl<'a> Calls<'a> {
    /// # Safety
    /// For `'a`, the table's entries follow `hexagon_nn.h` when given `handle`.
    pub unsafe fn new(
        table: &'a FunctionTable,
        handle: u64,
        lost: &'a Cell<Option<FailedCall>>,
    ) -> Self {
        Self { table, handle, lost }
    }

    /// Makes a call that must not take effect twice.
    fn once(self, call: &'static str, body: &mut dyn FnMut(u64) -> c_int) -> CallResult {
        self.lost.get().map_or(Ok(()), Err)?;
        let failed = FailedCall { call, status: body(self.handle) };
        if failed.status == status::OK { Ok(()) } else { Err(self.record(failed)) }
    }

    fn record(self, failed: FailedCall) -> FailedCall {
        self.lost.set(Some(failed).filter(|failed| failed.is_fatal()));
        failed
    }

    /// Makes a call, and again if it is interrupted. `body` is given the handle.
    pub fn call(self, call: &'static str, body: &mut dyn FnMut(u64) -> c_int) -> CallResult {
        for _ in 1..ATTEMPTS {
            match self.once(call, body) {
                Err(failed) if failed.status == status::INTERRUPTED => {}
                result => return result,
            }
        }
        self.once(call, body)
    }

    pub fn version(self) -> CallResult<i32> {
        let mut version = 0;
        // SAFETY: the pointer is to a live number.
        self.call("version", &mut |h| unsafe { (self.table.version)(h, &raw mut version) })?;
        Ok(version)
    }

    pub fn config(self) -> CallResult {
        // SAFETY: it takes no pointer.
        self.call("config", &mut |h| unsafe { (self.table.config)(h) })
    }

    pub fn set_powersave_level(self, level: u32) -> CallResult {
        // SAFETY: it takes no pointer.
        self.call("set_powersave_level", &mut |h| unsafe {
            (self.table.set_powersave_level)(h, level)
        })
    }

    /// `None` if the runtime has no such op, or the library cannot ask by name.
    fn op_id(self, name: &str) -> CallResult<Option<u32>> {
        let Some(look_up) = self.table.op_name_to_id else { return Ok(None) };
        let (name, mut id) = (CString::new(name).unwrap_or_default(), 0);
        // SAFETY: the name ends in NUL, and the other pointer is to a live number.
        let mut body = |h| unsafe { look_up(h, name.as_ptr(), &raw mut id) };
        Ok(succeeded(self.call("op_name_to_id", &mut body))?.then_some(id))
    }

    /// `None` if the runtime has no such op.
    fn op_name(self, id: u32) -> CallResult<Option<String>> {
        let mut name = [0_u8; 128];
        // SAFETY: the length is that of the buffer.
        let mut body = |h| unsafe {
            (self.table.op_id_to_name)(h, id, name.as_mut_ptr().cast(), name.len() as _)
        };
        Ok(succeeded(self.call("op_id_to_name", &mut body))?.then(|| text(&name)))
    }

    /// Fails if calls succeed although no skel answers them, as they do on a bad handle: an op's
    /// name and id must agree both ways. A refusal is left for the next call to report.
    pub fn check_skel_answers(self) -> CallResult {
        // Every runtime has this op, and a result that was never written is more likely 0.
        const OP: u32 = 1;
        let Some(name) = self.op_name(OP)? else { return Ok(()) };
        if name.is_empty() || self.op_id(&name)?.is_some_and(|id| id != OP) {
            return Err(self.record(FailedCall { call: "op_id_to_name", status: NO_ANSWER }));
        }
        Ok(())
    }

    /// The runtime's number for each op that it has.
    pub fn op_ids(self) -> CallResult<HashMap<Op, u32>> {
        let mut ids = HashMap::new();
        for &op in Op::ALL {
            ids.extend(self.op_id(op.name())?.map(|id| (op, id)));
        }
        if !ids.is_empty() {
            return Ok(ids);
        }
        for id in 0..MAX_OPS {
            let Some(name) = self.op_name(id)? else { break };
            ids.extend(Op::from_name(&name).map(|op| (op, id)));
        }
        // Otherwise every model would run on the CPU, as if the DSP worked.
        Some(ids)
            .filter(|ids| !ids.is_empty())
            .ok_or(FailedCall { call: "op_id_to_name", status: status::REFUSED })
    }

    pub fn init(self) -> CallResult<GraphId> {
        let mut graph = 0;
        // SAFETY: the pointer is to a live number.
        self.call("init", &mut |h| unsafe { (self.table.init)(h, &raw mut graph) })?;
        Ok(graph)
    }

    pub fn set_debug_level(self, graph: GraphId, level: c_int) -> CallResult {
        // SAFETY: it takes no pointer.
        self.call("set_debug_level", &mut |h| unsafe {
            (self.table.set_debug_level)(h, graph, level)
        })
    }

    pub fn set_graph_option(self, graph: GraphId, name: &CStr, value: c_int) -> CallResult {
        let Some(set) = self.table.set_graph_option else { return Ok(()) };
        // SAFETY: the name ends in NUL.
        self.call("set_graph_option", &mut |h| unsafe { set(h, graph, name.as_ptr(), value) })
    }

    pub fn append_constant(self, graph: GraphId, id: NodeId, constant: &Constant) -> CallResult {
        let [b, h, w, d] = constant.shape.map(|size| size as u32);
        let (data, len) = (constant.data.as_ptr(), constant.data.len() as _);
        // SAFETY: the pointer and the length are those of one slice.
        self.once("append_const_node", &mut |handle| unsafe {
            (self.table.append_const_node)(handle, graph, id.0, b, h, w, d, data, len)
        })
    }

    pub fn append_node(self, graph: GraphId, id: NodeId, op_id: u32, node: &OpNode) -> CallResult {
        let inputs: Vec<hexagon_nn_input> = node.inputs.iter().map(|&x| x.into()).collect();
        let outputs: Vec<hexagon_nn_output> = node.outputs.iter().map(|&x| x.into()).collect();
        let (append, padding) = (self.table.append_node, node.padding as u32);
        let (n, m) = (inputs.len() as _, outputs.len() as _);
        // SAFETY: each pointer and its length are those of one slice.
        self.once("append_node", &mut |h| unsafe {
            append(h, graph, id.0, op_id, padding, inputs.as_ptr(), n, outputs.as_ptr(), m)
        })
    }

    pub fn prepare(self, graph: GraphId) -> CallResult {
        // SAFETY: it takes no pointer.
        self.once("prepare", &mut |h| unsafe { (self.table.prepare)(h, graph) })
    }

    pub fn execute(self, graph: GraphId, staging: &mut Staging) -> CallResult {
        self.call("execute_new", &mut |h| {
            let (inputs, outputs) = staging.lists();
            let (n, m) = (inputs.len() as _, outputs.len() as _);
            // SAFETY: each tensor points to `dataLen` bytes that `staging` holds, and that is borrowed meanwhile.
            unsafe {
                (self.table.execute_new)(h, graph, inputs.as_ptr(), n, outputs.as_mut_ptr(), m)
            }
        })?;
        // Another part of the program may have closed the session.
        if staging.outputs().any(|(_, bytes)| bytes.is_empty()) {
            self.check_skel_answers()?;
        }
        Ok(())
    }

    /// A failure is only logged: the graph is never used again.
    pub fn teardown(self, graph: GraphId) {
        // SAFETY: it takes no pointer.
        match self.call("teardown", &mut |h| unsafe { (self.table.teardown)(h, graph) }) {
            Err(failed) if !failed.is_fatal() => log::warn!("{failed}"),
            _ => {}
        }
    }

    /// The end of a graph's log, or nothing if it cannot be had.
    pub fn log(self, graph: GraphId) -> String {
        let Ok(mut log) = bytemuck::allocation::try_zeroed_vec(LOG_BYTES + 1) else {
            return OutOfMemory::of(LOG_BYTES).to_string();
        };
        // SAFETY: the buffer is longer than the length given.
        let mut body =
            |h| unsafe { (self.table.getlog)(h, graph, log.as_mut_ptr(), LOG_BYTES as _) };
        let log = self.call("getlog", &mut body).map(|()| text(&log)).unwrap_or_default();
        let lines: Vec<_> = log.trim().lines().collect();
        lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
    }

    pub fn last_cycles(self, graph: GraphId) -> Option<u64> {
        let (count, mut low, mut high) = (self.table.last_execution_cycles?, 0, 0);
        // SAFETY: both pointers are to live numbers.
        let mut body = |h| unsafe { count(h, graph, &raw mut low, &raw mut high) };
        self.call("last_execution_cycles", &mut body).ok().map(|()| join_words(low, high))
    }

    pub fn reset_counters(self, graph: GraphId, event: Event) -> CallResult {
        // SAFETY: it takes no pointer.
        self.call("reset_perfinfo", &mut |h| unsafe {
            (self.table.reset_perfinfo)(h, graph, event as u32)
        })
    }

    /// The counter of each node that ran. An entry has `words` words: the id first, the count last.
    pub fn counters(
        self,
        graph: GraphId,
        capacity: usize,
        words: usize,
    ) -> CallResult<Vec<(NodeId, u64)>> {
        let (mut entries, mut count) = (vec![0_u32; capacity * words], 0);
        // SAFETY: the buffer has room for `capacity` entries, and the count is a live number.
        self.call("get_perfinfo", &mut |h| unsafe {
            (self.table.get_perfinfo)(
                h,
                graph,
                entries.as_mut_ptr().cast(),
                capacity as _,
                &raw mut count,
            )
        })?;
        let counter =
            |entry: &[u32]| (NodeId(entry[0]), join_words(entry[words - 2], entry[words - 1]));
        Ok(entries.chunks(words).take(count as usize).map(counter).collect())
    }
}

/// Whether an optional call succeeded. A failure of FastRPC or a lack of memory is still an error.
pub(super) fn succeeded(result: CallResult) -> CallResult<bool> {
    match result {
        Err(failed) if failed.is_transient() || failed.is_out_of_memory() => Err(failed),
        result => Ok(result.is_ok()),
    }
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn join_words(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
