//! NumPy's `.npy` files, in either order and either endianness.

use anyhow::{Context, Result, bail, ensure};
use hexbridge::{DataType, Tensor};
use npyz::{DType, Deserialize, Endianness, NpyFile, NpyHeader, Order, TypeChar};

use super::{Scaling, Wanted, picture, reshaped, store};
use crate::outputs::type_char;

pub const MAGIC: &[u8] = b"\x93NUMPY";

enum Numbers {
    Floats(Vec<f64>),
    Integers(Vec<i64>),
}

pub fn read(mut bytes: &[u8], wanted: &Wanted, scaling: &Scaling) -> Result<Tensor> {
    let header = NpyHeader::from_reader(&mut bytes).context("it is no valid .npy file")?;
    let DType::Plain(stored) = header.dtype() else { bail!("it holds records; expected numbers") };
    let ty = reshaped(wanted.port.ty(), &shape(&header, wanted)?);
    let expected = stored.size_field().saturating_mul(ty.element_count() as u64);
    let kind = (stored.type_char(), stored.size_field());
    ensure!(
        bytes.len() as u64 == expected || kind.0 == TypeChar::UnicodeStr,
        "it has {} bytes of data, but its header promises {expected}",
        bytes.len()
    );
    let data_type = ty.data_type();
    let is_own_type = kind == (type_char(data_type)?, data_type.size() as u64);
    let is_own_order = header.order() == Order::C && stored.endianness() != Endianness::Big;
    if is_own_type && is_own_order && !scaling.is_given() {
        return Ok(Tensor::from_bytes(ty, bytes)?);
    }
    // In another type than the input's own, whole numbers could be codes, values or pixels.
    let fits_integers = is_own_type
        || !(ty.quantization().is_some() || matches!(data_type, DataType::F32 | DataType::F16));
    let mut values = match numbers(NpyFile::with_header(header, bytes), kind)? {
        Numbers::Floats(values) => values,
        Numbers::Integers(numbers) if scaling.is_given() => {
            numbers.into_iter().map(|number| number as f64).collect()
        }
        Numbers::Integers(numbers) if fits_integers => {
            return store::integers(ty, numbers.into_iter());
        }
        Numbers::Integers(_) => bail!(
            "it holds integers ({stored}); expected {ty}, or floats, or pixels with --mean and --std"
        ),
    };
    let mut channel_axis = ty.shape().len().saturating_sub(1);
    if let (Ok(layout), 4) = (picture::layout(&ty, wanted.port.open_axes()), ty.shape().len()) {
        scaling.check_for_pixel_array(&values)?;
        channel_axis = layout.channel;
    }
    scaling.apply(&mut values, ty.shape(), channel_axis)?;
    store::values(ty, &values)
}

/// The file's shape, with a batch of 1 put in front if it leaves that out.
fn shape(header: &NpyHeader, input: &Wanted) -> Result<Vec<usize>> {
    let (wanted, open) = (input.port.ty().shape(), input.open_axes);
    let sizes = header.shape().iter().map(|&size| size.try_into().unwrap_or(usize::MAX));
    let batch = (header.shape().len() + 1 == wanted.len()).then_some(1);
    let shape: Vec<_> = batch.into_iter().chain(sizes).collect();
    let fits = |axis| shape[axis] == wanted[axis] || open.contains(&axis);
    ensure!(
        shape.len() == wanted.len() && (0..shape.len()).all(fits),
        "it has shape {:?}; expected {wanted:?}{}",
        header.shape(),
        if open.is_empty() { String::new() } else { format!(", with any size on axes {open:?}") }
    );
    Ok(shape)
}

fn numbers(file: NpyFile<&[u8]>, kind: (TypeChar, u64)) -> Result<Numbers> {
    Ok(match kind {
        (TypeChar::Float, 2) => Numbers::Floats(in_rows::<half::f16, _>(file)?),
        (TypeChar::Float, 4) => Numbers::Floats(in_rows::<f32, _>(file)?),
        (TypeChar::Float, 8) => Numbers::Floats(in_rows::<f64, _>(file)?),
        (TypeChar::Bool, 1) => Numbers::Integers(in_rows::<bool, _>(file)?),
        (TypeChar::Int, 1) => Numbers::Integers(in_rows::<i8, _>(file)?),
        (TypeChar::Int, 2) => Numbers::Integers(in_rows::<i16, _>(file)?),
        (TypeChar::Int, 4) => Numbers::Integers(in_rows::<i32, _>(file)?),
        (TypeChar::Int, 8) => Numbers::Integers(in_rows::<i64, _>(file)?),
        (TypeChar::Uint, 1) => Numbers::Integers(in_rows::<u8, _>(file)?),
        (TypeChar::Uint, 2) => Numbers::Integers(in_rows::<u16, _>(file)?),
        (TypeChar::Uint, 4) => Numbers::Integers(in_rows::<u32, _>(file)?),
        _ => bail!(
            "it holds {}; expected floats, booleans or integers up to int64",
            file.dtype().descr()
        ),
    })
}

/// The elements in row-major order, widened.
fn in_rows<T: Deserialize + Copy + Into<Wide>, Wide>(file: NpyFile<&[u8]>) -> Result<Vec<Wide>> {
    let (shape, strides) = (file.shape().to_vec(), file.strides().to_vec());
    let (order, stored) = (file.order(), file.into_vec::<T>()?);
    if order == Order::C {
        return Ok(stored.into_iter().map(Into::into).collect());
    }
    let place = |mut index: u64| {
        let mut place = 0;
        for (size, stride) in shape.iter().zip(&strides).rev() {
            place += index % size * stride;
            index /= size;
        }
        place as usize
    };
    Ok((0..stored.len() as u64).map(|index| stored[place(index)].into()).collect())
}
