//! Infers what a model is for, and reads its outputs as classes, boxes or masks.
//!
//! A file does not state its task, so the outputs' shapes and the operations that compute them decide.
//! The command and the Python module share this; it may change in any release.

mod boxes;
mod classes;
mod detectors;
mod masks;
mod origin;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use thiserror::Error;

pub use self::boxes::{DEFAULT_SCORE_THRESHOLD, Detection};
pub(crate) use self::boxes::{overlap, partners};
use self::classes::Classifier;
pub use self::classes::{ScoredClass, TOP_CLASSES, top_classes};
pub use self::detectors::Columns;
use self::detectors::Detector;
pub use self::masks::Mask;
use self::masks::Segmenter;
use self::origin::Origins;
use crate::model::{Model, Tensor};

/// What a model's outputs mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// A score for each class.
    Classes,
    /// Boxes around objects.
    Boxes,
    /// A class for each pixel.
    Masks,
    /// Numbers of no known meaning.
    Values,
}

impl Task {
    /// Every task.
    pub const ALL: [Self; 4] = [Self::Classes, Self::Boxes, Self::Masks, Self::Values];

    /// As `--task` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Classes => "classes",
            Self::Boxes => "boxes",
            Self::Masks => "masks",
            Self::Values => "values",
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Task {
    type Err = TaskError;

    fn from_str(name: &str) -> Result<Self, TaskError> {
        let task = Self::ALL.into_iter().find(|task| task.name() == name);
        task.ok_or_else(|| TaskError::Unknown(name.to_owned()))
    }
}

/// A task cannot be had.
#[derive(Debug, Error)]
pub enum TaskError {
    /// No task has this name.
    #[error("there is no task {0:?}; expected classes, boxes, masks or values")]
    Unknown(String),
    /// No output has a form for the task.
    #[error("outputs of the shapes {shapes:?} cannot be read as {task}; expected {expected}")]
    Unfit {
        /// What was asked for.
        task: Task,
        /// Those of the model's outputs.
        shapes: Vec<Vec<usize>>,
        /// The forms that the task can have.
        expected: &'static str,
    },
}

/// What a model makes of one item of a batch.
#[derive(Clone, Debug, PartialEq)]
pub enum Prediction {
    /// The [`TOP_CLASSES`] best, with the best first. The lower of two classes wins a tie, and one
    /// whose score is NaN is left out.
    Classes(Vec<ScoredClass>),
    /// With the best first.
    Boxes(Vec<Detection>),
    /// A class for each pixel.
    Mask(Mask),
}

impl Prediction {
    /// A classifier's best class, unless all its scores are NaN.
    pub fn top_class(&self) -> Option<usize> {
        if let Self::Classes(top) = self { top.first().map(|best| best.class) } else { None }
    }
}

/// How much the operations must bear out what the shapes allow.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Operations,
    /// The user has named the task.
    ShapesAlone,
}

/// Reads the outputs of one model.
#[derive(Clone, Debug)]
pub struct Decoder(Form);

#[derive(Clone, Debug)]
enum Form {
    Classes(Classifier),
    Boxes(Detector),
    Masks(Segmenter),
    Values,
}

impl Decoder {
    /// For the task that `model` seems to have.
    pub fn infer(model: &Model) -> Self {
        let origins = Origins::new(&model.0);
        let mut likely = [Task::Boxes, Task::Masks, Task::Classes].into_iter();
        let form = likely.find_map(|task| Form::find(&origins, task, Evidence::Operations).ok());
        Self(form.unwrap_or(Form::Values))
    }

    /// For a task that the user has named.
    pub fn for_task(model: &Model, task: Task) -> Result<Self, TaskError> {
        let origins = Origins::new(&model.0);
        let form = Form::find(&origins, task, Evidence::Operations)
            .or_else(|_| Form::find(&origins, task, Evidence::ShapesAlone));
        form.map(Self).map_err(|expected| {
            let shapes = model.outputs().iter().map(|port| port.ty().shape().to_vec()).collect();
            TaskError::Unfit { task, shapes, expected }
        })
    }

    /// What it reads the outputs as.
    pub fn task(&self) -> Task {
        match self.0 {
            Form::Classes(_) => Task::Classes,
            Form::Boxes(_) => Task::Boxes,
            Form::Masks(_) => Task::Masks,
            Form::Values => Task::Values,
        }
    }

    /// How many classes there are, if the model tells. A detector's background is not counted.
    pub fn class_count(&self) -> Option<usize> {
        match &self.0 {
            Form::Classes(classifier) => Some(classifier.classes),
            Form::Boxes(detector) => detector.classes,
            Form::Masks(segmenter) => Some(segmenter.classes),
            Form::Values => None,
        }
    }

    /// The output that holds the classes or their scores, which is the one that labels belong to.
    pub fn class_output(&self) -> Option<usize> {
        match &self.0 {
            Form::Classes(classifier) => Some(classifier.output),
            Form::Boxes(detector) => Some(detector.class_output()),
            Form::Masks(segmenter) => Some(segmenter.output),
            Form::Values => None,
        }
    }

    /// The size of a classifier's batch.
    pub fn classified_items(&self) -> Option<usize> {
        if let Form::Classes(classifier) = &self.0 { Some(classifier.items) } else { None }
    }

    /// One prediction for each item of the batch, or none for plain values. `outputs` are all of a
    /// run of the model. Boxes that score less than `score_threshold` are left out.
    pub fn decode(&self, outputs: &[Tensor], score_threshold: f64) -> Vec<Prediction> {
        match self.0 {
            Form::Values => Vec::new(),
            Form::Classes(_) | Form::Boxes(_) | Form::Masks(_) => {
                let values = Vec::from_iter(outputs.iter().map(Tensor::values));
                self.decode_values(&values, score_threshold)
            }
        }
    }

    /// For each item of a classifier's batch, the score of each class, from the real values of each output.
    pub fn class_scores<'a>(&self, outputs: &'a [Vec<f64>]) -> Vec<Cow<'a, [f64]>> {
        if let Form::Classes(classifier) = &self.0 {
            classifier.scores(outputs)
        } else {
            Vec::new()
        }
    }

    /// The outputs that list the boxes which a detector has chosen, so that a place means nothing.
    pub fn lists(&self) -> Vec<Columns> {
        if let Form::Boxes(detector) = &self.0 { detector.lists() } else { Vec::new() }
    }

    /// As [`Self::decode`], from the real values of each output.
    pub fn decode_values(&self, outputs: &[Vec<f64>], threshold: f64) -> Vec<Prediction> {
        match &self.0 {
            Form::Classes(classifier) => {
                let rows = classifier.scores(outputs).into_iter();
                rows.map(|row| Prediction::Classes(top_classes(&row))).collect()
            }
            Form::Boxes(detector) => (0..detector.items)
                .map(|item| Prediction::Boxes(detector.detect(outputs, item, threshold)))
                .collect(),
            Form::Masks(segmenter) => segmenter.masks(outputs).map(Prediction::Mask).collect(),
            Form::Values => Vec::new(),
        }
    }
}

/// Which outputs it reads, and how.
impl fmt::Display for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Classes(classifier) => classifier.fmt(f),
            Form::Boxes(detector) => detector.fmt(f),
            Form::Masks(segmenter) => segmenter.fmt(f),
            Form::Values => f.write_str("the outputs are taken as plain numbers"),
        }
    }
}

impl Form {
    /// The error says what the task needs.
    fn find(origins: &Origins, task: Task, evidence: Evidence) -> Result<Self, &'static str> {
        match task {
            Task::Classes => Classifier::find(origins, evidence)
                .map(Self::Classes)
                .ok_or("a list of scores, such as [1, 1000]"),
            Task::Boxes => Detector::find(origins, evidence).map(Self::Boxes).ok_or(
                "decoded boxes with their scores, such as [1, 100, 4] and [1, 100], or [1, 84, 2100]; offsets from anchors are no boxes yet",
            ),
            Task::Masks => Segmenter::find(origins, evidence)
                .map(Self::Masks)
                .ok_or("a class or scores for each pixel, such as [1, 257, 257, 21]"),
            Task::Values => Ok(Self::Values),
        }
    }
}

/// The place of the first of the largest numbers, and that number. NaN never counts.
fn first_largest(numbers: impl Iterator<Item = f64>) -> Option<(usize, f64)> {
    let numbers = numbers.enumerate().filter(|(_, number)| !number.is_nan());
    numbers.reduce(|best, next| if next.1 > best.1 { next } else { best })
}
