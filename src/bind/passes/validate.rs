//! Checks, in debug builds, what every pass must leave true.

use crate::model::{Body, Operand, OperandId};

/// Says what is wrong with `after`, which a pass has made from `before`.
pub(super) fn rewritten(before: &Body, after: &Body) -> Result<(), String> {
    let data = |operand: &Operand| operand.data.as_ref().map(|data| data.as_ptr_range());
    for (index, old) in before.operands.0.iter().enumerate() {
        let new = after.operands.0.get(index);
        if !new.is_some_and(|new| new.ty == old.ty && data(new) == data(old)) {
            return Err(format!("operand {index} has changed"));
        }
    }
    if !before.results().eq(after.results()) {
        return Err("its results are other operands".to_owned());
    }
    data_flow(after)?;
    after.primitives.iter().try_for_each(|primitive| {
        let types = || primitive.outputs.iter().map(|&output| &after.operands[output].ty);
        let elements: Vec<_> = types().map(|ty| ty.element.clone()).collect();
        let reason = match primitive.operation.infer(&after.operands, &elements) {
            Ok(shapes) if shapes.iter().eq(types().map(|ty| &ty.shape)) => return Ok(()),
            Ok(shapes) => format!("it gives {shapes:?}, which its outputs are not"),
            Err(reason) => reason,
        };
        Err(format!("operation {}: {reason}", primitive.origin))
    })
}

/// Each operand gets its value once, and before it is read.
fn data_flow(body: &Body) -> Result<(), String> {
    let mut has_value = body.given_operands();
    let read = |has_value: &[bool], id: OperandId| match has_value[id.index()] {
        true => Ok(()),
        false => Err(format!("operand {} is read before it has a value", id.index())),
    };
    for primitive in &body.primitives {
        primitive.operation.inputs().into_iter().try_for_each(|id| read(&has_value, id))?;
        for output in &primitive.outputs {
            if std::mem::replace(&mut has_value[output.index()], true) {
                return Err(format!("operand {} gets a second value", output.index()));
            }
        }
    }
    body.results().try_for_each(|id| read(&has_value, id))
}
