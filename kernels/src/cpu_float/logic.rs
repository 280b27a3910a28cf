//! Loops on stored elements, for integers and logic. A truth value is a byte, and any but 0 is true.

use bytemuck::Pod;

use super::binary::zip;
use super::{BLOCK, Block, Broadcast, Engine, LEAST, elements, elements_mut};

/// A tensor's bytes, and how it is stretched to the output's shape.
#[derive(Clone, Copy, Debug)]
pub struct Stretched<'a>(pub &'a [u8], pub &'a Broadcast);

impl<'a> Stretched<'a> {
    /// The buffer for a job of `len` elements.
    fn buffer<T: Pod>(self, block: &mut Block<T>, len: usize) -> &mut [T] {
        block.up_to(if self.1.is_dense() { 0 } else { len })
    }

    /// The elements for `len` of the output's from `start` on.
    fn read<'b, T: Pod>(self, start: usize, len: usize, buffer: &'b mut [T]) -> &'b [T]
    where
        'a: 'b,
    {
        if self.1.is_dense() {
            return &elements(self.0)[start..][..len];
        }
        self.1.gather(elements(self.0), start, &mut buffer[..len]);
        &buffer[..len]
    }
}

impl Engine {
    /// Writes `function` of each pair of elements.
    pub fn pairs<T: Pod, R: Send>(
        &self,
        [a, b]: [Stretched; 2],
        output: &mut [R],
        function: impl Fn(T, T) -> R + Copy + Sync,
    ) {
        self.pool.split(output, BLOCK, LEAST, &|offset, part| {
            let (mut left, mut right) = (Block::new(), Block::new());
            let (left, right) = (a.buffer(&mut left, part.len()), b.buffer(&mut right, part.len()));
            for (results, start) in part.chunks_mut(BLOCK).zip((offset..).step_by(BLOCK)) {
                let sides =
                    [a.read(start, results.len(), left), b.read(start, results.len(), right)];
                self.isa.vectorize(
                    #[inline(always)]
                    move || zip(sides, results, function),
                );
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

fn select<T: Pod>([condition, a, b]: [Stretched; 3], first: usize, output: &mut [T]) {
    let (mut flags, mut left, mut right) = (Block::<u8>::new(), Block::new(), Block::new());
    let flags = condition.buffer(&mut flags, output.len());
    let (left, right) = (a.buffer(&mut left, output.len()), b.buffer(&mut right, output.len()));
    for (results, start) in output.chunks_mut(BLOCK).zip((first..).step_by(BLOCK)) {
        let flags = condition.read(start, results.len(), flags);
        let (left, right) =
            (a.read(start, results.len(), left), b.read(start, results.len(), right));
        for ((result, &flag), (&a, &b)) in results.iter_mut().zip(flags).zip(left.iter().zip(right))
        {
            *result = if flag != 0 { a } else { b };
        }
    }
}
