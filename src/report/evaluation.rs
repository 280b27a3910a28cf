//! The page of `hexbridge evaluate`.

use std::collections::BTreeMap;

use super::contents::{Contents, Figure, Outcome, Verdict};
use super::plot::{Plot, Quantity, Reading};
use super::samples::Samples;
use super::{Page, counted};
use crate::evaluate::{
    Agreement, Evaluation, LayerNoise, Statement, decibels, noise_share, percent,
};
use crate::task::Task;
use crate::text::printable;

/// Up to five losses are always within chance, however few the predictions are.
const FEWEST_TO_JUDGE: usize = 100;

const NOISE: Quantity = Quantity {
    title: "Noise after each operation",
    explanation: "The difference from the baseline with all that is inherited, in the mean over the worst samples. 1% is 20 dB.",
    unit: "% of the signal's power",
    mark: Some("highest"),
    show: |share| format!("{share:.3}"),
};
const ADDED_NOISE: Quantity = Quantity {
    title: "Noise that each operation adds",
    explanation: "That of its result less that of its noisiest input, on the same samples. Below zero, it averages noise out.",
    mark: None,
    ..NOISE
};

impl Page<'_> {
    /// What an evaluation found. The page must have been made for its plan.
    #[doc(hidden)]
    pub fn evaluation(&self, evaluation: &Evaluation) -> String {
        let mut verdict = self.verdict_on_samples(evaluation);
        verdict.sentences.push(format!("The task is {}.", evaluation.task_statement().text()));
        let mut contents = Contents::new(self, "evaluate", verdict);
        contents.figures = evaluation.statements().into_iter().map(figure).collect();
        contents.samples = Some(Samples::new(evaluation)).filter(|it| !it.is_empty());

        let mut layers = BTreeMap::<_, Vec<&LayerNoise>>::new();
        for layer in evaluation.worst.iter().flat_map(|sample| &sample.layers) {
            layers.entry(layer.id).or_default().push(layer);
        }
        let operations = self.plan.operations();
        let (mut noise, mut added, mut lowest) = (Vec::new(), Vec::new(), Vec::new());
        for (id, samples) in layers {
            let mean = |share: fn(&LayerNoise) -> f64| {
                let sum: f64 = samples.iter().copied().map(share).sum();
                Reading::new(&operations[id.index()], 100.0 * sum / samples.len() as f64)
            };
            let snr_db = samples.iter().map(|it| it.snr_db).fold(f64::INFINITY, f64::min);
            let mark = Some(100.0 * noise_share(snr_db));
            noise.push(Reading { mark, ..mean(|layer| noise_share(layer.snr_db)) });
            added.push(mean(LayerNoise::growth));
            lowest.push((id, decibels(snr_db)));
        }
        for (quantity, readings) in [(NOISE, noise), (ADDED_NOISE, added)] {
            contents.error_plots.extend(Plot::new(quantity, &readings, operations.len()));
        }
        contents.table.add("Lowest signal to noise", lowest);
        contents.to_string()
    }

    pub(super) fn verdict_on_samples(&self, evaluation: &Evaluation) -> Verdict {
        let mut sentences = Vec::new();
        let agreement = agreement_in_words(evaluation);
        let (mut outcome, headline) = match judgement(evaluation) {
            Some((outcome, headline)) => {
                sentences.extend((!evaluation.has_same_sides()).then_some(agreement));
                (outcome, headline.to_owned())
            }
            None if evaluation.agreement.as_ref().and_then(Agreement::share) == Some(1.0) => {
                (Outcome::Good, agreement)
            }
            None => {
                let is_classifier = evaluation.decoder.task() == Task::Classes;
                let truth = if is_classifier { ", and --truth measures accuracy" } else { "" };
                sentences.push(format!("Whether that is enough is yours to judge: --min-agreement and --min-snr set limits{truth}."));
                (Outcome::Unjudged, agreement)
            }
        };
        let doubtful = evaluation.unreadable.len() + evaluation.samples_with_nan;
        if doubtful > 0 && outcome != Outcome::Bad {
            outcome = Outcome::Notable;
            sentences
                .push(format!("{} could not be read, or gave NaN.", counted(doubtful, "sample")));
        }
        let notes = evaluation.notes.iter().filter(|note| !evaluation.failures.contains(note));
        sentences.extend(evaluation.failures.iter().chain(notes).map(|it| capitalized(it) + "."));
        Verdict { outcome, headline, sentences, basis: self.basis_of_runs() }
    }
}

/// `None` if there is nothing to judge by.
fn judgement(evaluation: &Evaluation) -> Option<(Outcome, &'static str)> {
    let accuracy = evaluation.accuracy.as_ref();
    let is_worse = accuracy
        .is_some_and(|it| it.is_beyond_chance() && it.only_right.model < it.only_right.baseline);
    let guessed = 1.0 / evaluation.decoder.class_count().unwrap_or(usize::MAX) as f64;
    if !evaluation.failures.is_empty() {
        Some((Outcome::Bad, "The results do not meet your limits."))
    } else if evaluation.has_same_sides() {
        Some((Outcome::Notable, "Nothing was compared."))
    } else if is_worse {
        Some((Outcome::Bad, "The model is less accurate than its baseline, beyond chance."))
    } else if accuracy.is_some_and(|it| it.shares().baseline <= guessed) {
        Some((
            Outcome::Notable,
            "The baseline is no better than guessing: are these the true classes?",
        ))
    } else if accuracy.is_some_and(|it| {
        it.items < FEWEST_TO_JUDGE && it.only_right.model < it.only_right.baseline
    }) {
        Some((Outcome::Unjudged, "These are too few samples to judge the accuracy."))
    } else if accuracy.is_some() {
        Some((Outcome::Good, "These samples show no loss of accuracy beyond chance."))
    } else {
        evaluation.gates.any_is_set().then_some((Outcome::Good, "The results meet your limits."))
    }
}

fn agreement_in_words(evaluation: &Evaluation) -> String {
    let baseline = if evaluation.has_baseline_model { "baseline" } else { "CPU" };
    let sides = format!("The {} and the {baseline}", evaluation.subject.name());
    let samples = counted(evaluation.samples, "sample");
    match evaluation.agreement.as_ref().map(|it| (it, it.share().map(percent))) {
        Some((Agreement::Classes(it), _)) => {
            format!(
                "{sides} choose the same class in {} of {}.",
                it.top1,
                counted(it.items, "case")
            )
        }
        Some((Agreement::Boxes(_), Some(share))) => {
            format!("{sides} agree on {share} of the objects in {samples}.")
        }
        Some((Agreement::Masks(_), Some(share))) => {
            format!("{sides} agree on {share} of the foreground in {samples}.")
        }
        Some((_, None)) => format!("{sides} find nothing in {samples}."),
        None => match evaluation.snr_db.iter().flatten().copied().reduce(f64::min) {
            None => format!("{sides} give no values for {samples}."),
            Some(f64::INFINITY) => format!("{sides} give the same results for {samples}."),
            Some(snr_db) => format!(
                "{sides} differ on {samples}: the lowest signal to noise is {}.",
                decibels(snr_db)
            ),
        },
    }
}

fn figure(Statement { caption, value, aside, detail }: Statement) -> Figure {
    let remark = Vec::from_iter(aside.into_iter().chain(detail)).join(": ");
    Figure::new(capitalized(&caption), value, printable(&remark))
}

fn capitalized(text: &str) -> String {
    let mut text = printable(text);
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}
