//! One simulated DSP process: its graphs, its lock and its faults.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hexbridge_graph::{Build, Rule};
use hexbridge_kernels::{OutOfMemory, Pool, fork_generation};

use crate::constants::Constants;
use crate::error::{Error, Result};
use crate::faults::{Call, Fault, Schedule};
use crate::graph::GraphState;
use crate::lock::{Guard, lock};
use crate::log::Log;
use crate::op_ids::OpIds;

/// How often a call that waits looks again. A condition variable would hold the lock unseen by a fork.
const POLL: Duration = Duration::from_millis(1);

/// The log has a lock of its own, so that it can be read while the graph runs.
pub(crate) struct SharedGraph {
    pub state: Mutex<GraphState>,
    pub log: Mutex<Log>,
}

#[derive(Default)]
pub(crate) struct State {
    pub graphs: HashMap<i32, Arc<SharedGraph>>,
    last_id: i32,
    /// For graphs that are not given another.
    pub pool: Pool,
    /// The pools that graphs have asked for, by their number of threads.
    pools: HashMap<usize, Pool>,
    pub power_vote: Option<u32>,
    /// Errors of calls that named no graph. The next `getlog` of any graph gives them.
    pub log: Log,
    pub schedule: Schedule,
    /// Why no graph can be prepared, if a variable of the environment cannot be parsed.
    pub misconfigured: Option<String>,
    /// The graph whose failed prepare has kept the lock.
    pub blocked_by: Option<i32>,
    /// What ended the process, until it is opened again.
    ended_by: Option<Fault>,
    /// The [`fork_generation`] of each call that hangs. A child does not have its thread.
    hanging_calls: Vec<usize>,
    releases: u64,
}

impl State {
    pub fn pool_of(&mut self, threads: usize) -> Pool {
        self.pools.entry(threads).or_insert_with(|| Pool::new(threads)).clone()
    }

    fn end(&mut self, fault: Fault) {
        self.graphs.clear();
        (self.last_id, self.power_vote, self.blocked_by) = (0, None, None);
        self.ended_by = Some(fault);
    }
}

pub(crate) struct Process {
    pub build: Build,
    pub op_ids: OpIds,
    state: Mutex<State>,
    constants: Arc<Constants>,
}

impl Process {
    pub fn new(build: Build) -> Self {
        Self { build, op_ids: OpIds::of(build), state: Mutex::default(), constants: Arc::default() }
    }

    pub fn state(&self) -> Guard<'_, State> {
        lock(&self.state)
    }

    /// Gives the state back once `must_wait` is false.
    fn wait_while<'a>(
        &'a self,
        mut state: Guard<'a, State>,
        must_wait: impl Fn(&State) -> bool,
    ) -> Guard<'a, State> {
        while must_wait(&state) {
            drop(state);
            std::thread::sleep(POLL);
            state = self.state();
        }
        state
    }

    /// What happens before any call does its work.
    pub fn enter(&self, call: Call, graph: Option<i32>) -> Result<()> {
        let mut state = self.state();
        match state.schedule.next(call) {
            None => {}
            Some(Fault::Hang(time)) => {
                let (releases, start) = (state.releases, Instant::now());
                state.hanging_calls.push(fork_generation());
                state = self.wait_while(state, |state| {
                    state.releases == releases && start.elapsed() < time
                });
                state.hanging_calls.pop();
            }
            Some(fault @ (Fault::Die | Fault::Restart)) => {
                state.end(fault);
                return Err(Error::Fault(fault));
            }
            Some(Fault::Fail) if call == Call::Prepare => {
                state.blocked_by = graph;
                return Err(Error::Fault(Fault::Fail));
            }
            Some(fault @ (Fault::Fail | Fault::Interrupt | Fault::OutOfMemory)) => {
                return Err(Error::Fault(fault));
            }
        }
        let takes_lock = matches!(call, Call::Prepare | Call::Execute);
        let is_held =
            |state: &State| takes_lock && state.hanging_calls.contains(&fork_generation());
        let mut state = self.wait_while(state, is_held);
        state.ended_by.take_if(|_| call == Call::Config);
        match (state.ended_by, state.blocked_by, &state.misconfigured) {
            (Some(fault), ..) => Err(Error::Fault(fault)),
            (_, Some(failed), _) if takes_lock => {
                Err(Error::broken(Rule::I16, format!("the prepare of graph {failed} has failed")))
            }
            (.., Some(cause)) if takes_lock => Err(Error::Argument(cause.clone())),
            _ => Ok(()),
        }
    }

    pub fn release(&self) {
        self.state().releases += 1;
    }

    pub fn init(&self) -> Result<i32> {
        let mut state = self.state();
        let id =
            state.last_id.checked_add(1).ok_or(Error::Argument("no graph id is left".into()))?;
        let graph = Mutex::new(GraphState::new(state.pool.clone(), Arc::clone(&self.constants)));
        let table_bytes = 2 * state.graphs.len() * size_of::<(i32, usize)>();
        state.graphs.try_reserve(1).map_err(|_| OutOfMemory::of(table_bytes))?;
        state.graphs.insert(id, Arc::new(SharedGraph { state: graph, log: Mutex::default() }));
        state.last_id = id;
        Ok(id)
    }

    pub fn graph(&self, id: i32) -> Result<Arc<SharedGraph>> {
        self.state().graphs.get(&id).cloned().ok_or(Error::NoGraph(id))
    }

    pub fn prepare(&self, id: i32) -> Result<()> {
        let result = lock(&self.graph(id)?.state).prepare(self.build);
        result.map_err(|failure| {
            if failure.keeps_lock {
                self.state().blocked_by = Some(id);
            }
            failure.error
        })
    }

    pub fn teardown(&self, id: i32) -> Result<()> {
        let graph = self.state().graphs.remove(&id);
        graph.map(drop).ok_or(Error::NoGraph(id))
    }

    /// Writes an error to the log of a graph or, if there is no such graph, of the process.
    pub fn record(&self, call: &str, graph: Option<i32>, error: &Error) {
        match graph.map(|id| self.graph(id)) {
            Some(Ok(graph)) => lock(&graph.log).record(call, error),
            _ => self.state().log.record(call, error),
        }
    }
}
