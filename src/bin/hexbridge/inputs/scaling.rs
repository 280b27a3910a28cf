//! `(x - mean) / std`, from the flags or from a model's metadata.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hexbridge::Normalization;

const BRIGHTEST: f64 = 255.0;

pub const USUAL_FLAGS: &str = "for values from -1 to 1: --mean 127.5 --std 127.5
for values from 0 to 1: --std 255
for values from 0 to 255: --std 1
for ImageNet's statistics: --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375";

#[derive(Args, Clone)]
pub struct Scaling {
    /// What is taken from each pixel of 0 to 255: one number, or one per channel with commas between
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, requires = "files")]
    #[arg(value_parser = finite)]
    mean: Vec<f64>,
    /// What each pixel is then divided by, likewise
    #[arg(long, value_delimiter = ',', value_parser = positive, requires = "files")]
    std: Vec<f64>,
}

fn finite(text: &str) -> Result<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).context("expected a number")
}

fn positive(text: &str) -> Result<f64> {
    Some(finite(text)?).filter(|&number| number > 0.0).context("expected a number above zero")
}

impl From<&Normalization> for Scaling {
    fn from(Normalization { mean, std, .. }: &Normalization) -> Self {
        let [mean, std] = [mean, std].map(|list| list.iter().copied().map(f64::from).collect());
        Self { mean, std }
    }
}

impl Scaling {
    pub fn is_given(&self) -> bool {
        !self.mean.is_empty() || !self.std.is_empty()
    }

    pub fn differs_by_channel(&self) -> bool {
        [&self.mean, &self.std].iter().any(|list| list.iter().any(|&number| number != list[0]))
    }

    /// Refuses numbers that are meant for pixels from 0 to 1, as torchvision's are.
    pub fn check_for_whole_pixels(&self) -> Result<()> {
        let is_fraction = |&number: &f64| 0.0 < number && number < 1.0;
        if self.mean.iter().chain(&self.std).any(is_fraction) {
            bail!(
                "--mean and --std apply to pixels from 0 to 255, and these suit pixels from 0 to 1; for those, give {}",
                self.flags_times(BRIGHTEST)
            );
        }
        Ok(())
    }

    /// Refuses numbers that are meant for the other range of pixels than a picture's `values` have.
    pub fn check_for_pixel_array(&self, values: &[f64]) -> Result<()> {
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
    pub fn apply(&self, values: &mut [f64], shape: &[usize], axis: usize) -> Result<()> {
        let channels = shape.get(axis).copied().unwrap_or(1);
        for (option, list) in [("--mean", &self.mean), ("--std", &self.std)] {
            let count = list.len();
            ensure!(
                count <= 1 || count == channels,
                "{option} has {count} numbers; expected 1 or {channels}"
            );
        }
        let run: usize = shape.iter().skip(axis + 1).product();
        for (index, value) in values.iter_mut().enumerate() {
            let pick = |list: &[f64]| list.get(index / run % list.len().max(1)).copied();
            *value = (*value - pick(&self.mean).unwrap_or(0.0)) / pick(&self.std).unwrap_or(1.0);
        }
        Ok(())
    }
}
