//! Reductions. Each input element goes to the output element that a broadcast would pair it with.

use super::{
    BLOCK, Block, Broadcast, Destination, Engine, Integers, Source, accumulate, elements_mut, fold,
    map,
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
    /// The product.
    Product,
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
    pub fn run(&self, engine: &Engine, input: Source, output: Destination, scratch: &mut [u8]) {
        let (Source(codes, from), Destination(output, to), isa) = (input, output, engine.isa);
        // A product of steps would overflow long before that of their values.
        let (from, unit) =
            if self.fold == Fold::Product { (from, 1.0) } else { (from.in_steps(), from.scale) };
        let (steps, mut buffer) = (Source(codes, from), Block::new());
        let totals = &mut elements_mut(scratch)[..self.outputs];
        let identity = self.identity([f64::NEG_INFINITY, 0.0, 1.0, f64::INFINITY]);
        totals.fill(identity);
        for start in (0..steps.len()).step_by(BLOCK) {
            let values = steps.read(isa, start, &mut buffer.0[..BLOCK.min(steps.len() - start)]);
            isa.vectorize(
                #[inline(always)]
                || {
                    self.add_block(
                        start,
                        values,
                        totals,
                        identity,
                        (f64::max, |a, b| a + b, |a, b| a * b, f64::min),
                    )
                },
            );
        }
        let count = if self.fold == Fold::Mean { steps.len() / self.outputs } else { 1 };
        let factor = f64::from(unit) / f64::from(to.scale) / count as f64;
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
            Integers::I32 => [i32::MIN.into(), 0, 1, i32::MAX.into()],
            Integers::I64 => [i64::MIN, 0, 1, i64::MAX],
        });
        totals.fill(identity);
        for start in (0..len).step_by(BLOCK) {
            let numbers = &mut buffer.0[..BLOCK.min(len - start)];
            ty.load(input, start, numbers);
            self.add_block(
                start,
                numbers,
                totals,
                identity,
                (i64::max, i64::wrapping_add, i64::wrapping_mul, i64::min),
            );
        }
        if self.fold == Fold::Mean {
            totals.iter_mut().for_each(|total| *total /= (len / self.outputs).max(1) as i64);
        }
        ty.store(totals, output);
    }

    fn identity<T>(&self, [lowest, zero, one, highest]: [T; 4]) -> T {
        match self.fold {
            Fold::Max => lowest,
            Fold::Mean | Fold::Sum => zero,
            Fold::Min => highest,
            Fold::Product => one,
        }
    }

    /// Folds the input elements from `start` on into their totals.
    #[inline(always)]
    fn add_block<T: Copy + Into<A>, A: Copy>(
        &self,
        start: usize,
        values: &[T],
        totals: &mut [A],
        identity: A,
        (max, add, multiply, min): (
            impl Fn(A, A) -> A,
            impl Fn(A, A) -> A,
            impl Fn(A, A) -> A,
            impl Fn(A, A) -> A,
        ),
    ) {
        match self.fold {
            Fold::Max => self.merge_block(start, values, totals, identity, max),
            Fold::Mean | Fold::Sum => self.merge_block(start, values, totals, identity, add),
            Fold::Min => self.merge_block(start, values, totals, identity, min),
            Fold::Product => self.merge_block(start, values, totals, identity, multiply),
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
