//! Gives a block of output pixels its rows of operands.
//!
//! They are read where they lie in the input if that is possible. Otherwise they are copied into
//! scratch memory with their padding, as the instruction set wants them: as one patch of the image
//! where windows overlap, and else window by window.

use std::ops::Range;

use super::Gemm;
use super::gather::{self, Patch, Windows};
use super::phase::{Axis, Phase};
use super::tile::MOST_TILE_ROWS;
use crate::conv::operands::Activations;
use crate::conv::{ConvShape, Run, div_rem};
use crate::simd::WIDEST;

/// The bytes of a block's operands, unless its fewest rows take more.
const BLOCK_BYTES: usize = 12 << 10;
/// A crossed product widens its weights for each block.
const CROSSED_BLOCK_BYTES: usize = 96 << 10;
/// A block's rows are a multiple of this, and so of any tile's.
pub(super) const BLOCK_UNIT: usize = 24;
const MAX_BLOCK_ROWS: usize = 8 * BLOCK_UNIT;

/// How the pixels of a layer are cut into blocks.
#[derive(Clone, Copy)]
pub(super) struct Blocking {
    rows: usize,
    /// A block takes in a short rest, which is not worth another pass over the weights.
    pub most_rows: usize,
    /// The bytes from a copied window to the next, unless patches are copied.
    window_pitch: Option<usize>,
    /// The bytes of the largest copy.
    pub len: usize,
}

/// Where the operands of a block lie, beside the table of their rows.
pub(super) struct Operands {
    pub start: *const u8,
    pub run_pitch: usize,
}

impl Blocking {
    pub fn new(
        shape: &ConvShape,
        activations: Activations,
        phases: &[Phase],
        is_crossed: bool,
    ) -> Self {
        let block_bytes = if is_crossed { CROSSED_BLOCK_BYTES } else { BLOCK_BYTES };
        let (pixel_len, growth) =
            (shape.group_inputs().saturating_mul(activations.size), activations.growth());
        // No memory holds such a window, and its sizes could overflow below.
        if shape.depth() > usize::MAX / 32 {
            return Self {
                rows: BLOCK_UNIT,
                most_rows: BLOCK_UNIT,
                window_pitch: None,
                len: usize::MAX,
            };
        }
        let largest = |of: &dyn Fn(&Phase) -> usize| phases.iter().map(of).max().unwrap_or(0);
        let rows_of = |row_bytes: usize| {
            let rows = ((block_bytes / row_bytes.max(1) / BLOCK_UNIT).max(1) * BLOCK_UNIT)
                .min(MAX_BLOCK_ROWS);
            (rows, (rows + BLOCK_UNIT / 2).min(shape.output_pixels()))
        };
        let pitch = largest(&|phase| {
            let chunk =
                gather::chunk_len(gather::run_taps(&phase.x, shape.groups == 1) * pixel_len);
            let run = gather::line_pitch(phase.x.taps * pixel_len * growth);
            (phase.y.taps * run + chunk * growth).next_multiple_of(chunk)
        });
        let (rows, most_rows) = rows_of(pitch);
        let windows = Self {
            rows,
            most_rows,
            window_pitch: Some(pitch),
            len: most_rows.saturating_mul(pitch),
        };

        // A patch lies in one image, so small images of a batch would make small blocks.
        let is_small = shape.batch > 1 && shape.output[0] * shape.output[1] < BLOCK_UNIT;
        let is_whole = |phase: &Phase| phase.x.taps == 1 || phase.x.dilation == 1;
        if shape.groups > 1 || is_small || !phases.iter().all(is_whole) {
            return windows;
        }
        let column_len = largest(&|phase| phase.y.taps.saturating_mul(phase.x.stride));
        let (rows, most_rows) = rows_of(column_len.saturating_mul(pixel_len * growth));
        let patches = Self { rows, most_rows, window_pitch: None, len: 0 };
        let len = largest(&|phase| {
            if phase.is_pointwise() {
                return most_rows.saturating_mul(pixel_len * growth).saturating_add(3);
            }
            let [lines, columns] = if patches.spans_lines(shape, phase) {
                [most_rows.div_ceil(phase.x.outputs.max(1)) + 1, phase.x.outputs]
            } else {
                [1, most_rows]
            };
            let width = phase.x.span(columns).saturating_mul(pixel_len * growth);
            phase.y.span(lines).saturating_mul(width.saturating_add(3))
        });
        if len > most_rows.saturating_mul(pitch) {
            return windows;
        }
        Self { len: len.saturating_add(WIDEST * growth), ..patches }
    }

    /// Whether a block may go on into the next line of the output.
    fn spans_lines(&self, shape: &ConvShape, phase: &Phase) -> bool {
        let is_patch = self.window_pitch.is_none() && !phase.is_pointwise();
        !(shape.transposed || is_patch && phase.x.outputs > self.rows)
    }

    /// The first block of some rows.
    pub fn first_block(
        &self,
        shape: &ConvShape,
        phase: &Phase,
        rows: Range<usize>,
    ) -> Range<usize> {
        let until = |len: usize| rows.len().min(len - div_rem(rows.start, len).1);
        let count = if !self.spans_lines(shape, phase) {
            until(phase.x.outputs)
        } else if self.window_pitch.is_none() && !phase.is_pointwise() {
            until(phase.y.outputs * phase.x.outputs)
        } else {
            rows.len()
        };
        rows.start..rows.start + if count <= self.most_rows { count } else { self.rows }
    }
}

/// A block of a phase, with its scratch memory.
pub(super) struct Block<'a> {
    pub layer: &'a Gemm,
    pub run: &'a Run<'a>,
    pub phase: &'a Phase,
    /// From the first channel of the group on.
    pub input: &'a [u8],
    pub rows: Range<usize>,
    /// Room for where each row starts, with the spare entries of a product.
    pub origins: &'a mut [usize],
    /// The rows and the pitch that the table has from the block before, if they are evenly spaced.
    pub spacing: &'a mut Option<[usize; 2]>,
    /// Room for the blocking's bytes, and a vector after them.
    pub copy: &'a mut [u8],
}

impl Block<'_> {
    /// Makes the operands ready, and fills the table of their rows.
    pub fn operands(mut self) -> Operands {
        let operands = match self.layer.blocking.window_pitch {
            _ if self.phase.is_pointwise() => self.pixels(),
            Some(pitch) => self.windows(pitch),
            None => self.patch(),
        };
        let (own, spare) = self.origins.split_at_mut(self.rows.len());
        spare[..MOST_TILE_ROWS - 1].fill(own[own.len() - 1]);
        operands
    }

    fn pixel_pitch(&self) -> usize {
        self.layer.shape.in_channels * self.layer.activations.size
    }

    fn pixel_len(&self) -> usize {
        self.layer.group_inputs * self.layer.activations.size
    }

    /// Whether runs that end by `end` in the input can be multiplied where they lie.
    fn can_read_in_place(&self, end: usize) -> bool {
        let Gemm { activations, coding, is_narrow, .. } = self.layer;
        let reads_past =
            *is_narrow || coding.zero != 0 || !self.layer.run_len(self.phase).is_multiple_of(4);
        !activations.widens()
            && activations.flip == 0
            && (!reads_past || end + WIDEST <= self.input.len())
    }

    fn space_evenly(&mut self, start: *const u8, pitch: usize) -> Operands {
        let count = self.rows.len();
        if self.spacing.replace([count, pitch]) != Some([count, pitch]) {
            self.origins[..count]
                .iter_mut()
                .enumerate()
                .for_each(|(row, origin)| *origin = row * pitch);
        }
        Operands { start, run_pitch: gather::line_pitch(self.layer.run_len(self.phase)) }
    }

    /// Where each window is the pixel at its own place.
    fn pixels(&mut self) -> Operands {
        let (pitch, count) = (self.pixel_pitch(), self.rows.len());
        let pixels = &self.input[self.rows.start * pitch..];
        if self.can_read_in_place((self.rows.end - 1) * pitch + self.pixel_len()) {
            return self.space_evenly(pixels.as_ptr(), pitch);
        }
        if let Some(pitch) =
            self.layer.blocking.window_pitch.filter(|_| self.layer.shape.groups > 1)
        {
            return self.windows(pitch);
        }
        let x = self.phase.x.of_pixels(count);
        let y = self.phase.y.part(0, 1);
        self.copy_patch(pixels, &y, &x);
        self.space_evenly(self.copy.as_ptr(), pitch * self.layer.activations.growth())
    }

    /// Copies the one window that these axes have. Returns the bytes from a line of it to the next.
    fn copy_patch(&mut self, image: &[u8], y: &Axis, x: &Axis) -> usize {
        let (activations, pixel_len) = (self.layer.activations, self.pixel_len());
        let line_pitch = gather::line_pitch(x.taps * pixel_len * activations.growth());
        let chunk = gather::chunk_len(x.taps * pixel_len) * activations.growth();
        assert!(y.taps * line_pitch + chunk <= self.copy.len());
        let patch = Patch { activations, image, pixel_len, y, x, operands: self.copy.as_mut_ptr() };
        // SAFETY: the room was just checked.
        unsafe { self.run.routines.gather_patch(&patch) };
        line_pitch
    }

    fn patch(&mut self) -> Operands {
        let (Phase { y, x, .. }, pixel_pitch) = (self.phase, self.pixel_pitch());
        let (line, first_column) = div_rem(self.rows.start, x.outputs);
        let lines = div_rem(first_column + self.rows.len() - 1, x.outputs).0 + 1;
        let (left, columns) =
            if lines == 1 { (first_column, self.rows.len()) } else { (0, x.outputs) };
        let (image, top) = div_rem(line, y.outputs);
        let (patch_y, patch_x) = (y.part(top, lines), x.part(left, columns));
        let image_start = image * y.inputs * x.inputs * pixel_pitch;
        let in_place =
            patch_y.inner_taps().zip(patch_x.inner_taps()).and_then(|(lines, columns)| {
                let place = |line: usize, column: usize| {
                    image_start + (line * x.inputs + column) * pixel_pitch
                };
                self.can_read_in_place(place(lines.end - 1, columns.end))
                    .then(|| place(lines.start, columns.start))
            });
        let (start, line_pitch) = match in_place {
            Some(start) => (self.input[start..].as_ptr(), x.inputs * pixel_pitch),
            None => {
                let line_pitch = self.copy_patch(&self.input[image_start..], &patch_y, &patch_x);
                (self.copy.as_ptr(), line_pitch)
            }
        };
        // A stride or a dilation may be huge where nothing is spaced by it.
        let step = x.stride.wrapping_mul(pixel_pitch * self.layer.activations.growth());
        let (mut origins, mut column) = (&mut self.origins[..self.rows.len()], first_column - left);
        for line in 0..lines {
            let count = origins.len().min(columns - column);
            let mut next = line * y.stride * line_pitch + column * step;
            for origin in origins.split_off_mut(..count).unwrap_or_default() {
                (*origin, next) = (next, next.wrapping_add(step));
            }
            column = 0;
        }
        Operands { start, run_pitch: y.dilation.wrapping_mul(line_pitch) }
    }

    fn windows(&mut self, pitch: usize) -> Operands {
        assert!(self.rows.len() * pitch <= self.copy.len());
        let (Phase { y, x, .. }, pixel_pitch) = (self.phase, self.pixel_pitch());
        let (mut rows, mut operands) = (self.rows.clone(), self.copy.as_mut_ptr());
        let (mut line, mut column) = (rows.start / x.outputs, rows.start % x.outputs);
        while !rows.is_empty() {
            let count = rows.len().min(x.outputs - column);
            let image_start = line / y.outputs * y.inputs * x.inputs * pixel_pitch;
            let windows = Windows {
                activations: self.layer.activations,
                image: self.input.get(image_start..).unwrap_or_default(),
                pixel_pitch,
                pixel_len: self.pixel_len(),
                y,
                x,
                row: line % y.outputs,
                columns: column..column + count,
                operands,
                pitch,
            };
            // SAFETY: the pitch has room for a window and a chunk, and the copy for the windows.
            unsafe { self.run.routines.gather(&windows) };
            operands = operands.wrapping_add(count * pitch);
            (rows.start, line, column) = (rows.start + count, line + 1, 0);
        }
        self.space_evenly(self.copy.as_ptr(), pitch)
    }
}
