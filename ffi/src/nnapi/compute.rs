//! The ways to compute an execution: blocking, in a burst, with an event, and after other events.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock, TryLockError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::arguments::{Out, OutHandle, array, create, given};
use super::compilation::Compilation;
use super::execution::Execution;
use super::memory::duplicate;
use super::program::Program;
use super::status::{Code, NnapiResult, call, ensure, free};
use crate::guard::lock;

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_compute(execution: Option<&Execution>) -> c_int {
    call(|| given(execution, "execution")?.start()?.run())
}

/// `ANeuralNetworksBurst`. Every execution reuses its memory already, so a burst only enforces the rules of its use.
pub struct Burst {
    program: Arc<Program>,
    in_use: Mutex<()>,
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksBurst_create(
    compilation: Option<&Compilation>,
    burst: OutHandle<Burst>,
) -> c_int {
    let program = || given(compilation, "compilation")?.program();
    call(|| create(burst, || Ok(Burst { program: program()?, in_use: Mutex::default() })))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksBurst_free(burst: Option<Box<Burst>>) {
    free(burst);
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_burstCompute(
    execution: Option<&Execution>,
    burst: Option<&Burst>,
) -> c_int {
    call(|| {
        let (execution, burst) = (given(execution, "execution")?, given(burst, "burst")?);
        let related = Arc::ptr_eq(&execution.program, &burst.program);
        ensure!(related, BadData, "the burst is of another compilation");
        let in_use = burst.in_use.try_lock();
        ensure!(!matches!(in_use, Err(TryLockError::WouldBlock)), BadState, "the burst is in use");
        execution.start()?.run()
    })
}

/// `ANeuralNetworksEvent`: the end of a computation on a thread, or a sync fence, or already past.
#[derive(Default)]
pub struct Event {
    thread: Mutex<Option<JoinHandle<NnapiResult>>>,
    fence: Option<OwnedFd>,
    result: OnceLock<NnapiResult>,
}

impl Event {
    fn wait(&self) -> NnapiResult {
        let wait = || match (lock(&self.thread).take(), &self.fence) {
            (Some(thread), _) => {
                thread.join().map_err(|_| Code::OpFailed.because("it panicked"))?
            }
            (None, Some(fence)) => wait_for_fence(fence),
            (None, None) => Ok(()),
        };
        self.result.get_or_init(wait).clone()
    }
}

/// A sync fence becomes readable when it signals, and reports an error through `poll`.
fn wait_for_fence(fence: &OwnedFd) -> NnapiResult {
    let mut entry = libc::pollfd { fd: fence.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one entry, as the count says.
    while unsafe { libc::poll(&mut entry, 1, -1) } < 0 {
        let error = io::Error::last_os_error();
        ensure!(error.kind() == io::ErrorKind::Interrupted, OpFailed, "the fence: {error}");
    }
    let failed = entry.revents & (libc::POLLERR | libc::POLLNVAL) != 0;
    ensure!(!failed, OpFailed, "the fence reports an error");
    Ok(())
}

#[cfg(feature = "nnapi-exports")]
#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworksExecution_startCompute(
    execution: Option<&Execution>,
    event: OutHandle<Event>,
) -> c_int {
    call(|| {
        create(event, || {
            let computation = given(execution, "execution")?.start()?;
            let thread = std::thread::Builder::new().spawn(|| computation.run());
            let thread = thread.map_err(|error| Code::OutOfMemory.because(error))?;
            Ok(Event { thread: Mutex::new(Some(thread)), ..Event::default() })
        })
    })
}

/// Computes before it returns: the event has no fence, which tells Android that the work is done.
///
/// # Safety
/// `dependencies` must point to `count` events.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksExecution_startComputeWithDependencies(
    execution: Option<&Execution>,
    dependencies: *const Option<&Event>,
    count: u32,
    nanoseconds: u64,
    event: OutHandle<Event>,
) -> c_int {
    call(|| {
        create(event, || {
            // SAFETY: the caller's promise.
            let dependencies = unsafe { array(dependencies, count, "dependencies") }?.iter();
            let dependencies = dependencies.map(|&event| given(event, "a dependency"));
            let dependencies = dependencies.collect::<NnapiResult<Vec<_>>>()?;
            compute_after(given(execution, "execution")?, &dependencies, nanoseconds)?;
            Ok(Event::default())
        })
    })
}

fn compute_after(execution: &Execution, dependencies: &[&Event], nanoseconds: u64) -> NnapiResult {
    let waited = dependencies.iter().try_for_each(|event| event.wait());
    let mut computation = execution.start()?;
    if nanoseconds > 0 {
        execution.require_one_device()?;
        computation.limit(Duration::from_nanos(nanoseconds));
    }
    ensure!(computation.has_sized_outputs(), BadData, "an output has open dimensions");
    waited.map_err(|failure| Code::OpFailed.because(format!("a dependency: {}", failure.cause)))?;
    computation.run()
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksEvent_createFromSyncFenceFd(
    fd: c_int,
    event: OutHandle<Event>,
) -> c_int {
    call(|| {
        create(event, || {
            ensure!(fd > 0, BadData, "{fd} is no sync fence");
            Ok(Event { fence: Some(duplicate(fd)?), ..Event::default() })
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksEvent_getSyncFenceFd(
    event: Option<&Event>,
    fd: Out<c_int>,
) -> c_int {
    let Some(fd) = fd.map(|fd| fd.write(-1)) else {
        return call(|| given(None, "sync_fence_fd"));
    };
    // Android's shim asks after every fenced execution, so having no fence is not logged.
    if event.is_some_and(|event| event.fence.is_none()) {
        return Code::BadData as c_int;
    }
    call(|| {
        let fence = given(event.and_then(|event| event.fence.as_ref()), "event")?;
        *fd = duplicate(fence.as_raw_fd())?.into_raw_fd();
        Ok(())
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksEvent_wait(event: Option<&Event>) -> c_int {
    call(|| given(event, "event")?.wait())
}

/// Waits first, as NNAPI says.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksEvent_free(event: Option<Box<Event>>) {
    call(|| event.filter(|event| event.result.get().is_none()).map_or(Ok(()), |e| e.wait()));
}
