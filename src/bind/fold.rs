//! Computes a primitive while the model is bound, if its results do not depend on a run.

use bytes::Bytes;

use super::Binder;
use crate::cpu;
use crate::model::{ModelError, Operation, Primitive, limits};

impl Binder {
    /// Makes the results of `primitive` constants if they are, and says whether it did.
    pub(super) fn fold(&mut self, primitive: &Primitive) -> Result<bool, ModelError> {
        let operands = &self.body.operands;
        let bytes: u64 =
            primitive.outputs.iter().map(|&output| operands[output].ty.byte_len() as u64).sum();
        let results = if bytes == 0 {
            vec![Bytes::new(); primitive.outputs.len()]
        } else if primitive.operation.inputs().iter().any(|&input| operands[input].data.is_none()) {
            return Ok(false);
        } else if let Operation::Reshape(reshape) = &primitive.operation {
            operands[reshape.input].data.iter().cloned().collect()
        } else {
            self.folded_bytes += bytes;
            limits::MEMORY_BYTES
                .check(self.folded_bytes, || "computing the model's constants".to_owned())?;
            cpu::evaluate(operands, primitive).map_err(|fault| self.invalid(fault.to_string()))?
        };
        for (output, data) in primitive.outputs.iter().zip(results) {
            self.body.operands.0[output.index()].data = Some(data);
        }
        Ok(true)
    }
}
