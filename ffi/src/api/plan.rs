//! Options and plans.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use hexbridge::{Compiled, Device, Options, Plan, Power, Runtime};

use super::arguments::{array, create, declared_size, free, given, select};
use super::model::hexbridge_model;
use super::status::{ApiResult, bad_argument, call, hexbridge_status};
use crate::guard::lock;
use crate::text::c_string;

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

/// Settings for a plan. Zero is the default of every field but the size, and will be of every field
/// that later versions add. So start from `hexbridge_options options = {.size = sizeof options};`.
#[repr(C)]
pub struct hexbridge_options {
    /// sizeof(hexbridge_options).
    pub size: usize,
    /// The path of a hexagon_nn library. NULL takes the one in HEXBRIDGE_RUNTIME, or else the
    /// device's, or else, on a host, the simulator.
    pub runtime: *const c_char,
    /// How long to wait for each DSP call. 0 waits for ever.
    pub deadline_ms: u64,
    /// A hexbridge_device.
    pub device: u32,
    /// A hexbridge_power.
    pub power: u32,
    /// Host threads for the CPU and the simulator, up to 64. 0 is one.
    pub threads: u32,
    /// 1 lets the CPU take over what the DSP fails to prepare or execute.
    pub cpu_fallback: u32,
}

impl hexbridge_options {
    fn read(&self) -> ApiResult<(Device, Options)> {
        use Power::{Nominal, NominalPlus, Svs, Svs2, SvsPlus, System, Turbo};
        let powers = [Turbo, NominalPlus, Nominal, SvsPlus, Svs, Svs2, System];
        let device = select(&[Device::Auto, Device::Hexagon, Device::Cpu], self.device, "device")?;
        if self.threads > 64 {
            return Err(bad_argument(format!("threads is {}; expected 0 to 64", self.threads)));
        }
        let mut options = Options::default()
            .device(device)
            .power(select(&powers, self.power, "power")?)
            .threads(self.threads.max(1) as usize)
            .cpu_fallback(select(&[false, true], self.cpu_fallback, "cpu_fallback")?);
        if self.deadline_ms > 0 {
            options = options.deadline(Duration::from_millis(self.deadline_ms));
        }
        Ok((device, options))
    }
}

/// # Safety
/// `options` must be null or point to as many bytes as its first field says.
unsafe fn settings(options: *const hexbridge_options) -> ApiResult<(Options, Runtime)> {
    if options.is_null() {
        return Ok((Options::default(), crate::runtime::choose(Device::Auto, None)?));
    }
    // SAFETY: the caller's promise.
    let bytes = unsafe { array(options.cast::<u8>(), declared_size(options, "options")?, "") }?;
    if bytes[size_of::<hexbridge_options>()..].iter().any(|&byte| byte != 0) {
        return Err(bad_argument("options sets a field that this version of hexbridge lacks"));
    }
    // SAFETY: it has at least this version's size.
    let options = unsafe { &*options };
    // SAFETY: the field is null or a C string.
    let library = (!options.runtime.is_null()).then(|| unsafe { CStr::from_ptr(options.runtime) });
    let (device, options) = options.read()?;
    Ok((options, crate::runtime::choose(device, library)?))
}

/// A model split between the DSP and the CPU. Any number of threads may use it at once.
pub struct hexbridge_plan {
    plan: Plan,
    runtime: Runtime,
    json: OnceLock<CString>,
    compiled: Mutex<Option<Compiled>>,
}

impl hexbridge_plan {
    pub(super) fn compiled(&self) -> ApiResult<Compiled> {
        match &mut *lock(&self.compiled) {
            Some(compiled) => Ok(compiled.clone()),
            none => Ok(none.insert(self.plan.compile(&self.runtime)?).clone()),
        }
    }
}

/// Loads the runtime and makes a new plan for it. Nothing is sent to the DSP yet.
/// Any thread may call this.
///
/// # Safety
/// `options` is NULL for the defaults, or has its size set. It stays the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_plan_create(
    model: Option<&hexbridge_model>,
    options: *const hexbridge_options,
    plan: Option<&mut MaybeUninit<Option<Box<hexbridge_plan>>>>,
) -> hexbridge_status {
    create(plan, || {
        let model = &given(model, "model")?.model;
        // SAFETY: the caller's promise.
        let (options, runtime) = unsafe { settings(options) }?;
        let plan = Plan::new(model, runtime.target(), &options)?;
        Ok(hexbridge_plan { plan, runtime, json: OnceLock::new(), compiled: Mutex::default() })
    })
}

/// Gives each operation's device and reason, and each partition's node list, as JSON.
/// The text is the plan's, and lasts as long as it does. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_plan_json(
    plan: Option<&hexbridge_plan>,
    json: Option<&mut MaybeUninit<*const c_char>>,
) -> hexbridge_status {
    call(|| {
        let (hexbridge_plan { plan, json: text, .. }, json) =
            (given(plan, "plan")?, given(json, "json")?);
        json.write(text.get_or_init(|| c_string(plan.to_json())).as_ptr());
        Ok(())
    })
}

/// 1 if the plan has DSP work and the simulator does it; else, and for NULL, 0.
/// Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_plan_is_simulated(plan: Option<&hexbridge_plan>) -> u32 {
    plan.is_some_and(|it| it.runtime.is_simulator() && !it.plan.partitions().is_empty()).into()
}

/// Frees a plan, or does nothing for NULL. Sessions made from it stay usable.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_plan_free(plan: Option<Box<hexbridge_plan>>) {
    free(plan);
}
