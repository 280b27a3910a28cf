//! The staging of a row of the input: each lane gets the neighbouring taps of one channel.

use std::ops::Range;

use crate::conv::inside;
use crate::conv::operands::Activations;
use crate::simd::{Simd, WIDEST};

/// Some columns and channels of a row of the input.
pub(in crate::conv) struct StagedRow<'a> {
    pub(super) activations: Activations,
    /// From the row's first pixel to the end of the tensor.
    pub(super) line: &'a [u8],
    /// The row's pixels; none if it is padding.
    pub(super) width: usize,
    pub(super) pixel_pitch: usize,
    /// Output channels, of which each input channel has `multiplier`.
    pub(super) channels: Range<usize>,
    pub(super) multiplier: usize,
    /// Column `i` holds the `taps` pixels at `first + i * stride + tap * dilation`.
    pub(super) first: isize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    pub(super) taps: usize,
    pub(super) columns: usize,
    pub(super) staged: *mut u8,
    /// The bytes from the columns of a vector of channels to the next's.
    pub(super) vector_pitch: usize,
}

/// Writes a vector for each column and each vector of channels.
///
/// # Safety
/// Those are writable. The input has the channels, and `line` has `width` pixels or more.
pub(in crate::conv) unsafe fn stage<S: Simd>(simd: S, row: &StagedRow) {
    // SAFETY: the caller's promise.
    unsafe {
        if row.activations.is_float() {
            stage_taps::<S, 1>(simd, row);
        } else if const { S::FORMAT.widens } {
            stage_taps::<S, 2>(simd, row);
        } else if row.taps <= 3 {
            stage_taps::<S, 3>(simd, row);
        } else {
            stage_taps::<S, 4>(simd, row);
        }
    }
}

/// # Safety
/// As for [`stage`].
unsafe fn stage_taps<S: Simd, const TAPS: usize>(simd: S, row: &StagedRow) {
    simd.enter(
        #[inline(always)]
        move || {
            let stager = Stager::<S, TAPS> {
                simd,
                row,
                flip: simd.splat(u32::from_ne_bytes([row.activations.flip; 4])),
                pad: [row.activations.pad; WIDEST],
                vectors: row.channels.len().div_ceil(S::LANES),
            };
            // SAFETY: the caller's promise, and `middle` is as its function needs.
            unsafe {
                if row.width == 0 {
                    return stager.fill();
                }
                let loadable = stager.loadable_pixels();
                let starts = loadable.saturating_sub(row.dilation.saturating_mul(TAPS - 1));
                let middle = inside(row.first, row.stride, row.columns, starts);
                stager.middle(middle.clone());
                for column in (0..middle.start).chain(middle.end..row.columns) {
                    stager.edge(column, loadable);
                }
            }
        },
    );
}

/// One tap in a lane is a float; more are bytes.
struct Stager<'a, S: Simd, const TAPS: usize> {
    simd: S,
    row: &'a StagedRow<'a>,
    flip: S::V,
    pad: [u8; WIDEST],
    vectors: usize,
}

impl<S: Simd, const TAPS: usize> Stager<'_, S, TAPS> {
    const SIZE: usize = if TAPS == 1 { 4 } else { 1 };
    /// The input bytes of a vector of channels.
    const SPAN: usize = Self::SIZE * S::LANES;

    /// The leading pixels that can be loaded in whole vectors where they lie.
    #[inline(always)]
    fn loadable_pixels(&self) -> usize {
        let row = self.row;
        let read = row.channels.start * Self::SIZE + self.vectors * Self::SPAN;
        match row.line.len().checked_sub(read) {
            Some(spare) if row.multiplier == 1 && spare >= (row.width - 1) * row.pixel_pitch => {
                row.width
            }
            Some(spare) if row.multiplier == 1 => spare / row.pixel_pitch + 1,
            _ => 0,
        }
    }

    #[inline(always)]
    fn pixel(&self, x: usize) -> *const u8 {
        let offset =
            x.wrapping_mul(self.row.pixel_pitch).wrapping_add(self.row.channels.start * Self::SIZE);
        self.row.line.as_ptr().wrapping_add(offset)
    }

    /// # Safety
    /// [`Self::SPAN`] bytes are readable at each pointer.
    #[inline(always)]
    unsafe fn operands(&self, taps: [*const u8; 4]) -> S::V {
        // SAFETY: the caller's promise.
        unsafe {
            if TAPS == 1 {
                self.simd.load(taps[0])
            } else {
                self.simd.interleave::<TAPS>(taps, self.flip)
            }
        }
    }

    /// # Safety
    /// As for [`stage`].
    #[inline(always)]
    unsafe fn fill(&self) {
        let StagedRow { staged, vector_pitch, columns, .. } = *self.row;
        // SAFETY: `pad` has a vector; the rest is the caller's promise.
        unsafe {
            let operands = self.operands([self.pad.as_ptr(); 4]);
            for vector in 0..self.vectors {
                for column in 0..columns {
                    self.simd.store(
                        staged.wrapping_add(vector * vector_pitch + column * S::BYTES),
                        operands,
                    );
                }
            }
        }
    }

    /// # Safety
    /// As for [`stage`], and every tap of these columns is a loadable pixel.
    #[inline(always)]
    unsafe fn middle(&self, columns: Range<usize>) {
        let StagedRow { staged, vector_pitch, pixel_pitch, first, stride, dilation, .. } =
            *self.row;
        let (pixel_stride, tap_stride) =
            (stride.wrapping_mul(pixel_pitch), dilation.wrapping_mul(pixel_pitch));
        let first = self.pixel(columns.start.wrapping_mul(stride).wrapping_add_signed(first));
        for vector in 0..self.vectors {
            let mut source = first.wrapping_add(vector * Self::SPAN);
            let mut target = staged.wrapping_add(vector * vector_pitch + columns.start * S::BYTES);
            for _ in columns.clone() {
                let tap =
                    |tap: usize| source.wrapping_add(tap.min(TAPS - 1).wrapping_mul(tap_stride));
                // SAFETY: the caller's promise.
                unsafe { self.simd.store(target, self.operands([tap(0), tap(1), tap(2), tap(3)])) };
                (source, target) =
                    (source.wrapping_add(pixel_stride), target.wrapping_add(S::BYTES));
            }
        }
    }

    /// Stages any column.
    ///
    /// # Safety
    /// As for [`stage`], with the result of [`Self::loadable_pixels`].
    #[inline(always)]
    unsafe fn edge(&self, column: usize, loadable: usize) {
        let StagedRow { staged, vector_pitch, width, first, stride, dilation, .. } = *self.row;
        // A negative position wraps to one past any width. Only unused operands can overflow.
        let position = |tap: usize| {
            column
                .wrapping_mul(stride)
                .wrapping_add(tap.wrapping_mul(dilation))
                .wrapping_add_signed(first)
        };
        let mut target = staged.wrapping_add(column * S::BYTES);
        let (mut taps, mut strides) = ([self.pad.as_ptr(); 4], [0; 4]);
        let mut needs_copies = false;
        for tap in 0..TAPS {
            if position(tap) < width {
                (taps[tap], strides[tap]) = (self.pixel(position(tap)), Self::SPAN);
                needs_copies |= position(tap) >= loadable;
            }
        }
        if needs_copies {
            for vector in 0..self.vectors {
                let mut copies = [self.pad; 4];
                for tap in (0..TAPS).filter(|&tap| position(tap) < width) {
                    self.copy_lanes(position(tap), vector, &mut copies[tap]);
                }
                let taps = copies.each_ref().map(|copy| copy.as_ptr());
                // SAFETY: each copy has a vector; the rest is the caller's promise.
                unsafe {
                    self.simd.store(target.wrapping_add(vector * vector_pitch), self.operands(taps))
                };
            }
            return;
        }
        for _ in 0..self.vectors {
            // SAFETY: each tap is `pad` or a loadable pixel; the rest is the caller's promise.
            unsafe { self.simd.store(target, self.operands(taps)) };
            target = target.wrapping_add(vector_pitch);
            for tap in 0..TAPS {
                taps[tap] = taps[tap].wrapping_add(strides[tap]);
            }
        }
    }

    /// Copies the input channel of each output channel in a vector.
    #[inline(always)]
    fn copy_lanes(&self, x: usize, vector: usize, lanes: &mut [u8; WIDEST]) {
        let StagedRow { line, pixel_pitch, multiplier, .. } = *self.row;
        let first = self.row.channels.start + vector * S::LANES;
        let count = (self.row.channels.end - first).min(S::LANES);
        let mut source = x * pixel_pitch + first / multiplier * Self::SIZE;
        let mut repeats = multiplier - first % multiplier;
        for lane in lanes.chunks_exact_mut(Self::SIZE).take(count) {
            lane.copy_from_slice(&line[source..source + Self::SIZE]);
            repeats -= 1;
            if repeats == 0 {
                (source, repeats) = (source + Self::SIZE, multiplier);
            }
        }
    }
}
