//! Loads a host library, and fills the function table from its symbols.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::path::{Path, PathBuf};

use hexbridge_graph::sys::{
    hexagon_nn_input, hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef,
};
use hexbridge_graph::{FunctionTable, status};

use super::calls::Calls;
use super::direct::{Interface, Remote, packing};
use super::error::{Cause, LoadError};
use super::failure::FailedCall;
use super::flavour::Flavour;
use super::loader;

/// A function of the library, which takes a leading handle in the domains flavour.
#[derive(Default)]
enum Entry<Plain, WithHandle, Packed> {
    #[default]
    Absent,
    Plain(Plain),
    WithHandle(WithHandle),
    /// Ours, for the direct flavour.
    Packed(Packed),
}

/// Declares the functions that the table reaches, and for each an adapter whose handle is the
/// address of the [`Symbols`].
macro_rules! symbols {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {
        #[derive(Default)]
        struct Symbols {
            /// What the domains flavour's `open` gave.
            domains_handle: u64,
            /// The direct flavour's skel.
            remote: Option<Remote>,
            $($name: Entry<
                unsafe extern "C" fn($($ty),*) -> c_int,
                unsafe extern "C" fn(u64, $($ty),*) -> c_int,
                unsafe fn(&Remote, $($ty),*) -> c_int,
            >,)*
        }

        impl Symbols {
            fn resolve(library: &Library) -> Self {
                let with_handle = library.flavour == Flavour::Domains;
                // SAFETY: each type is the one that `hexagon_nn.h` declares, and `unload` forgets
                // the functions before their code goes.
                unsafe {
                    Self {
                        domains_handle: 0,
                        remote: None,
                        $($name: if with_handle {
                            library.function(stringify!($name)).map(Entry::WithHandle)
                        } else {
                            library.function(stringify!($name)).map(Entry::Plain)
                        }.unwrap_or_default(),)*
                    }
                }
            }
        }

        $(unsafe extern "C" fn $name(handle: u64, $($argument: $ty),*) -> c_int {
            // SAFETY: `Library::calls` gives the handle, and borrows the symbols while it is used.
            // The arguments are the caller's promise.
            unsafe {
                let symbols: &Symbols = &*std::ptr::with_exposed_provenance(handle as usize);
                match (&symbols.$name, &symbols.remote) {
                    (Entry::Absent, _) | (Entry::Packed(_), None) => status::REFUSED,
                    (Entry::Plain(function), _) => function($($argument),*),
                    (Entry::WithHandle(function), _) => function(symbols.domains_handle, $($argument),*),
                    (Entry::Packed(function), Some(remote)) => function(remote, $($argument),*),
                }
            }
        })*
    };
}

symbols! {
    version(version: *mut c_int);
    config();
    set_powersave_level(level: u32);
    op_name_to_id(name: *const c_char, op: *mut u32);
    op_id_to_name(op: u32, name: *mut c_char, len: c_int);
    init(graph: *mut c_int);
    set_debug_level(graph: c_int, level: c_int);
    set_graph_option(graph: c_int, name: *const c_char, value: c_int);
    append_const_node(graph: c_int, id: u32, b: u32, h: u32, w: u32, d: u32, data: *const u8, len: c_int);
    append_node(
        graph: c_int, id: u32, op: u32, padding: u32,
        inputs: *const hexagon_nn_input, input_count: c_int,
        outputs: *const hexagon_nn_output, output_count: c_int
    );
    prepare(graph: c_int);
    execute_new(
        graph: c_int,
        inputs: *const hexagon_nn_tensordef, input_count: c_int,
        outputs: *mut hexagon_nn_tensordef, output_count: c_int
    );
    teardown(graph: c_int);
    getlog(graph: c_int, buffer: *mut u8, len: c_int);
    snpprint(graph: c_int, buffer: *mut u8, len: c_int);
    get_perfinfo(graph: c_int, entries: *mut hexagon_nn_perfinfo, capacity: c_int, count: *mut u32);
    reset_perfinfo(graph: c_int, event: u32);
    last_execution_cycles(graph: c_int, low: *mut u32, high: *mut u32);
}

impl Symbols {
    /// The functions that the direct flavour packs.
    fn packed_for(remote: Remote) -> Self {
        macro_rules! packed {
            ($($name:ident)*) => {
                Self {
                    remote: Some(remote),
                    $($name: Entry::Packed(packing::$name),)*
                    ..Self::default()
                }
            };
        }
        packed! {
            version config set_powersave_level op_name_to_id op_id_to_name init append_const_node
            append_node prepare execute_new teardown getlog get_perfinfo reset_perfinfo
            last_execution_cycles
        }
    }
}

/// Where the library lacks a function, its adapter refuses.
const ADAPTERS: FunctionTable = FunctionTable {
    version,
    config,
    set_powersave_level,
    op_name_to_id: None,
    op_id_to_name,
    init,
    set_debug_level,
    set_graph_option: Some(set_graph_option),
    append_const_node,
    append_empty_const_node: None,
    populate_const_node: None,
    append_node,
    prepare,
    execute_new,
    teardown,
    getlog,
    snpprint,
    get_perfinfo,
    reset_perfinfo,
    get_nodetype: None,
    last_execution_cycles: Some(last_execution_cycles),
};

/// No graph runs without these.
const REQUIRED: [&str; 8] = [
    "config",
    "op_id_to_name",
    "init",
    "append_const_node",
    "append_node",
    "prepare",
    "execute_new",
    "teardown",
];

/// A host library, which can be unloaded and loaded again. The direct flavour has no code of its
/// own, and its path is the skel's.
pub(super) struct Library {
    pub path: PathBuf,
    /// `None` while it is unloaded.
    code: Option<libloading::Library>,
    /// Only for a library that loads FastRPC by name.
    fastrpc: Option<libloading::Library>,
    pub flavour: Flavour,
    symbols: Symbols,
    table: FunctionTable,
}

impl Library {
    fn unloaded(path: &Path, flavour: Flavour) -> Self {
        let (code, fastrpc, symbols) = Default::default();
        Self { path: path.to_owned(), code, fastrpc, flavour, symbols, table: ADAPTERS }
    }

    pub fn open(path: &Path) -> Result<Self, LoadError> {
        let mut library = Self::unloaded(path, Flavour::Plain);
        library.load().map(|()| library)
    }

    /// Nothing is loaded before [`Self::attach_skel`].
    pub fn direct(skel: &Path) -> Self {
        Self::unloaded(skel, Flavour::Direct)
    }

    /// Loads a library of another flavour than the direct one, unless it is loaded.
    pub fn load(&mut self) -> Result<(), LoadError> {
        if self.code.is_none() {
            self.code = Some(loader::load(&self.path)?);
            self.flavour = Flavour::of(&|symbol| self.exports(symbol));
            self.check_symbols().inspect_err(|_| self.code = None)?;
            self.symbols = Symbols::resolve(self);
            self.table.op_name_to_id = self.has("op_name_to_id").then_some(op_name_to_id);
        }
        Ok(())
    }

    /// Releases the library and its FastRPC. Every call is refused until the next [`Self::load`].
    pub fn unload(&mut self) {
        (self.symbols, self.code, self.fastrpc) = (Symbols::default(), None, None);
    }

    /// After [`Self::unload`], whether something else in the program keeps the library loaded.
    pub fn is_still_loaded(&self) -> bool {
        self.flavour != Flavour::Direct && loader::is_loaded(&self.path)
    }

    /// The file that the loader took for it.
    pub fn file(&self) -> Option<PathBuf> {
        // SAFETY: any symbol has an address, which is only looked up.
        loader::file_of(unsafe { self.function("prepare") }?)
    }

    /// Makes the symbols of a FastRPC that the library does not link to available through it.
    pub fn attach_fastrpc(&mut self, fastrpc: Option<libloading::Library>) {
        self.fastrpc = fastrpc;
    }

    /// Packs all calls for a skel with this interface, and sends them through `fastrpc`.
    pub fn attach_skel(
        &mut self,
        interface: Interface,
        fastrpc: libloading::Library,
    ) -> Result<(), LoadError> {
        (self.symbols, self.fastrpc) = (Symbols::default(), Some(fastrpc));
        // SAFETY: `unload` and this function forget the remote before its FastRPC goes.
        self.symbols = Symbols::packed_for(unsafe { Remote::new(interface, self) }?);
        self.table.op_name_to_id = Some(op_name_to_id);
        Ok(())
    }

    pub fn remote(&self) -> Option<&Remote> {
        self.symbols.remote.as_ref()
    }

    fn check_symbols(&self) -> Result<(), LoadError> {
        let needed = REQUIRED.iter().chain(self.flavour.required());
        let has_stand_in = |name: &str| name == "op_id_to_name" && self.has("op_name_to_id");
        let missing = needed.filter(|name| !self.has(name) && !has_stand_in(name));
        let missing: Vec<_> = missing.map(|name| [self.flavour.prefix(), name].concat()).collect();
        let detail = match missing.len() {
            0 => return Ok(()),
            count if count == REQUIRED.len() && self.flavour == Flavour::Plain => {
                "it exports no hexagon_nn symbol".to_owned()
            }
            _ => format!("it lacks the symbols {}", missing.join(", ")),
        };
        Err(Cause::MissingSymbols.because(detail))
    }

    /// Whether the library, or one that it needs, has a symbol.
    pub fn exports(&self, symbol: &str) -> bool {
        // SAFETY: any symbol has an address, which is not used.
        unsafe { self.symbol::<*const u8>(symbol) }.is_some()
    }

    /// Whether it has a function, named without the flavour's prefix.
    pub fn has(&self, function: &str) -> bool {
        self.exports(&[self.flavour.prefix(), function].concat())
    }

    /// # Safety
    /// `T` is the symbol's type, and the result is not used after an unload.
    pub unsafe fn symbol<T: Copy>(&self, name: &str) -> Option<T> {
        self.code.iter().chain(&self.fastrpc).find_map(|library| {
            // SAFETY: the caller's promise.
            unsafe { library.get::<T>(name.as_bytes()) }.ok().map(|symbol| *symbol)
        })
    }

    /// Like [`Self::symbol`], for a name without the flavour's prefix.
    ///
    /// # Safety
    /// The same.
    pub unsafe fn function<T: Copy>(&self, name: &str) -> Option<T> {
        // SAFETY: the caller's promise.
        unsafe { self.symbol(&[self.flavour.prefix(), name].concat()) }
    }

    /// The handle that the domains flavour's `open` gave, or 0.
    pub fn domains_handle(&mut self) -> &mut u64 {
        &mut self.symbols.domains_handle
    }

    pub fn calls<'a>(&'a self, lost: &'a Cell<Option<FailedCall>>) -> Calls<'a> {
        let handle = std::ptr::from_ref(&self.symbols).expose_provenance() as u64;
        // SAFETY: the adapters take this handle, and the borrow keeps the symbols in place.
        unsafe { Calls::new(&self.table, handle, lost) }
    }
}
