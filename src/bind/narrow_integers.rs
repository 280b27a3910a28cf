//! 8-bit and 16-bit tensors without a scale, such as raw pixels. They are cast to a type that the
//! devices compute on, and back.

use super::{Binder, INT32};
use crate::model::operation::{Binary, Cast, CastRule, Gather, GatherNd, Reduce, Reduction};
use crate::model::{
    Activation, BinaryFunction, DataType, Element, Encoding, ModelError, OperandId, Operation,
    Quantization,
};

fn is_narrow(element: &Element) -> bool {
    matches!(element.data_type, DataType::U8 | DataType::I8 | DataType::I16)
        && element.encoding == Encoding::Plain
}

/// What `operation` computes on in place of plain integers of `data_type`, unless it only moves
/// them or has no meaning for them.
#[expect(clippy::wildcard_enum_match_arm, reason = "the rest take such tensors or refuse them")]
fn stand_in(operation: &Operation, data_type: DataType) -> Option<Element> {
    match operation {
        // No result leaves the input's range, so codes with a step of 1 do, which the DSP takes.
        Operation::Arg(_)
        | Operation::Binary(Binary {
            function: BinaryFunction::Maximum | BinaryFunction::Minimum,
            ..
        })
        | Operation::Pool(_)
        | Operation::Reduce(Reduce { reduction: Reduction::Max | Reduction::Min, .. })
        | Operation::Resize(_) => Some(Element::quantized(data_type, Quantization::new(1.0, 0))),
        Operation::Binary(_) | Operation::Reduce(_) => Some(INT32),
        Operation::Unary(unary) => unary.function.on_integers().map(|_| INT32),
        _ => None,
    }
}

impl Binder {
    /// Adds `operation` and gives its results, if it computes on such tensors. Otherwise it only
    /// widens the operation's indexes.
    pub(super) fn add_on_narrow_integers(
        &mut self,
        operation: &mut Operation,
        results: &[Element],
    ) -> Result<Option<Vec<OperandId>>, ModelError> {
        if let Operation::Gather(Gather { indices, .. })
        | Operation::GatherNd(GatherNd { indices, .. }) = operation
            && is_narrow(&self.element(*indices))
        {
            *indices = self.add(Cast::saturating(*indices), INT32)?;
        }
        let first = operation.inputs_mut().first().map(|input| self.element(**input));
        let Some(narrow) = first.filter(is_narrow) else { return Ok(None) };
        let Some(wide) = stand_in(operation, narrow.data_type) else { return Ok(None) };
        // Any mix of types is refused as it stands, so that the message names the model's own.
        let gives_narrow = results == std::slice::from_ref(&narrow);
        let is_uniform = operation.inputs().iter().all(|&input| self.element(input) == narrow);
        if !(is_uniform && (gives_narrow || matches!(operation, Operation::Arg(_)))) {
            return Ok(None);
        }
        for input in operation.inputs_mut() {
            *input = self.add(Cast::saturating(*input), wide.clone())?;
        }
        if !gives_narrow {
            return self.push(operation.clone(), results).map(Some);
        }
        let mut activation = Activation::None;
        if let Operation::Binary(binary) = operation {
            std::mem::swap(&mut activation, &mut binary.activation);
        }
        let mut input = self.add(operation.clone(), wide.clone())?;
        // The result wraps first, as in LiteRT, so that it ends within the activation's bounds.
        if activation != Activation::None {
            let wrapped = self.add(Cast { input, rule: CastRule::Wrapping }, narrow.clone())?;
            let a = self.add(Cast::saturating(wrapped), wide.clone())?;
            let b = self.number_like(a, 0)?;
            input = self.add(Binary { a, b, function: BinaryFunction::Add, activation }, wide)?;
        }
        Ok(Some(vec![self.add(Cast { input, rule: CastRule::Wrapping }, narrow)?]))
    }
}
