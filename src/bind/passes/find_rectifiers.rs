//! Needs nothing. Leaves no float `max(x, x * slopes)` or `select(x > 0, x, x * slopes)` with
//! constant slopes that a PRELU could stand for. The product and the comparison stay, and may now be dead.

use super::{Preceding, rewrite_operations};
use crate::cpu::MOST_FUSED_SLOPES;
use crate::model::operation::{Binary, Compare, Relation, Select};
use crate::model::{Activation, BinaryFunction, Body, DataType, OperandId, Operands, Operation};

pub(super) fn run(body: &mut Body) {
    rewrite_operations(body, |operation, operands, preceding| {
        if let Some(rectifier) = as_rectifier(operation, operands, preceding) {
            *operation = rectifier.into();
        }
    });
}

#[expect(clippy::wildcard_enum_match_arm, reason = "an operation that stays is always right")]
fn as_rectifier(
    operation: &Operation,
    operands: &Operands,
    preceding: &Preceding,
) -> Option<Binary> {
    // The PRELU of `x` whose product is `scaled`, if all its slopes are `allowed`.
    let rectifier = |x: OperandId, scaled, allowed: fn(f32) -> bool, activation| {
        let &Operation::Binary(Binary {
            a,
            b,
            function: BinaryFunction::Mul,
            activation: Activation::None,
        }) = preceding.producer(scaled)?
        else {
            return None;
        };
        let (_, slopes) = [(a, b), (b, a)].into_iter().find(|&(own, _)| own == x)?;
        let is_right = floats(operands, slopes)?.iter().all(|&slope| allowed(slope));
        is_right.then_some(Binary { a: x, b: slopes, function: BinaryFunction::Prelu, activation })
    };
    match *operation {
        Operation::Binary(Binary { a, b, function: BinaryFunction::Maximum, activation }) => {
            // A slope of 0 would make NaN of an infinity, which the maximum leaves out.
            let allowed = |slope: f32| slope.is_normal() && slope <= 1.0;
            rectifier(a, b, allowed, activation).or_else(|| rectifier(b, a, allowed, activation))
        }
        Operation::Select(Select { condition, if_true, if_false }) => {
            let &Operation::Compare(Compare { a: x, b: zero, relation, .. }) =
                preceding.producer(condition)?
            else {
                return None;
            };
            let (kept, scaled) = match relation {
                Relation::Greater | Relation::GreaterEqual => (if_true, if_false),
                Relation::Less | Relation::LessEqual => (if_false, if_true),
                Relation::Equal | Relation::NotEqual => return None,
            };
            let is_by_sign = floats(operands, zero)?.iter().all(|&value| value == 0.0)
                && operands[condition].shape() == operands[x].shape();
            rectifier(x, scaled, f32::is_finite, Activation::None)
                .filter(|_| is_by_sign && kept == x)
        }
        _ => None,
    }
}

/// The values of a float constant that has one, or one for each channel. A PRELU gains nothing on others.
fn floats(operands: &Operands, id: OperandId) -> Option<&[f32]> {
    let ty = &operands[id].ty;
    let is_short = ty.element_count() == ty.shape().last().copied().unwrap_or(1)
        && ty.element_count() <= MOST_FUSED_SLOPES;
    (is_short && ty.data_type() == DataType::F32).then(|| operands[id].constant())?
}

#[cfg(test)]
mod tests {
    use super::super::tests::{assert_leaves, bound};
    use super::*;
    use crate::front::builder::ModelBuilder;
    use crate::model::{Tensor, TensorType};

    fn constant(b: &mut ModelBuilder, values: &[f32]) -> OperandId {
        let tensor = Tensor::new(TensorType::f32([values.len()]), values).unwrap();
        b.constant_tensor("", tensor).unwrap()
    }

    #[test]
    fn a_maximum_is_a_rectifier_only_for_slopes_up_to_one() {
        let apart = [(&[0.2, 1.5, 0.2][..], 2), (&[0.0], 2)];
        for (slopes, left) in [(&[0.2][..], 1), (&[-3.0, 1.0, 0.1], 1)].into_iter().chain(apart) {
            let body = bound(|b, x| {
                let slopes = constant(b, slopes);
                let scaled = b.binary(BinaryFunction::Mul, slopes, x, Activation::None, None)?;
                Ok(vec![b.binary(BinaryFunction::Maximum, scaled, x, Activation::Relu1, None)?])
            });
            assert_leaves(run, body, &["Binary"; 2][..left]);
        }
    }

    #[test]
    fn slopes_for_each_pixel_stay_apart() {
        let body = bound(|b, x| {
            let slopes = b.constant("", TensorType::f32([6, 7, 1]), &[0.5_f32; 42])?;
            let scaled = b.binary(BinaryFunction::Mul, slopes, x, Activation::None, None)?;
            Ok(vec![b.binary(BinaryFunction::Maximum, scaled, x, Activation::None, None)?])
        });
        assert_leaves(run, body, &["Binary"; 2]);
    }

    #[test]
    fn a_selection_is_a_rectifier_only_if_it_scales_what_is_below_zero() {
        let apart = &["Compare", "Binary", "Select"][..];
        for (relation, edge, keeps_if_true, left) in [
            (Relation::Greater, 0.0, true, &["Binary"][..]),
            (Relation::Less, 0.0, false, &["Binary"]),
            (Relation::Less, 0.0, true, apart),
            (Relation::Greater, 0.5, true, apart),
        ] {
            let body = bound(|b, x| {
                let (edge, slopes) = (constant(b, &[edge]), constant(b, &[0.2, 1.5, -1.0]));
                let condition = b.compare(relation, x, edge)?;
                let scaled = b.binary(BinaryFunction::Mul, x, slopes, Activation::None, None)?;
                let [yes, no] = if keeps_if_true { [x, scaled] } else { [scaled, x] };
                Ok(vec![b.select(condition, yes, no)?])
            });
            assert_leaves(run, body, left);
        }
    }
}
