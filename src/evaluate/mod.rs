//! Runs many samples on a device and on the CPU, and tells how far the results differ.
//!
//! The command and the Python module share this; it may change in any release. It prints nothing.

mod accuracy;
mod agreement;
mod baseline;
mod evaluation;
mod finding;
mod gates;
mod json;
mod layers;
mod parallel;
mod picture;
mod runs;
mod tally;
mod truth;
mod wording;

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub use self::accuracy::Accuracy;
pub use self::agreement::{Agreement, BoxAgreement, ClassAgreement, MaskAgreement};
use self::baseline::Baseline;
pub(crate) use self::evaluation::noise_share;
pub use self::evaluation::{
    Evaluation, LayerNoise, Picture, Sides, Subject, Unreadable, WorstSample,
};
pub use self::gates::Gates;
use self::runs::Runs;
use self::tally::Tally;
pub use self::truth::Truth;
#[cfg(feature = "report")]
pub(crate) use self::wording::Statement;
pub use self::wording::{decibels, percent};
use crate::data::labels::{self, Labels};
use crate::data::samples::{Samples, Source, Stored};
use crate::data::{Opened, Scaling, notes};
use crate::task::{DEFAULT_SCORE_THRESHOLD, Decoder, Task};
use crate::{Model, Options, Runtime};

/// If so many samples in a row are unreadable from the start, the rest will be too.
const MOST_UNREADABLE_AT_FIRST: usize = 100;
/// A thread takes several samples at once, up to these, since waking it costs as much as a tiny run.
const JOB_SAMPLES: u64 = 64;
const JOB_MULTIPLY_ADDS: u64 = 100_000_000;
const JOB_BYTES: u64 = 1 << 16;

/// What to hold a model against, and how. Start from `EvaluateOptions::default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EvaluateOptions<'a> {
    /// Runs on the CPU. Without it, the model itself does.
    pub baseline: Option<Model>,
    /// How pixels become values.
    pub scaling: Scaling,
    /// Likewise, if the baseline needs another.
    pub baseline_scaling: Option<Scaling>,
    /// Without it, the task is inferred.
    pub task: Option<Task>,
    /// Without it, the samples' folders give the true classes if they are named for classes.
    pub truth: Option<Truth<'a>>,
    /// Added to each true class that is not given by its label.
    pub truth_offset: i64,
    /// A file with the names of the classes. Without it, those in the model are used.
    pub labels: Option<&'a Path>,
    /// The score from which a box counts.
    pub score_threshold: f64,
    /// What decides the [failures](Evaluation::failures).
    pub gates: Gates,
    /// How many samples run at once. The default is one for each core. Results do not depend on it.
    pub threads: usize,
}

impl Default for EvaluateOptions<'_> {
    fn default() -> Self {
        Self {
            baseline: None,
            scaling: Scaling::default(),
            baseline_scaling: None,
            task: None,
            truth: None,
            truth_offset: 0,
            labels: None,
            score_threshold: DEFAULT_SCORE_THRESHOLD,
            gates: Gates::default(),
            threads: crate::options::all_cores(),
        }
    }
}

/// How far an evaluation is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The samples so far. After the last, the worst are run again to find their layers.
    pub done: usize,
    /// All samples.
    pub total: usize,
}

/// The error when the progress function has asked to stop.
#[derive(Debug, thiserror::Error)]
#[error("the evaluation was interrupted")]
pub struct Interrupted;

/// Runs each sample through `model` on `runtime`, as `options` plan it, and through the baseline on
/// the CPU. A stateful model starts each sample afresh, and nothing falls back on the CPU.
///
/// `progress` is called on this thread, after every few samples and ten times a second between them.
pub fn evaluate(
    model: Opened,
    source: Source,
    runtime: &Runtime,
    options: &Options,
    settings: &EvaluateOptions,
    progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
) -> Result<Evaluation> {
    let threshold = settings.score_threshold;
    ensure!((0.0..=1.0).contains(&threshold), "--score-threshold is {threshold}; expected 0 to 1");
    let samples = Samples::open(source, &model)?;
    let mut report = |done| match progress(Progress { done, total: samples.count() }) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => bail!(Interrupted),
    };
    let model = sized_for_first(model, &samples, &settings.scaling, &mut || report(0))?;
    let baseline = Baseline::new(&model.model, settings.baseline.as_ref())
        .context("the baseline does not fit the model")?;
    let decoder = choose_decoder(&model.model, settings)?;
    settings.gates.check(decoder.task())?;
    let labels = read_labels(&model.model, &decoder, settings.labels)?;
    let mut notes = Vec::new();
    let truth = truth::read(&samples, &decoder, &labels, settings, &mut notes)?;
    let runs = Runs::new((&model, &baseline, &decoder), runtime, options, settings)?;
    let mut tally = Tally::new(model.model.outputs().len(), truth);
    run_all(&runs, &samples, &mut tally, &mut report)?;

    let inputs = Vec::from_iter(tally.worst.iter().map(|kept| &kept.measured.inputs.tensors));
    let layers = match layers::trace(&runs, &inputs, &mut || report(samples.count())) {
        // The figures stand without them.
        Err(error) if !error.is::<Interrupted>() => {
            notes.push(format!("the error by layer is missing: {error:#}"));
            vec![Vec::new(); inputs.len()]
        }
        layers => layers?,
    };
    notes.extend(tally.notes(settings.truth_offset));
    let worst = tally.worst.into_iter().zip(layers).map(|(kept, it)| kept.describe(it, &labels));
    let plan = runs.compiled.model.plan().clone();
    let mut evaluation = Evaluation {
        subject: match plan.partitions() {
            [] => Subject::Cpu,
            _ if runtime.is_simulator() => Subject::Simulator,
            _ => Subject::Dsp,
        },
        plan,
        has_baseline_model: baseline.is_other_model,
        decoder: decoder.clone(),
        is_task_inferred: settings.task.is_none(),
        samples: tally.samples,
        unreadable: tally.unreadable,
        samples_with_nan: tally.with_nan,
        agreement: tally.agreement,
        accuracy: tally.accuracy,
        snr_db: tally.powers.iter().map(|powers| powers.snr_db()).collect(),
        worst: worst.collect(),
        labels,
        notes,
        gates: settings.gates,
        failures: Vec::new(),
    };
    evaluation.notes.extend(evaluation.has_same_sides().then(|| gates::SAME_SIDES.to_owned()));
    evaluation.failures = settings.gates.failures(&evaluation);
    Ok(evaluation)
}

/// `model` with its open axes as the first readable sample has them.
fn sized_for_first(
    model: Opened,
    samples: &Samples,
    scaling: &Scaling,
    proceed: &mut dyn FnMut() -> Result<()>,
) -> Result<Opened> {
    let (mut unreadable, mut sized) = (Vec::new(), None);
    samples.read(&mut |sample| {
        proceed()?;
        // Its notes come when it runs.
        match notes::gather(|| sample.tensors(&model, scaling)).0 {
            Ok(tensors) => sized = Some(model.sized_for(&tensors)?),
            Err(error) => unreadable.push(Unreadable::new(sample.name, &error)),
        }
        check_some_are_readable(usize::from(sized.is_some()), &unreadable, samples)?;
        Ok(if sized.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    sized.context("there are no samples")
}

fn check_some_are_readable(
    readable: usize,
    unreadable: &[Unreadable],
    all: &Samples,
) -> Result<()> {
    let (count, tried) = (unreadable.len(), all.count().min(MOST_UNREADABLE_AT_FIRST));
    match unreadable.first() {
        Some(Unreadable { name, reason }) if readable == 0 && count >= tried => {
            let which = if count < all.count() { "first " } else { "" };
            bail!("none of the {which}{count} samples can be read; {name}: {reason}")
        }
        _ => Ok(()),
    }
}

fn choose_decoder(model: &Model, settings: &EvaluateOptions) -> Result<Decoder> {
    let decoder = match settings.task {
        Some(task) => Decoder::for_task(model, task).context("--task")?,
        None => Decoder::infer(model),
    };
    match decoder.task() {
        // True classes tell the task.
        Task::Values if settings.truth.is_some() && settings.task.is_none() => {
            Decoder::for_task(model, Task::Classes).context("--truth needs a classifier")
        }
        task if settings.truth.is_some() && task != Task::Classes => {
            bail!("--truth needs a classifier, but the task is {task}")
        }
        Task::Classes | Task::Boxes | Task::Masks | Task::Values => Ok(decoder),
    }
}

fn read_labels(model: &Model, decoder: &Decoder, file: Option<&Path>) -> Result<Labels> {
    match decoder.class_output() {
        Some(output) => labels::for_output(model, output, decoder.class_count(), file),
        None if file.is_some() => bail!("--labels names classes, but the task has none"),
        None => Ok(Labels::new()),
    }
}

fn run_all(
    runs: &Runs,
    samples: &Samples,
    tally: &mut Tally,
    report: &mut dyn FnMut(usize) -> Result<()>,
) -> Result<()> {
    let model = &runs.model.model;
    let work = runs.compiled.model.plan().operations().iter().map(|it| it.multiply_adds());
    let bytes = model.inputs().iter().chain(model.outputs()).map(|it| it.ty().byte_len() as u64);
    let by_work = JOB_MULTIPLY_ADDS / work.fold(1, u64::saturating_add);
    let per_job = by_work.min(JOB_BYTES / bytes.fold(1, u64::saturating_add)).clamp(1, JOB_SAMPLES);
    let feed = |send: &mut dyn FnMut(Vec<Stored>) -> Result<()>| {
        let mut job = Vec::new();
        samples.read(&mut |sample| {
            job.push(sample);
            if job.len() as u64 == per_job {
                send(std::mem::take(&mut job))?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if job.is_empty() { Ok(()) } else { send(job) }
    };
    let new_worker = |thread| {
        let mut own = None;
        move |job: Vec<Stored>| {
            let sessions = match &mut own {
                Some(sessions) => sessions,
                None => own.insert(runs.sessions(thread)?),
            };
            let measure = |sample: Stored| Ok((runs.measure(sessions, &sample)?, sample.name));
            job.into_iter().map(measure).collect::<Result<Vec<_>>>()
        }
    };
    parallel::map_in_order(runs.settings.threads.max(1), feed, new_worker, |done| {
        for (outcome, name) in done.into_iter().flatten() {
            tally.add(name, outcome);
            check_some_are_readable(tally.samples, &tally.unreadable, samples)?;
        }
        report(tally.seen())
    })
}
