//! How far two sides predict the same, in the terms of their task.

use std::collections::BTreeMap;

use super::Sides;
use crate::task::{Detection, Mask, ScoredClass, TOP_CLASSES, partners};

/// The counts for one prediction, or for many.
#[derive(Clone, Debug, PartialEq)]
pub enum Agreement {
    /// Of a classifier.
    Classes(ClassAgreement),
    /// Of a detector.
    Boxes(BoxAgreement),
    /// Of a segmenter.
    Masks(MaskAgreement),
}

/// Counts of a classifier's predictions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ClassAgreement {
    /// All of them: the samples, times the batch.
    pub items: usize,
    /// Those with the same top class.
    pub top1: usize,
    /// Those where the baseline's top class is among the model's five, however a tie is broken.
    pub top5: usize,
    /// Those with different top classes, to which one side gives equal scores.
    pub ties: usize,
}

/// Counts of a detector's boxes that reach the score threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BoxAgreement {
    /// Objects that both sides find.
    pub matched: usize,
    /// Boxes that only this side has.
    pub unmatched: Sides<usize>,
    overlap_sum: f64,
}

/// Counts of a segmenter's pixels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MaskAgreement {
    /// For each class, the pixels that both sides give it, and those that either does.
    classes: BTreeMap<u16, [u64; 2]>,
    pixels: u64,
}

/// `None` if there is no whole.
fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

impl Agreement {
    /// The main figure, from 0 to 1: the top-1 agreement, the share of boxes that are matched, or the
    /// overlap of the masks. `None` if neither side found anything.
    pub fn share(&self) -> Option<f64> {
        match self {
            Self::Classes(it) => share(it.top1 as f64, it.items as f64),
            Self::Boxes(it) => share(it.matched as f64, it.objects() as f64),
            Self::Masks(it) => share(it.foreground()[0] as f64, it.foreground()[1] as f64),
        }
    }

    /// The predictions, boxes or pixels on which the sides differ.
    pub(super) fn differences(&self) -> u64 {
        match self {
            Self::Classes(it) => (it.items - it.top1) as u64,
            Self::Boxes(it) => (it.objects() - it.matched) as u64,
            Self::Masks(it) => it.pixels - it.same_pixels(),
        }
    }

    pub(super) fn merged(mut self, other: &Self) -> Self {
        match (&mut self, other) {
            (Self::Classes(sum), Self::Classes(more)) => {
                sum.items += more.items;
                sum.top1 += more.top1;
                sum.top5 += more.top5;
                sum.ties += more.ties;
            }
            (Self::Boxes(sum), Self::Boxes(more)) => {
                sum.matched += more.matched;
                sum.unmatched.model += more.unmatched.model;
                sum.unmatched.baseline += more.unmatched.baseline;
                sum.overlap_sum += more.overlap_sum;
            }
            (Self::Masks(sum), Self::Masks(more)) => {
                sum.pixels += more.pixels;
                for (&class, [both, either]) in &more.classes {
                    let counts = sum.classes.entry(class).or_default();
                    *counts = [counts[0] + both, counts[1] + either];
                }
            }
            _ => unreachable!("an evaluation has one task"),
        }
        self
    }
}

impl ClassAgreement {
    pub(super) fn of(scores: Sides<&[f64]>, top: Sides<&[ScoredClass]>) -> Self {
        let (Some(found), Some(expected)) = (top.model.first(), top.baseline.first()) else {
            return Self { items: 1, ..Self::default() };
        };
        let is_same = found.class == expected.class;
        let own_score = scores.model[expected.class];
        let as_good = scores.model.iter().filter(|&&score| score >= own_score).count();
        let is_tie = own_score == found.score || scores.baseline[found.class] == expected.score;
        Self {
            items: 1,
            top1: is_same.into(),
            top5: (is_same || (1..=TOP_CLASSES).contains(&as_good)).into(),
            ties: (is_tie && !is_same).into(),
        }
    }
}

/// The boxes of one object. One side may lack it.
pub(super) type Object = Sides<Option<Detection>>;

/// Pairs the boxes of two sides, and keeps the objects that reach `threshold` on either.
pub(super) fn objects(boxes: Sides<&[Detection]>, threshold: f64) -> Vec<Object> {
    let partners = partners(boxes.model, boxes.baseline, Detection::overlap);
    let mut unmatched = Vec::from_iter(boxes.model.iter().copied().map(Some));
    let paired = boxes.baseline.iter().zip(partners).map(|(&expected, partner)| Sides {
        model: partner.and_then(|found| unmatched[found].take()),
        baseline: Some(expected),
    });
    let mut objects = Vec::from_iter(paired);
    objects.extend(unmatched.into_iter().map(|model| Sides { model, baseline: None }));
    objects.retain(|it| it.model.iter().chain(&it.baseline).any(|it| it.score >= threshold));
    objects
}

impl BoxAgreement {
    pub(super) fn of(objects: &[Object]) -> Self {
        let mut counts = Self::default();
        for object in objects {
            match (object.model, object.baseline) {
                (Some(found), Some(expected)) => {
                    counts.matched += 1;
                    counts.overlap_sum += found.overlap(&expected);
                }
                (Some(_), None) => counts.unmatched.model += 1,
                (None, _) => counts.unmatched.baseline += 1,
            }
        }
        counts
    }

    /// Those that either side finds.
    pub fn objects(&self) -> usize {
        self.matched + self.unmatched.model + self.unmatched.baseline
    }

    /// The mean intersection over union of the matched boxes.
    pub fn mean_overlap(&self) -> Option<f64> {
        share(self.overlap_sum, self.matched as f64)
    }
}

impl MaskAgreement {
    pub(super) fn of(masks: Sides<&Mask>) -> Self {
        let pixels = || masks.model.classes.iter().zip(&masks.baseline.classes);
        let last = pixels().map(|(&found, &expected)| found.max(expected)).max().unwrap_or(0);
        let mut counts = vec![[0, 0]; usize::from(last) + 1];
        for (&found, &expected) in pixels() {
            counts[usize::from(found)][1] += 1;
            counts[usize::from(expected)][usize::from(found != expected)] += 1;
        }
        let classes = (0..=last).zip(counts).filter(|(_, [_, either])| *either > 0).collect();
        Self { classes, pixels: pixels().count() as u64 }
    }

    fn same_pixels(&self) -> u64 {
        self.classes.values().map(|[both, _]| both).sum()
    }

    /// The pixels of one class on both sides, and all pixels, without those that both take as background.
    fn foreground(&self) -> [u64; 2] {
        let background = self.classes.get(&0).map_or(0, |[both, _]| *both);
        [self.same_pixels() - background, self.pixels - background]
    }

    /// The share of all pixels that have the same class.
    pub fn pixel_share(&self) -> f64 {
        self.same_pixels() as f64 / self.pixels as f64
    }

    /// The intersection over union of each class that occurs, averaged.
    pub fn mean_class_overlap(&self) -> f64 {
        let overlaps = self.classes.values().map(|&[both, either]| both as f64 / either as f64);
        overlaps.sum::<f64>() / self.classes.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::top_classes;

    #[test]
    fn ties_and_nan_never_pass_for_agreement() {
        let nan = f64::NAN;
        let baseline = [0.0, 9.0, 0.0, 1.0, 0.0, 0.0, 0.0];
        let cases = [
            ([1.0, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0], [1, 1, 0]),
            ([9.0, 9.0, 0.0, 0.0, 0.0, 0.0, 0.0], [0, 1, 1]),
            ([5.0, 1.0, 4.0, 3.0, 2.0, 0.0, 0.0], [0, 1, 0]),
            ([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 9.0], [0, 0, 0]),
            ([0.0, nan, 0.0, 9.0, 0.0, 0.0, 0.0], [0, 0, 0]),
            ([nan; 7], [0, 0, 0]),
        ];
        for (model, expected) in cases {
            let scores = Sides { model: &model[..], baseline: &baseline };
            let top = scores.map(|scores| top_classes(scores));
            let counts = ClassAgreement::of(scores, top.map(|top| &top[..]));
            assert_eq!([counts.top1, counts.top5, counts.ties], expected, "{model:?}");
        }
    }

    #[test]
    fn boxes_match_by_class_and_overlap_and_across_the_threshold() {
        let at = |left, class, score| Detection {
            edges: [0.0, left, 1.0, left + 1.0],
            class,
            score,
            row: 0,
        };
        let baseline = [at(0.0, 0, 0.9), at(2.0, 0, 0.8), at(4.0, 0, 0.7), at(6.0, 0, 0.4)];
        let model =
            [at(2.25, 0, 0.9), at(0.0, 1, 0.8), at(6.0, 0, 0.6), at(4.5, 0, 0.6), at(9.0, 0, 0.4)];
        let counts = BoxAgreement::of(&objects(Sides { model: &model, baseline: &baseline }, 0.5));
        assert_eq!((counts.matched, counts.unmatched), (2, Sides { model: 2, baseline: 2 }));
        assert_eq!(counts.mean_overlap(), Some(0.8));
    }

    #[test]
    fn the_overlap_of_masks_leaves_out_the_common_background() {
        let of = |model: [u16; 6], baseline: [u16; 6]| {
            let mask = |classes: &[u16; 6]| Mask { width: 3, height: 2, classes: classes.to_vec() };
            MaskAgreement::of(Sides { model: &mask(&model), baseline: &mask(&baseline) })
        };
        let counts = of([0, 0, 0, 1, 1, 7], [0, 0, 1, 1, 7, 7]);
        assert_eq!(counts.pixel_share(), 4.0 / 6.0);
        assert_eq!(counts.mean_class_overlap(), (2.0 / 3.0 + 1.0 / 3.0 + 1.0 / 2.0) / 3.0);
        let empty = Agreement::Masks(of([0; 6], [0; 6]));
        assert_eq!(empty.share(), None);
        assert_eq!(empty.merged(&Agreement::Masks(counts)).share(), Some(0.5));
    }
}
