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

/// The one window of its axes, which are not dilated, with all channels of its pixels.
pub(in crate::conv) struct Patch<'a> {
    pub(super) activations: Activations,
    /// From the image's first pixel to the end of the tensor.
    pub(super) image: &'a [u8],
    pub(super) pixel_len: usize,
    pub(super) y: &'a Axis,
    pub(super) x: &'a Axis,
    pub(super) operands: *mut u8,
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

/// Calls a function with the chunk for runs of `$len` bytes, and with whether it widens them.
macro_rules! by_chunk {
    ($function:ident($simd:ident, $job:ident $(, $more:ident)?), $len:expr) => {{
        let widens = const { S::FORMAT.widens } && $job.activations.widens();
        match chunk_len($len) {
            16 if widens => $function::<S, 16, true>($simd, $job $(, $more)?),
            _ if widens => $function::<S, 32, true>($simd, $job $(, $more)?),
            16 => $function::<S, 16, false>($simd, $job $(, $more)?),
            32 => $function::<S, 32, false>($simd, $job $(, $more)?),
            _ => $function::<S, 64, false>($simd, $job $(, $more)?),
        }
    }};
}

/// Writes a line of operands for each line of a patch, a [`line_pitch`] apart.
///
/// # Safety
/// They are writable, with room after them for the operands of one [`chunk_len`].
pub(in crate::conv) unsafe fn gather_patch<S: Simd>(simd: S, patch: &Patch) {
    // SAFETY: the caller's promise.
    unsafe { by_chunk!(gather_patch_by(simd, patch), patch.x.taps * patch.pixel_len) }
}

/// # Safety
/// As for [`gather_patch`].
unsafe fn gather_patch_by<S: Simd, const CHUNK: usize, const WIDEN: bool>(simd: S, patch: &Patch) {
    simd.enter(
        #[inline(always)]
        move || {
            let Patch { activations, image, pixel_len, y, x, operands } = *patch;
            let (copier, len) = (Copier::<CHUNK, WIDEN>(activations), x.taps * pixel_len);
            let pitch = line_pitch(len * Copier::<CHUNK, WIDEN>::GROWTH);
            let (lines, columns) =
                (inside(y.origin, 1, y.taps, y.inputs), inside(x.origin, 1, x.taps, x.inputs));
            let first = |axis: &Axis, tap: usize| axis.origin.wrapping_add_unsigned(tap) as usize;
            let (left, real) =
                (first(x, columns.start), columns.start * pixel_len..columns.end * pixel_len);
            for line in 0..y.taps {
                let target = operands.wrapping_add(line * pitch);
                // SAFETY: the caller's promise.
                unsafe {
                    if lines.contains(&line) && !real.is_empty() {
                        let source = &image[(first(y, line) * x.inputs + left) * pixel_len..];
                        copier.between_pads(source, real.clone(), target, len);
                    } else {
                        copier.pad(target, len);
                    }
                }
            }
        },
    );
}

/// Writes a row of operands for each window.
///
/// # Safety
/// Each row is writable, with room after it for the operands of one [`chunk_len`].
pub(in crate::conv) unsafe fn gather<S: Simd>(simd: S, windows: &Windows) {
    let taps = run_taps(windows.x, windows.pixel_len == windows.pixel_pitch);
    // SAFETY: the caller's promise.
    unsafe { by_chunk!(gather_by(simd, windows, taps), taps * windows.pixel_len) }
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
                let start = column(window).wrapping_add_unsigned(real.start) as usize;
                let source = if real.is_empty() { &[] } else { &line[start * pixel_pitch..] };
                self.between_pads(
                    source,
                    real.start * pixel_len..real.end * pixel_len,
                    row(window),
                    len,
                );
            }
        }
    }

    /// Writes a run of `len` bytes, of which the `real` ones are the first of `source`.
    ///
    /// # Safety
    /// `target` has room for the run and a chunk.
    #[inline(always)]
    unsafe fn between_pads(self, source: &[u8], real: Range<usize>, target: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            self.pad(target, real.start);
            self.copy_within(source, target.wrapping_add(real.start * Self::GROWTH), real.len());
            self.pad(target.wrapping_add(real.end * Self::GROWTH), len - real.end);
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
