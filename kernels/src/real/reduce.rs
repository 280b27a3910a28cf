//! Reductions: a broadcast of the output, walked the other way.

use bytemuck::Pod;

use super::{
    BLOCK, Block, Broadcast, Engine, Integers, Source, Target, accumulate, elements, elements_mut,
    fold, larger, map, smaller,
};

/// What a reduction gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// The largest value.
    Max,
    /// The mean. That of integers rounds towards zero.
    Mean,
    /// The smallest value.
    Min,
    /// The sum.
    Sum,
}

/// A reduction along any set of axes.
#[derive(Clone, Debug)]
pub struct Reduce {
    fold: Fold,
    broadcast: Broadcast,
    outputs: usize,
}

impl Reduce {
    /// `output` is the shape `input` with the size 1 for each reduced axis.
    pub fn new(fold: Fold, input: &[usize], output: &[usize]) -> Self {
        Self { fold, broadcast: Broadcast::new(output, input), outputs: output.iter().product() }
    }

    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self) -> usize {
        self.outputs.saturating_mul(size_of::<f64>())
    }

    /// Reduces values. Sums have double precision, so those of codes are exact.
    pub fn run(&self, engine: &Engine, input: Source, output: Target, scratch: &mut [u8]) {
        let (Source(codes, from), Target(output, to), isa) = (input, output, engine.isa);
        let (steps, mut buffer) = (Source(codes, from.in_steps()), Block::new());
        let totals = &mut elements_mut(scratch)[..self.outputs];
        let identity = self.identity([f64::NEG_INFINITY, 0.0, f64::INFINITY]);
        totals.fill(identity);
        for start in (0..steps.len()).step_by(BLOCK) {
            let values = steps.read(isa, start, &mut buffer.0[..BLOCK.min(steps.len() - start)]);
            isa.vectorize(
                #[inline(always)]
                || self.add_block(start, values, totals, identity, |a, b| a + b),
            );
        }
        let count = if self.fold == Fold::Mean { steps.len() / self.outputs } else { 1 };
        let factor = f64::from(from.scale) / f64::from(to.scale) / count as f64;
        for (totals, bytes) in totals.chunks(BLOCK).zip(output.chunks_mut(BLOCK * to.size())) {
            to.in_steps().write(isa, bytes, &mut buffer.0, |results| {
                map(totals, results, |total| (total * factor) as f32);
            });
        }
    }

    /// Reduces plain integers.
    pub fn run_integers(&self, ty: Integers, input: &[u8], output: &mut [u8], scratch: &mut [u8]) {
        let (len, mut buffer) = (input.len() / ty.size(), Block::new());
        let totals = &mut elements_mut(scratch)[..self.outputs];
        let identity = self.identity(match ty {
            Integers::I32 => [i32::MIN.into(), 0, i32::MAX.into()],
            Integers::I64 => [i64::MIN, 0, i64::MAX],
        });
        totals.fill(identity);
        for start in (0..len).step_by(BLOCK) {
            let numbers = &mut buffer.0[..BLOCK.min(len - start)];
            ty.load(input, start, numbers);
            self.add_block(start, numbers, totals, identity, i64::wrapping_add);
        }
        if self.fold == Fold::Mean {
            totals.iter_mut().for_each(|total| *total /= (len / self.outputs).max(1) as i64);
        }
        ty.store(totals, output);
    }

    fn identity<T>(&self, [lowest, zero, highest]: [T; 3]) -> T {
        match self.fold {
            Fold::Max => lowest,
            Fold::Mean | Fold::Sum => zero,
            Fold::Min => highest,
        }
    }

    /// Folds the input elements from `start` on into their totals.
    #[inline(always)]
    fn add_block<T: Copy + Into<A>, A: Copy + PartialOrd>(
        &self,
        start: usize,
        values: &[T],
        totals: &mut [A],
        identity: A,
        add: impl Fn(A, A) -> A,
    ) {
        match self.fold {
            Fold::Max => self.merge_block(start, values, totals, identity, larger),
            Fold::Mean | Fold::Sum => self.merge_block(start, values, totals, identity, add),
            Fold::Min => self.merge_block(start, values, totals, identity, smaller),
        }
    }

    #[inline(always)]
    fn merge_block<T: Copy + Into<A>, A: Copy>(
        &self,
        start: usize,
        values: &[T],
        totals: &mut [A],
        identity: A,
        merge: impl Fn(A, A) -> A,
    ) {
        self.broadcast.for_each_run(
            start,
            values.len(),
            #[inline(always)]
            |run, at| {
                if self.broadcast.repeats_innermost() {
                    totals[at] = merge(totals[at], fold(&values[run], identity, T::into, &merge));
                } else {
                    accumulate(&values[run], &mut totals[at..], |a, b| merge(a, b.into()));
                }
            },
        );
    }
}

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
    /// Signed codes.
    I8,
    /// Unsigned codes.
    U8,
}

impl Search {
    /// Writes the index of each extreme.
    pub fn run(self, engine: &Engine, ty: Ordered, input: &[u8], output: &mut [u8]) {
        let size = self.indexes.size();
        let least = (super::LEAST / self.len).max(1) * size;
        engine.pool.split(output, size, least, &|offset, part| {
            let mut found = Block::new();
            for (block, bytes) in part.chunks_mut(BLOCK * size).enumerate() {
                let (start, found) =
                    (offset / size + block * BLOCK, &mut found.0[..bytes.len() / size]);
                match ty {
                    Ordered::F32 => self.find::<f32>(input, start, found),
                    Ordered::Integers(Integers::I32) => self.find::<i32>(input, start, found),
                    Ordered::Integers(Integers::I64) => self.find::<i64>(input, start, found),
                    Ordered::I8 => self.find::<i8>(input, start, found),
                    Ordered::U8 => self.find::<u8>(input, start, found),
                }
                self.indexes.store(found, bytes);
            }
        });
    }

    fn find<T: Pod + PartialOrd>(self, input: &[u8], start: usize, found: &mut [i64]) {
        for (at, found) in (start..).zip(found) {
            let line = &elements::<T>(input)[at / self.inner * self.len * self.inner..];
            let line = line[at % self.inner..].iter().step_by(self.inner).take(self.len);
            let best = line.enumerate().reduce(|best, next| {
                let beats = if self.largest { next.1 > best.1 } else { next.1 < best.1 };
                if beats { next } else { best }
            });
            *found = best.map_or(0, |(index, _)| index as i64);
        }
    }
}
