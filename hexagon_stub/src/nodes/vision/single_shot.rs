//! `SsdDetectionOut`, as it runs when one thread takes all classes.

use std::cmp::Ordering;

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::vision::detection::{BoxCode, SingleShot};

use super::detection::{Candidate, overlap, reuse, sides, write};
use super::{Corners, around, groups, quick_exp};
use crate::nodes::dequantize_from;
use crate::nodes::quant8::code_of;
use crate::simulation::Io;

/// The runtime's bounded heap. When it is full, a newcomer replaces the last leaf, good or bad.
struct Heap<'a> {
    items: &'a mut Vec<Candidate>,
    capacity: usize,
    order: fn(&Candidate, &Candidate) -> Ordering,
}

impl Heap<'_> {
    fn is_full(&self) -> bool {
        self.items.len() == self.capacity
    }

    fn beats(&self, a: usize, b: usize) -> bool {
        a < self.items.len() && (self.order)(&self.items[a], &self.items[b]).is_gt()
    }

    fn push(&mut self, item: Candidate) {
        self.items.truncate(self.capacity - 1);
        let mut at = self.items.len();
        self.items.push(item);
        while at > 0 && self.beats(at, (at - 1) / 2) {
            self.items.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }

    fn pop(&mut self) -> Option<Candidate> {
        let (top, mut at) = ((!self.items.is_empty()).then(|| self.items.swap_remove(0))?, 0);
        loop {
            let children = [2 * at + 1, 2 * at + 2].into_iter();
            let best =
                children.fold(at, |best, child| if self.beats(child, best) { child } else { best });
            if best == at {
                return Some(top);
            }
            self.items.swap(at, best);
            at = best;
        }
    }
}

fn by_score(a: &Candidate, b: &Candidate) -> Ordering {
    a.score.total_cmp(&b.score)
}

/// The runtime subtracts words that hold score and index, so scores 128 apart compare wrongly.
fn by_wrapped_word(a: &Candidate, b: &Candidate) -> Ordering {
    let word = |item: &Candidate| ((item.score as i32) << 24) + item.index as i32;
    word(a).wrapping_sub(word(b)).cmp(&0)
}

fn decode(io: &Io, spec: SingleShot, index: usize) -> NodeResult<Corners> {
    let (locations, priors, mut deltas) =
        (groups::<u8, 4>(io, 0), groups::<f32, 4>(io, 13), [0.0; 4]);
    dequantize_from(spec.locations, &locations[index], &mut deltas);
    let variances = if spec.has_variances { priors[locations.len() + index] } else { [1.0; 4] };
    let (prior, side) = (priors[index], sides(priors[index], 0.0));
    let moved = |at: usize, from: f32| (variances[at] * deltas[at]).mul_add(side[at % 2], from);
    let grown = |axis: usize| {
        quick_exp(variances[axis + 2] * deltas[axis + 2]).map(|growth| growth * side[axis])
    };
    Ok(match spec.code {
        BoxCode::Corners => std::array::from_fn(|at| variances[at].mul_add(deltas[at], prior[at])),
        BoxCode::CornersBySize => std::array::from_fn(|at| moved(at, prior[at])),
        BoxCode::CentreAndSize => around(
            [0, 1].map(|axis| moved(axis, (prior[axis] + prior[axis + 2]) / 2.0)),
            [grown(0)?, grown(1)?],
        ),
    })
}

/// Boxes that only touch, or are inside out, have nothing in common.
fn jaccard(a: Corners, b: Corners) -> f32 {
    let share = overlap(a, b, 0.0);
    if share > 0.0 { share } else { 0.0 }
}

pub(super) fn detect(
    io: &mut Io,
    spec: SingleShot,
    [ranked, kept, found]: &mut [Vec<Candidate>; 3],
) -> NodeResult<()> {
    let (scores, least_score) = (io.input::<u8>(3), code_of(spec.least_score, spec.scores));
    reuse(ranked, spec.most[0].max(spec.most[1]))?;
    reuse(found, spec.most[1])?;
    let mut ranked = Heap { items: ranked, capacity: spec.most[0], order: by_wrapped_word };
    let mut found = Heap { items: found, capacity: spec.most[1], order: by_score };
    for class in (0..spec.classes).filter(|&class| class as i32 != spec.background) {
        for (index, &score) in scores[class..].iter().step_by(spec.classes).enumerate() {
            if score >= least_score {
                ranked.push(Candidate {
                    corners: decode(io, spec, index)?,
                    score: score.into(),
                    class,
                    index,
                });
            }
        }
        reuse(kept, spec.most[1])?;
        let mut most_overlap = spec.overlap;
        while let Some(next) = ranked.pop() {
            let is_beaten =
                found.is_full() && found.items.last().is_some_and(|last| next.score < last.score);
            if is_beaten
                || kept.len() == spec.most[1]
                || kept.iter().any(|kept| jaccard(next.corners, kept.corners) > most_overlap)
            {
                continue;
            }
            kept.push(next);
            found.push(next);
            if spec.tightening < 1.0 && most_overlap > 0.5 {
                most_overlap *= spec.tightening;
            }
        }
    }
    // They pass through one more heap, which reorders equal scores.
    let mut merged = Heap { items: ranked.items, capacity: spec.most[1], order: by_score };
    std::iter::from_fn(|| found.pop()).for_each(|item| merged.push(item));
    reuse(kept, spec.most[1])?;
    kept.extend(std::iter::from_fn(|| merged.pop()));
    io.output::<i32>(0).fill(0);
    write(io.output(1), kept, 0, |kept| kept.class as i32);
    write(io.output(2), kept, code_of(0.0, spec.scores), |kept| kept.score as u8);
    (0..4).for_each(|corner| write(io.output(5 + corner), kept, 0.0, |kept| kept.corners[corner]));
    Ok(())
}
