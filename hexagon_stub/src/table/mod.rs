//! The C functions.
//!
//! # Safety
//! Each has the contract of `hexagon_nn.h`: a pointer is null, or valid and aligned for the count
//! that goes with it (for one value if none does, or up to its NUL if it is a name).

pub mod build;
pub mod control;
pub mod execute;
pub mod execute_forms;
pub mod power;
mod raw;
pub mod report;
pub mod start;

use std::ffi::{c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use hexbridge_graph::header::hexagon_nn_initinfo;
use hexbridge_graph::{FunctionTable, status};

use crate::error::{Error, Result};
use crate::faults::Call;
use crate::graph::GraphState;
use crate::process::Process;
use crate::{THREADS_OPTION, lock, simulator};

/// The simulator's entry points. Their handle is that of a [`Simulator`](crate::Simulator).
pub const FUNCTIONS: FunctionTable = FunctionTable {
    version: start::version,
    config: start::config,
    set_powersave_level: power::set_powersave_level,
    op_name_to_id: Some(op_name_to_id),
    op_id_to_name,
    init,
    set_debug_level,
    set_graph_option: Some(set_graph_option),
    append_const_node: build::append_const_node,
    append_empty_const_node: Some(build::append_empty_const_node),
    populate_const_node: Some(build::populate_const_node),
    append_node: build::append_node,
    prepare: build::prepare,
    execute_new: execute::execute_new,
    teardown,
    getlog: report::getlog,
    snpprint: report::snpprint,
    get_perfinfo: report::get_perfinfo,
    reset_perfinfo: report::reset_perfinfo,
    get_nodetype: Some(report::get_nodetype),
    last_execution_cycles: Some(report::last_execution_cycles),
};

/// Runs the body of a call. Errors and panics go to the log, and come back as a status.
fn guard(
    handle: u64,
    call: Call,
    graph: Option<c_int>,
    body: &mut dyn FnMut(&Process) -> Result<()>,
) -> c_int {
    let Some(process) = simulator::process(handle) else { return status::REFUSED };
    let result = catch_unwind(AssertUnwindSafe(|| {
        process.enter(call, graph)?;
        body(&process)
    }));
    let result = result.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(Error::Bug(text.or(panic.downcast_ref().copied()).unwrap_or("a panic").into()))
    });
    let Err(error) = result else { return status::OK };
    // These fail in ordinary use, as the way to learn which ops there are.
    if !matches!(call, Call::OpNameToId | Call::OpIdToName) {
        process.record(call.name(), graph, &error);
    }
    error.status()
}

/// Like [`guard`], for a call that works on one graph.
fn with_graph(
    handle: u64,
    call: Call,
    id: c_int,
    body: &mut dyn FnMut(&mut GraphState) -> Result<()>,
) -> c_int {
    guard(handle, call, Some(id), &mut |process| body(&mut lock(&process.graph(id)?.state)))
}

/// Like [`guard`], for a call that returns a value in place of the status of success.
fn value_of(handle: u64, call: Call, value: fn(&Process) -> c_int) -> c_int {
    let mut found = None;
    let status = guard(handle, call, None, &mut |process| {
        found = Some(value(process));
        Ok(())
    });
    found.unwrap_or(status)
}

pub unsafe extern "C" fn op_name_to_id(handle: u64, name: *const c_char, id: *mut u32) -> c_int {
    guard(handle, Call::OpNameToId, None, &mut |process| {
        // SAFETY: the caller's contract.
        let name = unsafe { raw::name(name) }?;
        let found = process.op_ids.id(&name.to_string_lossy())?;
        // SAFETY: the caller's contract.
        unsafe { raw::store(id, found) }
    })
}

pub unsafe extern "C" fn op_id_to_name(
    handle: u64,
    id: u32,
    name: *mut c_char,
    len: c_int,
) -> c_int {
    guard(handle, Call::OpIdToName, None, &mut |process| {
        let found = process.op_ids.name(id).filter(|found| (found.len() as c_int) < len);
        let found = found.ok_or_else(|| Error::Argument(format!("no op {id} fits {len} bytes")))?;
        // SAFETY: the caller's contract.
        unsafe { raw::store_text(name.cast(), len, found) }
    })
}

pub unsafe extern "C" fn init(handle: u64, id: *mut c_int) -> c_int {
    let info = hexagon_nn_initinfo { priority: 0 };
    // SAFETY: the same contract.
    unsafe { init_with_info(handle, id, &info) }
}

/// Graphs run on the caller's thread, so the priority does not matter.
pub unsafe extern "C" fn init_with_info(
    handle: u64,
    id: *mut c_int,
    info: *const hexagon_nn_initinfo,
) -> c_int {
    guard(handle, Call::Init, None, &mut |process| {
        raw::non_null(id)?;
        raw::non_null(info)?;
        // SAFETY: the caller's contract.
        unsafe { raw::store(id, process.init()?) }
    })
}

/// The simulator logs errors and, from level 1 on, what nodes print. It always checks as the
/// runtime does at level 1.
pub extern "C" fn set_debug_level(handle: u64, id: c_int, level: c_int) -> c_int {
    with_graph(handle, Call::SetDebugLevel, id, &mut |graph| {
        graph.debug_level = level;
        Ok(())
    })
}

pub unsafe extern "C" fn set_graph_option(
    handle: u64,
    id: c_int,
    name: *const c_char,
    value: c_int,
) -> c_int {
    guard(handle, Call::SetGraphOption, Some(id), &mut |process| {
        let graph = process.graph(id)?;
        // SAFETY: the caller's contract.
        match unsafe { raw::name(name) }? {
            name if name == THREADS_OPTION => {
                let pool = process.state().pool_of(raw::count(value)?);
                lock(&graph.state).pool = pool;
                Ok(())
            }
            name if name == c"test_force_graph_check" => Ok(()),
            name => Err(Error::NotSimulated(format!("the option {name:?}"))),
        }
    })
}

pub extern "C" fn teardown(handle: u64, id: c_int) -> c_int {
    guard(handle, Call::Teardown, Some(id), &mut |process| process.teardown(id))
}

/// Answers a call that reads or writes a `Variable` node.
pub fn refuse_variable(handle: u64, call: Call, id: c_int) -> c_int {
    with_graph(handle, call, id, &mut |_| Err(Error::NotSimulated("the op Variable".into())))
}
