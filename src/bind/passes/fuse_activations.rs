//! Needs no dead code, which would count as a reader. Leaves no clamp that the primitive before it
//! could apply: that primitive takes the clamp as its activation, and writes the clamp's output.

use crate::model::operation::Unary;
use crate::model::{Activation, Body, Operation, UnaryFunction};

pub(super) fn run(body: &mut Body) {
    let (readers, operands) = (body.reader_counts(), &body.operands);
    // For each operand, the place of its producer among the primitives that are kept.
    let mut producers: Vec<Option<usize>> = vec![None; operands.0.len()];
    let kept = &mut body.primitives;
    for primitive in std::mem::take(kept) {
        let output = primitive.outputs[0];
        if let Operation::Unary(Unary { input, function: UnaryFunction::Clamp(clamp) }) =
            primitive.operation
            && readers[input.index()] == 1
            && operands[input].ty == operands[output].ty
            && let Some(index) = producers[input.index()]
            && let Some(activation @ Activation::None) = activation_of(&mut kept[index].operation)
        {
            *activation = clamp;
            kept[index].outputs = primitive.outputs;
            producers[output.index()] = Some(index);
        } else {
            producers[output.index()] = Some(kept.len());
            kept.push(primitive);
        }
    }
}

#[expect(clippy::wildcard_enum_match_arm, reason = "a clamp that stays apart is always right")]
fn activation_of(operation: &mut Operation) -> Option<&mut Activation> {
    match operation {
        Operation::Binary(operation) => Some(&mut operation.activation),
        Operation::Conv2d(operation) => Some(&mut operation.activation),
        Operation::DepthwiseConv2d(operation) => Some(&mut operation.activation),
        Operation::FullyConnected(operation) => Some(&mut operation.activation),
        Operation::TransposeConv2d(operation) => Some(&mut operation.activation),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{assert_leaves, bound, convolve};
    use super::*;
    use crate::model::{DataType, Quantization};

    const RELU: UnaryFunction = UnaryFunction::Clamp(Activation::Relu);

    #[test]
    fn one_clamp_is_fused_unless_its_input_has_another_reader() {
        for (is_output, left) in
            [(false, &["Conv2d", "Unary"][..]), (true, &["Conv2d", "Unary", "Unary"])]
        {
            let body = bound(|b, x| {
                let sums = convolve(b, x)?;
                let positive = b.unary(RELU, sums, None)?;
                let bounded = b.unary(UnaryFunction::Clamp(Activation::Relu1), positive, None)?;
                Ok([bounded].into_iter().chain(is_output.then_some(sums)).collect())
            });
            assert_leaves(run, body, left);
        }
    }

    #[test]
    fn a_clamp_that_requantizes_stays() {
        let coarse = Quantization::new(0.1, 128);
        for (output, left) in [
            (coarse, &["Convert", "Binary"][..]),
            (Quantization::new(0.03, 0), &["Convert", "Binary", "Unary"]),
        ] {
            let body = bound(|b, x| {
                let codes = b.quantize(x, DataType::U8, coarse)?;
                let sum = b.add(codes, codes, None)?;
                Ok(vec![b.unary(RELU, sum, output)?])
            });
            assert_leaves(run, body, left);
        }
    }
}
