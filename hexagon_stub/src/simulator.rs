//! Simulator instances, and the handles that name them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use hexbridge_graph::Build;
use hexbridge_kernels::Pool;

use crate::environment::{CHIP_VARIABLE, VERSION_VARIABLE, parse_build, variable};
use crate::error::Error;
use crate::faults::{Call, FAULTS_VARIABLE, Fault};
use crate::process::Process;
use crate::{faults, lock};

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
        let handle = NEXT_HANDLE.fetch_add(1, Ordering::Relaxed);
        let process = Arc::new(Process::new(build));
        lock(&PROCESSES).insert(handle, Arc::clone(&process));
        Self { handle, process }
    }

    /// A simulator of the build in [`CHIP_VARIABLE`] and [`VERSION_VARIABLE`], with the faults of
    /// [`FAULTS_VARIABLE`]. If one cannot be parsed, every prepare fails and the log says why.
    pub fn from_env() -> Self {
        let configured = || -> Result<Self, String> {
            let build = parse_build(&variable(CHIP_VARIABLE), &variable(VERSION_VARIABLE))?;
            let simulator = Self::of(build);
            for (call, nth, fault) in faults::parse(&variable(FAULTS_VARIABLE))? {
                simulator.inject(call, nth, fault);
            }
            Ok(simulator)
        };
        configured().unwrap_or_else(|cause| {
            let simulator = Self::new();
            simulator.process.state().misconfigured = Some(cause);
            simulator
        })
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

    /// Makes the `nth` call of a kind from now go wrong, once. The next call is the first.
    pub fn inject(&self, call: Call, nth: u64, fault: Fault) {
        self.process.state().schedule.add(call, nth, fault);
    }

    /// Lets the calls that hang at this moment go on.
    pub fn release(&self) {
        self.process.release();
    }

    /// How many calls of a kind have begun.
    pub fn call_count(&self, call: Call) -> u64 {
        self.process.state().schedule.count(call)
    }

    /// How many graphs exist.
    pub fn graph_count(&self) -> usize {
        self.process.state().graphs.len()
    }

    /// The level that `set_powersave_level` has voted for, unless the vote was withdrawn.
    pub fn power_vote(&self) -> Option<u32> {
        self.process.state().power_vote
    }

    /// Answers a call that the table lacks: logs that it is not simulated, and gives its status.
    #[doc(hidden)]
    pub fn refuse_call(&self, name: &str, graph: Option<i32>) -> i32 {
        let error = Error::NotSimulated(format!("the call hexagon_nn_{name}"));
        self.process.record(name, graph, &error);
        error.status()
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
