//! The model's types, in the terms of the kernels.

use hexbridge_kernels::cpu_float::{Format, Integers, Storage};

use crate::model::{Activation, DataType, Quantization, TensorType};

/// Of float or quantized data. Scales per channel are left out: such values are read in steps.
pub(super) fn format(ty: &TensorType) -> Format {
    let storage = match ty.data_type() {
        DataType::U8 => Storage::U8,
        DataType::I8 => Storage::I8,
        DataType::U16 => Storage::U16,
        DataType::I16 => Storage::I16,
        DataType::I32 => Storage::I32,
        _ => Storage::F32,
    };
    let Quantization { scale, zero_point } = ty.quantization().unwrap_or(Quantization::new(1.0, 0));
    Format::new(storage, scale, zero_point)
}

/// Of a result that has an activation.
pub(super) fn clamped(ty: &TensorType, activation: Activation) -> Format {
    Format { clamp: activation.bounds().into(), ..format(ty) }
}

/// The type of plain integers, if that is what `ty` holds.
pub(super) fn integers(ty: &TensorType) -> Option<Integers> {
    match ty.data_type() {
        DataType::I32 if ty.quantization().is_none() => Some(Integers::I32),
        DataType::I64 => Some(Integers::I64),
        _ => None,
    }
}
