//! The rules of comparisons and choices, on both sides.

use hexbridge_graph::Op::*;
use hexbridge_graph::Rule;

use crate::one_node::Operand::{self, *};
use crate::one_node::{assert_boundary, node};

const CODES: Operand = In([1, 1, 2, 4], 1);
const FLAGS: Operand = Zeros([1, 1, 2, 4], 1);
const RANGE: Operand = Scalars(&[0.0, 255.0]);

#[test]
fn codes_are_read_with_their_own_range() {
    let ranges = [RANGE, Scalars(&[-1.0, 1.0])];
    assert_boundary(Rule::T1, ranges, |range| node(QuantizedLess_8, &[CODES, CODES, RANGE, range]));
    assert_boundary(Rule::T1, ranges, |range| node(Select_8, &[FLAGS, CODES, range, CODES, RANGE]));
}

#[test]
fn a_single_code_is_a_constant_other_than_zero() {
    for refused in [Zeros([1; 4], 1), In([1; 4], 1)] {
        assert_boundary(Rule::T2, [List(&[1]), refused], |single| {
            node(QuantizedEqual_8, &[CODES, single, RANGE, RANGE])
        });
    }
}

#[test]
fn a_choice_does_not_broadcast() {
    let floats = In([1, 1, 2, 4], 4);
    assert_boundary(Rule::T3, [floats, In([1, 1, 1, 4], 4)], |other| {
        node(Select_f, &[FLAGS, other, floats])
    });
}
