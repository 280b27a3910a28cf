//! Needs nothing. Leaves no minimum or maximum that reads a requantization to its own coding: it
//! reads the codes before, since rounding keeps their order. The requantization stays, and may now be dead.

use crate::model::operation::{Binary, Convert};
use crate::model::{BinaryFunction, Body, Operation};

pub(super) fn run(body: &mut Body) {
    let producers = body.producers();
    for index in 0..body.primitives.len() {
        let (earlier, rest) = body.primitives.split_at_mut(index);
        let result = &body.operands[rest[0].outputs[0]].ty.element;
        let Operation::Binary(Binary {
            a,
            b,
            function: BinaryFunction::Minimum | BinaryFunction::Maximum,
            ..
        }) = &mut rest[0].operation
        else {
            continue;
        };
        for side in [a, b] {
            if let Some(producer) = producers[side.index()]
                && let Operation::Convert(Convert { input }) = earlier[producer].operation
                && let source = &body.operands[input].ty.element
                && source.is_quant8()
                && source.quantization().is_some()
                && source.data_type == result.data_type
                && body.operands[*side].ty.element == *result
            {
                *side = input;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{assert_leaves, bound};
    use super::*;
    use crate::model::{Activation, DataType, Quantization};

    #[test]
    fn only_a_requantization_to_the_result_s_coding_is_absorbed() {
        let [fine, coarse, other] =
            [(0.007, 3), (0.013, -20), (0.02, 0)].map(|(step, zero)| Quantization::new(step, zero));
        for (result, left) in [
            (coarse, &["Convert", "Convert", "Binary"][..]),
            (other, &["Convert", "Convert", "Convert", "Binary"]),
        ] {
            let body = bound(|b, x| {
                let [first, second] =
                    [fine, other].map(|coding| b.quantize(x, DataType::I8, coding));
                let first = b.quantize(first?, DataType::I8, coarse)?;
                Ok(vec![b.binary(
                    BinaryFunction::Maximum,
                    first,
                    second?,
                    Activation::None,
                    result,
                )?])
            });
            assert_leaves(run, body, left);
        }
    }
}
