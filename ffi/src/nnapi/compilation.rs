//! Compilations: their settings, and the rule that they finish once.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hexbridge::Power;
use hexbridge::front::nnapi::Description;

use super::arguments::{Out, OutHandle, create, given, put};
use super::deadline::{Deadline, timeout};
use super::device::{self, Device};
use super::model::Model;
use super::program::{Port, Program};
use super::status::{Code, NnapiResult, call, ensure, free};
use crate::guard::lock;

/// A cache line. Buffers of any alignment and size work.
const PREFERRED_ALIGNMENT: u32 = 64;
const PREFERRED_PADDING: u32 = 1;

/// `ANeuralNetworksCompilation`.
pub struct Compilation {
    description: Arc<Description>,
    devices: Vec<Device>,
    state: Mutex<State>,
}

enum State {
    Open(Choices),
    Finished(Arc<Program>),
    Failed,
}

#[derive(Clone, Copy, Default)]
struct Choices {
    power: Power,
    timeout: Option<Duration>,
}

impl State {
    fn choices(&mut self) -> NnapiResult<&mut Choices> {
        match self {
            Self::Open(choices) => Ok(choices),
            Self::Finished(_) | Self::Failed => {
                Err(Code::BadState.because("the compilation is finished"))
            }
        }
    }
}

impl Compilation {
    fn new(model: &Model, devices: Vec<Device>) -> NnapiResult<Self> {
        Ok(Self {
            description: model.description()?,
            devices,
            state: Mutex::new(State::Open(Choices::default())),
        })
    }

    pub fn program(&self) -> NnapiResult<Arc<Program>> {
        match &*lock(&self.state) {
            State::Finished(program) => Ok(program.clone()),
            State::Open(_) => Err(Code::BadState.because("the compilation is not finished")),
            State::Failed => Err(Code::BadState.because("the compilation failed to finish")),
        }
    }

    /// NNAPI offers timing and deadlines only then.
    pub fn has_one_device(&self) -> bool {
        self.devices.len() == 1
    }

    pub fn is_for_driver(&self) -> bool {
        self.devices == [Device::Driver]
    }
}

/// A compilation that still takes settings.
pub fn open(compilation: Option<&Compilation>) -> NnapiResult<&Compilation> {
    let compilation = given(compilation, "compilation")?;
    lock(&compilation.state).choices()?;
    Ok(compilation)
}

#[cfg(feature = "nnapi-exports")]
#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworksCompilation_create(
    model: Option<&Model>,
    compilation: OutHandle<Compilation>,
) -> c_int {
    let devices = device::HOST_DEVICES;
    call(|| create(compilation, || Compilation::new(given(model, "model")?, devices.into())))
}

/// # Safety
/// `devices` must point to `count` devices.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksCompilation_createForDevices(
    model: Option<&Model>,
    devices: *const Option<&Device>,
    count: u32,
    compilation: OutHandle<Compilation>,
) -> c_int {
    // SAFETY: the caller's promise.
    let chosen = || unsafe { device::chosen(devices, count) };
    call(|| create(compilation, || Compilation::new(given(model, "model")?, chosen()?)))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_free(compilation: Option<Box<Compilation>>) {
    free(compilation);
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_setPreference(
    compilation: Option<&Compilation>,
    preference: i32,
) -> c_int {
    call(|| {
        let compilation = open(compilation)?;
        // Low power, a fast single answer, and sustained speed.
        let power = match preference {
            0 => Power::Svs,
            1 => Power::Turbo,
            2 => Power::Nominal,
            _ => return Err(Code::BadData.because(format!("{preference} is no preference"))),
        };
        lock(&compilation.state).choices()?.power = power;
        Ok(())
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_setPriority(
    compilation: Option<&Compilation>,
    priority: c_int,
) -> c_int {
    call(|| {
        open(compilation)?;
        ensure!([90, 100, 110].contains(&priority), BadData, "{priority} is no priority");
        Ok(())
    })
}

/// The vendor's runtime cannot save a prepared graph, so nothing is cached.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_setCaching(
    compilation: Option<&Compilation>,
    directory: Option<&c_char>,
    token: Option<&u8>,
) -> c_int {
    call(|| {
        given(directory, "cacheDir").and(given(token, "token")).and(open(compilation)).map(drop)
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_setTimeout(
    compilation: Option<&Compilation>,
    nanoseconds: u64,
) -> c_int {
    call(|| {
        let compilation = open(compilation)?;
        ensure!(compilation.has_one_device(), BadData, "it is not for one chosen device");
        lock(&compilation.state).choices()?.timeout = timeout(nanoseconds);
        Ok(())
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_finish(compilation: Option<&Compilation>) -> c_int {
    call(|| {
        let Compilation { description, devices, state } = given(compilation, "compilation")?;
        let mut state = lock(state);
        let Choices { power, timeout } = *state.choices()?;
        *state = State::Failed;
        let program = Program::new(description.clone(), devices, power, Deadline::after(timeout))?;
        *state = State::Finished(Arc::new(program));
        Ok(())
    })
}

fn prefer(compilation: Option<&Compilation>, port: Port, out: Out<u32>, bytes: u32) -> NnapiResult {
    put(out, || given(compilation, "compilation")?.program()?.operand(port).map(|_| bytes))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    compilation: Option<&Compilation>,
    index: u32,
    alignment: Out<u32>,
) -> c_int {
    call(|| prefer(compilation, Port::Input(index.into()), alignment, PREFERRED_ALIGNMENT))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    compilation: Option<&Compilation>,
    index: u32,
    alignment: Out<u32>,
) -> c_int {
    call(|| prefer(compilation, Port::Output(index.into()), alignment, PREFERRED_ALIGNMENT))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    compilation: Option<&Compilation>,
    index: u32,
    padding: Out<u32>,
) -> c_int {
    call(|| prefer(compilation, Port::Input(index.into()), padding, PREFERRED_PADDING))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    compilation: Option<&Compilation>,
    index: u32,
    padding: Out<u32>,
) -> c_int {
    call(|| prefer(compilation, Port::Output(index.into()), padding, PREFERRED_PADDING))
}
