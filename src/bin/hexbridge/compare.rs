//! `hexbridge compare`.

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use hexbridge::report::Page;
use hexbridge::{Comparison, Device, Difference, Place, Placement, Plan, Tensor};
use serde_json::{Value, json};

use crate::columns::OperationColumns;
use crate::engine::Engine;
use crate::html::Html;
use crate::inputs::Inputs;
use crate::model_file::ModelFile;
use crate::terminal::{self, BAD, GOOD, HEADING};

/// Holds the DSP against the CPU layer by layer, and fails if one is beyond its documented error
#[derive(Args)]
#[command(after_help = "Examples:
  hexbridge compare model.tflite --input cat.png
  hexbridge compare model.tflite --runtime libhexagon_interface.so --against simulator")]
pub struct Compare {
    #[command(flatten)]
    model: ModelFile,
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
    #[command(flatten)]
    html: Html,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Against {
    Cpu,
    Simulator,
}

impl Compare {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let html = self.html.file(&self.model, self.inputs.paths())?;
        let (model, inputs) = self.inputs.read_or_seed(self.model.open()?, self.seed)?;
        let (plan, runtime) = engine.plan(&model, Device::Hexagon)?;
        if plan.partitions().is_empty() {
            let reason = plan.operations().iter().find_map(Placement::reason);
            bail!(
                "no operation runs on the DSP, so the CPU would be compared with itself: {}",
                reason.unwrap_or("the model computes nothing")
            );
        }
        let subject = if runtime.is_simulator() { "simulator" } else { "DSP" };
        let simulator = (self.against == Against::Simulator).then(|| runtime.to_simulator());
        let page =
            html.as_ref().map(|_| Page::new(&self.model.title(), &plan, &runtime)).transpose()?;
        let progress = terminal::spinner("comparing");
        let inputs: Vec<_> = inputs.iter().map(Tensor::view).collect();
        let comparison = plan.compare(&runtime, simulator.as_ref(), &inputs)?;
        drop(progress);
        if let Some((file, page)) = html.zip(page) {
            file.write(page.comparison(&comparison, simulator.as_ref()))?;
        }
        let sides =
            Sides { subject, reference: if simulator.is_some() { "simulator" } else { "CPU" } };
        let printed = match self.json {
            true => writeln!(out, "{}", to_json(&plan, &comparison, sides)),
            false => print(out, &plan, &comparison, sides),
        };
        // The verdict counts even if nobody reads the table.
        verdict(&plan, &comparison, sides)?;
        printed?;
        if !self.json {
            writeln!(
                out,
                "{GOOD}Every operation is within its documented error, alone and in its partition.{GOOD:#}"
            )?;
        }
        Ok(())
    }
}

/// What ran the DSP's operations, and what that was held against.
#[derive(Clone, Copy)]
struct Sides {
    subject: &'static str,
    reference: &'static str,
}

/// A fault comes first, since a library that wraps the simulator also calls itself one.
fn verdict(plan: &Plan, comparison: &Comparison, sides: Sides) -> Result<()> {
    if let Some(layer) = comparison.first_fault() {
        bail!(layer.describe_fault(plan));
    }
    ensure!(
        sides.subject != sides.reference,
        "the simulator was compared with itself; name a vendor's library with --runtime"
    );
    Ok(())
}

fn to_json(plan: &Plan, comparison: &Comparison, sides: Sides) -> Value {
    let difference = |found: &Difference| json!({ "max": found.max, "mean": found.mean });
    let layers = comparison.layers.iter().map(|layer| {
        let operation = &plan.operations()[layer.id.index()];
        json!({
            "operation": layer.id.index(),
            "name": operation.name(),
            "type": operation.kind(),
            "device": operation.place().to_string(),
            "own": difference(&layer.own),
            "limit": layer.limit,
            "joined": difference(&layer.joined),
            "joined_limit": layer.joined_limit,
            "accumulated": difference(&layer.accumulated),
            "saturated": layer.saturated,
        })
    });
    json!({
        "subject": sides.subject.to_lowercase(),
        "reference": sides.reference.to_lowercase(),
        "unmatched_boxes": comparison.unmatched_boxes,
        "layers": layers.collect::<Value>(),
        "outputs": comparison.outputs.iter().map(difference).collect::<Value>(),
        "first_fault": comparison.first_fault().map(|layer| layer.id.index()),
    })
}

fn print(
    out: &mut dyn Write,
    plan: &Plan,
    comparison: &Comparison,
    sides: Sides,
) -> io::Result<()> {
    let Sides { subject, reference } = sides;
    let offloaded = plan.operations().iter().filter(|it| it.place() == Place::Hexagon).count();
    writeln!(out, "The {subject} against the {reference}")?;
    writeln!(out, "offloaded operations: {offloaded}, partitions: {}\n", plan.partitions().len())?;
    let columns = OperationColumns::fitting(
        comparison.layers.iter().map(|layer| &plan.operations()[layer.id.index()]),
    );
    let width = columns.width() + 9;
    writeln!(
        out,
        "{HEADING}{:width$}{:>27}{:>18}{:>19}",
        "errors in steps", "own", "joined", "accumulated"
    )?;
    let figures =
        "device       max     mean    limit      max    limit       max     mean  saturated";
    writeln!(out, "{}  {figures}{HEADING:#}", columns.heading())?;
    for layer in &comparison.layers {
        let operation = &plan.operations()[layer.id.index()];
        let (own, all) = (layer.own, layer.accumulated);
        let (style, verdict) = if layer.is_faulty() { (BAD, "  beyond") } else { (GOOD, "") };
        write!(out, "{}  {:7}", columns.row(operation), operation.place())?;
        write!(out, "{style}{:9.1}{:9.3}{style:#}{:9}", own.max, own.mean, layer.limit)?;
        write!(out, "{style}{:9.1}{style:#}{:9}", layer.joined.max, layer.joined_limit)?;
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
    if let boxes @ 1.. = comparison.unmatched_boxes {
        writeln!(
            out,
            "That leaves out {boxes} of the detector's boxes, for which the two sides chose different ones."
        )?;
    }
    Ok(())
}
