//! The LiteRT external delegate. It works through the structs that LiteRT hands it, and links to
//! no LiteRT library. This file has the functions that LiteRT calls.

mod config;
mod delegated_node;
mod graph;
mod litert;
mod selection;
mod subset;
mod survey;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt::Display;
use std::ptr::null;
use std::sync::Arc;

use self::config::Config;
use self::delegated_node::DelegatedNode;
use self::graph::Graph;
use self::litert::{Array, Context, Delegate, DelegateParams, Node, Registration, Status};
use crate::text::c_string;

/// Any error will do, since LiteRT takes only its message.
type DelegateResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Lives in an `Arc`. LiteRT's pointer to the delegate is one to this too.
#[repr(C)]
struct Plugin {
    delegate: Delegate,
    config: Config,
}

// SAFETY: the delegate's pointers are null, and nothing changes it.
unsafe impl Send for Plugin {}
// SAFETY: as above.
unsafe impl Sync for Plugin {}

fn guarded<T>(work: impl FnOnce() -> DelegateResult<T>) -> Result<T, String> {
    crate::guard::catch(work)?.map_err(|error| error.to_string())
}

/// The text of an error about the model that was made of `nodes`. If it starts with one of that
/// model's operations, it gets LiteRT's number for the node instead.
fn by_node(error: &dyn Display, nodes: &[c_int]) -> String {
    let text = error.to_string();
    let renumbered = text.strip_prefix("operation ").and_then(|rest| {
        let (place, rest) = rest.split_once(' ')?;
        Some(format!("node {} {rest}", nodes.get(place.parse::<usize>().ok()?)?))
    });
    renumbered.unwrap_or(text)
}

/// The body of a callback: reports a failure to LiteRT.
///
/// # Safety
/// As for [`Graph::new`].
unsafe fn callback(
    context: *mut Context,
    work: impl FnOnce(&mut Graph) -> DelegateResult,
) -> Status {
    // SAFETY: the caller's promise.
    let mut graph = unsafe { Graph::new(context) };
    let Err(message) = guarded(|| work(&mut graph)) else { return litert::OK };
    graph.report(&message);
    litert::ERROR
}

/// Makes a delegate, or reports why not and gives null.
///
/// # Safety
/// `keys` and `values` must each point to `count` C strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn tflite_plugin_create_delegate(
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
    report_error: Option<extern "C" fn(*const c_char)>,
) -> *const Delegate {
    let text = |list: *const *const c_char, index: usize| {
        // SAFETY: the caller's promise, for pointers that are not null.
        let start = (!list.is_null()).then(|| unsafe { *list.add(index) });
        // SAFETY: as above.
        let text =
            start.filter(|start| !start.is_null()).map(|start| unsafe { CStr::from_ptr(start) });
        text.ok_or("an option's key or value is null")
    };
    let create = || {
        // LiteRT's Python passes an `int`, which leaves the upper half of the register undefined.
        let pairs = (0..count as u32 as usize).map(|at| Ok((text(keys, at)?, text(values, at)?)));
        let config = Config::parse(&pairs.collect::<DelegateResult<Vec<_>>>()?)?;
        let delegate = Delegate {
            data: null(),
            prepare: apply,
            buffer_handle_functions: [null(); 3],
            flags: litert::ALLOW_DYNAMIC_TENSORS,
            opaque_delegate_builder: null(),
        };
        Ok(Arc::into_raw(Arc::new(Plugin { delegate, config })).cast())
    };
    guarded(create).unwrap_or_else(|message| {
        match report_error {
            Some(report) => report(c_string(format_args!("hexbridge: {message}")).as_ptr()),
            None => log::error!("{message}"),
        }
        null()
    })
}

/// # Safety
/// `delegate` must be null, or come from [`tflite_plugin_create_delegate`] and be destroyed once.
#[unsafe(no_mangle)]
unsafe extern "C" fn tflite_plugin_destroy_delegate(delegate: *const Delegate) {
    // SAFETY: the caller's promise; this gives up the count that creation made.
    let plugin = (!delegate.is_null()).then(|| unsafe { Arc::from_raw(delegate.cast::<Plugin>()) });
    let _ = crate::guard::catch(|| drop(plugin));
}

unsafe extern "C" fn apply(context: *mut Context, delegate: *const Delegate) -> Status {
    let registration = Registration {
        init: Some(init),
        free: Some(free),
        prepare: Some(prepare),
        invoke: Some(invoke),
        profiling_string: null(),
        builtin_code: 0,
        custom_name: c"hexbridge".as_ptr(),
        version: 1,
        registration_external: null(),
        async_kernel: null(),
        inplace_operator: 0,
    };
    // SAFETY: LiteRT passes its context, and the live delegate that this function belongs to.
    unsafe {
        let config = &(*delegate.cast::<Plugin>()).config;
        callback(context, |graph| {
            let nodes = selection::choose(graph, config)?;
            graph.replace(&nodes, registration, delegate)
        })
    }
}

/// Gives null if it fails, which [`with_node`] turns into a status.
unsafe extern "C" fn init(context: *mut Context, buffer: *const c_char, _: usize) -> *mut c_void {
    let mut delegated = std::ptr::null_mut();
    // SAFETY: a delegate's `init` gets `TfLiteDelegateParams`, with the delegate being applied.
    unsafe {
        let DelegateParams { delegate, nodes, outputs, .. } = *buffer.cast();
        Arc::increment_strong_count(delegate.cast::<Plugin>());
        let plugin = Arc::from_raw(delegate.cast::<Plugin>());
        callback(context, |graph| {
            let new = DelegatedNode::new(graph, plugin, Array::read(nodes), Array::read(outputs))?;
            delegated = Box::into_raw(Box::new(new));
            Ok(())
        });
    }
    delegated.cast()
}

unsafe extern "C" fn free(_: *mut Context, delegated: *mut c_void) {
    // SAFETY: LiteRT passes what `init` gave, once.
    let delegated =
        (!delegated.is_null()).then(|| unsafe { Box::from_raw(delegated.cast::<DelegatedNode>()) });
    let _ = crate::guard::catch(|| drop(delegated));
}

/// # Safety
/// The pointers must be those of a callback of a node that `init` has set up.
unsafe fn with_node(
    context: *mut Context,
    node: *mut Node,
    work: fn(&mut DelegatedNode, &mut Graph) -> DelegateResult,
) -> Status {
    // SAFETY: the caller's promise. An interpreter calls one of its nodes at a time.
    unsafe {
        let delegated = (*node).user_data.cast::<DelegatedNode>().as_mut();
        callback(context, |graph| {
            let delegated = delegated.ok_or("the node could not be read")?;
            Ok(work(delegated, graph).map_err(|error| by_node(&error, &delegated.nodes))?)
        })
    }
}

unsafe extern "C" fn prepare(context: *mut Context, node: *mut Node) -> Status {
    // SAFETY: LiteRT calls this for the nodes of `apply` alone.
    unsafe { with_node(context, node, DelegatedNode::prepare) }
}

unsafe extern "C" fn invoke(context: *mut Context, node: *mut Node) -> Status {
    // SAFETY: as in `prepare`.
    unsafe { with_node(context, node, |delegated, graph| delegated.invoke(graph)) }
}
