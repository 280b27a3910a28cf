//! Reads a tensor's bytes as numbers, whatever its type. For preparation and tests, not for hot loops.

use bytemuck::{Pod, pod_read_unaligned};

use super::{DataType, Encoding, Quantization, TensorType, element_count};

/// A float tensor has no step of its own, so this share of its largest magnitude counts as one.
pub(crate) const FLOAT_STEP: f64 = 1e-4;

/// The numbers as they are stored: codes stay codes, and a complex number is two.
pub(crate) fn stored_numbers(data_type: DataType, bytes: &[u8]) -> Vec<f64> {
    fn read<T: Pod>(bytes: &[u8], widen: fn(T) -> f64) -> Vec<f64> {
        bytes.chunks_exact(size_of::<T>()).map(|chunk| widen(pod_read_unaligned(chunk))).collect()
    }
    match data_type {
        DataType::F32 | DataType::Complex64 => read::<f32>(bytes, f64::from),
        DataType::F16 => read::<half::f16>(bytes, f64::from),
        DataType::I64 => read::<i64>(bytes, |number| number as f64),
        DataType::I32 => read::<i32>(bytes, f64::from),
        DataType::I16 => read::<i16>(bytes, f64::from),
        DataType::U16 => read::<u16>(bytes, f64::from),
        DataType::I8 => read::<i8>(bytes, f64::from),
        DataType::U8 => read::<u8>(bytes, f64::from),
        DataType::Bool => read::<u8>(bytes, |byte| f64::from(byte != 0)),
    }
}

/// The values that the numbers stand for.
pub(crate) fn real_values(ty: &TensorType, bytes: &[u8]) -> Vec<f64> {
    let mut values = stored_numbers(ty.data_type(), bytes);
    match &ty.element.encoding {
        Encoding::Plain => {}
        Encoding::PerTensor(quantization) => {
            values.iter_mut().for_each(|value| *value = quantization.value(*value as i32));
        }
        Encoding::PerChannel { axis, scales, .. } => {
            let run = element_count(ty.shape.get(axis + 1..).unwrap_or_default()).max(1);
            for (codes, channel) in values.chunks_mut(run).zip((0..scales.len()).cycle()) {
                let own = Quantization::new(scales[channel], ty.channel_zero_point(channel));
                codes.iter_mut().for_each(|code| *code = own.value(*code as i32));
            }
        }
    }
    values
}
