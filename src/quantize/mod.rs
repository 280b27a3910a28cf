//! Makes an int8 `.tflite` file of a float one, from samples of its input.
//!
//! ```no_run
//! use hexbridge::Tensor;
//! use hexbridge::quantize::{QuantizeOptions, Quantizer};
//!
//! # let samples: Vec<Tensor> = Vec::new();
//! let mut quantizer = Quantizer::new(std::fs::read("float.tflite")?, &QuantizeOptions::default())?;
//! for sample in samples {
//!     quantizer.add(&[sample])?;
//! }
//! let quantized = quantizer.finish(|_progress| std::ops::ControlFlow::Continue(()))?;
//! std::fs::write("int8.tflite", &quantized.file)?;
//! println!("{:?}", quantized.report.outputs);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bodies;
mod bounds;
mod calibration;
mod emit;
mod equalize;
mod error;
mod file;
mod fit;
mod lstm;
mod merge;
mod network;
mod operators;
mod product;
mod ranges;
mod report;
mod rounding;
mod runner;
mod samples;
mod sets;
mod simplify;
mod survey;

use std::collections::HashSet;
use std::fmt;
use std::ops::{ControlFlow, Range};

use bytes::Bytes;

use self::calibration::Calibration;
pub use self::error::QuantizeError;
use self::file::{Document, Graph, Operator};
pub use self::report::{KeptFloat, LayerLoss, NamedOperation, Report};
use self::samples::{InputChecks, Reservoir};
use crate::error::{Error, InputError};
use crate::model::{Model, Tensor};

const FEWEST_SAMPLES: usize = 4;
/// One sample in so many is held back for the report, until there are enough.
const HELD_BACK_EVERY: usize = 10;
const FIRST_HELD_BACK: usize = FEWEST_SAMPLES - 1;
const MOST_HELD_BACK: usize = 64;
const HELD_BACK_BYTES: usize = 32 << 20;
/// Metadata that speaks of the original's tensors or operators by their places.
const OUTDATED_METADATA: [&str; 2] = ["OfflineMemoryAllocation", "model_control_dependencies"];

/// The type of the inputs and outputs that are float32 in the original.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Io {
    /// They stay float32, so that programs need no change.
    #[default]
    Float,
    /// They become int8.
    Int8,
    /// They become uint8.
    Uint8,
}

/// How to quantize.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct QuantizeOptions {
    io: Io,
    keep_float: Vec<String>,
    signature: Option<String>,
    threads: usize,
}

impl QuantizeOptions {
    /// The type of the inputs and outputs.
    pub fn io(self, io: Io) -> Self {
        Self { io, ..self }
    }

    /// Also spares the operations that have this number, this type, or an output of this name.
    pub fn keep_float(mut self, name: impl Into<String>) -> Self {
        self.keep_float.push(name.into());
        self
    }

    /// The signature to quantize. The file's others stay as they are.
    pub fn signature(self, name: impl Into<String>) -> Self {
        Self { signature: Some(name.into()), ..self }
    }

    /// The threads that run the model. They do not change the result.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}

/// The result of quantizing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Quantized {
    /// The contents of the new `.tflite` file.
    pub file: Vec<u8>,
    /// What it lost.
    pub report: Report,
}

/// Passes progress on to the caller, who may stop the work.
struct Watcher<'a> {
    callback: &'a mut dyn FnMut(f32) -> ControlFlow<()>,
    /// The share of the whole that the current stage takes.
    stage: Range<f32>,
}

impl Watcher<'_> {
    fn report(&mut self, done: usize, total: usize) -> Result<(), QuantizeError> {
        let Range { start, end } = self.stage;
        match (self.callback)(start + (end - start) * done as f32 / total as f32) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(QuantizeError::Interrupted),
        }
    }
}

/// Takes samples one at a time, in memory that does not grow past a bound, and then gives the file.
pub struct Quantizer {
    original: Bytes,
    document: Document,
    /// The place of the graph that is quantized.
    entry: usize,
    model: Model,
    options: QuantizeOptions,
    /// The places of the operators that were to be kept float.
    spared: HashSet<usize>,
    /// Made when the first sample has set the open axes.
    calibration: Option<Calibration>,
    checks: InputChecks,
    held_back: Reservoir,
    samples: usize,
}

impl Quantizer {
    /// Starts on the contents of a `.tflite` file.
    pub fn new(
        file: impl AsRef<[u8]> + Send + 'static,
        options: &QuantizeOptions,
    ) -> Result<Self, Error> {
        let original = Bytes::from_owner(file);
        let mut model = Model::from_bytes(original.clone())?;
        if let Some(name) = &options.signature {
            model = model.with_signature(name)?;
        }
        let document = Document::read(&original)?;
        let signature = document.signatures.iter().find(|own| Some(&*own.key) == model.signature());
        let entry = signature.map_or(0, |signature| signature.graph);
        let mut spared = HashSet::new();
        for name in &options.keep_float {
            let named = named_operators(&document.graphs[entry], name);
            if named.is_empty() {
                return Err(QuantizeError::UnknownOperation { name: name.clone() }.into());
            }
            spared.extend(named);
        }
        Ok(Self {
            original,
            document,
            entry,
            model,
            options: options.clone().threads(options.threads.max(1)),
            spared,
            calibration: None,
            checks: InputChecks::default(),
            held_back: Reservoir::new(MOST_HELD_BACK, HELD_BACK_BYTES),
            samples: 0,
        })
    }

    /// The float model. Once there is a sample, its open axes have that sample's sizes.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Adds one sample: a tensor for each input. All samples must have the same shapes. A model with
    /// state takes them as consecutive runs.
    pub fn add(&mut self, sample: &[Tensor]) -> Result<(), Error> {
        InputError::check_count("input", sample.len(), self.model.inputs().len())?;
        if self.calibration.is_none() {
            let shapes = Vec::from_iter(sample.iter().map(|tensor| tensor.ty().shape()));
            self.model = self.model.with_input_shapes(&shapes)?;
        }
        InputError::check_types(
            &Vec::from_iter(sample.iter().map(Tensor::view)),
            self.model.inputs(),
        )?;
        self.checks.check(self.samples, self.model.inputs(), sample)?;
        let calibration = match &mut self.calibration {
            Some(calibration) => calibration,
            None => self.calibration.insert(Calibration::new(
                &self.document,
                self.entry,
                &self.model,
                &self.spared,
                &self.options,
            )?),
        };
        if self.samples % HELD_BACK_EVERY == FIRST_HELD_BACK && self.held_back.room_for(sample) > 0
        {
            calibration.pass_over(sample)?;
            self.held_back.offer(sample);
        } else {
            calibration.add(sample)?;
        }
        self.samples += 1;
        Ok(())
    }

    /// Does the work. `progress` is told the share that is done, from 0 to 1, and may stop it.
    pub fn finish(
        mut self,
        mut progress: impl FnMut(f32) -> ControlFlow<()>,
    ) -> Result<Quantized, Error> {
        let Some(calibration) = self.calibration.take().filter(|_| self.samples >= FEWEST_SAMPLES)
        else {
            return Err(QuantizeError::TooFewSamples {
                given: self.samples,
                fewest: FEWEST_SAMPLES,
            }
            .into());
        };
        self.checks.finish(self.model.inputs())?;
        let mut watcher = Watcher { callback: &mut progress, stage: 0.0..1.0 };
        let (recipe, survey, samples) =
            calibration.best_recipe(&self.document, &self.options, &mut watcher)?;
        let bodies = bodies::quantize_bodies(
            &self.document,
            &recipe.network.graph,
            &self.spared,
            &samples,
            &self.options,
            &mut watcher,
        )?;
        drop(samples);
        let emitted = recipe.emit(&survey, self.options.io)?;
        let mut document = self.document_with(emitted.graph.clone());
        let has_int8_body = |call: &Operator| {
            bodies.iter().any(|(place, _)| bodies::bodies_of(call).contains(place))
        };
        bodies.iter().for_each(|(place, body)| document.graphs[*place] = body.clone());
        let mut file = document.to_bytes()?.to_vec();
        file::copy_attachments(&self.original, &mut file)
            .map_err(|error| QuantizeError::Attachments(error.to_string()))?;

        let (samples, threads) = (&self.held_back.samples, self.options.threads);
        let quantized = document.model_of(&emitted.graph, &emitted.graph.outputs)?;
        let original = &self.document.graphs[self.entry];
        let name = |operator: &Operator| name_of(original, &original.operators[operator.origin]);
        let network = &recipe.network;
        let kept = network.graph.operators.iter().zip(&network.reasons).filter_map(
            |(operator, reason)| {
                network
                    .graph
                    .activations(operator.outputs.iter().copied())
                    .next()
                    .filter(|_| !has_int8_body(operator))?;
                Some(KeptFloat { operation: name(operator), reason: (*reason)?.to_owned() })
            },
        );
        let report = Report {
            samples: self.samples,
            held_back: samples.len(),
            outputs: report::outputs(&self.model, quantized, samples, threads)?,
            layers: report::layers(
                &self.document,
                (&recipe, &survey, &emitted),
                name,
                samples,
                threads,
            )?,
            kept_float: kept.collect(),
        };
        Ok(Quantized { file, report })
    }

    /// The original file, with `graph` in the place of the float one.
    fn document_with(&self, graph: Graph) -> Document {
        let (mut document, old) = (self.document.clone(), &self.document.graphs[self.entry]);
        for signature in
            document.signatures.iter_mut().filter(|signature| signature.graph == self.entry)
        {
            let sides = [
                (&mut signature.inputs, &old.inputs, &graph.inputs),
                (&mut signature.outputs, &old.outputs, &graph.outputs),
            ];
            for (entries, old_ports, new_ports) in sides {
                entries.retain_mut(|(_, id)| {
                    old_ports
                        .iter()
                        .position(|port| port == id)
                        .map(|place| *id = new_ports[place])
                        .is_some()
                });
            }
        }
        document.graphs[self.entry] = graph;
        document.metadata.retain(|(name, _)| !OUTDATED_METADATA.contains(&name.as_str()));
        simplify::empty_unused_bodies(&self.document, &mut document);
        document
    }
}

impl fmt::Debug for Quantizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Quantizer").field("samples", &self.samples).finish_non_exhaustive()
    }
}

fn name_of(graph: &Graph, operator: &Operator) -> NamedOperation {
    let name = operator.outputs.first().map(|&id| graph.tensors[id].name.clone());
    NamedOperation {
        number: operator.origin,
        kind: operator.code.name().to_owned(),
        name: name.unwrap_or_default(),
    }
}

/// The places of the operators that `name` stands for.
fn named_operators(graph: &Graph, name: &str) -> Vec<usize> {
    let is_named = |operator: &&Operator| {
        name.parse() == Ok(operator.origin)
            || name.eq_ignore_ascii_case(operator.code.name())
            || operator.outputs.iter().any(|&id| graph.tensors[id].name == name)
    };
    graph.operators.iter().filter(is_named).map(|operator| operator.origin).collect()
}
