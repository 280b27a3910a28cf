//! Takes turns at a DSP process, and stops waiting for it at a deadline.
//!
//! The runtime has one lock, so callers queue here instead, where a wait can end. Whoever has the
//! turn owns the [`Link`], and with it every buffer that the DSP may touch. A call with a deadline
//! hands the link to a worker thread; if the caller gives up, the link stays there until the DSP
//! answers.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::error::RuntimeError;
use super::link::{Job, Key, Link};

/// A call is taken to hang once it is this far past its deadline.
pub(super) const HUNG_AFTER: Duration = Duration::from_secs(10);
/// The least time for a teardown, however short the deadline of the graph.
const TEARDOWN_TIME: Duration = Duration::from_secs(1);
/// Room for this many waiting threads, so that a wait does not allocate.
const QUEUE_CAPACITY: usize = 64;

/// How long a caller waits.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub deadline: Option<Duration>,
    /// For somebody else's call, past its deadline.
    pub overdue: Duration,
}

/// Why work was not done.
pub(super) enum Missed {
    Deadline,
    Error(RuntimeError),
}

/// The worker's part in a turn.
#[derive(Default)]
enum Errand {
    #[default]
    None,
    Posted(Box<Link>, Job, Key),
    Done(Box<Link>, Result<(), RuntimeError>),
}

#[derive(Default)]
struct Desk {
    /// Absent during a turn.
    link: Option<Box<Link>>,
    /// The tickets of those who wait, first come first.
    queue: VecDeque<u64>,
    next_ticket: u64,
    users: usize,
    /// Graphs that were dropped, and are still to be torn down.
    retired: Vec<Key>,
    has_worker: bool,
    errand: Errand,
    /// When the caller of the worker's present job gave up.
    overdue_since: Option<Instant>,
}

/// A DSP process that many threads use.
pub(super) struct Turns {
    desk: Mutex<Desk>,
    changed: Condvar,
}

type Guard<'a> = MutexGuard<'a, Desk>;

impl Turns {
    pub fn new(link: Link) -> Arc<Self> {
        let (link, queue) = (Some(Box::new(link)), VecDeque::with_capacity(QUEUE_CAPACITY));
        let desk = Mutex::new(Desk { link, queue, ..Desk::default() });
        Arc::new(Self { desk, changed: Condvar::new() })
    }

    fn desk(&self) -> Guard<'_> {
        self.desk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, desk: Guard<'a>, until: Option<Instant>) -> Guard<'a> {
        let Some(until) = until else {
            return self.changed.wait(desk).unwrap_or_else(PoisonError::into_inner);
        };
        let time = until.saturating_duration_since(Instant::now());
        self.changed.wait_timeout(desk, time).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Waits until those who came earlier are done.
    pub fn take(self: &Arc<Self>, patience: Patience) -> Result<Turn<'_>, Missed> {
        let until = patience.deadline.and_then(|deadline| Instant::now().checked_add(deadline));
        let mut desk = self.desk();
        let ticket = desk.next_ticket;
        desk.next_ticket += 1;
        desk.queue.push_back(ticket);
        let missed = loop {
            let hung = desk.overdue_since.map(|since| since + patience.overdue);
            if has_passed(until) {
                break Missed::Deadline;
            } else if desk.queue.front() == Some(&ticket) && desk.link.is_some() {
                desk.queue.pop_front();
                return Ok(Turn { turns: self, link: desk.link.take(), until });
            } else if has_passed(hung) {
                break Missed::Error(RuntimeError::Hung);
            }
            desk = self.wait(desk, until.into_iter().chain(hung).min());
        };
        desk.queue.retain(|&waiting| waiting != ticket);
        self.changed.notify_all();
        Err(missed)
    }

    /// Tears a graph down; or, if the DSP hangs, leaves that to whoever next has the link.
    pub fn retire(self: &Arc<Self>, key: Key, deadline: Option<Duration>) {
        self.desk().retired.push(key);
        self.tidy_soon(deadline.map(|deadline| deadline.max(TEARDOWN_TIME)));
    }

    fn tidy_soon(self: &Arc<Self>, deadline: Option<Duration>) {
        let turn = self.take(Patience { deadline, overdue: Duration::ZERO });
        // A miss loses nothing: the work stays on the desk.
        turn.and_then(|turn| turn.run(|_, _| Ok(()), 0)).ok();
    }

    /// Does what users have left behind. None is left at the time that the guard is given.
    fn tidy(&self, link: &mut Link) -> Guard<'_> {
        loop {
            let mut desk = self.desk();
            let (retired, unused) = (desk.retired.pop(), desk.users == 0 && link.is_open());
            if retired.is_none() && !unused {
                return desk;
            }
            drop(desk);
            match retired {
                Some(key) => link.retire(key),
                None => link.close(),
            }
        }
    }

    /// The worker thread, which lives while the process has users.
    fn work(&self) {
        let mut desk = self.desk();
        loop {
            match std::mem::take(&mut desk.errand) {
                Errand::Posted(mut link, job, key) => {
                    drop(desk);
                    let outcome = job(&mut link, key);
                    desk = self.tidy(&mut link);
                    match desk.overdue_since.take() {
                        Some(_) => desk.link = Some(link),
                        None => desk.errand = Errand::Done(link, outcome),
                    }
                    self.changed.notify_all();
                }
                other => {
                    desk.errand = other;
                    if desk.users == 0 {
                        desk.has_worker = false;
                        return;
                    }
                    desk = self.wait(desk, None);
                }
            }
        }
    }
}

fn has_passed(time: Option<Instant>) -> bool {
    time.is_some_and(|time| time <= Instant::now())
}

/// Keeps a DSP process open. The last one to go shuts it down.
pub(super) struct Lease(pub Arc<Turns>);

impl Lease {
    pub fn new(turns: Arc<Turns>) -> Self {
        turns.desk().users += 1;
        Self(turns)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut desk = self.0.desk();
        desk.users -= 1;
        // A program that has set deadlines is not to hang here either.
        let (is_last, deadline) = (desk.users == 0, desk.has_worker.then_some(HUNG_AFTER));
        drop(desk);
        if is_last {
            self.0.tidy_soon(deadline);
        }
    }
}

/// Sole use of a DSP process.
pub(super) struct Turn<'a> {
    turns: &'a Arc<Turns>,
    /// Absent only while the worker has it.
    link: Option<Box<Link>>,
    until: Option<Instant>,
}

impl Turn<'_> {
    /// Calls of the runtime that are made through this have no deadline.
    pub fn link(&mut self) -> &mut Link {
        self.link.as_mut().expect("a turn whose link is away is not handed out")
    }

    /// Does a job within the turn's deadline. It allocates only to start the worker.
    pub fn run(mut self, job: Job, key: Key) -> Result<Self, Missed> {
        let turns = self.turns;
        let outcome = if self.until.is_some() {
            self.delegate(job, key)?
        } else {
            let outcome = job(self.link(), key);
            drop(turns.tidy(self.link()));
            outcome
        };
        outcome.map(|()| self).map_err(Missed::Error)
    }

    fn delegate(&mut self, job: Job, key: Key) -> Result<Result<(), RuntimeError>, Missed> {
        let mut desk = self.turns.desk();
        if !desk.has_worker {
            let (turns, thread) = (Arc::clone(self.turns), std::thread::Builder::new());
            let spawned = thread.name("hexbridge-dsp".to_owned()).spawn(move || turns.work());
            spawned.map_err(|error| Missed::Error(RuntimeError::NoThread(error.kind())))?;
            desk.has_worker = true;
        }
        desk.errand = self.link.take().map_or(Errand::None, |link| Errand::Posted(link, job, key));
        self.turns.changed.notify_all();
        loop {
            match std::mem::take(&mut desk.errand) {
                Errand::Done(link, outcome) => {
                    self.link = Some(link);
                    return Ok(outcome);
                }
                other => desk.errand = other,
            }
            if has_passed(self.until) {
                desk.overdue_since = Some(Instant::now());
                return Err(Missed::Deadline);
            }
            desk = self.turns.wait(desk, self.until);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.link.take() {
            self.turns.desk().link = Some(link);
        }
        self.turns.changed.notify_all();
    }
}
