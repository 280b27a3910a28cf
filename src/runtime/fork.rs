//! Threads and locks that the child of a `fork` never waits on.

use std::cell::Cell;
use std::sync::{Arc, Barrier, Mutex, OnceLock, PoisonError};
use std::thread::{Builder, JoinHandle};

use hexbridge_kernels::{ForkDelay, fork_generation};

use super::error::RuntimeError;

/// A value that each process has for itself. A child's is made from its parent's, which it then
/// neither uses nor drops, since a thread that it lacks may have been changing that.
pub(super) struct PerProcess<T> {
    generation: usize,
    /// `None` only in `drop`.
    value: Option<T>,
    child: OnceLock<Box<Self>>,
}

impl<T> PerProcess<T> {
    pub fn new(value: T) -> Self {
        // Forks are counted from the first delay on.
        let _delay = ForkDelay::begin();
        Self { generation: fork_generation(), value: Some(value), child: OnceLock::new() }
    }

    /// This process's value. In a child, the first call has `inherit` make it.
    pub fn get(&self, inherit: impl FnOnce(&T) -> T) -> &T {
        let value = self.value.as_ref().expect("it is taken only in `drop`");
        if self.generation == fork_generation() {
            return value;
        }
        if let Some(child) = self.child.get() {
            return child.get(inherit);
        }
        let _delay = ForkDelay::begin();
        let child = self.child.get_or_init(|| Box::new(Self::new(inherit(value))));
        child.value.as_ref().expect("it is taken only in `drop`")
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.generation != fork_generation() {
            std::mem::forget(self.value.take());
        }
    }
}

/// Does short work on a value that a child goes on using. No fork happens meanwhile.
pub(super) fn with_locked<T, R>(mutex: &Mutex<T>, work: impl FnOnce(&mut T) -> R) -> R {
    let _delay = ForkDelay::begin();
    let mut value = mutex.lock().unwrap_or_else(PoisonError::into_inner);
    work(&mut value)
}

thread_local! {
    /// Dropped after the standard library has done its part of ending the thread.
    static ENDING: Cell<Option<ForkDelay>> = const { Cell::new(None) };
}

/// Starts a thread. No fork happens while it starts or ends, when it holds locks of the standard
/// library that a child needs for its own threads.
pub(super) fn spawn(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> Result<JoinHandle<()>, RuntimeError> {
    let (_delay, started) = (ForkDelay::begin(), Arc::new(Barrier::new(2)));
    let has_started = Arc::clone(&started);
    let spawned = Builder::new().name(name.to_owned()).spawn(move || {
        ENDING.with(|ending| {
            has_started.wait();
            body();
            ending.set(Some(ForkDelay::begin()));
        });
    });
    let thread = spawned.map_err(|error| RuntimeError::NoThread(error.kind()))?;
    started.wait();
    Ok(thread)
}
