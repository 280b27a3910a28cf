//! What a page holds. Every kind of page has the drawing and the costs, and adds its own findings.

use askama::Template;

use super::Page;
use super::drawing::Drawing;
use super::plot::{Plot, Quantity, Reading};
use super::samples::Samples;
use super::table::Table;
use crate::session::{Place, Placement};
use crate::text::count;

const PACKETS: Quantity = Quantity {
    title: "Work on the DSP",
    explanation: "The instruction packets that the cost model estimates for one run.",
    unit: "packets",
    mark: None,
    show: |packets| count(packets as u64),
};
const MULTIPLY_ADDS: Quantity = Quantity {
    title: "Arithmetic",
    explanation: "That of convolutions, matrix products and LSTMs, on either device.",
    unit: "multiply-adds",
    ..PACKETS
};

#[derive(Template)]
#[template(path = "page.html")]
pub struct Contents<'a> {
    title: String,
    /// The subcommand that makes such a page.
    command: &'static str,
    verdict: Verdict,
    pub figures: Vec<Figure>,
    pub samples: Option<Samples<'a>>,
    pub drawing: Drawing,
    pub error_plots: Vec<Plot>,
    cost_plots: Vec<Plot>,
    pub table: Table<'a>,
}

pub struct Verdict {
    pub outcome: Outcome,
    pub headline: String,
    pub sentences: Vec<String>,
    /// What the findings rest on: an estimate, the simulator or a runtime.
    pub basis: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Good,
    /// There is no limit to hold the findings against.
    Unjudged,
    Notable,
    Bad,
}

/// A number that stands out below the verdict.
pub struct Figure {
    label: String,
    value: String,
    remark: String,
}

impl Figure {
    pub fn new(label: impl ToString, value: impl ToString, remark: impl ToString) -> Self {
        Self { label: label.to_string(), value: value.to_string(), remark: remark.to_string() }
    }
}

impl<'a> Contents<'a> {
    pub fn new(page: &Page<'a>, command: &'static str, verdict: Verdict) -> Self {
        let (operations, mut table) = (page.plan.operations(), Table::new(page.plan));
        let place_in_body = |it: &Placement| Some(format!("{} of {}", it.role()?, it.parent()?));
        table.add("Inside", operations.iter().filter_map(|it| Some((it.id(), place_in_body(it)?))));
        let multiply_adds = Vec::from_iter(operations.iter().map(Placement::multiply_adds));
        let mut cost_plots = Vec::new();
        for (heading, quantity, costs) in [
            ("Packets", PACKETS, &page.summary.operation_packets),
            ("Multiply-adds", MULTIPLY_ADDS, &multiply_adds),
        ] {
            let costs = operations.iter().zip(costs).filter(|&(_, &cost)| cost > 0);
            table.add(heading, costs.clone().map(|(it, &cost)| (it.id(), count(cost))));
            let readings = Vec::from_iter(costs.map(|(it, &cost)| Reading::new(it, cost as f64)));
            cost_plots.extend(Plot::new(quantity, &readings, operations.len()));
        }
        let on_dsp = operations.iter().filter(|it| it.place() == Place::Hexagon);
        table
            .add("Documented error, steps", on_dsp.map(|it| (it.id(), it.max_error().to_string())));
        Self {
            title: page.title.clone(),
            command,
            verdict,
            figures: Vec::new(),
            samples: None,
            drawing: Drawing::new(page.plan, &page.summary),
            error_plots: Vec::new(),
            cost_plots,
            table,
        }
    }
}
