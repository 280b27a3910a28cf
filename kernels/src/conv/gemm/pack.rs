//! The packing of weights into panels.
//!
//! A panel serves a tile's width of output channels. It holds rows of weights: a row has those of
//! one dot product for each channel. Weights stay 8 bits wide.

use std::ops::Range;

use super::Gemm;
use super::phase::Phase;
use crate::conv::operands::{Tuning, Weights};
use crate::conv::plan::PackedMut;

/// Where a panel lies, and what it serves.
struct Panel {
    phase: usize,
    channels: Range<usize>,
    /// The channels, rounded up to whole vectors.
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
        Panel { phase, channels, width: vectors * lanes, rows: start..end }
    }

    /// The vector of channels that starts at `channel`.
    fn vector(&self, channel: usize) -> usize {
        let (outputs, lanes) = (self.shape.group_outputs(), self.format.lanes);
        channel / outputs * outputs.div_ceil(lanes) + channel % outputs / lanes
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
        let codes = (weights.bytes, self.coding.flip);
        packed.sums.fill(0);
        for index in 0..self.phases.len() * self.panels() {
            let Panel { phase, channels, width, rows } = self.panel(index);
            let sums = &mut packed.sums[phase * self.shape.out_channels..][channels.clone()];
            let (phase, rows) = (&self.phases[phase], &mut packed.weights[rows]);
            let first = channels.start * channel_stride;
            let positions = phase.positions(&self.shape).map(|index| first + index * tap_stride);
            let lanes = Lanes { count: channels.len(), width, stride: channel_stride };
            match self.activations.group {
                1 => floats(weights, lanes, positions, rows),
                2 => bytes::<2>(codes, lanes, positions, rows, sums),
                _ => bytes::<4>(codes, lanes, positions, rows, sums),
            }
        }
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
        let group = self.activations.group;
        for index in 0..self.phases.len() * self.panels() {
            let Panel { phase, channels, width, rows } = self.panel(index);
            for (index, position) in self.phases[phase].positions(&self.shape).enumerate() {
                let packed = &packed[rows.start + index / group * width * group..];
                let row = &mut filter[position * self.shape.out_channels..][channels.clone()];
                for (lane, weight) in row.iter_mut().enumerate() {
                    *weight = packed[lane * group + index % group] ^ self.coding.flip;
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Lanes {
    count: usize,
    width: usize,
    /// The distance between the weights of two lanes in the filter.
    stride: usize,
}

fn floats(filter: &Weights, lanes: Lanes, positions: impl Iterator<Item = usize>, rows: &mut [u8]) {
    let weights = filter.bytes.as_chunks::<4>().0;
    for (row, position) in rows.as_chunks_mut().0.chunks_exact_mut(lanes.width).zip(positions) {
        for (lane, weight) in row[..lanes.count].iter_mut().enumerate() {
            *weight = weights[position + lane * lanes.stride];
        }
    }
}

/// Also adds each lane's weights to its sum.
fn bytes<const GROUP: usize>(
    (weights, flip): (&[u8], u8),
    lanes: Lanes,
    mut positions: impl Iterator<Item = usize>,
    rows: &mut [u8],
    sums: &mut [i32],
) {
    for row in rows.as_chunks_mut::<GROUP>().0.chunks_exact_mut(lanes.width) {
        let row = &mut row[..lanes.count];
        let group: [Option<usize>; GROUP] = std::array::from_fn(|_| positions.next());
        let first = group[0].unwrap_or(0);
        if (0..GROUP).all(|index| group[index] == Some(first + index)) {
            for (lane, packed) in row.iter_mut().enumerate() {
                packed.copy_from_slice(&weights[first + lane * lanes.stride..][..GROUP]);
            }
        } else if lanes.stride == 1 && group[GROUP - 1].is_some() {
            let rows = group.map(|position| &weights[position.unwrap_or(0)..][..lanes.count]);
            for (lane, packed) in row.iter_mut().enumerate() {
                *packed = std::array::from_fn(|index| rows[index][lane]);
            }
        } else {
            for (lane, packed) in row.iter_mut().enumerate() {
                *packed = group.map(|at| at.map_or(flip, |at| weights[at + lane * lanes.stride]));
            }
        }
        row.as_flattened_mut().iter_mut().for_each(|weight| *weight ^= flip);
        for (sum, packed) in sums.iter_mut().zip(row) {
            *sum = sum.wrapping_add(sum_signed(*packed));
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
