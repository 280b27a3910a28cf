//! Writes a hexagon_nn graph node by node, and runs it without a model.

use hexbridge::graph::{Graph, Op, Output, Padding, Range};
use hexbridge::{Error, Runtime};

/// A softmax over four codes in steps of 0.1.
fn softmax(beta: f32) -> Graph {
    let (shape, mut graph) = ([1, 1, 1, 4], Graph::new());
    let [x] = graph.input(&[Output::new(shape, 1)]).outputs();
    let [min, max] = graph.range(Range::new(0.0, 25.5));
    let (inputs, outputs) = ([x, min, max, graph.scalar(beta)], Output::with_range(shape, 1));
    let y = graph.node(Op::QuantizedSoftmax_8, Padding::Na, &inputs, &outputs);
    graph.output(&[y.output(0)]);
    graph
}

fn main() -> Result<(), Error> {
    let (runtime, graph) = (Runtime::discover()?, softmax(1.0));
    println!("{graph}");
    let outputs = runtime.prepare(&graph)?.execute(&[&[10, 20, 30, 40]])?;
    println!("Shares of 255: {:?}", outputs[0]);
    assert!(outputs[0].is_sorted() && outputs[0][3] > 128);

    // Every graph is checked before the runtime sees it.
    let refusal = runtime.prepare(&softmax(1000.0)).expect_err("the runtime cannot run this");
    println!("With a beta of 1000: {refusal}");
    Ok(())
}
