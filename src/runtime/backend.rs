//! What stands behind the function table: the built-in simulator, or a library.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use hexbridge_kernels::Pool;
use hexbridge_stub::{FUNCTIONS, Simulator, THREADS_OPTION};

use super::calls::{CallResult, Calls, GraphId, succeeded};
use super::failure::FailedCall;
use super::fastrpc::{Registry, Rpcmem};
use super::flavour::Flavour;
use super::host::{self, HostLibrary, Shutdown, StartError};
use super::library::Library;
use super::power::vote_of;
use super::staging::Staging;
use crate::options::Power;

pub(super) enum Backend {
    BuiltIn { simulator: Arc<Simulator>, lost: Cell<Option<FailedCall>> },
    Library(Box<HostLibrary>),
}

/// What the child of a fork needs to make a backend again.
pub(super) enum Origin {
    BuiltIn(Arc<Simulator>),
    SimulatorLibrary(PathBuf),
    /// It cannot: the FastRPC session and its threads are the parent's.
    Vendor,
}

impl Origin {
    pub fn new_backend(&self) -> Option<Backend> {
        match self {
            Self::BuiltIn(simulator) => {
                simulator.new_process();
                Some(Backend::built_in(Arc::clone(simulator)))
            }
            Self::SimulatorLibrary(path) => Library::open(path).ok().map(Backend::of),
            Self::Vendor => None,
        }
    }
}

/// The host threads on which a simulator runs a graph.
#[derive(Clone, Debug)]
pub(super) struct Threads {
    /// For the built-in simulator.
    pub pool: Pool,
    /// For a loaded one, which has threads of its own.
    pub count: usize,
}

impl Backend {
    pub fn built_in(simulator: Arc<Simulator>) -> Self {
        Self::BuiltIn { simulator, lost: Cell::default() }
    }

    pub fn of(library: Library) -> Self {
        Self::Library(Box::new(HostLibrary::new(library)))
    }

    pub fn origin(&self) -> Origin {
        match self {
            Self::BuiltIn { simulator, .. } => Origin::BuiltIn(Arc::clone(simulator)),
            Self::Library(host) if self.flavour() == Flavour::Simulator => {
                Origin::SimulatorLibrary(host.library.path.clone())
            }
            Self::Library(_) => Origin::Vendor,
        }
    }

    pub fn host(&self) -> Option<&HostLibrary> {
        match self {
            Self::BuiltIn { .. } => None,
            Self::Library(host) => Some(host),
        }
    }

    pub fn host_mut(&mut self) -> Option<&mut HostLibrary> {
        match self {
            Self::BuiltIn { .. } => None,
            Self::Library(host) => Some(host),
        }
    }

    pub fn flavour(&self) -> Flavour {
        self.host().map_or(Flavour::Simulator, |host| host.library.flavour)
    }

    pub fn calls(&self) -> Calls<'_> {
        match self {
            // SAFETY: the simulator's table takes its handle.
            Self::BuiltIn { simulator, lost } => unsafe {
                Calls::new(&FUNCTIONS, simulator.handle(), lost)
            },
            Self::Library(host) => host.calls(),
        }
    }

    /// The call that found the DSP process gone, since the last start.
    pub fn lost(&self) -> Option<FailedCall> {
        match self {
            Self::BuiltIn { lost, .. } => lost.get(),
            Self::Library(host) => host.lost.get(),
        }
    }

    /// Gives the runtime's version, if it tells one.
    pub fn start(&mut self) -> Result<Option<i32>, StartError> {
        match self {
            Self::BuiltIn { .. } => Ok(host::configure(self.calls())?),
            Self::Library(host) => host.start(),
        }
    }

    /// Ends the DSP process.
    pub fn stop(&mut self, shutdown: Shutdown) {
        match self {
            Self::BuiltIn { simulator, lost } => {
                lost.set(None);
                simulator.new_process();
            }
            Self::Library(host) => host.stop(shutdown),
        }
    }

    pub fn begin_graph(&self) -> CallResult<GraphId> {
        self.host().map_or_else(|| self.calls().init(), HostLibrary::begin_graph)
    }

    pub fn set_threads(&self, graph: GraphId, threads: &Threads) -> CallResult {
        match self {
            Self::BuiltIn { simulator, .. } => simulator.share_pool(graph, &threads.pool),
            Self::Library(_) if self.flavour() == Flavour::Simulator && threads.count > 1 => {
                let count = threads.count.try_into().unwrap_or(i32::MAX);
                succeeded(self.calls().set_graph_option(graph, THREADS_OPTION, count))?;
            }
            Self::Library(_) => {}
        }
        Ok(())
    }

    pub fn registry(&self) -> Option<Registry<'_>> {
        Registry::of(&self.host()?.library)
    }

    /// FastRPC knows the lent buffers only meanwhile, so nothing must be restored after an unload.
    pub fn execute(&self, graph: GraphId, staging: &mut Staging) -> CallResult {
        let registry = staging.loans.iter().flatten().next().and_then(|_| self.registry());
        let Some(registry) = registry else { return self.calls().execute(graph, staging) };
        let set_all = |staging: &Staging, is_listed| {
            // SAFETY: `staging` keeps its loans until they are off the list again, below.
            staging.loans.iter().flatten().for_each(|it| unsafe { registry.set(it, is_listed) });
        };
        set_all(staging, true);
        let result = self.calls().execute(graph, staging);
        set_all(staging, false);
        result
    }

    pub fn vote(&self, power: Power) -> CallResult {
        match self.host() {
            Some(host) => host.vote(power),
            None => self.calls().set_powersave_level(vote_of(power).0),
        }
    }

    /// # Safety
    /// The result and its blocks are dropped before the next [`Self::stop`].
    pub unsafe fn rpcmem(&self) -> Option<Rpcmem> {
        // SAFETY: a running library is shut down and unloaded only in `stop`.
        unsafe { Rpcmem::of(&self.host()?.library) }
    }
}
