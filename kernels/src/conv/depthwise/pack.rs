//! The packing of depthwise weights: for each vector of channels, a vector for each term.

use super::Depthwise;
use crate::conv::operands::Weights;
use crate::conv::piece_start;
use crate::conv::plan::PackedMut;

impl Depthwise {
    /// The most times that a filter's terms are repeated.
    ///
    /// A weight less its zero point has nine bits. Where operands have eight, what does not fit
    /// goes into further passes over the same activations: 255 is 127 + 127 + 1.
    pub(super) fn max_passes(&self) -> usize {
        if self.activations.group == 4 { 3 } else { 1 }
    }

    pub(super) fn pass_len(&self) -> usize {
        self.pass_terms * self.term_len()
    }

    /// Where a weight of the first pass lies among those of its vector.
    fn place(&self, lane: usize, tap: usize) -> usize {
        let (group, width) = (self.group, self.shape.kernel[1]);
        let (y, x) = (tap / width, tap % width);
        (y / group * width + x) * self.term_len()
            + (lane * group + y % group) * (self.operand_size / group)
    }

    /// The weights' zero point is taken off.
    pub fn pack(&self, weights: &Weights, filter: &mut PackedMut) {
        filter.weights.fill(0);
        filter.sums.fill(0);
        filter.extents.fill(1);
        let (pass_len, lanes, coding) = (self.pass_len(), self.format.lanes, self.coding);
        let (channel_stride, tap_stride) = weights.layout.strides(&self.shape);
        let channels = self.shape.out_channels;
        for tap in 0..self.shape.depth() {
            let (first, of_tap) =
                (self.place(0, tap), &weights.bytes[tap * tap_stride * self.activations.size..]);
            for (vector, passes) in filter.extents.iter_mut().enumerate() {
                let channel = piece_start(vector, lanes, channels);
                let packed = &mut filter.weights[vector * self.vector_weights_len() + first..];
                let places = (0..lanes.min(channels))
                    .map(|lane| (lane * self.operand_size, (channel + lane) * channel_stride));
                if self.activations.is_float() {
                    places.for_each(|(to, from)| {
                        packed[to..][..4].copy_from_slice(&of_tap[4 * from..][..4])
                    });
                } else if self.activations.widens() {
                    places.for_each(|(to, from)| {
                        packed[to..][..2]
                            .copy_from_slice(&(coding.centred(of_tap[from]) as i16).to_ne_bytes())
                    });
                } else {
                    places.for_each(|(to, from)| {
                        *passes = split(coding.centred(of_tap[from]), &mut packed[to..], pass_len)
                            .max(*passes)
                    });
                }
            }
        }
        if !self.activations.is_float() {
            coding.sum_depthwise(&self.shape, weights, filter.sums);
        }
    }

    /// Writes 8-bit weights as they were given, in the order `[H, W, O]`.
    pub fn unpack(&self, packed: &[u8], filter: &mut [u8]) {
        let (channels, lanes) = (self.shape.out_channels, self.format.lanes);
        for (index, code) in filter.iter_mut().enumerate() {
            let vector = index % channels / lanes;
            let lane = index % channels - piece_start(vector, lanes, channels);
            let packed =
                &packed[vector * self.vector_weights_len() + self.place(lane, index / channels)..];
            let weight: i32 = if self.activations.widens() {
                i16::from_ne_bytes([packed[0], packed[1]]).into()
            } else {
                (0..self.max_passes())
                    .map(|pass| i32::from(packed[pass * self.pass_len()] as i8))
                    .sum()
            };
            *code = self.coding.code(weight);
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
