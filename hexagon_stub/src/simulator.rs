//! Simulator instances, and the handles that name them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use hexbridge_graph::{Build, Chip};
use hexbridge_kernels::Pool;

use crate::dump::DumpFolder;
use crate::environment::{CHIP_VARIABLE, VERSION_VARIABLE, parse_build, variable};
use crate::faults::{Call, Fault, Faults};
use crate::lock;
use crate::process::Process;

static PROCESSES: Mutex<BTreeMap<u64, Arc<Process>>> = Mutex::new(BTreeMap::new());
static NEXT_HANDLE: AtomicU64 = AtomicU64::new(1);

/// The process that a handle names, while its simulator lives.
pub(crate) fn process(handle: u64) -> Option<Arc<Process>> {
    lock(&PROCESSES).get(&handle).cloned()
}

/// One simulated DSP process, with graphs, faults and a power vote of its own.
///
/// Calls reach it through [`FUNCTIONS`](crate::FUNCTIONS) with its [`handle`](Self::handle), from
/// any thread. Once it is dropped they fail.
pub struct Simulator {
    handle: u64,
    process: Arc<Process>,
}

impl Simulator {
    /// A simulator of the default build.
    pub fn new() -> Self {
        Self::of(Build::default())
    }

    /// A simulator with the bytes, the refusals, the version and the ops of a build. It runs
    /// graphs on the caller's thread.
    pub fn of(build: Build) -> Self {
        Self::with_faults(build, Faults::none())
    }

    fn with_faults(build: Build, faults: Faults) -> Self {
        let handle = NEXT_HANDLE.fetch_add(1, Ordering::Relaxed);
        let process = Arc::new(Process::new(build, faults));
        lock(&PROCESSES).insert(handle, Arc::clone(&process));
        Self { handle, process }
    }

    /// A simulator of the build in [`CHIP_VARIABLE`] and [`VERSION_VARIABLE`], which follows
    /// [`FAULTS_VARIABLE`](crate::FAULTS_VARIABLE) and [`DUMP_VARIABLE`](crate::DUMP_VARIABLE). If
    /// one cannot be parsed, every prepare fails and the log says why.
    pub fn from_env() -> Self {
        Self::from_env_or(Build::new, Faults::from_env())
    }

    /// The same, for a program that expects a certain runtime unless the environment names one.
    #[doc(hidden)]
    pub fn from_env_or(expected: fn(Chip) -> Build, faults: Faults) -> Self {
        let build = parse_build(&variable(CHIP_VARIABLE), &variable(VERSION_VARIABLE), expected);
        let simulator =
            Self::with_faults(build.clone().unwrap_or(expected(Chip::default())), faults);
        simulator.process.state().misconfigured = build.err();
        simulator.process.state().dump_folder = DumpFolder::from_env();
        simulator
    }

    /// From now on, follows the variables for faults and dumps.
    #[doc(hidden)]
    pub fn follow_env(&self) {
        self.faults().follow_variable();
        self.process.state().dump_folder = DumpFolder::from_env();
    }

    /// The build that it simulates.
    pub fn build(&self) -> Build {
        self.process.build
    }

    /// The first argument of every call.
    pub fn handle(&self) -> u64 {
        self.handle
    }

    /// Sets the number of host threads for graphs that are made from now on.
    pub fn set_threads(&self, threads: usize) {
        let mut state = self.process.state();
        state.pool = state.pool_of(threads);
    }

    /// Makes a graph run on threads that the caller also uses for other work.
    #[doc(hidden)]
    pub fn share_pool(&self, graph: i32, pool: &Pool) {
        if let Ok(graph) = self.process.graph(graph) {
            lock(&graph.state).pool = pool.clone();
        }
    }

    /// What is to go wrong in it, and what has.
    pub fn faults(&self) -> &Faults {
        &self.process.faults
    }

    /// Short for [`Faults::inject`].
    pub fn inject(&self, call: Call, nth: u64, fault: Fault) {
        self.faults().inject(call, nth, fault);
    }

    /// Short for [`Faults::release`].
    pub fn release(&self) {
        self.faults().release();
    }

    /// How many calls of a kind have begun, since the start or the last [`Faults::reset`].
    pub fn call_count(&self, call: Call) -> u64 {
        self.faults().call_count(call)
    }

    /// Replaces the DSP process, as reloading a vendor's library does. Its graphs, its vote and a
    /// lock that a failed prepare has kept are gone. Faults stay.
    pub fn new_process(&self) {
        self.process.replace();
    }

    /// How many graphs exist.
    pub fn graph_count(&self) -> usize {
        self.process.state().graphs.len()
    }

    /// The vote on the clock, as a level of `set_powersave_level`, unless it was withdrawn.
    pub fn power_vote(&self) -> Option<u32> {
        self.process.state().power_vote
    }
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Simulator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulator").field("handle", &self.handle).finish_non_exhaustive()
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        lock(&PROCESSES).remove(&self.handle);
        self.release();
    }
}
