//! Events: the end of a computation, or a sync fence.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::sync::{Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use super::arguments::{Out, OutHandle, create, given};
use super::deadline::Deadline;
use super::memory::duplicate;
use super::status::{Code, NnapiResult, call, ensure};
use crate::guard::lock;

/// `ANeuralNetworksEvent`.
pub enum Event {
    /// Without a thread, the computation has succeeded before the event was made.
    Computation {
        thread: Mutex<Option<JoinHandle<NnapiResult>>>,
        result: OnceLock<NnapiResult>,
    },
    Fence(OwnedFd),
}

impl Event {
    pub fn end_of(thread: Option<JoinHandle<NnapiResult>>) -> Self {
        Self::Computation { thread: Mutex::new(thread), result: OnceLock::new() }
    }

    pub fn fence(&self) -> Option<&OwnedFd> {
        match self {
            Self::Fence(fence) => Some(fence),
            Self::Computation { .. } => None,
        }
    }

    pub fn wait(&self) -> NnapiResult {
        let join = |thread: JoinHandle<NnapiResult>| {
            thread.join().map_err(|_| Code::OpFailed.because("it panicked"))?
        };
        match self {
            Self::Computation { thread, result } => {
                result.get_or_init(|| lock(thread).take().map_or(Ok(()), join)).clone()
            }
            Self::Fence(fence) => wait_for_fence(fence, Deadline::default()),
        }
    }

    fn is_unawaited_computation(&self) -> bool {
        matches!(self, Self::Computation { result, .. } if result.get().is_none())
    }
}

/// A sync fence becomes readable when it signals, and reports an error through `poll`.
pub fn wait_for_fence(fence: &OwnedFd, deadline: Deadline) -> NnapiResult {
    const FOREVER: c_int = -1;
    let milliseconds = |time: Duration| (time.as_millis() + 1).try_into().unwrap_or(c_int::MAX);
    let mut entry = libc::pollfd { fd: fence.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    while entry.revents == 0 {
        let timeout = deadline.remaining("a fence signalled")?.map_or(FOREVER, milliseconds);
        // SAFETY: the pointer is to one entry, as the count says.
        if unsafe { libc::poll(&mut entry, 1, timeout) } < 0 {
            let error = io::Error::last_os_error();
            ensure!(error.kind() == io::ErrorKind::Interrupted, OpFailed, "a fence: {error}");
        }
    }
    let failed = entry.revents & (libc::POLLERR | libc::POLLNVAL) != 0;
    ensure!(!failed, OpFailed, "a fence reports an error");
    Ok(())
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksEvent_createFromSyncFenceFd(
    fd: c_int,
    event: OutHandle<Event>,
) -> c_int {
    call(|| {
        create(event, || {
            ensure!(fd > 0, BadData, "{fd} is no sync fence");
            duplicate(fd).map(Event::Fence)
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
    if event.is_some_and(|event| event.fence().is_none()) {
        return Code::BadData as c_int;
    }
    call(|| {
        *fd = duplicate(given(event.and_then(Event::fence), "event")?.as_raw_fd())?.into_raw_fd();
        Ok(())
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksEvent_wait(event: Option<&Event>) -> c_int {
    call(|| given(event, "event")?.wait())
}

/// Waits for a computation, which uses the caller's buffers, but not for a fence, which may never signal.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksEvent_free(event: Option<Box<Event>>) {
    call(|| event.filter(|event| event.is_unawaited_computation()).map_or(Ok(()), |e| e.wait()));
}
