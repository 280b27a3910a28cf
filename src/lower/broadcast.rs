//! Two shapes that broadcast, in the DSP's four axes.

use hexbridge_graph::Shape;

use super::builder::four_axes;
use super::movement::fits_four_axes;
use super::{Lowered, decline};

/// Four axes for each of two shapes that broadcast. Beyond four, neighbours that broadcast alike become one.
pub(super) fn views(shapes: [&[usize]; 2]) -> Lowered<[Shape; 2]> {
    if shapes.iter().all(|shape| fits_four_axes(shape)) {
        return Ok(shapes.map(four_axes));
    }
    let rank = shapes[0].len().max(shapes[1].len());
    let sizes =
        |back: usize| shapes.map(|shape| shape.iter().rev().nth(back).map_or(1, |&size| size));
    let pairs: Vec<_> = (0..rank).rev().map(sizes).filter(|&pair| pair != [1, 1]).collect();
    let runs: Vec<_> =
        pairs.chunk_by(|a, b| a.map(|size| size == 1) == b.map(|size| size == 1)).collect();
    if runs.len() > 4 {
        decline!(
            Shape,
            "the shapes {:?} and {:?} need {} axes to broadcast, and the DSP's tensors have 4",
            shapes[0],
            shapes[1],
            runs.len()
        );
    }
    let merged = |side: usize| {
        runs.iter().map(|run| run.iter().map(|pair| pair[side]).product()).collect::<Vec<_>>()
    };
    Ok([0, 1].map(|side| four_axes(&merged(side))))
}
