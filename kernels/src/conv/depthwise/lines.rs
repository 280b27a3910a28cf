//! Gives a row of windows its lines of operands.
//!
//! A line has an operand for each output channel in each pixel, and whole vectors can be loaded from it.
//! Floats usually are that already. Other lines are made in scratch memory, and kept while the windows
//! move down. An operand of bytes holds as many lines of the input as a dot product takes.

use super::Depthwise;
use super::slides::Sources;
use crate::conv::{ConvShape, Run};
use crate::scratch::take;
use crate::simd::{Simd, WIDEST, unroll};

/// The bytes after a line of operands that may be written and read.
const SPARE: usize = 4 * WIDEST;

pub(super) struct Lines<'a> {
    layer: &'a Depthwise,
    run: &'a Run<'a>,
    addresses: &'a mut [usize],
    /// Which line of the padded input each slot starts with.
    held: &'a mut [[usize; 2]],
    slots: &'a mut [u8],
    /// A line's operands before they are repeated for several output channels.
    unrepeated: &'a mut [u8],
    /// The operands of a pixel of padding, and the bytes of a line of it.
    padding: &'a [u8],
    padding_line: &'a [u8],
}

impl<'a> Lines<'a> {
    pub fn are_in_place(layer: &Depthwise) -> bool {
        let ConvShape { in_channels, out_channels, .. } = layer.shape;
        layer.activations.is_float()
            && in_channels == out_channels
            && out_channels >= layer.format.lanes
    }

    /// The bytes of each part, in their order.
    pub fn lens(layer: &Depthwise) -> [usize; 6] {
        let (shape, is_float) = (&layer.shape, layer.activations.is_float());
        let (repeats, line) = (
            shape.out_channels != shape.in_channels,
            shape.input[1].saturating_mul(shape.in_channels),
        );
        let slots =
            if Self::are_in_place(layer) { 0 } else { (layer.term_rows() - 1) * layer.group + 1 };
        [
            layer.term_rows().saturating_mul(size_of::<usize>()),
            slots.saturating_mul(size_of::<[usize; 2]>()),
            slots.saturating_mul(Self::slot_len(layer)),
            if repeats && !is_float {
                line.saturating_mul(layer.operand_size).saturating_add(SPARE)
            } else {
                0
            },
            shape.out_channels.saturating_mul(layer.operand_size).saturating_add(WIDEST),
            if is_float { 0 } else { line },
        ]
    }

    fn slot_len(layer: &Depthwise) -> usize {
        let operands = layer.shape.input[1].saturating_mul(layer.shape.out_channels);
        operands.saturating_mul(layer.operand_size).saturating_add(SPARE + WIDEST) / WIDEST * WIDEST
    }

    pub fn new(layer: &'a Depthwise, run: &'a Run, mut scratch: &'a mut [u8]) -> Self {
        let [addresses, held, slots, unrepeated, padding, padding_line] = Self::lens(layer);
        let (addresses, held) = (take(&mut scratch, addresses), take(&mut scratch, held));
        let [slots, unrepeated, padding, padding_line] =
            [slots, unrepeated, padding, padding_line].map(|len| take(&mut scratch, len));
        held.fill([usize::MAX; 2]);
        padding_line.fill(layer.activations.pad);
        let zero = layer.activations.pad ^ layer.activations.flip;
        let pair =
            if layer.activations.widens() { u16::from(zero).to_ne_bytes() } else { [zero; 2] };
        padding.as_chunks_mut().0.fill(pair);
        Self { layer, run, addresses, held, slots, unrepeated, padding, padding_line }
    }

    /// The lines under output row `y`.
    pub fn of_window(&mut self, image: usize, y: usize) -> Sources<'_> {
        let (shape, group) = (&self.layer.shape, self.layer.group);
        let (top, dilation) = (y * shape.stride[0], shape.dilation[0]);
        // The lines of one window get different slots.
        let mut slot = (top / dilation).checked_rem(self.held.len());
        for row in 0..self.addresses.len() {
            let y = top + row * group * dilation;
            let line = match (self.input_line(image, y), slot) {
                (None, _) if self.layer.activations.is_float() => std::ptr::null(),
                (line, None) => line.unwrap_or_default().as_ptr(),
                (_, Some(slot)) => self.made_line(image, y, slot),
            };
            self.addresses[row] = line.expose_provenance();
            slot = slot
                .map(|slot| (slot + group).checked_sub(self.held.len()).unwrap_or(slot + group));
        }
        Sources { lines: self.addresses, padding: self.padding.as_ptr().expose_provenance() }
    }

    /// Line `y` of the padded input, unless it is padding.
    fn input_line(&self, image: usize, y: usize) -> Option<&'a [u8]> {
        let shape = &self.layer.shape;
        let y = y.checked_sub(shape.padding[0]).filter(|&y| y < shape.input[0])?;
        let len = shape.input[1] * shape.in_channels * self.layer.activations.size;
        Some(&self.run.input[(image * shape.input[0] + y) * len..][..len])
    }

    fn made_line(&mut self, image: usize, y: usize, slot: usize) -> *const u8 {
        let (layer, slot_len) = (self.layer, Self::slot_len(self.layer));
        if std::mem::replace(&mut self.held[slot], [image, y]) != [image, y] {
            let line = |below: usize| {
                let y = y.saturating_add(below.saturating_mul(layer.shape.dilation[0]));
                self.input_line(image, y).unwrap_or(self.padding_line)
            };
            let (lines, flip) = (std::array::from_fn(line), layer.activations.flip);
            let target = &mut self.slots[slot * slot_len..][..slot_len];
            if layer.activations.is_float() {
                repeat::<4>(lines[0], layer.shape.group_outputs(), target);
            } else if self.unrepeated.is_empty() {
                self.run.routines.interleave(lines, flip, target);
            } else {
                self.run.routines.interleave(lines, flip, self.unrepeated);
                let repeat = if layer.operand_size == 2 { repeat::<2> } else { repeat::<4> };
                repeat(
                    &self.unrepeated[..lines[0].len() * layer.operand_size],
                    layer.shape.group_outputs(),
                    target,
                );
            }
        }
        self.slots[slot * slot_len..].as_ptr()
    }
}

/// Writes each element of `source` so many times.
fn repeat<const SIZE: usize>(source: &[u8], times: usize, target: &mut [u8]) {
    if times == 1 {
        return target[..source.len()].copy_from_slice(source);
    }
    let runs = target.as_chunks_mut::<SIZE>().0.chunks_exact_mut(times);
    runs.zip(source.as_chunks().0).for_each(|(run, &element)| run.fill(element));
}

/// Makes operands of equally long lines of bytes. `target` has room for [`SPARE`] bytes after them.
pub(in crate::conv) fn interleave<S: Simd>(
    simd: S,
    lines: [&[u8]; 4],
    flip: u8,
    target: &mut [u8],
) {
    simd.enter(
        #[inline(always)]
        move || {
            let (len, size) = (lines[0].len(), if S::FORMAT.planar { 2 } else { 4 });
            assert!(lines.iter().all(|line| line.len() == len) && target.len() >= len * size + SPARE);
            let (flip, mut short) = (simd.splat_byte(flip), [[0; WIDEST]; 4]);
            let mut sources = lines.map(<[u8]>::as_ptr);
            if len < S::BYTES {
                short.iter_mut().zip(lines).for_each(|(copy, line)| copy[..len].copy_from_slice(line));
                sources = short.each_ref().map(|copy| copy.as_ptr());
            }
            for start in (0..len).step_by(S::BYTES) {
                // The last vector moves back to end with the lines.
                let (start, mut bytes) = (start.min(len.saturating_sub(S::BYTES)), [flip; 4]);
                // SAFETY: each source has a vector from `start` on, and the target room for its operands.
                unsafe {
                    unroll!(line < 4 => { bytes[line] = simd.xor(simd.load(sources[line].add(start)), flip) });
                    simd.interleave(bytes, target.as_mut_ptr().add(start * size));
                }
            }
        },
    );
}
