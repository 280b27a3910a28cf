//! Pools, resizes, reductions and normalizations.

use hexbridge_graph::nodes::Family;
use hexbridge_graph::nodes::parameters::{Precision, Total};
use hexbridge_graph::{NodeId, Output, Padding, Shape, elements};

use super::builder::{Builder, LARGE, SMALL, slid};

#[expect(clippy::wildcard_enum_match_arm, reason = "the other families are drawn elsewhere")]
pub fn node(b: &mut Builder, family: Family) -> Option<NodeId> {
    use Family::*;
    let is_float = matches!(
        family,
        FloatPool(_) | FloatResize | FloatLrn | FloatSum | FloatProduct | FloatArgMax
    );
    let is_slow = is_float
        || matches!(family, L2Pool | TopK | IntegerProduct | L2Normalize(Precision::Float));
    let mut shape = b.shape(if is_slow { SMALL } else { LARGE });
    if family == Softmax && b.one_in(3) {
        shape = [1, 1, b.size(100), 1 + b.size(2000)];
    }
    if family == Softmax && b.seeks_rare {
        let (rows, deep) = (b.size(5000), 1407 + b.size(8000));
        shape = b.pick(&[[1, 1, rows, 1], [1, 1, rows, 2], [1, 1, 4 + rows % 16, deep]]);
    }
    if matches!(family, ArgExtreme(_)) && b.seeks_rare {
        shape[3] = 1;
    }
    let (x, range, size) = match family {
        _ if is_float => (b.floats(shape), Vec::new(), 4),
        IntegerProduct => (b.flat(shape, 4), Vec::new(), 4),
        MaxPool | AveragePool | L2Pool | Resize(_) | Lrn | Softmax | ReduceSum(_)
        | ReduceExtreme(_) | ArgExtreme(_) | L2Normalize(_) | TopK => {
            (b.codes(shape), b.range().to_vec(), 1)
        }
        _ => return None,
    };
    match family {
        MaxPool | AveragePool | L2Pool | FloatPool(_) => {
            let (window, stride, padding) = window(b, shape);
            let sizes = [window, stride].map(|[height, width]| b.graph.window(height, width));
            b.node(
                padding,
                &[&[x], &range, &sizes],
                slid(shape, window, stride, padding, shape[3])?,
                size,
            )
        }
        Resize(_) | FloatResize => {
            let factor =
                b.pick(if b.seeks_rare { &[1.0, 2.0] } else { &[2.0, 2.0, 4.0, 0.5, 1.7, 8.0] });
            let [height, width] =
                [shape[1], shape[2]].map(|side| (side as f64 * factor).ceil() as usize);
            let y = Some([shape[0], height, width, shape[3]])
                .filter(|&y| elements(y) <= if is_slow { 2 * SMALL } else { LARGE })?;
            let aligns = usize::from(b.one_in(3));
            let (sizes, aligns) = (b.list(&[height, width]), b.list(&[aligns]));
            b.node(Padding::Na, &[&[x, sizes], &range, &[aligns]], y, size)
        }
        Lrn | FloatLrn => {
            let taps = 1 + 2 * b.size(5);
            let window = b.graph.floats([1, 1, 1, taps], &vec![1.0; taps]);
            let numbers = [1.0, 0.01, 0.75].map(|number| b.graph.scalar(number));
            b.node(Padding::Na, &[&[x], &range, &[window], &numbers], shape, size)
        }
        Softmax => b.node(Padding::Na, &[&[x], &range], shape, 1),
        L2Normalize(_) => {
            let axis = b.pick(&[1, 2, 3]);
            let axis = b.list(&[axis]);
            b.node(Padding::Na, &[&[x], &range, &[axis]], shape, 1)
        }
        ArgExtreme(_) | FloatArgMax => {
            let axis = b.pick(&[1, 2, 3, 3]);
            let listed = b.list(&[axis]);
            b.node(Padding::Na, &[&[x, listed], &range], without(shape, &[axis]), 4)
        }
        TopK => {
            let y = [shape[0], shape[1], shape[2], b.size(shape[3].min(50))];
            let inputs = [&[x, b.list(&[y[3]])][..], &range].concat();
            let outputs = [Output::new(y, 1), Output::new(y, 4), Output::SCALAR, Output::SCALAR];
            Some(b.graph.node(b.op, Padding::Na, &inputs, &outputs))
        }
        _ => {
            let axes = b.pick(&[&[1][..], &[2], &[3], &[1, 2], &[1, 2, 3]]);
            let (listed, size) =
                (b.list(axes), if family == ReduceSum(Total::Sum) { 4 } else { size });
            b.node(Padding::Na, &[&[x], &range, &[listed]], without(shape, axes), size)
        }
    }
}

fn without(shape: Shape, axes: &[usize]) -> Shape {
    std::array::from_fn(|axis| if axes.contains(&axis) { 1 } else { shape[axis] })
}

/// A pool's window, stride and padding.
fn window(b: &mut Builder, shape: Shape) -> ([usize; 2], [usize; 2], Padding) {
    let padding = b.pick(&[Padding::Same, Padding::Valid]);
    match b.rng.u8(..8) {
        0 | 1 => ([shape[1], shape[2]], [1, 1], Padding::Valid),
        2 => ([2, 2], [2, 2], padding),
        3 => ([3, 3], [2, 2], padding),
        4 => ([3, 3], [1, 1], padding),
        5 => ([b.pick(&[5, 7, 9]); 2], [1, 1], padding),
        _ => ([b.size(8), b.size(8)], [b.size(4), b.size(4)], padding),
    }
}
