//! Makes a model's inputs from the files that people have, or from a seed.

mod npy;
mod picture;
mod scaling;
mod store;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hexbridge::{DataType, Model, Port, Tensor, TensorType, verify};

use self::scaling::Scaling;

/// Twice the largest tensor, which leaves room for float64.
const LARGEST_FILE: u64 = 1 << 31;

#[derive(Args)]
pub struct Inputs {
    /// One file for each input, in order: .npy, PNG, JPEG, BMP or raw bytes
    #[arg(long = "input", short = 'i', value_name = "FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    scaling: Scaling,
}

impl Inputs {
    /// The tensors, and the model with its open axes set to their sizes.
    pub fn read(&self, model: &Model) -> Result<(Model, Vec<Tensor>)> {
        let ports = model.inputs();
        if self.files.len() != ports.len() {
            let wanted: Vec<_> =
                ports.iter().map(|port| format!("\n{:?}: {}", port.name(), port.ty())).collect();
            let (given, expected) = (self.files.len(), ports.len());
            bail!(
                "--input names {given} files, but the model takes {expected}:{}",
                wanted.concat()
            );
        }
        let read = |(index, (path, port)): (usize, (&PathBuf, &Port))| {
            self.read_one(path, port).with_context(|| {
                format!("{}, for input {index} ({:?})", path.display(), port.name())
            })
        };
        let tensors = self.files.iter().zip(ports).enumerate().map(read);
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let shapes: Vec<_> = tensors.iter().map(|tensor| tensor.ty().shape()).collect();
        Ok((model.with_input_shapes(&shapes)?, tensors))
    }

    /// As [`Self::read`], but with noise from `seed` if no file is named.
    pub fn read_or_seed(&self, model: &Model, seed: u64) -> Result<(Model, Vec<Tensor>)> {
        if !self.files.is_empty() {
            return self.read(model);
        }
        let mut random = fastrand::Rng::with_seed(seed);
        let tensors = model.inputs().iter().map(|port| noise(port.ty(), &mut random));
        Ok((model.clone(), tensors.collect::<Result<_>>()?))
    }

    fn read_one(&self, path: &Path, port: &Port) -> Result<Tensor> {
        let mut bytes = Vec::new();
        File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LARGEST_FILE, "it has over {LARGEST_FILE} bytes");
        // Raw data may start like a picture, so its exact size counts for more than that.
        let looks_like_picture =
            bytes.len() != port.ty().byte_len() && image::guess_format(&bytes).is_ok();
        if bytes.starts_with(npy::MAGIC) || path.extension().is_some_and(|end| end == "npy") {
            npy::read(&bytes, port, &self.scaling)
        } else if looks_like_picture || image::ImageFormat::from_path(path).is_ok() {
            picture::read(&bytes, port, &self.scaling)
        } else {
            ensure!(!self.scaling.is_given(), "--mean and --std do not apply to raw bytes");
            raw(&bytes, port)
        }
    }
}

/// The size of the file fixes one open axis.
fn raw(bytes: &[u8], port: &Port) -> Result<Tensor> {
    let (ty, mut shape) = (port.ty(), port.ty().shape().to_vec());
    if let &[axis] = port.open_axes() {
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
