//! Sends graphs to a hexagon_nn runtime and executes them.
//!
//! The built-in simulator and a vendor's library are called through the same table of C functions,
//! so a test on a host runs the code that ships.

mod error;
mod library;
mod prepared;

use std::collections::HashMap;
use std::ffi::CStr;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hexbridge_graph::{FunctionTable, Graph, Op, status};
use hexbridge_stub::Simulator;

pub use self::error::{LoadError, RuntimeError, TimeoutError};
use self::library::Library;
pub use self::prepared::PreparedGraph;
use crate::{Error, Target};

/// More ops than any runtime has.
const MOST_OPS: u32 = 4096;

/// A hexagon_nn runtime: the simulator, or a vendor's library. Clones share it.
#[derive(Clone)]
pub struct Runtime(Arc<Connection>);

struct Connection {
    table: FunctionTable,
    handle: u64,
    op_ids: HashMap<Op, u32>,
    target: Target,
    backend: Backend,
}

/// What keeps the table and the handle valid.
enum Backend {
    Simulator(Simulator),
    Library(Box<Library>),
}

impl Runtime {
    /// A new instance of the built-in simulator.
    pub fn simulator() -> Self {
        let simulator = Simulator::new();
        Self::connect(hexbridge_stub::FUNCTIONS, simulator.handle(), Backend::Simulator(simulator))
    }

    /// Loads a library that exports the hexagon_nn interface.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let library = Library::open(path.as_ref())?;
        Ok(Self::connect(library.table(), library.handle(), Backend::Library(library)))
    }

    /// The library that `HEXBRIDGE_RUNTIME` names, or else the simulator.
    pub fn discover() -> Result<Self, Error> {
        match std::env::var_os("HEXBRIDGE_RUNTIME").filter(|path| !path.is_empty()) {
            Some(path) => Self::load(path),
            None => Ok(Self::simulator()),
        }
    }

    fn connect(table: FunctionTable, handle: u64, backend: Backend) -> Self {
        // SAFETY: `backend` keeps the table and the handle valid.
        unsafe { (table.config)(handle) };
        let name = |id| {
            let mut name = [0_u8; 128];
            // SAFETY: as above, and the length is that of the buffer.
            let status = unsafe {
                (table.op_id_to_name)(handle, id, name.as_mut_ptr().cast(), name.len() as _)
            };
            (status == status::OK).then_some((name, id))
        };
        let known = |(name, id): ([u8; 128], u32)| {
            Some((Op::from_name(CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?)?, id))
        };
        let op_ids: HashMap<_, _> = (0..MOST_OPS).map_while(name).filter_map(known).collect();
        let target = Target::with_nodes(|op| op_ids.contains_key(&op));
        Self(Arc::new(Connection { table, handle, op_ids, target, backend }))
    }

    /// Whether this is the simulator, built in or loaded, and not a DSP.
    pub fn is_simulator(&self) -> bool {
        match &self.0.backend {
            Backend::Simulator(_) => true,
            Backend::Library(library) => library.is_simulator,
        }
    }

    /// What a [`Plan`](crate::Plan) for this runtime may count on.
    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// Checks a node list against the runtime's rules, sends it, and prepares it.
    pub fn prepare(&self, graph: &Graph) -> Result<PreparedGraph, Error> {
        self.prepare_with(Arc::new(graph.clone()), &crate::Options::default())
    }

    pub(crate) fn prepare_with(
        &self,
        graph: Arc<Graph>,
        options: &crate::Options,
    ) -> Result<PreparedGraph, Error> {
        if let Backend::Simulator(simulator) = &self.0.backend {
            simulator.set_threads(options.threads);
        }
        Ok(PreparedGraph::new(self.clone(), &graph)?)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("is_simulator", &self.is_simulator()).finish()
    }
}
