//! Non-maximum suppression of boxes that are decoded already.

use super::detection::intersection_over_union;
use super::{Corners, elements_mut};

/// How boxes compete.
#[derive(Clone, Copy, Debug)]
pub struct Suppressor {
    /// A box is dropped from this intersection over union on.
    pub iou_threshold: f32,
    /// A box is dropped unless its score is above this.
    pub score_threshold: f32,
    /// Above 0, a lesser overlap multiplies the score by `exp(-iou^2 / (2 * sigma))`.
    pub sigma: f32,
}

/// A box's index, and the bits of its score so far.
type Candidate = [u32; 2];

impl Suppressor {
    /// The bytes of scratch memory that a run on so many boxes needs.
    pub fn scratch_len(boxes: usize) -> usize {
        boxes.saturating_mul(size_of::<Candidate>())
    }

    /// Writes the indexes and the scores of the best boxes, then zeros, and gives their number.
    /// Of equal scores the first wins. Any two opposite corners make a box.
    pub fn run(
        self,
        (boxes, scores): (&[Corners], &[f32]),
        (indexes, best_scores): (&mut [i32], &mut [f32]),
        scratch: &mut [u8],
    ) -> usize {
        let corners = |index: u32| {
            let [y, x, other_y, other_x] = boxes[index as usize];
            [y.min(other_y), x.min(other_x), y.max(other_y), x.max(other_x)]
        };
        let mut candidates = elements_mut::<Candidate>(scratch);
        candidates.iter_mut().zip(0..).for_each(|(slot, index)| *slot = [index, 0]);
        let mut best = self.rescore(&mut candidates, |index, _| scores[index as usize]);
        let (most, mut count) = (indexes.len().min(candidates.len()), 0);
        indexes.fill(0);
        best_scores.fill(0.0);
        while let Some((winner, score)) = best.filter(|_| count < most) {
            (indexes[count], best_scores[count]) = (winner as i32, score);
            count += 1;
            // As in LiteRT, the winner too goes only by its overlap with itself.
            let winner = corners(winner);
            best = self.rescore(&mut candidates, |index, score| {
                match intersection_over_union(corners(index), winner) {
                    iou if iou >= self.iou_threshold => f32::NEG_INFINITY,
                    iou if self.sigma > 0.0 => score * libm::expf(-0.5 / self.sigma * iou * iou),
                    _ => score,
                }
            });
        }
        count
    }

    /// Gives each candidate a new score, keeps those that pass, and gives the best.
    fn rescore(
        self,
        candidates: &mut &mut [Candidate],
        new_score: impl Fn(u32, f32) -> f32,
    ) -> Option<(u32, f32)> {
        let (all, mut kept, mut best) = (std::mem::take(candidates), 0, None);
        for at in 0..all.len() {
            let [index, bits] = all[at];
            let score = new_score(index, f32::from_bits(bits));
            if score > self.score_threshold {
                all[kept] = [index, score.to_bits()];
                kept += 1;
                best = best.filter(|&(_, highest)| highest >= score).or(Some((index, score)));
            }
        }
        *candidates = &mut all[..kept];
        best
    }
}
