//! Lets a caller end the work of one thread early, as Python does for Ctrl-C.
//!
//! Work ends after an operation, a partition or a loop's iteration, or during a wait for the DSP.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::Error;

/// The time between two questions.
pub const PERIOD: Duration = Duration::from_millis(100);

/// Says whether to stop. It is asked with none of the library's locks held.
pub type ShouldStop = Arc<dyn Fn() -> bool + Send + Sync>;

struct Watch {
    should_stop: ShouldStop,
    next_question: Instant,
    has_stopped: bool,
}

thread_local! {
    /// Without a destructor, whose registration would allocate in a run. [`watch`] takes the value out.
    static WATCH: RefCell<ManuallyDrop<Option<Watch>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

/// Does `work`, in which runs fail with [`Error::Interrupted`] once `should_stop` has said so.
pub fn watch<T>(should_stop: ShouldStop, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Watch>);
    impl Drop for Restore {
        fn drop(&mut self) {
            let _ended = with_watch(|watch| std::mem::replace(watch, self.0.take()));
        }
    }
    let new = Watch { should_stop, next_question: Instant::now() + PERIOD, has_stopped: false };
    let _restore = Restore(with_watch(|watch| watch.replace(new)));
    work()
}

/// Makes `work`, which is for another thread, stop when this thread's does.
#[cfg(feature = "data")]
pub(crate) fn passed_on<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let should_stop = with_watch(|watch| Some(Arc::clone(&watch.as_ref()?.should_stop)));
    || match should_stop {
        Some(should_stop) => watch(should_stop, work),
        None => work(),
    }
}

fn with_watch<T>(act: impl FnOnce(&mut Option<Watch>) -> T) -> T {
    WATCH.with_borrow_mut(|watch| act(watch))
}

/// When this thread is next to ask, if it is watched.
pub(crate) fn next_question() -> Option<Instant> {
    with_watch(|watch| Some(watch.as_ref()?.next_question))
}

pub(crate) fn is_watched() -> bool {
    next_question().is_some()
}

/// Asks, if it is time to.
pub(crate) fn poll() {
    let due = with_watch(|watch| {
        let watch = watch.as_ref().filter(|watch| watch.next_question <= Instant::now());
        watch.map(|watch| Arc::clone(&watch.should_stop))
    });
    let Some(should_stop) = due else { return };
    // It may run a model itself, so the watch is not borrowed meanwhile.
    let must_stop = should_stop();
    with_watch(|watch| {
        if let Some(watch) = watch {
            watch.has_stopped |= must_stop;
            watch.next_question = Instant::now() + PERIOD;
        }
    });
}

/// What earlier questions have found.
pub(crate) fn has_come() -> bool {
    with_watch(|watch| watch.as_ref().is_some_and(|watch| watch.has_stopped))
}

pub(crate) fn check() -> Result<(), Error> {
    poll();
    if has_come() { Err(Error::Interrupted) } else { Ok(()) }
}
