//! `DeconvBias_8x8to32` as a matrix product: its layout of weights, and both sides of its rules.

use hexbridge_graph::Rule::{R25, R26, R27};
use hexbridge_graph::{Graph, Op, Output, Padding, Range};

use crate::support::{Tensor, run, verdict};

/// Its inputs are the rows and the panels. Their steps are 1, and their zero codes 3 and 200.
fn product([rows, depth, columns]: [usize; 3], output_step: f32) -> Graph {
    let mut g = Graph::new();
    let shapes = [[1, rows, 1, depth], [1, depth.next_multiple_of(32), columns, 1]];
    let mut inputs = g.input(&shapes.map(|shape| Output::new(shape, 1))).outputs::<2>().to_vec();
    inputs.push(g.constant([depth, 1, 1, columns], Vec::new()));
    inputs.push(g.constant([1, 1, 1, columns], vec![2; columns]));
    inputs.extend([g.window(0, 0), g.window(1, 1), g.window(1, 1), g.list(&[1])]);
    for (step, zero) in [(1.0, 3), (1.0, 200), (500.0, 0)] {
        inputs.extend(g.range(Range::from_step(step, zero)));
    }
    inputs.push(g.list(&[1]));
    inputs.extend(g.range(Range::from_step(output_step, 250)));
    let outputs = Output::with_range([1, rows, 1, columns], 1);
    let result = g.node(Op::DeconvBias_8x8to32, Padding::Na, &inputs, &outputs).output(0);
    g.output(&[result]);
    g
}

#[test]
fn the_weights_are_read_as_panels() {
    let (x, panels) = (Tensor::random(1, [1, 4, 1, 37]), Tensor::random(2, [1, 64, 64, 1]));
    let found = run(&product([4, 37, 64], 2048.0), &[x.clone(), panels.clone()]).unwrap();
    for (at, &code) in found[0].data.iter().enumerate() {
        let (row, column) = (at / 64, at % 64);
        let term = |k: usize| {
            let weight = panels.data[column / 32 * 2048 + k / 4 * 128 + column % 32 * 4 + k % 4];
            (f64::from(x.data[row * 37 + k]) - 3.0) * (f64::from(weight) - 200.0)
        };
        let exact = ((0..37).map(term).sum::<f64>() + 1000.0) / 2048.0 + 250.0;
        assert!((f64::from(code) - exact.max(0.0)).abs() <= 0.501, "{code} for {exact} at {at}");
    }
}

#[test]
fn sizes_and_steps_are_limited() {
    for (sizes, step, rule) in [
        ([4, 1, 32], 1.001, None),
        ([5, 1, 32], 2.0, Some(R25)),
        ([4, 1, 33], 2.0, Some(R25)),
        ([4, 32_768, 32], 2.0, None),
        ([4, 32_769, 32], 2.0, Some(R25)),
        ([4, 1, 32], 0.999, Some(R26)),
        ([4, 1, 32], 4e6, None),
        ([4, 1, 32], 5e6, Some(R26)),
        ([2000, 1, 1024], 2.0, None),
        ([2048, 1, 1024], 2.0, Some(R27)),
    ] {
        assert_eq!(verdict(&product(sizes, step)), rule, "{sizes:?} at {step}");
    }
}
