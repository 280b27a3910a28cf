//! The least figures that a user accepts.

use anyhow::{Result, ensure};

use super::wording::{decibels, percent};
use super::{Agreement, Evaluation, Subject};
use crate::task::Task;

pub(super) const SAME_SIDES: &str = "no operation runs on the DSP and the baseline is the same model, so the CPU was compared with itself";

/// Limits for a user's CI. With either, an evaluation that proves nothing fails too.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Gates {
    /// For the [main figure](Agreement::share) of the task, from 0 to 1.
    pub min_agreement: Option<f64>,
    /// For each output, in dB.
    pub min_snr_db: Option<f64>,
}

impl Gates {
    /// Without a limit, nothing fails.
    pub fn any_is_set(&self) -> bool {
        self.min_agreement.or(self.min_snr_db).is_some()
    }

    /// Refuses, before any work, a gate that could not be judged.
    pub(super) fn check(&self, task: Task) -> Result<()> {
        ensure!(self.min_snr_db.is_none_or(|it| !it.is_nan()), "--min-snr is not a number");
        let Some(least) = self.min_agreement else { return Ok(()) };
        ensure!(
            (0.0..=1.0).contains(&least),
            "--min-agreement is {least}; expected a share from 0 to 1, such as 0.98"
        );
        ensure!(
            task != Task::Values,
            "--min-agreement needs classes, boxes or masks, but the outputs are taken as plain values; give --task, or use --min-snr"
        );
        Ok(())
    }

    pub(super) fn failures(&self, evaluation: &Evaluation) -> Vec<String> {
        let mut failures = Vec::new();
        if !self.any_is_set() {
            return failures;
        }
        if evaluation.has_same_sides() {
            failures.push(SAME_SIDES.to_owned());
        }
        let all = evaluation.samples + evaluation.unreadable.len();
        if let count @ 1.. = evaluation.unreadable.len() {
            failures.push(format!("{count} of {all} samples are unreadable"));
        }
        if let count @ 1.. = evaluation.samples_with_nan {
            failures.push(format!("{count} of {all} samples give NaN"));
        }
        match (self.min_agreement, evaluation.agreement.as_ref().and_then(Agreement::share)) {
            (Some(least), Some(share)) if share < least => failures.push(format!(
                "the agreement is {}, and --min-agreement asks for {least}",
                percent(share)
            )),
            (Some(_), None) => failures.push("neither side finds anything to agree on".to_owned()),
            _ => {}
        }
        for (output, &snr_db) in evaluation.snr_db.iter().enumerate() {
            match (self.min_snr_db, snr_db) {
                (Some(least), Some(snr_db)) if snr_db < least => failures.push(format!(
                    "output {output} has {}, and --min-snr asks for {least} dB",
                    decibels(snr_db)
                )),
                (Some(_), None) => failures.push(format!("output {output} has nothing to measure")),
                _ => {}
            }
        }
        failures
    }
}

impl Evaluation {
    /// Whether the CPU was compared with itself.
    pub fn has_same_sides(&self) -> bool {
        self.subject == Subject::Cpu && !self.has_baseline_model
    }
}
