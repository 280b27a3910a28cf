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
