//! Does work without the GIL, while signals are handled and the log is passed on.

use std::ops::{ControlFlow, Deref};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use hexbridge::interrupt;
use pyo3::prelude::*;

use crate::errors::{Result, catch};
use crate::logging;

/// As much as a program's main thread has.
const STACK_BYTES: usize = 8 << 20;

fn attend_to_python(py: Python) -> PyResult<()> {
    py.check_signals()?;
    logging::deliver(py)
}

/// For work that may be short. A signal's exception ends it where the library next asks.
pub fn on_this_thread<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let raised = Arc::new(OnceLock::new());
    let noted = Arc::clone(&raised);
    let should_stop = Arc::new(move || match Python::try_attach(attend_to_python) {
        Some(Err(error)) => noted.set(error).is_ok(),
        Some(Ok(())) | None => false,
    });
    let outcome = py.detach(|| catch(|| interrupt::watch(should_stop, work)));
    logging::deliver(py)?;
    raised.get().map_or(outcome, |error| Err(error.clone_ref(py).into()))
}

/// What a thread that works shares with the one that waits for it.
#[derive(Default)]
pub struct Job {
    is_abandoned: AtomicBool,
    /// The bits of an `f32`.
    share_done: AtomicU32,
}

impl Job {
    /// Notes the share that is done, and says whether to go on.
    pub fn report(&self, share: f32) -> ControlFlow<()> {
        self.share_done.store(share.to_bits(), Relaxed);
        if self.is_abandoned.load(Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

/// For long work, parts of which cannot be interrupted. A signal's exception ends the wait at once.
/// The thread ends when it can, and its result is dropped, so `work` must write no file.
pub fn on_own_thread<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    with_progress(py, None, |_| work())
}

/// As [`on_own_thread`]. The waiting thread calls `progress`, whose exception ends the wait too.
pub fn with_progress<T: Send + 'static>(
    py: Python,
    progress: Option<Bound<PyAny>>,
    work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (job, (sender, mut receiver)) = (Arc::new(Job::default()), mpsc::channel());
    let (own, watched) = (Arc::clone(&job), Arc::clone(&job));
    let should_stop = Arc::new(move || watched.is_abandoned.load(Relaxed));
    let builder = thread::Builder::new().name("hexbridge-job".into()).stack_size(STACK_BYTES);
    let body = move || _ = sender.send(catch(|| interrupt::watch(should_stop, || work(&own))));
    let thread = builder.spawn(body).map_err(PyErr::from)?;
    let tell = |share: f32| progress.iter().try_for_each(|it| it.call1((share,)).map(drop));
    loop {
        let receiver = &mut receiver;
        if let Ok(outcome) = py.detach(move || receiver.recv_timeout(interrupt::PERIOD)) {
            // So that a fork after this call finds no thread of ours.
            py.detach(|| thread.join().ok());
            logging::deliver(py)?;
            let value = outcome?;
            tell(1.0)?;
            return Ok(value);
        }
        attend_to_python(py)
            .and_then(|()| tell(f32::from_bits(job.share_done.load(Relaxed))))
            .inspect_err(|_| job.is_abandoned.store(true, Relaxed))?;
    }
}

/// Drops its value without the GIL. Tearing a graph down waits for the DSP, whose present user may
/// be waiting for the GIL.
pub struct DroppedDetached<T: Send>(Option<T>);

impl<T: Send> DroppedDetached<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> Deref for DroppedDetached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is taken only in `drop`")
    }
}

impl<T: Send> Drop for DroppedDetached<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        Python::try_attach(|py| py.detach(|| drop(value)));
    }
}
