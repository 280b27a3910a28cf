//! One DSP process and the graphs that live in it, kept going through deaths and restarts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hexbridge_graph::{Graph, NodeId, NodeKind, Op};

use super::backend::{Backend, Threads};
use super::buffers::Buffers;
use super::calls::{Event, GraphId, Outcome, found};
use super::error::{Failed, RuntimeError};
use super::flavour::{Flavour, Greeting, Host, Refusal};
use crate::options::Power;

/// How often one prepare or execution is tried in all, while the DSP process dies under it.
pub(super) const ATTEMPTS: usize = 4;
/// A DSP takes about five seconds to restart. After this, a call tries to reopen it only once.
const RESTART_TIME: Duration = Duration::from_secs(8);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Graph ids count up from this in each DSP process, and are not used again.
const FIRST_GRAPH: GraphId = 1;

/// Names a graph for good; its [`GraphId`] changes with the DSP process.
pub(super) type Key = u64;
/// Work that calls the runtime. It leaves its results in the graph's [`Resident`].
pub(super) type Job = fn(&mut Link, Key) -> Result<(), RuntimeError>;

/// A graph with all that is needed to build it again.
pub(super) struct Resident {
    graph: Arc<Graph>,
    power: Power,
    threads: Threads,
    /// Its id in the present DSP process, once it has been sent there.
    id: Option<GraphId>,
    /// How its prepare failed. It is never sent again, since that costs all graphs their process.
    refusal: Option<RuntimeError>,
    counts_cycles: bool,
    pub buffers: Buffers,
    pub cycles: Option<u64>,
    pub counters: Vec<(NodeId, u64)>,
}

impl Resident {
    pub fn new(graph: Arc<Graph>, buffers: Buffers, power: Power, threads: Threads) -> Self {
        let (id, refusal, cycles, counters) = Default::default();
        Self { graph, power, threads, id, refusal, counts_cycles: true, buffers, cycles, counters }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Nobody uses the runtime.
    Stopped,
    Running,
    /// Running, but to be replaced before its next use.
    Condemned,
    /// Stopped at this time, in order to be opened again.
    Down(Instant),
}

pub(super) struct Link {
    residents: HashMap<Key, Resident>,
    pub backend: Backend,
    state: State,
    /// A failed prepare keeps the runtime's lock, on which any prepare or execution would hang.
    locked: bool,
    vote: Power,
    pub greeting: Greeting,
    pub op_ids: HashMap<Op, u32>,
}

impl Link {
    pub fn new(backend: Backend) -> Self {
        let (residents, greeting, op_ids) = Default::default();
        let (state, vote) = (State::Stopped, Power::System);
        Self { residents, backend, state, locked: false, vote, greeting, op_ids }
    }

    pub fn is_open(&self) -> bool {
        self.state != State::Stopped
    }

    /// Starts the runtime for its first user, and learns its ops.
    pub fn open(&mut self) -> Result<(), Refusal> {
        let mut attempts = 1..ATTEMPTS;
        while !self.is_open() {
            // Only `init` finds out that the skel is for another generation.
            let probe = self.backend.flavour() != Flavour::Simulator;
            match self.start(probe).and_then(|()| Ok(self.backend.calls().op_ids()?)) {
                Ok(op_ids) => (self.op_ids, self.state) = (op_ids, State::Running),
                Err(refusal) => {
                    self.stop();
                    let transient =
                        matches!(refusal, Refusal::Call(failed) if failed.is_transient());
                    attempts.next().filter(|_| transient).ok_or(refusal)?;
                }
            }
        }
        Ok(())
    }

    /// Shuts the runtime down after its last user.
    pub fn close(&mut self) {
        if matches!(self.state, State::Running | State::Condemned) {
            self.stop();
        }
        self.state = State::Stopped;
    }

    fn start(&mut self, probe: bool) -> Result<(), Refusal> {
        self.greeting = self.backend.start()?;
        if probe || self.locked {
            let graph = self.backend.begin_graph()?;
            self.backend.calls().teardown(graph);
            // Closing ends the DSP process only if nothing else in this program holds it.
            self.locked &= graph != FIRST_GRAPH;
        }
        Ok(())
    }

    fn stop(&mut self) {
        for resident in self.residents.values_mut() {
            resident.id.take().into_iter().for_each(|id| self.backend.calls().teardown(id));
            resident.buffers.unshare();
        }
        self.update_vote();
        self.locked &= self.backend.lost().is_none();
        self.vote = Power::System;
        self.backend.stop();
    }

    /// Sees to a DSP process in which graphs can be prepared and executed.
    fn revive(&mut self) -> Result<(), RuntimeError> {
        if self.locked && self.state == State::Running {
            // Any call notices if the process has died since.
            self.backend.calls().version().ok();
        }
        if self.state == State::Condemned || self.backend.lost().is_some() {
            self.stop();
            self.state = State::Down(Instant::now());
        }
        let mut pause = FIRST_PAUSE;
        while let State::Down(since) = self.state {
            let Err(refusal) = self.start(false) else {
                self.state = State::Running;
                break;
            };
            self.stop();
            if since.elapsed() > RESTART_TIME {
                return Err(RuntimeError::Unreachable(refusal.to_string()));
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        if self.locked { Err(RuntimeError::Blocked) } else { Ok(()) }
    }

    /// Casts the fastest vote of the graphs in the process. One that is refused costs only speed.
    fn update_vote(&mut self) {
        let sent = self.residents.values().filter(|resident| resident.id.is_some());
        let wanted = sent.map(|resident| resident.power).min_by_key(|&power| power as u8);
        let wanted = wanted.unwrap_or(Power::System);
        if wanted != self.vote {
            match self.backend.vote(wanted) {
                Ok(()) => self.vote = wanted,
                Err(failed) if failed.is_fatal() => {}
                Err(failed) => log::warn!("the power vote \"{wanted}\" was not taken: {failed}"),
            }
        }
    }

    pub fn admit(&mut self, key: Key, resident: Resident) {
        self.residents.insert(key, resident);
    }

    pub fn resident(&mut self, key: Key) -> &mut Resident {
        self.residents.get_mut(&key).expect("a graph is admitted first and retired last")
    }

    pub fn retire(&mut self, key: Key) {
        if let Some(id) = self.residents.remove(&key).and_then(|resident| resident.id) {
            self.backend.calls().teardown(id);
            self.update_vote();
        }
    }

    /// Does `work` on a prepared graph, and again in a new DSP process if that one goes.
    fn persist(
        &mut self,
        key: Key,
        work: fn(&Backend, &mut Resident, GraphId) -> Outcome,
    ) -> Result<(), RuntimeError> {
        self.resident(key).refusal.clone().map_or(Ok(()), Err)?;
        let mut attempts = 1..ATTEMPTS;
        loop {
            self.revive()?;
            let outcome = self.built(key).and_then(|id| {
                let resident = self.residents.get_mut(&key).expect("it was just built");
                let outcome = work(&self.backend, resident, id);
                outcome.map_err(|failed| failed.with_log(self.backend.calls().log(id)))
            });
            match outcome {
                Err(RuntimeError::Call { call, status, .. })
                    if Failed { call, status }.is_transient() && attempts.next().is_some() =>
                {
                    log::warn!("{}; trying again", Failed { call, status });
                }
                outcome => return outcome,
            }
        }
    }

    /// The graph's id in the present DSP process, where it is prepared first if need be.
    fn built(&mut self, key: Key) -> Result<GraphId, RuntimeError> {
        if let Some(id) = self.resident(key).id {
            return Ok(id);
        }
        let id = self.backend.begin_graph()?;
        self.resident(key).id = Some(id);
        self.update_vote();
        let Err(failed) = self.send(&self.residents[&key], id) else {
            // SAFETY: `stop` moves every graph back to ordinary memory.
            if let Some(rpcmem) = unsafe { self.backend.rpcmem() } {
                self.resident(key).buffers.share(rpcmem);
            }
            return Ok(id);
        };
        let error = failed.with_log(self.backend.calls().log(id));
        if failed.call == "prepare" && !failed.is_transient() {
            (self.locked, self.state) = (true, State::Condemned);
            self.resident(key).refusal = Some(error.clone());
        }
        self.backend.calls().teardown(id);
        self.resident(key).id = None;
        self.update_vote();
        Err(error)
    }

    fn send(&self, resident: &Resident, id: GraphId) -> Outcome {
        let calls = self.backend.calls();
        self.backend.set_threads(id, &resident.threads)?;
        for node in resident.graph.iter() {
            match &node.kind {
                NodeKind::Const(constant) => calls.append_constant(id, node.id, constant)?,
                NodeKind::Op(op) => calls.append_node(id, node.id, self.op_ids[&op.op], op)?,
            }
        }
        calls.prepare(id)
    }

    pub fn prepare(&mut self, key: Key) -> Result<(), RuntimeError> {
        self.persist(key, |_, _, _| Ok(()))
    }

    pub fn execute(&mut self, key: Key) -> Result<(), RuntimeError> {
        self.persist(key, |backend, resident, id| {
            backend.calls().execute(id, &mut resident.buffers)
        })
    }

    pub fn read_cycles(&mut self, key: Key) -> Result<(), RuntimeError> {
        let resident = self.resident(key);
        let id = resident.id.filter(|_| resident.counts_cycles);
        self.resident(key).cycles = id.and_then(|id| self.backend.calls().last_cycles(id));
        Ok(())
    }

    pub fn reset_counters(&mut self, key: Key) -> Result<(), RuntimeError> {
        self.persist(key, |backend, resident, id| {
            // A build without access to the cycle counter has only time.
            resident.counts_cycles = found(backend.calls().reset_counters(id, Event::Cycles))?;
            if !resident.counts_cycles {
                backend.calls().reset_counters(id, Event::Microseconds)?;
            }
            Ok(())
        })
    }

    pub fn read_counters(&mut self, key: Key) -> Result<(), RuntimeError> {
        self.persist(key, |backend, resident, id| {
            // Prepare expands some nodes into several.
            let most = 8 * resident.graph.len() + 64;
            let words = backend.host().map_or(4, Host::counter_words);
            resident.counters = backend.calls().counters(id, most, words)?;
            Ok(())
        })
    }
}
