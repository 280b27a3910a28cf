//! What all calibration samples tell about each tensor, in memory that does not grow with them.

use std::collections::HashMap;

use super::file::TensorId;

/// The power of rounding to 255 steps, over the square of their range.
pub const ROUNDING_POWER: f32 = 1.0 / (12.0 * 255.0 * 255.0);

/// An interval that holds zero, as every coding's does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Range {
    pub least: f32,
    pub most: f32,
}

impl Range {
    pub fn new(least: f32, most: f32) -> Self {
        Self { least: least.min(0.0), most: most.max(0.0) }
    }

    /// NaN is passed over.
    pub fn of(values: &[f32]) -> Self {
        // Several at a time, so that the loop uses vectors.
        let (mut least, mut most) = ([0.0; 16], [0.0; 16]);
        values.chunks(least.len()).for_each(|row| widen(&mut least, &mut most, row));
        Self::new(least.into_iter().fold(0.0, f32::min), most.into_iter().fold(0.0, f32::max))
    }

    pub fn span(self) -> f32 {
        self.most - self.least
    }

    pub fn join(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    pub fn within(self, [least, most]: [f32; 2]) -> Self {
        Self::new(self.least.max(least), self.most.min(most))
    }

    pub fn times(self, factor: f32) -> Self {
        Self { least: self.least * factor, most: self.most * factor }
    }
}

fn widen(least: &mut [f32], most: &mut [f32], row: &[f32]) {
    for ((least, most), &value) in least.iter_mut().zip(most).zip(row) {
        *least = if value < *least { value } else { *least };
        *most = if value > *most { value } else { *most };
    }
}

/// The few largest of one number from each sample, in falling order.
#[derive(Clone, Copy, Default)]
pub struct Peaks([f32; 5]);

impl Peaks {
    pub fn add(&mut self, mut peak: f32) {
        for kept in &mut self.0 {
            if peak > *kept {
                std::mem::swap(kept, &mut peak);
            }
        }
    }

    pub fn highest(self) -> f32 {
        self.0[0]
    }

    /// The mean by which a new sample exceeds the highest, if it does. In an exponential tail, the gap
    /// below the nth peak is an nth of that. The middle gaps count, so that one outlier does not, and
    /// peaks that meet a hard limit give zero.
    pub fn excess(self) -> f32 {
        /// What the second and third of four exponential draws add up to, in means.
        const MIDDLE_TWO: f32 = 5.0 / 3.0;
        let mut gaps = [1, 2, 3, 4].map(|n| n as f32 * (self.0[n - 1] - self.0[n]));
        gaps.sort_by(f32::total_cmp);
        if self.0[0] == self.0[1] { 0.0 } else { (gaps[1] + gaps[2]) / MIDDLE_TWO }
    }

    /// The bound at which clipping new samples costs as much as the coarser steps of a wider range,
    /// after `count` independent values.
    fn bound(self, count: f32) -> f32 {
        let ratio = self.excess() / (ROUNDING_POWER * self.highest() * count);
        if ratio > 1.0 { self.highest() + self.excess() * ratio.ln() } else { self.highest() }
    }
}

/// The peaks below zero, as magnitudes, and above.
pub type BothPeaks = [Peaks; 2];

pub struct TensorSurvey {
    /// For each index of the last axis.
    channels: Vec<BothPeaks>,
    /// The values of one channel in one sample.
    positions: usize,
    /// The least among the largest values of the rows.
    pub lowest_row_peak: f32,
}

#[derive(Default)]
pub struct Survey {
    pub tensors: HashMap<TensorId, TensorSurvey>,
    pub samples: usize,
}

impl Survey {
    /// Adds one sample's values of a tensor. NaN is passed over.
    pub fn add(&mut self, id: TensorId, channels: usize, values: &[f32]) {
        let tensor = self.tensors.entry(id).or_insert_with(|| TensorSurvey {
            channels: vec![BothPeaks::default(); channels],
            positions: values.len() / channels.max(1),
            lowest_row_peak: f32::INFINITY,
        });
        let (mut least, mut most) = (vec![0.0; channels], vec![0.0; channels]);
        for row in values.chunks_exact(channels.max(1)) {
            widen(&mut least, &mut most, row);
            // Most rows have a value that rules them out at once.
            if !row.iter().any(|&value| value >= tensor.lowest_row_peak) {
                tensor.lowest_row_peak = row.iter().copied().fold(f32::MIN, f32::max);
            }
        }
        for ([below, above], (least, most)) in
            tensor.channels.iter_mut().zip(least.iter().zip(most))
        {
            below.add(-least);
            above.add(most);
        }
    }

    /// What each channel of a tensor reached.
    pub fn channel_extremes(&self, id: TensorId) -> impl Iterator<Item = Range> {
        let channels = self.tensors[&id].channels.iter();
        channels.map(|[below, above]| Range::new(-below.highest(), above.highest()))
    }

    pub fn extremes(&self, id: TensorId) -> Range {
        self.channel_extremes(id).fold(Range::default(), Range::join)
    }

    /// The range that each channel of a tensor would get if it had one of its own.
    pub fn channel_needs(&self, id: TensorId) -> impl Iterator<Item = Range> {
        let tensor = &self.tensors[&id];
        let count = self.independent_values(tensor.positions);
        tensor
            .channels
            .iter()
            .map(move |[below, above]| Range::new(-below.bound(count), above.bound(count)))
    }

    /// Neighbours in a picture or a sound go together, so many of them count for few.
    fn independent_values(&self, per_sample: usize) -> f32 {
        self.samples as f32 * (per_sample as f32).sqrt()
    }
}
