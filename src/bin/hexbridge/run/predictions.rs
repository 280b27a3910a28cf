//! A run's outputs as classes, boxes or masks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Result, bail};
use hexbridge::data::labels::{self, Labels};
use hexbridge::task::{Decoder, Mask, Prediction, Task};
use hexbridge::text::printable;
use hexbridge::{Model, Plan, Tensor};
use serde_json::{Value, json};

use crate::task_flags::TaskFlags;
use crate::terminal::HEADING;

/// Reads the outputs that the user wants.
pub struct Reader {
    decoder: Decoder,
    labels: Labels,
    score_threshold: f64,
}

/// A class that was found.
struct Finding {
    class: usize,
    /// Its score, or its share of a mask.
    amount: f64,
    /// A box's left, top, right and bottom.
    edges: Option<[f64; 4]>,
}

impl Reader {
    pub fn new(model: &Model, places: &[usize], plan: &Plan, flags: &TaskFlags) -> Result<Self> {
        let (wanted, file) = (model.showing_outputs(places), flags.labels.as_deref());
        let mut decoder = match flags.task {
            Some(task) => Decoder::for_task(&wanted, task)?,
            None => Decoder::infer(&wanted),
        };
        if flags.task.is_none() && decoder.task() == Task::Values && places.len() == 1 {
            decoder = Decoder::for_task(&wanted, Task::Classes).unwrap_or(decoder);
        }
        let Some(output) = decoder.class_output().map(|output| places[output]) else {
            if let Some(file) = file {
                bail!(
                    "{}: the model's outputs are not one list of scores, boxes or a mask; --output or --task says what to read",
                    file.display()
                );
            }
            return Ok(Self {
                decoder,
                labels: Labels::new(),
                score_threshold: flags.score_threshold,
            });
        };
        let labels = labels::for_output(model, output, decoder.class_count(), file)?;
        // A few numbers from a last layer may as well be measures, which must be shown in their order.
        let is_list_of_shares = model.outputs()[output].ty().element_count() > 1
            && plan.operations().iter().any(|operation| operation.kind() == "SOFTMAX");
        let is_sure = flags.task.is_some() || !labels.is_empty() || is_list_of_shares;
        if decoder.task() == Task::Classes && !is_sure {
            decoder = Decoder::for_task(&wanted, Task::Values)?;
        }
        Ok(Self { decoder, labels, score_threshold: flags.score_threshold })
    }

    pub fn task(&self) -> Task {
        self.decoder.task()
    }

    /// One for each item of the batch.
    pub fn predict(&self, results: &[Tensor]) -> Vec<Prediction> {
        self.decoder.decode(results, self.score_threshold)
    }

    pub fn print(&self, out: &mut dyn Write, predictions: &[Prediction]) -> io::Result<()> {
        for (item, prediction) in predictions.iter().enumerate() {
            if predictions.len() > 1 {
                writeln!(out, "{HEADING}item {item}{HEADING:#}")?;
            }
            let findings = findings(prediction);
            match prediction {
                Prediction::Classes(_) if findings.is_empty() => {
                    writeln!(out, "every score is NaN")?
                }
                Prediction::Classes(_) => {}
                Prediction::Boxes(_) if findings.is_empty() => {
                    writeln!(out, "no box has a score of {} or more", self.score_threshold)?;
                }
                Prediction::Boxes(_) => {
                    writeln!(out, "{HEADING}   score    left     top   right  bottom{HEADING:#}")?;
                }
                Prediction::Mask(_) => writeln!(out, "{HEADING}shares of the mask{HEADING:#}")?,
            }
            for Finding { class, amount, edges } in findings {
                write!(out, "{amount:8.4}")?;
                edges.iter().flatten().try_for_each(|edge| write!(out, " {edge:7.3}"))?;
                let name = self.labels.get(&class).map(|name| format!("  {}", printable(name)));
                writeln!(out, "  class {class:4}{}", name.unwrap_or_default())?;
            }
        }
        Ok(())
    }

    pub fn to_json(&self, predictions: &[Prediction]) -> Value {
        let measure = if self.task() == Task::Masks { "share" } else { "score" };
        let entry = |Finding { class, amount, edges }| {
            let label = self.labels.get(&class);
            let mut entry = json!({ "class": class, "label": label, measure: amount });
            if let Some([left, top, right, bottom]) = edges {
                entry["box"] =
                    json!({ "left": left, "top": top, "right": right, "bottom": bottom });
            }
            entry
        };
        predictions.iter().map(|it| Value::from_iter(findings(it).into_iter().map(entry))).collect()
    }
}

/// With the largest amount first.
fn findings(prediction: &Prediction) -> Vec<Finding> {
    match prediction {
        Prediction::Classes(top) => top
            .iter()
            .map(|it| Finding { class: it.class, amount: it.score, edges: None })
            .collect(),
        Prediction::Boxes(boxes) => Vec::from_iter(boxes.iter().map(|it| {
            let [top, left, bottom, right] = it.edges;
            Finding { class: it.class, amount: it.score, edges: Some([left, top, right, bottom]) }
        })),
        Prediction::Mask(mask) => shares(mask),
    }
}

fn shares(mask: &Mask) -> Vec<Finding> {
    let mut pixels = BTreeMap::<u16, usize>::new();
    mask.classes.iter().for_each(|&class| *pixels.entry(class).or_default() += 1);
    let mut pixels = Vec::from_iter(pixels);
    pixels.sort_by_key(|&(_, count)| Reverse(count));
    let share = |(class, count): (u16, usize)| {
        let amount = count as f64 / mask.classes.len() as f64;
        Finding { class: class.into(), amount, edges: None }
    };
    pixels.into_iter().map(share).collect()
}
