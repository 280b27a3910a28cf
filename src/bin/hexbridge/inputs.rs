//! The arguments that give a model its inputs: files, or else noise from a seed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use hexbridge::data::{Opened, Scaling, input};
use hexbridge::workflow::compare::seeded_inputs;
use hexbridge::{Model, Tensor};

#[derive(Args)]
pub struct Inputs {
    /// One file for each input, in order or by name: .npy, .npz, a picture, WAV or raw bytes
    #[arg(long = "input", short = 'i', value_name = "[NAME=]FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    scaling: ScalingFlags,
}

#[derive(Args)]
pub struct ScalingFlags {
    /// What is taken from each pixel of 0 to 255: one number, or one per channel with commas between
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, requires = "files")]
    #[arg(value_parser = parse_mean)]
    mean: Vec<f64>,
    /// What each pixel is then divided by, likewise
    #[arg(long, value_delimiter = ',', value_parser = parse_std, requires = "files")]
    std: Vec<f64>,
    /// The rate that the model takes sound at [default: that of its metadata, or else the file's own]
    #[arg(long, value_name = "HZ", requires = "files")]
    sample_rate: Option<u32>,
}

pub fn parse_mean(text: &str) -> Result<f64> {
    let mean = text.trim().parse().context("expected a number")?;
    Scaling::new(&[mean], &[]).map(|_| mean)
}

pub fn parse_std(text: &str) -> Result<f64> {
    let std = text.trim().parse().context("expected a number")?;
    Scaling::new(&[], &[std]).map(|_| std)
}

impl ScalingFlags {
    pub fn scaling(&self) -> Result<Scaling> {
        Ok(Scaling::new(&self.mean, &self.std)?.with_sample_rate(self.sample_rate))
    }
}

impl Inputs {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|argument| split_name(argument).1)
    }

    /// The tensors, and the model with its open axes set to their sizes.
    pub fn read(&self, opened: Opened) -> Result<(Model, Vec<Tensor>)> {
        let files = self.files.iter().map(|argument| split_name(argument)).collect();
        input::read_all(&opened, files, &self.scaling.scaling()?)
    }

    /// As [`Self::read`], but with noise from `seed` if no file is named.
    pub fn read_or_seed(&self, opened: Opened, seed: u64) -> Result<(Model, Vec<Tensor>)> {
        if self.files.is_empty() { seeded_inputs(opened, seed) } else { self.read(opened) }
    }
}

/// Splits `NAME=FILE`, unless a file has all of that as its path.
fn split_name(argument: &Path) -> (Option<&str>, &Path) {
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, file)) if !argument.exists() => (Some(name), Path::new(file)),
        _ => (None, argument),
    }
}
