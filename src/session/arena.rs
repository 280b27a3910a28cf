//! Gives every tensor that the host holds a place in one block of memory.

use std::collections::{BTreeMap, BTreeSet};

use crate::memory::{Places, padded_len};
use crate::model::{Body, OperandId};

/// What one task does with memory.
pub(super) enum Access {
    /// The outputs lie side by side, apart from all that is still needed.
    Compute { inputs: Vec<OperandId>, outputs: Vec<OperandId> },
    /// The output is the input's bytes.
    Alias { input: OperandId, output: OperandId },
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// By operand.
    pub offsets: Vec<usize>,
    /// By operand: its bytes.
    pub lens: Vec<usize>,
    /// By operand: the index of the operand whose bytes it has, which is its own unless it is an alias.
    pub owners: Vec<usize>,
    /// Saturates, so that a limit can refuse it.
    pub len: usize,
}

impl Layout {
    pub fn places(&self) -> Places<'_> {
        Places { offsets: &self.offsets, lens: &self.lens }
    }
}

pub(super) fn lay_out(body: &Body, tasks: &[Access]) -> Layout {
    let count = body.operands.0.len();
    // An alias keeps the tensor alive whose bytes it has.
    let mut owner: Vec<usize> = (0..count).collect();
    let mut last_use = vec![0; count];
    for (time, task) in tasks.iter().enumerate() {
        match task {
            Access::Alias { input, output } => owner[output.index()] = owner[input.index()],
            Access::Compute { inputs, outputs } => {
                inputs.iter().chain(outputs).for_each(|id| last_use[owner[id.index()]] = time)
            }
        }
    }
    body.results().for_each(|id| last_use[owner[id.index()]] = tasks.len());

    let mut offsets = vec![0; count];
    let mut space = Space::default();
    let mut ending = vec![Vec::new(); tasks.len() + 1];
    let mut place = |space: &mut Space, ending: &mut [Vec<_>], block: &[OperandId]| {
        let lens = block.iter().map(|&id| padded_len(&body.operands, id));
        let mut offset = space.take(lens.clone().fold(0, usize::saturating_add));
        for (id, len) in block.iter().zip(lens) {
            offsets[id.index()] = offset;
            ending[last_use[id.index()]].push((offset, len));
            offset = offset.saturating_add(len);
        }
    };
    let given = body
        .inputs
        .iter()
        .map(|port| port.operand)
        .chain(body.states.iter().map(|state| state.read));
    place(&mut space, &mut ending, &given.collect::<Vec<_>>());
    for (time, task) in tasks.iter().enumerate() {
        if let Access::Compute { outputs, .. } = task {
            place(&mut space, &mut ending, outputs);
        }
        ending[time].drain(..).for_each(|(offset, len)| space.release(offset, len));
    }
    let offsets = owner.iter().map(|&owner| offsets[owner]).collect();
    let lens = body.operands.0.iter().map(|operand| operand.ty.byte_len()).collect();
    Layout { offsets, lens, owners: owner, len: space.len }
}

/// A best-fit allocator over a block that grows.
#[derive(Default)]
struct Space {
    len: usize,
    /// The length of each gap, by its offset.
    gaps: BTreeMap<usize, usize>,
    /// Length and offset.
    by_len: BTreeSet<(usize, usize)>,
}

impl Space {
    fn take(&mut self, len: usize) -> usize {
        let fitting = self.by_len.range((len, 0)..).next().map(|&(_, offset)| offset);
        let last = self
            .gaps
            .last_key_value()
            .filter(|&(offset, len)| offset + len == self.len)
            .map(|(&offset, _)| offset);
        let offset = fitting.or(last).unwrap_or(self.len);
        let (gap, end) = (self.remove(offset), offset.saturating_add(len));
        self.release(end, gap.saturating_sub(len));
        self.len = self.len.max(end);
        offset
    }

    fn release(&mut self, mut offset: usize, mut len: usize) {
        let Some(end) = offset.checked_add(len).filter(|_| len > 0) else { return };
        len += self.remove(end);
        if let Some((&before, _)) =
            self.gaps.range(..offset).next_back().filter(|&(start, len)| start + len == offset)
        {
            len += self.remove(before);
            offset = before;
        }
        self.gaps.insert(offset, len);
        self.by_len.insert((len, offset));
    }

    /// The length of the gap that started at `offset`, or 0.
    fn remove(&mut self, offset: usize) -> usize {
        let len = self.gaps.remove(&offset).unwrap_or(0);
        self.by_len.remove(&(len, offset));
        len
    }
}

#[cfg(test)]
mod tests {
    use super::Space;

    #[test]
    fn live_blocks_never_overlap_and_gaps_are_reused() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut space, mut live) = (Space::default(), Vec::new());
        for _ in 0..5000 {
            if live.len() > rng.usize(..8) {
                let (offset, len) = live.swap_remove(rng.usize(..live.len()));
                space.release(offset, len);
            } else {
                let len = rng.usize(1..100);
                let offset = space.take(len);
                assert!(
                    live.iter()
                        .all(|&(start, size)| offset + len <= start || start + size <= offset)
                );
                live.push((offset, len));
            }
        }
        assert!(space.len < 2 * 8 * 100, "{}", space.len);
    }
}
