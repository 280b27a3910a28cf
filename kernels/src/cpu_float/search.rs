//! The position of the largest or the smallest element along an axis.

use std::hint::select_unpredictable;

use super::{Engine, Integers, LEAST, elements, elements_mut};
use crate::quant8::Along;

/// The search for the first extreme along an axis.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// Whether the extreme is the largest element, rather than the smallest.
    pub largest: bool,
    /// The size of the axis, at least 1.
    pub len: usize,
    /// The number of elements in the axes after it.
    pub inner: usize,
    /// The type of the indexes.
    pub indexes: Integers,
}

/// The type of the elements that a [`Search`] compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordered {
    /// Floats.
    F32,
    /// Plain integers.
    Integers(Integers),
    /// Signed codes of 16 bits.
    I16,
    /// Signed codes.
    I8,
    /// Unsigned codes.
    U8,
}

impl Search {
    /// Writes the index of each extreme.
    pub fn run(self, engine: &Engine, ty: Ordered, input: &[u8], output: &mut [u8]) {
        let (size, along) = (self.indexes.size(), Along { length: self.len, stride: self.inner });
        let (bytes_per_line, reversal) =
            (input.len() / (output.len() / size), u8::from(!self.largest) * 0xff);
        engine.pool.split(output, self.inner * size, LEAST / self.len * size, &|offset, part| {
            let (input, count) = (&input[offset / size * bytes_per_line..], part.len() / size);
            let found = &mut elements_mut(part)[..count];
            match ty {
                Ordered::F32 => self.find::<f32>(elements(input), found),
                Ordered::Integers(Integers::I32) => self.find::<i32>(elements(input), found),
                Ordered::Integers(Integers::I64) => self.find::<i64>(elements(input), found),
                Ordered::I16 => self.find::<i16>(elements(input), found),
                Ordered::I8 => along.find_highest(engine.isa, input, reversal ^ 0x80, found),
                Ordered::U8 => along.find_highest(engine.isa, input, reversal, found),
            }
            if self.indexes == Integers::I64 {
                // From the end, so that no index is overwritten before it is read.
                for at in (0..count).rev() {
                    elements_mut::<i64>(part)[at] = elements::<i32>(part)[at].into();
                }
            }
        });
    }

    fn find<T: Copy + PartialOrd>(self, input: &[T], found: &mut [i32]) {
        let blocks = input.chunks_exact(self.len * self.inner);
        for (block, found) in blocks.zip(found.chunks_exact_mut(self.inner)) {
            for (column, found) in found.iter_mut().enumerate() {
                let line =
                    (0..self.len).map(|index| (index as i32, block[index * self.inner + column]));
                *found =
                    if self.largest { first_best(line, T::gt) } else { first_best(line, T::lt) };
            }
        }
    }
}

/// Data seldom has an order that a branch predictor could learn, so this does not branch.
fn first_best<T>(line: impl Iterator<Item = (i32, T)>, beats: impl Fn(&T, &T) -> bool) -> i32 {
    let best = line.reduce(|best, next| select_unpredictable(beats(&next.1, &best.1), next, best));
    best.map_or(0, |(index, _)| index)
}
