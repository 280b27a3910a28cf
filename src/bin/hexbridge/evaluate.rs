//! `hexbridge evaluate`.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hexbridge::Device;
use hexbridge::data::Scaling;
use hexbridge::evaluate::{EvaluateOptions, Evaluation, Truth, decibels, evaluate};
use hexbridge::report::Page;
use hexbridge::text::printable;

use crate::engine::Engine;
use crate::html::Html;
use crate::inputs::{ScalingFlags, parse_mean, parse_std};
use crate::model_file::{self, ModelFile};
use crate::task_flags::TaskFlags;
use crate::terminal::{self, GOOD, HEADING};

/// Tells how far the DSP's results are from the CPU's, on your own data
#[derive(Args)]
#[command(after_help = "Examples:
  hexbridge evaluate model.tflite --samples photos/ --chip v66
  hexbridge evaluate int8.tflite --samples x.npy --truth y.npy --baseline float.tflite
  hexbridge evaluate model.tflite --samples photos/ --min-agreement 0.95 --min-snr 15")]
pub struct Evaluate {
    #[command(flatten)]
    model: ModelFile,
    /// A .npy file, an .npz file by input name, or a folder of what `run` takes
    #[arg(id = "files", long = "samples", value_name = "SAMPLES")]
    samples: PathBuf,
    #[command(flatten)]
    scaling: ScalingFlags,
    /// The model that counts as right, such as the float original [default: MODEL]
    #[arg(long, value_name = "MODEL")]
    baseline: Option<PathBuf>,
    /// As --mean, if the baseline needs another
    #[arg(long, value_name = "MEAN", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(value_parser = parse_mean, requires = "baseline")]
    baseline_mean: Vec<f64>,
    /// As --std, likewise
    #[arg(long, value_name = "STD", value_delimiter = ',')]
    #[arg(value_parser = parse_std, requires = "baseline")]
    baseline_std: Vec<f64>,
    #[command(flatten)]
    reading: TaskFlags,
    /// The true classes: a .npy file, a CSV file of file and class, or SAMPLES if it has a folder for each class
    #[arg(long, value_name = "PATH")]
    truth: Option<PathBuf>,
    /// What to add to each true class, such as 1 if only the model has a background class
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    truth_offset: i64,
    /// Fail below this share, from 0 to 1, of top classes, boxes or foreground that agree
    #[arg(long, value_name = "SHARE")]
    min_agreement: Option<f64>,
    /// Fail if an output's signal-to-noise ratio is below this
    #[arg(long, value_name = "DB", allow_negative_numbers = true)]
    min_snr: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    html: Html,
}

impl Evaluate {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let inputs = [&self.baseline, &self.truth, &self.reading.labels].into_iter().flatten();
        let html = self.html.file(&self.model, inputs.chain([&self.samples]).map(AsRef::as_ref))?;
        let (opened, settings) = (self.model.open()?, self.settings(engine)?);
        let (runtime, options) =
            (engine.runtime(Device::Hexagon)?, engine.options(Device::Hexagon));
        let bar = terminal::sample_counter();
        let samples = (&self.samples).into();
        let evaluation =
            evaluate(opened, samples, &runtime, &options, &settings, &mut |progress| {
                bar.set_length(progress.total as u64);
                bar.set_position(progress.done as u64);
                ControlFlow::Continue(())
            })?;
        drop(bar);
        evaluation.warnings().iter().for_each(terminal::note);
        let printed = match self.json {
            true => writeln!(out, "{}", evaluation.to_json()),
            false => print(out, &evaluation),
        };
        // After the figures, which a full disk should not take with it.
        if let Some(file) = html {
            let page = Page::new(&self.model.title(), &evaluation.plan, &runtime)?;
            file.write(page.evaluation(&evaluation))?;
        }
        // The verdict counts even if nobody reads the report.
        ensure!(evaluation.failures.is_empty(), "{}", evaluation.failures.join("\n"));
        printed?;
        if !self.json && evaluation.gates.any_is_set() {
            writeln!(out, "\n{GOOD}The figures are within their limits.{GOOD:#}")?;
        }
        Ok(())
    }

    fn settings(&self, engine: &Engine) -> Result<EvaluateOptions<'_>> {
        let mut settings = EvaluateOptions::default();
        let baseline = self.baseline.as_deref().map(model_file::map).transpose();
        settings.baseline = baseline.context("--baseline")?;
        settings.scaling = self.scaling.scaling()?;
        if !(self.baseline_mean.is_empty() && self.baseline_std.is_empty()) {
            settings.baseline_scaling =
                Some(Scaling::new(&self.baseline_mean, &self.baseline_std)?);
        }
        settings.task = self.reading.task;
        settings.truth = self.truth.as_deref().map(Truth::Path);
        settings.truth_offset = self.truth_offset;
        settings.labels = self.reading.labels.as_deref();
        settings.score_threshold = self.reading.score_threshold;
        settings.gates.min_agreement = self.min_agreement;
        settings.gates.min_snr_db = self.min_snr;
        settings.threads = engine.threads_or_all();
        Ok(settings)
    }
}

fn print(out: &mut dyn Write, evaluation: &Evaluation) -> io::Result<()> {
    writeln!(out, "{HEADING}{}{HEADING:#}", evaluation.title())?;
    for line in evaluation.statement_lines() {
        writeln!(out, "{}", printable(&line))?;
    }
    if !evaluation.worst.is_empty() {
        writeln!(
            out,
            "\n{HEADING}The worst samples{HEADING:#}, and the operations where their signal to noise falls most"
        )?;
    }
    for sample in &evaluation.worst {
        let (name, difference) = (printable(&sample.name), printable(&sample.difference));
        let truth = sample.truth.map(|class| format!("; the true class is {class}"));
        writeln!(
            out,
            "  {name}, {}: {difference}{}",
            decibels(sample.snr_db),
            truth.unwrap_or_default()
        )?;
        for layer in sample.growing_layers() {
            let [before, after] = [layer.input_snr_db, layer.snr_db].map(decibels);
            let operation = &evaluation.plan.operations()[layer.id.index()];
            writeln!(out, "    {before:>9} to {after:>8}  {operation}")?;
        }
    }
    Ok(())
}
