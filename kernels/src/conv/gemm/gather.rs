//! The copying of a few windows of the input into rows of operands.

use std::ops::Range;

use super::phase::Axis;
use crate::conv::inside;
use crate::conv::operands::Activations;
use crate::simd::{Simd, WIDEST};

/// The windows of neighbouring output pixels.
pub(in crate::conv) struct Windows<'a> {
    pub(super) activations: Activations,
    /// From the first channel of the group in the image's first pixel, to the end of the tensor.
    pub(super) image: &'a [u8],
    /// The bytes from a pixel to the next, and those of the group's channels.
    pub(super) pixel_pitch: usize,
    pub(super) pixel_len: usize,
    pub(super) y: &'a Axis,
    pub(super) x: &'a Axis,
    pub(super) row: usize,
    pub(super) columns: Range<usize>,
    pub(super) operands: *mut u8,
    /// The bytes from a window's operands to the next's.
    pub(super) pitch: usize,
}

/// The taps of a filter row that lie side by side in the input.
pub(super) fn run_taps(x: &Axis, is_whole_pixel: bool) -> usize {
    if x.dilation == 1 && is_whole_pixel { x.taps.max(1) } else { 1 }
}

/// The input bytes that are copied at a time, for runs of `len`. A copy may pass its end by less.
pub(super) fn chunk_len(len: usize) -> usize {
    len.next_power_of_two().clamp(16, WIDEST)
}

/// The bytes from a copied line of a window to the next: each starts a new dot product.
pub(super) fn line_pitch(len: usize) -> usize {
    len.next_multiple_of(4)
}

/// Writes a row of operands for each window.
///
/// # Safety
/// Each row is writable, with room after it for the operands of one [`chunk_len`].
pub(in crate::conv) unsafe fn gather<S: Simd>(simd: S, windows: &Windows) {
    let taps = run_taps(windows.x, windows.pixel_len == windows.pixel_pitch);
    let widens = const { S::FORMAT.widens } && windows.activations.widens();
    // SAFETY: the caller's promise.
    unsafe {
        match chunk_len(taps * windows.pixel_len) {
            16 if widens => gather_by::<S, 16, true>(simd, windows, taps),
            _ if widens => gather_by::<S, 32, true>(simd, windows, taps),
            16 => gather_by::<S, 16, false>(simd, windows, taps),
            32 => gather_by::<S, 32, false>(simd, windows, taps),
            _ => gather_by::<S, 64, false>(simd, windows, taps),
        }
    }
}

/// Goes run by run rather than window by window, which keeps the inner loop free of decisions.
///
/// # Safety
/// As for [`gather`].
unsafe fn gather_by<S: Simd, const CHUNK: usize, const WIDEN: bool>(
    simd: S,
    windows: &Windows,
    taps: usize,
) {
    simd.enter(
        #[inline(always)]
        move || {
            let (x, y) = (windows.x, windows.y);
            let tap_bytes = windows.pixel_len * windows.activations.growth();
            let run_bytes = taps * tap_bytes;
            for tap_y in 0..y.taps {
                let mut operands =
                    windows.operands.wrapping_add(tap_y * line_pitch(x.taps * tap_bytes));
                let row = usize::try_from(y.source(windows.row, tap_y))
                    .ok()
                    .filter(|&row| row < y.inputs);
                let line = row.map(|row| &windows.image[row * x.inputs * windows.pixel_pitch..]);
                let mut tap_x = 0;
                while tap_x < x.taps {
                    // SAFETY: this run is the next part of each row.
                    unsafe {
                        Copier::<CHUNK, WIDEN>(windows.activations).runs(
                            windows,
                            line,
                            tap_x..tap_x + taps,
                            operands,
                        )
                    };
                    operands = operands.wrapping_add(run_bytes);
                    tap_x += taps;
                }
            }
        },
    );
}

#[derive(Clone, Copy)]
struct Copier<const CHUNK: usize, const WIDEN: bool>(Activations);

impl<const CHUNK: usize, const WIDEN: bool> Copier<CHUNK, WIDEN> {
    const GROWTH: usize = if WIDEN { 2 } else { 1 };

    /// Copies the same run of each window from a line of the input, or from padding.
    ///
    /// # Safety
    /// Each row has room for the run and a chunk, from where `operands` is in the first.
    #[inline(always)]
    unsafe fn runs(
        self,
        windows: &Windows,
        line: Option<&[u8]>,
        taps: Range<usize>,
        operands: *mut u8,
    ) {
        let Windows { x, pixel_pitch, pixel_len, pitch, .. } = *windows;
        let (count, len) = (windows.columns.len(), taps.len() * pixel_len);
        let row = |window: usize| operands.wrapping_add(window * pitch);
        let Some(line) = line else {
            for window in 0..count {
                // SAFETY: the caller's promise.
                unsafe { self.pad(row(window), len) };
            }
            return;
        };
        let first = x.source(windows.columns.start, taps.start);
        let mut starts = (x.inputs + 1).saturating_sub(taps.len());
        let read = len.next_multiple_of(CHUNK);
        if starts * pixel_pitch + read > line.len() {
            starts =
                starts.min(line.len().checked_sub(read).map_or(0, |spare| spare / pixel_pitch + 1));
        }
        let middle = inside(first, x.stride, count, starts);
        let column = |window: usize| first + (window * x.stride) as isize;
        let mut source =
            line.as_ptr().wrapping_offset(column(middle.start).wrapping_mul(pixel_pitch as isize));
        let (mut target, source_stride) = (row(middle.start), x.stride.wrapping_mul(pixel_pitch));
        // SAFETY: `middle` has the runs whose chunks lie within `line`; the rest is the caller's.
        unsafe {
            for _ in middle.clone() {
                if len <= CHUNK {
                    self.put(source.cast::<[u8; CHUNK]>().read(), target);
                } else {
                    self.copy(source, target, len);
                }
                (source, target) = (source.wrapping_add(source_stride), target.wrapping_add(pitch));
            }
            for window in (0..middle.start).chain(middle.end..count) {
                let real = inside(column(window), 1, taps.len(), x.inputs);
                let [before, until] = [real.start * pixel_len, real.end * pixel_len];
                self.pad(row(window), before);
                if before < until {
                    let source =
                        &line[(column(window) + real.start as isize) as usize * pixel_pitch..];
                    self.copy_within(
                        source,
                        row(window).wrapping_add(before * Self::GROWTH),
                        until - before,
                    );
                }
                self.pad(row(window).wrapping_add(until * Self::GROWTH), len - until);
            }
        }
    }

    /// # Safety
    /// `target` has room for the operands of a chunk.
    #[inline(always)]
    unsafe fn put(self, mut bytes: [u8; CHUNK], target: *mut u8) {
        let mut wide = [0_u16; CHUNK];
        for (byte, wide) in bytes.iter_mut().zip(&mut wide) {
            *byte ^= self.0.flip;
            *wide = (*byte).into();
        }
        // SAFETY: the caller's promise.
        unsafe {
            if WIDEN {
                target.cast::<[u16; CHUNK]>().write_unaligned(wide);
            } else {
                target.cast::<[u8; CHUNK]>().write(bytes);
            }
        }
    }

    /// # Safety
    /// `target` has room for the operands of `len` bytes, rounded up to chunks.
    #[inline(always)]
    unsafe fn pad(self, target: *mut u8, len: usize) {
        for chunk in 0..len.div_ceil(CHUNK) {
            // SAFETY: the caller's promise.
            unsafe {
                self.put([self.0.pad; CHUNK], target.wrapping_add(chunk * CHUNK * Self::GROWTH))
            };
        }
    }

    /// # Safety
    /// As for [`Self::pad`], and those chunks are readable at `source`.
    #[inline(always)]
    unsafe fn copy(self, mut source: *const u8, mut target: *mut u8, len: usize) {
        for _ in 0..len.div_ceil(CHUNK) {
            // SAFETY: the caller's promise.
            unsafe { self.put(source.cast::<[u8; CHUNK]>().read(), target) };
            (source, target) =
                (source.wrapping_add(CHUNK), target.wrapping_add(CHUNK * Self::GROWTH));
        }
    }

    /// Copies without reading past the end of `source`.
    ///
    /// # Safety
    /// As for [`Self::pad`].
    #[inline(always)]
    unsafe fn copy_within(self, source: &[u8], target: *mut u8, len: usize) {
        let whole = len.min(source.len() / CHUNK * CHUNK);
        // SAFETY: the chunks of `whole` lie within `source`; the rest is the caller's promise.
        unsafe {
            self.copy(source.as_ptr(), target, whole);
            if whole < len {
                let mut last = [0; CHUNK];
                last[..len - whole].copy_from_slice(&source[whole..len]);
                self.put(last, target.wrapping_add(whole * Self::GROWTH));
            }
        }
    }
}
