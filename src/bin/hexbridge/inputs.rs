//! The arguments that give a model its inputs: files, or else noise from a seed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use hexbridge::data::{Opened, Scaling, input};
use hexbridge::{DataType, Model, Tensor, TensorType, verify};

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
        if !self.files.is_empty() {
            return self.read(opened);
        }
        let (model, mut random) = (opened.at_present_sizes()?, fastrand::Rng::with_seed(seed));
        let tensors = model.inputs().iter().map(|port| noise(port.ty(), &mut random));
        let tensors = tensors.collect::<Result<_>>()?;
        Ok((model, tensors))
    }
}

/// Splits `NAME=FILE`, unless a file has all of that as its path.
fn split_name(argument: &Path) -> (Option<&str>, &Path) {
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, file)) if !argument.exists() => (Some(name), Path::new(file)),
        _ => (None, argument),
    }
}

/// Noise, but zeros for int32 and int64, which may be indexes.
fn noise(ty: &TensorType, random: &mut fastrand::Rng) -> Result<Tensor> {
    let may_be_indexes = matches!(ty.data_type(), DataType::I32 | DataType::I64);
    Ok(if may_be_indexes { Tensor::zeros(ty.clone()) } else { verify::noise(ty, random) }?)
}

#[cfg(test)]
mod tests {
    use hexbridge::DataType::{Bool, F16, F32, I16, I32, U8};

    use super::*;

    #[test]
    fn a_seed_keeps_its_bytes() {
        let mut random = fastrand::Rng::with_seed(3);
        let bytes = [F32, I32, F16, U8, Bool, I16].map(|data_type| {
            noise(&TensorType::new(data_type, [2]), &mut random).unwrap().as_ref().to_vec()
        });
        let expected: [&[u8]; 6] = [
            &[74, 12, 39, 62, 195, 122, 187, 190],
            &[0; 8],
            &[205, 178, 144, 59],
            &[165, 28],
            &[1, 0],
            &[59, 69, 65, 50],
        ];
        assert_eq!(bytes, expected);
    }
}
