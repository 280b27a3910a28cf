//! Checks the calibration samples as they come, and keeps a bounded number of them.

use std::collections::HashMap;

use super::error::QuantizeError;
use super::survey::Range;
use crate::model::{Port, Tensor};

/// The values of a network's sources for one sample.
pub type Sample = Vec<Tensor>;

/// An even choice among all samples so far, within bounds on their number and their bytes.
pub struct Reservoir {
    pub samples: Vec<Sample>,
    most_samples: usize,
    most_bytes: usize,
    offered: usize,
    random: fastrand::Rng,
}

impl Reservoir {
    /// However large they are.
    const FEWEST: usize = 3;

    pub fn new(most_samples: usize, most_bytes: usize) -> Self {
        let random = fastrand::Rng::with_seed(0);
        Self { samples: Vec::new(), most_samples, most_bytes, offered: 0, random }
    }

    /// How many more samples like `sample` are sure to be kept.
    pub fn room_for(&self, sample: &[Tensor]) -> usize {
        let bytes: usize = sample.iter().map(|tensor| tensor.ty().byte_len()).sum();
        (self.most_bytes / bytes.max(1)).clamp(Self::FEWEST, self.most_samples) - self.samples.len()
    }

    pub fn offer(&mut self, sample: &[Tensor]) {
        self.offered += 1;
        if self.room_for(sample) > 0 {
            self.samples.push(sample.to_vec());
        } else if let Some(replaced) = self.samples.get_mut(self.random.usize(..self.offered)) {
            *replaced = sample.to_vec();
        }
    }
}

/// What the samples have shown of the model's inputs.
#[derive(Default)]
pub struct InputChecks {
    first: Option<Sample>,
    have_differed: bool,
    reached: HashMap<usize, Range>,
}

impl InputChecks {
    pub fn check(
        &mut self,
        number: usize,
        ports: &[Port],
        sample: &[Tensor],
    ) -> Result<(), QuantizeError> {
        let first = self.first.get_or_insert_with(|| sample.to_vec());
        for (place, (port, tensor)) in ports.iter().zip(sample).enumerate() {
            self.have_differed |= *tensor != first[place];
            let Some(values) = tensor.as_slice::<f32>() else { continue };
            let input = || port.name().to_owned();
            if let Some(&value) = values.iter().find(|value| !value.is_finite()) {
                return Err(QuantizeError::NotFinite { sample: number, input: input(), value });
            }
            let (found, so_far) = (Range::of(values), self.reached.entry(place).or_default());
            *so_far = so_far.join(found);
            // Resampling a picture may overshoot a little.
            if let Some(stated) = pixel_range(port)
                && stated.join(found).span() > 1.25 * stated.span()
            {
                return Err(outside_metadata(port, found, stated));
            }
        }
        Ok(())
    }

    /// What only shows once all samples are there.
    pub fn finish(&self, ports: &[Port]) -> Result<(), QuantizeError> {
        if let Some(port) = ports.first().filter(|_| !self.have_differed) {
            return Err(QuantizeError::Constant { input: port.name().to_owned() });
        }
        for (place, port) in ports.iter().enumerate() {
            let Some(&found) = self.reached.get(&place) else { continue };
            // A mask may well be the same in all samples, but zeros give no range.
            if found.span() == 0.0 {
                return Err(QuantizeError::Constant { input: port.name().to_owned() });
            }
            // Pixels from 0 to 1 fit into any usual range, but fill no other.
            if let Some(stated) = pixel_range(port)
                && found.within([0.0, 1.0]) == found
                && stated.span() > 1.5
            {
                return Err(outside_metadata(port, found, stated));
            }
        }
        Ok(())
    }
}

fn outside_metadata(port: &Port, found: Range, stated: Range) -> QuantizeError {
    let [found, stated] = [found, stated].map(|range| [range.least, range.most]);
    QuantizeError::Metadata { input: port.name().to_owned(), found, stated }
}

/// What pixels from 0 to 255 become, if the input is a picture and the metadata says so.
pub fn pixel_range(port: &Port) -> Option<Range> {
    let normalization = port.normalization().filter(|_| port.ty().shape().len() == 4)?;
    let channels = normalization.mean.len().max(normalization.std.len());
    let pairs =
        normalization.mean.iter().cycle().zip(normalization.std.iter().cycle()).take(channels);
    Some(Range::of(&Vec::from_iter(
        pairs.flat_map(|(mean, std)| [-mean / std, (255.0 - mean) / std]),
    )))
}
