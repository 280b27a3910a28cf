//! What loops need of the CPU. A session runs their bodies.

use super::indexes::Indexes;
use super::{Context, KernelError, Prepare, Prepared, fallible_kernel, output_array};
use crate::memory::Reader;
use crate::model::OperandId;
use crate::model::operation::{ControlFlow, ReplaceRows};

impl Prepare for ControlFlow {
    fn prepare(&self, _: &Context) -> Prepared {
        Err(KernelError::Invalid("only a session can run its bodies".to_owned()))
    }
}

impl Prepare for ReplaceRows {
    fn prepare(&self, context: &Context) -> Prepared {
        let (operation, in_place) = (self.clone(), context.in_place);
        let bounds = |[begins, sizes]: [OperandId; 2]| {
            Ok::<_, KernelError>([Indexes::new(context, begins)?, Indexes::new(context, sizes)?])
        };
        let slices = [bounds(self.head)?, bounds(self.tail)?];
        fallible_kernel(0, move |inputs, outputs, _| {
            let [output] = output_array(outputs);
            let first_row = first_row(&operation, slices, inputs)?;
            if !in_place {
                output.copy_from_slice(inputs.bytes(operation.list));
            }
            let row_bytes = output.len() / inputs.operands()[operation.list].shape()[0];
            let rows = inputs.bytes(operation.rows);
            output[first_row * row_bytes..][..rows.len()].copy_from_slice(rows);
            Ok(())
        })
    }
}

/// The length of the head, if the two slices leave out just the place of the new rows.
fn first_row(
    operation: &ReplaceRows,
    slices: [[Indexes; 2]; 2],
    inputs: Reader,
) -> Result<usize, KernelError> {
    let shape = inputs.operands()[operation.list].shape();
    let count = inputs.operands()[operation.rows].shape()[0] as i64;
    let range = |slice: [Indexes; 2], axis: usize| {
        let [begin, size] = slice.map(|bounds| bounds.read(inputs)(axis));
        begin..if size == -1 { shape[axis] as i64 } else { begin.saturating_add(size) }
    };
    let is_whole = |axis| slices.iter().all(|&slice| range(slice, axis) == (0..shape[axis] as i64));
    let ([head, tail], length) = (slices.map(|slice| range(slice, 0)), shape[0] as i64);
    if head.start == 0
        && (0..=length - count).contains(&head.end)
        && tail == (head.end + count..length)
        && (1..shape.len()).all(is_whole)
    {
        return Ok(head.end as usize);
    }
    Err(KernelError::Invalid(format!(
        "it puts {count} rows between rows {head:?} and {tail:?} of a list of shape {shape:?}; \
         expected the list to keep its shape, which cannot depend on the data"
    )))
}
