//! What `analyze` finds out, and checking part of a graph.

use hexbridge_graph::{Graph, Input, NodeId, Op, Output, Padding, Range, Shape, analyze, check};

const IMAGE: Shape = [1, 8, 8, 4];
const RANGE: Range = Range::new(0.0, 255.0);

fn start() -> (Graph, [Input; 3]) {
    let mut graph = Graph::new();
    let [x] = graph.input(&[Output::new(IMAGE, 1)]).outputs();
    let [min, max] = graph.range(RANGE);
    (graph, [x, min, max])
}

fn depthwise(graph: &mut Graph, [x, min, max]: [Input; 3], width: usize) -> [Input; 3] {
    let weights = graph.constant([3, width, 4, 1], vec![0; 12 * width]);
    let ([low, high], stride, bias) = (graph.range(RANGE), graph.window(1, 1), graph.list(&[0; 4]));
    let inputs = [x, weights, min, max, low, high, stride, bias, low, low, low, high];
    let outputs = Output::with_range(IMAGE, 1);
    graph.node(Op::DepthwiseSupernode_8x8p32to8, Padding::Same, &inputs, &outputs).outputs()
}

#[test]
fn knows_shapes_and_ranges_and_drops_what_is_unused() {
    let (mut graph, x) = start();
    let unused = depthwise(&mut graph, x, 4);
    let roomy = Output::with_range([1, 1, 1, 1000], 1);
    let y = graph.node(Op::QuantizedNeg_8, Padding::Na, &x, &roomy).outputs::<3>();
    graph.output(&y);
    let analysis = analyze(&graph).unwrap();
    assert_eq!(analysis.violations(), []);
    assert_eq!((analysis.shape(y[0]), analysis.shape(unused[0])), (Some(IMAGE), None));
    assert_eq!(analysis.range(y[1], y[2]), Some(Range::new(-255.0, 0.0)));
}

#[test]
fn live_nodes_are_the_roots_and_their_sources_in_order() {
    let (mut graph, x) = start();
    let unused = graph.scalar(1.0);
    let y = graph.node(Op::QuantizedNeg_8, Padding::Na, &x, &Output::with_range(IMAGE, 1));
    let live = |roots: &[NodeId]| -> Vec<_> {
        graph.live_nodes(roots.iter().copied()).map(|node| node.id).collect()
    };
    assert_eq!(live(&[y]), [x[0].src_id, x[1].src_id, x[2].src_id, y]);
    assert_eq!(live(&[NodeId(99), unused.src_id]), [unused.src_id]);
}

/// A chain this long would also show a recursive or a quadratic analysis.
#[test]
fn finds_every_conflict_at_once() {
    let (mut graph, x) = start();
    let y = (0..4001).fold(x, |x, _| depthwise(&mut graph, x, 3));
    graph.output(&y);
    let analysis = analyze(&graph).unwrap();
    // Each uses one of four columns, so every fourth after the first needs them restored.
    assert_eq!(analysis.conflicts().len(), 1000);
    assert_eq!(analysis.conflicts().last().map(|conflict| conflict.node), Some(y[0].src_id));
}

#[test]
fn a_violation_says_what_and_where_and_the_way_round() {
    let (mut graph, x) = start();
    graph.set_origin(Some(12));
    let y = depthwise(&mut graph, x, 4);
    graph.output(&y);
    let violation = check(&graph).unwrap_err();
    assert_eq!(violation.origin, Some(12));
    let expected = "rule R8: node 9 (DepthwiseSupernode_8x8p32to8): the filter is 3 high and 4 wide. \
        Extend the filter with zeros, or use a Supernode with diagonal weights";
    assert_eq!(violation.to_string(), expected);
}
