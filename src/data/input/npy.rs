//! NumPy's `.npy` files, in either order and either endianness.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Deserialize, Endianness, NpyHeader, Order, TypeChar, TypeRead, TypeStr};

use super::{Scaling, Wanted, picture, reshaped, store};
use crate::{DataType, Tensor};

/// What a file starts with.
pub const MAGIC: &[u8] = b"\x93NUMPY";

enum Numbers {
    Floats(Vec<f64>),
    Integers(Vec<i64>),
}

/// What a header says of the data after it.
#[derive(Clone)]
pub struct Array {
    stored: TypeStr,
    pub shape: Vec<usize>,
    /// Fortran's order.
    pub is_in_columns: bool,
}

/// NumPy's letter for a data type.
pub fn type_char(data_type: DataType) -> TypeChar {
    match data_type {
        DataType::F32 | DataType::F16 => TypeChar::Float,
        DataType::I64 | DataType::I32 | DataType::I16 | DataType::I8 => TypeChar::Int,
        DataType::U16 | DataType::U8 => TypeChar::Uint,
        DataType::Bool => TypeChar::Bool,
        DataType::Complex64 => TypeChar::Complex,
    }
}

pub fn read(mut bytes: &[u8], wanted: &Wanted, scaling: &Scaling) -> Result<Tensor> {
    Array::read_header(&mut bytes)?.to_tensor(bytes, wanted, scaling)
}

impl Array {
    /// In row-major order. `dtype` is NumPy's text for a type, such as `<f4`.
    pub fn new(dtype: &str, shape: &[usize]) -> Result<Self> {
        let stored =
            dtype.parse().with_context(|| format!("it holds {dtype:?}; expected numbers"))?;
        Ok(Self { stored, shape: shape.to_vec(), is_in_columns: false })
    }

    pub fn read_header(file: &mut impl Read) -> Result<Self> {
        let header = NpyHeader::from_reader(file).context("it is no valid .npy file")?;
        let DType::Plain(stored) = header.dtype() else {
            bail!("it holds records; expected numbers")
        };
        let shape = header.shape().iter().map(|&size| size.try_into().unwrap_or(usize::MAX));
        Ok(Self { stored, shape: shape.collect(), is_in_columns: header.order() == Order::Fortran })
    }

    fn kind(&self) -> (TypeChar, u64) {
        (self.stored.type_char(), self.stored.size_field())
    }

    pub fn element_size(&self) -> usize {
        self.stored.num_bytes().unwrap_or(1).max(1)
    }

    pub fn byte_len(&self) -> u64 {
        self.shape
            .iter()
            .fold(self.element_size() as u64, |len, &size| len.saturating_mul(size as u64))
    }

    pub fn to_tensor(&self, bytes: &[u8], wanted: &Wanted, scaling: &Scaling) -> Result<Tensor> {
        let ty = reshaped(wanted.port.ty(), &self.shape_for(wanted)?);
        let (stored, kind, expected) = (&self.stored, self.kind(), self.byte_len());
        ensure!(
            bytes.len() as u64 == expected,
            "it has {} bytes of data, but its header promises {expected}",
            bytes.len()
        );
        let data_type = ty.data_type();
        let is_own_type = kind == (type_char(data_type), data_type.size() as u64);
        let is_own_order = !self.is_in_columns && stored.endianness() != Endianness::Big;
        if is_own_type && is_own_order && !scaling.is_given() {
            return Ok(Tensor::from_bytes(ty, bytes)?);
        }
        // In another type than the input's own, whole numbers could be codes, values or pixels.
        let fits_integers = is_own_type
            || !(ty.quantization().is_some() || matches!(data_type, DataType::F32 | DataType::F16));
        let mut values = match self.numbers(bytes)? {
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
        if !scaling.is_given() {
            return store::values(ty, &values);
        }
        let mut channel_axis = ty.shape().len().saturating_sub(1);
        if let (Ok(layout), 4) = (picture::layout(&ty, wanted.port.open_axes()), ty.shape().len()) {
            scaling.check_for_pixel_array(&values)?;
            channel_axis = layout.channel;
        }
        scaling.apply(&mut values, ty.shape(), channel_axis)?;
        store::values(ty, &values)
    }

    /// Its shape, with a batch of 1 put in front if it leaves that out.
    pub fn shape_for(&self, input: &Wanted) -> Result<Vec<usize>> {
        let (wanted, open) = (input.port.ty().shape(), input.open_axes);
        let batch = (self.shape.len() + 1 == wanted.len()).then_some(1);
        let shape: Vec<_> = batch.into_iter().chain(self.shape.iter().copied()).collect();
        let fits = |axis| shape[axis] == wanted[axis] || open.contains(&axis);
        ensure!(
            shape.len() == wanted.len() && (0..shape.len()).all(fits),
            "it has shape {:?}; expected {wanted:?}{}",
            self.shape,
            if open.is_empty() {
                String::new()
            } else {
                format!(", with any size on axes {open:?}")
            }
        );
        Ok(shape)
    }

    /// Its elements in row-major order, of which `bytes` must have all.
    pub fn real_numbers(&self, bytes: &[u8]) -> Result<Vec<f64>> {
        Ok(match self.numbers(bytes)? {
            Numbers::Floats(values) => values,
            Numbers::Integers(numbers) => numbers.into_iter().map(|number| number as f64).collect(),
        })
    }

    fn numbers(&self, bytes: &[u8]) -> Result<Numbers> {
        Ok(match self.kind() {
            (TypeChar::Float, 2) => Numbers::Floats(self.in_rows::<half::f16, _>(bytes)?),
            (TypeChar::Float, 4) => Numbers::Floats(self.in_rows::<f32, _>(bytes)?),
            (TypeChar::Float, 8) => Numbers::Floats(self.in_rows::<f64, _>(bytes)?),
            (TypeChar::Bool, 1) => Numbers::Integers(self.in_rows::<bool, _>(bytes)?),
            (TypeChar::Int, 1) => Numbers::Integers(self.in_rows::<i8, _>(bytes)?),
            (TypeChar::Int, 2) => Numbers::Integers(self.in_rows::<i16, _>(bytes)?),
            (TypeChar::Int, 4) => Numbers::Integers(self.in_rows::<i32, _>(bytes)?),
            (TypeChar::Int, 8) => Numbers::Integers(self.in_rows::<i64, _>(bytes)?),
            (TypeChar::Uint, 1) => Numbers::Integers(self.in_rows::<u8, _>(bytes)?),
            (TypeChar::Uint, 2) => Numbers::Integers(self.in_rows::<u16, _>(bytes)?),
            (TypeChar::Uint, 4) => Numbers::Integers(self.in_rows::<u32, _>(bytes)?),
            _ => {
                bail!(
                    "it holds '{}'; expected floats, booleans or integers up to int64",
                    self.stored
                )
            }
        })
    }

    /// The elements in row-major order, widened.
    fn in_rows<T: Deserialize + Into<Wide>, Wide>(&self, bytes: &[u8]) -> Result<Vec<Wide>> {
        let (reader, size) = (T::reader(&DType::Plain(self.stored.clone()))?, self.element_size());
        let place = |mut index: usize| {
            if !self.is_in_columns {
                return index;
            }
            self.shape.iter().rev().fold(0, |place, len| {
                let at = index % len;
                index /= len;
                place * len + at
            })
        };
        let element = |index| Ok(reader.read_one(&bytes[place(index) * size..])?.into());
        (0..bytes.len() / size).map(element).collect()
    }
}
