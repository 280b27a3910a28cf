//! Computes a step while the model is bound, if its results do not depend on a run.

use bytes::Bytes;

use super::Binder;
use crate::cpu;
use crate::model::{ModelError, Operation, Step, limits};

impl Binder {
    /// Makes the results of `step` constants if they are, and says whether it did.
    pub(super) fn fold(&mut self, step: &Step) -> Result<bool, ModelError> {
        let operands = &self.body.operands;
        let bytes: u64 =
            step.outputs.iter().map(|&output| operands[output].ty.byte_len() as u64).sum();
        let results = if bytes == 0 {
            vec![Bytes::new(); step.outputs.len()]
        } else if step.operation.inputs().iter().any(|&input| operands[input].data.is_none()) {
            return Ok(false);
        } else if let Operation::Reshape(reshape) = &step.operation {
            operands[reshape.input].data.iter().cloned().collect()
        } else {
            self.folded_bytes += bytes;
            limits::MEMORY_BYTES
                .check(self.folded_bytes, || "computing the model's constants".to_owned())?;
            cpu::evaluate(operands, step).map_err(|fault| self.invalid(fault.to_string()))?
        };
        for (output, data) in step.outputs.iter().zip(results) {
            self.body.operands.0[output.index()].data = Some(data);
        }
        Ok(true)
    }
}
