//! Recognizes the forms that detectors give their outputs.

use super::{Columns, Coordinates, Detector};
use crate::model::Operation;
use crate::task::Evidence;
use crate::task::origin::{Origin, Origins};

/// A table with more columns than this is no detector's.
const MOST_COLUMNS: usize = 4096;
/// How many times smaller than its picture each grid of a YOLO model may be.
const STRIDES: [usize; 5] = [4, 8, 16, 32, 64];
/// The boxes for each cell in YOLOv3 to v5 and v7, all of which have an objectness.
const ANCHORS_PER_CELL: usize = 3;

impl Detector {
    pub(in crate::task) fn find(origins: &Origins, evidence: Evidence) -> Option<Self> {
        let finder = Finder { origins, evidence };
        let outputs = || origins.outputs().map(|(output, _)| output);
        finder.postprocess().or_else(|| {
            origins.picture().map(drop).or((evidence == Evidence::ShapesAlone).then_some(()))?;
            let separate = outputs().find_map(|output| finder.separate(output));
            separate.or_else(|| outputs().find_map(|it| finder.list(it).or(finder.head(it))))
        })
    }
}

struct Finder<'a> {
    origins: &'a Origins<'a>,
    evidence: Evidence,
}

impl Finder<'_> {
    /// The items of an output, and all its columns.
    fn table(&self, output: usize) -> Option<(usize, Columns)> {
        let (items, rows, count) = match *self.origins.body.outputs[output].ty.shape() {
            [rows, count] => (1, rows, count),
            [items, rows, count] | [items, rows, 1, count] => (items, rows, count),
            _ => return None,
        };
        Some((
            items,
            Columns { output, first: 0, count, table: [rows, count], is_transposed: false },
        ))
    }

    fn origin(&self, columns: Columns, column: usize) -> Origin {
        self.origins.of(columns.output, columns.element(0, 0, column))
    }

    fn is_whole_number(&self, columns: Columns, column: usize) -> bool {
        matches!(self.origin(columns, column), Origin::Index | Origin::BestOf(_))
    }

    /// Straight from a product they are offsets from anchors, which the file does not hold.
    fn are_decoded(&self, boxes: Columns) -> bool {
        self.origin(boxes, 0) != Origin::Product
    }

    /// With a box for each anchor, and a score for each class.
    fn candidates(&self, items: usize, boxes: Columns, scores: Columns) -> Detector {
        let origin = self.origin(scores, 0);
        // Only with a background can the shares of the classes add up to 1.
        let background = usize::from(origin == Origin::Softmax && scores.count > 1);
        Detector {
            items,
            classes: Some(scores.count - background),
            boxes,
            coordinates: Coordinates::XFirst,
            scores: scores.part(background, scores.count - background),
            has_logits: origin == Origin::Product,
            objectness: None,
            class: None,
            is_list: false,
            picture: self.origins.picture().map_or([1; 2], |[height, width, _]| [height, width]),
        }
    }

    /// TFLite's operator. Converters put its results in different orders.
    fn postprocess(&self) -> Option<Detector> {
        let body = self.origins.body;
        let (results, operation) = body.primitives.iter().find_map(|it| {
            let Operation::DetectionPostprocess(operation) = &it.operation else { return None };
            Some((&it.outputs, operation))
        })?;
        let &[items, rows, _] = body.operands[results[0]].shape() else { return None };
        let [boxes, class, scores] = [(0, 4), (1, 1), (2, 1)].map(|(result, count)| {
            let (output, _) = self.origins.outputs().find(|&(output, port)| {
                self.origins.source(output, 0) == results[result]
                    && port.ty.element_count() == items * rows * count
            })?;
            Some(Columns { output, first: 0, count, table: [rows, count], is_transposed: false })
        });
        let columns = body.operands[operation.scores].shape()[2];
        Some(Detector {
            classes: Some(columns - operation.options.background_classes),
            coordinates: Coordinates::Edges,
            class,
            is_list: true,
            ..self.candidates(items, boxes?, scores?)
        })
    }

    /// Boxes in `output`, with scores and perhaps classes in outputs of their own.
    fn separate(&self, output: usize) -> Option<Detector> {
        let (items, boxes) = self.table(output).filter(|(_, boxes)| boxes.count == 4)?;
        let rows = boxes.table[0];
        if !self.are_decoded(boxes) || (rows == 1 && self.evidence == Evidence::Operations) {
            return None;
        }
        let others = self.origins.outputs().filter_map(|(other, port)| {
            let count = port.ty.element_count() / (items * rows);
            let fits = port.ty.element_count() == items * rows
                || self.table(other).is_some_and(|it| (it.0, it.1.table[0]) == (items, rows));
            let is_named_class = [port.name(), port.signature_name().unwrap_or_default()]
                .iter()
                .any(|name| name.ends_with("classes") || name.ends_with("labels"));
            let columns = Columns { output: other, count, table: [rows, count], ..boxes };
            let is_class = count == 1 && (is_named_class || self.is_whole_number(columns, 0));
            (fits && other != output).then_some((columns, is_class))
        });
        let class = others.clone().find(|&(_, is_class)| is_class).map(|(columns, _)| columns);
        // Key points may have a row for each box too.
        let (scores, _) =
            others.filter(|(_, is_class)| !is_class).min_by_key(|&(columns, _)| {
                let is_share =
                    matches!(self.origin(columns, 0), Origin::Logistic | Origin::Softmax);
                (class.is_some() && columns.count > 1, !is_share, columns.count > 1)
            })?;
        let detector = self.candidates(items, boxes, scores);
        Some(Detector {
            classes: detector.classes.filter(|_| class.is_none()),
            coordinates: Coordinates::Either,
            class,
            is_list: self.origin(boxes, 0) == Origin::Picked,
            ..detector
        })
    }

    /// The chosen boxes in one table, whose whole numbers tell its layout.
    fn list(&self, output: usize) -> Option<Detector> {
        let (items, all) = self.table(output).filter(|(_, all)| matches!(all.count, 6 | 7))?;
        let whole = (0..all.count).filter(|&column| self.is_whole_number(all, column));
        let [boxes, score, class] = match (all.count, &Vec::from_iter(whole)[..]) {
            // Ultralytics' exports that need no suppression.
            (6, [5]) => [0, 4, 5],
            // These start with the item's number: YOLOv7's, and those of PINTO's model zoo.
            (7, [0, 5]) => [1, 6, 5],
            (7, [0, 1]) => [3, 2, 1],
            _ => return None,
        };
        Some(Detector {
            classes: None,
            class: Some(all.part(class, 1)),
            is_list: true,
            ..self.candidates(items, all.part(boxes, 4), all.part(score, 1))
        })
    }

    /// A YOLO head: for each anchor a box, perhaps an objectness, the scores, and perhaps
    /// key points or the weights of a mask.
    fn head(&self, output: usize) -> Option<Detector> {
        let (items, mut all) = self.table(output)?;
        let [columns, rows] = all.table;
        if columns < rows {
            all = Columns { count: columns, table: [rows, columns], is_transposed: true, ..all };
        }
        if !(5..=MOST_COLUMNS).contains(&all.count) || !self.are_decoded(all) {
            return None;
        }
        let is_score = |&column: &usize| self.origin(all, column) == Origin::Logistic;
        let count = match ((4..all.count).take_while(is_score).count(), self.evidence) {
            (_, Evidence::Operations) if is_score(&0) && is_score(&3) => return None,
            (0, Evidence::Operations) => return None,
            (0, Evidence::ShapesAlone) => all.count - 4,
            (count, _) => count,
        };
        let source = |column| self.origins.source(output, all.element(0, 0, column));
        let has_objectness =
            count > 1 && (source(4) != source(5) || self.has_anchors(all.table[0]));
        let skipped = usize::from(has_objectness);
        Some(Detector {
            objectness: has_objectness.then(|| all.part(4, 1)),
            ..self.candidates(items, all.part(0, 4), all.part(4 + skipped, count - skipped))
        })
    }

    /// Whether `rows` is several boxes for each cell of some neighbouring grids.
    fn has_anchors(&self, rows: usize) -> bool {
        let Some([height, width, _]) = self.origins.picture() else { return false };
        let cells = STRIDES.map(|stride| height.div_ceil(stride) * width.div_ceil(stride));
        let mut grids = (1..=cells.len()).flat_map(|levels| cells.windows(levels));
        grids.any(|cells| ANCHORS_PER_CELL * cells.iter().sum::<usize>() == rows)
    }
}
