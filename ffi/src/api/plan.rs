//! Plans.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::{Mutex, OnceLock};

use hexbridge::{Compiled, Options, Plan, Runtime};

use super::arguments::{create, free, given};
use super::model::hexbridge_model;
use super::options::{hexbridge_options, read_settings};
use super::status::{ApiResult, call, hexbridge_status};
use crate::guard::lock;
use crate::text::c_string;

/// A model split between the DSP and the CPU. Any number of threads may use it at once.
pub struct hexbridge_plan {
    plan: Plan,
    pub(super) runtime: Runtime,
    /// What runs in its place, if the runtime had not loaded when it was planned.
    stand_in: Option<Plan>,
    /// For a plan without DSP work and for one with it. Each text must last once it is given out.
    json: [OnceLock<CString>; 2],
    compiled: OnceLock<Compiled>,
    compiling: Mutex<()>,
}

impl hexbridge_plan {
    pub(super) fn compiled(&self) -> ApiResult<&Compiled> {
        let _only_thread = lock(&self.compiling);
        if let Some(compiled) = self.compiled.get() {
            return Ok(compiled);
        }
        let compiled = self.plan.compile(&self.runtime)?;
        Ok(self.compiled.get_or_init(|| compiled))
    }

    fn in_force(&self) -> &Plan {
        self.compiled
            .get()
            .map_or(self.stand_in.as_ref().unwrap_or(&self.plan), Compiled::plan_of_last_run)
    }
}

/// Loads the runtime, unless the device is the CPU, and makes a new plan for it. The model is not
/// sent to the DSP yet. With cpu_fallback, a runtime that is missing, fails or is late is no error.
/// Any thread may call this.
///
/// FastRPC finds skels through ADSP_LIBRARY_PATH. This call uses setenv for it in two cases only:
/// the program has a single thread, or HEXBRIDGE_SKEL_DIR is set. In the second case, no other thread
/// may use the environment meanwhile. A program with threads should set ADSP_LIBRARY_PATH at
/// start-up, unless its skel is in a folder of the system's.
///
/// # Safety
/// `options` is NULL for the defaults, or has its size set. It and its strings stay the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_plan_create(
    model: Option<&hexbridge_model>,
    options: *const hexbridge_options,
    plan: Option<&mut MaybeUninit<Option<Box<hexbridge_plan>>>>,
) -> hexbridge_status {
    create(plan, || {
        let model = &given(model, "model")?.model;
        // SAFETY: the caller's promise.
        let settings = unsafe { read_settings(options) }?;
        let runtime = crate::runtime::choose(&settings)?;
        let plan = settings.plan(model, runtime.target(), Options::default())?;
        let stand_in = plan.stand_in_on(&runtime)?;
        let (json, compiled, compiling) = Default::default();
        Ok(hexbridge_plan { plan, runtime, stand_in, json, compiled, compiling })
    })
}

/// Gives each operation's device and reason, and each partition's node list, as JSON.
/// While the CPU stands in for a DSP that has failed, as of the latest run, it says so.
/// The text is the plan's, and lasts as long as it does. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_plan_json(
    plan: Option<&hexbridge_plan>,
    json: Option<&mut MaybeUninit<*const c_char>>,
) -> hexbridge_status {
    call(|| {
        let (handle, json) = (given(plan, "plan")?, given(json, "json")?);
        let plan = handle.in_force();
        let text = &handle.json[usize::from(!plan.partitions().is_empty())];
        json.write(text.get_or_init(|| c_string(plan.to_json())).as_ptr());
        Ok(())
    })
}

/// 1 if the plan has DSP work and the simulator does it; else, and for NULL, 0.
/// Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_plan_is_simulated(plan: Option<&hexbridge_plan>) -> u32 {
    plan.is_some_and(|it| it.runtime.is_simulator() && !it.in_force().partitions().is_empty())
        .into()
}

/// Frees a plan, or does nothing for NULL. Sessions made from it stay usable.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_plan_free(plan: Option<Box<hexbridge_plan>>) {
    free(plan);
}
