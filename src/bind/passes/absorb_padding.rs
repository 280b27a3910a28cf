//! Needs nothing. Leaves no convolution that reads a narrow border of zeros from a pad: it reads the
//! pad's input and pads for itself. The pad stays, and may now be dead.

use super::{Preceding, rewrite_operations};
use crate::model::operation::{Conv2d, DepthwiseConv2d, Pad, PadFill};
use crate::model::{Body, Operands, Operation, Padding, Window};

pub(super) fn run(body: &mut Body) {
    rewrite_operations(body, absorb);
}

fn absorb(operation: &mut Operation, operands: &Operands, preceding: &Preceding) {
    let (Operation::Conv2d(Conv2d { input, filter, window, .. })
    | Operation::DepthwiseConv2d(DepthwiseConv2d { input, filter, window, .. })) = operation
    else {
        return;
    };
    let Some(Operation::Pad(Pad { input: unpadded, amounts, fill: PadFill::Value(0.0) })) =
        preceding.producer(*input)
    else {
        return;
    };
    let &[[0, 0], rows, columns, [0, 0]] = amounts.as_slice() else { return };
    let taps = operands[*filter].shape();
    let sweeps = window.sweeps(operands[*input].shape(), [taps[1], taps[2]]);
    let total = [0, 1].map(|axis| {
        let [before, after] = [rows, columns][axis];
        [before + sweeps[axis].before, after + sweeps[axis].after()]
    });
    // With more padding some windows would see nothing else, and nothing is gained.
    let is_narrow =
        total.iter().zip(&sweeps).all(|(amounts, sweep)| amounts[0].max(amounts[1]) < sweep.span());
    if is_narrow && operands[*unpadded].ty.element_count() > 0 {
        (*input, *window) = (*unpadded, Window { padding: Padding::Explicit(total), ..*window });
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{assert_leaves, bound, convolve};
    use super::*;

    #[test]
    fn only_a_narrow_border_of_zeros_around_the_image_is_absorbed() {
        let cases: [(_, _, &[&str]); 4] = [
            ([[0, 0], [1, 0], [0, 1], [0, 0]], 0.0, &["Conv2d"]),
            ([[0, 0], [1, 0], [0, 1], [0, 0]], 1.0, &["Pad", "Conv2d"]),
            ([[0, 0], [3, 0], [0, 1], [0, 0]], 0.0, &["Pad", "Conv2d"]),
            ([[1, 0], [1, 0], [0, 1], [0, 0]], 0.0, &["Pad", "Conv2d"]),
        ];
        for (amounts, value, left) in cases {
            let body = bound(|b, x| {
                let padded = b.pad(x, &amounts, PadFill::Value(value))?;
                Ok(vec![convolve(b, padded)?])
            });
            assert_leaves(run, body, left);
        }
    }
}
