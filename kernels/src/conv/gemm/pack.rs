//! The packing of weights into panels.
//!
//! A panel serves a tile's width of output channels. It holds rows of weights: a row has those of
//! one dot product for each channel, or in a narrow product those of one vector of operands. Weights
//! stay 8 bits wide.

use std::ops::Range;

use super::Gemm;
use super::phase::Phase;
use crate::conv::div_rem;
use crate::conv::operands::{Tuning, Weights};
use crate::conv::plan::PackedMut;

/// Where a panel lies, and what it serves.
struct Panel {
    phase: usize,
    channels: Range<usize>,
    /// The channels, rounded up to whole vectors unless the product is narrow.
    width: usize,
    rows: Range<usize>,
}

impl Gemm {
    fn panel(&self, index: usize) -> Panel {
        let (phase, panel) = (index / self.panels(), index % self.panels());
        let (channels, lanes) = (self.channels(panel..panel + 1), self.format.lanes);
        let vectors = channels.len().div_ceil(lanes);
        let start = self.offset(&self.phases[phase], channels.start);
        let end = start + vectors * self.phases[phase].vector_bytes;
        let width = if self.is_narrow { channels.len() } else { vectors * lanes };
        Panel { phase, channels, width, rows: start..end }
    }

    /// The elements of a panel from a lane's weight to the next lane's, within a vector.
    fn lane_pitch(&self) -> usize {
        if self.format.planar && self.activations.widens() && !self.is_narrow {
            1
        } else {
            self.row_operands()
        }
    }

    /// Which element of a panel is a lane's weight for operand `index`.
    #[inline(always)]
    fn place(&self, width: usize, index: usize, lane: usize) -> usize {
        // Both are powers of two.
        let (group, lanes) = (self.row_operands(), self.format.lanes);
        let (operand, in_vector) = (index & (group - 1), lane & (lanes - 1));
        let within = if self.lane_pitch() == group {
            in_vector * group + operand
        } else {
            operand * lanes + in_vector
        };
        (index - operand) * width + (lane - in_vector) * group + within
    }

    /// The vector of channels that starts at `channel`.
    fn vector(&self, channel: usize) -> usize {
        let (outputs, lanes) = (self.group_outputs, self.format.lanes);
        // The lanes are a power of two.
        let ((group, within), bits) = (div_rem(channel, outputs), lanes.trailing_zeros());
        group * ((outputs + lanes - 1) >> bits) + (within >> bits)
    }

    /// Where the panel that starts at `channel` lies.
    pub(super) fn offset(&self, phase: &Phase, channel: usize) -> usize {
        phase.offset + self.vector(channel) * phase.vector_bytes
    }

    /// Where the values lie from which that panel's sums start.
    pub(super) fn starts_offset(&self, phase: &Phase, channel: usize) -> usize {
        (phase.index * self.vectors + self.vector(channel)) * 4 * self.format.lanes
    }

    /// Lanes and rows beyond the filter stay zero.
    pub fn pack(&self, weights: &Weights, packed: &mut PackedMut) {
        let (channel_stride, tap_stride) = weights.layout.strides(&self.shape);
        packed.sums.fill(0);
        for index in 0..self.phases.len() * self.panels() {
            let Panel { phase, channels, width, rows } = self.panel(index);
            let (sums, rows) = (
                &mut packed.sums[phase * self.shape.out_channels..][channels.clone()],
                &mut packed.weights[rows],
            );
            for [position, operand] in self.phases[phase].taps(&self.shape, self.row_operands()) {
                let first = (channels.start * channel_stride + position * tap_stride)
                    * self.activations.size;
                let tap = Tap {
                    layer: self,
                    weights: &weights.bytes[first..],
                    strides: [channel_stride, tap_stride],
                    operand,
                    width,
                };
                match self.activations.group {
                    1 => tap.floats(sums.len(), rows),
                    2 => tap.bytes::<2>(sums, rows),
                    _ => tap.bytes::<4>(sums, rows),
                }
            }
            if let Some(span) = packed.extents.as_chunks_mut().0.get_mut(index) {
                *span = self.span(&self.phases[phase], rows, width * self.activations.group);
            }
        }
    }

    /// The first step at which any run of a panel of bytes has a weight, and the one after the last.
    fn span(&self, phase: &Phase, panel: &[u8], step_len: usize) -> [usize; 2] {
        let steps = self.run_len(phase).div_ceil(4);
        let has_weights = |&step: &usize| {
            let mut runs = panel.chunks(step_len).skip(step).step_by(steps);
            runs.any(|weights| weights.iter().any(|&weight| weight != 0))
        };
        let first = (0..steps).find(has_weights).unwrap_or(0);
        [first, (first..steps).rfind(has_weights).map_or(first, |last| last + 1)]
    }

    pub fn write_starts(&self, tuning: &Tuning, sums: &[i32], starts: &mut [u8]) {
        for index in 0..self.phases.len() * self.panels() {
            let Panel { phase, channels, .. } = self.panel(index);
            let (sums, phase) = (&sums[phase * self.shape.out_channels..], &self.phases[phase]);
            let zeros = self.coding.zero.wrapping_mul(phase.depth as i32);
            let starts = &mut starts[self.starts_offset(phase, channels.start)..];
            tuning.write_starts(channels, |channel| sums[channel].wrapping_sub(zeros), starts);
        }
    }

    /// Writes 8-bit weights as they were given, in the order `[H, W, I, O]`.
    pub fn unpack(&self, packed: &[u8], filter: &mut [u8]) {
        for index in 0..self.phases.len() * self.panels() {
            let Panel { phase, channels, width, rows } = self.panel(index);
            for [position, operand] in self.phases[phase].taps(&self.shape, self.row_operands()) {
                for input in 0..self.group_inputs {
                    let row = &mut filter[(position + input) * self.shape.out_channels..]
                        [channels.clone()];
                    for (lane, weight) in row.iter_mut().enumerate() {
                        *weight = packed[rows.start + self.place(width, operand + input, lane)]
                            ^ self.coding.flip;
                    }
                }
            }
        }
    }
}

/// The weights of one tap of the filter, for the channels of one panel.
struct Tap<'a> {
    layer: &'a Gemm,
    weights: &'a [u8],
    /// The distances between the weights of neighbouring lanes, and of neighbouring inputs.
    strides: [usize; 2],
    /// The first of its operands in a row.
    operand: usize,
    /// The panel's.
    width: usize,
}

impl Tap<'_> {
    fn floats(&self, lanes: usize, panel: &mut [u8]) {
        let (weights, panel) = (self.weights.as_chunks::<4>().0, panel.as_chunks_mut::<4>().0);
        let ([lane_stride, input_stride], pitch) = (self.strides, self.layer.lane_pitch());
        /// The lanes that are copied at a time, without a call.
        const PIECE: usize = 8;
        if (lane_stride, pitch) == (1, 1) && lanes.is_multiple_of(PIECE) {
            let rows = panel[self.operand * self.width..].chunks_mut(self.width);
            for (input, row) in rows.take(self.layer.group_inputs).enumerate() {
                let pieces = weights[input * input_stride..][..lanes].as_chunks::<PIECE>().0;
                for (index, piece) in pieces.iter().enumerate() {
                    row[index * PIECE..][..PIECE].copy_from_slice(piece);
                }
            }
            return;
        }
        for input in 0..self.layer.group_inputs {
            let row = &mut panel[self.layer.place(self.width, self.operand + input, 0)..];
            let source = &weights[input * input_stride..][..=(lanes - 1) * lane_stride];
            (0..lanes).for_each(|lane| row[lane * pitch] = source[lane * lane_stride]);
        }
    }

    /// Also adds each lane's weights to its sum.
    fn bytes<const GROUP: usize>(&self, sums: &mut [i32], panel: &mut [u8]) {
        let Self { layer, weights, strides: [lane_stride, input_stride], operand, width } = *self;
        let (inputs, flip, mut input) = (layer.group_inputs, layer.coding.flip, 0);
        while input < inputs {
            let (index, source) = (operand + input, &weights[input * input_stride..]);
            if layer.is_narrow || !index.is_multiple_of(GROUP) || input + GROUP > inputs {
                for (lane, sum) in sums.iter_mut().enumerate() {
                    let weight = source[lane * lane_stride] ^ flip;
                    panel[layer.place(width, index, lane)] = weight;
                    *sum = sum.wrapping_add((weight as i8).into());
                }
                input += 1;
                continue;
            }
            // A whole row of the panel, a lane at a time.
            let row = &mut panel[index * width..].as_chunks_mut::<GROUP>().0[..sums.len()];
            if input_stride == 1 {
                for (lane, packed) in row.iter_mut().enumerate() {
                    packed.copy_from_slice(&source[lane * lane_stride..][..GROUP]);
                }
            } else {
                let lines: [_; GROUP] =
                    std::array::from_fn(|index| &source[index * input_stride..][..sums.len()]);
                for (lane, packed) in row.iter_mut().enumerate() {
                    *packed = std::array::from_fn(|index| lines[index][lane]);
                }
            }
            row.as_flattened_mut().iter_mut().for_each(|weight| *weight ^= flip);
            for (sum, packed) in sums.iter_mut().zip(row) {
                *sum = sum.wrapping_add(sum_signed(*packed));
            }
            if layer.lane_pitch() != GROUP {
                for vector in panel[index * width..][..GROUP * width].as_chunks_mut::<16>().0 {
                    *vector = std::array::from_fn(|place| vector[place % 8 * 2 + place / 8]);
                }
            }
            input += GROUP;
        }
    }
}

/// Shifts within a word vectorize better than loads of single bytes.
#[inline(always)]
fn sum_signed<const GROUP: usize>(bytes: [u8; GROUP]) -> i32 {
    let mut word = [0; 4];
    word[..GROUP].copy_from_slice(&bytes);
    let word = i32::from_le_bytes(word);
    (0..GROUP).fold(0, |sum, index| sum.wrapping_add(word << (24 - 8 * index) >> 24))
}
