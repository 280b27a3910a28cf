//! 16-bit nodes: their rules on both sides, and the ranges that they report.

use hexbridge_graph::Op::*;
use hexbridge_graph::{Graph, Output, Padding, Range, Rule};

use crate::one_node::Operand::{self, *};
use crate::one_node::{assert_boundary, node};
use crate::support::{Tensor, range_of, run, verdict};

const ROW: Operand = In([1, 1, 1, 4], 2);

/// The ends of a range of 16-bit codes with this step.
fn ends(step: f32) -> [f32; 2] {
    [-32768.0 * step, 32768.0 * step]
}

/// A product whose own step is 1.
fn product(weights: Operand, bias_step: f32, step: f32) -> Graph {
    let (codes, bias) = (Scalars(&[0.0, 255.0, -128.0, 127.0]), ends(65536.0 * bias_step));
    node(
        QuantizedMatMul_8x8p32to16,
        &[
            In([1, 1, 2, 3], 1),
            weights,
            codes,
            Zeros([1, 1, 1, 4], 4),
            Scalars(&bias),
            Scalars(&ends(step)),
        ],
    )
}

#[test]
fn product_rules() {
    let weights = Zeros([1, 1, 3, 4], 1);
    assert_boundary(Rule::W1, [weights, In([1, 1, 3, 4], 1)], |weights| product(weights, 1.0, 1.0));
    assert_boundary(Rule::W2, [1.0, 0.999], |step| product(weights, 1.0, step));
    assert_boundary(Rule::W2, [131_072.0, 131_200.0], |step| product(weights, 1.0, step));
    assert_boundary(Rule::W2, [511.0, 512.0], |bias_step| product(weights, bias_step, 1.0));
    assert_boundary(Rule::I18, [weights, Zeros([1, 1, 2, 4], 1)], |weights| {
        product(weights, 1.0, 1.0)
    });
}

#[test]
fn shared_weights_have_one_zero_point() {
    assert_boundary(Rule::W10, [128, 127], |second_zero| {
        let mut graph = Graph::new();
        let [x] = graph.input(&[Output::new([1; 4], 1)]).outputs();
        let (weights, bias) = (graph.constant([1; 4], vec![1]), graph.list(&[0]));
        let results = [128, second_zero].map(|zero| {
            let [own, other, wide] =
                [Range::from_step(1.0, zero), Range::new(0.0, 1.0), Range::new(-1e4, 1e4)]
                    .map(|range| graph.range(range));
            let inputs = [&[x, weights][..], &other, &own, &[bias], &wide, &wide].concat();
            graph
                .node(
                    QuantizedMatMulDims_8x8p32to16,
                    Padding::Na,
                    &inputs,
                    &Output::with_range([1; 4], 2),
                )
                .output(0)
        });
        graph.output(&results);
        graph
    });
}

#[test]
fn lstm_rules() {
    let output = |(config, depth, cells): (Operand, usize, usize)| {
        let tensors = [In([1, 1, 2, depth], 2), In([1, 1, 2, cells], 2)];
        node(
            QuantizedLstmOutput_16x16to8,
            &[config, tensors[0], tensors[1], Scalars(&[-8.0, 8.0, -16.0, 16.0])],
        )
    };
    let sound = (List(&[16, 0, 3]), 19, 16);
    for refused in [
        (List(&[8, 0, 0]), 19, 8),
        (List(&[16, 0, 4]), 19, 16),
        (List(&[16, 1, 0]), 19, 16),
        (List(&[32, 0, 0]), 32, 16),
        (In([1, 1, 1, 3], 4), 19, 16),
    ] {
        assert_boundary(Rule::W3, [sound, refused], output);
    }
    assert_boundary(Rule::W4, [192, 160].map(|depth| (List(&[128, 0, 0]), depth, 128)), output);
    assert_boundary(Rule::W5, [0.5, 0.4], |bound| {
        let row = In([1, 1, 1, 16], 2);
        node(
            QuantizedLstmInput_16x16to16,
            &[List(&[16, 0, 0, 0, 0, 0, 0, 0]), row, row, Scalars(&[-8.0, -bound, 8.0, bound])],
        )
    });
    for refused in [[-0.4, 0.4], [-8.0, 4.0], [-4e4, 4e4]] {
        assert_boundary(Rule::W5, [[-0.5, 0.5], refused], |ends| {
            node(QuantizedTanh_16, &[ROW, Scalars(&ends)])
        });
    }
}

#[test]
fn steps_that_would_widen_or_wrap_are_refused() {
    let pair = |op, step| {
        node(op, &[ROW, ROW, Scalars(&ends(1.0)), Scalars(&ends(0.5)), Scalars(&ends(step))])
    };
    assert_boundary(Rule::W6, [8192.0, 8200.0], |divisor| pair(QuantizedSub_16, 1.0 / divisor));
    assert_boundary(Rule::W7, [0.501, 0.5], |step| pair(QuantizedMul_16, step));
    assert_boundary(Rule::W8, [512.0, 513.0], |bound| {
        node(Convert_16_8, &[ROW, Scalars(&[-bound, bound, 0.0, 255.0])])
    });
    assert_eq!(
        verdict(&node(Requantize_16_16, &[ROW, Scalars(&[-1.0, 1.0, -2.0, 2.0])])),
        Some(Rule::W9)
    );
}

#[test]
fn conversions_choose_their_ranges() {
    let widened = run(
        &node(Convert_8_16, &[In([1, 1, 1, 2], 1), Scalars(&[-128.0, 127.0])]),
        &[Tensor::new([1, 1, 1, 2], &[0_u8, 129])],
    )
    .unwrap();
    assert_eq!(
        (widened[0].values::<i16>(), range_of(&widened)),
        (vec![-32768, 256], Range::new(-128.0, 128.0))
    );
    let quantized = run(
        &node(Quantize_16, &[In([1; 4], 4), Scalars(&[-4.0, 1.0])]),
        &[Tensor::new([1; 4], &[2.0_f32])],
    )
    .unwrap();
    assert_eq!(
        (quantized[0].values::<i16>(), range_of(&quantized)),
        (vec![16384], Range::new(-4.0, 4.0))
    );
}
