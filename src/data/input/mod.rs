//! Makes a model's inputs from the files that people have.

mod npy;
mod picture;
mod scaling;
mod store;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(crate) use self::npy::{Array, MAGIC as NPY_MAGIC};
pub(crate) use self::picture::layout as picture_layout;
pub use self::scaling::Scaling;
pub(crate) use self::store::values as from_values;
use super::{Opened, in_input_order};
use crate::{Model, Port, Tensor, TensorType};

/// Twice the largest tensor, which leaves room for float64.
const LARGEST_FILE: u64 = 1 << 31;

/// An input, with the axes whose size its file sets.
pub struct Wanted<'a> {
    /// Its type has placeholders on the open axes.
    pub port: &'a Port,
    /// None once the caller has given shapes.
    pub open_axes: &'a [usize],
}

/// A tensor for each input, and the model with its open axes set to their sizes. Files without
/// the name of an input go to the remaining inputs, in order.
pub fn read_all(
    opened: &Opened,
    files: Vec<(Option<&str>, &Path)>,
    scaling: &Scaling,
) -> Result<(Model, Vec<Tensor>)> {
    let files = in_input_order(&opened.model, "--input", "files", files)?;
    let read = |(input, path): (usize, &Path)| {
        read_one(path, &opened.wanted(input), scaling)
            .with_context(|| format!("{}, {}", path.display(), opened.describe_input(input)))
    };
    let tensors = files.into_iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
    Ok((opened.sized_for(&tensors)?.model, tensors))
}

/// The tensor that a file of any supported format gives for one input.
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

/// `ty` with another shape.
pub fn reshaped(ty: &TensorType, shape: &[usize]) -> TensorType {
    let plain = TensorType::new(ty.data_type(), shape);
    ty.quantization().into_iter().fold(plain, TensorType::quantized)
}
