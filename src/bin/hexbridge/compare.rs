//! `hexbridge compare`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use hexbridge::{Comparison, Device, Difference, Model, Plan, Tensor};
use serde_json::{Value, json};

use crate::engine::Engine;
use crate::inputs::Inputs;
use crate::terminal::{self, BAD, GOOD, HEADING, printable};

/// Holds the DSP against the CPU layer by layer, and fails if one is beyond its documented error
#[derive(Args)]
#[command(after_help = "Examples:
  hexbridge compare model.tflite --input cat.png
  hexbridge compare model.tflite --runtime libhexagon_interface.so --against simulator")]
pub struct Compare {
    /// A .tflite file
    model: PathBuf,
    #[command(flatten)]
    inputs: Inputs,
    /// Chooses the noise that the model gets if no input is named
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "files")]
    seed: u64,
    /// What counts as right
    #[arg(long, default_value = "cpu")]
    against: Against,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Against {
    Cpu,
    Simulator,
}

impl Compare {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let (model, inputs) = self.inputs.read_or_seed(&Model::open(&self.model)?, self.seed)?;
        let (plan, runtime) = engine.plan(&model, Device::Hexagon)?;
        if plan.partitions().is_empty() {
            terminal::note("no operation runs on the DSP; `hexbridge inspect` says why");
        }
        let simulator = (self.against == Against::Simulator).then(|| runtime.to_simulator());
        let progress = terminal::spinner("comparing");
        let inputs: Vec<_> = inputs.iter().map(Tensor::view).collect();
        let comparison = plan.compare(&runtime, simulator.as_ref(), &inputs)?;
        drop(progress);
        let printed = match self.json {
            true => writeln!(out, "{}", to_json(&plan, &comparison)),
            false => print(out, &plan, &comparison),
        };
        // The verdict counts even if nobody reads the table.
        if let Some(layer) = comparison.first_fault() {
            bail!(
                "operation {} ({}) is the first beyond its documented error: {:.1} steps off, and {} allowed",
                layer.id,
                plan.operations()[layer.id.index()].kind(),
                layer.own.max,
                layer.limit
            );
        }
        Ok(printed?)
    }
}

fn to_json(plan: &Plan, comparison: &Comparison) -> Value {
    let difference = |found: &Difference| json!({ "max": found.max, "mean": found.mean });
    let layers = comparison.layers.iter().map(|layer| {
        let operation = &plan.operations()[layer.id.index()];
        json!({
            "operation": layer.id.index(),
            "type": operation.kind(),
            "device": operation.place().to_string(),
            "own": difference(&layer.own),
            "limit": layer.limit,
            "accumulated": difference(&layer.accumulated),
            "saturated": layer.saturated,
        })
    });
    json!({
        "layers": layers.collect::<Value>(),
        "outputs": comparison.outputs.iter().map(difference).collect::<Value>(),
        "first_fault": comparison.first_fault().map(|layer| layer.id.index()),
    })
}

fn print(out: &mut dyn Write, plan: &Plan, comparison: &Comparison) -> io::Result<()> {
    writeln!(out, "{HEADING}{:45}{:>27}{:>19}", "errors in steps", "own", "accumulated")?;
    let columns = "device       max     mean    limit       max     mean  saturated";
    writeln!(out, "{:6}  {:28}  {columns}{HEADING:#}", "", "operation")?;
    for layer in &comparison.layers {
        let operation = &plan.operations()[layer.id.index()];
        let (kind, place) = (printable(operation.kind()), operation.place());
        let (own, all) = (layer.own, layer.accumulated);
        let (style, verdict) = if layer.is_faulty() { (BAD, "  beyond") } else { (GOOD, "") };
        write!(out, "{:6}  {kind:28}  {place:7}", layer.id)?;
        write!(out, "{style}{:9.1}{:9.3}{style:#}{:9}", own.max, own.mean, layer.limit)?;
        writeln!(
            out,
            "{:10.1}{:9.3}{:10.1}%{verdict}",
            all.max,
            all.mean,
            100.0 * layer.saturated
        )?;
    }
    writeln!(out)?;
    for (index, Difference { max, mean, .. }) in comparison.outputs.iter().enumerate() {
        writeln!(
            out,
            "output {index} of the whole model: at most {max:.1} steps off, {mean:.3} on average"
        )?;
    }
    if comparison.first_fault().is_none() {
        writeln!(out, "{GOOD}Every operation is within its documented error.{GOOD:#}")?;
    }
    Ok(())
}
