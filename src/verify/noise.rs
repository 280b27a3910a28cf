//! Seeded random tensors. `hexbridge compare --seed` shows these bytes, so they must not change.

use fastrand::Rng;
use half::f16;

use crate::error::Error;
use crate::model::{DataType, Model, Tensor, TensorType};

/// Floats from -1 to 1, or any codes, integers or booleans. A seed gives the same on every machine.
pub fn noise(ty: &TensorType, rng: &mut Rng) -> Result<Tensor, Error> {
    let mut tensor = Tensor::zeros(ty.clone())?;
    let (bytes, mut float) = (tensor.as_mut(), || 2.0 * rng.f64() - 1.0);
    match ty.data_type() {
        DataType::F32 | DataType::Complex64 => {
            bytemuck::cast_slice_mut(bytes).fill_with(|| float() as f32)
        }
        DataType::F16 => bytemuck::cast_slice_mut(bytes).fill_with(|| f16::from_f64(float())),
        DataType::Bool => bytes.fill_with(|| rng.bool().into()),
        DataType::I64
        | DataType::I32
        | DataType::I16
        | DataType::U16
        | DataType::I8
        | DataType::U8 => rng.fill(bytes),
    }
    Ok(tensor)
}

/// Noise for each input of `model`. The first has the seed `first_seed`, the next one more.
/// A setting, such as a sample rate, gets a value that the model takes.
pub fn noise_inputs(model: &Model, first_seed: u64) -> Result<Vec<Tensor>, Error> {
    let ports = model.inputs().iter().zip(first_seed..);
    let inputs = ports.map(|(port, seed)| noise(port.ty(), &mut Rng::with_seed(seed)));
    let mut inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    super::correct_settings(model, &mut inputs)?;
    Ok(inputs)
}
