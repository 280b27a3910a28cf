//! The packing of depthwise weights: for each vector of channels, a vector for each term.

use super::Depthwise;
use crate::conv::operands::Weights;
use crate::conv::plan::PackedMut;

impl Depthwise {
    /// The most times that a filter's terms are repeated.
    ///
    /// A weight less its zero point has nine bits. Where operands have eight, what does not fit
    /// goes into further passes over the same activations: 255 is 127 + 127 + 1.
    pub(super) fn max_passes(&self) -> usize {
        if self.activations.group == 4 { 3 } else { 1 }
    }

    fn pass_len(&self) -> usize {
        self.pass_terms * 4 * self.format.lanes
    }

    /// Where a weight of the first pass lies.
    fn place(&self, channel: usize, tap: usize) -> usize {
        let (lanes, group, width) =
            (self.format.lanes, self.activations.group, self.shape.kernel[1]);
        // A lane takes neighbours in a row of the filter, or in a column if the window slides.
        let (y, x) = (tap / width, tap % width);
        let (line, along) = if self.slides() { (x, y) } else { (y, x) };
        let term = line * width.div_ceil(group) + along / group;
        let (lane, operand) = (channel % lanes, along % group);
        let index = if self.format.planar && group == 2 {
            operand * lanes + lane
        } else {
            lane * group + operand
        };
        channel / lanes * self.vector_weights_len() + term * 4 * lanes + index * 4 / group
    }

    /// The weights' zero point is taken off.
    pub fn pack(&self, weights: &Weights, filter: &mut PackedMut) {
        filter.weights.fill(0);
        filter.sums.fill(0);
        filter.passes.fill(1);
        let (pass_len, lanes, coding) = (self.pass_len(), self.format.lanes, self.coding);
        let (channel_stride, tap_stride) = weights.layout.strides(&self.shape);
        let (vector_len, lane_stride) =
            (self.vector_weights_len(), self.place(1, 0) - self.place(0, 0));
        for tap in 0..self.shape.depth() {
            let first = self.place(0, tap);
            let vectors = filter.weights.chunks_mut(vector_len).zip(filter.sums.chunks_mut(lanes));
            let mut position = tap * tap_stride;
            for ((packed, sums), passes) in vectors.zip(&mut *filter.passes) {
                for (lane, sum) in sums.iter_mut().enumerate() {
                    let packed = &mut packed[first + lane * lane_stride..];
                    if self.activations.is_float() {
                        packed[..4].copy_from_slice(&weights.bytes[4 * position..][..4]);
                    } else {
                        let weight =
                            i32::from((weights.bytes[position] ^ coding.flip) as i8) - coding.zero;
                        *sum = sum.wrapping_add(weight);
                        if self.activations.widens() {
                            packed[..2].copy_from_slice(&(weight as i16).to_ne_bytes());
                        } else if let Ok(byte) = i8::try_from(weight) {
                            packed[0] = byte as u8;
                        } else {
                            *passes = split(weight, packed, pass_len).max(*passes);
                        }
                    }
                    position += channel_stride;
                }
            }
        }
    }

    /// Writes 8-bit weights as they were given, in the order `[H, W, O]`.
    pub fn unpack(&self, packed: &[u8], filter: &mut [u8]) {
        let channels = self.shape.out_channels;
        for (index, code) in filter.iter_mut().enumerate() {
            let packed = &packed[self.place(index % channels, index / channels)..];
            let weight: i32 = if self.activations.widens() {
                i16::from_ne_bytes([packed[0], packed[1]]).into()
            } else {
                (0..self.max_passes())
                    .map(|pass| i32::from(packed[pass * self.pass_len()] as i8))
                    .sum()
            };
            *code = (weight + self.coding.zero) as u8 ^ self.coding.flip;
        }
    }
}

/// Writes a weight as `i8` pieces, one for each pass. Returns their number.
fn split(mut weight: i32, packed: &mut [u8], pass_len: usize) -> usize {
    let mut passes = 0;
    while weight != 0 {
        let piece = weight.clamp(-128, 127);
        packed[passes * pass_len] = piece as u8;
        (weight, passes) = (weight - piece, passes + 1);
    }
    passes
}
