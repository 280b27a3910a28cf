//! The model's types, in the terms of the kernels.
//!
//! Validation lets no other type reach a kernel. One that it takes before its kernel does gets an
//! error here, and is never read as another type.

use hexbridge_kernels::Codes;
use hexbridge_kernels::cpu_float::{Format, Integers, Storage};

use super::KernelError;
use crate::model::{Activation, DataType, Quantization, TensorType};

/// The kinds of data that have arithmetic of their own.
#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    Float,
    Quantized8,
    Quantized16,
    Integer(Integers),
}

pub(super) fn arithmetic(ty: &TensorType) -> Result<Arithmetic, KernelError> {
    match (ty.data_type(), ty.quantization()) {
        (DataType::F32, _) => Ok(Arithmetic::Float),
        (DataType::U8 | DataType::I8, Some(_)) => Ok(Arithmetic::Quantized8),
        (DataType::I16, Some(_)) => Ok(Arithmetic::Quantized16),
        (DataType::I32, None) => Ok(Arithmetic::Integer(Integers::I32)),
        (DataType::I64, _) => Ok(Arithmetic::Integer(Integers::I64)),
        (DataType::U8 | DataType::I8 | DataType::I16, None)
        | (DataType::I32, Some(_))
        | (DataType::F16 | DataType::U16 | DataType::Bool | DataType::Complex64, _) => {
            Err(no_kernel(ty))
        }
    }
}

/// Of plain integers, such as indexes.
pub(super) fn integers(ty: &TensorType) -> Result<Integers, KernelError> {
    match arithmetic(ty)? {
        Arithmetic::Integer(integers) => Ok(integers),
        Arithmetic::Float | Arithmetic::Quantized8 | Arithmetic::Quantized16 => Err(no_kernel(ty)),
    }
}

/// Of float or quantized data. Scales per channel are left out: such values are read in steps.
pub(super) fn format(ty: &TensorType) -> Result<Format, KernelError> {
    let storage = match ty.data_type() {
        DataType::F32 => Storage::F32,
        DataType::U8 => Storage::U8,
        DataType::I8 => Storage::I8,
        DataType::U16 => Storage::U16,
        DataType::I16 => Storage::I16,
        DataType::I32 => Storage::I32,
        DataType::F16 | DataType::I64 | DataType::Bool | DataType::Complex64 => {
            return Err(no_kernel(ty));
        }
    };
    let Quantization { scale, zero_point } = ty.quantization().unwrap_or(Quantization::new(1.0, 0));
    Ok(Format::new(storage, scale, zero_point))
}

/// Of a result that has an activation.
pub(super) fn clamped(ty: &TensorType, activation: Activation) -> Result<Format, KernelError> {
    Ok(Format { clamp: activation.bounds().into(), ..format(ty)? })
}

/// How the bytes of an 8-bit tensor are read.
pub(super) fn codes(ty: &TensorType) -> Result<Codes, KernelError> {
    let signed = match ty.data_type() {
        DataType::I8 => true,
        DataType::U8 => false,
        DataType::F32
        | DataType::F16
        | DataType::I64
        | DataType::I32
        | DataType::I16
        | DataType::U16
        | DataType::Bool
        | DataType::Complex64 => return Err(no_kernel(ty)),
    };
    Ok(Codes { signed, zero_point: ty.zero_point() })
}

pub(super) fn no_kernel(ty: &TensorType) -> KernelError {
    KernelError::Invalid(format!("the CPU cannot compute it on {}", ty.element))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_without_a_kernel_is_refused_and_not_read_as_another() {
        let int16 = TensorType::new(DataType::I16, [1]).quantized(Quantization::new(0.5, 0));
        let [flags, long] = [DataType::Bool, DataType::I64].map(|ty| TensorType::new(ty, [1]));
        assert!(format(&long).is_err() && codes(&int16).is_err() && arithmetic(&flags).is_err());
        assert!(integers(&TensorType::f32([1])).is_err());
        assert_eq!(format(&flags).err().unwrap().to_string(), "the CPU cannot compute it on bool");
    }
}
