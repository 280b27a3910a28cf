//! What the nodes share that rank boxes, and suppress those that overlap a better one.

use hexbridge_graph::nodes::vision::detection;
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_kernels::try_reuse;

use super::{Corners, proposals, single_shot, suppression};
use crate::nodes::out_of_memory;
use crate::simulation::{Io, Simulation};

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub corners: Corners,
    pub score: f32,
    pub class: usize,
    /// Its place in the input.
    pub index: usize,
}

/// The two sides of a box, if `extra` is added to each.
pub(super) fn sides(corners: Corners, extra: f32) -> [f32; 2] {
    [0, 1].map(|axis| corners[axis + 2] - corners[axis] + extra)
}

/// The share of their union that two boxes have in common, if `extra` is added to each side.
pub(super) fn overlap(a: Corners, b: Corners, extra: f32) -> f32 {
    let common = [a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])];
    let common = sides(common, extra).map(|side| side.max(0.0));
    let [a, b, common] = [sides(a, extra), sides(b, extra), common].map(|[x, y]| x * y);
    common / (a + b - common)
}

/// Puts the best first. Among equal scores the runtime leaves the order to its C library's `qsort`;
/// here they keep that of the input.
pub(super) fn rank(candidates: &mut [Candidate]) {
    candidates.sort_unstable_by(|a, b| {
        (b.score + 0.0).total_cmp(&(a.score + 0.0)).then(a.index.cmp(&b.index))
    });
}

/// Keeps up to `most` candidates, in order: those that `admits` takes, given the ones kept before.
pub(super) fn select(
    candidates: &mut Vec<Candidate>,
    most: usize,
    mut admits: impl FnMut(&[Candidate], &Candidate) -> bool,
) {
    let mut kept = 0;
    for next in 0..candidates.len() {
        if kept < most && admits(&candidates[..kept], &candidates[next]) {
            candidates[kept] = candidates[next];
            kept += 1;
        }
    }
    candidates.truncate(kept);
}

/// Writes something of each candidate to `output`, and fills the rest.
pub(super) fn write<T: Copy>(
    output: &mut [T],
    candidates: &[Candidate],
    fill: T,
    part: impl Fn(&Candidate) -> T,
) {
    output.fill(fill);
    output.iter_mut().zip(candidates).for_each(|(slot, candidate)| *slot = part(candidate));
}

/// Empties a list, and makes room for `count`.
pub(super) fn reuse(list: &mut Vec<Candidate>, count: usize) -> NodeResult<()> {
    try_reuse(list, count).map_err(out_of_memory)
}

pub(crate) struct Detection {
    spec: detection::Detection,
    /// Only their memory lasts from one execution to the next.
    lists: [Vec<Candidate>; 3],
}

impl Simulation for Detection {
    type Spec<'a> = detection::Detection;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self { spec, lists: Default::default() })
    }

    fn update(&mut self, spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<()> {
        self.spec = spec;
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        use detection::Detection::{ByClass, Proposals, QuantizedProposals, SingleShot, Soft};
        let [list, other, _] = &mut self.lists;
        match self.spec {
            Proposals { ranking, stride, corrects_ends, counts } => {
                proposals::from_floats(io, ranking, stride, corrects_ends, list)?;
                if counts {
                    io.output(2)[0] = list.len() as f32;
                }
                Ok(())
            }
            QuantizedProposals { ranking, strides, deltas } => {
                proposals::from_codes(io, ranking, strides, deltas, list)
            }
            ByClass(spec) => suppression::by_class(io, spec, list),
            Soft(spec) => suppression::softly(io, spec, list, other),
            SingleShot(spec) => single_shot::detect(io, spec, &mut self.lists),
        }
    }
}
