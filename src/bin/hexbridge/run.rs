//! `hexbridge run`.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hexbridge::data::input::reshaped;
use hexbridge::data::labels::{self, Labels};
use hexbridge::data::names;
use hexbridge::{Model, Port, Tensor};

use crate::engine::Engine;
use crate::inputs::Inputs;
use crate::model_file::ModelFile;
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
  hexbridge run model.tflite --input x.npy --output-dir results
  hexbridge run model.tflite --signature decode --input tokens=t.npy --output logits")]
pub struct Run {
    #[command(flatten)]
    model: ModelFile,
    #[command(flatten)]
    inputs: Inputs,
    /// Give only these outputs, in this order, by their names in the signature
    #[arg(long = "output", value_name = "NAME", num_args = 1..)]
    outputs: Vec<String>,
    /// Where to write output_0.npy, output_1.npy and so on
    #[arg(long, short, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// A classifier's class names, one a line, with or without leading indexes
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

impl Run {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let (model, inputs) = self.inputs.read(self.model.open()?)?;
        let places = self.output_places(&model)?;
        let ports: Vec<_> = places.iter().map(|&place| &model.outputs()[place]).collect();
        let classes = classes(&ports);
        let labels = match (classes, &self.labels) {
            (Some(classes), file) => {
                labels::for_output(&model, places[0], classes, file.as_deref())?
            }
            (None, None) => Labels::new(),
            (None, Some(file)) => {
                bail!("{}: the model's outputs are not one list of scores", file.display())
            }
        };
        let compiled = engine.compile(&model)?;
        let progress = terminal::spinner("running");
        let results =
            compiled.session().run(&inputs.iter().map(Tensor::view).collect::<Vec<_>>())?;
        drop(progress);
        let mut results: Vec<_> = results.into_iter().map(Some).collect();
        let results: Vec<_> = places.iter().filter_map(|&place| results[place].take()).collect();
        if let Some(folder) = &self.output_dir {
            outputs::save(folder, &results)
                .with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        let has_softmax = compiled.plan().operations().iter().any(|op| op.kind() == "SOFTMAX");
        match classes.filter(|_| !labels.is_empty() || has_softmax) {
            Some(classes) => print_top(out, &results[0], classes, &labels)?,
            None => print_summaries(out, &ports, &results)?,
        }
        Ok(())
    }

    /// The places of the outputs that are wanted.
    fn output_places(&self, model: &Model) -> Result<Vec<usize>> {
        if self.outputs.is_empty() {
            return Ok((0..model.outputs().len()).collect());
        }
        let mut places = Vec::new();
        for name in &self.outputs {
            let place = model.output_index(name).context("--output")?;
            ensure!(!places.contains(&place), "--output names output {place} twice");
            places.push(place);
        }
        Ok(places)
    }
}

/// The number of classes, if the model gives one list of scores for each of a batch.
fn classes(outputs: &[&Port]) -> Option<usize> {
    let [output] = outputs else { return None };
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

fn print_summaries(out: &mut dyn Write, ports: &[&Port], results: &[Tensor]) -> Result<()> {
    for (index, (port, result)) in ports.iter().zip(results).enumerate() {
        let ty = result.ty();
        writeln!(out, "{HEADING}output {index}{HEADING:#} {}: {ty}", names(port))?;
        let summary = match (result.as_slice::<i64>(), result.as_slice::<i32>()) {
            (Some(numbers), _) => Summary::default().with(numbers.iter().copied()).to_string(),
            (_, Some(numbers)) if ty.quantization().is_none() => {
                Summary::default().with(numbers.iter().copied()).to_string()
            }
            _ => summarize_values(result)?.to_string(),
        };
        writeln!(out, "  {summary}")?;
    }
    Ok(())
}

fn summarize_values(tensor: &Tensor) -> Result<Summary<f32>> {
    tensor.as_ref().chunks(PIECE_BYTES).try_fold(Summary::default(), |summary, piece| {
        let ty = reshaped(tensor.ty(), &[piece.len() / tensor.ty().data_type().size()]);
        Ok(summary.with(Tensor::from_bytes(ty, piece)?.values().iter().map(|&value| value as f32)))
    })
}

/// The first of some numbers, and the range of those that are not NaN.
#[derive(Default)]
struct Summary<T> {
    first: Vec<T>,
    has_more: bool,
    range: Option<[T; 2]>,
}

impl<T: Copy + PartialOrd> Summary<T> {
    fn with(mut self, numbers: impl Iterator<Item = T>) -> Self {
        for number in numbers {
            self.has_more = self.first.len() == SHOWN_VALUES;
            self.first.extend((!self.has_more).then_some(number));
            match &mut self.range {
                Some([least, _]) if number < *least => *least = number,
                Some([_, most]) if number > *most => *most = number,
                None if number.partial_cmp(&number).is_some() => self.range = Some([number; 2]),
                Some(_) | None => {}
            }
        }
        self
    }
}

impl<T: Display> Display for Summary<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.first.iter().map(T::to_string)).join(", "))?;
        match &self.range {
            _ if !self.has_more => Ok(()),
            Some([least, most]) => write!(f, ", ... (from {least} to {most})"),
            None => f.write_str(", ..."),
        }
    }
}
