//! Splits a sequence LSTM into its time steps.
//!
//! Its documented error is that of one time step. What the state carries on to the next is
//! inherited, like the error of an earlier layer.

use crate::model::operation::{Concat, Lstm, Split};
use crate::model::{Operand, OperandId, Operands, Operation, Primitive};

/// Primitives with the results and the origin of `primitive`. New tensors are added to `operands`.
pub(super) fn unroll(operands: &mut Operands, primitive: Primitive) -> Vec<Primitive> {
    let (Operation::Lstm(lstm), &[sequence, last_output, last_cell]) =
        (&primitive.operation, primitive.outputs.as_slice())
    else {
        return vec![primitive];
    };
    let axis = usize::from(!lstm.time_major);
    let count = operands[lstm.input].shape()[axis];
    if count < 2 {
        return vec![primitive];
    }
    // A new tensor like `id`; of a sequence, one time step.
    let mut like = |id: OperandId| {
        let mut ty = operands[id].ty.clone();
        if ty.shape.len() == 3 {
            ty.shape[axis] = 1;
        }
        operands.push(Operand { name: String::new(), ty, data: None })
    };
    let part =
        |operation: Operation, outputs| Primitive { origin: primitive.origin, operation, outputs };
    let inputs: Vec<_> = (0..count).map(|_| like(lstm.input)).collect();
    let split = Split { input: lstm.input, axis, sizes: vec![1; count] };
    let (mut parts, mut outputs) = (vec![part(split.into(), inputs.clone())], Vec::new());
    let mut state = [lstm.output_state, lstm.cell_state];
    for (time, input) in inputs.into_iter().enumerate() {
        let single = Lstm { input, output_state: state[0], cell_state: state[1], ..lstm.clone() };
        state = [last_output, last_cell].map(|id| if time + 1 < count { like(id) } else { id });
        outputs.push(like(sequence));
        parts.push(part(single.into(), vec![outputs[time], state[0], state[1]]));
    }
    parts.push(part(Concat { inputs: outputs, axis }.into(), vec![sequence]));
    parts
}
