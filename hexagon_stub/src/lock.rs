//! The simulator's one way to lock, with which the child of a `fork` finds no lock held.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hexbridge_kernels::ForkDelay;

pub(crate) struct Guard<'a, T> {
    value: MutexGuard<'a, T>,
    /// Declared last, so that it ends last.
    _delay: ForkDelay,
}

/// Locks a mutex. A panic is reported by the call that met it, and must not fail later ones.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Guard<'_, T> {
    let delay = ForkDelay::begin();
    Guard { value: mutex.lock().unwrap_or_else(PoisonError::into_inner), _delay: delay }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
