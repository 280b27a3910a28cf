//! `hexbridge run`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hexbridge::{Model, Port, Tensor};

use crate::engine::Engine;
use crate::inputs::{Inputs, reshaped};
use crate::labels::{self, Labels};
use crate::outputs;
use crate::terminal::{self, HEADING, printable};

const TOP_CLASSES: usize = 5;
const SHOWN_VALUES: usize = 10;
/// An output with more is no list of scores.
const MOST_SCORES: usize = 1 << 24;
/// An output is dequantized in pieces, since the values take up to eight times its memory.
const PIECE_BYTES: usize = 1 << 16;

/// Runs a model on files
#[derive(Args)]
#[command(after_help = "Examples:
  hexbridge run mobilenet.tflite --input cat.png --labels labels.txt
  hexbridge run model.tflite --input x.npy --output-dir results")]
pub struct Run {
    /// A .tflite file
    model: PathBuf,
    #[command(flatten)]
    inputs: Inputs,
    /// Where to write output_0.npy, output_1.npy and so on
    #[arg(long, short, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// A classifier's class names, one a line, with or without leading indexes
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

impl Run {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let (model, inputs) = self.inputs.read(&Model::open(&self.model)?)?;
        let classes = classes(&model);
        let labels = self.labels.as_ref().map(|path| {
            let classes = classes.context("the model's outputs are not one list of scores");
            classes.and_then(|n| labels::read(path, n)).with_context(|| path.display().to_string())
        });
        let labels = labels.transpose()?;
        let compiled = engine.compile(&model)?;
        let progress = terminal::spinner("running");
        let results =
            compiled.session().run(&inputs.iter().map(Tensor::view).collect::<Vec<_>>())?;
        drop(progress);
        if let Some(folder) = &self.output_dir {
            outputs::save(folder, &results)
                .with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        let has_softmax = compiled.plan().operations().iter().any(|op| op.kind() == "SOFTMAX");
        match classes.filter(|_| labels.is_some() || has_softmax) {
            Some(classes) => print_top(out, &results[0], classes, &labels.unwrap_or_default())?,
            None => print_summaries(out, model.outputs(), &results)?,
        }
        Ok(())
    }
}

/// The number of classes, if the model gives one list of scores for each of a batch.
fn classes(model: &Model) -> Option<usize> {
    let [output] = model.outputs() else { return None };
    match *output.ty().shape() {
        _ if output.ty().element_count() > MOST_SCORES => None,
        [classes @ (2..)]
        | [_, classes @ (2..)]
        | [_, 1, classes @ (2..)]
        | [_, 1, 1, classes @ (2..)] => Some(classes),
        _ => None,
    }
}

fn print_top(
    out: &mut dyn Write,
    scores: &Tensor,
    classes: usize,
    labels: &Labels,
) -> io::Result<()> {
    let scores = scores.values();
    for (item, row) in scores.chunks(classes).enumerate() {
        if scores.len() > classes {
            writeln!(out, "{HEADING}item {item}{HEADING:#}")?;
        }
        let mut order: Vec<_> = (0..classes).collect();
        order.sort_by(|&a, &b| row[b].total_cmp(&row[a]));
        for class in order.into_iter().take(TOP_CLASSES) {
            let name = labels.get(&class).map(|name| format!("  {}", printable(name)));
            writeln!(out, "{:8.4}  class {class:4}{}", row[class], name.unwrap_or_default())?;
        }
    }
    Ok(())
}

fn print_summaries(out: &mut dyn Write, ports: &[Port], results: &[Tensor]) -> Result<()> {
    for (index, (port, result)) in ports.iter().zip(results).enumerate() {
        let ty = result.ty();
        writeln!(out, "{HEADING}output {index}{HEADING:#} {:?}: {ty}", port.name())?;
        let (mut shown, mut least, mut most) = (Vec::new(), f32::INFINITY, f32::NEG_INFINITY);
        for piece in result.as_ref().chunks(PIECE_BYTES) {
            let piece_type = reshaped(ty, &[piece.len() / ty.data_type().size()]);
            for value in Tensor::from_bytes(piece_type, piece)?.values() {
                (least, most) = (least.min(value as f32), most.max(value as f32));
                shown.extend((shown.len() < SHOWN_VALUES).then(|| (value as f32).to_string()));
            }
        }
        if ty.element_count() > SHOWN_VALUES {
            shown.push(format!("... (from {least} to {most})"));
        }
        writeln!(out, "  {}", shown.join(", "))?;
    }
    Ok(())
}
