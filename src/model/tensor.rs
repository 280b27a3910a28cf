//! Tensors with their data: what goes into a run and what comes out.

use std::fmt;

use hexbridge_kernels::AlignedBytes;

use super::{DataType, ModelError, TensorType, limits};

mod sealed {
    pub trait Sealed: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}
}

/// A Rust type that can be a tensor's element.
pub trait Scalar: sealed::Sealed {
    /// The data type that it stands for.
    const DATA_TYPE: DataType;
}

macro_rules! scalars {
    ($($rust:ty => $data_type:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Scalar for $rust {
            const DATA_TYPE: DataType = DataType::$data_type;
        }
    )*};
}
scalars!(f32 => F32, half::f16 => F16, i64 => I64, i32 => I32, i16 => I16, u16 => U16);
scalars!(i8 => I8, u8 => U8, bool => Bool);

/// A tensor that owns its data.
#[derive(Clone, PartialEq)]
pub struct Tensor {
    pub(crate) ty: TensorType,
    pub(crate) data: AlignedBytes,
}

impl Tensor {
    /// Copies `values`, which must have the data type and the element count of `ty`.
    pub fn new<T: Scalar>(ty: TensorType, values: &[T]) -> Result<Self, crate::error::Error> {
        if T::DATA_TYPE != ty.data_type() {
            let reason = format!("is {ty}, but its values are {}", T::DATA_TYPE);
            return Err(ModelError::Tensor { name: String::new(), reason }.into());
        }
        Self::from_bytes(ty, bytemuck::cast_slice(values))
    }

    /// Copies `bytes`, which are in the machine's byte order and must have the size of `ty`.
    pub fn from_bytes(ty: TensorType, bytes: &[u8]) -> Result<Self, crate::error::Error> {
        check_byte_len("", &ty, bytes.len())?;
        let mut data = AlignedBytes::copy_of(bytes)?;
        if ty.data_type() == DataType::Bool {
            data.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(Self { ty, data })
    }

    /// A tensor whose bytes are all zero.
    pub fn zeros(ty: TensorType) -> Result<Self, crate::error::Error> {
        limits::check_tensor("", &ty)?;
        Ok(Self { data: AlignedBytes::zeroed(ty.byte_len())?, ty })
    }

    /// The data type, quantization and shape.
    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    /// The stored elements, or `None` if they are not of type `T`. A byte above 1 is no `bool`.
    pub fn as_slice<T: Scalar>(&self) -> Option<&[T]> {
        let elements = || bytemuck::checked::try_cast_slice(self.as_ref()).ok();
        (T::DATA_TYPE == self.ty.data_type()).then(elements)?
    }

    /// The values that the elements stand for: codes are dequantized, and a complex number is two values.
    pub fn values(&self) -> Vec<f64> {
        super::values::real_values(&self.ty, self.as_ref())
    }

    /// Borrows the tensor for a run.
    pub fn view(&self) -> TensorView<'_> {
        TensorView { data_type: self.ty.data_type(), shape: self.ty.shape(), bytes: self.as_ref() }
    }
}

impl AsRef<[u8]> for Tensor {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl AsMut<[u8]> for Tensor {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.data
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({})", self.ty)
    }
}

/// Borrowed data with a type and a shape. A run checks all three against the model's input.
#[derive(Clone, Copy, Debug)]
pub struct TensorView<'a> {
    pub(crate) data_type: DataType,
    pub(crate) shape: &'a [usize],
    pub(crate) bytes: &'a [u8],
}

impl<'a> TensorView<'a> {
    /// Borrows `values` as a tensor of `shape`.
    pub fn new<T: Scalar>(shape: &'a [usize], values: &'a [T]) -> Self {
        Self { data_type: T::DATA_TYPE, shape, bytes: bytemuck::cast_slice(values) }
    }
}

impl AsRef<[u8]> for TensorView<'_> {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

pub(crate) fn check_byte_len(name: &str, ty: &TensorType, len: usize) -> Result<(), ModelError> {
    if len == ty.byte_len() {
        return Ok(());
    }
    let reason = format!("has {len} bytes of data; expected {} for {ty}", ty.byte_len());
    Err(ModelError::Tensor { name: name.to_owned(), reason })
}
