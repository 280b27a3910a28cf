//! Finds a hexagon_nn runtime, sends it graphs, executes them, and recovers when the DSP fails.
//!
//! The built-in simulator and a vendor's library are called through the same table of C functions,
//! so a test on a host runs the code that ships. From the top: [`loading`] waits for a library,
//! which [`connect`] starts; [`prepared`] checks a graph, [`queue`] queues callers and keeps
//! deadlines, [`process`] rebuilds graphs in a new DSP process, [`host`] starts and stops a library,
//! and [`calls`] makes the C calls. Where there is no library, [`direct`] stands in for one.

mod advice;
mod backend;
mod board;
mod buffer;
mod calls;
mod connect;
mod diagnosis;
mod direct;
mod dma_buf;
mod elf;
mod error;
mod failure;
mod fastrpc;
mod flavour;
mod fork;
mod host;
mod library;
mod loader;
mod loading;
mod power;
mod prepared;
mod probe;
mod process;
mod queue;
mod search;
mod skel;
mod soc;
mod staging;
mod waiting;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hexbridge_graph::{Build, Graph};
use hexbridge_kernels::{Pool, ensure_room};
use hexbridge_stub::{Faults, Simulator};

pub(crate) use self::advice::advise;
pub use self::buffer::{Buffer, Transfer};
use self::connect::Connection;
pub(crate) use self::connect::Reporter;
pub use self::error::{Cause, LoadError, RuntimeError, TimeoutError};
use self::flavour::Flavour;
use self::loading::Loading;
pub(crate) use self::prepared::Loans;
pub use self::prepared::PreparedGraph;
pub use self::search::{Domain, Search};
pub(crate) use self::waiting::Deadline;
use self::waiting::{Timeouts, grace_period};
use crate::error::Error;
use crate::lower::Target;
use crate::options::{Device, Options};

/// A hexagon_nn runtime: the simulator, or a vendor's library. Clones share it.
///
/// A library is started once, however often it is loaded, and is shut down when the last runtime,
/// compiled model and session on it have been dropped.
#[derive(Clone)]
pub struct Runtime(Source);

#[derive(Clone)]
enum Source {
    Connected(Arc<Connection>),
    Library(Arc<Loading>),
}

impl Runtime {
    /// A new instance of the built-in simulator, for V60.
    pub fn simulator() -> Self {
        Self::simulator_for(Build::default())
    }

    /// A new instance of the built-in simulator, for a [`Chip`](crate::Chip) or for one version on a chip.
    /// It follows `HEXAGON_STUB_FAULTS` and `HEXAGON_STUB_DUMP`.
    pub fn simulator_for(build: impl Into<Build>) -> Self {
        let runtime = Self::reference(build.into());
        runtime.built_in_simulator().into_iter().for_each(Simulator::follow_env);
        runtime
    }

    /// A simulator to compare with, which the variables for the runtime under test must not reach.
    fn reference(build: Build) -> Self {
        Self::connected(Connection::built_in(build))
    }

    fn built_in_simulator(&self) -> Option<&Simulator> {
        self.connection()?.lease.0.built_in_simulator()
    }

    /// If this is the built-in simulator, the means to make its calls go wrong, under every session
    /// that runs on it.
    pub fn faults(&self) -> Option<&Faults> {
        self.built_in_simulator().map(Simulator::faults)
    }

    fn connected(connection: Connection) -> Self {
        Self(Source::Connected(Arc::new(connection)))
    }

    /// Loads a host library or a skel, with the other overrides of [`Search::from_env`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::find(&Search::from_env()?.library(path.as_ref()))
    }

    /// [`Runtime::find`] with the overrides of [`Search::from_env`].
    pub fn discover() -> Result<Self, Error> {
        Self::find(&Search::from_env()?)
    }

    /// The library or skel that `search` names, or else the first library in the usual folders. If
    /// there is none, this gives the simulator on a host; on Android or where there is a FastRPC
    /// device, it looks for a skel. A failure is never hidden by the simulator. Nothing limits the wait.
    ///
    /// FastRPC learns where skels are only from `ADSP_LIBRARY_PATH`, and setting a variable is not
    /// safe while C code on another thread reads any. So this sets it only in a program with one
    /// thread, or if `search` asks for it with [`Search::skel_dir`] or [`Search::may_set_environment`].
    pub fn find(search: &Search) -> Result<Self, Error> {
        Self::find_with(search, &Options::default())
    }

    /// [`Runtime::find`] within the [`prepare_deadline`](Options::prepare_deadline) of `options`.
    ///
    /// With [`cpu_fallback`](Options::cpu_fallback), a library that is missing, fails or is late is
    /// no error here. Models that are compiled for it with that option run on the CPU, and move to
    /// the DSP if a late library does start. For [`Device::Cpu`] nothing is loaded until a plan needs it.
    pub fn find_with(search: &Search, options: &Options) -> Result<Self, Error> {
        if search.is_on_a_host_without_library() {
            log::info!("no hexagon_nn library was found, so graphs run on the simulator");
            return Ok(Self::simulator_for(search.chip.unwrap_or_default()));
        }
        let runtime = Self(Source::Library(Loading::of(search)));
        if options.device != Device::Cpu {
            match runtime.wait_for_load(options) {
                Err(error) if options.cpu_fallback => log::info!("{error}"),
                loaded => loaded?,
            }
        }
        Ok(runtime)
    }

    /// A library and never the built-in simulator. `note` is told each finding of its start-up.
    pub(crate) fn examine(
        search: &Search,
        deadline: Duration,
        note: Reporter,
    ) -> Result<Self, Error> {
        let loading = Loading::of(search);
        loading.finish(Timeouts::new(Some(deadline), deadline), Some(note))?;
        Ok(Self(Source::Library(loading)))
    }

    fn connect(&self, timeouts: Timeouts) -> Result<&Connection, Error> {
        match &self.0 {
            Source::Connected(connection) => Ok(connection),
            Source::Library(loading) => loading.finish(timeouts, None),
        }
    }

    fn connect_for(&self, options: &Options) -> Result<&Connection, Error> {
        self.connect(Timeouts::new(options.time_to_prepare(), grace_period(options)))
    }

    pub(crate) fn wait_for_load(&self, options: &Options) -> Result<(), Error> {
        self.connect_for(options).map(drop)
    }

    /// Says without waiting why a library that has been asked to load is not in use.
    pub(crate) fn check_loaded(&self) -> Result<(), Error> {
        self.connect(Timeouts::new(Some(Duration::ZERO), Duration::ZERO)).map(drop)
    }

    fn connection(&self) -> Option<&Connection> {
        match &self.0 {
            Source::Connected(connection) => Some(connection),
            Source::Library(loading) => loading.connection(),
        }
    }

    /// Whether it has started. Only [`Runtime::find_with`] gives one that has not.
    pub fn is_loaded(&self) -> bool {
        self.connection().is_some()
    }

    /// Whether a thread is still loading any library.
    #[doc(hidden)]
    pub fn any_is_loading() -> bool {
        loading::any_is_under_way()
    }

    /// Why the skel with these bytes could not be called without a host library.
    #[doc(hidden)]
    pub fn fault_of_skel(file: &[u8]) -> Option<String> {
        direct::Interface::of(file).err().map(|fault| fault.to_string())
    }

    /// A new instance of the built-in simulator, for this runtime's chip and version. It starts
    /// without faults.
    pub fn to_simulator(&self) -> Self {
        Self::reference(self.target().build())
    }

    /// Whether this is the simulator, built in or loaded, and not a DSP.
    pub fn is_simulator(&self) -> bool {
        self.connection().is_some_and(|connection| connection.flavour == Flavour::Simulator)
    }

    /// Whether its graphs run on the threads that [`PreparedGraph::new`] is given.
    pub(crate) fn is_built_in(&self) -> bool {
        self.connection().is_some_and(|connection| connection.is_built_in)
    }

    /// What a [`Plan`](crate::Plan) for this runtime may count on. Until it [is loaded](Self::is_loaded)
    /// that is a guess, which [`Plan::compile`](crate::Plan::compile) corrects.
    pub fn target(&self) -> &Target {
        match &self.0 {
            Source::Connected(connection) => &connection.target,
            Source::Library(loading) => {
                loading.connection().map_or(&loading.expected, |connection| &connection.target)
            }
        }
    }

    /// Checks a node list against the runtime's rules, sends it, and prepares it.
    pub fn prepare(&self, graph: &Graph) -> Result<PreparedGraph, Error> {
        self.prepare_with(graph, &Options::default())
    }

    /// [`Runtime::prepare`] with the threads, power vote and deadlines of `options`.
    pub fn prepare_with(&self, graph: &Graph, options: &Options) -> Result<PreparedGraph, Error> {
        let pool = if self.is_built_in() { Pool::new(options.threads) } else { Pool::SINGLE };
        ensure_room(graph.working_bytes())?;
        let graph = PreparedGraph::new(self, Arc::new(graph.clone()), options, &pool)?;
        graph.prepare().map(|()| graph)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flavour = self.connection().map(|connection| connection.flavour);
        f.debug_struct("Runtime").field("flavour", &flavour).finish_non_exhaustive()
    }
}
