//! What `fork` does to threads and locks: the child has only the thread that forked, and every
//! lock that another held stays locked.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

static GENERATION: AtomicUsize = AtomicUsize::new(0);
/// Each [`ForkDelay`] holds it for reading, and a fork for writing.
static GATE: RwLock<()> = RwLock::new(());

// They have no destructors, so they work in an exiting thread and let a library be unloaded.
thread_local! {
    static IS_DELAYING: Cell<bool> = const { Cell::new(false) };
    static FORKING: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, ()>>>> =
        const { Cell::new(None) };
}

/// Makes a `fork` in another thread wait until this is dropped. Nested ones end in reverse order.
pub struct ForkDelay(Option<RwLockReadGuard<'static, ()>>);

impl ForkDelay {
    /// Waits for a fork that has begun.
    pub fn begin() -> Self {
        #[cfg(unix)]
        {
            static WATCH: std::sync::Once = std::sync::Once::new();
            // SAFETY: the handlers do not unwind, and the C library forgets them if it unloads them.
            WATCH.call_once(|| unsafe {
                libc::pthread_atfork(Some(close_gate), Some(open_gate), Some(begin_child));
            });
        }
        // A second read would wait for a fork that waits for the first.
        let is_outermost = !IS_DELAYING.replace(true);
        Self(is_outermost.then(|| GATE.read().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl Drop for ForkDelay {
    fn drop(&mut self) {
        // Only the outermost one holds the gate.
        if self.0.is_some() {
            IS_DELAYING.set(false);
        }
    }
}

/// A number that is higher in the child of each fork after the first [`ForkDelay`].
#[inline]
pub fn fork_generation() -> usize {
    GENERATION.load(Ordering::Relaxed)
}

extern "C" fn close_gate() {
    FORKING.set(Some(ManuallyDrop::new(GATE.write().unwrap_or_else(PoisonError::into_inner))));
}

extern "C" fn open_gate() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn begin_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    open_gate();
}
