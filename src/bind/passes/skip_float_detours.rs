//! Needs no dead code, which would count as a reader. Leaves no float primitive between dequantizations
//! and a quantization if it takes the 8-bit data as it is, and no moves that lead up to it. Converters
//! write those for operators that they cannot quantize. The dequantizations stay, and may now be dead.

use crate::model::operation::{Convert, Interpolation, PadFill};
use crate::model::{Body, Operand, OperandId, Operation, Primitive};

pub(super) fn run(body: &mut Body) {
    let count = body.primitives.len();
    let mut detours = Detours { producers: body.producers(), readers: body.reader_counts(), body };
    let mut kept = vec![true; count];
    for (index, is_kept) in kept.iter_mut().enumerate() {
        let Some(replacements) = detours.replacements(index) else { continue };
        for (replaced, primitive) in replacements {
            detours.body.primitives[replaced] = primitive;
        }
        *is_kept = false;
    }
    let mut kept = kept.into_iter();
    body.primitives.retain(|_| kept.next() == Some(true));
}

/// Primitives on 8-bit data, each with the index of the one that it replaces.
type Replacements = Vec<(usize, Primitive)>;

struct Detours<'a> {
    body: &'a mut Body,
    producers: Vec<Option<usize>>,
    readers: Vec<usize>,
}

impl Detours<'_> {
    /// If the primitive at `index` is the quantization that ends a detour, what makes it needless.
    fn replacements(&mut self, index: usize) -> Option<Replacements> {
        let Primitive { operation: Operation::Convert(Convert { input: floats }), outputs, .. } =
            self.body.primitives[index].clone()
        else {
            return None;
        };
        let result = self.body.operands[outputs[0]].ty.element.clone();
        let is_float = self.body.operands[floats].ty.data_type().is_float();
        let last = self.sole_use_of(floats).filter(|_| is_float && result.is_quant8())?;
        let mut direct = Primitive { outputs, ..self.body.primitives[last].clone() };
        if !(computes_on_values(&direct.operation) || only_moves(&direct.operation)) {
            return None;
        }
        let mut replacements = Vec::new();
        for input in direct.operation.inputs_mut() {
            *input = self.codes_of(*input, &mut replacements)?;
        }
        direct.operation.infer(&self.body.operands, &[result]).ok()?;
        replacements.push((last, direct));
        Some(replacements)
    }

    /// The producer of an operand that has one reader.
    fn sole_use_of(&self, id: OperandId) -> Option<usize> {
        self.producers[id.index()].filter(|_| self.readers[id.index()] == 1)
    }

    /// An 8-bit operand with the values of `floats`, once the `replacements` are made.
    fn codes_of(
        &mut self,
        mut floats: OperandId,
        replacements: &mut Replacements,
    ) -> Option<OperandId> {
        let mut moves = Vec::new();
        let mut codes = loop {
            let operation = &self.body.primitives[self.producers[floats.index()]?].operation;
            if let Operation::Convert(Convert { input }) = *operation {
                break self.body.operands[input].ty.element.is_quant8().then_some(input)?;
            }
            moves.push(self.sole_use_of(floats).filter(|_| only_moves(operation))?);
            floats = operation.inputs()[0];
        };
        for index in moves.into_iter().rev() {
            let (mut moving, operands) =
                (self.body.primitives[index].clone(), &mut self.body.operands);
            let ty = operands[codes].ty.element.clone().shaped(operands[moving.outputs[0]].shape());
            *moving.operation.inputs_mut()[0] = codes;
            codes = operands.push(Operand { name: String::new(), ty, data: None });
            replacements.push((index, Primitive { outputs: vec![codes], ..moving }));
        }
        Some(codes)
    }
}

/// Whether each element of its result is one of its only input.
fn only_moves(operation: &Operation) -> bool {
    use Operation::*;
    matches!(operation, Reshape(_) | Slice(_) | Tile(_) | Transpose(_))
        || matches!(operation, Pad(op) if matches!(op.fill, PadFill::Reflect | PadFill::Symmetric))
        || matches!(operation, Resize(op) if op.interpolation == Interpolation::Nearest)
}

/// Whether on 8-bit data it gives the code nearest to what it gives on floats.
fn computes_on_values(operation: &Operation) -> bool {
    use Operation::*;
    matches!(
        operation,
        Binary(_)
            | Concat(_)
            | MatMul(_)
            | Pad(_)
            | Pool(_)
            | Reduce(_)
            | Resize(_)
            | Softmax(_)
            | Unary(_)
    )
}

#[cfg(test)]
mod tests {
    use super::super::tests::{assert_leaves, bound};
    use super::*;
    use crate::model::operation::Sampling;
    use crate::model::{Activation, BinaryFunction, DataType, Quantization, UnaryFunction};

    const CODING: Quantization = Quantization::new(0.01, 3);

    #[test]
    fn a_detour_goes_unless_its_floats_are_needed_or_the_types_differ() {
        let (direct, detour) =
            (&["Convert", "Binary"][..], &["Convert", "Convert", "Binary", "Convert"][..]);
        for (data_type, is_output, left) in [
            (DataType::I8, false, direct),
            (DataType::I8, true, detour),
            (DataType::U8, false, detour),
        ] {
            let body = bound(|b, x| {
                let codes = b.quantize(x, DataType::I8, CODING)?;
                let x = b.dequantize(codes)?;
                let squares = b.binary(BinaryFunction::Mul, x, x, Activation::None, None)?;
                let result = b.quantize(squares, data_type, CODING)?;
                Ok([result].into_iter().chain(is_output.then_some(squares)).collect())
            });
            assert_leaves(run, body, left);
        }
    }

    #[test]
    fn the_moves_on_a_detour_move_codes() {
        let body = bound(|b, x| {
            let codes = b.quantize(x, DataType::I8, CODING)?;
            let x = b.dequantize(codes)?;
            let x = b.resize(x, [12, 14], Interpolation::Nearest, Sampling::HalfPixel)?;
            let x = b.transpose(x, &[0, 2, 1, 3])?;
            let x = b.unary(UnaryFunction::Tanh, x, None)?;
            Ok(vec![b.quantize(x, DataType::I8, Quantization::new(0.008, 0))?])
        });
        assert_leaves(run, body, &["Convert", "Resize", "Transpose", "Unary"]);
    }
}
