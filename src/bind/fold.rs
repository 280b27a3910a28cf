//! Computes a primitive while the model is bound, if its results do not depend on a run.

use bytes::Bytes;
use foldhash::HashMap;

use super::Binder;
use crate::cpu;
use crate::model::{ModelError, OperandId, Operands, Operation, Primitive, address, limits};

/// Results of fewer bytes take less than remembering them would.
const WORTH_REMEMBERING: u64 = 1 << 10;
/// A constant of up to this many bytes, such as a factor, is often stored again for each use.
const SMALL_CONSTANT: usize = 64;

/// The results that have been computed, so that a primitive that comes again shares them.
#[derive(Default)]
pub(super) struct Folds {
    /// By [`fold_key`].
    known: HashMap<String, Fold>,
    bytes: u64,
}

struct Fold {
    results: Vec<Bytes>,
    /// Keeps other data from getting the addresses in its key.
    _inputs: Vec<Bytes>,
    /// [`Folds::bytes`] before it.
    start: u64,
}

impl Folds {
    /// The bytes of all results.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Forgets all that came after the first `bytes`.
    pub fn truncate(&mut self, bytes: u64) {
        if std::mem::replace(&mut self.bytes, bytes) > bytes {
            self.known.retain(|_, fold| fold.start < bytes);
        }
    }
}

impl Binder {
    /// Makes the results of `primitive` constants if they are, and says whether it did.
    pub(super) fn fold(&mut self, primitive: &Primitive) -> Result<bool, ModelError> {
        let operands = &self.body.operands;
        let bytes: u64 =
            primitive.outputs.iter().map(|&output| operands[output].ty.byte_len() as u64).sum();
        let inputs: Option<Vec<_>> = primitive
            .operation
            .inputs()
            .iter()
            .map(|&input| operands[input].data.clone())
            .collect();
        let results = match inputs {
            _ if bytes == 0 => vec![Bytes::new(); primitive.outputs.len()],
            None => return Ok(false),
            // A loop may never end, and only a run has a limit and a deadline.
            Some(_) if primitive.control_flow().is_some() => return Ok(false),
            Some(inputs) if primitive.aliased_input(operands).is_some() => inputs,
            Some(inputs) => self.compute(primitive, inputs, bytes)?,
        };
        for (output, data) in primitive.outputs.iter().zip(results) {
            self.body.operands.0[output.index()].data = Some(data);
        }
        Ok(true)
    }

    /// The results of `primitive`, which take `bytes`.
    fn compute(
        &mut self,
        primitive: &Primitive,
        inputs: Vec<Bytes>,
        bytes: u64,
    ) -> Result<Vec<Bytes>, ModelError> {
        let key = (bytes >= WORTH_REMEMBERING).then(|| fold_key(&self.body.operands, primitive));
        if let Some(fold) = key.as_ref().and_then(|key| self.folds.known.get(key)) {
            return Ok(fold.results.clone());
        }
        self.check_computed(bytes)?;
        let results = cpu::evaluate(&self.body.operands, primitive)
            .map_err(|error| error.in_operation(primitive.origin, self.kind()))?;
        let fold = Fold { results: results.clone(), _inputs: inputs, start: self.folds.bytes };
        self.folds.known.extend(key.map(|key| (key, fold)));
        self.folds.bytes += bytes;
        Ok(results)
    }

    /// Checks that the constants that binding makes may take `more` bytes.
    pub(super) fn check_computed(&self, more: u64) -> Result<(), ModelError> {
        let bytes = self.folds.bytes + self.aligned.bytes() + more;
        Ok(limits::MEMORY_BYTES.check(bytes, || "computing the model's constants".to_owned())?)
    }
}

/// Text that is equal for two primitives only if their results are. Operations hold floats, and so
/// cannot be hashed themselves.
fn fold_key(operands: &Operands, primitive: &Primitive) -> String {
    let (mut operation, inputs) = (primitive.operation.clone(), primitive.operation.inputs());
    operation.inputs_mut().into_iter().for_each(|id| *id = OperandId(0));
    // These move the codes as they are, so tensors of any scale share the result.
    let ignores_scales = matches!(operation, Operation::Transpose(_) | Operation::Slice(_));
    let mut text = format!("{operation:?}");
    for operand in inputs.iter().chain(&primitive.outputs).map(|&id| &operands[id]) {
        let (element, data) = (&operand.ty.element, operand.data.as_deref().unwrap_or_default());
        let encoding = (!ignores_scales).then_some(&element.encoding);
        let data = if data.len() <= SMALL_CONSTANT { Ok(data) } else { Err(address(data)) };
        text += &format!("{:?}", (element.data_type, encoding, operand.shape(), data));
    }
    text
}
