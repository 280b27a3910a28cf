//! Pools.

use hexbridge_graph::Range;
use hexbridge_graph::nodes::quant8::pool::Pool;
use hexbridge_graph::nodes::{NodeContext, NodeResult, window};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{Axis, Pooling, average_sums, extent};

use super::{code_of, exponent, round, round_i16, scale};
use crate::simulation::{Io, Simulation};

fn pooling(pool: &Pool) -> Pooling {
    let [rows, columns] =
        pool.axes.map(|window::Axis { input, window, stride, output, before, .. }| {
            Axis { input, window, stride, before, output }.tightened()
        });
    Pooling { rows, columns, depth: pool.depth }
}

/// The scratch bytes for a 32-bit sum of each result, and of a row of the input.
fn sums_len(pool: &Pool) -> usize {
    let results = pool.batches * pool.axes[0].output * pool.axes[1].output * pool.depth;
    (results + pooling(pool).in_row()) * size_of::<i32>()
}

pub(crate) struct Max(Pooling);

impl Simulation for Max {
    type Spec<'a> = Pool;

    fn new(pool: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self(pooling(&pool)))
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        self.0.in_row()
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, (out, scratch)) = (io.input(0), io.output_and_scratch(0));
        self.0.max(Isa::detect(), input, scratch, out);
        Ok(())
    }
}

/// The runtime's implementations of an average, which round differently.
#[derive(Clone, Copy)]
enum AverageMethod {
    Global,
    TwoByTwo,
    ThreeByThree,
    RunningSums,
}

pub(crate) struct Average {
    pool: Pool,
    input: Range,
    method: AverageMethod,
}

impl Average {
    /// Scales the sums of whole images to a range that just holds them, and returns it.
    fn fit_range(&self, sums: &[i32], out: &mut [u8]) -> Range {
        let Pooling { rows, columns, depth } = pooling(&self.pool);
        let unit = self.input.span() / (255.0 * (rows.window * columns.window) as f32);
        let zero = -self.input.min / unit;
        let (mut low, mut high) = extent(Isa::detect(), sums);
        if !depth.is_multiple_of(32) {
            // The spare channels of the last slice count, with a sum that is nearly zero.
            (low, high) = (low.min(round(zero)), high.max(round(zero)));
        }
        let min = (low as f32 - zero).min(0.0) * unit;
        let means = Range::new(min, ((high as f32 - zero).max(0.0) * unit).max(min + 0.001));
        // A step is never finer than a unit of the sums.
        let stretch = (255.1 * unit / means.span()).max(1.0);
        let (range, per_unit) =
            Range::new(means.min * stretch, means.max * stretch).for_requantizing();
        let shift = (-exponent(unit * per_unit)).clamp(0, 31);
        let gain = round_i16(scale(unit * per_unit, shift + 15));
        let out_zero = -range.min * per_unit / scale(gain.into(), -shift - 15);
        average_sums(sums, round(2.0 * (out_zero - zero)), gain, shift as u32, out);
        range
    }
}

impl Simulation for Average {
    type Spec<'a> = (Pool, Range);

    fn new((pool, input): Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self> {
        let Pooling { rows, columns, .. } = pooling(&pool);
        // The 3x3 kernel writes its padding beside the input, whose rows are multiples of 4 long.
        let margin = ctx.layout(0).margin();
        let spare_columns = (margin + columns.input).next_multiple_of(4) - columns.input;
        let has_room = columns.before == 0 || (margin >= 1 && spare_columns >= 2);
        let method = match [(rows.window, rows.stride), (columns.window, columns.stride)] {
            _ if pool.is_global() => AverageMethod::Global,
            [(2, _), (2, 2)] => AverageMethod::TwoByTwo,
            [(3, 1), (3, 1)] if rows.input > 1 && columns.input > 1 && has_room => {
                AverageMethod::ThreeByThree
            }
            _ => AverageMethod::RunningSums,
        };
        Ok(Self { pool, input, method })
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        match self.method {
            AverageMethod::Global => sums_len(&self.pool),
            AverageMethod::TwoByTwo => 0,
            AverageMethod::ThreeByThree => pooling(&self.pool).padded_len(),
            AverageMethod::RunningSums => pooling(&self.pool).padded_len() * size_of::<i32>(),
        }
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (isa, pooling, input) = (Isa::detect(), pooling(&self.pool), io.input(0));
        let (out, scratch) = io.output_and_scratch::<u8, i32>(0);
        match self.method {
            AverageMethod::Global => {
                let (sums, line) = scratch.split_at_mut(out.len());
                pooling.sum(isa, input, line, sums);
                let range = self.fit_range(sums, out);
                io.set_range(1, range);
            }
            AverageMethod::TwoByTwo => pooling.average_2x2(isa, input, out),
            AverageMethod::ThreeByThree => {
                pooling.average_3x3(isa, input, bytemuck::cast_slice_mut(scratch), out)
            }
            AverageMethod::RunningSums => pooling.average(isa, input, scratch, out),
        }
        Ok(())
    }
}

pub(crate) struct RootMeanSquare {
    pool: Pool,
    zero: u8,
}

impl Simulation for RootMeanSquare {
    type Spec<'a> = (Pool, Range);

    fn new((pool, input): Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self { pool, zero: code_of(0.0, input) })
    }

    fn scratch_len(&self, _threads: usize) -> usize {
        sums_len(&self.pool)
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let (input, (out, scratch)) = (io.input(0), io.output_and_scratch(0));
        pooling(&self.pool).root_mean_square(input, self.zero, scratch, out);
        Ok(())
    }
}
