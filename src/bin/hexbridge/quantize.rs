//! `hexbridge quantize`.

use std::fs;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use hexbridge::output_file::OutputFile;
use hexbridge::quantize::{Io, NamedOperation, QuantizeOptions, Quantized, Report};
use hexbridge::text::short_name;
use hexbridge::workflow::quantize::{Stage, quantize};

use crate::engine::Engine;
use crate::inputs::ScalingFlags;
use crate::model_file::ModelFile;
use crate::terminal::{self, HEADING, NOTABLE, printable};

/// Below this, a user should look at the model's own measure of accuracy.
const POOR_DB: f64 = 15.0;
const LISTED_OPERATIONS: usize = 8;

/// Makes an int8 model for the DSP of a float one, from samples of its input
#[derive(Args)]
#[command(after_help = "Examples:
  hexbridge quantize model.tflite --calibration samples.npy --output int8.tflite
  hexbridge quantize model.tflite --calibration photos/ --std 255 --output int8.tflite")]
pub struct Quantize {
    #[command(flatten)]
    model: ModelFile,
    /// 50 to 200 real inputs: a .npy file, an .npz file by input name, or a folder of what `run` takes
    #[arg(id = "files", long = "calibration", value_name = "SAMPLES")]
    samples: PathBuf,
    #[command(flatten)]
    scaling: ScalingFlags,
    /// The .tflite file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// The type of the new model's inputs and outputs
    #[arg(long, value_enum, default_value_t)]
    io: IoFlag,
    /// Operations that stay float: by number, by type, or by the name of their output
    #[arg(long, value_name = "OPERATION", num_args = 1..)]
    keep_float: Vec<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum IoFlag {
    #[default]
    Float,
    Int8,
    Uint8,
}

impl Quantize {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let opened = self.model.open()?;
        let inputs = [(self.model.path(), "the float model"), (&self.samples, "the samples")];
        let output = OutputFile::new(&self.output, &inputs)?;
        let io = match self.io {
            IoFlag::Float => Io::Float,
            IoFlag::Int8 => Io::Int8,
            IoFlag::Uint8 => Io::Uint8,
        };
        let options = QuantizeOptions::default().io(io).threads(engine.threads_or_all());
        let options = self.keep_float.iter().fold(options, QuantizeOptions::keep_float);
        let (model, scaling) = ((fs::read(self.model.path())?, opened), self.scaling.scaling()?);
        let (samples, bar) = ((&self.samples).into(), terminal::percent_bar("reading samples"));
        let progress = &mut |stage, done: f32| {
            if let Stage::Fitting = stage {
                bar.set_message("fitting");
            }
            bar.set_position((100.0 * done) as u64);
            ControlFlow::Continue(())
        };
        let Quantized { file, report, .. } =
            quantize(model, (samples, &scaling), options, progress)?;
        drop(bar);
        output.write(file)?;
        match self.json {
            true => writeln!(out, "{}", report.to_json())?,
            false => print_report(out, &report, &self.output)?,
        }
        Ok(())
    }
}

fn describe(operation: &NamedOperation) -> String {
    let NamedOperation { number, kind, name, .. } = operation;
    format!("{number:6}  {} \"{}\"", printable(kind), short_name(name))
}

fn print_report(out: &mut dyn Write, report: &Report, path: &Path) -> io::Result<()> {
    let Report { samples, held_back, .. } = report;
    writeln!(out, "wrote {}", path.display())?;
    writeln!(
        out,
        "\n{HEADING}signal to noise{HEADING:#}, on {held_back} of {samples} samples that were held back"
    )?;
    for (index, (name, snr_db)) in report.outputs.iter().enumerate() {
        let style = if *snr_db < POOR_DB { NOTABLE } else { anstyle::Style::new() };
        writeln!(out, "  {style}{snr_db:5.1} dB{style:#}  output {index} {name:?}")?;
    }
    writeln!(
        out,
        "\n{HEADING}operations that lose most{HEADING:#}, in dB before and after; --keep-float spares one"
    )?;
    for layer in report.layers.iter().take(LISTED_OPERATIONS) {
        writeln!(
            out,
            "  {:5.1} to {:5.1}{}",
            layer.input_snr_db,
            layer.snr_db,
            describe(&layer.operation)
        )?;
    }
    if !report.kept_float.is_empty() {
        writeln!(
            out,
            "\n{HEADING}operations that stay float{HEADING:#}: {}",
            report.kept_float.len()
        )?;
    }
    for kept in report.kept_float.iter().take(LISTED_OPERATIONS) {
        writeln!(out, "{}: {}", describe(&kept.operation), kept.reason)?;
    }
    Ok(())
}
