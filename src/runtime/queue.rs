//! Gives threads the use of a DSP process one at a time, and enforces their deadlines.
//!
//! The runtime has one lock, and a wait for it cannot time out, so callers queue here instead. The
//! caller at the front takes the [`DspProcess`], and with it every buffer that the DSP may touch.
//! A call with a deadline, or one that may hang a caller who can be interrupted, runs on a worker
//! thread; if the caller stops waiting, the worker keeps the process until the DSP answers.
//! The child of a fork gets a queue of its own.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use hexbridge_kernels::fork_generation;
use hexbridge_stub::Simulator;

use super::backend::Origin;
use super::error::RuntimeError;
use super::fork::{self, PerProcess};
use super::process::{DspProcess, GraphKey, Job};
use super::waiting::{Deadline, HUNG_AFTER, Monitor, Timeouts};
use crate::interrupt;

/// The least time allowed for a teardown, however short the graph's deadline is.
const TEARDOWN_TIME: Duration = Duration::from_secs(1);
/// Room for this many waiting threads, so that a wait does not allocate.
const QUEUE_CAPACITY: usize = 64;

/// Why a job gave no result.
pub(super) enum JobError {
    /// With the time that was allowed.
    TimedOut(Duration),
    Interrupted,
    Failed(RuntimeError),
}

#[derive(Default)]
struct State {
    /// `None` while a caller or the worker has it.
    process: Option<Box<DspProcess>>,
    /// The tickets of the waiting callers, in order of arrival.
    waiting: VecDeque<u64>,
    next_ticket: u64,
    /// The process is the parent's, and this child cannot have another.
    is_out_of_reach: bool,
    /// Graphs that were dropped, and are still to be torn down.
    dropped_graphs: Vec<GraphKey>,
    has_worker: bool,
    /// A job that the worker has not yet taken.
    request: Option<(Box<DspProcess>, Job, GraphKey)>,
    /// The worker's result, until its caller takes it.
    reply: Option<(Box<DspProcess>, Result<(), RuntimeError>)>,
    /// When the caller of the worker's present job stopped waiting.
    overdue_since: Option<Instant>,
}

impl State {
    fn with(process: Option<Box<DspProcess>>) -> Self {
        let (is_out_of_reach, waiting) =
            (process.is_none(), VecDeque::with_capacity(QUEUE_CAPACITY));
        Self { process, waiting, is_out_of_reach, ..Self::default() }
    }
}

/// A first-come, first-served lock on a DSP process.
pub(super) struct DspQueue {
    state: PerProcess<Monitor<State>>,
    /// Apart from the state, which a child may not be able to read.
    leases: AtomicUsize,
    origin: Origin,
    /// The [`fork_generation`] that loaded the runtime.
    generation: usize,
}

type StateGuard<'a> = MutexGuard<'a, State>;

impl DspQueue {
    pub fn new(process: DspProcess) -> Arc<Self> {
        let origin = process.backend.origin();
        let state = PerProcess::new(Monitor::new(State::with(Some(Box::new(process)))));
        Arc::new(Self { state, leases: AtomicUsize::new(0), origin, generation: fork_generation() })
    }

    pub fn is_vendors(&self) -> bool {
        matches!(self.origin, Origin::Vendor)
    }

    pub fn built_in_simulator(&self) -> Option<&Simulator> {
        if let Origin::BuiltIn(simulator) = &self.origin { Some(simulator) } else { None }
    }

    /// Whether this thread may stop waiting for a call that has no deadline.
    pub fn may_be_left(&self) -> bool {
        interrupt::is_watched()
            && self.built_in_simulator().is_none_or(|simulator| simulator.faults().may_hang())
    }

    /// Whether it is a vendor's runtime that came through a fork.
    pub fn is_parents(&self) -> bool {
        self.is_vendors() && self.generation != fork_generation()
    }

    pub fn is_leased(&self) -> bool {
        self.leases.load(Ordering::SeqCst) > 0
    }

    fn monitor(&self) -> &Monitor<State> {
        self.state.get(|parents| Monitor::new(self.inherit(parents)))
    }

    /// A child keeps a simulator that was idle at the fork, with its graphs. One that another
    /// thread had is replaced, and graphs are prepared again as they are used.
    fn inherit(&self, parents: &Monitor<State>) -> State {
        let mut parents = parents.try_lock().filter(|_| !self.is_vendors());
        if let Some(State { process: idle @ Some(_), dropped_graphs, .. }) = parents.as_deref_mut()
        {
            return State {
                dropped_graphs: std::mem::take(dropped_graphs),
                ..State::with(idle.take())
            };
        }
        State::with(self.origin.new_backend().map(|backend| Box::new(DspProcess::new(backend))))
    }

    fn state(&self) -> StateGuard<'_> {
        self.monitor().lock()
    }

    /// Waits until the callers that came earlier are done.
    pub fn lock(self: &Arc<Self>, timeouts: Timeouts) -> Result<ProcessGuard<'_>, JobError> {
        let mut state = self.state();
        if state.is_out_of_reach {
            return Err(JobError::Failed(RuntimeError::Forked));
        }
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.waiting.push_back(ticket);
        let error = loop {
            if let Some(allowed) = timeouts.missed() {
                break JobError::TimedOut(allowed);
            } else if state.waiting.front() == Some(&ticket) && state.process.is_some() {
                state.waiting.pop_front();
                return Ok(ProcessGuard { queue: self, process: state.process.take() });
            } else if timeouts.gives_up_on(state.overdue_since) {
                break JobError::Failed(RuntimeError::Hung);
            } else if interrupt::has_come() {
                break JobError::Interrupted;
            }
            let until = timeouts.end(state.overdue_since);
            state = self.monitor().wait(state, until);
        };
        state.waiting.retain(|&waiting| waiting != ticket);
        self.monitor().notify_all();
        Err(error)
    }

    /// Tears a graph down. If the DSP hangs, the next thread that has the process does it instead.
    pub fn drop_graph(self: &Arc<Self>, key: GraphKey, deadline: Option<Duration>) {
        self.state().dropped_graphs.push(key);
        self.try_clean_up(deadline.map(|deadline| deadline.max(TEARDOWN_TIME)));
    }

    /// Runs an empty job, since every job ends with [`Self::clean_up`].
    fn try_clean_up(self: &Arc<Self>, deadline: Option<Duration>) {
        let timeouts = Timeouts::new(deadline, Duration::ZERO);
        // A failure loses nothing: the clean-up stays pending for the next job.
        self.lock(timeouts).and_then(|guard| guard.run(|_, _| Ok(()), 0, timeouts.deadline)).ok();
    }

    /// Tears down dropped graphs, and closes a process that has no lease. Returns the locked state
    /// once nothing more is pending.
    fn clean_up(&self, process: &mut DspProcess) -> StateGuard<'_> {
        loop {
            let mut state = self.state();
            let dropped = state.dropped_graphs.pop();
            let is_unused = !self.is_leased() && process.is_open();
            if dropped.is_none() && !is_unused {
                return state;
            }
            drop(state);
            match dropped {
                Some(key) => process.remove(key),
                None => process.close(),
            }
        }
    }

    /// The body of the worker thread, which lives as long as there is a lease.
    fn run_worker(&self) {
        let mut state = self.state();
        loop {
            if let Some((mut process, job, key)) = state.request.take() {
                drop(state);
                let result = job(&mut process, key);
                state = self.clean_up(&mut process);
                match state.overdue_since.take() {
                    Some(_) => state.process = Some(process),
                    None => state.reply = Some((process, result)),
                }
                self.monitor().notify_all();
            } else if !self.is_leased() {
                state.has_worker = false;
                return;
            } else {
                state = self.monitor().wait(state, None);
            }
        }
    }
}

/// Keeps a DSP process open. Dropping the last lease shuts the process down.
pub(super) struct Lease(pub Arc<DspQueue>);

impl Lease {
    pub fn new(queue: Arc<DspQueue>) -> Self {
        queue.leases.fetch_add(1, Ordering::SeqCst);
        Self(queue)
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.0))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let state = self.0.state();
        let is_last = self.0.leases.fetch_sub(1, Ordering::SeqCst) == 1;
        // A worker shows that the program uses deadlines, so the shut-down gets one too.
        let deadline = state.has_worker.then_some(HUNG_AFTER);
        drop(state);
        if is_last {
            self.0.try_clean_up(deadline);
        }
    }
}

/// Exclusive use of a DSP process.
pub(super) struct ProcessGuard<'a> {
    queue: &'a Arc<DspQueue>,
    /// `None` only while the worker has it.
    process: Option<Box<DspProcess>>,
}

impl ProcessGuard<'_> {
    /// Calls of the runtime that are made through this have no deadline.
    pub fn process(&mut self) -> &mut DspProcess {
        self.process.as_mut().expect("`run` returns the guard only with its process")
    }

    /// Runs a job within `deadline`. It allocates only to start the worker.
    pub fn run(
        mut self,
        job: Job,
        key: GraphKey,
        deadline: Option<Deadline>,
    ) -> Result<Self, JobError> {
        let queue = self.queue;
        if deadline.is_some() || queue.may_be_left() {
            self.run_on_worker(job, key, Timeouts { deadline, grace_period: Duration::MAX })?;
        } else {
            let result = job(self.process(), key);
            drop(queue.clean_up(self.process()));
            result.map_err(JobError::Failed)?;
        }
        Ok(self)
    }

    fn run_on_worker(
        &mut self,
        job: Job,
        key: GraphKey,
        timeouts: Timeouts,
    ) -> Result<(), JobError> {
        let monitor = self.queue.monitor();
        let mut state = monitor.lock();
        if !state.has_worker {
            let queue = Arc::clone(self.queue);
            fork::spawn("hexbridge-dsp", move || queue.run_worker()).map_err(JobError::Failed)?;
            state.has_worker = true;
        }
        state.request = self.process.take().map(|process| (process, job, key));
        monitor.notify_all();
        loop {
            if let Some((process, result)) = state.reply.take() {
                self.process = Some(process);
                return result.map_err(JobError::Failed);
            }
            let interrupted = || interrupt::has_come().then_some(JobError::Interrupted);
            if let Some(error) = timeouts.missed().map(JobError::TimedOut).or_else(interrupted) {
                state.overdue_since = Some(Instant::now());
                return Err(error);
            }
            state = monitor.wait(state, timeouts.end(None));
        }
    }
}

impl Drop for ProcessGuard<'_> {
    fn drop(&mut self) {
        if let Some(process) = self.process.take() {
            self.queue.state().process = Some(process);
        }
        self.queue.monitor().notify_all();
    }
}
