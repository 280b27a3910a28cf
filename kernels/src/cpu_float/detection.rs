//! The last stage of a single-shot detector: decodes boxes and suppresses those that overlap.

use super::{Source, Storage, elements_mut, largest};
use crate::isa::Isa;

/// Top, left, bottom and right.
pub type Corners = [f32; 4];

/// The sizes and the parameters of a detector.
#[derive(Clone, Copy, Debug)]
pub struct Detector {
    /// The number of anchors.
    pub anchors: usize,
    /// The deltas of one anchor: y, x, height, width and any others.
    pub encoding: usize,
    /// The scores of one anchor.
    pub columns: usize,
    /// The leading scores that are no class.
    pub background: usize,
    /// What the first four deltas are divided by.
    pub scales: [f32; 4],
    /// How boxes compete.
    pub suppression: Suppression,
    /// The most boxes to give.
    pub most: usize,
    /// The lowest score to consider.
    pub score_threshold: f32,
    /// The intersection over union above which the weaker of two boxes is dropped.
    pub iou_threshold: f32,
}

/// How boxes compete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suppression {
    /// Within each class, which keeps this many at most.
    ByClass(usize),
    /// All together, by their best score. A box is given for each of this many best classes.
    ByBestScore(usize),
}

/// A box with one class.
#[derive(Clone, Copy, Debug)]
pub struct Detection {
    /// The box's place among those that are given, from 0.
    pub rank: usize,
    /// The class's place among those given for this box, from 0.
    pub choice: usize,
    /// The box.
    pub corners: Corners,
    /// The class, from 0.
    pub class: usize,
    /// The score of the box for the class.
    pub score: f32,
}

/// A number that ascends as the score descends.
#[inline]
pub fn descending_key(score: f32) -> u32 {
    // Adding zero makes -0 equal to 0.
    let bits = (score + 0.0).to_bits();
    if bits >> 31 == 0 { !bits ^ (1 << 31) } else { bits }
}

/// A number that ascends as the score descends, and with the index among equal scores.
fn ranked(score: f32, index: usize) -> u64 {
    u64::from(descending_key(score)) << 32 | index as u64
}

fn index(ranked: u64) -> usize {
    ranked as u32 as usize
}

pub(super) fn intersection_over_union(a: Corners, b: Corners) -> f32 {
    let area =
        |[top, left, bottom, right]: Corners| (bottom - top).max(0.0) * (right - left).max(0.0);
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}

/// Writes `items` to the start of `room`, and gives that part.
fn list(room: &mut [u64], items: impl Iterator<Item = u64>) -> &mut [u64] {
    let len = room.iter_mut().zip(items).map(|(slot, item)| *slot = item).count();
    &mut room[..len]
}

impl Detector {
    fn classes(&self) -> usize {
        self.columns - self.background
    }

    /// The lengths of the candidates, of the winners, of the kept boxes and of the float scores.
    fn scratch_lens(&self, scores: Storage) -> [usize; 4] {
        let (kept, pairs) = (self.most.min(self.anchors), self.anchors * self.columns);
        let winners = (self.most.min(pairs) + kept).max(self.classes());
        [self.anchors, winners, kept, if scores == Storage::F32 { 0 } else { pairs }]
    }

    /// The bytes of scratch memory that a run on scores of this type needs.
    pub fn scratch_len(&self, scores: Storage) -> usize {
        let [candidates, winners, kept, floats] = self.scratch_lens(scores);
        let bytes = [(candidates, 8), (winners, 8), (kept, 16), (floats, 4)];
        bytes
            .iter()
            .fold(0, |total: usize, (len, size)| total.saturating_add(len.saturating_mul(*size)))
    }

    /// Calls `emit` for each detection of one image, best first.
    pub fn run(
        &self,
        isa: Isa,
        [deltas, scores, anchors]: [Source; 3],
        scratch: &mut [u8],
        emit: &mut dyn FnMut(Detection),
    ) {
        let [candidates, winners, kept, floats] = self.scratch_lens(scores.1.storage);
        let (lists, rest) = scratch.split_at_mut(8 * (candidates + winners));
        let (candidates, winners) = elements_mut::<u64>(lists).split_at_mut(candidates);
        let (kept, rest) = rest.split_at_mut(16 * kept);
        let kept = elements_mut::<Corners>(kept);
        let scores = match scores.1.storage {
            Storage::F32 => super::elements(scores.0),
            Storage::I32 | Storage::I16 | Storage::U16 | Storage::I8 | Storage::U8 => {
                scores.read(isa, 0, &mut elements_mut(rest)[..floats])
            }
        };
        let class_scores =
            |anchor: usize| &scores[anchor * self.columns..][self.background..self.columns];
        let decode = |anchor| self.decode(isa, deltas, anchors, anchor);
        match self.suppression {
            Suppression::ByBestScore(choices) => {
                let best = (0..self.anchors).map(|anchor| largest(class_scores(anchor)));
                let survivors = self.suppress(best, &decode, candidates, kept);
                for (rank, (&survivor, &corners)) in survivors.iter().zip(&*kept).enumerate() {
                    let scores = class_scores(index(survivor));
                    let order = list(winners, scores.iter().zip(0..).map(|(&s, at)| ranked(s, at)));
                    order.sort_unstable();
                    for (choice, class) in
                        order.iter().copied().map(index).take(choices).enumerate()
                    {
                        emit(Detection { rank, choice, corners, class, score: scores[class] });
                    }
                }
            }
            Suppression::ByClass(each) => {
                let (mut count, each) = (0, each.min(kept.len()));
                for class in 0..self.classes() {
                    let scores = (0..self.anchors).map(|anchor| class_scores(anchor)[class]);
                    let survivors = self.suppress(scores, &decode, candidates, &mut kept[..each]);
                    // Counting on through the classes puts the lower class first among equal scores.
                    let pairs = survivors.iter().map(|rank| rank + (class * self.anchors) as u64);
                    count += list(&mut winners[count..], pairs).len();
                    if count > self.most {
                        winners[..count].select_nth_unstable(self.most);
                        count = self.most;
                    }
                }
                winners[..count].sort_unstable();
                for (rank, pair) in winners[..count].iter().copied().map(index).enumerate() {
                    let (class, anchor) = (pair / self.anchors, pair % self.anchors);
                    let (corners, score) = (decode(anchor), class_scores(anchor)[class]);
                    emit(Detection { rank, choice: 0, corners, class, score });
                }
            }
        }
    }

    /// Gives the [`ranked`] anchors that no better one overlaps, as many as `kept` holds, and
    /// writes their boxes there.
    fn suppress<'a>(
        &self,
        scores: impl Iterator<Item = f32>,
        decode: &dyn Fn(usize) -> Corners,
        room: &'a mut [u64],
        kept: &mut [Corners],
    ) -> &'a [u64] {
        let passing = scores.zip(0..).filter(|&(score, _)| score >= self.score_threshold);
        let candidates = list(room, passing.map(|(score, anchor)| ranked(score, anchor)));
        candidates.sort_unstable();
        let mut count = 0;
        for at in 0..candidates.len() {
            if count == kept.len() {
                break;
            }
            let corners = decode(index(candidates[at]));
            let overlaps = |&other| intersection_over_union(corners, other) > self.iou_threshold;
            if !kept[..count].iter().any(overlaps) {
                (kept[count], candidates[count]) = (corners, candidates[at]);
                count += 1;
            }
        }
        &candidates[..count]
    }

    fn decode(&self, isa: Isa, deltas: Source, anchors: Source, anchor: usize) -> Corners {
        let (mut delta, mut prior) = ([0.0; 4], [0.0; 4]);
        deltas.load(isa, anchor * self.encoding, &mut delta);
        anchors.load(isa, anchor * 4, &mut prior);
        let scaled = |at: usize| f64::from(delta[at]) / f64::from(self.scales[at]);
        let [(y, half_height), (x, half_width)] = [0, 1].map(|axis| {
            let size = f64::from(prior[axis + 2]);
            let centre = scaled(axis) * size + f64::from(prior[axis]);
            (centre as f32, (0.5 * scaled(axis + 2).exp() * size) as f32)
        });
        [y - half_height, x - half_width, y + half_height, x + half_width]
    }
}
