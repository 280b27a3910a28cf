//! The worst samples, each with what both sides make of it, and the unreadable ones.

use std::collections::BTreeMap;

use askama::Template;

use super::pictures::{self, PALETTE};
use crate::data::labels::Labels;
use crate::evaluate::{Evaluation, Sides, Unreadable, WorstSample, decibels, percent};
use crate::task::{Detection, Mask, Prediction, ScoredClass, partners};
use crate::text::printable;

/// The most classes that a sample's table has.
const LISTED_CLASSES: usize = PALETTE.len();
/// The most scores of one class's boxes in that table.
const LISTED_SCORES: usize = 3;

#[derive(Template)]
#[template(path = "samples.html")]
pub struct Samples<'a> {
    /// What the model's side and the baseline's are called.
    sides: [&'static str; 2],
    cards: Vec<Card>,
    unreadable: &'a [Unreadable],
}

#[derive(Default)]
struct Card {
    name: String,
    remark: String,
    /// A data URL.
    picture: Option<String>,
    /// Width over height.
    aspect: f64,
    views: Vec<View>,
    /// What the figures of `rows` are.
    measure: &'static str,
    rows: Vec<Row>,
    /// The operations where its error grows most: a number and a description.
    layers: Vec<(usize, String)>,
}

/// The picture, with something drawn over it.
#[derive(Default)]
struct View {
    caption: &'static str,
    /// A data URL.
    overlay: Option<String>,
    frames: Vec<Frame>,
}

impl View {
    fn has_lone_frame(&self) -> bool {
        self.frames.iter().any(|frame| !frame.has_partner)
    }
}

/// A box, in percent of the picture.
struct Frame {
    edges: [f64; 4],
    label: String,
    has_partner: bool,
}

/// A class, with a figure for each side.
struct Row {
    class: usize,
    name: String,
    figures: [String; 2],
    colour: Option<[u8; 3]>,
}

impl<'a> Samples<'a> {
    pub fn new(evaluation: &'a Evaluation) -> Self {
        let sides = match evaluation.has_baseline_model {
            true => ["model", "baseline"],
            false => [evaluation.subject.name(), "CPU"],
        };
        let cards = evaluation.worst.iter().map(|sample| Card::new(sample, evaluation, sides));
        Self { sides, cards: cards.collect(), unreadable: &evaluation.unreadable }
    }

    pub fn is_empty(&self) -> bool {
        self.cards.is_empty() && self.unreadable.is_empty()
    }
}

impl Card {
    fn new(sample: &WorstSample, evaluation: &Evaluation, sides: [&'static str; 2]) -> Self {
        let (labels, picture) = (&evaluation.labels, sample.picture.as_ref());
        let truth = sample.truth.map(|it| format!("the true class is {}", class_name(it, labels)));
        let remarks = [Some(decibels(sample.snr_db)), Some(printable(&sample.difference)), truth];
        let layers = sample.growing_layers().into_iter().map(|layer| {
            let [before, after] = [layer.input_snr_db, layer.snr_db].map(decibels);
            let operation = &evaluation.plan.operations()[layer.id.index()];
            (layer.id.index(), format!("{operation}: from {before} to {after}"))
        });
        let mut card = Self {
            name: printable(&sample.name),
            remark: Vec::from_iter(remarks.into_iter().flatten().filter(|it| !it.is_empty()))
                .join("; "),
            picture: picture.map(pictures::of_input),
            aspect: picture.map_or(1.0, |it| f64::from(it.width) / f64::from(it.height)),
            views: Vec::from_iter(picture.map(|_| View::default())),
            layers: layers.collect(),
            ..Self::default()
        };
        match sample.predictions.as_ref().map(|Sides { model, baseline }| [model, baseline]) {
            Some([Prediction::Classes(a), Prediction::Classes(b)]) => {
                card.show_classes([a, b], labels)
            }
            Some([Prediction::Boxes(a), Prediction::Boxes(b)]) => {
                card.show_boxes([a, b], labels, sides)
            }
            Some([Prediction::Mask(a), Prediction::Mask(b)]) => {
                card.show_masks([a, b], labels, sides)
            }
            _ => {}
        }
        card
    }

    fn show_classes(&mut self, best: [&[ScoredClass]; 2], labels: &Labels) {
        let scores = best.map(|best| best.iter().map(|it| (it.class, it.score)));
        self.measure = "score";
        self.rows = rows(scores, labels, |scores| format!("{:.3}", scores[0]));
    }

    fn show_boxes(&mut self, boxes: [&[Detection]; 2], labels: &Labels, sides: [&'static str; 2]) {
        let view = |side: usize| {
            let partners = partners(boxes[1 - side], boxes[side], Detection::overlap);
            let frames = boxes[side].iter().zip(partners).map(|(it, partner)| Frame {
                edges: it.edges.map(|edge| 100.0 * edge.clamp(0.0, 1.0)),
                label: class_name(it.class, labels),
                has_partner: partner.is_some(),
            });
            let mut frames = Vec::from_iter(frames);
            // The differences are drawn last, and so on top.
            frames.sort_by_key(|frame| !frame.has_partner);
            View { caption: sides[side], frames, overlay: None }
        };
        self.views = vec![view(0), view(1)];
        self.measure = "scores";
        let scores = boxes.map(|boxes| boxes.iter().map(|it| (it.class, it.score)));
        self.rows = rows(scores, labels, |scores| {
            let listed = scores.iter().take(LISTED_SCORES).map(|score| format!("{score:.2}"));
            let further =
                scores.get(LISTED_SCORES).map(|_| format!("+{}", scores.len() - LISTED_SCORES));
            Vec::from_iter(listed.chain(further)).join(" ")
        });
    }

    fn show_masks(&mut self, masks: [&Mask; 2], labels: &Labels, sides: [&'static str; 2]) {
        let shares = masks.map(|mask| {
            let mut counts = BTreeMap::<_, usize>::new();
            mask.classes.iter().for_each(|&class| *counts.entry(class).or_default() += 1);
            let pixels = mask.classes.len() as f64;
            counts.into_iter().map(move |(class, count)| (class.into(), count as f64 / pixels))
        });
        self.measure = "pixels";
        self.rows = rows(shares, labels, |shares| percent(shares[0]));
        let mut colours = PALETTE.map(Some);
        for row in self.rows.iter_mut().filter(|row| row.class != 0) {
            // A class has the same colour in every sample, unless a larger one has taken it.
            let mut places = (0..PALETTE.len()).map(|skip| (row.class - 1 + skip) % PALETTE.len());
            row.colour = places.find_map(|place| colours[place].take());
        }
        let colour_of =
            |class: u16| self.rows.iter().find(|row| row.class == usize::from(class))?.colour;
        let view = |caption, overlay| View { caption, overlay: Some(overlay), frames: Vec::new() };
        self.views = vec![
            view(sides[0], pictures::of_mask(masks[0], colour_of)),
            view(sides[1], pictures::of_mask(masks[1], colour_of)),
            view("where they differ", pictures::of_difference(masks)),
        ];
    }
}

/// Gathers each side's figures by their class. The class with the largest figure comes first.
fn rows(
    figures: [impl Iterator<Item = (usize, f64)>; 2],
    labels: &Labels,
    show: impl Fn(&[f64]) -> String,
) -> Vec<Row> {
    let mut classes = BTreeMap::<_, [Vec<f64>; 2]>::new();
    for (side, figures) in figures.into_iter().enumerate() {
        figures.for_each(|(class, figure)| classes.entry(class).or_default()[side].push(figure));
    }
    let largest = |sides: &[Vec<f64>; 2]| sides.concat().into_iter().fold(f64::MIN, f64::max);
    let mut classes = Vec::from_iter(classes);
    classes.sort_by(|a, b| largest(&b.1).total_cmp(&largest(&a.1)));
    let row = |(class, sides): (usize, [Vec<f64>; 2])| Row {
        class,
        name: class_name(class, labels),
        figures: sides.map(|own| if own.is_empty() { "–".to_owned() } else { show(&own) }),
        colour: None,
    };
    classes.into_iter().take(LISTED_CLASSES).map(row).collect()
}

fn class_name(class: usize, labels: &Labels) -> String {
    labels.get(&class).map_or_else(|| format!("class {class}"), |name| printable(name))
}
