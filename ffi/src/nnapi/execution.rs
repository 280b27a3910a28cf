//! Executions: their settings, their three stages, and what they tell once complete.

use std::ffi::{c_int, c_void};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::arguments::{Out, OutHandle, RawOperandType, create, given};
use super::compilation::Compilation;
use super::deadline::{Deadline, timeout};
use super::device::DRIVER_TIMEOUT;
use super::event::wait_for_fence;
use super::loops;
use super::memory::Memory;
use super::program::{Port, Program};
use super::region::Region;
use super::request::{Location, OutputShape, Report, Request};
use super::status::{Code, NnapiResult, call, ensure, free, guarded};
use crate::guard::lock;

/// `ANeuralNetworksExecution`. A computation has a clone, so freeing it early does no harm.
#[derive(Clone)]
pub struct Execution {
    pub program: Arc<Program>,
    has_one_device: bool,
    state: Arc<Mutex<State>>,
}

struct State {
    stage: Stage,
    request: Arc<Request>,
    reusable: bool,
    measures_time: bool,
    timeout: Option<Duration>,
}

enum Stage {
    Preparation,
    Computation,
    Completed(Report, Elapsed),
    Failed,
}

/// The time until the end of a computation.
#[derive(Clone, Copy)]
struct Elapsed {
    since_start: Duration,
    since_fences: Duration,
}

/// An execution between its start and its end. If it is dropped there, the execution has failed.
pub struct Computation {
    execution: Execution,
    request: Arc<Request>,
    start: Instant,
    fences_signalled: Instant,
    deadline: Deadline,
    /// The stage that the execution enters when this is dropped.
    next: Stage,
}

impl Execution {
    pub fn start(&self) -> NnapiResult<Computation> {
        let mut state = lock(&self.state);
        match state.stage {
            Stage::Preparation => {}
            Stage::Computation => return Err(Code::BadState.because("it is being computed")),
            Stage::Completed(..) | Stage::Failed => {
                ensure!(state.reusable, BadState, "it has been computed, and is not reusable")
            }
        }
        state.stage = Stage::Computation;
        let (start, request) = (Instant::now(), state.request.clone());
        let deadline = Deadline::after(state.timeout);
        drop(state);
        let computation = Computation {
            execution: self.clone(),
            request,
            start,
            fences_signalled: start,
            deadline,
            next: Stage::Failed,
        };
        computation.request.check_complete()?;
        Ok(computation)
    }

    pub fn require_one_device(&self) -> NnapiResult {
        ensure!(self.has_one_device, BadData, "the compilation is not for one chosen device");
        Ok(())
    }

    pub fn require_unstarted(&self) -> NnapiResult {
        self.edit(|_| Ok(()))
    }

    fn edit(&self, change: impl FnOnce(&mut State) -> NnapiResult) -> NnapiResult {
        let mut state = lock(&self.state);
        ensure!(matches!(state.stage, Stage::Preparation), BadState, "it has been started");
        change(&mut state)
    }

    /// Hands an output's shape to `read`, then fails if the output's buffer is too short.
    fn output_shape(&self, index: i32, read: impl FnOnce(&[usize])) -> NnapiResult {
        let Stage::Completed(report, _) = &lock(&self.state).stage else {
            return Err(Code::BadState.because("it is not complete, or has failed"));
        };
        self.program.operand(Port::Output(index.into()))?;
        read(&report.shapes[index as usize].dimensions);
        check_fit(index as usize, &report.shapes[index as usize])
    }
}

fn check_fit(index: usize, OutputShape { dimensions, fits }: &OutputShape) -> NnapiResult {
    ensure!(*fits, OutputInsufficientSize, "output {index} has no room for shape {dimensions:?}");
    Ok(())
}

impl Computation {
    /// Waits within the deadline, and then brings that forward to `timeout` from then.
    pub fn wait_for<'a>(
        &mut self,
        mut fences: impl Iterator<Item = &'a OwnedFd>,
        timeout: Option<Duration>,
    ) -> NnapiResult {
        // An app's fence must not keep one of the service's threads for good.
        let patience = self.execution.program.is_for_driver().then_some(DRIVER_TIMEOUT);
        let deadline = self.deadline.or_after(patience);
        fences.try_for_each(|fence| wait_for_fence(fence, deadline))?;
        (self.fences_signalled, self.deadline) = (Instant::now(), self.deadline.or_after(timeout));
        Ok(())
    }

    pub fn has_sized_outputs(&self) -> bool {
        self.request.has_sized_outputs(&self.execution.program)
    }

    pub fn run(mut self) -> NnapiResult {
        let report = guarded(|| self.request.compute(&self.execution.program, self.deadline))?;
        let fit = report.shapes.iter().enumerate().try_for_each(|(at, shape)| check_fit(at, shape));
        let end = Instant::now();
        let (since_start, since_fences) = (end - self.start, end - self.fences_signalled);
        self.next = Stage::Completed(report, Elapsed { since_start, since_fences });
        fit
    }
}

impl Drop for Computation {
    fn drop(&mut self) {
        lock(&self.execution.state).stage = std::mem::replace(&mut self.next, Stage::Failed);
    }
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_create(
    compilation: Option<&Compilation>,
    execution: OutHandle<Execution>,
) -> c_int {
    call(|| {
        create(execution, || {
            let compilation = given(compilation, "compilation")?;
            let (program, has_one_device) = (compilation.program()?, compilation.has_one_device());
            let state = State {
                stage: Stage::Preparation,
                request: Arc::new(Request::new(&program)),
                reusable: false,
                measures_time: false,
                timeout: None,
            };
            Ok(Execution { program, has_one_device, state: Arc::new(Mutex::new(state)) })
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_free(execution: Option<Box<Execution>>) {
    free(execution);
}

/// # Safety
/// The type must point to as many dimensions as it says.
unsafe fn set(
    execution: Option<&Execution>,
    port: Port,
    ty: Option<&RawOperandType>,
    location: Location,
) -> NnapiResult {
    let execution = given(execution, "execution")?;
    execution.edit(|state| {
        // SAFETY: the caller's promise.
        let ty = ty.map(|ty| unsafe { ty.read() }).transpose()?;
        Arc::make_mut(&mut state.request).set(&execution.program, port, ty, location)
    })
}

/// # Safety
/// `start` must be null, or point to `length` bytes that outlast the execution's computations.
unsafe fn buffer<'a>(start: *const c_void, length: usize) -> NnapiResult<Location<'a>> {
    ensure!(!start.is_null() || length == 0, UnexpectedNull, "buffer is null");
    if start.is_null() {
        return Ok(Location::Omitted);
    }
    ensure!(length > 0 && u32::try_from(length).is_ok(), BadData, "the length is {length}");
    // SAFETY: the caller's promise.
    Ok(Location::Buffer(unsafe { Region::from_raw_parts(start.cast_mut().cast(), length) }))
}

/// # Safety
/// The type must point to its dimensions, and `start` to `length` bytes that outlast computations.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksExecution_setInput(
    execution: Option<&Execution>,
    index: i32,
    ty: Option<&RawOperandType>,
    start: *const c_void,
    length: usize,
) -> c_int {
    // SAFETY: the caller's promises.
    call(|| unsafe { set(execution, Port::Input(index.into()), ty, buffer(start, length)?) })
}

/// # Safety
/// As for [`ANeuralNetworksExecution_setInput`], and the bytes must be writable.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksExecution_setOutput(
    execution: Option<&Execution>,
    index: i32,
    ty: Option<&RawOperandType>,
    start: *mut c_void,
    length: usize,
) -> c_int {
    // SAFETY: the caller's promises.
    call(|| unsafe { set(execution, Port::Output(index.into()), ty, buffer(start, length)?) })
}

/// # Safety
/// The type must point to as many dimensions as it says.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksExecution_setInputFromMemory(
    execution: Option<&Execution>,
    index: i32,
    ty: Option<&RawOperandType>,
    memory: Option<&Memory>,
    offset: usize,
    length: usize,
) -> c_int {
    call(|| {
        let location = Location::Memory { memory: given(memory, "memory")?, offset, length };
        // SAFETY: the caller's promise.
        unsafe { set(execution, Port::Input(index.into()), ty, location) }
    })
}

/// # Safety
/// The type must point to as many dimensions as it says.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksExecution_setOutputFromMemory(
    execution: Option<&Execution>,
    index: i32,
    ty: Option<&RawOperandType>,
    memory: Option<&Memory>,
    offset: usize,
    length: usize,
) -> c_int {
    call(|| {
        let location = Location::Memory { memory: given(memory, "memory")?, offset, length };
        // SAFETY: the caller's promise.
        unsafe { set(execution, Port::Output(index.into()), ty, location) }
    })
}

fn configure(execution: Option<&Execution>, change: impl FnOnce(&mut State)) -> NnapiResult {
    given(execution, "execution")?.edit(|state| {
        change(state);
        Ok(())
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_enableInputAndOutputPadding(
    execution: Option<&Execution>,
    enable: bool,
) -> c_int {
    call(|| {
        given(execution, "execution")?.edit(|state| {
            ensure!(state.request.is_empty(), BadState, "an input or output is set already");
            Arc::make_mut(&mut state.request).padded = enable;
            Ok(())
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_setReusable(
    execution: Option<&Execution>,
    reusable: bool,
) -> c_int {
    call(|| configure(execution, |state| state.reusable = reusable))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_setMeasureTiming(
    execution: Option<&Execution>,
    measure: bool,
) -> c_int {
    call(|| {
        given(execution, "execution")?.require_one_device()?;
        configure(execution, |state| state.measures_time = measure)
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_setTimeout(
    execution: Option<&Execution>,
    nanoseconds: u64,
) -> c_int {
    call(|| {
        given(execution, "execution")?.require_one_device()?;
        configure(execution, |state| state.timeout = timeout(nanoseconds))
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_setLoopTimeout(
    execution: Option<&Execution>,
    nanoseconds: u64,
) -> c_int {
    let timeout = Duration::from_nanos(nanoseconds).min(loops::MAXIMUM_TIMEOUT);
    call(|| configure(execution, |state| Arc::make_mut(&mut state.request).loop_timeout = timeout))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworks_getDefaultLoopTimeout() -> u64 {
    loops::DEFAULT_TIMEOUT.as_nanos() as u64
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworks_getMaximumLoopTimeout() -> u64 {
    loops::MAXIMUM_TIMEOUT.as_nanos() as u64
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_getOutputOperandRank(
    execution: Option<&Execution>,
    index: i32,
    rank: Out<u32>,
) -> c_int {
    call(|| {
        let rank = given(rank, "rank")?;
        given(execution, "execution")?.output_shape(index, |shape| {
            rank.write(shape.len() as u32);
        })
    })
}

/// # Safety
/// `dimensions` must have room for the output's rank.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksExecution_getOutputOperandDimensions(
    execution: Option<&Execution>,
    index: i32,
    dimensions: *mut u32,
) -> c_int {
    call(|| {
        ensure!(!dimensions.is_null(), UnexpectedNull, "dimensions is null");
        given(execution, "execution")?.output_shape(index, |shape| {
            for (axis, &size) in shape.iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { dimensions.add(axis).write(size as u32) };
            }
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_getDuration(
    execution: Option<&Execution>,
    code: i32,
    nanoseconds: Out<u64>,
) -> c_int {
    const IN_DRIVER: i32 = 1;
    const FENCED_IN_DRIVER: i32 = 3;
    const UNAVAILABLE: u64 = u64::MAX;
    call(|| {
        let (execution, out) = (given(execution, "execution")?, given(nanoseconds, "duration")?);
        ensure!((0..=3).contains(&code), BadData, "{code} is no duration code");
        let (out, state) = (out.write(UNAVAILABLE), lock(&execution.state));
        ensure!(state.measures_time, BadState, "it does not measure its time");
        let Stage::Completed(Report { run_time: Some(run_time), .. }, elapsed) = state.stage else {
            return Err(Code::BadState.because("it is not complete, or has failed"));
        };
        let duration = match code {
            IN_DRIVER => Some(elapsed.since_start),
            FENCED_IN_DRIVER => Some(elapsed.since_fences),
            _ => execution.program.runs_on_hardware().then_some(run_time),
        };
        *out = duration.map_or(UNAVAILABLE, |duration| duration.as_nanos() as u64);
        Ok(())
    })
}
