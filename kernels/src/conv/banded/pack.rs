//! The packing of a banded filter: for each vector of a period and each term, the upper window's
//! weights and the lower one's. They are `i16`, less their zero point.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Banded;
use crate::conv::operands::{Tuning, Weights};
use crate::conv::plan::PackedMut;
use crate::conv::{div_rem, piece_start};
use crate::simd::{WIDEST, zipped_lane};

impl Banded {
    /// The channel of each lane of a vector's sums.
    fn lane_channels(&self, vector: usize) -> [usize; WIDEST] {
        let (first, mut channels) =
            (piece_start(vector, self.width, self.tiling.period), [0; WIDEST]);
        for byte in 0..self.width {
            channels[zipped_lane(self.width, byte)] =
                div_rem(first + byte, self.shape.out_channels).1;
        }
        channels
    }

    /// Where the first lane's weight for a tap lies among a vector's, for the upper or the lower window.
    fn place(&self, row: usize, tap: usize) -> usize {
        let (taps, own) = (self.shape.depth(), self.tiling.own_taps);
        // The lower window has the upper one's last inputs as its first.
        let input = (tap + row * own) % taps;
        let index = input.checked_sub(own).unwrap_or(2 * self.shared_terms + input);
        (index / 2 * 2 + row) * 2 * self.width + index % 2
    }

    /// The weights of a vector.
    fn vector_len(&self) -> usize {
        4 * self.terms * self.width
    }

    /// An odd tap's partner stays zero.
    pub fn pack(&self, weights: &Weights, filter: &mut PackedMut) {
        let (channel_stride, tap_stride) = weights.layout.strides(&self.shape);
        let weight = |tap: usize, channel: usize| {
            self.coding.centred(weights.bytes[tap * tap_stride + channel * channel_stride])
        };
        let vectors = cast_slice_mut::<u8, i16>(filter.weights).chunks_exact_mut(self.vector_len());
        for (vector, packed) in vectors.enumerate() {
            let channels = self.lane_channels(vector);
            for tap in 0..self.shape.depth() {
                let [upper, lower] = [0, 1].map(|row| self.place(row, tap));
                for (lane, &channel) in channels[..self.width].iter().enumerate() {
                    let weight = weight(tap, channel) as i16;
                    (packed[upper + 2 * lane], packed[lower + 2 * lane]) = (weight, weight);
                }
            }
        }
        self.coding.sum_depthwise(&self.shape, weights, filter.sums);
    }

    pub fn write_starts(&self, tuning: &Tuning, sums: &[i32], starts: &mut [u8]) {
        for (vector, starts) in starts.chunks_exact_mut(self.widened_len()).enumerate() {
            tuning.write_starts(self.lane_channels(vector), |channel| sums[channel], starts);
        }
    }

    /// Writes the weights as they were given, in the order `[H, W, O]`.
    pub fn unpack(&self, packed: &[u8], filter: &mut [u8]) {
        let vectors = cast_slice::<u8, i16>(packed).chunks_exact(self.vector_len());
        for (vector, packed) in vectors.enumerate() {
            let channels = self.lane_channels(vector);
            for (tap, codes) in filter.chunks_exact_mut(self.shape.out_channels).enumerate() {
                for (lane, &channel) in channels[..self.width].iter().enumerate() {
                    codes[channel] = self.coding.code(packed[self.place(0, tap) + 2 * lane].into());
                }
            }
        }
    }
}
