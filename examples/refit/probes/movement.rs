//! Nodes that move elements without computing.

use hexbridge_graph::nodes::Family;
use hexbridge_graph::nodes::parameters::{Element, Fill};
use hexbridge_graph::{Input, NodeId, Op, Output, Padding, Shape, elements};

use super::builder::{Builder, LARGE, SMALL};

#[expect(clippy::wildcard_enum_match_arm, reason = "the other families are drawn elsewhere")]
pub fn node(b: &mut Builder, family: Family) -> Option<NodeId> {
    use Family::*;
    match family {
        Reshape if b.op == Op::Reshape => {
            let shape = b.shape(LARGE);
            let y = [1, 1, elements(shape) / shape[3], shape[3]];
            let inputs = [b.codes(shape), b.list(&y)];
            b.node(Padding::Na, &[&inputs], y, 1)
        }
        Transpose(element) if b.op != Op::QuantizedPermute_8 => transpose(b, element),
        Tile(element) => {
            let (shape, times) = (b.shape(SMALL), [0; 4].map(|_| b.pick(&[1, 1, 1, 2, 5])));
            let listed = [b.list(&times)];
            moved(b, element, shape, &listed, std::array::from_fn(|axis| shape[axis] * times[axis]))
        }
        Shuffle(element) => {
            let (mut shape, groups) = (shape(b, element), b.pick(&[2, 2, 3, 4, 8]));
            shape[3] = shape[3].next_multiple_of(groups);
            let (inputs, range) =
                ([b.list(&[groups]), b.tensor(shape, element)], b.range_of(element));
            b.node(Padding::Na, &[&inputs, &range], shape, element.size())
        }
        Slice(element) => {
            let shape = shape(b, element);
            let y = shape.map(|size| if b.one_in(3) { b.size(size) } else { size });
            let start: Shape = std::array::from_fn(|axis| b.pick(&[0, shape[axis] - y[axis]]));
            let lists = [b.list(&start), b.list(&y)];
            moved(b, element, shape, &lists, y)
        }
        StridedSlice(element) => {
            let (shape, strides) = (b.shape(4 * SMALL), [1, b.size(3), b.size(3), b.size(2)]);
            let mut lists = vec![b.list(&[0; 4]), b.list(&shape), b.list(&strides)];
            lists.extend([b.list(&[0]); 3]);
            moved(
                b,
                element,
                shape,
                &lists,
                std::array::from_fn(|axis| shape[axis].div_ceil(strides[axis])),
            )
        }
        Pad(element, fill) if fill != Fill::Code8 => pad(b, element, Padding::Na),
        MirrorPad(element) => pad(b, element, Padding::MirrorReflect),
        SpaceToDepth(element)
        | DepthToSpace(element)
        | SpaceToBatch(element)
        | BatchToSpace(element) => blocks(b, family, element),
        Concat(element) => concat(b, element),
        QuantizedConcat => concat(b, Element::U8),
        Split(element) => split(b, element),
        Gather(element) => gather(b, element),
        _ => None,
    }
}

fn shape(b: &mut Builder, element: Element) -> Shape {
    b.shape(if element == Element::U8 { LARGE } else { 2 * SMALL })
}

/// A node whose inputs are a tensor, `parameters` and the tensor's range.
fn moved(
    b: &mut Builder,
    element: Element,
    shape: Shape,
    parameters: &[Input],
    y: Shape,
) -> Option<NodeId> {
    (elements(y) <= 2 * LARGE).then_some(())?;
    let (x, range) = (b.tensor(shape, element), b.range_of(element));
    b.node(Padding::Na, &[&[x], parameters, &range], y, element.size())
}

fn transpose(b: &mut Builder, element: Element) -> Option<NodeId> {
    let mut shape = shape(b, element);
    if b.one_in(3) {
        // Short axes have kernels of their own.
        shape[1 + b.rng.u8(..3) as usize] = b.pick(&[2, 3, 4, 6, 16]);
        shape[3] = b.pick(&[shape[3], 1, 2, 6, 16]);
    }
    let mut order = b.pick(&[[0, 2, 1, 3], [0, 2, 1, 3], [0, 1, 3, 2], [0, 3, 1, 2], [0, 2, 3, 1]]);
    if b.one_in(4) {
        (0..4).for_each(|axis| order.swap(axis, b.pick(&[0, 1, 2, 3])));
    }
    if b.seeks_rare {
        let (outer, [few, many]) = (b.size(16), [8 * b.size(8), 64 * b.size(16)]);
        let special = [[few, 8 * outer, 16], [many, 6, 1], [4, few, 2], [many, 2, 2], [2, many, 6]];
        let [height, width, depth] = b.pick(&special);
        (shape, order) = ([outer, height, width, depth], [0, 2, 1, 3]);
    }
    let listed = [b.list(&order)];
    moved(b, element, shape, &listed, order.map(|axis| shape[axis]))
}

fn pad(b: &mut Builder, element: Element, padding: Padding) -> Option<NodeId> {
    let (shape, mut pads) = (shape(b, element), [[0; 2]; 4]);
    for &axis in b.pick(&[&[1, 2][..], &[1, 2], &[], &[1], &[2], &[3], &[3], &[1, 2, 3]]) {
        let most = if axis == 3 && padding == Padding::Na { 64 } else { 3 };
        pads[axis] = [b.size(most) * usize::from(b.one_in(2)), b.size(most)];
    }
    let y = std::array::from_fn(|axis| shape[axis] + pads[axis][0] + pads[axis][1]);
    let (x, range, listed) = (
        b.tensor(shape, element),
        b.range_of(element),
        [b.sizes([1, 1, 4, 2], pads.as_flattened())],
    );
    let rest: [&[_]; 2] =
        if padding == Padding::Na { [&range, &listed] } else { [&listed, &range] };
    b.node(padding, &[&[x], rest[0], rest[1]], y, element.size())
}

/// A move between space and depth or batch.
fn blocks(b: &mut Builder, family: Family, element: Element) -> Option<NodeId> {
    let ([batches, height, width, depth], across) = (shape(b, element), b.pick(&[1, 2, 2, 3, 4]));
    let down = b.pick(&[across, across, 1, 2]);
    let (rows, columns, block) =
        (height.div_ceil(down), width.div_ceil(across), b.list(&[down, across]));
    let whole = [batches, rows * down, columns * across, depth];
    let (deep, apart) = (
        [batches, rows, columns, depth * down * across],
        [batches * down * across, rows, columns, depth],
    );
    let cut = if b.one_in(2) { [0; 2] } else { [b.size(2), b.size(2)] };
    let less = [batches, whole[1].checked_sub(cut[0])?, whole[2].checked_sub(cut[1])?, depth];
    let margins = [block, b.sizes([1, 1, 2, 2], &[0, cut[0], 0, cut[1]])];
    (elements(less) > 0).then_some(())?;
    #[expect(clippy::wildcard_enum_match_arm, reason = "it is given one of four families")]
    match family {
        Family::SpaceToDepth(_) => moved(b, element, whole, &[block], deep),
        Family::DepthToSpace(_) => moved(b, element, deep, &[block], whole),
        Family::SpaceToBatch(_) => moved(b, element, less, &margins, apart),
        _ => moved(b, element, apart, &margins, less),
    }
}

fn concat(b: &mut Builder, element: Element) -> Option<NodeId> {
    let (mut y, axis, count) = (shape(b, element), b.pick(&[1, 2, 3, 3, 3]), 1 + b.size(15));
    let in_place = element == Element::U8 && b.one_in(if b.seeks_rare { 1 } else { 10 });
    let (mut part, mut parts, is_even) = (y, Vec::new(), b.one_in(2));
    if in_place && b.seeks_rare {
        part[3] = 32;
        y[3] = 32;
    }
    y[axis] = 0;
    for _ in 0..count {
        if !is_even {
            part[axis] = if axis == 3 { b.depth() } else { b.size(40) };
        }
        y[axis] += part[axis];
        (elements(y) <= LARGE).then_some(())?;
        let mut x = b.tensor(part, element);
        if in_place {
            let inputs = b.supernode_inputs(x, [1, 1, part[3], part[3]], part[3], [1, 1]);
            x = b
                .graph
                .node(Op::Supernode_8x8p32to8, Padding::Same, &inputs, &Output::with_range(part, 1))
                .output(0);
        }
        parts.push(x);
    }
    let ends: Vec<_> = b.range_of(element).into_iter().flat_map(|end| vec![end; count]).collect();
    let axis = b.list(&[axis]);
    b.node(Padding::Na, &[&[axis], &parts, &ends], y, element.size())
}

fn split(b: &mut Builder, element: Element) -> Option<NodeId> {
    let (mut piece, axis, count) = (shape(b, element), b.pick(&[0, 1, 2, 3, 3, 3]), 1 + b.size(11));
    if b.seeks_rare {
        piece[3] = b.pick(&[16, 32, 32, 64]);
    }
    let mut whole = piece;
    whole[axis] *= count;
    (elements(whole) <= LARGE).then_some(())?;
    let range = b.range_of(element);
    let inputs = [&[b.list(&[axis]), b.tensor(whole, element)][..], &range].concat();
    let outputs =
        [vec![Output::new(piece, element.size()); count], vec![Output::SCALAR; range.len()]]
            .concat();
    Some(b.graph.node(b.op, Padding::Na, &inputs, &outputs))
}

fn gather(b: &mut Builder, element: Element) -> Option<NodeId> {
    let (mut table, mut axis, mut count) = (shape(b, element), b.pick(&[1, 2, 3]), b.size(200));
    if b.one_in(4) {
        // A function as a table.
        (table, axis, count) = ([1, 1, 1, 256], 3, b.size(4 * SMALL));
    }
    let mut y = table;
    y[axis] = count;
    (elements(y) <= LARGE).then_some(())?;
    let indices = b
        .bytes(count)
        .into_iter()
        .flat_map(|byte| (i32::from(byte) % table[axis] as i32).to_le_bytes())
        .collect();
    let (tensors, range) =
        ([b.input([1, 1, 1, count], 4, indices), b.tensor(table, element)], b.range_of(element));
    let options = [b.list(&[axis]), b.list(&[1])];
    b.node(Padding::Na, &[&tensors, &range, &options], y, element.size())
}
