//! The rules of the image and detection nodes. `node_lists` holds their results.

use hexbridge_graph::{Build, Chip, Graph, Op, Output, Padding, Range, Rule};

use crate::one_node::Operand::{self, Bytes, Floats, In, List, Scalars, Window, Zeros};
use crate::one_node::{assert_boundary, assert_data_boundary, graph, node, reopen};
use crate::support::{run_on_zeros, verdict, verdict_on};

const UNIT: Operand = Scalars(&[0.0, 1.0]);
const ONE_BOX: [usize; 4] = [1, 1, 1, 4];

fn words(values: &[u16]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}

#[test]
fn regions_lie_where_the_nodes_can_reach_them() {
    let pool = |(batches, end): (usize, f32)| {
        let region = [0.0, 0.0, 0.0, end, 1.0];
        node(
            Op::QuantizedRoiPool_8,
            &[
                In([batches, 4, 4, 2], 1),
                Floats([1, 1, 1, 5], &region),
                Window(2, 2),
                Scalars(&[1.0]),
                UNIT,
            ],
        )
    };
    assert_boundary(Rule::X1, [(1, 3.0), (2, 3.0)], pool);
    assert_data_boundary(Rule::X2, [(1, 1e7), (1, 2e7)], pool);

    let align = |(depth, end, image): (usize, u16, i32)| {
        let (region, image) = (words(&[0, 0, end, 8]), [image]);
        let parameters = [
            List(&image),
            List(&[2]),
            List(&[2]),
            Scalars(&[1.0, 1.0]),
            List(&[0]),
            List(&[2]),
            UNIT,
        ];
        node(
            Op::QuantizedRoiAlignV2_8,
            &[&[In([2, 4, 4, depth], 1), UNIT, Bytes(ONE_BOX, &region)], &parameters[..]].concat(),
        )
    };
    assert_boundary(Rule::X16, [(127, 32, 0), (128, 32, 0)], align);
    assert_data_boundary(Rule::X3, [(3, 32, 0), (3, 33, 0)], align);
    // The image exists, but the node compares its index with the number of regions.
    assert_data_boundary(Rule::X3, [(3, 32, 0), (3, 32, 1)], align);
}

#[test]
fn a_glimpse_sticks_out_on_one_side_at_most() {
    assert_data_boundary(Rule::X2, [4, 8], |width| {
        let (point, width) = (Floats([1, 1, 1, 2], &[1.0, 0.0]), [width]);
        let flags = [List(&[0]); 3];
        node(
            Op::QuantizedExtractGlimpse_8,
            &[&[In([1, 3, 3, 1], 1), point, UNIT, List(&width), List(&[1])], &flags[..]].concat(),
        )
    });
}

#[test]
fn a_heat_map_has_two_rows_and_columns() {
    assert_boundary(Rule::X5, [2, 1], |height| {
        node(
            Op::QuantizedHeatmapMaxKP_8,
            &[In([1, height, 2, 3], 1), UNIT, In(ONE_BOX, 2), List(&[0])],
        )
    });
}

#[test]
fn deltas_and_boxes_suit_the_arithmetic() {
    assert_data_boundary(Rule::X4, [88.0, 89.0], |delta| {
        node(
            Op::Box_Decoder_f,
            &[Floats(ONE_BOX, &[delta; 4]), In(ONE_BOX, 4), Floats(ONE_BOX, &[1.0; 4])],
        )
    });
    let transform = |(count, classes, corners): (usize, usize, [u16; 4])| {
        let (boxes, deltas) = (words(&corners.repeat(count)), In([1, 1, count, 4 * classes], 1));
        let rest = [In([1, 1, 1, count], 4), In([1, 1, 1, 2], 2), UNIT, Scalars(&[0.0, 8192.0])];
        node(
            Op::AxisAlignedBBoxTransform_q8q16,
            &[&[Bytes([1, 1, count, 4], &boxes), deltas], &rest[..]].concat(),
        )
    };
    assert_boundary(Rule::X7, [(255, 2, [0; 4]), (256, 2, [0; 4])], transform);
    assert_boundary(Rule::X7, [(256, 3, [0; 4]), (256, 4, [0; 4])], transform);
    assert_data_boundary(Rule::X6, [(1, 1, [5, 0, 5, 0]), (1, 1, [5, 0, 4, 0])], transform);
}

fn proposals(width: usize, limit: Operand) -> Graph {
    let tensors =
        [In([1, 1, width, 1], 1), In([1, 1, width, 4], 1), Zeros(ONE_BOX, 2), In([1, 1, 1, 2], 2)];
    let parameters = [Scalars(&[1.0, 1.0]), List(&[4]), limit, Scalars(&[0.5, 1.0])];
    node(
        Op::Proposal_q8q16,
        &[tensors.map(|tensor| [tensor, UNIT]).as_flattened(), &parameters].concat(),
    )
}

#[test]
fn proposals_are_bounded_and_may_be_none() {
    assert_boundary(Rule::X8, [1 << 15, (1 << 15) + 1], |width| proposals(width, List(&[2])));
    assert_boundary(Rule::X9, [List(&[2]), In([1; 4], 4)], |limit| proposals(2, limit));
    let results = run_on_zeros(Build::default(), &proposals(2, List(&[2]))).unwrap();
    assert_eq!([0, 1, 3, 6].map(|index| results[index].data.len()), [0, 4, 0, 0]);
}

#[test]
fn an_open_size_cannot_make_a_tensor_too_large() {
    assert_boundary(Rule::I9, [1, 1 << 28], |width| {
        let mut graph = proposals(2, List(&[2]));
        let min = reopen(&mut graph).output(1);
        let open = graph.node(Op::Abs_f, Padding::Na, &[min], &[Output::new([1, 1, width, 0], 4)]);
        let y = graph.node(Op::Neg_f, Padding::Na, &[open.output(0)], &[Output::SCALAR]);
        graph.output(&[y.output(0)]);
        graph
    });
}

#[test]
fn every_node_after_the_proposals_depends_on_them() {
    assert_boundary(Rule::X10, [true, false], |depends| {
        let mut graph = proposals(2, List(&[2]));
        let (min, constant) = (reopen(&mut graph).output(1), graph.scalar(1.0));
        let y = graph.node(
            Op::Abs_f,
            Padding::Na,
            &[if depends { min } else { constant }],
            &[Output::SCALAR],
        );
        graph.output(&[min, y.output(0)]);
        graph
    });
}

/// Keeps only the given results of a graph of one node.
fn giving(mut graph: Graph, results: &[u32]) -> Graph {
    let node = reopen(&mut graph);
    graph.output(&results.iter().map(|&index| node.output(index)).collect::<Vec<_>>());
    graph
}

#[test]
fn suppression_by_class_keeps_its_declared_outputs() {
    let suppress = |(most, min, results): (i32, f32, &[u32])| {
        let (range, most) = ([min, 1.0], [most]);
        let operands = [
            In(ONE_BOX, 4),
            In([1, 1, 1, 3], 1),
            Scalars(&range),
            Scalars(&[0.5, 0.5]),
            List(&[1]),
            List(&most),
        ];
        let outputs = [
            &[Output::new([1, 1, 2, 4], 4)][..],
            &Output::with_range([1, 1, 1, 2], 1),
            &[Output::new([1, 1, 1, 2], 4)],
        ];
        giving(graph(Op::MultiClassNms_8, Padding::Na, &operands, &outputs.concat()), results)
    };
    let sound = (2, 0.0, &[0, 1, 4][..]);
    assert_boundary(Rule::X11, [sound, (1, 0.0, &[0])], suppress);
    assert_boundary(Rule::X12, [sound, (2, -1.0, &[0])], suppress);
    assert_boundary(Rule::X15, [sound, (2, 0.0, &[2])], suppress);
}

#[test]
fn soft_suppression_takes_one_image() {
    assert_data_boundary(Rule::X12, [[3, 3], [3, 4]], |images| {
        let parameters =
            [Scalars(&[0.1]), List(&[2]), List(&[0]), Scalars(&[0.5, 0.5, 0.1]), UNIT, UNIT];
        node(
            Op::BoxWithNmsLimit_q8q16,
            &[&[In([1, 1, 2, 2], 1), In([1, 1, 2, 8], 2), List(&images)], &parameters[..]].concat(),
        )
    });
}

#[test]
fn a_single_shot_detector_has_a_class_for_each_thread() {
    let detect = |classes: usize| {
        let (count, one) = ([classes as i32], List(&[1]));
        let tensors =
            [In(ONE_BOX, 1), UNIT, In([1, 1, 1, classes], 1), UNIT, List(&count), one, List(&[0])];
        let parameters = [
            Scalars(&[0.5]),
            one,
            Scalars(&[1.0]),
            one,
            Zeros(ONE_BOX, 4),
            one,
            one,
            Scalars(&[0.5]),
        ];
        let outputs =
            [&[Output::SCALAR; 2][..], &Output::with_range([1; 4], 1), &[Output::SCALAR; 4]]
                .concat();
        let mut graph = graph(
            Op::SsdDetectionOut,
            Padding::Na,
            &[&tensors[..], &parameters].concat(),
            &outputs,
        );
        let classes = reopen(&mut graph).output(1);
        let y = graph.node(Op::Convert_int32_f, Padding::Na, &[classes], &[Output::SCALAR]);
        graph.output(&[y.output(0)]);
        graph
    };
    assert_boundary(Rule::X13, [2, 1], detect);
    assert_eq!(
        [4, 3].map(|classes| verdict_on(Chip::V66.into(), &detect(classes))),
        [None, Some(Rule::X13)]
    );
}

#[test]
fn coefficients_are_not_five_joined_tensors() {
    let rules = [4, 5].map(|parts: usize| {
        let (mut graph, image) = (Graph::new(), [Output::new([1, 2, 2, 1], 4)]);
        let x = graph.input(&image).output(0);
        let (axis, [min, max]) = (graph.list(&[3]), graph.range(Range::new(0.0, 1.0)));
        let codes = (0..parts).map(|part| if part == 0 { 9 - parts } else { 1 });
        let codes: Vec<_> = codes.map(|len| graph.constant([1, 1, 1, len], vec![0; len])).collect();
        let inputs = [vec![axis], codes, vec![min; parts], vec![max; parts]].concat();
        let joined = graph.node(
            Op::QuantizedConcat_8,
            Padding::Na,
            &inputs,
            &Output::with_range([1, 1, 1, 8], 1),
        );
        let floats = graph.node(
            Op::Dequantize,
            Padding::Na,
            &joined.outputs::<3>(),
            &[Output::new([1, 1, 1, 8], 4)],
        );
        let y = graph.node(Op::ImageTransform_f, Padding::Na, &[x, floats.output(0)], &image);
        graph.output(&[y.output(0)]);
        verdict(&graph)
    });
    assert_eq!(rules, [None, Some(Rule::X14)]);
}
