//! The two sides of a comparison, its inputs and its JSON.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use crate::data::Opened;
use crate::{
    Comparison, DataType, Difference, Error, Model, Placement, Plan, Runtime, Tensor, TensorType,
    verify,
};

/// What runs a plan's DSP operations, and what that is held against.
#[derive(Debug)]
pub struct Sides<'a> {
    plan: &'a Plan,
    runtime: &'a Runtime,
    /// The reference, unless that is the CPU.
    pub simulator: Option<Runtime>,
}

impl<'a> Sides<'a> {
    /// Fails if the plan has nothing for the DSP.
    pub fn new(plan: &'a Plan, runtime: &'a Runtime, is_against_simulator: bool) -> Result<Self> {
        if plan.partitions().is_empty() {
            let reason = plan.operations().iter().find_map(Placement::reason);
            bail!(
                "no operation runs on the DSP, so the CPU would be compared with itself: {}",
                reason.unwrap_or("the model computes nothing")
            );
        }
        Ok(Self { plan, runtime, simulator: is_against_simulator.then(|| runtime.to_simulator()) })
    }

    /// "simulator" or "DSP".
    pub fn subject(&self) -> &'static str {
        if self.runtime.is_simulator() { "simulator" } else { "DSP" }
    }

    /// "simulator" or "CPU".
    pub fn reference(&self) -> &'static str {
        if self.simulator.is_some() { "simulator" } else { "CPU" }
    }

    /// [`Plan::compare`] for these sides.
    pub fn compare(&self, inputs: &[Tensor]) -> Result<Comparison, Error> {
        let inputs = Vec::from_iter(inputs.iter().map(Tensor::view));
        self.plan.compare(self.runtime, self.simulator.as_ref(), &inputs)
    }

    /// Fails if the sides agree only because they are the same. A library that wraps the simulator
    /// also calls itself one, so a fault still counts.
    pub fn check_meaningful(&self, comparison: &Comparison) -> Result<()> {
        ensure!(
            self.subject() != self.reference() || comparison.first_fault().is_some(),
            "the simulator was compared with itself; name a vendor's library with --runtime"
        );
        Ok(())
    }

    /// As `hexbridge compare --json` prints it.
    pub fn to_json(&self, comparison: &Comparison) -> String {
        let difference = |found: &Difference| json!({ "max": found.max, "mean": found.mean });
        let layers = comparison.layers.iter().map(|layer| {
            let operation = &self.plan.operations()[layer.id.index()];
            json!({
                "operation": layer.id.index(),
                "name": operation.name(),
                "type": operation.kind(),
                "device": operation.place().to_string(),
                "own": difference(&layer.own),
                "limit": layer.limit,
                "joined": difference(&layer.joined),
                "joined_limit": layer.joined_limit,
                "accumulated": difference(&layer.accumulated),
                "saturated": layer.saturated,
            })
        });
        json!({
            "subject": self.subject().to_lowercase(),
            "reference": self.reference().to_lowercase(),
            "unmatched_boxes": comparison.unmatched_boxes,
            "layers": layers.collect::<Value>(),
            "outputs": comparison.outputs.iter().map(difference).collect::<Value>(),
            "first_fault": comparison.first_fault().map(|layer| layer.id.index()),
        })
        .to_string()
    }
}

/// The model at its present sizes, with noise for each input.
pub fn seeded_inputs(opened: Opened, seed: u64) -> Result<(Model, Vec<Tensor>)> {
    let (model, mut random) = (opened.at_present_sizes()?, fastrand::Rng::with_seed(seed));
    let tensors = model.inputs().iter().map(|port| noise(port.ty(), &mut random));
    let mut tensors = tensors.collect::<Result<Vec<_>>>()?;
    verify::correct_settings(&model, &mut tensors)?;
    Ok((model, tensors))
}

/// Noise, but zeros for int32 and int64, which may be indexes.
fn noise(ty: &TensorType, random: &mut fastrand::Rng) -> Result<Tensor> {
    let may_be_indexes = matches!(ty.data_type(), DataType::I32 | DataType::I64);
    Ok(if may_be_indexes { Tensor::zeros(ty.clone()) } else { verify::noise(ty, random) }?)
}

#[cfg(test)]
mod tests {
    use crate::DataType::{Bool, F16, F32, I16, I32, U8};

    use super::*;

    #[test]
    fn a_seed_keeps_its_bytes() {
        let mut random = fastrand::Rng::with_seed(3);
        let bytes = [F32, I32, F16, U8, Bool, I16].map(|data_type| {
            noise(&TensorType::new(data_type, [2]), &mut random).unwrap().as_ref().to_vec()
        });
        let expected: [&[u8]; 6] = [
            &[74, 12, 39, 62, 195, 122, 187, 190],
            &[0; 8],
            &[205, 178, 144, 59],
            &[165, 28],
            &[1, 0],
            &[59, 69, 65, 50],
        ];
        assert_eq!(bytes, expected);
    }
}
