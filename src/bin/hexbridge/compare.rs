//! `hexbridge compare`.

use std::io::{self, Write};

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use hexbridge::report::Page;
use hexbridge::workflow::compare::Sides;
use hexbridge::{Comparison, Device, Difference, Place, Plan};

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
        let sides = Sides::new(&plan, &runtime, self.against == Against::Simulator)?;
        let page =
            html.as_ref().map(|_| Page::new(&self.model.title(), &plan, &runtime)).transpose()?;
        let progress = terminal::spinner("comparing");
        let comparison = sides.compare(&inputs)?;
        drop(progress);
        if let Some((file, page)) = html.zip(page) {
            file.write(page.comparison(&comparison, sides.simulator.as_ref()))?;
        }
        let printed = match self.json {
            true => writeln!(out, "{}", sides.to_json(&comparison)),
            false => print(out, &plan, &comparison, &sides),
        };
        // The verdict counts even if nobody reads the table.
        if let Some(layer) = comparison.first_fault() {
            bail!(layer.describe_fault(&plan));
        }
        sides.check_meaningful(&comparison)?;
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

fn print(
    out: &mut dyn Write,
    plan: &Plan,
    comparison: &Comparison,
    sides: &Sides,
) -> io::Result<()> {
    let (subject, reference) = (sides.subject(), sides.reference());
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
