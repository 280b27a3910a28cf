//! Copies the lines under some windows into a band, as unsigned bytes.

use super::Banded;
use crate::conv::inside;
use crate::simd::Simd;

/// The input under `count` output lines of a band, from line `first` of an image on.
pub(in crate::conv) struct Source<'a> {
    pub(super) layer: &'a Banded,
    pub(super) input: &'a [u8],
    pub(super) image: usize,
    pub(super) first: usize,
    pub(super) count: usize,
}

/// `band` has room for the lines, and for a vector after them.
pub(in crate::conv) fn fill<S: Simd>(simd: S, source: &Source, band: &mut [u8]) {
    simd.enter(
        #[inline(always)]
        move || {
            let Source { layer, input, image, first, count } = *source;
            let (shape, y, lines) = (&layer.shape, layer.y, layer.lines_under(count));
            assert!(band.len() >= lines * layer.line_pitch() + S::BYTES);
            let mut writer = Writer {
                simd,
                flip: simd.splat_byte(layer.activations.flip),
                zero: simd.splat_byte(layer.activations.pad ^ layer.activations.flip),
                next: band.as_mut_ptr(),
            };
            let (mut top, mut tap) = (first * shape.stride[0], 0);
            for _ in 0..lines {
                let row = top.wrapping_add(tap * shape.dilation[0]).wrapping_sub(shape.padding[0]);
                // SAFETY: the room was just checked, and each call writes one line.
                unsafe {
                    if row < shape.input[0] {
                        let start = (image * shape.input[0] + row) * shape.input[1];
                        writer.line(layer, &input[start * shape.in_channels..]);
                    } else {
                        writer.pad(layer.line_pitch());
                    }
                }
                tap += 1;
                if tap == y.taps {
                    (top, tap) = (top.wrapping_add(y.pixels.wrapping_mul(shape.stride[0])), 0);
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
    /// Writes the planes of the line with which `input` starts.
    ///
    /// # Safety
    /// There is room for them, and for a vector after them.
    #[inline(always)]
    unsafe fn line(&mut self, layer: &Banded, input: &[u8]) {
        let shape = &layer.shape;
        let (stride, inputs, outputs) = (shape.stride[1], shape.in_channels, shape.out_channels);
        for plane in 0..layer.x.taps {
            let left = (plane * shape.dilation[1]) as isize - shape.padding[1] as isize;
            let real = inside(left, stride, layer.plane_width, shape.input[1]);
            let pixel = |index: usize| &input[left.wrapping_add_unsigned(index * stride) as usize * inputs..];
            // SAFETY: the caller's promise, and the pieces add up to a plane.
            unsafe {
                self.pad(real.start * outputs);
                if inputs != outputs {
                    for index in real.clone() { self.repeat(layer, &pixel(index)[..inputs]); }
                } else if stride == 1 && !real.is_empty() {
                    self.copy(pixel(real.start), real.len() * inputs);
                } else {
                    for index in real.clone() {
                        self.copy(pixel(index), inputs);
                    }
                }
                self.pad((layer.plane_width - real.end) * outputs);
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

    /// Copies the first `len` bytes of `source`.
    ///
    /// # Safety
    /// As for [`Self::pad`].
    #[inline(always)]
    unsafe fn copy(&mut self, source: &[u8], len: usize) {
        let (simd, mut start) = (self.simd, 0);
        let whole = len.min((source.len() + 1).saturating_sub(S::BYTES));
        // SAFETY: a vector that starts before `whole` ends within `source`; the rest is the caller's promise.
        unsafe {
            while start < whole {
                simd.store(self.next.add(start), simd.xor(simd.load(source.as_ptr().add(start)), self.flip));
                start += S::BYTES;
            }
            if start < len {
                simd.store(self.next.add(start), simd.xor(last_bytes(&source[start..]), self.flip));
            }
        }
        self.next = self.next.wrapping_add(len);
    }

    /// Writes each byte of a pixel once for each output channel that reads it.
    ///
    /// # Safety
    /// There is room for a pixel of the output and a vector.
    #[inline(always)]
    unsafe fn repeat(&mut self, layer: &Banded, pixel: &[u8]) {
        for &byte in pixel {
            let bytes = self.simd.xor(self.simd.splat_byte(byte), self.flip);
            // SAFETY: the caller's promise.
            unsafe { self.spread(bytes, layer.shape.group_outputs()) };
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
