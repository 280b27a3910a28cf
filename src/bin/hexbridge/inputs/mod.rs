//! Makes a model's inputs from the files that people have, or from a seed.

mod npy;
mod picture;
mod scaling;
mod store;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use hexbridge::{DataType, Model, Port, Tensor, TensorType, verify};

pub use self::npy::{Array, MAGIC as NPY_MAGIC};
pub use self::scaling::Scaling;
use crate::model_file::{Opened, in_input_order, names};

/// Twice the largest tensor, which leaves room for float64.
const LARGEST_FILE: u64 = 1 << 31;

#[derive(Args)]
pub struct Inputs {
    /// One file for each input, in order or by name: .npy, PNG, JPEG, BMP or raw bytes
    #[arg(long = "input", short = 'i', value_name = "[NAME=]FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    scaling: Scaling,
}

/// An input, with the axes whose size its file sets.
pub struct Wanted<'a> {
    pub port: &'a Port,
    pub open_axes: &'a [usize],
}

impl Inputs {
    /// The tensors, and the model with its open axes set to their sizes.
    pub fn read(&self, opened: Opened) -> Result<(Model, Vec<Tensor>)> {
        let Opened { model, has_shapes } = opened;
        let files = self.files.iter().map(|argument| split_name(argument)).collect();
        let files = in_input_order(&model, "--input", "files", files)?;
        let read = |(index, (path, port)): (usize, (&Path, &Port))| {
            let open_axes = if has_shapes { &[] } else { port.open_axes() };
            read_one(path, &Wanted { port, open_axes }, &self.scaling)
                .with_context(|| format!("{}, for input {index} ({})", path.display(), names(port)))
        };
        let tensors = files.into_iter().zip(model.inputs()).enumerate().map(read);
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let shapes: Vec<_> = tensors.iter().map(|tensor| tensor.ty().shape()).collect();
        Ok((model.with_input_shapes(&shapes)?, tensors))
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

pub fn read_one(path: &Path, wanted: &Wanted, scaling: &Scaling) -> Result<Tensor> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_FILE, "it has over {LARGEST_FILE} bytes");
    // Raw data may start like a picture, so its exact size counts for more than that.
    let looks_like_picture =
        bytes.len() != wanted.port.ty().byte_len() && image::guess_format(&bytes).is_ok();
    if bytes.starts_with(npy::MAGIC) || path.extension().is_some_and(|end| end == "npy") {
        npy::read(&bytes, wanted, scaling)
    } else if looks_like_picture || image::ImageFormat::from_path(path).is_ok() {
        picture::read(&bytes, wanted, scaling)
    } else {
        ensure!(!scaling.is_given(), "--mean and --std do not apply to raw bytes");
        raw(&bytes, wanted)
    }
}

/// Splits `NAME=FILE`, unless a file has all of that as its path.
fn split_name(argument: &Path) -> (Option<&str>, &Path) {
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((name, file)) if !argument.exists() => (Some(name), Path::new(file)),
        _ => (None, argument),
    }
}

/// The size of the file fixes one open axis.
fn raw(bytes: &[u8], wanted: &Wanted) -> Result<Tensor> {
    let (ty, mut shape) = (wanted.port.ty(), wanted.port.ty().shape().to_vec());
    ensure!(
        wanted.open_axes.len() < 2 || bytes.len() == ty.byte_len(),
        "it is no .npy file and no picture, and raw data does not tell the sizes of axes {:?}; give --shape",
        wanted.open_axes
    );
    if let &[axis] = wanted.open_axes {
        shape[axis] = 1;
        shape[axis] = (bytes.len() / reshaped(ty, &shape).byte_len().max(1)).max(1);
    }
    ensure!(
        bytes.len() == reshaped(ty, &shape).byte_len(),
        "it is no .npy file and no picture, and as raw data it has {} bytes; expected {} for {ty}",
        bytes.len(),
        ty.byte_len()
    );
    Ok(Tensor::from_bytes(reshaped(ty, &shape), bytes)?)
}

pub fn reshaped(ty: &TensorType, shape: &[usize]) -> TensorType {
    let plain = TensorType::new(ty.data_type(), shape);
    ty.quantization().into_iter().fold(plain, TensorType::quantized)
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
