//! The ways to compute an execution: blocking, in a burst, with an event, and after other events.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, TryLockError};

use super::arguments::{OutHandle, array, create, given};
use super::compilation::Compilation;
use super::deadline::timeout;
use super::event::Event;
use super::execution::Execution;
use super::program::Program;
use super::status::{Code, NnapiResult, call, ensure, free};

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
            Ok(Event::end_of(Some(thread)))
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
            Ok(Event::end_of(None))
        })
    })
}

fn compute_after(execution: &Execution, dependencies: &[&Event], nanoseconds: u64) -> NnapiResult {
    // These come first, since one may be the last computation of this very execution.
    let mut computations = dependencies.iter().filter(|event| event.fence().is_none());
    let waited = computations.try_for_each(|event| event.wait());
    let mut computation = execution.start()?;
    let after_fences = timeout(nanoseconds);
    if after_fences.is_some() {
        execution.require_one_device()?;
    }
    ensure!(computation.has_sized_outputs(), BadData, "an output has open dimensions");
    waited.map_err(|failure| Code::OpFailed.because(format!("a dependency: {}", failure.cause)))?;
    computation.wait_for(dependencies.iter().filter_map(|event| event.fence()), after_fences)?;
    computation.run()
}
