//! The calls that say what happened.

use std::ffi::c_int;
use std::time::Duration;

use hexbridge_graph::NodeId;
use hexbridge_graph::header::{HAP_mem_stats, hexagon_nn_perfinfo};

use super::{guard, raw, with_graph};
use crate::error::{Error, Result};
use crate::faults::Call;
use crate::lock;

/// What a DSP process can address.
const HEAP_BYTES: u64 = 1 << 32;

pub unsafe extern "C" fn getlog(handle: u64, id: c_int, buffer: *mut u8, len: c_int) -> c_int {
    guard(handle, Call::Getlog, Some(id), &mut |process| {
        let graph = process.graph(id)?;
        raw::text_room(buffer, len)?;
        let mut text = lock(&graph.log).take();
        text += &process.state().log.take();
        // SAFETY: the caller's contract.
        unsafe { raw::store_text(buffer, len, &text) }
    })
}

pub unsafe extern "C" fn snpprint(handle: u64, id: c_int, buffer: *mut u8, len: c_int) -> c_int {
    // SAFETY: the caller's contract.
    with_graph(handle, Call::Snpprint, id, &mut |graph| unsafe {
        raw::store_text(buffer, len, &graph.print())
    })
}

pub unsafe extern "C" fn get_perfinfo(
    handle: u64,
    id: c_int,
    entries: *mut hexagon_nn_perfinfo,
    capacity: c_int,
    count: *mut u32,
) -> c_int {
    with_graph(handle, Call::GetPerfinfo, id, &mut |graph| {
        let (counters, capacity) = (graph.counters()?, raw::array(entries, capacity)?);
        let needed = counters.len();
        if needed > capacity {
            return Err(Error::Argument(format!(
                "{needed} counters do not fit {capacity} entries"
            )));
        }
        // SAFETY: the caller's contract.
        unsafe { raw::store(count, needed as u32) }?;
        for (index, (node, counter)) in counters.enumerate() {
            let [counter_lo, counter_hi] = halves(counter);
            let (node_id, executions) = (node.definition.id.0, node.executions);
            // SAFETY: the index is below the capacity.
            unsafe {
                entries.add(index).write(hexagon_nn_perfinfo {
                    node_id,
                    executions,
                    counter_lo,
                    counter_hi,
                })
            };
        }
        Ok(())
    })
}

pub extern "C" fn reset_perfinfo(handle: u64, id: c_int, event: u32) -> c_int {
    with_graph(handle, Call::ResetPerfinfo, id, &mut |graph| graph.reset_counters(event))
}

pub unsafe extern "C" fn get_nodetype(handle: u64, id: c_int, node: u32, op: *mut u32) -> c_int {
    guard(handle, Call::GetNodetype, Some(id), &mut |process| {
        // SAFETY: the caller's contract.
        unsafe { raw::store(op, process.op_id(id, NodeId(node))?) }
    })
}

pub unsafe extern "C" fn last_execution_cycles(
    handle: u64,
    id: c_int,
    low: *mut u32,
    high: *mut u32,
) -> c_int {
    // SAFETY: the caller's contract.
    with_graph(handle, Call::LastExecutionCycles, id, &mut |graph| unsafe {
        store_cycles(graph.last_time, low, high)
    })
}

pub unsafe extern "C" fn multi_execution_cycles(
    handle: u64,
    id: c_int,
    low: *mut u32,
    high: *mut u32,
) -> c_int {
    // SAFETY: the caller's contract.
    with_graph(handle, Call::MultiExecutionCycles, id, &mut |graph| unsafe {
        store_cycles(graph.total_time, low, high)
    })
}

pub unsafe extern "C" fn get_num_nodes_in_graph(handle: u64, id: c_int, count: *mut u32) -> c_int {
    // SAFETY: the caller's contract.
    with_graph(handle, Call::GetNumNodesInGraph, id, &mut |graph| unsafe {
        raw::store(count, graph.node_count()? as u32)
    })
}

/// Each graph is one segment of the heap.
pub unsafe extern "C" fn get_mem_stats(handle: u64, stats: *mut HAP_mem_stats) -> c_int {
    guard(handle, Call::GetMemStats, None, &mut |process| {
        let graphs: Vec<_> = process.state().graphs.values().cloned().collect();
        let bytes_used = graphs.iter().map(|graph| lock(&graph.state).bytes()).sum();
        let (bytes_free, seg_used) = (HEAP_BYTES.saturating_sub(bytes_used), graphs.len() as u64);
        let found =
            HAP_mem_stats { bytes_free, bytes_used, seg_free: 1, seg_used, min_grow_bytes: 0 };
        // SAFETY: the caller's contract.
        unsafe { raw::store(stats, found) }
    })
}

/// # Safety
/// Each pointer is null or valid for a write.
unsafe fn store_cycles(time: Duration, low: *mut u32, high: *mut u32) -> Result<()> {
    let [low_half, high_half] = halves(time.as_nanos() as u64);
    // SAFETY: the caller's promise.
    unsafe { raw::store(low, low_half).and(raw::store(high, high_half)) }
}

fn halves(count: u64) -> [u32; 2] {
    [count as u32, (count >> 32) as u32]
}
