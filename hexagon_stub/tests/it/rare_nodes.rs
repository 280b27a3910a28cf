//! The rules of the nodes that only other programs send. `node_lists` holds their results.

use hexbridge_graph::{Build, Graph, Op, Output, Padding, Range, Rule, Shape};
use hexbridge_stub::Simulator;

use crate::one_node::Operand::{self, Bytes, In, List, Scalars, Window, Zeros};
use crate::one_node::{assert_boundary, assert_data_boundary, graph, node, padded, reopen};
use crate::support::{Client, Tensor, range_of, verdict, verdict_on};

const RANGE: Operand = Scalars(&[0.0, 2.55]);
const ONE: Operand = In([1; 4], 4);

#[test]
fn a_nan_is_not_cast() {
    assert_data_boundary(Rule::T4, [f32::INFINITY, f32::NAN], |value| {
        node(Op::CastFloat32ToInt32, &[Scalars(&[value])])
    });
}

#[test]
fn shuffles_and_crops_stay_within_their_input() {
    let x = In([2, 3, 4, 6], 1);
    assert_boundary(Rule::L12, [-4, 4], |axis| {
        node(Op::AxisShuffle_8, &[x, List(&[axis]), List(&[2]), RANGE])
    });
    let crop = |(offsets, stride): ([i32; 4], i32)| {
        let lists = [List(&offsets), List(&[72, 24, 6, 1]), List(&[16, 8, stride, 1])];
        node(Op::QuantizedCrop_8, &[&[x, RANGE], &lists[..], &[Zeros([1, 2, 2, 4], 0)]].concat())
    };
    assert_boundary(Rule::L13, [([1, 1, 2, 2], 4), ([1, 1, 3, 2], 4)], crop);
    assert_boundary(Rule::L13, [([0; 4], 4), ([0; 4], 6)], crop);
}

#[test]
fn a_large_constant_is_shuffled_by_the_node_for_channels() {
    assert_boundary(Rule::L9, [508, 512], |depth| {
        node(
            Op::AxisShuffle_8,
            &[Zeros([1, 1, 1, depth], 1), List(&[3]), List(&[2]), Scalars(&[1.0, 2.0])],
        )
    });
}

#[test]
fn a_reciprocal_is_not_taken_of_zero() {
    let reciprocal = |min| node(Op::QuantizedRecip_8, &[In([1; 4], 1), Scalars(&[min, 1.0])]);
    assert_boundary(Rule::A13, [-1.0, 0.5], reciprocal);
    assert_data_boundary(Rule::A13, [-1.0, 0.0], reciprocal);
}

#[test]
fn moments_are_declared_exactly() {
    let moments = |(axes, kept): (&[i32], Shape)| {
        let outputs =
            [&[Output::new(kept, 1), Output::new(kept, 4)][..], &[Output::SCALAR; 4]].concat();
        graph(Op::Moments_8to32, Padding::Na, &[In([1, 3, 2, 1], 1), List(axes), RANGE], &outputs)
    };
    assert_boundary(Rule::D8, [(&[1][..], [1, 1, 2, 1]), (&[1], [1, 1, 2, 2])], moments);
    assert_boundary(Rule::D8, [(&[1][..], [1, 1, 2, 1]), (&[1, 3], [1, 1, 2, 1])], moments);
}

#[test]
fn an_instance_has_three_rows_and_results_that_fit() {
    let normalize = |(height, gain, epsilon): (usize, f32, Operand)| {
        let codes: Vec<_> = (0..4 * height as u8).map(|n| 20 * n).collect();
        let (x, row) = (Bytes([1, height, 4, 1], &codes), Bytes([1; 4], &[255]));
        let gains = [0.0, gain];
        node(
            Op::QuantizedInstanceNormBG_8,
            &[x, ONE, ONE, epsilon, row, Scalars(&gains), row, RANGE],
        )
    };
    let epsilon = Scalars(&[1e-3]);
    assert_boundary(Rule::D9, [(3, 1.0, epsilon), (3, 1.0, ONE)], normalize);
    assert_boundary(Rule::D10, [(3, 1.0, epsilon), (2, 1.0, epsilon)], normalize);
    assert_data_boundary(Rule::D10, [(3, 70.0, epsilon), (3, 90.0, epsilon)], normalize);
}

#[test]
fn a_correlation_runs_once_on_what_was_declared() {
    let correlation = |second: Operand| {
        let operands = [In([1, 1, 2, 4], 1), second, RANGE, RANGE, List(&[1]), List(&[0]), RANGE];
        node(Op::QuantizedCorrelation1d_8x8to8, &operands)
    };
    let wide = [1, 1, 4, 4];
    assert_boundary(Rule::R30, [In(wide, 1), In([1, 1, 2, 4], 1)], correlation);
    assert_boundary(Rule::R31, [In(wide, 1), Zeros(wide, 1)], correlation);
    let simulator = Simulator::new();
    let client = Client::prepared(&simulator, &correlation(In(wide, 1))).unwrap();
    let execute = || client.execute(&[Tensor::random(1, [1, 1, 2, 4]), Tensor::random(2, wide)]);
    assert_eq!(execute().unwrap()[0].shape, [1, 1, 2, 3]);
    assert_eq!(execute().unwrap_err().rule(), Some(Rule::R32));
}

/// Sums 32 codes in steps of 0.01, and adds a bias, into a range that is open at the top.
fn adapting(op: Op, bias: f32) -> Graph {
    let (weights, biases) = (Bytes([1, 1, 32, 1], &[100; 32]), [-bias, bias]);
    let stride = (op != Op::SuperFC_8x8p32to8).then_some(Window(1, 1));
    let rest = [List(&[i32::MAX]), Scalars(&biases), Scalars(&[0.0, f32::INFINITY])];
    let operands =
        [In([1, 1, 1, 32], 1), weights, RANGE, RANGE].into_iter().chain(stride).chain(rest);
    padded(op, Padding::Valid, &operands.collect::<Vec<_>>())
}

#[test]
fn an_adaptive_range_grows_and_is_kept() {
    let simulator = Simulator::new();
    let client = Client::prepared(&simulator, &adapting(Op::Supernode_8x8p32to8, 0.0)).unwrap();
    let maxima = [0, 100, 1].map(|code| {
        range_of(&client.execute(&[Tensor::new([1, 1, 1, 32], &[code as u8; 32])]).unwrap()).max
    });
    // The sum 32 is raised by one to two quarter octaves.
    assert!(
        maxima[0] == 0.5 && (38.0..45.3).contains(&maxima[1]) && maxima[2] == maxima[1],
        "{maxima:?}"
    );
    assert_data_boundary(Rule::R5, [1e5, 2e5], |bias| adapting(Op::Supernode_8x8p32to8, bias));
    let product = adapting(Op::SuperFC_8x8p32to8, 0.0);
    assert_eq!(verdict(&product), None);
    assert_eq!(verdict_on(Build::default().with_version(0x20F00), &product), Some(Rule::R28));
}

#[test]
fn an_adaptive_range_is_not_sought_from_too_far_away() {
    // SuperFC starts from a fixed guess, however coarse its products are.
    assert_data_boundary(Rule::R29, [2.55, 2.55e4], |max| {
        let (full, range) = ([255; 32], [0.0, max]);
        let operands = [
            Bytes([1, 1, 1, 32], &full),
            Bytes([1, 1, 32, 1], &full),
            Scalars(&range),
            RANGE,
            List(&[0]),
            RANGE,
        ];
        node(Op::SuperFC_8x8p32to8, &[&operands[..], &[Scalars(&[0.0, f32::INFINITY])]].concat())
    });
}

#[test]
fn a_factor_is_folded_only_if_nothing_else_reads_the_product() {
    assert_boundary(Rule::A14, [false, true], |is_read| {
        let mut graph = adapting(Op::Supernode_8x8p32to8, 0.0);
        let [x, min, max] = reopen(&mut graph).outputs();
        let (factor, [low, high]) =
            (graph.constant([1; 4], vec![255]), graph.range(Range::new(0.0, 2.0)));
        let wide = graph.node(
            Op::QuantizedMul_8x8to32,
            Padding::Na,
            &[x, factor, min, max, low, high],
            &Output::with_range([1; 4], 4),
        );
        let y = graph.node(
            Op::QuantizeDownAndShrinkRange_32to8,
            Padding::Na,
            &wide.outputs::<3>(),
            &Output::with_range([1; 4], 1),
        );
        graph.output(&[y.output(0), wide.output(0)][..=usize::from(is_read)]);
        graph
    });
}
