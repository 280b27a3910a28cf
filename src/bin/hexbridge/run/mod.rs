//! `hexbridge run`.

mod predictions;
mod values;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hexbridge::task::Task;
use hexbridge::{Model, Tensor};
use serde_json::json;

use self::predictions::Reader;
use crate::engine::Engine;
use crate::inputs::Inputs;
use crate::model_file::ModelFile;
use crate::task_flags::TaskFlags;
use crate::{outputs, terminal};

/// Runs a model on files
#[derive(Args)]
#[command(after_help = "Examples:
  hexbridge run mobilenet.tflite --input cat.png --labels labels.txt
  hexbridge run detector.tflite --input street.jpg --score-threshold 0.5 --json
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
    #[command(flatten)]
    reading: TaskFlags,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Run {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let (model, inputs) = self.inputs.read(self.model.open()?)?;
        let places = self.output_places(&model)?;
        let ports: Vec<_> = places.iter().map(|&place| &model.outputs()[place]).collect();
        let compiled = engine.compile(&model)?;
        let reader = Reader::new(&model, &places, compiled.plan(), &self.reading)?;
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
        let predictions = reader.predict(&results);
        if self.json {
            let outputs = ports.iter().zip(&results).map(|(port, it)| values::to_json(port, it));
            let report = json!({
                "task": reader.task().name(),
                "predictions": reader.to_json(&predictions),
                "outputs": outputs.collect::<Result<Vec<_>>>()?,
            });
            return Ok(writeln!(out, "{report}")?);
        }
        if matches!(reader.task(), Task::Masks | Task::Values) {
            values::print(out, &ports, &results)?;
        }
        Ok(reader.print(out, &predictions)?)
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
