//! An evaluation for programs.

use serde_json::{Value, json};

use super::{Agreement, Evaluation, LayerNoise, WorstSample};
use crate::verify::finite_db;

impl Evaluation {
    /// As `hexbridge evaluate --json` prints it. A figure that does not apply is null.
    pub fn to_json(&self) -> String {
        let (mut classes, mut boxes, mut masks) = (None, None, None);
        match &self.agreement {
            Some(Agreement::Classes(counts)) => classes = Some(counts),
            Some(Agreement::Boxes(counts)) => boxes = Some(counts),
            Some(Agreement::Masks(counts)) => masks = Some(counts),
            None => {}
        }
        let (accuracy, unreadable) = (self.accuracy.as_ref(), self.unreadable.iter());
        let report = json!({
            "subject": self.subject.name().to_lowercase(),
            "task": self.decoder.task().name(),
            "task_inferred": self.is_task_inferred,
            "samples": self.samples,
            "unreadable": Value::from_iter(unreadable.map(|it| json!({"name": it.name, "reason": it.reason}))),
            "samples_with_nan": self.samples_with_nan,
            "agreement": self.agreement.as_ref().and_then(Agreement::share),
            "top1_agreement": classes.map(|it| it.top1 as f64 / it.items as f64),
            "top5_agreement": classes.map(|it| it.top5 as f64 / it.items as f64),
            "ties": classes.map(|it| it.ties),
            "boxes": boxes.map(|it| json!({
                "matched": it.matched,
                "only_model": it.unmatched.model,
                "only_baseline": it.unmatched.baseline,
                "mean_overlap": it.mean_overlap(),
            })),
            "masks": masks.map(|it| json!({
                "mean_class_overlap": it.mean_class_overlap(),
                "pixel_agreement": it.pixel_share(),
            })),
            "accuracy": accuracy.map(|it| it.shares().model),
            "baseline_accuracy": accuracy.map(|it| it.shares().baseline),
            "p_value": accuracy.map(|it| it.p_value()),
            "beyond_chance": accuracy.map(|it| it.is_beyond_chance()),
            "snr_db": Value::from_iter(self.snr_db.iter().map(|it| it.map(finite_db))),
            "worst": Value::from_iter(self.worst.iter().map(|it| self.sample_to_json(it))),
            "notes": self.notes,
            "failures": self.failures,
        });
        format!("{report:#}")
    }

    fn sample_to_json(&self, sample: &WorstSample) -> Value {
        let layer = |layer: LayerNoise| {
            let operation = &self.plan.operations()[layer.id.index()];
            json!({
                "operation": layer.id.index(),
                "type": operation.kind(),
                "name": operation.name(),
                "input_snr_db": finite_db(layer.input_snr_db),
                "snr_db": finite_db(layer.snr_db),
            })
        };
        json!({
            "index": sample.index,
            "name": sample.name,
            "difference": sample.difference,
            "truth": sample.truth,
            "snr_db": finite_db(sample.snr_db),
            "layers": Value::from_iter(sample.growing_layers().into_iter().map(layer)),
        })
    }
}
