//! Nodes whose result has the shape of an input.

use hexbridge_graph::nodes::Family;
use hexbridge_graph::nodes::discrete::CODE_RANGE;
use hexbridge_graph::nodes::parameters::{Bias, Binary, Bounds, Element, Operator32, OutputRange};
use hexbridge_graph::{Input, NodeId, Padding, Range, Shape, elements};

use super::builder::{Builder, LARGE, SMALL};

pub fn node(b: &mut Builder, family: Family) -> Option<NodeId> {
    let (large, small) = (b.shape(LARGE), b.shape(SMALL));
    let (shape, (inputs, element_size)) = match on_vectors(b, family, large) {
        Some(node) => (large, node),
        None => (small, on_scalars(b, family, small)?),
    };
    b.node(Padding::Na, &[&inputs], shape, element_size)
}

/// The shapes of two operands. Usually it is the second that repeats.
fn pair(b: &mut Builder, shape: Shape) -> [Shape; 2] {
    let part = b.part_of(shape);
    if b.one_in(if b.seeks_rare { 2 } else { 5 }) { [part, shape] } else { [shape, part] }
}

/// Two tensors of codes, of which a smaller one may be a constant, and their ranges.
fn pair_of_codes(b: &mut Builder, shape: Shape) -> Vec<Input> {
    let tensors = pair(b, shape)
        .map(|own| if own != shape && b.one_in(2) { b.constant(own) } else { b.codes(own) });
    [tensors, b.range(), b.range()].concat()
}

fn bounds(b: &mut Builder, bounds: Bounds) -> Vec<Input> {
    match bounds {
        Bounds::Relu => Vec::new(),
        Bounds::ReluX => vec![b.graph.scalar(2.0)],
        Bounds::Given => b.symmetric(2.0).to_vec(),
    }
}

fn with_range(b: &mut Builder, shape: Shape, element: Element) -> Vec<Input> {
    [vec![b.tensor(shape, element)], b.range_of(element)].concat()
}

/// The inputs of a node, and the size of its result's elements.
#[expect(clippy::wildcard_enum_match_arm, reason = "the other families are drawn elsewhere")]
fn on_vectors(b: &mut Builder, family: Family, shape: Shape) -> Option<(Vec<Input>, usize)> {
    use Family::*;
    let row = [1, 1, 1, shape[3]];
    let codes = |b: &mut Builder| with_range(b, shape, Element::U8);
    let wide = |b: &mut Builder| with_range(b, shape, Element::I16);
    let sums = |b: &mut Builder| {
        [&[b.flat(shape, 4)][..], &b.graph.range(Range::from_step_i32(1e-8))].concat()
    };
    Some(match family {
        Nop => (vec![b.flat(shape, 1)], 1),
        Add(_) => ([pair_of_codes(b, shape), b.range_in_steps_of(0.25).to_vec()].concat(), 1),
        Multiply => (pair_of_codes(b, shape), 1),
        Arithmetic32(operator) if operator != Operator32::BiasAdd => (pair_of_codes(b, shape), 4),
        Negate | SCurve(_) => (codes(b), 1),
        Requantize => ([codes(b), b.range_in_steps_of(0.25).to_vec()].concat(), 1),
        Clamp(kind) => ([codes(b), bounds(b, kind)].concat(), 1),
        SquareRoot => ([&[b.codes(shape)][..], &b.graph.range(CODE_RANGE)].concat(), 1),
        Prelu => ([codes(b), vec![b.graph.floats(row, &vec![0.25; shape[3]])]].concat(), 1),
        QuantizedPrelu => {
            ([&codes(b)[..], &[b.flat(row, 1)], &b.weight_range(), &b.range()].concat(), 1)
        }
        BatchNorm(Bias::Wide) => {
            let x = b.codes(shape);
            let mut inputs = b.supernode_inputs(x, row, shape[3], [1, 1]);
            inputs.remove(6);
            (inputs, 1)
        }
        Narrow(OutputRange::Given) => ([sums(b), b.range().to_vec()].concat(), 1),
        Narrow(OutputRange::FromData) => (sums(b), 1),
        Dequantize => (codes(b), 4),
        CastToInt32 => (vec![b.flat(shape, 1)], 4),
        SCurve16(_) => (wide(b), 2),
        Widen8To16 => (codes(b), 2),
        Narrow16To8 => ([wide(b), b.range().to_vec()].concat(), 1),
        _ => return None,
    })
}

/// The same, for nodes that may be slow.
#[expect(clippy::wildcard_enum_match_arm, reason = "the other families are drawn elsewhere")]
fn on_scalars(b: &mut Builder, family: Family, shape: Shape) -> Option<(Vec<Input>, usize)> {
    use Family::*;
    let row = [1, 1, 1, shape[3]];
    Some(match family {
        MinOrMax(_) => ([pair_of_codes(b, shape), b.range().to_vec()].concat(), 1),
        Compare(_) => {
            let tensors = pair(b, shape).map(|own| {
                if own == [1; 4] { b.graph.constant(own, vec![9]) } else { b.flat(own, 1) }
            });
            let range = b.graph.range(CODE_RANGE);
            ([tensors, range, range].concat(), 1)
        }
        Select(element) => {
            let choices = b.bytes(elements(shape)).into_iter().map(|byte| byte % 2).collect();
            let mut inputs = vec![b.input(shape, 1, choices)];
            for _ in 0..2 {
                inputs.push(b.tensor(shape, element));
                inputs.extend(
                    element.has_range().then(|| b.graph.range(CODE_RANGE)).into_iter().flatten(),
                );
            }
            (inputs, element.size())
        }
        ChannelScale => {
            let tensors = [b.flat(shape, 4), b.graph.floats(row, &vec![0.5; shape[3]])];
            ([&tensors[..], &b.bias(1)[1..]].concat(), 4)
        }
        BiasAdd => {
            let (x, [bias, min, max]) = (b.flat(shape, 4), b.bias(shape[3]));
            (vec![x, bias, min, max, min, max], 4)
        }
        Quantize => ([&[b.floats(shape)][..], &b.range()].concat(), 1),
        Quantize16 => ([&[b.floats(shape)][..], &b.symmetric(8.0)].concat(), 2),
        Dequantize16 => (with_range(b, shape, Element::I16), 4),
        Add16(_) | Multiply16 => {
            let (tensors, range) = (pair(b, shape).map(|own| b.flat(own, 2)), b.symmetric(8.0));
            ([tensors, range, range, b.symmetric(16.0)].concat(), 2)
        }
        LstmInput | LstmOutput => lstm(b, family == LstmInput, shape),
        FloatUnary(_) | FloatSoftmax | FloatLogSoftmax | FloatInstanceNorm => {
            (vec![b.floats(shape)], 4)
        }
        FloatClamp(kind) => ([vec![b.floats(shape)], bounds(b, kind)].concat(), 4),
        FloatBinary(Binary::BiasAdd | Binary::Prelu) => (vec![b.floats(shape), b.floats(row)], 4),
        FloatBinary(_) => (pair(b, shape).map(|own| b.floats(own)).to_vec(), 4),
        IntegerBinary(_) => (pair(b, shape).map(|own| b.flat(own, 4)).to_vec(), 4),
        IntegerAbsolute | IntegerToFloat => (vec![b.flat(shape, 4)], 4),
        _ => return None,
    })
}

fn lstm(b: &mut Builder, is_input: bool, shape: Shape) -> (Vec<Input>, usize) {
    let cells = shape[3];
    let (gates, state) = (b.flat([shape[0], shape[1], shape[2], 4 * cells], 2), b.flat(shape, 2));
    let [min, max] = b.symmetric(8.0);
    if is_input {
        (
            vec![
                b.list(&[cells, 0, 0, cells, 0, 0, 0, 2 * cells]),
                gates,
                state,
                min,
                min,
                max,
                max,
            ],
            2,
        )
    } else {
        (vec![b.list(&[cells, 0, 3 * cells]), gates, state, min, max, min, max], 1)
    }
}
