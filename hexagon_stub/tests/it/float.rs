//! Float nodes: their rules on both sides, and the conventions that no lowering uses.

use hexbridge_graph::Op::*;
use hexbridge_graph::{Padding, Rule, Shape};

use crate::one_node::Operand::{self, *};
use crate::one_node::{assert_boundary, node, padded};
use crate::support::{Tensor, run};

const IMAGE: Operand = In([1, 3, 3, 2], 4);
const UNIT: Operand = Window(1, 1);

#[test]
fn the_nodes_that_go_wrong_are_refused() {
    assert_boundary(Rule::F1, [DepthwiseConv2d_f_ref, DepthwiseConv2d_f], |op| {
        padded(op, Padding::Same, &[IMAGE, Zeros([3, 3, 2, 1], 4), UNIT])
    });
    for (padding, taps) in
        [(Padding::Same, [5, 3]), (Padding::SameCaffe, [4, 2]), (Padding::Na, [3, 4])]
    {
        assert_boundary(Rule::F2, taps, |taps| {
            padded(Deconv_f, padding, &[IMAGE, Zeros([1, taps, 2, 1], 4), Window(1, 2)])
        });
    }
    assert_boundary(Rule::F6, [[1, 1, 1, 2], [1, 1, 3, 2]], |alpha| {
        node(PRelu_f, &[IMAGE, Zeros(alpha, 4)])
    });
}

#[test]
fn lrn_parameters_are_checked_in_prepare() {
    let lrn = |parameters: [f32; 4]| node(LRN_f, &[IMAGE, Scalars(&parameters)]);
    for refused in [
        [0.5, 1.0, 0.0, 0.0],
        [1.0, -1.0, 2.0, 0.0],
        [1.0, 2.0, -1.0, 0.0],
        [1.0, 1.0, 0.0, -1.0],
        [1.0, 0.0, 0.0, 1.0],
    ] {
        assert_boundary(Rule::F3, [[1.0, 1.0, 0.0, 0.0], refused], lrn);
    }
    assert_boundary(Rule::F3, [Scalars(&[0.5]), In([1; 4], 4)], |beta| {
        node(LRN_f, &[IMAGE, Scalars(&[1.0; 3]), beta])
    });
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    let shapes = [
        (Add_f, [[2, 1, 3, 1], [1, 1, 2, 2]]),
        (BiasAdd_f, [[1, 1, 1, 2], [1; 4]]),
        (MatMul_f, [[1, 1, 9, 2], [1, 1, 4, 2]]),
        (MatMul_f, [[1, 1, 2, 2], [1, 2, 2, 2]]),
    ];
    for (op, shapes) in shapes {
        assert_boundary(Rule::I18, shapes, |shape| node(op, &[IMAGE, Zeros(shape, 4)]));
    }
    assert_boundary(Rule::I18, [1e-9, 0.0], |limit| node(ReluX_f, &[IMAGE, Scalars(&[limit])]));
    assert_boundary(Rule::I18, [f32::INFINITY, 1.0], |max| {
        node(Clamp_f, &[IMAGE, Scalars(&[1.0, max])])
    });
    assert_boundary(Rule::I18, [3, 4], |size| {
        padded(L2Pool_f, Padding::Valid, &[IMAGE, Window(size, 1), UNIT])
    });
    assert_boundary(Rule::I18, [Padding::SameCaffe, Padding::Na], |padding| {
        padded(MaxPool_f, padding, &[IMAGE, UNIT, UNIT])
    });
    assert_boundary(Rule::I18, [2, 3], |depth| {
        padded(Conv2d_f, Padding::Same, &[IMAGE, Zeros([1, 1, depth, 1], 4), UNIT])
    });
    assert_boundary(Rule::I18, [0, 1], |aligned| {
        node(ResizeBilinear_f, &[IMAGE, List(&[1, 2]), List(&[aligned])])
    });
    assert_boundary(Rule::I18, [3, -1], |axis| node(Concat_f, &[List(&[axis]), IMAGE, IMAGE]));
    assert_boundary(Rule::I18, [1, 2], |axis| node(Sum_f, &[IMAGE, List(&[axis]), List(&[2])]));
}

#[test]
fn shapes_follow_the_runtime() {
    let x = In([1, 2, 1, 2], 4);
    let cases: [(_, _, &[Operand], Shape, &[f32]); 6] = [
        (Sum_f, Padding::Na, &[x], [1; 4], &[10.0]),
        (Sum_f, Padding::Na, &[x, List(&[3, -1])], [1; 4], &[10.0]),
        (Sum_f, Padding::Na, &[x, List(&[0]), List(&[3])], [1, 1, 1, 2], &[4.0, 6.0]),
        (Sum_f, Padding::Valid, &[x, List(&[3])], [1, 1, 2, 1], &[3.0, 7.0]),
        (MatMul_f, Padding::Na, &[x, Scalars(&[2.0])], [1, 2, 2, 1], &[2.0, 4.0, 6.0, 8.0]),
        (MatMul_f, Padding::Na, &[x, Zeros([1, 1, 4, 1], 4)], [1; 4], &[0.0]),
    ];
    for (op, padding, operands, shape, expected) in cases {
        let outputs = run(
            &padded(op, padding, operands),
            &[Tensor::new([1, 2, 1, 2], &[1.0_f32, 2.0, 3.0, 4.0])],
        );
        assert_eq!(outputs.unwrap()[0], Tensor::new(shape, expected), "{op}");
    }
}

#[test]
fn a_transposed_convolution_crops_by_its_padding() {
    let inputs = [
        Tensor::new([1, 1, 2, 1], &[1.0_f32, 10.0]),
        Tensor::new([1, 5, 1, 1], &[1.0_f32, 2.0, 3.0, 4.0, 5.0]),
    ];
    for (padding, expected) in [
        (Padding::Valid, &[1.0, 2.0, 13.0, 24.0, 35.0, 40.0, 50.0][..]),
        (Padding::Same, &[13.0, 24.0, 35.0]),
    ] {
        let graph =
            padded(Deconv_f, padding, &[In([1, 1, 2, 1], 4), In([1, 5, 1, 1], 4), Window(1, 2)]);
        assert_eq!(run(&graph, &inputs).unwrap()[0].values::<f32>(), expected);
    }
}
