//! An evaluation in words, for the terminal and for a page alike.

use super::finding::Item;
use super::{Accuracy, Agreement, Evaluation, Subject};
use crate::data::labels::Labels;
use crate::data::names;
use crate::task::{Prediction, TOP_CLASSES};

/// Never 100% unless all is.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if share < 1.0 && percent >= 99.95 => format!("{:.3}%", percent.min(99.999)),
        percent => format!("{percent:.1}%"),
    }
}

/// A signal-to-noise ratio, which may be infinite.
pub fn decibels(snr_db: f64) -> String {
    match snr_db {
        f64::INFINITY => "no error".to_owned(),
        f64::NEG_INFINITY => "all noise".to_owned(),
        _ => format!("{snr_db:.1} dB"),
    }
}

impl Evaluation {
    /// What was held against what.
    pub fn title(&self) -> String {
        let chip = self.plan.target().chip().filter(|_| self.subject != Subject::Cpu);
        let chip = chip.map(|chip| format!(" ({chip})")).unwrap_or_default();
        let baseline = if self.has_baseline_model { "the baseline model on " } else { "" };
        let (subject, samples) = (self.subject.name(), self.samples);
        let plural = if samples == 1 { "" } else { "s" };
        format!("The {subject}{chip} against {baseline}the CPU, on {samples} sample{plural}")
    }

    /// The first unreadable samples, and the notes.
    pub fn warnings(&self) -> Vec<String> {
        /// `--json` has all of them.
        const LISTED: usize = 20;
        let (listed, more) = self.unreadable.split_at(self.unreadable.len().min(LISTED));
        let listed = listed.iter().map(|it| format!("{} is unreadable: {}", it.name, it.reason));
        let more = (!more.is_empty())
            .then(|| format!("{} more samples are unreadable; --json names them all", more.len()));
        listed.chain(more).chain(self.notes.iter().cloned()).collect()
    }

    /// The findings, each with its caption.
    pub fn figures(&self) -> Vec<(String, String)> {
        let how = if self.is_task_inferred { ", inferred" } else { "" };
        let mut figures = vec![("task", format!("{}{how}: {}", self.decoder.task(), self.decoder))];
        if let count @ 1.. = self.unreadable.len() {
            figures.push(("unreadable", format!("{count} of {} samples", count + self.samples)));
        }
        if let count @ 1.. = self.samples_with_nan {
            figures.push(("NaN", format!("in the outputs of {count} of {} samples", self.samples)));
        }
        figures.extend(self.agreement.iter().flat_map(|it| self.agreement_figures(it)));
        figures.extend(self.accuracy.iter().flat_map(accuracy_figures));
        let outputs = self.plan.source().outputs().iter().zip(&self.snr_db).enumerate();
        let outputs = outputs.map(|(output, (port, snr_db))| {
            let figure = snr_db.map_or("nothing to measure".to_owned(), decibels);
            (format!("output {output}, signal to noise"), format!("{figure} ({})", names(port)))
        });
        figures
            .into_iter()
            .map(|(caption, text)| (caption.to_owned(), text))
            .chain(outputs)
            .collect()
    }

    fn agreement_figures(&self, agreement: &Agreement) -> Vec<(&'static str, String)> {
        let main = agreement.share().map_or("neither side finds any".to_owned(), percent);
        match agreement {
            Agreement::Classes(it) => {
                let (changed, items) = (it.items - it.top1, it.items);
                let ties = (it.ties > 0).then(|| format!(", {} of them by a tie", it.ties));
                let ties = ties.unwrap_or_default();
                let top1 = format!("{main}: the top class differs in {changed} of {items}{ties}");
                let mut figures = vec![("top-1 agreement", top1)];
                if self.decoder.class_count() > Some(TOP_CLASSES) {
                    figures.push(("top-5 agreement", percent(it.top5 as f64 / items as f64)));
                }
                figures
            }
            Agreement::Boxes(it) if it.objects() == 0 => vec![("boxes matched", main)],
            Agreement::Boxes(it) => {
                let matched = format!("{main}: {}", box_counts(it));
                let overlap = it.mean_overlap().map(|mean| ("their mean overlap", percent(mean)));
                [("boxes matched", matched)].into_iter().chain(overlap).collect()
            }
            Agreement::Masks(it) => vec![
                ("overlap of the foreground", main),
                ("mean overlap by class", percent(it.mean_class_overlap())),
                ("pixels of the same class", percent(it.pixel_share())),
            ],
        }
    }
}

fn box_counts(boxes: &super::BoxAgreement) -> String {
    let (matched, only) = (boxes.matched, boxes.unmatched);
    format!(
        "{matched} on both sides, {} only in the model, {} only in the baseline",
        only.model, only.baseline
    )
}

fn accuracy_figures(accuracy: &Accuracy) -> [(&'static str, String); 3] {
    let (shares, only) = (accuracy.shares(), accuracy.only_right);
    let verdict = match (accuracy.is_beyond_chance(), only.model < only.baseline) {
        (false, _) => "within chance",
        (true, true) => "worse beyond chance",
        (true, false) => "better beyond chance",
    };
    let p_value = match accuracy.p_value() {
        ..0.001 => "p < 0.001".to_owned(),
        p_value => format!("p = {p_value:.3}"),
    };
    let difference = format!(
        "{verdict} ({p_value}): only the model is right in {}, only the baseline in {}",
        only.model, only.baseline
    );
    [
        ("accuracy", format!("{} of {}", percent(shares.model), accuracy.items)),
        ("baseline's accuracy", percent(shares.baseline)),
        ("their difference", difference),
    ]
}

/// How the two sides differ on one item.
pub(super) fn difference(item: &Item, labels: &Labels) -> String {
    match &item.agreement {
        Agreement::Classes(counts) => {
            let best = item.predictions.map(Prediction::top_class);
            let best = best.map(|best| match best.map(|class| (class, labels.get(&class))) {
                Some((class, Some(name))) => format!("class {class} ({name})"),
                Some((class, None)) => format!("class {class}"),
                None => "no class".to_owned(),
            });
            match counts.top1 {
                0 => format!("{}, where the baseline has {}", best.model, best.baseline),
                _ => format!("{} on both sides", best.model),
            }
        }
        Agreement::Boxes(counts) => format!("boxes: {}", box_counts(counts)),
        Agreement::Masks(counts) => {
            format!("{} of the pixels have another class", percent(1.0 - counts.pixel_share()))
        }
    }
}
