//! Sums up the samples as they come, and keeps the worst.

use std::cmp::Reverse;

use super::runs::Measured;
use super::{Accuracy, Agreement, LayerNoise, Unreadable, WorstSample, picture, wording};
use crate::data::labels::Labels;
use crate::data::notes::Note;
use crate::task::Prediction;
use crate::verify::Powers;

/// How many of the worst samples are kept.
const WORST_SAMPLES: usize = 5;

#[derive(Default)]
pub(super) struct Tally {
    /// For each item of each sample, or empty.
    truth: Vec<Option<usize>>,
    pub samples: usize,
    pub unreadable: Vec<Unreadable>,
    pub with_nan: usize,
    converted: usize,
    /// The first of each kind, with the name of its sample, and how many samples had one.
    notes: Vec<(Note, String, usize)>,
    pub agreement: Option<Agreement>,
    pub accuracy: Option<Accuracy>,
    pub powers: Vec<Powers>,
    /// With the worst first.
    pub worst: Vec<Kept>,
}

pub(super) struct Kept {
    index: usize,
    name: String,
    pub measured: Measured,
    truth: Vec<Option<usize>>,
}

impl Tally {
    pub fn new(outputs: usize, truth: Vec<Option<usize>>) -> Self {
        Self { powers: vec![Powers::default(); outputs], truth, ..Self::default() }
    }

    /// The samples so far, unreadable ones included.
    pub fn seen(&self) -> usize {
        self.samples + self.unreadable.len()
    }

    /// The next sample.
    pub fn add(&mut self, name: String, outcome: anyhow::Result<Measured>) {
        let index = self.seen();
        let mut measured = match outcome {
            Ok(measured) => measured,
            Err(error) => return self.unreadable.push(Unreadable::new(name, &error)),
        };
        let Measured { inputs, finding, notes } = &mut measured;
        self.samples += 1;
        self.with_nan += usize::from(finding.has_nan);
        self.converted += usize::from(inputs.is_converted);
        for note in notes.drain(..) {
            match self.notes.iter_mut().find(|(first, ..)| first.kind == note.kind) {
                Some((.., count)) => *count += 1,
                None => self.notes.push((note, name.clone(), 1)),
            }
        }
        self.powers.iter_mut().zip(&finding.powers).for_each(|(sum, more)| sum.merge(more));
        let items = finding.items.len();
        let truth = self.truth.get(index * items..(index + 1) * items).unwrap_or_default();
        for (place, item) in finding.items.iter().enumerate() {
            let sum = self.agreement.take().map(|sum| sum.merged(&item.agreement));
            self.agreement = sum.or_else(|| Some(item.agreement.clone()));
            if let Some(&Some(class)) = truth.get(place) {
                self.accuracy
                    .get_or_insert_default()
                    .add(class, item.predictions.map(Prediction::top_class));
            }
        }
        let place =
            self.worst.partition_point(|kept| badness(&kept.measured) >= badness(&measured));
        if place < WORST_SAMPLES && badness(&measured) > (false, 0, Reverse(f64::INFINITY)) {
            self.worst.insert(place, Kept { index, name, measured, truth: truth.to_vec() });
            self.worst.truncate(WORST_SAMPLES);
        }
    }

    /// What may make the figures mean something else than they seem to.
    pub fn notes(&self, truth_offset: i64) -> impl Iterator<Item = String> {
        let Self { samples, converted, .. } = *self;
        let converted = (converted > 0).then(|| format!(
            "for {converted} of {samples} samples the baseline got the real values of the model's input codes; --baseline-mean and --baseline-std give it others"
        ));
        let of_reading = self.notes.iter().map(move |(Note { text, .. }, name, count)| {
            format!("in {count} of {samples} samples, such as {name}: {text}")
        });
        let shifted = self.accuracy.and_then(|it| it.likely_offset()).map(|(offset, share)| format!(
            "the true classes seem to be off by one, as when only one side counts a background class; with --truth-offset {} the baseline would get {} right",
            truth_offset + offset,
            wording::percent(share)
        ));
        of_reading.chain(converted).chain(shifted)
    }
}

/// NaN is worst, then other predictions, and then noise.
fn badness(Measured { finding, .. }: &Measured) -> (bool, u64, Reverse<f64>) {
    (finding.has_nan, finding.differences(), Reverse(finding.snr_db()))
}

impl Kept {
    pub fn describe(self, layers: Vec<LayerNoise>, labels: &Labels) -> WorstSample {
        let Measured { inputs, finding, .. } = self.measured;
        let (snr_db, has_nan) = (finding.snr_db(), finding.has_nan);
        let items = finding.items.into_iter().enumerate();
        let (place, item) = items.min_by_key(|(_, it)| Reverse(it.agreement.differences())).unzip();
        let place = place.unwrap_or(0);
        WorstSample {
            index: self.index,
            name: self.name,
            picture: inputs.tensors.model.iter().find_map(|input| picture::of(input, place)),
            truth: self.truth.get(place).copied().flatten(),
            difference: match &item {
                _ if has_nan => "an output holds NaN".to_owned(),
                Some(item) => wording::difference(item, labels),
                None => "the values differ".to_owned(),
            },
            predictions: item.map(|item| item.predictions),
            snr_db,
            layers,
        }
    }
}
