//! Executions in several passes, and the ends of a graph that convert.

use hexbridge_graph::{Graph, Op, Output, Padding, Rule, Shape};
use hexbridge_stub::Simulator;

use crate::one_node::Operand::{In, Scalars};
use crate::one_node::{assert_boundary, node};
use crate::support::{Client, Tensor, run, verdict};

/// Subtracts floats, two batches at a time, and also gives the largest of each pass.
fn batched(lists: [&[i32]; 3]) -> Graph {
    let (mut graph, x) = (Graph::new(), Output::new([2, 1, 1, 1], 4));
    let lists = lists.map(|list| graph.list(list));
    graph.node(Op::BatchSeqConfig, Padding::Na, &lists, &[]);
    let inputs: [_; 2] = graph.input(&[x, x]).outputs();
    let y = graph.node(Op::Sub_f, Padding::Na, &inputs, &[x]).output(0);
    let largest = graph.node(Op::Max_f, Padding::Na, &[y], &[Output::SCALAR]).output(0);
    graph.output(&[y, largest]);
    graph
}

fn counting(shape: Shape, factor: f32) -> Tensor {
    let count = hexbridge_graph::elements(shape);
    Tensor::new(shape, &(1..=count).map(|n| n as f32 * factor).collect::<Vec<_>>())
}

#[test]
fn batches_beyond_the_declared_size_take_more_passes() {
    let simulator = Simulator::new();
    let client = Client::prepared(&simulator, &batched([&[2], &[0], &[0, -1]])).unwrap();
    let inputs = [1.0, 3.0].map(|factor| counting([5, 1, 1, 1], factor));
    let mut results = [Tensor::new([0; 4], &[0_f32; 5]), Tensor::new([0; 4], &[0_f32])];
    let mut sinks = results.each_mut().map(|result| {
        let descriptor = result.descriptor();
        hexbridge_graph::sys::hexagon_nn_tensordef { data: result.data.as_mut_ptr(), ..descriptor }
    });
    // SAFETY: the descriptors are of live tensors.
    let status =
        unsafe { client.execute_raw(&inputs.each_ref().map(Tensor::descriptor), &mut sinks) };
    assert_eq!((status, sinks[0].batches), (0, 5));
    assert_eq!(results[0].values::<f32>(), [-2.0, -4.0, -6.0, -8.0, -10.0]);
    // It comes from the last pass, and the caller is not told its size.
    assert_eq!((results[1].values::<f32>(), sinks[1].data_valid_len), (vec![-8.0], 0));
}

#[test]
fn the_lists_of_a_batch_config_are_checked() {
    let (sizes, axes): (&[i32], &[i32]) = (&[2, 2], &[0, -1]);
    for lists in
        [[&[2, 3][..], &[0], axes], [&[0], &[0], axes], [sizes, &[-1], axes], [sizes, &[0], &[4]]]
    {
        assert_boundary(Rule::E1, [[sizes, &[0], axes], lists], batched);
    }
    let mut twice = batched([sizes, &[0], axes]);
    let lists = [sizes, &[0], axes].map(|list| twice.list(list));
    twice.node(Op::BatchSeqConfig, Padding::Na, &lists, &[]);
    assert_eq!(verdict(&twice), Some(Rule::E1));
}

#[test]
fn tensors_must_have_the_batches_where_the_config_says() {
    let rule = |axes: [&[i32]; 2], shapes: [Shape; 2]| {
        let inputs = shapes.map(|shape| counting(shape, 1.0));
        run(&batched([&[2], axes[0], axes[1]]), &inputs)
            .err()
            .map(|refusal| refusal.rule().unwrap())
    };
    let (two, across) = ([2, 1, 1, 1], [2, 2, 1, 1]);
    assert_eq!(rule([&[0], &[0, -1]], [two, two]), None);
    assert_eq!(rule([&[0, -1], &[0, -1]], [two, two]), Some(Rule::E3));
    assert_eq!(rule([&[0], &[0, -1]], [two, [1; 4]]), Some(Rule::E3));
    assert_eq!(rule([&[1], &[-1]], [across, across]), Some(Rule::E3));
    assert_eq!(rule([&[0], &[0]], [two, two]), Some(Rule::E3));
}

/// Hands `count` tensors from one converting end to the other.
fn converting(count: usize) -> Graph {
    let (mut graph, outputs) = (Graph::new(), Output::with_range([1, 1, 1, 2], 1));
    let x = graph.node(Op::QuantizeINPUT_f_to_8, Padding::Na, &[], &outputs);
    graph.node(Op::DequantizeOUTPUT_8tof, Padding::Na, &x.outputs::<3>()[..count], &[]);
    graph
}

#[test]
fn converting_ends_take_whole_sets_of_tensors() {
    assert_eq!(verdict(&converting(2)), Some(Rule::E4));
    let mut both = converting(3);
    let list = both.list(&[1]);
    both.node(Op::BatchSeqConfig, Padding::Na, &[list; 3], &[]);
    assert_eq!(verdict(&both), Some(Rule::E2));

    let simulator = Simulator::new();
    let mut client = Client::prepared(&simulator, &converting(3)).unwrap();
    client.capacities = vec![4; 4];
    let execute = |values: &[f32], flag: &[i32]| {
        let end = Tensor::new([1; 4], &[0_f32]);
        client.execute(&[
            Tensor::new([1, 1, 1, 2], values),
            end.clone(),
            end,
            Tensor::new([1; 4], flag),
        ])
    };
    assert_eq!(execute(&[1.0, 5.0], &[1]).unwrap()[0].data, [51, 255]);
    assert_eq!(execute(&[1.0, 5.0], &[]).unwrap_err().rule(), Some(Rule::E5));
    assert_eq!(execute(&[1.0, 5.0], &[0]).unwrap_err().rule(), Some(Rule::E5));
    assert_eq!(execute(&[1.0, f32::NAN], &[1]).unwrap_err().rule(), Some(Rule::C4));
}

#[test]
fn prepare_quantizes_a_constant_only_if_it_holds_numbers() {
    assert_boundary(Rule::C5, [1e37, f32::INFINITY], |value| {
        node(Op::AutoQuantize, &[Scalars(&[value])])
    });
}

#[test]
fn a_bias_is_one_row_of_the_inputs_depth() {
    let range = Scalars(&[-1.0, 1.0, -1.0, 1.0]);
    assert_boundary(Rule::I18, [[1, 1, 1, 4], [1; 4]], |bias| {
        node(Op::QuantizedBiasAdd_8p8to32, &[In([1, 2, 2, 4], 1), In(bias, 1), range])
    });
}
