//! How long a caller waits, and what it waits on.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::error::TimeoutError;
use crate::interrupt;
use crate::options::Options;

/// A call counts as hung once it is this far past its deadline.
pub(super) const HUNG_AFTER: Duration = Duration::from_secs(10);

/// A time limit that has begun to run.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub(super) allowed: Duration,
    /// `None` if the clock cannot count that far.
    end: Option<Instant>,
}

impl Deadline {
    pub fn after(allowed: Duration) -> Self {
        Self { allowed, end: Instant::now().checked_add(allowed) }
    }

    /// As long again, from now.
    pub fn restarted(self) -> Self {
        Self::after(self.allowed)
    }

    /// Fails if it has passed, and `action` is not done yet.
    pub fn check(self, action: &'static str) -> Result<(), TimeoutError> {
        if self.has_passed() {
            Err(TimeoutError { action, deadline: self.allowed })
        } else {
            Ok(())
        }
    }

    pub(super) fn has_passed(self) -> bool {
        self.end.is_some_and(|end| end <= Instant::now())
    }
}

/// How long a caller waits.
#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    /// For its place in the queue and its own call together.
    pub deadline: Option<Deadline>,
    /// For another caller's call, after that call has missed its deadline.
    pub grace_period: Duration,
}

impl Timeouts {
    /// Starts the deadline.
    pub fn new(deadline: Option<Duration>, grace_period: Duration) -> Self {
        Self { deadline: deadline.map(Deadline::after), grace_period }
    }

    /// The time that was allowed, if it is over.
    pub fn missed(self) -> Option<Duration> {
        self.deadline.filter(|deadline| deadline.has_passed()).map(|deadline| deadline.allowed)
    }

    /// Whether the grace period for a call that has been late since then is over.
    pub fn gives_up_on(self, overdue_since: Option<Instant>) -> bool {
        overdue_since.is_some_and(|since| since.elapsed() >= self.grace_period)
    }

    /// When the deadline or the grace period ends, whichever is first.
    pub fn end(self, overdue_since: Option<Instant>) -> Option<Instant> {
        let hung = overdue_since.and_then(|since| since.checked_add(self.grace_period));
        self.deadline.and_then(|deadline| deadline.end).into_iter().chain(hung).min()
    }
}

/// A caller that can fall back on the CPU does not wait for a DSP that is already late.
pub(super) fn grace_period(options: &Options) -> Duration {
    if options.cpu_fallback { Duration::ZERO } else { HUNG_AFTER }
}

/// A value whose changes threads can wait for.
#[derive(Default)]
pub(super) struct Monitor<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Monitor<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), changed: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.value.try_lock().ok()
    }

    /// It may return early, as it does each time that it has asked whether to [`interrupt`].
    pub fn wait<'a>(
        &'a self,
        value: MutexGuard<'a, T>,
        until: Option<Instant>,
    ) -> MutexGuard<'a, T> {
        let next_question = interrupt::next_question();
        if next_question.is_some_and(|time| time <= Instant::now()) {
            drop(value);
            interrupt::poll();
            return self.lock();
        }
        let Some(until) = until.into_iter().chain(next_question).min() else {
            return self.changed.wait(value).unwrap_or_else(PoisonError::into_inner);
        };
        let time = until.saturating_duration_since(Instant::now());
        self.changed.wait_timeout(value, time).unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn notify_all(&self) {
        self.changed.notify_all();
    }
}
