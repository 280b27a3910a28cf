//! What an evaluation finds.

use super::accuracy::Accuracy;
use super::agreement::Agreement;
use crate::data::labels::Labels;
use crate::task::{Decoder, Prediction};
use crate::{OperationId, Plan};

/// How a model on its device differs from its baseline on the CPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// What ran where.
    pub plan: Plan,
    /// What ran the model.
    pub subject: Subject,
    /// Whether the baseline is another model. Otherwise it is the same one.
    pub has_baseline_model: bool,
    /// The task, and how the outputs were read.
    pub decoder: Decoder,
    /// Whether nobody named the task.
    pub is_task_inferred: bool,
    /// The names of the classes, as far as they are known.
    pub labels: Labels,
    /// How many samples both sides ran.
    pub samples: usize,
    /// The others. No figure includes them.
    pub unreadable: Vec<Unreadable>,
    /// How many samples gave NaN on either side.
    pub samples_with_nan: usize,
    /// How far the two sides predict the same. `None` for plain values.
    pub agreement: Option<Agreement>,
    /// `None` without true classes.
    pub accuracy: Option<Accuracy>,
    /// For each output, its signal-to-noise ratio in dB over all samples: infinite if both sides are
    /// equal, and minus infinity after a NaN. `None` if it has no values, as a list with no box.
    pub snr_db: Vec<Option<f64>>,
    /// The few samples on which the sides differ most, with the worst first.
    pub worst: Vec<WorstSample>,
    /// What a reader must know besides.
    pub notes: Vec<String>,
    /// The limits that were set.
    pub gates: super::Gates,
    /// Why the [gates](super::Gates) are not passed. Empty if they are, or if none was set.
    pub failures: Vec<String>,
}

/// What ran the model that is evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A vendor's runtime ran a part or all of it.
    Dsp,
    /// The simulator did.
    Simulator,
    /// The CPU ran all of it.
    Cpu,
}

impl Subject {
    /// As a sentence has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dsp => "DSP",
            Self::Simulator => "simulator",
            Self::Cpu => "CPU",
        }
    }
}

/// A sample that could not be read, or that a model refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unreadable {
    /// Its file, or its number in a stack.
    pub name: String,
    /// Why.
    pub reason: String,
}

impl Unreadable {
    pub(super) fn new(name: String, error: &anyhow::Error) -> Self {
        Self { name, reason: format!("{error:#}") }
    }
}

/// A sample on which the sides differ much. Of a batch, the item that differs most is shown.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorstSample {
    /// Its place among all samples, from 0.
    pub index: usize,
    /// Its file, or its number in a stack.
    pub name: String,
    /// The model's input, if that is a picture.
    pub picture: Option<Picture>,
    /// What the model predicts and what the baseline does. `None` for plain values.
    pub predictions: Option<Sides<Prediction>>,
    /// Its true class.
    pub truth: Option<usize>,
    /// How the predictions differ, in words.
    pub difference: String,
    /// The lowest signal-to-noise ratio among its outputs, in dB.
    pub snr_db: f64,
    /// The operations whose results both sides have, in the order in which they run.
    pub layers: Vec<LayerNoise>,
}

/// One thing for the model and one for its baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sides<T> {
    /// Of the model that is evaluated.
    pub model: T,
    /// Of what it is held against.
    pub baseline: T,
}

impl<T> Sides<T> {
    pub(super) fn map<'a, U>(&'a self, change: impl Fn(&'a T) -> U) -> Sides<U> {
        Sides { model: change(&self.model), baseline: change(&self.baseline) }
    }
}

/// An input, small enough for a page. Boxes and masks cover all of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Picture {
    /// In pixels.
    pub width: u32,
    /// Likewise.
    pub height: u32,
    /// Red, green and blue of each pixel, row after row.
    pub rgb: Vec<u8>,
}

/// The error of one sample after one operation, with all that the operation inherits.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LayerNoise {
    /// Its place in [`Plan::operations`], which has its name.
    pub id: OperationId,
    /// The signal-to-noise ratio of its noisiest input, in dB. Infinite where there is no error.
    pub input_snr_db: f64,
    /// That of its result.
    pub snr_db: f64,
}

/// The power of the noise, as a finite share of the signal's.
pub(crate) fn noise_share(snr_db: f64) -> f64 {
    10_f64.powf(-crate::verify::finite_db(snr_db) / 10.0)
}

impl LayerNoise {
    /// The power of the noise that it adds, as a share of the signal's.
    pub fn growth(&self) -> f64 {
        noise_share(self.snr_db) - noise_share(self.input_snr_db)
    }
}

impl WorstSample {
    /// The few layers where its error grows most, with the worst first.
    pub fn growing_layers(&self) -> Vec<LayerNoise> {
        const LISTED: usize = 3;
        let mut layers = Vec::from_iter(self.layers.iter().copied().filter(|it| it.growth() > 0.0));
        layers.sort_by(|a, b| b.growth().total_cmp(&a.growth()));
        layers.truncate(LISTED);
        layers
    }
}
