//! Data movement: its rules on both sides, and the conventions that no lowering uses.

use hexbridge_graph::Op::*;
use hexbridge_graph::{Graph, Op, Output, Padding, Range, Rule, Shape};

use crate::one_node::Operand::{self, *};
use crate::one_node::{assert_boundary, graph, node, padded};
use crate::support::{Tensor, range_of, run};

const RANGE: Operand = Scalars(&[-12.8, 12.7]);
const TWO_RANGES: Operand = Scalars(&[-1.0, -1.0, 1.0, 1.0]);

fn codes(shape: Shape) -> Operand<'static> {
    In(shape, 1)
}

#[test]
fn concatenation_and_packing_rules() {
    let concat = |(axis, part, result): (i32, Shape, Shape)| {
        let operands = [List(&[axis]), codes(part), codes(part), TWO_RANGES];
        graph(QuantizedConcat_8, Padding::Na, &operands, &Output::with_range(result, 1))
    };
    assert_boundary(Rule::L1, [3, -1].map(|axis| (axis, [1, 2, 2, 1], [1, 2, 2, 2])), concat);
    assert_boundary(Rule::L1, [2, 1].map(|width| (0, [1, 1, width, 5], [2, 1, width, 5])), concat);
    assert_boundary(Rule::L4, [1, 2], |batch| {
        node(
            QuantizedPack_8,
            &[List(&[1]), codes([batch, 2, 2, 2]), codes([batch, 2, 2, 2]), TWO_RANGES],
        )
    });
    assert_boundary(Rule::L9, [-4.0, -1.0], |min| {
        node(
            QuantizedPack_8,
            &[List(&[2]), codes([1; 4]), codes([1; 4]), Scalars(&[-4.0, min, 4.0, 1.0])],
        )
    });
    assert_boundary(Rule::L9, [0.0, 1.0], |min| {
        node(QuantizedChannelShuffle_8, &[List(&[2]), codes([1, 1, 1, 4]), Scalars(&[min, 2.0])])
    });
    assert_boundary(Rule::L10, [&[0.0, 1.0][..], &[0.0, 1.0, 1.0]], |ends| {
        node(QuantizedConcat_8, &[List(&[3]), codes([1; 4]), Scalars(ends)])
    });
}

#[test]
fn slice_rules_hold_for_every_element_type() {
    for (op, size) in [(QuantizedSlice_8, 1), (QuantizedSlice_16, 2), (Slice_f, 4)] {
        let slice = |(starts, sizes): (Operand, &[i32])| {
            node(
                op,
                &[In([2, 3, 3, 3], size), starts, List(sizes), RANGE]
                    [..*op.input_counts().end().min(&4)],
            )
        };
        let origin = List(&[0; 4]);
        assert_boundary(Rule::L5, [(origin, &[1, 2, 2, 2][..]), (origin, &[2, 2, 2, 2])], slice);
        assert_boundary(Rule::L5, [(origin, &[2, 2, 3, 2][..]), (origin, &[2, 2, 2, 2])], slice);
        assert_boundary(Rule::F4, [(List(&[1]), &[2][..]), (List(&[1]), &[3])], slice);
        assert_boundary(Rule::F4, [(List(&[0]), &[-1][..]), (In([1; 4], 4), &[-1])], slice);
        assert_boundary(Rule::F5, [(List(&[0]), &[2][..]), (List(&[-1]), &[2])], slice);
    }
    let slice = node(Slice_f, &[In([1, 1, 1, 4], 4), List(&[0]), List(&[2])]);
    let refusal = run(&slice, &[Tensor::new([1, 1, 1, 3], &[0.0_f32; 3])]).unwrap_err();
    assert_eq!(refusal.rule(), Some(Rule::F5));
}

#[test]
fn padding_rules() {
    assert_boundary(Rule::L6, [(3, 0), (2, 1)], |(width, pad)| {
        node(
            SpaceToBatchND_8,
            &[codes([1, 1, width, 1]), List(&[1, 3]), Pairs(&[[0, 0], [0, pad]]), RANGE],
        )
    });
    let mirror = |(padding, amount)| {
        padded(
            MirrorPad_8,
            padding,
            &[codes([1, 1, 3, 1]), Pairs(&[[0, 0], [0, 0], [0, amount], [0, 0]]), RANGE],
        )
    };
    assert_boundary(Rule::L7, [2, 3].map(|amount| (Padding::MirrorSymmetric, amount)), mirror);
    assert_boundary(Rule::L10, [(Padding::MirrorReflect, 1), (Padding::Na, 1)], mirror);
    for values in [[12.9, 13.0], [f32::NEG_INFINITY, f32::NAN]] {
        assert_boundary(Rule::L8, values, |value| {
            node(QuantizedPad_8, &[codes([1; 4]), RANGE, Pairs(&[[1, 0]]), Scalars(&[value])])
        });
    }
}

#[test]
fn parameters_that_do_not_fit_the_tensor_are_refused() {
    let x = codes([2, 4, 4, 4]);
    let lists: [(Op, [&[i32]; 2]); 8] = [
        (QuantizedReshape, [&[-1, 8], &[-1, 7]]),
        (QuantizedReshape, [&[128], &[-1, -1]]),
        (Transpose_8, [&[1, 0], &[1, 1]]),
        (Transpose_8, [&[3, 2, 1, 0], &[4, 3, 2, 1, 0]]),
        (QuantizedTile_8, [&[1], &[0]]),
        (SpaceToDepth_8, [&[2, 4], &[3]]),
        (DepthToSpace_8, [&[2], &[i32::MAX]]),
        (DepthToSpace_8, [&[1, 4], &[0, 4]]),
    ];
    for (op, lists) in lists {
        assert_boundary(Rule::I18, lists, |list| node(op, &[x, List(list), RANGE]));
    }
    assert_boundary(Rule::I18, [0, -1], |amount| {
        node(QuantizedPad_8, &[x, RANGE, Pairs(&[[amount, 0]])])
    });
    assert_boundary(Rule::I14, [3, 4], |crop| {
        node(BatchToSpaceND_8, &[x, List(&[1]), Pairs(&[[crop, 0]]), RANGE])
    });
    assert_boundary(Rule::I18, [2, 3], |groups| {
        node(QuantizedChannelShuffle_8, &[List(&[groups]), x, RANGE])
    });
    for ends_and_strides in [[(4, 1), (5, 1)], [(4, i32::MAX), (4, 0)]] {
        assert_boundary(Rule::I18, ends_and_strides, |(end, stride)| {
            let none = List(&[0]);
            node(
                QuantizedStridedSlice_8,
                &[x, none, List(&[end]), List(&[stride]), none, none, none, RANGE],
            )
        });
    }
}

/// A max pool of what a concatenation or a move to space leaves in slices.
fn pooled(op: Op, shape: Shape) -> Graph {
    let mut graph = Graph::new();
    let [x] = graph.input(&[Output::new(shape, 1)]).outputs();
    let [min, max] = graph.range(Range::new(0.0, 1.0));
    let inputs = if op == QuantizedConcat_8 {
        [graph.list(&[3]), x, min, max]
    } else {
        [x, graph.list(&[1]), min, max]
    };
    let [moved] = graph.node(op, Padding::Na, &inputs, &Output::with_range(shape, 1)).outputs();
    let inputs = [moved, min, max, graph.window(3, 3), graph.window(1, 1)];
    let [y] = graph
        .node(QuantizedMaxPool_8, Padding::Same, &inputs, &Output::with_range(shape, 1))
        .outputs();
    graph.output(&[y]);
    graph
}

#[test]
fn thin_results_have_no_margin() {
    assert_boundary(Rule::M1, [2, 1], |width| pooled(QuantizedConcat_8, [1, 5, width, 32]));
    assert_boundary(Rule::M1, [2, 1], |height| pooled(QuantizedConcat_8, [1, height, 5, 32]));
    assert_boundary(Rule::M1, [2, 1], |height| pooled(DepthToSpace_8, [1, height, 5, 32]));
}

#[test]
fn a_shuffle_that_merges_with_a_concatenation_needs_full_margins() {
    let shuffled = |(width, is_wired): (usize, bool)| {
        let mut graph = Graph::new();
        let [x] = graph.input(&[Output::new([1, 3, width, 4], 1)]).outputs();
        let ([min, max], depth) = (graph.range(Range::new(0.0, 1.0)), graph.list(&[3]));
        let mut node = |op, inputs: &[_], depth| {
            graph.node(op, Padding::Na, inputs, &Output::with_range([1, 3, width, depth], 1))
        };
        // One that is 1 wide leaves no margin.
        let [part] = node(QuantizedConcat_8, &[depth, x, min, max], 4).outputs();
        let [joined, low, high] =
            node(QuantizedConcat_8, &[depth, part, x, min, min, max, max], 8).outputs();
        let ([low, high], groups) =
            (if is_wired { [low, high] } else { [min, max] }, graph.list(&[2]));
        let outputs = Output::with_range([1, 3, width, 8], 1);
        let [y] = graph
            .node(QuantizedChannelShuffle_8, Padding::Na, &[groups, joined, low, high], &outputs)
            .outputs();
        graph.output(&[y]);
        graph
    };
    assert_boundary(Rule::L11, [(2, true), (1, true)], shuffled);
    assert_boundary(Rule::L11, [(1, false), (1, true)], shuffled);
}

#[test]
fn concatenation_brings_every_code_within_a_step_in_both_layouts() {
    let ranges = [Range::from_step(0.1, 200), Range::from_step(0.07, 3)];
    let ends = [ranges[0].min, ranges[1].min, ranges[0].max, ranges[1].max];
    let all: Vec<u8> = (0..=255).collect();
    for (part, result) in [([1, 1, 1, 256], [1, 1, 1, 512]), ([1, 1, 256, 1], [1, 1, 512, 1])] {
        let axis = if part[3] > 1 { 3 } else { 2 };
        let operands = [List(&[axis]), codes(part), codes(part), Scalars(&ends)];
        let graph =
            graph(QuantizedConcat_8, Padding::Na, &operands, &Output::with_range(result, 1));
        let outputs = run(&graph, &[Tensor::new(part, &all), Tensor::new(part, &all)]).unwrap();
        let (union, to) = (ranges[0].union(ranges[1]), range_of(&outputs));
        assert_eq!(to, if axis == 3 { union } else { union.zero_adjusted() });
        for (index, &code) in outputs[0].data.iter().enumerate() {
            let from = ranges[index / 256];
            let exact = (from.min + (index % 256) as f32 * from.step() - to.min) / to.step();
            assert!((f32::from(code) - exact).abs() < 1.0, "{index} on axis {axis}");
        }
    }
}

#[test]
fn short_lists_masks_and_open_sizes_follow_the_runtime() {
    let (x, none) = (codes([1, 1, 2, 3]), List(&[0]));
    let cases: [(Op, &[Operand], Shape, &[u8]); 7] = [
        (QuantizedReshape, &[x, List(&[-1, 2]), RANGE], [1, 1, 3, 2], &[0, 1, 2, 3, 4, 5]),
        (QuantizedPermute_8, &[x, List(&[1, 0]), RANGE], [1, 1, 3, 2], &[0, 3, 1, 4, 2, 5]),
        (QuantizedSlice_8, &[x, List(&[1]), List(&[-1]), RANGE], [1, 1, 2, 2], &[1, 2, 4, 5]),
        (
            QuantizedPad_8,
            &[x, RANGE, Pairs(&[[1, 0]])],
            [1, 1, 2, 4],
            &[128, 0, 1, 2, 128, 3, 4, 5],
        ),
        (
            QuantizedPad_V2_8,
            &[x, RANGE, Pairs(&[[0, 1]]), List(&[9])],
            [1, 1, 2, 4],
            &[0, 1, 2, 9, 3, 4, 5, 9],
        ),
        (QuantizedPack_8, &[List(&[-1]), x, RANGE], [1, 2, 3, 1], &[0, 1, 2, 3, 4, 5]),
        (
            QuantizedStridedSlice_8,
            &[
                x,
                List(&[0, -1]),
                List(&[0, 0]),
                List(&[-1, 1]),
                List(&[4]),
                List(&[4]),
                List(&[8]),
                RANGE,
            ],
            [1, 1, 1, 2],
            &[5, 2],
        ),
    ];
    let input = [Tensor::new([1, 1, 2, 3], &[0_u8, 1, 2, 3, 4, 5])];
    for (op, operands, shape, expected) in cases {
        let outputs = run(&node(op, operands), &input).unwrap();
        assert_eq!(
            (&outputs[0], range_of(&outputs)),
            (&Tensor::new(shape, expected), Range::new(-12.8, 12.7)),
            "{op}"
        );
    }
    let unpack =
        graph(QuantizedUnpack_8, Padding::Na, &[x, List(&[3]), RANGE], &[Output::SCALAR; 9]);
    assert_eq!(run(&unpack, &input).unwrap()[6], Tensor::new([1, 1, 1, 2], &[2_u8, 5]));
    let whole = graph(QuantizedSplit_8, Padding::Na, &[none, x, RANGE], &[Output::SCALAR; 3]);
    assert_eq!(run(&whole, &input).unwrap()[0], input[0]);
}

#[test]
fn lookups_clamp_their_indices_unless_the_padding_is_same() {
    let inputs = [
        Tensor::new([1, 1, 1, 3], &[-1, 9, 1]),
        Tensor::new([1, 1, 1, 6], &[10_u8, 11, 12, 13, 14, 15]),
    ];
    let operands = [In([1, 1, 1, 3], 4), codes([1, 1, 1, 6]), RANGE];
    let table = |options: &[Operand]| {
        run(&node(Table_8, &[&operands, options].concat()), &inputs).unwrap().remove(0).data
    };
    assert_eq!(run(&node(Gather_8, &operands), &inputs).unwrap()[0].data, [10, 15, 11]);
    assert_eq!(
        run(&padded(Gather_8, Padding::Same, &operands), &inputs).unwrap_err().rule(),
        Some(Rule::I18)
    );
    assert_eq!(table(&[List(&[3, 2, 3])]), [10, 15, 11]);
    assert_eq!(table(&[List(&[3, 2, 2, 4]), List(&[1])]), [10, 11, 13]);
    assert_boundary(Rule::I18, [&[3, 3, 2][..], &[3, 1, 6]], |layout| {
        node(Table_8, &[operands[0], operands[1], RANGE, List(layout)])
    });
}
