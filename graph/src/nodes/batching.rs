//! `BatchSeqConfig`, which lets an execution bring more batches than the graph has room for.

use super::{NodeContext, NodeResult, Values};
use crate::require;

/// How an execution's batches are shared among passes through the graph.
#[derive(Clone, Copy)]
pub struct Batching<'a> {
    /// The most batches of a pass.
    most: usize,
    /// The number of which a pass should take a multiple.
    multiple: usize,
    options: i32,
    input_axes: Values<'a, i32>,
    output_axes: Values<'a, i32>,
}

/// Some passes of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passes {
    pub count: usize,
    pub batches: usize,
}

/// The option that rules out equal passes below the full size.
const KEEP_FULL: i32 = 1;
/// The option that has the full passes come first.
const KEEP_ORDER: i32 = 2;

impl<'a> Batching<'a> {
    /// Takes the bytes of the node's inputs.
    pub fn new(inputs: [&'a [u8]; 3]) -> Self {
        let [sizes, input_axes, output_axes] = inputs.map(Values::<i32>::new);
        let size = |index| usize::try_from(sizes.get(index).unwrap_or(1)).unwrap_or(0);
        let options = sizes.get(2).unwrap_or(0);
        Self { most: size(0), multiple: size(1), options, input_axes, output_axes }
    }

    /// The axis of an input that counts the batches.
    pub fn input_axis(&self, index: usize) -> Option<usize> {
        axis(self.input_axes, index)
    }

    /// The axis of an output that counts the batches. One without is taken from the last pass.
    pub fn output_axis(&self, index: usize) -> Option<usize> {
        axis(self.output_axes, index)
    }

    /// The passes for `total` batches, if the pass before them had `previous`.
    pub fn passes(&self, total: usize, previous: usize) -> [Passes; 2] {
        let passes = |count, batches| Passes { count, batches };
        let count = total.div_ceil(self.most);
        let shares_evenly =
            self.options & KEEP_FULL == 0 && total.is_multiple_of(count * self.multiple);
        if count == 1 || total.is_multiple_of(self.most) || shares_evenly {
            return [passes(count, total / count), passes(0, 0)];
        }
        let last_two = total - (count - 2) * self.most;
        let short = match last_two.is_multiple_of(2 * self.multiple) {
            true => passes(2, last_two / 2),
            false => passes(1, last_two - self.most),
        };
        let full = passes(count - short.count, self.most);
        // A change of size costs time, so the runtime goes on with the full size only if it has it.
        if self.options & KEEP_ORDER == 0 && previous != self.most {
            [short, full]
        } else {
            [full, short]
        }
    }
}

/// The last entry stands for all later ones.
fn axis(axes: Values<i32>, index: usize) -> Option<usize> {
    axes.iter().take(index + 1).next_back()?.try_into().ok()
}

pub fn configure(ctx: &mut NodeContext) -> NodeResult<()> {
    for index in 0..3 {
        require!(ctx.is_constant(index), E1, "input {index} is not a constant");
        let fact = ctx.fact(index)?;
        let is_list =
            fact.len > 0 && fact.len % 4 == 0 && fact.shape == Some([1, 1, 1, fact.len / 4]);
        require!(is_list, E1, "input {index} is not a list of 32-bit integers");
    }
    let Batching { most, multiple, input_axes, output_axes, .. } =
        Batching::new([ctx.bytes(0, 4)?, ctx.bytes(1, 4)?, ctx.bytes(2, 4)?]);
    let divides = most > 0 && most.is_multiple_of(multiple);
    require!(divides, E1, "a pass has up to {most} batches, in multiples of {multiple}");
    for axis in input_axes.iter().chain(output_axes.iter()) {
        require!((-1..4).contains(&axis), E1, "an axis is {axis}");
    }
    require!(input_axes.iter().any(|axis| axis >= 0), E1, "no input has a batch axis");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(config: [i32; 3], total: usize, previous: usize) -> Vec<usize> {
        let passes =
            Batching::new([bytemuck::cast_slice(&config), &[], &[]]).passes(total, previous);
        passes.iter().flat_map(|passes| vec![passes.batches; passes.count]).collect()
    }

    #[test]
    fn passes_have_at_most_two_sizes() {
        assert_eq!(sizes([8, 2, 0], 5, 0), [5]);
        assert_eq!(sizes([8, 2, 0], 24, 0), [8, 8, 8]);
        assert_eq!(sizes([8, 2, 0], 18, 0), [6, 6, 6]);
        assert_eq!(sizes([8, 2, KEEP_FULL], 18, 8), [8, 8, 2]);
        assert_eq!(sizes([8, 2, 0], 20, 8), [8, 6, 6]);
        assert_eq!(sizes([8, 2, 0], 21, 6), [5, 8, 8]);
        assert_eq!(sizes([8, 2, KEEP_ORDER], 21, 6), [8, 8, 5]);
    }
}
