//! Prepare folds one constant factor into the ranges of the fused node before it.

use super::{Fused, Rewriter};
use crate::node::{Input, OpNode};
use crate::nodes::parameters::Form;
use crate::nodes::{Family, NodeResult};
use crate::op::Op;
use crate::require;
use crate::rule::Rule;

/// The value of a product's second operand, if that is one constant code.
fn factor(rewriter: &Rewriter, product: &OpNode) -> Option<f32> {
    let constant = rewriter.constant(product.inputs[1]).filter(|factor| factor.shape == [1; 4])?;
    let range = rewriter.range(&product.inputs[4..])?;
    Some(match *constant.data.first()? {
        u8::MAX => range.max,
        code => range.min + range.span() * f32::from(code) / 255.0,
    })
}

pub(super) fn fold(rewriter: &mut Rewriter, node: &OpNode) -> NodeResult<Option<Fused>> {
    let product = node.inputs.first().filter(|_| node.op == Op::QuantizeDownAndShrinkRange_32to8);
    let product = product.and_then(|&sums| rewriter.producer(sums));
    let product = product.filter(|product| product.op == Op::QuantizedMul_8x8to32);
    let Some((head, factor)) =
        product.and_then(|product| Some((product.inputs[0], factor(rewriter, product)?)))
    else {
        return Ok(None);
    };
    let Some(source) = rewriter.producer(head) else { return Ok(None) };
    // The ends of the ranges of weights, biases and output.
    let ends = match source.op.family() {
        Some(Family::Supernode(Form::Dense | Form::Depthwise, _)) => Some([4, 5, 8, 9, 10, 11]),
        Some(Family::BatchNorm(_)) => Some([4, 5, 7, 8, 9, 10]),
        Some(Family::Supernode(Form::Dilated | Form::Grouped | Form::Transposed, _)) => None,
        _ => return Ok(None),
    };
    require!(factor >= 0.0 || !Rule::A12.applies_to(rewriter.build), A12, "the factor is {factor}");
    let is_alone = |tensor: Input| rewriter.readers[&tensor.src_id] == 1;
    if factor < 0.0 || (factor != 1.0 && !is_alone(head)) {
        return Ok(None);
    }
    let is_tiny = rewriter.declared(source.inputs[1]) == [3, 3, 2, 2];
    let ends = ends.filter(|_| is_alone(node.inputs[0]) && !is_tiny);
    require!(ends.is_some(), A14, "it follows the product of node {} with {factor}", head.src_id);
    let mut fused = source.clone();
    for index in ends.into_iter().flatten() {
        // An end that is no constant stays, for the node to refuse.
        if let Some(end) = rewriter.float(fused.inputs[index]) {
            fused.inputs[index] = rewriter.add_scalar(factor * end);
        }
    }
    Ok(Some(Fused { head: head.src_id, node: fused }))
}
