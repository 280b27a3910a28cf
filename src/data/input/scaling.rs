//! `(x - mean) / std`, from the flags or from a model's metadata, and the rate of sound.

use anyhow::{Result, bail, ensure};

use crate::Normalization;

const BRIGHTEST: f64 = 255.0;
/// The levels of a 16-bit picture that make one of an 8-bit picture.
pub const LEVELS_PER_PIXEL: f64 = u16::MAX as f64 / BRIGHTEST;

pub const USUAL_FLAGS: &str = "for values from -1 to 1: --mean 127.5 --std 127.5
for values from 0 to 1: --std 255
for values from 0 to 255: --std 1
for ImageNet's statistics: --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375";

/// How pixels and sound become an input's values. The default leaves that to the model.
#[derive(Clone, Debug, Default)]
pub struct Scaling {
    mean: Vec<f64>,
    std: Vec<f64>,
    pub(super) sample_rate: Option<u32>,
}

impl From<&Normalization> for Scaling {
    fn from(Normalization { mean, std, .. }: &Normalization) -> Self {
        let [mean, std] = [mean, std].map(|list| list.iter().copied().map(f64::from).collect());
        Self { mean, std, sample_rate: None }
    }
}

impl Scaling {
    /// Each list is empty, or has one number, or one for each channel.
    pub fn new(mean: &[f64], std: &[f64]) -> Result<Self> {
        ensure!(mean.iter().chain(std).all(|number| number.is_finite()), "expected a number");
        ensure!(std.iter().all(|&number| number > 0.0), "expected a deviation above zero");
        Ok(Self { mean: mean.to_vec(), std: std.to_vec(), sample_rate: None })
    }

    /// With the rate in hertz that the model takes sound at. None leaves that to its metadata.
    pub fn with_sample_rate(self, sample_rate: Option<u32>) -> Self {
        Self { sample_rate, ..self }
    }

    pub(crate) fn is_given(&self) -> bool {
        !self.mean.is_empty() || !self.std.is_empty()
    }

    pub(super) fn differs_by_channel(&self) -> bool {
        [&self.mean, &self.std].iter().any(|list| list.iter().any(|&number| number != list[0]))
    }

    /// Refuses numbers that are meant for pixels from 0 to 1, as torchvision's are.
    pub(super) fn check_for_whole_pixels(&self) -> Result<()> {
        let is_fraction = |&number: &f64| 0.0 < number && number < 1.0;
        if self.mean.iter().chain(&self.std).any(is_fraction) {
            bail!(
                "--mean and --std apply to pixels from 0 to 255, and these suit pixels from 0 to 1; for those, give {}",
                self.flags_times(BRIGHTEST)
            );
        }
        Ok(())
    }

    /// Refuses numbers that are meant for the levels of a 16-bit picture.
    pub(super) fn check_for_deep_pixels(&self) -> Result<()> {
        ensure!(
            self.mean.iter().chain(&self.std).all(|&number| number <= BRIGHTEST + 1.0),
            "--mean and --std apply to pixels from 0 to 255, in a 16-bit picture too; for these, give {}",
            self.flags_times(1.0 / LEVELS_PER_PIXEL)
        );
        Ok(())
    }

    /// Refuses numbers that are meant for the other range of pixels than a picture's `values` have.
    pub(super) fn check_for_pixel_array(&self, values: &[f64]) -> Result<()> {
        let all_within = |most| values.iter().all(|value| (0.0..=most).contains(value));
        let are_whole = values.iter().all(|value| value.fract() == 0.0);
        if are_whole && all_within(BRIGHTEST) && !all_within(1.0) {
            self.check_for_whole_pixels()?;
        }
        if !are_whole && all_within(1.0) && self.mean.iter().any(|&mean| mean > 1.0) {
            bail!(
                "it holds pixels from 0 to 1, and --mean and --std suit pixels from 0 to 255; for these, give {}",
                self.flags_times(1.0 / BRIGHTEST)
            );
        }
        Ok(())
    }

    fn flags_times(&self, factor: f64) -> String {
        let [mean, std] = [(&self.mean, 0.0), (&self.std, 1.0)].map(|(list, default)| {
            let numbers = list.iter().copied().chain(list.is_empty().then_some(default));
            Vec::from_iter(numbers.map(|number| ((number * factor) as f32).to_string())).join(",")
        });
        format!("--mean {mean} --std {std}")
    }

    /// Scales `values`, which are stored in `shape` with their channels along `axis`.
    pub(super) fn apply(&self, values: &mut [f64], shape: &[usize], axis: usize) -> Result<()> {
        let channels = shape.get(axis).copied().unwrap_or(1);
        for (option, list) in [("--mean", &self.mean), ("--std", &self.std)] {
            let count = list.len();
            ensure!(
                count <= 1 || count == channels,
                "{option} has {count} numbers; expected 1 or {channels}"
            );
        }
        let run: usize = shape.iter().skip(axis + 1).product();
        for (values, channel) in values.chunks_mut(run.max(1)).zip((0..channels).cycle()) {
            let pick = |list: &[f64]| list.get(channel).or(list.first()).copied();
            let (mean, std) = (pick(&self.mean).unwrap_or(0.0), pick(&self.std).unwrap_or(1.0));
            values.iter_mut().for_each(|value| *value = (*value - mean) / std);
        }
        Ok(())
    }
}
