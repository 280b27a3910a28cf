//! Convolutions and matrix products.

use hexbridge_graph::nodes::Family;
use hexbridge_graph::nodes::parameters::{Bias, Form, OuterAxes, Product};
use hexbridge_graph::{Input, NodeId, Padding, Shape, elements};

use super::builder::{Builder, LARGE, SMALL, slid};

/// The most multiply-adds for a vector kernel, and for a scalar one.
const MOST_VECTOR_PRODUCTS: usize = 60_000_000;
const MOST_SCALAR_PRODUCTS: usize = 400_000;
const MOST_WEIGHTS: usize = 700_000;

#[expect(clippy::wildcard_enum_match_arm, reason = "the other families are drawn elsewhere")]
pub fn node(b: &mut Builder, family: Family) -> Option<NodeId> {
    match family {
        Family::Supernode(Form::Dense, Bias::Wide) => dense(b),
        Family::Supernode(Form::Depthwise, Bias::Wide) => depthwise(b),
        Family::Supernode(Form::FullyConnected, Bias::Wide) => fully_connected(b),
        Family::Supernode(Form::Dilated, Bias::Wide) => dilated(b),
        Family::Supernode(Form::Transposed, Bias::Wide) => transposed(b),
        Family::Sums(Product::Dense) => unfused(b, false, false),
        Family::Sums(Product::Depthwise) => unfused(b, true, false),
        Family::FloatConvolution => unfused(b, false, true),
        Family::FloatDepthwise => unfused(b, true, true),
        Family::FloatDeconvolution => deconvolution(b),
        Family::FloatMatMul => float_matrix(b),
        Family::MatMul16(OuterAxes::Merged) => matrix_to_16_bits(b),
        Family::PanelProduct => panels(b),
        _ => None,
    }
}

fn filter(b: &mut Builder) -> [usize; 2] {
    match b.rng.u8(..10) {
        0..4 => [1, 1],
        4..7 => [3, 3],
        7 => [b.pick(&[2, 5, 7]); 2],
        _ => [b.size(11), b.size(9)],
    }
}

fn stride(b: &mut Builder) -> [usize; 2] {
    match b.rng.u8(..10) {
        0..6 => [1, 1],
        6..9 => [2, 2],
        _ => [b.size(4), b.size(4)],
    }
}

fn padding(b: &mut Builder) -> Padding {
    b.pick(&[Padding::Same, Padding::Same, Padding::Valid, Padding::SameCaffe])
}

/// Channel scales, half of the time.
fn scales(b: &mut Builder, depth: usize) -> Vec<Input> {
    b.one_in(2).then(|| b.graph.floats([1, 1, 1, depth], &vec![0.5; depth])).into_iter().collect()
}

/// Nothing if a product with these weights and this result is too large.
fn limit(weights: Shape, y: Shape, most: usize) -> Option<()> {
    let products = elements(weights).saturating_mul(elements(y) / y[3]);
    (products <= most && elements(weights) <= MOST_WEIGHTS && elements(y) <= 2 * LARGE)
        .then_some(())
}

fn dense(b: &mut Builder) -> Option<NodeId> {
    let (mut shape, mut depth) = (b.shape(LARGE), b.depth());
    let (mut filter, mut stride, padding) = (filter(b), stride(b), padding(b));
    if b.one_in(6) {
        // A network's first layer.
        (shape, depth) = ([1, 8 + b.size(248), 8 + b.size(248), b.size(4)], 8 * b.size(12));
        (filter, stride) = b.pick(&[(filter, stride), ([3, 3], [2, 2]), ([3, 3], [1, 1])]);
    } else if b.one_in(60) {
        (shape[3], depth, filter, stride) = (2, 2, [3, 3], [1, 1]);
    }
    let (weights, y) =
        ([filter[0], filter[1], shape[3], depth], slid(shape, filter, stride, padding, depth)?);
    limit(weights, y, MOST_VECTOR_PRODUCTS)?;
    let x = b.codes(shape);
    let (inputs, scales) = (b.supernode_inputs(x, weights, depth, stride), scales(b, depth));
    b.node(padding, &[&inputs, &scales], y, 1)
}

fn depthwise(b: &mut Builder) -> Option<NodeId> {
    let (shape, width, padding) = (b.shape(LARGE), b.pick(&[3, 3, 5, 7]), padding(b));
    let filter = [if b.one_in(3) { 1 + b.size(8) } else { width }, width];
    let stride = b.pick(&[[1, 1], [1, 1], [2, 2], [2, 2], [2, 1], [1, 2]]);
    let (depth, x) = (shape[3], b.codes(shape));
    let (inputs, scales) =
        (b.supernode_inputs(x, [filter[0], width, depth, 1], depth, stride), scales(b, depth));
    b.node(padding, &[&inputs, &scales], slid(shape, filter, stride, padding, depth)?, 1)
}

fn fully_connected(b: &mut Builder) -> Option<NodeId> {
    let rows = if b.one_in(2) { 1 } else { b.size(32) };
    let (depth, columns) =
        (16 + 16 * b.size(255), if b.one_in(2) { 16 * b.size(64) } else { b.size(1100) });
    let (weights, y) = ([1, 1, depth, columns], [1, 1, rows, columns]);
    limit(weights, y, MOST_VECTOR_PRODUCTS)?;
    let x = b.codes([1, 1, rows, depth]);
    let mut inputs = b.supernode_inputs(x, weights, columns, [1, 1]);
    inputs.remove(6);
    b.node(Padding::Na, &[&inputs], y, 1)
}

fn dilated(b: &mut Builder) -> Option<NodeId> {
    let (shape, depth, by) = (b.shape(LARGE), b.depth(), b.pick(&[2, 2, 3, 4, 6]));
    let (weights, y) = ([3, 3, shape[3], depth], [shape[0], shape[1], shape[2], depth]);
    limit(weights, y, MOST_VECTOR_PRODUCTS).filter(|()| shape[2] > by)?;
    let ([bias, min, max], x, w) = (b.bias(depth), b.codes(shape), b.constant(weights));
    let rest = [min, max, b.graph.window(1, 1), b.list(&[by, by])];
    let (range, weight_range, scales) = (b.range(), b.weight_range(), scales(b, depth));
    b.node(Padding::Same, &[&[x, w, bias], &range, &weight_range, &rest, &range, &scales], y, 1)
}

fn transposed(b: &mut Builder) -> Option<NodeId> {
    let (shape, depth, stride) = (b.shape(LARGE / 4), b.depth(), b.pick(&[2, 2, 2, 3, 4]));
    let size = b.pick(&[stride, stride + 1, 2 * stride]);
    let (weights, y) =
        ([depth, size, size, shape[3]], [shape[0], shape[1] * stride, shape[2] * stride, depth]);
    limit(weights, y, MOST_VECTOR_PRODUCTS)?;
    let surplus = size.next_multiple_of(stride) - stride;
    let cut = b.sizes([1, 1, 2, 2], &[surplus / 2, surplus - surplus / 2].repeat(2));
    let x = b.codes(shape);
    let (mut inputs, scales) =
        (b.supernode_inputs(x, weights, depth, [stride; 2]), scales(b, depth));
    inputs.insert(6, cut);
    b.node(Padding::Na, &[&inputs, &scales], y, 1)
}

/// A convolution to floats or to 32-bit sums.
fn unfused(b: &mut Builder, is_depthwise: bool, is_float: bool) -> Option<NodeId> {
    let (shape, filter, stride, padding) = (b.shape(SMALL), filter(b), stride(b), padding(b));
    let each = if is_depthwise { b.pick(&[1, 1, 2]) } else { b.depth() };
    let weights = [filter[0], filter[1], shape[3], each];
    let y =
        slid(shape, filter, stride, padding, if is_depthwise { each * shape[3] } else { each })?;
    limit(weights, y, MOST_SCALAR_PRODUCTS * if is_float || is_depthwise { 1 } else { 20 })?;
    if is_float {
        let inputs = [b.floats(shape), b.floats(weights), b.graph.window(stride[0], stride[1])];
        return b.node(padding, &[&inputs], y, 4);
    }
    // Prepare makes other nodes of these.
    (!is_depthwise || (filter != [1, 1] && shape[3] > 1)).then_some(())?;
    let x = b.flat(shape, 1);
    let inputs = b.supernode_inputs(x, weights, 1, stride);
    b.node(padding, &[&inputs[..7]], y, 4)
}

fn deconvolution(b: &mut Builder) -> Option<NodeId> {
    let (shape, size, stride, depth) = (b.shape(SMALL / 4), b.size(5), b.size(3), b.size(64));
    let spread = |count: usize| (count - 1) * stride + size;
    let (weights, y) =
        ([size, size, shape[3], depth], [shape[0], spread(shape[1]), spread(shape[2]), depth]);
    limit(weights, y, MOST_SCALAR_PRODUCTS)?;
    let inputs = [b.floats(shape), b.floats(weights), b.graph.window(stride, stride)];
    b.node(Padding::Valid, &[&inputs], y, 4)
}

fn float_matrix(b: &mut Builder) -> Option<NodeId> {
    let [rows, depth, columns] = [64, 512, 512].map(|most| b.size(most));
    let (weights, y) = ([1, 1, depth, columns], [1, 1, rows, columns]);
    limit(weights, y, MOST_SCALAR_PRODUCTS)?;
    let inputs = [b.floats([1, 1, rows, depth]), b.floats(weights)];
    b.node(Padding::Na, &[&inputs], y, 4)
}

fn matrix_to_16_bits(b: &mut Builder) -> Option<NodeId> {
    let (rows, uses_vectors) = (if b.one_in(2) { 1 } else { b.size(64) }, !b.one_in(4));
    let [depth, columns] =
        if uses_vectors { [8 * b.size(128), 64 * b.size(16)] } else { [b.size(200), b.size(200)] };
    let (weights, y) = ([1, 1, depth, columns], [1, 1, rows, columns]);
    limit(weights, y, if uses_vectors { MOST_VECTOR_PRODUCTS } else { MOST_SCALAR_PRODUCTS })?;
    let x = b.flat([1, 1, rows, depth], 1);
    let (inputs, result) = (b.supernode_inputs(x, weights, columns, [1, 1]), b.symmetric(512.0));
    b.node(Padding::Na, &[&inputs[..6], &inputs[7..10], &result], y, 2)
}

fn panels(b: &mut Builder) -> Option<NodeId> {
    let (rows, depth, columns) = (4 * b.size(100), 8 * b.size(64), 32 * b.size(12));
    let inputs = [
        b.flat([1, rows, 1, depth], 1),
        b.flat([1, depth.next_multiple_of(32), columns, 1], 1),
        b.graph.constant([depth, 1, 1, columns], Vec::new()),
        b.constant([1, 1, 1, columns]),
        b.graph.window(0, 0),
        b.graph.window(1, 1),
        b.graph.window(1, 1),
        b.list(&[1]),
    ];
    let (range, weights, is_fixed) = (b.range(), b.weight_range(), b.list(&[1]));
    b.node(
        Padding::Na,
        &[&inputs, &range, &weights, &weights, &[is_fixed], &range],
        [1, rows, 1, columns],
        1,
    )
}
