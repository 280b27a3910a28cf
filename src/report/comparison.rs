//! The page of `hexbridge compare`.

use super::Page;
use super::contents::{Contents, Figure, Outcome, Verdict};
use super::plot::{Plot, Quantity, Reading};
use crate::runtime::Runtime;
use crate::session::{Comparison, Layer};
use crate::text::name_within;

const OWN_ERROR: Quantity = Quantity {
    title: "Each operation's own error",
    explanation: "Its largest error when both sides get the same inputs. A step is one code of a quantized tensor, or a ten-thousandth of a float tensor's largest magnitude.",
    unit: "steps",
    mark: Some("limit"),
    show: |steps| format!("{steps:.1}"),
};
const ACCUMULATED_ERROR: Quantity = Quantity {
    title: "Accumulated error",
    explanation: "Its largest error with all that it inherits. This has no limit: where it is large and own errors are small, the model amplifies rounding.",
    mark: Some("mean"),
    ..OWN_ERROR
};

/// A heading, and what a layer has below it.
type Column = (&'static str, fn(&Layer) -> String);

const COLUMNS: [Column; 4] = [
    ("Own error of the steps allowed", |it| format!("{:.1} of {}", it.own.max, it.limit)),
    ("The same in its partition", |it| format!("{:.1} of {}", it.joined.max, it.joined_limit)),
    ("Accumulated, steps", |it| {
        format!("{:.1}, mean {:.3}", it.accumulated.max, it.accumulated.mean)
    }),
    ("Saturated", |it| format!("{:.1}%", 100.0 * it.saturated)),
];

impl Page<'_> {
    /// What [`Plan::compare`](crate::Plan::compare) found for this plan, against `reference` or the CPU.
    pub fn comparison(&self, comparison: &Comparison, reference: Option<&Runtime>) -> String {
        let verdict = self.verdict_on_comparison(comparison, reference);
        let mut contents = Contents::new(self, "compare", verdict);
        let (operations, layers) = (self.plan.operations(), &comparison.layers);
        let faulty = layers.iter().filter(|layer| layer.is_faulty());
        let faulty = faulty.map(|layer| layer.id.index()).collect();
        contents.drawing.mark_faults(&faulty);
        let measured = format!("of {} measured", layers.len());
        contents.figures.push(Figure::new("Operations beyond a limit", faulty.len(), measured));
        contents.figures.push(self.offload_figure());
        let outputs = self.plan.source().outputs().iter().zip(&comparison.outputs);
        contents.figures.extend(outputs.enumerate().map(|(index, (port, found))| {
            let name = name_within(port.signature_name().unwrap_or(port.name()), 24);
            let remark = format!("off at most, and {:.3} on average", found.mean);
            Figure::new(format!("Output {index} {name}"), format!("{:.1} steps", found.max), remark)
        }));
        let reading = |layer: &Layer, value, mark| Reading {
            mark: Some(mark),
            is_faulty: layer.is_faulty(),
            ..Reading::new(&operations[layer.id.index()], value)
        };
        let own = layers.iter().map(|it| reading(it, it.own.max, it.limit.into()));
        let all = layers.iter().map(|it| reading(it, it.accumulated.max, it.accumulated.mean));
        for (quantity, readings) in
            [(OWN_ERROR, Vec::from_iter(own)), (ACCUMULATED_ERROR, Vec::from_iter(all))]
        {
            contents.error_plots.extend(Plot::new(quantity, &readings, operations.len()));
        }
        for (heading, entry) in COLUMNS {
            contents.table.add(heading, layers.iter().map(|layer| (layer.id, entry(layer))));
        }
        contents.to_string()
    }

    pub(super) fn verdict_on_comparison(
        &self,
        comparison: &Comparison,
        reference: Option<&Runtime>,
    ) -> Verdict {
        let subject = self.subject();
        let reference = match reference {
            None => "CPU",
            Some(runtime) if runtime.is_simulator() => "simulator",
            Some(_) => "other runtime",
        };
        let (outcome, headline, sentence) = if let Some(layer) = comparison.first_fault() {
            let headline = format!("The {subject} computes this model wrongly.");
            (
                Outcome::Bad,
                headline,
                format!("Against the {reference}, {}.", layer.describe_fault(self.plan)),
            )
        } else if self.plan.partitions().is_empty() || subject == reference {
            let sentence = "Both sides were the same, so their agreement shows nothing.";
            (Outcome::Notable, "Nothing was compared.".to_owned(), sentence.to_owned())
        } else {
            let sentence =
                "Every operation is within its documented error, alone and in its partition.";
            let headline = format!("The {subject} agrees with the {reference} on this input.");
            (Outcome::Good, headline, sentence.to_owned())
        };
        let mut sentences = vec![sentence];
        if let boxes @ 1.. = comparison.unmatched_boxes {
            sentences.push(format!(
                "The outputs' errors leave out {boxes} of the detector's boxes, which only one side chose."
            ));
        }
        Verdict { outcome, headline, sentences, basis: self.basis_of_runs() }
    }
}
