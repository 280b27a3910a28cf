//! The page of `hexbridge inspect`.

use super::contents::{Contents, Figure, Outcome, Verdict};
use super::{Page, counted};
use crate::session::{Place, Summary};
use crate::text::{ADVICE_TO_QUANTIZE, BODIES_COUNT_ONCE, bytes, count, digits, printable};

impl Page<'_> {
    /// What runs where and why, and what that costs.
    pub fn inspection(&self) -> String {
        let mut contents = Contents::new(self, "inspect", self.verdict_on_plan());
        contents.figures.push(self.offload_figure());
        if !self.plan.partitions().is_empty() {
            contents.figures.extend(cost_figures(&self.summary));
        }
        contents.to_string()
    }

    pub(super) fn verdict_on_plan(&self) -> Verdict {
        let calls = counted(self.plan.partitions().len(), "call");
        let on_cpu = self.operations_on(Place::Cpu);
        let (outcome, headline) = match (self.plan.partitions().is_empty(), on_cpu) {
            (true, _) => (Outcome::Notable, "Nothing of this model goes to the DSP.".to_owned()),
            (false, 0) => (Outcome::Good, format!("The whole model goes to the DSP, in {calls}.")),
            (false, _) => {
                let on_dsp = counted(self.operations_on(Place::Hexagon), "operation");
                (
                    Outcome::Notable,
                    format!("The DSP takes {on_dsp} in {calls}, and the CPU keeps {on_cpu}."),
                )
            }
        };
        let mut sentences = Vec::new();
        if let Some((_, group)) = self.summary.reasons.first() {
            let example = &self.plan.operations()[group[0].index()];
            let reason = printable(example.reason().unwrap_or_default());
            sentences.push(format!("Operation {example} stays on the CPU: {reason}."));
        }
        if self.plan.is_mostly_float() {
            sentences.push(ADVICE_TO_QUANTIZE.to_owned());
        }
        if self.plan.operations().iter().any(|operation| operation.parent().is_some()) {
            sentences.push(BODIES_COUNT_ONCE.to_owned());
        }
        let stand_in = if self.is_simulated { ", for which the simulator stood in" } else { "" };
        let chip = self.summary.chip;
        let basis = format!("Nothing was run. This is an estimate for a {chip} DSP{stand_in}.");
        Verdict { outcome, headline, sentences, basis }
    }
}

fn cost_figures(summary: &Summary) -> [Figure; 4] {
    let [input, output] = [summary.input_bytes, summary.output_bytes].map(bytes);
    let (weights, activations) = (summary.weight_bytes(), summary.activation_bytes());
    let (threads, clock) = (summary.chip.vector_threads(), Summary::CLOCK_GHZ);
    [
        Figure::new("DSP calls", summary.partitions.len(), format!("{input} there, {output} back")),
        Figure::new("DSP packets", count(summary.packets()), "estimated, for one run"),
        Figure::new(
            "DSP time, at least",
            format!("{} ms", digits(summary.least_time().as_secs_f64() * 1e3)),
            format!("if {threads} threads at {clock} GHz never stall"),
        ),
        Figure::new(
            "DSP memory",
            bytes(weights.saturating_add(activations)),
            format!("{} of it for weights", bytes(weights)),
        ),
    ]
}
