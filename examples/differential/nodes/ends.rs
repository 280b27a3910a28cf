//! The ways in which other programs get floats and batches into a graph, and out of it.

use hexbridge_graph::{Op, Output, Padding, elements};

use super::sketch::{Case, Sketch, Tensor};

impl Sketch {
    /// The ends of an interval that may lie on either side of zero.
    fn interval(&mut self) -> [f32; 2] {
        let size = self.pick(&[1e-3, 1.0, 255.0]);
        self.pick(&[[-1.0, 1.0], [-0.2, 1.0], [0.1, 1.0], [-1.0, -0.1], [0.0, 0.0]])
            .map(|end| end * size)
    }
}

pub fn float_extremes(mut s: Sketch) -> Case {
    let (shape, op) = (s.shape(), s.pick(&[Op::Min_f, Op::Max_f]));
    let x = s.floats(shape, -5.0, 5.0);
    let flat = s.plain(Op::Flatten, &[x], [1, 1, 1, elements(shape)], 4);
    let rank = s.size(1..=4);
    let axes: Vec<_> = (0..s.size(1..=2)).map(|_| s.size(0..=rank) as i32 - 1).collect();
    let mut inputs = vec![s.pick(&[x, x, flat]), s.graph.list(&axes), s.int(rank)];
    inputs.truncate(s.size(1..=3));
    let padding = s.pick(&[Padding::Na, Padding::Valid]);
    let y = s.graph.node(op, padding, &inputs, &[Output::new(shape, 4)]);
    s.finish(&[flat, y.output(0)])
}

pub fn auto_quantize(mut s: Sketch) -> Case {
    let (shape, [low, high]) = (s.shape(), s.interval());
    let x = match s.size(0..=3) {
        0 => s.constant(shape, |s, _| s.between(low, high)),
        1 => {
            let codes = s.codes(shape);
            s.plain(Op::Dequantize, &codes, shape, 4)
        }
        _ => s.floats(shape, low, high),
    };
    let y = if s.one_in(2) {
        s.ranged(Op::AutoQuantize, &[x], shape, 1)
    } else {
        let [min, max] = [Op::Min_f, Op::Max_f].map(|op| s.plain(op, &[x], [1; 4], 4));
        s.ranged(Op::Quantize, &[x, min, max], shape, 1)
    };
    s.finish(&y)
}

pub fn converting_ends(mut s: Sketch) -> Case {
    let mut results = Vec::new();
    for _ in 0..s.size(1..=2) {
        let shape = s.shape();
        let x = Output::with_range(shape, 1).map(|output| s.declare(output));
        results.extend(s.ranged(Op::QuantizedNeg_8, &x, shape, 1));
        for execution in 0..s.executions.len() {
            let ([low, high], range) = (s.interval(), s.range());
            let [takes_floats, gives_floats] = [s.rng.bool(), s.rng.bool()];
            let data = match takes_floats {
                true => Tensor::filled(shape, |_| s.between(low, high)),
                false => Tensor::filled(shape, |_| s.rng.u8(..)),
            };
            let [min, max] = [range.min, range.max].map(|end| Tensor::new([1; 4], &[end]));
            let flag = |is_set| Tensor::new([1; 4], &[i32::from(is_set)]);
            let [room, end] = [4 * elements(shape), 4].map(Tensor::buffer);
            s.executions[execution].inputs.extend([data, min, max, flag(takes_floats)]);
            s.executions[execution].buffers.extend([room, end.clone(), end, flag(gives_floats)]);
        }
    }
    s.finish_with([Op::QuantizeINPUT_f_to_8, Op::DequantizeOUTPUT_8tof], &results)
}

/// Each pass is quantized to its own range, so the results show where the passes were cut.
pub fn batches(mut s: Sketch) -> Case {
    let (multiple, axis, mut shape) = (s.size(1..=3), s.size(0..=3), s.shape());
    let most = multiple * s.size(1..=3);
    let config = [most, multiple, s.size(0..=3)].map(|value| value as i32);
    let len = s.size(1..=3);
    let lists = [&config[..len], &[axis as i32], &[axis as i32, -1]].map(|list| s.graph.list(list));
    s.graph.node(Op::BatchSeqConfig, Padding::Na, &lists, &[]);
    shape[..axis].fill(1);
    shape[axis] = most;
    let x = s.declare(Output::new(shape, 4));
    let y = s.ranged(Op::AutoQuantize, &[x], shape, 1);
    for execution in 0..s.executions.len() {
        shape[axis] = s.size(1..=4 * most);
        let values = Tensor::filled(shape, |index| s.between(-1.0, 1.0) * index as f32);
        s.executions[execution].inputs.push(values);
        s.executions[execution].buffers.extend([elements(shape), 4, 4].map(Tensor::buffer));
    }
    s.finish_with([Op::INPUT, Op::OUTPUT], &y)
}
