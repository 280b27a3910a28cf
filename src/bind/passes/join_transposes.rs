//! Needs nothing. Leaves no transpose that reads a transpose, as NCHW operations in a row do, and
//! makes one that moves no element a reshape. The first of a pair stays, and may now be dead.

use super::{Preceding, rewrite_operations};
use crate::model::operation::Reshape;
use crate::model::{Body, Operands, Operation};

pub(super) fn run(body: &mut Body) {
    rewrite_operations(body, join);
}

fn join(operation: &mut Operation, operands: &Operands, preceding: &Preceding) {
    let Operation::Transpose(second) = operation else { return };
    if let Some(Operation::Transpose(first)) = preceding.producer(second.input) {
        second.order = second.order.iter().map(|&axis| first.order[axis]).collect();
        second.input = first.input;
    }
    let sizes = operands[second.input].shape();
    if second.order.iter().filter(|&&axis| sizes[axis] > 1).is_sorted() {
        let shape = second.order.iter().map(|&axis| sizes[axis]).collect();
        *operation = Reshape { input: second.input, shape }.into();
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{assert_leaves, bound};

    #[test]
    fn a_pair_becomes_one_transpose_or_a_reshape() {
        for (order, left) in [([0, 2, 3, 1], "Reshape"), ([0, 1, 3, 2], "Transpose")] {
            let body = bound(|b, x| {
                let nchw = b.transpose(x, &[0, 3, 1, 2])?;
                Ok(vec![b.transpose(nchw, &order)?])
            });
            assert_leaves(super::run, body, &[left]);
        }
    }

    #[test]
    fn moving_an_axis_of_size_one_is_a_reshape() {
        let body = bound(|b, x| Ok(vec![b.transpose(x, &[1, 2, 0, 3])?]));
        assert_leaves(super::run, body, &["Reshape"]);
    }
}
