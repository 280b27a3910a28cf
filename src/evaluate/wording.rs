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

/// One thing that an evaluation found.
#[derive(Clone, Debug)]
pub(crate) struct Statement {
    /// What it is about.
    pub caption: String,
    /// A number or a few words.
    pub value: String,
    /// What follows the value in brackets, and after a colon.
    pub aside: Option<String>,
    pub detail: Option<String>,
}

impl Statement {
    fn new(caption: impl Into<String>, value: impl Into<String>) -> Self {
        Self { caption: caption.into(), value: value.into(), aside: None, detail: None }
    }

    fn aside(self, aside: String) -> Self {
        Self { aside: Some(aside), ..self }
    }

    fn detail(self, detail: String) -> Self {
        Self { detail: Some(detail), ..self }
    }

    /// All but the caption, as one line.
    pub fn text(&self) -> String {
        let aside = self.aside.as_ref().map(|aside| format!(" ({aside})"));
        let detail = self.detail.as_ref().map(|detail| format!(": {detail}"));
        format!("{}{}{}", self.value, aside.unwrap_or_default(), detail.unwrap_or_default())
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

    /// What was found, after the task.
    pub(crate) fn statements(&self) -> Vec<Statement> {
        let mut statements = Vec::new();
        if let count @ 1.. = self.unreadable.len() {
            statements.push(Statement::new(
                "unreadable",
                format!("{count} of {} samples", count + self.samples),
            ));
        }
        if let count @ 1.. = self.samples_with_nan {
            statements.push(Statement::new(
                "NaN",
                format!("in the outputs of {count} of {} samples", self.samples),
            ));
        }
        statements.extend(self.agreement.iter().flat_map(|it| self.agreement_statements(it)));
        statements.extend(self.accuracy.iter().flat_map(accuracy_statements));
        let outputs = self.plan.source().outputs().iter().zip(&self.snr_db).enumerate();
        statements.extend(outputs.map(|(output, (port, snr_db))| {
            let figure = snr_db.map_or("nothing to measure".to_owned(), decibels);
            Statement::new(format!("output {output}, signal to noise"), figure).aside(names(port))
        }));
        statements
    }

    /// The task, and how the outputs were read for it.
    pub(crate) fn task_statement(&self) -> Statement {
        let how = if self.is_task_inferred { ", inferred" } else { "" };
        Statement::new("task", format!("{}{how}", self.decoder.task()))
            .detail(self.decoder.to_string())
    }

    /// The task and the statements, as the indented lines of a table.
    pub fn statement_lines(&self) -> Vec<String> {
        let statements =
            Vec::from_iter([self.task_statement()].into_iter().chain(self.statements()));
        let width = statements.iter().map(|it| it.caption.len()).max().unwrap_or(0);
        statements.iter().map(|it| format!("  {:width$}  {}", it.caption, it.text())).collect()
    }

    fn agreement_statements(&self, agreement: &Agreement) -> Vec<Statement> {
        let main = agreement.share().map_or("neither side finds any".to_owned(), percent);
        match agreement {
            Agreement::Classes(it) => {
                let (changed, items) = (it.items - it.top1, it.items);
                let ties = (it.ties > 0).then(|| format!(", {} of them by a tie", it.ties));
                let ties = ties.unwrap_or_default();
                let top1 = format!("the top class differs in {changed} of {items}{ties}");
                let mut statements = vec![Statement::new("top-1 agreement", main).detail(top1)];
                if self.decoder.class_count() > Some(TOP_CLASSES) {
                    statements.push(Statement::new(
                        "top-5 agreement",
                        percent(it.top5 as f64 / items as f64),
                    ));
                }
                statements
            }
            Agreement::Boxes(it) if it.objects() == 0 => {
                vec![Statement::new("boxes matched", main)]
            }
            Agreement::Boxes(it) => {
                let matched = Statement::new("boxes matched", main).detail(box_counts(it));
                let overlap = it
                    .mean_overlap()
                    .map(|mean| Statement::new("their mean overlap", percent(mean)));
                [matched].into_iter().chain(overlap).collect()
            }
            Agreement::Masks(it) => vec![
                Statement::new("overlap of the foreground", main),
                Statement::new("mean overlap by class", percent(it.mean_class_overlap())),
                Statement::new("pixels of the same class", percent(it.pixel_share())),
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

fn accuracy_statements(accuracy: &Accuracy) -> [Statement; 3] {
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
        "only the model is right in {}, only the baseline in {}",
        only.model, only.baseline
    );
    [
        Statement::new("accuracy", format!("{} of {}", percent(shares.model), accuracy.items)),
        Statement::new("baseline's accuracy", percent(shares.baseline)),
        Statement::new("their difference", verdict).aside(p_value).detail(difference),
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
