//! Node lists that a user writes.

use hexbridge::graph::{Graph, Op, Output, Padding};
use hexbridge::{Error, InputError, Runtime, RuntimeError};

/// Adds a row of two floats to each row of its input.
fn plus_row() -> Graph {
    let (mut graph, room) = (Graph::new(), [Output::new([1, 1, 3, 2], 4)]);
    let [x] = graph.input(&room).outputs();
    let row = graph.floats([1, 1, 1, 2], &[10.0, 20.0]);
    let sum = graph.node(Op::Add_f, Padding::Na, &[x, row], &room);
    graph.output(&[sum.output(0)]);
    graph
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[test]
fn inputs_may_have_other_shapes_and_outputs_tell_theirs() {
    let prepared = Runtime::simulator().prepare(&plus_row()).unwrap();
    let small = prepared.execute_shaped(&[([2, 1, 1, 2], &bytes(&[1.0, 2.0, 3.0, 4.0]))]);
    assert_eq!(small.unwrap(), [([2, 1, 1, 2], bytes(&[11.0, 22.0, 13.0, 24.0]))]);
    assert_eq!(prepared.execute(&[&bytes(&[1.0; 6])]).unwrap(), [bytes(&[11.0, 21.0].repeat(3))]);
}

#[test]
fn inputs_that_do_not_fit_are_not_sent() {
    let prepared = Runtime::simulator().prepare(&plus_row()).unwrap();
    let error =
        |shape, count| prepared.execute_shaped(&[(shape, &bytes(&vec![0.0; count]))]).unwrap_err();
    for (shape, count) in [([1, 1, 4, 2], 8), ([1, 1, 0, 2], 0), ([usize::MAX; 4], 2)] {
        assert!(matches!(error(shape, count), Error::Input(InputError::Shape { .. })));
    }
    assert_eq!(error([1, 1, 2, 2], 3).to_string(), "input 0 has 12 bytes; expected 16");
    assert!(matches!(error([1, 1, 2, 3], 6), Error::Runtime(RuntimeError::Violation(_))));
    assert!(matches!(prepared.execute(&[]), Err(Error::Input(InputError::Count { .. }))));
}

#[test]
fn a_list_that_breaks_a_rule_is_not_sent() {
    let mut graph = plus_row();
    graph.truncate(3);
    let outcome = Runtime::simulator().prepare(&graph);
    assert!(matches!(outcome, Err(Error::Runtime(RuntimeError::Violation(_)))));
}
