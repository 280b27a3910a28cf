//! Boxes: their overlap, their suppression, and the pairing of two lists.

/// The score from which a box counts, unless the user gives another.
pub const DEFAULT_SCORE_THRESHOLD: f64 = 0.25;
/// The intersection over union from which two boxes of one class are of the same object.
const SAME_OBJECT: f64 = 0.5;
/// The most boxes that suppression keeps.
const MOST_BOXES: usize = 300;

/// An object that a detector has found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    /// Top, left, bottom and right, where the picture goes from 0 to 1. A box may reach beyond it.
    pub edges: [f64; 4],
    /// Counted from 0, without a background class.
    pub class: usize,
    /// From 0 to 1.
    pub score: f64,
    /// Its place among the boxes that the model gives for its item.
    pub(crate) row: usize,
}

impl Detection {
    /// The intersection over union, or 0 between classes.
    pub(crate) fn overlap(&self, other: &Self) -> f64 {
        if self.class == other.class { overlap(self.edges, other.edges) } else { 0.0 }
    }
}

/// The intersection over union. It is 1 between equal boxes, even empty ones.
pub(crate) fn overlap(a: [f64; 4], b: [f64; 4]) -> f64 {
    let area =
        |[top, left, bottom, right]: [f64; 4]| (bottom - top).max(0.0) * (right - left).max(0.0);
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if a.map(f64::to_bits) == b.map(f64::to_bits) {
        1.0
    } else {
        shared / (area(a) + area(b) - shared)
    }
}

/// For each expected box in turn, the found one of the same object that overlaps it most and is still free.
pub(crate) fn partners<T>(
    found: &[T],
    expected: &[T],
    overlap: impl Fn(&T, &T) -> f64,
) -> Vec<Option<usize>> {
    let mut is_taken = vec![false; found.len()];
    let partner = |wanted: &T| {
        // Backwards, so that the first of equals wins.
        let free = (0..found.len()).rev().filter(|&other| !is_taken[other]);
        let overlaps = free.map(|other| (other, overlap(wanted, &found[other])));
        let close = overlaps.filter(|&(_, overlap)| overlap >= SAME_OBJECT);
        let (best, _) = close.max_by(|a, b| a.1.total_cmp(&b.1))?;
        is_taken[best] = true;
        Some(best)
    };
    expected.iter().map(partner).collect()
}

/// Keeps the best box of each object. `candidates` has the best first.
pub(super) fn suppress(candidates: Vec<Detection>) -> Vec<Detection> {
    let mut kept = Vec::<Detection>::new();
    for candidate in candidates {
        if kept.len() == MOST_BOXES {
            break;
        }
        if !kept.iter().any(|better| better.overlap(&candidate) >= SAME_OBJECT) {
            kept.push(candidate);
        }
    }
    kept
}
