//! Fills the function table from a library whose symbols start with `hexagon_nn_`.

use std::ffi::{c_char, c_int};
use std::path::Path;

use hexbridge_graph::FunctionTable;
use hexbridge_graph::sys::{
    hexagon_nn_input, hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef,
};

use super::LoadError;

/// Declares the library's functions, and for each an adapter that takes the table's leading handle.
macro_rules! symbols {
    (
        required { $($name:ident($($argument:ident: $ty:ty),*);)* }
        optional { $($optional:ident($($optional_argument:ident: $optional_ty:ty),*);)* }
    ) => {
        /// A loaded library. Its address is the handle of its table.
        pub(super) struct Library {
            $($name: unsafe extern "C" fn($($ty),*) -> c_int,)*
            $($optional: Option<unsafe extern "C" fn($($optional_ty),*) -> c_int>,)*
            pub is_simulator: bool,
            _code: libloading::Library,
        }

        impl Library {
            fn resolve(code: libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the one that `hexagon_nn.h` declares, and `_code` keeps the
                // functions loaded.
                unsafe {
                    Ok(Self {
                        $($name: *code.get(concat!("hexagon_nn_", stringify!($name)).as_bytes())?,)*
                        $($optional: code.get(concat!("hexagon_nn_", stringify!($optional)).as_bytes()).ok().map(|f| *f),)*
                        is_simulator: code.get::<*const u8>(b"hexagon_stub_marker").is_ok(),
                        _code: code,
                    })
                }
            }

            pub fn table(&self) -> FunctionTable {
                $(unsafe extern "C" fn $name(handle: u64, $($argument: $ty),*) -> c_int {
                    // SAFETY: the handle is a live library's; the rest is the caller's promise.
                    unsafe { (Library::at(handle).$name)($($argument),*) }
                })*
                $(unsafe extern "C" fn $optional(handle: u64, $($optional_argument: $optional_ty),*) -> c_int {
                    // SAFETY: as above.
                    unsafe { Library::at(handle).$optional.map_or(-1, |call| call($($optional_argument),*)) }
                })*
                FunctionTable {
                    $($name,)*
                    $($optional: self.$optional.and(Some($optional as _)),)*
                    set_graph_option: None,
                    append_empty_const_node: None,
                    populate_const_node: None,
                    get_nodetype: None,
                }
            }
        }
    };
}

symbols! {
    required {
        version(version: *mut c_int);
        config();
        set_powersave_level(level: u32);
        op_id_to_name(op: u32, name: *mut c_char, len: c_int);
        init(graph: *mut c_int);
        set_debug_level(graph: c_int, level: c_int);
        append_const_node(graph: c_int, id: u32, b: u32, h: u32, w: u32, d: u32, data: *const u8, len: c_int);
        append_node(graph: c_int, id: u32, op: u32, padding: u32, inputs: *const hexagon_nn_input, n_inputs: c_int, outputs: *const hexagon_nn_output, n_outputs: c_int);
        prepare(graph: c_int);
        execute_new(graph: c_int, inputs: *const hexagon_nn_tensordef, n_inputs: c_int, outputs: *mut hexagon_nn_tensordef, n_outputs: c_int);
        teardown(graph: c_int);
        getlog(graph: c_int, buffer: *mut u8, len: c_int);
        snpprint(graph: c_int, buffer: *mut u8, len: c_int);
        get_perfinfo(graph: c_int, entries: *mut hexagon_nn_perfinfo, capacity: c_int, count: *mut u32);
        reset_perfinfo(graph: c_int, event: u32);
    }
    optional {
        op_name_to_id(name: *const c_char, op: *mut u32);
        last_execution_cycles(graph: c_int, low: *mut u32, high: *mut u32);
    }
}

impl Library {
    pub fn open(path: &Path) -> Result<Box<Self>, LoadError> {
        // SAFETY: the user names this library as a hexagon_nn runtime, and so vouches for its code.
        let library = unsafe { libloading::Library::new(path) }.and_then(Self::resolve);
        library
            .map(Box::new)
            .map_err(|error| LoadError { path: path.to_owned(), cause: error.to_string() })
    }

    pub fn handle(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    /// # Safety
    /// `handle` is that of a library that outlives the result.
    unsafe fn at<'a>(handle: u64) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::with_exposed_provenance(handle as usize) }
    }
}
