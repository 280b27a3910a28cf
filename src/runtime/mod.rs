//! Finds a hexagon_nn runtime, sends it graphs, executes them, and recovers when the DSP fails.
//!
//! The built-in simulator and a vendor's library are called through the same table of C functions,
//! so a test on a host runs the code that ships. From the top: [`prepared`] checks a graph,
//! [`queue`] queues callers and keeps deadlines, [`process`] rebuilds graphs in a new DSP process,
//! [`host`] starts and stops a library, and [`calls`] makes the C calls.

mod backend;
mod board;
mod buffers;
mod calls;
pub(crate) mod connect;
mod diagnosis;
mod elf;
mod error;
mod failure;
mod fastrpc;
mod flavour;
mod host;
mod library;
mod loader;
mod power;
mod prepared;
mod probe;
mod process;
mod queue;
mod search;
mod skel;
mod soc;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hexbridge_graph::{Build, Chip, Graph};
use hexbridge_kernels::{Pool, ensure_room};

use self::backend::Backend;
pub use self::error::{Cause, LoadError, RuntimeError, TimeoutError};
use self::flavour::Flavour;
pub use self::prepared::PreparedGraph;
use self::process::DspProcess;
use self::queue::{DspQueue, Lease};
pub use self::search::{Domain, Search};
use crate::error::Error;
use crate::lower::Target;
use crate::options::Options;

/// A hexagon_nn runtime: the simulator, or a vendor's library. Clones share it.
///
/// A library is started once, however often it is loaded, and is shut down when the last runtime,
/// compiled model and session on it have been dropped.
#[derive(Clone)]
pub struct Runtime(Arc<Connection>);

struct Connection {
    lease: Lease,
    target: Target,
    flavour: Flavour,
    is_built_in: bool,
}

impl Runtime {
    /// A new instance of the built-in simulator, for V60.
    pub fn simulator() -> Self {
        Self::simulator_for(Build::default())
    }

    /// A new instance of the built-in simulator, for a [`Chip`] or for one version on a chip.
    pub fn simulator_for(build: impl Into<Build>) -> Self {
        let build = build.into();
        let mut process = DspProcess::new(Backend::built_in(build));
        process.open().expect("a new simulator has no faults to refuse a call with");
        let target = target_of(&process, Some(build.chip));
        let lease = Lease::new(DspQueue::new(process));
        Self(Arc::new(Connection { lease, target, flavour: Flavour::Simulator, is_built_in: true }))
    }

    /// Loads a host library, with the other overrides of [`Search::from_env`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::find(&Search::from_env()?.library(path.as_ref()))
    }

    /// [`Runtime::find`] with the overrides of [`Search::from_env`].
    pub fn discover() -> Result<Self, Error> {
        Self::find(&Search::from_env()?)
    }

    /// The library that `search` names, or else the first one in the usual folders. If there is
    /// none, this gives the simulator on a host and an error on Android. A library that fails is
    /// always an error.
    ///
    /// Starting a vendor's library sets `ADSP_LIBRARY_PATH`, unless it is set and `search` names
    /// no other [skel folder](Search::skel_dir). A program whose other threads may be reading the
    /// environment from C sets that variable before it starts them.
    pub fn find(search: &Search) -> Result<Self, Error> {
        let note = &mut |subject, text| log::debug!("{subject}: {text}");
        match search.locate() {
            Some(path) => Ok(connect::connect_to(path, search, note)?),
            None if cfg!(target_os = "android") => Err(search.nothing_found().into()),
            None => {
                log::info!("no hexagon_nn library was found, so graphs run on the simulator");
                Ok(Self::simulator_for(search.chip.unwrap_or_default()))
            }
        }
    }

    fn new(lease: Lease, process: &DspProcess) -> Self {
        let (target, flavour) = (target_of(process, None), process.backend.flavour());
        Self(Arc::new(Connection { lease, target, flavour, is_built_in: false }))
    }

    /// Makes the target of a runtime that has no clone yet one for `chip`.
    fn with_chip(mut self, chip: Option<Chip>) -> Self {
        let connection = Arc::get_mut(&mut self.0).expect("the probe's graph has been dropped");
        connection.target = connection.target.with_chip(chip);
        self
    }

    /// A new instance of the built-in simulator, for this runtime's chip and version.
    pub fn to_simulator(&self) -> Self {
        Self::simulator_for(self.target().builds().next().unwrap_or_default())
    }

    /// Whether this is the simulator, built in or loaded, and not a DSP.
    pub fn is_simulator(&self) -> bool {
        self.0.flavour == Flavour::Simulator
    }

    /// Whether its graphs run on the threads that [`PreparedGraph::new`] is given.
    pub(crate) fn is_built_in(&self) -> bool {
        self.0.is_built_in
    }

    /// What a [`Plan`](crate::Plan) for this runtime may count on.
    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// Checks a node list against the runtime's rules, sends it, and prepares it.
    pub fn prepare(&self, graph: &Graph) -> Result<PreparedGraph, Error> {
        self.prepare_with(graph, &Options::default())
    }

    /// [`Runtime::prepare`] with the threads, power vote and deadlines of `options`.
    pub fn prepare_with(&self, graph: &Graph, options: &Options) -> Result<PreparedGraph, Error> {
        let pool = if self.is_built_in() { Pool::new(options.threads) } else { Pool::SINGLE };
        ensure_room(graph.working_bytes())?;
        PreparedGraph::new(self, Arc::new(graph.clone()), options, &pool)
    }

    fn queue(&self) -> &Arc<DspQueue> {
        &self.0.lease.0
    }
}

fn target_of(process: &DspProcess, chip: Option<Chip>) -> Target {
    let version = process.version.map_or(0, |version| version as u32);
    Target::new(chip, version, |op| process.op_ids.contains_key(&op))
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("flavour", &self.0.flavour).finish_non_exhaustive()
    }
}
