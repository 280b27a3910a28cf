//! Bilinear and nearest-neighbour resizing.

use super::Shape;
use super::fixed::{mul_q15, round_shift, saturate_u8};
use crate::isa::Isa;

/// A change of height and width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resize {
    /// The input's shape.
    pub input: Shape,
    /// The result's height and width.
    pub size: [usize; 2],
    /// Whether the last pixels coincide, as the first always do.
    pub align_corners: bool,
    /// Whether the pixels' centres are matched instead. Of the bilinear ways, only floats heed it.
    pub half_pixel_centers: bool,
}

/// The runtime's ways to interpolate, which round differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bilinear {
    /// Between rows with 7 bits of fraction, then between columns with 15.
    RowsFirst,
    /// Between columns with 7 bits of fraction, then between rows with 15.
    ColumnsFirst,
    /// In floating point.
    Float,
    /// Twice the size, by averages that are truncated, except between the rows of the last group
    /// of four input columns.
    Double {
        /// The columns that the first group lacks.
        skipped: usize,
    },
}

/// Channels are interpolated in pieces of this many, whatever the depth.
const LANES: usize = 32;

/// Positions along an axis of the input, with 32 bits of fraction.
#[derive(Clone, Copy)]
struct Positions {
    stride: u64,
    last: usize,
}

impl Positions {
    /// The two neighbours of an output pixel, and `bits` bits of the way between them.
    #[inline(always)]
    fn at(self, index: usize, bias: u64, bits: u32) -> (usize, usize, i16) {
        let position = index as u64 * self.stride + bias;
        match (position >> 32) as usize {
            low if low < self.last => (low, low + 1, (position as u32 >> (32 - bits)) as i16),
            _ => (self.last, self.last, 0),
        }
    }
}

impl Resize {
    /// The lengths of the input and the result that are matched, along the height (0) or width (1).
    fn lengths(self, axis: usize) -> (usize, usize) {
        let less = usize::from(self.align_corners && self.size[axis] > 1);
        (self.input[axis + 1] - less, self.size[axis] - less)
    }

    fn positions(self, axis: usize) -> Positions {
        let (from, to) = self.lengths(axis);
        let stride = (((from as u64) << 32) + to as u64 / 2) / to as u64;
        Positions { stride, last: self.input[axis + 1] - 1 }
    }

    fn float_position(self, axis: usize, index: usize) -> f32 {
        let (from, to) = self.lengths(axis);
        (index as f32 + self.centre()) * (from as f32 / to as f32)
    }

    /// Where the centre of a pixel lies, past its index.
    fn centre(self) -> f32 {
        if self.half_pixel_centers { 0.5 } else { 0.0 }
    }

    /// Calls `f` with each row of the result, its index, and the image that it comes from.
    #[inline(always)]
    fn for_rows(self, input: &[u8], out: &mut [u8], mut f: impl FnMut(Image, usize, &mut [u8])) {
        let [_, height, width, depth] = self.input;
        let results = out.chunks_exact_mut(self.size[0] * self.size[1] * depth);
        for (codes, out) in input.chunks_exact(height * width * depth).zip(results) {
            for (y, row) in out.chunks_exact_mut(self.size[1] * depth).enumerate() {
                f(Image { codes, width, depth }, y, row);
            }
        }
    }

    /// Copies the pixel at or before each position, or with aligned corners the nearest.
    pub fn nearest(self, input: &[u8], out: &mut [u8]) {
        let source = |axis: usize, index: usize| {
            let position = self.float_position(axis, index);
            let whole = if self.align_corners { position.round() } else { position };
            (whole as usize).min(self.input[axis + 1] - 1)
        };
        self.for_rows(input, out, |image, y, row| {
            let y = source(0, y);
            for (x, pixel) in row.chunks_exact_mut(image.depth).enumerate() {
                pixel.copy_from_slice(image.pixel(y, source(1, x)));
            }
        });
    }

    /// The scratch elements that [`Self::bilinear`] needs.
    pub fn scratch_len(self) -> usize {
        (self.input[2] * self.input[3] + LANES) * 2
    }

    /// Interpolates between the four pixels round each position.
    pub fn bilinear(
        self,
        isa: Isa,
        way: Bilinear,
        input: &[u8],
        scratch: &mut [i16],
        out: &mut [u8],
    ) {
        let scratch = &mut scratch[..self.scratch_len()];
        isa.vectorize(
            #[inline(always)]
            || {
                self.for_rows(
                    input,
                    out,
                    #[inline(always)]
                    |image, y, row| match way {
                        Bilinear::RowsFirst => self.rows_first(image, y, scratch, row),
                        Bilinear::ColumnsFirst => self.columns_first(image, y, row),
                        Bilinear::Float => self.in_floats(image, y, row),
                        Bilinear::Double { skipped } => self.double(image, y, skipped, row),
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn rows_first(self, image: Image, y: usize, scratch: &mut [i16], out: &mut [u8]) {
        let (depth, columns) = (image.depth, self.positions(1));
        let (line, rises) = scratch.split_at_mut(scratch.len() / 2);
        let (top, bottom, down) = self.positions(0).at(y, 1 << 24, 7);
        for ((y, &top), &bottom) in line.iter_mut().zip(image.row(top)).zip(image.row(bottom)) {
            *y = i16::from(top) * (128 - down) + i16::from(bottom) * down;
        }
        for ((rise, &left), &right) in rises.iter_mut().zip(&*line).zip(&line[depth..]) {
            *rise = right.wrapping_sub(left);
        }
        for x in 0..self.size[1] {
            let (left, _, across) = columns.at(x, 1 << 16, 15);
            for channel in (0..depth).step_by(LANES) {
                let from = left * depth + channel;
                let (line, rises) = (&line[from..][..LANES], &rises[from..][..LANES]);
                let mut piece = [0; LANES];
                for lane in 0..LANES {
                    piece[lane] = interpolate(line[lane], rises[lane], across);
                }
                // Lanes past the depth land on later pixels, which are written afterwards.
                let rest = &mut out[x * depth + channel..];
                match rest.first_chunk_mut() {
                    Some(lanes) => *lanes = piece,
                    None => rest.copy_from_slice(&piece[..rest.len()]),
                }
            }
        }
    }

    fn columns_first(self, image: Image, y: usize, out: &mut [u8]) {
        let (rows, columns) = (self.positions(0), self.positions(1));
        let (top, bottom, _) = rows.at(y, 1 << 16, 15);
        let (_, _, down) = rows.at(y, 1 << 17, 15);
        for (x, pixel) in out.chunks_exact_mut(image.depth).enumerate() {
            let (left, right, across) = columns.at(x, 1 << 16, 7);
            for (channel, code) in pixel.iter_mut().enumerate() {
                let [top, bottom] = [top, bottom].map(|y| {
                    let [left, right] =
                        [left, right].map(|x| i32::from(image.pixel(y, x)[channel]));
                    left * 128 + (right - left) * i32::from(across)
                });
                *code = saturate_u8(round_shift(top + mul_q15(bottom - top, down.into()), 7));
            }
        }
    }

    #[inline(always)]
    fn in_floats(self, image: Image, y: usize, out: &mut [u8]) {
        let neighbours = |axis: usize, index: usize| {
            let position = (self.float_position(axis, index) - self.centre()).max(0.0);
            let last = self.input[axis + 1] - 1;
            ([0, 1].map(|next| (position as usize + next).min(last)), position.fract())
        };
        let between = |[from, to]: [f32; 2], share: f32| (to - from).mul_add(share, from);
        let (rows, down) = neighbours(0, y);
        for (x, pixel) in out.chunks_exact_mut(image.depth).enumerate() {
            let (columns, across) = neighbours(1, x);
            for (channel, code) in pixel.iter_mut().enumerate() {
                let row = |y| between(columns.map(|x| image.pixel(y, x)[channel].into()), across);
                *code = (between(rows.map(row), down) + 0.5) as u8;
            }
        }
    }

    #[inline(always)]
    fn double(self, image: Image, y: usize, skipped: usize, out: &mut [u8]) {
        let average = |a: u8, b: u8, up: u16| ((u16::from(a) + u16::from(b) + up) >> 1) as u8;
        let (top, bottom) = (y / 2, y.div_ceil(2).min(self.input[1] - 1));
        let last_group = (image.width - 1 + skipped) / 4;
        for (x, pixel) in out.chunks_exact_mut(image.depth).enumerate() {
            let (left, right) = (x / 2, x.div_ceil(2).min(image.width - 1));
            let up = u16::from((left + skipped) / 4 == last_group);
            let corners = [(top, left), (top, right), (bottom, left), (bottom, right)];
            let [a, b, c, d] = corners.map(|(y, x)| &image.pixel(y, x)[..pixel.len()]);
            for (i, code) in pixel.iter_mut().enumerate() {
                *code = average(average(a[i], b[i], 0), average(c[i], d[i], 0), up);
            }
        }
    }
}

/// `start + rise * share / 2^15`, rounded, and again to drop 7 bits of fraction.
#[inline(always)]
fn interpolate(start: i16, rise: i16, share: i16) -> u8 {
    // In halves of the product, which vector units multiply twice as fast as whole ones.
    let high = ((i32::from(rise) * i32::from(share)) >> 16) as i16;
    let carry = ((rise.wrapping_mul(share) as u16 >> 14) + 1) >> 1;
    (start.wrapping_add(high << 1).wrapping_add(carry as i16).wrapping_add(64) >> 7).clamp(0, 255)
        as u8
}

#[derive(Clone, Copy)]
struct Image<'a> {
    codes: &'a [u8],
    width: usize,
    depth: usize,
}

impl<'a> Image<'a> {
    #[inline(always)]
    fn row(self, y: usize) -> &'a [u8] {
        &self.codes[y * self.width * self.depth..][..self.width * self.depth]
    }

    #[inline(always)]
    fn pixel(self, y: usize, x: usize) -> &'a [u8] {
        &self.codes[(y * self.width + x) * self.depth..][..self.depth]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::codes;

    fn bilinear(resize: Resize, isa: Isa, way: Bilinear, input: &[u8]) -> Vec<u8> {
        let mut out = vec![0; resize.input[0] * resize.size[0] * resize.size[1] * resize.input[3]];
        resize.bilinear(isa, way, input, &mut vec![-999; resize.scratch_len()], &mut out);
        out
    }

    #[test]
    fn floats_interpolate_and_repeat_the_last_pixel() {
        let resize = Resize {
            input: [1, 2, 2, 1],
            size: [2, 4],
            align_corners: false,
            half_pixel_centers: false,
        };
        let input = [0, 100, 50, 255];
        assert_eq!(
            bilinear(resize, Isa::SCALAR, Bilinear::Float, &input),
            [0, 50, 100, 100, 50, 153, 255, 255]
        );
        let mut out = [0; 8];
        resize.nearest(&input, &mut out);
        assert_eq!(out, [0, 0, 100, 100, 50, 50, 255, 255]);
    }

    #[test]
    fn fixed_point_ways_stay_near_floats_on_every_path() {
        let mut rng = fastrand::Rng::with_seed(8);
        for round in 0..90 {
            let input = [3, 7, 11, 70].map(|limit| rng.usize(1..limit));
            let mut resize = Resize {
                input,
                size: [rng.usize(1..15), rng.usize(1..15)],
                align_corners: rng.bool(),
                half_pixel_centers: false,
            };
            let way =
                [Bilinear::RowsFirst, Bilinear::ColumnsFirst, Bilinear::Double { skipped: 0 }]
                    [round % 3];
            if round % 3 == 2 {
                resize =
                    Resize { size: [input[1] * 2, input[2] * 2], align_corners: false, ..resize };
            }
            let codes = codes(&mut rng, input.iter().product());
            let (got, want) = (
                bilinear(resize, Isa::SCALAR, way, &codes),
                bilinear(resize, Isa::SCALAR, Bilinear::Float, &codes),
            );
            let limit = if way == Bilinear::ColumnsFirst { 2 } else { 1 };
            assert!(
                got.iter().zip(want).all(|(got, want)| got.abs_diff(want) <= limit),
                "{resize:?} {way:?}"
            );
            for isa in Isa::available() {
                assert_eq!(bilinear(resize, isa, way, &codes), got);
            }
        }
    }
}
