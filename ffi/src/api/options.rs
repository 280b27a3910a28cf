//! The options of a plan.

use std::ffi::c_char;
use std::mem::offset_of;
use std::path::PathBuf;
use std::time::Duration;

use hexbridge::options::{MAX_THREADS, Named, Settings};
use hexbridge::{Device, Power};

use super::arguments::{array, given, select, text};
use super::growable::{self, Growable};
use super::status::{ApiResult, bad_argument};

/// Where a model runs.
#[repr(u32)]
#[expect(dead_code, reason = "it names values for C")]
pub enum hexbridge_device {
    /// 8-bit work on the DSP; float work, and parts too small to pay for a DSP call, on the CPU.
    HEXBRIDGE_DEVICE_AUTO = 0,
    /// All that the DSP can run, float included; the rest on the CPU.
    HEXBRIDGE_DEVICE_HEXAGON = 1,
    HEXBRIDGE_DEVICE_CPU = 2,
}

/// A vote on the DSP's clock, from the fastest to the most frugal.
#[repr(u32)]
#[expect(dead_code, reason = "it names values for C")]
pub enum hexbridge_power {
    HEXBRIDGE_POWER_TURBO = 0,
    HEXBRIDGE_POWER_NOMINAL_PLUS = 1,
    HEXBRIDGE_POWER_NOMINAL = 2,
    HEXBRIDGE_POWER_SVS_PLUS = 3,
    HEXBRIDGE_POWER_SVS = 4,
    HEXBRIDGE_POWER_SVS2 = 5,
    /// No vote.
    HEXBRIDGE_POWER_SYSTEM = 6,
}

/// Any option, as text: {"prepare_deadline", "5000"}. docs/options.md lists them.
#[repr(C)]
pub struct hexbridge_named_option {
    pub name: *const c_char,
    pub value: *const c_char,
}

/// Settings for a plan. Zero is the default of every field but the size, and will be of every field
/// that later versions add. So start from `hexbridge_options options = {.size = sizeof options};`.
#[repr(C)]
pub struct hexbridge_options {
    /// sizeof(hexbridge_options).
    pub size: usize,
    /// The path of a hexagon_nn library; a bare name is left to the system's loader. NULL takes the
    /// one in HEXBRIDGE_RUNTIME, or else the device's, or else, where there is no DSP, the simulator.
    pub runtime: *const c_char,
    /// How long to wait for each execution on the DSP. 0 waits for ever. Loading and preparing get
    /// the longer of this and 30 s, unless the named option prepare_deadline is given.
    pub deadline_ms: u64,
    /// A hexbridge_device.
    pub device: u32,
    /// A hexbridge_power.
    pub power: u32,
    /// Host threads for the CPU and the simulator, up to 64. 0 is one.
    pub threads: u32,
    /// 1 lets the CPU take over what the DSP fails to prepare or execute.
    pub cpu_fallback: u32,
    /// Options by name. Each overrides the fields above, and any earlier one of its name.
    pub named: *const hexbridge_named_option,
    pub named_count: usize,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and raw pointers.
unsafe impl Growable for hexbridge_options {
    const SIZES: &[usize] = &[offset_of!(Self, named), size_of::<Self>()];
}

/// # Safety
/// `options` must be null or point to as many bytes as its first field says, and its pointers must
/// be as their comments say.
pub(super) unsafe fn read_settings(options: *const hexbridge_options) -> ApiResult<Settings> {
    if options.is_null() {
        return Ok(Settings::default());
    }
    // SAFETY: the caller's promise.
    let options = unsafe { growable::read(options, "options") }?;
    // SAFETY: the caller's promise.
    let (runtime, named) =
        unsafe { (text(options.runtime), array(options.named, options.named_count, "named")?) };
    let mut settings =
        Settings { runtime: runtime.map(PathBuf::from), ..numeric_fields(&options)? };
    for option in named {
        // SAFETY: the caller's promise.
        let (name, value) = unsafe { (text(option.name), text(option.value)) };
        let (name, value) = (given(name, "an option's name")?, given(value, "an option's value")?);
        settings
            .set(&name.to_string_lossy(), value)
            .map_err(|error| bad_argument(error.to_string()))?;
    }
    Ok(settings)
}

/// A field that is zero leaves its option unset.
fn numeric_fields(options: &hexbridge_options) -> ApiResult<Settings> {
    fn chosen<T: Copy>(items: &[T], value: u32, name: &str) -> ApiResult<Option<T>> {
        (value != 0).then(|| select(items, value, name)).transpose()
    }
    let &hexbridge_options { device, power, threads, cpu_fallback, deadline_ms, .. } = options;
    if u64::from(threads) > MAX_THREADS {
        return Err(bad_argument(format!("threads is {threads}; expected 0 to {MAX_THREADS}")));
    }
    Ok(Settings {
        device: chosen(Device::VALUES, device, "device")?,
        power: chosen(Power::VALUES, power, "power")?,
        cpu_fallback: chosen(&[false, true], cpu_fallback, "cpu_fallback")?,
        threads: (threads != 0).then_some(threads as usize),
        deadline: (deadline_ms != 0).then(|| Duration::from_millis(deadline_ms)),
        ..Settings::default()
    })
}
