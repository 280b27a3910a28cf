//! The nodes that hold a tensor against a reference. About half of these cases fail their check.

use hexbridge_graph::{Op, Output, Padding, elements};

use super::sketch::{Case, Sketch};

/// Each op, with the bytes of an element and whether ranges come with it.
const CHECKS: [(Op, usize, bool); 11] = [
    (Op::Check, 1, false),
    (Op::Close_f, 4, false),
    (Op::Close_quint8, 1, false),
    (Op::Close_quint16, 2, false),
    (Op::Close_int32, 4, false),
    (Op::Close_qint32, 4, false),
    (Op::Close_mse_u8, 1, false),
    (Op::Close_boxes_quint16, 2, false),
    (Op::Close_q_quint8, 1, true),
    (Op::Close_q_qint16, 2, true),
    (Op::Close_q_qint32, 4, true),
];

pub fn check(mut s: Sketch) -> Case {
    let ((op, size, has_ranges), shape) = (s.pick(&CHECKS), [1, 1, s.size(1..=30), 4]);
    let encode = |share: f32| match op == Op::Close_f {
        true => (10.0 * share).to_le_bytes(),
        false => ((share * (1_u32 << (8 * size - 1)) as f32) as u32).to_le_bytes(),
    };
    let (error, rarity) = (s.pick(&[0.0, 0.01, 0.05, 0.08, 0.2]), s.pick(&[1, 10]));
    let expected: Vec<_> = (0..elements(shape)).map(|_| s.between(0.0, 0.8)).collect();
    let found: Vec<_> = expected
        .iter()
        .map(|x| x + if s.one_in(rarity) { s.between(0.0, error) } else { 0.0 })
        .collect();
    let range = s.range();
    let mut inputs = Vec::new();
    for shares in [found, expected] {
        let bytes: Vec<_> =
            shares.into_iter().flat_map(|share| encode(share).into_iter().take(size)).collect();
        inputs.push(s.graph.constant(shape, bytes));
        inputs.extend(has_ranges.then(|| s.graph.range(range)).into_iter().flatten());
    }
    if (has_ranges || op == Op::Close_f) && s.one_in(2) {
        inputs.push(s.parameter(0.0, 0.1));
    }
    s.graph.node(op, Padding::Na, &inputs, &[]);
    let x = s.floats([1; 4], 0.0, 1.0);
    s.end_with(Op::Nop, &[x], &[Output::SCALAR])
}
