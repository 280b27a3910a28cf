//! Constant 8-bit weights on the host, and the rearrangements that keep their result.

use std::ops::Range;
use std::rc::Rc;

use crate::lower::Weights;
use crate::lower::quantized::Coding;
use crate::model::{DataType, Operand};

/// The largest gain of [`Filter::amplifying`].
pub(super) const LARGEST_GAIN: f32 = 64.0;

/// The weight that stands for 1 in a copy. The larger it is, the less the rounding of an offset shows.
const COPY_WEIGHT: u8 = 64;

/// The weights and bias of a convolution that may have groups. A depthwise one has a group per
/// input channel, and a matrix product is a convolution with one tap.
#[derive(Clone, Debug)]
pub(super) struct Filter {
    /// uint8, as `[out, height, width, group_depth]`.
    pub codes: Weights,
    pub taps: [usize; 2],
    pub group_depth: usize,
    pub groups: usize,
    pub zero: u8,
    /// The step of each output channel's weights.
    pub scales: Vec<f32>,
    /// The real value that is added to each output channel.
    pub bias: Vec<f64>,
}

impl Filter {
    /// From the stored `codes` of `weights`, in the order of [`Self::codes`]. The bias is zero.
    pub fn new(
        weights: &Operand,
        codes: Weights,
        [out, height, width, group_depth]: [usize; 4],
        groups: usize,
    ) -> Self {
        Self {
            codes: if weights.ty.data_type() == DataType::I8 { codes.unsigned() } else { codes },
            taps: [height, width],
            group_depth,
            groups,
            zero: Coding::of(&weights.ty).zero,
            scales: (0..out).map(|channel| weights.ty.channel_scale(channel)).collect(),
            bias: vec![0.0; out],
        }
    }

    /// A filter whose output channel `o` copies element `source(o)` of its group's window.
    pub fn copying(
        out: usize,
        taps: [usize; 2],
        group_depth: usize,
        groups: usize,
        source: impl Fn(usize) -> usize,
    ) -> Self {
        let (zero, row) = (128, taps[0] * taps[1] * group_depth);
        let mut codes = vec![zero; out * row];
        (0..out).for_each(|channel| codes[channel * row + source(channel)] = zero + COPY_WEIGHT);
        Self {
            codes: Weights::new(codes),
            taps,
            group_depth,
            groups,
            zero,
            scales: vec![1.0 / f32::from(COPY_WEIGHT); out],
            bias: vec![0.0; out],
        }
    }

    /// A filter with one output channel: `factor` times the sum of the input's.
    pub fn summing(depth: usize, factor: f32) -> Self {
        let copy = Self::copying(1, [1, 1], depth, 1, |_| 0);
        let codes = Weights::new(vec![copy.codes[0]; depth]);
        Self { codes, scales: vec![factor * copy.scales[0]], ..copy }
    }

    /// A depthwise filter that multiplies each channel by its gain, which is from 1 to [`LARGEST_GAIN`].
    pub fn amplifying(gains: &[f32]) -> Self {
        // Each weight is a little above its gain, so that every multiplier is a little below 1.
        let weights = gains.iter().map(|gain| gain.floor() + 1.0);
        Self {
            codes: Weights::new(
                weights.clone().map(|weight| 128 + weight as u8).collect::<Vec<_>>(),
            ),
            scales: gains.iter().zip(weights).map(|(gain, weight)| gain / weight).collect(),
            ..Self::copying(gains.len(), [1, 1], 1, gains.len(), |_| 0)
        }
    }

    pub fn out(&self) -> usize {
        self.scales.len()
    }

    /// The weights of one output channel.
    pub fn row_len(&self) -> usize {
        self.taps[0] * self.taps[1] * self.group_depth
    }

    pub fn row(&self, channel: usize) -> &[u8] {
        &self.codes[channel * self.row_len()..][..self.row_len()]
    }

    /// The sum of each output channel's codes.
    pub fn row_sums(&self) -> Rc<[u64]> {
        let sum = |row: &[u8]| row.iter().copied().map(u64::from).sum();
        self.codes.remember("row sums", &[self.row_len()], |codes| {
            codes.chunks(self.row_len()).map(sum).collect()
        })
    }

    /// Its codes as `compute` rearranges them, which may read the filter's sizes, its zero and `parameters`.
    pub fn derive(
        &self,
        name: &'static str,
        parameters: &[usize],
        compute: impl FnOnce(&[u8]) -> Vec<u8>,
    ) -> Weights {
        let own = [self.taps[0], self.taps[1], self.group_depth, self.groups, self.zero.into()];
        self.codes.derive(name, &[&own, parameters].concat(), compute)
    }

    pub fn set_row(&mut self, channel: usize, codes: &[u8], scale: f32) {
        self.codes.overwrite(channel * codes.len(), codes);
        self.scales[channel] = scale;
    }

    /// Makes an output channel give zero.
    pub fn clear_row(&mut self, channel: usize, scale: f32) {
        self.set_row(channel, &vec![self.zero; self.row_len()], scale);
        self.bias[channel] = 0.0;
    }

    pub fn largest_scale(&self) -> f32 {
        self.scales.iter().copied().fold(0.0, f32::max)
    }

    pub fn has_channel_scales(&self) -> bool {
        self.scales.iter().any(|&scale| scale != self.scales[0])
    }

    /// The part that computes `groups`.
    pub fn part(&self, groups: Range<usize>) -> Self {
        let per_group = self.out() / self.groups;
        let channels = groups.start * per_group..groups.end * per_group;
        let rows = channels.start * self.row_len()..channels.end * self.row_len();
        Self {
            codes: self.derive("part", &[groups.start, groups.end], |codes| codes[rows].to_vec()),
            groups: groups.len(),
            scales: self.scales[channels.clone()].to_vec(),
            bias: self.bias[channels].to_vec(),
            ..*self
        }
    }

    /// One group, with zeros between the channels of different groups.
    pub fn block_diagonal(self) -> Self {
        if self.groups == 1 {
            return self;
        }
        let (depth, taps) = (self.groups * self.group_depth, self.taps[0] * self.taps[1]);
        let per_group = self.out() / self.groups * taps;
        let codes = self.derive("block diagonal", &[], |own| {
            let mut codes = vec![self.zero; self.out() * taps * depth];
            let rows = codes.chunks_mut(depth).zip(own.chunks(self.group_depth));
            for (index, (wide, narrow)) in rows.enumerate() {
                wide[index / per_group * self.group_depth..][..self.group_depth]
                    .copy_from_slice(narrow);
            }
            codes
        });
        Self { codes, group_depth: depth, groups: 1, ..self }
    }

    /// A filter of `taps` that has tap `[y, x]` of this one at `place([y, x])`, and zeros elsewhere.
    pub fn rearranged(self, taps: [usize; 2], place: impl Fn([usize; 2]) -> [usize; 2]) -> Self {
        let (depth, [height, width]) = (self.group_depth, self.taps);
        let places = (0..height * width).map(|tap| place([tap / width, tap % width]));
        let places: Vec<_> = places.map(|[y, x]| y * taps[1] + x).collect();
        let codes = self.derive("rearranged", &[&taps, &places[..]].concat(), |own| {
            let mut codes = vec![self.zero; self.out() * taps[0] * taps[1] * depth];
            for (new, old) in
                codes.chunks_mut(taps[0] * taps[1] * depth).zip(own.chunks(self.row_len()))
            {
                for (place, weights) in places.iter().zip(old.chunks(depth)) {
                    new[place * depth..][..depth].copy_from_slice(weights);
                }
            }
            codes
        });
        Self { codes, taps, ..self }
    }

    /// The codes as `[height, width, group_depth, out]`, the order that most nodes take.
    pub fn out_last(&self) -> Weights {
        self.codes.transposed(self.out())
    }
}
