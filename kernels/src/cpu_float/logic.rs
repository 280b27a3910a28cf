//! Loops that give truth values, or choose by them. A truth value is a byte, and any but 0 is true.

use bytemuck::Pod;

use super::{BLOCK, Block, Broadcast, Engine, LEAST, elements, elements_mut};

/// A tensor's bytes, and how it is stretched to the output's shape.
#[derive(Clone, Copy, Debug)]
pub struct Stretched<'a>(pub &'a [u8], pub &'a Broadcast);

impl<'a> Stretched<'a> {
    /// The elements for `buffer`'s worth of the output from `start` on.
    fn read<'b, T: Pod>(self, start: usize, buffer: &'b mut [T]) -> &'b [T]
    where
        'a: 'b,
    {
        if self.1.is_dense() {
            return &elements(self.0)[start..][..buffer.len()];
        }
        self.1.gather(elements(self.0), start, buffer);
        buffer
    }
}

impl Engine {
    /// Writes 1 for each pair of elements of which `holds` is true, and else 0.
    pub fn compare<T: Pod + Default>(
        &self,
        [a, b]: [Stretched; 2],
        output: &mut [u8],
        holds: impl Fn(T, T) -> bool + Sync,
    ) {
        self.pool.split(output, BLOCK, LEAST, &|offset, part| {
            let (mut left, mut right) = (Block::new(), Block::new());
            for (results, start) in part.chunks_mut(BLOCK).zip((offset..).step_by(BLOCK)) {
                let left = a.read(start, &mut left.0[..results.len()]);
                let right = b.read(start, &mut right.0[..results.len()]);
                for ((result, &a), &b) in results.iter_mut().zip(left).zip(right) {
                    *result = holds(a, b).into();
                }
            }
        });
    }

    /// Takes each element from the second tensor where the first is true, and else from the third.
    /// Those two have elements of `size` bytes: 1, 2, 4 or 8.
    pub fn select(&self, sides: [Stretched; 3], output: &mut [u8], size: usize) {
        self.pool.split(output, BLOCK * size, LEAST * size, &|offset, part| match size {
            1 => select::<u8>(sides, offset, part),
            2 => select::<u16>(sides, offset / size, elements_mut(part)),
            4 => select::<u32>(sides, offset / size, elements_mut(part)),
            _ => select::<u64>(sides, offset / size, elements_mut(part)),
        });
    }
}

fn select<T: Pod + Default>([condition, a, b]: [Stretched; 3], first: usize, output: &mut [T]) {
    let (mut flags, mut left, mut right) = (Block::<u8>::new(), Block::new(), Block::new());
    for (results, start) in output.chunks_mut(BLOCK).zip((first..).step_by(BLOCK)) {
        let flags = condition.read(start, &mut flags.0[..results.len()]);
        let left = a.read(start, &mut left.0[..results.len()]);
        let right = b.read(start, &mut right.0[..results.len()]);
        for ((result, &flag), (&a, &b)) in results.iter_mut().zip(flags).zip(left.iter().zip(right))
        {
            *result = if flag != 0 { a } else { b };
        }
    }
}
