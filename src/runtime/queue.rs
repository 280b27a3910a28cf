//! Gives threads the use of a DSP process one at a time, and enforces their deadlines.
//!
//! The runtime has one lock, and a wait for it cannot time out, so callers queue here instead. The
//! caller at the front takes the [`DspProcess`], and with it every buffer that the DSP may touch.
//! A call with a deadline runs on a worker thread; if the caller times out, the worker keeps the
//! process until the DSP answers.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::error::RuntimeError;
use super::process::{DspProcess, GraphKey, Job};

/// A call counts as hung once it is this far past its deadline.
pub(super) const HUNG_AFTER: Duration = Duration::from_secs(10);
/// The least time allowed for a teardown, however short the graph's deadline is.
const TEARDOWN_TIME: Duration = Duration::from_secs(1);
/// Room for this many waiting threads, so that a wait does not allocate.
const QUEUE_CAPACITY: usize = 64;

/// How long a caller waits.
#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    /// For its place in the queue and its own call together.
    pub deadline: Option<Duration>,
    /// For another caller's call, after that call has missed its deadline.
    pub grace_period: Duration,
}

/// Why a job gave no result.
pub(super) enum JobError {
    TimedOut,
    Failed(RuntimeError),
}

#[derive(Default)]
struct State {
    /// `None` while a caller or the worker has it.
    process: Option<Box<DspProcess>>,
    /// The tickets of the waiting callers, in order of arrival.
    waiting: VecDeque<u64>,
    next_ticket: u64,
    leases: usize,
    /// Graphs that were dropped, and are still to be torn down.
    dropped_graphs: Vec<GraphKey>,
    has_worker: bool,
    /// A job that the worker has not yet taken.
    request: Option<(Box<DspProcess>, Job, GraphKey)>,
    /// The worker's result, until its caller takes it.
    reply: Option<(Box<DspProcess>, Result<(), RuntimeError>)>,
    /// When the caller of the worker's present job timed out.
    overdue_since: Option<Instant>,
}

/// A first-come, first-served lock on a DSP process.
pub(super) struct DspQueue {
    state: Mutex<State>,
    changed: Condvar,
}

type StateGuard<'a> = MutexGuard<'a, State>;

impl DspQueue {
    pub fn new(process: DspProcess) -> Arc<Self> {
        let (process, waiting) = (Some(Box::new(process)), VecDeque::with_capacity(QUEUE_CAPACITY));
        let state = Mutex::new(State { process, waiting, ..State::default() });
        Arc::new(Self { state, changed: Condvar::new() })
    }

    fn state(&self) -> StateGuard<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, state: StateGuard<'a>, until: Option<Instant>) -> StateGuard<'a> {
        let Some(until) = until else {
            return self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        };
        let time = until.saturating_duration_since(Instant::now());
        self.changed.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Waits until the callers that came earlier are done.
    pub fn lock(self: &Arc<Self>, timeouts: Timeouts) -> Result<ProcessGuard<'_>, JobError> {
        let until = timeouts.deadline.and_then(|deadline| Instant::now().checked_add(deadline));
        let mut state = self.state();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.waiting.push_back(ticket);
        let error = loop {
            let hung = state.overdue_since.map(|since| since + timeouts.grace_period);
            if has_passed(until) {
                break JobError::TimedOut;
            } else if state.waiting.front() == Some(&ticket) && state.process.is_some() {
                state.waiting.pop_front();
                return Ok(ProcessGuard { queue: self, process: state.process.take(), until });
            } else if has_passed(hung) {
                break JobError::Failed(RuntimeError::Hung);
            }
            state = self.wait(state, until.into_iter().chain(hung).min());
        };
        state.waiting.retain(|&waiting| waiting != ticket);
        self.changed.notify_all();
        Err(error)
    }

    /// Tears a graph down. If the DSP hangs, the next thread that has the process does it instead.
    pub fn drop_graph(self: &Arc<Self>, key: GraphKey, deadline: Option<Duration>) {
        self.state().dropped_graphs.push(key);
        self.try_clean_up(deadline.map(|deadline| deadline.max(TEARDOWN_TIME)));
    }

    /// Runs an empty job, since every job ends with [`Self::clean_up`].
    fn try_clean_up(self: &Arc<Self>, deadline: Option<Duration>) {
        let guard = self.lock(Timeouts { deadline, grace_period: Duration::ZERO });
        // A failure loses nothing: the clean-up stays pending for the next job.
        guard.and_then(|guard| guard.run(|_, _| Ok(()), 0)).ok();
    }

    /// Tears down dropped graphs, and closes a process that has no lease. Returns the locked state
    /// once nothing more is pending.
    fn clean_up(&self, process: &mut DspProcess) -> StateGuard<'_> {
        loop {
            let mut state = self.state();
            let dropped = state.dropped_graphs.pop();
            let is_unused = state.leases == 0 && process.is_open();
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
                self.changed.notify_all();
            } else if state.leases == 0 {
                state.has_worker = false;
                return;
            } else {
                state = self.wait(state, None);
            }
        }
    }
}

fn has_passed(time: Option<Instant>) -> bool {
    time.is_some_and(|time| time <= Instant::now())
}

/// Keeps a DSP process open. Dropping the last lease shuts the process down.
pub(super) struct Lease(pub Arc<DspQueue>);

impl Lease {
    pub fn new(queue: Arc<DspQueue>) -> Self {
        queue.state().leases += 1;
        Self(queue)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.leases -= 1;
        // A worker shows that the program uses deadlines, so the shut-down gets one too.
        let (is_last, deadline) = (state.leases == 0, state.has_worker.then_some(HUNG_AFTER));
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
    until: Option<Instant>,
}

impl ProcessGuard<'_> {
    /// Calls of the runtime that are made through this have no deadline.
    pub fn process(&mut self) -> &mut DspProcess {
        self.process.as_mut().expect("`run` returns the guard only with its process")
    }

    /// Runs a job within the guard's deadline. It allocates only to start the worker.
    pub fn run(mut self, job: Job, key: GraphKey) -> Result<Self, JobError> {
        let queue = self.queue;
        if self.until.is_some() {
            self.run_on_worker(job, key)?;
        } else {
            let result = job(self.process(), key);
            drop(queue.clean_up(self.process()));
            result.map_err(JobError::Failed)?;
        }
        Ok(self)
    }

    fn run_on_worker(&mut self, job: Job, key: GraphKey) -> Result<(), JobError> {
        let mut state = self.queue.state();
        if !state.has_worker {
            let (queue, thread) = (Arc::clone(self.queue), std::thread::Builder::new());
            let spawned = thread.name("hexbridge-dsp".to_owned()).spawn(move || queue.run_worker());
            spawned.map_err(|error| JobError::Failed(RuntimeError::NoThread(error.kind())))?;
            state.has_worker = true;
        }
        state.request = self.process.take().map(|process| (process, job, key));
        self.queue.changed.notify_all();
        loop {
            if let Some((process, result)) = state.reply.take() {
                self.process = Some(process);
                return result.map_err(JobError::Failed);
            }
            if has_passed(self.until) {
                state.overdue_since = Some(Instant::now());
                return Err(JobError::TimedOut);
            }
            state = self.queue.wait(state, self.until);
        }
    }
}

impl Drop for ProcessGuard<'_> {
    fn drop(&mut self) {
        if let Some(process) = self.process.take() {
            self.queue.state().process = Some(process);
        }
        self.queue.changed.notify_all();
    }
}
