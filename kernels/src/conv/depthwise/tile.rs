//! The register tile of a depthwise convolution: one vector of channels in a row of pixels.
//!
//! A few weights stay in registers while they slide along the tile. Each input column is loaded once
//! for them, and is added to the sums of all the windows that cover it.

use std::ops::Range;
use std::ptr::with_exposed_provenance;

use super::slides::Slide;
use crate::conv::output::{Extent, Output, OutputCursor};
use crate::conv::piece_start;
use crate::scratch::LINE;
use crate::simd::{Simd, Tile, unroll};

/// The pixels of a tile, and those of the one that finishes a row.
pub(super) const PIXELS: usize = 8;
pub(super) const FEW_PIXELS: usize = 2;

/// Tiles that follow each other in a row of the output, and have the same slides.
#[derive(Clone)]
pub(in crate::conv) struct Tiles<'a> {
    pub(super) is_float: bool,
    pub(super) slides: &'a [Slide],
    /// For each column of each slide in the first tile, the exposed address of its pixel's operands.
    pub(super) addresses: *const usize,
    pub(super) count: usize,
    /// The pixels of each that are stored.
    pub(super) pixels: usize,
    /// The bytes from a tile's inputs to the next's.
    pub(super) input_pitch: usize,
    pub(super) channels: usize,
    pub(super) vectors: Range<usize>,
    /// What the sums start from, and the packed weights, both for the whole layer.
    pub(super) starts: *const u8,
    pub(super) weights: *const u8,
    /// The bytes between the weights of neighbouring vectors, passes, and taps of a slide.
    pub(super) vector_pitch: usize,
    pub(super) pass_pitch: usize,
    pub(super) tap_pitch: usize,
    pub(super) passes: &'a [usize],
    /// The first tile's first pixel, with the pitch of a tile's pixels.
    pub(super) target: OutputCursor,
    /// Whether to prefetch, and where the first tile starts in the lowest line, which alone is new.
    pub(super) looks_ahead: bool,
    pub(super) new_input: *const u8,
}

impl Tiles<'_> {
    /// Asks for one vector's share of a later tile's floats, in the order of their addresses. A tile
    /// takes them in another, which the processor does not foresee.
    #[inline(always)]
    fn prefetch<S: Simd>(&self, simd: S, tile: usize, vector: usize) {
        let (later, share) = (tile + 2, PIXELS * S::BYTES);
        for line in 0..share / LINE {
            let offset = vector * share + line * LINE;
            simd.prefetch(self.new_input.wrapping_add(later * self.input_pitch + offset));
            simd.prefetch(self.target.below(later * PIXELS).start.wrapping_add(offset));
        }
    }
}

/// Computes tiles and stores them.
///
/// # Safety
/// The starts and weights are the layer's, packed for this instruction set, and the slides lie within
/// them. The addresses are for tiles of [`FEW_PIXELS`] if no more are stored. Each vector of channels is
/// readable at each, in every tile. [`Output::store`] may write the pixels' vectors.
pub(in crate::conv) unsafe fn filter<S: Simd>(simd: S, tiles: &Tiles, output: &Output) {
    // SAFETY: the caller's promise.
    unsafe {
        match (tiles.is_float, tiles.pixels <= FEW_PIXELS) {
            (true, true) => compute::<_, true, FEW_PIXELS>(simd.for_floats(), tiles, output),
            (true, false) => compute::<_, true, PIXELS>(simd.for_floats(), tiles, output),
            (false, _) if const { S::FORMAT.zips } => unreachable!(),
            (false, true) => compute::<S, false, FEW_PIXELS>(simd, tiles, output),
            (false, false) => compute::<S, false, PIXELS>(simd, tiles, output),
        }
    }
}

/// # Safety
/// As for [`filter`], with tiles of `WIDTH` pixels.
unsafe fn compute<S: Simd, const FLOAT: bool, const WIDTH: usize>(
    simd: S,
    tiles: &Tiles,
    output: &Output,
) {
    simd.enter(
        #[inline(always)]
        move || {
            let (tiles, size) = (tiles.clone(), if FLOAT { 4 } else { output.size() });
            let operand_size = if !FLOAT && S::FORMAT.planar { 2 } else { 4 };
            let extent = Extent { rows: tiles.pixels, channels: tiles.channels.min(S::LANES) };
            // The usual filter spares each slide its decisions.
            let has_only_threes =
                WIDTH == PIXELS && tiles.slides.iter().all(|slide| slide.taps == 3);
            for tile in 0..tiles.count {
                for vector in tiles.vectors.clone() {
                    let channel = piece_start(vector, S::LANES, tiles.channels);
                    if FLOAT && tiles.looks_ahead {
                        tiles.prefetch(simd, tile, vector);
                    }
                    // SAFETY: the caller's promise.
                    unsafe {
                        let mut sums = [[simd.load(tiles.starts.add(4 * channel))]; WIDTH];
                        let passes =
                            if FLOAT || S::FORMAT.widens { 1 } else { tiles.passes[vector] };
                        for pass in 0..passes {
                            let mut window = Window::<S, FLOAT, WIDTH> {
                                simd,
                                sums: &mut sums,
                                addresses: tiles.addresses,
                                offset: tile * tiles.input_pitch + channel * operand_size,
                                weights: tiles
                                    .weights
                                    .add(vector * tiles.vector_pitch + pass * tiles.pass_pitch),
                                tap_pitch: tiles.tap_pitch,
                            };
                            if has_only_threes {
                                for slide in tiles.slides {
                                    window.slide::<3>(slide);
                                }
                            } else {
                                for slide in tiles.slides {
                                    window.add(slide);
                                }
                            }
                        }
                        let target = tiles.target.offset(tile * WIDTH, channel, size);
                        output.store::<S, FLOAT, WIDTH, 1>(simd, sums, target, extent);
                    }
                }
            }
        },
    );
}

/// A tile while its sums grow.
struct Window<'a, S: Simd, const FLOAT: bool, const WIDTH: usize> {
    simd: S,
    sums: &'a mut Tile<S, WIDTH, 1>,
    /// Those of the next slide, and the bytes from each to the vector.
    addresses: *const usize,
    offset: usize,
    /// The vector's, in this pass.
    weights: *const u8,
    tap_pitch: usize,
}

impl<S: Simd, const FLOAT: bool, const WIDTH: usize> Window<'_, S, FLOAT, WIDTH> {
    /// # Safety
    /// As for [`filter`], and this is the next slide.
    #[inline(always)]
    unsafe fn add(&mut self, slide: &Slide) {
        // SAFETY: the caller's promise.
        unsafe {
            if slide.taps == 3 {
                self.slide::<3>(slide);
            } else if slide.taps > 3 {
                self.slide::<5>(slide);
            } else if slide.taps == 2 {
                self.slide::<2>(slide);
            } else {
                self.slide::<1>(slide);
            }
        }
    }

    /// # Safety
    /// As for [`Self::add`], with a slide of so many taps.
    #[inline(always)]
    unsafe fn slide<const TAPS: usize>(&mut self, slide: &Slide) {
        let (simd, mut weights) = (self.simd, [self.simd.splat(0); TAPS]);
        // SAFETY: the caller's promise.
        unsafe {
            unroll!(tap < TAPS => { weights[tap] = simd.load(self.weights.add(slide.weights + tap * self.tap_pitch)) });
            unroll!(long column < WIDTH + TAPS - 1 => {
                let pixel = with_exposed_provenance::<u8>(self.addresses.add(column).read());
                self.add_column(column, simd.load(pixel.add(self.offset)), weights);
            });
            self.addresses = self.addresses.add(WIDTH + TAPS - 1);
        }
    }

    /// Adds a column to the sums of the windows that cover it.
    #[inline(always)]
    fn add_column<const TAPS: usize>(
        &mut self,
        column: usize,
        operands: S::V,
        weights: [S::V; TAPS],
    ) {
        for (tap, weights) in weights.into_iter().enumerate() {
            if let Some([sums]) = self.sums.get_mut(column.wrapping_sub(tap)) {
                *sums = if FLOAT {
                    self.simd.mul_add(operands, weights, *sums)
                } else {
                    self.simd.dot_first(*sums, operands, weights)
                };
            }
        }
    }
}
