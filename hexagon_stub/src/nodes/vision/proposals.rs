//! The region proposals: the best of the boxes that anchors at each position of a map become.

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::vision::COORDINATE_STEP;
use hexbridge_graph::nodes::vision::detection::Ranking;
use hexbridge_graph::{Range, require};

use super::boxes::Regression;
use super::detection::{Candidate, overlap, rank, reuse, select, sides, write};
use super::{around, exp, groups};
use crate::simulation::Io;

/// The column and the row of the map that a box belongs to.
fn position(io: &Io, index: usize, anchors: usize) -> [f32; 2] {
    let (pixel, width) = (index / anchors, io.shape(0)[2]);
    [pixel % width, pixel / width].map(|at| at as f32)
}

/// Ranks the boxes, and keeps those that are large enough and overlap no better one.
fn choose(
    boxes: &mut Vec<Candidate>,
    ranking: Ranking,
    extra: f32,
    is_large: impl Fn(&Candidate) -> bool,
) {
    rank(boxes);
    boxes.truncate(ranking.most[0]);
    select(boxes, ranking.most[1], |kept, next| {
        is_large(next)
            && !kept
                .iter()
                .any(|kept| overlap(kept.corners, next.corners, extra) >= ranking.overlap)
    });
}

pub(super) fn from_floats(
    io: &mut Io,
    ranking: Ranking,
    stride: f32,
    corrects_ends: bool,
    boxes: &mut Vec<Candidate>,
) -> NodeResult<()> {
    let (scores, deltas, anchors) =
        (io.input::<f32>(0), groups::<f32, 4>(io, 1), groups::<f32, 4>(io, 3));
    let ([height, width, percent], depth) = (groups::<f32, 3>(io, 2)[0], io.shape(0)[3]);
    let regression = Regression { image: [width, height], corrects_ends, limits_growth: false };
    let least_side = ranking.least_side * percent / 100.0;
    reuse(boxes, deltas.len())?;
    for (index, &deltas) in deltas.iter().enumerate() {
        let (anchor, shift) =
            (index % anchors.len(), position(io, index, anchors.len()).map(|at| at * stride));
        let corners = regression.apply(anchors[anchor], shift, deltas);
        // Scores for the background, if there are any, come first.
        let score = scores[(index / anchors.len() + 1) * depth - anchors.len() + anchor];
        require!(!score.is_nan(), X2, "the score of box {index} is a NaN");
        if sides(corners, 1.0).iter().all(|&side| side >= least_side) {
            boxes.push(Candidate { corners, score, class: 0, index });
        }
    }
    choose(boxes, ranking, 1.0, |_| true);
    let regions = io.output::<[f32; 5]>(0);
    write(
        regions,
        boxes,
        [0.0, -1.0, -1.0, -1.0, -1.0],
        |&Candidate { corners: [a, b, c, d], .. }| [0.0, a, b, c, d],
    );
    if depth > anchors.len() {
        regions[0][0] = boxes.len() as f32;
    }
    write(io.output(1), boxes, 0.0, |kept| kept.score);
    Ok(())
}

pub(super) fn from_codes(
    io: &mut Io,
    ranking: Ranking,
    [down, across]: [f32; 2],
    range: Range,
    boxes: &mut Vec<Candidate>,
) -> NodeResult<()> {
    let (deltas, anchors) = (groups::<u8, 4>(io, 3), groups::<i16, 4>(io, 6));
    let [height, width] = groups::<u16, 2>(io, 9)[0].map(|side| f32::from(side) * COORDINATE_STEP);
    reuse(boxes, deltas.len())?;
    boxes.extend(deltas.iter().zip(io.input::<u8>(0)).enumerate().map(
        |(index, (deltas, &score))| {
            let anchor = anchors[index % anchors.len()].map(|end| f32::from(end) * COORDINATE_STEP);
            let deltas = deltas.map(|code| range.step().mul_add(code.into(), range.min));
            let (side, position) = (sides(anchor, 0.0), position(io, index, anchors.len()));
            let centre = [0, 1].map(|axis| {
                (anchor[axis] + anchor[axis + 2]) / 2.0
                    + position[axis] * [across, down][axis]
                    + side[axis] * deltas[axis]
            });
            let moved = around(centre, [0, 1].map(|axis| side[axis] * exp(deltas[axis + 2])));
            let corners = std::array::from_fn(|corner| {
                moved[corner].max(0.0).min([width, height][corner % 2])
            });
            Candidate { corners, score: score.into(), class: 0, index }
        },
    ));
    choose(boxes, ranking, 0.0, |next| {
        sides(next.corners, 0.0).iter().all(|&side| side >= ranking.least_side)
    });
    let list = [1, 1, 1, boxes.len()];
    write(io.output_of_shape(0, list)?, boxes, 0, |kept| kept.score as u8);
    let corners = bytemuck::cast_slice_mut(io.output_of_shape::<u16>(3, [1, 1, boxes.len(), 4])?);
    write(corners, boxes, [0; 4], |kept| {
        kept.corners.map(|end| (end / COORDINATE_STEP + 0.5) as u16)
    });
    io.output_of_shape::<i32>(6, list)?.fill(0);
    Ok(())
}
