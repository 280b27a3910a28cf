//! Stores numbers in a tensor of any type.

use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};
use half::f16;
use npyz::TypeChar;

use super::npy::type_char;
use crate::data::notes::note;
use crate::{DataType, Tensor, TensorType};

/// Stores real values, as floats or as the nearest codes.
pub fn values(ty: TensorType, values: &[f64]) -> Result<Tensor> {
    let Some(quantization) = ty.quantization() else {
        return floats(ty, values.iter().copied());
    };
    ensure!(!values.iter().any(|value| value.is_nan()), "it holds NaN, for which {ty} has no code");
    let (low, high) = range(ty.data_type())?.into_inner();
    let codes = Vec::from_iter(values.iter().map(|&value| i64::from(quantization.code(value))));
    // A range such as -1 to 1 often lacks its last step, which is no mistake.
    let beyond = codes.iter().filter(|&code| !(low - 1..=high + 1).contains(code)).count();
    if beyond > 0 {
        let [least, most] = [low, high].map(|code| quantization.value(code as i32) as f32);
        note(format_args!(
            "{beyond} of {} values lie outside the input's range of {least} to {most}, and are clamped",
            values.len()
        ));
    }
    integers(ty, codes.into_iter().map(|code| code.clamp(low, high)))
}

#[expect(clippy::wildcard_enum_match_arm, reason = "any other type is refused by name")]
fn floats(ty: TensorType, values: impl Iterator<Item = f64>) -> Result<Tensor> {
    Ok(match ty.data_type() {
        DataType::F32 => Tensor::new(ty, &values.map(|value| value as f32).collect::<Vec<_>>())?,
        DataType::F16 => Tensor::new(ty, &values.map(f16::from_f64).collect::<Vec<_>>())?,
        _ => bail!("the input is {ty}, which has no scale to store real values by"),
    })
}

/// Stores whole numbers as they are.
pub fn integers(ty: TensorType, numbers: impl Iterator<Item = i64>) -> Result<Tensor> {
    let (data_type, mut tensor) = (ty.data_type(), Tensor::zeros(ty)?);
    let (size, range) = (data_type.size(), range(data_type)?);
    for (element, number) in tensor.as_mut().chunks_exact_mut(size).zip(numbers) {
        ensure!(range.contains(&number), "it holds {number}, which is no {data_type}");
        element.copy_from_slice(&number.to_le_bytes()[..size]);
    }
    Ok(tensor)
}

#[expect(clippy::wildcard_enum_match_arm, reason = "any other type is refused by name")]
fn range(data_type: DataType) -> Result<RangeInclusive<i64>> {
    let unused_bits = 64 - 8 * data_type.size();
    Ok(match type_char(data_type) {
        TypeChar::Bool => 0..=1,
        TypeChar::Uint => 0..=(u64::MAX >> unused_bits) as i64,
        TypeChar::Int => i64::MIN >> unused_bits..=i64::MAX >> unused_bits,
        _ => bail!("{data_type} holds no whole numbers"),
    })
}
