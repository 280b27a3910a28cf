//! Loads a library once for all who ask for it, and lets each stop waiting at its own deadline.
//!
//! A caller that may stop waiting has a thread do the work. That thread goes on after the caller
//! has gone, so a load that is late can still succeed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hexbridge_kernels::{ForkDelay, fork_generation};

use super::connect::{self, Connection, NotConnected, Reporter};
use super::error::{Cause, LoadError, RuntimeError, TimeoutError};
use super::fork::{self, PerProcess};
use super::search::Search;
use super::waiting::{HUNG_AFTER, Monitor, Timeouts};
use crate::error::Error;
use crate::lower::Target;

/// Each search that is being loaded or is in use, with the fork generation that made it.
static LOADS: Mutex<Vec<(usize, Search, Weak<Loading>)>> = Mutex::new(Vec::new());
static ATTEMPTS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Loading {
    search: Search,
    /// What plans count on until the library tells its own.
    pub expected: Target,
    outcome: OnceLock<Result<Connection, LoadError>>,
    progress: PerProcess<Monitor<Progress>>,
}

#[derive(Default)]
struct Progress {
    is_under_way: bool,
    thread: Option<JoinHandle<()>>,
    overdue_since: Option<Instant>,
    /// The first deadline that the load missed. `None` if only another caller's call is overdue.
    missed: Option<Duration>,
    findings: Vec<(&'static str, String)>,
}

pub(super) fn any_is_under_way() -> bool {
    ATTEMPTS_UNDER_WAY.load(Ordering::Relaxed) > 0
}

impl Loading {
    /// Joins an equal search unless that has failed, so that a busy DSP is not asked anything.
    pub fn of(search: &Search) -> Arc<Self> {
        let key = search.resolved();
        fork::with_locked(&LOADS, |loads| {
            let current = fork_generation();
            loads.retain(|(generation, _, load)| *generation == current && load.strong_count() > 0);
            let equal = loads.iter().filter(|(_, known, _)| *known == key);
            let mut alive = equal.filter_map(|(.., load)| load.upgrade());
            alive.find(|load| !matches!(load.outcome.get(), Some(Err(_)))).unwrap_or_else(|| {
                let new = Arc::new(Self {
                    search: search.clone(),
                    expected: Target::for_chip(search.chip.unwrap_or_default()),
                    outcome: OnceLock::new(),
                    progress: PerProcess::new(Monitor::default()),
                });
                loads.push((current, key, Arc::downgrade(&new)));
                new
            })
        })
    }

    /// A child starts afresh a load that its parent had not finished.
    fn progress(&self) -> &Monitor<Progress> {
        self.progress.get(|_| Monitor::default())
    }

    pub fn connection(&self) -> Option<&Connection> {
        self.outcome.get()?.as_ref().ok()
    }

    /// Starts the load if nobody has, and waits for its end. `note` is told all its findings.
    pub fn finish(
        self: &Arc<Self>,
        timeouts: Timeouts,
        mut note: Option<Reporter>,
    ) -> Result<&Connection, Error> {
        let (monitor, mut told) = (self.progress(), 0);
        let mut progress = monitor.lock();
        loop {
            if let Some((note, (subject, text))) = note.as_mut().zip(progress.findings.get(told)) {
                let (subject, text) = (*subject, text.clone());
                drop(progress);
                note(subject, text);
                (progress, told) = (monitor.lock(), told + 1);
            } else if let Some(outcome) = self.outcome.get() {
                // Until it ends, the thread would keep the library from being shut down.
                let thread = progress.thread.take();
                drop(progress);
                thread.map(JoinHandle::join);
                return Ok(outcome.as_ref().map_err(Clone::clone)?);
            } else if !progress.is_under_way {
                progress = self.begin(progress, timeouts)?;
            } else if let Some(error) = progress.give_up(timeouts) {
                monitor.notify_all();
                return Err(error);
            } else {
                let until = timeouts.end(progress.overdue_since);
                progress = monitor.wait(progress, until);
            }
        }
    }

    fn begin<'a>(
        self: &'a Arc<Self>,
        mut progress: MutexGuard<'a, Progress>,
        timeouts: Timeouts,
    ) -> Result<MutexGuard<'a, Progress>, RuntimeError> {
        // Before the load's own thread makes this a program with several.
        if let Err(error) = connect::export_skel_path(&self.search) {
            self.conclude(Err(error));
            return Ok(progress);
        }
        if timeouts.deadline.is_some() || timeouts.grace_period < HUNG_AFTER {
            let own = Arc::clone(self);
            progress.thread = Some(fork::spawn("hexbridge-load", move || own.load_patiently())?);
            progress.is_under_way = true;
            return Ok(progress);
        }
        progress.is_under_way = true;
        drop(progress);
        let attempt = self.attempt(timeouts.grace_period);
        let mut progress = self.progress().lock();
        progress.is_under_way = false;
        self.progress().notify_all();
        attempt.map(|()| progress)
    }

    /// Lets callers know if the DSP is busy with a late call, and then waits for that.
    fn load_patiently(&self) {
        if self.attempt(Duration::ZERO).is_err() {
            self.change(|progress| _ = progress.overdue_since.get_or_insert_with(Instant::now));
            self.attempt(Duration::MAX).ok();
        }
    }

    /// Gives the load its outcome, unless a late call keeps the DSP for all of `grace_period`.
    fn attempt(&self, grace_period: Duration) -> Result<(), RuntimeError> {
        let note = &mut |subject, text| {
            log::debug!("{subject}: {text}");
            self.change(|progress| progress.findings.push((subject, text)));
        };
        ATTEMPTS_UNDER_WAY.fetch_add(1, Ordering::Relaxed);
        let connected =
            catch_unwind(AssertUnwindSafe(|| connect::connect(&self.search, grace_period, note)));
        ATTEMPTS_UNDER_WAY.fetch_sub(1, Ordering::Relaxed);
        let outcome = match connected {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(NotConnected::Failed(error))) => Err(error),
            Ok(Err(NotConnected::Busy)) => return Err(RuntimeError::Hung),
            // Other callers would wait for ever.
            Err(_) => Err(Cause::NoAnswer.because("a bug in hexbridge ended its start-up")),
        };
        self.change(|_| self.conclude(outcome));
        Ok(())
    }

    /// Sets the outcome. Call it with the progress locked, so that no waiting caller misses it.
    fn conclude(&self, outcome: Result<Connection, LoadError>) {
        let named = |error| LoadError { path: self.search.library_for_errors(), ..error };
        let outcome = outcome.map_err(named);
        // A child would wait for ever on a cell that was half set at the fork.
        let _delay = ForkDelay::begin();
        self.outcome.get_or_init(|| outcome);
    }

    fn change(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress().lock());
        self.progress().notify_all();
    }
}

impl Progress {
    /// The error for a caller whose wait is over.
    fn give_up(&mut self, timeouts: Timeouts) -> Option<Error> {
        let late = |deadline| TimeoutError { action: TimeoutError::LOAD, deadline }.into();
        if timeouts.gives_up_on(self.overdue_since) {
            return Some(self.missed.map_or_else(|| RuntimeError::Hung.into(), late));
        }
        let deadline = timeouts.missed()?;
        if self.overdue_since.is_none() {
            (self.overdue_since, self.missed) = (Some(Instant::now()), Some(deadline));
        }
        Some(late(deadline))
    }
}
