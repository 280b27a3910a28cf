//! One DSP process and the graphs that live in it, rebuilt after each death or restart.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hexbridge_graph::{Build, Chip, Graph, NodeId, NodeKind, Op};

use super::backend::{Backend, Threads};
use super::calls::{COUNTER_WORDS, CallResult, Event, GraphId, succeeded};
use super::error::RuntimeError;
use super::failure::FailedCall;
use super::flavour::Flavour;
use super::host::{HostLibrary, Obstacle, Shutdown, StartError};
use super::staging::Staging;
use crate::options::Power;

/// How often one prepare or execution is tried in all, while the DSP process dies under it.
pub(super) const ATTEMPTS: usize = 4;
/// A DSP takes about five seconds to restart. After this, a call tries to reopen it only once.
const RESTART_TIME: Duration = Duration::from_secs(8);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// In versions whose failed prepare keeps the lock, graph ids count up from this in each DSP process.
const FIRST_GRAPH: GraphId = 1;

/// Identifies a graph for as long as it lives, whereas its [`GraphId`] changes with the DSP process.
pub(super) type GraphKey = u64;
/// Work that calls the runtime. It leaves its results in the graph's [`GraphRecord`].
pub(super) type Job = fn(&mut DspProcess, GraphKey) -> Result<(), RuntimeError>;

/// A graph with all that is needed to build it again.
pub(super) struct GraphRecord {
    graph: Arc<Graph>,
    power: Power,
    threads: Threads,
    /// Its id in the present DSP process, once it has been sent there.
    id: Option<GraphId>,
    /// How the runtime refused to prepare it. It is never sent again, since that can block the process.
    prepare_error: Option<RuntimeError>,
    counts_cycles: bool,
    pub staging: Staging,
    pub cycles: Option<u64>,
    pub counters: Vec<(NodeId, u64)>,
}

impl GraphRecord {
    pub fn new(graph: Arc<Graph>, staging: Staging, power: Power, threads: Threads) -> Self {
        let (id, prepare_error, cycles, counters) = Default::default();
        Self {
            graph,
            power,
            threads,
            id,
            prepare_error,
            counts_cycles: true,
            staging,
            cycles,
            counters,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Nobody uses the runtime.
    Stopped,
    Running,
    /// Running, but it must be replaced before its next use.
    MustRestart,
    /// Stopped at this time, and not yet started again.
    Restarting(Instant),
    /// Stopped, and no other process can be opened, so calls no longer try.
    Abandoned(Obstacle),
}

pub(super) struct DspProcess {
    graphs: HashMap<GraphKey, GraphRecord>,
    pub backend: Backend,
    state: State,
    /// A failed prepare keeps the runtime's lock, on which any prepare or execution would hang.
    is_blocked: bool,
    vote: Power,
    pub version: Option<i32>,
    /// What the probe has found, until the runtime is shut down and another skel may take its place.
    pub chip: Option<Chip>,
    pub op_ids: HashMap<Op, u32>,
}

impl DspProcess {
    pub fn new(backend: Backend) -> Self {
        let (graphs, version, op_ids) = Default::default();
        let (state, vote) = (State::Stopped, Power::System);
        Self { graphs, backend, state, is_blocked: false, vote, version, chip: None, op_ids }
    }

    pub fn is_open(&self) -> bool {
        self.state != State::Stopped
    }

    /// Starts the runtime for its first user, and learns its ops.
    pub fn open(&mut self) -> Result<(), StartError> {
        let mut result = self.open_with_retries();
        if let Err(StartError::Call(failed)) = result
            && self.backend.host_mut().is_some_and(HostLibrary::fall_back_on_signed)
        {
            log::info!("in an unsigned DSP process, {failed}; trying a signed one");
            result = self.open_with_retries();
        }
        result.map_err(|error| self.blame_obstacle(error))
    }

    fn open_with_retries(&mut self) -> Result<(), StartError> {
        let mut attempts = 1..ATTEMPTS;
        while !self.is_open() {
            // Only `init` finds out that the skel is for another generation.
            let tries_a_graph = self.backend.flavour() != Flavour::Simulator;
            match self.start(tries_a_graph).and_then(|()| Ok(self.backend.calls().op_ids()?)) {
                Ok(op_ids) => (self.op_ids, self.state) = (op_ids, State::Running),
                Err(error) => {
                    self.stop(Shutdown::Unload);
                    // A bad handle is worth a retry only if it may be left from an earlier start.
                    let has_run = !self.op_ids.is_empty();
                    let may_pass = matches!(error, StartError::Call(failed)
                        if failed.is_transient() && (has_run || !failed.has_no_handle()));
                    attempts.next().filter(|_| may_pass).ok_or(error)?;
                }
            }
        }
        Ok(())
    }

    fn blame_obstacle(&self, error: StartError) -> StartError {
        match self.backend.host() {
            Some(host) => host.blame_obstacle(error),
            None => error,
        }
    }

    /// Shuts the runtime down after its last user.
    pub fn close(&mut self) {
        match self.state {
            State::Running => self.stop(Shutdown::Orderly),
            State::MustRestart => self.stop(Shutdown::EndSession),
            State::Stopped | State::Restarting(_) | State::Abandoned(_) => {}
        }
        (self.state, self.chip) = (State::Stopped, None);
    }

    fn start(&mut self, tries_a_graph: bool) -> Result<(), StartError> {
        self.version = self.backend.start()?;
        if tries_a_graph || self.is_blocked {
            let graph = self.backend.begin_graph()?;
            self.backend.calls().teardown(graph);
            // Whatever was done to end the blocked process, only its ids show that this is another.
            self.is_blocked &= graph != FIRST_GRAPH;
        }
        Ok(())
    }

    /// Does at least `shutdown`, and more if the process or the handle turns out to be lost.
    fn stop(&mut self, shutdown: Shutdown) {
        for record in self.graphs.values_mut() {
            if let Some(id) = record.id.take() {
                self.backend.calls().teardown(id);
            }
            record.staging.unshare();
        }
        self.update_vote();
        self.vote = Power::System;
        let needed = match self.backend.lost() {
            Some(failed) if failed.process_died() => {
                self.is_blocked = false;
                Shutdown::EndSession
            }
            Some(_) => Shutdown::Unload,
            None => Shutdown::Orderly,
        };
        self.backend.stop(shutdown.max(needed));
    }

    /// Replaces the DSP process if it is gone or unusable, and waits for a DSP that is restarting.
    fn ensure_running(&mut self) -> Result<(), RuntimeError> {
        // Only in the child of a fork is a process in use that nobody has opened.
        if !self.is_open() {
            self.open().map_err(|error| RuntimeError::Unreachable(error.to_string()))?;
        }
        if self.is_blocked && self.state == State::Running {
            // Any call notices if the process has died since.
            self.backend.calls().version().ok();
        }
        if self.state == State::MustRestart || self.backend.lost().is_some() {
            self.stop(Shutdown::EndSession);
            self.state = State::Restarting(Instant::now());
        }
        let mut pause = FIRST_PAUSE;
        while let State::Restarting(since) = self.state {
            let Err(error) = self.start(false) else {
                self.state = State::Running;
                break;
            };
            self.stop(Shutdown::EndSession);
            if since.elapsed() > RESTART_TIME {
                let error = self.blame_obstacle(error);
                let StartError::Obstructed(obstacle) = error else {
                    return Err(RuntimeError::Unreachable(error.to_string()));
                };
                self.state = State::Abandoned(obstacle);
                break;
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        if let State::Abandoned(obstacle) = self.state {
            return Err(RuntimeError::RestartNeeded(obstacle.to_string()));
        }
        if self.is_blocked { Err(RuntimeError::Blocked) } else { Ok(()) }
    }

    /// Votes for the fastest clock that a graph in the process wants. A refused vote is only logged.
    fn update_vote(&mut self) {
        let sent = self.graphs.values().filter(|record| record.id.is_some());
        let wanted = sent.map(|record| record.power).min_by_key(|&power| power as u8);
        let wanted = wanted.unwrap_or(Power::System);
        if wanted != self.vote {
            match self.backend.vote(wanted) {
                Ok(()) => self.vote = wanted,
                Err(failed) if failed.is_fatal() => {}
                Err(failed) => log::warn!("the power vote \"{wanted}\" was not taken: {failed}"),
            }
        }
    }

    pub fn insert(&mut self, key: GraphKey, record: GraphRecord) {
        self.graphs.insert(key, record);
    }

    pub fn has(&self, key: GraphKey) -> bool {
        self.graphs.contains_key(&key)
    }

    pub fn is_prepared(&self, key: GraphKey) -> bool {
        self.graphs.get(&key).is_some_and(|record| record.id.is_some())
    }

    pub fn record(&mut self, key: GraphKey) -> &mut GraphRecord {
        self.graphs.get_mut(&key).expect("a graph is used only between `insert` and `remove`")
    }

    pub fn remove(&mut self, key: GraphKey) {
        if let Some(id) = self.graphs.remove(&key).and_then(|record| record.id) {
            self.backend.calls().teardown(id);
            self.update_vote();
        }
    }

    /// Does `work` on a prepared graph, and repeats it in a new DSP process if this one dies.
    fn with_retries(
        &mut self,
        key: GraphKey,
        work: fn(&Backend, &mut GraphRecord, GraphId) -> CallResult,
    ) -> Result<(), RuntimeError> {
        self.record(key).prepare_error.clone().map_or(Ok(()), Err)?;
        let (mut attempts, mut was_ambiguous) = (1..ATTEMPTS, false);
        loop {
            self.ensure_running()?;
            let result = self.ensure_prepared(key).and_then(|id| {
                let record = self.graphs.get_mut(&key).expect("it was just prepared");
                let result = work(&self.backend, record, id);
                result.map_err(|failed| failed.with_log(self.backend.calls().log(id)))
            });
            let Err(RuntimeError::Call { call, status, .. }) = result else { return result };
            let failed = FailedCall { call, status };
            if !failed.is_transient() || attempts.next().is_none() {
                return result;
            }
            log::warn!("{failed}; trying again");
            // A passing fault is unlikely to come twice in a row, so the process may be dead.
            if was_ambiguous && failed.is_ambiguous() {
                self.state = State::MustRestart;
            }
            was_ambiguous = failed.is_ambiguous();
        }
    }

    /// The graph's id in the present DSP process, where it is prepared first if need be.
    fn ensure_prepared(&mut self, key: GraphKey) -> Result<GraphId, RuntimeError> {
        if let Some(id) = self.record(key).id {
            return Ok(id);
        }
        let id = self.backend.begin_graph()?;
        self.record(key).id = Some(id);
        self.update_vote();
        let Err(failed) = self.send(&self.graphs[&key], id) else {
            // SAFETY: `stop` moves every graph back to ordinary memory.
            if let Some(rpcmem) = unsafe { self.backend.rpcmem() } {
                self.record(key).staging.share(rpcmem);
            }
            return Ok(id);
        };
        let error = failed.with_log(self.backend.calls().log(id));
        if failed.is_refused_prepare() {
            if self
                .version
                .is_none_or(|version| version.cast_unsigned() > Build::LAST_VERSION_WITHOUT_LOCK)
            {
                (self.is_blocked, self.state) = (true, State::MustRestart);
            }
            self.record(key).prepare_error = Some(error.clone());
        }
        self.backend.calls().teardown(id);
        self.record(key).id = None;
        self.update_vote();
        Err(error)
    }

    fn send(&self, record: &GraphRecord, id: GraphId) -> CallResult {
        let calls = self.backend.calls();
        self.backend.set_threads(id, &record.threads)?;
        for node in record.graph.iter() {
            match &node.kind {
                NodeKind::Const(constant) => calls.append_constant(id, node.id, constant)?,
                NodeKind::Op(op) => calls.append_node(id, node.id, self.op_ids[&op.op], op)?,
            }
        }
        calls.prepare(id)
    }

    pub fn prepare(&mut self, key: GraphKey) -> Result<(), RuntimeError> {
        self.with_retries(key, |_, _, _| Ok(()))
    }

    pub fn execute(&mut self, key: GraphKey) -> Result<(), RuntimeError> {
        let result =
            self.with_retries(key, |backend, record, id| backend.execute(id, &mut record.staging));
        self.record(key).staging.loans.fill(None);
        result
    }

    pub fn read_cycles(&mut self, key: GraphKey) -> Result<(), RuntimeError> {
        let record = self.record(key);
        let id = record.id.filter(|_| record.counts_cycles);
        self.record(key).cycles = id.and_then(|id| self.backend.calls().last_cycles(id));
        Ok(())
    }

    pub fn reset_counters(&mut self, key: GraphKey) -> Result<(), RuntimeError> {
        self.with_retries(key, |backend, record, id| {
            // A build without access to the cycle counter has only time.
            record.counts_cycles = succeeded(backend.calls().reset_counters(id, Event::Cycles))?;
            if !record.counts_cycles {
                backend.calls().reset_counters(id, Event::Microseconds)?;
            }
            Ok(())
        })
    }

    pub fn read_counters(&mut self, key: GraphKey) -> Result<(), RuntimeError> {
        self.with_retries(key, |backend, record, id| {
            // Prepare expands some nodes into several.
            let most = 8 * record.graph.len() + 64;
            let words = backend.host().map_or(COUNTER_WORDS, HostLibrary::counter_words);
            record.counters = backend.calls().counters(id, most, words)?;
            Ok(())
        })
    }
}
