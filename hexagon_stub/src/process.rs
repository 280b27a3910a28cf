//! One simulated DSP process: its graphs, its lock and its faults.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use hexbridge_graph::{Build, Rule};
use hexbridge_kernels::Pool;

use crate::error::{Error, Result};
use crate::faults::{Call, Fault, Schedule};
use crate::graph::GraphState;
use crate::lock;
use crate::log::Log;
use crate::op_ids::OpIds;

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
    hanging_calls: usize,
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
    hang_ended: Condvar,
}

impl Process {
    pub fn new(build: Build) -> Self {
        Self {
            build,
            op_ids: OpIds::of(build),
            state: Mutex::default(),
            hang_ended: Condvar::new(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// What happens before any call does its work.
    pub fn enter(&self, call: Call, graph: Option<i32>) -> Result<()> {
        let mut state = self.state();
        match state.schedule.next(call) {
            None => {}
            Some(Fault::Hang(time)) => {
                let releases = state.releases;
                state.hanging_calls += 1;
                let wait = self
                    .hang_ended
                    .wait_timeout_while(state, time, |state| state.releases == releases);
                state = wait.unwrap_or_else(PoisonError::into_inner).0;
                state.hanging_calls -= 1;
                self.hang_ended.notify_all();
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
        let wait = self.hang_ended.wait_while(state, |state| takes_lock && state.hanging_calls > 0);
        let mut state = wait.unwrap_or_else(PoisonError::into_inner);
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
        self.hang_ended.notify_all();
    }

    pub fn init(&self) -> Result<i32> {
        let mut state = self.state();
        let id =
            state.last_id.checked_add(1).ok_or(Error::Argument("no graph id is left".into()))?;
        let graph = Mutex::new(GraphState::new(state.pool.clone()));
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
