//! Makes a model's inputs from the files that people have.

mod npy;
mod npz;
mod picture;
mod scaling;
mod sound;
mod store;

use std::fs::File;
use std::io::{BufReader, Cursor};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(crate) use self::npy::{Array, MAGIC as NPY_MAGIC};
pub(crate) use self::picture::layout as picture_layout;
pub use self::scaling::Scaling;
pub(crate) use self::store::values as from_values;
use super::{Opened, ending, in_input_order, read_at_most};
use crate::{Model, Port, Tensor, TensorType};

/// Twice the largest tensor, which leaves room for float64.
const LARGEST_FILE: u64 = 1 << 31;

/// An input, with the axes whose size its file sets.
pub struct Wanted<'a> {
    /// Its type has placeholders on the open axes.
    pub port: &'a Port,
    /// None once the caller has given shapes.
    pub open_axes: &'a [usize],
    pub(super) model: &'a Model,
    /// The port's place among the model's inputs.
    pub(super) input: usize,
}

/// A tensor for each input, and the model with its open axes set to their sizes. Files without
/// the name of an input go to the remaining inputs, in order; one `.npz` file may serve them all.
pub fn read_all(
    opened: &Opened,
    mut files: Vec<(Option<&str>, &Path)>,
    scaling: &Scaling,
) -> Result<(Model, Vec<Tensor>)> {
    let count = opened.model.inputs().len();
    let unnamed = Vec::from_iter(files.iter().filter(|(name, _)| name.is_none()));
    let shared = match unnamed[..] {
        [&(_, path)] if files.len() < count && ending(path) == "npz" => Some(path),
        _ => None,
    };
    if let Some(path) = shared {
        files.resize(count, (None, path));
    }
    let files = in_input_order(&opened.model, "--input", "files", files)?;
    let read = |(input, path): (usize, &Path)| {
        let wanted = opened.wanted(input);
        let tensor = || match shared == Some(path) {
            true => npz::read(BufReader::new(File::open(path)?), false, &wanted, scaling),
            false => read_one(path, &wanted, scaling),
        };
        tensor().with_context(|| format!("{}, {}", path.display(), opened.describe_input(input)))
    };
    let tensors = files.into_iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
    Ok((opened.sized_for(&tensors)?.model, tensors))
}

/// The tensor that a file of any supported format gives for one input.
pub fn read_one(path: &Path, wanted: &Wanted, scaling: &Scaling) -> Result<Tensor> {
    let (bytes, ending) = (read_at_most(File::open(path)?, LARGEST_FILE)?, ending(path));
    // Raw data may start with a short mark by chance, so its exact size counts for more than that.
    let may_be_raw = bytes.len() == wanted.port.ty().byte_len();
    let looks_like_picture = !may_be_raw && image::guess_format(&bytes).is_ok();
    if bytes.starts_with(npy::MAGIC) || ending == "npy" {
        npy::read(&bytes, wanted, scaling)
    } else if (!may_be_raw && bytes.starts_with(npz::MAGIC)) || ending == "npz" {
        npz::read(Cursor::new(bytes), true, wanted, scaling)
    } else if sound::is_wav(&bytes) || (!may_be_raw && ending == "wav") {
        sound::read(&bytes, wanted, scaling)
    } else if looks_like_picture || image::ImageFormat::from_path(path).is_ok() {
        picture::read(&bytes, wanted, scaling)
    } else {
        ensure!(!scaling.is_given(), "--mean and --std do not apply to raw bytes");
        raw(&bytes, wanted)
    }
}

/// The size of the file fixes one open axis.
fn raw(bytes: &[u8], wanted: &Wanted) -> Result<Tensor> {
    let (ty, mut shape) = (wanted.port.ty(), wanted.port.ty().shape().to_vec());
    ensure!(
        wanted.open_axes.len() < 2 || bytes.len() == ty.byte_len(),
        "it is no array, picture or WAV file, and raw data does not tell the sizes of axes {:?}; give --shape",
        wanted.open_axes
    );
    if let &[axis] = wanted.open_axes {
        shape[axis] = 1;
        shape[axis] = (bytes.len() / reshaped(ty, &shape).byte_len().max(1)).max(1);
    }
    ensure!(
        bytes.len() == reshaped(ty, &shape).byte_len(),
        "it is no array, picture or WAV file, and as raw data it has {} bytes; expected {} for {ty}",
        bytes.len(),
        ty.byte_len()
    );
    Ok(Tensor::from_bytes(reshaped(ty, &shape), bytes)?)
}

/// Elements whose `channels` alternate, as one channel after the other.
fn into_planes<T: Copy>(elements: &[T], channels: usize) -> Vec<T> {
    let plane = |channel| elements.iter().skip(channel).step_by(channels).copied();
    (0..channels).flat_map(plane).collect()
}

/// `ty` with another shape.
pub fn reshaped(ty: &TensorType, shape: &[usize]) -> TensorType {
    let plain = TensorType::new(ty.data_type(), shape);
    ty.quantization().into_iter().fold(plain, TensorType::quantized)
}
