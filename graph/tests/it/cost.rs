//! The cost model: what counts, for which node, and how near it comes.

use hexbridge_graph::cost::{Leaving, estimate_fragment};
use hexbridge_graph::nodes::Layout;
use hexbridge_graph::{
    Chip, Estimate, Graph, Input, Op, Output, Padding, Range, Shape, elements, estimate,
};

const IMAGE: Shape = [1, 28, 28, 64];
const D32: Layout = Layout::D32_FULL_MARGIN;

/// A graph from one input to the tensors that `nodes` gives.
fn graph(shape: Shape, nodes: impl FnOnce(&mut Graph, [Input; 3]) -> Vec<[Input; 3]>) -> Graph {
    let mut graph = Graph::new();
    let [x] = graph.input(&[Output::new(shape, 1)]).outputs();
    let [min, max] = graph.range(Range::from_step(0.125, 128));
    let results: Vec<_> = nodes(&mut graph, [x, min, max]).iter().map(|result| result[0]).collect();
    graph.output(&results);
    graph
}

fn node(graph: &mut Graph, op: Op, inputs: &[&[Input]], shape: Shape) -> [Input; 3] {
    graph.node(op, Padding::Same, &inputs.concat(), &Output::with_range(shape, 1)).outputs()
}

/// A Supernode at stride 1 that keeps the shape.
fn layer(
    graph: &mut Graph,
    op: Op,
    [x, min, max]: [Input; 3],
    weights: Shape,
    shape: Shape,
) -> [Input; 3] {
    let weights = [graph.constant(weights, vec![130; elements(weights)])];
    let range = graph.range(Range::from_step(1.0 / 128.0, 128));
    let rest = [graph.window(1, 1), graph.list(&vec![0; shape[3]])];
    let [bias, output] =
        [Range::from_step_i32(0.001), Range::from_step(0.125, 128)].map(|it| graph.range(it));
    node(graph, op, &[&[x], &weights, &[min, max], &range, &rest, &bias, &output], shape)
}

fn pointwise(graph: &mut Graph, x: [Input; 3]) -> [Input; 3] {
    layer(graph, Op::Supernode_8x8p32to8, x, [1, 1, 64, 64], IMAGE)
}

fn depthwise(graph: &mut Graph, x: [Input; 3]) -> [Input; 3] {
    layer(graph, Op::DepthwiseSupernode_8x8p32to8, x, [3, 3, 64, 1], IMAGE)
}

fn on_v66(graph: &Graph) -> Estimate {
    estimate(graph, Chip::V66.into()).unwrap()
}

fn fragment(graph: &Graph, arriving: Layout, leaving: Leaving) -> u64 {
    estimate_fragment(graph, Chip::V66.into(), &[arriving], &[leaving]).unwrap().packets
}

#[test]
fn a_small_network_comes_near_what_the_emulated_runtime_counted() {
    let network = graph(IMAGE, |graph, x| {
        let y = pointwise(graph, x);
        let y = depthwise(graph, y);
        let y = node(graph, Op::QuantizedSigmoid_8, &[&y], IMAGE);
        let order = [graph.list(&[0, 3, 1, 2])];
        vec![node(graph, Op::Transpose_8, &[&y[..1], &order, &y[1..]], [1, 64, 28, 28])]
    });
    for (chip, counted) in [(Chip::V60, 58_193.0), (Chip::V65, 55_456.0), (Chip::V66, 52_695.0)] {
        let packets = estimate(&network, chip.into()).unwrap().packets() as f64;
        assert!((packets / counted - 1.0).abs() < 0.05, "{chip}: {packets}, not {counted}");
    }
}

#[test]
fn readers_share_one_conversion_which_counts_for_the_first() {
    let both = graph(IMAGE, |graph, x| vec![pointwise(graph, x), pointwise(graph, x)]);
    let alone = graph(IMAGE, |graph, x| vec![pointwise(graph, x)]);
    let [arriving_flat, arriving_in_d32] =
        [Layout::Flat, D32].map(|it| fragment(&alone, it, Leaving::Flat));
    let nodes = on_v66(&both).nodes;
    assert_eq!(nodes.len(), 2);
    assert!(
        nodes[0].packets.abs_diff(arriving_flat) <= 1
            && nodes[1].packets.abs_diff(arriving_in_d32) <= 1
    );
    assert!(arriving_flat > arriving_in_d32 + 1000);
}

#[test]
fn a_fragment_pays_for_the_layout_that_it_must_leave() {
    let sigmoid = graph(IMAGE, |graph, x| vec![node(graph, Op::QuantizedSigmoid_8, &[&x], IMAGE)]);
    for (arriving, same, other) in
        [(Layout::Flat, Leaving::Flat, Leaving::D32), (D32, Leaving::D32, Leaving::Flat)]
    {
        let own = estimate_fragment(&sigmoid, Chip::V66.into(), &[arriving], &[]).unwrap();
        assert_eq!(own.outputs, [arriving]);
        assert_eq!(fragment(&sigmoid, arriving, same), own.packets);
        assert!(fragment(&sigmoid, arriving, other) > own.packets + 1000);
    }
}

#[test]
fn a_fragment_pays_for_restoring_a_short_margin() {
    let pool = graph(IMAGE, |graph, x| {
        let sizes = [graph.window(3, 3), graph.window(1, 1)];
        vec![node(graph, Op::QuantizedMaxPool_8, &[&x, &sizes], IMAGE)]
    });
    let [full, short] =
        [D32, Layout::D32 { margin: 0 }].map(|it| fragment(&pool, it, Leaving::AsItIs));
    assert!(short > full + 500, "{short} and {full}");
}

#[test]
fn a_node_that_was_never_measured_is_marked_as_a_guess() {
    let guess = |shape| {
        let mixed = graph(shape, |graph, x| {
            let y = node(graph, Op::QuantizedNeg_8, &[&x], shape);
            let divisor = [graph.constant([1; 4], vec![200])];
            vec![node(graph, Op::QuantizedDiv_8, &[&y[..1], &divisor, &y[1..], &x[1..]], shape)]
        });
        let nodes = on_v66(&mixed).nodes;
        assert_eq!(nodes.iter().map(|node| node.is_guess).collect::<Vec<_>>(), [false, true]);
        nodes[1].packets
    };
    assert!(guess(IMAGE) > 10 * guess([1, 1, 1, 64]));
}

#[test]
fn memory_counts_packed_weights_and_the_tensors_that_live_together() {
    let chain = |layers| {
        on_v66(&graph(IMAGE, |graph, x| vec![(0..layers).fold(x, |y, _| pointwise(graph, y))]))
    };
    let (short, long) = (chain(2), chain(5));
    let each = (long.weight_bytes - short.weight_bytes) / 3;
    assert!((2 * 4096..2 * 4096 + 400).contains(&each), "{each}");
    assert_eq!(long.activation_bytes, short.activation_bytes);
    let padded = (28 + 8) * (28 + 4) * 64;
    assert!((2 * padded..2 * padded + 100).contains(&long.activation_bytes), "{long:?}");
}
