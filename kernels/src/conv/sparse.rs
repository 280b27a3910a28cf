//! Pointwise float layers most of whose weights are zero. Those are left out, so an input that is no
//! number reaches only the outputs that have a weight for it.
//!
//! A block of pixels is transposed, so that each weight multiplies whole vectors of one channel.

use std::ops::Range;

use super::operands::Weights;
use super::output::{Extent, Output, OutputCursor};
use super::{ConvShape, Run};
use crate::pool::part;
use crate::room::{OutOfMemory, try_reserve};
use crate::scratch::run_with_scratch;
use crate::simd::{Format, Simd, SparseCosts, unroll};

/// The vectors of pixels in a block.
const VECTORS: usize = 4;
/// The rows and the columns that are transposed at a time.
const SIDE: usize = 8;
/// The vector multiply-adds that are worth a task.
const TASK_WORK: usize = 8000;

/// Whether a float layer of this shape can be sparse.
pub(super) fn suits(format: Format, shape: &ConvShape) -> bool {
    let block = VECTORS * format.lanes;
    let fits_a_term = shape.in_channels < u32::MAX as usize / (4 * block);
    shape.is_pointwise()
        && shape.in_channels >= SIDE
        && fits_a_term
        && shape.output_pixels() >= block * 3 / 4
}

/// Two weights. Where a vector is one register, each has its own sums, to hide their latency.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pair {
    /// Where their input channels lie in a transposed block.
    offsets: [u32; 2],
    weights: [f32; 2],
}

/// The weights that are not zero.
pub(super) struct Sparse {
    pairs: Vec<Pair>,
    /// For each output channel, where its pairs end.
    ends: Vec<usize>,
    in_channels: usize,
    lanes: usize,
}

impl Sparse {
    /// The filter of a shape that [`suits`], if it has enough zeros for this method to be faster.
    pub fn pack(
        format: Format,
        shape: &ConvShape,
        filter: &Weights,
    ) -> Result<Option<Self>, OutOfMemory> {
        let (weights, inputs, outputs) =
            (filter.bytes.as_chunks().0, shape.in_channels, shape.out_channels);
        let SparseCosts { term_percent, channel_terms } = format.sparse;
        let as_long_as_dense = (weights.len() as u64 * 100 / term_percent as u64) as usize;
        let Some(most) = as_long_as_dense.checked_sub(channel_terms * (inputs + outputs)) else {
            return Ok(None);
        };
        let mut count = 0;
        for chunk in weights.chunks(1 << 12) {
            count +=
                chunk.iter().map(|&bytes| u32::from(f32::from_ne_bytes(bytes) != 0.0)).sum::<u32>()
                    as usize;
            if count > most {
                return Ok(None);
            }
        }
        let (mut pairs, mut ends) = (Vec::new(), Vec::new());
        try_reserve(&mut pairs, (count + outputs) / 2)?;
        try_reserve(&mut ends, outputs)?;
        let (channel_stride, input_stride) = filter.layout.strides(shape);
        let offset = |input: usize| (input * VECTORS * 4 * format.lanes) as u32;
        for channel in 0..outputs {
            let weight = |input| {
                f32::from_ne_bytes(weights[channel * channel_stride + input * input_stride])
            };
            let mut terms =
                (0..inputs).map(|input| (input, weight(input))).filter(|term| term.1 != 0.0);
            while let Some(first) = terms.next() {
                // A block has one more channel, of zeros.
                let both = [first, terms.next().unwrap_or((inputs, 0.0))];
                pairs.push(Pair {
                    offsets: both.map(|term| offset(term.0)),
                    weights: both.map(|term| term.1),
                });
            }
            ends.push(pairs.len());
        }
        Ok(Some(Self { pairs, ends, in_channels: inputs, lanes: format.lanes }))
    }

    /// The scratch memory of one thread: a transposed block, its zeros, the sums of a vector of
    /// channels, and what transposing those may read after them.
    pub fn scratch_len(&self) -> usize {
        (self.in_channels + 1 + self.lanes) * VECTORS * 4 * self.lanes + 4 * SIDE
    }

    /// The fewest pixels that can be computed at a time.
    pub fn fewest_pixels(&self) -> usize {
        self.lanes.max(SIDE)
    }

    /// # Safety
    /// `run` has this filter's routines and starts, and an input and an output of so many pixels,
    /// which are at least [`Self::fewest_pixels`].
    pub unsafe fn run(&self, run: &Run, pixels: usize, scratch: &mut [u8]) {
        let block = VECTORS * self.lanes;
        let blocks = (pixels / block).max(1);
        let tasks = run
            .pool
            .parts(blocks.min(blocks.saturating_mul(2 * VECTORS * self.pairs.len()) / TASK_WORK));
        run_with_scratch(run.pool, tasks, (scratch, self.scratch_len()), &|task, scratch| {
            let own = part(blocks, tasks, task);
            let pixels =
                own.start * block..if own.end == blocks { pixels } else { own.end * block };
            // SAFETY: the caller's promise, and no two tasks share a pixel.
            unsafe { self.compute(run, pixels, scratch) };
        });
    }

    /// # Safety
    /// As for [`Self::run`], for some pixels that nothing else uses.
    pub unsafe fn compute(&self, run: &Run, pixels: Range<usize>, scratch: &mut [u8]) {
        assert!(pixels.len() >= self.fewest_pixels() && scratch.len() >= self.scratch_len());
        let pixels = Pixels { filter: self, run, pixels, scratch: scratch.as_mut_ptr() };
        // SAFETY: the caller's promise, and what was just checked.
        unsafe { run.routines.multiply_sparse(&pixels, run.output) };
    }
}

/// Some pixels of a layer.
pub(super) struct Pixels<'a> {
    filter: &'a Sparse,
    run: &'a Run<'a>,
    pixels: Range<usize>,
    scratch: *mut u8,
}

/// Computes the pixels and stores them.
///
/// # Safety
/// As for [`Sparse::compute`], with enough pixels and scratch memory, and a filter for these lanes.
pub(super) unsafe fn multiply<S: Simd>(simd: S, job: &Pixels, output: &Output) {
    simd.enter(
        #[inline(always)]
        move || {
            let (filter, block, end) = (job.filter, VECTORS * S::LANES, job.pixels.end);
            let (inputs, pitch) = (filter.in_channels, VECTORS * S::BYTES);
            // SAFETY: every transposed square lies within the pixels, the channels and the scratch
            // memory, and every term within the block. The rest is the caller's promise.
            unsafe {
                let (zeros, sums) = (job.scratch.add(inputs * pitch), job.scratch.add((inputs + 1) * pitch));
                zeros.write_bytes(0, (1 + S::LANES) * pitch);
                for start in job.pixels.clone().step_by(block) {
                    // A last block moves back as far as it can, and so does a vector that is still left over.
                    let start = start.min(end.saturating_sub(block)).max(job.pixels.start);
                    let first = |vector: usize| (start + vector * S::LANES).min(end - S::LANES);
                    for vector in 0..VECTORS {
                        let source = job.run.input.as_ptr().add(first(vector) * 4 * inputs);
                        for channel in (0..inputs).step_by(SIDE) {
                            let channel = channel.min(inputs - SIDE);
                            let columns = simd.load_columns(source.add(4 * channel), 4 * inputs);
                            let place = job.scratch.add(channel * pitch + vector * S::BYTES);
                            unroll!(column < SIDE => { simd.store(place.add(column * pitch), columns[column]) });
                        }
                    }
                    let mut done = 0;
                    for (index, ends) in filter.ends.chunks(S::LANES).enumerate() {
                        for (lane, &end) in ends.iter().enumerate() {
                            sum(simd, filter.pairs.get_unchecked(done..end), job.scratch, sums.add(lane * pitch));
                            done = end;
                        }
                        let starts = simd.load(job.run.starts.as_ptr().add(index * S::BYTES));
                        let target = job.run.target.offset(0, index * S::LANES, 4);
                        for column in (0..block).step_by(S::LANES.min(SIDE)) {
                            let pixel = first(column / S::LANES) + column % S::LANES;
                            store(simd, sums.add(4 * column), starts, target.below(pixel), ends.len(), output);
                        }
                    }
                }
            }
        },
    );
}

/// Writes the sums of one channel in a block.
///
/// # Safety
/// The block has the terms' channels, and `target` room for one more.
#[inline(always)]
unsafe fn sum<S: Simd>(simd: S, pairs: &[Pair], block: *const u8, target: *mut u8) {
    let (mut sums, sets) = ([[simd.splat(0); VECTORS]; 2], 2 / S::REGISTERS);
    // SAFETY: the caller's promise.
    unsafe {
        for pair in pairs {
            let weights = simd.broadcast_two(&pair.weights);
            unroll!(term < 2 => {
                let (source, sums) = (block.add(pair.offsets[term] as usize), &mut sums[term % sets]);
                unroll!(vector < VECTORS => {
                    sums[vector] = simd.mul_add(simd.load(source.add(vector * S::BYTES)), weights[term], sums[vector]);
                });
            });
        }
        unroll!(vector < VECTORS => {
            let total = if sets == 1 { sums[0][vector] } else { simd.add_f32(sums[0][vector], sums[1][vector]) };
            simd.store(target.add(vector * S::BYTES), total);
        });
    }
}

/// Transposes the sums of a vector of channels in a few pixels back, and stores them.
///
/// # Safety
/// [`SIDE`] floats are readable in a channel of the block for each lane. [`Output::store`] may write
/// the channels in so many pixels, or in one for each lane if those are fewer.
#[inline(always)]
unsafe fn store<S: Simd>(
    simd: S,
    sums: *const u8,
    starts: S::V,
    target: OutputCursor,
    channels: usize,
    output: &Output,
) {
    let mut tile = [[starts]; SIDE];
    // SAFETY: the caller's promise.
    unsafe {
        let columns = simd.load_columns(sums, VECTORS * S::BYTES);
        unroll!(row < SIDE => { tile[row][0] = simd.add_f32(starts, columns[row]) });
        output.store::<S, true, SIDE, 1>(
            simd,
            tile,
            target,
            Extent { rows: S::LANES.min(SIDE), channels },
        );
    }
}
