//! Copies the lines under some windows into a band, as unsigned bytes.

use super::Banded;
use crate::conv::{ConvShape, inside};
use crate::simd::Simd;

/// The input under `count` output lines of a band, from line `first` of an image on.
pub(in crate::conv) struct Source<'a> {
    pub(super) layer: &'a Banded,
    pub(super) input: &'a [u8],
    pub(super) image: usize,
    pub(super) first: usize,
    pub(super) count: usize,
}

/// `band` has room for the planes, and for a vector after them.
pub(in crate::conv) fn fill<S: Simd>(simd: S, source: &Source, band: &mut [u8]) {
    simd.enter(
        #[inline(always)]
        move || {
            let Source { layer, input, image, first, count } = *source;
            let (shape, y, lines) = (layer.shape, layer.y, layer.lines_under(count));
            let (stride, plane_len) = (shape.stride[1], layer.plane_len());
            assert!(count <= layer.band_lines && band.len() >= layer.x.taps * plane_len + S::BYTES);
            let flip = simd.splat_byte(layer.activations.flip);
            let zero = simd.splat_byte(layer.activations.pad ^ layer.activations.flip);
            for plane in 0..layer.x.taps {
                let mut writer = Writer {
                    simd,
                    flip,
                    zero,
                    next: band.as_mut_ptr().wrapping_add(plane * plane_len),
                };
                let left = (plane * shape.dilation[1]) as isize - shape.padding[1] as isize;
                let real = inside(left, stride, layer.plane_width, shape.input[1]);
                let left = left.wrapping_add_unsigned(real.start.wrapping_mul(stride)) as usize;
                let [before, after] = [real.start, layer.plane_width - real.end]
                    .map(|pixels| pixels * shape.out_channels);
                let (mut top, mut tap, line_pitch) = (first * shape.stride[0], 0, layer.line_pitch);
                for _ in 0..lines {
                    let row =
                        top.wrapping_add(tap * shape.dilation[0]).wrapping_sub(shape.padding[0]);
                    // SAFETY: the room was just checked, and each turn writes one line of the plane.
                    unsafe {
                        if row < shape.input[0] && !real.is_empty() {
                            let pixel = (image * shape.input[0] + row) * shape.input[1] + left;
                            writer.pad(before);
                            writer.pixels(&shape, &input[pixel * shape.in_channels..], real.len());
                            writer.pad(after);
                        } else {
                            writer.pad(line_pitch);
                        }
                    }
                    tap += 1;
                    if tap == y.taps {
                        (top, tap) = (top.wrapping_add(y.pixels.wrapping_mul(shape.stride[0])), 0);
                    }
                }
            }
        },
    );
}

/// Writes whole vectors, so each piece runs over into the next one's place.
struct Writer<S: Simd> {
    simd: S,
    flip: S::V,
    zero: S::V,
    next: *mut u8,
}

impl<S: Simd> Writer<S> {
    /// Writes `count` pixels that are a stride apart, from the start of `input` on.
    ///
    /// # Safety
    /// There is room for them and a vector.
    #[inline(always)]
    unsafe fn pixels(&mut self, shape: &ConvShape, input: &[u8], count: usize) {
        let (len, step) = (shape.in_channels, shape.stride[1].wrapping_mul(shape.in_channels));
        // SAFETY: the caller's promise.
        unsafe {
            if shape.out_channels != len {
                for pixel in 0..count {
                    self.repeat(&input[pixel * step..][..len], shape.group_outputs());
                }
            } else if shape.stride[1] == 1 {
                self.copy(input, count * len);
            } else if (count - 1) * step + len + S::BYTES <= input.len() {
                for pixel in 0..count {
                    self.copy_vectors(input.as_ptr().add(pixel * step), len);
                }
            } else {
                for pixel in 0..count {
                    self.copy(&input[pixel * step..], len);
                }
            }
        }
    }

    /// # Safety
    /// There is room for `len` bytes and a vector.
    #[inline(always)]
    unsafe fn pad(&mut self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.spread(self.zero, len) }
    }

    /// Writes `len` times the byte that a vector repeats.
    ///
    /// # Safety
    /// As for [`Self::pad`].
    #[inline(always)]
    unsafe fn spread(&mut self, bytes: S::V, len: usize) {
        for start in (0..len).step_by(S::BYTES) {
            // SAFETY: the caller's promise.
            unsafe { self.simd.store(self.next.add(start), bytes) };
        }
        self.next = self.next.wrapping_add(len);
    }

    /// # Safety
    /// As for [`Self::pad`], and `len` bytes, rounded up to vectors, are readable at `source`.
    #[inline(always)]
    unsafe fn copy_vectors(&mut self, source: *const u8, len: usize) {
        let (simd, mut start) = (self.simd, 0);
        while start < len {
            // SAFETY: the caller's promise.
            unsafe {
                simd.store(self.next.add(start), simd.xor(simd.load(source.add(start)), self.flip))
            };
            start += S::BYTES;
        }
        self.next = self.next.wrapping_add(len);
    }

    /// Copies the first `len` bytes of `source`, without reading past its end.
    ///
    /// # Safety
    /// As for [`Self::pad`].
    #[inline(always)]
    unsafe fn copy(&mut self, source: &[u8], len: usize) {
        let whole = len.min(source.len() / S::BYTES * S::BYTES);
        // SAFETY: the vectors of `whole` lie within `source`; the rest is the caller's promise.
        unsafe {
            self.copy_vectors(source.as_ptr(), whole);
            if whole < len {
                let last: S::V = last_bytes(&source[whole..len]);
                self.copy_vectors((&raw const last).cast(), len - whole);
            }
        }
    }

    /// Writes each byte of a pixel so many times.
    ///
    /// # Safety
    /// There is room for that and a vector.
    #[inline(always)]
    unsafe fn repeat(&mut self, pixel: &[u8], times: usize) {
        for &byte in pixel {
            let bytes = self.simd.xor(self.simd.splat_byte(byte), self.flip);
            // SAFETY: the caller's promise.
            unsafe { self.spread(bytes, times) };
        }
    }
}

/// A vector that starts with fewer bytes than it has.
#[cold]
fn last_bytes<V: bytemuck::Pod>(bytes: &[u8]) -> V {
    let mut vector = V::zeroed();
    bytemuck::bytes_of_mut(&mut vector)[..bytes.len()].copy_from_slice(bytes);
    vector
}
