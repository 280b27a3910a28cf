//! The nodes that choose among boxes with a score for each class.

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::vision::detection::{ByClass, Decay, Soft};
use hexbridge_graph::require;

use super::detection::{Candidate, overlap, rank, reuse, select, sides, write};
use super::{Corners, exp, groups};
use crate::simulation::Io;

pub(super) fn by_class(io: &mut Io, spec: ByClass, chosen: &mut Vec<Candidate>) -> NodeResult<()> {
    let [_, _, count, classes] = io.shape(1);
    let images = groups::<f32, 4>(io, 0)
        .chunks_exact(count)
        .zip(io.input::<u8>(1).chunks_exact(count * classes));
    for (image, (boxes, scores)) in images.enumerate() {
        reuse(chosen, scores.len())?;
        for (index, &score) in
            scores.iter().enumerate().filter(|&(_, &score)| score >= spec.least_score)
        {
            let corners =
                boxes[index / classes].map(|end| if end > 0.0 { end.min(1.0) } else { 0.0 });
            if sides(corners, 0.0).iter().product::<f32>() != 0.0 {
                chosen.push(Candidate {
                    corners,
                    score: score.into(),
                    class: index % classes,
                    index,
                });
            }
        }
        rank(chosen);
        select(chosen, spec.most, |kept, next| {
            let mut rivals = kept.iter().filter(|kept| kept.class == next.class);
            rivals.clone().count() < spec.most_per_class
                && !rivals.any(|kept| overlap(kept.corners, next.corners, 0.0) > spec.overlap)
        });
        let slots = image * spec.most..(image + 1) * spec.most;
        write(&mut io.output::<Corners>(0)[slots.clone()], chosen, [0.0; 4], |kept| kept.corners);
        write(&mut io.output(1)[slots.clone()], chosen, 0, |kept| kept.score as u8);
        write(&mut io.output(4)[slots], chosen, 0.0, |kept| kept.class as f32);
    }
    Ok(())
}

/// Moves the best of `rivals` to `chosen`, one by one. Each lowers the scores of those it overlaps.
fn decay(spec: Soft, rivals: &mut Vec<Candidate>, chosen: &mut Vec<Candidate>) {
    for _ in 0..spec.most {
        let scored = rivals.iter().enumerate().filter(|(_, rival)| rival.score > 0.0);
        let Some((best, _)) = scored.rev().max_by(|(_, a), (_, b)| a.score.total_cmp(&b.score))
        else {
            return;
        };
        let best = rivals.remove(best);
        chosen.push(best);
        rivals.retain_mut(|rival| {
            rival.score *= match (spec.decay, overlap(rival.corners, best.corners, 0.0)) {
                (Decay::Gaussian { sigma }, share) => exp(-share * share / sigma),
                (_, share) if share < spec.overlap => 1.0,
                (Decay::Linear, share) => 1.0 - share,
                (Decay::Hard, _) => 0.0,
            };
            rival.score >= spec.least_scores[1]
        });
    }
}

pub(super) fn softly(
    io: &mut Io,
    spec: Soft,
    chosen: &mut Vec<Candidate>,
    rivals: &mut Vec<Candidate>,
) -> NodeResult<()> {
    let (scores, boxes, images) = (io.input::<u8>(0), groups::<u16, 4>(io, 1), io.input::<i32>(2));
    require!(
        images.iter().all(|&image| image == images[0]),
        X12,
        "the boxes are of several images"
    );
    let largest = boxes.as_flattened().iter().max().copied().unwrap_or_default();
    require!(largest < 1 << 15, X12, "a box reaches the code {largest}");
    let classes = scores.len() / images.len();
    reuse(chosen, scores.len())?;
    // Class 0 is the background.
    for class in 1..classes {
        reuse(rivals, images.len())?;
        let candidates = (class..scores.len()).step_by(classes).map(|index| {
            let score = f32::from(scores[index]).mul_add(spec.scores.step(), spec.scores.min);
            Candidate { corners: boxes[index].map(f32::from), score, class, index }
        });
        rivals.extend(candidates.filter(|candidate| candidate.score > spec.least_scores[0]));
        decay(spec, rivals, chosen);
    }
    rank(chosen);
    chosen.truncate(spec.most);
    chosen.sort_unstable_by(|a, b| {
        a.class.cmp(&b.class).then(b.score.total_cmp(&a.score)).then(a.index.cmp(&b.index))
    });
    let (list, code) =
        ([1, 1, 1, chosen.len()], |score: f32| (score - spec.scores.min) / spec.scores.step());
    write(io.output_of_shape(0, list)?, chosen, 0, |kept| code(kept.score).round() as u8);
    let corners = bytemuck::cast_slice_mut(io.output_of_shape::<u16>(1, [1, 1, chosen.len(), 4])?);
    write(corners, chosen, [0; 4], |kept| boxes[kept.index]);
    write(io.output_of_shape(2, list)?, chosen, 0, |kept| kept.class as i32);
    io.output_of_shape(3, list)?.fill(images[0]);
    Ok(())
}
