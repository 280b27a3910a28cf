//! Winograd's method for filters of three taps: a tile of 4 by 4 outputs takes 36 products, not 144.
//!
//! The weights stay packed as for a plain product, and each run transforms them into scratch memory,
//! some channels at a time. That takes as long as five tiles do, and spares four times their memory.
//!
//! Bytes go this way where the instruction set widens them anyway. Their transforms fit in 16 bits,
//! and their sums are exact.

mod algebra;
mod transform;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use algebra::{lost_bits, span, taps};
pub(super) use transform::{Job, transform};
use transform::{Matrices, Step};

use super::gemm::{MOST_TILE_ROWS, Product};
use super::operands::{Activations, Coding};
use super::output::{Output, OutputCursor};
use super::routines::Kernel;
use super::{ConvShape, Run};
use crate::pool::part;
use crate::scratch::{LINE, aligned, run_with_scratch, scratch_len, take};
use crate::simd::Format;

/// The bytes of the weights that are transformed at a time, unless one panel takes more.
const SLAB_BYTES: usize = 640 << 10;
/// The bytes of a block's operands and products, unless its fewest tiles take more.
const BLOCK_BYTES: usize = 192 << 10;
/// A block's tiles, in steps of the fewest.
const BLOCK_TILES: [usize; 2] = [12, 48];
/// Deeper layers would need too much scratch memory for one panel.
const MOST_IN_CHANNELS: usize = 1024;
/// The vector multiply-adds that are worth a task.
const TASK_WORK: u64 = 16_000;

pub(super) struct Winograd {
    shape: ConvShape,
    format: Format,
    /// The outputs of a tile, along each axis.
    tile: [usize; 2],
    /// The bytes of a pixel's operands.
    row_len: usize,
    /// The vectors of output channels whose weights are transformed at a time. They are whole panels.
    slab_vectors: usize,
    block_tiles: usize,
}

/// Rounds up to an odd number of cache lines, so that the matrices do not share their sets.
fn spread(len: usize) -> usize {
    (len.div_ceil(LINE) | 1) * LINE
}

impl Winograd {
    /// The fastest tile, if there is one that is exact for bytes and faster than a plain product.
    pub fn new(
        format: Format,
        shape: &ConvShape,
        activations: Activations,
        coding: Coding,
    ) -> Option<Self> {
        let row_len = shape.in_channels.min(MOST_IN_CHANNELS + 1) * activations.operand_size();
        let is_plain = (shape.stride, shape.dilation, shape.groups, shape.transposed)
            == ([1; 2], [1; 2], 1, false);
        let has_vectors =
            row_len >= 4 * format.lanes && row_len.is_multiple_of(4) && shape.out_channels > 4;
        if !(is_plain
            && has_vectors
            && shape.in_channels <= MOST_IN_CHANNELS
            && (activations.is_float() || activations.widens()))
        {
            return None;
        }
        let tiles = [[4, 4], [2, 2], [1, 4], [4, 1]]
            .into_iter()
            .filter(|tile| tile.map(taps) == shape.kernel);
        let ways = tiles.map(|tile| Self::of_tile(format, shape, tile, row_len));
        let best = ways
            .filter(|way| activations.is_float() || way.is_exact(coding))
            .min_by_key(Self::work)?;
        let plain = (shape.output_pixels() * best.vectors()) as u64
            * (shape.kernel[0] * shape.kernel[1] * row_len / 4) as u64;
        (best.work() < plain / 10 * 9).then_some(best)
    }

    fn of_tile(format: Format, shape: &ConvShape, tile: [usize; 2], row_len: usize) -> Self {
        let (places, vectors) =
            (span(tile[0]) * span(tile[1]), shape.out_channels.div_ceil(format.lanes));
        let panels = vectors.div_ceil(format.tile_vectors);
        let most_panels =
            (SLAB_BYTES / (places * row_len * format.lanes * format.tile_vectors)).max(1);
        let slab_vectors =
            (panels.div_ceil(panels.div_ceil(most_panels)) * format.tile_vectors).min(vectors);
        let [least, most] = BLOCK_TILES;
        let fitting = BLOCK_BYTES / (places * (row_len + slab_vectors * 4 * format.lanes));
        let block_tiles = (fitting / least * least).clamp(least, most);
        Self { shape: *shape, format, tile, row_len, slab_vectors, block_tiles }
    }

    /// Whether every sum of operands less 128, times weights less their zero point, fits the bits that are left.
    fn is_exact(&self, coding: Coding) -> bool {
        let largest = self.shape.depth() as u64 * 128 * u64::from(128 + coding.zero.unsigned_abs());
        largest < 1 << (31 - lost_bits(self.tile))
    }

    fn places(&self) -> usize {
        span(self.tile[0]) * span(self.tile[1])
    }

    fn tiles(&self) -> usize {
        self.shape.batch
            * self.shape.output[0].div_ceil(self.tile[0])
            * self.shape.output[1].div_ceil(self.tile[1])
    }

    fn vectors(&self) -> usize {
        self.shape.out_channels.div_ceil(self.format.lanes)
    }

    /// The time of a run, in vector multiply-adds. Transforming a vector takes about five for each place.
    fn work(&self) -> u64 {
        const EACH_PLACE: u64 = 200;
        let (vectors, slabs) =
            (self.vectors() as u64, self.vectors().div_ceil(self.slab_vectors) as u64);
        let (weights, inputs) = (
            vectors * self.row_len as u64 / 4,
            self.row_len.div_ceil(4 * self.format.lanes) as u64,
        );
        let tile = weights + 5 * (inputs * slabs + vectors);
        self.places() as u64
            * ((self.tiles() as u64).next_multiple_of(2).max(4) * tile + 5 * weights + EACH_PLACE)
    }

    fn slab_row_len(&self) -> usize {
        self.slab_vectors * 4 * self.format.lanes
    }

    fn weights_pitch(&self) -> usize {
        spread(self.slab_vectors * self.format.lanes * self.row_len)
    }

    /// A block takes in a short rest, which is not worth another pass over the weights.
    fn most_block_tiles(&self) -> usize {
        (self.block_tiles + BLOCK_TILES[0] / 2).min(self.tiles())
    }

    /// The bytes of a thread's table of rows, and the pitches of its operands and its products.
    fn block_lens(&self) -> [usize; 3] {
        let tiles = self.most_block_tiles();
        let table = ((tiles + MOST_TILE_ROWS) * size_of::<usize>()).next_multiple_of(LINE);
        [table, spread(tiles * self.row_len), spread(tiles * self.slab_row_len())]
    }

    fn thread_scratch_len(&self) -> usize {
        let [table, operands, products] = self.block_lens();
        table + self.places() * (operands + products)
    }

    /// A slab's weights, zeros and starts, and each thread's block.
    pub fn scratch_len(&self, threads: usize) -> usize {
        let slab =
            self.places() * self.weights_pitch() + 2 * self.slab_row_len().next_multiple_of(LINE);
        LINE + slab + scratch_len(self.thread_scratch_len(), threads)
    }

    /// Returns whether the output is right. If not, it must be computed plainly: other weights have
    /// come since planning, or a float that is not finite may have spread over its tile.
    ///
    /// # Safety
    /// `run` has this layer's routines, constants that a plain product has packed, and an input and
    /// an output of its shape.
    pub unsafe fn run(
        &self,
        run: &Run,
        activations: Activations,
        coding: Coding,
        scratch: &mut [u8],
    ) -> bool {
        if !activations.is_float() && !self.is_exact(coding) {
            return false;
        }
        let mut scratch = aligned(scratch);
        let weights: &mut [u8] = take(&mut scratch, self.places() * self.weights_pitch());
        let weights =
            Matrices { start: weights.as_mut_ptr(), row_pitch: 0, pitch: self.weights_pitch() };
        let zeros: &mut [u8] = take(&mut scratch, self.slab_row_len());
        let starts: &mut [i32] = take(&mut scratch, self.slab_row_len());
        zeros.fill(0);
        let (is_finite, width) = (AtomicBool::new(true), self.slab_vectors * self.format.lanes);
        let worth = (self.work() / TASK_WORK).min(self.tiles() as u64 / 4) as usize;
        let tasks =
            run.pool.parts(worth.min((self.tiles() / self.block_tiles).max(run.pool.threads())));
        for first in (0..self.shape.out_channels).step_by(width) {
            let channels = first..self.shape.out_channels.min(first + width);
            self.write_starts(run, activations, coding, channels.clone(), starts);
            let starts = bytemuck::cast_slice(starts);
            let slab = Slab { layer: self, run, activations, channels, weights, zeros, starts };
            // SAFETY: the caller's promise, and the matrices have room for a slab.
            unsafe { slab.transform_weights(coding) };
            run_with_scratch(
                run.pool,
                tasks,
                (scratch, self.thread_scratch_len()),
                &|task, scratch| {
                    // SAFETY: as above, and no two tasks share a tile.
                    if !unsafe { slab.compute(part(self.tiles(), tasks, task), scratch) } {
                        is_finite.store(false, Relaxed);
                    }
                },
            );
        }
        is_finite.into_inner()
    }

    /// What the sums of some channels start from. That makes up for the 128 that operands of bytes lose.
    fn write_starts(
        &self,
        run: &Run,
        activations: Activations,
        coding: Coding,
        channels: Range<usize>,
        starts: &mut [i32],
    ) {
        let (plain, zeros): (&[i32], _) =
            (bytemuck::cast_slice(run.starts), coding.zero * self.shape.depth() as i32);
        starts.fill(0);
        for (start, channel) in starts.iter_mut().zip(channels) {
            let lost =
                if activations.is_float() { 0 } else { 128 * (run.filter.sums[channel] - zeros) };
            *start = plain[channel].wrapping_add(lost);
        }
    }
}

/// The output channels whose weights are transformed together.
struct Slab<'a> {
    layer: &'a Winograd,
    run: &'a Run<'a>,
    activations: Activations,
    channels: Range<usize>,
    /// Each has the panels of one place.
    weights: Matrices,
    /// What the products start from, and the outputs.
    zeros: &'a [u8],
    starts: &'a [u8],
}

impl Slab<'_> {
    /// # Safety
    /// As for [`transform()`].
    unsafe fn transform(&self, matrices: Matrices, step: Step) -> bool {
        let job = Job {
            shape: &self.layer.shape,
            activations: self.activations,
            tile: self.layer.tile,
            matrices,
            step,
        };
        // SAFETY: the caller's promise.
        unsafe { self.run.routines.transform(&job) }
    }

    /// # Safety
    /// As for [`Winograd::run`], and nothing else uses the slab's weights.
    unsafe fn transform_weights(&self, coding: Coding) {
        let Winograd { shape, format, row_len, .. } = self.layer;
        let width = format.tile_vectors * format.lanes;
        self.run.pool.run(self.channels.len().div_ceil(width), &|panel, _| {
            let first = self.channels.start + panel * width;
            let vectors = width.min(self.channels.end - first).div_ceil(format.lanes) * row_len / 4;
            let start = self.weights.start.wrapping_add(panel * width * row_len);
            let panel = &self.run.filter.weights[first * shape.depth() * self.activations.size..];
            // SAFETY: the caller's promise, and each panel has its own part of every matrix.
            unsafe {
                self.transform(
                    Matrices { start, ..self.weights },
                    Step::Weights { panel, vectors, zero_point: coding.zero },
                )
            };
        });
    }

    /// Computes some tiles, a block at a time. Returns whether all their outputs were finite.
    ///
    /// # Safety
    /// As for [`Winograd::run`], the weights are transformed, and nothing else uses these tiles.
    unsafe fn compute(&self, mut tiles: Range<usize>, mut scratch: &mut [u8]) -> bool {
        let (layer, run, channels) = (self.layer, self.run, self.channels.len());
        let [table, operands, products] = layer.block_lens();
        let origins: &mut [usize] = take(&mut scratch, table);
        let [operands, products] = [(layer.row_len, operands), (layer.slab_row_len(), products)]
            .map(|(row_pitch, pitch)| Matrices {
                start: take(&mut scratch, layer.places() * pitch).as_mut_ptr(),
                row_pitch,
                pitch,
            });
        let kernel = if self.activations.is_float() { Kernel::Floats } else { Kernel::Shorts };
        let (as_they_are, mut is_finite) = (Output::default(), true);
        while !tiles.is_empty() {
            let rows = if tiles.len() <= layer.most_block_tiles() {
                tiles.len()
            } else {
                layer.block_tiles
            };
            let block = tiles.start..tiles.start + rows;
            origins
                .iter_mut()
                .enumerate()
                .for_each(|(row, origin)| *origin = row.min(rows - 1) * layer.row_len);
            let place = |matrices: Matrices, index: usize| {
                matrices.start.wrapping_add(index * matrices.pitch)
            };
            // SAFETY: the caller's promise, and the matrices have room for a block in whole vectors.
            unsafe {
                self.transform(operands, Step::Inputs { input: run.input, tiles: block.clone() });
                for index in 0..layer.places() {
                    let product = Product {
                        operands: place(operands, index),
                        origins: origins.as_ptr(),
                        rows,
                        runs: 1,
                        run_len: layer.row_len,
                        run_pitch: 0,
                        weight_zero: 0,
                        row_terms: std::ptr::null_mut(),
                        weights: place(self.weights, index),
                        spans: None,
                        starts: self.zeros.as_ptr(),
                        channels: channels.next_multiple_of(layer.format.lanes),
                        target: OutputCursor {
                            start: place(products, index),
                            residual: None,
                            pitch: products.row_pitch,
                            channel: 0,
                        },
                    };
                    run.routines.multiply(kernel, product, &as_they_are);
                }
                let (target, output) =
                    (run.target.offset(0, self.channels.start, run.output.size()), run.output);
                is_finite &= self.transform(
                    products,
                    Step::Outputs { tiles: block, starts: self.starts, channels, target, output },
                );
            }
            tiles.start += rows;
        }
        is_finite
    }
}
