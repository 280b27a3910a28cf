//! Classifiers.

use std::borrow::Cow;
use std::fmt;

use super::Evidence;
use super::origin::{Origin, Origins};

/// How many classes a prediction lists.
pub const TOP_CLASSES: usize = 5;
/// An output with more is no list of scores.
const MOST_SCORES: usize = 1 << 24;

/// A class of a classifier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScoredClass {
    /// Counted from 0.
    pub class: usize,
    /// The output's real value.
    pub score: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Classifier {
    pub output: usize,
    pub classes: usize,
    /// Of the batch.
    pub items: usize,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Scores,
    /// One number for two classes: the probability of class 1.
    Probability,
    /// Likewise, before the logistic function.
    Logit,
    /// The number of the best class.
    Index,
}

impl Classifier {
    pub(super) fn find(origins: &Origins, evidence: Evidence) -> Option<Self> {
        let lists = origins.outputs().filter_map(|(output, _)| Self::at(origins, output));
        let ends_in = |list: &Self, origin| origins.of(list.output, 0) == origin;
        let mut softmaxes = lists.clone().filter(|list| ends_in(list, Origin::Softmax));
        match (softmaxes.next(), evidence) {
            (Some(only), _) if softmaxes.next().is_none() => Some(only),
            (Some(first), Evidence::ShapesAlone) => Some(first),
            (None, Evidence::ShapesAlone) => lists.min_by_key(|list| list.form != Form::Scores),
            (_, Evidence::Operations) => {
                let [port] = &origins.body.outputs[..] else { return None };
                // A model that gives as many numbers as it takes rather rebuilds them.
                let mut inputs = origins.body.inputs.iter();
                let rebuilds = inputs.any(|input| input.ty.shape() == port.ty.shape());
                lists.into_iter().find(|list| match list.form {
                    Form::Probability | Form::Index => true,
                    Form::Logit => false,
                    Form::Scores if rebuilds => false,
                    Form::Scores if port.ty.shape().len() > 2 => ends_in(list, Origin::Logistic),
                    Form::Scores => {
                        ends_in(list, Origin::Logistic) || ends_in(list, Origin::Product)
                    }
                })
            }
        }
    }

    /// The output as a classifier's, if it has such a shape.
    fn at(origins: &Origins, output: usize) -> Option<Self> {
        let ty = &origins.body.outputs[output].ty;
        let (items, len) = match *ty.shape() {
            _ if ty.element_count() > MOST_SCORES => return None,
            [] => (1, 1),
            [len] => (1, len),
            [items, len] | [items, 1, len] | [items, 1, 1, len] | [items, len, 1, 1] => {
                (items, len)
            }
            _ => return None,
        };
        let (form, classes, items) = match (origins.of(output, 0), len) {
            (Origin::BestOf(classes), _) if len == 1 || ty.shape().len() == 1 => {
                (Form::Index, classes, items * len)
            }
            (Origin::BestOf(_) | Origin::Index, _) => return None,
            (Origin::Logistic, 1) => (Form::Probability, 2, items),
            (Origin::Product, 1) => (Form::Logit, 2, items),
            (_, 1) => return None,
            _ => (Form::Scores, len, items),
        };
        Some(Self { output, classes, items, form })
    }

    /// The score of each class, for each item.
    pub fn scores<'a>(&self, outputs: &'a [Vec<f64>]) -> Vec<Cow<'a, [f64]>> {
        let values = &outputs[self.output];
        let each = |scores: &dyn Fn(f64) -> Vec<f64>| {
            values.iter().map(|&value| Cow::Owned(scores(value))).collect()
        };
        match self.form {
            Form::Scores => values.chunks(self.classes).map(Cow::Borrowed).collect(),
            Form::Probability => each(&|share| vec![1.0 - share, share]),
            Form::Logit => each(&|logit| vec![0.0, logit]),
            Form::Index => {
                each(&|best| (0..self.classes).map(|it| f64::from(it as f64 == best)).collect())
            }
        }
    }
}

impl fmt::Display for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { output, classes, .. } = self;
        match self.form {
            Form::Scores => write!(f, "output {output} has the scores of {classes} classes"),
            Form::Probability | Form::Logit => {
                write!(f, "output {output} has one score, for class 1 against class 0")
            }
            Form::Index => write!(f, "output {output} names the best of {classes} classes"),
        }
    }
}

/// As [`Prediction::Classes`](super::Prediction::Classes) has them.
pub fn top_classes(scores: &[f64]) -> Vec<ScoredClass> {
    let mut top = Vec::<ScoredClass>::with_capacity(TOP_CLASSES + 1);
    for (class, &score) in scores.iter().enumerate() {
        if !score.is_nan() && top.get(TOP_CLASSES - 1).is_none_or(|last| score > last.score) {
            let place = top.partition_point(|better| better.score >= score);
            top.insert(place, ScoredClass { class, score });
            top.truncate(TOP_CLASSES);
        }
    }
    top
}
