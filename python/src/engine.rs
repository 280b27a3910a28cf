//! Where and how models run: the options, and the runtime that they choose.

use std::collections::BTreeMap;
use std::ffi::OsString;

use hexbridge::faults::Faults;
use hexbridge::options::Settings;
use hexbridge::report::Page;
use hexbridge::{Options, Runtime, Tensor};
use pyo3::prelude::*;

use crate::errors::{Result, raise};
use crate::model::Model;
use crate::reports::{Parts, parts};
use crate::runner::Runner;
use crate::waiting::{DroppedDetached, on_own_thread};

/// The name, the values, the default and the meaning of each option.
#[pyfunction]
pub fn options() -> Vec<(&'static str, String, Option<String>, &'static str)> {
    let rows = Settings::ROWS.iter();
    rows.map(|row| (row.name, row.form.to_string(), (row.default)(), row.help)).collect()
}

pub fn read_settings(options: &BTreeMap<String, OsString>) -> Result<Settings> {
    let mut settings = Settings::default();
    options.iter().try_for_each(|(name, text)| settings.set(name, text))?;
    Ok(settings)
}

#[pyclass(frozen, module = "hexbridge._native")]
pub struct Engine {
    pub settings: Settings,
    pub runtime: DroppedDetached<Runtime>,
}

impl Engine {
    fn faults(&self) -> PyResult<&Faults> {
        self.runtime.faults().ok_or_else(|| {
            raise::OptionError::new_err(
                "only the built-in simulator takes faults; its library reads HEXAGON_STUB_FAULTS",
            )
        })
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(py: Python, options: BTreeMap<String, OsString>) -> Result<Self> {
        let settings = read_settings(&options)?;
        let (search, options) = (settings.search()?, settings.options(Options::default()));
        // NumPy has started threads, so a load would not set the path itself.
        // SAFETY: the GIL keeps Python's code away, as it does for `os.putenv`. Python leaves it to its
        // user that no C thread reads the environment meanwhile, and docs/python.md says the same.
        unsafe { search.export_skel_path() }?;
        let runtime = on_own_thread(py, move || Ok(Runtime::find_with(&search, &options)?))?;
        Ok(Self { settings, runtime: DroppedDetached::new(runtime) })
    }

    fn compile(&self, py: Python, model: &Model) -> Result<Runner> {
        let (settings, runtime) = (self.settings.clone(), self.runtime.clone());
        let model = model.opened.model.clone();
        let (session, outputs) = on_own_thread(py, move || {
            let plan = settings.plan(&model, runtime.target(), Options::default())?;
            let outputs = model.outputs().iter().map(|port| Tensor::zeros(port.ty().clone()));
            let outputs = outputs.collect::<std::result::Result<_, _>>()?;
            Ok((plan.compile(&runtime)?.session(), outputs))
        })?;
        Ok(Runner::new(session, outputs))
    }

    fn describe_plan(&self, py: Python, model: &Model, runner: &Runner) -> Result<Parts> {
        let (mut plan, runtime) =
            (runner.compiled.plan_of_last_run().clone(), self.runtime.clone());
        let title = model.title.clone();
        on_own_thread(py, move || {
            plan.advise_on_device()?;
            Ok(parts(plan.to_json(), Page::new(&title, &plan, &runtime), |page| {
                (page.summary_of_plan(), page.inspection())
            }))
        })
    }

    #[getter]
    fn is_simulator(&self) -> bool {
        self.runtime.is_simulator()
    }

    fn inject_faults(&self, list: &str) -> PyResult<()> {
        let injected = self.faults()?.inject_list(list);
        injected.map_err(|bad| raise::OptionError::new_err(format!("the faults have {bad}")))
    }

    fn fired_faults(&self) -> PyResult<Vec<String>> {
        Ok(self.faults()?.fired().iter().map(ToString::to_string).collect())
    }

    fn release_faults(&self) -> PyResult<()> {
        self.faults().map(Faults::release)
    }

    fn reset_faults(&self) -> PyResult<()> {
        self.faults().map(Faults::reset)
    }
}
