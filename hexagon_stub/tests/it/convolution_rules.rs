//! Both sides of each rule on convolutions and their neighbours.

use hexbridge_graph::Rule::{self, *};
use hexbridge_graph::{Graph, Op, Output, Padding, Range, Shape, analyze};

use crate::layers::*;
use crate::one_node::assert_boundary;
use crate::support::verdict;

#[track_caller]
fn boundary(rule: Rule, allowed: &Layer, edit: impl FnOnce(&mut Layer)) {
    assert_eq!(verdict(&allowed.graph()), None, "{allowed:?}");
    assert_eq!(verdict(&allowed.with(edit).graph()), Some(rule), "{allowed:?}");
}

fn layer(op: Op, weights: Shape) -> Layer {
    Layer::new(op, [1, 6, 6, weights[if op == TRANSPOSED { 3 } else { 2 }]], weights)
}

fn conv() -> Layer {
    layer(CONV, [3, 3, 8, 2])
}

fn depthwise(height: usize, width: usize, stride: usize) -> Layer {
    layer(DEPTHWISE, [height, width, 8, 1]).with(|layer| layer.stride = [1, stride])
}

#[test]
fn operands_must_match() {
    boundary(R1, &conv(), |layer| layer.input[3] = 9);
    boundary(R1, &conv().with(|layer| layer.scales = Some(vec![1.0])), |layer| {
        layer.scales = Some(vec![0.5])
    });
    boundary(
        R1,
        &layer(CONV, [6, 6, 8, 2]).with(|layer| layer.padding = Padding::Valid),
        |layer| layer.weights[1] = 7,
    );
    let positive = conv().with(|layer| layer.output = Range::new(0.0, 50.0));
    boundary(R1, &positive, |layer| layer.output.min = 0.01);
    let adapting = positive.with(|layer| layer.output.max = f32::INFINITY);
    boundary(R1, &adapting, |layer| layer.op = Op::QuantizedDilatedConv2d_8x8p32to8);
}

#[test]
fn fused_nodes_need_constants() {
    boundary(R2, &conv(), |layer| layer.variable = 1);
    boundary(R2, &conv(), |layer| layer.variable = 2);
    let chain =
        layer(CONV_CHAIN, [3, 3, 8, 2]).with(|layer| (layer.variable, layer.nop) = (1, true));
    boundary(R2, &chain, |layer| layer.nop = false);
}

#[test]
fn scales_multipliers_and_offsets_are_limited() {
    let scaled = conv().with(|layer| layer.scales = Some(vec![1.0, 1.0 / 2048.0]));
    boundary(R3, &scaled, |layer| layer.scales = Some(vec![1.0, 1.0 / 2049.0]));
    boundary(R3, &scaled, |layer| layer.scales = Some(vec![1.001, 1.0]));
    let fine = conv().with(|layer| layer.output = Range::from_step(PRODUCT_STEP / 2.0, 0));
    boundary(R4, &fine, |layer| layer.output.max *= 0.99);
    let from_zero = |layer: &mut Layer| (layer.output.min, layer.bias) = (0.0, (1 << 19) - 8);
    boundary(R5, &scaled.with(from_zero), |layer| layer.bias += 16);
    let multiply = layer(DEPTHWISE_CHAIN, [1, 1, 8, 1])
        .with(|layer| (layer.output.min, layer.bias) = (0.0, (1 << 23) - 1));
    boundary(R15, &multiply, |layer| layer.bias += 1);
    let steep = multiply.with(|layer| layer.output = Range::from_step(PRODUCT_STEP / 62.0, 0));
    boundary(R15, &steep, |layer| layer.output.max *= 0.95);
}

#[test]
fn wide_filters_and_strides_are_limited() {
    let deep = |depth| Layer::new(CONV, [1, 1, 1, depth], [1, 1, depth, 1]);
    boundary(R16, &deep(32736), |layer| *layer = deep(32737));
    for op in [CONV, CONV_CHAIN, DILATED, GROUPED] {
        boundary(R16, &layer(op, [40, 31, 1, 2]), |layer| layer.weights[1] = 32);
    }
    let transposed = layer(TRANSPOSED, [2, 1, 62, 1]).with(|layer| layer.stride[1] = 2);
    boundary(R16, &transposed, |layer| layer.weights[2] = 63);
    boundary(R16, &conv().with(|layer| layer.stride[0] = 32767), |layer| layer.stride[0] += 1);
}

#[test]
fn shallow_inputs_have_their_own_limits() {
    let strided = |depth| layer(CONV, [3, 3, depth, 2]).with(|layer| layer.stride = [1, 3]);
    boundary(R6, &strided(5), |layer| *layer = strided(4));
    boundary(R6, &strided(4).with(|layer| layer.scales = Some(vec![1.0])), |layer| {
        layer.scales = None
    });
    boundary(R7, &layer(CONV, [3, 3, 2, 2]), |layer| *layer = layer.scaled());
    boundary(
        R7,
        &layer(CONV, [3, 3, 2, 2]).scaled().with(|layer| layer.stride = [2, 1]),
        |layer| layer.stride = [1; 2],
    );
}

#[test]
fn depthwise_filters_are_limited() {
    boundary(R8, &depthwise(2, 3, 1), |layer| layer.weights[0] = 1);
    boundary(R8, &depthwise(14, 5, 1), |layer| layer.weights[0] = 15);
    boundary(R8, &depthwise(7, 7, 1), |layer| layer.weights[0] = 8);
    boundary(R8, &depthwise(3, 5, 1), |layer| layer.weights[1] = 4);
    boundary(R8, &depthwise(3, 3, 1), |layer| layer.weights[3] = 2);
    boundary(R8, &depthwise(3, 3, 2).with(|layer| layer.stride[0] = 5), |layer| {
        layer.stride[1] = 3
    });
    let deep = |depth, width, stride| {
        layer(DEPTHWISE, [3, width, depth, 1]).scaled().with(|layer| layer.stride[1] = stride)
    };
    boundary(R9, &deep(32, 5, 2), |layer| *layer = deep(33, 5, 2));
    boundary(R9, &deep(33, 5, 1), |layer| layer.stride[1] = 2);
    boundary(R9, &deep(33, 7, 2), |layer| layer.stride[1] = 1);
}

#[test]
fn products_need_long_rows() {
    boundary(R12, &layer(FC, [1, 1, 32, 3]), |fc| *fc = layer(FC, [1, 1, 16, 3]));
    boundary(R12, &layer(FC, [1, 1, 48, 3]), |fc| *fc = layer(FC, [1, 1, 40, 3]));
    boundary(R12, &layer(MATMUL_CHAIN, [1, 1, 17, 3]), |chain| {
        *chain = layer(MATMUL_CHAIN, [1, 1, 16, 3])
    });
    boundary(R12, &layer(MATMUL_CHAIN, [1, 1, 17, 3]), |layer| layer.variable = 1);
}

#[test]
fn expanded_nodes_are_limited() {
    let dilated = layer(DILATED, [2, 3, 8, 2]).with(|layer| layer.dilation = [1, 2]);
    boundary(R13, &dilated, |layer| layer.stride = [1, 2]);
    boundary(R13, &dilated, |layer| layer.dilation = [2, 2]);
    boundary(R13, &dilated, |layer| layer.padding = Padding::SameCaffe);
    boundary(R13, &layer(DILATED, [3, 3, 8, 2]).with(|layer| layer.dilation = [5, 1]), |layer| {
        layer.dilation[0] = 6
    });
    boundary(R13, &layer(GROUPED, [3, 3, 8, 2]).scaled(), |layer| {
        (layer.groups, layer.input[3]) = (2, 16)
    });
    let transposed = layer(TRANSPOSED, [2, 3, 3, 8]).with(|layer| layer.crop = [2, 0, 0, 2]);
    boundary(R14, &transposed, |layer| layer.crop[0] = 3);
    boundary(R14, &transposed, |layer| layer.surplus = 1);
    boundary(R14, &transposed.with(|layer| (layer.stride, layer.surplus) = ([2; 2], 1)), |layer| {
        layer.surplus = 2
    });
}

/// Two layers in a row, perhaps with a pad of nothing in between.
fn sequence(first: &Layer, padded: bool, second: &Layer) -> Graph {
    graph_of(first.input, |graph, x| {
        let mut y = first.append(graph, x);
        if padded {
            let nothing = graph.ints([1, 1, 4, 2], &[0; 8]);
            y = follow(graph, Op::QuantizedPad_8, y, &[nothing], first.shape());
        }
        second.with(|layer| layer.input = first.shape()).append(graph, y)
    })
}

#[test]
fn margins_must_last() {
    let conv = |height, width| layer(CONV, [height, width, 8, 2]);
    let one_row = |op| {
        Layer::new(op, [1, 1, 6, 8], [1, 1, 8, 8])
            .with(|layer| layer.output = Range::from_step(STEP, ZERO))
    };
    let small = |layer: &mut Layer| layer.output = Range::from_step(STEP, ZERO);
    for (first, second, conflicts) in [
        (depthwise(3, 3, 1), conv(3, 7), false),
        (depthwise(3, 5, 1), conv(3, 7), true),
        (depthwise(3, 5, 1), layer(CONV_CHAIN, [3, 7, 8, 2]), true),
        (depthwise(3, 3, 2), conv(3, 5), false),
        (depthwise(3, 5, 2), conv(3, 5), true),
        (depthwise(3, 3, 1), depthwise(3, 3, 1), false),
        (depthwise(3, 3, 1), depthwise(3, 3, 2), true),
        (
            depthwise(3, 3, 1).with(|layer| layer.padding = Padding::Valid),
            depthwise(3, 3, 2),
            false,
        ),
        (one_row(CONV), conv(5, 1), false),
        (one_row(DILATED), conv(2, 1), false),
        (one_row(DILATED), conv(3, 1), true),
        (one_row(DILATED), conv(3, 3), true),
    ] {
        let first = first.with(small);
        let graph = sequence(&first, false, &second);
        assert_eq!(verdict(&graph), conflicts.then_some(R10), "{first:?}, {second:?}");
        assert_eq!(verdict(&sequence(&first, true, &second)), None);
        // A conflict names the node as it was written, even if that is fused away.
        let named = analyze(&graph)
            .unwrap()
            .conflicts()
            .iter()
            .map(|conflict| (graph.get(conflict.node).unwrap().op_name(), conflict.input))
            .next();
        assert_eq!(named, conflicts.then_some((second.op.name(), 0)));
    }
}

/// Concatenates the results of layers along the depth. `order` picks among them.
fn concatenation(layers: &[Layer], order: &[usize], axis: usize) -> Option<Rule> {
    verdict(&graph_of(layers[0].input, |graph, x| {
        let parts: Vec<_> = layers.iter().map(|layer| layer.append(graph, x)).collect();
        let mut inputs = vec![graph.list(&[axis as i32])];
        (0..3).for_each(|which| inputs.extend(order.iter().map(|&part| parts[part][which])));
        let mut shape = layers[0].shape();
        shape[axis] *= order.len();
        graph
            .node(Op::QuantizedConcat_8, Padding::Na, &inputs, &Output::with_range(shape, 1))
            .outputs()
    }))
}

#[test]
fn concatenated_supernodes_must_be_alike() {
    let wider = |layer: Layer| layer.with(|layer| layer.output = Range::from_step(2.0, 128));
    let (plain, other) = (layer(CONV, [1, 1, 8, 8]), depthwise(3, 3, 1));
    assert_eq!(concatenation(&[plain.clone(), plain.clone()], &[0, 1], 3), None);
    assert_eq!(concatenation(&[plain.clone(), wider(other.clone())], &[0, 1], 3), None);
    assert_eq!(concatenation(&[plain.clone(), wider(plain.clone())], &[0, 1], 3), Some(L2));
    assert_eq!(
        concatenation(&[plain.clone(), wider(layer(CONV_CHAIN, [1, 1, 8, 8]))], &[0, 1], 3),
        Some(L2)
    );
    let plain = [plain];
    assert_eq!(concatenation(&[other], &[0, 0], 3), None);
    assert_eq!(concatenation(&plain, &[0, 0], 3), Some(L3));
    assert_eq!(concatenation(&plain, &[0], 3), None);
    assert_eq!(concatenation(&plain, &[0], 2), Some(L3));
}

#[test]
fn a_relu_must_not_take_a_supernodes_range() {
    let relu = |layer: Layer, wired: bool| {
        verdict(&graph_of(layer.input, |graph, x| {
            let (y, [min, max]) = (layer.append(graph, x), graph.range(layer.output));
            follow(
                graph,
                Op::QuantizedRelu_8,
                if wired { y } else { [y[0], min, max] },
                &[],
                layer.shape(),
            )
        }))
    };
    assert_eq!(relu(conv(), true), Some(V4));
    assert_eq!(relu(layer(DILATED, [3, 3, 8, 2]), true), Some(V4));
    assert_eq!(relu(conv(), false), None);
    assert_eq!(relu(conv().with(|layer| layer.output.min = 0.0), true), None);
    assert_eq!(relu(depthwise(3, 3, 1), true), None);
    assert_eq!(relu(layer(CONV_CHAIN, [3, 3, 8, 2]), true), None);
}

#[test]
fn a_conversion_to_the_range_of_a_chain_is_dropped_and_shields_nothing() {
    let shielded = |op| {
        let layer = layer(op, [1, 1, 8, 8]);
        verdict(&graph_of(layer.input, |graph, x| {
            let (y, range, axis) =
                (layer.append(graph, x), graph.range(layer.output), graph.list(&[3]));
            let [y, min, max] = follow(graph, Op::Requantize_8to8, y, &range, layer.shape());
            let outputs = Output::with_range([1, 6, 6, 16], 1);
            graph
                .node(
                    Op::QuantizedConcat_8,
                    Padding::Na,
                    &[axis, y, y, min, min, max, max],
                    &outputs,
                )
                .outputs()
        }))
    };
    assert_eq!([shielded(CONV), shielded(CONV_CHAIN)], [None, Some(L3)]);
}

#[test]
fn a_resize_inherits_the_spare_rows_of_its_input() {
    let pool_resize_convolve = |(input_height, filter_height)| {
        let (shape, resized) = ([1, input_height, 4, 8], [1, 6, 6, 8]);
        graph_of(shape, |graph, x| {
            let windows = [graph.window(1, 3), graph.window(1, 1)];
            let [y, min, max] = follow(graph, Op::QuantizedAvgPool_8, x, &windows, shape);
            let (inputs, outputs) =
                ([y, graph.list(&[6, 6]), min, max], Output::with_range(resized, 1));
            let y = graph.node(Op::QuantizedResizeBilinear_8, Padding::Na, &inputs, &outputs);
            let y = follow(graph, Op::QuantizedNeg_8, y.outputs(), &[], resized);
            layer(CONV, [filter_height, 1, 8, 2]).append(graph, y)
        })
    };
    assert_boundary(R10, [(2, 3), (1, 3)], pool_resize_convolve);
    assert_boundary(R10, [(1, 1), (1, 2)], pool_resize_convolve);
}
