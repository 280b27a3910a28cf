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
    runtime: Runtime,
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
        self.compiled.get().map_or(&self.plan, Compiled::plan_of_last_run)
    }
}

/// Loads the runtime and makes a new plan for it. Nothing is sent to the DSP yet.
/// Any thread may call this.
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
        let (json, compiled, compiling) = Default::default();
        Ok(hexbridge_plan { plan, runtime, json, compiled, compiling })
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
