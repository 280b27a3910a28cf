//! The loops that take weights and tiles of the input to their products' operands, and products back.
//!
//! Each place in a tile has a matrix of its own. The matrices follow each other, column by column.

use std::ops::Range;

use super::algebra::{MOST, Numbers, gain, lost_bits, span, splat_short, taps};
use crate::conv::ConvShape;
use crate::conv::operands::Activations;
use crate::conv::output::{Extent, Output, OutputCursor};
use crate::simd::{Simd, unroll};

/// A matrix for each place in a tile.
#[derive(Clone, Copy)]
pub(super) struct Matrices {
    pub start: *mut u8,
    /// The bytes from a row to the next, and from a matrix to the next.
    pub row_pitch: usize,
    pub pitch: usize,
}

// SAFETY: these are only addresses. Writing there is unsafe, and tasks keep to their own parts.
unsafe impl Sync for Matrices {}

pub(in crate::conv) struct Job<'a> {
    pub(super) shape: &'a ConvShape,
    pub(super) activations: Activations,
    /// The outputs of a tile, along each axis.
    pub(super) tile: [usize; 2],
    /// Where the step writes, or for outputs where it reads.
    pub(super) matrices: Matrices,
    pub(super) step: Step<'a>,
}

pub(super) enum Step<'a> {
    /// One panel: for each tap, so many vectors.
    Weights { panel: &'a [u8], vectors: usize, zero_point: i32 },
    /// A row for each tile.
    Inputs { input: &'a [u8], tiles: Range<usize> },
    /// From a row for each tile, with the sums of some channels.
    Outputs {
        tiles: Range<usize>,
        starts: &'a [u8],
        channels: usize,
        target: OutputCursor,
        output: &'a Output,
    },
}

/// Does a step. Returns whether all outputs, if it has any, were finite.
///
/// # Safety
/// The layer is one that [`super::Winograd::new`] takes with this tile and instruction set. The matrices
/// have room for the step's rows, in whole vectors for outputs, and nothing else writes them. The
/// starts are whole vectors. [`Output::store`] may write the tiles' pixels and the channels.
pub(in crate::conv) unsafe fn transform<S: Simd>(simd: S, job: &Job) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        match (job.activations.is_float(), job.tile) {
            (true, [4, 4]) => step::<_, true, 4, 4>(simd.for_floats(), job),
            (true, [2, 2]) => step::<_, true, 2, 2>(simd.for_floats(), job),
            (true, [1, _]) => step::<_, true, 1, 4>(simd.for_floats(), job),
            (true, _) => step::<_, true, 4, 1>(simd.for_floats(), job),
            _ if const { !S::FORMAT.widens } => unreachable!(),
            (_, [4, 4]) => step::<S, false, 4, 4>(simd, job),
            (_, [2, 2]) => step::<S, false, 2, 2>(simd, job),
            (_, [1, _]) => step::<S, false, 1, 4>(simd, job),
            _ => step::<S, false, 4, 1>(simd, job),
        }
    }
}

/// # Safety
/// As for [`transform`], with a tile of `Y` by `X`.
unsafe fn step<S: Simd, const FLOAT: bool, const Y: usize, const X: usize>(
    simd: S,
    job: &Job,
) -> bool {
    let own = Transform::<S, FLOAT, Y, X> { simd, job };
    // SAFETY: the caller's promise.
    unsafe {
        match &job.step {
            &Step::Weights { panel, vectors, zero_point } => simd.enter(
                #[inline(always)]
                move || own.weights(panel, vectors, zero_point),
            ),
            Step::Inputs { input, tiles } => simd.enter(
                #[inline(always)]
                move || own.inputs(input, tiles.clone()),
            ),
            Step::Outputs { tiles, starts, channels, target, output } => {
                return simd.enter(
                    #[inline(always)]
                    move || own.outputs(tiles.clone(), starts, *channels, *target, output),
                );
            }
        }
    }
    true
}

#[derive(Clone, Copy)]
struct Transform<'a, S, const FLOAT: bool, const Y: usize, const X: usize> {
    simd: S,
    job: &'a Job<'a>,
}

impl<S: Simd, const FLOAT: bool, const Y: usize, const X: usize> Transform<'_, S, FLOAT, Y, X> {
    /// The bytes of the weights or the inputs that make a vector.
    const SOURCE_BYTES: usize = if FLOAT { S::BYTES } else { S::BYTES / 2 };

    /// The image of each of some tiles, and the row and the column of its first output.
    #[inline(always)]
    fn corners(self, tiles: Range<usize>) -> impl Iterator<Item = [usize; 3]> {
        let [height, width] = self.job.shape.output;
        let (down, across) = (height.div_ceil(Y), width.div_ceil(X));
        let mut next = [
            tiles.start / across / down,
            tiles.start / across % down * Y,
            tiles.start % across * X,
        ];
        tiles.map(move |_| {
            let [image, y, x] = next;
            next = match (x + X < width, y + Y < height) {
                (true, _) => [image, y, x + X],
                (false, true) => [image, y + Y, 0],
                (false, false) => [image + 1, 0, 0],
            };
            [image, y, x]
        })
    }

    /// # Safety
    /// The source of a vector is readable there.
    #[inline(always)]
    unsafe fn load(self, source: *const u8) -> S::V {
        // SAFETY: the caller's promise.
        unsafe { if FLOAT { self.simd.load(source) } else { self.simd.load_weights(source) } }
    }

    /// # Safety
    /// As for [`transform`].
    #[inline(always)]
    unsafe fn weights(self, panel: &[u8], vectors: usize, zero_point: i32) {
        let (simd, numbers) = (self.simd, Numbers::<S, FLOAT, 16>(self.simd));
        let (Matrices { start, pitch, .. }, zero) =
            (self.job.matrices, splat_short(simd, zero_point));
        assert!(panel.len() >= taps(Y) * taps(X) * vectors * Self::SOURCE_BYTES);
        for vector in 0..vectors {
            let mut rows = [[zero; MOST]; 3];
            unroll!(y < taps(Y) => {
                let mut row = [zero; 3];
                unroll!(x < taps(X) => {
                    let index = (y * taps(X) + x) * vectors + vector;
                    // SAFETY: the panel's length was checked.
                    let weights = unsafe { self.load(panel.as_ptr().add(index * Self::SOURCE_BYTES)) };
                    row[x] = if FLOAT { weights } else { simd.sub_i16(weights, zero) };
                });
                rows[y] = numbers.weights::<X>(row);
            });
            unroll!(x < span(X) => {
                let column = numbers.weights::<Y>([rows[0][x], rows[1][x], rows[2][x]]);
                unroll!(y < span(Y) => {
                    // SAFETY: the caller's promise.
                    unsafe { simd.store(start.add((x * span(Y) + y) * pitch + vector * S::BYTES), column[y]) };
                });
            });
        }
    }

    /// Bytes become their operands less 128, which halves the largest sum.
    ///
    /// # Safety
    /// As for [`transform`].
    #[inline(always)]
    unsafe fn inputs(self, input: &[u8], tiles: Range<usize>) {
        let (simd, numbers) = (self.simd, Numbers::<S, FLOAT, 16>(self.simd));
        let Job { shape, activations, matrices, .. } = *self.job;
        let ([height, width], pixel_len) = (shape.input, shape.in_channels * activations.size);
        let flip = splat_short(simd, ((activations.flip ^ 0x80) as i8).into());
        let padding = if FLOAT {
            simd.splat(0)
        } else {
            splat_short(simd, i32::from(activations.pad ^ activations.flip) - 128)
        };
        for (row, [image, top, left]) in self.corners(tiles).enumerate() {
            let (top, left) =
                (top.wrapping_sub(shape.padding[0]), left.wrapping_sub(shape.padding[1]));
            // A bit for each pixel that lies within the image.
            let (mut columns, mut inner) = (0_u64, 0);
            unroll!(x < span(X) => { columns |= u64::from(left.wrapping_add(x) < width) << x });
            unroll!(y < span(Y) => { inner |= if top.wrapping_add(y) < height { columns << (y * MOST) } else { 0 } });
            let pixel = (image * height).wrapping_add(top).wrapping_mul(width).wrapping_add(left);
            let corner = input.as_ptr().wrapping_add(pixel.wrapping_mul(pixel_len));
            for offset in (0..pixel_len).step_by(Self::SOURCE_BYTES) {
                // The last vector moves back to end with the pixel.
                let offset = offset.min(pixel_len - Self::SOURCE_BYTES);
                let mut rows = [[padding; MOST]; MOST];
                unroll!(y < span(Y) => {
                    let line = corner.wrapping_add(offset).wrapping_add((y * width).wrapping_mul(pixel_len));
                    unroll!(x < span(X) => {
                        if inner >> (y * MOST + x) & 1 == 1 {
                            // SAFETY: the pixel lies within the input, and the vector within the pixel.
                            let values = unsafe { self.load(line.wrapping_add(x * pixel_len)) };
                            rows[y][x] = if FLOAT { values } else { simd.xor(values, flip) };
                        }
                    });
                    rows[y] = numbers.inputs::<X>(rows[y]);
                });
                let mut place = matrices.start.wrapping_add(
                    row * matrices.row_pitch + offset * (S::BYTES / Self::SOURCE_BYTES),
                );
                unroll!(x < span(X) => {
                    let mut column = [padding; MOST];
                    unroll!(y < span(Y) => { column[y] = rows[y][x] });
                    for &operands in &numbers.inputs::<Y>(column)[..span(Y)] {
                        // SAFETY: the caller's promise.
                        unsafe { simd.store(place, operands) };
                        place = place.wrapping_add(matrices.pitch);
                    }
                });
            }
        }
    }

    /// Undoes the gain of integers: its odd part by the inverse modulo 2^32, the rest by a shift.
    #[inline(always)]
    fn without_gain(self, sums: S::V) -> S::V {
        let inverse = self.simd.splat(const { inverse((gain(Y) * gain(X)) >> lost_bits([Y, X])) });
        self.simd.shift_right(self.simd.mul_i32(sums, inverse), lost_bits([Y, X]))
    }

    /// # Safety
    /// As for [`transform`].
    #[inline(always)]
    unsafe fn outputs(
        self,
        tiles: Range<usize>,
        starts: &[u8],
        channels: usize,
        target: OutputCursor,
        output: &Output,
    ) -> bool {
        let (simd, numbers) = (self.simd, Numbers::<S, FLOAT, 32>(self.simd));
        let (matrices, [height, width], zero) =
            (self.job.matrices, self.job.shape.output, simd.splat(0));
        // It stays zero while the outputs are finite.
        let mut total = zero;
        for (row, [image, top, left]) in self.corners(tiles).enumerate() {
            let corner = target.offset((image * height + top) * width + left, 0, 0);
            for vector in 0..channels.div_ceil(S::LANES) {
                let mut place =
                    matrices.start.wrapping_add(row * matrices.row_pitch + vector * S::BYTES);
                let mut rows = [[zero; MOST]; 4];
                // SAFETY: the caller's promise. Only pixels within the image are stored.
                unsafe {
                    unroll!(x < span(X) => {
                        let mut column = [zero; MOST];
                        for products in &mut column[..span(Y)] {
                            (*products, place) = (simd.load(place), place.wrapping_add(matrices.pitch));
                        }
                        let column = numbers.outputs::<Y>(column);
                        unroll!(y < Y => { rows[y][x] = column[y] });
                    });
                    let start = simd.load(starts.as_ptr().add(vector * S::BYTES));
                    let channels = (channels - vector * S::LANES).min(S::LANES);
                    for (y, &products) in rows[..Y.min(height - top)].iter().enumerate() {
                        let (sums, mut tile) = (numbers.outputs::<X>(products), [[start]; X]);
                        if FLOAT {
                            let ends =
                                [simd.add_f32(sums[0], sums[1]), simd.add_f32(sums[2], sums[3])];
                            total = simd.mul_add(simd.add_f32(ends[0], ends[1]), zero, total);
                        }
                        unroll!(x < X => {
                            tile[x][0] = simd.add::<FLOAT>(start, if FLOAT { sums[x] } else { self.without_gain(sums[x]) });
                        });
                        let target = corner.offset(y * width, vector * S::LANES, output.size());
                        output.store::<S, FLOAT, X, 1>(
                            simd,
                            tile,
                            target,
                            Extent { rows: width - left, channels },
                        );
                    }
                }
            }
        }
        bytemuck::cast_slice::<S::V, f32>(&[total]).iter().all(|lane| lane.is_finite())
    }
}

/// The number whose product with an odd one wraps to 1.
const fn inverse(odd: u32) -> u32 {
    // The odd numbers modulo 2^32 are a group of 2^31.
    odd.wrapping_pow(u32::MAX >> 1)
}
