//! `compare`, `evaluate` and `quantize`. `_tools.py` says what their arguments mean.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use hexbridge::data::input;
use hexbridge::evaluate::{EvaluateOptions, Truth};
use hexbridge::options::all_cores;
use hexbridge::quantize::{Io, QuantizeOptions};
use hexbridge::report::Page;
use hexbridge::task::Task;
use hexbridge::workflow::compare::{self as comparing, Sides};
use hexbridge::workflow::quantize::{self as quantizing, Stage};
use hexbridge::{Device, Options, Plan, Port, Tensor};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::engine::{Engine, read_settings};
use crate::errors::{Result, raise};
use crate::model::{Model, to_python};
use crate::reports::{Parts, parts};
use crate::samples::{Preparation, Samples};
use crate::waiting::{on_own_thread, with_progress};

/// The value that `given` names, for the keyword `argument`.
fn choose<T: Copy>(argument: &str, given: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|(name, _)| *name == given);
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| name));
        raise::OptionError::new_err(format!("`{argument}` is {given:?}; expected one of {names:?}"))
    })
}

/// Both sides would be the same on the CPU, so the DSP gets all that it can run.
fn options_for_checking(engine: &Engine) -> Options {
    engine.settings.options(Options::default().device(Device::Hexagon))
}

#[derive(FromPyObject)]
pub enum Inputs {
    Seed(u64),
    Contents(Vec<PyBackedBytes>),
    Files(Vec<PathBuf>),
}

#[pyfunction]
pub fn compare(
    py: Python,
    engine: &Engine,
    model: &Model,
    inputs: Inputs,
    scaling: Preparation,
    against: &str,
) -> Result<Parts> {
    let is_against_simulator = choose("against", against, &[("cpu", false), ("simulator", true)])?;
    let (runtime, options) = (engine.runtime.clone(), options_for_checking(engine));
    let (Model { opened, title, .. }, scaling) = (model.clone(), scaling.scaling()?);
    on_own_thread(py, move || {
        let (model, inputs) = match inputs {
            Inputs::Seed(seed) => comparing::seeded_inputs(opened, seed)?,
            Inputs::Files(files) => {
                let files = files.iter().map(|file| (None, file.as_path()));
                input::read_all(&opened, files.collect(), &scaling)?
            }
            Inputs::Contents(contents) => {
                let tensor = |(port, bytes): (&Port, PyBackedBytes)| {
                    Tensor::from_bytes(port.ty().clone(), &bytes)
                };
                let tensors = opened.model.inputs().iter().zip(contents).map(tensor);
                (opened.model.clone(), tensors.collect::<std::result::Result<_, _>>()?)
            }
        };
        let plan = Plan::new(&model, runtime.target(), &options)?;
        let sides = Sides::new(&plan, &runtime, is_against_simulator)?;
        let comparison = sides.compare(&inputs)?;
        sides.check_meaningful(&comparison)?;
        Ok(parts(sides.to_json(&comparison), Page::new(&title, &plan, &runtime), |page| {
            let reference = sides.simulator.as_ref();
            let summary = page.summary_of_comparison(&comparison, reference);
            (summary, page.comparison(&comparison, reference))
        }))
    })
}

#[derive(FromPyObject)]
enum TrueClasses {
    Npy(PyBackedBytes),
    Path(PathBuf),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct EvaluateSettings {
    baseline: Option<Model>,
    scaling: Preparation,
    baseline_scaling: Option<Preparation>,
    truth: Option<TrueClasses>,
    truth_offset: i64,
    task: Option<String>,
    labels: Option<PathBuf>,
    score_threshold: Option<f64>,
    min_agreement: Option<f64>,
    min_snr: Option<f64>,
}

impl EvaluateSettings {
    fn options(&self, threads: Option<usize>) -> Result<EvaluateOptions<'_>> {
        let mut options = EvaluateOptions::default();
        options.baseline = self.baseline.as_ref().map(|it| it.opened.model.clone());
        options.scaling = self.scaling.scaling()?;
        options.baseline_scaling =
            self.baseline_scaling.as_ref().map(Preparation::scaling).transpose()?;
        options.truth = self.truth.as_ref().map(|truth| match truth {
            TrueClasses::Npy(file) => Truth::Npy(file),
            TrueClasses::Path(path) => Truth::Path(path),
        });
        options.truth_offset = self.truth_offset;
        let tasks = Task::ALL.map(|task| (task.name(), task));
        options.task = self.task.as_ref().map(|name| choose("task", name, &tasks)).transpose()?;
        options.labels = self.labels.as_deref();
        options.score_threshold = self.score_threshold.unwrap_or(options.score_threshold);
        options.gates.min_agreement = self.min_agreement;
        options.gates.min_snr_db = self.min_snr;
        options.threads = threads.unwrap_or(options.threads);
        Ok(options)
    }
}

#[pyfunction]
pub fn evaluate(
    py: Python,
    engine: &Engine,
    model: &Model,
    samples: Samples,
    settings: EvaluateSettings,
    progress: Option<Bound<PyAny>>,
) -> Result<Parts> {
    let (runtime, options) = (engine.runtime.clone(), options_for_checking(engine));
    let (Model { opened, title, .. }, threads) = (model.clone(), engine.settings.threads);
    with_progress(py, progress, move |job| {
        let settings = settings.options(threads)?;
        let evaluation = samples.with_source(|source| {
            hexbridge::evaluate::evaluate(
                opened,
                source,
                &runtime,
                &options,
                &settings,
                &mut |it| job.report(it.done as f32 / it.total.max(1) as f32),
            )
        })?;
        for warning in evaluation.warnings() {
            log::warn!(target: "hexbridge::evaluate", "{warning}");
        }
        let page = Page::new(&title, &evaluation.plan, &runtime);
        Ok(parts(evaluation.to_json(), page, |page| {
            (page.summary_of_evaluation(&evaluation), page.evaluation(&evaluation))
        }))
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct QuantizeSettings {
    scaling: Preparation,
    io: String,
    keep_float: Vec<String>,
    options: BTreeMap<String, OsString>,
}

/// Gives the report's JSON and the new file.
#[pyfunction]
pub fn quantize<'py>(
    py: Python<'py>,
    model: &Model,
    samples: Samples,
    settings: QuantizeSettings,
    progress: Option<Bound<PyAny>>,
) -> Result<(String, Bound<'py, PyBytes>)> {
    let ios = [("float", Io::Float), ("int8", Io::Int8), ("uint8", Io::Uint8)];
    let threads = read_settings(&settings.options)?.threads.unwrap_or_else(all_cores);
    let options = QuantizeOptions::default().io(choose("io", &settings.io, &ios)?).threads(threads);
    let options = settings.keep_float.iter().fold(options, QuantizeOptions::keep_float);
    let (Model { opened, file, .. }, scaling) = (model.clone(), settings.scaling.scaling()?);
    let quantized = with_progress(py, progress, move |job| {
        let report = &mut |stage, share| match stage {
            Stage::Reading => job.report(share / 2.0),
            Stage::Fitting => job.report((1.0 + share) / 2.0),
        };
        Ok(samples.with_source(|source| {
            quantizing::quantize((file, opened), (source, &scaling), options, report)
        })?)
    })?;
    Ok((quantized.report.to_json(), to_python(py, &quantized.file)?))
}
