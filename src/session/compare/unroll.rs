//! Spells a sequence LSTM as its single steps of time.
//!
//! Its documented error is that of one such step. What the state carries on to the next is
//! inherited, like the error of an earlier layer.

use crate::model::operation::{Concat, Lstm, Split};
use crate::model::{Operand, OperandId, Operands, Operation, Primitive};

/// Steps with the results and the origin of `step`. New tensors are added to `operands`.
pub(super) fn unroll(operands: &mut Operands, step: &Primitive) -> Vec<Primitive> {
    let (Operation::Lstm(lstm), &[sequence, last_output, last_cell]) =
        (&step.operation, step.outputs.as_slice())
    else {
        return vec![step.clone()];
    };
    let axis = usize::from(!lstm.time_major);
    let count = operands[lstm.input].shape()[axis];
    if count < 2 {
        return vec![step.clone()];
    }
    // A new tensor like `id`; of a sequence, one step of time.
    let mut like = |id: OperandId| {
        let mut ty = operands[id].ty.clone();
        if ty.shape.len() == 3 {
            ty.shape[axis] = 1;
        }
        operands.0.push(Operand { name: String::new(), ty, data: None });
        OperandId(operands.0.len() as u32 - 1)
    };
    let part =
        |operation: Operation, outputs| Primitive { origin: step.origin, operation, outputs };
    let inputs: Vec<_> = (0..count).map(|_| like(lstm.input)).collect();
    let split = Split { input: lstm.input, axis, sizes: vec![1; count] };
    let (mut steps, mut outputs) = (vec![part(split.into(), inputs.clone())], Vec::new());
    let mut state = [lstm.output_state, lstm.cell_state];
    for (time, input) in inputs.into_iter().enumerate() {
        let single = Lstm { input, output_state: state[0], cell_state: state[1], ..lstm.clone() };
        state = [last_output, last_cell].map(|id| if time + 1 < count { like(id) } else { id });
        outputs.push(like(sequence));
        steps.push(part(single.into(), vec![outputs[time], state[0], state[1]]));
    }
    steps.push(part(Concat { inputs: outputs, axis }.into(), vec![sequence]));
    steps
}
