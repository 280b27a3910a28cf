//! The devices, and what each supports.

use std::ffi::{c_char, c_int};
use std::time::Duration;

use hexbridge::front::nnapi::Description;
use hexbridge::options::Settings;
use hexbridge::{Error, Options, Runtime, Target};

use super::arguments::{Out, given, put, required_array};
use super::loops::reasons_for_cpu;
use super::model::Model;
use super::status::{Code, NnapiResult, call, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    #[cfg_attr(not(feature = "nnapi-exports"), expect(dead_code, reason = "hosts alone have it"))]
    Hexagon,
    Cpu,
    /// As `Hexagon`, but it uses a simulator only if the environment names one.
    Driver,
}

/// How long the driver waits for the DSP or for a fence, whatever an app asks for. Android's shim
/// drops the deadline of a reusable execution, and most apps set none.
pub const DRIVER_TIMEOUT: Duration = Duration::from_secs(30);

impl Device {
    /// NNAPI has no call that passes options, so they come from the environment.
    pub fn settings(self) -> NnapiResult<Settings> {
        let mut settings = Settings::from_env().map_err(|error| {
            Code::UnavailableDevice.because(format!("in the environment, {error}"))
        })?;
        if self == Self::Driver {
            settings.deadline.get_or_insert(DRIVER_TIMEOUT);
        }
        Ok(settings)
    }

    /// With the fallback it may not have loaded, and is then taken for an ordinary one.
    pub fn runtime(self, settings: &Settings) -> NnapiResult<Runtime> {
        if self == Self::Cpu {
            // A plan for the CPU never calls its runtime.
            return Ok(Runtime::simulator());
        }
        let runtime = crate::runtime::shared(settings)?;
        ensure!(
            self != Self::Driver || settings.runtime.is_some() || !runtime.is_simulator(),
            UnavailableDevice,
            "there is no hexagon_nn runtime, and a driver uses a simulator only if \
             HEXBRIDGE_RUNTIME names it"
        );
        Ok(runtime)
    }

    /// For each operation, why the device declines it, if it does.
    pub fn refusals(self, description: &Description) -> NnapiResult<Vec<Option<String>>> {
        if self == Self::Cpu {
            return Ok(description.refusals());
        }
        // The question is what the DSP can run, whichever device the environment prefers.
        let settings = Settings { device: Some(hexbridge::Device::Hexagon), ..self.settings()? };
        let target = self.runtime(&settings)?.target().strict();
        match refusals_of_dsp(description, &settings, &target) {
            Ok(refusals) => Ok(refusals),
            Err(Error::OutOfMemory(error)) => Err(error.into()),
            // Such as a limit that the operations pass together.
            Err(error) => Ok(vec![Some(error.to_string()); description.operations().len()]),
        }
    }
}

fn refusals_of_dsp(
    description: &Description,
    settings: &Settings,
    target: &Target,
) -> Result<Vec<Option<String>>, Error> {
    let partial = description.bind_partially()?;
    let plan = settings.plan(&partial.model, target, Options::default())?;
    let reasons = partial.failures.into_iter().zip(reasons_for_cpu(&plan));
    Ok(reasons.map(|(failure, reason)| failure.or(reason)).collect())
}

/// The devices that a caller has chosen: at least one, each once.
///
/// # Safety
/// `devices` must be null or point to `count` device pointers.
pub unsafe fn chosen(devices: *const Option<&Device>, count: u32) -> NnapiResult<Vec<Device>> {
    let mut chosen = Vec::new();
    // SAFETY: the caller's promise.
    for &device in unsafe { required_array(devices, count, "devices") }? {
        let &device = given(device, "a device")?;
        ensure!(!chosen.contains(&device), BadData, "a device is listed twice");
        chosen.push(device);
    }
    ensure!(!chosen.is_empty(), BadData, "no device is listed");
    Ok(chosen)
}

pub fn put_device(
    devices: &'static [Device],
    index: u32,
    out: Out<&'static Device>,
) -> NnapiResult {
    put(out, || {
        let count = devices.len();
        ensure!((index as usize) < count, BadData, "device {index} is not one of the {count}");
        Ok(&devices[index as usize])
    })
}

#[cfg(feature = "nnapi-exports")]
pub static HOST_DEVICES: [Device; 2] = [Device::Hexagon, Device::Cpu];

#[cfg(feature = "nnapi-exports")]
#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworks_getDeviceCount(count: Out<u32>) -> c_int {
    call(|| put(count, || Ok(HOST_DEVICES.len() as u32)))
}

#[cfg(feature = "nnapi-exports")]
#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworks_getDevice(index: u32, device: Out<&'static Device>) -> c_int {
    call(|| put_device(&HOST_DEVICES, index, device))
}

#[cfg(feature = "nnapi-exports")]
#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworks_getRuntimeFeatureLevel() -> i64 {
    super::FEATURE_LEVEL
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksDevice_getName(
    device: Option<&Device>,
    name: Out<*const c_char>,
) -> c_int {
    call(|| {
        let is_cpu = given(device, "device")? == &Device::Cpu;
        put(name, || Ok(if is_cpu { c"cpu" } else { c"hexagon" }.as_ptr()))
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksDevice_getVersion(
    device: Option<&Device>,
    version: Out<*const c_char>,
) -> c_int {
    const PLAIN: &str = concat!("hexbridge ", env!("CARGO_PKG_VERSION"), "\0");
    const SIMULATED: &str = concat!("hexbridge ", env!("CARGO_PKG_VERSION"), " (simulator)\0");
    call(|| {
        let &device = given(device, "device")?;
        let runtime = || device.runtime(&device.settings()?);
        let simulated = device != Device::Cpu && runtime().is_ok_and(|r| r.is_simulator());
        put(version, || Ok(if simulated { SIMULATED } else { PLAIN }.as_ptr().cast()))
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksDevice_getType(device: Option<&Device>, ty: Out<i32>) -> c_int {
    const CPU: i32 = 2;
    const ACCELERATOR: i32 = 4;
    call(|| {
        put(ty, || Ok(if given(device, "device")? == &Device::Cpu { CPU } else { ACCELERATOR }))
    })
}

pub extern "C" fn get_feature_level<const LEVEL: i64>(
    device: Option<&Device>,
    level: Out<i64>,
) -> c_int {
    call(|| put(level, || given(device, "device").map(|_| LEVEL)))
}

#[cfg(feature = "nnapi-exports")]
#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworksDevice_getFeatureLevel(
    device: Option<&Device>,
    level: Out<i64>,
) -> c_int {
    get_feature_level::<{ super::FEATURE_LEVEL }>(device, level)
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksDevice_wait(device: Option<&Device>) -> c_int {
    call(|| {
        let device = given(device, "device")?;
        device.runtime(&device.settings()?).map(drop)
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksDevice_getExtensionSupport(
    device: Option<&Device>,
    name: Option<&c_char>,
    supported: Out<bool>,
) -> c_int {
    call(|| put(supported, || given(device, "device").and(given(name, "the name")).map(|_| false)))
}

/// # Safety
/// `devices` must point to `count` devices, and `supported` to one `bool` per operation.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksModel_getSupportedOperationsForDevices(
    model: Option<&Model>,
    devices: *const Option<&Device>,
    count: u32,
    supported: *mut bool,
) -> c_int {
    call(|| {
        let model = given(model, "model")?;
        ensure!(!supported.is_null(), UnexpectedNull, "supportedOps is null");
        // SAFETY: the caller's promise about `devices`.
        let (devices, description) = (unsafe { chosen(devices, count) }?, model.description()?);
        let mut answers = vec![false; description.operations().len()];
        for device in devices {
            let refusals = device.refusals(&description)?.into_iter().zip(description.operations());
            for (index, (refusal, name)) in refusals.enumerate() {
                match refusal {
                    Some(reason) => log::info!("operation {index} ({name}) is declined: {reason}"),
                    None => answers[index] = true,
                }
            }
        }
        // SAFETY: the caller's promise about `supported`, which is not null.
        unsafe { supported.copy_from(answers.as_ptr(), answers.len()) };
        Ok(())
    })
}
