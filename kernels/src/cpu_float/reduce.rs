//! Reductions. Each input element goes to the output element that a broadcast would pair it with.

use std::ops::Add;

use super::columns::fold_columns;
use super::{
    BLOCK, Block, Broadcast, Destination, Engine, Format, Integers, Source, Storage, accumulate,
    elements, elements_mut, fold, map,
};
use crate::isa::Isa;

/// The most rows whose columns are added up at a time, so that they stay in the first-level cache.
const BAND: usize = 64;

/// The most 8-bit codes whose sum fits 32 bits.
const MOST_CODES: usize = 1 << 23;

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
        let of_a_band =
            self.sum_sizes().filter(|&[_, len, _]| len > BAND).map_or(0, |[.., inner]| inner);
        self.outputs.saturating_add(of_a_band).saturating_mul(size_of::<f64>())
    }

    /// The elements before, along and after the reduced axes, if those are neighbours and are added up.
    fn sum_sizes(&self) -> Option<[usize; 3]> {
        let sizes = self.broadcast.as_one_repeat().filter(|&[_, len, _]| len > 0);
        sizes.filter(|_| matches!(self.fold, Fold::Mean | Fold::Sum))
    }

    /// Reduces values. Sums have double precision, so those of codes are exact.
    pub fn run(&self, engine: &Engine, input: Source, output: Destination, scratch: &mut [u8]) {
        let (Source(codes, from), Destination(output, to), isa) = (input, output, engine.isa);
        // A product of steps would overflow long before that of their values.
        let (from, unit) =
            if self.fold == Fold::Product { (from, 1.0) } else { (from.in_steps(), from.scale) };
        let (steps, (flip, Format { storage, zero_point, .. })) =
            (Source(codes, from), from.unsigned());
        let totals: &mut [f64] = elements_mut(scratch);
        match (self.sum_sizes(), storage) {
            (Some(sizes), Storage::F32) => {
                add_up(
                    isa,
                    elements(codes),
                    sizes,
                    totals,
                    |x: f32| f64::from(x),
                    |a, b| a + b,
                    |sum| sum,
                );
            }
            (Some(sizes @ [_, ..=MOST_CODES, _]), Storage::U8) => {
                let step = move |code: u8| i32::from(code ^ flip as u8) - zero_point;
                add_up(isa, codes, sizes, totals, step, i32::wrapping_add, f64::from);
            }
            _ => self.fold_values(isa, steps, &mut totals[..self.outputs]),
        }
        let (totals, mut block) = (&totals[..self.outputs], Block::new());
        let buffer = block.up_to(totals.len());
        let count = if self.fold == Fold::Mean { steps.len() / self.outputs } else { 1 };
        let factor = f64::from(unit) / f64::from(to.scale) / count as f64;
        for (totals, bytes) in totals.chunks(BLOCK).zip(output.chunks_mut(BLOCK * to.size())) {
            to.in_steps().write(isa, bytes, buffer, |results| {
                map(totals, results, |total| (total * factor) as f32);
            });
        }
    }

    fn fold_values(&self, isa: Isa, input: Source, totals: &mut [f64]) {
        let (len, mut block) = (input.len(), Block::new());
        let buffer = block.up_to(len);
        let identity = self.identity([f64::NEG_INFINITY, 0.0, 1.0, f64::INFINITY]);
        totals.fill(identity);
        for start in (0..len).step_by(BLOCK) {
            let values = input.read(isa, start, &mut buffer[..BLOCK.min(len - start)]);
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
    }

    /// Reduces plain integers.
    pub fn run_integers(
        &self,
        isa: Isa,
        (input, ty): (&[u8], Integers),
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        let (len, totals): (_, &mut [i64]) = (input.len() / ty.size(), elements_mut(scratch));
        match (self.sum_sizes(), ty) {
            (Some(sizes), Integers::I32) => {
                add_up(
                    isa,
                    elements(input),
                    sizes,
                    totals,
                    |x: i32| i64::from(x),
                    i64::wrapping_add,
                    |sum| sum,
                );
            }
            _ => self.fold_integers(ty, input, &mut totals[..self.outputs]),
        }
        let totals = &mut totals[..self.outputs];
        if self.fold == Fold::Mean {
            totals.iter_mut().for_each(|total| *total /= (len / self.outputs).max(1) as i64);
        }
        ty.store(totals, output);
    }

    fn fold_integers(&self, ty: Integers, input: &[u8], totals: &mut [i64]) {
        let (len, mut block) = (input.len() / ty.size(), Block::new());
        let buffer = block.up_to(len);
        let identity = self.identity(match ty {
            Integers::I32 => [i32::MIN.into(), 0, 1, i32::MAX.into()],
            Integers::I64 => [i64::MIN, 0, 1, i64::MAX],
        });
        totals.fill(identity);
        for start in (0..len).step_by(BLOCK) {
            let numbers = &mut buffer[..BLOCK.min(len - start)];
            ty.load(input, start, numbers);
            self.add_block(
                start,
                numbers,
                totals,
                identity,
                (i64::max, i64::wrapping_add, i64::wrapping_mul, i64::min),
            );
        }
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

/// Adds up the middle axis of `input`, as it is stored. `totals` has room for the sums of a band after the results.
fn add_up<T: Copy, Sum: Copy + Default, Total: Copy + Add<Output = Total>>(
    isa: Isa,
    input: &[T],
    [outer, len, inner]: [usize; 3],
    totals: &mut [Total],
    lift: impl Fn(T) -> Sum + Copy,
    add: impl Fn(Sum, Sum) -> Sum + Copy,
    widen: impl Fn(Sum) -> Total + Copy,
) {
    let ((totals, of_a_band), zero) = (totals.split_at_mut(outer * inner), Sum::default());
    isa.vectorize(
        #[inline(always)]
        move || {
            if inner == 1 {
                for (total, row) in totals.iter_mut().zip(input.chunks(len)) {
                    *total = widen(fold(row, zero, lift, add));
                }
                return;
            }
            for (totals, matrix) in totals.chunks_mut(inner).zip(input.chunks(len * inner)) {
                for (index, band) in matrix.chunks(BAND.min(len) * inner).enumerate() {
                    let sums = if index == 0 { &mut *totals } else { &mut of_a_band[..inner] };
                    fold_columns(band, sums, zero, move |sum, x| add(sum, lift(x)), widen);
                    if index > 0 {
                        accumulate(of_a_band, totals, |total, sum| total + sum);
                    }
                }
            }
        },
    );
}
