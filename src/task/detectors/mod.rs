//! Detectors: where their outputs hold each box, its class and its score.

mod forms;

use std::fmt;

use super::boxes::{Detection, suppress};
use super::first_largest;

/// Coordinates beyond this are pixels, and no shares of the picture.
const MOST_SHARE: f64 = 2.0;

/// Some columns of an output that has a row for each box.
#[derive(Clone, Copy, Debug)]
pub struct Columns {
    /// Its place among the outputs.
    pub output: usize,
    first: usize,
    count: usize,
    /// The rows and the columns of the whole output, for one item.
    table: [usize; 2],
    /// Whether the last axis runs over the boxes.
    is_transposed: bool,
}

impl Columns {
    /// All numbers of the output for one box of an `item`. They are zero where there is no box.
    pub fn row(self, outputs: &[Vec<f64>], item: usize, detection: Option<Detection>) -> Vec<f64> {
        let whole = Self { first: 0, ..self };
        let number = |column| detection.map_or(0.0, |it| whole.read(outputs, item, it.row, column));
        (0..self.table[1]).map(number).collect()
    }

    fn part(self, first: usize, count: usize) -> Self {
        Self { first: self.first + first, count, ..self }
    }

    fn element(self, item: usize, row: usize, column: usize) -> usize {
        let ([rows, columns], column) = (self.table, self.first + column);
        let within = if self.is_transposed { column * rows + row } else { row * columns + column };
        item * rows * columns + within
    }

    fn read(self, outputs: &[Vec<f64>], item: usize, row: usize, column: usize) -> f64 {
        outputs[self.output][self.element(item, row, column)]
    }
}

/// What the four numbers of a box are.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Coordinates {
    /// Top, left, bottom and right, as shares.
    Edges,
    /// Corners or a centre and a size, as shares or in pixels: the values must tell. x comes first.
    XFirst,
    /// Likewise, but corners that are shares have y first, as TensorFlow's do.
    Either,
}

#[derive(Clone, Debug)]
pub(crate) struct Detector {
    /// Of the batch.
    pub(super) items: usize,
    pub(super) classes: Option<usize>,
    boxes: Columns,
    coordinates: Coordinates,
    /// One column for each class, unless `class` names it.
    scores: Columns,
    has_logits: bool,
    /// A factor on all the scores of a row.
    objectness: Option<Columns>,
    class: Option<Columns>,
    /// Whether the model has chosen its boxes. Otherwise it gives one for each anchor.
    is_list: bool,
    /// The input's height and width.
    picture: [usize; 2],
}

impl Detector {
    /// One for each output.
    pub(super) fn lists(&self) -> Vec<Columns> {
        let all = [Some(self.boxes), Some(self.scores), self.class].into_iter().flatten();
        let mut lists = Vec::from_iter(all.filter(|_| self.is_list));
        lists.dedup_by_key(|list| list.output);
        lists
    }

    pub(super) fn class_output(&self) -> usize {
        self.class.unwrap_or(self.scores).output
    }

    pub(super) fn detect(&self, outputs: &[Vec<f64>], item: usize, least: f64) -> Vec<Detection> {
        let read = |columns: Columns, row, column| columns.read(outputs, item, row, column);
        let numbers = |row| [0, 1, 2, 3].map(|column| read(self.boxes, row, column));
        let rows = 0..self.boxes.table[0];
        let to_edges = self.coordinates.reader(rows.clone().map(numbers), self.picture);
        let detection = |row| {
            let scores = (0..self.scores.count).map(|column| read(self.scores, row, column));
            let (best, score) = first_largest(scores)?;
            let score = if self.has_logits { 1.0 / (1.0 + (-score).exp()) } else { score };
            let score = score * self.objectness.map_or(1.0, |columns| read(columns, row, 0));
            let class = self.class.map_or(best, |columns| read(columns, row, 0).round() as usize);
            let edges = to_edges(numbers(row));
            // The unused rows of a list are zero.
            (score >= least && score > 0.0 && edges.iter().all(|edge| edge.is_finite()))
                .then_some(Detection { edges, class, score, row })
        };
        let mut found = Vec::from_iter(rows.filter_map(detection));
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        if self.is_list { found } else { suppress(found) }
    }
}

impl Coordinates {
    /// What turns the four numbers of a box into its edges, where `all` are those of every box.
    fn reader(
        self,
        all: impl Iterator<Item = [f64; 4]> + Clone,
        picture: [usize; 2],
    ) -> impl Fn([f64; 4]) -> [f64; 4] {
        let used = all.filter(move |numbers| self != Self::Edges && *numbers != [0.0; 4]);
        let count = |test: fn(&[f64; 4]) -> bool| used.clone().filter(test).count();
        // A second corner is not before the first, as a size often is less than the centre.
        let has_centres = 10 * count(|[a, b, c, d]| c < a || d < b) > count(|_| true);
        let has_pixels = 2 * count(|it| it.iter().any(|&it| it > MOST_SHARE)) > count(|_| true);
        let has_x_first = self == Self::XFirst || has_centres || has_pixels;
        let [height, width] = picture.map(|size| if has_pixels { size as f64 } else { 1.0 });
        move |[a, b, c, d]| {
            let [a, b, c, d] = match has_centres {
                true => [a - c / 2.0, b - d / 2.0, a + c / 2.0, b + d / 2.0],
                false => [a, b, c, d],
            };
            if has_x_first { [b / height, a / width, d / height, c / width] } else { [a, b, c, d] }
        }
    }
}

impl fmt::Display for Detector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (output, rows) = (self.boxes.output, self.boxes.table[0]);
        match self.is_list {
            true => write!(f, "output {output} lists up to {rows} boxes")?,
            false => write!(f, "output {output} has {rows} candidate boxes")?,
        }
        if let Some(classes @ 2..) = self.classes {
            write!(f, " of {classes} classes")?;
        }
        match self.scores.output {
            scores if scores == output => f.write_str(" with their scores"),
            scores => write!(f, ", and output {scores} their scores"),
        }
    }
}
